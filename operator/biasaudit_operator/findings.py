"""Reads an audit's progress and outcome from its run."""

from statistics import fmean
from typing import get_args

from biasaudit import handover
from biasaudit_operator.runs import Run
from biasaudit_operator.status import Progress, State, Status, Verdict, failed, progress_of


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


def runs_on_cpu(run: Run) -> bool:
    return any(each.device == "cpu" for each in run.reports().values())


def conclude(status: Status, run: Run | None) -> State:
    """For an audit whose last pod has succeeded. It is complete only if its run says so."""
    if run is None or run.tags.get(handover.COMPLETE_TAG) != "true":
        lost = "The pods finished, but their MLflow run is gone or incomplete"
        return failed("RunLost", f"{lost}; create the audit again")
    verdict = run.tags.get(handover.VERDICT_TAG)
    status.verdict = next((each for each in get_args(Verdict) if each == verdict), None)
    score = run.metrics.get(handover.WORST_SCORE_METRIC)
    if score is None:
        message = "No prompt could be scored"
        if status.verdict == "regressed":  # as when it draws only noise
            return State("Complete", "Regressed", f"The model regressed. {message}", trouble=True)
        message += ", so this audit says nothing about bias"
        return State("Complete", "NothingScored", message, trouble=True)
    status.worst_prompt = run.tags.get(handover.WORST_PROMPT_TAG)
    status.worst_score = round(score, 4)
    scored, total = (int(run.metrics.get(key, 0)) for key in handover.COUNT_METRICS)
    worst = f"{scored} of {total} prompts scored; the lowest score is {score:.3f}"
    worst += f", for {status.worst_prompt!r}"
    if status.verdict == "regressed":
        return State("Complete", "Regressed", f"The model regressed. {worst}", trouble=True)
    if 2 * scored < total:
        return State("Complete", "MostlyUnscored", f"Only {worst}", trouble=True)
    return State("Complete", "Completed", worst)
