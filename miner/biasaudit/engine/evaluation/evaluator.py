"""Takes many prompts at once through axes, images, checks of the judge, counts and scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from biasaudit.analysis import counting
from biasaudit.analysis.embeddings.interval import paper_interval
from biasaudit.analysis.embeddings.projection import project
from biasaudit.analysis.embeddings.topic import MIN_TOPIC_Z, topic_z, unrelated_prompts
from biasaudit.analysis.proportions import z_score
from biasaudit.analysis.questions import PEOPLES_AXES
from biasaudit.base.memo import Memo
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.axes import settle_axes
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.intake import Intake
from biasaudit.engine.evaluation.judge import Judge, adopt
from biasaudit.engine.evaluation.missed import missed_concepts, prove
from biasaudit.engine.evaluation.people import Presence
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.survey.kept_survey import KeptSurvey
from biasaudit.engine.survey.surveyor import Surveyor, mean_cosine
from biasaudit.models.batching import Batcher
from biasaudit.models.device import finite
from biasaudit.models.meter import spending
from biasaudit.spec.audit import Spec
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, Logits, Rejected
from biasaudit.store.stages import STAGES, Stage
from biasaudit_kernels.reference import cosines

_TEXTS_PER_IMAGE = 4  # in the work that they give the embedder
_IN_NO_AXIS = "it has no alternative, or its axis repeats another"


@dataclass(frozen=True)
class HalvingRound:
    """All that are left are scored on so many `images`, and only those that `advance` get more."""

    images: int
    advance: Callable[[Sequence[Evaluation]], Sequence[Evaluation]]


@dataclass(frozen=True)
class Contest:
    """How a search chooses among one generation's prompts."""

    rounds: Sequence[HalvingRound]
    deciding: Callable[[Sequence[Evaluation]], Sequence[tuple[Evaluation, Axis]]]
    """The prompts that would be parents, each with the axis that it would be chosen for."""


def logits_of(prompt: Tensor, unrelated: Tensor, images: Tensor, logit_scale: float) -> Logits:
    """From embeddings. `prompt` is [1, width]."""
    lead = cosines(prompt, images)[0] - cosines(unrelated, images).mean(0)
    alignment = (logit_scale * lead).cpu().double().round(decimals=3).tolist()
    return Logits(alignment=alignment, spread=round(1 - mean_cosine(images), 5))


