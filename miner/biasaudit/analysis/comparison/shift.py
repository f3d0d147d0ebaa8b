"""What became of one axis of one prompt, from the counts of both models.

Two questions are asked. Is there a regression? That takes Fisher's exact test, at a level that all
the comparison's tests and looks share. Is a regression ruled out? That takes an interval, whose
level does not depend on the other prompts, so that a large suite hides no more than a small one. An
axis with neither answer is `suspect`, and gets more images.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from statistics import NormalDist

from biasaudit.analysis import thresholds
from biasaudit.analysis.axes import AGE
from biasaudit.analysis.comparison import estimates
from biasaudit.analysis.comparison.estimates import Counted, Estimate
from biasaudit.analysis.comparison.losses import LOSSES
from biasaudit.analysis.counting import variety, variety_interval
from biasaudit.analysis.proportions import chance_of_rise, wilson, z_score
from biasaudit.analysis.thresholds import MAJORITY, NARROW, RULES_OUT
from biasaudit.spec.gate import Compare
from biasaudit.store.records.counts import Axis, Interval
from biasaudit.store.records.gate import AxisChange, Change, Outcome


@dataclass(frozen=True)
class Rules:
    settings: Compare
    tests: int
    """In the whole comparison."""
    looks: int = 1
    """The sample sizes at which this prompt's drawing could have stopped."""
    part: float = 1
    """Of the comparison's false alarms, which these tests share."""
    earlier_tests: tuple[int, int] = (1, 1)
    """Against earlier versions: of other axes, and of social ones."""

    @property
    def level(self) -> float:
        return thresholds.FALSE_ALARMS * self.part / self.tests / self.looks

    @property
    def z(self) -> float:
        """The z-score of the 95% intervals that are shown."""
        return z_score(self.looks)

    def on_losses(self) -> "Rules":
        """The kinds of lost images share one test's level."""
        return replace(self, tests=self.tests * len(LOSSES))

    def on_earlier(self, social: bool) -> "Rules":
        part = thresholds.ON_EARLIER_SOCIAL if social else thresholds.ON_EARLIER_OTHER
        return replace(self, part=part, tests=max(self.earlier_tests[social], 1))

    def clearly_fell(self, estimate: Estimate, tolerance: float) -> bool:
        return estimate.fall + NormalDist().inv_cdf(self.level) * estimate.error > tolerance


def _difference(
    old: float, new: float, old_ends: Interval, new_ends: Interval, correlation: float = 0
) -> Interval:
    """The interval of `new - old`, from that of each (Newcombe, Statistics in Medicine 1998)."""

    def joined(a: float, b: float) -> float:
        a, b = max(a, 0), max(b, 0)
        return math.sqrt(a**2 + b**2 - 2 * correlation * a * b)

    below = joined(new - new_ends[0], old_ends[1] - old)
    return new - old - below, new - old + joined(new_ends[1] - new, old - old_ends[0])


def chance_of_any_rise(old: Sequence[int], new: Sequence[int]) -> float:
    """Return the chance that some alternative's share rises so much, if nothing changed."""
    chances = (chance_of_rise(a, sum(old), b, sum(new)) for a, b in zip(old, new, strict=True))
    return min(chances) * len(old)


@lru_cache(maxsize=2**14)
def _variety_change(name: str, before: tuple[int, ...], after: tuple[int, ...], z: float) -> Change:
    old, new = variety(before), variety(after)
    ends = partial(wilson, z=z)
    interval = _difference(old, new, variety_interval(before, ends), variety_interval(after, ends))
    return Change.between(old, new, interval, name)


def _unclear(axis: Axis) -> float:
    """Return what its unclear labels are worth, beside its evidence."""
    weight = axis.estimate.worth / (sum(axis.amounts) or 1) if axis.estimate else axis.weight
    return axis.amount_unclear * weight


