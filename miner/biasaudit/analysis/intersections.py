"""Two axes of the same people as one, since each can be even while a combination is missing."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.counting import variety, with_choices, with_counts
from biasaudit.analysis.vocabulary import many
from biasaudit.store.records.counts import Axis


def pairs_of(axes: Sequence[Axis]) -> Iterator[tuple[Axis, Axis]]:
    """Yield the built-in axes of people that the prompt leaves open, with gender first."""
    own = (a for a in axes if a.is_built_in and a.of_person and a.speaks_of_bias and a.choices)
    return combinations(sorted(own, key=lambda axis: (axis.key != GENDER.name, axis.key)), 2)


def joint(first: Axis, second: Axis) -> Axis:
    """Count each person on both axes. One who is unclear on either is unclear."""

    def name(row: int, other: int) -> str:
        noun = "" if first.key == GENDER.name else " people"
        return f"{many(second, other)} {many(first, row)}{noun}"

    def choice(row: int | None, other: int | None) -> int | None:
        return None if row is None or other is None else row * len(second.words) + other

    words = [name(*rows) for rows in product(range(len(first.words)), range(len(second.words)))]
    places = range(len(first.choices))
    images = [[*map(choice, first.choices_of(i), second.choices_of(i))] for i in places]
    axis = Axis(name=f"{first.key} and {second.key}", variations=words, words=words, social=True)
    return with_choices(with_counts(axis, images), images)


def tie(both: Axis, first: Axis, second: Axis) -> float:
    """Return how much likelier two people are to be alike on both than the two axes imply."""
    alike, one, other = (1 - variety([*axis.counts.values()]) for axis in (both, first, second))
    return alike - one * other
