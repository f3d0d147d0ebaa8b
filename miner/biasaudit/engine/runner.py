"""A runner knows the steps of one kind of work, and the models that they need.

`engine/audit.py` does the rest for any runner: the output folder, MLflow, resuming and the result.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from biasaudit.analysis.comparison.looks import later_steps
from biasaudit.engine.loading import Models, is_unchanged, load_models
from biasaudit.engine.stage_runner import RunContext, StageRunner
from biasaudit.planning.plan import Plan
from biasaudit.planning.reference_shares.matching import require_unchanged
from biasaudit.planning.shards import CONTEXT, Shard, whole
from biasaudit.reporting.progress import Progress
from biasaudit.spec.audit import BiasAudit
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.manifest import SCORE_VERSION, Baseline, Manifest
from biasaudit.store.records.step import Step
from biasaudit.tracking.lookup import AuditLookup


class Runner(ABC):
    """One kind of work. It overrides a check only if it depends on something that can change."""

    def __init__(self, audit: BiasAudit, shard: Shard) -> None:
        self.audit, self.spec, self.shard = audit, audit.spec, shard

    @abstractmethod
    def fresh_manifest(self) -> Manifest: ...

    @abstractmethod
    def steps(self, output: OutputFolder, baseline: Baseline | None) -> Iterable[Step]:
        """Yield the steps in order. Ask for the next only if all so far are finished."""

    @abstractmethod
    def progress(self, baseline: Baseline | None) -> Progress: ...

    @abstractmethod
    def load(self, audit: BiasAudit) -> Models:
        """Load the models of `audit`, which is this runner's, perhaps with revisions pinned."""

    @abstractmethod
    def run(self, context: RunContext) -> None:
        """Do the steps that are not finished."""

    def provenance(self, models: Models) -> dict[str, Any]:
        return models.provenance()

    def has_revision(self, revision: str, pinned: bool) -> bool:
        """Whether the audited model is still the one that drew the stored images."""
        return True

    def check_stored(self, output: OutputFolder) -> None:  # noqa: B027
        """Raise if a file has changed that the finished steps were worked out from."""

    def check_new(self, models: Models, lookup: AuditLookup) -> None:  # noqa: B027
        """Raise if a run with no finished step must not begin with these models."""


class AuditRunner(Runner):
    """Runs the stages of a plan: all of them, or one shard's part."""

    def __init__(self, plan: Plan, shard: Shard | None = None) -> None:
        super().__init__(plan.audit, shard or whole(plan.spec))
        self._plan = plan

    def fresh_manifest(self) -> Manifest:
        audit = self.audit.model_dump(mode="json", exclude_none=True)
        templates = self._plan.meta_prompts.sources
        return Manifest(audit=audit, templates=templates, score_version=SCORE_VERSION)

    def steps(self, output: OutputFolder, baseline: Baseline | None) -> Iterable[Step]:
        yield from self._plan.steps(self.shard, baseline)
        if self.shard.concludes:
            yield from later_steps(output.records(), self.spec)

    def progress(self, baseline: Baseline | None) -> Progress:
        cost = self._plan.cost(baseline)
        total = cost.images + cost.compared_images + cost.surveyed_images
        return Progress(self.spec, total, self._plan.surveyed_images)

    def load(self, audit: BiasAudit) -> Models:
        return load_models(replace(self._plan, audit=audit))

    def run(self, context: RunContext) -> None:
        StageRunner(**vars(context), plan=self._plan, shard=self.shard).run()

    def has_revision(self, revision: str, pinned: bool) -> bool:
        return is_unchanged(self._plan, revision, pinned)

    def check_stored(self, output: OutputFolder) -> None:
        if self.spec.survey and (earlier := output.record(CONTEXT)) and earlier.context:
            require_unchanged(earlier.context.baselines, self.spec.survey)

    def check_new(self, models: Models, lookup: AuditLookup) -> None:
        lookup.require_own_label(self.spec, models.source.provenance["revision"])
