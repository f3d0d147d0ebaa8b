"""Builds an audit's Jobs: the shards, if it has any, and then the main one."""

import hashlib
from pathlib import PurePosixPath
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.spec import job as job_spec
from biasaudit.store import handover
from biasaudit_operator import defaults
from biasaudit_operator.resources import (
    QUEUE_LABEL,
    SPEC_ANNOTATION,
    UID_LABEL,
    Audit,
    Job,
    Work,
    owned_by,
)
from biasaudit_operator.settings import Settings

# All of a pod's annotations together may take 256 KiB.
MAX_PACKED = 240 * 1024
_CACHE, _MLFLOW_CA = "/cache", PurePosixPath("/etc/biasaudit/mlflow-ca")
_CA_BUNDLE = PurePosixPath("/etc/biasaudit/ca-bundle")
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")

Json = dict[str, Any]


def _short_name(audit: Audit) -> str:
    """Shorten the name, since a pod's host name, the Job's name with an index, is a DNS label."""
    return audit.name.replace(".", "-")[:40].rstrip("-")


def job_name(audit: Audit, sharded: bool) -> str:
    """Name a Job. The uid's hash tells apart long names, and a deleted audit of the same name."""
    digest = hashlib.sha256(audit.uid.encode()).hexdigest()[:8]
    return f"{_short_name(audit)}-{digest}{'-shards' if sharded else ''}"


def _gpus(work: Work, sharded: bool) -> int:
    """Return the GPUs per pod. A main pod that only merges a suite's shards needs none."""
    return min(work.job.gpus, 1) if sharded or work.draws_last or not work.shards else 0


def build_job(
    audit: Audit, work: Work, settings: Settings, cluster: str, sharded: bool, after: Job | None
) -> Json:
    """Build a Job. `after` is the shards' finished Job, which has used some of the deadline."""
    job, chart = work.job, settings.pods
    # The chart may have been upgraded since, and scores of two releases must not be merged.
    image = after.image if after else audit.status.image or job.image or chart.image
    packed = after.packed if after else work.packed
    inherited = defaults.job_labels(audit, job, chart)
    labels = {
        UID_LABEL: audit.uid,
        "biasaudit.dev/audit": audit.name[:63].rstrip("-."),
        "app.kubernetes.io/name": "biasaudit",
        "app.kubernetes.io/component": "miner",
    }
    spec: Json = {
        "suspend": QUEUE_LABEL in inherited,  # Kueue lifts it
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
                "labels": defaults.pod_labels(audit, chart) | labels,
                "annotations": defaults.pod_annotations(chart) | {SPEC_ANNOTATION: packed},
            },
            "spec": _pod(audit, work, settings, cluster, image, _gpus(work, sharded)),
        },
    }
    if sharded:
        spec |= {
            "completionMode": "Indexed",
            "completions": work.shards,
            "parallelism": defaults.capped(
                min(work.shards, job.parallelism or work.shards), chart.max_parallelism
            ),
        }
    # The operator holds each shard to its own share of these. With backoffLimitPerIndex, a failed
    # pod keeps its finalizer until it is replaced, and the namespace can then never be deleted.
    spec["backoffLimit"] = job.retries * spec.get("completions", 1)
    if deadline := defaults.capped(job.deadline_seconds, chart.max_deadline_seconds):
        spec["activeDeadlineSeconds"] = max(1, deadline - round(after.seconds if after else 0))
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": job_name(audit, sharded),
            "labels": inherited | labels,
            "ownerReferences": owned_by("BiasAudit", audit.name, audit.uid),
        },
        "spec": spec,
    }


def _on_exit(code: int, action: str) -> Json:
    codes = {"containerName": "miner", "operator": "In", "values": [code]}
    return {"action": action, "onExitCodes": codes}