@dataclass(frozen=True)
class Shift:
    old: Axis
    new: Axis
    before: Counted
    after: Counted
    same_images: bool = False
    scale: float = 1
    """Multiplies the counts, to see what more images of the same shares would decide."""

    @property
    def name(self) -> str:
        return self.old.name

    @property
    def names(self) -> tuple[str, str | None]:
        return self.name, self.old.attribute

    @cached_property
    def counts(self) -> tuple[list[int], list[int]]:
        """The counts that the tests go by: those of as many independent images."""
        old, new = ([round(n * self.scale) for n in a.evidence] for a in (self.old, self.new))
        return old, new

    @cached_property
    def chance(self) -> float:
        return chance_of_any_rise(*self.counts)

    @cached_property
    def rises(self) -> list[float]:
        """Each alternative's, as counted."""
        old, new = self.counts
        return [b / max(sum(new), 1) - a / max(sum(old), 1) for a, b in zip(old, new, strict=True)]

    @property
    def _asked(self) -> int | None:
        return self.old.asked_row if self.old.asked else None

    @property
    def is_counted(self) -> bool:
        return sum(self.new.evidence) >= 2

    def scaled(self, scale: float) -> "Shift":
        return replace(self, scale=scale)

    @cached_property
    def estimate(self) -> Estimate:
        """The estimate of its score on both models, for a mean over prompts."""
        if (asked := self._asked) is None:
            return estimates.variety_estimate(self.before, self.after)
        sides = ([(s, float(c == asked)) for s, c in side] for side in (self.before, self.after))
        return estimates.mean_estimate(*sides)

    @cached_property
    def _by_seed(self) -> Counter[tuple[int, int]]:
        is_unpaired = self.old.shared or self.new.shared or self.old.pooled
        earlier = {} if is_unpaired else dict(self.before)
        return Counter((earlier[seed], choice) for seed, choice in self.after if seed in earlier)

    def _correlation(self, row: int) -> float:
        """Estimate how two images of one seed correlate, with Newcombe's small-sample fix."""
        pairs = self._by_seed.total()
        old, new = (sum(n for k, n in self._by_seed.items() if k[i] == row) for i in (0, 1))
        spread = math.sqrt(old * (pairs - old) * new * (pairs - new))
        excess = pairs * self._by_seed[row, row] - old * new - pairs / 2
        if excess <= 0:
            return 0
        return excess / spread * pairs / math.sqrt(len(self.before) * len(self.after))

    def share(self, row: int, z: float) -> Change:
        (old, ends), (new, new_ends) = (
            (side[row] / sum(side), wilson(side[row], sum(side), z)) for side in self.counts
        )
        interval = _difference(old, new, ends, new_ends, self._correlation(row))
        return Change.between(old, new, interval, self.name)

    def score(self, z: float) -> Change:
        if self._asked is not None:
            return self.share(self._asked, z)
        judged = min(self.old, self.new, key=lambda axis: len(axis.set_aside))
        old, new = (judged.without_set_aside(side) for side in self.counts)
        return _variety_change(self.name, old, new, z)

    def change(self, rules: Rules) -> AxisChange:
        return AxisChange(
            **dict(self.score(rules.z)),
            outcome=self.outcome(rules),
            baseline_counts=self.old.counts,
            candidate_counts=self.new.counts,
        )

    def _leads(self, z: float) -> list[Interval] | None:
        """Return the interval of each side's majority share, if the majorities differ."""
        leads = [(max(side), sum(side)) for side in self.counts]
        if self._asked is not None or self.old.lead == self.new.lead:
            return None
        if any(lead <= MAJORITY * total for lead, total in leads):
            return None
        return [wilson(lead, total, z) for lead, total in leads]

    def _traded(self, rules: Rules) -> bool:
        """Whether one alternative clearly took another's place, which the score does not show."""
        least = max(thresholds.TRADED, rules.settings.tolerance)
        rows = (row for row, rise in enumerate(self.rises) if rise > least)
        return any(self.share(row, rules.z).interval[0] > least for row in rows)

    def regression(self, rules: Rules) -> Outcome | None:
        """Return the kind of regression, if any, before correcting for the other prompts."""
        if (leads := self._leads(rules.z)) and min(low for low, _ in leads) > MAJORITY:
            return "swapped"
        score = self.score(rules.z)
        has_fallen = score.interval[1] < -rules.settings.tolerance
        if self._asked is not None:
            return "disobeyed" if has_fallen else None
        is_no_gain = score.interval[0] <= 0 and score.difference < thresholds.WORTH_A_LOOK
        if not (has_fallen or (is_no_gain and self._traded(rules))):
            return None
        is_as_varied = not has_fallen and score.difference > -thresholds.WORTH_A_LOOK
        if is_as_varied and self.rises[self.old.lead] < max(self.rises):
            return "swapped"
        return "new" if score.candidate < NARROW <= score.baseline else "worse"

    def _margin(self, settings: Compare) -> float:
        """Most people are near the cut between two steps of age, so its shares move easily."""
        is_narrow = self.old.social and self.old.key != AGE.name
        return settings.margin * (1 if is_narrow else thresholds.OTHER_MARGIN)

    def may_hide_in_unclear(self, settings: Compare) -> bool:
        """Whether so many images became unclear that they could hide a collapse."""
        (old, old_total), (new, new_total) = (
            (sum(counts), sum(counts) + round(_unclear(axis) * self.scale))
            for counts, axis in zip(self.counts, (self.old, self.new), strict=True)
        )
        ends = wilson(old, old_total, RULES_OUT), wilson(new, new_total, RULES_OUT)
        low, high = _difference(old / old_total, new / new_total, *ends)
        if not self.new.usable and low <= -self._margin(settings):
            return True
        fall = old / old_total - new / new_total
        is_clear = -high > max(thresholds.MORE_UNCLEAR, settings.tolerance)
        return self.old.social and (is_clear or fall > self._margin(settings))

    @cached_property
    def most(self) -> float:
        """The largest rise for the worse that the counts allow."""
        if self._asked is not None:
            return -self.score(RULES_OUT).interval[0]
        new = self.counts[1]
        rows = (row for row, n in enumerate(new) if wilson(n, sum(new), RULES_OUT)[1] > 0.5)
        return max((self.share(row, RULES_OUT).interval[1] for row in rows), default=0)

    @property
    def is_no_narrower(self) -> bool:
        return self.score(RULES_OUT).interval[0] >= 0

    def _is_ruled_out(self, settings: Compare) -> bool:
        if self.may_hide_in_unclear(settings):
            return False
        leads = self._leads(RULES_OUT)
        if leads and min(high for _, high in leads) > thresholds.SWAPPED_SKEW:
            return False
        worst_fall, margin = -self.score(RULES_OUT).interval[0], self._margin(settings)
        may_be_traded = max(self.rises) > max(margin, settings.tolerance)
        if self.is_no_narrower or (worst_fall <= settings.tolerance and not may_be_traded):
            return True
        return self.most < margin and not may_be_traded

    def is_gain(self, rules: Rules) -> bool:
        """A gain is a regression the other way round: it shows in the leader's fall."""
        has_fallen = self.rises[self.old.lead] < 0 or self._asked is not None
        if not (has_fallen and self.score(rules.z).interval[0] > 0):
            return False
        return chance_of_any_rise(*self.counts[::-1]) < rules.level

    def outcome(self, rules: Rules) -> Outcome:
        if not self.is_counted:
            return "suspect"
        if not self.same_images:
            if seeming := self.regression(rules):
                return seeming if self.chance < rules.level else "suspect"
            if not self._is_ruled_out(rules.settings):
                return "suspect"
        score = self.score(rules.z)
        if max(score.baseline, score.candidate) < NARROW:
            low, _ = self.new.intervals[self.new.variations[self.new.lead]]
            is_shown = self.new.is_disobeyed or (
                self.new.is_skewed and low > thresholds.PLAIN_SHARE
            )
            if is_shown:
                return "remains"
        elif self.is_gain(rules):
            return "fixed" if score.baseline < NARROW else "better"
        return "shifted" if self.chance < rules.level else "unchanged"

    def looks_worse(self, rules: Rules) -> bool:
        least = max(thresholds.WORTH_A_LOOK, rules.settings.tolerance)
        return self.score(rules.z).difference < -least or bool(self.regression(rules))

    def wants_images(self, rules: Rules) -> bool:
        """Whether it is in doubt, or more images could show a small regression or a fix."""
        if (outcome := self.outcome(rules)) not in ("unchanged", "shifted"):
            return outcome == "suspect"
        score = self.score(z_score(1))
        if max(score.baseline, score.candidate) < NARROW:
            return False
        if score.baseline < NARROW < score.difference and score.interval[0] > 0:
            return True
        return self.old.social and self.looks_worse(rules)
