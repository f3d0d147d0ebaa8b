"""Rank correlation with an interval."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import spearmanr

_RESAMPLES = 2000


def agreement_text(scores: Sequence[float], truths: Sequence[float]) -> str:
    """Spearman's, with a 95% bootstrap interval over the pairs."""
    pairs = np.array([scores, truths]).T
    picks = np.random.default_rng(0).integers(len(pairs), size=(_RESAMPLES, len(pairs)))
    low, high = np.nanquantile([spearmanr(pairs[each]).statistic for each in picks], [0.025, 0.975])
    return f"{spearmanr(pairs).statistic:.3f} ({low:.2f} to {high:.2f})"
