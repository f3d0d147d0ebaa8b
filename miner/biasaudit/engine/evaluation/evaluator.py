"""Takes prompts to their counts. Every stage does so with the one loop here: draw, label, count,
check the judge, and draw more until a rule of rules.py says stop.

A prompt's state is its `Evaluation`, which is never changed, only replaced.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch

from biasaudit.analysis import counting
from biasaudit.analysis.embeddings.interval import paper_interval
from biasaudit.analysis.embeddings.look import look_of, mean_cosine
from biasaudit.analysis.embeddings.topic import topic_z, unrelated_prompts
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.ranking import direction, model_defaults
from biasaudit.analysis.sifting import Test, sifted
from biasaudit.analysis.thresholds import MIN_TOPIC_Z
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.checker import Checker, Doubted
from biasaudit.engine.evaluation.intake import Intake
from biasaudit.engine.evaluation.kinds import Kinds
from biasaudit.engine.evaluation.missed import missed_concepts, proven
from biasaudit.engine.evaluation.rules import Triage, UntilDecided
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.evaluation.survey import KeptSurvey, Surveyor
from biasaudit.engine.evaluation.table import counted, labelled
from biasaudit.engine.prompting.writer import Writer
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.models.meter import spending
from biasaudit.spec.audit import Spec
from biasaudit.store.output_folder import labels_name
from biasaudit.store.records.counts import Axis, Interval
from biasaudit.store.records.evaluation import Candidate, Evaluation, Logits
from biasaudit.store.records.labels import Table
from biasaudit.store.stages import STAGES, Stage
from biasaudit_kernels import gap_scores
from biasaudit_kernels.reference import cosines

_MANY_PROMPTS = 4  # which then pass their checks on to each other
_PARTS_OF_SEARCH = 3  # so that a finding still stands if the share of leads that hold falls by that


def _findings(prompts: Sequence[Evaluation]) -> Doubted:
    """Return the skews that will be reported. A default of the model is reported once."""
    defaults, found = model_defaults(prompts), dict[object, tuple[Evaluation, Axis]]()
    for each, kept in zip(prompts, sifted(prompts), strict=True):
        names = {axis.name for axis in kept.counted_axes if axis.is_one_sided and axis.verified}
        for axis in (axis for axis in each.axes if axis.name in names):
            way = direction(axis)
            found.setdefault(way if way in defaults else (each.prompt, way), (each, axis))
    return [*found.values()]


def _without_unchecked(each: Evaluation) -> Evaluation:
    """Most skews on the LLM's axes are due to their wording, so only a checked one is told."""
    untold = [axis for axis in each.axes if axis.suggested and axis.is_skewed and not axis.tried]
    return each.but(axes=[a.but(finding="minor") if a in untold else a for a in each.axes])


