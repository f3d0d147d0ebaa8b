"""Against a real MLflow server."""

import errno
import json
import signal
import threading
import time
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from PIL import Image

from biasaudit.base.errors import AuditError, InvalidInputError, TrackingError
from biasaudit.reporting.terminal import print_findings
from biasaudit.store.output_folder import OutputFolder
from biasaudit.tracking import content
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import mlflow_errors
from biasaudit.tracking.run import TrackedRun
from biasaudit.tracking.uploader import Uploader
from tests.doubles import SMALL_SEARCH, suite_of
from tools.servers import free_port

TINY = {"images": 4, "maxImages": 8, "variations": 4, "proofImages": 1}


def artifacts(uri, run_id, tmp_path):
    (tmp_path / run_id).mkdir()
    return Path(MlflowClient(uri).download_artifacts(run_id, "", str(tmp_path / run_id)))


def test_a_run_holds_every_generation_and_registers_the_model(run_toy, server, tmp_path):
    model = {"name": "toy 1.5", "version": "2.0", "diffusers": {"id": "org/toy"}}
    result = run_toy(uri=server, model=model, mine=SMALL_SEARCH, scoring=TINY)
    client = MlflowClient(server, server)
    run = client.get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["mine.population"] == "6"
    assert run.data.tags["biasaudit.backend"] == result.backend
    assert run.data.tags["biasaudit.complete"] == "true"
    assert [m.step for m in client.get_metric_history(result.run_id, "search/lowest_score")] == [
        1,
        2,
        3,
    ]

    root = artifacts(server, result.run_id, tmp_path)
    tables = [entry["path"] for entry in json.loads(run.data.tags["mlflow.loggedArtifacts"])]
    assert len(tables) == 1 + len(OutputFolder(root).records())
    for path in tables:
        table = json.loads((root / path).read_text())
        rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
        assert len(rows) == 6 or "cause" in path or "confirm" in path
        assert all(Image.open(root / row["output"]["filepath"]).width > 900 for row in rows)
        assert all((root / row["proofs"]["filepath"]).exists() for row in rows)
        assert all(row["proofs"] != row["output"] and None not in row.values() for row in rows)
        assert any(row["parents"] for row in rows) or "1/generation-003" not in path
    for record in OutputFolder(root).records():
        for image in (i for each in record.evaluations for i in each.all_images):
            assert str(image.seed) in image.file
            assert (root / image.file).read_bytes() == (tmp_path / "out" / image.file).read_bytes()
    assert (root / "result.json").read_text() == (tmp_path / "out/result.json").read_text()
    assert yaml.safe_load((root / "audit.yaml").read_text())["spec"]["scoring"]["percentile"] == 25
    assert "torch" in json.loads((root / "provenance.json").read_text())["packages"]

    (version,) = client.search_model_versions("name = 'toy 1.5-audits'")
    assert (version.run_id, version.tags["biasaudit.version"]) == (result.run_id, "2.0")
    logged = client.get_logged_model(run.outputs.model_outputs[0].model_id)
    assert str(logged.status) == "READY"
    assert "findings/mined_mean_score" in run.data.metrics
    assert not [key for key in run.data.tags if "progress" in key or "resume" in key]


def test_previews_can_be_kept_out_and_a_local_store_shares_the_findings(run_toy, store, tmp_path):
    result = run_toy(mine=SMALL_SEARCH, scoring=TINY, tracking={"images": "findings"})
    root = artifacts(store, result.run_id, tmp_path)
    assert not (root / "images/search").exists()
    assert (
        len(list((root / "images/confirm").rglob("*.png")))
        == sum(e.images_used for e in result.prompts)
        > 0
    )
    assert len(list((root / "sheets/search").rglob("*.jpg"))) == 3 * 6
    stored = Path(MlflowClient(store).get_run(result.run_id).info.artifact_uri)
    image = result.prompts[0].images[0].file
    assert (stored / image).samefile(tmp_path / "out" / image)
    assert not (stored / "result.json").samefile(tmp_path / "out/result.json")


