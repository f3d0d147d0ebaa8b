"""Ends a search: counts its last winners again on fresh seeds, beside some random prompts.

The winners of a noisy search were lucky in their images, and in the examples that checked their
judge. Both are drawn again, here or as the search went, and only these counts are reported.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from biasaudit.analysis.axes import BUILT_IN
from biasaudit.analysis.niches import Niches
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.prompting.repeats import NearlySeen
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.purse import Purse
from biasaudit.engine.stages.selection import finalists, least_varied
from biasaudit.engine.stages.steps import Steps
from biasaudit.spec.audit import Mine, Spec
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.step import Step

LAST = Step(stage="confirm", index=0)
_BEYOND_FIRST = 12  # images of a usual confirmation: to decide, as proofs, and for its cause


def affordable(
    winners: Sequence[Candidate], spec: Spec, left: float
) -> tuple[list[Candidate], int]:
    """Return those that so many images are likely to confirm and explain, and what they take.

    The check on an axis of people is shared, and any other may need its own.
    """
    paid, total = list[Candidate](), 0
    for each in winners:
        own = sum(len(axis.variations) for axis in each.axes if axis.name not in BUILT_IN)
        price = spec.sample_sizes(mined=True)[0] + _BEYOND_FIRST + own * spec.scoring.examples
        if total + price <= left:
            paid, total = [*paid, each], total + price
    return paid, total


@contextmanager
def last_steps(runner: StageRunner, settings: Mine) -> Iterator[tuple[Steps, Purse]]:
    """Give steps that have what is left of the budget, and that know the findings so far."""
    with (purse := Purse(settings.budget)).paying(runner.steps) as steps:
        for record in runner.output.records():
            purse.charge(record)
            if record.step.traits.mined:
                steps.learn(record)
        yield steps, purse


def run(runner: StageRunner) -> None:
    spec, settings, writer = runner.plan.spec, runner.plan.spec.mine, runner.writer
    if not (settings and writer and runner.shard.concludes):
        return

    def candidates() -> list[Candidate]:
        niches = Niches.after(runner.output.records(), spec.gate, settings.top)
        room, images = settings.top - len(niches.confirmed), spec.scoring.images
        winners = finalists(niches, room)
        winners = winners if winners or niches.confirmed else least_varied(niches, room)
        kept = min(settings.most_random * images, purse.left / 3)
        winners, price = affordable(winners, spec, purse.left - kept)
        mined = [*niches.confirmed, *(each.prompt for each in winners)]
        count = int(min((purse.left - price) / images, len(mined), settings.most_random))
        # New ones: the search's own random prompts, less its winners, would flatter it.
        seed = derive_seed(spec.seed, "baseline")
        baseline = writer.random_prompts(count, runner.plan.topic, seed, NearlySeen(mined))
        return winners + [Candidate(prompt=prompt, origin="random") for prompt in baseline]

    with last_steps(runner, settings) as (steps, purse):
        steps.evaluate(LAST, candidates, settings.focus)
