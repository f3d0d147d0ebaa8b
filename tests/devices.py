"""A pytest plugin that needs only torch, so that the kernel's tests run without the miner.

With no GPU, it skips the tests marked `gpu`, and has Triton interpret the kernel.
"""

import os

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
