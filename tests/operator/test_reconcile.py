"""With a real MLflow, and what a test cluster cannot easily be made to do."""

import json
import random
import uuid
from pathlib import Path

import jsonschema
import pytest
import yaml
from mlflow import MlflowClient

from biasaudit.spec.audit import BiasAudit, Spec
from biasaudit.store import handover
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import Client
from biasaudit.tracking.resuming import claim_run
from biasaudit_operator.cache import Cache, Snapshot
from biasaudit_operator.kube import ApiError
from biasaudit_operator.mlflow_api import MlflowApi
from biasaudit_operator.orphans import close_orphans
from biasaudit_operator.reconcile import Reconciler
from biasaudit_operator.resources import Work, audit_of, job_of
from biasaudit_operator.runs import Runs
from tests.doubles import suite_of
from tests.operator import objects
from tests.operator.objects import THEN, FakeKube
from tools import crd
from tools.servers import free_port

RUNNING = {"running": {"startedAt": THEN}}


class World:
    def __init__(self, url, **spec):
        self.kube = FakeKube(objects.audit_body(**spec))
        self.runs = Runs(MlflowApi(url), uuid.uuid4().hex)
        self.mlflow = MlflowClient(url)
        self.pods, self.settings = [], objects.settings()

    @property
    def job(self):
        return list(self.kube.jobs.values())[-1]

    def look(self):
        """A new reconciler each time, as after a crash."""
        jobs = [job_of(body) for body in self.kube.jobs.values()]
        reconciler = Reconciler(self.settings, self.kube, self.runs, lambda *_: None)
        reconciler.reconcile(Snapshot(audit_of(self.kube.audit), jobs, self.pods, []))
        return self.kube.audit.get("status")

    def add_pod(self, phase="Running", container=RUNNING, **status):
        uids = self.kube.audit["metadata"]["uid"], self.job["metadata"]["uid"]
        self.pods.append(objects.pod(*uids, phase, container, **status))

    def start(self):
        self.look()
        self.add_pod()
        audit = audit_of(self.kube.audit)
        document = BiasAudit.model_validate(handover.unpack(audit.work.packed))
        address = Address(self.mlflow.tracking_uri, audit.namespace)
        run_id = claim_run(Client(address), document, audit.uid, self.runs.cluster)
        assert self.look()["runId"] == run_id
        return run_id

    def succeed(self, **fields):
        """The pod ends. With no `fields`, it says nothing."""
        said = fields and {"runId": "a", "experimentId": "1", "prompts": 1, "scored": 1} | fields
        self.pods.clear()
        self.add_pod("Succeeded", {"terminated": {"exitCode": 0, "message": json.dumps(said)}})
        self.end_job("Complete")
        return self.look()

    def end_job(self, condition):
        self.job["status"] = {"conditions": [{"type": condition, "status": "True"}]}

    def report(self, run_id, share, **fields):
        self.mlflow.set_tag(run_id, handover.PROGRESS_TAGS + share, json.dumps(fields))


def conditions(status):
    return {each["type"]: (each["status"], each["reason"]) for each in status["conditions"]}


@pytest.mark.parametrize(
    ("verdict", "cause", "inconclusive", "regressed"),
    [
        ("regressed", "Regressed", "pass", ("True", "Regressed")),
        ("regressed", "OverLimit", "fail", ("True", "OverLimit")),
        ("pass", "Passed", "fail", ("False", "Passed")),
        ("inconclusive", "Inconclusive", "fail", ("Unknown", "Inconclusive")),
        ("inconclusive", "NothingScored", "fail", ("Unknown", "NothingScored")),
        ("inconclusive", "Inconclusive", "pass", ("False", "Inconclusive")),
        (None, "NotGated", "pass", ("Unknown", "NotCompared")),
    ],
)
def test_the_verdict_has_its_own_condition(server, verdict, cause, inconclusive, regressed):
    world = World(server, gate={"inconclusive": inconclusive})
    run_id = world.start()
    assert conditions(world.look())["Regressed"][0] == "Unknown"
    assert conditions(world.look())["Reconciling"][0] == "True"
    world.mlflow.set_tag(run_id, handover.COMPLETE_TAG, "true")
    world.mlflow.set_tag(run_id, handover.VERDICT_TAG, "regressed" if verdict == "pass" else "pass")
    status = world.succeed(verdict=verdict, cause=cause, worstScore=0.0)
    blocks = verdict == "regressed" or (verdict, inconclusive) == ("inconclusive", "fail")
    health = [conditions(status)[each][0] for each in ("Ready", "Reconciling", "Stalled")]
    assert health == [str(not blocks), "False", str(blocks)]
    assert (status.get("verdict"), status["worstScore"]) == (verdict, 0)
    assert conditions(status)["Regressed"] == regressed
    assert conditions(status)["Complete"][0] == "True"


