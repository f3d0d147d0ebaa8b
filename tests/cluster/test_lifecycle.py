"""Upgrading, uninstalling and installing again. These run last, and in this order."""

import shutil

from tests.cluster.release import HOME, Audits
from tools.cluster.client import CHART, audit, until

CRD = "crd/biasaudits.biasaudit.dev"
WAITING = {"gpuResource": "example.com/gpu"}


def test_a_deleted_namespace_does_not_stop_the_others(cluster, audits):
    cluster.kubectl("delete", "namespace", "rationed")
    cluster.kubectl("delete", "pod", "-n", HOME, cluster.operator_pod(HOME)["metadata"]["name"])
    audits.apply(audit("served", job=WAITING))
    audits.wait("served", reason="Unschedulable")
    until(lambda: cluster.operator_pod(HOME)["status"]["phase"] == "Running")
    assert "Passing over namespace rationed" in cluster.kubectl(
        "logs", "-n", HOME, "deployment/biasaudit-operator"
    )
    cluster.namespace("rationed")


def test_an_upgrade_updates_the_crd_and_keeps_the_jobs(cluster, release, audits, tmp_path):
    audits.apply(audit("before", job=WAITING))
    audits.wait("before", reason="Unschedulable")
    before, (job,) = audits.get("before"), audits.owned("jobs", "before")
    elsewhere = Audits(cluster, "unwatched")
    elsewhere.apply(audit("elsewhere", mine={"runs": 2}, job=WAITING))
    later = shutil.copytree(CHART, tmp_path / "chart")
    crd = later / "files/crd.yaml"
    crd.write_text(crd.read_text().replace("name: Verdict", "name: Outcome"))

    release.install(later, watch={"allNamespaces": True})
    assert "Outcome" in str(cluster.get(HOME, CRD)["spec"])
    until(lambda: len(elsewhere.owned("pods", "elsewhere")) == 3)
    assert audits.get("before") == before  # the new operator found nothing to write
    assert [each["metadata"]["uid"] for each in audits.owned("jobs", "before")] == [
        job["metadata"]["uid"]
    ]
    audits.kubectl("delete", "job", job["metadata"]["name"])
    until(lambda: audits.owned("jobs", "before"))


def test_an_operator_that_cannot_list_is_not_ready(cluster, release):
    def ready():
        return cluster.operator_pod(HOME)["status"]["containerStatuses"][0]["ready"]

    assert ready()
    cluster.kubectl("delete", "clusterrolebinding", f"biasaudit.{HOME}-operator")
    until(lambda: not ready())
    release.install(watch={"allNamespaces": True})
    until(ready)


def test_an_uninstall_keeps_the_evidence_and_blocks_nothing(cluster, release, audits):
    audits.apply(audit("orphan", job={"gpus": 0}), audit("kept", job=WAITING))
    pod = audits.running_pod("orphan")
    run_id = until(lambda: audits.get("orphan")["status"].get("runId"))
    cluster.on_node("kill", "-STOP", cluster.process_of(pod))  # so that it cannot close its run
    cluster.helm("uninstall", "biasaudit", "-n", HOME, "--wait")
    until(lambda: not cluster.get(HOME, "pods"))

    audits.kubectl("delete", "biasaudit", "orphan", "--timeout=10s")
    cluster.on_node("kill", "-9", cluster.process_of(pod))
    until(lambda: not audits.owned("jobs,pods", "orphan"))
    # It holds an Indexed Job with pods.
    cluster.kubectl("delete", "namespace", "unwatched", "--timeout=60s")
    cluster.namespace("unwatched")
    assert audits.get("kept")["status"]["reason"] == "Unschedulable"

    release.install()
    until(lambda: release.mlflow().get_run(run_id).info.status == "KILLED")
    cluster.helm("uninstall", "biasaudit", "-n", HOME, "--wait")
    assert cluster.get(HOME, "pvc", "biasaudit-mlflow")["status"]["phase"] == "Bound"
