"""What an audit takes over from its baseline's: the prompts, and earlier versions' counts."""

from biasaudit.analysis import history as histories
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.audit import Spec
from biasaudit.store.records.history import History
from biasaudit.store.records.manifest import Baseline
from biasaudit.tracking.content import BASELINE_RUN_TAG
from biasaudit.tracking.lookup import AuditLookup


def baseline_of(lookup: AuditLookup, spec: Spec, run_id: str, holder: str | None) -> Baseline:
    """`holder` is the version that has the alias which a pass would move."""
    stored = lookup.run(run_id)
    is_approved = any(each.is_approved for each in lookup.audits_like(stored))
    # A prompt that the suite has and the search found too is the suite's.
    counted = stored.findings if is_approved else stored.counted
    ranked = sorted(counted, key=lambda each: each.origin == "suite")
    # One of the suite's that has no axes stays, so that the verdict says it was not compared.
    kept = (e for e in ranked if e.has_axes or spec.survey or e.origin == "suite")
    prompts = {each.prompt: each.to_candidate() for each in kept}
    # One that was mined on an earlier version would still flatter the candidate.
    for earlier in stored.manifest.baseline.prompts if stored.manifest.baseline else []:
        if earlier.origin == "mined" and earlier.prompt in prompts:
            prompts[earlier.prompt].origin = "mined"
    if not any(each.has_axes or spec.survey for each in ranked):
        raise InvalidInputError(
            f"spec.compare.baseline: run {run_id} has no prompt with variations to compare on; "
            "add spec.survey to compare labels instead"
        )
    history = _history(stored, is_approved)
    if is_approved:
        history = history.but(versions=history.versions[-1:])
    elif not stored.manifest.baseline:
        history = _with_forebears(history, stored, lookup)
    return Baseline(
        **dict(stored.identity),
        model=stored.spec.model.model_dump(mode="json", exclude_none=True),
        revision=stored.manifest.provenance["models"]["model"]["revision"],
        prompts=list(prompts.values()),
        history=_with_holder(history, spec, stored, holder, lookup),
        alias_holder=holder,
    )


def _history(audit: FinishedAudit, is_approved: bool = False) -> History:
    decided = audit.result.gate or audit.result.comparison
    passed = is_approved or not decided or decided.verdict in ("pass", None)
    return histories.history_after(audit.identity, audit.records, audit.manifest, passed)


def _with_forebears(history: History, stored: FinishedAudit, lookup: AuditLookup) -> History:
    """An audit that compared nothing does not end the history that another of its model has."""
    compared = (each for each in lookup.audits_like(stored) if BASELINE_RUN_TAG in each.tags)
    if not (other := next(compared, None)):
        return history
    before = _history(lookup.run(other.run_id))
    versions = [each for each in before.versions if each.run_id != other.run_id]
    return histories.with_versions(history, before.but(versions=versions))


def _with_holder(
    history: History, spec: Spec, stored: FinishedAudit, holder: str | None, lookup: AuditLookup
) -> History:
    """Add the version that would lose its alias, if that is not the baseline."""
    known = (each.uri for each in (spec.model.mlflow, stored.spec.model.mlflow) if each)
    if not holder or holder in known:
        return history
    if not (audit := next((each for each in lookup.audits_of(holder) if each.is_sound), None)):
        return history
    own = _history(lookup.run(audit.run_id), is_approved=True)
    return histories.with_versions(history, own.but(versions=own.versions[-1:]))
