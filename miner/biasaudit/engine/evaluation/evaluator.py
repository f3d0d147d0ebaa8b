"""Evaluates many prompts at once: finds axes, draws, checks the judge, counts and scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from biasaudit.analysis import counting
from biasaudit.analysis.embeddings.projection import project
from biasaudit.base.memo import Memo
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.contest import Contest
from biasaudit.engine.evaluation.intake import Intake
from biasaudit.engine.evaluation.missed import missed_concepts, prove
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.engine.evaluation.scorer import Scorer
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.survey.kept_survey import KeptSurvey
from biasaudit.engine.survey.surveyor import Surveyor
from biasaudit.models.batching import Batcher
from biasaudit.models.device import finite
from biasaudit.models.meter import spending
from biasaudit.spec.audit import Spec
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.stages import STAGES, Stage

_TEXTS_PER_IMAGE = 4  # in the work that they give the embedder


@dataclass(eq=False)
class Evaluator:
    """Evaluates prompts, first on `scoring.images` images, or on `fewest` if there are no more."""

    sampler: Sampler
    spec: Spec
    fewest: int
    writer: Writer | None = None
    completes: bool = False
    surveyor: Surveyor | KeptSurvey | None = None

    def __post_init__(self) -> None:
        sampler, spec = self.sampler, self.spec
        self._batcher = Batcher("the embedder's texts", _TEXTS_PER_IMAGE * sampler.batch_size)
        self._memo = Memo[str, Tensor](self._embed_texts)
        self._intake = Intake(sampler, self.embed, spec, self.fewest, self.writer, self.completes)
        self.scorer = Scorer(sampler, self.embed, spec.scoring)

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Embed texts, and remember the recent ones."""
        return torch.stack(self._memo(texts))

    @spending("embed")
    def _embed_texts(self, texts: Sequence[str]) -> list[Tensor]:
        batches = self._batcher.map(self.sampler.embedder.embed_texts, texts)
        return list(finite(torch.cat([*batches])))

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        focus: str | None = None,
        contest: Contest | None = None,
    ) -> list[Evaluation]:
        """Return one evaluation per candidate, in order. Each stage has seeds of its own."""
        scoring, scorer = self.spec.scoring, self.scorer
        cases = self._intake.cases(candidates, stage, focus or scoring.focus)
        checker = Checker(self.sampler, scoring, stage)
        surveyor = self.surveyor if self.surveyor and self.surveyor.covers(stage) else None
        ready = [case for case in cases if surveyor or self._intake.is_worth_drawing(case)]
        for case in ready if STAGES[stage].paired else ():
            self._continue_comparison(case)
        for halving in contest.rounds if contest else ():
            ready = halving.run(ready, stage, scorer)
        counted = scorer.measure(ready, stage, scoring.images, self.fewest)
        if contest:
            contest.check_parents(cases, scorer, checker)
        else:
            scorer.check([(case, axis) for case in counted for axis in case.axes], checker)
        if STAGES[stage].reported:
            self._draw_until_decided(counted, stage)
        if surveyor:
            surveyor.survey(cases, stage, checker)
        details = self._details([c for c in counted if c.evaluation().counted_axes], stage, checker)
        return [case.evaluation(**details.get(case, {})) for case in cases]

    def _continue_comparison(self, case: Case) -> None:
        """Begin a comparison's later look with the images of the one before."""
        case.looks = case.candidate.looks
        if earlier := case.candidate.earlier:
            self.sampler.start_from(case.sample, earlier.images)
            case.carried = len(earlier.images)
            case.scores = replace(case.scores, paper_score=earlier.paper_score)

    def _draw_until_decided(self, cases: list[Case], stage: Stage) -> None:
        sizes = self.spec.scoring.sample_sizes
        for case in cases:
            available = self.sampler.source.available_images(case.prompt)
            looks = len({min(size, available or size) for size in sizes})
            case.looks = case.candidate.looks or looks  # stored images keep their own
        self.scorer.count(cases)
        for size in sizes[1:]:
            cases = [case for case in cases if any(map(self._wants_images, case.axes))]
            cases = self.scorer.measure(cases, stage, size, self.fewest)

    def _wants_images(self, axis: Axis) -> bool:
        return counting.wants_images(axis) or counting.may_pass_limit(axis, self.spec.gate)

    def _details(
        self, cases: Sequence[Case], stage: Stage, checker: Checker
    ) -> dict[Case, dict[str, Any]]:
        """Find each case's missed concepts and, outside the search, its interval and its map."""
        scorer, details = self.scorer, dict[Case, dict[str, Any]]()
        with spending("score"):
            for case in cases:
                scorer.score(case)  # a survey may have counted some axes again
                details[case] = {"missed": missed_concepts(case, scorer.judge)}
                if not STAGES[stage].searching and (score := case.scores.score) is not None:
                    details[case]["interval"] = scorer.interval(case, score, self.spec.seed)
                    details[case]["map"] = project(case.embeddings_of(case.variations), case.images)
        if STAGES[stage].shown:
            missed = {case: each["missed"] for case, each in details.items()}
            prove(missed, scorer.judge, checker, self.spec.scoring.proof_images)
        return details
