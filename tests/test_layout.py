import subprocess
import sys
from pathlib import Path

import pytest

from biasaudit.plan import plan_audit
from tools.field_reference import REFERENCE, updated

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("folder", ["operator", "kernels", "tests/operator", "tests/kernels"])
def test_no_package_shadows_the_standard_library_or_hugging_face(folder):
    assert not (ROOT / folder / "__init__.py").exists()


def test_validate_imports_no_model_library(write_audit):
    code = (
        "import sys; from biasaudit.cli import app; "
        "app(['validate', sys.argv[1]], standalone_mode=False); "
        "print(sorted({'torch', 'mlflow', 'transformers', 'numpy'} & set(sys.modules)))"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, write_audit()], capture_output=True, text=True
    )
    assert "is valid" in process.stdout
    assert process.stdout.endswith("[]\n")


@pytest.mark.parametrize("file", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda f: f.name)
def test_examples_are_valid(file):
    assert plan_audit(file).cost().images > 0


def test_field_reference_is_current():
    text = REFERENCE.read_text(encoding="utf-8")
    assert text == updated(text), "run: python -m tools.field_reference"