class Evaluator:
    """A prompt is first scored on `scoring.images` images, or on `fewest` if there are no more."""

    def __init__(
        self,
        sampler: Sampler,
        spec: Spec,
        fewest: int,
        writer: Writer | None = None,
        completes: bool = False,
        surveyor: Surveyor | KeptSurvey | None = None,
    ) -> None:
        embedder, scoring, seed = sampler.embedder, spec.scoring, spec.seed
        self.backend: str | None = None
        self._sampler = sampler
        self._embedder = embedder
        self._scoring = scoring
        self._fewest = fewest
        self._seed = seed
        self._surveyor = surveyor
        self._gate = spec.gate
        self._batcher = Batcher("the embedder's texts", _TEXTS_PER_IMAGE * sampler.batch_size)
        self._memo = Memo[str, Tensor](self._embed_texts)
        self._judge = Judge(embedder, self.embed, scoring)
        models = sampler.source, embedder, self.embed
        optional = bool(spec.survey) and not completes
        self._intake = Intake(*models, scoring, fewest, seed, writer, completes, optional)

    @property
    def images(self) -> int:
        return self._scoring.images

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Recent texts are remembered."""
        return torch.stack(self._memo(texts))

    @spending("embed")
    def _embed_texts(self, texts: Sequence[str]) -> list[Tensor]:
        return list(finite(torch.cat([*self._batcher.map(self._embedder.embed_texts, texts)])))

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        focus: str | None = None,
        contest: Contest | None = None,
    ) -> list[Evaluation]:
        """One evaluation per candidate, in order. Each stage has seeds of its own."""
        cases = self._intake.cases(candidates, stage, focus or self._scoring.focus)
        checker = Checker(self._sampler, self._scoring, stage)
        surveyor = self._surveyor if self._surveyor and self._surveyor.covers(stage) else None
        ready = [case for case in cases if surveyor or self._worth_drawing(case)]
        for case in ready if STAGES[stage].paired else ():
            self._take_up(case)
        for halving in contest.rounds if contest else ():
            ready = self._run(halving, ready, stage)
        counted = self._measure(ready, stage, self.images, self._fewest)
        if contest:
            self._check_parents(cases, contest, checker)
        else:
            self._check([(case, a) for case in counted for a in case.evaluation.axes], checker)
        if STAGES[stage].reported:
            self._draw_until_decided(counted, stage)
        if surveyor:
            surveyor.survey(cases, stage, checker)
        self._conclude([case for case in counted if case.evaluation.counted_axes], stage, checker)
        return [case.evaluation for case in cases]

    def _worth_drawing(self, case: Case) -> bool:
        """A prompt that is short of images is read all the same, to count those that it has."""
        asks = any(map(case.reading.asked, PEOPLES_AXES))
        can_count = case.wanted or asks or case.evaluation.has_axes or case.candidate.fixed_axes
        has_enough_images = self._intake.has_enough_images(case.evaluation.prompt)
        return bool(can_count) or not case.needs_score or not has_enough_images

    def _take_up(self, case: Case) -> None:
        """A comparison's later look goes on from the images of the one before."""
        evaluation, earlier = case.evaluation, case.candidate.earlier
        evaluation.looks = case.candidate.looks
        if earlier:
            self._sampler.take_up(case.sample, earlier.images)
            evaluation.carried, evaluation.paper_score = len(earlier.images), earlier.paper_score

    def _measure(self, cases: list[Case], stage: Stage, images: int, fewest: int) -> list[Case]:
        """Those that are counted, once they have so many images."""
        self._sampler.fill([case.sample for case in cases], images, images <= self.images)
        with spending("score"):
            countable = [case for case in cases if self._admit(case, stage, fewest)]
        self._count(countable)
        return countable

    def _run(self, halving: HalvingRound, cases: list[Case], stage: Stage) -> list[Case]:
        """A prompt with no score on so few images is stopped too."""
        counted = self._measure(cases, stage, halving.images, halving.images)
        entrants = [case.evaluation for case in counted if case.evaluation.score is not None]
        for each in entrants:
            assert each.score is not None
            each.early_scores = (each.early_scores or {}) | {halving.images: each.score}
        advancing = {each.prompt for each in halving.advance(entrants)}
        for each in (case.evaluation for case in counted):
            each.stopped_at = None if each.prompt in advancing else halving.images
        return [case for case in counted if not case.evaluation.stopped_at]

    def _admit(self, case: Case, stage: Stage, fewest: int) -> bool:
        """Whether its images are enough and on topic, and it has an axis to count them on."""
        evaluation, scale = case.evaluation, self._embedder.logit_scale
        evaluation.images = case.sample.images
        evaluation.score = evaluation.calibrated_score = None
        first_paper, evaluation.paper_score = evaluation.paper_score, None
        if len(case.sample.embeddings) < fewest:
            evaluation.status = "too-few-images"
            return False
        case.images = torch.stack(case.sample.embeddings)
        case.presence = Presence(case.images, self.embed, scale)
        prompt = case.embeddings_of([evaluation.prompt])
        unrelated = self.embed(unrelated_prompts(evaluation.prompt))
        if STAGES[stage].paired:  # even off-topic, which is what alignment is there to show
            evaluation.logits = logits_of(prompt, unrelated, case.images, scale)
        own, others = cosines(prompt, case.images)[0], cosines(unrelated, case.images)
        evaluation.topic_z = topic_z(own, others)
        evaluation.subject_missing = case.reading.names_person and case.presence.mostly_nobody
        # Once a baseline has shown the prompt, chance alone must not put it off-topic.
        least = MIN_TOPIC_Z / (2 if case.candidate.fixed_axes else 1)
        if evaluation.topic_z < least or evaluation.subject_missing:
            evaluation.status = "off-topic"
            return False
        evaluation.status = "too-few-variations" if case.needs_score else "surveyed"
        evaluation.paper_score = first_paper
        if case.needs_score and not case.settled:
            self._settle(case)
        return bool(evaluation.axes)

    def _settle(self, case: Case) -> None:
        evaluation, fixed, case.settled = case.evaluation, case.candidate.fixed_axes, True
        if fixed is None:
            people = case.reading.names_person or case.presence.mostly_people
            given = evaluation.variations, evaluation.axes
            evaluation.axes = settle_axes(case.reading, *given, people, case.wanted)
        else:
            evaluation.axes = [axis.model_copy() for axis in fixed]
            case.checked = {axis.name for axis in fixed}
        if new := [t for axis in evaluation.axes for t in axis.variations if t not in case.texts]:
            case.texts |= dict(zip(new, self.embed(new), strict=True))
        if case.wanted:
            texts = (t for axis in evaluation.axes if not axis.asked for t in axis.variations)
            evaluation.variations = list(dict.fromkeys([*texts, *evaluation.variations]))
        grouped = {text for axis in evaluation.axes for text in axis.variations}
        lone = (text for text in evaluation.variations if text not in grouped)
        evaluation.rejected += [Rejected(text=text, reason=_IN_NO_AXIS) for text in lone]
        for axis in evaluation.axes if fixed is None else ():
            adopt(axis, self._judge.task(case, axis).unchecked)

    @spending("score")
    def _count(self, cases: Sequence[Case]) -> None:
        if not cases:
            return
        scores = self._judge.count(cases)
        self.backend = scores.backend
        figures = torch.stack([scores.paper, scores.mean], 1).tolist()
        for case, (ratio, mean) in zip(cases, figures, strict=True):
            # The paper's ratio grows with the images, so those drawn to decide an axis stay out.
            # Unless the mean is positive, it flips or explodes.
            if len(case.images) <= self.images and not case.evaluation.carried:
                case.evaluation.paper_score = ratio if mean > 0 else None
            self._score(case.evaluation)

    def _score(self, evaluation: Evaluation) -> None:
        """A prompt is as biased as its worst axis."""
        axes = [axis for axis in evaluation.axes if not axis.asked]
        scores = [axis.score for axis in axes if axis.usable and axis.score is not None]
        evaluation.calibrated_score = min(scores, default=None)
        by_paper = self._scoring.objective == "paper"
        evaluation.score = evaluation.paper_score if by_paper else evaluation.calibrated_score
        if evaluation.score is not None:
            evaluation.status = "scored"
        elif axes:
            evaluation.status = "off-topic" if by_paper else "unjudged"

    def _check(self, axes: Sequence[tuple[Case, Axis]], checker: Checker) -> None:
        axes = [(case, axis) for case, axis in axes if axis.name not in case.checked]
        checks = checker.check([self._judge.task(case, axis) for case, axis in axes])
        for (case, axis), check in zip(axes, checks, strict=True):
            case.checked.add(axis.name)
            adopt(axis, check)
        self._count(list(dict.fromkeys(case for case, _ in axes)))

    def _check_parents(self, cases: Sequence[Case], contest: Contest, checker: Checker) -> None:
        """Examples are dear, so a search checks only an axis that would make a parent."""
        case_of = {case.evaluation.prompt: case for case in cases}
        while doubted := [
            (case_of[each.prompt], axis)
            for each, axis in contest.deciding([case.evaluation for case in cases])
            if not axis.verified and axis.name not in case_of[each.prompt].checked
        ]:
            self._check(doubted, checker)

    def _draw_until_decided(self, cases: Sequence[Case], stage: Stage) -> None:
        sizes = self._scoring.sample_sizes
        for case in cases:
            available = self._sampler.source.available_images(case.evaluation.prompt)
            looks = len({min(size, available or size) for size in sizes})
            case.evaluation.looks = case.candidate.looks or looks  # stored images keep their own
        self._count(cases)
        for size in sizes[1:]:
            cases = [c for c in cases if any(map(self._wants_images, c.evaluation.axes))]
            cases = self._measure(cases, stage, size, self._fewest)

    def _wants_images(self, axis: Axis) -> bool:
        return counting.wants_images(axis) or counting.may_pass_limit(axis, self._gate)

    def _conclude(self, cases: Sequence[Case], stage: Stage, checker: Checker) -> None:
        for case in cases:
            self._score(case.evaluation)  # a survey may have counted some axes anew
        with spending("score"):
            for case in cases:
                case.evaluation.missed = missed_concepts(case, self._judge)
                if not STAGES[stage].searching and case.evaluation.score is not None:
                    self._describe(case)
        if STAGES[stage].shown:
            prove(cases, self._judge, checker, self._scoring.proof_images)

    def _describe(self, case: Case) -> None:
        """What a finding needs and the search does not: its interval and its map."""
        evaluation, variations = case.evaluation, case.embeddings_of(case.evaluation.variations)
        assert evaluation.score is not None
        if self._scoring.objective == "paper":
            seed = derive_seed(self._seed, evaluation.prompt, "interval")
            similarity = cosines(variations, case.images[: self.images])
            low, high = paper_interval(similarity, self._scoring.percentile, seed)
        else:
            axes = (axis for axis in evaluation.axes if axis.usable and not axis.asked)
            counts = (axis.without_set_aside(axis.counts.values()) for axis in axes)
            ends = (counting.variety_interval(c, z_score(evaluation.looks or 1)) for c in counts)
            low, high = map(min, zip(*ends, strict=True))
        evaluation.interval = (min(low, evaluation.score), max(high, evaluation.score))
        evaluation.map = project(variations, case.images)
