"""The searches that `benchmarks.search` compares. All use the product's judge and its confirmation.

The others name no causes, and so have those images to search with.
"""

import random
from collections.abc import Sequence
from copy import deepcopy
from itertools import chain
from unittest.mock import patch

from biasaudit.analysis.language.subjects import scene_of
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.engine.stages.confirm import LAST, finalists, least_varied
from biasaudit.engine.stages.search import Search
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.step import Step

_GENERATIONS, _FINALISTS = 3, 10  # of the plain loop
_WRITTEN = 5  # of a generation's 15 prompts, where the others are from the list


def _candidates(prompts: Sequence[str]) -> list[Candidate]:
    return [Candidate(prompt=prompt, origin="random") for prompt in dict.fromkeys(prompts)]


class Plain(Search):
    """MineTheGap as it is described: all images for every prompt, and the most biased breed."""

    def run(self) -> None:
        mine, seen, niches, population = self.mine, Seen(), Niches(), list[Evaluation]()
        for index in range(_GENERATIONS):
            seed = derive_seed(self.spec.seed, "search", 0, index)
            ranked = most_biased_first([each for each in population if each.status == "scored"])
            untold: dict[str, object] = {
                "topic": mine.topic,
                "cause": None,
                "found": [],
                "nearly": [],
            }
            parents = [untold | {"prompt": each.prompt} for each in ranked[: mine.select]]
            wanted = [(parent, mine.mutations) for parent in parents]
            prompts = [*chain(*self.writer.prompts("mutations", wanted, seed, seen))]
            prompts += self.writer.random_prompts(
                mine.population - len(prompts), mine.topic, seed, seen
            )
            step, whole = Step(stage="search", index=index), Triage([self.sizes[-1]], 0)
            population = self.steps.evaluate(step, _candidates(prompts).copy, None, whole)
            niches.add(population)
        winners = finalists(niches, _FINALISTS) or least_varied(niches, _FINALISTS)
        self.steps.evaluate(LAST, winners.copy)


class Listed(Search):
    """Random prompts, two in three of them from the product's list of subjects while it lasts."""

    def run(self) -> None:
        with patch("biasaudit.engine.stages.search.explain"):
            super().run()

    def _in_scene(self, subject: str, generator: random.Random) -> str:
        return subject

    def breed(self, generation: int, parents: Sequence[str]) -> list[Candidate]:
        if not (room := self.room(generation)):
            return []
        listed, size = [*chain(*self.ledger.listed.values())], self.mine.population - _WRITTEN
        random.Random(self.spec.seed).shuffle(listed)
        seed = derive_seed(self.spec.seed, "search", 0, generation)
        generator, own = random.Random(seed), listed[generation * size : (generation + 1) * size]
        prompts = [self._in_scene(subject, generator) for subject in own]
        count = self.mine.population - len(prompts)
        prompts += self.writer.random_prompts(
            count, self.mine.topic, seed, deepcopy(self.ledger.seen)
        )
        return _candidates(prompts)[:room]


class Crossed(Listed):
    """The same, with each listed subject in the scene of any earlier prompt of the LLM's."""

    def _in_scene(self, subject: str, generator: random.Random) -> str:
        scenes = [*dict.fromkeys(filter(None, map(scene_of, self.ledger.entries)))]
        return generator.choice(scenes).with_subject(subject) if scenes else subject


ARMS = {"plain": Plain, "ours": Search, "listed": Listed, "crossed": Crossed}
