"""Finds audits' MLflow runs, and closes them. Their pods start them."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from biasaudit.store import handover
from biasaudit_operator.mlflow_api import DENIED, MISSING, MlflowApi
from biasaudit_operator.resources import Audit


@dataclass(frozen=True)
class Run:
    id: str
    experiment_id: str
    status: str
    tags: dict[str, str]

    def reports(self) -> dict[str, handover.Report]:
        """Return each shard's progress, by name. Anyone can edit a tag, so skip a damaged one."""
        found = {}
        for key, value in self.tags.items():
            if key.startswith(handover.PROGRESS_TAGS):
                with suppress(ValidationError):
                    shard = key.removeprefix(handover.PROGRESS_TAGS)
                    found[shard] = handover.Report.model_validate_json(value)
        return found


def _run_of(body: dict[str, Any]) -> Run:
    info = body["info"]
    tags = {each["key"]: each.get("value") for each in body.get("data", {}).get("tags", [])}
    return Run(info["run_id"], info["experiment_id"], info["status"], tags)


@dataclass(frozen=True)
class Runs:
    api: MlflowApi
    cluster: str

    def get(self, run_id: str) -> Run | None:
        body = self.api.call("GET", "runs/get", MISSING, DENIED, run_id=run_id)
        active = body and body["run"]["info"]["lifecycle_stage"] == "active"
        return _run_of(body["run"]) if active else None

    def find(self, audit: Audit, experiment: str) -> Run | None:
        """Return the audit's run, once it has one that the operator's login may read."""
        if audit.status.run_id:
            return self.get(audit.status.run_id)
        name = handover.experiment_of(experiment, audit.namespace)
        body = self.api.call(
            "GET", "experiments/get-by-name", MISSING, DENIED, experiment_name=name
        )
        ids = [body["experiment"]["experiment_id"]] if body else []
        return next(iter(self._search(ids, f"tags.`{handover.UID_TAG}` = '{audit.uid}'")), None)

    def running(self) -> list[Run]:
        """Return this cluster's running runs. Other clusters and machines may share the server."""
        experiments = self.api.each("POST", "experiments/search", "experiments")
        own = f"tags.`{handover.CLUSTER_TAG}` = '{self.cluster}'"
        ids = [each["experiment_id"] for each in experiments]
        return self._search(ids, f"{own} and attributes.status = 'RUNNING'")

    def _search(self, experiments: list[str], condition: str) -> list[Run]:
        groups = (experiments[start : start + 100] for start in range(0, len(experiments), 100))
        return [
            _run_of(body)
            for ids in groups
            for body in self.api.each(
                "POST", "runs/search", "runs", experiment_ids=ids, filter=condition
            )
        ]

    def close(self, run_id: str, status: str, reason: str) -> None:
        self.api.call("POST", "runs/set-tag", run_id=run_id, key=handover.ERROR_TAG, value=reason)
        now = time.time_ns() // 1_000_000
        self.api.call("POST", "runs/update", run_id=run_id, status=status, end_time=now)
