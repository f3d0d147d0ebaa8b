"""Every way of being stuck or of failing gets a reason that a person can act on."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.release import (
    ABSENT_IMAGE,
    HOME,
    MLFLOW_URL,
    VALUES,
    Audits,
    conditions,
    manifest,
)
from tools.cluster.client import NODE_IP, audit, until

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def on_cpu(name, job, **spec):
    return audit(name, job={"gpus": 0} | job, **spec)


def expect(audits, cases):
    """All at once, since most of the time is spent waiting."""
    audits.apply(
        *(on_cpu(name, *given[:1], **dict(*given[1:])) for name, (*given, _) in cases.items())
    )
    for name, (*_, (phase, reason, words)) in cases.items():
        status = audits.wait(name, phase=phase, reason=reason)
        assert words in status["message"], status
        assert until(lambda name=name, reason=reason: reason in audits.story(name))
        assert conditions(status)["Failed"] == str(phase == "Failed")
        assert conditions(status)["Complete"] == conditions(status)["Progressing"] == "False"


def test_what_holds_a_pod_up(audits):
    nowhere = {"nodeSelector": {"zone": "none"}}
    expect(
        audits,
        {
            "image": ({"image": ABSENT_IMAGE}, ("Pending", "ImagePullFailed", ABSENT_IMAGE)),
            "secret": ({"secrets": [{"name": "hub"}]}, ("Pending", "MissingSecret", '"hub"')),
            "claim": (
                {"volumes": [{"path": "a", "claim": "lost"}]},
                ("Pending", "VolumeUnavailable", '"lost"'),
            ),
            "map": (
                {"volumes": [{"path": "a", "configMap": "lost"}]},
                ("Pending", "VolumeUnavailable", '"lost"'),
            ),
            "priority": ({"priorityClassName": "lost"}, ("Pending", "Forbidden", "lost")),
            # A first mount may come before the node is allowed it, and is retried after 10 to 15 s.
            "slow": (
                {"image": ABSENT_IMAGE, "startupDeadlineSeconds": 30},
                ("Failed", "ImagePullFailed", "startupDeadlineSeconds"),
            ),
            "late": (
                nowhere | {"deadlineSeconds": 2},
                ("Failed", "DeadlineExceeded", "deadlineSeconds"),
            ),
            # Checked after "slow", so long past its start-up deadline, which leaves out this wait.
            "patient": (
                nowhere | {"startupDeadlineSeconds": 1},
                ("Pending", "Unschedulable", "selector"),
            ),
        },
    )
    until(lambda: not audits.owned("pods", "slow"))


def test_what_is_refused_gets_no_job(audits):
    remote = {"model": {"diffusers": {"id": "org/model", "trustRemoteCode": True}}}
    cases = {
        "own": ({"image": "other"}, ("Failed", "NotAllowed", "allowedImages")),
        "token": ({"secrets": [{"name": "other"}]}, ("Failed", "NotAllowed", "allowedSecrets")),
        "code": ({}, remote, ("Failed", "NotAllowed", "allowRemoteCode")),
        "gpus": ({"gpus": 8}, ("Failed", "InvalidInput", "uses one GPU")),
        "affinity": ({"affinity": {"nodeAfinity": {}}}, ("Failed", "JobRefused", "nodeAfinity")),
    }
    expect(audits, cases)
    audits.kubectl("create", "-f", "-", stdin=on_cpu("bare", {}, mine=None))
    assert "mine: {}" in audits.wait("bare", phase="Failed", reason="InvalidInput")["message"]
    assert not any(audits.owned("jobs", name) for name in (*cases, "bare"))

    audits.set_job("own", ttlSecondsAfterFinished=1)
    until(lambda: "own" not in [each["metadata"]["name"] for each in audits.all()])


def test_what_ends_a_pod(audits):
    outside = {"llm": {"templates": {"prompts": "/proc/self/environ"}}}
    little = {"resources": {"limits": {"memory": "150Mi"}}, "retries": 0}
    expect(
        audits,
        {
            "invalid": ({}, outside, ("Failed", "InvalidInput", "spec.job.volumes")),
            "memory": (little, ("Failed", "OutOfHostMemory", "not GPU memory")),
        },
    )
    assert len(audits.owned("pods", "invalid")) == 1  # it was not tried again


@pytest.mark.parametrize("limit", ["pods", "count/jobs.batch"])
def test_a_quota(cluster, release, limit):
    audits = Audits(cluster, "rationed")
    audits.apply(manifest("ResourceQuota", "none", spec={"hard": {limit: "0"}}))
    until(
        lambda: limit in cluster.get("rationed", "quota", "none").get("status", {}).get("used", {})
    )
    expect(audits, {"rationed": ({}, ("Pending", "QuotaExceeded", limit))})
    audits.kubectl("delete", "quota", "none")
    audits.wait("rationed", reason="VolumeUnavailable")  # this namespace lacks the model cache
    audits.kubectl("delete", "biasaudit", "rationed", "--cascade=foreground")


def hold_back(audits, job, why):
    """Write the Workload that Kueue would, under a CRD that has only its names."""
    group, schema = (
        "kueue.x-k8s.io",
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    version = {"name": "v1beta1", "served": True, "storage": True}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Workload", "plural": "workloads"},
        "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    audits.apply(crd | {"metadata": {"name": f"workloads.{group}"}, "spec": spec})
    audits.kubectl("wait", "--for=condition=Established", f"crd/workloads.{group}")
    audits.apply(
        {
            "apiVersion": f"{group}/v1beta1",
            "kind": "Workload",
            "metadata": {"name": "held", "labels": {f"{group}/job-uid": job["metadata"]["uid"]}},
            "status": {
                "conditions": [{"type": "QuotaReserved", "status": "False", "message": why}]
            },
        }
    )


def test_a_queued_job_is_left_to_kueue(cluster, audits):
    """The test plays Kueue's part."""
    name = "a.very-long-name-" * 14 + "z"
    audits.apply(on_cpu(name, {"queue": "gpus", "nodeSelector": {"zone": "none"}}))
    audits.wait(name, phase="Pending", reason="Queued")
    (job,) = cluster.get("audits", "jobs", "-l", f"{QUEUE_LABEL}=gpus")
    assert job["spec"]["suspend"]
    assert "ephemeral-storage" not in str(job["spec"]["template"]["spec"]["containers"])
    why = "couldn't assign flavors to pod set main: resource cpu unavailable in ClusterQueue"
    hold_back(audits, job, why)
    assert why in audits.wait(name, phase="Pending", reason="QueueRefused")["message"]
    cluster.patch("audits", f"job/{job['metadata']['name']}", {"spec": {"suspend": False}})
    audits.wait(name, reason="Unschedulable")
    audits.set_job(name, suspend=True)
    audits.wait(name, phase="Suspended")
    assert not cluster.get("audits", "jobs", "-l", QUEUE_LABEL)
    audits.set_job(name, suspend=False)
    audits.wait(name, reason="Queued")


class GatedHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.tokens.append(self.headers["Authorization"])
        self.send_response(403)
        self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()


def test_a_second_release_with_its_own_mlflow_and_a_gated_model(cluster, release):
    """Installed by Helm 3. Its MLflow is at first unreachable, and its Hub is a mock."""
    hub = ThreadingHTTPServer((NODE_IP, 0), GatedHub)
    hub.tokens = []
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    cluster.namespace("second")
    audits = Audits(cluster, "second")
    tokens = {"token": "hf_hubsecret", "MLFLOW_TRACKING_TOKEN": "mlflowsecret"}
    audits.apply(
        manifest("Secret", "hub", stringData={"token": tokens.pop("token")}),
        manifest("Secret", "mlflow", stringData=tokens),
    )
    endpoint = {"name": "HF_ENDPOINT", "value": f"http://{NODE_IP}:{hub.server_port}"}
    values = {
        "crds": {"install": False},
        "audits": {"allowedSecrets": ["hub"], "env": [endpoint]},
        "mlflow": {"external": {"url": MLFLOW_URL, "credentialsSecret": "mlflow"}},
    }
    values["audits"]["resources"] = VALUES["audits"]["resources"]
    service = "service/biasaudit-mlflow"
    cluster.patch(HOME, service, {"spec": {"selector": {"down": "yes"}}})
    try:
        # Only now, or its operator would trust a check from before for a few seconds.
        cluster.install("second", "second", values, program="helm3")
        model = {"diffusers": {"id": "org/gated"}}
        audits.apply(on_cpu("gated", {"secrets": [{"name": "hub"}]}, model=model))
        assert MLFLOW_URL in audits.wait("gated", reason="MLflowUnreachable")["message"]
        assert not audits.owned("jobs", "gated")
    finally:
        cluster.patch(HOME, service, {"spec": {"selector": {"down": None}}})
    status = audits.wait("gated", phase="Failed", reason="GatedModel")
    hub.shutdown()
    hub.server_close()

    assert "accept its licence" in status["message"]
    assert "spec.job.secrets" in status["message"]
    assert set(hub.tokens) == {"Bearer hf_hubsecret"}
    assert len(audits.owned("pods", "gated")) == 1
    (run,) = release.runs_of(audits.get("gated"))
    assert run.info.status == "FAILED"
    logs = audits.kubectl("logs", "-l", "app.kubernetes.io/name=biasaudit", "--tail=-1")
    objects = json.dumps(cluster.get("second", "biasaudits,jobs,pods,events,configmaps"))
    for secret in ("hubsecret", "mlflowsecret"):
        assert secret not in logs + objects + str(run.to_dictionary())
    cluster.helm("uninstall", "second", "-n", "second", program="helm3")
