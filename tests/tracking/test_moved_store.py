"""A local store that is moved, and one that two machines share."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient

from biasaudit.store.output_folder import OutputFolder
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import Client
from tests.doubles import suite_of

pytestmark = pytest.mark.slow

SUITE = suite_of(*(f"thing{n}" for n in range(18)))  # two steps


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_store_that_moved_keeps_its_artifacts_and_leaves_the_old_place_alone(
    run_toy, version, tmp_path, move
):
    old, new = tmp_path / "old_é", tmp_path / "old_é 100%"
    before = f"sqlite:///{old}/mlflow.db"
    first = run_toy("v1", before, model=version("1"), suite=suite_of("thing3"))
    theirs = MlflowClient(before).create_experiment("theirs", "/elsewhere/mlartifacts")
    move(old, new)
    left, after = sorted(old.rglob("*")), f"sqlite:///{str(new).replace('%', '%25')}/mlflow.db"
    settings = {"baseline": "1", "loadBaseline": False}
    second = run_toy("v2", after, model=version("2"), compare=settings)
    assert second.comparison.baseline.run_id == first.run_id
    assert second.comparison.prompts[0].images == (8, 8)
    assert (new / "mlartifacts" / second.run_id / "artifacts/report.html").exists()
    assert (old.exists(), sorted(old.rglob("*"))) == (move is shutil.copytree, left)
    assert MlflowClient(after).get_experiment(theirs).artifact_location == "/elsewhere/mlartifacts"


def test_a_database_that_moved_alone_finds_its_artifacts_where_they_are(run_toy, tmp_path):
    first = run_toy(uri=f"sqlite:///{tmp_path}/a/mlflow.db", suite=suite_of("thing3"))
    (tmp_path / "b").mkdir()
    shutil.copy(tmp_path / "a/mlflow.db", tmp_path / "b")
    run = Client(Address(f"sqlite:///{tmp_path}/b/mlflow.db")).get_run(first.run_id)
    assert Path(run.info.artifact_uri, "result.json").exists()


def test_artifacts_that_are_away_for_a_while_are_found_again(run_toy, tmp_path):
    uri, root = f"sqlite:///{tmp_path}/db/mlflow.db", tmp_path / "nfs/mlartifacts"
    client = Client(Address(uri))
    client.create_experiment("bias-audits", str(root))
    training = client.create_run(client.create_experiment("training", str(root / "training"))).info
    client.log_text(training.run_id, "weights", "model/weights.txt")
    client.create_registered_model("production")
    client.create_model_version("production", f"{training.artifact_uri}/model", training.run_id)
    audit = run_toy(uri=uri, suite=suite_of("thing3")).run_id
    root.parent.rename(tmp_path / "away")
    Client(Address(uri))
    (tmp_path / "away").rename(root.parent)
    assert Path(client.get_model_version_download_uri("production", "1"), "weights.txt").exists()
    assert Path(client.get_run(audit).info.artifact_uri, "result.json").is_relative_to(root)


@pytest.fixture
def unfinished(run_toy, toy, store, tmp_path):
    """The run of an audit that has one step stored, and is marked as running."""

    def stop(request):
        if request.prompt == "thing17":
            raise KeyboardInterrupt

    toy.source.fault = stop
    with pytest.raises(KeyboardInterrupt):
        run_toy(suite=SUITE)
    toy.source.fault = lambda request: None
    run_id = OutputFolder(tmp_path / "out").result().run_id
    MlflowClient(store).update_run(run_id, "RUNNING")
    return run_id


@pytest.mark.parametrize("has_copy", [False, True])
def test_another_machine_with_the_same_path_gets_a_run_of_its_own(
    unfinished, run_toy, store, tmp_path, monkeypatch, has_copy
):
    if not has_copy:
        shutil.rmtree(tmp_path / "out")
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    result, client = run_toy(suite=SUITE), MlflowClient(store)
    assert (result.run_id != unfinished, client.get_run(unfinished).info.status) == (
        True,
        "RUNNING",
    )
    assert len(client.list_artifacts(result.run_id, "records/suite")) == 2


def test_a_run_is_not_taken_from_a_process_that_is_alive(unfinished, run_toy, store, tmp_path):
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as other:
        MlflowClient(store).set_tag(unfinished, "biasaudit.process", other.pid)
        shutil.rmtree(tmp_path / "out")
        assert run_toy(suite=SUITE).run_id != unfinished
    shutil.rmtree(tmp_path / "out")
    assert run_toy(suite=SUITE).run_id == unfinished
