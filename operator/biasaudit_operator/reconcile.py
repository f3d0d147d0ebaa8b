"""Brings one audit a step closer to done, from what the cluster holds now and nothing else."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from biasaudit.store.handover import run_url
from biasaudit_operator import diagnosis, findings
from biasaudit_operator.cache import Snapshot
from biasaudit_operator.jobs import MAX_PACKED, build_job, job_name
from biasaudit_operator.kube import ALERTS, AUDITS, JOBS, ApiError, Kind, Kube
from biasaudit_operator.mlflow_api import MlflowError
from biasaudit_operator.policy import ONE_GPU, refusals
from biasaudit_operator.resources import API_VERSION, Audit, Body, Job, Pod, Unreadable, Work
from biasaudit_operator.runs import Runs
from biasaudit_operator.settings import Settings
from biasaudit_operator.status import (
    Phase,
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
_RETRY_SECONDS, _QUEUE_SECONDS = 15, 60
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
            observe(status, audit.generation, time.time())
            self._publish(audit, status)
            return self._tidy(audit, seen.jobs)
        if isinstance(audit.work, Unreadable):
            outcome = Outcome(_unreadable(audit.work, bool(seen.jobs or status.start_time)))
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
        if status.run_id or status.start_time:
            status.image = job.image
        if done := next((pod for pod in pods if pod.phase == "Succeeded" and not sharded), None):
            return Outcome(self._conclude(work, status, done))
        # Pods come by another watch, and what they have to say may be a moment behind.
        if job.finished and any(pod.live and not pod.deleting for pod in pods):
            return Outcome(None, POLL_SECONDS)
        if job.failure:
            return Outcome(diagnosis.of_failed_job(job, pods))
        # A complete Job's pod was deleted unheard, and a new one will say the same. A suspended
        # audit has no Job, since a Job's own `suspend` may be Kueue's to set.
        if job.complete or work.job.suspend:
            if status.image == audit.status.image and not job.deleting:  # or it would be forgotten
                self.kube.delete(JOBS, audit.namespace, job.name, uid=job.uid)
            return Outcome(_SUSPENDED if work.job.suspend else diagnosis.STARTING)
        if job.deleting:
            return Outcome(None)
        state = diagnosis.of_active_job(job, pods, seen.alerts, work.job, now)
        if state and state.phase == "Running":
            return self._follow(audit, work, status, state, pods)
        if state and state.reason == "Queued" and job.suspended:  # Kueue's Workloads have no watch
            why = self.kube.why_queued(job)
            return Outcome(diagnosis.queued(job, why), _QUEUE_SECONDS if why else _RETRY_SECONDS)
        # Deadlines pass without an event, but only for a pod that has a node.
        return Outcome(state, POLL_SECONDS if any(p.live and p.placed for p in pods) else None)

    def _create(self, audit: Audit, work: Work, sharded: bool, after: Job | None) -> Outcome:
        if refused := "; ".join(refusals(work, self.settings)):
            # One that was accepted waits: the chart has changed under it, and may change again.
            return Outcome((stuck if audit.status.phase else failed)("NotAllowed", refused))
        if work.job.gpus > 1 and not audit.status.phase:
            return Outcome(failed("InvalidInput", ONE_GPU))
        if len(work.packed) > MAX_PACKED:
            size = f"{len(work.packed) >> 10} KiB packed, of which a pod takes {MAX_PACKED >> 10}"
            return Outcome(failed("InvalidInput", f"The spec is {size}; split the suite"))
        if work.job.suspend:
            return Outcome(_SUSPENDED)
        if problem := self.runs.api.unusable():  # a pod would hold its GPU while it waited
            return Outcome(_without_mlflow(problem, "Pending"), POLL_SECONDS)
        body = build_job(audit, work, self.settings, self.runs.cluster, sharded, after)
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

    def _follow(
        self, audit: Audit, work: Work, status: Status, state: State, pods: list[Pod]
    ) -> Outcome:
        try:
            run = self.runs.find(audit, work.experiment)
        except MlflowError as error:
            return Outcome(_without_mlflow(error, "Running"), POLL_SECONDS)
        if run:
            self._link(status, run.experiment_id, run.id)
            running = sum(pod.running for pod in pods)
            status.progress = findings.progress(run, running, status.progress)
        return Outcome(state, POLL_SECONDS)

    def _conclude(self, work: Work, status: Status, pod: Pod) -> State:
        if not (said := findings.outcome_of(pod)):
            lost = "The last pod finished, but left no outcome"
            return failed("RunLost", f"{lost}; look in MLflow, or create the audit again")
        self._link(status, said.experiment_id, said.run_id)
        return findings.conclude(status, said, work.lenient)

    def _link(self, status: Status, experiment_id: str, run_id: str) -> None:
        url, workspace = self.settings.mlflow.public_url, self.runs.api.workspace
        status.run_id = run_id
        status.run_url = run_url(url, experiment_id, run_id) + f"&workspace={workspace}" * bool(
            workspace
        )

    def _tidy(self, audit: Audit, jobs: list[Job]) -> float | None:
        for job in jobs:
            # The operator, not the Job, gave up. Unlike deletion, this keeps failed pods' logs.
            if audit.status.phase == "Failed" and not job.finished and job.deadline != 1:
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
        self.remember(
            AUDITS, self.kube.set_status(AUDITS, audit, status.model_dump(exclude_none=True))
        )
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


def _unreadable(work: Unreadable, has_begun: bool) -> State:
    """Never fail an audit only because this operator is of another release than its spec."""
    if not (work.is_newer or has_begun):
        return failed("InvalidInput", work.problem)
    advice = "Any pods go on, and an operator of the CRD's release takes the audit over"
    return stuck("VersionSkew", f"This operator cannot read the spec. {advice}. {work.problem}")


def _without_mlflow(error: MlflowError, phase: Phase) -> State:
    message = f"{error}. The audit goes on once that is fixed; check the chart's mlflow values"
    return replace(stuck(error.reason, message), phase=phase)


def _naming(audit: Audit) -> dict[str, str]:
    return {"audit": audit.name, "namespace": audit.namespace}
