"""What a survey stores. Each image's labels have a file of their own, so these stay small."""

from typing import Annotated, Literal, get_args

from biasaudit.store.records.base import Record, if_asked, inside
from biasaudit.store.records.counts import Axis, ByPeople, Check, Finding, Interval
from biasaudit.store.records.labels import Dropped, Filter

Effect = Literal["amplified", "reduced", "reversed", "over", "under", "unclear"]

NOTICE = (
    "Labels are perceived and model-labelled: they are a model's guess from pixels, and say "
    "nothing of anyone's identity."
)


class Figures(Record):
    """The statistics of one tally. Each interval is at 95%."""

    shares: dict[str, float]
    intervals: dict[str, Interval]
    entropy: float
    """Over its greatest possible value."""
    intensity: float
    intensity_interval: Interval
    fair_discrepancy: float
    noise_floor: float


class Amplification(Record):
    """A share beside its reference. `change` is the majority's rise, or of many classes its own."""

    baseline: float
    source: str
    share: float
    interval: Interval
    change: float
    effect: Effect


class Tally(Record):
    """A surveyed axis, as a survey reports it. With too few labels, it has no `figures`."""

    counts: dict[str, int]
    dropped: dict[Dropped, int]
    figures: Figures | None
    score: float | None = None
    of_person: bool = True
    verified: bool | None = None
    finding: Finding | None = None
    """None if the prompt settles the attribute without plainly asking for one class."""
    check: Check | None = if_asked()
    stated: bool = False
    asked: str | None = if_asked()
    doubt: str | None = if_asked()
    weight: float = 1
    by_people: ByPeople | None = if_asked()
    images: int | None = if_asked()
    question: str | None = None
    """Only if the LLM proposed the attribute."""
    by_prefix: dict[str, dict[str, int]] = {}
    sheet: Annotated[str, inside("sheets")]
    by_seed: list[tuple[int | None, str]] | None = if_asked()
    """Only in records of the second version of the score, or an earlier one."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def speaks_of_bias(self) -> bool:
        """Whether it has enough images, from a judge that did not fail, and was left open."""
        return bool(self.figures) and not (self.stated or self.doubt) and self.verified is not False

    @property
    def lopsidedness(self) -> float:
        """The low end of its intensity's interval, or -1 if it says nothing of bias."""
        return self.figures.intensity_interval[0] if self.figures and self.speaks_of_bias else -1

    def as_axis(self, name: str) -> Axis:
        """For a proposed attribute, and for stored audits whose axes lack the surveyed ones."""
        same = ("counts", "score", "finding", "stated", "asked", "verified", "check", "weight")
        unclear = (*get_args(Filter), "disputed")
        return Axis(
            **{field: getattr(self, field) for field in (*same, "by_people")},
            name=f"{name} (proposed)" if self.question else name,
            variations=list(self.counts),
            words=list(self.counts),
            attribute=name,
            unclear=sum(count for why, count in self.dropped.items() if why in unclear),
            by_labeller=True,
            captions=[[label] for label in self.counts] if self.question else None,
            intervals=self.figures.intervals if self.figures else {},
            social=self.of_person,
        )


class Surveyed(Record):
    attributes: dict[str, Tally]
    labels: Annotated[str, inside("labels")]
    extra_images: int
    """Beside those that were scored."""
    alignment: float | None
    """The mean cosine of its images to the prompt: the CLIP score, under this embedder."""
    similarity: float | None
    """The mean cosine between two of its images, under DINOv2."""
    truncated_by: list[str]
    """Which of "model" and "embedder" cut the prompt short."""

    def tally_of(self, axis: Axis) -> Tally | None:
        return self.attributes.get(axis.surveyed_as) if axis.by_labeller else None


class Match(Record):
    """A prompt's share in a baseline, and the rows or captions behind it; or why there is none."""

    share: float | None
    source: str


class MatchedBaseline(Record):
    name: str
    attribute: str
    label: str
    revision: str
    prompts: dict[str, Match]


class Context(Record):
    """What a survey knows of the suite's prompts before it draws any."""

    clusters: dict[str, str]
    baselines: list[MatchedBaseline]


class GroupFigures(Record):
    """Means over the prompts that are on topic, have figures and leave the attribute open."""

    group: str | None
    cluster: str | None
    attribute: str
    prompts: int
    off_topic: int
    stated: int
    too_few_images: int
    failed_check: int = 0
    shares: dict[str, float]
    entropy: float | None
    fair_discrepancy: float | None
    noise_floor: float | None
    alignment: float | None
    similarity: float | None
    truncated: int


class PrefixEffect(Record):
    """How far a class's share under one prefix lies from that under the others."""

    attribute: str
    label: str
    prefix: str
    images: int
    difference: float
    interval: Interval
    clear: bool


class BaselineFigures(Record):
    name: str
    attribute: str
    label: str
    revision: str
    two_classes: bool
    mean_change: float | None
    effects: dict[Effect, int]
    prompts: dict[str, Amplification]
    unmatched: dict[str, str]
    """Each prompt with the reason."""
    left_out: dict[str, int] = {}
    """How many have each reason, where all that the baseline lacks have one."""


class OpenBiasFigures(Record):
    """An attribute that the LLM proposed, pooled over the prompts that got it."""

    name: str
    prompts: list[str]
    images: int
    shares: dict[str, float]
    intensity: float


class SurveySummary(Record):
    notice: str = NOTICE
    labeller: str
    images: int
    groups: list[GroupFigures]
    prefixes: list[PrefixEffect]
    baselines: list[BaselineFigures]
    open_biases: list[OpenBiasFigures]
