"""Says, from a Job and its pods, what an audit is doing and what a person can do about it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from biasaudit.spec import job as job_spec
from biasaudit.store import handover
from biasaudit_operator.resources import Alert, Job, Pod
from biasaudit_operator.status import State, failed, stuck

_IMAGE_REASONS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_VOLUME_ALERTS = ("FailedMount", "FailedAttachVolume")
_NEVER_ADMITTED = re.compile(
    "unavailable in ClusterQueue|maximum capacity|doesn't exist|not found|is inactive|"
    "doesn't match ClusterQueue selector"
)
_SIDECAR_SECONDS = 60
_MAX_EVICTIONS = 4  # by a node that runs short, which Kubernetes counts as no failure
# Added to what the pod says, which is written for one machine.
_ADVICE = {
    "GatedModel": "Put the token in a Secret that the chart allows, named in spec.job.secrets",
    "BudgetSpent": "Create the audit again with a larger budget",
    "OutOfGpuMemory": "Or choose a larger GPU with spec.job.nodeSelector",
    "GpuUnusable": "Check the node's driver and spec.job.runtimeClassName. A driver older than 580 "
    "needs a miner image that is built with TORCH_BACKEND=cu126",
    "MLflowRefused": "Check this namespace's Secret named in the chart's mlflow.external",
    "MLflowUnreachable": "Check the server, the chart's mlflow values, and any NetworkPolicy",
}
STARTING = State("Pending", "Starting", "Waiting for a pod to start")


def _sentences(*parts: str | None) -> str:
    return ". ".join(part.strip().rstrip(".") for part in parts if part)


def refusal(message: str) -> State:
    """Why the API server would not make a Job or a pod."""
    # A refused pod's name is new at each try.
    message = re.sub(r"^(Error creating: |\(combined from similar events\): )+", "", message)
    message = re.sub(r'^pods "[^"]*" is forbidden: ', "", message)
    if "quota" in message:
        advice = "Wait for other work to end, raise the quota, or ask for less in a new audit"
        return stuck("QuotaExceeded", _sentences(message, advice))
    return stuck("Forbidden", _sentences("The cluster refuses the audit's Job or pod", message))


def of_failed_job(job: Job, pods: Sequence[Pod]) -> State:
    assert job.failure
    if job.failure.get("reason") == "DeadlineExceeded":
        limits = "spec.job.deadlineSeconds, or the chart's audits.maxDeadlineSeconds"
        return failed("DeadlineExceeded", f"The audit outlasted {limits}; raise it")
    causes = [cause for pod in reversed(pods) if (cause := _fault(pod))]
    return next(iter(causes), None) or failed("PodFailed", job.failure.get("message", ""))


def of_deleted_job(pods: Sequence[Pod], now: float) -> State | None:
    """Return the state while its pods remain. A new Job must wait, or steps would run twice."""
    return next((_lingering(pod, now) or STARTING for pod in pods if pod.live), None)


def of_active_job(
    job: Job, pods: Sequence[Pod], alerts: Sequence[Alert], wanted: job_spec.Job, now: float
) -> State | None:
    """Return the audit's state, or None if a pod has just ended and nothing has followed yet.

    A state of `Failed` here is one that Kubernetes would go on trying for ever.
    """
    if hopeless := _hopeless(pods, wanted):
        return hopeless
    waits = [(pod, _wait(pod, alerts, wanted)) for pod in pods if _is_starting(pod)]
    for pod, wait in waits:
        if _starting_for(pod, pods, now) >= wanted.startup_deadline_seconds:
            late = "The pod did not start within spec.job.startupDeadlineSeconds"
            reason = wait.reason if wait.trouble else "SlowStart"
            return failed(reason, _sentences(late, wait.message))
    waits += [(pod, state) for pod in pods if (state := _lingering(pod, now))]
    states = sorted((wait for _, wait in waits), key=lambda state: not state.trouble)
    if running := sum(pod.running for pod in pods):
        message = f"{running} pods are running" if running > 1 else "A pod is running"
        if states and states[0].trouble:
            message = _sentences(f"{message}, and {len(waits)} more cannot yet", states[0].message)
        return State("Running", "Auditing", message)
    if states:
        return states[0]
    if job.suspended:  # never by us
        return queued(job, None)
    newest = max((pod.created for pod in pods), default=0)
    for alert in reversed(alerts):
        if alert.subject_uid == job.uid and alert.reason == "FailedCreate" and alert.time >= newest:
            return refusal(alert.message)
    return _between_tries(pods[-1]) if pods else STARTING


def queued(job: Job, why: str | None) -> State:
    queue = f"from the queue {job.queue}" if job.queue else "though it names no spec.job.queue"
    if why and _NEVER_ADMITTED.search(why):
        advice = "Change the queue, or create the audit again with another spec.job"
        return stuck("QueueRefused", _sentences(f"Kueue cannot admit it {queue}: {why}", advice))
    return State("Pending", "Queued", _sentences(f"Waiting for Kueue to admit it, {queue}", why))


def _is_starting(pod: Pod) -> bool:
    return pod.live and not pod.deleting and not pod.started


def _starting_for(pod: Pod, pods: Sequence[Pod], now: float) -> float:
    """Return the seconds since it got a node and no other pod could be holding its volume."""
    if pod.placed is None or any(each.running for each in pods):
        return 0
    return now - max(pod.placed, *(each.ended or 0 for each in pods))


def _lingering(pod: Pod, now: float) -> State | None:
    if pod.lost(now):
        advice = "If its node is dead, delete the node or force-delete the pod"
        return stuck("PodLingers", _sentences(f"Pod {pod.name} does not terminate", advice))
    if pod.live and pod.ended and now > pod.ended + _SIDECAR_SECONDS:
        advice = "Opt out of it with the chart's audits.podAnnotations, and delete the pod"
        return stuck("PodLingers", _sentences(f"A sidecar keeps pod {pod.name} running", advice))
    return None


def _wait(pod: Pod, alerts: Sequence[Alert], wanted: job_spec.Job) -> State:
    if pod.scheduling.get("status") == "False":
        return _unscheduled(pod.scheduling.get("reason"), pod.scheduling.get("message", ""), wanted)
    waiting = pod.container.get("waiting", {})
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    if reason in _IMAGE_REASONS:
        message = re.sub(r'^Back-off pulling image "[^"]*": ErrImagePull: ', "", message)
        advice = "Check spec.job.image, or the chart's images.miner and images.pullSecrets"
        return stuck("ImagePullFailed", _sentences(message, advice))
    if reason == "CreateContainerConfigError" and "secret" in message.lower():
        return stuck("MissingSecret", _sentences(message, "Create it in the audit's namespace"))
    if message:
        return stuck("ContainerFailed", f"{reason}: {message}")
    for alert in reversed(alerts):
        if alert.subject_uid == pod.uid and alert.reason in _VOLUME_ALERTS:
            return stuck("VolumeUnavailable", _sentences(alert.message, "Check spec.job.volumes"))
        if alert.subject_uid == pod.uid and alert.reason == "FailedCreatePodSandBox":
            return stuck("ContainerFailed", alert.message)
    return STARTING


def _unscheduled(reason: str | None, message: str, wanted: job_spec.Job) -> State:
    if reason == "SchedulingGated":
        return State("Pending", "Queued", message)
    message = re.split(r" (?:preemption:|no new claims)", message)[0]
    if "persistentvolumeclaim" in message.lower():
        advice = "Check spec.job.volumes and the chart's audits.modelCacheClaim"
        return stuck("VolumeUnavailable", _sentences(message, advice))
    advice = "Add a node that fits, or create the audit again with another spec.job"
    if f"Insufficient {wanted.gpu_resource}" in message:
        advice = (
            f"The audit starts when a node has {wanted.gpus} free {wanted.gpu_resource}. If none "
            "ever will, install the GPU's device plugin, or create it again with spec.job.gpus: 0"
        )
    return stuck("Unschedulable", _sentences(message, advice))


def _hopeless(pods: Sequence[Pod], wanted: job_spec.Job) -> State | None:
    """Return a failure if retrying cannot help. Each shard's tries are counted separately."""
    faults: Counter[str | None] = Counter()
    evictions: Counter[str | None] = Counter()
    for pod in pods:
        if pod.reason == "Evicted" and "exceed" in pod.message and pod.disruption is None:
            return _out_of("ephemeral-storage", pod)  # its own limit, which the next would pass too
        if pod.reason == "Evicted" and "low on resource" in pod.message:
            evictions[pod.index] += 1
            if evictions[pod.index] >= _MAX_EVICTIONS:
                is_memory = "resource: memory" in pod.message
                return _out_of("memory" if is_memory else "ephemeral-storage", pod)
        if pod.index is not None and (fault := _fault(pod)):
            faults[pod.index] += 1
            if faults[pod.index] > wanted.retries:
                return fault
    return None


