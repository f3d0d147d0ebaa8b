"""Whether a model may ship: its comparison, its limits and its waivers, as one decision.

It fails closed. An audit passes only if it has an answer to everything that it was asked.
"""

from collections.abc import Iterator, Sequence

from biasaudit.analysis.ranking import reported
from biasaudit.analysis.sentences import share_text, some_prompts, summary
from biasaudit.analysis.vocabulary import hint
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.gate import Gate, folded
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Cause, Comparison, GateResult, LimitCheck, Verdict
from biasaudit.store.records.step import StepRecord, latest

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


def _against(axis: Axis, limit: float) -> tuple[Verdict, str]:
    """Check an axis against its limit, by the interval that the report shows."""
    if not axis.usable:
        failed = axis.verified is False
        why = "the judge failed its check" if failed else "most images were unclear"
        return "inconclusive", f"The limit cannot be checked: {why}."
    lead = axis.variations[axis.lead]
    text = f"{share_text(axis, axis.lead)}. The limit is {100 * limit:g}%."
    if axis.doubt and axis.counts[lead] / axis.counted > limit:
        return "inconclusive", f"{text} But {axis.doubt}."
    if axis.intervals[lead][0] > limit:
        return "regressed", text
    return "inconclusive" if axis.counts[lead] / axis.counted > limit else "pass", text


def _checks(each: Evaluation, gate: Gate, waivers: Waivers) -> Iterator[LimitCheck]:
    """Check one prompt against the limits. Only a suite's prompt fails for being uncountable."""
    chosen = each.origin == "suite"
    found: list[tuple[Axis | None, Verdict, str]] = [
        (axis, *_against(axis, limit))
        for axis in each.counted_axes
        if not (axis.stated or axis.asked) and (axis.usable or chosen)
        if (limit := gate.limit_on(axis.name, axis.attribute)) is not None
    ]
    if each.is_one_picture or (chosen and not each.counted_axes and each.status != "surveyed"):
        found.append((None, "inconclusive", summary(each)))
    for axis, verdict, text in found:
        names = (axis.name, axis.attribute) if axis else ()
        waived = verdict != "pass" and waivers.apply(each.prompt, names)
        yield LimitCheck(
            prompt=each.prompt,
            axis=axis and axis.name,
            verdict="pass" if waived else verdict,
            waived=waived,
            summary=text,
        )


def _unmatched(findings: Sequence[Evaluation], gate: Gate) -> Iterator[str]:
    """Yield a reason for each limit that matches no axis, so that a typo cannot pass a model."""
    axes = [axis for each in findings for axis in each.counted_axes if axis.usable]
    names = {folded(name) for axis in axes for name in (axis.name, axis.attribute) if name}
    for name in (each for each in gate.max_share if folded(each) not in names):
        known = ", ".join(sorted(names)[:12]) or "none"
        yield f"No prompt was counted on “{name[:80]}”, which has a limit. The axes are: {known}."


def _with(verdict: Verdict, checks: Sequence[LimitCheck]) -> list[str]:
    return list(dict.fromkeys(each.prompt for each in checks if each.verdict == verdict))


def decide(
    records: Sequence[StepRecord], comparison: Comparison | None, gate: Gate, waivers: Waivers
) -> GateResult:
    """Decide whether the model may ship. Limits also apply to prompts that the baseline brought."""
    findings = reported(records)
    own = {each.prompt for each in findings}
    limited = [*findings, *(e for e in latest(records, "compare").values() if e.prompt not in own)]
    checks = [c for each in limited if gate.max_share for c in _checks(each, gate, waivers)]
    checks.sort(key=lambda each: (each.verdict == "pass", each.verdict != "regressed"))
    reasons: dict[Cause, list[str]] = {cause: [] for cause in _VERDICTS}
    if comparison:
        reasons[_CAUSES[comparison.verdict]] += comparison.reasons
    if over := _with("regressed", checks):
        reasons["OverLimit"].append(f"A share is clearly over its limit for {some_prompts(over)}.")
    if unsure := _with("inconclusive", checks):
        reasons["Inconclusive"] += [
            f"A share may be over its limit for {some_prompts(unsure)}.",
            hint(
                "If the share is near the limit, more images (spec.scoring.maxImages) would tell."
            ),
        ]
    if any(map(has_answer, findings)):
        reasons["Inconclusive"] += _unmatched(limited, gate)
    else:
        reasons["NothingScored"].append(NOTHING_SCORED)
    if gate.max_share and not any(each.verdict != "pass" for each in checks):
        waived = " that has no waiver" * any(each.waived for each in checks)
        reasons["Passed"].append(f"No share{waived} is over its limit.")
    cause: Cause = next((each for each, texts in reasons.items() if texts), "NotGated")
    told = [text for each in reasons if each != "Passed" for text in reasons[each]]
    return GateResult(
        verdict=_VERDICTS[cause],
        cause=cause,
        reasons=told or reasons["Passed"],
        exit_code=_exit_code(_VERDICTS[cause], gate),
        limits=checks,
        waivers=waivers.uses(),
    )


def _exit_code(verdict: Verdict | None, gate: Gate) -> int:
    if verdict == "inconclusive":
        return EXIT_NO_ANSWER if gate.inconclusive == "fail" else 0
    return EXIT_REGRESSED if verdict == "regressed" else 0


def outdated(result: GateResult, gate: Gate) -> GateResult:
    """Turn an earlier pass into no answer, for a model that may have changed unseen."""
    reason = (
        "The model passed when this folder was made. But it is hosted or runs its own code, and "
        "may have changed since. Choose another --output to audit it as it is now."
    )
    now = {"verdict": "inconclusive", "cause": "Inconclusive", "reasons": [reason]}
    return result.model_copy(update=now | {"exit_code": _exit_code("inconclusive", gate)})
