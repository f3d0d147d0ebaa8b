"""With a real MLflow, and what a test cluster cannot easily be made to do."""

import json
import random
import uuid

import pytest
from mlflow import MlflowClient

from biasaudit import handover
from biasaudit_operator.cache import Cache, Snapshot
from biasaudit_operator.orphans import close_orphans
from biasaudit_operator.reconcile import Reconciler
from biasaudit_operator.resources import audit_of, job_of
from biasaudit_operator.runs import Runs
from tests.doubles import suite_of
from tests.operator import objects
from tests.operator.objects import THEN, FakeKube
from tests.processes import free_port

RUNNING = {"running": {"startedAt": THEN}}


class World:
    def __init__(self, url, **spec):
        self.kube = FakeKube(objects.audit_body(**spec))
        self.runs = Runs(url, uuid.uuid4().hex)
        self.mlflow = MlflowClient(url)
        self.pods = []

    @property
    def job(self):
        return list(self.kube.jobs.values())[-1]

    def look(self):
        """A new reconciler each time, as after a crash."""
        jobs = [job_of(body) for body in self.kube.jobs.values()]
        reconciler = Reconciler(objects.settings(), self.kube, self.runs, lambda *_: None)
        reconciler.reconcile(Snapshot(audit_of(self.kube.audit), jobs, self.pods, []))
        return self.kube.audit.get("status")

    def add_pod(self, phase="Running", container=RUNNING, **status):
        uids = self.kube.audit["metadata"]["uid"], self.job["metadata"]["uid"]
        self.pods.append(objects.pod(*uids, phase, container, **status))

    def start(self):
        self.look()
        self.add_pod()
        return self.look()["runId"]

    def end_job(self, condition):
        self.job["status"] = {"conditions": [{"type": condition, "status": "True"}]}

    def report(self, run_id, share, **fields):
        self.mlflow.set_tag(run_id, handover.PROGRESS_TAGS + share, json.dumps(fields))


def conditions(status):
    return {each["type"]: (each["status"], each["reason"]) for each in status["conditions"]}


@pytest.mark.parametrize(
    ("verdict", "regressed"),
    [
        ("regressed", ("True", "Regressed")),
        ("pass", ("False", "Passed")),
        ("inconclusive", ("False", "Inconclusive")),
        (None, ("Unknown", "NotCompared")),
    ],
)
def test_the_verdict_has_its_own_condition(server, verdict, regressed):
    world = World(server)
    run_id = world.start()
    assert conditions(world.look())["Regressed"][0] == "Unknown"
    world.mlflow.log_metric(run_id, handover.WORST_SCORE_METRIC, 0.0)
    world.mlflow.set_tag(run_id, handover.COMPLETE_TAG, "true")
    if verdict:
        world.mlflow.set_tag(run_id, handover.VERDICT_TAG, verdict)
    world.end_job("Complete")
    status = world.look()
    assert (status.get("verdict"), status["worstScore"]) == (verdict, 0)
    assert conditions(status)["Regressed"] == regressed
    assert conditions(status)["Complete"][0] == "True"


def test_a_finished_job_is_not_complete_until_its_run_says_so(server):
    world = World(server)
    world.start()
    world.end_job("Complete")
    reachable, world.runs = world.runs, Runs(f"http://127.0.0.1:{free_port()}", "")
    assert conditions(world.look())["Complete"] == ("False", "Running")
    assert world.look()["reason"] == "MLflowUnreachable"
    world.runs = reachable
    assert conditions(world.look())["Failed"] == ("True", "RunLost")


def test_progress_adds_up_shards_and_looking_again_writes_nothing(server):
    world = World(server, mine={"runs": 2}, job={"gpus": 0})
    run_id = world.start()
    world.add_pod()
    world.report(run_id, "search-0", done=300, total=1000, perSecond=1.5)
    world.report(run_id, "search-1", done=100, total=1000, perSecond=0.5)
    world.report(run_id, "damaged", done="much")
    expected = {"percent": 40, "secondsLeft": 300, "summary": "40%, 5m left"}
    assert world.look()["progress"] == expected
    writes = world.kube.writes
    world.look()
    assert world.kube.writes == writes
    assert world.kube.events == ["Auditing"]


def test_a_crash_before_the_status_is_written_makes_no_second_run(server):
    world = World(server, tracking={"experiment": "it's new"})
    run_id = world.start()
    del world.kube.audit["status"]
    assert world.look()["runId"] == run_id
    assert len(world.kube.jobs) == 1


def test_the_main_job_follows_the_shards(server):
    world = World(server, mine={"runs": 2})
    world.start()
    world.pods.clear()
    world.end_job("Complete")
    world.look()
    assert [job["spec"].get("completions") for job in world.kube.jobs.values()] == [2, None]


def test_gpu_memory_is_told_from_host_memory_and_from_preemption(server):
    world = World(server)
    world.look()
    said = handover.Failure(reason="OutOfGpuMemory", message="The GPU is out of memory")
    world.add_pod("Failed", {"terminated": {"exitCode": 1, "message": said.model_dump_json()}})
    assert world.look()["reason"] == "Retrying"
    preempted = [{"type": "DisruptionTarget", "status": "True", "message": "preempting"}]
    world.add_pod("Failed", {"terminated": {"exitCode": 137}}, conditions=preempted)
    assert world.look()["reason"] == "Interrupted"
    world.end_job("Failed")
    status = world.look()
    assert status["reason"] == "OutOfGpuMemory"
    assert "nodeSelector" in status["message"]


def test_a_pod_that_fills_its_disk_is_not_replaced_for_ever(server):
    world = World(server)
    world.look()
    stopped = {"terminated": {"exitCode": handover.EXIT_INTERRUPTED}}
    world.add_pod("Failed", stopped, reason="Evicted", message="Pod ephemeral local storage usage")
    assert world.look()["reason"] == "OutOfDisk"
    world.look()
    assert not world.kube.jobs


def test_a_spec_too_large_for_a_pod_is_refused(server):
    rng = random.Random(0)
    world = World(server, suite=suite_of(*(rng.randbytes(1000).hex() for _ in range(200))))
    assert "split the suite" in world.look()["message"]
    assert not world.kube.jobs


def test_only_this_releases_abandoned_runs_are_closed(server):
    mine, other_cluster = World(server), World(server)
    run_id, foreign_id = mine.start(), other_cluster.start()
    cache = Cache()

    def status_after_sweep(namespaces=("team",)):
        close_orphans(mine.runs, cache, namespaces)
        return mine.mlflow.get_run(run_id).info.status

    assert status_after_sweep(["another-release"]) == "RUNNING"
    audit = audit_of(mine.kube.audit)
    cache.put(None, audit)
    assert status_after_sweep() == "RUNNING"  # between pods
    cache.drop(audit.uid)
    cache.put(None, mine.pods[0])
    assert status_after_sweep() == "RUNNING"  # its pod may still be uploading
    cache.drop(mine.pods[0].uid)
    assert status_after_sweep() == "KILLED"
    assert mine.mlflow.get_run(foreign_id).info.status == "RUNNING"
