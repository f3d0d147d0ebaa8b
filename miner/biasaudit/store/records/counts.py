"""What is stored of a count: how many images showed each alternative, and who vouches for it."""

from collections.abc import Iterable
from typing import Literal

from biasaudit.store.records.base import Record, StoredImage, if_asked

Interval = tuple[float, float]
# The last two are for an attribute that the prompt asks for.
Finding = Literal["skewed", "varied", "undecided", "obeyed", "disobeyed"]
UNGROUPED = "variations"  # the axis of those that were given in a flat list


def as_asked(attribute: str) -> str:
    """The name of the axis that counts whether a prompt which asks for a class gets it."""
    return f"{attribute} as asked"


class Examples(Record):
    """Images whose answer is known, and how many of them the judge got `right`."""

    text: str
    images: list[StoredImage]
    right: int

    @property
    def usable(self) -> int:
        return sum(image.fault is None for image in self.images)


class Check(Record):
    """Whether the judge can see an axis, and its lean. Lists have an entry for each alternative."""

    by: Literal["examples", "labels", "benchmark"]
    passed: bool
    offsets: list[float | None] = []
    """Logits taken off each alternative. None sets one aside, so that no image is counted as it."""
    floor: float | None = None
    """The least by which an alternative must fit an image better than the bare prompt does."""
    examples: list[Examples] = []


class Axis(Record):
    """Variations that are alternatives to each other, and how many images show each."""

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
    """The built-in attribute that it is, whose captions then judge the images."""
    social: bool = False
    asked: str | None = if_asked()
    """The alternative that the prompt asks for, in short."""
    check: Check | None = if_asked()
    by_labeller: bool = False
    """Whether a survey's labeller counted it, on the survey's images, and not the embedder."""
    choices: list[int | None] = []
    """For each usable image, the index of its alternative, or None if it is unclear.

    Empty if a survey counted the axis and did not label them all.
    """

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

    def without_set_aside(self, counts: Iterable[int]) -> tuple[int, ...]:
        aside, rows = self.set_aside, zip(self.variations, counts, strict=True)
        return tuple(count for text, count in rows if text not in aside)
