import importlib
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import pytest
import yaml

from biasaudit.engine.loading import _SOURCE_LOADERS
from biasaudit.planning.plan import plan_audit
from biasaudit.spec.model import SOURCES
from biasaudit.store.stages import STAGES, Stage
from tests.released import released_chart
from tools import crd
from tools.field_reference import REFERENCE, updated

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("folder", ["operator", "kernels", "tests/operator", "tests/kernels"])
def test_no_package_shadows_the_standard_library_or_hugging_face(folder):
    assert not (ROOT / folder / "__init__.py").exists()


def test_every_stage_and_every_source_that_draws_is_registered():
    for stage in (stage for stage, traits in STAGES.items() if not traits.other_model):
        assert callable(importlib.import_module(f"biasaudit.engine.stages.{stage}").run)
    assert tuple(STAGES) == get_args(Stage)
    assert set(_SOURCE_LOADERS) == {kind for kind, traits in SOURCES.items() if traits.draws}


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


def test_the_crd_is_current():
    assert crd.CRD.read_text(encoding="utf-8") == crd.render(), "run: python -m tools.crd"


def test_the_crd_writes_no_default_that_the_released_operator_would_refuse(tmp_path):
    def fields(node, path=()):
        inner = node.get("properties", {}) | ({"[]": node["items"]} if "items" in node else {})
        found = {path: node}
        for name, child in inner.items():
            found |= fields(child, (*path, name))
        return found

    files = crd.CRD, released_chart(tmp_path) / "files/crd.yaml"
    versions = (next(yaml.safe_load_all(f.read_text()))["spec"]["versions"][0] for f in files)
    now, then = (each["schema"]["openAPIV3Schema"]["properties"]["spec"] for each in versions)
    # The API server puts a default into every stored audit, whichever operator reads it.
    unknown = fields(now).keys() - fields(then).keys()
    defaulted = [path for path in unknown if "default" in fields(now)[path]]
    assert not defaulted, "leave a new field's default out of the CRD, in tools/crd.py"


def test_the_chart_and_the_operators_image_follow_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extra = project["project"]["optional-dependencies"]["operator"]
    assert set(extra) < set(project["dependency-groups"]["operator"])
    version = project["project"]["version"]
    chart, values = (
        yaml.safe_load((ROOT / "charts/biasaudit" / name).read_text())
        for name in ("Chart.yaml", "values.yaml")
    )
    assert chart["version"] == chart["appVersion"] == version
    assert values["images"]["miner"].endswith(f":{version}")
    assert values["images"]["operator"].endswith(f":{version}")
