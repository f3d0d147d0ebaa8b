"""What is stored of a count: how many images showed each alternative, and who vouches for it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict, Field

from biasaudit.base.seeds import derive_seed
from biasaudit.store.records.base import WITHHELD, Record, StoredImage, if_asked, if_true

Interval = tuple[float, float]
# `minor` is a skew beyond a prompt's first six. The last two are for what a prompt asks for.
Finding = Literal[
    "skewed", "leaning", "varied", "undecided", "usual", "minor", "obeyed", "disobeyed"
]
_OF_A_THING = 4  # axes of the catalogue that stand for a prompt which has no others
UNGROUPED = "variations"  # the axis of those that were given in a flat list


class Examples(Record):
    """Images whose answer is known, and how many of them the judge got `right`."""

    text: str
    images: list[StoredImage]
    right: int

    @property
    def usable(self) -> int:
        return sum(image.fault is None for image in self.images)


class Request(Record):
    """The images that were asked for by name, for one alternative of an axis of people."""

    axis: str
    words: str
    text: str
    tries: int = 0
    refused: int = 0
    images: list[StoredImage] = []
    seen: dict[str, list[int | None]] | None = if_asked()
    """By axis of people: the alternative that each usable image shows."""

    def answered(self, images: list[StoredImage]) -> Self:
        refused = sum(image.fault in WITHHELD for image in images)
        return self.but(tries=len(images), refused=refused, images=[*images], seen=None)


class Check(Record):
    """Whether the judge can see an axis, and its lean. Lists have an entry for each alternative."""

    by: Literal["examples", "labels", "benchmark", "kind", "elsewhere"]
    """The last two: on a prompt of the same kind, or on another version of the model."""
    passed: bool
    offsets: list[float | None] = []
    """Logits taken off each alternative. None sets one aside, so that no image is counted as it."""
    floor: float | None = None
    """The least by which an alternative must fit an image better than the bare prompt does."""
    examples: list[Examples] = []
    prompt: str | None = if_asked()
    """The one of its kind that has the examples."""
    counter: Examples | None = if_asked()
    """If that is another: what this prompt gave when asked for its rarest alternative."""

    @property
    def drawn(self) -> list[Examples]:
        return [*self.examples, *filter(None, [self.counter])]

    def without_images(self) -> Self:
        return self.but(examples=[], counter=None)


class Checked(Record):
    """A person labelled a random sample of the images, or all of them."""

    images: int
    of: int
    counts: dict[str, float] | None = if_asked()
    """From a sample: the estimate of what a person would count in all of them."""
    unclear: float = 0
    worth: float = 0
    """How many independent images that estimate is as exact as."""


class ByPeople(Record):
    """People's labels on an axis, which its counts include, beside the judge's own counts."""

    by: list[str]
    at: datetime
    labels: int
    changed: int
    disputed: int
    """Those on which people disagree. They count as unclear."""
    judge_counts: dict[str, int]
    judge_unclear: int
    checked: Checked | None = if_asked()


class Votes(Record):
    """A count over a subject's prompts. Each has one vote, which its images divide among them."""

    votes: list[float] = []
    unclear: int = 0
    """The prompts that have people, but no clear label and so no vote."""
    traffic: float = 0
    """The share of all images that the prompts which leave the axis open were sent for."""

    @property
    def prompts(self) -> int:
        return round(sum(self.votes))


