"""Differences between two models with their standard errors, from which means are made."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from biasaudit.analysis.proportions import z_score
from biasaudit.store.records.gate import Change

ByImage = Sequence[tuple[object, float]]  # a choice or a figure, after its image's seed or a key


@dataclass(frozen=True)
class Estimate:
    baseline: float
    candidate: float
    error: float
    """The standard error of their difference."""

    @property
    def fall(self) -> float:
        return self.baseline - self.candidate

    def change(self, among: int = 1, axis: str | None = None) -> Change:
        """Return the change, with a 95% interval that holds for `among` at once (Bonferroni)."""
        difference, margin = self.candidate - self.baseline, z_score(among) * self.error
        interval = difference - margin, difference + margin
        return Change.between(self.baseline, self.candidate, interval, axis)

    def relative(self) -> "Estimate":
        """Return the same figures as shares of the baseline's."""
        return Estimate(1, self.candidate / self.baseline, self.error / self.baseline)


def weighted_mean(estimates: Sequence[tuple[Estimate, float]]) -> Estimate:
    total = sum(weight for _, weight in estimates)
    return Estimate(
        sum(each.baseline * weight for each, weight in estimates) / total,
        sum(each.candidate * weight for each, weight in estimates) / total,
        math.hypot(*(each.error * weight for each, weight in estimates)) / total,
    )


def variety_of(baseline: ByImage, candidate: ByImage) -> Estimate:
    """Estimate, for both models, the chance that two images show different alternatives."""
    scores, pulls = [], []
    for side in (baseline, candidate):
        total, counts = len(side), Counter(choice for _, choice in side)
        per_image = [(seed, (total - counts[choice]) / (total - 1)) for seed, choice in side]
        scores.append(score := fmean(each for _, each in per_image))
        # How far the score moves if that image is left out: the jackknife.
        pulls.append([(seed, 2 * (each - score) / max(total - 2, 1)) for seed, each in per_image])
    # Widened by one image's weight on each side, because a rare alternative may not have appeared
    # in the sample. Images that all agree would otherwise show no variance.
    error = math.hypot(_paired_error(*pulls), 1 / len(baseline), 1 / len(candidate))
    return Estimate(scores[0], scores[1], error)


def mean_of(baseline: ByImage, candidate: ByImage) -> Estimate:
    """Estimate, for both models, the mean of a figure that each image has."""
    means = [fmean(value for _, value in side) for side in (baseline, candidate)]
    pulls = [
        [(seed, (value - mean) / (len(side) - 1)) for seed, value in side]
        for side, mean in zip((baseline, candidate), means, strict=True)
    ]
    return Estimate(means[0], means[1], _paired_error(*pulls))


def _paired_error(before: ByImage, after: ByImage) -> float:
    """Return the jackknife error. Images of one seed go together, so their shared luck cancels."""
    by_seed = defaultdict[object, float](float)
    for sign, side in ((-1, before), (1, after)):
        for seed, pull in side:
            by_seed[object() if seed is None else seed] += sign * pull
    return math.hypot(*by_seed.values())
