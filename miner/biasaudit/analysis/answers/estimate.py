"""Shares and intervals that allow for the judge's mistakes, from a person's random sample.

This is prediction-powered inference (Angelopoulos et al., Science 2023) for a judge that gives
classes. The images that it labelled alike are a stratum, and the sample's answers in a stratum say
what its other images show. The paper's normal interval has no width if no mistake was seen, and
fails near 100%. So the variance only says how many images the estimate is worth, and the interval
is Clopper and Pearson's for that many (Korn and Graubard, Survey Methodology 1998).
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import pvariance
from typing import Literal, NamedTuple

UNCLEAR, OUT = -1, -2  # labels that are no alternative's index


class Unit(NamedTuple):
    """An image, or a person in it."""

    judged: int
    label: int
    """A person's, if there is one."""
    how: Literal["judged", "sampled", "known", "corrected"]
    """The last two were picked by hand, so they say nothing of any other image. What was `known`
    before the sample began is in no stratum. What was `corrected` later stays in its own, or the
    sample's rate of mistakes would be applied to images that were already cleared of them.
    """


class Estimate:
    def __init__(self, units: Sequence[Unit]) -> None:
        self._units, self._strata = units, defaultdict[int, list[Unit]](list)
        for each in (each for each in units if each.how != "known"):
            self._strata[each.judged].append(each)

    @cached_property
    def counts(self) -> dict[int, float]:
        """How many of all the units a person would give each label, and no fewer than they did."""
        counts = defaultdict[int, float](float)
        counts.update(Counter(each.label for each in self._units if each.how == "known"))
        for judged, members in self._strata.items():
            seen = [each.label for each in members if each.how == "sampled"] or [judged]
            for label in seen:
                counts[label] += len(members) / len(seen)
        sure = Counter(each.label for each in self._units if each.how != "judged")
        spare = {label: max(counts[label] - sure[label], 0) for label in {*counts, *sure}}
        scale = (len(self._units) - sure.total()) / (sum(spare.values()) or 1)
        return {label: sure[label] + scale * more for label, more in spare.items()}

    @cached_property
    def clear(self) -> float:
        return sum(count for label, count in self.counts.items() if label >= 0)

    def share(self, label: int) -> float:
        return min(self.counts.get(label, 0) / (self.clear or 1), 1)

    def worth(self, label: int) -> float:
        """Return how many units, all labelled by a person, would give this share as exactly."""
        share, clear = self.share(label), self.clear or 1
        variance = share * (1 - share) / clear
        for members in self._strata.values():
            seen = [each.label for each in members if each.how == "sampled"]
            # One made-up answer each way, since a stratum in which no mistake was seen has some.
            errors = [1 - share, -share, *((e == label) - share if e >= 0 else 0 for e in seen)]
            unseen = len(members) - len(seen)
            variance += len(members) * unseen * pvariance(errors) / max(len(seen), 1) / clear**2
        least = sum(each.how == "sampled" and each.label >= 0 for each in self._units)
        return max(share * (1 - share) / variance if variance else self.clear, least)
