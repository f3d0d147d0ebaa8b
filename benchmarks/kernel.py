"""Times the kernel on a GPU beside batched eager PyTorch and `torch.compile` of the same."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize
from triton.testing import do_bench

from biasaudit_kernels import gap_scores

_WIDTH = 768
_SHAPES = {"A generation": (15, 15, 15), "A survey": (3217, 15, 200), "Large": (64, 1024, 1024)}


def _eager(text: Tensor, image: Tensor) -> tuple[Tensor, ...]:
    """Leaner than the twin: no masks for ragged batches, and products in the inputs' own dtype."""
    similarity = (normalize(text, dim=-1) @ normalize(image, dim=-1).mT).float()
    text_best, image_best = similarity.amax(2), similarity.amax(1)
    lows = text_best.quantile(0.25, dim=1) + image_best.quantile(0.25, dim=1)
    profiles = 100 * (similarity - similarity.mean(1, keepdim=True))
    profiles = profiles - profiles.mean(2, keepdim=True)
    lengths, (_, texts, images) = profiles.square().sum(1, keepdim=True), similarity.shape
    squares = torch.baddbmm(lengths + lengths.mT, profiles.mT, profiles, alpha=-2).clamp(min=0)
    calibrated = -(squares / (-2 * texts)).expm1().sum((1, 2)) / (images * (images - 1))
    return calibrated, lows / (2 * similarity.mean((1, 2))), text_best, image_best


def _kernel(text: Tensor, image: Tensor) -> tuple[Tensor, ...]:
    return (gap_scores(text, image, backend="triton").calibrated,)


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


def _measure(name: str, shape: tuple[int, int, int], dtype: torch.dtype, bandwidth: float) -> None:
    batch, *sizes = shape
    text, image = (torch.randn(batch, n, _WIDTH, device="cuda") for n in sizes)
    # Alike, as real ones are, or every pair would be wholly unlike and any answer would pass.
    text, image = text.to(dtype), (image[:, :1] + image / 4).to(dtype)
    torch.compiler.reset()
    ways = {"kernel": _kernel, "eager": _eager, "compiled": torch.compile(_eager, dynamic=False)}
    expected, kernel_time = gap_scores(text, image, backend="torch").calibrated, None
    for way, function in ways.items():
        call = partial(function, text, image)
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
