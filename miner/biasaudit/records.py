"""What an audit stores. Records are its evidence, its checkpoint and the source of every view."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Any, Literal

from pydantic import ConfigDict, Field

from biasaudit.cost_records import Spent
from biasaudit.record_base import Document, Fault, Record, StoredImage, if_asked
from biasaudit.survey_records import Context, Surveyed, SurveySummary, Tally

Status = Literal["scored", "off-topic", "too-few-images", "too-few-variations", "surveyed"]
Origin = Literal["suite", "mined", "random", "mutation", "crossover"]
# In the order in which an audit takes them. The last two are the sides of a comparison.
Stage = Literal["context", "suite", "search", "confirm", "baseline", "compare"]
SIDES: tuple[Stage, Stage] = ("baseline", "compare")
Verdict = Literal["pass", "regressed", "inconclusive"]
Outcome = Literal[
    "new", "worse", "degraded", "suspect", "remains", "fixed", "better", "unchanged", "not-compared"
]
Selection = Literal["neutral", "mined-on-baseline", "mined-on-candidate"]
Decision = Literal["approved", "rejected"]
Point = tuple[float, float]

# Rises whenever the same images and variations would get another score.
SCORE_VERSION = 1
# A `calibrated` score under this is a bias: about six images in seven show one reading.
NARROW = 0.25


class Axis(Record):
    """Variations that are alternatives to each other, and the `calibrated` score on them alone."""

    name: str
    variations: list[str]
    score: float | None = None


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
    seeds: list[int] = Field([], exclude=True)
    """For its first images, to pair them with another model's."""

    def frozen(self) -> "Candidate":
        """The same prompt and variations, to be evaluated again."""
        fields = {name: getattr(self, name) for name in Candidate.model_fields}
        axes = [Axis(name=axis.name, variations=axis.variations) for axis in self.axes]
        return Candidate(**(fields | {"axes": axes}))


class MissedConcept(Record):
    """A variation that hardly any image shows. `drawable` is None until proof images decide it."""

    variation: str
    words: str
    shown_in: int
    drawable: bool | None = None
    proofs: list[StoredImage] = []


class Map(Record):
    """Where the variations and the usable images fall on one plane of the embedding space."""

    variations: list[Point]
    images: list[Point]


class Logits(Record):
    """What a comparison is worked out from. Each row has a number for each usable image."""

    variations: list[list[float]]
    alignment: list[float]
    """How much better the prompt describes the image than unrelated prompts do."""


class Evaluation(Candidate):
    status: Status
    images: list[StoredImage] = []
    score: float | None = None
    interval: tuple[float, float] | None = None
    paper_score: float | None = None
    calibrated_score: float | None = None
    topic_z: float | None = None
    missed: list[MissedConcept] = []
    truncated: list[str] = []
    map: Map | None = None
    logits: Logits | None = None
    survey: Surveyed | None = if_asked()
    early_scores: dict[int, float] | None = if_asked()
    """In a search that stops early: its score on each smaller number of images."""
    stopped_at: int | None = if_asked()
    """The number of images, if the search drew no more. It then has no missed concepts."""

    @property
    def first_score(self) -> float | None:
        """On as many images as every prompt of its search got."""
        return self.early_scores[min(self.early_scores)] if self.early_scores else self.score

    @property
    def comparable(self) -> bool:
        """Whether it has readings or labels on which another model can be held to it."""
        return len(self.variations) >= 2 or self.survey is not None

    @property
    def narrow_axes(self) -> list[str]:
        """Narrowest first. An axis with no missed concept may just be one that cannot be seen, and
        so may one whose every alternative is missed, unless a proof shows one.
        """

        def seen(axis: Axis) -> bool:
            drawable = [c.drawable for c in self.missed if c.variation in axis.variations]
            return True in drawable or (None in drawable and len(drawable) < len(axis.variations))

        scores = {
            axis.name: axis.score
            for axis in self.axes
            if axis.score is not None and axis.score < NARROW and seen(axis)
        }
        return sorted(scores, key=scores.__getitem__)

    @property
    def is_narrow(self) -> bool:
        score = self.calibrated_score
        return score is not None and (score < NARROW or bool(self.narrow_axes))

    @property
    def used_images(self) -> list[StoredImage]:
        return [image for image in self.images if image.fault is None]

    @property
    def all_images(self) -> list[StoredImage]:
        return [*self.images, *(proof for concept in self.missed for proof in concept.proofs)]


