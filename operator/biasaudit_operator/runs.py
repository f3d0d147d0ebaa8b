"""Audits' MLflow runs, through the REST API: MLflow's own client would outweigh the operator."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import requests
from pydantic import ValidationError

from biasaudit.base.redaction import excerpt
from biasaudit.store import handover
from biasaudit_operator import metrics
from biasaudit_operator.resources import Audit

CLUSTER_TAG, NAMESPACE_TAG = "biasaudit.cluster", "biasaudit.namespace"
_TIMEOUT = (3, 15)  # seconds to connect, and to read
_RESPITE = 3  # seconds without calls after an outage, so that it cannot tie up every worker
_MISSING, _EXISTS = "RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS"


class MlflowError(Exception):
    """A call to MLflow failed. The text goes into a status, so it changes only with the cause."""


@dataclass(frozen=True)
class Run:
    id: str
    experiment_id: str
    status: str
    tags: dict[str, str]
    metrics: dict[str, Any]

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
    info, data = body["info"], body.get("data", {})
    tags, values = (
        {e["key"]: e.get("value") for e in data.get(k, [])} for k in ("tags", "metrics")
    )
    return Run(info["run_id"], info["experiment_id"], info["status"], tags, values)


class Runs:
    """Finds and closes runs, with the credentials that MLflow's client reads in the pods."""

    def __init__(self, url: str, cluster: str) -> None:
        self._url = url.rstrip("/")
        self._cluster = cluster
        self._outage: tuple[float, str] = (0, "")
        self._session = session = requests.Session()
        # MLflow's server drops an idle connection after five seconds, just as the next poll comes.
        session.headers["Connection"] = "close"
        self._verify = os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH") or True
        user, password, token = (
            os.environ.get(f"MLFLOW_TRACKING_{name}") for name in ("USERNAME", "PASSWORD", "TOKEN")
        )
        if user and password:
            session.auth = user, password
        elif token:
            session.headers["Authorization"] = f"Bearer {token}"

    def _call(self, method: str, path: str, tolerate: str | None = None, **fields: Any) -> Any:
        until, cause = self._outage
        if time.monotonic() < until:
            raise MlflowError(cause)
        sent: dict[str, Any] = {"params" if method == "GET" else "json": fields}
        url = f"{self._url}/api/2.0/mlflow/{path}"
        try:
            response = self._session.request(
                method, url, timeout=_TIMEOUT, verify=self._verify, **sent
            )
            answer = response.json() if response.ok else None
        except OSError as error:  # as all of requests' errors are
            cause = f"MLflow at {self._url} gives no usable answer ({type(error).__name__})"
            self._outage = time.monotonic() + _RESPITE, cause
            metrics.MLFLOW_UP.set(0)
            raise MlflowError(cause) from error
        usable = response.ok or (tolerate is not None and tolerate in response.text)
        metrics.MLFLOW_UP.set(usable)
        if not usable:
            text = excerpt(response.text, 200)
            raise MlflowError(f"MLflow at {self._url} answers {response.status_code}: {text}")
        return answer

    def _all(self, path: str, key: str, **fields: Any) -> Iterator[Any]:
        while True:
            page = self._call("POST", path, max_results=1000, **fields)
            yield from page.get(key, [])
            if not page.get("next_page_token"):
                return
            fields["page_token"] = page["next_page_token"]

    def get(self, run_id: str) -> Run | None:
        body = self._call("GET", "runs/get", _MISSING, run_id=run_id)
        active = body and body["run"]["info"]["lifecycle_stage"] == "active"
        return _run_of(body["run"]) if active else None

    def find(self, audit: Audit, experiment: str, create: bool) -> Run | None:
        """Find the audit's run by its tag, as the pods do, and never by the status."""
        experiment_id = self._experiment(experiment, create)
        if experiment_id is None:
            return None
        tagged = self._all(
            "runs/search",
            "runs",
            experiment_ids=[experiment_id],
            filter=f"tags.`{handover.UID_TAG}` = '{audit.uid}'",
            order_by=["attributes.start_time ASC"],
        )
        body = next(tagged, None) or (self._create(audit, experiment_id) if create else None)
        return _run_of(body) if body else None

    def _experiment(self, name: str, create: bool) -> str | None:
        body = self._call("GET", "experiments/get-by-name", _MISSING, experiment_name=name)
        if body is None and create:
            tags = _pairs(handover.EXPERIMENT_TAGS)
            self._call("POST", "experiments/create", _EXISTS, name=name, tags=tags)
            return self._experiment(name, create=False)
        if body and body["experiment"]["lifecycle_stage"] != "active" and create:
            raise MlflowError(f"MLflow's experiment {name!r} is deleted; restore it")
        return str(body["experiment"]["experiment_id"]) if body else None

    def _create(self, audit: Audit, experiment_id: str) -> Any:
        tags = {
            handover.UID_TAG: audit.uid,
            handover.COMPLETE_TAG: "false",
            CLUSTER_TAG: self._cluster,
            NAMESPACE_TAG: audit.namespace,
        }
        fields = {"run_name": audit.name, "start_time": _now_ms(), "tags": _pairs(tags)}
        return self._call("POST", "runs/create", None, experiment_id=experiment_id, **fields)["run"]

    def experiment_ids(self) -> list[str]:
        return [each["experiment_id"] for each in self._all("experiments/search", "experiments")]

    def running(self) -> list[Run]:
        """Return this cluster's running runs. Other clusters and machines may share the server."""
        ids = self.experiment_ids()
        wanted = f"tags.`{CLUSTER_TAG}` = '{self._cluster}' and attributes.status = 'RUNNING'"
        return [
            _run_of(body)
            for start in range(0, len(ids), 100)
            for body in self._all(
                "runs/search", "runs", experiment_ids=ids[start : start + 100], filter=wanted
            )
        ]

    def close(self, run_id: str, status: str, reason: str) -> None:
        self._call("POST", "runs/set-tag", run_id=run_id, key=handover.ERROR_TAG, value=reason)
        self._call("POST", "runs/update", run_id=run_id, status=status, end_time=_now_ms())


def _pairs(tags: dict[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in tags.items()]


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
