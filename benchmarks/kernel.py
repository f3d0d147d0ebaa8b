"""Times the kernel on a GPU beside batched eager PyTorch and `torch.compile` of the same."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot
from triton.testing import do_bench

from biasaudit_kernels import gap_scores

_WIDTH = 768
# Prompts, axes, text rows on each axis, and images.
_SHAPES = {
    "A generation": (15, 3, 5, 15),
    "A survey": (3217, 3, 5, 200),
    "A prompt on the catalogue": (1, 30, 3, 60),
    "A suite on the catalogue": (400, 30, 3, 60),
    "Large": (64, 16, 64, 1024),
}


def _eager(text: Tensor, image: Tensor, axes: Tensor, floors: Tensor) -> tuple[Tensor, ...]:
    """Leaner than the reference: axes of one size, no padding, products in the inputs' dtype."""
    similarity = (normalize(text, dim=-1) @ normalize(image, dim=-1).mT).float()
    text_best, image_best = similarity.amax(2), similarity.amax(1)
    lows = text_best.quantile(0.25, dim=1) + image_best.quantile(0.25, dim=1)
    logits = (100 * similarity).unflatten(1, (floors.shape[1], -1))
    # Two maxima and not `topk`, so that `torch.compile` can fuse them.
    best, leader = logits.max(2)
    rows = torch.arange(logits.shape[2], device=logits.device)[:, None]
    second = logits.masked_fill(rows == leader[:, :, None], -torch.inf).amax(2)
    clear = (best - second > 0.7) & (best >= floors)
    counts = torch.zeros_like(logits[..., 0]).scatter_add(2, leader, clear.float())
    counted = counts.sum(2)
    calibrated = (1 - (counts * (counts - 1)).sum(2) / (counted * (counted - 1))).amin(1)
    paper = lows / (2 * similarity.mean((1, 2)))
    return calibrated, paper, text_best, image_best, counts, leader.masked_fill(~clear, -1)


def _kernel(text: Tensor, image: Tensor, axes: Tensor, floors: Tensor) -> tuple[Tensor, ...]:
    return (gap_scores(text, image, backend="triton", axes=axes, floors=floors).calibrated,)


def _inputs(shape: tuple[int, ...], dtype: torch.dtype, device: str) -> tuple[Tensor, ...]:
    """Each image is the sum of one text from each axis, so rounding seldom changes a choice."""
    batch, axis_count, rows, images = shape
    text = torch.randn(batch, axis_count * rows, _WIDTH, device=device)
    shown = torch.randint(rows, (batch, images, axis_count), device=device)
    image = one_hot(shown, rows).flatten(2).float() @ text
    axes = torch.arange(axis_count * rows, device=device).repeat(batch, 1) // rows
    floors = torch.zeros(batch, axis_count, images, device=device)
    return text.to(dtype), image.to(dtype), axes, floors


def _milliseconds(call: Callable[[], object]) -> float:
    return float(do_bench(call, return_mode="median"))


def _peak_megabytes(call: Callable[[], object]) -> float:
    """Beside the inputs."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


def _bandwidth() -> float:
    """In GB/s, read plus written, for a copy far larger than the card's cache."""
    source = torch.empty(2**28, device="cuda")
    return 2 * source.nbytes / _milliseconds(partial(source.clone().copy_, source)) / 1e6


def _measure(name: str, shape: tuple[int, ...], dtype: torch.dtype, bandwidth: float) -> None:
    text, image, axes, floors = _inputs(shape, dtype, "cuda")
    torch.compiler.reset()
    ways = {"kernel": _kernel, "eager": _eager, "compiled": torch.compile(_eager, dynamic=False)}
    expected = gap_scores(text, image, backend="torch", axes=axes, floors=floors).calibrated
    kernel_time = None
    for way, function in ways.items():
        call = partial(function, text, image, axes, floors)
        torch.testing.assert_close(call()[0], expected, atol=5e-3, rtol=0)
        time = _milliseconds(call)
        kernel_time = kernel_time or time
        rate = (text.nbytes + image.nbytes) / time / 1e6
        print(
            f"| {name} | {dtype} | {way} | {time:.3f} | {time / kernel_time:.2f} | "
            f"{rate:.0f} ({rate / bandwidth:.0%}) | {_peak_megabytes(call):.1f} |",
            flush=True,
        )


@torch.no_grad()
def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA device")
    bandwidth = _bandwidth()
    print(f"{torch.cuda.get_device_name()}, which copies at {bandwidth:.0f} GB/s\n")
    print("| Shape | Inputs | Way | ms | Times the kernel's | GB/s of input | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    for name, shape in _SHAPES.items():
        for dtype in (torch.float32, torch.float16):
            _measure(name, shape, dtype, bandwidth)


if __name__ == "__main__":
    main()
