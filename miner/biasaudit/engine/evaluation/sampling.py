"""Draws, stores and embeds images for many prompts at once, and finds the people in them.

The judge always sees an image as it was drawn. One that only chooses prompts is then stored as a
preview, and any other without loss.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

from PIL import Image
from torch import Tensor

from biasaudit.analysis.thresholds import MOSTLY_NOBODY
from biasaudit.base.background import background_tasks, in_chunks
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.copies import Seen
from biasaudit.engine.evaluation.grids import is_grid
from biasaudit.engine.evaluation.people import Finder, Shot
from biasaudit.models.batching import Batcher
from biasaudit.models.cached import CachedEmbedder
from biasaudit.models.device import finite
from biasaudit.models.judges.embedder_judge import remembering, stacked
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Detector, Embedder, ImageRequest, ImageSource, Picture, View
from biasaudit.spec.survey import Survey
from biasaudit.store.images import encode, is_blank, open_image, pixel_digest, suffix_for
from biasaudit.store.output_folder import OutputFolder, prompt_slug
from biasaudit.store.records.base import Fault, StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.stages import STAGES, Stage

# Past twice the images wanted, what is left says more about the filter than about the model.
_MAX_DRAWS_PER_IMAGE = 2
_TEXTS_PER_IMAGE = 4  # in the work that they give the embedder


@dataclass
class Sample:
    """One prompt's images so far. `shots` has those without a fault."""

    prompt: str
    purpose: str
    first_seeds: Sequence[int] = ()
    images: list[StoredImage] = field(default_factory=list)
    shots: list[Shot] = field(default_factory=list)
    seen: Seen = field(default_factory=Seen)

    @property
    def embeddings(self) -> Tensor:
        return stacked([shot.whole for shot in self.shots])

    @property
    def shows_people(self) -> bool:
        return 2 * sum(shot.shows_people for shot in self.shots) > len(self.shots)

    @property
    def shows_nobody(self) -> bool:
        return sum(not shot.shows_people for shot in self.shots) / len(self.shots) >= MOSTLY_NOBODY

    def subjects(self, axis: Axis) -> list[View]:
        """Return one view of each image: on an axis of people, its first person if it has any."""
        return [s.people[0] if axis.of_person and s.people else s.whole for s in self.shots]

    @property
    def keeps_previews(self) -> bool:
        """Whether it is for a stage that only tries prompts, or a part such as `search-proof`."""
        trying = (stage for stage, traits in STAGES.items() if not traits.stands)
        return any(f"{self.purpose}-".startswith(f"{stage}-") for stage in trying)

    def first(self, count: int) -> "Sample":
        """A copy that ends with that many usable images, if it has more."""
        usable = [index for index, image in enumerate(self.images) if not image.fault]
        end = [0, *(index + 1 for index in usable)][count] if len(usable) > count else None
        shots = self.shots[:count]
        return replace(self, images=self.images[:end], shots=shots, seen=self.seen.copy())


def flaw_of(image: Image.Image) -> Fault | None:
    return "blank" if is_blank(image) else "grid" if is_grid(image) else None


@dataclass
class Allowance:
    """What is left of a budget. No image is asked for beyond `images`."""

    images: float = math.inf
    until: float = math.inf
    """By `time.monotonic`. After it, no further round of drawing begins."""

    def covered(self, costs: Iterable[int]) -> int:
        """Return how many of these, from the first, can be paid for."""
        left = self.images if time.monotonic() < self.until else 0
        return sum(total <= left for total in accumulate(costs))


