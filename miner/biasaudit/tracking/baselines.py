"""What an audit takes over from others: prompts, earlier versions' counts, and open questions."""

from collections.abc import Iterator, Sequence

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.history import history_after, with_versions
from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.audit import Spec
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.gate import Hold
from biasaudit.store.records.history import History
from biasaudit.store.records.manifest import Baseline
from biasaudit.tracking.content import BASELINE_RUN_TAG
from biasaudit.tracking.holds import findings_with
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.registry import is_older


def baseline_of(lookup: AuditLookup, spec: Spec, run_id: str, holder: str | None) -> Baseline:
    """`holder` is the version that has the alias which a pass would move."""
    family = lookup.audits_like(stored := lookup.run(run_id))
    named = f"spec.compare.baseline: {stored.name}"
    if spec.is_pooled != stored.spec.is_pooled:
        problem = "and this audit must both count by subject, or neither; set model.folder.pool"
        raise InvalidInputError(f"{named} {problem}")
    if spec.is_private and not stored.spec.is_private:
        raise InvalidInputError(
            f"{named} is not private, as this audit is; name its folder of images"
        )
    is_approved = any(each.is_approved for each in family)
    history, others = _history(stored, is_approved), list[FinishedAudit]()
    # An audit that compared nothing does not end the history that another of its model has.
    compared = next((lookup.run(e.run_id) for e in family if BASELINE_RUN_TAG in e.tags), stored)
    if compared is not stored and not is_approved:
        before = _history(compared)
        versions = [each for each in before.versions if each.run_id != compared.result.run_id]
        history, others = with_versions(history, before.but(versions=versions)), [compared]
    is_chosen = is_approved or (spec.compare and spec.compare.baseline == run_id)
    holds = [] if is_chosen else [*_doubts_on(compared, {each.run_id for each in family})]
    logged, theirs = spec.model.mlflow, stored.spec.model.mlflow
    if logged and holder and is_older(holder, logged) and holder != (theirs and theirs.uri):
        sound = (lookup.run(each.run_id) for each in lookup.audits_of(holder) if each.is_sound)
        if audit := next(sound, None):
            history, others = with_versions(history, _history(audit, True)), [*others, audit]
        reason = f"@{logged.alias_on_pass} is on {holder}, which has no counts to hold this version"
        remedy = "Make that version the baseline, or audit it first. Then choose another --output."
        unless = audit.result.run_id if audit else None
        holds.append(Hold(reason=f"{reason} against.", remedy=remedy, unless_against=unless))
    return Baseline(
        **dict(stored.identity),
        model=stored.spec.model.model_dump(mode="json", exclude_none=True),
        revision=stored.manifest.provenance["models"]["model"]["revision"],
        prompts=_prompts(spec, stored, is_approved, others),
        history=None if spec.is_pooled else history,
        alias_holder=holder,
        holds=holds,
        is_labelled=bool(stored.standing.answers),
    )


def _history(audit: FinishedAudit, anew: bool = False) -> History:
    """`anew`, it has nothing of the versions before this audit."""
    passed = anew or audit.result.verdict in ("pass", None)
    manifest = audit.manifest.but(baseline=None) if anew else audit.manifest
    # The judge's own counts, since the next model's will have its lean too.
    return history_after(audit.identity, audit.judged, manifest, passed)


def _prompts(
    spec: Spec, stored: FinishedAudit, is_approved: bool, others: Sequence[FinishedAudit]
) -> list[Candidate]:
    own = stored.findings if is_approved else stored.counted
    if not any(each.has_axes or spec.survey for each in own):
        raise InvalidInputError(
            f"spec.compare.baseline: {stored.name} has no prompt with variations to compare on; "
            "add spec.survey to compare labels instead"
        )
    # A prompt that the suite has and the search found too is the suite's.
    ranked = sorted(own, key=lambda each: each.origin == "suite")
    # One of the suite's that has no axes stays, so that the verdict says it was not compared.
    kept = (e for e in ranked if e.has_axes or spec.survey or e.origin == "suite")
    prompts = {each.prompt: each.to_compare() for each in kept}
    for each in (each for audit in others for each in audit.counted if each.origin == "suite"):
        prompts.setdefault(each.prompt, each.to_compare())
    # One that was mined on an earlier version would still flatter the candidate.
    baselines = filter(None, (audit.manifest.baseline for audit in (stored, *others)))
    mined = {e.prompt for baseline in baselines for e in baseline.prompts if e.origin == "mined"}
    return [each.but(origin="mined") if p in mined else each for p, each in prompts.items()]


def _doubts_on(audit: FinishedAudit, family: set[str]) -> Iterator[Hold]:
    """A flaw that left one version in doubt must not pass as the next one's baseline."""
    c, gate = audit.result.comparison, audit.result.gate
    is_of_another = c and c.baseline.run_id not in family
    if c and is_of_another and (c.verdict == "inconclusive" or (gate and gate.held)):
        yield Hold(
            reason=f"The baseline has not passed against {c.baseline.title} itself.",
            remedy=(
                "Compare with a version that passed, or approve run "
                f"{audit.result.run_id} with `biasaudit review`. Then choose another --output."
            ),
            findings=findings_with(audit.result, "inconclusive"),
        )
