"""Gives each of an audit's stages the models that it needs."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import AuditError, InvalidInputError, NoSuchModelError
from biasaudit.engine.evaluation.evaluator import Evaluator
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.engine.evaluation.survey import Surveyor
from biasaudit.engine.loading import Models, load_baseline
from biasaudit.engine.prompting.proposer import Proposer
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stages.steps import Listeners, Steps
from biasaudit.models.protocols import ImageSource
from biasaudit.models.sources.budgeted_source import BudgetedSource
from biasaudit.models.sources.folder_source import FolderSource
from biasaudit.models.sources.stored_source import StoredSource
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.plan import Plan
from biasaudit.planning.shards import Shard, whole
from biasaudit.spec.audit import Spec
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import Step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunContext:
    """What any runner works with once its models are loaded."""

    models: Models
    output: OutputFolder
    listeners: Listeners
    baseline: Baseline | None
    open_run: Callable[[str], FinishedAudit]

    def sampler(self, source: ImageSource, spec: Spec) -> Sampler:
        size = 4 if self.models.device.type == "cpu" else 32  # more would outgrow a CPU's caches
        embedder, on_images = self.models.embedder, self.listeners.on_images
        finding = self.models.detector, spec.survey
        return Sampler(source, embedder, self.output, spec.seed, on_images, size, *finding)


@dataclass(frozen=True)
class StageRunner(RunContext):
    plan: Plan
    shard: Shard

    @cached_property
    def writer(self) -> Writer | None:
        plan, llm = self.plan, self.models.llm
        if not (llm and plan.spec.scores):
            return None
        return Writer(llm, plan.meta_prompts, plan.spec.llm.retries, self.listeners.on_reply)

    @cached_property
    def proposer(self) -> Proposer | None:
        plan, llm = self.plan, self.models.llm
        if not llm:
            return None
        return Proposer(llm, plan.meta_prompts, plan.spec.llm.retries, self.listeners.on_reply)

    @cached_property
    def steps(self) -> Steps:
        """Evaluates prompts on the audited model, with the audit's own settings."""
        plan, source = self.plan, self.models.source
        return self.steps_on(source, plan.fewest_images, {}, self.writer, plan.spec.scores)

    def steps_on(
        self,
        source: ImageSource,
        fewest: int,
        settings: dict[str, Any],
        writer: Writer | None = None,
        completes: bool = False,
    ) -> Steps:
        """Evaluate prompts on any source, with `settings` in place of those of spec.scoring."""
        spec, models, output, listeners = self.plan.spec, self.models, self.output, self.listeners
        if spec.model.endpoint and source is models.source:
            source = BudgetedSource(source, spec.model, output, self.shard.one_of)
            listeners = replace(listeners, on_start=[*listeners.on_start, source.start])
        sampler, surveyor = self.sampler(source, spec), None
        if spec.survey and models.labeller:
            own = models.labeller, models.diversity, self.proposer
            surveyor = Surveyor(spec, spec.survey, sampler, *own)
        scored = spec.with_scoring(**settings)
        parts = max(len(whole(spec).parts(len(self.plan.suite))), 1)
        evaluator = Evaluator(sampler, scored, fewest, writer, completes, surveyor, parts)
        return Steps(evaluator, output, listeners)

    def baseline_source(self, baseline: Baseline) -> tuple[ImageSource, str | None]:
        """Return the baseline's model, or its stored images and a warning. All steps agree."""
        begun = self.output.record(Step(stage="baseline", index=0))
        warning = begun.warning if begun else None
        try:
            if not warning:
                if not (self.plan.spec.compare and self.plan.spec.compare.load_baseline):
                    raise NoSuchModelError("spec.compare.loadBaseline is false")
                log.info("Loading the baseline, %s", baseline.title)
                return load_baseline(baseline, self.plan, self.models), None
        except NoSuchModelError as error:
            if begun:
                raise InvalidInputError(
                    f"The baseline can no longer be loaded: {error.problem}",
                    "Restore it, or choose another --output",
                ) from error
            warning = (
                "The baseline was not loaded. Its stored images were scored again, and prompts of "
                "which it has none were not compared."
            )
            log.warning("%s. %s", error.problem, warning)  # the cause may name a path
        except AuditError as error:
            raise type(error)(
                f"The baseline, {baseline.title}, could not be loaded: {error.problem}",
                "The same command resumes. To use its stored images instead, set "
                "spec.compare.loadBaseline to false and choose another --output",
            ) from error
        stored = self.open_run(baseline.run_id)
        (source := StoredSource(stored)).serve(stored.counted)
        return source, warning

    def baseline_folder(self, baseline: Baseline) -> FolderIndex:
        """Raise NoSuchModelError unless its images are as they were audited."""
        source = load_baseline(baseline, self.plan, self.models)
        assert isinstance(source, FolderSource)
        return source.index
