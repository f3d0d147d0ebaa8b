"""Scores the search's winners again on fresh seeds, beside as many random prompts.

The winners of a noisy search were lucky in their images, and in the examples that checked their
judge. Both are drawn again here, and only these scores are reported.
"""

from biasaudit.analysis.niches import Niches
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.prompting.repeats import NearlySeen
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.selection import finalists
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.step import Step, of_stage


def run(runner: StageRunner) -> None:
    spec, settings, writer = runner.plan.spec, runner.plan.spec.mine, runner.writer
    if not (settings and writer and runner.shard.concludes):
        return

    def candidates() -> list[Candidate]:
        niches = Niches(of_stage(runner.output.records(), "search"), spec.gate)
        winners = finalists(niches, settings.top)
        # New ones: the search's own random prompts, less its winners, would flatter it.
        seen = NearlySeen(each.prompt for each in winners)
        seed = derive_seed(spec.seed, "baseline")
        baseline = writer.random_prompts(len(winners), settings.topic, seed, seen)
        return winners + [Candidate(prompt=prompt, origin="random") for prompt in baseline]

    runner.steps.evaluate(Step(stage="confirm", index=0), candidates, settings.focus)
