"""Evaluates many prompts at once: finds axes, draws, checks the judge, counts and scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from biasaudit.analysis import counting
from biasaudit.analysis.embeddings.look import look_of
from biasaudit.analysis.questions import only_built_in
from biasaudit.base.memo import Memo
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.intake import Intake
from biasaudit.engine.evaluation.missed import missed_concepts, prove
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.engine.evaluation.scorer import Scorer
from biasaudit.engine.evaluation.triage import Triage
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


def _has_details(case: Case) -> bool:
    """Whether it was counted on enough images to say what they miss."""
    return case.is_counted and (not case.stopped_at or any(axis.is_skewed for axis in case.axes))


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
        triage: Triage | None = None,
    ) -> list[Evaluation]:
        """Return one evaluation per candidate, in order. Each stage has seeds of its own."""
        scoring, scorer, traits = self.spec.scoring, self.scorer, STAGES[stage]
        focus, lazily = focus or scoring.focus, bool(triage or traits.mined) and self._may_wait
        cases = self._intake.cases(candidates, stage, focus, lazily)
        write_variations = partial(self._intake.write_variations, stage=stage, focus=focus)
        checker = Checker(self.sampler, scoring, stage)
        surveyor = self.surveyor if self.surveyor and self.surveyor.covers(stage) else None
        ready = [case for case in cases if surveyor or self._intake.is_worth_drawing(case)]
        for case in ready if traits.paired else ():
            self._continue_comparison(case)
        if triage:
            triage.run(ready, stage, scorer, checker, write_variations)
        else:
            scorer.measure(ready, stage, scoring.images, self.fewest)
            plain = [case for case in ready if not any(map(counting.may_be_biased, case.axes))]
            scorer.measure(write_variations(plain), stage, scoring.images, self.fewest)
            self._check(counted := [case for case in ready if case.is_counted], stage, checker)
            if traits.reported:
                self._draw_until_decided(counted, stage, checker)
        if surveyor:
            surveyor.survey(cases, stage, checker)
        details = self._details([*filter(_has_details, ready)], stage, checker)
        return [case.evaluation(**details.get(case, {})) for case in cases]

    @property
    def _may_wait(self) -> bool:
        """Whether variations can wait. The paper's score needs them, and so may a limit."""
        limited = ",".join(self.spec.gate.max_share)
        return not self.scorer.by_paper and (not limited or only_built_in(limited))

    def _matters(self, case: Case, axis: Axis, stage: Stage) -> bool:
        """Whether the axis is worth a check and more images. A search asks only for biases."""
        if not STAGES[stage].mined or self.spec.gate.limit_on(axis.name, axis.attribute):
            return True
        if case.candidate.origin == "random":  # only for comparison, so it gets no more images
            return axis.finding in ("skewed", "disobeyed") and axis.name not in case.checked
        # A judge that failed our benchmark may still pass on this model's examples.
        return counting.may_be_biased(axis.model_copy(update={"verified": None}))

    def _check(self, cases: list[Case], stage: Stage, checker: Checker) -> None:
        axes = [(c, axis) for c in cases for axis in c.axes if self._matters(c, axis, stage)]
        self.scorer.check(axes, checker)

    def _continue_comparison(self, case: Case) -> None:
        """Begin a comparison's later look with the images of the one before."""
        case.looks = case.candidate.looks
        if earlier := case.candidate.earlier:
            self.sampler.start_from(case.sample, earlier.images)
            case.carried = len(earlier.images)
            case.scores = replace(case.scores, paper_score=earlier.paper_score)

    def _draw_until_decided(self, cases: list[Case], stage: Stage, checker: Checker) -> None:
        sizes = self.spec.scoring.sample_sizes
        for case in cases:
            available = self.sampler.source.available_images(case.prompt)
            looks = len({min(size, available or size) for size in sizes})
            case.looks = case.candidate.looks or looks  # stored images keep their own
        self.scorer.count(cases)
        for size in sizes[1:]:
            cases = [c for c in cases if any(self._wants_images(c, axis, stage) for axis in c.axes)]
            cases = self.scorer.measure(cases, stage, size, self.fewest)
            self._check(cases, stage, checker)

    def _wants_images(self, case: Case, axis: Axis, stage: Stage) -> bool:
        wanted = counting.wants_images(axis) or counting.may_pass_limit(axis, self.spec.gate)
        return wanted and self._matters(case, axis, stage)

    def _details(
        self, cases: Sequence[Case], stage: Stage, checker: Checker
    ) -> dict[Case, dict[str, Any]]:
        """Find each case's missed concepts and, outside the search, its interval."""
        scorer, details = self.scorer, dict[Case, dict[str, Any]]()
        with spending("score"):
            for case in cases:
                scorer.score(case)  # a survey may have counted some axes again
                details[case] = {"missed": missed_concepts(case, scorer.judge)}
                if STAGES[stage].searching and any(map(counting.leans, case.axes)):
                    details[case]["look"] = look_of(case.images)
                if STAGES[stage].stands and (score := case.scores.score) is not None:
                    details[case]["interval"] = scorer.interval(case, score, self.spec.seed)
        if STAGES[stage].shown:
            missed = {case: each["missed"] for case, each in details.items()}
            prove(missed, scorer.judge, checker, self.spec.scoring.proof_images)
        return details
