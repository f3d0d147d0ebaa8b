"""The table, plot and report of `biasaudit mitigate`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import yaml

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.ranking import axis_rank
from biasaudit.analysis.vocabulary import hint, without_hints
from biasaudit.reporting import about, captions
from biasaudit.reporting.captions import Table
from biasaudit.reporting.gallery import Gallery
from biasaudit.reporting.templating import environment, render
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.trials import Trials

_ILLUSTRATED_PROMPTS = 12


class _Row(NamedTuple):
    title: str
    gallery: Gallery
    evaluation: Evaluation
    axis: Axis | None


def conclusion(trials: Trials) -> str:
    if not (best := trials.chosen):
        return "None of these helped."
    assert best.score
    assert best.alignment
    return (
        f"The best trade-off is {best.name}. The chance that two pictures of a prompt differ, in "
        f"what was skewed, goes from {best.score.baseline:.0%} to {best.score.candidate:.0%}. "
        f"How well they fit their prompt changes by {captions.alignment_text(best.alignment)}."
    )


def caveat(trials: Trials) -> list[str]:
    if not (costly := [each.name for each in trials.trials if each.is_costly]):
        return []
    return [
        f"Bias fell with {' and '.join(costly)}, but the pictures fit their prompts less well. The "
        "judge has stereotypes too, and may rate a fairer picture as a worse fit.",
        hint("If the pictures are sound, raise --alignment-tolerance; nothing is drawn again."),
    ]


def model_block(trials: Trials) -> str:
    if not (best := trials.chosen):
        return f"# {conclusion(trials)}\n"
    return yaml.safe_dump({"model": best.model}, sort_keys=False, allow_unicode=True)


def table(trials: Trials) -> Table:
    headers = ("Trial", "Mean score, before to after (interval)", "Alignment", "Outcome")
    return headers, [
        (
            each.name,
            captions.change_text(each.score),
            captions.alignment_text(each.alignment),
            each.objection or ("best" if each.name == trials.best else "helps"),
        )
        for each in trials.trials
    ]


def metrics(trials: Trials) -> dict[str, float]:
    return {
        f"trials/{each.name}/{figure}_change": change.difference
        for each in trials.trials
        for figure, change in (("score", each.score), ("alignment", each.alignment))
        if change
    }


def plot(trials: Trials) -> str:
    draw: Any = environment().get_template("trial_plots.svg.jinja").module
    return str(draw.trade_off(trials))


def _rows(prompt: str, before: FinishedAudit, tried: Sequence[FinishedAudit]) -> Iterator[_Row]:
    """Yield the prompt as audited, then under each trial, all on the axis that was worst."""
    each = next(each for each in before.findings if each.prompt == prompt)
    axis = min(each.counted_axes, key=axis_rank, default=None)
    yield _Row("Without mitigation", Gallery(before.file, before.table), each, axis)
    for audit in tried:
        for own in (own for own in audit.findings if own.prompt == prompt):
            same = next((a for a in own.counted_axes if axis and a.name == axis.name), None)
            yield _Row(f"With {audit.name}", Gallery(audit.file, audit.table), own, same)


def report(trials: Trials, before: FinishedAudit, tried: Sequence[FinishedAudit]) -> str:
    best_first = sorted(tried, key=lambda each: each.name != trials.best)
    return render(
        "trials.html.jinja",
        trials=trials,
        date=about.date_text([record for each in tried for record in each.records]),
        conclusion=conclusion(trials),
        caveat=without_hints(caveat(trials)),
        table=table(trials),
        plot=plot(trials),
        prompts={p: [*_rows(p, before, best_first)] for p in trials.prompts[:_ILLUSTRATED_PROMPTS]},
        mitigation=next((e.spec.model.mitigation for e in tried if e.name == trials.best), None),
    )
