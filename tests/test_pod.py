"""What pods run, on the toy models and a real MLflow. Each pod starts with an empty disk."""

import itertools
import json
import signal

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient
from PIL import Image

from biasaudit import pod
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.shards import shards, whole
from biasaudit.spec.audit import Spec
from biasaudit.store import handover
from biasaudit.store.output_folder import OutputFolder
from tests.doubles import SMALL_SEARCH, suite_of
from tests.pods import TINY, Pods
from tools.servers import free_port

pytestmark = pytest.mark.slow

LARGE_SUITE = suite_of(*(f"thing{n}" for n in range(18)))


@pytest.fixture
def pods(toy, server, tmp_path):
    return lambda **spec: Pods(server, tmp_path, spec)


@given(st.integers(0, 4), st.integers(1, 700), st.none() | st.integers(1, 100))
def test_shards_take_every_step_but_the_last_exactly_once(runs, size, wanted):
    fields = {"model": {"diffusers": {"id": "a/b"}}, "job": {"suiteShards": wanted}}
    mine = {"mine": {"runs": runs, "generations": 2}} if runs else {}
    spec = Spec.model_validate(fields | mine | {"suite": suite_of(*map(str, range(size)))})
    taken = [[step.name for step in each.steps(spec, size)] for each in shards(spec)]
    rest = [step.name for step in whole(spec).steps(spec, size) if not step.traits.ends_audit_if]
    assert all(taken)
    assert not taken or sorted(itertools.chain(*taken)) == sorted(rest)
    assert taken or runs <= 1


def test_shards_merge_into_what_one_machine_finds(pods, run_toy, toy, tmp_path):
    spec = {"mine": SMALL_SEARCH | {"runs": 2}, "suite": LARGE_SUITE, "job": {"suiteShards": 2}}
    job = pods(**spec, tracking={"images": "findings"})
    assert [job.run(shard) for shard in (3, 0, 2, 1)] == [0] * 4
    assert job.mlflow.get_run(job.run_id).data.tags[handover.COMPLETE_TAG] == "false"
    assert job.run() == 0
    merged = job.result()
    assert len(toy.source.requests) == merged.images_generated  # nothing was drawn twice

    alone = run_toy(scoring=TINY, **spec)
    assert merged == alone.model_copy(update={"run_id": job.run_id})
    pictures = (tmp_path / "out/report.html").read_text().count("<img")
    assert job.artifact("report.html").count("<img") == pictures > 90
    tags = job.mlflow.get_run(job.run_id).data.tags
    assert tags[handover.WORST_PROMPT_TAG] == alone.prompts[0].prompt
    assert len(json.loads(tags["mlflow.loggedArtifacts"])) == 1 + len(
        OutputFolder(tmp_path / "out").records()
    )
    assert "thing" in job.artifact("replies/search/run-2/generation-003.jsonl")


def test_a_sharded_survey_is_what_one_machine_finds(pods, run_toy, toy, tmp_path, monkeypatch):
    (tmp_path / "volumes").mkdir()
    (table := tmp_path / "volumes/shares.csv").write_text("prompt,female\nthing0,0.6\n")
    survey = {"images": 6, "clusters": 2, "baselines": [{"name": "a", "table": str(table)}]}
    spec = {"suite": LARGE_SUITE, "survey": survey, "job": {"suiteShards": 2}}
    alone = run_toy(scoring=TINY, **spec)
    survey["baselines"][0]["table"] = "shares.csv"
    job = pods(**spec)
    assert [job.run(1), job.run(0)] == [0, 0]
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    assert job.run() == 0
    assert job.result() == alone.model_copy(update={"run_id": job.run_id})
    assert list(alone.survey.baselines[0].prompts) == ["thing0"]
    pictures = (tmp_path / "out/report.html").read_text().count("<img")
    assert job.artifact("report.html").count("<img") == pictures > 18 * 4


def test_merging_a_suite_takes_every_shard_and_no_model(pods, monkeypatch):
    job = pods(suite=LARGE_SUITE, job={"suiteShards": 2})
    assert [job.run(0), job.run(), job.run(1)] == [0, 2, 0]
    assert "lacks the work of suite-1" in job.failure().message
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    assert job.run() == 0
    assert len(job.result().prompts) == 18


