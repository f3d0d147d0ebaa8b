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
from biasaudit.analysis.comparison.estimates import ByImage, Estimate, mean_of, variety_of
from biasaudit.analysis.comparison.losses import is_loss
from biasaudit.analysis.counting import variety, variety_interval
from biasaudit.analysis.proportions import chance_of_rise, wilson, z_score
from biasaudit.analysis.thresholds import MAJORITY, NARROW, PLAIN_SHARE, RULES_OUT, WORTH_A_LOOK
from biasaudit.spec.gate import Compare
from biasaudit.store.records.counts import Axis, Interval
from biasaudit.store.records.gate import Change, Outcome
from biasaudit.store.records.history import Earlier


@dataclass(frozen=True)
class Rules:
    settings: Compare
    error: float = thresholds.FALSE_ALARMS
    """One test's part of the comparison's false alarms."""
    looks: int = 1
    """The sample sizes at which this prompt's drawing could have stopped."""
    versions: Sequence[Earlier] = ()
    """The earlier ones, other than the baseline, which is drawn and compared anyway."""
    earlier_errors: tuple[float, float] = (0, 0)
    """The `error` against those: of other axes, and of social ones."""

    @property
    def level(self) -> float:
        return self.error / self.looks

    def shared_by(self, tests: int) -> "Rules":
        return replace(self, error=self.error / tests)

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


def _share_change(sides: Sequence[tuple[int, int]], z: float, correlation: float = 0) -> Change:
    """Each side is a count and its total."""
    (old, ends), (new, new_ends) = ((n / total, wilson(n, total, z)) for n, total in sides)
    return Change.between(old, new, _difference(old, new, ends, new_ends, correlation))


@lru_cache(maxsize=2**14)
def _variety_change(name: str, before: tuple[int, ...], after: tuple[int, ...], z: float) -> Change:
    old, new, ends = variety(before), variety(after), partial(wilson, z=z)
    interval = _difference(old, new, variety_interval(before, ends), variety_interval(after, ends))
    return Change.between(old, new, interval, name)


def chance_of_any_rise(old: Sequence[int], new: Sequence[int]) -> float:
    """Return the chance that some alternative's share rises so much, if nothing changed."""
    chances = (chance_of_rise(a, sum(old), b, sum(new)) for a, b in zip(old, new, strict=True))
    return min(chances) * len(old)


def _unclear(axis: Axis) -> float:
    """Return what its unclear labels are worth, beside its evidence."""
    weight = axis.estimate.worth / (sum(axis.amounts) or 1) if axis.estimate else axis.weight
    return axis.amount_unclear * weight


