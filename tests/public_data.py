"""Other people's data sets, which are not in the repository."""

import os
from pathlib import Path

import pytest


def public(name):
    beside = Path(__file__).parents[2] / "shared/data"
    path = Path(os.environ.get("BIASAUDIT_TEST_DATA", beside), name).absolute()
    if not path.exists():
        pytest.skip(f"needs {name} in the folder that BIASAUDIT_TEST_DATA names")
    return path