def _pod(audit: Audit, work: Work, settings: Settings, cluster: str, image: str, gpus: int) -> Json:
    job = work.job
    volumes = _volumes(job, settings)
    devices = {job.gpu_resource: gpus} if gpus else {}
    amounts = defaults.resources(audit, job, settings.pods)
    resources = {k: each | devices for k, each in amounts.items()}
    assignment = handover.Assignment(
        namespace=audit.namespace,
        cluster=cluster,
        has_gpu=bool(gpus),
        shared_llm=_shared_llm(settings),
        model_owner=settings.owner_of(work.registered),
        only_namespace=settings.only_namespace,
    )
    credentials = settings.mlflow.credentials_secret
    container = {
        "name": "miner",
        "image": image,
        "imagePullPolicy": settings.pods.image_pull_policy,
        "command": ["python", "-P", "-m", "biasaudit.pod", "--uid", audit.uid],
        "workingDir": "/tmp",
        "env": _env(job, settings, assignment, resources),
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
        **defaults.placement(job, settings.pods),
    }
    return pod | {key: value for key, value in optional.items() if value}


def _shared_llm(settings: Settings) -> Json | None:
    llm = settings.pods.llm
    key = {"apiKeyEnv": handover.SHARED_LLM_KEY} if llm.secret else {}
    return {"url": llm.url, "model": llm.model} | key if llm.url else None


def _env(
    job: job_spec.Job, settings: Settings, assignment: handover.Assignment, resources: Json
) -> list[Json]:
    values = {
        handover.ASSIGNMENT_VARIABLE: assignment.model_dump_json(),
        "MLFLOW_TRACKING_URI": settings.mlflow.url,
        "HOME": "/tmp",
        "BIASAUDIT_CACHE": "off",  # it would go with the pod, and only fill the node's disk
        "USER": "biasaudit",  # torch looks the name up, and the uid may have none
    }
    if settings.mlflow.ca_config_map:
        values["MLFLOW_TRACKING_SERVER_CERT_PATH"] = f"{_MLFLOW_CA}/ca.crt"
    if settings.mlflow.workspace:
        values["MLFLOW_WORKSPACE"] = settings.mlflow.workspace
    if settings.pods.ca_bundle:
        values |= dict.fromkeys(_CA_VARIABLES, f"{_CA_BUNDLE}/ca.crt")
    if settings.pods.model_cache_claim:
        # Weights only. Compiled kernels and copies of remote code stay in the pod that made them.
        values["HF_HUB_CACHE"] = _CACHE
    if settings.pods.offline:
        values["HF_HUB_OFFLINE"] = "1"
    if not assignment.has_gpu:
        values["CUDA_VISIBLE_DEVICES"] = "-1"
        values["NVIDIA_VISIBLE_DEVICES"] = "void"  # CUDA base images ask for all of the node's
    env: dict[str, Json] = {name: {"value": value} for name, value in values.items()}
    if "cpu" in resources["limits"]:  # torch would start a thread for each of the node's cores
        env["OMP_NUM_THREADS"] = {"valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}
    env |= {each["name"]: each for each in settings.pods.env}
    secrets = {each.env: (each.name, each.key) for each in job.secrets}
    if (llm := settings.pods.llm).secret:
        secrets[handover.SHARED_LLM_KEY] = llm.secret, llm.key
    for variable, (name, key) in secrets.items():
        env[variable] = {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}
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
    if name := settings.pods.ca_bundle:
        volumes["ca-bundle"] = _read_only(_CA_BUNDLE), {"configMap": {"name": name}}
    for index, volume in enumerate(job.volumes):
        source: Json = {"configMap": {"name": volume.config_map}}
        if volume.claim:
            source = {"persistentVolumeClaim": {"claimName": volume.claim, "readOnly": True}}
        volumes[f"input-{index}"] = _read_only(handover.AUDIT_FOLDER / volume.path), source
    return volumes


def _read_only(path: PurePosixPath) -> Json:
    return {"mountPath": str(path), "readOnly": True}
