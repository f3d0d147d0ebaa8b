"""MineTheGap's search (Cohen et al., arXiv 2512.13427): score, select, mutate, inject.

It is steered for coverage: a niche that is filled earns nothing more, so parents, images and new
prompts go where the map is still empty. Leads are confirmed and explained between generations, so
that a stopped search has results, and so that it knows which words to breed.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from biasaudit.analysis.causes import Trials
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.prompting.repeats import NearlySeen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.breeding import Brood
from biasaudit.engine.stages.cause import explain, skews_of
from biasaudit.engine.stages.confirm import affordable
from biasaudit.engine.stages.ledger import Ledger
from biasaudit.engine.stages.purse import Purse
from biasaudit.engine.stages.selection import finalists
from biasaudit.engine.stages.steps import Steps
from biasaudit.spec.audit import Mine, Spec
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.step import Step

_FOR_RANDOM = 0.1  # of a budget at most, for the random prompts at the end
_FEWEST_LEFT = 40  # images, with which a few prompts can be tried and one confirmed


def run(runner: StageRunner) -> None:
    spec, settings = runner.plan.spec, runner.plan.spec.mine
    if settings and runner.writer:
        settings = settings.model_copy(update={"topic": runner.plan.topic})
        for number in runner.shard.runs:
            purse = Purse(settings.budget, _part(spec, settings, number))
            with purse.paying(runner.steps) as steps:
                Search(steps, runner.writer, settings, runner.plan.subjects, purse, number).run()


def _confirms(spec: Spec, run: int) -> bool:
    """Runs may be on different machines, and two must not confirm the same bias."""
    return not run and spec.scoring.objective != "paper"


def _part(spec: Spec, settings: Mine, run: int) -> float:
    """Return a run's part of the budget. One that does not confirm leaves half for that."""
    images = (settings.budget and settings.budget.images) or 1
    kept = min(_FOR_RANDOM, settings.most_random * spec.scoring.images / images)
    return (1 - kept) / settings.runs / (1 if _confirms(spec, run) else 2)


@dataclass
class Search:
    """One independent run. All that it knows comes from its records, so it resumes as it was."""

    steps: Steps
    writer: Writer
    settings: Mine
    listed: Mapping[str, Sequence[str]]
    purse: Purse
    number: int = 0
    _ledger: Ledger = field(default_factory=Ledger)
    _trials: Trials = field(default_factory=Trials)
    _seen: NearlySeen = field(default_factory=NearlySeen)

    def __post_init__(self) -> None:
        self._spec, self._by_paper = self.steps.evaluator.spec, self.steps.evaluator.scorer.by_paper
        self._niches = Niches(gate=self._spec.gate, room=self.settings.top)
        self._sizes = self.settings.sizes(self._spec.scoring.images)

    def run(self) -> None:
        settings, listed = self.settings, set(chain(*self.listed.values()))
        population: list[Evaluation] = []
        for generation in range(settings.generations):
            if generation and _confirms(self._spec, self.number):
                self._confirm(generation)
            population = self.steps.evaluate(
                Step(stage="search", run=self.number, index=generation),
                partial(self._populate, generation, self._parents(population)),
                settings.focus,
                Triage(
                    self._sizes, settings.select, self._niches, self._by_paper, not settings.budget
                ),
            )
            if not population:  # the budget is spent, or there is nothing new to try
                return
            for each in population:
                self._seen.add(each.prompt)
            self._ledger.add(population, listed, self._niches)

    def _parents(self, population: Sequence[Evaluation]) -> list[str]:
        if not self._by_paper:
            return self._ledger.parents()[: self.settings.select]
        scored = most_biased_first([each for each in population if each.status == "scored"])
        return [each.prompt for each in scored[: self.settings.select]]

    def _room(self, generation: int) -> int:
        """A prompt takes a few images more than its first, and half is kept for confirming."""
        left, budget = self.purse.left, self.settings.budget
        if not generation and budget and budget.minutes:  # before the model's speed is known
            left = min(left, 2 * _FEWEST_LEFT)
        room = int(min(self.settings.population, left / 2 / (self._sizes[0] + 2)))
        return room * (left >= _FEWEST_LEFT) if generation else max(room, 1)

    def _populate(self, generation: int, parents: Sequence[str]) -> list[Candidate]:
        """Write as many prompts as can be paid for."""
        if not (size := self._room(generation)):
            return []
        seed = derive_seed(self._spec.seed, "search", self.number, generation)
        # A resumed search knows only what was drawn, and not all that was written.
        known = self._niches, self._ledger, self._seen.copy()
        brood = Brood(self.writer, self.settings, self.listed, *known, seed, size)
        return brood.prompts(parents, self._by_paper)

    def _confirm(self, generation: int) -> None:
        """Confirm the best leads so far, and find their causes. `top` is spread over the run."""
        settings, niches = self.settings, self._niches
        progress = min(max(generation / settings.generations, self.purse.spent), 1)
        due = math.ceil(progress * (settings.top // settings.runs)) - len(niches.confirmed)
        winners = finalists(niches, due, only_checked=bool(self._spec.scoring.proof_images))
        if not (winners := affordable(winners, self._spec, self.purse.left)[0]):
            return
        step = Step(stage="confirm", index=generation)
        confirmed = self.steps.evaluate(step, winners.copy, settings.focus)
        skews = skews_of(confirmed)
        if any(next(self._trials.wanted(*skew), None) for skew in skews):
            explain(self.steps, generation, skews, self._trials)
        self._ledger.settle(confirmed, niches, self._trials)
