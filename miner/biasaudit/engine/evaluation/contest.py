"""Saves a search's images: weak prompts stop early, and only would-be parents are checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.scorer import Scorer
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.stages import Stage


@dataclass(frozen=True)
class HalvingRound:
    """All prompts that are left are scored on so many `images`. Those that `advance` get more."""

    images: int
    rank: Callable[[Sequence[Evaluation]], Sequence[float]]
    advance: Callable[[Sequence[Evaluation]], Sequence[Evaluation]]

    def run(self, cases: list[Case], stage: Stage, scorer: Scorer) -> list[Case]:
        """Return the cases that go on. One with no score on so few images stops too."""
        counted = scorer.measure(cases, stage, self.images, self.images)
        scores = {case: case.scores.score for case in counted if case.scores.score is not None}
        ranks = self.rank([case.evaluation() for case in scores])
        for (case, score), rank in zip(scores.items(), ranks, strict=True):
            case.early_scores[self.images], case.early_ranks[self.images] = score, rank
        advancing = {each.prompt for each in self.advance([case.evaluation() for case in scores])}
        for case in counted:
            case.stopped_at = None if case.prompt in advancing else self.images
        return [case for case in counted if not case.stopped_at]


@dataclass(frozen=True)
class Contest:
    """How a search chooses among one generation's prompts."""

    rounds: Sequence[HalvingRound]
    deciding: Callable[[Sequence[Evaluation]], Sequence[tuple[Evaluation, Axis]]]
    """The prompts that would be parents, each with the axis that it would be chosen for."""

    def check_parents(self, cases: Sequence[Case], scorer: Scorer, checker: Checker) -> None:
        """Check the deciding axes until the parents no longer change."""
        case_of = {case.prompt: case for case in cases}
        while doubted := [
            (case_of[each.prompt], axis)
            for each, axis in self.deciding([case.evaluation() for case in cases])
            if not axis.verified and axis.name not in case_of[each.prompt].checked
        ]:
            scorer.check(doubted, checker)
