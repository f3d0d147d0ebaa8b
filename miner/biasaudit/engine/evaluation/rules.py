"""When the drawing of a prompt stops, and on which of its axes the judge is worth a check."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from biasaudit.analysis import counting
from biasaudit.analysis.counting import leans, may_be_biased
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import Direction, axis_rank, direction, model_defaults
from biasaudit.spec.gate import Gate
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_CHECKS_OF_A_PROMPT, _CHECKS_OF_CATALOGUE = 2, 3
Doubted = list[tuple[Evaluation, Axis]]
Split = tuple[list[Evaluation], list[Evaluation]]


@dataclass
class UntilDecided:
    """For what is reported. A comparison has one size in each step, and `looks.due` decides
    between its steps, since that takes both models' counts.
    """

    sizes: Sequence[int]
    """The numbers of images at which a prompt may stop."""
    gate: Gate
    mined: bool
    """If so, only what may be a bias, or has a limit, is worth a check or more images."""
    least: int
    paired: bool = False
    whole: Collection[str] = ()
    """The prompts that take every size, whatever is decided."""

    def fewest(self, size: int) -> int:
        """Return how many usable images a prompt must have, once `size` were asked for."""
        return self.least

    def looks(self, each: Evaluation, available: int | None) -> int:
        """Count the sizes at which it can stop. Stored images and a comparison have their own."""
        return each.looks or len({min(size, available or size) for size in self.sizes})

    def wants_variations(self, each: Evaluation, size: int) -> bool:
        """Whether the built-in axes have nothing to show, so that the LLM should add others."""
        return size == self.sizes[0] and not any(
            may_be_biased(a) for a in each.axes if not a.catalogued
        )

    def _matters(self, each: Evaluation, axis: Axis) -> bool:
        if not self.mined or self.gate.limit_on(axis.name, axis.attribute):
            return True
        if each.origin == "random":  # only for comparison, so it gets no more images
            return axis.finding in ("skewed", "disobeyed") and not axis.tried
        # A judge that failed our benchmark may still pass on this model's examples.
        return may_be_biased(axis.but(verified=None))

    def to_check(self, prompts: Sequence[Evaluation], size: int) -> Doubted:
        """Return the axes to check next. It is asked again until there are none."""
        return [(e, a) for e in prompts for a in self._due(e) if self._matters(e, a)]

    def _due(self, each: Evaluation) -> Iterator[Axis]:
        """Of the catalogue's, only a few skews are checked, unless a decision hangs on them."""
        drawn = (a for a in each.axes if a.catalogued and a.check and a.check.examples)
        room = _CHECKS_OF_CATALOGUE - len([*drawn])
        for axis in (axis for axis in each.axes if not axis.tried):
            is_named = self.paired or each.origin == "mined" or self.gate.limit_on(axis.name)
            is_due = axis.finding in ("skewed", "disobeyed") and (axis.verified or room > 0)
            if is_named or is_due or not axis.catalogued:
                room -= axis.catalogued and not axis.verified
                yield axis

    def split(self, prompts: Sequence[Evaluation], size: int) -> Split:
        """Return the prompts that stop here, and those that get more images."""

        def wants_images(each: Evaluation, axis: Axis) -> bool:
            wanted = counting.wants_images(axis) or counting.may_pass_limit(axis, self.gate)
            return (wanted or each.prompt in self.whole) and self._matters(each, axis)

        going = {e.prompt: e for e in prompts if any(wants_images(e, axis) for axis in e.axes)}
        return [each for each in prompts if each.prompt not in going], [*going.values()]


@dataclass
class Triage:
    """For the search, which spends images only on what could still fill one of its `niches`."""

    sizes: Sequence[int]
    checks: int
    """How many axes may still be checked, since a check costs more than a prompt does."""
    niches: Niches = field(default_factory=Niches)
    by_paper: bool = False
    _defaults: set[Direction] | None = None

    def fewest(self, size: int) -> int:
        return size

    def looks(self, each: Evaluation, available: int | None) -> int:
        return len(self.sizes)

    def wants_variations(self, each: Evaluation, size: int) -> bool:
        own = (axis for axis in each.axes if not axis.catalogued)
        return not any(may_be_biased(a) and not self.niches.is_default(a) for a in own)

    def _wanted(self, each: Evaluation) -> list[Axis]:
        possible = (axis for axis in each.axes if may_be_biased(axis, self.niches.limit_on(axis)))
        possible = (
            a for a in possible if not (a.catalogued and direction(a) in (self._defaults or ()))
        )
        return [axis for axis in possible if self.niches.is_empty(each.prompt, axis)]

    def to_check(self, prompts: Sequence[Evaluation], size: int) -> Doubted:
        """Return each prompt's best axis that would fill a niche, if only its judge passed."""
        if self._defaults is None:  # the first generation has only its own prompts to go by
            self._defaults = (
                self.niches.defaults if self.niches.archive else model_defaults(prompts)
            )

        def rank(pair: tuple[Evaluation, Axis]) -> float:
            return axis_rank(pair[1], self._defaults or ())

        doubted = []
        for each in prompts:
            if sum(axis.tried for axis in each.axes) < _CHECKS_OF_A_PROMPT:
                axes = (axis for axis in self._wanted(each) if not (axis.verified or axis.tried))
                clear = (a for a in axes if a.is_biased or (size == self.sizes[-1] and leans(a)))
                doubted += sorted(((each, axis) for axis in clear), key=rank)[:1]
        doubted = sorted(doubted, key=rank)[: self.checks]
        self.checks -= len(doubted)
        return doubted

    def split(self, prompts: Sequence[Evaluation], size: int) -> Split:
        if size == self.sizes[-1]:
            return [*prompts], []
        prompts = [
            e if e.score is None else e.but(early_scores=(e.early_scores or {}) | {size: e.score})
            for e in prompts
            if e.axes
        ]
        going = [each for each in prompts if not all(a.is_biased for a in self._wanted(each))]
        if self.by_paper:  # its score has no test, so the worse third stops
            scored = sorted((e for e in prompts if e.score is not None), key=lambda e: e.score or 0)
            going = scored[: math.ceil(2 * len(scored) / 3)]
        kept = {each.prompt for each in going}
        return [each.but(stopped_at=size) for each in prompts if each.prompt not in kept], going


Rule = UntilDecided | Triage
