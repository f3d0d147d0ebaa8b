"""The scores in one Triton launch. Each program takes one prompt, and S never leaves registers."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from biasaudit_kernels.scores import MIN_NORM, GapScores

_MIN_NORM = tl.constexpr(MIN_NORM)
_INFINITY = tl.constexpr(float("inf"))
_SPANS = (16, 64, 256, 1024)  # a size is rounded up to one of these; tl.dot needs 16
_MAX_TILE = 64


@triton.jit
def _cosine_tile(
    text_rows: tl.tensor,
    image_rows: tl.tensor,
    real_text: tl.tensor,
    real_image: tl.tensor,
    width: tl.tensor,
    BLOCK_D: tl.constexpr,
    UPCAST: tl.constexpr,
) -> tl.tensor:
    """One tile of S, -inf in padding. Norms are summed from the same loads as the products."""
    dots = tl.zeros((text_rows.shape[0], image_rows.shape[0]), tl.float32)
    text_squares = tl.zeros(text_rows.shape, tl.float32)
    image_squares = tl.zeros(image_rows.shape, tl.float32)
    for start in range(0, width, BLOCK_D):
        dims = (start + tl.arange(0, BLOCK_D))[None, :]
        text = tl.load(text_rows[:, None] + dims, real_text[:, None] & (dims < width), 0.0)
        image = tl.load(image_rows[:, None] + dims, real_image[:, None] & (dims < width), 0.0)
        wide_text, wide_image = text.to(tl.float32), image.to(tl.float32)
        text_squares += tl.sum(wide_text * wide_text, 1)
        image_squares += tl.sum(wide_image * wide_image, 1)
        if UPCAST:
            # Plain TF32 errs by 1e-3, which a logit scale of 100 would make visible.
            dots = tl.dot(wide_text, tl.trans(wide_image), dots, input_precision="tf32x3")
        else:
            dots = tl.dot(text, tl.trans(image), dots)
    text_scale = 1 / tl.maximum(tl.sqrt(text_squares), _MIN_NORM)
    image_scale = 1 / tl.maximum(tl.sqrt(image_squares), _MIN_NORM)
    cosines = dots * text_scale[:, None] * image_scale[None, :]
    return tl.where(real_text[:, None] & real_image[None, :], cosines, -_INFINITY)


@triton.jit
def _profiles(tile: tl.tensor, column_mean: tl.tensor, logit_scale: tl.tensor) -> tl.tensor:
    """Each image's logits less their mean, and 0 in padding."""
    return tl.where(tile == -_INFINITY, 0.0, logit_scale * (tile - column_mean[None, :]))


@triton.jit
def _percentile(
    values: tl.tensor, real: tl.tensor, count: tl.tensor, fraction: tl.tensor
) -> tl.tensor:
    """NumPy's linear percentile of the real `values`, by radix selection: exact under ties."""
    position = (count - 1).to(tl.float32) * fraction
    rank = position.to(tl.int32)
    bits = values.to(tl.int32, bitcast=True)
    keys = tl.where(bits < 0, ~bits, bits | -0x80000000).to(tl.uint32, bitcast=True)  # float order
    found = tl.zeros((), tl.uint32)
    bit = tl.full((), 0x80000000, tl.uint32)
    for _ in range(32):
        fewer = tl.sum((real & (keys < (found | bit))).to(tl.int32))
        found = tl.where(fewer <= rank, found | bit, found)
        bit >>= 1
    reached = real & (keys <= found)
    below = tl.max(tl.where(reached, values, -_INFINITY))
    above = tl.min(tl.where(real & (keys > found), values, _INFINITY))
    tied = tl.sum(reached.to(tl.int32)) > rank + 1
    above = tl.where(tied | (rank + 1 >= count), below, above)
    return below + (position - rank.to(tl.float32)) * (above - below)


@triton.jit
def _real_count(counts: tl.tensor, prompt: tl.tensor, size: tl.tensor) -> tl.tensor:
    """A count out of range becomes 0, so nothing is read and the scores come out NaN."""
    if counts is None:
        count = size
    else:
        given = tl.load(counts + prompt)
        count = tl.where((given > 0) & (given <= size), given, 0).to(tl.int32)
    return count


