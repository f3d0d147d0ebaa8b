"""What the operator and its pods tell each other. A pod has no access to the cluster's API.

The audit reaches a pod as a file. Progress and findings come back as tags of the MLflow run, and
the cause of a failure as the pod's termination message.
"""

import base64
import gzip
import json
from pathlib import PurePosixPath
from typing import Any

from biasaudit.store.records.base import Record

AUDIT_FILE = PurePosixPath("/etc/biasaudit/audit/packed")
AUDIT_FOLDER = PurePosixPath("/audit")  # where relative paths start
VOLUME_ROOTS = ("/data", "/mnt")  # where else volumes may lie
GRACE_SECONDS = 60
EXIT_INTERRUPTED = 143

MAIN = "main"  # the shard that is the whole audit
UID_TAG = "biasaudit.uid"
PROGRESS_TAGS = "biasaudit.progress."  # followed by the name of a shard
COMPLETE_TAG = "biasaudit.complete"
DEVICE_TAG = "biasaudit.device"
ERROR_TAG = "biasaudit.last_error"
WORST_PROMPT_TAG = "biasaudit.worst_prompt"
VERDICT_TAG = "biasaudit.verdict"
CAUSE_TAG = "biasaudit.cause"
WORST_SCORE_METRIC = "findings/lowest_score"
COUNT_METRICS = ("findings/prompts_scored", "findings/prompts")
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Report(Record):
    """One shard's progress, in images. `total` is the whole audit's."""

    done: int
    total: int
    per_second: float | None = None
    device: str | None = None


class Failure(Record):
    reason: str
    message: str


def run_url(server: str, experiment_id: str, run_id: str) -> str:
    # Without this parameter, a fresh browser lands in MLflow's view for LLM traces.
    page = f"#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
    return f"{server.rstrip('/')}/{page}"


def pack(document: dict[str, Any]) -> str:
    return base64.b64encode(gzip.compress(json.dumps(document).encode(), mtime=0)).decode()


def unpack(text: str) -> Any:
    return json.loads(gzip.decompress(base64.b64decode(text)))
