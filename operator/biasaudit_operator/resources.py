"""The little that the operator keeps of each BiasAudit, Job, pod and event."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from biasaudit.planning.shards import shards
from biasaudit.spec import job as job_spec
from biasaudit.spec.audit import Spec
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.messages import problems
from biasaudit.store import handover
from biasaudit_operator.status import Status, seconds_of

API_VERSION = "biasaudit.dev/v1alpha1"
UID_LABEL = "biasaudit.dev/uid"
SPEC_ANNOTATION = "biasaudit.dev/audit"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_INDEX_ANNOTATION = "batch.kubernetes.io/job-completion-index"
_OVERDUE_SECONDS = 120

Body = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Work:
    """What a valid spec comes to. The spec itself, which can be large, is kept packed."""

    packed: str
    job: job_spec.Job
    model: str
    registered: str | None
    experiment: str
    shards: int
    draws_last: bool
    """Whether the main pod has prompts to confirm or compare, or may load a large labeller."""
    remote_code: bool
    keys_sent: tuple[tuple[str, str, str], ...]
    """For each endpoint that has a key: its field, the key's variable, and its URL."""
    flaw: str | None
    """What its pod would refuse at once."""
    lenient: bool
    """Whether its gate lets an audit with no answer pass."""


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A spec that the API server took, and that this operator cannot."""

    problem: str
    is_newer: bool
    """Whether it has a field or a value that only a later CRD would take."""


@dataclass(frozen=True, slots=True)
class Audit:
    uid: str
    version: int
    name: str
    namespace: str
    generation: int
    deleting: bool
    ttl: int | None
    status: Status
    work: Work | Unreadable
    labels: dict[str, str]
    trigger_uid: str
    """Empty unless a trigger made it."""

    @property
    def audit_uid(self) -> str:
        return self.uid


@dataclass(frozen=True, slots=True)
class Job:
    uid: str
    version: int
    audit_uid: str
    name: str
    namespace: str
    deleting: bool
    suspended: bool
    queue: str | None
    image: str
    packed: str
    deadline: int | None
    complete: bool
    failure: Body | None
    seconds: float
    """How long it took, once complete."""

    @property
    def finished(self) -> bool:
        return self.complete or self.failure is not None


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str
    version: int
    audit_uid: str
    job_uid: str
    name: str
    namespace: str
    index: str | None
    created: float
    gone_by: float | None
    """If it is being deleted, when its grace period ends."""
    phase: str
    reason: str
    message: str
    scheduling: Body
    disruption: str | None
    container: Body
    """The miner's state: `waiting`, `running` or `terminated`."""

    @property
    def deleting(self) -> bool:
        return self.gone_by is not None

    def lost(self, now: float) -> bool:
        """Whether it should have ended long ago. A dead node never confirms that a pod has."""
        return self.live and self.gone_by is not None and now > self.gone_by + _OVERDUE_SECONDS

    @property
    def placed(self) -> float | None:
        """When it got a node."""
        done = self.scheduling.get("status") == "True"
        return seconds_of(self.scheduling["lastTransitionTime"]) if done else None

    @property
    def ended(self) -> float | None:
        time = self.container.get("terminated", {}).get("finishedAt")
        return seconds_of(time) if time else None

    @property
    def live(self) -> bool:
        return self.phase not in ("Succeeded", "Failed")

    @property
    def running(self) -> bool:
        return self.live and "running" in self.container and not self.deleting

    @property
    def started(self) -> str | None:
        state = self.container.get("running") or self.container.get("terminated") or {}
        return state.get("startedAt")


@dataclass(frozen=True, slots=True)
class Alert:
    """A warning event. Some causes, such as a quota or a missing volume, show nowhere else."""

    uid: str
    version: int
    subject_uid: str
    reason: str
    message: str
    time: float


def _conditions(body: Body) -> dict[str, Body]:
    return {each["type"]: each for each in body.get("status", {}).get("conditions") or []}


def _holding(body: Body, kind: str) -> Body | None:
    condition = _conditions(body).get(kind)
    return condition if condition and condition["status"] == "True" else None


def held_back_by(workload: Body) -> str | None:
    conditions = (_conditions(workload).get(each, {}) for each in ("QuotaReserved", "Admitted"))
    return next((each.get("message") for each in conditions if each.get("status") == "False"), None)