@pytest.mark.parametrize("count", [None, 3])
def test_a_suite_file_is_split_as_the_operator_counted(pods, tmp_path, monkeypatch, count):
    monkeypatch.setattr("biasaudit.planning.shards._PROMPTS_PER_SHARD", 16)
    (tmp_path / "volumes").mkdir()
    (tmp_path / "volumes/suite.json").write_text(json.dumps(LARGE_SUITE))
    job = pods(suite={"file": "suite.json"}, job={"suiteShards": count})
    assert {job.run(shard) for shard in (*range(job.audit.work.shards), None)} == {0}
    assert len(job.result().prompts) == 18


def test_the_last_pod_compares_and_a_regression_is_no_failure(pods, run_toy, toy, old_toy, server):
    baseline = run_toy(uri=server, suite=suite_of("thing3"), scoring=TINY).run_id
    toy.source.colours = {3: 1}
    settings = {"baseline": baseline, "images": 12}
    job = pods(suite=LARGE_SUITE, job={"suiteShards": 2}, compare=settings)
    assert [job.run(0), job.run(1), len(old_toy.requests)] == [0, 0, 0]
    toy.source.fault = lambda request: signal.raise_signal(signal.SIGTERM)
    assert job.run() == handover.EXIT_INTERRUPTED
    toy.source.fault = lambda request: None
    assert job.run() == 0
    drawn = [(each.prompt, each.seed) for each in old_toy.requests]
    # One prompt has a second look, and the second pod drew none again.
    assert len(drawn) == len(set(drawn)) == 18 * (12 + 4 * 4) + 12
    assert job.result().comparison.prompts[0].prompt == "thing3"
    assert job.mlflow.get_run(job.run_id).data.tags[handover.VERDICT_TAG] == "regressed"


def test_a_folder_that_changed_after_the_shards_is_not_merged(pods, toy, tmp_path):
    def add(prompt):
        (tmp_path / "volumes" / prompt).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / "volumes" / prompt / "0.png")

    add("thing1")
    toy.source.provenance["revision"] = FolderIndex(tmp_path / "volumes").revision
    toy.source.available_images = lambda prompt: 0
    job = pods(model={"folder": {"path": "."}}, job={"suiteShards": 2})
    assert [job.run(0), job.run(1)] == [0, 0]
    add("thing2")
    assert job.run() == 2
    assert "has changed" in job.failure().message


def test_a_stopped_pod_is_resumed_from_mlflow_alone(pods, run_toy, toy, tmp_path):
    mine = SMALL_SEARCH | {"earlyStop": False}
    job = pods(mine=mine)
    calm = run_toy(mine=mine, scoring=TINY)
    in_order = sorted(OutputFolder(tmp_path / "out").records(), key=lambda each: each.finished_ms)
    finished = sum(len(each.images) for each in in_order[:2])
    toy.source.requests.clear()
    toy.source.fault = lambda request: (
        signal.raise_signal(signal.SIGTERM) if len(toy.source.requests) > finished else None
    )
    assert job.run() == handover.EXIT_INTERRUPTED
    assert job.mlflow.get_run(job.run_id).info.status == "KILLED"
    toy.source.fault = lambda request: None
    toy.source.requests.clear()
    assert job.run() == 0
    assert len(toy.source.requests) == job.result().images_generated - finished
    assert (job.result().prompts, job.result().biases) == (calm.prompts, calm.biases)
    assert handover.ERROR_TAG not in job.mlflow.get_run(job.run_id).data.tags
    assert len(job.mlflow.get_metric_history(job.run_id, "search/mean_score")) == 3


@pytest.mark.parametrize("together", [False, True])
def test_shards_on_different_weights_are_not_merged(pods, toy, monkeypatch, together):
    job = pods(suite=LARGE_SUITE, job={"suiteShards": 2})
    assert job.run(0) == 0
    toy.source.provenance["revision"] = "2"
    if together:  # neither saw the other's manifest
        with monkeypatch.context() as blind:
            blind.setattr("biasaudit.tracking.resuming.restore_shard", lambda *_: None)
            assert job.run(1) == 0
    assert job.run(None if together else 1) == 2
    assert "spec.model" in job.failure().message


