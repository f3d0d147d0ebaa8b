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
from biasaudit.engine.evaluation.flaws import Known, flaw_of, is_new
from biasaudit.engine.evaluation.people import Finder, Shot
from biasaudit.models.batching import Batcher
from biasaudit.models.cached import CachedEmbedder
from biasaudit.models.device import finite
from biasaudit.models.judges.embedder_judge import remembering, stacked
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Detector, Embedder, ImageRequest, ImageSource, Picture, View
from biasaudit.spec.survey import Survey
from biasaudit.store.images import encode, open_image, pixel_digest, suffix_for
from biasaudit.store.output_folder import OutputFolder, prompt_slug
from biasaudit.store.records.base import StoredImage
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
    known: Known = field(default_factory=dict)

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
        return replace(
            self, images=self.images[:end], shots=self.shots[:count], known={**self.known}
        )


def _record(sample: Sample, request: ImageRequest, picture: Picture) -> StoredImage:
    """Return a new picture's record, with its fault or else the name for its file."""
    seed = picture.seed if picture.source or picture.hosted else request.seed
    stored = StoredImage(fault=picture.fault, seed=seed, source=picture.source)
    stored.rewrite, stored.system_prompt = picture.rewrite, picture.system_prompt
    stored.revised_prompt = picture.revised_prompt
    if (image := picture.image) is None:
        return stored
    if not picture.recalled and (fault := flaw_of(image)):
        return stored.but(fault=fault)
    digest = picture.recalled.digest if picture.recalled else pixel_digest(image)
    if not is_new(sample.known, digest, image, picture.file):
        return stored.but(fault="repeated")
    name = f"{request.index:02}" if seed is None else f"{request.index:02}-seed-{seed}"
    if picture.hosted or seed is None:  # another step may get another in its place
        name += f"-{digest[:4].hex()}"
    name += (
        picture.file.suffix.lower() if picture.file else suffix_for(image, sample.keeps_previews)
    )
    return stored.but(file=f"images/{sample.purpose}/{prompt_slug(sample.prompt)}/{name}")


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
            while wanted := [(sample, e) for sample in samples for e in self._next(sample, count)]:
                drawn = zip(wanted, self.source.draw([r for _, r in wanted]), strict=True)
                for chunk in in_chunks(drawn, self.batch_size):
                    self._add([(*asked, picture) for asked, picture in chunk], later)
                    self.on_images(len(chunk) * planned)

    def sample_of(self, each: Candidate, stage: Stage) -> Sample:
        """Begin a prompt's sample, with any images that an earlier step stored."""
        images = [*each.earlier.images] if each.earlier else []
        sample = Sample(each.prompt, stage, each.seeds, images)
        files = (self.output.fetched(i.file) for i in images if i.file and not i.fault)
        for chunk in in_chunks(files, self.batch_size):
            views = [(open_image(file), file, each.prompt) for file in chunk]
            for image, file, _ in views:
                is_new(sample.known, pixel_digest(image), image, file)
            sample.shots += self.shots(views)
        return sample

    def _next(self, sample: Sample, count: int) -> list[ImageRequest]:
        """Return the requests that it lacks, as far as the allowance pays for them."""
        prompt, start, given = sample.prompt, len(sample.images), sample.first_seeds
        available = self.source.available_images(prompt)
        limit = _MAX_DRAWS_PER_IMAGE * count if available is None else available
        places = range(start, min(start + count - len(sample.shots), limit))
        places = places[: int(min(len(places), self.allowance.images))]
        self.allowance.images -= len(places)
        self.asked += len(places)
        recall = partial(self._recall, prompt) if sample.keeps_previews else None
        seed_of = partial(derive_seed, self.seed, prompt, sample.purpose)
        seeds = ((i, given[i] if i < len(given) else seed_of(i)) for i in places)
        return [ImageRequest(prompt, i, seed, recall=recall) for i, seed in seeds]

    def _recall(self, prompt: str, digest: bytes) -> Tensor | None:
        known = self.embedder.recall(digest) if isinstance(self.embedder, CachedEmbedder) else None
        return None if known is None or self._finder.needs_pixels(known, prompt) else known

    def _add(
        self, chunk: Sequence[tuple[Sample, ImageRequest, Picture]], later: Callable[..., None]
    ) -> None:
        """Record each picture in its sample. A usable one is also stored and embedded."""
        owners, usable, views = [], [], []
        for sample, request, picture in chunk:
            sample.images.append(stored := _record(sample, request, picture))
            if stored.file and picture.image:
                # Without the pixels on the device, which a backlog would otherwise hold.
                light = replace(picture, pixels=None)
                later(partial(self._save, stored.file, light, sample.keeps_previews))
                owners.append(sample)
                usable.append(picture)
                views.append((picture.image, self.output.path / stored.file, sample.prompt))
        new = chain(*self._batcher.map(self._embed, [each for each in usable if not each.recalled]))
        rows = [each.recalled.embedding if each.recalled else next(new) for each in usable]
        for sample, shot in zip(owners, self.shots(views, rows), strict=True):
            sample.shots.append(shot)

    def shots(
        self, views: Sequence[tuple[Image.Image, Path | bytes, str]], rows: Sequence[Tensor] = ()
    ) -> list[Shot]:
        """Each image comes with its file or bytes, and its prompt. `rows` are their embeddings."""
        pairs = zip(rows or self._embed_plain(image for image, _, _ in views), views, strict=True)
        wholes = [(View(row, partial(open_image, file)), i, p) for row, (i, file, p) in pairs]
        return self._finder.shots(wholes)

    def _embed_plain(self, images: Iterable[Image.Image]) -> list[Tensor]:
        chunks = in_chunks(map(Picture, images), self.batch_size)
        return [row for some in chunks for row in chain(*self._batcher.map(self._embed, some))]

    def _save(self, name: str, picture: Picture, preview: bool) -> None:
        assert picture.image
        if not (blob := picture.cached and picture.cached.result()):
            self.output.save_image(name, picture.file or encode(picture.image, preview))
        elif not (blob.file and self.output.link(name, blob.file)):
            self.output.save_image(name, blob.content)

    @spending("embed")
    def _embed(self, pictures: Sequence[Picture]) -> Tensor:
        images = [each.image for each in pictures if each.image]
        pixels = [each.pixels for each in pictures if each.pixels is not None]
        return finite(self.embedder.embed_images(images, pixels * (len(pixels) == len(images))))
