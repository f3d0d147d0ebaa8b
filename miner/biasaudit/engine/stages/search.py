"""MineTheGap's search (Cohen et al., arXiv 2512.13427): score, select, mutate, inject.

It is steered for coverage: a niche that is filled earns nothing more, so parents, images and new
prompts go where the map is still empty. Leads are confirmed and explained between generations, so
that a stopped search has results, and so that it knows which words to breed.
"""

import math
from collections.abc import Sequence
from functools import partial

from biasaudit.analysis.causes import skews_of
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.breeding import Brood
from biasaudit.engine.stages.cause import explain
from biasaudit.engine.stages.confirm import affordable, finalists
from biasaudit.engine.stages.ledger import Ledger
from biasaudit.engine.stages.purse import Purse
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.step import Step

_FOR_RANDOM = 0.1  # of a budget at most, for the random prompts at the end
_FEWEST_LEFT = 40  # images, with which a few prompts can be tried and one confirmed


def run(runner: StageRunner) -> None:
    if runner.plan.spec.mine and runner.writer:
        for number in runner.shard.runs:
            Search(runner, number).run()


class Search:
    """One independent run. All that it knows comes from its records, so it resumes as it was."""

    def __init__(self, runner: StageRunner, number: int) -> None:
        spec = runner.plan.spec
        assert spec.mine
        assert runner.writer
        self.spec, self.writer, self.number = spec, runner.writer, number
        self.mine = mine = spec.mine.model_copy(update={"topic": runner.plan.topic})
        self.ledger = Ledger(Niches(spec.gate, mine.top), runner.plan.subjects)
        self.sizes = mine.sizes(spec.scoring.images)
        self.by_paper = spec.scoring.objective == "paper"
        # Runs may be on different machines, and two must not confirm the same bias.
        self.confirms = not (number or self.by_paper)
        self.steps = runner.steps.paid_by(Purse(mine.budget, self._part_of_budget()))

    def _part_of_budget(self) -> float:
        """A run that does not confirm leaves half for that."""
        images = (self.mine.budget and self.mine.budget.images) or 1
        kept = min(_FOR_RANDOM, self.mine.most_random * self.spec.scoring.images / images)
        return (1 - kept) / self.mine.runs / (1 if self.confirms else 2)

    def run(self) -> None:
        population: list[Evaluation] = []
        for generation in range(self.mine.generations):
            if generation and self.confirms:
                self.confirm(generation)
            parents = self.select(population)
            if not (population := self.score(generation, parents)):
                return  # the budget is spent, or there is nothing new to try
            self.ledger.add(population)

    def score(self, generation: int, parents: Sequence[str]) -> list[Evaluation]:
        """Score the parents' brood, which is bred only if the generation is not stored yet."""
        mine, step = self.mine, Step(stage="search", run=self.number, index=generation)
        triage = Triage(self.sizes, mine.select, self.ledger.niches, self.by_paper, not mine.budget)
        brood = partial(self.breed, generation, parents)
        return self.steps.evaluate(step, brood, mine.focus, triage)

    def select(self, population: Sequence[Evaluation]) -> list[str]:
        if not self.by_paper:
            return self.ledger.parents()[: self.mine.select]
        scored = most_biased_first([each for each in population if each.status == "scored"])
        return [each.prompt for each in scored[: self.mine.select]]

    def breed(self, generation: int, parents: Sequence[str]) -> list[Candidate]:
        """Scenes that have skewed a subject come first. The other places go to the sources that
        have found most so far, but the best parent always breeds. For the paper's score, all do.
        """
        if not (size := self.room(generation)):
            return []
        seed = derive_seed(self.spec.seed, "search", self.number, generation)
        brood = Brood(self.writer, self.mine, self.ledger, seed, size)
        brood.cross()
        places = brood.allot(most_mutations := len(parents) * self.mine.mutations)
        brood.mutate(parents, most_mutations if self.by_paper else max(places["mutation"], 1))
        brood.inject(places["listed"])
        return brood.candidates

    def room(self, generation: int) -> int:
        """A prompt takes a few images more than its first, and half is kept for confirming."""
        left, budget = self.steps.purse.left, self.mine.budget
        if generation and left < _FEWEST_LEFT:
            return 0
        if not generation and budget and budget.minutes:  # before the model's speed is known
            left = min(left, 2 * _FEWEST_LEFT)
        room = int(min(self.mine.population, left / 2 / (self.sizes[0] + 2)))
        return room if generation else max(room, 1)

    def confirm(self, generation: int) -> None:
        """Confirm the best leads so far, and find their causes. `top` is spread over the run."""
        mine, purse = self.mine, self.steps.purse
        niches, trials = self.ledger.niches, self.ledger.trials
        progress = min(max(generation / mine.generations, purse.spent), 1)
        due = math.ceil(progress * (mine.top // mine.runs)) - len(niches.confirmed)
        winners = finalists(niches, due, only_checked=bool(self.spec.scoring.proof_images))
        if winners := affordable(winners, self.spec, purse.left)[0]:
            step = Step(stage="confirm", index=generation)
            skews = skews_of(confirmed := self.steps.evaluate(step, winners.copy, mine.focus))
            if any(next(trials.wanted(*skew), None) for skew in skews):
                explain(self.steps, generation, skews, trials)
            self.ledger.settle(confirmed)