def test_a_pod_waits_for_mlflow_rather_than_lose_its_work(pods, toy, monkeypatch):
    job, tries, finish = pods(suite=suite_of("thing1")), [], MlflowClient.set_terminated

    def flaky(self, run_id, status):
        tries.append(status)
        if len(tries) < 3:
            raise ConnectionError("refused")
        finish(self, run_id, status)

    monkeypatch.setattr(MlflowClient, "set_terminated", flaky)
    monkeypatch.setattr(pod, "_PAUSE_SECONDS", 0)
    assert job.run(patience=600) == 0
    assert tries == ["FINISHED", "FAILED", "FINISHED"]
    assert len(toy.source.requests) == job.result().images_generated

    job.server = f"http://127.0.0.1:{free_port()}"
    assert job.run() == 1
    assert job.failure().reason == "MLflowUnreachable"


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), "OutOfGpuMemory"),
        (ValueError("Illegal header " + repr("Bearer hf_secret\n")), "AuditFailed"),
    ],
)
def test_a_failure_has_a_reason_and_no_token(pods, toy, monkeypatch, error, reason):
    def fail(request):
        raise error

    monkeypatch.setenv("HF_TOKEN", "hf_secret\n")
    job, toy.source.fault = pods(suite=suite_of("thing1")), fail
    assert job.run() == 1
    run = job.mlflow.get_run(job.run_id)
    assert (job.failure().reason, run.info.status) == (reason, "FAILED")
    everything = job.failure().message + job.ran.output + str(run.data.tags)
    assert "hf_secret" not in everything
    assert "same command" not in job.failure().message


def test_a_new_pod_of_a_finished_audit_says_the_same(pods, toy):
    job = pods(suite=suite_of("thing3", "thing4"), gate={"maxShare": {"colour": 0.5}})
    assert job.run() == 0
    first, drawn = job.outcome(), len(toy.source.requests)
    assert (first.run_id, first.verdict, first.worst_prompt) == (job.run_id, "regressed", "thing4")
    job.mlflow.set_tag(job.run_id, handover.VERDICT_TAG, "pass")
    assert (job.run(), job.outcome(), len(toy.source.requests)) == (0, first, drawn)


def test_a_pod_that_cannot_use_its_gpu_fails_at_once(toy, server, tmp_path, monkeypatch):
    monkeypatch.setattr("biasaudit.models.device.best_device", lambda: torch.device("cpu"))
    job = Pods(server, tmp_path, {"suite": suite_of("thing1")}, has_gpu=True)
    assert (job.run(), job.failure().reason, toy.source.requests) == (2, "GpuUnusable", [])


@pytest.mark.parametrize(("own", "used"), [({}, "endpoint"), ({"id": "a/b"}, "transformers")])
def test_the_charts_llm_serves_an_audit_that_chose_none(toy, server, tmp_path, own, used):
    spec = {"suite": suite_of("thing1"), "llm": {"transformers": own, "retries": 1}}
    job = Pods(server, tmp_path, spec, shared_llm={"url": "http://llm/v1", "model": "m"})
    assert job.run() == 0
    llm = yaml.safe_load(job.artifact("audit.yaml"))["spec"]["llm"]
    assert (llm.keys() & {"endpoint", "transformers"}, llm["retries"]) == ({used}, 1)


def test_a_link_cannot_lead_out_of_the_volumes(pods, tmp_path):
    (tmp_path / "volumes").mkdir()
    (tmp_path / "private").write_text("a token")
    (tmp_path / "volumes/link").symlink_to(tmp_path / "private")
    job = pods(llm={"templates": {"prompts": "link"}})
    assert job.run() == 2
    assert "none of the audit's volumes" in job.failure().message


def test_shards_split_a_budget_and_a_spent_one_is_not_retried(pods, toy):
    hosted = {"endpoint": {"url": "http://127.0.0.1:1/v1", "model": "m", "maxImages": 100}}
    job = pods(model=hosted, suite=LARGE_SUITE, job={"suiteShards": 2})
    assert job.run(0) == 2
    assert job.failure().reason == "BudgetSpent"
    assert "of 50 images" in job.failure().message
