import logging
import os
import uuid

# Before any library that reads them is imported. Subprocesses inherit them.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["DO_NOT_TRACK"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
os.environ["BIASAUDIT_CACHE"] = "off"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("MLFLOW_REGISTRY_URI", None)

import pytest
import yaml
from hypothesis import settings
from typer.testing import CliRunner

from biasaudit import cli
from biasaudit.engine.audit import run_audit
from biasaudit.engine.runner import AuditRunner
from biasaudit.planning.plan import plan_audit
from biasaudit.tracking.address import Address
from tests.doubles import ToySource, toy_models, toy_version, use_models
from tests.toy_people import World
from tools.servers import MLFLOW_SERVER, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, or one process would still be busy long after the other."""
    items.sort(key=lambda item: item.path.stem not in ("test_browser", "test_end_to_end"))


@pytest.fixture
def write_audit(tmp_path):
    """Writes an audit file around the given spec fields."""

    def write(name="audit.yaml", **spec):
        spec.setdefault("model", {"diffusers": {"id": "org/toy"}})
        document = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}
        file = tmp_path / name
        file.write_text(yaml.safe_dump(document), encoding="utf-8")
        return file

    return write


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One SQLite store for all tests, since making its tables takes seconds."""
    return f"sqlite:///{tmp_path_factory.mktemp('store') / 'mlflow.db'}"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(MLFLOW_SERVER, tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture
def cached(tmp_path_factory, monkeypatch):
    """Audits on real models share one new cache, or each would embed the same captions again."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    monkeypatch.setenv("BIASAUDIT_CACHE", str(shared / "model-cache"))


@pytest.fixture
def toy(monkeypatch):
    """Audits in this process get the toy models."""
    use_models(models := toy_models(), monkeypatch.setattr)
    return models


@pytest.fixture
def world(toy, monkeypatch):
    """The toy world of people, in place of that of things."""
    use_models(world := World(), monkeypatch.setattr)
    return world


@pytest.fixture
def run_toy(toy, write_audit, store, tmp_path):
    def run(output="out", uri=store, **spec):
        spec.setdefault("scoring", {"images": 8, "variations": 4})
        plan = plan_audit(write_audit(**spec))
        return run_audit(AuditRunner(plan), tmp_path / output, Address(uri))[0]

    return run


@pytest.fixture
def version():
    """Of a model that no other test has registered, under a name that a filter cannot quote."""
    name = f"""it's a "toy" {uuid.uuid4().hex[:8]}"""
    return lambda label: toy_version(label) | {"name": name}


@pytest.fixture
def old_toy(monkeypatch):
    """What a comparison in this process loads as its baseline."""
    source = ToySource()
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: source)
    return source


@pytest.fixture
def command(store, tmp_path, monkeypatch):
    """Runs the command line in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0, uri=store):
        arguments = [*map(str, arguments), "--tracking-uri", uri]
        ran = CliRunner().invoke(cli.app, arguments, catch_exceptions=False)
        _restore_logging()
        assert ran.exit_code in (code if isinstance(code, tuple) else [code]), ran.output
        return " ".join(ran.output.split())

    return invoke


@pytest.fixture(autouse=True)
def _undo_global_settings():
    """The command line gives our logger its own handler."""
    yield
    _restore_logging()


def _restore_logging():
    logger = logging.getLogger("biasaudit")
    logger.handlers, logger.propagate = [], True
