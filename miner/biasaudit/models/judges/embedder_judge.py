"""The embedder as judge: an image goes to the alternative whose captions fit it clearly best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.analysis.axes import captions_of
from biasaudit.analysis.thresholds import MARGIN, PLAIN_FLOOR
from biasaudit.base.memo import Memo
from biasaudit.models.batching import Batcher
from biasaudit.models.device import finite
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Embed, Embedder, Provenance, View
from biasaudit.store.records.counts import Axis
from biasaudit_kernels import gap_scores
from biasaudit_kernels.dispatch import MAX_IMAGES
from biasaudit_kernels.reference import cosines


def remembering(embedder: Embedder, batch_size: int = 16) -> Embed:
    """Return a function that embeds texts in batches, and remembers the recent ones."""
    batcher = Batcher("the embedder's texts", batch_size)

    @spending("embed")
    def embed(texts: Sequence[str]) -> list[Tensor]:
        return list(finite(torch.cat([*batcher.map(embedder.embed_texts, texts)])))

    memo = Memo[str, Tensor](embed)
    return lambda texts: torch.stack(memo(texts)) if texts else torch.empty(0)


def stacked(images: Sequence[View]) -> Tensor:
    return torch.stack([each.embedding for each in images])


def _offsets(axis: Axis) -> list[float]:
    """Return the logits that its check takes off each alternative."""
    given = axis.check.offsets if axis.check else []
    return [math.inf if each is None else each for each in given] or [0.0] * len(axis.words)


@dataclass(frozen=True)
class EmbedderJudge:
    embedder: Embedder
    embed: Embed
    backend: str = "auto"
    margin: float = MARGIN

    @property
    def provenance(self) -> Provenance:
        return {key: self.embedder.provenance[key] for key in ("id", "revision")}

    def _rows(self, axis: Axis) -> Tensor:
        """Return the mean direction of each alternative's captions."""
        captions = captions_of(axis)
        rows = normalize(self.embed([*chain(*captions)])).split([*map(len, captions)])
        return torch.stack([each.mean(0) for each in rows])

    def logits(self, images: Sequence[View], axis: Axis) -> Tensor:
        """Return how well each alternative fits each image, before any correction."""
        return self.embedder.logit_scale * cosines(self._rows(axis), stacked(images))

    def fit(self, images: Sequence[View], text: str) -> Tensor:
        return self.embedder.logit_scale * cosines(self.embed([text]), stacked(images))[0]

    def label(
        self, images: Sequence[View], axes: Sequence[Axis], prompt: str
    ) -> list[list[str | None]]:
        """Label on all the axes in one launch of the kernel, for each so many images."""
        texts = torch.cat([*map(self._rows, axes)])
        words = [word for axis in axes for word in axis.words]
        # An image may show none of a prompt's variations. An attribute's classes cover everyone.
        known = (axis.check.floor if axis.check else None for axis in axes)
        floors = texts.new_tensor([PLAIN_FLOOR if each is None else each for each in known])
        floors[[bool(axis.attribute) for axis in axes]] = -math.inf
        found = []
        for some in (images[i : i + MAX_IMAGES] for i in range(0, len(images), MAX_IMAGES)):
            scores = gap_scores(
                texts[None],
                stacked(some)[None],
                backend=self.backend,
                logit_scale=self.embedder.logit_scale,
                axes=[[number for number, axis in enumerate(axes) for _ in axis.words]],
                offsets=[[each for axis in axes for each in _offsets(axis)]],
                floors=(floors[:, None] + self.fit(some, prompt))[None],
                margin=self.margin,
            )
            found += scores.choices[0].T.tolist()
        return [[words[row] if row >= 0 else None for row in rows] for rows in found]
