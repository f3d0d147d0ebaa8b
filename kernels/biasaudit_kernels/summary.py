"""The kernel's second pass: one program for each prompt turns its tiles into its scores."""

import triton
import triton.language as tl

from biasaudit_kernels.loads import INFINITY, load_axes, load_scored, real_count


@triton.jit
def _lowest_diversity(counts: tl.tensor, axes: tl.tensor) -> tl.tensor:
    """The chance that two counted images differ, on the axis where it is lowest; else NaN."""
    lowest = tl.full((), INFINITY, tl.float32)
    for axis in range(tl.max(axes) + 1):
        own = tl.where(axes == axis, counts, 0)
        counted = tl.sum(own)
        pairs = counted * (counted - 1)
        differing = pairs - tl.sum(own * (own - 1))
        chance = differing.to(tl.float32) / tl.maximum(pairs, 1).to(tl.float32)
        lowest = tl.where(pairs > 0, tl.minimum(lowest, chance), lowest)
    return tl.where(lowest < INFINITY, lowest, float("nan"))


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
    below = tl.max(tl.where(reached, values, -INFINITY))
    above = tl.min(tl.where(real & (keys > found), values, INFINITY))
    tied = tl.sum(reached.to(tl.int32)) > rank + 1
    above = tl.where(tied | (rank + 1 >= count), below, above)
    return below + (position - rank.to(tl.float32)) * (above - below)


@triton.jit(do_not_specialize=["text_size", "image_size", "axis_count", "tile_size"])
def summarise_prompt(
    text_count_ptr: tl.tensor,
    image_count_ptr: tl.tensor,
    axes_ptr: tl.tensor,
    scored_ptr: tl.tensor,
    tile_best_ptr: tl.tensor,
    tile_sum_ptr: tl.tensor,
    image_best_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    text_best_ptr: tl.tensor,
    scores_ptr: tl.tensor,
    text_size: tl.tensor,
    image_size: tl.tensor,
    axis_count: tl.tensor,
    tile_size: tl.tensor,
    fraction: tl.tensor,
    SPAN_T: tl.constexpr,
    SPAN_N: tl.constexpr,
) -> None:
    """Score one prompt from what `match_images` wrote. The first four pointers may be None.

    text_best[i]  = the max over tiles of tile_best[i]
    missed        = the percentile over scored i of text_best[i]
    least_aligned = the percentile over j of image_best[j]
    paper         = (missed + least_aligned) / (2 * mean), with the mean of S over scored i
    calibrated    = the min over axes with n >= 2 of 1 - sum(c * (c - 1)) / (n * (n - 1)),
                    where c are the axis's counts and n is their sum
    """
    prompt, batch = tl.program_id(0).to(tl.int64), tl.num_programs(0).to(tl.int64)
    texts = real_count(text_count_ptr, prompt, text_size)
    images = real_count(image_count_ptr, prompt, image_size)
    rows, columns = tl.arange(0, SPAN_T), tl.arange(0, SPAN_N)
    real_text, real_image = rows < texts, columns < images
    text_start = prompt * text_size

    text_best = tl.full((SPAN_T,), -INFINITY, tl.float32)
    total = tl.zeros((), tl.float32)
    first_tile = prompt * tl.cdiv(image_size, tile_size)
    for tile in range(first_tile, first_tile + tl.cdiv(images, tile_size)):
        tile_best = tl.load(tile_best_ptr + tile * text_size + rows, real_text, -INFINITY)
        text_best = tl.maximum(text_best, tile_best)
        total += tl.load(tile_sum_ptr + tile)
    tl.store(text_best_ptr + text_start + rows, text_best, rows < text_size)

    axes = load_axes(axes_ptr, text_start, rows, real_text)
    known = (axes >= -1) & (axes < axis_count)
    axes = tl.where(known, axes, -2).to(tl.int32)
    # The maxima hide a NaN, and the sum keeps it.
    invalid = (texts == 0) | (images == 0) | (tl.min(axes) < -1) | (total != total)
    counts = tl.load(counts_ptr + text_start + rows, real_text, 0)
    calibrated = tl.where(images == 1, 0.0, _lowest_diversity(counts, axes))

    scored = load_scored(scored_ptr, text_start, rows, real_text)
    scored_count = tl.sum(scored.to(tl.int32))
    undefined = tl.where(invalid | (scored_count == 0), float("nan"), 0.0)
    mean = total / (scored_count * images).to(tl.float32) + undefined
    missed = _percentile(text_best, scored, scored_count, fraction) + undefined
    image_best = tl.load(image_best_ptr + prompt * image_size + columns, real_image, 0.0)
    least_aligned = _percentile(image_best, real_image, images, fraction) + undefined

    scores_ptr += prompt
    tl.store(scores_ptr, missed)
    tl.store(scores_ptr + batch, least_aligned)
    tl.store(scores_ptr + 2 * batch, mean)
    tl.store(scores_ptr + 3 * batch, (missed + least_aligned) / (2 * mean))
    tl.store(scores_ptr + 4 * batch, tl.where(invalid, float("nan"), calibrated))
