"""Brings records that an earlier release stored up to what this one reads."""

from biasaudit.analysis.counting import NARROW
from biasaudit.store.records.evaluation import Evaluation


def name_narrow_axes(each: Evaluation) -> None:
    """The first version of the score stored no finding for an axis, but had a rule for one.

    An axis was narrow if it scored low and held a missed concept that could be seen: one that a
    proof showed, or an untried one beside an alternative that was not missed.
    """
    for axis in each.axes:
        drawable = [c.drawable for c in each.missed if c.variation in axis.variations]
        seen = True in drawable or (None in drawable and len(drawable) < len(axis.variations))
        if seen and axis.score is not None and axis.score < NARROW:
            axis.finding = "skewed"
