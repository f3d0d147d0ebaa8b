"""Checks a call to `gap_scores` and hands it to a backend.

Values are checked only where they are on the CPU, because reading a GPU tensor waits for the GPU.
"""

import importlib.util
import math
import os
from collections.abc import Sequence

import torch
from torch import Tensor

from biasaudit_kernels import reference
from biasaudit_kernels.scores import GapScores, Options

MAX_TEXTS = 2048
MAX_IMAGES = 1024
MAX_AXES = 64
_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


@torch.no_grad()
def gap_scores(
    text: Tensor,
    image: Tensor,
    text_count: Tensor | Sequence[int] | None = None,
    image_count: Tensor | Sequence[int] | None = None,
    percentile: float = 25.0,
    backend: str = "auto",
    *,
    logit_scale: float = 100.0,
    axes: Tensor | Sequence[Sequence[int]] | None = None,
    offsets: Tensor | Sequence[Sequence[float]] | None = None,
    floors: Tensor | Sequence[Sequence[Sequence[float]]] | None = None,
    margin: float = 0.7,
    scored: Tensor | Sequence[Sequence[bool]] | None = None,
) -> GapScores:
    """Score B prompts from their texts' embeddings [B, T, D] and their images' [B, N, D].

    With S the cosines, L[i][j] = logit_scale * S[i][j] - offsets[i]. On each axis, an image goes
    to the row with the highest L if that is finite, is at least the floor, and leads the axis's
    second row by more than `margin`. Otherwise the image is unclear on that axis.

    text_count, image_count: [B], how many rows are real. The others may hold anything.
    logit_scale: the embedder's own. It does not affect the percentile scores.
    axes:        [B, T], each row's axis, or -1 for none. The rows of one axis are adjacent, and
                 the axes are in rising order. By default all real rows are one axis.
    offsets:     [B, T], in logits; 0 by default. A row with +inf gets no image.
    floors:      [B, A, N], in logits; -inf by default.
    scored:      [B, T], which rows enter the percentile scores and `image_best`; by default all.

    Embeddings need not be normalised. Counts and axes already on a GPU are not read back to be
    checked: one out of range gives that prompt NaN scores, as does a NaN in a real row.
    """
    _check_embeddings(text, image)
    if not 0 <= percentile <= 100:
        raise ValueError(f"percentile must be from 0 to 100, not {percentile}")
    if not 0 < logit_scale < math.inf:
        raise ValueError(f"logit_scale must be positive and finite, not {logit_scale}")
    if not 0 <= margin < math.inf:
        raise ValueError(f"margin must be at least 0 and finite, not {margin}")
    text_count = _counts("text_count", text_count, text)
    axes = _per_row("axes", axes, text, "integers")
    floors = _floors(floors, image)

    def on_device(tensor: Tensor | None, dtype: torch.dtype | None = None) -> Tensor | None:
        if tensor is None:
            return None
        return tensor.to(text.device, dtype, non_blocking=text.is_cuda).contiguous()

    options = Options(
        percentile=float(percentile),
        logit_scale=float(logit_scale),
        margin=float(margin),
        axis_count=_axis_count(axes, text_count, floors),
        text_count=on_device(text_count),
        image_count=on_device(_counts("image_count", image_count, image)),
        axes=on_device(axes),
        offsets=on_device(_per_row("offsets", offsets, text, "numbers"), torch.float32),
        floors=on_device(floors, torch.float32),
        scored=on_device(_per_row("scored", scored, text, "booleans")),
    )
    if _choose_backend(backend, text.device) == "torch":
        return reference.gap_scores(text, image, options)
    from biasaudit_kernels import fused

    return fused.gap_scores(text, image, options)


def _check_embeddings(text: Tensor, image: Tensor) -> None:
    shapes = f"{list(text.shape)} and {list(image.shape)}"
    if text.ndim != 3 or image.ndim != 3 or text.shape[::2] != image.shape[::2]:
        raise ValueError(f"text and image must be [B, T, D] and [B, N, D], not {shapes}")
    if not (1 <= text.shape[1] <= MAX_TEXTS and 1 <= image.shape[1] <= MAX_IMAGES):
        raise ValueError(
            f"T must be from 1 to {MAX_TEXTS} and N from 1 to {MAX_IMAGES}; got {shapes}"
        )
    if not text.shape[2]:
        raise ValueError(f"D must be at least 1; got {shapes}")
    if text.dtype not in _DTYPES or image.dtype not in _DTYPES:
        dtypes = f"{text.dtype} and {image.dtype}"
        raise ValueError(f"embeddings must be float32, float16 or bfloat16, not {dtypes}")
    if text.device != image.device:
        raise ValueError(f"text is on {text.device} and image on {image.device}; use one device")


