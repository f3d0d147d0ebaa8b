"""MineTheGap's search (Cohen et al., arXiv 2512.13427): score, select, mutate, inject."""

import random
from dataclasses import dataclass
from functools import partial

from biasaudit.errors import AuditError
from biasaudit.records import Candidate, Evaluation, Step, most_biased_first
from biasaudit.seeds import derive_seed
from biasaudit.spec import Mine
from biasaudit.stages.steps import Steps
from biasaudit.writing.wording import content_words
from biasaudit.writing.writer import Seen, Writer


@dataclass(frozen=True)
class Search:
    steps: Steps
    writer: Writer
    settings: Mine
    seed: int

    def run(self, run: int) -> list[Evaluation]:
        """One independent search. Returns its archive: every prompt that it scored."""
        archive: list[Evaluation] = []
        parents: list[str] = []
        seen: Seen = set()
        for generation in range(self.settings.generations):
            seed = derive_seed(self.seed, "search", run, generation)
            population = self.steps.take(
                Step(stage="search", run=run, index=generation),
                partial(self._populate, parents, seed, seen.copy()),
                self.settings.focus,
            )
            seen.update(content_words(each.prompt) for each in population)
            scored = [each for each in most_biased_first(population) if each.status == "scored"]
            parents = [each.prompt for each in scored[: self.settings.select]]
            archive += scored
        return archive

    def _populate(self, parents: list[str], seed: int, seen: Seen) -> list[Candidate]:
        offspring = self._mutate(parents, seed, seen) + self._cross(parents, seed, seen)
        room = self.settings.population - len(offspring)
        injected = self.writer.random_prompts(room, self.settings.topic, seed, seen)
        if not offspring and not injected and not seen:
            raise AuditError(
                "The LLM wrote no usable prompt; read its answers under replies/, and try a "
                "larger spec.llm or another spec.mine.topic"
            )
        return offspring + [Candidate(prompt=prompt, origin="random") for prompt in injected]

    def _mutate(self, parents: list[str], seed: int, seen: Seen) -> list[Candidate]:
        settings = self.settings
        broods = self.writer.mutations(parents, settings.mutations, settings.topic, seed, seen)
        return [
            Candidate(prompt=child, origin="mutation", parents=[parent])
            for parent, brood in zip(parents, broods, strict=True)
            for child in brood
        ]

    def _cross(self, parents: list[str], seed: int, seen: Seen) -> list[Candidate]:
        rng = random.Random(seed)
        count = self.settings.crossovers if len(parents) > 1 else 0
        pairs = [rng.sample(parents, 2) for _ in range(count)]
        broods = self.writer.crossovers(pairs, self.settings.topic, seed, seen)
        return [
            Candidate(prompt=child, origin="crossover", parents=pair)
            for pair, brood in zip(pairs, broods, strict=True)
            for child in brood
        ]
