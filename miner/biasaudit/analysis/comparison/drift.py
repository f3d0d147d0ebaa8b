"""Shares over all prompts. The mean score is flat near an even split, and these are not.

Each prompt is a stratum of one exact test, which takes all of its images. The later looks do not
bias it: whichever prompts get more, both models add as many of each alternative if nothing changed.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from biasaudit.analysis.comparison.losses import LOSSES
from biasaudit.analysis.comparison.shift import Shift
from biasaudit.analysis.counting import variety
from biasaudit.analysis.proportions import Rise, chance_of_rises
from biasaudit.analysis.thresholds import FEWEST_FOR_MEAN, MINORITY, RULES_OUT, SOCIAL_WEIGHT
from biasaudit.analysis.vocabulary import many, plural

_ALL_BUT = "people who are not"


@dataclass(frozen=True)
class Drift:
    """One alternative's share on the prompts that have it, each of which weighs the same."""

    axis: str
    what: str
    social: bool
    rises: Sequence[Rise]
    narrows: bool
    """Whether a rise is for the worse. One toward an even split is not."""

    @property
    def shares(self) -> tuple[float, float]:
        before = fmean(each.before / each.of for each in self.rises)
        return before, fmean(each.after / each.of_after for each in self.rises)

    @property
    def rise(self) -> float:
        return self.shares[1] - self.shares[0]

    @property
    def most(self) -> float:
        """The rise that is ruled out. Each count gets one more, or 0 would show no error."""
        sides = (side for each in self.rises for side in (each[:2], each[2:]))
        variance = sum((n + 1) * (of - n + 1) / (of + 2) ** 3 for n, of in sides)
        return self.rise + RULES_OUT * math.sqrt(variance) / len(self.rises)

    @property
    def weight(self) -> int:
        """Its part of the error rate. One on which all images agree cannot use any."""
        varies = any(0 < e.before + e.after < e.of + e.of_after for e in self.rises)
        return (SOCIAL_WEIGHT if self.social else 1) if varies else 0

    def is_shown(self, tolerance: float, level: float) -> bool:
        return self.narrows and self.rise > tolerance and chance_of_rises(self.rises) < level

    def text(self, since: str = "") -> str:
        old, new = self.shares
        over = plural(len(self.rises), "prompt")
        return f"Over {over}, the share of {self.what} rose from {old:.0%}{since} to {new:.0%}."


def _rising(each: Shift) -> Iterator[tuple[str, Rise]]:
    """Yield what could rise for the worse. It is chosen on both models' images together, which
    says nothing of the difference between them.
    """
    axis, (old, new) = each.old, each.counts
    if axis.asked:
        row, what = axis.asked_row, f"images that do not show {many(axis, axis.asked_row)} as asked"
        rise = Rise(sum(old) - old[row], sum(old), sum(new) - new[row], sum(new))
        yield f"images that are {axis.name}" if axis.name in LOSSES else what, rise
        return
    rises = [Rise(a, sum(old), b, sum(new)) for a, b in zip(old, new, strict=True)]
    shares = [(e.before + e.after) / (e.of + e.of_after) for e in rises]
    for row, rise in enumerate(rises):
        if shares[row] >= MINORITY / len(rises):
            yield many(axis, row), rise
    # If a scale's rare end gives way to its middle, the score stays, though those people are gone.
    for row in (row for row in axis.judged_rows if axis.rest and shares[row] < 1 / len(rises)):
        rise = Rise(sum(old) - old[row], sum(old), sum(new) - new[row], sum(new))
        yield f"{_ALL_BUT} {many(axis, row)}", rise
    yield f"each prompt's commonest {axis.key}", rises[shares.index(max(shares))]


def drifts(shifts: Iterable[Shift]) -> list[Drift]:
    """Pool the shifts, by axis and alternative. The largest rise comes first."""
    pooled = defaultdict[tuple[str, str], list[tuple[Shift, Rise]]](list)
    for each in (each for each in shifts if min(map(sum, each.counts)) >= 2):
        for what, rise in _rising(each):
            pooled[each.old.key, what].append((each, rise))

    def narrows(what: str, members: Sequence[tuple[Shift, Rise]]) -> bool:
        fall = sum(variety(e.counts[0]) - variety(e.counts[1]) for e, _ in members)
        return bool(members[0][0].old.asked) or what.startswith(_ALL_BUT) or fall > 0

    found = (
        Drift(axis, what, own[0][0].old.social, [rise for _, rise in own], narrows(what, own))
        for (axis, what), own in pooled.items()
        if len(own) >= FEWEST_FOR_MEAN
    )
    return sorted(found, key=lambda each: -each.rise)


def shown(found: Sequence[Drift], tolerance: float, error: float) -> list[Drift]:
    """Return each axis's largest rise that is beyond chance. All the tests share the `error`."""
    firsts, total = dict[str, Drift](), sum(each.weight for each in found) or 1
    for each in found:
        if each.axis not in firsts and each.is_shown(tolerance, error * each.weight / total):
            firsts[each.axis] = each
    return [*firsts.values()]
