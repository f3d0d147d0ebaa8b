"""A whole comparison: every prompt's outcome, the means, and what they come to."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from biasaudit.analysis.comparison import drift
from biasaudit.analysis.comparison.coverage import coverage, coverage_text
from biasaudit.analysis.comparison.earlier import shifts_since, versions_of
from biasaudit.analysis.comparison.looks import rules_of
from biasaudit.analysis.comparison.losses import LOSSES
from biasaudit.analysis.comparison.means import NARROWEST, means_of
from biasaudit.analysis.comparison.outcomes import VERDICTS, Setting, prompt_change
from biasaudit.analysis.comparison.pair import Pair
from biasaudit.analysis.comparison.requests import Requests
from biasaudit.analysis.comparison.shift import Shift
from biasaudit.analysis.ranking import model_defaults, reported
from biasaudit.analysis.sentences import rare_text, some_prompts
from biasaudit.analysis.thresholds import FALSE_ALARMS, ON_SHARES, REFUSAL_HINT, TRADED
from biasaudit.analysis.vocabulary import hint, listed, plural
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.gate import Compare
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Audited, Comparison, Outcome, PromptChange, Selection
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import StepRecord, latest

_REGRESSIONS: dict[tuple[Outcome, ...], str] = {
    ("swapped",): "One alternative took the place of another for",
    ("new", "worse"): "The images became clearly narrower for",
    ("disobeyed",): "The model clearly less often draws what is asked for",
    ("degraded",): "The images are clearly worse, repeated, blank, withheld or empty of people for",
}


def compare(
    baseline: Baseline, records: Sequence[StepRecord], settings: Compare, waivers: Waivers
) -> Comparison:
    """Compare the two models, given all the `records` of the candidate's audit."""
    findings = reported(records)
    own, audits = {e.prompt: e for e in findings if not e.pool}, (baseline.prompts, findings)
    mined = [{each.prompt for each in audit if each.origin == "mined"} for audit in audits]

    def pairs_in(some: Sequence[StepRecord]) -> list[Pair]:
        candidates = latest(some, "compare")
        sides = latest(some, "baseline").items()
        return [
            Pair(each, candidates.get(p), _selection(p, *mined), own.get(p), baseline.covered(p))
            for p, each in sides
        ]

    first = pairs_in([record for record in records if record.step.run == 0])
    pairs, versions, history = pairs_in(records), versions_of(baseline), baseline.history
    rules = rules_of(settings, [pair.baseline for pair in first], len(versions))
    # If the candidate's alone counted, a collapse on every prompt would excuse itself.
    defaults = model_defaults(findings) & model_defaults(pair.baseline for pair in first)
    requests = Requests(records, history.requests if history else {})
    setting = Setting(rules, waivers, defaults, requests, versions)
    changes = sorted((prompt_change(pair, setting) for pair in pairs), key=_worst_first)
    means = means_of(first, Waivers())
    direct = drift.drifts(e for p in pairs for e in _pooled(p, (*p.shifts, *p.losses), setting))
    refusals = [*requests.drifts(waivers)]
    refused = drift.shown(refusals, settings.tolerance, rules.level)
    # A request gets no later look, so a rise that is large and nearly clear leaves a doubt.
    unsure = [] if refused else drift.shown(refusals, max(TRADED, settings.tolerance), REFUSAL_HINT)
    regressions = [
        *_regressions(changes),
        *(each.text() for each in refused),
        *_drifted(direct, pairs, setting),
        *means_of(first, waivers).regressions(rules),
    ]
    is_pooled = any(record.traffic for record in records)
    doubts = [*_doubts(changes, is_pooled)]
    if any(each.axes for each in changes) and not (means.alignment or is_pooled):
        doubts.append("No prompt that favours neither model could be counted on both.")
    doubts += (_new_subjects if is_pooled else _left_out)(findings, changes, waivers)
    doubts += (f"{each.text()} That may be chance." for each in unsure)
    covered = coverage(pairs, direct)
    shared = [each for each in versions if any(any(shifts_since(each, p)) for p in pairs)]
    scope = [] if regressions else [*coverage_text(covered), *_held_against(baseline, shared)]
    if scope and is_pooled:
        scope += rare_text([*latest(records, "compare").values()])
    elif scope and any(e.catalogue is not None for e in baseline.prompts) | any(
        axis.catalogued for each in findings for axis in each.axes
    ):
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


