"""What stands in MLflow against a registered version, whatever its newest audit finds."""

from collections.abc import Sequence

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.spec.audit import Spec
from biasaudit.store.handover import REVIEW_TAG, VERDICT_TAG
from biasaudit.store.records.gate import Hold, Verdict
from biasaudit.store.records.manifest import Baseline, Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import StepRecord
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.registry import is_overtaken

_ALLOWANCES = ("tolerance", "alignment_tolerance", "margin")
_APPROVE = "To lift that, approve run {} with `biasaudit review`, and audit this version again."


def _asks_less(spec: Spec, ours: Baseline | None, prompts: set[str], other: FinishedAudit) -> bool:
    """Whether an audit with this baseline and these prompts asks less than the `other` did."""
    was, theirs = other.spec, other.manifest.baseline
    limits = ((spec.gate.limit_on(name), limit) for name, limit in was.gate.max_share.items())
    if any(own is None or own > limit for own, limit in limits):
        return True
    dropped = {each.prompt for each in other.result.prompts if each.origin == "suite"} - prompts
    if any(p in dropped for p, _ in findings_with(other.result, "regressed", "inconclusive")):
        return True
    if not (spec.compare and was.compare and ours and theirs):
        return bool(theirs)
    against = (ours, *(ours.history.versions if ours.history else ()))
    is_same = ours.revision == theirs.revision or theirs.run_id in {e.run_id for e in against}
    now, then = vars(spec.compare), vars(was.compare)
    return not is_same or any(now[name] > then[name] for name in _ALLOWANCES)


def holds_on(
    lookup: AuditLookup, spec: Spec, manifest: Manifest, records: Sequence[StepRecord]
) -> list[Hold]:
    """A rejection stands until that audit is approved, and a block until it or a later one is."""
    if not ((logged := spec.model.mlflow) and logged.registered and spec.is_gated):
        return []
    if spec.model.mitigation or manifest.rescored_from:  # which are not that version's verdict
        return []
    prompts = {each.prompt for r in records if r.step.traits.shown for each in r.evaluations}
    found, is_lifted = list[Hold](), False
    for each in lookup.audits_of(logged.uri):
        is_lifted |= each.is_approved
        verdict, remedy = each.tags.get(VERDICT_TAG), _APPROVE.format(each.run_id)
        if each.tags.get(REVIEW_TAG) == "rejected":
            found.append(Hold(reason="A person rejected an audit of this version.", remedy=remedy))
        elif verdict not in (None, "pass") and not is_lifted and each.run_id != manifest.run_id:
            other, reason = lookup.run(each.run_id), f"This version is {verdict} by another audit"
            if other.result.gate and other.result.gate.held:
                continue
            if _asks_less(spec, manifest.baseline, prompts, other):
                found.append(Hold(reason=f"{reason}, which asked more of it.", remedy=remedy))
            elif verdict == "regressed":  # or it could be tried until it passes by luck
                findings = findings_with(other.result, "regressed")
                found.append(Hold(reason=f"{reason}.", remedy=remedy, findings=findings))
    if is_overtaken(holder := lookup.models.holder(logged), logged, manifest.baseline):
        moved = f"@{logged.alias_on_pass} moved to {holder} while this audit ran."
        found.append(Hold(reason=moved, remedy="Audit this version again, against that one."))
    return found


def findings_with(result: Result, *verdicts: Verdict) -> list[tuple[str, str | None]]:
    """Return each prompt and axis that has such a verdict, as a waiver would name them."""
    changes = result.comparison.prompts if result.comparison else []
    found = [(e, axis) for e in changes for axis in e.deciding_axes or (None,)]
    checks = [(each, each.axis) for each in result.gate.limits] if result.gate else []
    return [(each.prompt, axis) for each, axis in found + checks if each.verdict in verdicts]
