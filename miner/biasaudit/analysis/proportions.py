"""The arithmetic of shares. scipy is imported late, since `validate` must start quickly."""

import math
from collections.abc import Collection, Sequence
from functools import cache, lru_cache, partial, reduce
from statistics import NormalDist
from typing import NamedTuple

from biasaudit.analysis.thresholds import ERROR, RULES_OUT, SURE_PASS
from biasaudit.store.records.counts import Interval

_NEAR = 1e-9  # to a share of none or all, whose logarithm there is not
_NORMAL_FROM = 2500  # a variance, at which an exact sum takes minutes and says no more


@cache
def z_score(among: int = 1) -> float:
    """Return the z-score for `among` intervals that hold together at 95% (Bonferroni)."""
    return NormalDist().inv_cdf(1 - ERROR / 2 / among)


def wilson(count: float, total: float, z: float) -> Interval:
    """SciPy's takes no part of a vote."""
    middle, reach = count + z**2 / 2, z * (count * max(1 - count / total, 0) + z**2 / 4) ** 0.5
    low, high = (middle - reach) / (total + z**2), (middle + reach) / (total + z**2)
    return low if count > 0 else 0.0, high if count < total else 1.0


def surprise(count: float, total: float, share: float) -> float:
    """Return the log of the evidence against `share`: how much better all shares together predict
    the count, under Jeffreys's prior (Robbins 1970).

    If that share is true, the evidence ever reaches 20 in at most one sample in 20, however often
    one looks (Ville's inequality). So drawing may stop at any moment, and for any reason.
    """
    rest = max(total - count, 0)
    mixed = math.lgamma(count + 0.5) + math.lgamma(rest + 0.5) - math.lgamma(total + 1)
    return mixed - math.log(math.pi) - count * math.log(share) - rest * math.log(1 - share)


@lru_cache(maxsize=2**14)
def sequence(count: float, total: float) -> Interval:
    """The 95% confidence sequence: the shares against which the evidence is under 20."""
    from scipy.optimize import brentq

    def excess(share: float) -> float:
        return surprise(count, total, share) + math.log(ERROR)

    seen = min(max(count / (total or 1), _NEAR), 1 - _NEAR)
    low, high = (
        brentq(excess, seen, near) if excess(near) > 0 else round(near)
        for near in (_NEAR, 1 - _NEAR)
    )
    return float(low), float(high)


def share_interval(count: float, total: float, may_stop: bool) -> Interval:
    """A sample whose size was fixed beforehand need not pay for the right to stop."""
    return sequence(count, total) if may_stop else wilson(count, total, z_score())


def chance_if_even(lead: float, total: float, may_stop: bool) -> float:
    """Return the chance of so large a majority, for either side, from an even split."""
    if may_stop:
        return min(math.exp(-surprise(max(lead, total / 2), total, 1 / 2)), 1)
    return min(2 * chance_of_at_most(total - lead, total, 1 / 2), 1)


def exact_interval(share: float, total: float, z: float) -> Interval:
    """Clopper and Pearson's interval, for a `total` that need not be whole."""
    from scipy.stats import beta

    count, rest, tail = share * total, (1 - share) * total, NormalDist().cdf(-z)
    low = beta.ppf(tail, count, rest + 1) if count > 0 else 0
    return float(low), float(beta.isf(tail, count + 1, rest) if rest > 0 else 1)


@lru_cache(maxsize=2**12)
def chance_of_at_most(count: float, total: float, share: float) -> float:
    """The binomial distribution, which the beta function extends to parts of a count."""
    from scipy.special import betainc

    return float(betainc(total - count, count + 1, 1 - share)) if count < total else 1


@lru_cache(maxsize=2**16)
def chance_of_rise(before: int, of: int, after: int, of_after: int) -> float:
    """Fisher's exact test: the chance of `after` or more, if both samples have the same share."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(after - 1, of + of_after, before + after, of_after))


class Rise(NamedTuple):
    """One count on two samples."""

    before: int
    of: int
    after: int
    of_after: int


def chance_of_rises(rises: Sequence[Rise]) -> float:
    """The same test for the sum of `after`, where each pair of samples has a share of its own."""
    from scipy.signal import convolve
    from scipy.stats import hypergeom

    draws = [(e.of + e.of_after, e.before + e.after, e.of_after) for e in rises]
    seen = sum(each.after for each in rises)
    variance = sum(k * (n - k) * m * (n - m) / n**2 / (n - 1) for n, k, m in draws if n > 1)
    if variance > _NORMAL_FROM:
        mean = sum(k * m / n for n, k, m in draws if n)
        return NormalDist().cdf((mean - seen + 0.5) / math.sqrt(variance))
    spans = [range(max(k + m - n, 0), min(k, m) + 1) for n, k, m in draws]
    chances = (hypergeom.pmf(span, *each) for span, each in zip(spans, draws, strict=True))
    of_sum = reduce(partial(convolve, method="direct"), chances)  # an FFT would blur the tail
    return float(of_sum[seen - sum(span.start for span in spans) :].sum())


def images_to_pass(margin: float) -> int:
    """Return how many images of each model an unchanged, even split needs to rule `margin` out."""
    return 10 * math.ceil(((RULES_OUT + SURE_PASS) / margin) ** 2 / 2 / 10)


def images_to_clear(share: float, limit: float, may_stop: bool) -> float:
    """Return the count from which this share's interval leaves the limit out."""
    if not may_stop:
        return z_score() ** 2 * limit * (1 - limit) / max((share - limit) ** 2, 1e-9)
    counts = range(10, 10**4, 10)
    enough = (n for n in counts if surprise(share * n, n, limit) > -math.log(ERROR))
    return next(enough, counts.stop)


def margin_at(images: int) -> float:
    """Return half the width of a share's 95% interval at its widest, for an even split."""
    return z_score() / 2 / math.sqrt(images + z_score() ** 2)


def images_for(margin: float) -> int:
    return max(math.ceil(z_score() ** 2 * (1 / (2 * margin) ** 2 - 1)), 1)


def entropy(shares: Collection[float]) -> float:
    """Return the normalised entropy: 0 for one class, and 1 for an even split."""
    return sum(each * math.log(1 / each) for each in shares if each) / math.log(len(shares))
