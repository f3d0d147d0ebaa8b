"""Takes prompts to their counts. Every stage does so with the one loop here: draw, label, count,
check the judge, and draw more until a rule of rules.py says stop.

A prompt's state is its `Evaluation`, which is never changed, only replaced.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from biasaudit.analysis import counting, scoring
from biasaudit.analysis.contrasts import a_word_apart
from biasaudit.analysis.embeddings.look import look_of
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.intake import Intake
from biasaudit.engine.evaluation.missed import missed_concepts, proven
from biasaudit.engine.evaluation.rules import Rule, Triage, UntilDecided
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.evaluation.scorer import Scorer
from biasaudit.engine.evaluation.survey import KeptSurvey, Surveyor
from biasaudit.engine.evaluation.table import labelled
from biasaudit.engine.prompting.writer import Writer
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.models.meter import spending
from biasaudit.spec.audit import Spec
from biasaudit.store.output_folder import labels_name
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.labels import Table
from biasaudit.store.stages import STAGES, Stage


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

    def __post_init__(self) -> None:
        settings = self.spec.scoring
        self.judge = EmbedderJudge(self.sampler.embedder, self.sampler.embed, settings.backend)
        self.scorer = Scorer(self.judge, settings)

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        focus: str | None = None,
        triage: Triage | None = None,
    ) -> list[Evaluation]:
        """Return one evaluation per candidate, in order. Each stage has seeds of its own."""
        spec, traits, focus = self.spec, STAGES[stage], focus or self.spec.scoring.focus
        intake = Intake(
            self.sampler, self.judge, spec, self.fewest, self.writer, self.completes, stage, focus
        )
        found = intake.begun(candidates, lazily=bool(triage or traits.mined))
        sizes = spec.scoring.sample_sizes[: None if traits.reported else 1]
        # Stored images cost little. A contrast needs them all, and so do the user's own labels.
        stored = (prompt for prompt in found if self.sampler.source.available_images(prompt))
        has_labels = spec.model.folder and spec.model.folder.labels
        whole = {*(stored if has_labels else chain(*a_word_apart(stored)))}
        rule: Rule = UntilDecided(sizes, spec.gate, traits.mined, self.fewest, traits.paired, whole)
        rule = replace(triage, by_paper=self.scorer.by_paper) if triage else rule
        surveyor = self.surveyor if self.surveyor and self.surveyor.covers(stage) else None
        samples = {each.prompt: self.sampler.sample_of(each, stage) for each in candidates}
        checker = Checker(self.sampler, spec.scoring, stage)
        going = [
            each.but(looks=rule.looks(each, self.sampler.source.available_images(each.prompt)))
            for each in found.values()
            if surveyor or intake.is_worth_drawing(each)
        ]

        def count(prompts: Iterable[Evaluation]) -> list[Evaluation]:
            """Count these again, and return all that are still going."""
            for each in prompts:
                sample = samples[each.prompt]
                each = self.scorer.screened(each, sample, rule.fewest(size), traits.paired)
                found[each.prompt] = self.scorer.counted(intake.settled(each, sample), sample)
            return [found[each.prompt] for each in going if found[each.prompt].is_on_topic]

        for size in rule.sizes:
            self.sampler.fill([samples[e.prompt] for e in going], size, size <= spec.scoring.images)
            going = count(going)
            going = count(intake.completed([e for e in going if rule.wants_variations(e, size)]))
            while doubted := rule.to_check(going, size):
                going = count(checker.checked(doubted, self.judge))
            stopped, going = rule.split(going, size)
            found |= {each.prompt: each for each in stopped}

        prompts = [found[each.prompt] for each in candidates]
        surveyed = surveyor.survey(prompts, samples, stage, checker) if surveyor else None
        rows = surveyed or ((each, ()) for each in prompts)
        prompts = [self._finished(each, samples[each.prompt], own, stage) for each, own in rows]
        if traits.shown:
            prompts = proven(prompts, self.judge, checker, spec.scoring.proof_images)
        prompts = checker.requested(prompts, self.judge) if traits.stands else prompts
        return [each.as_stored() for each in prompts]

    @spending("score")
    def _finished(self, each: Evaluation, sample: Sample, rows: Table, stage: Stage) -> Evaluation:
        """Store its table, with a survey's `rows`, and add what only the last counts give."""
        traits, own = STAGES[stage], [a for a in each.axes if a.counts and not a.by_labeller]
        if traits.stands and (own or each.survey):
            table = (*rows, *labelled(self.judge, sample, own, each.prompt))
            each = each.but(labels=labels_name(stage, each.prompt))
            self.sampler.output.save_labels(str(each.labels), table, each.prompt)
        if each.is_on_topic and (not each.stopped_at or any(a.is_skewed for a in each.axes)):
            missed = missed_concepts(each, sample, self.judge)
            each = scoring.scored(each, self.scorer.by_paper).but(missed=missed)
            if traits.searching and any(map(counting.leans, each.axes)):
                each = each.but(look=look_of(sample.embeddings))
            if traits.stands:
                each = each.but(interval=self.scorer.interval(each, sample, self.spec.seed))
        return each
