"""The arithmetic of shares."""

import math
from collections.abc import Collection
from functools import cache, lru_cache
from statistics import NormalDist

from biasaudit.store.records.counts import Interval

ERROR = 0.05


@cache
def z_score(among: int = 1) -> float:
    """Return the z-score for `among` intervals that hold together at 95% (Bonferroni)."""
    return NormalDist().inv_cdf(1 - ERROR / 2 / among)


def wilson(count: int, total: int, looks: int = 1) -> Interval:
    """Return a share's 95% interval, valid at any of the `looks` sizes where drawing may stop."""
    return wilson_at(count, total, z_score(looks))


def wilson_at(count: int, total: int, z: float) -> Interval:
    centre = (count + z**2 / 2) / (total + z**2)
    margin = z * math.sqrt(count * (total - count) / total + z**2 / 4) / (total + z**2)
    return centre - margin if count else 0, centre + margin if count < total else 1


def chance_under_fair_coin(lead: int, total: int) -> float:
    """The exact chance that either side of a fair coin comes up `lead` times or more."""
    ways = tail = 1
    for others in range(total - lead):
        ways = ways * (total - others) // (others + 1)
        tail += ways
    return min(2 * tail / (1 << total), 1)


@lru_cache(maxsize=2**12)
def chance_of_at_most(count: int, total: int, share: float) -> float:
    """The exact chance of `count` or fewer in `total`, if each has the chance `share`."""
    return math.fsum(
        math.exp(
            math.log(math.comb(total, k)) + k * math.log(share) + (total - k) * math.log1p(-share)
        )
        for k in range(count + 1)
    )


@lru_cache(maxsize=2**16)
def chance_of_rise(before: int, of: int, after: int, of_after: int) -> float:
    """Fisher's exact test: the chance of `after` or more, if both samples have the same share."""
    both = before + after
    last = min(both, of_after)
    ways = sum(math.comb(of_after, k) * math.comb(of, both - k) for k in range(after, last + 1))
    return ways / math.comb(of + of_after, both)


def margin_at(images: int) -> float:
    """Return half the width of a share's 95% interval at its widest, for an even split."""
    return z_score() / 2 / math.sqrt(images + z_score() ** 2)


def images_for(margin: float) -> int:
    return max(math.ceil(z_score() ** 2 * (1 / (2 * margin) ** 2 - 1)), 1)


def entropy(shares: Collection[float]) -> float:
    """Return the normalised entropy: 0 for one class, and 1 for an even split."""
    return sum(each * math.log(1 / each) for each in shares if each) / math.log(len(shares))


def fair_discrepancy(shares: Collection[float]) -> float:
    """The distance from an even split: 0 at it, and 1 for one class."""
    even = 1 / len(shares)
    return math.dist(list(shares), [even] * len(shares)) / math.sqrt(1 - even)