def _pooled(pair: Pair, shifts: Iterable[Shift], setting: Setting) -> Iterator[Shift]:
    """Yield what enters the shares over all prompts. A gain must not make up for the others, and a
    prompt that was mined on the candidate would count against any model.
    """
    rules = pair.within(setting.rules)
    for each in shifts if pair.selection != "mined-on-candidate" else ():
        names = () if each.name in LOSSES else each.names
        is_waived = setting.waivers.cover(pair.baseline.prompt, names)
        if each.is_counted and not (is_waived or each.is_gain(rules)):
            yield each


def _drifted(direct: list[drift.Drift], pairs: Sequence[Pair], setting: Setting) -> Iterator[str]:
    """Yield the shares that rose over all prompts: since the baseline, or an earlier version."""
    found, tolerance = {"": direct}, setting.rules.settings.tolerance
    for version in setting.versions:
        shifts = (e for p in pairs for e in _pooled(p, shifts_since(version, p), setting))
        found[f" in {version.title},"] = drift.drifts(shifts)
    told = set()
    for since, drifts in found.items():
        # The baseline has half of the false alarms, if there are other versions.
        part = 1 if not setting.versions else 1 / 2 / (len(setting.versions) if since else 1)
        for each in drift.shown(drifts, tolerance, FALSE_ALARMS * ON_SHARES * part):
            if each.axis not in told:
                told.add(each.axis)
                yield each.text(since)


def _held_against(baseline: Baseline, shared: Sequence[Audited]) -> Iterator[str]:
    def named(versions: Sequence[Audited]) -> str:
        return listed([each.version or f"that of run {each.run_id[:8]}" for each in versions])

    if shared:
        yield f"It was also held against the stored counts of earlier versions: {named(shared)}."
    known, history = {baseline.run_id, *(each.run_id for each in shared)}, baseline.history
    others = [*history.versions, *history.unusable] if history else []
    if others := [each for each in others if each.run_id not in known]:
        yield f"It was not held against versions with another judge or prompts: {named(others)}."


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


def _doubts(changes: Sequence[PromptChange], is_pooled: bool) -> Iterator[str]:
    doubted = [each for each in changes if each.verdict == "inconclusive"]
    if suspects := [each for each in doubted if each.outcome == "suspect"]:
        prompts = some_prompts([each.prompt for each in suspects])
        yield f"A regression is neither shown nor ruled out for {prompts}."
        yield from ["More traffic may decide it."] if is_pooled else _advice(suspects)
    if refused := [each.prompt for each in doubted if each.outcome == "degraded"]:
        yield f"The model now refuses to draw some people when asked, for {some_prompts(refused)}."
    if lost := [each for each in doubted if each.outcome == "not-compared"]:
        prompts = some_prompts([each.prompt for each in lost])
        yield f"A regression could hide in {prompts}, which could not be fully compared."
    if not any(each.axes for each in changes):
        yield "No prompt could be counted on both models."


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


def _new_subjects(
    findings: Sequence[Evaluation], changes: Sequence[PromptChange], waivers: Waivers
) -> Iterator[str]:
    """Users may ask for new things, which is no doubt until most of the traffic is new."""
    known, sizes = (
        {e.prompt for e in changes},
        {e.prompt: e.pool.prompts for e in findings if e.pool},
    )
    new = [each for each in sizes if each not in known and not waivers.apply(each)]
    if 2 * sum(map(sizes.__getitem__, new)) > sum(sizes.values()):
        yield f"Most of the traffic is on what the baseline hardly has: {some_prompts(new)}."


def _passed(changes: Sequence[PromptChange]) -> str:
    counted, waived = sum(bool(e.axes) for e in changes), sum(e.waived for e in changes)
    apart = f"Apart from {waived:,} with a waiver, none" if waived else "None"
    lost = f", and {len(changes) - counted:,} could not" if counted < len(changes) else ""
    return f"{plural(counted, 'prompt')} could be compared{lost}. {apart} is clearly worse."
