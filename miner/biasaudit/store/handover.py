"""What the operator and its pods tell each other. A pod has no access to the cluster's API.

The audit reaches a pod as a file, and the rest in a variable.
Progress comes back as tags of the MLflow run. The outcome comes as the pod's termination message,
which nobody can edit.
"""

import base64
import gzip
import json
import re
from pathlib import PurePosixPath
from typing import Any

from biasaudit.store.records.base import Record
from biasaudit.store.records.gate import Verdict

AUDIT_FILE = PurePosixPath("/etc/biasaudit/audit/packed")
AUDIT_FOLDER = PurePosixPath("/audit")  # where relative paths start
VOLUME_ROOTS = ("/data", "/mnt")  # where else volumes may lie
ASSIGNMENT_VARIABLE = "BIASAUDIT_ASSIGNMENT"
SHARED_LLM_KEY = "SHAREDLLM_API_KEY"
GRACE_SECONDS = 60
EXIT_INTERRUPTED = 143

MAIN = "main"  # the shard that is the whole audit
UID_TAG = "biasaudit.uid"  # of the BiasAudit whose run it is
OWNER_TAG = "biasaudit.owner"  # the same uid, on every run that its pods start
CLUSTER_TAG, NAMESPACE_TAG = "biasaudit.cluster", "biasaudit.namespace"
PROGRESS_TAGS = "biasaudit.progress."  # followed by the name of a shard
COMPLETE_TAG = "biasaudit.complete"
ERROR_TAG = "biasaudit.last_error"
WORST_PROMPT_TAG = "biasaudit.worst_prompt"
VERDICT_TAG = "biasaudit.verdict"
VERDICT_BEFORE_TAG, LABELLED_TAG = "biasaudit.verdict_before", "biasaudit.labelled_by"
REVIEW_TAG = "biasaudit.review"
CAUSE_TAG = "biasaudit.cause"
TOO_OLD = "an audit needs the server to be MLflow 3.0 or later"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Report(Record):
    """One shard's progress, in images. `total` is the whole audit's."""

    done: int
    total: int
    per_second: float | None = None


class Assignment(Record):
    namespace: str
    cluster: str
    has_gpu: bool
    shared_llm: dict[str, Any] | None = None
    """An `llm.endpoint`, for an audit that leaves its LLM at the default."""
    model_owner: str | None = None
    """The namespace to which the chart gives the audited registered model."""
    only_namespace: str | None = None
    """If audits run in just one. It owns any model that neither the chart nor a tag gives away."""


class Outcome(Record):
    run_id: str
    experiment_id: str
    verdict: Verdict | None = None
    cause: str | None = None
    prompts: int
    scored: int
    worst_prompt: str | None = None
    worst_score: float | None = None


class Failure(Record):
    reason: str
    message: str


def like(text: str) -> str:
    """Return a pattern that matches this text, and others. MLflow's filters cannot quote all."""
    return re.sub(r"[^A-Za-z0-9.-]+", "%", text)


def not_yours(model: str, owner: str | None) -> str:
    whose = f"belongs to the namespace {owner}" if owner else "belongs to no namespace yet"
    return f"{model} {whose}, which the chart's audits.modelOwners decides"


def experiment_of(name: str, namespace: str | None) -> str:
    """Name a namespace's own experiment. MLflow grants rights by experiment."""
    return f"{name}/{namespace}" if namespace else name


def run_url(server: str, experiment_id: str, run_id: str) -> str:
    # Without this parameter, a fresh browser lands in MLflow's view for LLM traces.
    page = f"#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
    return f"{server.rstrip('/')}/{page}"


def pack(document: dict[str, Any]) -> str:
    return base64.b64encode(gzip.compress(json.dumps(document).encode(), mtime=0)).decode()


def unpack(text: str) -> Any:
    return json.loads(gzip.decompress(base64.b64decode(text)))
