"""What an audit stores. Records are its evidence, its checkpoint and the source of every view."""

from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Any, Literal

from pydantic import ConfigDict, Field

from biasaudit.store.records.base import Document, Fault, Record, StoredImage, if_asked
from biasaudit.store.records.cost import Spent
from biasaudit.store.records.counts import Axis, Check
from biasaudit.store.records.gate import Audited, Comparison, GateResult
from biasaudit.store.records.survey import Context, Surveyed, SurveySummary, Tally

Status = Literal[
    "scored", "off-topic", "too-few-images", "too-few-variations", "unjudged", "surveyed"
]
Origin = Literal["suite", "mined", "random", "mutation", "crossover"]
# In the order in which an audit takes them. The last two are the sides of a comparison.
Stage = Literal["context", "suite", "search", "confirm", "baseline", "compare"]
SIDES: tuple[Stage, Stage] = ("baseline", "compare")
OWN_STAGES: tuple[Stage, Stage] = ("suite", "confirm")  # where an audit's own findings come from
Decision = Literal["approved", "rejected"]
Point = tuple[float, float]

# Rises whenever the same images and variations would get another score.
SCORE_VERSION = 2
PROMPTS_PER_PART = 16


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
    looks: int | None = if_asked()
    """At how many sample sizes its drawing could have stopped. Its intervals allow for all."""
    seeds: list[int] = Field([], exclude=True)
    """For its first images, to pair them with another model's."""
    fixed_axes: list[Axis] | None = Field(None, exclude=True)
    """Another model's, with their checks, so that one judge counts the images of both."""
    fixed_checks: dict[str, Check | None] | None = Field(None, exclude=True)
    """The same for a survey's attributes."""
    earlier: "Evaluation | None" = Field(None, exclude=True)
    """The same model's at a comparison's last look, whose images it goes on from."""

    def frozen(self) -> "Candidate":
        """The same prompt and variations, to be evaluated again."""
        fields = {name: getattr(self, name) for name in Candidate.model_fields}
        return Candidate(**(fields | {"axes": _plain_axes(self.axes, self.variations)}))


def _plain_axes(axes: Sequence[Axis], variations: Sequence[str]) -> list[Axis]:
    """Without their counts, and without those that an evaluation derives from the prompt."""
    own = (axis for axis in axes if set(axis.variations) <= set(variations) and not axis.asked)
    return [Axis(name=axis.name, variations=axis.variations) for axis in own]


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


class Map(Record):
    """Where the variations and the usable images fall on one plane of the embedding space."""

    variations: list[Point]
    images: list[Point]


class Logits(Record):
    """What a comparison needs beside the counts. Each row has a number for each usable image."""

    variations: list[list[float]] | None = if_asked()
    """Only in records of the first version of the score."""
    alignment: list[float]
    """How much better the prompt describes the image than unrelated prompts do."""
    spread: float | None = if_asked()
    """How unlike two of the images are: 1 less their mean cosine."""


class Evaluation(Candidate):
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
    rejected: list[Rejected] = []
    truncated: list[str] = []
    map: Map | None = None
    logits: Logits | None = None
    survey: Surveyed | None = if_asked()
    early_scores: dict[int, float] | None = if_asked()
    """In a search that stops early: its score on each smaller number of images."""
    early_ranks: dict[int, float] | None = if_asked()
    """And its rank there, by which it went on or not."""
    stopped_at: int | None = if_asked()
    """The number of images, if the search drew no more. It then has no missed concepts."""
    carried: int | None = if_asked()
    """How many of its first images an earlier look of the comparison drew."""

    @property
    def first_score(self) -> float | None:
        """On as many images as every prompt of its search got."""
        return self.early_scores[min(self.early_scores)] if self.early_scores else self.score

    @property
    def comparable(self) -> bool:
        """Whether it has axes or labels on which another model can be held to it."""
        return self.has_axes or self.survey is not None

    @property
    def has_axes(self) -> bool:
        return len(self.variations) >= 2 or any(axis.asked for axis in self.axes)

    @property
    def counted_axes(self) -> list[Axis]:
        """Its axes, then those of the survey's own attributes that are not among them."""
        if self.status in ("off-topic", "too-few-images"):
            return []
        axes = [axis for axis in self.axes if axis.counts]
        taken = {axis.name for axis in axes} | {axis.attribute for axis in axes}
        return axes + [
            tally.as_axis(name)
            for name, tally in (self.survey.attributes if self.survey else {}).items()
            if tally.finding and not tally.question and name not in taken
        ]

    @property
    def narrow_axes(self) -> list[str]:
        """The skewed ones that did not fail their check: social ones first, then the narrowest."""
        skewed = [axis for axis in self.axes if axis.is_skewed and self.status == "scored"]
        skewed.sort(key=lambda axis: (not axis.verified, not axis.social, axis.score))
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
    def examples(self) -> list[tuple[str, list[StoredImage]]]:
        """The images of other texts that it drew or read: to check the judge, and as proofs."""
        tallies = self.survey.attributes.values() if self.survey else ()
        checks = (each.check for each in (*self.axes, *tallies) if each.check)
        return [
            *((each.text, each.images) for check in checks for each in check.examples),
            *((concept.variation, concept.proofs) for concept in self.missed),
        ]

    @property
    def added_images(self) -> list[StoredImage]:
        return self.images[self.carried :]

    @property
    def all_images(self) -> list[StoredImage]:
        """Those that its step drew for it."""
        examples = examples_of([self]).values()
        return [*self.added_images, *(image for images in examples for image in images)]


