"""Builds an audit's Jobs: the shards, if it has any, and then the main one."""

import hashlib
from pathlib import PurePosixPath
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.spec import job as job_spec
from biasaudit.store import handover
from biasaudit_operator.resources import (
    API_VERSION,
    QUEUE_LABEL,
    SPEC_ANNOTATION,
    UID_LABEL,
    Audit,
    Job,
    Work,
)
from biasaudit_operator.settings import Settings

# All of a pod's annotations together may take 256 KiB.
MAX_PACKED = 240 * 1024
_CACHE, _MLFLOW_CA = "/cache", PurePosixPath("/etc/biasaudit/mlflow-ca")

Json = dict[str, Any]


def _short_name(audit: Audit) -> str:
    """Shorten the name, since a pod's host name, the Job's name with an index, is a DNS label."""
    return audit.name.replace(".", "-")[:40].rstrip("-")


def job_name(audit: Audit, sharded: bool) -> str:
    """Name a Job. The uid's hash tells apart long names, and a deleted audit of the same name."""
    digest = hashlib.sha256(audit.uid.encode()).hexdigest()[:8]
    return f"{_short_name(audit)}-{digest}{'-shards' if sharded else ''}"


def gpus_of(work: Work, sharded: bool) -> int:
    """Return the GPUs per pod. A main pod that only merges a suite's shards needs none."""
    return work.job.gpus if sharded or work.draws_last or not work.shards else 0


def build_job(
    audit: Audit, work: Work, settings: Settings, sharded: bool, after: Job | None
) -> Json:
    """Build a Job. `after` is the shards' finished Job, which has used some of the deadline."""
    job = work.job
    # The chart may have been upgraded since, and scores of two releases must not be merged.
    image = after.image if after else job.image or settings.pods.image
    packed = after.packed if after else work.packed
    labels = {
        UID_LABEL: audit.uid,
        "biasaudit.dev/audit": audit.name[:63].rstrip("-."),
        "app.kubernetes.io/name": "biasaudit",
        "app.kubernetes.io/component": "miner",
    }
    spec: Json = {
        "suspend": job.suspend or job.queue is not None,  # Kueue lifts it
        # Never two pods at the same steps: a new one waits until the old one has gone.
        "podReplacementPolicy": "Failed",
        "podFailurePolicy": {
            "rules": [
                _on_exit(InvalidInputError.exit_code, "FailJob"),
                {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
                _on_exit(handover.EXIT_INTERRUPTED, "Ignore"),
            ]
        },
        "template": {
            "metadata": {
                "labels": settings.pods.labels | labels,
                "annotations": settings.pods.annotations | {SPEC_ANNOTATION: packed},
            },
            "spec": _pod(audit, job, settings, image, gpus_of(work, sharded)),
        },
    }
    if sharded:
        spec |= {
            "completionMode": "Indexed",
            "completions": work.shards,
            "parallelism": min(work.shards, job.parallelism or work.shards),
        }
    # The operator holds each shard to its own share of these. With backoffLimitPerIndex, a failed
    # pod keeps its finalizer until it is replaced, and the namespace can then never be deleted.
    spec["backoffLimit"] = job.retries * spec.get("completions", 1)
    if job.deadline_seconds:
        spec["activeDeadlineSeconds"] = max(
            1, job.deadline_seconds - round(after.seconds if after else 0)
        )
    owner = {"apiVersion": API_VERSION, "kind": "BiasAudit", "name": audit.name, "uid": audit.uid}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": job_name(audit, sharded),
            "labels": labels | ({QUEUE_LABEL: job.queue} if job.queue else {}),
            "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
        },
        "spec": spec,
    }


def _on_exit(code: int, action: str) -> Json:
    codes = {"containerName": "miner", "operator": "In", "values": [code]}
    return {"action": action, "onExitCodes": codes}


