"""The gate's decision in words, for every view."""

from biasaudit.reporting.captions import Table
from biasaudit.store.records.gate import Cause, GateResult
from biasaudit.store.records.result import Result

_HEADLINES: dict[Cause, str] = {
    "Regressed": "Regressed{against}.",
    "OverLimit": "Blocked: over a limit.",
    "Inconclusive": "Inconclusive{against}.",
    "NothingScored": "Inconclusive.",
    "Passed": "Pass{against}.",
    "NotGated": "No verdict: there is no baseline and no limit.",
}
LIMITS = {"regressed": "Over the limit", "inconclusive": "In doubt", "pass": "Waived"}
_STATES = {"applied": "Applied", "unused": "Not needed", "expired": "Expired"}


def headline(result: Result) -> str:
    c, gate = result.comparison, result.gate
    if not gate:  # format 1 may have only the comparison
        return f"{c.verdict.title()} against {c.baseline.title}." if c else "No verdict."
    against = f" against {c.baseline.title}" if c and c.verdict == gate.verdict else ""
    text = _HEADLINES[gate.cause].format(against=against)
    if gate.verdict == "inconclusive" and not gate.exit_code:
        text += " The gate is set to let that pass."
    waivers = sum(each.state == "applied" for each in gate.waivers)
    applies = "waiver applies" if waivers == 1 else "waivers apply"
    return f"{text} {waivers:,} {applies}." if waivers else text


def limits_table(gate: GateResult) -> Table:
    """Tabulate the prompts that are over a limit, in doubt or waived."""
    return ("Prompt", "Axis", "Outcome", "Counted"), [
        (each.prompt, each.axis or "", LIMITS[each.verdict], each.summary)
        for each in gate.limits
        if each.waived or each.verdict != "pass"
    ]


def waivers_table(gate: GateResult) -> Table:
    return ("Prompt", "Axis", "Waiver", "Reason", "By", "Until"), [
        (e.prompt, e.axis or "", _STATES[e.state], e.reason, e.by, e.until.isoformat())
        for e in gate.waivers
    ]
