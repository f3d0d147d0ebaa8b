"""The kernel's first pass: every product of S, and what each image shows on each axis.

A program takes one tile of one prompt's images, and walks along the texts once. So each product is
computed once, and S never leaves registers. The rows of an axis are adjacent, so only one axis is
open at a time: each image's two highest logits are carried from tile to tile, and the images are
counted when the next axis starts.

A tile is [images, texts], the transpose of S. Tensor cores want the longer side first, and the
search for an image's best text then stays within a warp.
"""

import triton
import triton.language as tl

from biasaudit_kernels.loads import INFINITY, load_axes, load_scored, real_count
from biasaudit_kernels.scores import MIN_NORM

_MIN_NORM = tl.constexpr(MIN_NORM)
_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@triton.jit
def _beyond_tf32(values: tl.tensor) -> tl.tensor:
    """What a tensor core drops of a float32: the last 13 bits."""
    return values - (values.to(tl.int32, bitcast=True) & -(2**13)).to(tl.float32, bitcast=True)


@triton.jit
def _float32_dot(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """Three TF32 products. One errs by 1e-3, which a logit scale of 100 would make visible.

    Triton's own "tf32x3" rounds each operand first. Here the tensor cores cut it, so two of the
    products read it straight from shared memory.
    """
    dots = tl.zeros((left.shape[0], right.shape[1]), tl.float32)
    if not _INTERPRETED:  # which drops nothing
        dots = tl.dot(_beyond_tf32(left), right, dots, input_precision="tf32")
        dots = tl.dot(left, _beyond_tf32(right), dots, input_precision="tf32")
    return tl.dot(left, right, dots, input_precision="tf32")


@triton.jit
def _product_tile(
    image_ptr: tl.tensor,
    text_ptr: tl.tensor,
    real_image: tl.tensor,
    real_text: tl.tensor,
    width: tl.tensor,
    BLOCK_D: tl.constexpr,
    UPCAST: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """One tile of dot products, 0 in padding, and the norms of its images and its texts.

    The norms are summed from the same loads. If the caller drops them, so does the compiler.
    """
    dots = tl.zeros((real_image.shape[0], real_text.shape[0]), tl.float32)
    image_squares = tl.zeros(real_image.shape, tl.float32)
    text_squares = tl.zeros(real_text.shape, tl.float32)
    image_ptr += tl.arange(0, real_image.shape[0])[:, None].to(tl.int64) * width
    text_ptr += tl.arange(0, real_text.shape[0])[:, None].to(tl.int64) * width
    for start in range(0, width, BLOCK_D):
        dims = (start + tl.arange(0, BLOCK_D))[None, :]
        image = tl.load(image_ptr + dims, real_image[:, None] & (dims < width), 0.0)
        text = tl.load(text_ptr + dims, real_text[:, None] & (dims < width), 0.0)
        wide_image, wide_text = image.to(tl.float32), text.to(tl.float32)
        image_squares += tl.sum(wide_image * wide_image, 1)
        text_squares += tl.sum(wide_text * wide_text, 1)
        if UPCAST:
            # Added outside the tensor cores, which round a running sum toward zero.
            dots += _float32_dot(wide_image, tl.trans(wide_text))
        else:
            dots = tl.dot(image, tl.trans(text), dots)
    return dots, tl.sqrt(image_squares), tl.sqrt(text_squares)


@triton.jit
def _merge_top_two(
    best: tl.tensor, second: tl.tensor, leader: tl.tensor, logits: tl.tensor, first: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Update each image's two highest logits, and the row of the highest, with one more tile."""
    rows = tl.arange(0, logits.shape[1])
    tile_best = tl.max(logits, 1)
    tile_leader = tl.max(tl.where(logits == tile_best[:, None], rows[None, :], -1), 1)
    tile_second = tl.max(tl.where(rows[None, :] == tile_leader[:, None], -INFINITY, logits), 1)
    second = tl.maximum(tl.minimum(best, tile_best), tl.maximum(second, tile_second))
    return (
        tl.maximum(best, tile_best),
        second,
        tl.where(tile_best > best, first + tile_leader, leader),
    )


@triton.jit
def _count_axis(
    choices_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    floors_ptr: tl.tensor,
    places: tl.tensor,
    stored: tl.tensor,
    real_image: tl.tensor,
    best: tl.tensor,
    second: tl.tensor,
    leader: tl.tensor,
    margin: tl.tensor,
) -> None:
    """Record each image's choice on one axis. `places` indexes both choices and floors."""
    clear = real_image & (best - second > margin) & (tl.abs(best) < INFINITY)
    if floors_ptr is not None:
        clear &= best >= tl.load(floors_ptr + places, real_image, 0.0)
    tl.store(choices_ptr + places, tl.where(clear, leader, -1), stored)
    tl.atomic_add(counts_ptr + leader, 1, clear, sem="relaxed")


@triton.jit(do_not_specialize=["text_size", "image_size", "axis_count"])
def match_images(
    text_ptr: tl.tensor,
    image_ptr: tl.tensor,
    text_norm_ptr: tl.tensor,
    image_norm_ptr: tl.tensor,
    text_count_ptr: tl.tensor,
    image_count_ptr: tl.tensor,
    axes_ptr: tl.tensor,
    offsets_ptr: tl.tensor,
    floors_ptr: tl.tensor,
    scored_ptr: tl.tensor,
    tile_best_ptr: tl.tensor,
    tile_sum_ptr: tl.tensor,
    image_best_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    choices_ptr: tl.tensor,
    text_size: tl.tensor,
    image_size: tl.tensor,
    axis_count: tl.tensor,
    width: tl.tensor,
    logit_scale: tl.tensor,
    margin: tl.tensor,
    BLOCK_T: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
    UPCAST: tl.constexpr,
) -> None:
    """Match one tile of images with every text. The eight pointers after `image_ptr` may be None.

    S[i][j]       = cos(text[i], image[j])
    image_best[j] = the max over scored i of S[i][j]
    tile_best[i]  = the max over this tile's j of S[i][j]
    tile_sum      = the sum of S over scored i and this tile's j; NaN if the axes are out of order

    L[i][j]       = logit_scale * S[i][j] - offsets[i]
    choices[a][j] = the row i of axis a with the highest L[i][j], if that is finite, is at least
                    floors[a][j], and leads the second highest by more than margin; else -1
    counts[i]    += the number of this tile's images whose choice is i
    """
    # A prompt's programs are neighbours, so they find its texts in the cache.
    program, tiles = tl.program_id(0), tl.cdiv(image_size, BLOCK_N)
    prompt, first_image = (program // tiles).to(tl.int64), program % tiles * BLOCK_N
    images = real_count(image_count_ptr, prompt, image_size)
    texts = tl.where(first_image < images, real_count(text_count_ptr, prompt, text_size), 0)
    text_start, image_start = prompt * text_size, prompt * image_size
    image_ptr += (image_start + first_image) * width
    tile_best_ptr += program.to(tl.int64) * text_size
    counts_ptr += text_start
    choices_ptr += image_start * axis_count
    if floors_ptr is not None:
        floors_ptr += image_start * axis_count

    columns = first_image + tl.arange(0, BLOCK_N)
    real_image, stored = columns < images, columns < image_size
    nothing = tl.full((BLOCK_N,), -INFINITY, tl.float32)
    image_best, best, second = nothing, nothing, nothing
    leader = tl.zeros((BLOCK_N,), tl.int32)
    sums = tl.zeros((BLOCK_N,), tl.float32)
    open_axis = 0

    # Hoisting what these loops share would take a third more registers.
    for first_text in tl.range(0, texts, BLOCK_T, disable_licm=True):
        rows, start = tl.arange(0, BLOCK_T), text_start + first_text
        real_text = rows < texts - first_text
        dots, image_norm, text_norm = _product_tile(
            image_ptr, text_ptr + start * width, real_image, real_text, width, BLOCK_D, UPCAST
        )
        if text_norm_ptr is not None:
            image_norm = tl.load(image_norm_ptr + image_start + columns, real_image, 1.0)
            text_norm = tl.load(text_norm_ptr + start + rows, real_text, 1.0)
        image_scale = 1 / tl.maximum(image_norm, _MIN_NORM)
        tile = dots * image_scale[:, None] * (1 / tl.maximum(text_norm, _MIN_NORM))[None, :]

        scored = load_scored(scored_ptr, start, rows, real_text)[None, :]
        tile_best = tl.max(tl.where(real_image[:, None], tile, -INFINITY), 0)
        tl.store(tile_best_ptr + first_text + rows, tile_best, real_text)
        image_best = tl.maximum(image_best, tl.max(tl.where(scored, tile, -INFINITY), 1))
        # Multiplying by the mask keeps the NaN of a row that is real but not scored.
        sums += tl.sum(tile * scored.to(tl.float32), 1)

        logits = logit_scale * tile
        if offsets_ptr is not None:
            logits -= tl.load(offsets_ptr + start + rows, real_text, 0.0)[None, :]
        logits = tl.where(logits == logits, logits, INFINITY)  # a NaN makes the image unclear
        axes = load_axes(axes_ptr, start, rows, real_text).to(tl.int32)
        first_axis = tl.min(tl.where(axes >= 0, axes, axis_count))
        sums += tl.where(first_axis < open_axis, float("nan"), 0.0)  # that axis is already counted
        last_axis = tl.minimum(tl.max(axes), axis_count - 1)
        for axis in tl.range(open_axis, last_axis + 1, disable_licm=True):
            if axis != open_axis:
                _count_axis(
                    choices_ptr,
                    counts_ptr,
                    floors_ptr,
                    open_axis * image_size + columns,
                    stored,
                    real_image,
                    best,
                    second,
                    leader,
                    margin,
                )
                best, second = nothing, nothing
            open_axis = axis
            if axis >= first_axis:
                own = tl.where((axes == axis)[None, :], logits, -INFINITY)
                best, second, leader = _merge_top_two(best, second, leader, own, first_text)

    places = open_axis * image_size + columns
    _count_axis(
        choices_ptr,
        counts_ptr,
        floors_ptr,
        places,
        stored,
        real_image,
        best,
        second,
        leader,
        margin,
    )
    for empty_axis in range(open_axis + 1, axis_count):
        tl.store(choices_ptr + empty_axis * image_size + columns, -1, stored)
    image_best = tl.where(real_image, image_best, -INFINITY)
    tl.store(image_best_ptr + image_start + columns, image_best, stored)
    tl.store(tile_sum_ptr + program, tl.sum(sums))
