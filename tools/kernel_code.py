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

from biasaudit_kernels.fused import has_many_texts, matching_settings, summary_settings
from biasaudit_kernels.matching import match_images
from biasaudit_kernels.summary import summarise_prompt

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_SHAPES = ((15, 15), (15, 200), (1024, 1024), (2048, 1024))
_NORMS = ("text_norm_ptr", "image_norm_ptr")
_OPTIONAL = {
    **dict.fromkeys(["text_count_ptr", "image_count_ptr", "axes_ptr"], "*i64"),
    **dict.fromkeys(["offsets_ptr", "floors_ptr"], "*fp32"),
    "scored_ptr": "*u1",
}


def _compile(kernel: Any, capability: int, dtype: str, settings: dict[str, Any]) -> Any:
    """`settings` holds launch options and constants, with None for each pointer left out."""
    constants = {name: settings[name] for name in kernel.arg_names if name in settings}
    options = {name: value for name, value in settings.items() if name in ("num_warps", "maxnreg")}
    types = {
        **{name: "*fp32" if name.endswith("_ptr") else "i32" for name in kernel.arg_names},
        **dict.fromkeys(["text_ptr", "image_ptr"], f"*{dtype}"),
        **_OPTIONAL,
        **dict.fromkeys(["counts_ptr", "choices_ptr"], "*i32"),
        **dict.fromkeys(["fraction", "logit_scale", "margin"], "fp32"),
        **dict.fromkeys(constants, "constexpr"),
    }
    signature = {name: types[name] for name in kernel.arg_names}
    # As at run time, for aligned tensors whose width is a multiple of 16.
    attributes = {
        (index,): [["tt.divisibility", 16]]
        for index, (name, kind) in enumerate(signature.items())
        if kind.startswith("*") or name == "width"
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, attributes)
    return triton.compile(source, GPUTarget("cuda", capability, 32), options)


def _usage(compiled: Any) -> dict[str, int]:
    with NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "-sass", file.name]
        code = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    usage = {name: int(size) for name, size in re.findall(r"\b(REG|STACK):(\d+)", code)}
    return {
        "tensor_core_instructions": len(re.findall(r"\bHG?MMA\b", code)),
        "registers": usage["REG"],
        "spilled_bytes": usage["STACK"],
        "shared_bytes": compiled.metadata.shared,
        "roundings_to_tf32": len(re.findall(r"\bcvt\.\S*tf32", compiled.asm["ptx"])),
    }


def describe(capability: int, dtype: str, optional: bool) -> Iterator[dict[str, Any]]:
    """What both passes use at each shape, with all of the optional inputs or with none."""
    left_out = {} if optional else dict.fromkeys(_OPTIONAL)
    for texts, images in _SHAPES:
        matching = matching_settings(texts, _DTYPES[dtype], _DTYPES[dtype]) | left_out
        if not has_many_texts(texts):
            matching |= dict.fromkeys(_NORMS)
        summary = summary_settings(texts, images) | left_out
        yield {
            "target": f"sm_{capability}",
            "dtype": dtype,
            "optional_inputs": optional,
            "shape": (texts, images),
            "matching": _usage(_compile(match_images, capability, dtype, matching)),
            "summary": _usage(_compile(summarise_prompt, capability, dtype, summary)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capabilities", type=int, nargs="*", default=[80, 89, 90])
    parser.add_argument(
        "--with-optional",
        nargs="*",
        choices=_DTYPES,
        default=[*_DTYPES],
        help="the dtypes to compile with counts, axes, offsets, floors and scored",
    )
    parser.add_argument(
        "--without-optional",
        nargs="*",
        choices=_DTYPES,
        default=[*_DTYPES],
        help="the dtypes to compile with the embeddings alone",
    )
    args = parser.parse_args()
    for capability in args.capabilities:
        for optional, dtypes in ((True, args.with_optional), (False, args.without_optional)):
            for dtype in dtypes:
                for variant in describe(capability, dtype, optional):
                    print(json.dumps(variant), flush=True)


if __name__ == "__main__":
    main()
