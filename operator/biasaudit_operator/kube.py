"""The operator's calls to the API server, in the plain JSON that kopf also delivers."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import urllib3
from kubernetes import client

from biasaudit_operator import metrics, resources
from biasaudit_operator.resources import API_VERSION, UID_LABEL, Audit, Body
from biasaudit_operator.trigger_resource import Trigger, trigger_of

PAGE = 100
_TIMEOUT = (5, 30)  # seconds to connect, and to read


@dataclass(frozen=True, eq=False)
class Kind:
    api_version: str
    plural: str
    parse: Callable[[Body], Any]
    selectors: dict[str, str] = field(default_factory=dict)

    def path(self, namespace: str | None, *rest: str) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join(("", root, self.api_version, *scope, self.plural, *rest))


AUDITS = Kind(API_VERSION, "biasaudits", resources.audit_of)
JOBS = Kind("batch/v1", "jobs", resources.job_of, {"labelSelector": UID_LABEL})
PODS = Kind("v1", "pods", resources.pod_of, {"labelSelector": UID_LABEL})
ALERTS = Kind(
    "v1",
    "events",
    resources.alert_of,
    # A pod's own status tells of scheduling, and such events are by far the most.
    {"fieldSelector": "type=Warning,reason!=FailedScheduling,involvedObject.kind!=BiasAudit"},
)
TRIGGERS = Kind(API_VERSION, "biasaudittriggers", trigger_of)
KINDS = (AUDITS, JOBS, PODS, ALERTS)  # without which no audit runs


class ApiError(Exception):
    """A call to the API server failed. `code` is the HTTP status, or 0 if no answer came."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Kube:
    def __init__(self, configuration: Any) -> None:
        self._client = client.ApiClient(configuration)

    def _call(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = "application/json",
        **query: Any,
    ) -> Any:
        headers = {"Accept": "application/json", "Content-Type": content_type}
        request = self._client.param_serialize(
            method, path, None, query, headers, body, auth_settings=["BearerToken"]
        )
        try:
            response = self._client.call_api(*request, _request_timeout=_TIMEOUT)
            data = response.read()
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            metrics.REQUESTS.labels(method, "0").inc()
            raise ApiError(0, f"{method} {path}: {error}") from error
        metrics.REQUESTS.labels(method, str(response.status)).inc()
        if response.status < 300:
            return json.loads(data)
        is_json = data.startswith(b"{")
        message = json.loads(data).get("message", "") if is_json else data.decode(errors="replace")
        raise ApiError(response.status, message)

    def pages(self, kind: Kind, namespace: str | None, limit: int = PAGE) -> Iterator[Body]:
        query: dict[str, Any] = {**kind.selectors, "limit": limit}
        while True:
            page = self._call("GET", kind.path(namespace), **query)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def refusal(self, namespace: str | None, kinds: Sequence[Kind] = KINDS) -> ApiError | None:
        """Why the operator cannot list these kinds there, if it cannot."""
        try:
            for kind in kinds:
                next(self.pages(kind, namespace, limit=1))
        except ApiError as error:
            return error
        return None

    def why_queued(self, job: resources.Job) -> str | None:
        """Return Kueue's own reason for holding a Job back, if it gives one that we may read."""
        for version in ("v1beta2", "v1beta1"):
            path = f"/apis/kueue.x-k8s.io/{version}/namespaces/{job.namespace}/workloads"
            try:
                found = self._call("GET", path, labelSelector=f"kueue.x-k8s.io/job-uid={job.uid}")
            except ApiError as error:
                if error.code not in (403, 404):
                    raise
            else:
                return next(filter(None, map(resources.held_back_by, found["items"])), None)
        return None

    def create(self, kind: Kind, namespace: str, body: Body) -> Any:
        # Strict, or a misspelt key of an affinity would be dropped without a word.
        return self._call("POST", kind.path(namespace), body, fieldValidation="Strict")

    def delete(self, kind: Kind, namespace: str, name: str, **preconditions: str) -> None:
        options = {"propagationPolicy": "Background", "preconditions": preconditions}
        self._call("DELETE", kind.path(namespace, name), options)

    def change_job(self, namespace: str, job: str, **fields: Any) -> Any:
        patch = {"spec": fields}
        return self._call("PATCH", JOBS.path(namespace, job), patch, "application/merge-patch+json")

    def set_status(self, kind: Kind, item: Audit | Trigger, status: Body) -> Any:
        """Write the status. It fails with 409 if the resource has changed since it was read."""
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": str(item.version)},
            {"op": "add", "path": "/status", "value": status},
        ]
        path = kind.path(item.namespace, item.name, "status")
        return self._call("PATCH", path, patch, "application/json-patch+json")
