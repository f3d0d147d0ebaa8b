"""Brings one audit a step closer to done, from what the cluster holds now and nothing else."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from biasaudit.store.handover import run_url
from biasaudit_operator import diagnosis, findings
from biasaudit_operator.cache import Snapshot
from biasaudit_operator.jobs import MAX_PACKED, build_job, gpus_of, job_name
from biasaudit_operator.kube import ALERTS, AUDITS, JOBS, ApiError, Kind, Kube
from biasaudit_operator.policy import refusals
from biasaudit_operator.resources import API_VERSION, Audit, Body, Job, Pod, Work
from biasaudit_operator.runs import MlflowError, Run, Runs
from biasaudit_operator.settings import Settings
from biasaudit_operator.status import (
    State,
    Status,
    enter,
    failed,
    observe,
    seconds_of,
    stamp,
    stuck,
)

log = logging.getLogger(__name__)

POLL_SECONDS = 5  # MLflow has no watch
_RETRY_SECONDS = 15
_SUSPENDED = State("Suspended", "Suspended", "Set spec.job.suspend to false to resume")


@dataclass(frozen=True)
class Outcome:
    """One look's result. `state` is None if a change is on its way, which brings another look."""

    state: State | None
    again_in: float | None = None


@dataclass(frozen=True)
class Reconciler:
    settings: Settings
    kube: Kube
    runs: Runs
    remember: Callable[[Kind, Body], None]
    """Takes what a write returned, so that the next look does not wait for the watch."""

    def reconcile(self, seen: Snapshot) -> float | None:
        """Returns in how many seconds to look again, if time alone can change anything."""
        audit = seen.audit
        if audit is None or audit.deleting:
            return None
        status = audit.status.model_copy(deep=True)
        if status.finished:
            observe(status, audit.generation)
            self._publish(audit, status)
            return self._tidy(audit, seen.jobs)
        if isinstance(audit.work, str):
            outcome = Outcome(failed("InvalidInput", audit.work))
        else:
            status.model = audit.work.model
            outcome = self._advance(audit, audit.work, seen, status)
        if outcome.state:
            enter(status, outcome.state, audit.generation, time.time())
            self._publish(audit, status, outcome.state)
        return outcome.again_in

    def _advance(self, audit: Audit, work: Work, seen: Snapshot, status: Status) -> Outcome:
        jobs = {job.name: job for job in seen.jobs}
        main, shards = (jobs.get(job_name(audit, sharded)) for sharded in (False, True))
        sharded = bool(work.shards) and not main and not (shards and shards.complete)
        job = shards if sharded else main
        now = time.time()
        if job is None:
            if leaving := diagnosis.of_deleted_job(seen.pods, now):
                return Outcome(_SUSPENDED if work.job.suspend else leaving, POLL_SECONDS)
            return self._create(audit, work, sharded, shards)
        pods = [pod for pod in seen.pods if pod.job_uid == job.uid]
        starts = [started for pod in seen.pods if (started := pod.started)]
        status.start_time = status.start_time or min(starts, default=None)
        if job.failure:
            # Pods come by another watch, and the cause that they hold may be a moment behind.
            if any(pod.live and not pod.deleting for pod in pods):
                return Outcome(None, POLL_SECONDS)
            return Outcome(diagnosis.of_failed_job(job, pods))
        if job.complete:
            try:
                run = self._run(audit, work, status, False)
                return Outcome(findings.conclude(status, run, work.lenient))
            except MlflowError as error:
                return _without_mlflow(error)
        changing = job.deleting or self._steer(audit, job, work.job.suspend)
        if work.job.suspend:
            return Outcome(_SUSPENDED)
        if changing:
            return Outcome(None)
        state = diagnosis.of_active_job(job, pods, seen.alerts, work.job, now)
        if state and state.phase == "Running":
            return self._follow(audit, work, status, state, pods, gpus_of(work, sharded))
        # Deadlines pass without an event, but only for a pod that has a node.
        return Outcome(state, POLL_SECONDS if any(p.live and p.placed for p in pods) else None)

    def _create(self, audit: Audit, work: Work, sharded: bool, after: Job | None) -> Outcome:
        if refused := "; ".join(refusals(work, self.settings)):
            return Outcome(failed("NotAllowed", refused))
        if len(work.packed) > MAX_PACKED:
            size = f"{len(work.packed) >> 10} KiB packed, of which a pod takes {MAX_PACKED >> 10}"
            return Outcome(failed("InvalidInput", f"The spec is {size}; split the suite"))
        # Kueue would start even a suspended Job.
        if work.job.suspend and (work.job.queue or audit.status.phase):
            return Outcome(_SUSPENDED)
        body = build_job(audit, work, self.settings, sharded, after)
        try:
            self.remember(JOBS, self.kube.create(JOBS, audit.namespace, body))
        except ApiError as error:
            match error.code:
                case 0 | 404 | 429:
                    raise
                case 409:  # made before a crash, or by a call whose answer was lost
                    return Outcome(None, POLL_SECONDS)
                # For a while after the CRD is installed, admission does not know our kind.
                case 403 if "cannot find RESTMapping" in str(error):
                    return Outcome(diagnosis.STARTING, POLL_SECONDS)
                # Admission policies use these codes too, and a policy can be changed.
                case 400 | 422 if "denied" not in str(error):
                    return Outcome(failed("JobRefused", f"Check spec.job: {error}"))
            return Outcome(diagnosis.refusal(str(error)), _RETRY_SECONDS)
        log.info("Created Job %s", body["metadata"]["name"], extra=_naming(audit))
        return Outcome(None)

    def _steer(self, audit: Audit, job: Job, suspend: bool) -> bool:
        """Suspend or resume the Job if need be, and say whether it changed."""
        if job.queue:  # its `suspend` is Kueue's, so the only way out of the queue is to go
            if suspend:
                self.kube.delete(JOBS, audit.namespace, job.name, uid=job.uid)
            return suspend
        if job.suspended != suspend:
            self.remember(JOBS, self.kube.change_job(audit.namespace, job.name, suspend=suspend))
        return job.suspended != suspend

    def _follow(
        self, audit: Audit, work: Work, status: Status, state: State, pods: list[Pod], gpus: int
    ) -> Outcome:
        try:
            run = self._run(audit, work, status, True)
        except MlflowError as error:
            return _without_mlflow(error)
        if run:
            running = sum(pod.running for pod in pods)
            status.progress = findings.progress(run, running, status.progress)
            if gpus and findings.runs_on_cpu(run):
                message = (
                    "A pod was given a GPU, but PyTorch sees none and uses the CPU; check the "
                    "node's driver and spec.job.runtimeClassName"
                )
                state = replace(state, reason="GpuUnused", message=message, trouble=True)
        return Outcome(state, POLL_SECONDS)

    def _run(self, audit: Audit, work: Work, status: Status, create: bool) -> Run | None:
        """Find the MLflow run. It is created only once a pod runs, or it would seem alive."""
        if run := self.runs.find(audit, work.experiment, create):
            status.run_id = run.id
            status.run_url = run_url(self.settings.mlflow.public_url, run.experiment_id, run.id)
        return run

    def _tidy(self, audit: Audit, jobs: list[Job]) -> float | None:
        for job in jobs:
            # The operator, not the Job, gave up. Unlike deletion, this keeps failed pods' logs.
            if not job.finished and job.deadline != 1:
                stopped = self.kube.change_job(audit.namespace, job.name, activeDeadlineSeconds=1)
                self.remember(JOBS, stopped)
        if audit.ttl is None or not audit.status.completion_time:
            return None
        if (left := seconds_of(audit.status.completion_time) + audit.ttl - time.time()) > 0:
            return left
        # The version, in case the time to live has just been raised.
        self.kube.delete(AUDITS, audit.namespace, audit.name, resourceVersion=str(audit.version))
        log.info("Deleted, as its time to live is over", extra=_naming(audit))
        return None

    def _publish(self, audit: Audit, status: Status, state: State | None = None) -> None:
        if status == audit.status:
            return
        self.remember(AUDITS, self.kube.set_status(audit, status.model_dump(exclude_none=True)))
        if state and (state.phase, state.reason) != (audit.status.phase, audit.status.reason):
            self._announce(audit, state, status.message or "")

    def _announce(self, audit: Audit, state: State, message: str) -> None:
        level = logging.WARNING if state.trouble else logging.INFO
        log.log(
            level, message, extra=_naming(audit) | {"phase": state.phase, "reason": state.reason}
        )
        now = stamp(time.time())
        subject = {"name": audit.name, "namespace": audit.namespace, "uid": audit.uid}
        event = {
            "metadata": {"name": f"{audit.name[:200].rstrip('-.')}.{time.time_ns():x}"},
            "involvedObject": {"apiVersion": API_VERSION, "kind": "BiasAudit", **subject},
            "type": "Warning" if state.trouble else "Normal",
            "reason": state.reason,
            "message": message,
            "source": {"component": "biasaudit-operator"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self.kube.create(ALERTS, audit.namespace, event)


def _without_mlflow(error: MlflowError) -> Outcome:
    message = f"{error}. The audit goes on when it is back; check the chart's mlflow values"
    return Outcome(replace(stuck("MLflowUnreachable", message), phase="Running"), POLL_SECONDS)


def _naming(audit: Audit) -> dict[str, str]:
    return {"audit": audit.name, "namespace": audit.namespace}
