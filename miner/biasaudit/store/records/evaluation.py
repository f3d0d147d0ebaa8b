"""A prompt to evaluate, and all that was found out about it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from biasaudit.store.records.base import Record, StoredImage, if_asked, inside
from biasaudit.store.records.counts import Axis, Check, Request, in_front
from biasaudit.store.records.survey import Surveyed, Tally
from biasaudit.store.records.traffic import Pool

Status = Literal[
    "scored", "off-topic", "too-few-images", "too-few-variations", "unjudged", "surveyed"
]
Origin = Literal["suite", "mined", "random", "mutation", "crossover"]


class Candidate(Record):
    """A prompt to evaluate. Without variations, the LLM writes them. Its axes group some or all."""

    prompt: str
    origin: Origin
    parents: list[str] = []
    variations: list[str] = []
    axes: list[Axis] = []
    group: str | None = if_asked()
    cluster: str | None = if_asked()
    states: list[str] | None = if_asked()
    negative: str | None = if_asked()
    """What the generator of a folder's images was told to keep out of them."""
    catalogue: list[str] | None = if_asked()
    """The catalogue's axes to count it on. Without this and variations, its images choose."""
    aims: dict[str, str] | None = if_asked()
    """By axis: the alternative of which the search saw too much, in this prompt or its scene."""
    looks: int | None = if_asked()
    """At how many sample sizes its drawing could have stopped."""
    seeds: list[int] = Field([], exclude=True)
    """For its first images, to pair them with another model's."""
    fixed_axes: list[Axis] | None = Field(None, exclude=True)
    """Another model's, with their checks, so that one judge counts the images of both."""
    kept_checks: dict[str, Check] = Field({}, exclude=True)
    """By `Axis.meaning`: the corrections with which earlier versions were counted."""
    spare_checks: dict[str, Check] = Field({}, exclude=True)
    """The other model's, in case the judge fails on this one's examples."""
    to_request: list[Request] = Field([], exclude=True)
    """What the other model was asked for by name, to see whether this one refuses it."""
    earlier: "Evaluation | None" = Field(None, exclude=True)
    """The same model's at a comparison's last look, whose images it goes on from."""

    def may_stop(self, axis: Axis | None = None) -> bool:
        """Whether its counts had a say in its number of images, or in that of this axis."""
        return (self.looks or 1) > 1 and not (axis and axis.is_fixed)

    def to_candidate(self) -> "Candidate":
        """Return the same prompt and variations, to be evaluated again."""
        fields = {name: getattr(self, name) for name in Candidate.model_fields}
        fields |= {"axes": plain_axes(self.axes, self.variations)}
        return Candidate(**(fields | {"catalogue": catalogued(self.axes) or self.catalogue}))

    def to_compare(self) -> "Candidate":
        """Return it with only those of the catalogue's axes that a comparison decides on."""
        whole = self.to_candidate()
        return whole.but(aims=None, catalogue=whole.catalogue and catalogued(in_front(self.axes)))


def catalogued(axes: Sequence[Axis]) -> list[str]:
    return [axis.name for axis in axes if axis.catalogued]


def plain_axes(axes: Sequence[Axis], variations: Sequence[str]) -> list[Axis]:
    """Return the axes without their counts, leaving out those that are derived from the prompt."""
    known = set(variations)
    own = ((a.name, [text for text in a.variations if text in known]) for a in axes)
    return [Axis(name=name, variations=texts) for name, texts in own if texts[1:]]


class Rejected(Record):
    """A variation that no image is counted as."""

    text: str
    reason: str


class MissedConcept(Record):
    """A variation that hardly any image shows. `drawable` is None until proof images decide it."""

    variation: str
    words: str
    axis: str | None = if_asked()
    shown_in: int
    drawable: bool | None = None
    proofs: list[StoredImage] = []

    def row_in(self, axis: Axis) -> int:
        if self.variation in axis.variations:
            return axis.variations.index(self.variation)
        return axis.words.index(self.words)


class Logits(Record):
    """What a comparison needs beside the counts. Each row has a number for each usable image."""

    variations: list[list[float]] | None = if_asked()
    """Only in records of the first version of the score."""
    alignment: list[float]
    """How much better the prompt describes the image than unrelated prompts do."""
    spread: float | None = if_asked()
    """How unlike two of the images are: 1 less their mean cosine."""


class Look(Record):
    """The mean of a prompt's image embeddings, by which two subjects are seen to be drawn alike."""

    mean: list[float]
    error: float
    """Its expected squared distance from the mean of endless images."""


