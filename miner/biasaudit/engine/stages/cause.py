"""Drops and swaps a mined finding's words, to find the shortest prompt that keeps its skew."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from biasaudit.analysis.biases import keeps
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.language.subjects import ANY_PERSON, shorter_prompts, without_subject
from biasaudit.engine.evaluation.axes import asking_for
from biasaudit.engine.evaluation.evaluator import Evaluator
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, catalogued
from biasaudit.store.records.step import Step, of_stage


def run(runner: StageRunner) -> None:
    if not (runner.plan.spec.mine and runner.shard.concludes):
        return
    confirmed = of_stage(runner.output.records(), "confirm")
    findings = [each for each in confirmed if each.origin == "mined" and _skews(each)]
    findings = [each for each in findings if read(each.prompt).is_english]
    sizes = runner.plan.spec.mine.sizes(runner.plan.spec.scoring.images)
    work = partial(_explain, findings, runner.steps.evaluator, sizes)
    runner.steps.once(Step(stage="cause", index=0), work)


def _skews(each: Evaluation) -> list[Axis]:
    own = (axis for axis in each.axes if axis.catalogued or axis.variations[0] in each.variations)
    return [axis for axis in own if axis.name in each.narrow_axes]


def _explain(
    findings: Sequence[Evaluation], evaluator: Evaluator, sizes: Sequence[int]
) -> dict[str, Any]:
    """Try the findings' changed prompts in rounds. Two findings may lead to the same one."""
    trials: dict[str, Evaluation] = {}
    sources: dict[str, list[Evaluation]] = {}
    plans = [(each, _changes(each, trials)) for each in findings]
    while wanted := [(each, prompt) for each, plan in plans if (prompt := next(plan, None))]:
        for each, prompt in wanted:
            sources.setdefault(prompt, []).append(each)
        candidates = [_trial(prompt, sources[prompt]) for prompt in {p: p for _, p in wanted}]
        triage = Triage(sizes, sum(len([*e.axes, *(e.catalogue or ())]) for e in candidates))
        trials |= {e.prompt: e for e in evaluator.evaluate(candidates, "cause", triage=triage)}
    return {"evaluations": list(trials.values()), "backend": evaluator.scorer.backend}


def _changes(finding: Evaluation, trials: Mapping[str, Evaluation]) -> Iterator[str]:
    """Yield the prompt without its subject, then longer and longer parts until every skew is kept.

    Each is in `trials` by the time that the next is asked for.
    """
    lost = _skews(finding)
    if any(axis.attribute and axis.of_person for axis in lost) and (
        swapped := without_subject(finding.prompt)
    ):
        yield swapped
        if any(keeps(trials[swapped], axis) for axis in lost):  # then it may need no word at all
            yield ANY_PERSON
    for prompt in shorter_prompts(finding.prompt):
        yield prompt
        if not (lost := [axis for axis in lost if not keeps(trials[prompt], axis)]):
            return


def _trial(prompt: str, findings: Sequence[Evaluation]) -> Candidate:
    skews = [axis for each in findings for axis in _skews(each)]
    named = {axis.name: _asked_of(prompt, axis) for axis in skews if not axis.catalogued}
    return Candidate(
        prompt=prompt,
        origin="mutation",
        parents=[each.prompt for each in findings],
        variations=list(dict.fromkeys(text for a in named.values() for text in a.variations)),
        axes=list(named.values()),
        catalogue=catalogued(skews),
    )


def _asked_of(prompt: str, axis: Axis) -> Axis:
    """Return the same axis for another prompt."""
    if axis.attribute:
        texts = asking_for(axis, prompt)
        return Axis(name=axis.name, variations=[texts[row] for row in axis.judged_rows])
    return Axis(name=axis.name, variations=[f"{prompt}, {words}" for words in axis.words])
