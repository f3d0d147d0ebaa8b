"""Chooses the device, and the dtype that suits it."""

import gc

import torch
from torch import Tensor

from biasaudit.base.errors import AuditError
from biasaudit.spec.section import Dtype


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def finite(embeddings: Tensor) -> Tensor:
    if not torch.isfinite(embeddings).all():
        raise AuditError("spec.embedder: it returned NaN or infinity; check its weights and dtype")
    return embeddings


def choose_dtype(wanted: Dtype, device: torch.device) -> torch.dtype:
    """Resolve `auto`. A GPU gets bfloat16 if it can, as float16 may overflow into black images."""
    if wanted != "auto":
        dtype: torch.dtype = getattr(torch, wanted)
        return dtype
    if device.type == "cpu":
        return torch.float32
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float16
    return torch.bfloat16


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the device ran out of memory. MPS says so only in its message."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error)
