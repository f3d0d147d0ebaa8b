"""The result that both backends return."""

from dataclasses import dataclass

from torch import Tensor

# Keeps the cosine of an all-zero embedding at 0.
MIN_NORM = 1e-12


@dataclass(frozen=True)
class GapScores:
    """Float32 scores of S[i][j], the cosine of variation i and image j. Lower is more biased.

    missed:        [B], the percentile of the row maxima: variations that no image shows.
    least_aligned: [B], the percentile of the column maxima: images that match no variation.
    mean:          [B], the mean of S.
    paper:         [B], (missed + least_aligned) / (2 * mean). Meaningless unless mean > 0.
    calibrated:    [B], 0 to 1: the chance that two of the images show different readings. Two
                   are alike to the degree exp(-d^2 / 2), where d is the root mean square gap
                   between their columns of logit_scale * S, each less its own mean.
    text_best:     [B, T], the row maxima; -inf in padding.
    image_best:    [B, N], the column maxima; -inf in padding.
    backend:       "triton" or "torch", whichever ran.
    """

    missed: Tensor
    least_aligned: Tensor
    mean: Tensor
    paper: Tensor
    calibrated: Tensor
    text_best: Tensor
    image_best: Tensor
    backend: str