@triton.jit(do_not_specialize=["batch", "text_size", "image_size"])
def gap_scores_kernel(
    text: tl.tensor,
    image: tl.tensor,
    text_count: tl.tensor,
    image_count: tl.tensor,
    scores: tl.tensor,
    text_best: tl.tensor,
    image_best: tl.tensor,
    batch: tl.tensor,
    text_size: tl.tensor,
    image_size: tl.tensor,
    width: tl.tensor,
    fraction: tl.tensor,
    logit_scale: tl.tensor,
    BLOCK_T: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
    TILES_T: tl.constexpr,
    TILES_N: tl.constexpr,
    UPCAST: tl.constexpr,
) -> None:
    prompt = tl.program_id(0).to(tl.int64)
    texts = _real_count(text_count, prompt, text_size)
    images = _real_count(image_count, prompt, image_size)
    text += prompt * text_size * width
    image += prompt * image_size * width

    # What is known of each row and column stays in registers, one tile to a line.
    text_tile = tl.arange(0, TILES_T)[:, None]
    image_tile = tl.arange(0, TILES_N)[:, None]
    row_max = tl.full((TILES_T, BLOCK_T), -_INFINITY, tl.float32)
    column_max = tl.full((TILES_N, BLOCK_N), -_INFINITY, tl.float32)
    column_means = tl.zeros((TILES_N, BLOCK_N), tl.float32)
    unlike_sum = tl.zeros((BLOCK_N,), tl.float32)
    per_text = 1 / texts.to(tl.float32)
    # With few variations, S is small enough to keep, and each embedding is read from memory once.
    KEEP: tl.constexpr = BLOCK_T == 16 and TILES_N <= 4
    one_back = tl.zeros((BLOCK_T, BLOCK_N), tl.float32)
    two_back, three_back = one_back, one_back

    for n in range(tl.cdiv(images, BLOCK_N)):
        columns = n * BLOCK_N + tl.arange(0, BLOCK_N)
        real_image = columns < images
        image_rows = image + columns.to(tl.int64) * width

        # First sweep: the maxima, and each column's mean.
        peak = tl.full((BLOCK_N,), -_INFINITY, tl.float32)
        column_mean = tl.zeros((BLOCK_N,), tl.float32)
        tile = tl.zeros((BLOCK_T, BLOCK_N), tl.float32)
        for t in range(tl.cdiv(texts, BLOCK_T)):
            rows = t * BLOCK_T + tl.arange(0, BLOCK_T)
            text_rows = text + rows.to(tl.int64) * width
            tile = _cosine_tile(
                text_rows, image_rows, rows < texts, real_image, width, BLOCK_D, UPCAST
            )
            row_max = tl.where(
                text_tile == t, tl.maximum(row_max, tl.max(tile, 1)[None, :]), row_max
            )
            column_mean += tl.sum(tl.where(tile == -_INFINITY, 0.0, tile), 0) * per_text
            peak = tl.maximum(peak, tl.max(tile, 0))
        column_max = tl.where(image_tile == n, peak[None, :], column_max)
        column_means = tl.where(image_tile == n, column_mean[None, :], column_means)

        # Second sweep: the distance from each of these images to each earlier one. Tiles that
        # are no longer at hand are recomputed.
        for m in range(n + 1):
            earlier = m * BLOCK_N + tl.arange(0, BLOCK_N)
            earlier_rows = image + earlier.to(tl.int64) * width
            earlier_mean = tl.sum(tl.where(image_tile == m, column_means, 0.0), 0)
            squares = tl.zeros((BLOCK_N, BLOCK_N), tl.float32)
            for t in range(tl.cdiv(texts, BLOCK_T)):
                rows = t * BLOCK_T + tl.arange(0, BLOCK_T)
                text_rows = text + rows.to(tl.int64) * width
                if TILES_T > 1:
                    tile = _cosine_tile(
                        text_rows, image_rows, rows < texts, real_image, width, BLOCK_D, UPCAST
                    )
                other = tile
                if TILES_N > 1 and KEEP:
                    other = tl.where(m == n - 1, one_back, other)
                    other = tl.where(m == n - 2, two_back, other)
                    other = tl.where(m == n - 3, three_back, other)
                elif TILES_N > 1:
                    other = _cosine_tile(
                        text_rows,
                        earlier_rows,
                        rows < texts,
                        earlier < images,
                        width,
                        BLOCK_D,
                        UPCAST,
                    )
                these = _profiles(tile, column_mean, logit_scale)
                those = _profiles(other, earlier_mean, logit_scale)
                # No distance changes, but alike images get small squares, which cancel exactly.
                centre = tl.sum(these, 1)[:, None] / tl.sum(real_image.to(tl.float32))
                these -= centre
                those -= centre
                squares += tl.sum(these * these, 0)[:, None] + tl.sum(those * those, 0)[None, :]
                squares = tl.dot(tl.trans(these), -2 * those, squares, input_precision="tf32x3")
            unlike = 1 - tl.exp(-0.5 * per_text * tl.maximum(squares, 0.0))
            pairs = real_image[:, None] & (earlier[None, :] < columns[:, None])
            unlike_sum += tl.sum(tl.where(pairs, unlike, 0.0), 1)
        if KEEP:
            three_back, two_back, one_back = two_back, one_back, tile

    all_rows = text_tile * BLOCK_T + tl.arange(0, BLOCK_T)[None, :]
    all_columns = image_tile * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    tl.store(text_best + prompt * text_size + all_rows, row_max, all_rows < text_size)
    tl.store(image_best + prompt * image_size + all_columns, column_max, all_columns < image_size)

    mean = tl.sum(column_means) / tl.where(texts > 0, images, 0).to(tl.float32)
    invalid = 0 * mean  # NaN if any cosine is; maxima alone would hide it
    missed = _percentile(row_max, all_rows < texts, texts, fraction) + invalid
    least_aligned = _percentile(column_max, all_columns < images, images, fraction) + invalid
    pair_count = tl.maximum(images * (images - 1) // 2, 1).to(tl.float32)
    calibrated = tl.sum(unlike_sum) / pair_count + invalid

    scores += prompt
    tl.store(scores, missed)
    tl.store(scores + batch, least_aligned)
    tl.store(scores + 2 * batch, mean)
    tl.store(scores + 3 * batch, (missed + least_aligned) / (2 * mean))
    tl.store(scores + 4 * batch, calibrated)


def launch_constants(
    text_size: int, image_size: int, text_dtype: torch.dtype, image_dtype: torch.dtype
) -> dict[str, Any]:
    """The kernel's compile-time arguments. Sizes go by powers of four, so few variants compile."""
    text_span, image_span = (min(s for s in _SPANS if s >= n) for n in (text_size, image_size))
    block_t, block_n = min(text_span, _MAX_TILE), min(image_span, _MAX_TILE)
    # Triton's interpreter gives garbage for a bfloat16 dot.
    broken_dot = text_dtype == torch.bfloat16 and triton.knobs.runtime.interpret
    upcast = text_dtype != image_dtype or text_dtype == torch.float32 or broken_dot
    return {
        "BLOCK_T": block_t,
        "BLOCK_N": block_n,
        "BLOCK_D": 32 if upcast else 64,
        "TILES_T": text_span // block_t,
        "TILES_N": image_span // block_n,
        "UPCAST": upcast,
    }


def launch_options(constants: dict[str, Any]) -> dict[str, int]:
    """A full tile needs eight warps' registers."""
    return {"num_warps": 8 if constants["BLOCK_T"] == _MAX_TILE else 4}


def gap_scores(
    text: Tensor,
    image: Tensor,
    text_count: Tensor | None,
    image_count: Tensor | None,
    percentile: float,
    logit_scale: float,
) -> GapScores:
    batch, text_size, width = text.shape
    image_size = image.shape[1]
    scores = text.new_empty((5, batch), dtype=torch.float32)
    text_best = scores.new_empty((batch, text_size))
    image_best = scores.new_empty((batch, image_size))
    constants = launch_constants(text_size, image_size, text.dtype, image.dtype)
    with torch.cuda.device_of(text):
        gap_scores_kernel[(batch,)](
            text.contiguous(),
            image.contiguous(),
            text_count,
            image_count,
            scores,
            text_best,
            image_best,
            batch,
            text_size,
            image_size,
            width,
            percentile / 100,
            logit_scale,
            **constants,
            **launch_options(constants),
        )
    missed, least_aligned, mean, paper, calibrated = scores
    return GapScores(
        missed, least_aligned, mean, paper, calibrated, text_best, image_best, "triton"
    )