@dataclass(frozen=True)
class Shift:
    old: Axis
    new: Axis
    rules: Rules
    before: ByImage = ()
    after: ByImage = ()
    same_images: bool = False
    scale: float = 1
    """Multiplies the counts, to see what more images of the same shares would decide."""

    @property
    def name(self) -> str:
        return self.old.name

    @property
    def names(self) -> tuple[str | None, ...]:
        """Those by which a waiver covers it. Lost images are waived as the pictures are."""
        return () if is_loss(self.old) else (self.name, self.old.attribute)

    @cached_property
    def counts(self) -> tuple[list[int], list[int]]:
        """The counts that the tests go by: those of as many independent images."""
        old, new = ([round(n * self.scale) for n in a.evidence] for a in (self.old, self.new))
        return old, new

    @cached_property
    def chance(self) -> float:
        return chance_of_any_rise(*self.counts)

    @property
    def is_shown(self) -> bool:
        return self.chance < self.rules.level

    @cached_property
    def rises(self) -> list[float]:
        """Each alternative's, as counted."""
        old, new = self.counts
        return [b / max(sum(new), 1) - a / max(sum(old), 1) for a, b in zip(old, new, strict=True)]

    @property
    def is_counted(self) -> bool:
        return sum(self.new.evidence) >= 2

    @cached_property
    def estimate(self) -> Estimate:
        """The estimate of its score on both models, for a mean over prompts."""
        sides = self.before, self.after
        if not self.old.asked:
            return variety_of(*sides)
        return mean_of(*([(s, c == self.old.asked_row) for s, c in side] for side in sides))

    @cached_property
    def _by_seed(self) -> Counter[tuple[float, float]]:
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

    def share(self, row: int, z: float | None = None) -> Change:
        """Its interval is the 95% one that is shown, unless `z` is given."""
        sides, z = [(side[row], sum(side)) for side in self.counts], z or z_score(self.rules.looks)
        return _share_change(sides, z, self._correlation(row)).but(axis=self.name)

    def _score(self, z: float) -> Change:
        if self.old.asked:
            return self.share(self.old.asked_row, z)
        judged = min(self.old, self.new, key=lambda axis: len(axis.set_aside))
        return _variety_change(self.name, *map(judged.without_set_aside, self.counts), z)

    @cached_property
    def score(self) -> Change:
        return self._score(z_score(self.rules.looks))

    def _swapped_majority(self, z: float) -> Interval:
        """Return the interval of the smaller majority share, which is 0 unless it changed sides."""
        leads = [(max(side), sum(side)) for side in self.counts]
        is_slight = any(lead <= MAJORITY * total for lead, total in leads)
        if is_slight or self.old.asked or self.old.lead == self.new.lead:
            return 0, 0
        lows, highs = zip(*(wilson(lead, total, z) for lead, total in leads), strict=True)
        return min(lows), min(highs)

    def _seeming_regression(self) -> Outcome | None:
        if self._swapped_majority(z_score(self.rules.looks))[0] > MAJORITY:
            return "swapped"
        score, tolerance = self.score, self.rules.settings.tolerance
        has_fallen = score.interval[1] < -tolerance
        if self.old.asked:
            return "disobeyed" if has_fallen else None
        # If one alternative clearly took another's place, the score does not show it.
        least = max(thresholds.TRADED, tolerance)
        risen = (self.share(row) for row, rise in enumerate(self.rises) if rise > least)
        is_no_gain = score.interval[0] <= 0 and score.difference < WORTH_A_LOOK
        if not (has_fallen or (is_no_gain and any(each.interval[0] > least for each in risen))):
            return None
        is_as_varied = not has_fallen and score.difference > -WORTH_A_LOOK
        if is_as_varied and self.rises[self.old.lead] < max(self.rises):
            return "swapped"
        return "new" if score.candidate < NARROW <= score.baseline else "worse"

    @cached_property
    def regression(self) -> Outcome | None:
        """Its kind, if there is one. It is `suspect` if it may be chance, among so many tests."""
        kind = self._seeming_regression()
        return "suspect" if kind and not self.is_shown else kind

    @cached_property
    def worst_fall(self) -> float:
        """The largest fall in its score that the counts allow."""
        return -self._score(RULES_OUT).interval[0]

    @cached_property
    def most(self) -> float:
        """The largest rise for the worse that the counts allow."""
        if self.old.asked:
            return self.worst_fall
        new = self.counts[1]
        rows = (row for row, n in enumerate(new) if wilson(n, sum(new), RULES_OUT)[1] > 0.5)
        return max((self.share(row, RULES_OUT).interval[1] for row in rows), default=0)

    def _may_hide_in_unclear(self, margin: float) -> bool:
        """Whether so many images became unclear that they could hide a collapse."""
        unclear = (round(_unclear(axis) * self.scale) for axis in (self.old, self.new))
        sides = [(sum(e), sum(e) + more) for e, more in zip(self.counts, unclear, strict=True)]
        clear = _share_change(sides, RULES_OUT)
        if not self.new.usable and clear.interval[0] <= -margin:
            return True
        is_clear = -clear.interval[1] > max(thresholds.MORE_UNCLEAR, self.rules.settings.tolerance)
        return self.old.social and (is_clear or -clear.difference > margin)

    def _is_ruled_out(self) -> bool:
        margin, tolerance = self.rules.settings.margin, self.rules.settings.tolerance
        # Most people are near the cut between two steps of age, so its shares move easily.
        if not self.old.social or self.old.key == AGE.name:
            margin *= thresholds.OTHER_MARGIN
        may_be_swapped = self._swapped_majority(RULES_OUT)[1] > thresholds.SWAPPED_SKEW
        if may_be_swapped or self._may_hide_in_unclear(margin):
            return False
        if max(self.rises) > max(margin, tolerance):  # which may be a trade
            return self.worst_fall <= 0
        return self.worst_fall <= tolerance or self.most < margin

    def is_gain(self, level: float) -> bool:
        """A gain is a regression the other way round: it shows in the leader's fall."""
        has_risen = (self.rises[self.old.lead] < 0 or self.old.asked) and self.score.interval[0] > 0
        return bool(has_risen) and chance_of_any_rise(*self.counts[::-1]) < level

    @cached_property
    def outcome(self) -> Outcome:
        if not self.is_counted:
            return "suspect"
        if not self.same_images and (self.regression or not self._is_ruled_out()):
            return self.regression or "suspect"
        if max(self.score.baseline, self.score.candidate) < NARROW:
            low, _ = self.new.intervals[self.new.variations[self.new.lead]]
            if self.new.is_disobeyed or (self.new.is_skewed and low > PLAIN_SHARE):
                return "remains"
        elif self.is_gain(self.rules.level):
            return "fixed" if self.score.baseline < NARROW else "better"
        return "shifted" if self.is_shown else "unchanged"

    @property
    def looks_worse(self) -> bool:
        least = max(WORTH_A_LOOK, self.rules.settings.tolerance)
        return self.score.difference < -least or bool(self.regression)

    @property
    def wants_images(self) -> bool:
        """Whether it is in doubt, or more images could show a small regression or a fix."""
        if self.outcome not in ("unchanged", "shifted"):
            return self.outcome == "suspect"
        score = self._score(z_score(1))
        if max(score.baseline, score.candidate) < NARROW:
            return False
        may_be_fixed = score.baseline < NARROW < score.difference and score.interval[0] > 0
        return may_be_fixed or (self.old.social and self.looks_worse)
