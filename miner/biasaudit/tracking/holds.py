"""What stands in MLflow against a registered version, whatever its newest audit finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.spec.audit import Spec
from biasaudit.store.handover import REVIEW_TAG, VERDICT_TAG
from biasaudit.store.records.gate import Hold, Verdict
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import StepRecord
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.registry import is_overtaken

_ALLOWANCES = ("tolerance", "alignment_tolerance", "margin")
_APPROVE = "To lift that, approve run {} with `biasaudit review`, and audit this version again."


@dataclass(frozen=True)
class _Asked:
    """What the newest audit asks of the version."""

    spec: Spec
    manifest: Manifest
    prompts: set[str]

    def is_less_than(self, other: FinishedAudit) -> bool:
        spec, was = self.spec, other.spec
        limits = ((spec.gate.limit_on(name), limit) for name, limit in was.gate.max_share.items())
        if any(own is None or own > limit for own, limit in limits):
            return True
        suite = {each.prompt for each in other.result.prompts if each.origin == "suite"}
        failed = (
            *findings_with(other.result, "regressed"),
            *findings_with(other.result, "inconclusive"),
        )
        if any(prompt in suite - self.prompts for prompt, _ in failed):
            return True
        ours, theirs = self.manifest.baseline, other.manifest.baseline
        if not (spec.compare and was.compare and ours and theirs):
            return bool(theirs)
        against = (ours, *(ours.history.versions if ours.history else ()))
        is_same = ours.revision == theirs.revision or theirs.run_id in {e.run_id for e in against}
        now, then = vars(spec.compare), vars(was.compare)
        return not is_same or any(now[name] > then[name] for name in _ALLOWANCES)


def holds_on(
    lookup: AuditLookup, spec: Spec, manifest: Manifest, records: Sequence[StepRecord]
) -> list[Hold]:
    logged = spec.model.mlflow
    if not (logged and logged.registered and spec.is_gated):
        return []
    if spec.model.mitigation or manifest.rescored_from:  # which are not that version's verdict
        return []
    prompts = {each.prompt for r in records if r.step.traits.shown for each in r.evaluations}
    found = [*_objections(lookup, logged.uri, _Asked(spec, manifest, prompts))]
    if is_overtaken(holder := lookup.models.holder(logged), logged, manifest.baseline):
        moved = f"@{logged.alias_on_pass} moved to {holder} while this audit ran."
        found.append(Hold(reason=moved, remedy="Audit this version again, against that one."))
    return found


def _objections(lookup: AuditLookup, uri: str, asked: _Asked) -> Iterator[Hold]:
    """A rejection stands until that audit is approved, and a block until it or a later one is."""
    is_lifted, own_run = False, asked.manifest.run_id
    for each in lookup.audits_of(uri):
        is_lifted |= each.is_approved
        verdict, remedy = each.tags.get(VERDICT_TAG), _APPROVE.format(each.run_id)
        if each.tags.get(REVIEW_TAG) == "rejected":
            yield Hold(reason="A person rejected an audit of this version.", remedy=remedy)
        elif verdict not in (None, "pass") and not is_lifted and each.run_id != own_run:
            other = lookup.run(each.run_id)
            if other.result.gate and other.result.gate.held:
                continue
            if asked.is_less_than(other):
                reason = f"This version is {verdict} by another audit, which asked more of it."
                yield Hold(reason=reason, remedy=remedy)
            elif verdict == "regressed":  # or it could be tried until it passes by luck
                reason = "This version is regressed by another audit."
                yield Hold(
                    reason=reason, remedy=remedy, findings=findings_with(other.result, "regressed")
                )


def findings_with(result: Result, verdict: Verdict) -> list[tuple[str, str | None]]:
    """Return each prompt and axis that has this verdict, as a waiver would name them."""
    changes = (
        (e for e in result.comparison.prompts if e.verdict == verdict) if result.comparison else ()
    )
    checks = (e for e in result.gate.limits if e.verdict == verdict) if result.gate else ()
    return [
        *((each.prompt, axis) for each in changes for axis in each.deciding_axes or (None,)),
        *((each.prompt, each.axis) for each in checks),
    ]
