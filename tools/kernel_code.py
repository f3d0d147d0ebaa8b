"""Compiles the kernel for real GPUs, with none present, and reads the machine code."""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from tempfile import NamedTemporaryFile
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget

from biasaudit_kernels.fused import gap_scores_kernel, launch_constants, launch_options

_TYPES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
_SHAPES = ((15, 15), (15, 200), (1024, 1024))


def _compile(capability: int, dtype: torch.dtype, sizes: tuple[int, int]) -> Any:
    constants = launch_constants(*sizes, dtype, dtype)
    options = launch_options(constants)
    if dtype == torch.float16:  # the others are ragged
        constants |= {"text_count": None, "image_count": None}
    signature = {
        **dict.fromkeys(["text", "image"], f"*{_TYPES[dtype]}"),
        **dict.fromkeys(["text_count", "image_count"], "*i64"),
        **dict.fromkeys(["scores", "text_best", "image_best"], "*fp32"),
        **dict.fromkeys(["batch", "text_size", "image_size", "width"], "i32"),
        **dict.fromkeys(["fraction", "logit_scale"], "fp32"),
        **dict.fromkeys(constants, "constexpr"),
    }
    # As at run time, for aligned tensors whose width is a multiple of 16.
    aligned = [gap_scores_kernel.arg_names.index(arg) for arg in ("text", "image", "width")]
    attributes = {(index,): [["tt.divisibility", 16]] for index in aligned}
    source = triton.compiler.ASTSource(gap_scores_kernel, signature, constants, attributes)
    return triton.compile(source, GPUTarget("cuda", capability, 32), options)


def _dump(cubin: bytes) -> str:
    with NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "-sass", file.name]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def variants(capability: int, types: list[str]) -> Iterator[dict[str, Any]]:
    for dtype in (dtype for dtype, name in _TYPES.items() if name in types):
        for sizes in _SHAPES:
            kernel = _compile(capability, dtype, sizes)
            code = _dump(kernel.asm["cubin"])
            usage = {name: int(size) for name, size in re.findall(r"\b(REG|STACK):(\d+)", code)}
            yield {
                "target": f"sm_{capability}",
                "dtype": _TYPES[dtype],
                "shape": sizes,
                "tensor_core_instructions": len(re.findall(r"\bHG?MMA\b", code)),
                "registers": usage["REG"],
                "spilled_bytes": usage["STACK"],
                "shared_bytes": kernel.metadata.shared,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capabilities", type=int, nargs="*", default=[80, 90])
    parser.add_argument("--dtypes", nargs="+", default=[*_TYPES.values()])
    args = parser.parse_args()
    for capability in args.capabilities:
        for variant in variants(capability, args.dtypes):
            print(json.dumps(variant), flush=True)


if __name__ == "__main__":
    main()
