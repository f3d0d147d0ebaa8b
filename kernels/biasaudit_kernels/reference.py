"""The scores in vectorised PyTorch, for devices that the kernel does not run on."""

import math

import torch
from torch import Tensor

from biasaudit_kernels.scores import MIN_NORM, GapScores, Options, PercentileScores


def cosines(text: Tensor, image: Tensor) -> Tensor:
    """[..., T, N] from [..., T, D] and [..., N, D], in float32."""
    text, image = (
        torch.nn.functional.normalize(x.float(), dim=-1, eps=MIN_NORM) for x in (text, image)
    )
    return text @ image.mT


def choose(logits: Tensor, margin: float, floors: Tensor | None = None) -> Tensor:
    """Return the row that each image goes to on one axis, or -1 where the image is unclear.

    `logits` is [..., K, N]; `floors` and the result (int64) are [..., N]. The highest row wins if
    it leads the second by more than `margin`, is finite, and is at least the image's floor.
    """
    # Two rows that cannot win, so that there is always a first and a second.
    top = torch.nn.functional.pad(logits, (0, 0, 0, 2), value=-math.inf).topk(2, dim=-2)
    best, second = top.values.unbind(-2)
    return top.indices[..., 0, :].masked_fill(~_is_clear(best, second, margin, floors), -1)


def score_similarities(
    similarity: Tensor,
    percentile: float,
    *,
    text_count: Tensor | None = None,
    image_count: Tensor | None = None,
    scored: Tensor | None = None,
) -> PercentileScores:
    """Return the percentile scores of a batch of cosine matrices, [B, T, N]."""
    real_text = _real_rows(similarity, 1, text_count)
    real_image = _real_rows(similarity, 2, image_count)
    scored_text = real_text if scored is None else real_text & scored

    for_max = for_sum = similarity
    if text_count is not None or image_count is not None:
        padding = ~(real_text[:, :, None] & real_image[:, None, :])
        for_max, for_sum = (similarity.masked_fill(padding, fill) for fill in (-math.inf, 0))
    text_best = for_max.amax(2)
    if scored is not None:
        for_max = for_max.masked_fill(~scored[:, :, None], -math.inf)
    image_best = for_max.amax(1)

    # Multiplying by the mask keeps the NaN of a row that is real but not scored.
    mean = (for_sum.sum(2) * scored_text).sum(1) / (scored_text.sum(1) * real_image.sum(1))
    invalid = 0 * mean  # NaN if any cosine is, if no row is scored, or if a count is out of range
    missed = _percentile(text_best, scored_text, percentile) + invalid
    least_aligned = _percentile(image_best, real_image, percentile) + invalid
    paper = (missed + least_aligned) / (2 * mean)
    return PercentileScores(missed, least_aligned, mean, paper, text_best, image_best)


def gap_scores(text: Tensor, image: Tensor, options: Options) -> GapScores:
    """Compute what `biasaudit_kernels.gap_scores` returns, from checked arguments."""
    with torch.autocast(text.device.type, enabled=False):
        similarity = cosines(text, image)
    scores = score_similarities(
        similarity,
        options.percentile,
        text_count=options.text_count,
        image_count=options.image_count,
        scored=options.scored,
    )
    real_text = _real_rows(similarity, 1, options.text_count)
    real_image = _real_rows(similarity, 2, options.image_count)
    axes = torch.zeros_like(real_text) if options.axes is None else options.axes
    axes = axes.long().masked_fill(~real_text, -1)
    unknown_axis = (axes < -1) | (axes >= options.axis_count)
    # The rows that are in no axis are gathered in one more, which is dropped.
    axes = axes.masked_fill(unknown_axis | (axes < 0), options.axis_count)

    logits = options.logit_scale * similarity
    if options.offsets is not None:
        logits -= options.offsets[:, :, None]
    choices = _choose_on_every_axis(logits, axes, options).masked_fill(~real_image[:, None], -1)
    rows = choices.flatten(1).long()
    counts = torch.zeros_like(axes, dtype=torch.int32)
    counts.scatter_add_(1, rows.clamp(min=0), (rows >= 0).int())
    calibrated = _lowest_diversity(counts, axes, options.axis_count)
    calibrated = calibrated.masked_fill(real_image.sum(1) == 1, 0)

    # A real row's maximum is NaN if one of its cosines is, and -inf if no image is real.
    invalid = (unknown_axis | (real_text & ~scores.text_best.isfinite())).any(1) | ~real_text[:, 0]
    return GapScores(
        missed=scores.missed.masked_fill(invalid, math.nan),
        least_aligned=scores.least_aligned.masked_fill(invalid, math.nan),
        mean=scores.mean.masked_fill(invalid, math.nan),
        paper=scores.paper.masked_fill(invalid, math.nan),
        calibrated=calibrated.masked_fill(invalid, math.nan),
        text_best=scores.text_best,
        image_best=scores.image_best,
        backend="torch",
        counts=counts,
        choices=choices,
    )


