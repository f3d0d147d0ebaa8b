"""How both of the kernel's passes read the optional inputs. A pointer that is None is left out."""

import triton
import triton.language as tl

INFINITY = tl.constexpr(float("inf"))


@triton.jit
def real_count(count_ptr: tl.tensor, prompt: tl.tensor, size: tl.tensor) -> tl.tensor:
    """A prompt's real rows. A count out of range becomes 0, so that the scores come out NaN."""
    if count_ptr is None:
        count = size
    else:
        given = tl.load(count_ptr + prompt)
        count = tl.where((given > 0) & (given <= size), given, 0).to(tl.int32)
    return count


@triton.jit
def load_axes(axes_ptr: tl.tensor, start: tl.tensor, rows: tl.tensor, real: tl.tensor) -> tl.tensor:
    """Each row's axis as it was given, and -1 in padding."""
    if axes_ptr is None:
        axes = tl.zeros(rows.shape, tl.int64)
    else:
        axes = tl.load(axes_ptr + start + rows, real, 0).to(tl.int64)
    return tl.where(real, axes, -1)


@triton.jit
def load_scored(
    scored_ptr: tl.tensor, start: tl.tensor, rows: tl.tensor, real: tl.tensor
) -> tl.tensor:
    """Which rows are real and enter the percentile scores."""
    if scored_ptr is not None:
        real &= tl.load(scored_ptr + start + rows, real, 0) != 0
    return real
