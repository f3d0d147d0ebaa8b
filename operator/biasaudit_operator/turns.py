"""Which version or time a trigger audits next, and the audit that it makes for that."""

import copy
import hashlib
from datetime import UTC, datetime
from typing import Any

from cronsim import CronSim

from biasaudit.store.handover import NAMESPACE_TAG, REVIEW_TAG, like
from biasaudit_operator.defaults import inherited_labels
from biasaudit_operator.mlflow_api import DENIED, MISSING, MlflowApi
from biasaudit_operator.resources import API_VERSION, Audit, Body, owned_by
from biasaudit_operator.trigger_resource import Trigger, TriggerSpec, Turn

_VERSION_LABEL, _AT_LABEL = "biasaudit.dev/version", "biasaudit.dev/at-ms"


def turn_of(audit: Audit) -> Turn | None:
    version, at = audit.labels.get(_VERSION_LABEL), audit.labels.get(_AT_LABEL, "")
    return Turn(version=version, at_ms=int(at)) if version and at.isdecimal() else None


def next_time(trigger: Trigger, schedule: str, now: float) -> Turn | None:
    """Return the latest time that is due. Earlier ones that were missed are not made up."""
    due = next(CronSim(schedule, datetime.fromtimestamp(now, UTC), reverse=True), None)
    last = trigger.status.history[0].at_ms / 1000 if trigger.status.history else trigger.created
    if not due or due.timestamp() <= last:
        return None
    return Turn(version=f"{due:%Y%m%d-%H%M}", at_ms=round(1000 * due.timestamp()))


def next_version(trigger: Trigger, name: str, mlflow: MlflowApi) -> Turn | None:
    """Return the oldest version after the last that was audited.

    The first is the newest that was there before the trigger, so that the next has a baseline.
    """
    query = {"filter": f"name LIKE '{like(name)}'", "order_by": "creation_timestamp DESC"}
    history, waiting = trigger.status.history, list[tuple[Turn, str]]()
    for each in mlflow.each(
        "GET", "model-versions/search", "model_versions", max_results=50, **query
    ):
        state = each.get("status", "READY")
        if each["name"] != name or state == "FAILED_REGISTRATION":
            continue
        turn = Turn(version=each["version"], at_ms=int(each["creation_timestamp"]))
        if history and turn.at_ms < history[0].at_ms:
            break
        if not history or turn.order > history[0].order:
            waiting.append((turn, state))
        if not history and turn.at_ms < 1000 * trigger.created:
            break
    turn_and_state = min(waiting, key=lambda each: each[0].order, default=None)
    return turn_and_state[0] if turn_and_state and turn_and_state[1] == "READY" else None


def registered(name: str, mlflow: MlflowApi) -> tuple[dict[str, str], str | None] | None:
    """Return each alias's version and the model's namespace, or None if there is no such model."""
    if not (body := mlflow.call("GET", "registered-models/get", MISSING, name=name)):
        return None
    model = body["registered_model"]
    owners = (each["value"] for each in model.get("tags", []) if each["key"] == NAMESPACE_TAG)
    return {each["alias"]: each["version"] for each in model.get("aliases", [])}, next(owners, None)


def aliases_named(spec: TriggerSpec) -> tuple[str | None, str | None]:
    """Return the alias that is the template's baseline, and the one that a pass moves."""
    fields: dict[str, Any] = copy.deepcopy(spec.template.spec)
    baseline = str(_section(fields, "compare").get("baseline"))
    moved = _section(_section(fields, "model"), "mlflow").get("aliasOnPass")
    return baseline[1:] if baseline.startswith("@") else None, moved and str(moved)


def _section(fields: dict[str, Any], name: str) -> dict[str, Any]:
    """Return the mapping under `name`, made if need be. Anything else is left to be refused."""
    return section if isinstance(section := fields.setdefault(name, {}), dict) else {}


def last_passed(trigger: Trigger, spec: TriggerSpec, mlflow: MlflowApi) -> str | None:
    """Return the baseline for the newest audit that passed, and that nobody has withdrawn since.

    If all their versions are deleted, the newest one's stored images serve, rather than nothing.
    """
    name, status, deleted = spec.registered_model, trigger.status, []
    for each in filter(None, (status.last_passed, *(e for e in status.history if e.is_sound))):
        run = mlflow.call("GET", "runs/get", MISSING, DENIED, run_id=each.run_id)
        tags = run["run"]["data"].get("tags", []) if run else []
        if {"key": REVIEW_TAG, "value": "rejected"} in tags:
            continue
        is_stored = not run or run["run"]["info"]["lifecycle_stage"] == "active"
        if name and mlflow.call(
            "GET", "model-versions/get", MISSING, name=name, version=each.version
        ):
            return each.version
        if is_stored and not name:
            return each.run_id
        deleted += [each.run_id] if run and is_stored else []
    return next(iter(deleted), None)


def audit_spec(spec: TriggerSpec, turn: Turn, aliases: dict[str, str], passed: str | None) -> Body:
    fields: dict[str, Any] = copy.deepcopy(spec.template.spec)
    model, compare = _section(fields, "model"), _section(fields, "compare")
    _section(fields, "job").pop("ttlSecondsAfterFinished", None)  # it could go before it is read
    model["version"], baseline = turn.version, compare.get("baseline")
    if name := spec.registered_model:
        _section(model, "mlflow")["uri"] = f"models:/{name}/{turn.version}"
        named, moved = aliases_named(spec)
        # The last of these, so that no alias leaves a version without a comparison.
        choices = (
            aliases.get(named) if named else baseline,
            passed,
            aliases.get(moved or ""),
        )
        baseline = next((each for each in choices if each not in (None, turn.version)), None)
    elif baseline is None:
        baseline = passed
    compare["baseline"] = baseline
    if baseline is None:
        del fields["compare"]
    return fields


def audit_body(trigger: Trigger, fields: Body, turn: Turn) -> Body:
    """Its name follows from its turn, so the API server refuses a second audit of that."""
    digest = hashlib.sha256(f"{trigger.uid} {turn.at_ms}".encode()).hexdigest()[:6]
    own = {
        "biasaudit.dev/trigger": trigger.name[:63].rstrip("-."),
        _VERSION_LABEL: turn.version,
        _AT_LABEL: str(turn.at_ms),
    }
    metadata = {
        "name": f"{trigger.name[:40].rstrip('-.')}-{turn.version}-{digest}",
        "labels": inherited_labels(trigger.labels) | own,
        "ownerReferences": owned_by("BiasAuditTrigger", trigger.name, trigger.uid),
    }
    return {"apiVersion": API_VERSION, "kind": "BiasAudit", "metadata": metadata, "spec": fields}
