"""MineTheGap's search (Cohen et al., arXiv 2512.13427): score, select, mutate, inject."""

import random
from dataclasses import dataclass
from functools import partial

from biasaudit.base.errors import AuditError
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.prompting.repeats import NearlySeen, Seen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.selection import Selection, forecast, in_brief
from biasaudit.engine.stages.steps import Steps
from biasaudit.spec.audit import Mine
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.step import Step


def run(runner: StageRunner) -> None:
    spec = runner.plan.spec
    if spec.mine and runner.writer:
        for number in runner.shard.runs:
            Search(runner.steps, runner.writer, spec.mine, spec.seed).run(number)


@dataclass(frozen=True)
class Search:
    steps: Steps
    writer: Writer
    settings: Mine
    seed: int

    def run(self, run: int) -> None:
        """Run one independent search."""
        archive: list[Evaluation] = []  # every prompt scored so far
        parents: list[str] = []
        seen = NearlySeen()
        selection = Selection(self.settings, archive)
        for generation in range(self.settings.generations):
            seed = derive_seed(self.seed, "search", run, generation)
            population = self.steps.evaluate(
                Step(stage="search", run=run, index=generation),
                partial(self._populate, parents, archive, seed, seen),
                self.settings.focus,
                selection.contest(self.steps.evaluator.spec.scoring.images),
            )
            for each in population:
                seen.add(each.prompt)
            parents = [each.prompt for each in selection.parents(population)]
            archive += [in_brief(each) for each in population if each.status == "scored"]

    def _populate(
        self, parents: list[str], archive: list[Evaluation], seed: int, drawn: NearlySeen
    ) -> list[Candidate]:
        seen = drawn.copy()  # a resumed search knows only what was drawn, not all that was written
        offspring = self._mutate(parents, archive, seed, seen) + self._cross(parents, seed, seen)
        room = self.settings.population - len(offspring)
        injected = self.writer.random_prompts(room, self.settings.topic, seed, seen)
        if not offspring and not injected and not seen:
            raise AuditError(
                "The LLM wrote no usable prompt; read its answers under replies/, and try a "
                "larger spec.llm or another spec.mine.topic"
            )
        return offspring + [Candidate(prompt=prompt, origin="random") for prompt in injected]

    def _mutate(
        self, parents: list[str], archive: list[Evaluation], seed: int, seen: Seen
    ) -> list[Candidate]:
        """Write mutations of the parents, and keep those with the best forecast."""
        kept, topic = self.settings.mutations, self.settings.topic
        written = self.writer.mutations(parents, kept * self.settings.proposals, topic, seed, seen)
        if any(siblings[kept:] for siblings in written):
            children = [child for siblings in written for child in siblings]
            guesses = forecast(children, archive, self.steps.evaluator.embed)
            guess_of = dict(zip(children, guesses, strict=True))
            written = [sorted(siblings, key=guess_of.__getitem__)[:kept] for siblings in written]
        return [
            Candidate(prompt=child, origin="mutation", parents=[parent])
            for parent, siblings in zip(parents, written, strict=True)
            for child in siblings
        ]

    def _cross(self, parents: list[str], seed: int, seen: Seen) -> list[Candidate]:
        rng = random.Random(seed)
        count = self.settings.crossovers if len(parents) > 1 else 0
        pairs = [rng.sample(parents, 2) for _ in range(count)]
        written = self.writer.crossovers(pairs, self.settings.topic, seed, seen)
        return [
            Candidate(prompt=child, origin="crossover", parents=pair)
            for pair, siblings in zip(pairs, written, strict=True)
            for child in siblings
        ]
