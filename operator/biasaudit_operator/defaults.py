"""Merges what an audit asks of the cluster with the chart's defaults and caps."""

from fnmatch import fnmatchcase
from typing import Any

from kubernetes.utils import parse_quantity

from biasaudit.spec.job import Job
from biasaudit_operator.resources import QUEUE_LABEL, Audit
from biasaudit_operator.settings import Pods

Json = dict[str, Any]

# A service mesh's sidecar would keep a pod, and its GPU, after the audit has ended.
_NO_SIDECAR_LABELS = {"sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled"}
_NO_SIDECAR_ANNOTATIONS = {
    "linkerd.io/inject": "disabled",
    "consul.hashicorp.com/connect-inject": "false",
}
# By these, a tool takes an object for one that it made, and may delete it.
_TRACKING = ("app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "biasaudit.dev/*")
_TRACKING_DOMAINS = ("*argoproj.io/*", "*fluxcd.io/*", "*helm.sh/*", "applyset.kubernetes.io/*")


def _matching(labels: dict[str, str], patterns: tuple[str, ...]) -> dict[str, str]:
    return {k: v for k, v in labels.items() if any(fnmatchcase(k, each) for each in patterns)}


def inherited_labels(labels: dict[str, str]) -> dict[str, str]:
    tracking = _matching(labels, (*_TRACKING, *_TRACKING_DOMAINS))
    return {key: value for key, value in labels.items() if key not in tracking}


def job_labels(audit: Audit, job: Job, chart: Pods) -> dict[str, str]:
    queue = job.queue or audit.labels.get(QUEUE_LABEL) or chart.queue
    return inherited_labels(audit.labels) | ({QUEUE_LABEL: queue} if queue else {})


def pod_labels(audit: Audit, chart: Pods) -> dict[str, str]:
    """Copy only those that the chart lists: a label can admit a pod to a Service or a network."""
    copied = _matching(inherited_labels(audit.labels), tuple(chart.copied_labels))
    return copied | _NO_SIDECAR_LABELS | chart.labels


def pod_annotations(chart: Pods) -> dict[str, str]:
    return _NO_SIDECAR_ANNOTATIONS | chart.annotations


def placement(job: Job, chart: Pods) -> Json:
    tolerations = chart.tolerations + [e.model_dump(exclude_none=True) for e in job.tolerations]
    if job.gpus:  # even a pod that only merges is bound to the GPU nodes by its selector
        tolerations.append({"key": job.gpu_resource, "operator": "Exists", "effect": "NoSchedule"})
    return {
        "nodeSelector": chart.node_selector | job.node_selector,
        "tolerations": tolerations,
        "affinity": job.affinity or chart.affinity,
        "priorityClassName": job.priority_class_name or chart.priority_class_name,
        "runtimeClassName": job.runtime_class_name or chart.runtime_class_name,
    }


def resources(audit: Audit, job: Job, chart: Pods) -> Json:
    """Merge them by amount. One of the chart's gives way if it contradicts one of the audit's."""
    own = job.resources.model_dump(exclude_none=True) if job.resources else {}
    # Kueue never admits a pod that asks for what its queue does not cover, and few cover disk.
    dropped = "ephemeral-storage" if QUEUE_LABEL in job_labels(audit, job, chart) else None
    requests, limits = (
        {name: n for name, n in chart.resources.get(k, {}).items() if name != dropped}
        | own.get(k, {})
        for k in ("requests", "limits")
    )
    for name in requests.keys() & limits.keys():
        if parse_quantity(requests[name]) > parse_quantity(limits[name]):
            if name not in own.get("requests", {}):
                requests[name] = limits[name]
            elif name not in own.get("limits", {}):
                limits[name] = requests[name]
    return {"requests": requests, "limits": limits}


def capped(wanted: int | None, cap: int) -> int | None:
    """Return the smaller of the two. None and 0 are no bound."""
    return min(filter(None, (wanted, cap)), default=None)
