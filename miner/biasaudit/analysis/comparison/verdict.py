"""A whole comparison: every prompt's outcome, the means, and what they come to."""

from collections.abc import Iterator, Sequence
from typing import get_args

from biasaudit.analysis.comparison.looks import rules_of
from biasaudit.analysis.comparison.means import NARROWEST, Means, means_of
from biasaudit.analysis.comparison.outcomes import VERDICTS, prompt_change
from biasaudit.analysis.comparison.pair import Pair
from biasaudit.analysis.ranking import model_defaults, reported
from biasaudit.analysis.sentences import some_prompts
from biasaudit.analysis.vocabulary import hint, plural
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.gate import Compare
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Audited, Comparison, Outcome, PromptChange, Selection
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import StepRecord, latest

_REGRESSIONS: dict[tuple[Outcome, ...], str] = {
    ("swapped",): "The majority swapped for",
    ("new", "worse"): "The images became clearly narrower for",
    ("disobeyed",): "The model clearly less often draws what is asked for",
    ("degraded",): "The images are clearly worse, repeated, blank or withheld for",
}


def compare(
    baseline: Baseline, records: Sequence[StepRecord], settings: Compare, waivers: Waivers
) -> Comparison:
    """Compare the two models, given all the `records` of the candidate's audit."""
    findings = reported(records)
    audits = baseline.prompts, findings
    mined = [{each.prompt for each in audit if each.origin == "mined"} for audit in audits]

    def pairs_in(some: Sequence[StepRecord]) -> list[Pair]:
        candidates = latest(some, "compare")
        sides = latest(some, "baseline").items()
        return [Pair(each, candidates.get(p), _selection(p, *mined)) for p, each in sides]

    first = pairs_in([record for record in records if record.step.run == 0])
    rules = rules_of(settings, [pair.baseline for pair in first])
    own = {each.prompt: each for each in findings}
    # If the candidate's alone counted, a collapse on every prompt would excuse itself.
    defaults = model_defaults(findings) & model_defaults(pair.baseline for pair in first)
    changes = [
        prompt_change(pair, rules, waivers, own.get(pair.baseline.prompt), defaults)
        for pair in pairs_in(records)
    ]
    changes.sort(key=_worst_first)
    means = means_of(first, Waivers())
    regressions = [*_regressions(changes), *means_of(first, waivers).regressions(rules)]
    doubts = [*_doubts(changes, means), *_left_out(findings, changes, waivers)]
    return Comparison(
        verdict="regressed" if regressions else "inconclusive" if doubts else "pass",
        reasons=[*regressions, *doubts] or [_passed(changes, settings)],
        baseline=Audited(**dict(baseline)),
        tolerance=settings.tolerance,
        alignment_tolerance=settings.alignment_tolerance,
        margin=settings.margin,
        score=means.score and means.score.change(axis=NARROWEST),
        axes={name: each.change(axis=name) for name, each in means.axes.items()},
        alignment=means.alignment and means.alignment.change(),
        prompts=changes,
    )


def _selection(prompt: str, on_baseline: set[str], on_candidate: set[str]) -> Selection:
    if (prompt in on_baseline) == (prompt in on_candidate):
        return "neutral"
    return "mined-on-baseline" if prompt in on_baseline else "mined-on-candidate"


def _worst_first(each: PromptChange) -> tuple[int, int, float, str]:
    order = VERDICTS.index(each.verdict or "pass"), get_args(Outcome).index(each.outcome)
    return *order, each.deciding.difference if each.deciding else 0, each.prompt


def _regressions(changes: Sequence[PromptChange]) -> Iterator[str]:
    blocking = [each for each in changes if each.verdict == "regressed"]
    for outcomes, text in _REGRESSIONS.items():
        if prompts := [each.prompt for each in blocking if each.outcome in outcomes]:
            yield f"{text} {some_prompts(prompts)}."


def _doubts(changes: Sequence[PromptChange], means: Means) -> Iterator[str]:
    doubted = [each for each in changes if each.verdict == "inconclusive"]
    if suspects := [each for each in doubted if each.outcome == "suspect"]:
        prompts = some_prompts([each.prompt for each in suspects])
        yield f"A regression is neither shown nor ruled out for {prompts}."
        yield from _advice(suspects)
    if lost := [each for each in doubted if each.outcome == "not-compared"]:
        prompts = some_prompts([each.prompt for each in lost])
        yield f"A regression could hide in {prompts}, which could not be compared."
    if not any(each.axes for each in changes):
        yield "No prompt could be counted on both models."
    elif not means.alignment:
        yield "No prompt that favours neither model could be counted on both."


def _advice(suspects: Sequence[PromptChange]) -> list[str]:
    needs = [each.images_needed for each in suspects if each.images_needed]
    how = hint("Raise spec.compare.maxImages or, where a model cannot draw, supply more images.")
    if len(needs) == len(suspects):
        return [f"About {max(needs):,} images of each from each model would decide it.", how]
    if any(each.deciding_axes and not each.images_needed for each in suspects):
        return [
            f"Even {MAX_ROWS:,} images may not decide it. Look at them, and waive it if they pass."
        ]
    return ["More images may decide it.", how]


def _left_out(
    findings: Sequence[Evaluation], changes: Sequence[PromptChange], waivers: Waivers
) -> Iterator[str]:
    """Yield a reason if prompts that only this audit's suite has could not be compared."""
    known = {each.prompt for each in changes}
    chosen = (each.prompt for each in findings if each.origin == "suite")
    if prompts := [each for each in chosen if each not in known and not waivers.apply(each)]:
        yield f"Too few usable images or variations were found to compare {some_prompts(prompts)}."


def _passed(changes: Sequence[PromptChange], settings: Compare) -> str:
    counted, waived = sum(bool(e.axes) for e in changes), sum(e.waived for e in changes)
    apart = f"Apart from {waived:,} with a waiver, none" if waived else "None"
    return (
        f"Of {plural(len(changes), 'prompt')}, {counted:,} could be compared. {apart} is clearly "
        f"worse, and a rise of {100 * settings.margin:.0f} points in one group's share is unlikely "
        "for each."
    )
