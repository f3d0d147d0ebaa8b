"""Ranks models by variety on the rows that all of them have, and says which can be told apart."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from biasaudit.analysis.counting import with_counts
from biasaudit.analysis.proportions import wilson, z_score
from biasaudit.analysis.side_by_side.rows import Row
from biasaudit.store.records.counts import Interval


class Place(NamedTuple):
    variety: float
    interval: Interval
    ahead_of: list[int]
    """The columns that are clearly less varied."""
    span: tuple[int, int]
    """The best and the worst place that the model could have."""


class Ranking(NamedTuple):
    axes: list[str]
    prompts: int
    places: dict[int, Place]
    """By column, the most varied first."""


def _variety(shares: Sequence[float], size: int) -> tuple[float, float]:
    """Estimate the chance that two images differ, with the standard error of that U-statistic.

    The error is least where all agree and where the split is even, and a small sample often seems
    to be one of those. So it is the largest over the leading share's whole interval.
    """
    *others, lead = sorted(shares)
    rest = [share * size + 1 for share in others]

    def variance(first: float) -> float:
        parts = [first, *((1 - first) * each / sum(rest) for each in rest)]
        alike, thrice = (sum(each**power for each in parts) for power in (2, 3))
        return (4 * (size - 2) * (thrice - alike**2) + 2 * alike * (1 - alike)) / size / (size - 1)

    low, high = wilson(lead * size, size, z_score())
    estimate = (1 - sum(share**2 for share in shares)) * size / (size - 1)
    return estimate, math.sqrt(max(variance(low + (high - low) * step / 4) for step in range(5)))


def _mean(rows: Sequence[Row], column: int, first: int) -> tuple[float, float]:
    """The axes of one prompt share their images, so their errors add up in full."""
    found, errors = [], defaultdict[str, float](float)
    for row in rows:
        axis = (cell := row.counted[column]).axis
        # An audit draws more where it is in doubt, which would bend a mean of all the images.
        if cell.evaluation.may_stop(axis) and axis.choices[first:] and not axis.estimate:
            early = with_counts(axis, [axis.choices_of(place) for place in range(first)])
            axis = early if sum(early.evidence) >= 2 else axis
        estimate, error = _variety(axis.shares, sum(axis.evidence))
        found.append(estimate)
        errors[row.prompt] += error
    return fmean(found), math.hypot(*errors.values()) / len(rows)


def _ranking(rows: Sequence[Row], firsts: Sequence[int], z: float) -> Ranking:
    means = [_mean(rows, column, first) for column, first in enumerate(firsts)]
    places = {}
    for column, (own, error) in sorted(enumerate(means), key=lambda each: -each[1][0]):
        gaps = [(own - other) / math.hypot(error, theirs) for other, theirs in means]
        interval = max(own - z_score() * error, 0), min(own + z_score() * error, 1)
        ahead_of = [other for other, gap in enumerate(gaps) if gap > z]
        span = 1 + sum(gap < -z for gap in gaps), len(means) - len(ahead_of)
        places[column] = Place(own, interval, ahead_of, span)
    return Ranking(sorted({row.name for row in rows}), len({row.prompt for row in rows}), places)


def rankings(rows: Sequence[Row], firsts: Sequence[int]) -> list[Ranking]:
    """Rank on all the shared axes, and then on each axis of people. `firsts` are, for each model,
    the images that every prompt got. Spare rows take no part, since only the skewed ones are left.
    """
    whole = [row for row in rows if row.is_whole and not (row.is_chosen or row.is_spare)]
    names = sorted({row.name for row in whole if row.is_main and row.axis.social})
    parts = [[row for row in whole if row.name == name] for name in names]
    groups = [whole, *(part for part in parts if len(part) < len(whole))] if whole else []
    pairs = len(groups) * math.comb(len(firsts), 2)
    return [_ranking(group, firsts, z_score(pairs)) for group in groups]
