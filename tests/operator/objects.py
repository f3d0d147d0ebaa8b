"""Resources as the API server sends them, and a stand-in for the server itself."""

import itertools
import uuid

from biasaudit_operator.kube import ApiError
from biasaudit_operator.resources import UID_LABEL, audit_of, pod_of
from biasaudit_operator.settings import Settings

THEN = "2026-01-01T00:00:00Z"
SETTINGS = {
    "namespaces": ["team"],
    "mlflow": {"url": "http://mlflow:5000", "publicUrl": "https://mlflow.example"},
    "pods": {"image": "miner:1", "resources": {"requests": {"memory": "4Gi"}}},
}
_versions = itertools.count(1)


def settings(**changes):
    return Settings.model_validate(SETTINGS | changes)


def metadata(name, **more):
    fixed = {"namespace": "team", "generation": 1, "creationTimestamp": THEN}
    return fixed | {"name": name, "uid": str(uuid.uuid4()), **more} | bump()


def bump():
    return {"resourceVersion": str(next(_versions))}


def audit_body(name="audit", **spec):
    return {"metadata": metadata(name), "spec": {"model": {"diffusers": {"id": "org/toy"}}} | spec}


def audit(name="audit", **spec):
    return audit_of(audit_body(name, **spec))


def pod(audit_uid, job_uid, phase, container, meta=(), **status):
    owners = [{"uid": job_uid, "controller": True}]
    states = [{"name": "miner", "state": container}]
    return pod_of(
        {
            "metadata": metadata(
                "pod", labels={UID_LABEL: audit_uid}, ownerReferences=owners, **dict(meta)
            ),
            "status": {"phase": phase, "containerStatuses": states, **status},
        }
    )


class FakeKube:
    """Holds one audit and its Jobs. tests/cluster has the real thing."""

    def __init__(self, body):
        self.audit = body
        self.jobs = {}
        self.events = []
        self.writes = 0
        self.admit = lambda job: None
        self.why_queued = lambda job: None

    def create(self, kind, namespace, body):
        self.writes += 1
        if kind.plural == "events":
            return self.events.append(body["reason"])
        self.admit(body)
        name = body["metadata"]["name"]
        if name in self.jobs:
            raise ApiError(409, "exists")
        self.jobs[name] = body | {"metadata": metadata(name) | body["metadata"]}
        return self.jobs[name]

    def set_status(self, kind, audit, status):
        self.writes += 1
        self.audit["status"] = status
        self.audit["metadata"] |= bump()
        return self.audit

    def change_job(self, namespace, name, **fields):
        self.writes += 1
        self.jobs[name]["spec"] |= fields

    def delete(self, kind, namespace, name, **preconditions):
        self.writes += 1
        del self.jobs[name]
