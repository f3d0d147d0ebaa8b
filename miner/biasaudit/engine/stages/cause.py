"""Drops and swaps a mined finding's words, to find the shortest prompt that keeps its skew."""

from functools import partial
from typing import Any

from biasaudit.analysis.causes import Skews, Trials, skews_of
from biasaudit.engine.evaluation.axes import asking_for
from biasaudit.engine.evaluation.rules import Trial
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.confirm import LAST, last_steps
from biasaudit.engine.stages.steps import Steps
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, catalogued
from biasaudit.store.records.step import Step, of_stage


def run(runner: StageRunner) -> None:
    if (mine := runner.plan.spec.mine) and runner.shard.concludes:
        last = runner.output.record(LAST)
        trials = Trials(of_stage(runner.output.records(), "cause"))
        explain(last_steps(runner, mine), 0, skews_of(last.evaluations if last else []), trials)


def explain(steps: Steps, index: int, skews: Skews, trials: Trials) -> None:
    """Take a step that adds to `trials` what the causes of these skews turn on, or read it back."""
    work = partial(_tried, steps, skews, trials)
    trials.add(steps.once(Step(stage="cause", index=index), work).evaluations)


def _tried(steps: Steps, skews: Skews, trials: Trials) -> dict[str, Any]:
    """Try the changed prompts in rounds. Two findings may lead to the same one."""
    evaluator, spec, tried = steps.evaluator, steps.evaluator.spec, list[Evaluation]()
    assert spec.mine
    sizes = spec.mine.sizes(spec.scoring.images)
    sizes += [size for size in spec.sample_sizes() if sizes[-1] < size <= 2 * sizes[-1]]
    plans = [(trials.due(*skew), skew) for skew in skews]
    while wanted := [(prompt, skew) for plan, skew in plans if (prompt := next(plan, None))]:
        sources = {prompt: [skew for p, skew in wanted if p == prompt] for prompt, _ in wanted}
        paid = evaluator.sampler.allowance.covered([sizes[0]] * len(sources))
        candidates = [_trial(*each) for each in sources.items()][:paid]
        axes = {prompt: [axis for _, axis in own] for prompt, own in sources.items()}
        rule = Trial(sizes, len(wanted), skews=axes)
        trials.add(new := evaluator.evaluate(candidates, "cause", None, rule, steps.kinds))
        tried += new
    return {"evaluations": tried, "backend": evaluator.backend}


def _trial(prompt: str, sources: Skews) -> Candidate:
    named = {axis.name: _asked_of(prompt, axis) for _, axis in sources if not axis.catalogued}
    return Candidate(
        prompt=prompt,
        origin="mutation",
        parents=[*dict(sources)],
        variations=list(dict.fromkeys(text for a in named.values() for text in a.variations)),
        axes=list(named.values()),
        catalogue=catalogued([axis for _, axis in sources]),
    )


def _asked_of(prompt: str, axis: Axis) -> Axis:
    """Return the same axis for another prompt."""
    if axis.attribute:
        texts = asking_for(axis, prompt)
        return Axis(name=axis.name, variations=[texts[row] for row in axis.judged_rows])
    return Axis(name=axis.name, variations=[f"{prompt}, {words}" for words in axis.words])