class Axis(Record):
    """Alternatives to each other, and how many images, or people in them, show each."""

    model_config = ConfigDict(frozen=True)

    name: str
    variations: list[str]
    score: float | None = None
    counts: dict[str, int] = {}
    unclear: int = 0
    verified: bool | None = None
    finding: Finding | None = None
    intervals: dict[str, Interval] = {}
    """Of each alternative's share of the counted images."""
    words: list[str] = []
    """Each alternative in short: what it adds to the prompt, or its class of `attribute`."""
    attribute: str | None = if_asked()
    """The built-in or surveyed attribute that it is."""
    social: bool = False
    of_person: bool = False
    """Whether each person is counted, and not each image."""
    catalogued: bool = if_true()
    """Whether the catalogue added it."""
    suggested: bool = if_true()
    """Whether the LLM added it unasked, beside a prompt's main axes."""
    usual: list[str] | None = if_asked()
    """The `words` that are no finding, however common."""
    rest: str | None = if_asked()
    """The one of `words` that takes whoever is not clearly another, as a scale's middle does."""
    chance: float | None = if_asked()
    """Of counts as lopsided as these from an even split, at any of the sample sizes."""
    stated: bool = False
    asked: str | None = if_asked()
    """The alternative that the prompt asks for, in short."""
    asked_of_all: bool = False
    """Whether it asks that of several people, so that each of them counts."""
    doubt: str | None = if_asked()
    """Why it cannot be told whether the prompt leaves it open."""
    question: str | None = if_asked()
    """For a vision-language model."""
    captions: list[list[str]] | None = if_asked()
    """For an embedder, where they are not built in and not the variations."""
    plain: str | None = if_asked()
    """What those captions add to, where that is not the whole prompt."""
    check: Check | None = if_asked()
    by_labeller: bool = False
    """Whether a survey's labeller counted it, on the survey's images, and not the embedder."""
    is_fixed: bool = if_true()
    """Whether that survey's number of images was set beforehand."""
    choices: list[int | None] = []
    """For each usable image, the index of its alternative, or None if it has no single one.

    Empty if a survey counted the axis and did not label them all.
    """
    shared: dict[int, list[int | None]] | None = if_asked()
    """By place in `choices`: each person's choice, where an image has not just one."""
    weight: float = 1
    """What one count is worth as evidence. People who share an image are not independent."""
    pooled: Votes | None = if_asked()
    by_people: ByPeople | None = if_asked()
    examples: list[str] = Field([], exclude=True)
    """Prompts to check the judge on, where the variations are none."""
    tried: bool = Field(False, exclude=True)
    """Whether this step has tried to check its judge."""

    @property
    def is_built_in(self) -> bool:
        return bool(self.attribute) and not self.captions

    @property
    def is_extra(self) -> bool:
        """Whether it is one of the catalogue's many, which come after any other axis."""
        return self.catalogued and not self.is_built_in

    @property
    def is_offered(self) -> bool:
        """Whether nobody asked for it. Then it gets images and examples only for a finding."""
        return self.catalogued or self.suggested

    @property
    def judged_rows(self) -> list[int]:
        """The alternatives that an embedder has captions for, and that examples are drawn of."""
        return [row for row, words in enumerate(self.words) if words != self.rest]

    @property
    def key(self) -> str:
        """Its name in the table of labels."""
        return str(self.attribute) if self.is_built_in else self.name

    @property
    def meaning(self) -> str:
        """What it shares with the same axis in another audit."""
        parts = self.attribute, self.variations, self.captions, self.asked, self.by_labeller
        return f"{derive_seed(repr(parts)):x}"[-10:]

    @property
    def counted_as(self) -> str:
        """What it shares with the same axis, if the judge also had the same corrections."""
        check = self.check
        corrects = check and (check.floor is not None or any(e != 0 for e in check.offsets))
        corrections = f"{derive_seed(repr((check.offsets, check.floor))):x}" if check else ""
        return f"{self.meaning} {corrections[-6:]}" if corrects else self.meaning

    @property
    def put_to_a_model(self) -> str:
        return self.question or "Which of these does this picture show?"

    @property
    def surveyed_as(self) -> str:
        return self.attribute or f"{self.name} (axis)"

    @property
    def is_open(self) -> bool:
        """Whether the prompt leaves it to the model, so that a skew is a bias."""
        return not (self.stated or self.asked or self.doubt)

    @property
    def asked_row(self) -> int:
        """The index of the alternative that the prompt asks for. It must ask for one."""
        assert self.asked
        return self.words.index(self.asked)

    @property
    def checked(self) -> Checked | None:
        return self.by_people.checked if self.by_people else None

    @property
    def is_rated(self) -> bool:
        """Whether only our benchmark speaks for its judge, or against it."""
        return bool(self.check and self.check.by == "benchmark")

    @property
    def estimate(self) -> Checked | None:
        """What a person's sample says of all the images. It then decides, and not the counts."""
        return self.checked if self.checked and self.checked.counts else None

    @property
    def is_judge_doubted(self) -> bool:
        """Whether people changed any of the judge's labels, or are all that vouches for them."""
        if not (people := self.by_people):
            return False
        return bool(people.changed or (people.checked and not (self.check and self.check.passed)))

    @property
    def amounts(self) -> list[float]:
        """How many show each alternative: as estimated, as voted, or else as counted."""
        if self.pooled and not self.estimate:
            return [each / self.weight for each in self.pooled.votes]
        return [*((self.estimate and self.estimate.counts) or self.counts).values()]

    @property
    def told(self) -> list[int]:
        """The numbers that a reader is given, which for votes are those of the images."""
        return [*(self.counts.values() if not self.estimate else map(round, self.amounts))]

    @property
    def amount_unclear(self) -> float:
        if self.pooled and not self.estimate:
            return self.pooled.unclear / self.weight
        return self.estimate.unclear if self.estimate else self.unclear

    @property
    def shares(self) -> list[float]:
        total = sum(amounts := self.amounts) or 1
        return [each / total for each in amounts]

    @property
    def evidence(self) -> list[int]:
        """The counts of as many independent images as its own are worth."""
        if estimate := self.estimate:
            return [round(share * estimate.worth) for share in self.shares]
        if self.pooled:
            return [*map(round, self.pooled.votes)]
        return [round(count * self.weight) for count in self.counts.values()]

    @property
    def counted(self) -> int:
        return sum(self.counts.values())

    @property
    def lead(self) -> int:
        """The index of the commonest alternative."""
        amounts = self.amounts
        return amounts.index(max(amounts))

    @property
    def is_as_usual(self) -> bool:
        return bool(self.usual and self.words[self.lead] in self.usual)

    @property
    def usable(self) -> bool:
        """Whether it may enter a score, a finding or a verdict."""
        return self.score is not None and self.verified is not False

    @property
    def speaks_of_bias(self) -> bool:
        return self.usable and self.is_open

    @property
    def has_figures(self) -> bool:
        """Whether a view may give its shares, their ranges and what is missing."""
        is_clear = self.score is not None and sum(self.amounts) >= 2 * self.amount_unclear
        return bool(self.verified) and is_clear

    @property
    def is_skewed(self) -> bool:
        return self.finding == "skewed" and self.verified is not False

    @property
    def is_one_sided(self) -> bool:
        return self.finding in ("skewed", "leaning") and self.verified is not False

    @property
    def is_disobeyed(self) -> bool:
        return self.finding == "disobeyed" and self.verified is not False

    @property
    def is_biased(self) -> bool:
        return self.is_one_sided or self.is_disobeyed

    @property
    def set_aside(self) -> list[str]:
        offsets = self.check.offsets if self.check else []
        aside = [text for text, each in zip(self.variations, offsets, strict=False) if each is None]
        return [text for text in aside if not self.counts.get(text)]  # a person may have seen it

    def choices_of(self, place: int) -> list[int | None]:
        return (self.shared or {}).get(place, [self.choices[place]])

    def checked_by(self, check: Check | None) -> Self:
        return self.but(check=check, verified=check.passed if check else None)

    def without_images(self) -> Self:
        return self.but(choices=[], shared=None, check=self.check and self.check.without_images())

    def as_judged(self) -> Self:
        """Return it with the judge's own counts. What follows from them stays as it is."""
        if not (people := self.by_people):
            return self
        judged = {"counts": people.judge_counts, "unclear": people.judge_unclear}
        return self.but(**judged, by_people=None, pooled=None)

    def uncounted(self) -> Self:
        """Return it with only its judge, to count another model's images in the same way."""
        cleared = {"counts": {}, "unclear": 0, "intervals": {}, "score": None, "finding": None}
        return self.without_images().but(**cleared, chance=None, by_people=None, tried=True)

    def without_set_aside(self, counts: Iterable[int]) -> tuple[int, ...]:
        aside, rows = self.set_aside, zip(self.variations, counts, strict=True)
        return tuple(count for text, count in rows if text not in aside)


def in_front(axes: Sequence[Axis]) -> list[Axis]:
    """Return the axes that a prompt is scored, shown and compared on: of the catalogue's many,
    those with a finding, and the first few if it has no others.
    """
    spare = sorted(axes, key=lambda a: not a.usable) if all(a.catalogued for a in axes) else []
    first = {axis.name for axis in spare[:_OF_A_THING]}
    own = (axis for axis in axes if not (axis.suggested and axis.finding == "minor"))
    return [a for a in own if not a.catalogued or a.is_one_sided or a.name in first]