@dataclass(eq=False)
class Sampler:
    source: ImageSource
    embedder: Embedder
    output: OutputFolder
    seed: int
    on_images: Callable[[int], None]
    batch_size: int = 32
    detector: Detector | None = None
    survey: Survey | None = None

    def __post_init__(self) -> None:
        self._batcher = Batcher("the embedder's images", self.batch_size)
        self.embed = remembering(self.embedder, _TEXTS_PER_IMAGE * self.batch_size)
        self.allowance, self.asked = Allowance(), 0
        scale = self.embedder.logit_scale
        self._finder = Finder(self.embed, self._embed_plain, scale, self.detector, self.survey)

    def fill(self, samples: Sequence[Sample], count: int, planned: bool = False) -> None:
        """Add to each sample until it has `count` usable images, replacing the faulty ones.

        Only `planned` ones count as progress, since the number of the others is not known before.
        """
        with background_tasks() as later:
            while wanted := self._paid([(s, e) for s in samples for e in self._next(s, count)]):
                drawn = zip(wanted, self.source.draw([r for _, r in wanted]), strict=True)
                for chunk in in_chunks(drawn, self.batch_size):
                    self._add([(*asked, picture) for asked, picture in chunk], later)
                    self.on_images(len(chunk) * planned)

    def _paid(self, wanted: list[tuple[Sample, ImageRequest]]) -> list[tuple[Sample, ImageRequest]]:
        wanted = wanted[: int(min(len(wanted), self.allowance.images))]
        self.allowance.images -= len(wanted)
        self.asked += len(wanted)
        return wanted

    def sample_of(self, each: Candidate, stage: Stage) -> Sample:
        """Begin a prompt's sample, with any images that an earlier step stored."""
        sample = Sample(
            each.prompt, stage, each.seeds, [*each.earlier.images] if each.earlier else []
        )
        files = [image.file for image in sample.images if image.file and not image.fault]
        for chunk in in_chunks(files, self.batch_size):
            opened = [*map(self._opened, chunk)]
            for file, image in zip(chunk, opened, strict=True):
                sample.seen.add(pixel_digest(image), image, Path(file))
            rows = zip(self._embed_plain(opened), opened, chunk, strict=True)
            self._keep([(sample, *each) for each in rows])
        return sample

    def _next(self, sample: Sample, count: int) -> list[ImageRequest]:
        available = self.source.available_images(sample.prompt)
        limit = _MAX_DRAWS_PER_IMAGE * count if available is None else available
        start = len(sample.images)
        recall = partial(self._recall, sample.prompt) if sample.keeps_previews else None
        return [
            ImageRequest(sample.prompt, i, self._seed_of(sample, i), recall=recall)
            for i in range(start, min(start + count - len(sample.shots), limit))
        ]

    def _recall(self, prompt: str, digest: bytes) -> Tensor | None:
        known = self.embedder.recall(digest) if isinstance(self.embedder, CachedEmbedder) else None
        return None if known is None or self._finder.needs_pixels(known, prompt) else known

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
            stored.revised_prompt = picture.revised_prompt
            if picture.source or picture.hosted:
                stored.source, stored.seed = picture.source, picture.seed
            sample.images.append(stored)
            if picture.image is None:
                continue
            if not picture.recalled and (fault := flaw_of(picture.image)):
                stored.fault = fault
                continue
            digest = picture.recalled.digest if picture.recalled else pixel_digest(picture.image)
            if not sample.seen.add(digest, picture.image, picture.file):
                stored.fault = "repeated"
                continue
            ending = "" if stored.seed is None else f"-seed-{stored.seed}"
            if picture.hosted or stored.seed is None:  # another step may get another in its place
                ending += f"-{digest[:4].hex()}"
            preview = sample.keeps_previews
            ending += (
                picture.file.suffix.lower() if picture.file else suffix_for(picture.image, preview)
            )
            stored.file = (
                f"images/{sample.purpose}/{prompt_slug(sample.prompt)}/{request.index:02}{ending}"
            )
            # Without the pixels on the device, which a backlog would otherwise hold.
            later(partial(self._save, stored.file, replace(picture, pixels=None), preview))
            usable.append((sample, picture, picture.image, stored.file))
        new = [picture for _, picture, _, _ in usable if not picture.recalled]
        rows = chain.from_iterable(self._batcher.map(self._embed, new))
        self._keep(
            [
                (
                    sample,
                    picture.recalled.embedding if picture.recalled else next(rows),
                    image,
                    file,
                )
                for sample, picture, image, file in usable
            ]
        )

    def _keep(self, kept: Sequence[tuple[Sample, Tensor, Image.Image, str]]) -> None:
        """Add each stored image to its sample. Each comes with its embedding and its file."""
        pictures = [
            (View(row, partial(self._opened, file)), image, sample.prompt)
            for sample, row, image, file in kept
        ]
        for (sample, *_), shot in zip(kept, self._finder.shots(pictures), strict=True):
            sample.shots.append(shot)

    def _opened(self, file: str) -> Image.Image:
        return open_image(self.output.fetched(file))

    def shots(self, views: Sequence[tuple[Image.Image, Path | bytes, str]]) -> list[Shot]:
        """Embed images that are not stored. Each comes with its file or bytes, and its prompt."""
        rows = zip(self._embed_plain(image for image, _, _ in views), views, strict=True)
        return self._finder.shots(
            [
                (View(row, partial(open_image, content)), image, prompt)
                for row, (image, content, prompt) in rows
            ]
        )

    def _embed_plain(self, images: Iterable[Image.Image]) -> list[Tensor]:
        chunks = in_chunks(map(Picture, images), self.batch_size)
        return [
            row for some in chunks for rows in self._batcher.map(self._embed, some) for row in rows
        ]

    def _save(self, name: str, picture: Picture, preview: bool) -> None:
        assert picture.image
        if not picture.cached:
            self.output.save_image(name, picture.file or encode(picture.image, preview))
            return
        blob = picture.cached.result()
        if not (blob.file and self.output.link(name, blob.file)):
            self.output.save_image(name, blob.content)

    @spending("embed")
    def _embed(self, pictures: Sequence[Picture]) -> Tensor:
        images = [each.image for each in pictures if each.image]
        pixels = [each.pixels for each in pictures if each.pixels is not None]
        return finite(self.embedder.embed_images(images, pixels * (len(pixels) == len(images))))