def test_a_survey_with_no_score_is_a_success(server):
    world = World(server)
    world.start()
    assert conditions(world.succeed(cause="NotGated", scored=0))["Complete"] == (
        "True",
        "Completed",
    )


def test_a_pod_that_leaves_no_outcome_is_no_success(server):
    world = World(server)
    run_id = world.start()
    world.mlflow.set_tag(run_id, handover.COMPLETE_TAG, "true")
    status = world.succeed()
    assert (status["phase"], status["reason"], status["runId"]) == ("Failed", "RunLost", run_id)


def as_served(value, schema):
    """Return a stored value as the API server reads it: pruned, and with the CRD's defaults."""
    if isinstance(value, list):
        return [as_served(each, schema["items"]) for each in value]
    if "properties" not in schema:
        return value
    return {
        name: as_served(value.get(name, field.get("default")), field)
        for name, field in schema["properties"].items()
        if name in value or "default" in field
    }


@pytest.mark.parametrize(
    ("release", "added"), [("c81ac32", {"Ready", "Reconciling", "Stalled"}), ("cf87adf", set())]
)
def test_a_releases_finished_audit_is_read_whole_and_left_alone(server, release, added):
    stored = yaml.safe_load(Path(__file__).with_name(f"finished-{release}.yaml").read_text())
    (version,) = next(yaml.safe_load_all(crd.CRD.read_text()))["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    served = as_served(stored, schema)
    jsonschema.validate(served, schema, jsonschema.Draft4Validator)
    assert Spec.model_validate(served["spec"]) == Spec.model_validate(stored["spec"])

    world, before = World(server), stored["status"]
    world.kube.audit |= served
    assert isinstance(audit_of(world.kube.audit).work, Work)
    world.look()
    after = world.look()
    kept = [each for each in after["conditions"] if each["type"] not in added]
    assert after | {"conditions": kept} == before
    assert conditions(after)["Stalled"] == ("True", "Regressed")
    assert (world.kube.jobs, world.kube.events, world.kube.writes) == ({}, [], 1 if added else 0)


def test_a_pod_that_was_deleted_unheard_is_asked_again(server):
    world = World(server)
    world.start()
    first = world.job
    world.pods.clear()
    world.end_job("Complete")
    assert [world.look()["phase"] for _ in range(2)] == ["Pending"] * 2
    assert world.job["metadata"]["uid"] != first["metadata"]["uid"]


def test_no_job_is_made_while_mlflow_is_unusable(server):
    world = World(f"http://127.0.0.1:{free_port()}")
    assert (world.look()["reason"], world.kube.jobs) == ("MLflowUnreachable", {})
    world.runs = Runs(MlflowApi(server), "")
    world.look()
    assert world.kube.jobs


@pytest.mark.parametrize("later", [{"novelty": 1}, {"scoring": {"images": 10**6}}])
def test_a_spec_of_another_release_kills_no_audit(server, later):
    running, new = World(server), World(server, **later)
    running.start()
    running.kube.audit["spec"] |= later
    assert [running.look()["reason"] for _ in range(2)] == ["VersionSkew"] * 2
    assert "activeDeadlineSeconds" not in running.job["spec"]
    assert new.look()["reason"] == ("VersionSkew" if "novelty" in later else "InvalidInput")
    del running.kube.audit["spec"][next(iter(later))]
    assert running.succeed(cause="NotGated")["phase"] == "Complete"


def test_a_rule_that_came_later_holds_a_begun_audit_up_and_does_not_fail_it(server):
    world = World(server, mine={"runs": 2}, job={"secrets": [{"name": "hub"}]})
    world.settings = objects.settings(allowed={"secrets": [{"name": "hub"}]})
    world.start()
    world.pods.clear()
    world.end_job("Complete")
    world.settings = objects.settings()
    assert (world.look()["phase"], world.look()["reason"]) == ("Pending", "NotAllowed")


def test_more_gpus_than_a_pod_uses_are_refused(server):
    world = World(server, job={"gpus": 8})
    assert (world.look()["reason"], world.kube.jobs) == ("InvalidInput", {})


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


def test_a_crash_before_the_status_is_written_loses_nothing(server):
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


def test_a_failed_job_waits_for_its_pods_last_words(server):
    world = World(server)
    world.start()
    world.end_job("Failed")
    assert world.look()["phase"] == "Running"
    world.pods.clear()
    world.add_pod("Failed", {"terminated": {"exitCode": 137, "reason": "OOMKilled"}})
    assert world.look()["reason"] == "OutOfHostMemory"


def test_a_deleted_job_is_made_again_once_its_pods_have_gone(server):
    world = World(server)
    world.start()
    world.kube.jobs.clear()
    assert (world.look()["reason"], world.kube.jobs) == ("Starting", {})
    world.pods.clear()
    world.look()
    assert len(world.kube.jobs) == 1


def shard(index):
    return {"annotations": {"batch.kubernetes.io/job-completion-index": str(index)}}


def test_each_shard_has_retries_of_its_own(server):
    world = World(server, mine={"runs": 3}, job={"retries": 1})
    world.look()
    for index, phase in ((0, "Pending"), (1, "Pending"), (0, "Failed")):
        world.add_pod("Failed", {"terminated": {"exitCode": 1}}, meta=shard(index))
        assert world.look()["phase"] == phase
    world.look()
    assert world.job["spec"]["activeDeadlineSeconds"] == 1


@pytest.mark.parametrize(
    ("message", "disrupted", "reasons"),
    [
        ("Pod ephemeral local storage usage exceeds the total limit", False, ["OutOfDisk"]),
        ("Pod was rejected: The node had condition: [DiskPressure]", False, ["Interrupted"]),
        ("The node was low on resource: memory", True, [*["Interrupted"] * 3, "OutOfHostMemory"]),
    ],
)
def test_evictions_do_not_go_on_for_ever(server, message, disrupted, reasons):
    world = World(server)
    world.look()
    stopped = {"terminated": {"exitCode": handover.EXIT_INTERRUPTED}}
    marks = [{"type": "DisruptionTarget", "status": str(disrupted)}]
    for reason in reasons:
        world.add_pod("Failed", stopped, reason="Evicted", message=message, conditions=marks)
        assert world.look()["reason"] == reason


@pytest.mark.parametrize(
    ("container", "meta", "advice"),
    [
        (RUNNING, {"deletionTimestamp": THEN}, "delete the node"),
        ({"terminated": {"startedAt": THEN, "finishedAt": THEN}}, {}, "sidecar"),
    ],
)
def test_a_pod_that_will_not_go_is_named(server, container, meta, advice):
    world = World(server)
    world.look()
    world.add_pod("Running", container, meta=meta)
    assert advice in world.look()["message"]
    assert conditions(world.look())["Progressing"] == ("False", "PodLingers")


def test_a_shard_may_wait_for_the_volume_that_another_holds(server):
    world = World(server, mine={"runs": 2})
    world.start()
    placed = [{"type": "PodScheduled", "status": "True", "lastTransitionTime": THEN}]
    world.add_pod("Pending", {"waiting": {}}, conditions=placed)
    assert world.look()["phase"] == "Running"
    del world.pods[0]
    assert world.look()["reason"] == "SlowStart"


@pytest.mark.parametrize(
    ("code", "message"), [(500, "failed calling webhook"), (422, "policy denied request")]
)
def test_an_admission_failure_is_shown_and_outlasted(server, code, message):
    def refuse(job):
        raise ApiError(code, message)

    world = World(server)
    world.kube.admit = refuse
    assert message in world.look()["message"]
    world.kube.admit = lambda job: None
    world.look()
    assert world.look()["reason"] == "Starting"


def test_an_audit_made_just_after_the_crd_waits_and_is_not_called_forbidden(server):
    def refuse(job):
        raise ApiError(403, "cannot set blockOwnerDeletion: cannot find RESTMapping for BiasAudit")

    world = World(server)
    world.kube.admit = refuse
    assert world.look()["reason"] == "Starting"
    assert "Forbidden" not in world.kube.events
    world.kube.admit = lambda job: None
    world.look()
    assert world.kube.jobs


def test_a_job_that_kueue_suspends_with_no_queue_stays_so(server):
    world = World(server)
    world.kube.admit = lambda job: job["spec"].update(suspend=True)
    world.look()
    assert [world.look()["reason"] for _ in range(2)] == ["Queued"] * 2
    assert world.job["spec"]["suspend"]
    world.kube.audit["spec"]["job"] = {"suspend": True}
    assert (world.look()["phase"], world.look()["phase"], world.kube.jobs) == (
        "Suspended",
        "Suspended",
        {},
    )


@pytest.mark.parametrize(
    ("why", "reason"),
    [
        ("insufficient unused quota for nvidia.com/gpu in flavor a100, 1 more needed", "Queued"),
        ("resource ephemeral-storage unavailable in ClusterQueue", "QueueRefused"),
        ("LocalQueue gpus doesn't exist", "QueueRefused"),
    ],
)
def test_kueues_own_reason_is_shown(server, why, reason):
    world = World(server)
    world.kube.admit = lambda job: job["spec"].update(suspend=True)
    world.kube.why_queued = lambda job: why
    world.look()
    status = world.look()
    assert (status["phase"], status["reason"]) == ("Pending", reason)
    assert why in status["message"]


def test_a_result_with_few_scores_does_not_look_clean(server):
    world = World(server)
    world.start()
    assert "Only 1 of 1000" in world.succeed(worstScore=0.9, prompts=1000)["message"]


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