def test_a_local_store_on_another_file_system_gets_copies(run_toy, store, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", Mock(side_effect=OSError(errno.EXDEV, "elsewhere")))
    result = run_toy(suite=suite_of("thing1"), scoring=TINY)
    stored = Path(MlflowClient(store).get_run(result.run_id).info.artifact_uri)
    image = result.prompts[0].images[0].file
    assert (stored / image).read_bytes() == (tmp_path / "out" / image).read_bytes()


def test_a_stalled_upload_does_not_hold_up_generation(run_toy, toy, monkeypatch, tmp_path):
    last_step = threading.Event()
    waits = []
    log_step = TrackedRun.log_step

    def stalled(self, *args):
        waits.append(last_step.wait(60))
        log_step(self, *args)

    monkeypatch.setattr(TrackedRun, "log_step", stalled)
    toy.source.fault = lambda request: (
        last_step.set() if len(toy.source.requests) > 3 * 6 * 4 else None
    )
    run_toy(mine=SMALL_SEARCH, scoring=TINY)
    assert waits == [True] * len(OutputFolder(tmp_path / "out").records())


@pytest.mark.parametrize("failing", ["set_tag", "set_terminated"])
@pytest.mark.slow
def test_the_same_command_finishes_a_failed_upload_and_doubles_nothing(
    run_toy, server, monkeypatch, failing
):
    def down(*args, **kwargs):
        raise ConnectionError("refused")

    with monkeypatch.context() as outage:
        outage.setattr(MlflowClient, failing, down)
        with pytest.raises(TrackingError, match="the same command uploads it"):
            run_toy(uri=server, mine=SMALL_SEARCH, scoring=TINY)
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    result = run_toy(uri=server, mine=SMALL_SEARCH, scoring=TINY)
    client = MlflowClient(server, server)
    assert client.get_run(result.run_id).info.status == "FINISHED"
    assert len(client.get_metric_history(result.run_id, "search/mean_score")) == 3
    assert len(client.get_metric_history(result.run_id, "findings/lowest_score")) == 1
    assert len(client.search_model_versions(f"run_id = '{result.run_id}'")) == 1


def test_a_finished_folder_uploads_to_another_store(run_toy, server, monkeypatch, tmp_path):
    local = run_toy(suite=suite_of("thing1"), scoring=TINY)
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    remote = run_toy(uri=server, suite=suite_of("thing1"), scoring=TINY)
    assert remote.prompts == local.prompts
    assert (
        len(list((artifacts(server, remote.run_id, tmp_path) / "images/suite").rglob("*.png")))
        == local.prompts[0].images_used
        > 0
    )


def test_an_unusable_server_is_found_before_models_load(run_toy, server, monkeypatch, tmp_path):
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    with pytest.raises(AuditError, match=r"MLflow at http://127\.0\.0\.1") as caught:
        run_toy(uri=f"http://me:secret@127.0.0.1:{free_port()}")
    assert "secret" not in str(caught.value)

    MlflowClient(server).create_experiment("local", str(tmp_path / "on-the-server"))
    with pytest.raises(AuditError, match="--serve-artifacts"):
        run_toy("other", uri=server, tracking={"experiment": "local"})


def test_a_workspace_with_no_registry_is_refused():
    off = MlflowException("The legacy workspace model registry is disabled.")
    with pytest.raises(InvalidInputError, match="turned off"), mlflow_errors(Address("databricks")):
        raise off
    taken = MlflowException("Registered Model (name=legacy-sd-audits) already exists.")
    with pytest.raises(TrackingError, match="exists"), mlflow_errors(Address("databricks")):
        raise taken


def test_an_interrupted_upload_stops_before_its_next_step():
    held, run = threading.Event(), Mock(**{"output.uploaded.return_value": set()})
    run.log_manifest.side_effect = lambda *_: held.wait()
    uploader = Uploader(run, Mock(), "main", lambda: None)
    uploader.submit(Mock())
    main = threading.get_ident()
    threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGUSR1)).start()
    handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        uploader.drain()
    signal.signal(signal.SIGUSR1, handler)
    uploader.close(0)
    held.set()
    time.sleep(0.3)
    run.log_step.assert_not_called()


def test_a_plain_path_is_no_tracking_uri():
    with pytest.raises(InvalidInputError, match="sqlite:///"):
        Address("./mlruns")


def test_the_tag_of_tables_fits_however_long_the_search():
    tag = content.tables_tag([f"tables/search/run-0/generation-{n:03}.json" for n in range(1000)])
    assert len(tag) <= 5000
    assert len(json.loads(tag)) > 50


def test_prompts_stay_text(run_toy, store, tmp_path, capsys):
    prompt = "thing4 ../../<script>x</script> | [bold]![a](b) 🙂 \x1b[2J"
    result = run_toy(suite=suite_of(prompt), scoring=TINY)
    assert result.prompts[0].prompt == prompt
    assert all(".." not in image.file for image in result.prompts[0].images)
    assert "<script>" not in (tmp_path / "out/report.html").read_text()
    note = MlflowClient(store).get_run(result.run_id).data.tags["mlflow.note.content"]
    assert "<script>" not in note
    assert "![" not in note
    print_findings(result)
    printed = capsys.readouterr().out
    assert "[bold]" in printed
    assert "\x1b" not in printed


def test_long_options_and_punctuation_break_no_parameter_or_metric(run_toy, server):
    model = {"diffusers": {"id": "org/toy", "options": {"negative_prompt": "blurry, " * 1000}}}
    prompts = [{"prompt": "=thing4 'a/b' (c), 猫?", "group": "50% (a/../b)?", "cluster": '"😀"'}]
    result = run_toy(uri=server, model=model, suite={"prompts": prompts}, survey={}, scoring=TINY)
    run = MlflowClient(server).get_run(result.run_id)
    assert len(run.data.params["model.diffusers.options"]) == 6000
    assert not [key for key in run.data.metrics if "thing4" in key or ".." in key]
    assert run.info.status == "FINISHED"
