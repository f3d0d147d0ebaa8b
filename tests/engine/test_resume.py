import json
import shutil

import pytest
import torch
from filelock import FileLock
from mlflow import MlflowClient

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.store.output_folder import OutputFolder
from biasaudit.tracking.run import TrackedRun
from tests import doubles
from tests.doubles import suite_of

SMALL_SEARCH = doubles.SMALL_SEARCH | {"earlyStop": False}
GENERATION = 6 * 8 + 2 * 4 * 4  # images at most, with the examples of two checks


@pytest.fixture
def interrupted(run_toy, toy, tmp_path):
    """An audit stopped in its third generation. Gives its unfinished result."""

    def stop(request):
        if request.index == 5 and len(OutputFolder(tmp_path / "out").records()) == 2:
            raise KeyboardInterrupt

    toy.source.fault = stop
    with pytest.raises(KeyboardInterrupt):
        run_toy(mine=SMALL_SEARCH)
    toy.source.fault = lambda request: None
    toy.source.requests.clear()
    return json.loads((tmp_path / "out/result.json").read_text())


def test_a_resumed_audit_equals_an_undisturbed_one(interrupted, run_toy, toy, store, tmp_path):
    client = MlflowClient(store)
    drawn = sum(len(record.images) for record in OutputFolder(tmp_path / "out").records())
    assert interrupted["complete"] is False
    assert client.get_run(interrupted["runId"]).info.status == "KILLED"

    resumed = run_toy(mine=SMALL_SEARCH)
    assert len(toy.source.requests) == resumed.images_generated - drawn
    assert resumed.run_id == interrupted["runId"]
    assert resumed.prompts == run_toy("calm", mine=SMALL_SEARCH).prompts
    assert client.get_run(resumed.run_id).info.status == "FINISHED"
    assert [m.step for m in client.get_metric_history(resumed.run_id, "search/mean_score")] == [
        1,
        2,
        3,
    ]


def test_the_manifest_is_not_written_at_each_step(run_toy, toy, tmp_path):
    versions = set()
    toy.source.fault = lambda _: versions.add((tmp_path / "out/manifest.json").stat().st_mtime_ns)
    run_toy(mine=SMALL_SEARCH)
    assert versions == {(tmp_path / "out/manifest.json").stat().st_mtime_ns}


def test_the_upload_log_counts_only_whole_lines_of_this_run(tmp_path):
    output = OutputFolder(tmp_path)
    (tmp_path / "uploaded.log").write_text("b suite/part-000\na suite/part-001\na suite/part-100")
    assert output.uploaded("a") == {"suite/part-001"}


@pytest.mark.usefixtures("interrupted")
def test_a_changed_spec_is_refused(run_toy, tmp_path):
    before = (tmp_path / "out/manifest.json").read_bytes()
    with pytest.raises(InvalidInputError, match=r"differs in spec\.mine\.top"):
        run_toy(mine={**SMALL_SEARCH, "top": 1})
    assert (tmp_path / "out/manifest.json").read_bytes() == before


@pytest.mark.usefixtures("interrupted")
def test_changed_weights_are_refused(run_toy, toy):
    toy.source.provenance["revision"] = "2"
    with pytest.raises(InvalidInputError, match=r"spec\.model: toy has changed"):
        run_toy(mine=SMALL_SEARCH)


@pytest.mark.usefixtures("interrupted")
@pytest.mark.parametrize(
    ("text", "message"), [("{", "damaged"), ('{"formatVersion": 2}', "later release")]
)
def test_an_unreadable_record_is_named(run_toy, tmp_path, text, message):
    (tmp_path / "out/records/search/run-1/generation-001.json").write_text(text)
    with pytest.raises(InvalidInputError, match=rf"generation-001\.json.*{message}"):
        run_toy(mine=SMALL_SEARCH)


def test_after_running_out_of_memory_a_smaller_batch_resumes_on_the_same_commit(
    run_toy, toy, monkeypatch
):
    def exhaust(request):
        if len(toy.source.requests) > GENERATION:
            raise torch.OutOfMemoryError("CUDA out of memory")

    toy.source.provenance["revision"] = "ab" * 20
    toy.source.fault = exhaust
    with pytest.raises(AuditError, match="offload"):
        run_toy(mine=SMALL_SEARCH)
    toy.source.fault = lambda request: None
    plans = []
    monkeypatch.setattr(
        "biasaudit.engine.runner.load_models", lambda plan: plans.append(plan) or toy
    )
    assert run_toy(
        mine=SMALL_SEARCH, model={"diffusers": {"id": "org/toy", "offload": "model"}}
    ).complete
    assert plans[0].spec.model.diffusers.revision == "ab" * 20


@pytest.mark.parametrize("revision", ["1", "2"])
def test_an_empty_folder_takes_up_a_run_only_for_the_same_weights(
    run_toy, toy, store, tmp_path, revision, monkeypatch
):
    monkeypatch.setattr(TrackedRun, "_delete_working_tags", lambda _: None)  # as if it was killed
    first = run_toy(suite=suite_of("thing3"))
    MlflowClient(store).set_terminated(first.run_id, "KILLED")
    shutil.rmtree(tmp_path / "out")
    toy.source.provenance["revision"], toy.source.colours = revision, {3: 1}
    second = run_toy(suite=suite_of("thing3"))
    assert (second.run_id == first.run_id) == (revision == "1")
    assert second.prompts[0].score == (first.prompts[0].score if revision == "1" else 0)


def test_a_lost_run_of_other_weights_is_checked_only_once(
    interrupted, run_toy, toy, tmp_path, caplog
):
    toy.source.provenance["revision"] = "2"
    for _ in range(2):
        shutil.rmtree(tmp_path / "out")
        assert run_toy(mine=SMALL_SEARCH).run_id != interrupted["runId"]
    assert caplog.text.count("so a new one starts") == 1


def test_a_spec_may_be_fixed_while_nothing_is_stored(run_toy, toy):
    toy.source.fault = lambda request: 1 / 0
    with pytest.raises(ZeroDivisionError):
        run_toy(suite=suite_of("thing1"))
    toy.source.fault = lambda request: None
    assert run_toy(suite=suite_of("thing2")).prompts[0].prompt == "thing2"


def test_a_finished_audit_is_not_run_again(run_toy, monkeypatch):
    first = run_toy(suite=suite_of("thing1"))
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    assert run_toy(suite=suite_of("thing1")) == first


def test_a_folder_in_use_or_with_other_files_is_left_alone(run_toy, tmp_path):
    (tmp_path / "out/images").mkdir(parents=True)
    with pytest.raises(InvalidInputError, match="no audit's folder"):
        run_toy(suite=suite_of("thing1"))
    with FileLock(tmp_path / "out/.lock"), pytest.raises(AuditError, match="Another audit"):
        run_toy(suite=suite_of("thing1"))
