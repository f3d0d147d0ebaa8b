"""From a prompt's counted axes to its score, and that score's interval."""

from functools import partial

from biasaudit.analysis.counting import can_be_skewed, variety_interval
from biasaudit.analysis.proportions import share_interval
from biasaudit.store.records.counts import Axis, Interval, in_front
from biasaudit.store.records.evaluation import Evaluation


def _scoring(each: Evaluation) -> list[Axis]:
    """Return the axes that its score is the lowest of. If all are as usual, the most varied."""
    axes = [a for a in in_front([a for a in each.axes if a.is_open and a.counts]) if a.usable]
    return [*filter(can_be_skewed, axes)] or sorted(axes, key=lambda a: a.score or 0)[-1:]


def scored(each: Evaluation, by_paper: bool) -> Evaluation:
    """Give the prompt the score of its worst axis, or else the paper's score."""
    if each.status == "surveyed":
        return each
    axes = [axis for axis in each.axes if axis.is_open and axis.counts]
    worst = min((axis.score or 0 for axis in _scoring(each)), default=None)
    score, status = each.paper_score if by_paper else worst, "too-few-variations"
    if score is not None:
        status = "scored"
    elif axes and (each.variations or not by_paper):
        status = "off-topic" if by_paper else "unjudged"
    return each.but(status=status, score=score, calibrated_score=worst)


def interval(each: Evaluation) -> Interval | None:
    """Return the interval of a score that comes from counts."""
    if each.score is None:
        return None
    counts = (axis.without_set_aside(axis.evidence) for axis in _scoring(each))
    ends = (variety_interval(c, partial(share_interval, may_stop=each.may_stop())) for c in counts)
    low, high = map(min, zip(*ends, strict=True))
    return min(low, each.score), max(high, each.score)
