"""The searches that `benchmarks.search` compares. All use the product's judge and its drawing."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice

from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.prompting.repeats import NearlySeen, Seen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.search import Search
from biasaudit.spec.audit import Mine
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.step import Step

_WRITTEN_AT_ONCE = 40  # prompts, which fill a batch of the LLM
Generations = Iterator[list[Evaluation]]


def _parts(runner: StageRunner) -> tuple[Mine, Writer, int]:
    assert runner.plan.spec.mine
    assert runner.writer
    return runner.plan.spec.mine, runner.writer, runner.plan.spec.seed


def _evaluate(
    runner: StageRunner, index: int, write: Callable[[], list[str]], triage: Triage
) -> list[Evaluation]:
    def candidates() -> list[Candidate]:
        return [Candidate(prompt=prompt, origin="random") for prompt in dict.fromkeys(write())]

    return runner.steps.evaluate(Step(stage="search", index=index), candidates, None, triage)


def ours(runner: StageRunner) -> Generations:
    """The product's search. Each longer one reads the earlier generations back."""
    mine, writer, seed = _parts(runner)
    search = Search(runner.steps, writer, mine, runner.plan.subjects, seed)
    for length in count(1):
        replace(search, settings=mine.model_copy(update={"generations": length})).run(0)
        record = runner.output.record(Step(stage="search", index=length - 1))
        assert record
        yield record.evaluations


def plain(runner: StageRunner) -> Generations:
    """MineTheGap as it is described: all images for every prompt, and the most biased breed."""
    (mine, writer, seed), drawn, parents = _parts(runner), Seen(), list[str]()

    def write(seed: int) -> list[str]:
        seen = drawn.copy()
        broods = writer.mutations(parents, mine.mutations, None, seed, seen)
        children = [child for brood in broods for child in brood]
        return children + writer.random_prompts(mine.population - len(children), None, seed, seen)

    for index in count():
        prompts = partial(write, derive_seed(seed, "search", 0, index))
        population = _evaluate(runner, index, prompts, Triage([runner.plan.spec.scoring.images], 0))
        yield population
        for each in population:
            drawn.add(each.prompt)
        ranked = most_biased_first([each for each in population if each.status == "scored"])
        parents[:] = [each.prompt for each in ranked[: mine.select]]


def unsteered(runner: StageRunner, from_list: int) -> Generations:
    """Random prompts with the product's early stopping. So many of each generation are listed."""
    (mine, writer, seed), seen, niches = _parts(runner), NearlySeen(), Niches()
    listed = [prompt for group in runner.plan.subjects.values() for prompt in group]
    random.Random(seed).shuffle(listed)

    seeds = (derive_seed(seed, "search", 0, index) for index in count())
    written = (p for own in seeds for p in writer.random_prompts(_WRITTEN_AT_ONCE, None, own, seen))
    for index in count():
        prompts = listed[index * from_list : (index + 1) * from_list]
        prompts += islice(written, mine.population - len(prompts))
        triage = Triage(mine.sizes(runner.plan.spec.scoring.images), mine.select, niches)
        population = _evaluate(runner, index, prompts.copy, triage)
        yield population
        niches.add(population)


ARMS: dict[str, Callable[[StageRunner], Generations]] = {
    "plain": plain,
    "ours": ours,
    "random": partial(unsteered, from_list=0),
    "listed": partial(unsteered, from_list=10),
}