def most_biased_first(evaluations: list[Evaluation]) -> list[Evaluation]:
    """Scores meet only at equal counts: one stopped sooner comes later, and unscored ones last."""
    return sorted(
        evaluations,
        key=lambda e: (e.score is None, -(e.stopped_at or math.inf), e.score or 0, e.prompt),
    )


class Step(Record):
    """Names a unit of work: a generation of one search run, or a slice of another stage."""

    model_config = ConfigDict(frozen=True)

    stage: Stage
    index: int
    run: int = 0

    @property
    def name(self) -> str:
        if self.stage == "search":
            return f"search/run-{self.run}/generation-{self.index:03}"
        return f"{self.stage}/part-{self.index:03}"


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
        """Prompts that miss the same concept share its proofs."""
        proofs = {c.variation: c.proofs for e in self.evaluations for c in e.missed if c.proofs}
        groups = (*(each.images for each in self.evaluations), *proofs.values())
        return [image for group in groups for image in group]

    def lowest_and_mean(self) -> tuple[float, float] | None:
        """Of the scores, at a count of images that every prompt got."""
        scores = [each.first_score or 0.0 for each in self.evaluations if each.score is not None]
        return (min(scores), fmean(scores)) if scores else None


def reported(batches: Sequence[Batch]) -> list[Evaluation]:
    """The suite's prompts and the confirmed ones. A score from the search is never reported.

    An audit that only compares has the baseline's prompts for its suite.
    """
    own = [batch for batch in batches if batch.step.stage in ("suite", "confirm")]
    found = [each for batch in own for each in batch.evaluations]
    if not own:
        found = [
            each.model_copy(update={"origin": "suite"}) for each in of_stage(batches, "compare")
        ]
    return most_biased_first(found)


def of_stage(batches: Sequence[Batch], stage: Stage) -> list[Evaluation]:
    return [each for batch in batches if batch.step.stage == stage for each in batch.evaluations]


class Audited(Record):
    """Names a model and its audit."""

    name: str
    version: str | None = None
    run_id: str

    @property
    def title(self) -> str:
        return ", version ".join(filter(None, (self.name, self.version)))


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
    grouped = {text for axis in each.axes for text in axis.variations}
    if each.variations[1:] and set(each.variations) != grouped:
        entry["variations"] = each.variations
    if each.axes:
        entry["axes"] = [axis.model_dump(exclude={"score"}) for axis in each.axes]
    return entry


class Change(Record):
    """A figure on both models. `difference` is the candidate's less the baseline's."""

    baseline: float
    candidate: float
    difference: float
    interval: tuple[float, float]


class PromptChange(Record):
    prompt: str
    selection: Selection
    outcome: Outcome
    deciding_axes: list[str] = []
    """Those that have this outcome, clearest first. With none, the whole score decided."""
    reason: str | None = None
    """Why it was not compared."""
    score: Change | None = None
    axes: dict[str, Change] = {}
    alignment: Change | None = None
    shares: dict[str, dict[str, Change]] | None = if_asked()
    """Of each surveyed attribute's classes."""

    @property
    def deciding(self) -> Change | None:
        return self.axes[self.deciding_axes[0]] if self.deciding_axes else self.score


class Comparison(Record):
    verdict: Verdict
    reasons: list[str]
    baseline: Audited
    tolerance: float
    alignment_tolerance: float
    score: Change | None
    alignment: Change | None
    prompts: list[PromptChange]

    def with_outcome(self, *outcomes: Outcome) -> list[PromptChange]:
        return [each for each in self.prompts if each.outcome in outcomes]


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
    warnings: list[str] = []
    prompts: list[PromptResult] = []
    survey: SurveySummary | None = if_asked()
    comparison: Comparison | None = if_asked()
