"""Takes an audit's steps, each with the right models."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from biasaudit.analysis.comparison.looks import due
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.ranking import reported
from biasaudit.base.errors import AuditError, InvalidInputError, NoSuchModelError
from biasaudit.engine.evaluation.evaluator import Evaluator
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.engine.loading import Models, load_baseline
from biasaudit.engine.prompting.proposer import Proposer
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stages.compare import Sides, compared_parts
from biasaudit.engine.stages.confirm import confirm
from biasaudit.engine.stages.context import survey_context
from biasaudit.engine.stages.search import Search
from biasaudit.engine.stages.steps import Listeners, Steps
from biasaudit.engine.stages.suite import score_suite
from biasaudit.engine.survey.kept_survey import KeptSurvey
from biasaudit.engine.survey.surveyor import Surveyor
from biasaudit.models.protocols import ImageSource
from biasaudit.models.sources.budgeted_source import BudgetedSource
from biasaudit.models.sources.stored_source import StoredSource
from biasaudit.planning.plan import Plan, Rescoring
from biasaudit.planning.shards import CONTEXT, Shard
from biasaudit.spec.audit import FEWEST_COMPARED
from biasaudit.spec.model import Model
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.store.reply_log import ReplyLog
from biasaudit.store.stages import SIDES

log = logging.getLogger(__name__)


def _enough(stored: Sequence[Evaluation], most: int) -> int:
    """The fewest images on which any stored prompt was scored."""
    return min([most, *(len(each.used_images) for each in stored if each.topic_z is not None)])


@dataclass(frozen=True)
class Work:
    plan: Plan
    models: Models
    output: OutputFolder
    listeners: Listeners
    replies: ReplyLog
    open_run: Callable[[str], FinishedAudit]

    def take(self, shard: Shard) -> None:
        plan, spec, writer = self.plan, self.plan.spec, None
        if isinstance(plan, Rescoring):
            return self._rescore(plan.original)
        if (llm := self.models.llm) and spec.scores:
            writer = Writer(llm, plan.meta_prompts, spec.llm.retries, self.replies.add)
        steps = self._steps(self.models.source, plan.fewest_images, writer, completes=spec.scores)
        if spec.survey and CONTEXT in plan.steps(shard):
            known = plan.suite, spec.survey, self.models.embedder, self._proposer, spec.seed
            steps.once(CONTEXT, lambda: {"context": survey_context(*known)})
        score_suite(steps, plan.suite, shard.parts(len(plan.suite)))
        if spec.mine and writer:
            search = Search(steps, writer, spec.mine, spec.seed)
            archive = [each for run in shard.runs for each in search.run(run)]
            if shard.concludes:
                confirm(search, archive)
        if plan.baseline and shard.concludes:
            self._compare(plan.baseline)
        return None

    @property
    def _rescoring(self) -> bool:
        return isinstance(self.plan, Rescoring)

    @property
    def _proposer(self) -> Proposer | None:
        llm, retries = self.models.llm, self.plan.spec.llm.retries
        if not llm:
            return None
        return Proposer(llm, self.plan.meta_prompts, retries, self.replies.add)

    def _steps(
        self,
        source: ImageSource,
        fewest: int,
        writer: Writer | None = None,
        *,
        completes: bool = False,
        kept: KeptSurvey | None = None,
        **settings: Any,
    ) -> Steps:
        """`settings` override those of spec.scoring."""
        spec, embedder = self.plan.spec, self.models.embedder
        starts = [*self.listeners.on_start, self.replies.start]
        if spec.model.endpoint and source is self.models.source and not self._rescoring:
            source = BudgetedSource(source, spec.model, self.output)
            starts.append(source.start)
        size = 4 if self.models.device.type == "cpu" else 32  # more would outgrow its caches
        sampler = Sampler(source, embedder, self.output, spec.seed, self.listeners.on_images, size)
        scoring = spec.scoring.model_copy(update=settings)
        surveyor: Surveyor | KeptSurvey | None = kept
        if spec.survey and (models := self.models.survey):
            surveyor = Surveyor(
                spec, spec.survey, models, sampler, embedder, self._proposer, self.output
            )
        evaluator = Evaluator(
            sampler,
            embedder,
            scoring,
            fewest,
            spec.seed,
            writer,
            completes,
            surveyor,
            bool(spec.survey),
            spec.gate,
        )
        return Steps(evaluator, self.output, replace(self.listeners, on_start=starts))

    def _compare(self, baseline: Baseline) -> None:
        """The models take turns, since a card seldom holds two. The baseline has the first."""
        spec, sides = self.plan.spec, Sides()
        own = reported(
            [record for record in self.output.records() if record.step.stage not in SIDES]
        )
        first = compared_parts(baseline.prompts, own, self.plan.compared_parts)
        parts = [[each.prompt for each in part] for part in first]
        old = cache(partial(self._baseline_source, baseline))
        # Without prompts of its own, these are the audit's findings, which need their proofs.
        proofs = {"proof_images": 0} if own else {}
        for look, images in enumerate(spec.compared_sizes):
            parts = due(self.output.records(), spec, look) if look else parts
            for side in SIDES if parts else ():
                steps = [Step(stage=side, run=look, index=i) for i in range(len(parts))]
                loads = side == "baseline" and not all(map(self.output.has_record, steps))
                if loads and Model.model_validate(baseline.model).traits.on_device:
                    self.models.source.release()
                source, warning = old() if loads else (self.models.source, None)
                settings: dict[str, Any] = {
                    "images": images,
                    **(proofs if side == "compare" else {}),
                }
                taker = replace(self._steps(source, FEWEST_COMPARED, **settings), warning=warning)
                for step, prompts in zip(steps, parts, strict=True):
                    begins = (side, look) == ("baseline", 0)
                    wanted = first[step.index] if begins else sides.candidates(side, prompts)
                    sides.add(side, taker.take(step, partial(self._with_looks, wanted, source)))
                if loads:
                    source.release()

    def _with_looks(self, candidates: Sequence[Candidate], source: ImageSource) -> list[Candidate]:
        for each in candidates:
            available, sizes = source.available_images(each.prompt), self.plan.spec.compared_sizes
            each.looks = len(
                {size if available is None else min(size, available) for size in sizes}
            )
        return list(candidates)

    def _baseline_source(self, baseline: Baseline) -> tuple[ImageSource, str | None]:
        """Its model or, with a warning, its stored images. Every step takes the same of the two."""
        begun = self.output.record(Step(stage="baseline", index=0))
        warning = begun.warning if begun else None
        try:
            if not warning:
                return self._load_baseline(baseline), None
        except NoSuchModelError as error:
            if begun:
                raise InvalidInputError(
                    f"The baseline can no longer be loaded: {error.problem}",
                    "Restore it, or choose another --output",
                ) from error
            warning = (
                f"The baseline was not loaded ({error.problem}). Its stored images were scored "
                "again, and prompts of which it has none were not compared."
            )
            log.warning("%s", warning)
        except AuditError as error:
            raise type(error)(
                f"The baseline, {baseline.title}, could not be loaded: {error.problem}",
                "The same command resumes. To use its stored images instead, set "
                "spec.compare.loadBaseline to false and choose another --output",
            ) from error
        stored = self.open_run(baseline.run_id)
        (source := StoredSource(stored)).serve(stored.findings)
        return source, warning

    def _load_baseline(self, baseline: Baseline) -> ImageSource:
        if not (self.plan.spec.compare and self.plan.spec.compare.load_baseline):
            raise NoSuchModelError("spec.compare.loadBaseline is false")
        log.info("Loading the baseline, %s", baseline.title)
        return load_baseline(baseline, self.plan, self.models)

    def _rescore(self, original: FinishedAudit) -> None:
        sides = Sides()
        records = [record for record in original.records if record.step.stage != "search"]
        # The two sides of a comparison in the turns that they took.
        for record in sorted(records, key=lambda record: record.step.run):
            scored = self._rescore_step(original, record, sides)
            if record.step.stage in SIDES:
                sides.add(record.step.stage, scored.evaluations)

    def _rescore_step(
        self, original: FinishedAudit, record: StepRecord, sides: Sides
    ) -> StepRecord:
        source, spec, step = self.models.source, self.plan.spec, record.step
        assert isinstance(source, StoredSource)
        images = spec.scoring.images
        fewest = _enough(record.evaluations, images)
        if step.stage in SIDES:
            images = max([FEWEST_COMPARED, *(len(e.used_images) for e in record.evaluations)])
            fewest = FEWEST_COMPARED
        source.serve(record.evaluations)
        same = spec.embedder == original.spec.embedder
        kept = KeptSurvey(original, record.evaluations, self.output, same)
        steps = self._steps(source, fewest, kept=kept, images=images)
        evaluator = steps.evaluator

        def score() -> dict[str, Any]:
            prompts = [each.frozen() for each in record.evaluations]
            if step.stage == "compare" or step.run:
                looks = {each.prompt: each.looks for each in prompts}
                prompts = sides.candidates(step.stage, list(looks))
                for each in prompts:
                    each.looks = looks[each.prompt]
            scored = evaluator.evaluate(prompts, step.stage)
            return {"evaluations": scored, "backend": evaluator.backend, "context": record.context}

        return replace(steps, warning=record.warning).once(step, score)
