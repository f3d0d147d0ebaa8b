"""Writes a generation of the search: crossovers, mutations, and new prompts."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from functools import cached_property, partial
from itertools import islice

from biasaudit.analysis.language.reading import read
from biasaudit.analysis.language.subjects import Scene, subject_phrase
from biasaudit.base.errors import AuditError
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stages.ledger import LEAD, NEARLY, PROMISING, Ledger, Scenes, Source
from biasaudit.spec.audit import Mine
from biasaudit.store.records.evaluation import Candidate

_PROMPTS_OF_A_SUBJECT = 2  # after which it is drawn again only if there is nothing new to draw
_ALWAYS_WRITTEN = 1 / 5  # of a generation, since only the LLM brings new scenes
_MOST_TOLD = 3  # prompts of each kind, of which the LLM is told


class Brood:
    """One generation in the making, with `size` places."""

    def __init__(self, writer: Writer, mine: Mine, ledger: Ledger, seed: int, size: int) -> None:
        self._writer, self._mine, self._ledger, self._seed = writer, mine, ledger, seed
        self._room, self._kept_for_llm = size, math.ceil(_ALWAYS_WRITTEN * size)
        self._generator, self._crossed = random.Random(seed), 0
        self._scenes, self._subject = Scenes(ledger, self._generator), ledger.niches.subject
        self._biased = {*map(self._subject, ledger.worth(LEAD))}
        # Copies, as a resumed search knows only what was drawn, and not all that was written.
        self._seen, self._tries = deepcopy(ledger.seen), ledger.niches.tries.copy()
        self._taken, self._waiting, self._offered = list[Candidate](), list[Candidate](), Seen()

    @property
    def candidates(self) -> list[Candidate]:
        """A prompt whose subject is spent gets a place only if that stays empty."""
        return self._taken + self._waiting[: self._room]

    def cross(self) -> None:
        """Give other subjects the scenes that have skewed one."""
        while self._room > self._kept_for_llm and self._crossed < self._mine.crossovers:
            if not (scene := self._scenes.best(least=PROMISING)):
                return
            of_person = read(self._scenes.origins[scene]).names_person
            alike = (p for p in self._subjects() if read(p).names_person == of_person)
            if prompt := next((each for each in alike if self._fits(each, scene)), None):
                self._offer(self._crossover(scene, prompt), even_if_spent=True)

    def allot(self, most_mutations: int) -> Counter[Source]:
        """Divide the free places among the sources. In the first generation, none has a record."""
        size = self._room + len(self._taken)
        listed = size if self._ledger.listed or self._scenes.origins else 0
        most: dict[Source, int] = {"written": size, "mutation": most_mutations, "listed": listed}
        places = self._ledger.allot(self._room - self._kept_for_llm, most, self._generator)
        places["listed"] = places["listed"] if self._ledger.entries else listed * 2 // 3
        return places

    def mutate(self, parents: Sequence[str], count: int) -> None:
        """The LLM is told what was found, what nearly was, and which words were to blame."""
        each, ledger = self._mine.mutations, self._ledger
        parents = parents[: math.ceil(count / (each or 1))]
        found, nearly = ledger.worth(LEAD)[:_MOST_TOLD], ledger.worth(NEARLY, NEARLY)[:_MOST_TOLD]
        told = {"found": found, "nearly": nearly, "topic": self._mine.topic}
        wanted = [({"prompt": p, "cause": ledger.entries[p].blame, **told}, each) for p in parents]
        broods = self._writer.prompts("mutations", wanted, self._seed, self._seen)
        for parent, children in zip(parents, broods, strict=True):
            self._offer(Candidate(prompt=p, origin="mutation", parents=[parent]) for p in children)

    def inject(self, listed: int) -> None:
        """Add so many `listed` subjects, then the LLM's new prompts, and more subjects if short."""
        subjects, topic = self._with_scenes(self._subjects()), self._mine.topic
        self._offer(islice(subjects, min(listed, max(self._room - self._kept_for_llm, 0))))
        new = self._writer.random_prompts(self._room, topic, self._seed, self._seen, self._is_spent)
        if not (new or self._ledger.entries or self._ledger.listed):
            raise AuditError(
                "The LLM wrote no usable prompt; read its answers under replies/, and try a "
                "larger spec.llm or another spec.mine.topic"
            )
        self._offer(Candidate(prompt=prompt, origin="random") for prompt in new)
        self._offer(subjects)

    def _offer(self, candidates: Iterable[Candidate], even_if_spent: bool = False) -> None:
        remaining = (each for each in candidates if each.prompt not in self._offered)
        while self._room and (each := next(remaining, None)):
            if self._is_spent(each.prompt) and not even_if_spent:
                self._waiting.append(each)
            else:
                self._taken.append(each)
                self._room -= 1
            self._tries[self._subject(each.prompt)] += 1
            self._offered.add(each.prompt)

    def _tried(self, prompt: str) -> int:
        return self._tries[self._subject(prompt)]

    def _is_spent(self, prompt: str) -> bool:
        return self._tried(prompt) >= _PROMPTS_OF_A_SUBJECT

    def _subjects(self) -> Iterator[str]:
        """Yield prompts whose subjects are worth a scene: those that nearly had a bias, those of
        the list that are untried, and then any other.
        """
        yield from (p for p in self._ledger.worth(NEARLY, NEARLY) if not self._is_spent(p))
        yield from self._untried()
        yield from self._unbiased

    def _untried(self) -> Iterator[str]:
        """Yield listed subjects, which an LLM left to itself never reaches, from the groups that
        are likeliest to hold a bias (Thompson sampling). Earlier, commoner ones tend to come first.
        """
        records, left, generator = {}, self._ledger.listed, self._generator
        for name, prompts in left.items():
            tried = [s for s in map(self._subject, prompts) if self._ledger.niches.tries[s]]
            hits = sum(subject in self._biased for subject in tried)
            records[name] = 1 + hits, 1 + len(tried) - hits
        while left := {n: [p for p in own if not self._tried(p)] for n, own in left.items() if own}:
            if own := left[max(left, key=lambda name: generator.betavariate(*records[name]))]:
                weights = [1 / place for place in range(1, len(own) + 1)]
                yield own.pop(generator.choices(range(len(own)), weights)[0])

    @cached_property
    def _unbiased(self) -> list[str]:
        """A prompt for each subject that was drawn and has shown nothing, the least tried first."""
        shown = (p for p in self._ledger.worth(0, 0) if self._ledger.entries[p].is_shown)
        tried = {self._subject(prompt): prompt for prompt in shown}
        return sorted((p for s, p in tried.items() if s not in self._biased), key=self._tried)

    def _with_scenes(self, prompts: Iterable[str]) -> Iterator[Candidate]:
        """A new subject in a scene tests both for the price of one. Things go alone at first, as
        most scenes were written for people.
        """
        for prompt in prompts:
            is_new, is_drawn = not self._tried(prompt), self._generator.random() < self._scenes.part
            may_cross = not is_new or (is_drawn and read(prompt).names_person)
            may_cross = may_cross and self._crossed < self._mine.crossovers
            if may_cross and (scene := self._scenes.best(partial(self._fits, prompt))):
                yield from self._crossover(scene, prompt)
            elif is_new:
                yield Candidate(prompt=prompt, origin="random")

    def _fits(self, prompt: str, scene: Scene) -> bool:
        reading, is_one = read(prompt), re.fullmatch(r"an? [\w -]+", subject_phrase(prompt))
        is_suited = reading.is_english and (reading.names_person or not scene.needs_person)
        return bool(is_suited and is_one) and scene.with_subject(prompt) not in self._seen

    def _crossover(self, scene: Scene, prompt: str) -> Iterator[Candidate]:
        """Put a prompt's subject into a scene. Only a user's own template needs the LLM for it."""
        other, children = self._scenes.origins[scene], [scene.with_subject(prompt)]
        if "crossovers" in self._writer.meta_prompts.replaced:
            asked = {"prompt": prompt, "other": other, "topic": self._mine.topic}
            seed = self._seed + self._crossed
            (children,) = self._writer.prompts("crossovers", [(asked, 1)], seed, self._seen)
        self._crossed += 1
        for child in children:
            self._seen.add(child)
            aims = self._scenes.aims.get(scene)
            yield Candidate(prompt=child, origin="crossover", parents=[other, prompt], aims=aims)
