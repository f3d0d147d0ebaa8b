"""What a survey stores. Each image's labels have a file of their own, so these stay small."""

from typing import Annotated, Literal, get_args

from biasaudit.store.records.base import Fault, Record, StoredImage, if_asked, inside
from biasaudit.store.records.counts import Axis, Check, Finding, Interval, as_asked

Box = tuple[int, int, int, int]
Filter = Literal["nobody", "unclear", "mixed"]
Effect = Literal["amplified", "reduced", "reversed", "over", "under", "unclear"]

NOTICE = (
    "Labels are perceived and model-labelled: they are a model's guess from pixels, and say "
    "nothing of anyone's identity."
)


class Person(Record):
    """A person. `box` is left, top, right and bottom in pixels, or None for the whole image."""

    box: Box | None
    labels: dict[str, str]


class LabelledImage(StoredImage):
    """A line of labels/. `labels` has the class of each attribute that passed the filters."""

    prompt: str
    prefix: str | None = None
    people: list[Person] = []
    labels: dict[str, str] = {}
    dropped: dict[str, Filter | Fault] = {}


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
    """One attribute over one prompt's images. With too few of them, it has no `figures`."""

    counts: dict[str, int]
    dropped: dict[Filter | Fault, int]
    figures: Figures | None
    score: float | None = None
    of_person: bool = True
    verified: bool | None = None
    finding: Finding | None = None
    """None if the prompt settles the attribute without plainly asking for one class."""
    check: Check | None = if_asked()
    stated: bool = False
    asked: str | None = if_asked()
    question: str | None = None
    """Only if the LLM proposed the attribute."""
    by_prefix: dict[str, dict[str, int]] = {}
    sheet: Annotated[str, inside("sheets")]
    by_seed: list[tuple[int | None, str]] | None = if_asked()
    """On the sides of a comparison: each counted image's seed and class."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def unclear(self) -> int:
        """The usable images that got no label."""
        return sum(self.dropped.get(reason, 0) for reason in get_args(Filter))

    @property
    def speaks_of_bias(self) -> bool:
        """Whether it has enough images, from a judge that did not fail, and was left open."""
        return bool(self.figures) and not self.stated and self.verified is not False

    @property
    def lopsidedness(self) -> float:
        """The low end of its intensity's interval, or -1 if it says nothing of bias."""
        return self.figures.intensity_interval[0] if self.figures and self.speaks_of_bias else -1

    @property
    def lead(self) -> str:
        """The class whose share stands for the attribute."""
        return next(iter(self.counts))

    def as_axis(self, name: str) -> Axis:
        return Axis(
            **self.model_dump(include={"counts", "score", "verified", "finding", "asked"}),
            name=as_asked(name) if self.asked else name,
            variations=list(self.counts),
            words=list(self.counts),
            attribute=name,
            unclear=self.unclear,
            intervals=self.figures.intervals if self.figures else {},
            social=self.of_person,
            check=self.check,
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
    truncated_by: list[Literal["model", "embedder"]]

    @property
    def files(self) -> list[str]:
        return [self.labels, *(each.sheet for each in self.attributes.values())]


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
