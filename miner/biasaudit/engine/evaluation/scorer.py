"""Draws a prompt's images, screens them, counts them on its axes, and scores the counts."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from biasaudit.analysis import counting
from biasaudit.analysis.embeddings.interval import paper_interval
from biasaudit.analysis.embeddings.topic import MIN_TOPIC_Z, topic_z, unrelated_prompts
from biasaudit.analysis.proportions import z_score
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.axes import settle_axes
from biasaudit.engine.evaluation.case import Case, Scores, Screening
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.colours import unlisted_colours
from biasaudit.engine.evaluation.judge import Judge, adopt
from biasaudit.engine.evaluation.people import Presence
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.engine.survey.surveyor import mean_cosine
from biasaudit.models.labellers.zero_shot_labeller import Embed
from biasaudit.models.meter import spending
from biasaudit.spec.audit import Scoring
from biasaudit.store.records.counts import Axis, Check
from biasaudit.store.records.evaluation import Logits, Rejected, Status
from biasaudit.store.stages import STAGES, Stage
from biasaudit_kernels.reference import cosines

_IN_NO_AXIS = "it has no alternative, or its axis repeats another"


def logits_of(prompt: Tensor, unrelated: Tensor, images: Tensor, logit_scale: float) -> Logits:
    """Work out what a comparison needs from embeddings. `prompt` is [1, width]."""
    lead = cosines(prompt, images)[0] - cosines(unrelated, images).mean(0)
    alignment = (logit_scale * lead).cpu().double().round(decimals=3).tolist()
    return Logits(alignment=alignment, spread=round(1 - mean_cosine(images), 5))


class Scorer:
    def __init__(self, sampler: Sampler, embed: Embed, scoring: Scoring) -> None:
        self.judge = Judge(sampler.embedder, embed, scoring)
        self.backend: str | None = None
        self._sampler = sampler
        self._embed = embed
        self._scoring = scoring
        self.by_paper = scoring.objective == "paper"

    def measure(self, cases: list[Case], stage: Stage, images: int, fewest: int) -> list[Case]:
        """Bring each case up to so many images, and return those that could be counted."""
        self._sampler.fill([case.sample for case in cases], images, images <= self._scoring.images)
        with spending("score"):
            countable = [case for case in cases if self._screen(case, stage, fewest)]
        self.count(countable)
        return countable

    def _screen(self, case: Case, stage: Stage, fewest: int) -> bool:
        """Whether its images are enough and on topic, and it has an axis to count them on."""
        if len(case.sample.embeddings) < fewest:
            case.scores = Scores("too-few-images")
            return False
        scale, case.images = self._sampler.embedder.logit_scale, torch.stack(case.sample.embeddings)
        case.presence = Presence(case.images, self._embed, scale)
        prompt = case.embeddings_of([case.prompt])
        unrelated = self._embed(unrelated_prompts(case.prompt))
        # Also if it is off-topic, which is what a comparison's alignment is there to show.
        logits = logits_of(prompt, unrelated, case.images, scale) if STAGES[stage].paired else None
        z = topic_z(cosines(prompt, case.images)[0], cosines(unrelated, case.images))
        nobody = case.reading.names_person and case.presence.mostly_nobody
        case.screening = Screening(z, nobody, logits)
        # Once a baseline has shown the prompt, chance alone must not put it off-topic.
        if z < MIN_TOPIC_Z / (2 if case.candidate.fixed_axes else 1) or nobody:
            case.scores = Scores("off-topic")
            return False
        status: Status = "too-few-variations" if case.needs_score else "surveyed"
        case.scores = Scores(status, paper_score=case.scores.paper_score)
        if case.needs_score and not case.settled:
            self._settle_axes(case)
        return bool(case.axes)

    def _settle_axes(self, case: Case) -> None:
        fixed, case.settled = case.candidate.fixed_axes, True
        if fixed is None:
            people = case.reading.names_person or case.presence.mostly_people
            case.axes = settle_axes(case.reading, case.variations, case.axes, people, case.wanted)
            for axis in () if people or case.candidate.variations or case.truncated else case.axes:
                added = unlisted_colours(case.prompt, axis, case.images, self._embed)
                axis.words, axis.variations = (
                    [*axis.words, *added],
                    [*axis.variations, *added.values()],
                )
                case.variations = [*case.variations, *added.values()]
        else:
            case.axes = [axis.model_copy() for axis in fixed]
            case.checked = {axis.name for axis in fixed}
        if new := [t for axis in case.axes for t in axis.variations if t not in case.texts]:
            case.texts |= dict(zip(new, self._embed(new), strict=True))
        if case.wanted:
            texts = (t for axis in case.axes if not axis.asked for t in axis.variations)
            case.variations = list(dict.fromkeys([*texts, *case.variations]))
        grouped = {text for axis in case.axes for text in axis.variations}
        lone = (text for text in case.variations if text not in grouped)
        case.rejected += [Rejected(text=text, reason=_IN_NO_AXIS) for text in lone]
        for axis in case.axes if fixed is None else ():
            adopt(axis, self.judge.task(case, axis).unchecked)

    @spending("score")
    def count(self, cases: Sequence[Case]) -> None:
        if not cases:
            return
        scores = self.judge.count(cases)
        self.backend = scores.backend
        figures = torch.stack([scores.paper, scores.mean], 1).tolist()
        for case, (ratio, mean) in zip(cases, figures, strict=True):
            # The paper's ratio grows with the images, so those drawn to decide an axis stay out.
            # Unless the mean is positive, it flips or explodes.
            if len(case.images) <= self._scoring.images and not case.carried:
                case.scores = replace(case.scores, paper_score=ratio if mean > 0 else None)
            self.score(case)

    def score(self, case: Case) -> None:
        """Give the prompt the score of its worst axis, or else the paper's score."""
        axes = [axis for axis in case.axes if not axis.asked]
        worst = min((a.score for a in axes if a.usable and a.score is not None), default=None)
        by_paper, status = self.by_paper, case.scores.status
        score = case.scores.paper_score if by_paper else worst
        if score is not None:
            status = "scored"
        elif axes:
            status = "off-topic" if by_paper else "unjudged"
        case.scores = Scores(status, score, worst, case.scores.paper_score)

    def check(self, axes: Sequence[tuple[Case, Axis]], checker: Checker) -> None:
        """Check the judge on these axes, and count again with the corrections that it gets."""
        axes = [(case, axis) for case, axis in axes if axis.name not in case.checked]
        checks = checker.check([self.judge.task(case, axis) for case, axis in axes])
        for (case, axis), check in zip(axes, checks, strict=True):
            case.checked.add(axis.name)
            if check and self._loses_the_person(case, axis, check, checker):
                check = Check(by=check.by, passed=False, examples=check.examples)
            adopt(axis, check)
        self.count(list(dict.fromkeys(case for case, _ in axes)))

    def _loses_the_person(self, case: Case, axis: Axis, check: Check, checker: Checker) -> bool:
        """Whether asking for an alternative drew nobody, which any judge could tell apart."""
        if axis.attribute or check.by != "examples" or not case.reading.names_person:
            return False
        scale = self._sampler.embedder.logit_scale
        samples = checker.examples([e.text for e in check.examples], self._scoring.examples)
        looks = (torch.stack(each.embeddings) for each in samples)
        return any(Presence(each, self._embed, scale).mostly_nobody for each in looks)

    def interval(self, case: Case, score: float, seed: int) -> tuple[float, float]:
        if self.by_paper:
            images = case.images[: self._scoring.images]
            similarity = cosines(case.embeddings_of(case.variations), images)
            seed = derive_seed(seed, case.prompt, "interval")
            percentile, backend = self._scoring.percentile, self._scoring.backend
            low, high = paper_interval(similarity, percentile, seed, backend)
        else:
            axes = (axis for axis in case.axes if axis.usable and not axis.asked)
            counts = (axis.without_set_aside(axis.counts.values()) for axis in axes)
            ends = (counting.variety_interval(c, z_score(case.looks or 1)) for c in counts)
            low, high = map(min, zip(*ends, strict=True))
        return min(low, score), max(high, score)