def _out_of(resource: str, pod: Pod) -> State:
    reason = "OutOfHostMemory" if resource == "memory" else "OutOfDisk"
    return failed(reason, _sentences(pod.message, f"Raise {resource} in spec.job.resources"))


def _fault(pod: Pod) -> State | None:
    """Why the pod failed, unless it was only interrupted."""
    ended = pod.container.get("terminated", {})
    code = ended.get("exitCode")
    if pod.phase != "Failed" or pod.disruption is not None or code == handover.EXIT_INTERRUPTED:
        return None
    if ended.get("reason") == "OOMKilled":
        return failed(
            "OutOfHostMemory",
            "The pod ran out of host memory, not GPU memory; raise memory in spec.job.resources",
        )
    try:
        failure = handover.Failure.model_validate_json(ended.get("message", ""))
    except ValidationError:
        if pod.deleting:
            return None
        how = f"ended with code {code}" if code else f"failed ({pod.reason})"
        cause = ended.get("message") or pod.message
        return failed("PodFailed", _sentences(f"Pod {pod.name} {how}", cause, "Read its log"))
    return failed(failure.reason, _sentences(failure.message, _ADVICE.get(failure.reason)))


def _between_tries(pod: Pod) -> State | None:
    if fault := _fault(pod):
        return replace(fault, phase="Pending", reason="Retrying")
    if pod.phase == "Failed" or (pod.deleting and pod.live):
        resumes = "Its replacement resumes after the last finished step"
        message = _sentences(f"Pod {pod.name} was stopped", pod.disruption, resumes)
        return State("Pending", "Interrupted", message)
    return None
