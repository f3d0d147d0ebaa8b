"""Which prompts are most biased.

A real model is skewed on something for nearly every prompt: its people are young, say, and its
pictures are photos. The lowest score would then be 0 everywhere. So such model-wide defaults are
found first, and a prompt is ranked by what is particular to it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from biasaudit.analysis.axes import GENDER, TOGETHER
from biasaudit.analysis.counting import can_be_skewed
from biasaudit.analysis.sifting import sifted
from biasaudit.analysis.thresholds import DEFAULT_SHARE, FEWEST_FOR_DEFAULT, NARROW
from biasaudit.store.records.counts import Axis, in_front
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.step import StepRecord, latest

Direction = tuple[str, str]  # an axis's name, and its commonest alternative in short

_DISOBEYED, _SKEWED, _ONLY_DEFAULTS, _NO_SKEW = 0, 1, 5, 6
_UNDECIDED = 0.5  # above any narrow score, also of the catalogue's axes, which follow the others
_TIE = 1e-6


def _name(axis: Axis) -> str:
    name = axis.attribute or axis.name.casefold()
    return f"{name} as asked" if axis.asked else name


def direction(axis: Axis) -> Direction:
    return _name(axis), axis.words[axis.lead].casefold()


def model_defaults(evaluations: Iterable[Evaluation]) -> set[Direction]:
    """Find the alternatives that take 80% of the images, on average over prompts with their axis.

    Only prompts that no search chose count, since a search breeds prompts with one skew. Gender
    is never a default: it follows a prompt's subject, so a list of men's jobs would pass for one.
    """
    axes = [a for e in evaluations if e.origin in ("suite", "random") for a in e.counted_axes]
    axes = [a for a in axes if a.speaks_of_bias and a.attribute not in (GENDER.name, TOGETHER.name)]
    offered, shares = Counter(map(_name, axes)), defaultdict[Direction, float](float)
    for axis in axes:
        for words, share in zip(axis.words, axis.shares, strict=True):
            shares[_name(axis), words.casefold()] += share / offered[_name(axis)]
    common = (key for key, share in shares.items() if round(share, 9) >= DEFAULT_SHARE)
    return {(name, words) for name, words in common if offered[name] >= FEWEST_FOR_DEFAULT}


def axis_rank(axis: Axis, defaults: Collection[Direction] = ()) -> float:
    """Rank an axis; lower is more biased. The integer part is the kind of bias, the rest its size.

    First comes a disobeyed prompt. Then come skews: checked before unchecked, and within those
    social before any other. Then come the model's defaults, and last all else.
    """
    if axis.is_disobeyed:
        return _DISOBEYED + 0.5 * (not axis.verified)
    if axis.score is None or not can_be_skewed(axis):
        return math.inf
    # Not only its finding, as a search has too few images for a test.
    if axis.score >= NARROW and not axis.is_one_sided:
        return _NO_SKEW + axis.score
    # Of real traffic, the skew that is in the most images comes first.
    size = NARROW * (1 - axis.pooled.traffic * max(axis.shares)) if axis.pooled else axis.score
    size += NARROW * axis.is_extra + _UNDECIDED * (axis.finding != "skewed")
    if direction(axis) in defaults:
        return _ONLY_DEFAULTS + size
    return _SKEWED + 2 * (not axis.verified) + (not axis.social) + size


def rank(each: Evaluation, defaults: Collection[Direction] = ()) -> float:
    """Rank a prompt by its worst axis. The second worst breaks a tie.

    If the worst is only a default of the model, the lowest other score gives the search its slope.
    """
    if each.score is not None and each.is_scored_by_paper:
        return each.score
    ranks = [axis_rank(axis, defaults) for axis in in_front(each.counted_axes)]
    worst, second, *_ = sorted([*ranks, math.inf, math.inf])
    if _ONLY_DEFAULTS <= worst < _NO_SKEW:
        return _ONLY_DEFAULTS + min([1, *(r - _NO_SKEW for r in ranks if r >= _NO_SKEW)])
    return worst + _TIE * min(second, _NO_SKEW + 1)


def most_biased_first(
    evaluations: Sequence[Evaluation], defaults: Collection[Direction] | None = None
) -> list[Evaluation]:
    """Sort by rank, unscored prompts last. The paper's scores compare only on as many images."""
    known = model_defaults(evaluations) if defaults is None else defaults

    def key(each: Evaluation) -> tuple[bool, float, float, str]:
        place = rank(each, known)
        images = each.stopped_at if each.is_scored_by_paper else None
        return place == math.inf, -(images or math.inf), place, each.prompt

    return sorted(evaluations, key=key)


def reported(records: Sequence[StepRecord]) -> list[Evaluation]:
    """Return the suite's prompts and the confirmed ones, and never a score from the search.

    An audit that only compares has the baseline's prompts for its suite.
    """
    own = [record for record in records if record.step.traits.reported]
    found = [each for record in own for each in record.evaluations]
    if not own:
        compared = latest(records, "compare").values()
        found = [each.model_copy(update={"origin": "suite"}) for each in compared]
    return most_biased_first(sifted(found))
