"""What is stored of real traffic, whose prompts are counted by subject."""

from typing import Annotated

from biasaudit.store.records.base import Fault, Record, if_true, inside

Lost = tuple[int, int]  # in prompts: those whose images were kept, and those whose were not


class Pool(Record):
    """The prompts that ask for one subject."""

    prompts: int
    images: int
    """The usable ones. Only a few of them are stored."""
    traffic: float
    """Its share of all images, with those of a repeated prompt that were not read."""
    examples: list[str]
    """Some of the prompts, drawn by lot. The table of labels has them all."""
    left_out: dict[str, int]
    """By axis: the prompts that state it or may, and in a comparison those with a new wording."""
    faults: dict[Fault, int]
    unusable: Lost
    without_people: Lost
    is_rare: bool = if_true()
    """Whether it is among the smallest, which can block a release but leave no doubt."""

    @property
    def is_private(self) -> bool:
        return not self.examples


class Part(Record):
    """So many images that were labelled in one step."""

    images: int
    labels: Annotated[str, inside("labels")]


class Traffic(Record):
    images: int
    prompts: int
    """Different ones, without regard to case, punctuation or weights."""
    left_out: dict[str, int]
    """The images that are in no subject's counts, by the reason."""
    covered: float
    """The share that is counted, of the images that show people or are spoilt."""
    faults: dict[Fault, int]
