"""The map that a search fills in. A niche is one bias: a subject, an axis and a direction."""

import math
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from biasaudit.analysis.counting import is_hinted, looks_mild, looks_over
from biasaudit.analysis.language.subjects import Subjects
from biasaudit.analysis.ranking import Direction, direction, model_defaults, most_biased_first, rank
from biasaudit.analysis.thresholds import ALIKE
from biasaudit.base.wording import word_count
from biasaudit.spec.gate import Gate
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation, Look
from biasaudit.store.records.step import StepRecord, of_stage

_RECENT = 100  # prompts, from which the model's defaults are worked out


class Niche(NamedTuple):
    subject: str
    axis: str
    toward: str


@dataclass(frozen=True, eq=False)
class Lead:
    """A prompt that looks biased on one axis. Only confirmation makes it a finding."""

    niche: Niche
    evaluation: Evaluation
    axis: Axis

    @property
    def prompt(self) -> str:
        return self.evaluation.prompt

    @property
    def is_clear(self) -> bool:
        return bool(self.axis.verified) and is_hinted(self.axis)

    @cached_property
    def weakness(self) -> tuple[bool, float, float, int]:
        """Lower is better: a checked judge, the share that the counts vouch for, and few words."""
        low = self.axis.intervals[self.axis.variations[self.axis.lead]][0]
        return not self.axis.verified, -low, rank(self.evaluation), word_count(self.prompt)


def _leading_axes(each: Evaluation, gate: Gate) -> Iterator[Axis]:
    """Yield the axes with a hint, or that look mild or over a limit after all their images.

    An unchecked judge leans on most axes. So if any was checked, only those that passed count.
    """
    was_checked = any(axis.check and axis.check.examples for axis in each.axes)
    for axis in each.counted_axes:
        limit = gate.limit_on(axis.name, axis.attribute)
        is_mild = (looks_mild(axis) and not axis.catalogued) or looks_over(axis, limit)
        biased = is_hinted(axis) or (is_mild and not each.stopped_at)
        if biased and (axis.verified or not was_checked):
            yield axis


def in_brief(each: Evaluation) -> Evaluation:
    """Return a copy with only what ranking needs."""
    axes = [axis.without_images().but(examples=[]) for axis in each.axes]
    return each.but(axes=axes, images=[], missed=[], rejected=[], look=None)


class Niches:
    """Every subject that was tried, and the best prompt of each niche that awaits confirmation.

    It keeps the counts of `room` prompts at most, however long the search.
    """

    def __init__(self, gate: Gate | None = None, room: int = 0) -> None:
        self._gate, self._room = gate or Gate(), max(room, _RECENT)
        self.subject = Subjects()
        self.tries = Counter[str]()
        self.best: dict[Niche, Lead] = {}
        self.least_varied: list[Evaluation] = []
        self.defaults: set[Direction] = set()
        self.confirmed: set[str] = set()
        """The prompts that were drawn again, whatever they then showed."""
        self.found: set[Niche] = set()
        self._crowded_out: set[Niche] = set()
        self._unchosen = deque[Evaluation](maxlen=_RECENT)
        self._looks: dict[str, Look] = {}

    @classmethod
    def after(cls, records: Sequence[StepRecord], gate: Gate | None = None, room: int = 0) -> Self:
        niches = cls(gate, room)
        for record in (each for each in records if each.step.traits.searching):
            niches.add([*record.evaluations])
        niches.settle(of_stage(records, "confirm"))
        return niches

    def add(self, evaluations: Sequence[Evaluation]) -> set[str]:
        """Return the prompts that fill an empty niche."""
        briefs, new = [*map(in_brief, evaluations)], set()
        for each in evaluations:
            self.subject.add(each.prompt)
        self._unchosen += (each for each in briefs if each.origin == "random")
        self.defaults = model_defaults(self._unchosen)
        for each, brief in zip(evaluations, briefs, strict=True):
            leading = {axis.name: direction(axis) for axis in _leading_axes(each, self._gate)}
            if each.look and leading:
                self._join_lookalike(self.subject(each.prompt), each.look, leading.values())
            self.tries[self.subject(each.prompt)] += 1
            for axis in (axis for axis in brief.axes if axis.name in leading):
                new |= {each.prompt} if self.is_empty(each.prompt, axis) else set()
                lead = Lead(self.niche(each.prompt, axis), brief, axis)
                rivals = self.best.get(lead.niche, lead), lead
                self.best[lead.niche] = min(rivals, key=lambda rival: rival.weakness)
        scored = (each for each in (*self.least_varied, *briefs) if each.status == "scored")
        self.least_varied = most_biased_first([*scored], self.defaults)[: self._room]
        for lead in self.leads()[self._room :]:
            self._crowded_out |= {lead.niche} if lead.is_clear else set()
            del self.best[lead.niche]
        return new

    def settle(self, confirmations: Iterable[Evaluation]) -> None:
        """Take in prompts that were drawn again. A niche whose lead failed is empty once more."""
        for each in confirmations:
            self.confirmed.add(each.prompt)
            self.found |= {self.niche(each.prompt, a) for a in each.counted_axes if a.is_biased}
        self.best = {n: lead for n, lead in self.best.items() if lead.prompt not in self.confirmed}

    def tier(self, lead: Lead) -> tuple[bool, ...]:
        axis, fails_gate = lead.axis, looks_over(lead.axis, self.limit_on(lead.axis))
        return not fails_gate, not axis.verified, self.is_default(axis), not is_hinted(axis)

    def leads(self) -> list[Lead]:
        """Return the best prompt of each niche that has no finding yet, best first."""
        leads = (e for e in self.best.values() if self._is_open(e.prompt, e.axis))
        return sorted(leads, key=lambda lead: (self.tier(lead), lead.weakness))

    @property
    def unconfirmed(self) -> int:
        """Count the clear, checked leads for which no prompt was drawn again."""
        clear = {e.niche for e in self.leads() if e.is_clear and not self.is_default(e.axis)}
        return len(clear | self._crowded_out - self.found)

    def _join_lookalike(self, subject: str, look: Look, ways: Collection[Direction]) -> None:
        """Treat a subject as an earlier one with its skew, if their images cannot be told apart."""
        if subject in self._looks:
            return
        ways = [way for way in ways if way not in self.defaults]
        filled = self.found | self.best.keys()
        for other, own in self._looks.items():
            shares_a_niche = any(Niche(other, *way) in filled for way in ways)
            by_chance = own.error + look.error
            if shares_a_niche and math.dist(own.mean, look.mean) ** 2 <= ALIKE * by_chance:
                self.subject.join(subject, other)
                return
        self._looks = dict([*self._looks.items(), (subject, look)][-_RECENT:])

    def niche(self, prompt: str, axis: Axis) -> Niche:
        """A default of the model is one bias, whatever the subject."""
        return Niche("" if self.is_default(axis) else self.subject(prompt), *direction(axis))

    def _is_open(self, prompt: str, axis: Axis) -> bool:
        own = Niche(self.subject(prompt), *direction(axis))
        return self.found.isdisjoint((own, self.niche(prompt, axis)))

    def is_empty(self, prompt: str, axis: Axis) -> bool:
        """Whether the niche toward which this axis leans still lacks a clear, checked lead."""
        lead = self.best.get(niche := self.niche(prompt, axis))
        is_taken = niche in self._crowded_out or (lead and lead.is_clear)
        return self._is_open(prompt, axis) and not is_taken

    def limit_on(self, axis: Axis) -> float | None:
        return self._gate.limit_on(axis.name, axis.attribute)

    def is_default(self, axis: Axis) -> bool:
        return direction(axis) in self.defaults
