"""Draws, stores and embeds images for many prompts at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice

import torch
from torch import Tensor

from biasaudit.errors import AuditError
from biasaudit.images import is_blank
from biasaudit.models.protocols import Embedder, ImageRequest, ImageSource, Picture
from biasaudit.output import OutputFolder, prompt_slug
from biasaudit.record_base import StoredImage
from biasaudit.seeds import derive_seed

_EMBED_BATCH = 16
# Past twice the images wanted, what is left says more about the filter than about the model.
_MAX_DRAWS_PER_IMAGE = 2


@dataclass
class Sample:
    """One prompt's images so far. `embeddings` has a row for each one without a fault."""

    prompt: str
    purpose: str
    first_seeds: Sequence[int] = ()
    images: list[StoredImage] = field(default_factory=list)
    embeddings: list[Tensor] = field(default_factory=list)

    def first(self, count: int) -> "Sample":
        """A copy that ends with that many usable images, if it has more."""
        usable = [index for index, image in enumerate(self.images) if not image.fault]
        end = usable[count - 1] + 1 if len(usable) > count else None
        return replace(self, images=self.images[:end], embeddings=self.embeddings[:count])


class Sampler:
    def __init__(
        self,
        source: ImageSource,
        embedder: Embedder,
        output: OutputFolder,
        seed: int,
        on_images: Callable[[int], None],
    ) -> None:
        self.source = source
        self._embedder = embedder
        self._output = output
        self._seed = seed
        self._on_images = on_images

    def fill(self, samples: Sequence[Sample], count: int) -> None:
        """Add to each sample until it has `count` usable images, replacing the faulty ones."""
        with ThreadPoolExecutor(2) as savers:
            while wanted := [(s, request) for s in samples for request in self._next(s, count)]:
                drawn = zip(wanted, self.source.draw([r for _, r in wanted]), strict=True)
                while chunk := list(islice(drawn, _EMBED_BATCH)):
                    self._add([(*asked, picture) for asked, picture in chunk], savers)

    def _next(self, sample: Sample, count: int) -> list[ImageRequest]:
        stock = self.source.stock(sample.prompt)
        limit = _MAX_DRAWS_PER_IMAGE * count if stock is None else stock
        start = len(sample.images)
        return [
            ImageRequest(sample.prompt, i, self._seed_of(sample, i))
            for i in range(start, min(start + count - len(sample.embeddings), limit))
        ]

    def _seed_of(self, sample: Sample, index: int) -> int:
        if index < len(sample.first_seeds):
            return sample.first_seeds[index]
        return derive_seed(self._seed, sample.prompt, sample.purpose, index)

    def _add(
        self, chunk: Sequence[tuple[Sample, ImageRequest, Picture]], savers: ThreadPoolExecutor
    ) -> None:
        owners, images, saves = [], [], []
        for sample, request, picture in chunk:
            stored = StoredImage(fault=picture.fault, seed=request.seed)
            stored.rewrite, stored.system_prompt = picture.rewrite, picture.system_prompt
            if picture.source:
                stored.source, stored.seed = picture.source, picture.seed
            sample.images.append(stored)
            if picture.image is None:
                continue
            if is_blank(picture.image):
                stored.fault = "blank"
                continue
            ending = "" if stored.seed is None else f"-seed-{stored.seed}"
            ending += picture.file.suffix.lower() if picture.file else ".png"
            stored.file = (
                f"images/{sample.purpose}/{prompt_slug(sample.prompt)}/{request.index:02}{ending}"
            )
            saves.append(
                savers.submit(self._output.save_image, stored.file, picture.file or picture.image)
            )
            owners.append(sample)
            images.append(picture.image)
        if images:
            for sample, row in zip(
                owners, finite(self._embedder.embed_images(images)), strict=True
            ):
                sample.embeddings.append(row)
        for save in saves:
            save.result()
        self._on_images(len(chunk))


def finite(embeddings: Tensor) -> Tensor:
    if not torch.isfinite(embeddings).all():
        raise AuditError("spec.embedder: it returned NaN or infinity; check its weights")
    return embeddings