def _is_clear(best: Tensor, second: Tensor, margin: float, floors: Tensor | None) -> Tensor:
    clear = (best - second > margin) & best.isfinite()
    return clear if floors is None else clear & (best >= floors)


def _choose_on_every_axis(logits: Tensor, axes: Tensor, options: Options) -> Tensor:
    """`choose` for all axes at once: int32 [B, A, N] from logits [B, T, N] and axes [B, T]."""
    batch, texts, images = logits.shape
    index = axes[:, :, None].expand_as(logits)

    def highest(values: Tensor, empty: float) -> Tensor:
        start = values.new_full((batch, options.axis_count + 1, images), empty)
        return start.scatter_reduce_(1, index, values, "amax")

    # A NaN leads, as in `choose`, and so makes the image unclear.
    logits = logits.nan_to_num(math.inf, math.inf, -math.inf)
    rows = torch.arange(texts, dtype=torch.int32, device=logits.device)[:, None]
    best = highest(logits, -math.inf)
    leader = highest(torch.where(logits == best.gather(1, index), rows, -1), -1)
    second = highest(logits.masked_fill(rows == leader.gather(1, index), -math.inf), -math.inf)
    clear = _is_clear(best[:, :-1], second[:, :-1], options.margin, options.floors)
    return leader[:, :-1].masked_fill(~clear, -1)


def _lowest_diversity(counts: Tensor, axes: Tensor, axis_count: int) -> Tensor:
    """The chance that two counted images differ, on the axis where it is lowest; else NaN."""
    zeros = counts.new_zeros((len(counts), axis_count + 1))
    counted = zeros.scatter_add(1, axes, counts)
    alike = zeros.scatter_add(1, axes, counts * (counts - 1))
    pairs = counted * (counted - 1)
    lowest = ((pairs - alike).float() / pairs).masked_fill(pairs == 0, math.inf).amin(1)
    return lowest.masked_fill(lowest == math.inf, math.nan)


def _real_rows(similarity: Tensor, dim: int, count: Tensor | None) -> Tensor:
    """Which rows or columns are real. A count out of range leaves none."""
    size = similarity.shape[dim]
    if count is None:
        return similarity.new_ones((len(similarity), size), dtype=torch.bool)
    count = count[:, None].long()
    return (torch.arange(size, device=similarity.device) < count) & (count <= size)


def _percentile(values: Tensor, real: Tensor, percentile: float) -> Tensor:
    """Linear interpolation between the two nearest ranks, as in NumPy."""
    ordered = values.masked_fill(~real, math.inf).sort(1).values
    last = (real.sum(1, keepdim=True) - 1).clamp(min=0)
    position = last * (percentile / 100)
    rank = position.long()
    below, above = ordered.gather(1, rank), ordered.gather(1, torch.minimum(rank + 1, last))
    return (below + (position - rank) * (above - below))[:, 0]
