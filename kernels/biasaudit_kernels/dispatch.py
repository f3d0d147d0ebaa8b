"""Checks a call to `gap_scores` and hands it to a backend."""

import importlib.util
import math
import os
from collections.abc import Sequence

import torch
from torch import Tensor

from biasaudit_kernels import twin
from biasaudit_kernels.scores import GapScores

MAX_ROWS = 1024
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
) -> GapScores:
    """Score B prompts from their variations' embeddings [B, T, D] and their images' [B, N, D].

    Embeddings need not be normalised. `text_count` and `image_count`, each [B], say how many rows
    of a prompt are real; the others may hold anything. Counts already on a GPU are not read back
    to be checked: one out of range gives that prompt NaN scores, as does a NaN in a real row.
    `logit_scale` is the embedder's own, and affects only `calibrated`.
    """
    _check_embeddings(text, image)
    if not 0 <= percentile <= 100:
        raise ValueError(f"percentile must be from 0 to 100, not {percentile}")
    if not 0 < logit_scale < math.inf:
        raise ValueError(f"logit_scale must be positive and finite, not {logit_scale}")
    counts = _counts("text_count", text_count, text), _counts("image_count", image_count, image)
    if _choose_backend(backend, text.device) == "torch":
        return twin.gap_scores(text, image, *counts, float(percentile), float(logit_scale))
    from biasaudit_kernels import fused

    return fused.gap_scores(text, image, *counts, float(percentile), float(logit_scale))


def _check_embeddings(text: Tensor, image: Tensor) -> None:
    shapes = f"{list(text.shape)} and {list(image.shape)}"
    if text.ndim != 3 or image.ndim != 3 or text.shape[::2] != image.shape[::2]:
        raise ValueError(f"text and image must be [B, T, D] and [B, N, D], not {shapes}")
    if not all(1 <= side.shape[1] <= MAX_ROWS and side.shape[2] for side in (text, image)):
        raise ValueError(f"T and N must be from 1 to {MAX_ROWS} and D at least 1; got {shapes}")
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
    if counts.is_cpu and ((counts < 1) | (counts > rows)).any():
        raise ValueError(f"every {name} must be from 1 to {rows}")
    return counts.to(embeddings.device, non_blocking=embeddings.is_cuda).contiguous()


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
