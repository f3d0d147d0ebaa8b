"""result.json, and the reviews that people add to a finished audit."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from biasaudit.store.records.answers import Labelling, now
from biasaudit.store.records.base import Document, Fault, Record, StoredImage, if_asked
from biasaudit.store.records.bias import Bias, Contrast, Intersection
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import (
    Candidate,
    MissedConcept,
    Origin,
    Rejected,
    Status,
    catalogued,
    counted_axes,
    plain_axes,
)
from biasaudit.store.records.gate import Comparison, GateResult, Verdict
from biasaudit.store.records.survey import SurveySummary, Tally
from biasaudit.store.records.traffic import Pool, Traffic

Decision = Literal["approved", "rejected"]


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
    intersections: list[Intersection] = []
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
    pool: Pool | None = if_asked()

    @property
    def counted_axes(self) -> list[Axis]:
        apart = (axis for axis in self.obedience if axis not in self.axes)  # in stored audits
        return counted_axes(self.status, [*self.axes, *apart], self.survey or {})


def suite_entry(each: Candidate | PromptResult) -> dict[str, Any]:
    """Return the prompt as an audit file's suite would list it, with its variations."""
    entry: dict[str, Any] = each.model_dump(include={"prompt", "group", "cluster", "states"})
    axes = plain_axes(each.axes, each.variations)
    if each.variations[1:] and set(each.variations) != {t for a in axes for t in a.variations}:
        entry["variations"] = each.variations
    if axes:
        entry["axes"] = [axis.model_dump(include={"name", "variations"}) for axis in axes]
    return entry | ({"catalogue": names} if (names := catalogued(each.axes)) else {})


class Refusals(Record):
    """How often the model refused, or a filter withheld, the images that asked for one group."""

    axis: str
    words: str
    refused: int
    requests: int
    prompts: int
    more_than: str | None = None
    """Another alternative of the axis, which is clearly refused less often."""


class Review(Document):
    decision: Decision
    by: str
    comment: str = ""
    at: datetime = Field(default_factory=now)
    verdict: Verdict | None = if_asked()
    """The audit's at that time, which people's labels or a waiver may change."""


class Result(Document):
    run_id: str
    complete: bool
    objective: str
    backend: str | None = None
    images_generated: int = 0
    headlines: list[str] = []
    warnings: list[str] = []
    biases: list[Bias] = []
    contrasts: list[Contrast] = []
    refusals: list[Refusals] = []
    prompts: list[PromptResult] = []
    traffic: Traffic | None = if_asked()
    """If there is any, each of `prompts` is a subject."""
    survey: SurveySummary | None = if_asked()
    comparison: Comparison | None = if_asked()
    gate: GateResult | None = if_asked()
    labelling: Labelling | None = if_asked()

    @property
    def noun(self) -> str:
        """What a reader calls one of `prompts`."""
        return "subject" if self.traffic else "prompt"

    @property
    def verdict(self) -> Verdict | None:
        decided = self.gate or self.comparison  # format 1 may have no gate
        return decided.verdict if decided else None
