"""Keeps many axes and many prompts from making findings by chance, or more than anyone can read."""

from collections.abc import Sequence
from typing import TypeVar

from biasaudit.analysis.thresholds import ERROR, MAIN_WEIGHT, MOST_FINDINGS, NARROW
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

T = TypeVar("T")
Place = tuple[int, str]  # of a prompt, with the name of its axis
Test = tuple[Place, float, float]  # with its chance and its weight


def discoveries(tests: Sequence[tuple[T, float, float]], error: float = ERROR) -> list[T]:
    """Return what is shown, of tests with their chances and weights, so that at most `error` of it
    is expected to be false (Benjamini and Hochberg 1995; weighted as by Genovese et al. 2006).

    If nothing is true, that is also the chance that anything is shown.
    """
    total = sum(weight for _, _, weight in tests)
    ranked = sorted(tests, key=lambda test: test[1] / test[2])
    fits = (n for n, (_, p, weight) in enumerate(ranked, 1) if p * total <= error * n * weight)
    return [each for each, _, _ in ranked[: max(fits, default=0)]]


def _weight(each: Evaluation, axis: Axis) -> float:
    """Of many axes, few are expected to show anything. A random prompt is only for comparison, and
    a mined one is drawn for what the search saw.
    """
    is_offered = axis.name not in each.aims if each.aims else axis.is_extra or axis.suggested
    is_side = is_offered, each.origin == "random"
    return float(MAIN_WEIGHT ** -sum(is_side))


def tests_of(prompts: Sequence[Evaluation]) -> list[Test]:
    return [
        ((place, a.name), a.chance if a.is_one_sided else 1, _weight(each, a))
        for place, each in enumerate(prompts)
        for a in each.counted_axes
        if a.chance is not None and a.speaks_of_bias
    ]


def standing(
    prompts: Sequence[Evaluation], error: float = ERROR, earlier: Sequence[Test] = ()
) -> set[Place]:
    """Return the one-sided axes that stand among the tests of these prompts and `earlier`."""
    others = ((None, chance, weight) for _, chance, weight in earlier)
    return {place for place in discoveries([*tests_of(prompts), *others], error) if place}


def sifted(prompts: Sequence[Evaluation]) -> list[Evaluation]:
    """Return the prompts with only the skews that stand among all of the audit's tests."""
    shown = standing(prompts)
    return [
        _sifted(each, {a.name for a in each.counted_axes if (place, a.name) in shown})
        for place, each in enumerate(prompts)
    ]


def _sifted(each: Evaluation, shown: set[str]) -> Evaluation:
    skewed = [a for a in each.counted_axes if a.is_one_sided and a.chance is not None]
    kept = sorted((a for a in skewed if a.name in shown), key=lambda a: (a.is_extra, not a.social))
    room = max(MOST_FINDINGS - len(each.disobeyed), 0)
    changed = {a.name: a.but(finding="undecided") for a in skewed if a.name not in shown}
    changed |= {a.name: a.but(finding="minor") for a in kept[room:] if a.is_extra}
    if not changed:
        return each
    if survey := each.survey:
        names = {a.surveyed_as for a in changed.values() if a.by_labeller} & {*survey.attributes}
        tallies = {name: survey.attributes[name].but(finding="undecided") for name in names}
        each = each.but(survey=survey.but(attributes=survey.attributes | tallies))
    gone = {axis.name for axis in changed.values() if axis.catalogued}
    missed = [concept for concept in each.missed if concept.axis not in gone]
    return each.but(axes=[changed.get(axis.name, axis) for axis in each.axes], missed=missed)


def held_back(each: Evaluation) -> list[Axis]:
    """Return the axes that would be skewed if the audit had no others."""
    undecided = (a for a in each.counted_axes if a.finding == "undecided" and a.has_figures)
    narrow = (a for a in undecided if a.is_open and (a.score or 0) < NARROW)
    return [axis for axis in narrow if (axis.chance or 1) < ERROR]