def work_of(name: str, fields: Body) -> Work | Unreadable:
    try:
        spec = Spec.model_validate(fields)
    except ValidationError as error:
        is_newer = any(
            each["type"] in ("extra_forbidden", "literal_error") for each in error.errors()
        )
        return Unreadable("; ".join(problems(error, "spec")), is_newer)
    # Without `job`, which may change, so that every pod of the audit gets the same text.
    document = {"apiVersion": API_VERSION, "kind": "BiasAudit", "metadata": {"name": name}}
    fixed = {**fields, "job": spec.job.model_dump(include={"suite_shards"}, exclude_none=True)}
    model = spec.model
    source, version = (model.mlflow and model.mlflow.registered) or (model.source, None)
    labeller = spec.survey and spec.survey.labeller.transformers
    hosted = ((field, each) for field, each in spec.walk() if isinstance(each, Endpoint))
    return Work(
        packed=handover.pack(document | {"spec": fixed}),
        job=spec.job,
        model=":".join(filter(None, (model.name or source, model.version or version))),
        registered=source if version else None,
        experiment=spec.tracking.experiment,
        shards=len(shards(spec)),
        draws_last=bool(spec.mine or spec.compare or (model.folder and labeller)),
        remote_code=spec.runs_code,
        keys_sent=tuple((field, e.api_key_env, e.url) for field, e in hosted if e.api_key_env),
        flaw=model.mlflow.flaw if model.mlflow else None,
        lenient=spec.gate.inconclusive == "pass",
    )


def audit_of(body: Body) -> Audit:
    meta = body["metadata"]
    return Audit(
        uid=meta["uid"],
        version=int(meta["resourceVersion"]),
        name=meta["name"],
        namespace=meta["namespace"],
        generation=meta["generation"],
        deleting="deletionTimestamp" in meta,
        ttl=body["spec"].get("job", {}).get("ttlSecondsAfterFinished"),
        status=Status.model_validate(body.get("status", {})),
        work=work_of(meta["name"], body["spec"]),
        labels=meta.get("labels", {}),
        trigger_uid=_controller_uid(meta),
    )


def owned_by(kind: str, name: str, uid: str) -> list[Body]:
    owner = {"apiVersion": API_VERSION, "kind": kind, "name": name, "uid": uid}
    return [owner | {"controller": True, "blockOwnerDeletion": True}]


def _controller_uid(meta: Body) -> str:
    return next((o["uid"] for o in meta.get("ownerReferences", []) if o.get("controller")), "")


def job_of(body: Body) -> Job:
    meta, status = body["metadata"], body.get("status", {})
    template = body["spec"]["template"]
    times = [seconds_of(status[key]) for key in ("startTime", "completionTime") if key in status]
    return Job(
        uid=meta["uid"],
        version=int(meta["resourceVersion"]),
        audit_uid=meta["labels"][UID_LABEL],
        name=meta["name"],
        namespace=meta["namespace"],
        deleting="deletionTimestamp" in meta,
        suspended=body["spec"].get("suspend", False),
        queue=meta["labels"].get(QUEUE_LABEL),
        image=template["spec"]["containers"][0]["image"],
        packed=template["metadata"].get("annotations", {}).get(SPEC_ANNOTATION, ""),
        deadline=body["spec"].get("activeDeadlineSeconds"),
        complete=_holding(body, "Complete") is not None,
        failure=_holding(body, "Failed"),
        seconds=times[-1] - times[0] if times else 0,
    )


def pod_of(body: Body) -> Pod:
    meta, status = body["metadata"], body.get("status", {})
    states = {each["name"]: each["state"] for each in status.get("containerStatuses", [])}
    disruption = _holding(body, "DisruptionTarget")
    return Pod(
        uid=meta["uid"],
        version=int(meta["resourceVersion"]),
        audit_uid=meta["labels"][UID_LABEL],
        job_uid=_controller_uid(meta),
        name=meta["name"],
        namespace=meta["namespace"],
        index=meta.get("annotations", {}).get(_INDEX_ANNOTATION),
        created=seconds_of(meta["creationTimestamp"]),
        gone_by=seconds_of(meta["deletionTimestamp"]) if "deletionTimestamp" in meta else None,
        phase=status.get("phase", "Pending"),
        reason=status.get("reason", ""),
        message=status.get("message", ""),
        scheduling=_conditions(body).get("PodScheduled", {}),
        disruption=disruption.get("message", "") if disruption else None,
        container=states.get("miner", {}),
    )


def alert_of(body: Body) -> Alert:
    meta = body["metadata"]
    return Alert(
        uid=meta["uid"],
        version=int(meta["resourceVersion"]),
        subject_uid=body["involvedObject"].get("uid", ""),
        reason=body.get("reason", ""),
        message=body.get("message", ""),
        time=seconds_of(body.get("lastTimestamp") or meta["creationTimestamp"]),
    )