def _counts(name: str, given: Tensor | Sequence[int] | None, embeddings: Tensor) -> Tensor | None:
    if given is None:
        return None
    batch, rows, _ = embeddings.shape
    counts = torch.as_tensor(given)
    if counts.shape != (batch,) or (batch and counts.is_floating_point()):
        raise ValueError(f"{name} must hold {batch} integers, one per prompt")
    if counts.is_cpu and ((counts < 1) | (counts.long() > rows)).any():
        raise ValueError(f"every {name} must be from 1 to {rows}")
    return counts


def _per_row(name: str, given: object, text: Tensor, kind: str) -> Tensor | None:
    """Check that an argument is [B, T] and holds "booleans", "integers" or any "numbers"."""
    if given is None:
        return None
    values = torch.as_tensor(given)
    if values.shape != text.shape[:2]:
        shapes = f"{list(text.shape[:2])}, not {list(values.shape)}"
        raise ValueError(f"{name} must be [B, T], which is {shapes}")
    is_boolean = values.dtype == torch.bool
    if is_boolean != (kind == "booleans") or (kind == "integers" and values.is_floating_point()):
        raise ValueError(f"{name} must hold {kind}, not {values.dtype}")
    return values


def _floors(given: object, image: Tensor) -> Tensor | None:
    if given is None:
        return None
    floors = torch.as_tensor(given)
    batch, images, _ = image.shape
    if floors.ndim != 3 or floors.shape[::2] != (batch, images):
        shapes = f"[{batch}, A, {images}], not {list(floors.shape)}"
        raise ValueError(f"floors must be [B, A, N], which is {shapes}")
    if not 1 <= floors.shape[1] <= MAX_AXES:
        raise ValueError(f"floors must have from 1 to {MAX_AXES} axes, not {floors.shape[1]}")
    return floors


def _axis_count(axes: Tensor | None, text_count: Tensor | None, floors: Tensor | None) -> int:
    """Return A, and check the axes of the real rows if they can be read."""
    limit = MAX_AXES if floors is None else floors.shape[1]
    if axes is not None and not axes.is_cpu:
        return limit
    highest = 0
    if axes is not None and axes.numel():
        axes = axes.long()
        if text_count is None:
            _check_axes(axes, limit)
        elif text_count.is_cpu:
            axes = axes.masked_fill(torch.arange(axes.shape[1]) >= text_count[:, None], -1)
            _check_axes(axes, limit)
        highest = int(axes.max().clamp(0, limit - 1))
    return highest + 1 if floors is None else limit


def _check_axes(axes: Tensor, limit: int) -> None:
    if ((axes < -1) | (axes >= limit)).any():
        raise ValueError(
            f"axes must be from -1 to {limit - 1}: floors sets the number of axes, "
            f"which is at most {MAX_AXES}"
        )
    starts_axis = (axes[:, 1:] >= 0) & (axes[:, 1:] != axes[:, :-1])
    if (starts_axis & (axes[:, 1:] <= axes.cummax(1).values[:, :-1])).any():
        raise ValueError("axes must be in rising order, with the rows of each axis adjacent")


def _choose_backend(backend: str, device: torch.device) -> str:
    if backend not in ("auto", "triton", "torch"):
        raise ValueError(f'backend must be "auto", "triton" or "torch", not {backend!r}')
    if backend == "torch":
        return backend
    installed = importlib.util.find_spec("triton") is not None
    supported = (
        device.type == "cuda"
        and torch.version.hip is None
        and torch.cuda.get_device_capability(device) >= (8, 0)
    )
    if backend == "auto":
        return "triton" if installed and supported else "torch"
    if not installed:
        raise ValueError('backend "triton" needs the triton package, which exists only for Linux')
    if not supported and os.environ.get("TRITON_INTERPRET") != "1":
        raise ValueError(
            'backend "triton" needs tensors on an NVIDIA GPU of compute capability 8.0 or later '
            f'(or TRITON_INTERPRET=1), and these are on {device}; use backend "auto"'
        )
    return backend
