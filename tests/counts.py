"""Axes with given counts."""

from biasaudit.analysis.counting import with_counts


def counted(axis, counts, unclear=0, may_stop=False):
    """Each count is of that many images with one person."""
    images = [[row] for row, count in enumerate(counts) for _ in range(count)]
    return with_counts(axis, images + [[None]] * unclear, may_stop)
