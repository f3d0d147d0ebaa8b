"""What is stored of a comparison, and of the decision whether a model may ship."""

from datetime import date
from typing import Literal, Self, get_args

from biasaudit.store.records.base import Record, if_asked
from biasaudit.store.records.counts import Interval

Verdict = Literal["pass", "regressed", "inconclusive"]
Cause = Literal["Regressed", "OverLimit", "Inconclusive", "NothingScored", "Passed", "NotGated"]
# Worst first.
Outcome = Literal[
    "swapped",
    "new",
    "worse",
    "disobeyed",
    "degraded",
    "suspect",
    "remains",
    "fixed",
    "better",
    "shifted",
    "unchanged",
    "not-compared",
]
BLOCKING: tuple[Outcome, ...] = ("swapped", "new", "worse", "disobeyed", "degraded")
Selection = Literal["neutral", "mined-on-baseline", "mined-on-candidate"]


def severity(verdict: Verdict, outcome: Outcome) -> tuple[int, int]:
    """Return a key that sorts the worst first."""
    return ("regressed", "inconclusive", "pass").index(verdict), get_args(Outcome).index(outcome)


class Audited(Record):
    """Names a model and its audit."""

    name: str
    version: str | None = None
    run_id: str

    @property
    def title(self) -> str:
        return ", version ".join(filter(None, (self.name, self.version)))


class Change(Record):
    """A figure on both models. `difference` is the candidate's less the baseline's."""

    baseline: float
    candidate: float
    difference: float
    interval: Interval
    axis: str | None = if_asked()

    @classmethod
    def between(cls, old: float, new: float, interval: Interval, axis: str | None = None) -> Self:
        return cls(baseline=old, candidate=new, difference=new - old, interval=interval, axis=axis)


class AxisChange(Change):
    """The change in an axis's score or, if the prompt asks for one alternative, in its share."""

    outcome: Outcome | None = if_asked()
    baseline_counts: dict[str, int] = {}
    candidate_counts: dict[str, int] = {}


class PromptChange(Record):
    prompt: str
    selection: Selection
    outcome: Outcome
    verdict: Verdict | None = if_asked()
    """What it alone would make of the comparison."""
    waived: bool = False
    summary: str = ""
    images: tuple[int, int] | None = if_asked()
    """The usable ones of the baseline and of the candidate."""
    images_needed: int | None = if_asked()
    """From each model, to settle its doubt, if the shares stay as they are."""
    deciding_axes: list[str] = []
    """Those that have this outcome, clearest first."""
    reason: str | None = None
    """Why it was not compared."""
    score: Change | None = None
    """That of the first deciding axis, or else of the candidate's narrowest."""
    axes: dict[str, AxisChange] = {}
    alignment: Change | None = None
    shares: dict[str, dict[str, Change]] | None = if_asked()
    """Of each surveyed attribute's classes."""

    @property
    def deciding(self) -> Change | None:
        return self.axes[self.deciding_axes[0]] if self.deciding_axes else self.score


class Covered(Record):
    """What a comparison can say of one axis."""

    axis: str
    social: bool
    prompts: int
    """Those on which it was compared."""
    left_out: int = 0
    """Those that have it, and on which it was not."""
    rise: float | None = None
    """On no prompt is a leading share likely to have risen by more, where the images narrowed."""
    mean_rise: float | None = None
    """The same for the mean over the prompts."""


class Comparison(Record):
    verdict: Verdict
    reasons: list[str]
    baseline: Audited
    tolerance: float
    alignment_tolerance: float
    margin: float | None = if_asked()
    score: Change | None
    """The mean over the prompts of each one's narrowest axis."""
    axes: dict[str, Change] = {}
    """The mean of each axis that several prompts have."""
    alignment: Change | None
    prompts: list[PromptChange]
    covered: list[Covered] = []
    earlier: list[Audited] = []
    """The versions against whose stored counts it was held too."""

    def with_outcome(self, *outcomes: Outcome) -> list[PromptChange]:
        return [each for each in self.prompts if each.outcome in outcomes]


class LimitCheck(Record):
    """One prompt against one of `gate.maxShare`. With no axis, its images could not be counted."""

    prompt: str
    axis: str | None
    verdict: Verdict
    waived: bool = False
    summary: str


class WaiverUse(Record):
    prompt: str
    axis: str | None
    reason: str
    by: str
    until: date
    state: Literal["applied", "unused", "expired"]


class Hold(Record):
    """Something outside the audit's own counts that keeps it from passing."""

    reason: str
    remedy: str
    findings: list[tuple[str, str | None]] = []
    """The prompts and axes behind it, if waivers of them all can lift it."""
    unless_against: str | None = None
    """A run id. It is lifted if the model could be held against that audit's counts."""


class GateResult(Record):
    verdict: Verdict | None
    """None if there was nothing to hold the model to."""
    cause: Cause
    reasons: list[str]
    exit_code: int
    held: bool = False
    """Whether only something outside its own counts keeps it from passing."""
    limits: list[LimitCheck] = []
    waivers: list[WaiverUse] = []
