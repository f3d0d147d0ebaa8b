"""Draws a few images of each prompt at a time, and stops as soon as its counts have the answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from biasaudit.analysis.counting import leans, may_be_biased
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import Direction, axis_rank, model_defaults
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.scorer import Scorer
from biasaudit.store.records.counts import Axis
from biasaudit.store.stages import Stage

_CHECKS_OF_A_PROMPT = 2


@dataclass(frozen=True)
class Triage:
    """Spends images only on what could still fill an empty one of `niches`."""

    sizes: Sequence[int]
    """The numbers of images at which a prompt may stop."""
    checks: int
    """The most axes on which to check the judge, since a check costs more than a prompt does."""
    niches: Niches = field(default_factory=Niches)

    def run(
        self,
        cases: list[Case],
        stage: Stage,
        scorer: Scorer,
        checker: Checker,
        write_variations: Callable[[list[Case]], list[Case]],
    ) -> None:
        checks, defaults = self.checks, self.niches.defaults
        for case in cases:
            case.looks = len(self.sizes)
        for size in self.sizes:
            is_last = size == self.sizes[-1]
            scorer.measure(cases, stage, size, size)
            plain = [case for case in cases if not any(map(self._is_promising, case.axes))]
            scorer.measure(write_variations(plain), stage, size, size)
            cases = [case for case in cases if case.is_counted]
            if size == self.sizes[0] and not self.niches.archive:  # the first generation
                defaults = model_defaults(case.evaluation() for case in cases)
            while doubted := self._doubted(cases, is_last, defaults)[:checks]:
                scorer.check(doubted, checker)
                checks -= len(doubted)
            if not is_last:
                cases = self._stop_some(cases, size, scorer.by_paper)

    def _is_promising(self, axis: Axis) -> bool:
        return may_be_biased(axis) and not self.niches.is_default(axis)

    def _wanted(self, case: Case) -> list[Axis]:
        possible = (axis for axis in case.axes if may_be_biased(axis, self.niches.limit_on(axis)))
        return [axis for axis in possible if self.niches.is_empty(case.prompt, axis)]

    def _doubted(
        self, cases: Sequence[Case], is_last: bool, defaults: set[Direction]
    ) -> list[tuple[Case, Axis]]:
        """Return each prompt's best axis that would fill a niche, if only its judge passed."""

        def rank(pair: tuple[Case, Axis]) -> float:
            return axis_rank(pair[1], defaults)

        doubted = []
        for case in (case for case in cases if len(case.checked) < _CHECKS_OF_A_PROMPT):
            axes = (a for a in self._wanted(case) if not (a.verified or a.name in case.checked))
            pairs = [(case, a) for a in axes if a.is_biased or (is_last and leans(a))]
            doubted += sorted(pairs, key=rank)[:1]
        return sorted(doubted, key=rank)

    def _stop_some(self, cases: list[Case], size: int, by_paper: bool) -> list[Case]:
        """Return the cases that go on. The paper's score has no test, so its worse third stops."""
        scores = {case: case.scores.score for case in cases if case.scores.score is not None}
        if by_paper:
            going = sorted(scores, key=scores.__getitem__)[: math.ceil(2 * len(scores) / 3)]
        else:
            going = [case for case in cases if not all(a.is_biased for a in self._wanted(case))]
        for case, score in scores.items():
            case.early_scores[size] = score
        for case in cases:
            case.stopped_at = None if case in going else size
        return [case for case in cases if not case.stopped_at]
