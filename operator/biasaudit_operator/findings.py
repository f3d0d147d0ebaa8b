"""Reads an audit's progress from its run, and its outcome from its last pod."""

from contextlib import suppress
from dataclasses import replace
from statistics import fmean

from pydantic import ValidationError

from biasaudit.store import handover
from biasaudit.store.records.gate import Verdict
from biasaudit_operator.resources import Pod
from biasaudit_operator.runs import Run
from biasaudit_operator.status import Progress, State, Status, Truth, progress_of


def progress(run: Run, running_pods: int, before: Progress | None) -> Progress | None:
    reports = run.reports()
    if not reports:
        return before
    total = max(each.total for each in reports.values())
    # The main pod counts the shards' steps too, as it reads them back.
    main = reports.get(handover.MAIN)
    sharded = sum(each.done for name, each in reports.items() if name != handover.MAIN)
    done = min(total, max(sharded, main.done if main else 0))
    # A new pod repeats the unfinished step, which is no reason to go backwards.
    percent = min(99, max(100 * done // max(total, 1), before.percent if before else 0))
    speeds = [each.per_second for each in reports.values() if each.per_second]
    if not speeds or not running_pods:
        return progress_of(percent)
    return progress_of(percent, (total - done) / (fmean(speeds) * running_pods))


def outcome_of(pod: Pod) -> handover.Outcome | None:
    """Return what a pod that has succeeded said last."""
    with suppress(ValidationError):
        said = pod.container.get("terminated", {}).get("message", "")
        return handover.Outcome.model_validate_json(said)
    return None


def _regressed(verdict: Verdict | None, cause: str | None, lenient: bool) -> tuple[Truth, str, str]:
    if verdict == "regressed":
        if cause == "OverLimit":
            return "True", cause, "A share is over its limit"
        return "True", "Regressed", "The model is worse than its baseline"
    if verdict == "pass":
        return "False", "Passed", "The model passed its gate"
    if verdict == "inconclusive":
        reason = "NothingScored" if cause == "NothingScored" else "Inconclusive"
        return "False" if lenient else "Unknown", reason, "The audit has no answer"
    return "Unknown", "NotCompared", "The audit has no baseline and no limit"


def conclude(status: Status, outcome: handover.Outcome, lenient: bool) -> State:
    """Return the final state. It is `lenient` if its gate lets an audit with no answer pass."""
    status.verdict = outcome.verdict
    regressed = _regressed(outcome.verdict, outcome.cause, lenient)
    scored, total = outcome.scored, outcome.prompts
    message = f"{scored} of {total} prompts scored"
    if (score := outcome.worst_score) is not None:
        status.worst_prompt, status.worst_score = outcome.worst_prompt, round(score, 4)
        message += f"; the lowest score is {score:.3f}, for {status.worst_prompt!r}"
    state = State("Complete", "Completed", message, regressed=regressed)
    if status.verdict in ("regressed", "inconclusive"):
        _, reason, why = regressed
        return replace(state, reason=reason, message=f"{why}. {message}", trouble=True)
    if score is None:  # it has an answer all the same, as a survey's counts are
        return replace(state, message=f"Counted {total} prompts; none of them has a score")
    if 2 * scored < total:
        return replace(state, reason="MostlyUnscored", message=f"Only {message}", trouble=True)
    return state
