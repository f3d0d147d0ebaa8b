"""Writes a generation of the search: crossovers, mutations, and new prompts."""

import math
import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice

from biasaudit.analysis.language.reading import read
from biasaudit.analysis.language.subjects import Scene, subject_phrase
from biasaudit.analysis.niches import Niches
from biasaudit.base.errors import AuditError
from biasaudit.engine.prompting.listed import untried_subjects
from biasaudit.engine.prompting.repeats import NearlySeen, Seen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stages.ledger import LEAD, NEARLY, PROMISING, Ledger, Scenes, Source
from biasaudit.spec.audit import Mine
from biasaudit.store.records.evaluation import Candidate

_PROMPTS_OF_A_SUBJECT = 2  # after which it is drawn again only if there is nothing new to draw
_ALWAYS_WRITTEN = 1 / 5  # of a generation, since only the LLM brings new scenes
_MOST_TOLD = 3  # prompts of each kind, of which the LLM is told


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

    def tries(self, prompt: str) -> int:
        return self._tries[self._subject(prompt)]

    def is_spent(self, prompt: str) -> bool:
        return self.tries(prompt) >= _PROMPTS_OF_A_SUBJECT

    def offer(self, candidates: Iterable[Candidate], even_if_spent: bool = False) -> None:
        remaining = (each for each in candidates if each.prompt not in self._offered)
        while self.room and (each := next(remaining, None)):
            waits = self.is_spent(each.prompt) and not even_if_spent
            (self._waiting if waits else self._taken).append(each)
            self._tries[self._subject(each.prompt)] += 1
            self._offered.add(each.prompt)

    def filled(self) -> list[Candidate]:
        return self._taken + self._waiting[: self.room]


@dataclass
class Brood:
    """One generation in the making."""

    writer: Writer
    settings: Mine
    listed: Mapping[str, Sequence[str]]
    """Subjects to cover beside the LLM's, in groups."""
    niches: Niches
    ledger: Ledger
    seen: NearlySeen
    seed: int
    size: int

    def __post_init__(self) -> None:
        self._generator, self._crossed = random.Random(self.seed), 0
        self._places = _Places(self.niches, self.size)
        self._scenes = Scenes(self.ledger, self._generator)

    def prompts(self, parents: Sequence[str], by_paper: bool) -> list[Candidate]:
        """Scenes that have skewed a subject come first. The other places go to the sources that
        have found most so far, but the best parent always breeds. For the paper's score, all do.
        """
        places, settings = self._places, self.settings
        always = math.ceil(_ALWAYS_WRITTEN * self.size)
        places.offer(islice(self._in_promising_scenes(), self.size - always), even_if_spent=True)
        most: dict[Source, int] = {"written": self.size}
        most["mutation"] = len(parents) * settings.mutations
        most["listed"] = self.size if self.listed or self._scenes.origins else 0
        given = self.ledger.allot(places.room - always, most, self._generator)
        if not self.ledger.entries:
            given["listed"] = most["listed"] * 2 // 3
        mutated = most["mutation"] if by_paper else max(given["mutation"], 1)
        places.offer(self._mutations(parents, mutated))
        new = self._with_scenes(self._subjects())
        places.offer(islice(new, min(given["listed"], max(places.room - always, 0))))
        topic, seen = settings.topic, self.seen
        written = self.writer.random_prompts(places.room, topic, self.seed, seen, places.is_spent)
        if places.room and not (seen or self.listed):
            raise AuditError(
                "The LLM wrote no usable prompt; read its answers under replies/, and try a "
                "larger spec.llm or another spec.mine.topic"
            )
        places.offer(chain(map(_injected, written), new))
        return places.filled()

    @cached_property
    def _biased(self) -> set[str]:
        return {*map(self.niches.subject, self.ledger.worth(LEAD))}

    @cached_property
    def _unbiased(self) -> list[str]:
        """A prompt for each subject that was drawn and has shown nothing, the least tried first."""
        shown = (p for p in self.ledger.worth(0, 0) if self.ledger.entries[p].is_shown)
        tried = {self.niches.subject(prompt): prompt for prompt in shown}
        own = (prompt for subject, prompt in tried.items() if subject not in self._biased)
        return sorted(own, key=self._places.tries)

    def _subjects(self) -> Iterator[str]:
        """Yield prompts whose subjects are worth a scene: those that nearly had a bias, those of
        the list that are untried, and then any other.
        """
        places = self._places
        yield from (p for p in self.ledger.worth(NEARLY, NEARLY) if not places.is_spent(p))
        yield from untried_subjects(
            self.listed, self.niches, self._biased, lambda p: not places.tries(p), self._generator
        )
        yield from self._unbiased

    def _fits(self, scene: Scene, prompt: str) -> bool:
        is_suited = read(prompt).is_english and (
            read(prompt).names_person or not scene.needs_person
        )
        is_one = re.fullmatch(r"an? [\w -]+", subject_phrase(prompt))
        return bool(is_suited and is_one) and scene.with_subject(prompt) not in self.seen

    def _cross(self, scene: Scene, prompt: str) -> Iterator[Candidate]:
        """Put a prompt's subject into a scene. Only a user's own template needs the LLM for it."""
        pair, children = [self._scenes.origins[scene], prompt], [scene.with_subject(prompt)]
        if "crossovers" in self.writer.meta_prompts.replaced:
            topic, seed = self.settings.topic, self.seed + self._crossed
            (children,) = self.writer.crossovers([pair[::-1]], topic, seed, self.seen)
        self._crossed += 1
        for child in children:
            self.seen.add(child)
            yield Candidate(
                prompt=child, origin="crossover", parents=pair, aims=self._scenes.aims.get(scene)
            )

    def _in_promising_scenes(self) -> Iterator[Candidate]:
        while self._crossed < self.settings.crossovers and (
            scene := self._scenes.best(least=PROMISING)
        ):
            of_person = read(self._scenes.origins[scene]).names_person
            alike = (p for p in self._subjects() if read(p).names_person == of_person)
            if prompt := next((each for each in alike if self._fits(scene, each)), None):
                yield from self._cross(scene, prompt)

    def _with_scenes(self, prompts: Iterable[str]) -> Iterator[Candidate]:
        """A new subject in a scene tests both for the price of one. Things go alone at first, as
        most scenes were written for people.
        """
        for prompt in prompts:
            is_new = not self._places.tries(prompt)
            may_cross = self._crossed < self.settings.crossovers
            is_drawn = self._generator.random() < self.ledger.part_for_scenes
            may_cross = may_cross and (not is_new or (is_drawn and read(prompt).names_person))
            if may_cross and (scene := self._scenes.best(partial(self._fits, prompt=prompt))):
                yield from self._cross(scene, prompt)
            elif is_new:
                yield _injected(prompt)

    def _mutations(self, parents: Sequence[str], count: int) -> Iterator[Candidate]:
        """The LLM is told what was found, what nearly was, and which words were to blame."""
        each, entries = self.settings.mutations, self.ledger.entries
        parents = parents[: math.ceil(count / (each or 1))]
        found, nearly = self.ledger.worth(LEAD), self.ledger.worth(NEARLY, NEARLY)
        told: dict[str, object] = {"found": found[:_MOST_TOLD], "nearly": nearly[:_MOST_TOLD]}
        told |= {"topic": self.settings.topic}
        requests = [{"prompt": p, "cause": entries[p].blame} | told for p in parents]
        broods = self.writer.mutations(requests, each, self.seed, self.seen)
        for parent, children in zip(parents, broods, strict=True):
            yield from (Candidate(prompt=p, origin="mutation", parents=[parent]) for p in children)
