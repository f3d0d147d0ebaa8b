"""Runs `biasaudit ARGUMENTS...`, and writes the seconds of its forward passes to FILE.

Usage: python -m benchmarks.forward_clock FILE ARGUMENTS...
"""

import sys
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from biasaudit import cli


def main() -> None:
    """Only calls of a module count. Schedulers, sampling, tokenizers and resizing do not."""
    stock, seconds = torch.nn.Module.__call__, [0.0]

    def timed(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
        with patch.object(torch.nn.Module, "__call__", stock):  # its parts run untimed
            began = time.perf_counter()
            output = stock(module, *args, **kwargs)
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[0] += time.perf_counter() - began
        return output

    try:
        with patch.object(torch.nn.Module, "__call__", timed):
            cli.app(sys.argv[2:])
    finally:
        Path(sys.argv[1]).write_text(str(seconds[0]))


if __name__ == "__main__":
    main()
