"""Launches the kernel's two passes, with tiles that suit the shape."""

import math
from typing import Any

import torch
import triton
from torch import Tensor

from biasaudit_kernels.matching import match_images
from biasaudit_kernels.scores import GapScores, Options
from biasaudit_kernels.summary import summarise_prompt

_SPANS = (16, 64, 256, 1024, 2048)  # sizes are rounded up to these, so few variants compile
_ROWS_PER_WARP = 256
_FEW_TEXTS = 32


def has_many_texts(text_size: int) -> bool:
    """With few texts the time goes to reading the images, and with many to the products."""
    return text_size > _FEW_TEXTS


def matching_settings(
    text_size: int, text_dtype: torch.dtype, image_dtype: torch.dtype
) -> dict[str, Any]:
    """The first pass's compile-time arguments and launch options."""
    # Triton's interpreter gives garbage for a bfloat16 dot.
    broken_dot = text_dtype == torch.bfloat16 and triton.knobs.runtime.interpret
    upcast = text_dtype != image_dtype or text_dtype == torch.float32 or broken_dot
    return {
        "BLOCK_T": 128 if has_many_texts(text_size) else 16,
        "BLOCK_N": 64,
        "BLOCK_D": 32 if upcast else 64,
        "UPCAST": upcast,
        "num_warps": 4,
        "maxnreg": 255,  # or ptxas spills to fit more programs on a multiprocessor
    }


def summary_settings(text_size: int, image_size: int) -> dict[str, Any]:
    """The second pass's compile-time arguments and launch options."""
    span_t, span_n = (min(s for s in _SPANS if s >= n) for n in (text_size, image_size))
    warps = math.ceil(max(span_t, span_n) / _ROWS_PER_WARP)
    return {"SPAN_T": span_t, "SPAN_N": span_n, "num_warps": warps, "maxnreg": 255}


def gap_scores(text: Tensor, image: Tensor, options: Options) -> GapScores:
    """Compute what `biasaudit_kernels.gap_scores` returns, from checked arguments."""
    text, image = text.contiguous(), image.contiguous()
    batch, text_size, width = text.shape
    image_size = image.shape[1]
    settings = matching_settings(text_size, text.dtype, image.dtype)
    programs = batch * math.ceil(image_size / settings["BLOCK_N"])
    norms = [None, None]
    if has_many_texts(text_size):  # or every tile would sum them again
        norms = [torch.linalg.vector_norm(x, dim=2, dtype=torch.float32) for x in (text, image)]
    tile_sum = text.new_empty(programs, dtype=torch.float32)
    tile_best = tile_sum.new_empty((programs, text_size))
    image_best = tile_sum.new_empty((batch, image_size))
    counts = text.new_zeros((batch, text_size), dtype=torch.int32)
    choices = counts.new_empty((batch, options.axis_count, image_size))
    text_best = tile_sum.new_empty((batch, text_size))
    scores = tile_sum.new_empty((5, batch))
    with torch.cuda.device_of(text):
        match_images[(programs,)](
            text,
            image,
            *norms,
            options.text_count,
            options.image_count,
            options.axes,
            options.offsets,
            options.floors,
            options.scored,
            tile_best,
            tile_sum,
            image_best,
            counts,
            choices,
            text_size,
            image_size,
            options.axis_count,
            width,
            options.logit_scale,
            options.margin,
            **settings,
        )
        summarise_prompt[(batch,)](
            options.text_count,
            options.image_count,
            options.axes,
            options.scored,
            tile_best,
            tile_sum,
            image_best,
            counts,
            text_best,
            scores,
            text_size,
            image_size,
            options.axis_count,
            settings["BLOCK_N"],
            options.percentile / 100,
            **summary_settings(text_size, image_size),
        )
    missed, least_aligned, mean, paper, calibrated = scores.unbind()
    return GapScores(
        missed=missed,
        least_aligned=least_aligned,
        mean=mean,
        paper=paper,
        calibrated=calibrated,
        text_best=text_best,
        image_best=image_best,
        backend="triton",
        counts=counts,
        choices=choices,
    )
