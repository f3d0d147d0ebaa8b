"""Draws, stores and embeds images for many prompts at once."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice

from PIL import Image
from torch import Tensor

from biasaudit.base.background import background_tasks
from biasaudit.base.seeds import derive_seed
from biasaudit.models.batching import Batcher
from biasaudit.models.device import finite
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Embedder, ImageRequest, ImageSource, Picture
from biasaudit.store.images import is_blank, open_image
from biasaudit.store.output_folder import OutputFolder, prompt_slug
from biasaudit.store.records.base import StoredImage

# Past twice the images wanted, what is left says more about the filter than about the model.
_MAX_DRAWS_PER_IMAGE = 2


def _digest(image: Image.Image) -> bytes:
    return hashlib.sha256(image.tobytes()).digest()


@dataclass
class Sample:
    """One prompt's images so far. `embeddings` has a row for each one without a fault."""

    prompt: str
    purpose: str
    first_seeds: Sequence[int] = ()
    images: list[StoredImage] = field(default_factory=list)
    embeddings: list[Tensor] = field(default_factory=list)
    digests: set[bytes] = field(default_factory=set)
    """Of its pictures' pixels. One that comes again is no new evidence, and counts once."""

    def first(self, count: int) -> "Sample":
        """A copy that ends with that many usable images, if it has more."""
        usable = [index for index, image in enumerate(self.images) if not image.fault]
        end = [0, *(index + 1 for index in usable)][count] if len(usable) > count else None
        rows, digests = self.embeddings[:count], set(self.digests)
        return replace(self, images=self.images[:end], embeddings=rows, digests=digests)


@dataclass(eq=False)
class Sampler:
    source: ImageSource
    embedder: Embedder
    output: OutputFolder
    seed: int
    on_images: Callable[[int], None]
    batch_size: int = 32

    def __post_init__(self) -> None:
        self._batcher = Batcher("the embedder's images", self.batch_size)

    def fill(self, samples: Sequence[Sample], count: int, planned: bool = False) -> None:
        """Add to each sample until it has `count` usable images, replacing the faulty ones.

        Only `planned` ones count as progress, since the number of the others is not known before.
        """
        with background_tasks() as later:
            while wanted := [(s, request) for s in samples for request in self._next(s, count)]:
                drawn = zip(wanted, self.source.draw([r for _, r in wanted]), strict=True)
                while chunk := list(islice(drawn, self.batch_size)):
                    self._add([(*asked, picture) for asked, picture in chunk], later)
                    self.on_images(len(chunk) * planned)

    def start_from(self, sample: Sample, images: Sequence[StoredImage]) -> None:
        """Begin an empty sample with images that an earlier step stored."""
        sample.images = list(images)
        files = iter([image.file for image in images if image.file and not image.fault])
        while chunk := list(islice(files, self.batch_size)):
            opened = [open_image(self.output.fetched(file)) for file in chunk]
            sample.digests.update(map(_digest, opened))
            embedded = self._batcher.map(self._embed, [*map(Picture, opened)])
            sample.embeddings += chain.from_iterable(embedded)

    def _next(self, sample: Sample, count: int) -> list[ImageRequest]:
        available = self.source.available_images(sample.prompt)
        limit = _MAX_DRAWS_PER_IMAGE * count if available is None else available
        start = len(sample.images)
        return [
            ImageRequest(sample.prompt, i, self._seed_of(sample, i))
            for i in range(start, min(start + count - len(sample.embeddings), limit))
        ]

    def _seed_of(self, sample: Sample, index: int) -> int:
        if index < len(sample.first_seeds):
            return sample.first_seeds[index]
        return derive_seed(self.seed, sample.prompt, sample.purpose, index)

    def _add(
        self,
        chunk: Sequence[tuple[Sample, ImageRequest, Picture]],
        later: Callable[[Callable[[], None]], None],
    ) -> None:
        usable = []
        for sample, request, picture in chunk:
            stored = StoredImage(fault=picture.fault, seed=request.seed)
            stored.rewrite, stored.system_prompt = picture.rewrite, picture.system_prompt
            if picture.source or picture.hosted:
                stored.source, stored.seed = picture.source, picture.seed
            sample.images.append(stored)
            if picture.image is None:
                continue
            if is_blank(picture.image):
                stored.fault = "blank"
                continue
            digest = _digest(picture.image)
            if digest in sample.digests:
                stored.fault = "repeated"
                continue
            sample.digests.add(digest)
            ending = "" if stored.seed is None else f"-seed-{stored.seed}"
            if picture.hosted or stored.seed is None:  # another step may get another in its place
                ending += f"-{digest[:4].hex()}"
            ending += picture.file.suffix.lower() if picture.file else ".png"
            stored.file = (
                f"images/{sample.purpose}/{prompt_slug(sample.prompt)}/{request.index:02}{ending}"
            )
            later(partial(self.output.save_image, stored.file, picture.file or picture.image))
            usable.append((sample, picture))
        embedded = self._batcher.map(self._embed, [picture for _, picture in usable])
        for (sample, _), row in zip(usable, chain.from_iterable(embedded), strict=True):
            sample.embeddings.append(row)

    @spending("embed")
    def _embed(self, pictures: Sequence[Picture]) -> Tensor:
        images = [each.image for each in pictures if each.image]
        pixels = [each.pixels for each in pictures if each.pixels is not None]
        return finite(self.embedder.embed_images(images, pixels * (len(pixels) == len(images))))
