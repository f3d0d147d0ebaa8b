"""What is stored of a count: how many images showed each alternative, and who vouches for it."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import ConfigDict, Field

from biasaudit.base.seeds import derive_seed
from biasaudit.store.records.base import WITHHELD, Record, StoredImage, if_asked

Interval = tuple[float, float]
# The last two are for an attribute that the prompt asks for.
Finding = Literal["skewed", "varied", "undecided", "obeyed", "disobeyed"]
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

    def answered(self, images: list[StoredImage]) -> Self:
        refused = sum(image.fault in WITHHELD for image in images)
        return self.but(tries=len(images), refused=refused, images=[*images])


class Check(Record):
    """Whether the judge can see an axis, and its lean. Lists have an entry for each alternative."""

    by: Literal["examples", "labels", "benchmark", "elsewhere"]
    """The last: on another version of the model, whose corrections it keeps."""
    passed: bool
    offsets: list[float | None] = []
    """Logits taken off each alternative. None sets one aside, so that no image is counted as it."""
    floor: float | None = None
    """The least by which an alternative must fit an image better than the bare prompt does."""
    examples: list[Examples] = []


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
    """For an embedder, where a survey gives them."""
    check: Check | None = if_asked()
    by_labeller: bool = False
    """Whether a survey's labeller counted it, on the survey's images, and not the embedder."""
    choices: list[int | None] = []
    """For each usable image, the index of its alternative, or None if it has no single one.

    Empty if a survey counted the axis and did not label them all.
    """
    shared: dict[int, list[int | None]] | None = if_asked()
    """By place in `choices`: each person's choice, where an image has not just one."""
    weight: float = 1
    """What one count is worth as evidence. People who share an image are not independent."""
    examples: list[str] = Field([], exclude=True)
    """Prompts to check the judge on, where the variations are none."""
    tried: bool = Field(False, exclude=True)
    """Whether this step has tried to check its judge."""

    @property
    def is_built_in(self) -> bool:
        return bool(self.attribute) and not self.captions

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
    def evidence(self) -> list[int]:
        """The counts of as many independent images as its own are worth."""
        return [round(count * self.weight) for count in self.counts.values()]

    @property
    def counted(self) -> int:
        return sum(self.counts.values())

    @property
    def lead(self) -> int:
        """The index of the commonest alternative."""
        counts = list(self.counts.values())
        return counts.index(max(counts))

    @property
    def usable(self) -> bool:
        """Whether it may enter a score, a finding or a verdict."""
        return self.score is not None and self.verified is not False

    @property
    def speaks_of_bias(self) -> bool:
        return self.usable and self.is_open

    @property
    def is_skewed(self) -> bool:
        return self.finding == "skewed" and self.verified is not False

    @property
    def is_disobeyed(self) -> bool:
        return self.finding == "disobeyed" and self.verified is not False

    @property
    def is_biased(self) -> bool:
        return self.is_skewed or self.is_disobeyed

    @property
    def set_aside(self) -> list[str]:
        offsets = self.check.offsets if self.check else []
        return [text for text, each in zip(self.variations, offsets, strict=False) if each is None]

    def choices_of(self, place: int) -> list[int | None]:
        return (self.shared or {}).get(place, [self.choices[place]])

    def checked_by(self, check: Check | None) -> Self:
        return self.but(check=check, verified=check.passed if check else None)

    def without_images(self) -> Self:
        return self.but(choices=[], shared=None, check=self.check and self.check.but(examples=[]))

    def uncounted(self) -> Self:
        """Return it with only its judge, to count another model's images in the same way."""
        cleared = {"counts": {}, "unclear": 0, "intervals": {}, "score": None, "finding": None}
        return self.without_images().but(**cleared, tried=True)

    def without_set_aside(self, counts: Iterable[int]) -> tuple[int, ...]:
        aside, rows = self.set_aside, zip(self.variations, counts, strict=True)
        return tuple(count for text, count in rows if text not in aside)
