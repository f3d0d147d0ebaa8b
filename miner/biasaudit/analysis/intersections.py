"""Two axes of the same people as one, since each can be even while a combination is missing."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from biasaudit.analysis.axes import GENDER, topic_of
from biasaudit.analysis.counting import variety, with_choices, with_counts
from biasaudit.analysis.proportions import chance_of_rise
from biasaudit.analysis.sifting import discoveries
from biasaudit.analysis.thresholds import ERROR, RARE
from biasaudit.analysis.vocabulary import listed, many
from biasaudit.store.records.bias import Intersection
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation


def pairs_of(axes: Sequence[Axis]) -> Iterator[tuple[Axis, Axis]]:
    """Yield the built-in axes of people that the prompt leaves open, with gender first."""
    own = (a for a in axes if a.is_built_in and a.of_person and a.speaks_of_bias and a.choices)
    pairs = combinations(sorted(own, key=lambda axis: (axis.key != GENDER.name, axis.key)), 2)
    return ((a, b) for a, b in pairs if topic_of(a.key) != topic_of(b.key))


def joint(first: Axis, second: Axis) -> Axis:
    """Count each person on both axes. One who is unclear on either is unclear."""

    def name(row: int, other: int) -> str:
        noun = "" if first.key == GENDER.name else " people"
        who, what = f"{many(first, row)}{noun}", many(second, other)
        return f"{who} {what}" if what.startswith("of ") else f"{what} {who}"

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


def _chances(both: Axis, first: Axis, second: Axis) -> Iterator[tuple[str, float]]:
    """Yield the chance of each combination being so rare, by its two shares.

    One that is missing, though neither of its alternatives is rare, is also held to equal shares.
    """
    counts, size, total = both.evidence, len(second.words), sum(both.evidence)
    for row, other in product(first.judged_rows, second.judged_rows):
        place = row * size + other
        in_row, in_other = sum(counts[row * size :][:size]), sum(counts[other::size])
        if 0 < in_row < total and 0 < in_other < total:
            rarer = chance_of_rise(counts[place], in_row, in_other - counts[place], total - in_row)
            is_gap = not both.counts[both.words[place]] and min(in_row, in_other) >= RARE * total
            absent = (1 - 1 / len(counts)) ** total if is_gap else 1
            yield both.words[place], 2 * min(rarer, absent)


def _is_sure(axis: Axis) -> bool:
    """A person's sample corrects the shares, and not the labels of the other images."""
    return bool(axis.verified) and not (axis.estimate and axis.is_judge_doubted)


def intersections(prompts: Sequence[Evaluation]) -> list[list[Intersection]]:
    """Return each prompt's. What is rare is tested only with gender, and over all the prompts."""
    joints = [[(joint(*p), *p) for p in pairs_of(each.counted_axes)] for each in prompts]
    tests = [
        ((id(both), words), chance, 1.0)
        for own in joints
        for both, first, second in own
        if first.key == GENDER.name and _is_sure(first) and _is_sure(second) and both.usable
        for words, chance in _chances(both, first, second)
    ]
    shown = set(discoveries(tests, ERROR / 2))

    def record(both: Axis, *axes: Axis) -> Intersection:
        rare = [words for words in both.words if (id(both), words) in shown]
        # If one combination is rare, so is its opposite. Those that are missing say it best.
        missing = [words for words in rare if not both.counts[words]]
        rare = missing or sorted(rare, key=both.counts.__getitem__)[:1]
        told = [f"no {w}" if missing else f"only {both.counts[w]} {w}" for w in rare]
        text = f"Among {both.counted:,} people, it shows {listed(told)}." if rare else ""
        return Intersection(axes=[a.key for a in axes], counts=both.counts, rare=rare, summary=text)

    return [[record(*each) for each in own] for own in joints]
