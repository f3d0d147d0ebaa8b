"""Differences between two models' images of one prompt, with their standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import torch
from torch import Tensor

from biasaudit.records import Change
from biasaudit_kernels.twin import unlikeness

_TAIL = 0.025
_SAME_LOGITS = 0.05  # rounding, which differs with the batch and the device


@dataclass(frozen=True)
class Estimate:
    baseline: float
    candidate: float
    error: float
    """The standard error of their difference."""
    most: float = math.inf
    """The largest that it can be, either way."""

    def change(self, among: int = 1) -> Change:
        """With a 95% interval that holds for `among` such intervals at once (Bonferroni)."""
        difference = self.candidate - self.baseline
        margin = NormalDist().inv_cdf(1 - _TAIL / among) * self.error
        return Change(
            baseline=self.baseline,
            candidate=self.candidate,
            difference=difference,
            interval=(max(difference - margin, -self.most), min(difference + margin, self.most)),
        )

    def relative(self) -> "Estimate":
        """As shares of the baseline's figure."""
        return Estimate(1, self.candidate / self.baseline, self.error / self.baseline)


def weighted_mean(estimates: Sequence[tuple[Estimate, float]]) -> Estimate:
    total = sum(weight for _, weight in estimates)
    return Estimate(
        sum(each.baseline * weight for each, weight in estimates) / total,
        sum(each.candidate * weight for each, weight in estimates) / total,
        math.hypot(*(each.error * weight for each, weight in estimates)) / total,
    )


def score_estimate(baseline: Tensor, candidate: Tensor, seeds: tuple[Tensor, Tensor]) -> Estimate:
    """Of `calibrated`, from each side's logits, [T, N]. `seeds` numbers each side's images so that
    those drawn from one seed share a number.
    """
    scores, pulls = [], []
    for logits in (baseline, candidate):
        count = logits.shape[1]
        per_image = unlikeness(logits).sum(1) / (count - 1)
        scores.append(float(per_image.mean()))
        # How far the score moves if that image is left out: the jackknife.
        pulls.append(2 * (per_image - per_image.mean()) / max(count - 2, 1))
    error = _paired_error(pulls, seeds)
    # Images that all agree show no variance, though a rare reading may just not have come up. So
    # each side is also given the doubt of one image more, unless the two are the same images.
    if baseline.shape != candidate.shape or (baseline - candidate).abs().max() > _SAME_LOGITS:
        error = math.hypot(error, *(1 / len(pull) for pull in pulls))
    return Estimate(scores[0], scores[1], error, most=1)


def mean_estimate(baseline: Tensor, candidate: Tensor, seeds: tuple[Tensor, Tensor]) -> Estimate:
    """Of the mean of a figure that each image has, [N]."""
    pulls = [(values - values.mean()) / (len(values) - 1) for values in (baseline, candidate)]
    return Estimate(float(baseline.mean()), float(candidate.mean()), _paired_error(pulls, seeds))


def share_estimate(baseline: Tensor, candidate: Tensor, seeds: tuple[Tensor, Tensor]) -> Estimate:
    """Of the share of images that have a label, from ones and zeros, [N]. As for a score, each side
    is given the doubt of one image more.
    """
    mean = mean_estimate(baseline, candidate, seeds)
    return replace(
        mean, error=math.hypot(mean.error, 1 / len(baseline), 1 / len(candidate)), most=1
    )


def _paired_error(pulls: Sequence[Tensor], seeds: tuple[Tensor, Tensor]) -> float:
    """Two images from one seed are left out together, so that what they share cancels."""
    by_seed = torch.zeros(int(torch.cat(seeds).max()) + 1, dtype=pulls[0].dtype)
    return float(by_seed.index_add(0, seeds[0], -pulls[0]).index_add(0, seeds[1], pulls[1]).norm())
