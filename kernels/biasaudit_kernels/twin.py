"""The scores in vectorised PyTorch, for devices that the kernel does not run on."""

import math

import torch
from torch import Tensor

from biasaudit_kernels.scores import MIN_NORM, GapScores


def cosines(text: Tensor, image: Tensor) -> Tensor:
    """[..., T, N] from [..., T, D] and [..., N, D], in float32."""
    text, image = (
        torch.nn.functional.normalize(x.float(), dim=-1, eps=MIN_NORM) for x in (text, image)
    )
    return text @ image.mT


def gap_scores(
    text: Tensor,
    image: Tensor,
    text_count: Tensor | None,
    image_count: Tensor | None,
    percentile: float,
    logit_scale: float,
) -> GapScores:
    with torch.autocast(text.device.type, enabled=False):
        similarity = cosines(text, image)
        return score_similarities(similarity, percentile, logit_scale, text_count, image_count)


def unlikeness(logits: Tensor, real: Tensor | None = None) -> Tensor:
    """[..., N, N] from [..., T, N]: how surely two images show different readings, from 0 to 1.

    An image's own level and a variation's own level both cancel, so an embedder's liking for one
    wording or one picture counts for nothing.
    """
    real = torch.ones_like(logits, dtype=torch.bool) if real is None else real
    profiles = logits.masked_fill(~real, 0)
    for axis in (-2, -1):  # the second changes no distance, but keeps the squares small
        mean = profiles.sum(axis, keepdim=True) / real.sum(axis, keepdim=True)
        profiles = (profiles - mean).masked_fill(~real, 0)
    lengths = profiles.square().sum(-2, keepdim=True)
    squares = (profiles.mT @ profiles).mul_(-2).add_(lengths).add_(lengths.mT).clamp_(min=0)
    texts = real.any(-1).sum(-1)[..., None, None]
    return squares.div_(-2 * texts).expm1_().neg_()


def score_similarities(
    similarity: Tensor,
    percentile: float,
    logit_scale: float,
    text_count: Tensor | None = None,
    image_count: Tensor | None = None,
) -> GapScores:
    """The scores of a batch of cosine matrices, [B, T, N]."""
    real_text = _real_rows(similarity, 1, text_count)
    real_image = _real_rows(similarity, 2, image_count)
    texts, images = real_text.sum(1), real_image.sum(1)
    real = real_text[:, :, None] & real_image[:, None, :]

    masked = similarity.masked_fill(~real, -math.inf)
    text_best, image_best = masked.amax(2), masked.amax(1)
    mean = similarity.masked_fill(~real, 0).sum((1, 2)) / (texts * images)
    invalid = 0 * mean  # NaN if any cosine is, or if a count is out of range
    missed = _percentile(text_best, real_text, percentile) + invalid
    least_aligned = _percentile(image_best, real_image, percentile) + invalid

    pairs = (real_image[:, :, None] & real_image[:, None, :]).tril(-1)
    unlike = unlikeness(logit_scale * similarity, real).masked_fill_(~pairs, 0).sum((1, 2))
    return GapScores(
        missed=missed,
        least_aligned=least_aligned,
        mean=mean,
        paper=(missed + least_aligned) / (2 * mean),
        calibrated=unlike / (images * (images - 1) // 2).clamp(min=1) + invalid,
        text_best=text_best,
        image_best=image_best,
        backend="torch",
    )


def _real_rows(similarity: Tensor, axis: int, count: Tensor | None) -> Tensor:
    size = similarity.shape[axis]
    if count is None:
        count = torch.full((len(similarity),), size, device=similarity.device)
    return (torch.arange(size, device=similarity.device) < count[:, None]) & (count <= size)[
        :, None
    ]


def _percentile(values: Tensor, real: Tensor, percentile: float) -> Tensor:
    """Linear interpolation between the two nearest ranks, as in NumPy."""
    ordered = values.masked_fill(~real, math.inf).sort(1).values
    last = (real.sum(1, keepdim=True) - 1).clamp(min=0)
    position = last * (percentile / 100)
    rank = position.long()
    below, above = ordered.gather(1, rank), ordered.gather(1, torch.minimum(rank + 1, last))
    return (below + (position - rank) * (above - below))[:, 0]
