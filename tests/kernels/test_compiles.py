"""Compiles the kernel for real GPUs, in a process where Triton's interpreter is off."""

import json
import os
import subprocess
import sys

import pytest

# The least that any card of these generations offers one block (sm_86 and sm_89), in bytes.
SHARED_MEMORY = 99 * 1024


def compile_variants(capability):
    import torch
    import triton
    from triton.backends.compiler import GPUTarget

    from biasaudit_kernels.fused import gap_scores_kernel, launch_constants

    for dtype, name, sizes, ragged in [
        (torch.float32, "fp32", (15, 15), True),
        (torch.float16, "fp16", (15, 200), False),
        (torch.bfloat16, "bf16", (1024, 1024), True),
        (torch.float32, "fp32", (1024, 1024), False),
    ]:
        constants = launch_constants(*sizes, dtype, dtype)
        if not ragged:
            constants |= {"text_count": None, "image_count": None}
        signature = {
            **dict.fromkeys(["text", "image"], f"*{name}"),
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
        kernel = triton.compile(source, target=GPUTarget("cuda", capability, 32))
        yield {
            "cubin": len(kernel.asm["cubin"]),
            "tensor_cores": "mma" in kernel.asm["ptx"],
            "shared": kernel.metadata.shared,
        }


@pytest.mark.parametrize("capability", [80, 90])
def test_compiles_to_tensor_core_code(capability, tmp_path):
    pytest.importorskip("triton")
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, __file__, str(capability)]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    variants = json.loads(process.stdout)
    assert len(variants) == 4
    for variant in variants:
        assert variant["cubin"] > 0
        assert variant["tensor_cores"]
        assert variant["shared"] <= SHARED_MEMORY


if __name__ == "__main__":
    print(json.dumps(list(compile_variants(int(sys.argv[1])))))
