"""Ends a search: counts its last winners again on fresh seeds, beside some random prompts.

The winners of a noisy search were lucky in their images, and in the examples that checked their
judge. Both are drawn again, here or as the search went, and only these counts are reported.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from biasaudit.analysis.niches import Niches
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.kinds import Kinds
from biasaudit.engine.prompting.repeats import NearlySeen
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.purse import Purse
from biasaudit.engine.stages.selection import finalists, least_varied
from biasaudit.engine.stages.steps import Steps
from biasaudit.spec.audit import Mine
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.step import Step, of_stage

LAST = Step(stage="confirm", index=0)
IMAGES_OF_FINDING = 15  # what a confirmation usually takes, with its proofs


@contextmanager
def last_steps(runner: StageRunner, settings: Mine) -> Iterator[tuple[Steps, Purse]]:
    """Give steps that have what is left of the budget, and the checks of the findings so far."""
    purse, kinds, records = Purse(settings.budget), Kinds(), runner.output.records()
    for record in records:
        purse.charge(record)
    kinds.learn(of_stage(records, "confirm"), stands=True)
    with purse.paying(runner.steps, kinds) as steps:
        yield steps, purse


def run(runner: StageRunner) -> None:
    spec, settings, writer = runner.plan.spec, runner.plan.spec.mine, runner.writer
    if not (settings and writer and runner.shard.concludes):
        return

    def candidates() -> list[Candidate]:
        niches = Niches.after(runner.output.records(), spec.gate, settings.top)
        images = max(spec.sample_sizes(mined=True)[0], IMAGES_OF_FINDING)
        room = purse.buys(settings.top - len(niches.confirmed), images)
        winners = finalists(niches, room)
        if not (winners or niches.confirmed):
            winners = least_varied(niches, room)
        mined = [*niches.confirmed, *(each.prompt for each in winners)]
        count = min(
            purse.buys(settings.top * 2, images) - len(winners), len(mined), settings.most_random
        )
        # New ones: the search's own random prompts, less its winners, would flatter it.
        seed = derive_seed(spec.seed, "baseline")
        baseline = writer.random_prompts(count, runner.plan.topic, seed, NearlySeen(mined))
        return winners + [Candidate(prompt=prompt, origin="random") for prompt in baseline]

    with last_steps(runner, settings) as (steps, purse):
        steps.evaluate(LAST, candidates, settings.focus)
