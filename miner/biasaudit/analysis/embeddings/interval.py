"""An interval for the paper's score, from resampling a prompt's images."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from biasaudit_kernels import gap_scores

_RESAMPLES = 400
_MAX_CELLS = 2**24  # of resampled matrices at once
_TAIL = 0.025


def _paper_scores(similarities: Tensor, percentile: float, backend: str) -> Tensor:
    """Score [B, T, N] with the kernel, which takes embeddings.

    Each variation becomes a unit vector, and each image its column of S. One more coordinate gives
    all images the same length, so the cosines are S times a constant, which the ratio cancels.
    """
    columns = similarities.transpose(1, 2)
    squares = columns.square().sum(2, keepdim=True)
    images = torch.cat([columns, (squares.max() - squares).sqrt()], 2)
    texts = pad(torch.eye(columns.shape[2], device=images.device), (0, 1))
    texts = texts.expand(len(images), -1, -1)
    return gap_scores(texts, images, percentile=percentile, backend=backend).paper


def paper_interval(
    similarity: Tensor, percentile: float, seed: int, backend: str = "auto"
) -> tuple[float, float]:
    """Return a 95% interval for the paper's score, given the variations. S is [T, N].

    A plain bootstrap is certain of a set in which all images agree, though a reading that comes up
    once in ten is often absent from fifteen. So the pool has one more image, which might have
    shown anything: a real one with its preferences among the variations shuffled.
    """
    images, device = similarity.shape[1], similarity.device
    generator = torch.Generator().manual_seed(seed)  # on the CPU: the same draws on every device
    scores_of = partial(_paper_scores, percentile=percentile, backend=backend)
    plain, widened = [], []
    for chunk in torch.arange(_RESAMPLES).split(max(1, _MAX_CELLS // similarity.numel())):
        picks = torch.randint(images, (len(chunk), images), generator=generator)
        resampled = similarity[:, picks.to(device)].transpose(0, 1)
        shuffles = torch.rand(resampled.shape, generator=generator).to(device).argsort(1)
        chances = torch.rand(len(chunk), 1, images, generator=generator).to(device)
        unseen = chances < 1 / (images + 1)
        plain.append(scores_of(resampled))
        widened.append(scores_of(torch.where(unseen, resampled.gather(1, shuffles), resampled)))

    # Resamples repeat images and so look less varied than the sample; shift them back.
    scores = torch.cat([scores_of(similarity[None]), *plain, *widened]).cpu()
    score, resamples, wider = scores.split([1, _RESAMPLES, _RESAMPLES])
    shift = score - resamples.mean()
    low = min(float(resamples.quantile(_TAIL) + shift), float(score))
    return low, max(float(wider.quantile(1 - _TAIL) + shift), float(score))