def _pod(audit: Audit, job: job_spec.Job, settings: Settings, image: str, gpus: int) -> Json:
    volumes = _volumes(job, settings)
    resources = _resources(job, settings, gpus)
    tolerations = [each.model_dump(exclude_none=True) for each in job.tolerations]
    if job.gpus:  # even a pod that only merges is bound to the GPU nodes by its selector
        tolerations.append({"key": job.gpu_resource, "operator": "Exists", "effect": "NoSchedule"})
    credentials = settings.mlflow.credentials_secret
    container = {
        "name": "miner",
        "image": image,
        "imagePullPolicy": settings.pods.image_pull_policy,
        "command": ["python", "-P", "-m", "biasaudit.pod", "--uid", audit.uid],
        "workingDir": "/tmp",
        "env": _env(job, settings, gpus, resources),
        "envFrom": [{"secretRef": {"name": credentials}}] if credentials else [],
        "resources": resources,
        "volumeMounts": [{"name": name, **mount} for name, (mount, _) in volumes.items()],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,  # a Service named `mlflow` would set MLFLOW_PORT
        "terminationGracePeriodSeconds": handover.GRACE_SECONDS,
        "securityContext": settings.pods.security_context,
        "containers": [container],
        "volumes": [{"name": name, **source} for name, (_, source) in volumes.items()],
    }
    optional = {
        "serviceAccountName": settings.pods.service_account_name,
        "imagePullSecrets": [{"name": name} for name in settings.pods.image_pull_secrets],
        "nodeSelector": job.node_selector,
        "tolerations": tolerations,
        "affinity": job.affinity,
        "priorityClassName": job.priority_class_name,
        "runtimeClassName": job.runtime_class_name,
    }
    return pod | {key: value for key, value in optional.items() if value}


def _resources(job: job_spec.Job, settings: Settings, gpus: int) -> Json:
    given = (
        job.resources.model_dump(exclude_none=True) if job.resources else settings.pods.resources
    )
    devices = {job.gpu_resource: gpus} if gpus else {}
    return {kind: given.get(kind, {}) | devices for kind in ("requests", "limits")}


def _env(job: job_spec.Job, settings: Settings, gpus: int, resources: Json) -> list[Json]:
    values = {
        "MLFLOW_TRACKING_URI": settings.mlflow.url,
        "HOME": "/tmp",
        "BIASAUDIT_CACHE": "off",  # it would go with the pod, and only fill the node's disk
        "USER": "biasaudit",  # torch looks the name up, and the uid may have none
    }
    if settings.mlflow.ca_config_map:
        values["MLFLOW_TRACKING_SERVER_CERT_PATH"] = f"{_MLFLOW_CA}/ca.crt"
    if settings.pods.model_cache_claim:
        # Weights only. Compiled kernels and copies of remote code stay in the pod that made them.
        values["HF_HUB_CACHE"] = _CACHE
    if settings.pods.offline:
        values["HF_HUB_OFFLINE"] = "1"
    if not gpus:
        values["NVIDIA_VISIBLE_DEVICES"] = "void"  # CUDA base images ask for all of the node's
    env: dict[str, Json] = {name: {"value": value} for name, value in values.items()}
    if "cpu" in resources["limits"]:  # torch would start a thread for each of the node's cores
        env["OMP_NUM_THREADS"] = {"valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}
    env |= {each["name"]: each for each in settings.pods.env}
    for secret in job.secrets:
        env[secret.env] = {"valueFrom": {"secretKeyRef": {"name": secret.name, "key": secret.key}}}
    return [{"name": name, **source} for name, source in env.items()]


def _volumes(job: job_spec.Job, settings: Settings) -> dict[str, tuple[Json, Json]]:
    """Return each volume's mount and source, by its name."""
    file = {
        "path": handover.AUDIT_FILE.name,
        "fieldRef": {"fieldPath": f"metadata.annotations['{SPEC_ANNOTATION}']"},
    }
    volumes: dict[str, tuple[Json, Json]] = {
        "audit": (_read_only(handover.AUDIT_FILE.parent), {"downwardAPI": {"items": [file]}}),
        "tmp": ({"mountPath": "/tmp"}, {"emptyDir": {}}),
        "shm": ({"mountPath": "/dev/shm"}, {"emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}),
    }
    if claim := settings.pods.model_cache_claim:
        volumes["models"] = {"mountPath": _CACHE}, {"persistentVolumeClaim": {"claimName": claim}}
    if name := settings.mlflow.ca_config_map:
        volumes["mlflow-ca"] = _read_only(_MLFLOW_CA), {"configMap": {"name": name}}
    for index, volume in enumerate(job.volumes):
        source: Json = {"configMap": {"name": volume.config_map}}
        if volume.claim:
            source = {"persistentVolumeClaim": {"claimName": volume.claim, "readOnly": True}}
        volumes[f"input-{index}"] = _read_only(handover.AUDIT_FOLDER / volume.path), source
    return volumes


def _read_only(path: PurePosixPath) -> Json:
    return {"mountPath": str(path), "readOnly": True}
