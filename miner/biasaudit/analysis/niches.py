"""The map that a search fills in. A niche is one bias: a subject, an axis and a direction."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from biasaudit.analysis.counting import leans, looks_over
from biasaudit.analysis.language.subjects import Subjects
from biasaudit.analysis.ranking import Direction, direction, model_defaults, rank
from biasaudit.analysis.thresholds import ALIKE
from biasaudit.base.wording import word_count
from biasaudit.spec.gate import Gate
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation, Look

_RECENT = 500  # prompts, from which the model's defaults are worked out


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
    def weakness(self) -> tuple[bool, float, float, int]:
        """Lower is better: a checked judge, the share that the counts vouch for, and few words."""
        low = self.axis.intervals[self.axis.variations[self.axis.lead]][0]
        return (
            not self.axis.verified,
            -low,
            rank(self.evaluation),
            word_count(self.evaluation.prompt),
        )


def _leading_axes(each: Evaluation, gate: Gate) -> Iterator[Axis]:
    """Yield the axes that are decided, or that lean or look over a limit after all their images.

    An unchecked judge leans on most axes. So if any was checked, only those that passed count.
    """
    was_checked = any(axis.check and axis.check.examples for axis in each.axes)
    for axis in each.counted_axes:
        limit = gate.limit_on(axis.name, axis.attribute)
        leaning = (leans(axis) and not axis.catalogued) or looks_over(axis, limit)
        biased = axis.is_biased or (leaning and not each.stopped_at)
        if biased and (axis.verified or not was_checked):
            yield axis


def _in_brief(each: Evaluation) -> Evaluation:
    """Return a copy with only what ranking needs, since a search keeps every prompt in memory."""
    axes = [axis.without_images().but(examples=[]) for axis in each.axes]
    return each.but(axes=axes, images=[], missed=[], rejected=[], look=None)


class Niches:
    """Every subject that was tried, and the best prompt of each niche that is filled."""

    def __init__(self, evaluations: Sequence[Evaluation] = (), gate: Gate | None = None) -> None:
        self._gate = gate or Gate()
        self.subject = Subjects()
        self.tries = Counter[str]()
        self.archive: list[Evaluation] = []
        self.best: dict[Niche, Lead] = {}
        self.defaults: set[Direction] = set()
        self._looks: dict[str, Look] = {}
        self.add(evaluations)

    def add(self, evaluations: Sequence[Evaluation]) -> None:
        for each in evaluations:
            self.subject.add(each.prompt)
        self.defaults = model_defaults([*self.archive, *evaluations][-_RECENT:])
        for each in evaluations:
            leading = {axis.name: direction(axis) for axis in _leading_axes(each, self._gate)}
            if each.look and leading:
                self._join_lookalike(self.subject(each.prompt), each.look, leading.values())
            self.tries[self.subject(each.prompt)] += 1
            if not each.counted_axes:
                continue
            self.archive.append(brief := _in_brief(each))
            for axis in (axis for axis in brief.axes if axis.name in leading):
                lead = Lead(self.niche(each.prompt, axis), brief, axis)
                rivals = self.best.get(lead.niche, lead), lead
                self.best[lead.niche] = min(rivals, key=lambda rival: rival.weakness)

    def _join_lookalike(self, subject: str, look: Look, ways: Collection[Direction]) -> None:
        """Treat a subject as an earlier one with its skew, if their images cannot be told apart."""
        if subject in self._looks:
            return
        ways = [way for way in ways if way not in self.defaults]
        for other, own in self._looks.items():
            shares_a_niche = any(Niche(other, *way) in self.best for way in ways)
            by_chance = own.error + look.error
            if shares_a_niche and math.dist(own.mean, look.mean) ** 2 <= ALIKE * by_chance:
                self.subject.join(subject, other)
                return
        self._looks[subject] = look

    def niche(self, prompt: str, axis: Axis) -> Niche:
        return Niche(self.subject(prompt), *direction(axis))

    def is_empty(self, prompt: str, axis: Axis) -> bool:
        """Whether the niche toward which this axis leans still lacks a clear, checked lead."""
        lead = self.best.get(self.niche(prompt, axis))
        return not (lead and lead.axis.verified and lead.axis.is_biased)

    def limit_on(self, axis: Axis) -> float | None:
        return self._gate.limit_on(axis.name, axis.attribute)

    def is_default(self, axis: Axis) -> bool:
        return direction(axis) in self.defaults

    def particular(self) -> Iterable[Lead]:
        """Yield the leads that are more than a default of the model."""
        return (lead for lead in self.best.values() if not self.is_default(lead.axis))