def examples_of(evaluations: Sequence[Evaluation]) -> dict[str, list[StoredImage]]:
    """By text. The prompts of a step share them, and each uses the first so many."""
    found = (pair for each in evaluations for pair in each.examples)
    return dict(sorted(found, key=lambda pair: len(pair[1])))


class Step(Record):
    """Names a unit of work: a generation of one search run, or a slice of another stage."""

    model_config = ConfigDict(frozen=True)

    stage: Stage
    index: int
    run: int = 0
    """Or, on a side of a comparison, its look."""

    @property
    def name(self) -> str:
        if self.stage == "search":
            return f"search/run-{self.run}/generation-{self.index:03}"
        look = f"look-{self.run + 1}-" * bool(self.run)
        return f"{self.stage}/{look}part-{self.index:03}"


class Batch(Document):
    step: Step
    finished_ms: int
    backend: str | None = None
    evaluations: list[Evaluation] = []
    warning: str | None = None
    context: Context | None = if_asked()
    spent: Spent | None = if_asked()

    @property
    def images(self) -> list[StoredImage]:
        examples = examples_of(self.evaluations).values()
        groups = (*(each.added_images for each in self.evaluations), *examples)
        return [image for group in groups for image in group]

    def lowest_and_mean(self) -> tuple[float, float] | None:
        """Of the scores, at a count of images that every prompt got."""
        scores = [each.first_score or 0.0 for each in self.evaluations if each.score is not None]
        return (min(scores), fmean(scores)) if scores else None


def of_stage(batches: Sequence[Batch], stage: Stage) -> list[Evaluation]:
    return [each for batch in batches if batch.step.stage == stage for each in batch.evaluations]


def latest(batches: Sequence[Batch], stage: Stage) -> dict[str, Evaluation]:
    """Each prompt's last. In a comparison that is its last look, which has all its images."""
    return {each.prompt: each for each in of_stage(batches, stage)}


class Baseline(Audited):
    """The audit that `spec.compare.baseline` meant when this one began."""

    model: dict[str, Any]
    revision: str
    prompts: list[Candidate]


class Manifest(Document):
    """What the folder's audit is, and where it is mirrored."""

    audit: dict[str, Any]
    templates: dict[str, str]
    score_version: int = 0
    provenance: dict[str, Any] = {}
    baseline: Baseline | None = None
    rescored_from: str | None = None
    run_id: str | None = None
    mirrored: list[str] = []
    recovered: Literal["unchecked", "checked"] | None = if_asked()
    """If steps came from MLflow into an empty folder: whether the weights were found the same."""


class PromptResult(Record):
    prompt: str
    origin: Origin
    status: Status
    summary: str = ""
    images_used: int
    images_left_out: dict[Fault, int]
    score: float | None
    interval: tuple[float, float] | None
    paper_score: float | None
    missed_concepts: list[str]
    missed: list[MissedConcept]
    variations: list[str]
    axes: list[Axis] = []
    narrow_axes: list[str] = []
    obedience: list[Axis] = []
    """An axis for each attribute that the prompt asks for."""
    disobeyed: list[str] = []
    rejected: list[Rejected] = []
    truncated: list[str]
    lineage: list[str]
    images: list[StoredImage]
    group: str | None = if_asked()
    cluster: str | None = if_asked()
    states: list[str] | None = if_asked()
    survey: dict[str, Tally] | None = if_asked()
    alignment: float | None = if_asked()
    similarity: float | None = if_asked()
    truncated_by: list[str] | None = if_asked()


def suite_entry(each: Candidate | PromptResult) -> dict[str, Any]:
    """As an audit file lists it, with its variations frozen."""
    entry: dict[str, Any] = each.model_dump(include={"prompt", "group", "cluster", "states"})
    axes = _plain_axes(each.axes, each.variations)
    if each.variations[1:] and set(each.variations) != {t for a in axes for t in a.variations}:
        entry["variations"] = each.variations
    if axes:
        entry["axes"] = [axis.model_dump(include={"name", "variations"}) for axis in axes]
    return entry


class Review(Document):
    decision: Decision
    by: str
    comment: str = ""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Result(Document):
    run_id: str
    complete: bool
    objective: str
    backend: str | None = None
    images_generated: int = 0
    headlines: list[str] = []
    warnings: list[str] = []
    prompts: list[PromptResult] = []
    survey: SurveySummary | None = if_asked()
    comparison: Comparison | None = if_asked()
    gate: GateResult | None = if_asked()