@dataclass(eq=False)
class Evaluator:
    """Evaluates prompts, first on `scoring.images` images, or on `fewest` if there are no more."""

    sampler: Sampler
    spec: Spec
    fewest: int
    writer: Writer | None = None
    completes: bool = False
    """Whether a prompt with no variations gets axes: the built-in ones, and the LLM's."""
    surveyor: Surveyor | KeptSurvey | None = None
    parts: int = 1
    """Those of its suite."""
    backend: str | None = None
    """The one that last computed a score."""

    def __post_init__(self) -> None:
        settings = self.spec.scoring
        self.judge = EmbedderJudge(self.sampler.embedder, self.sampler.embed, settings.backend)
        self._by_paper = settings.objective == "paper"

    def _until_decided(
        self, stage: Stage, prompts: int, is_stored: bool, earlier: Sequence[Test]
    ) -> UntilDecided:
        spec, traits = self.spec, STAGES[stage]
        sizes = spec.sample_sizes(traits.mined)[: None if traits.reported else 1]
        return UntilDecided(
            sorted({min(spec.scoring.images, sizes[-1]), sizes[-1]}) if is_stored else sizes,
            spec.gate,
            traits.mined,
            self.fewest,
            traits.paired,
            is_stored,
            _PARTS_OF_SEARCH if traits.mined else self.parts,
            offered_checks=3 if is_stored or prompts < _MANY_PROMPTS else 1,
            patience=spec.patience,
            earlier=earlier,
        )

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        focus: str | None = None,
        triage: Triage | None = None,
        kinds: Kinds | None = None,
        earlier: Sequence[Test] = (),
    ) -> list[Evaluation]:
        """Evaluate them in order, as far as a budget goes. Each stage has seeds of its own."""
        spec, traits, focus = self.spec, STAGES[stage], focus or self.spec.scoring.focus
        intake = Intake(
            self.sampler, self.judge, spec, self.fewest, self.writer, self.completes, stage, focus
        )
        found = intake.begun(candidates, lazily=bool(triage or traits.mined))
        available = (self.sampler.source.available_images(each.prompt) for each in candidates)
        is_stored = not triage and any(count is not None for count in available)
        rule = triage or self._until_decided(stage, len(candidates), is_stored, earlier)
        surveyor = self.surveyor if self.surveyor and self.surveyor.covers(stage) else None
        samples = {each.prompt: self.sampler.sample_of(each, stage) for each in candidates}
        checker = Checker(self.sampler, spec.scoring, stage, kinds or Kinds())
        going = [each for each in found.values() if surveyor or intake.is_worth_drawing(each)]
        looks = 1 if is_stored else len(rule.sizes)  # a comparison or an earlier audit has its own
        going = [each.but(looks=each.looks or looks) for each in going]

        def count(prompts: Iterable[Evaluation]) -> list[Evaluation]:
            """Count these again, and return all that are still going."""
            for each in prompts:
                sample, is_early = samples[each.prompt], bool(triage) and size < rule.sizes[-1]
                each = self._screened(each, sample, fewest, traits.paired)
                each = self._counted(intake.settled(each, sample), sample, is_early)
                found[each.prompt] = each
            return [found[each.prompt] for each in going if found[each.prompt].is_on_topic]

        for size, following in pairwise([*rule.sizes, 0]):
            fewest = size if triage else min(self.fewest, size)
            self.sampler.fill([samples[e.prompt] for e in going], size, size <= spec.planned_images)
            if self.sampler.allowance.images < 1:  # the budget is short, and not the model
                short = {p for p, own in samples.items() if len(own.shots) < fewest}
                going = [each for each in going if each.prompt not in short]
                found = {p: each for p, each in found.items() if each.images or p not in short}
            going = count(going)
            going = count(intake.completed([e for e in going if rule.wants_variations(e, size)]))
            while doubted := rule.to_check(going := count(checker.informed(going)), size):
                going = count(checker.checked(doubted, self.judge))
            stopped, going = rule.split(going, size)
            paid = self.sampler.allowance.covered([max(following - size, 0)] * len(going))
            stopped += [each.but(stopped_at=size) if triage else each for each in going[paid:]]
            found, going = found | {each.prompt: each for each in stopped}, going[:paid]

        if traits.shown:
            for each in checker.countered(_findings([*found.values()]), self.judge):
                found[each.prompt] = self._counted(each, samples[each.prompt])
        prompts = [*map(_without_unchecked, found.values())]
        surveyed = surveyor.survey(prompts, samples, stage, checker) if surveyor else None
        rows = surveyed or ((each, ()) for each in prompts)
        prompts = [self._finished(each, samples[each.prompt], own, stage) for each, own in rows]
        if traits.shown:
            prompts = proven(prompts, _findings(prompts), self.judge, checker)
        prompts = checker.requested(prompts, self.judge) if traits.stands else prompts
        return [each.as_stored() for each in prompts]

    @spending("score")
    def _screened(self, each: Evaluation, sample: Sample, fewest: int, paired: bool) -> Evaluation:
        """Say whether its images are enough and on topic."""
        each = each.but(images=[*sample.images], score=None, calibrated_score=None)
        if len(sample.shots) < fewest:
            return each.but(status="too-few-images", paper_score=None)
        images, embed = sample.embeddings, self.judge.embed
        own = cosines(embed([each.prompt]), images)[0]
        unrelated = cosines(embed(unrelated_prompts(each.prompt)), images)
        nobody = read(each.prompt).names_person and sample.shows_nobody
        each = each.but(topic_z=(z := topic_z(own, unrelated)), subject_missing=nobody)
        if paired:  # also if off-topic, which its alignment is there to show
            lead = (self.judge.embedder.logit_scale * (own - unrelated.mean(0))).cpu().double()
            alignment, spread = lead.round(decimals=3).tolist(), round(1 - mean_cosine(images), 5)
            each = each.but(logits=Logits(alignment=alignment, spread=spread))
        # Once a baseline has shown the prompt, chance alone must not put it off-topic.
        if z < MIN_TOPIC_Z / (2 if each.fixed_axes else 1) or nobody:
            return each.but(status="off-topic", paper_score=None)
        return each.but(status="too-few-variations")  # until it has a score

    @spending("score")
    def _counted(self, each: Evaluation, sample: Sample, is_early: bool = False) -> Evaluation:
        """Count the axes that no survey takes over, and give the prompt its scores.

        An early count of a search spares the embedder the texts of the paper's score.
        """
        if not (each.is_on_topic and each.axes):
            return each
        own = [axis for axis in each.axes if not axis.by_labeller]
        axes = counted(each, own, labelled(self.judge, sample, own, each.prompt))
        each = each.but(axes=[*axes, *(axis for axis in each.axes if axis.by_labeller)])
        # The paper's ratio grows with the images, so those drawn to decide an axis stay out.
        if each.variations and not each.carried and (self._by_paper or not is_early):
            scoring, texts = self.spec.scoring, self.judge.embed(each.variations)[None]
            images = sample.embeddings[None, : scoring.images]
            scores = gap_scores(
                texts, images, percentile=scoring.percentile, backend=scoring.backend
            )
            ratio, mean = torch.cat([scores.paper, scores.mean]).tolist()
            self.backend = scores.backend
            each = each.but(paper_score=ratio if mean > 0 else None)  # else it flips or explodes
        return counting.scored(each, self._by_paper)

    @spending("score")
    def _finished(self, each: Evaluation, sample: Sample, rows: Table, stage: Stage) -> Evaluation:
        """Store its table, with a survey's `rows`, and add what only the last counts give."""
        traits, own = STAGES[stage], [a for a in each.axes if a.counts and not a.by_labeller]
        if traits.stands and (own or each.survey):
            table = (*rows, *labelled(self.judge, sample, own, each.prompt))
            each = each.but(labels=labels_name(stage, each.prompt))
            self.sampler.output.save_labels(str(each.labels), table, each.prompt)
        if each.is_on_topic and (not each.stopped_at or any(map(counting.is_hinted, each.axes))):
            missed = missed_concepts(each, sample, self.judge)
            each = counting.scored(each, self._by_paper).but(missed=missed)
            if traits.searching and any(map(counting.looks_mild, each.axes)):
                each = each.but(look=look_of(sample.embeddings))
            if traits.stands:
                each = each.but(interval=self._interval(each, sample))
        return each

    def _interval(self, each: Evaluation, sample: Sample) -> Interval | None:
        if each.score is None or not self._by_paper:
            return counting.score_interval(each)
        scoring, seed = self.spec.scoring, derive_seed(self.spec.seed, each.prompt, "interval")
        similarity = cosines(self.judge.embed(each.variations), sample.embeddings[: scoring.images])
        low, high = paper_interval(similarity, scoring.percentile, seed, scoring.backend)
        return min(low, each.score), max(high, each.score)
