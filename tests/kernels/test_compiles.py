"""Compiles the kernel for real GPUs, in a process where Triton's interpreter is off."""

import json
import os
import subprocess
import sys

import pytest
import torch

# The least that any card of these generations offers one block (sm_86 and sm_89), in bytes.
SHARED_MEMORY = 99 * 1024
SPILL = 320  # bytes. On an H100, the wide tile that spills is faster than any that does not


@pytest.mark.parametrize(
    ("capability", "with_optional", "without_optional"),
    [(80, "fp32", "bf16"), (89, "bf16", "fp16"), (90, "fp16", "fp32")],
)
@pytest.mark.slow
def test_compiles_to_tensor_core_code_that_fits(
    capability, with_optional, without_optional, tmp_path, request
):
    pytest.importorskip("triton")
    dtypes = ["--with-optional", with_optional, "--without-optional", without_optional]
    process = subprocess.run(
        [sys.executable, "-m", "tools.kernel_code", str(capability), *dtypes],
        cwd=request.config.rootpath,
        env={**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    variants = [json.loads(line) for line in process.stdout.splitlines()]
    assert len(variants) == 8
    for variant in variants:
        assert variant["matching"]["tensor_core_instructions"] > 0, variant
        assert variant["matching"]["roundings_to_tf32"] == 0, variant  # see `_float32_dot`
        assert variant["matching"]["spilled_bytes"] <= SPILL * (variant["shape"][0] > 32), variant
        assert variant["summary"]["spilled_bytes"] == 0, variant
        for usage in (variant["matching"], variant["summary"]):
            assert usage["shared_bytes"] <= SHARED_MEMORY, variant


def test_each_pass_has_few_variants_for_all_its_sizes():
    fused, dtypes = pytest.importorskip("biasaudit_kernels.fused"), [torch.float32] * 2
    assert len({repr(fused.matching_settings(texts, *dtypes)) for texts in range(1, 2049)}) == 2
    assert len({repr(fused.summary_settings(texts, 15)) for texts in range(1, 2049)}) == 5
    assert len({repr(fused.summary_settings(15, images)) for images in range(1, 1025)}) == 4