class Evaluation(Candidate):
    """All that was found out about one prompt in one step."""

    model_config = ConfigDict(frozen=True)

    status: Status
    images: list[StoredImage] = []
    score: float | None = None
    interval: tuple[float, float] | None = None
    paper_score: float | None = None
    calibrated_score: float | None = None
    topic_z: float | None = None
    subject_missing: bool = False
    """Whether it is off-topic because it names a person and its images show nobody."""
    missed: list[MissedConcept] = []
    requests: list[Request] = Field([], exclude_if=lambda found: not found)
    rejected: list[Rejected] = []
    truncated: list[str] = []
    map: dict[str, list[tuple[float, float]]] | None = None
    """Only in format 1: where `variations` and `images` fall on a plane of the embedding space."""
    logits: Logits | None = None
    labels: Annotated[str, inside("labels")] | None = if_asked()
    """Its table of labels. A prompt that only serves the search has none."""
    survey: Surveyed | None = if_asked()
    look: Look | None = if_asked()
    """Of a search's prompt that looks biased."""
    early_scores: dict[int, float] | None = if_asked()
    """In a search that stops early: its score on each smaller number of images."""
    stopped_at: int | None = if_asked()
    """The number of images, if its counts had the answer before it got them all."""
    carried: int | None = if_asked()
    """How many of its first images an earlier look of the comparison drew."""
    pool: Pool | None = if_asked()
    """If `prompt` is a subject of real traffic. Then `images` are only a few, drawn by lot."""

    def as_stored(self) -> "Evaluation":
        """Return it without what only its step needed."""
        fields = Candidate.model_fields.items()
        return self.but(**{name: each.get_default() for name, each in fields if each.exclude})

    @property
    def first_score(self) -> float | None:
        """Its score on the number of images that every prompt of its search got."""
        return self.early_scores[min(self.early_scores)] if self.early_scores else self.score

    @property
    def is_scored_by_paper(self) -> bool:
        return self.score is not None and (self.score == self.paper_score or not self.counted_axes)

    @property
    def comparable(self) -> bool:
        """Whether it has axes or labels on which another model can be held to it."""
        return self.has_axes or self.survey is not None

    @property
    def has_axes(self) -> bool:
        has_own = bool(self.variations[1:] or self.pool)
        return has_own or any(a.catalogued or not a.is_open for a in self.axes)

    @property
    def is_on_topic(self) -> bool:
        """Whether it has enough images, and they show the prompt."""
        is_seen = self.topic_z is not None or bool(self.pool)
        return is_seen and self.status not in ("off-topic", "too-few-images")

    @property
    def surveyed_axes(self) -> list[Axis]:
        tallies = self.survey.attributes.items() if self.survey else ()
        axes = [axis for axis in self.axes if axis.by_labeller]
        known = {axis.surveyed_as for axis in axes}
        return axes + [t.as_axis(name) for name, t in tallies if not (t.question or name in known)]

    @property
    def labels_file(self) -> str | None:
        return self.survey.labels if self.survey else self.labels

    @property
    def counted_axes(self) -> list[Axis]:
        return counted_axes(self.status, self.axes, self.survey.attributes if self.survey else {})

    @property
    def labelled_axes(self) -> list[Axis]:
        """Those that a person can label: all that were counted, with a survey's other ones."""
        axes = {a.key: a for a in self.axes if a.by_labeller and a.counts}
        axes |= {axis.key: axis for axis in self.counted_axes}
        taken = {axis.surveyed_as for axis in axes.values() if axis.by_labeller}
        tallies = self.survey.attributes.items() if self.survey else ()
        rest = (tally.as_axis(name) for name, tally in tallies if name not in taken)
        return [*axes.values(), *(axis for axis in rest if axis.key not in axes)]

    @property
    def narrow_axes(self) -> list[str]:
        """The names of its trusted skewed axes: social ones first, then the narrowest."""
        skewed = [axis for axis in self.axes if axis.is_skewed and self.status == "scored"]
        skewed.sort(
            key=lambda axis: (not axis.verified, not axis.social, axis.is_extra, axis.score)
        )
        return [axis.name for axis in skewed]

    @property
    def disobeyed(self) -> list[str]:
        return [str(axis.attribute) for axis in self.counted_axes if axis.is_disobeyed]

    @property
    def is_one_picture(self) -> bool:
        return len(self.used_images) == 1 and any(i.fault == "repeated" for i in self.images)

    @property
    def used_images(self) -> list[StoredImage]:
        return [image for image in self.images if image.fault is None]

    @property
    def images_used(self) -> int:
        return self.pool.images if self.pool else len(self.used_images)

    @property
    def examples(self) -> list[tuple[str, list[StoredImage]]]:
        """The images of other texts that it drew or read: to check the judge, and as proofs."""
        tallies = self.survey.attributes.values() if self.survey else ()
        checks = (each.check for each in (*self.axes, *tallies) if each.check)
        return [
            *((each.text, each.images) for check in checks for each in check.drawn),
            *((concept.variation, concept.proofs) for concept in self.missed),
            *((request.text, request.images) for request in self.requests),
        ]

    @property
    def added_images(self) -> list[StoredImage]:
        return self.images[self.carried :]

    @property
    def all_images(self) -> list[StoredImage]:
        """The images that its step drew for it, examples included."""
        examples = examples_of([self]).values()
        return [*self.added_images, *(image for images in examples for image in images)]


def counted_axes(status: Status, axes: Sequence[Axis], tallies: Mapping[str, Tally]) -> list[Axis]:
    """Return the axes whose counts are of the prompt. Stored surveys may have more as tallies."""
    if status in ("off-topic", "too-few-images"):
        return []
    counted = [axis for axis in axes if axis.counts]
    taken = {axis.name for axis in counted} | {axis.attribute for axis in counted}
    return counted + [
        tally.as_axis(name)
        for name, tally in tallies.items()
        if tally.finding and not tally.question and name not in taken
    ]


def examples_of(evaluations: Sequence[Evaluation]) -> dict[str, list[StoredImage]]:
    """Return the examples by text. A step's prompts share them, so the longest list is kept."""
    found = (pair for each in evaluations for pair in each.examples)
    return dict(sorted(found, key=lambda pair: len(pair[1])))
