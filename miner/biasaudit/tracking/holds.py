"""What stands in MLflow against a registered version, whatever its newest audit finds."""

from collections.abc import Iterator

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.spec.audit import Spec
from biasaudit.store.handover import REVIEW_TAG, VERDICT_TAG
from biasaudit.store.records.gate import Hold
from biasaudit.store.records.manifest import Manifest
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.registry import is_overtaken

_APPROVE = "To lift that, approve run {} with `biasaudit review`, and audit this version again."


def holds_on(lookup: AuditLookup, spec: Spec, manifest: Manifest) -> list[Hold]:
    logged = spec.model.mlflow
    if not (logged and logged.registered and spec.is_gated):
        return []
    if spec.model.mitigation or manifest.rescored_from:  # which are not that version's verdict
        return []
    found = [*_objections(lookup, spec, logged.uri, str(manifest.run_id))]
    if is_overtaken(holder := lookup.models.holder(logged), logged, manifest.baseline):
        moved = f"@{logged.alias_on_pass} moved to {holder} while this audit ran."
        found.append(Hold(reason=moved, remedy="Audit this version again, against that one."))
    return found


def _objections(lookup: AuditLookup, spec: Spec, uri: str, own_run: str) -> Iterator[Hold]:
    """A rejection stands until that audit is approved, and a block until it or a later one is."""
    is_lifted = False
    for each in lookup.audits_of(uri):
        is_lifted |= each.is_approved
        verdict, remedy = each.tags.get(VERDICT_TAG), _APPROVE.format(each.run_id)
        if each.tags.get(REVIEW_TAG) == "rejected":
            yield Hold(reason="A person rejected an audit of this version.", remedy=remedy)
        elif verdict not in (None, "pass") and not is_lifted and each.run_id != own_run:
            other = lookup.run(each.run_id)
            if other.result.gate and other.result.gate.held:
                continue
            if _asks_less(spec, other.spec):
                reason = f"This version is {verdict} by another audit, which asked more of it."
                yield Hold(reason=reason, remedy=remedy)
            elif verdict == "regressed":  # or it could be tried until it passes by luck
                reason = "This version is regressed by another audit."
                yield Hold(reason=reason, remedy=remedy, findings=[*_blocking(other)])


def _asks_less(spec: Spec, other: Spec) -> bool:
    limits = ((spec.gate.limit_on(name), was) for name, was in other.gate.max_share.items())
    if any(limit is None or limit > was for limit, was in limits):
        return True
    if not (spec.compare and other.compare):
        return bool(other.compare)
    now, then = vars(spec.compare), vars(other.compare)
    return any(now[name] > then[name] for name in ("tolerance", "alignment_tolerance", "margin"))


def _blocking(audit: FinishedAudit) -> Iterator[tuple[str, str | None]]:
    result = audit.result
    for each in result.comparison.prompts if result.comparison else ():
        if each.verdict == "regressed":
            yield from ((each.prompt, axis) for axis in each.deciding_axes or (None,))
    checks = result.gate.limits if result.gate else []
    yield from ((each.prompt, each.axis) for each in checks if each.verdict == "regressed")
