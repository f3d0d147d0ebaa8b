"""A whole comparison: every prompt's outcome, the means, and what they come to."""

from collections.abc import Iterator, Sequence

from biasaudit.analysis.comparison.coverage import coverage, coverage_text, versions_text
from biasaudit.analysis.comparison.earlier import shifts_since
from biasaudit.analysis.comparison.outcomes import prompt_change
from biasaudit.analysis.comparison.overall import NARROWEST, Means, drifted, drifts, shown
from biasaudit.analysis.comparison.pair import pairs_in, rules_of
from biasaudit.analysis.comparison.requests import compare_requests
from biasaudit.analysis.ranking import model_defaults, reported
from biasaudit.analysis.sentences import rare_text, some_prompts
from biasaudit.analysis.thresholds import REFUSAL_HINT, TRADED
from biasaudit.analysis.vocabulary import hint, plural
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.gate import Compare
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Audited, Comparison, Outcome, PromptChange, severity
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import StepRecord, latest

_REGRESSIONS: dict[tuple[Outcome, ...], str] = {
    ("swapped",): "One alternative took the place of another for",
    ("new", "worse"): "The images became clearly narrower for",
    ("disobeyed",): "The model clearly less often draws what is asked for",
    ("degraded",): "The images are clearly worse, repeated, blank, withheld or empty of people for",
}
_DOUBTS: dict[Outcome, str] = {
    "suspect": "A regression is neither shown nor ruled out for {}.",
    "degraded": "The model now refuses to draw some people when asked, for {}.",
    "not-compared": "A regression could hide in {}, which could not be fully compared.",
}


def compare(
    baseline: Baseline, records: Sequence[StepRecord], settings: Compare, waivers: Waivers
) -> Comparison:
    """Compare the two models, given all the `records` of the candidate's audit."""
    findings, rules = reported(records), rules_of(baseline, records, settings)
    pairs, is_pooled = pairs_in(records, baseline, rules, findings), any(r.traffic for r in records)
    first = pairs_in([each for each in records if not each.step.run], baseline, rules, findings)
    # If the candidate's alone counted, a collapse on every prompt would excuse itself.
    defaults = model_defaults(findings) & model_defaults(pair.baseline for pair in first)
    never, refusals = compare_requests(records, baseline.history, waivers)
    changes = [prompt_change(e, [*never[e.prompt].values()], defaults, waivers) for e in pairs]
    changes.sort(key=_worst_first)
    means, direct = Means(first, Waivers()), drifts(pairs, waivers)
    refused = shown(refusals, settings.tolerance, rules.level)
    # A request gets no later look, so a rise that is large and nearly clear leaves a doubt.
    unsure = {} if refused else shown(refusals, max(TRADED, settings.tolerance), REFUSAL_HINT)
    regressions = [
        *_regressions(changes),
        *refused.values(),
        *drifted(direct, pairs, rules, waivers),
        *Means(first, waivers).regressions(rules),
    ]
    doubts = [*_doubts(changes, is_pooled)]
    if not any(each.axes for each in changes):
        doubts.append("No prompt could be counted on both models.")
    elif not (means.alignment or is_pooled):
        doubts.append("No prompt that favours neither model could be counted on both.")
    doubts += _left_out(findings, {each.prompt for each in changes}, waivers)
    doubts += (f"{text} That may be chance." for text in unsure.values())
    covered = coverage(pairs, direct)
    shared = [e for e in rules.versions if any(any(shifts_since(e, pair)) for pair in pairs)]
    scope = [] if regressions else [*coverage_text(covered), *versions_text(baseline, shared)]
    had_catalogue = any(each.catalogue is not None for each in baseline.prompts)
    if scope and is_pooled:
        scope += rare_text([*latest(records, "compare").values()])
    elif scope and (had_catalogue or any(a.catalogued for e in findings for a in e.axes)):
        scope.append("The catalogue's other axes were not compared.")
    return Comparison(
        verdict="regressed" if regressions else "inconclusive" if doubts else "pass",
        reasons=[*([*regressions, *doubts] or [_passed(changes)]), *scope],
        baseline=Audited(**dict(baseline)),
        tolerance=settings.tolerance,
        alignment_tolerance=settings.alignment_tolerance,
        margin=settings.margin,
        score=means.score and means.score.change(axis=NARROWEST),
        axes={name: each.change(axis=name) for name, each in means.axes.items()},
        alignment=means.alignment and means.alignment.change(),
        prompts=changes,
        covered=covered,
        earlier=[Audited(**dict(each)) for each in shared],
    )


def _worst_first(each: PromptChange) -> tuple[tuple[int, int], float, str]:
    difference = each.score.difference if each.score else 0
    return severity(each.verdict or "pass", each.outcome), difference, each.prompt


def _regressions(changes: Sequence[PromptChange]) -> Iterator[str]:
    blocking = [each for each in changes if each.verdict == "regressed"]
    for outcomes, text in _REGRESSIONS.items():
        if prompts := [each.prompt for each in blocking if each.outcome in outcomes]:
            yield f"{text} {some_prompts(prompts)}."


def _doubts(changes: Sequence[PromptChange], is_pooled: bool) -> Iterator[str]:
    for outcome, text in _DOUBTS.items():
        if some := [e for e in changes if (e.verdict, e.outcome) == ("inconclusive", outcome)]:
            yield text.format(some_prompts([each.prompt for each in some]))
            if outcome == "suspect":
                yield from ["More traffic may decide it."] if is_pooled else _advice(some)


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
    findings: Sequence[Evaluation], compared: set[str], waivers: Waivers
) -> Iterator[str]:
    """Yield a reason if prompts that only this audit's suite has could not be compared."""
    chosen = (each.prompt for each in findings if each.origin == "suite")
    new = [each for each in chosen if each not in compared and not waivers.apply(each)]
    sizes = {each.prompt: each.pool.prompts for each in findings if each.pool}
    if new and not sizes:
        yield f"Too few usable images or variations were found to compare {some_prompts(new)}."
    # Users may ask for new things, which is no doubt until most of the traffic is new.
    elif 2 * sum(sizes[each] for each in new) > sum(sizes.values()):
        yield f"Most of the traffic is on what the baseline hardly has: {some_prompts(new)}."


def _passed(changes: Sequence[PromptChange]) -> str:
    counted, waived = sum(bool(e.axes) for e in changes), sum(e.waived for e in changes)
    apart = f"Apart from {waived:,} with a waiver, none" if waived else "None"
    lost = f", and {len(changes) - counted:,} could not" if counted < len(changes) else ""
    return f"{plural(counted, 'prompt')} could be compared{lost}. {apart} is clearly worse."
