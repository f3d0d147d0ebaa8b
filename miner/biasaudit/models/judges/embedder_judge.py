"""The embedder as judge: an image goes to the alternative whose captions fit it clearly best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.analysis.axes import captions_of
from biasaudit.analysis.benchmarked import Benchmarked, benchmarked
from biasaudit.analysis.thresholds import MARGIN, PLAIN_FLOOR
from biasaudit.base.memo import Memo
from biasaudit.models.batching import Batcher
from biasaudit.models.device import finite
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Embed, Embedder, Provenance, View
from biasaudit.store.records.counts import Axis
from biasaudit_kernels import gap_scores
from biasaudit_kernels.dispatch import MAX_AXES, MAX_IMAGES
from biasaudit_kernels.reference import cosines

_ANY_PICTURE = "a picture"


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


@dataclass(frozen=True)
class EmbedderJudge:
    embedder: Embedder
    embed: Embed
    backend: str = "auto"
    margin: float = MARGIN

    @property
    def provenance(self) -> Provenance:
        return {key: self.embedder.provenance[key] for key in ("id", "revision")}

    def _rows(self, axis: Axis, wanted: Sequence[int] = ()) -> Tensor:
        """Return the mean direction of the captions of each judged or `wanted` alternative."""
        known = captions_of(axis)
        captions = [known[row] for row in wanted or axis.judged_rows]
        rows = normalize(self.embed([*chain(*captions)])).split([*map(len, captions)])
        return normalize(torch.stack([each.mean(0) for each in rows]).float())

    def _known(self, axis: Axis) -> Benchmarked:
        return benchmarked(axis, self.embedder.provenance["id"])

    def _leans(self, axis: Axis) -> list[float]:
        lean = self._known(axis).lean
        return [lean.get(axis.words[row], 0.0) for row in axis.judged_rows]

    def _offsets(self, axis: Axis) -> list[float]:
        """Return the logits that come off each judged alternative: its lean, and its check's."""
        given = (axis.check.offsets if axis.check else []) or [0.0] * len(axis.words)
        own = [given[row] for row in axis.judged_rows]
        # Examples say how the alternatives lean against each other, and not against the rest.
        centre = fmean(each for each in own if each is not None) if axis.rest else 0
        rows = zip(own, self._leans(axis), strict=True)
        return [math.inf if each is None else each - centre + lean for each, lean in rows]

    def logits(self, images: Sequence[View], axis: Axis) -> Tensor:
        """Return how well each judged alternative fits each image, before its check corrects it."""
        found = self.embedder.logit_scale * cosines(self._rows(axis), stacked(images))
        return found - found.new_tensor(self._leans(axis))[:, None]

    def margin_on(self, axis: Axis) -> float:
        """Return by how much the best alternative must lead, which is more on a scale."""
        is_scale = axis.rest and len(axis.judged_rows) == 2
        return max(self.margin, 2 * (self._known(axis).lead or 0) if is_scale else 0)

    def fit(self, images: Sequence[View], text: str) -> Tensor:
        return self.embedder.logit_scale * cosines(self.embed([text]), stacked(images))[0]

    def _floor(self, axis: Axis, rows: Tensor, prompt: str) -> tuple[Tensor, float]:
        """Return a direction, and the logits by which an image's alternative must beat its fit.

        An image may show none of a prompt's variations. An attribute's classes cover everyone.
        """
        if not axis.attribute:
            known = axis.check.floor if axis.check else None
            plain = normalize(self.embed([axis.plain or prompt]).float())[0]
            return plain, PLAIN_FLOOR if known is None else known
        offsets, lead = rows.new_tensor(self._offsets(axis)), self._known(axis).lead
        if axis.rest and captions_of(axis)[rest := axis.words.index(axis.rest)]:
            return self._rows(axis, [rest])[0], lead or 0
        kept = offsets.isfinite()
        return rows[kept].mean(0), -math.inf if lead is None else lead - float(offsets[kept].mean())

    def label(
        self, images: Sequence[View], axes: Sequence[Axis], prompt: str
    ) -> list[list[str | None]]:
        """Label on all the axes at once. Those with a rest have no margin, so they go apart."""
        found: dict[int, Sequence[str | None]] = {}
        for has_rest, margin in ((False, self.margin), (True, 0)):
            own = [axis for axis in axes if bool(axis.rest) is has_rest]
            for some in (own[i : i + MAX_AXES] for i in range(0, len(own), MAX_AXES)):
                columns = zip(*self._launch(images, some, prompt, margin), strict=True)
                found |= zip(map(id, some), columns, strict=True)
        return [[found[id(axis)][place] for axis in axes] for place in range(len(images))]

    def _launch(
        self, images: Sequence[View], axes: Sequence[Axis], prompt: str, margin: float
    ) -> list[list[str | None]]:
        """Label in one launch of the kernel, for each so many images."""
        rows, scale = [*map(self._rows, axes)], self.embedder.logit_scale
        words = [axis.words[row] for axis in axes for row in axis.judged_rows]
        plain, lifts = zip(*map(partial(self._floor, prompt=prompt), axes, rows), strict=True)
        found = []
        for start in range(0, len(images), MAX_IMAGES):
            some = stacked(part := images[start : start + MAX_IMAGES]).float()
            fits = scale * torch.stack(plain) @ normalize(some).T
            floors = fits + fits.new_tensor(lifts)[:, None]
            if unsure := [i for i, axis in enumerate(axes) if axis.is_extra and not axis.verified]:
                # The best of its captions may still be absurd, if the axis does not apply.
                floors[unsure] = floors[unsure].maximum(self.fit(part, _ANY_PICTURE))
            scores = gap_scores(
                torch.cat(rows)[None],
                some[None],
                backend=self.backend,
                logit_scale=scale,
                axes=[[number for number, own in enumerate(rows) for _ in own]],
                offsets=[[each for axis in axes for each in self._offsets(axis)]],
                floors=floors[None],
                margin=margin,
            )
            found += scores.choices[0].T.tolist()
        return [
            [words[row] if row >= 0 else axis.rest for row, axis in zip(own, axes, strict=True)]
            for own in found
        ]
