"""MineTheGap's search (Cohen et al., arXiv 2512.13427): score, select, mutate, inject.

It is steered for coverage: a niche that is filled earns nothing more, so parents, images and new
prompts go where the map is still empty.
"""

import math
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from biasaudit.analysis.niches import Niches
from biasaudit.base.errors import AuditError
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.prompting.listed import untried_subjects
from biasaudit.engine.prompting.repeats import NearlySeen, Seen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.stages.selection import choose_parents, forecast
from biasaudit.engine.stages.steps import Steps
from biasaudit.spec.audit import Mine
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.step import Step

_PROMPTS_OF_A_SUBJECT = 2  # after which it is drawn again only if there is nothing new to draw


def run(runner: StageRunner) -> None:
    plan = runner.plan
    if plan.spec.mine and runner.writer:
        search = Search(runner.steps, runner.writer, plan.spec.mine, plan.subjects, plan.spec.seed)
        for number in runner.shard.runs:
            search.run(number)


@dataclass(frozen=True)
class Search:
    steps: Steps
    writer: Writer
    settings: Mine
    listed: Mapping[str, Sequence[str]]
    """Subjects to cover beside the LLM's, in groups."""
    seed: int

    def run(self, run: int) -> None:
        """Run one independent search."""
        settings, spec = self.settings, self.steps.evaluator.spec
        niches, seen, bred = Niches(gate=spec.gate), NearlySeen(), Counter[str]()
        sizes = settings.sizes(spec.scoring.images)
        parents: list[str] = []
        for generation in range(settings.generations):
            seed = derive_seed(self.seed, "search", run, generation)
            population = self.steps.evaluate(
                Step(stage="search", run=run, index=generation),
                partial(self._populate, parents, niches, seed, seen),
                settings.focus,
                Triage(sizes, settings.select, niches),
            )
            for each in population:
                seen.add(each.prompt)
            niches.add(population)
            parents = choose_parents(niches, population, bred, settings.select)
            bred.update(parents)

    def _populate(
        self, parents: list[str], niches: Niches, seed: int, drawn: NearlySeen
    ) -> list[Candidate]:
        """Breed the parents, and inject new prompts: half from the list, and half by the LLM."""
        seen = drawn.copy()  # a resumed search knows only what was drawn, not all that was written
        places = _Places(niches, self.settings.population)
        places.offer(self._mutate(parents, niches, seed, seen) + self._cross(parents, seed, seen))
        listed = map(_injected, untried_subjects(self.listed, niches, places.is_untried, seed))
        places.offer(islice(listed, math.ceil(places.room / 2)))
        topic = self.settings.topic
        written = self.writer.random_prompts(places.room, topic, seed, seen, places.is_spent)
        if places.room and not seen:
            raise AuditError(
                "The LLM wrote no usable prompt; read its answers under replies/, and try a "
                "larger spec.llm or another spec.mine.topic"
            )
        places.offer(chain(map(_injected, written), listed))
        return places.filled()

    def _mutate(self, parents: list[str], niches: Niches, seed: int, seen: Seen) -> list[Candidate]:
        """Write mutations of the parents. Keep those with a new subject, or the best forecast."""
        kept, topic = self.settings.mutations, self.settings.topic
        written = self.writer.mutations(parents, kept * self.settings.proposals, topic, seed, seen)
        if any(siblings[kept:] for siblings in written):
            children = [child for siblings in written for child in siblings]
            guesses = forecast(children, niches.archive, self.steps.evaluator.sampler.embed)
            tries = (niches.tries[niches.subject(child)] for child in children)
            promise = dict(zip(children, zip(tries, guesses, strict=True), strict=True))
            written = [sorted(siblings, key=promise.__getitem__)[:kept] for siblings in written]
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


def _injected(prompt: str) -> Candidate:
    return Candidate(prompt=prompt, origin="random")


class _Places:
    """A generation's places. A prompt whose subject is spent gets one only if it stays empty."""

    def __init__(self, niches: Niches, count: int) -> None:
        self._subject, self._tries, self._count = niches.subject, niches.tries.copy(), count
        self._taken: list[Candidate] = []
        self._waiting: list[Candidate] = []
        self._offered = Seen()

    @property
    def room(self) -> int:
        return self._count - len(self._taken)

    def is_untried(self, prompt: str) -> bool:
        return not self._tries[self._subject(prompt)]

    def is_spent(self, prompt: str) -> bool:
        return self._tries[self._subject(prompt)] >= _PROMPTS_OF_A_SUBJECT

    def offer(self, candidates: Iterable[Candidate]) -> None:
        remaining = (each for each in candidates if each.prompt not in self._offered)
        while self.room and (each := next(remaining, None)):
            (self._waiting if self.is_spent(each.prompt) else self._taken).append(each)
            self._tries[self._subject(each.prompt)] += 1
            self._offered.add(each.prompt)

    def filled(self) -> list[Candidate]:
        return self._taken + self._waiting[: self.room]
