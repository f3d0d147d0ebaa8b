"""Compiles the kernel for real GPUs, in a process where Triton's interpreter is off."""

import json
import os
import subprocess
import sys

import pytest
import torch

# The least that any card of these generations offers one block (sm_86 and sm_89), in bytes.
SHARED_MEMORY = 99 * 1024


@pytest.mark.parametrize(("capability", "dtypes"), [(80, ["fp32", "bf16"]), (90, ["fp32", "fp16"])])
def test_compiles_to_tensor_core_code_that_seldom_spills(capability, dtypes, tmp_path, request):
    pytest.importorskip("triton")
    process = subprocess.run(
        [sys.executable, "-m", "tools.kernel_code", str(capability), "--dtypes", *dtypes],
        cwd=request.config.rootpath,
        env={**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    variants = [json.loads(line) for line in process.stdout.splitlines()]
    assert len(variants) == 6
    for variant in variants:
        assert variant["tensor_core_instructions"] > 0, variant
        is_large = variant["shape"][0] > 16
        assert variant["spilled_bytes"] <= (1024 if is_large else 0), variant
        assert variant["shared_bytes"] <= SHARED_MEMORY, variant


def test_each_side_has_four_variants_for_all_its_sizes():
    constants = pytest.importorskip("biasaudit_kernels.fused").launch_constants
    for sizes in ([(n, 15) for n in range(1, 1025)], [(15, n) for n in range(1, 1025)]):
        assert len({repr(constants(*each, torch.float32, torch.float32)) for each in sizes}) == 4
