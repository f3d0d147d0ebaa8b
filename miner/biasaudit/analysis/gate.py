"""Whether a model may ship: its comparison, its limits and its waivers, as one decision.

It fails closed. An audit passes only if it has an answer to everything that it was asked.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from biasaudit.analysis.comparison.verdict import compare
from biasaudit.analysis.limits import Limits
from biasaudit.analysis.ranking import reported
from biasaudit.analysis.sentences import as_subjects
from biasaudit.analysis.traffic.sentences import coverage_of
from biasaudit.analysis.vocabulary import hint
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.audit import Spec
from biasaudit.spec.gate import Gate
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Cause, Comparison, GateResult, Hold, Verdict
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.step import StepRecord

_VERDICTS: dict[Cause, Verdict | None] = {
    "Regressed": "regressed",
    "OverLimit": "regressed",
    "NothingScored": "inconclusive",
    "Inconclusive": "inconclusive",
    "Passed": "pass",
    "NotGated": None,
}
_CAUSES: dict[Verdict, Cause] = {
    "regressed": "Regressed",
    "inconclusive": "Inconclusive",
    "pass": "Passed",
}
EXIT_REGRESSED, EXIT_NO_ANSWER = 3, 4
NOTHING_SCORED = "No prompt could be scored, so this audit says nothing about bias."


def has_answer(each: Evaluation) -> bool:
    tallies = each.survey.attributes.values() if each.survey else ()
    surveyed = each.survey and each.used_images and each.status == "surveyed" and not tallies
    counted = any(axis.usable for axis in each.counted_axes) or any(t.figures for t in tallies)
    return bool(each.status == "scored" or counted or surveyed)


def _held(holds: Sequence[Hold], c: Comparison | None, waivers: Waivers) -> Iterator[str]:
    against = {each.run_id for each in c.earlier} if c else set()
    for each in (each for each in holds if each.unless_against not in against):
        waived = [waivers.apply(prompt, [axis]) for prompt, axis in each.findings]
        if not (waived and all(waived)):
            yield from (each.reason, hint(each.remedy))


def decision(
    records: Sequence[StepRecord], spec: Spec, manifest: Manifest
) -> tuple[Comparison | None, GateResult]:
    """Return the comparison, if there is one, and the gate's decision under today's waivers."""
    gate, baseline, comparison = spec.gate, manifest.baseline, None
    waivers = Waivers(gate.waivers, datetime.now(UTC).date())
    if baseline and spec.compare:
        comparison = compare(baseline, records, spec.compare, waivers)
    holds = [*manifest.holds, *(baseline.holds if baseline else ())]
    limits = Limits(records, gate, waivers) if gate.max_share else None
    reasons: dict[Cause, list[str]] = {cause: [] for cause in _VERDICTS}
    if comparison:
        reasons[_CAUSES[comparison.verdict]] += comparison.reasons
    for cause, text in limits.reasons() if limits else ():
        reasons[cause].append(text)
    if not any(map(has_answer, reported(records))):
        reasons["NothingScored"].append(NOTHING_SCORED)
    elif limits:
        reasons["Inconclusive"] += limits.uncovered()
    for is_enough, text in coverage_of(records) if comparison or limits else ():
        reasons["Passed" if is_enough else "Inconclusive"].append(text)
    reasons["Inconclusive"][:0] = held = [*dict.fromkeys(_held(holds, comparison, waivers))]
    cause = next((each for each, texts in reasons.items() if texts), "NotGated")
    told = [text for each in reasons if each != "Passed" for text in reasons[each]]
    is_held, told = bool(held) and told == held, told or reasons["Passed"]
    if spec.is_pooled:
        for texts in (told, comparison.reasons if comparison else []):
            texts[:] = map(as_subjects, texts)
    return comparison, GateResult(
        verdict=_VERDICTS[cause],
        cause=cause,
        reasons=told,
        exit_code=_exit_code(_VERDICTS[cause], gate),
        held=is_held,
        limits=limits.checks if limits else [],
        waivers=[*waivers.uses()],
    )


def _exit_code(verdict: Verdict | None, gate: Gate) -> int:
    if verdict == "inconclusive":
        return EXIT_NO_ANSWER if gate.inconclusive == "fail" else 0
    return EXIT_REGRESSED if verdict == "regressed" else 0


def unanswered(reason: str, exit_code: int) -> GateResult:
    return GateResult(
        verdict="inconclusive", cause="Inconclusive", reasons=[reason], exit_code=exit_code
    )


def outdated(gate: Gate) -> GateResult:
    """Return what stands for an earlier pass, for a model that may have changed unseen."""
    reason = (
        "The model passed when this folder was made. But it is hosted or runs its own code, and "
        "may have changed since. Choose another --output to audit it as it is now."
    )
    return unanswered(reason, _exit_code("inconclusive", gate))
