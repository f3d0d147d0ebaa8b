"""Brings one trigger a step on, from what the cluster and MLflow hold now and nothing else.

It runs one audit at a time, in order, since each may be the next one's baseline.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from biasaudit.store.handover import not_yours
from biasaudit_operator import turns
from biasaudit_operator.kube import AUDITS, TRIGGERS, ApiError, Kind, Kube
from biasaudit_operator.mlflow_api import MlflowApi, MlflowError
from biasaudit_operator.policy import ONE_GPU, refusals
from biasaudit_operator.resources import Audit, Body, Unreadable, work_of
from biasaudit_operator.settings import Settings, Webhook
from biasaudit_operator.status import Health, conditions_of, health_of
from biasaudit_operator.trigger_resource import Ended, Trigger, TriggerSpec, TriggerStatus, Turn
from biasaudit_operator.webhooks import tell

log = logging.getLogger(__name__)

POLL_SECONDS = 10  # MLflow has no watch
Standing = tuple[Health, str, str]  # with its reason and message
_AUDITING = "An audit is under way"


@dataclass(frozen=True)
class TriggerReconciler:
    settings: Settings
    kube: Kube
    mlflow: MlflowApi
    remember: Callable[[Kind, Body], None]

    def reconcile(self, trigger: Trigger, audits: Sequence[Audit]) -> float | None:
        """Return in how many seconds to look again."""
        if trigger.deleting:
            return None
        status, spec = trigger.status.model_copy(deep=True), trigger.spec
        if isinstance(spec, str):
            standing: Standing = "Stalled", "InvalidInput", spec
        else:
            untold = self._tell(trigger, spec, status)
            standing = self._advance(trigger, spec, audits, status)
            if untold and standing[0] == "Ready":
                standing = "Reconciling", "WebhookFailed", f"The webhook is tried again: {untold}"
        wanted, status.observed_generation = health_of(*standing), trigger.generation
        status.conditions = conditions_of(
            wanted, status.conditions, trigger.generation, time.time()
        )
        if status != trigger.status:
            written = self.kube.set_status(TRIGGERS, trigger, status.model_dump(exclude_none=True))
            self.remember(TRIGGERS, written)
        return POLL_SECONDS

    def _advance(
        self, trigger: Trigger, spec: TriggerSpec, audits: Sequence[Audit], status: TriggerStatus
    ) -> Standing:
        """Record an audit that has ended, or else start the next. Never both in one look."""
        last, listed = status.history[0].order if status.history else (), status.history
        own = [
            (turn, each) for each in audits if not each.deleting and (turn := turns.turn_of(each))
        ]
        for turn, audit in sorted(own, key=lambda each: each[0].order):
            if turn.order > last or (turn.order == last and not listed[0].describes(audit)):
                status.active = audit.name
                if audit.status.finished:
                    _record(status, spec, turn, audit)
                    return "Ready", "Auditing", _AUDITING
                return _of_active(audit)
            if audit.status.finished and audit.name not in (each.audit for each in listed):
                self.kube.delete(AUDITS, audit.namespace, audit.name, uid=audit.uid)
        status.active, status.history = None, listed[: spec.history_limit]
        if problem := self._flaw(trigger, spec):
            return problem
        if spec.suspend:
            return "Ready", "Suspended", "Set spec.suspend to false to resume"
        failure = next((each for each in listed[:1] if each.phase == "Failed"), None)
        is_kept = failure and any(each.name == failure.audit for each in audits)
        try:
            standing = self._start_next(trigger, spec, status, None if is_kept else failure)
        except MlflowError as error:
            return "Reconciling", error.reason, str(error)
        if failure and standing[1] == "Waiting":
            advice = "Delete that audit to try it again"
            return "Stalled", "AuditFailed", f"{failure.audit} failed as {failure.reason}. {advice}"
        return standing

    def _flaw(self, trigger: Trigger, spec: TriggerSpec) -> Standing | None:
        """Check the template now. Or each version would fail on it, and count as audited."""
        if spec.webhook and not self._webhook(trigger, spec):
            listed = "in the chart's triggers.webhooks for this namespace"
            return "Stalled", "NotAllowed", f"spec.webhook: {spec.webhook} is not {listed}"
        sample = turns.audit_spec(spec, Turn(version="0", at_ms=0), {}, None)
        compare = spec.template.spec.get("compare")
        if isinstance(compare, dict):  # which the first audit may not have
            sample = {**sample, "compare": {"baseline": "0"} | compare}
        if isinstance(work := work_of(trigger.name, sample), Unreadable):
            return "Stalled", "InvalidInput", f"In spec.template: {work.problem}"
        if work.flaw or work.job.gpus > 1:
            return "Stalled", "InvalidInput", f"In spec.template: {work.flaw or ONE_GPU}"
        if refused := "; ".join(refusals(work, self.settings)):
            return "Stalled", "NotAllowed", f"In spec.template: {refused}"
        return None

    def _start_next(
        self, trigger: Trigger, spec: TriggerSpec, status: TriggerStatus, again: Turn | None
    ) -> Standing:
        aliases: dict[str, str] = {}
        if name := spec.registered_model:
            if not (model := turns.registered(name, self.mlflow)):
                return "Reconciling", "NoSuchModel", f"MLflow has no registered model {name} yet"
            (aliases, tagged), (baseline, moved) = model, turns.aliases_named(spec)
            owner = self.settings.owner_of(name) or tagged or self.settings.only_namespace
            if moved and owner != trigger.namespace:
                return "Stalled", "NotAllowed", f"aliasOnPass: {not_yours(name, owner)}"
            if baseline not in (None, moved, *aliases):
                return "Reconciling", "NoSuchAlias", f"No version has the baseline's @{baseline}"
            turn, awaited = again or turns.next_version(trigger, name, self.mlflow), "a new version"
        else:
            turn = again or turns.next_time(trigger, str(spec.schedule), time.time())
            awaited = "its schedule"
        if not turn:
            return "Ready", "Waiting", f"Waiting for {awaited}"
        passed = turns.last_passed(trigger, spec, self.mlflow)
        fields = turns.audit_spec(spec, turn, aliases, passed)
        body = turns.audit_body(trigger, fields, turn)
        try:
            self.remember(AUDITS, self.kube.create(AUDITS, trigger.namespace, body))
            log.info(
                "Created %s",
                body["metadata"]["name"],
                extra={"trigger": trigger.name, "namespace": trigger.namespace},
            )
        except ApiError as error:
            if error.code != 409:  # made before a crash
                health: Health = "Stalled" if error.code in (400, 403, 422) else "Reconciling"
                return health, "AuditRefused", f"The cluster refuses its audit: {error}"
        status.active = body["metadata"]["name"]
        return "Ready", "Auditing", _AUDITING

    def _webhook(self, trigger: Trigger, spec: TriggerSpec) -> Webhook | None:
        found = self.settings.webhooks.get(spec.webhook or "")
        is_open = found and trigger.namespace in (found.namespaces or [trigger.namespace])
        return found if is_open else None

    def _tell(self, trigger: Trigger, spec: TriggerSpec, status: TriggerStatus) -> str | None:
        """Tell what an earlier look recorded, oldest first. A crash may tell it twice."""
        for ended in (each for each in reversed(status.history) if each.untold):
            webhook = self._webhook(trigger, spec)
            if webhook and (problem := tell(webhook, trigger, ended)):
                return problem
            ended.untold = bool(spec.webhook and not webhook)
        return None


def _of_active(audit: Audit) -> Standing:
    """An audit that is stuck or suspended holds up every later one."""
    if any((e.type, e.status) == ("Progressing", "False") for e in audit.status.conditions):
        return "Reconciling", "AuditWaits", f"{audit.name}: {audit.status.message}"
    return "Ready", "Auditing", _AUDITING


def _record(status: TriggerStatus, spec: TriggerSpec, turn: Turn, audit: Audit) -> None:
    fields = {"completion_time", "phase", "verdict", "reason", "run_id", "run_url"}
    ended = Ended(**dict(turn), audit=audit.name, **audit.status.model_dump(include=fields))
    if ended.is_sound:
        status.last_passed = ended
    status.active = None
    ended, earlier = ended.model_copy(update={"untold": bool(spec.webhook)}), status.history
    status.history = [ended, *(e for e in earlier if e.audit != audit.name)][: spec.history_limit]
