"""A runner knows the steps of one kind of work, and the models that they need.

`engine/audit.py` does the rest for any runner: the output folder, MLflow, resuming and the result.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasaudit.analysis.comparison.looks import later_steps
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import FolderTakenError
from biasaudit.engine.carrying import from_folder
from biasaudit.engine.loading import Models, load_models, load_python
from biasaudit.engine.redrawing import draws_the_same
from biasaudit.engine.references import BASELINE, baseline_plan, settled
from biasaudit.engine.revisions import is_unchanged
from biasaudit.engine.stage_runner import RunContext, StageRunner
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.plan import Plan
from biasaudit.planning.reference_shares.matching import require_unchanged
from biasaudit.planning.shards import CONTEXT, Shard, whole
from biasaudit.reporting.progress import Progress
from biasaudit.spec.audit import BiasAudit, Spec
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.answers import Answers
from biasaudit.store.records.manifest import SCORE_VERSION, Baseline, Manifest
from biasaudit.store.records.step import Step
from biasaudit.tracking.lookup import AuditLookup

log = logging.getLogger(__name__)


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

    @abstractmethod
    def given_answers(
        self, output: OutputFolder, baseline: Callable[[], FinishedAudit] | None
    ) -> Answers | None:
        """Return what people labelled before it began. `baseline` opens one that has labels."""

    def provenance(self, models: Models) -> dict[str, Any]:
        return models.provenance()

    def settle(self, lookup: AuditLookup, began: Spec | None) -> None:  # noqa: B027
        """Look up what the audit names in MLflow. A pod keeps to what the audit `began` with."""

    def of_baseline(self) -> "AuditRunner | None":
        """Return the audit of the baseline, if that names a model or images and not an audit."""
        return None

    def check_unchanged(self, output: OutputFolder, manifest: Manifest, finished: bool) -> None:  # noqa: B027
        """Raise if something has changed that the model's revision does not show."""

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

    @property
    def images(self) -> FolderIndex | None:
        """The audited folder, if the model is one."""
        return self._plan.folder

    def fresh_manifest(self) -> Manifest:
        audit = self.audit.model_dump(mode="json", exclude_none=True)
        templates = self._plan.meta_prompts.sources
        return Manifest(audit=audit, templates=templates, score_version=SCORE_VERSION)

    def steps(self, output: OutputFolder, baseline: Baseline | None) -> Iterable[Step]:
        yield from self._plan.steps(self.shard, baseline)
        if self.shard.concludes and baseline:
            yield from later_steps(output.records(), self.spec, baseline)

    def progress(self, baseline: Baseline | None) -> Progress:
        cost = self._plan.cost(baseline)
        total = cost.images + cost.compared_images + cost.surveyed_images
        return Progress(self.spec, total, self._plan.surveyed_images)

    def load(self, audit: BiasAudit) -> Models:
        return load_models(replace(self._plan, audit=audit))

    def run(self, context: RunContext) -> None:
        StageRunner(**vars(context), plan=self._plan, shard=self.shard).run()

    def given_answers(
        self, output: OutputFolder, baseline: Callable[[], FinishedAudit] | None
    ) -> Answers | None:
        if not (self.spec.model.folder and (labels := self.spec.model.folder.labels)):
            return None
        path_of = (
            traffic.path_of if (traffic := self._plan.traffic) and self.spec.is_private else None
        )
        return from_folder(Path(labels), output, baseline() if baseline else None, path_of)

    def settle(self, lookup: AuditLookup, began: Spec | None) -> None:
        self._plan = settled(self._plan, lookup, began)
        self.audit, self.spec = self._plan.audit, self._plan.spec

    def of_baseline(self) -> "AuditRunner | None":
        return AuditRunner(plan) if (plan := baseline_plan(self._plan)) else None

    def check_unchanged(self, output: OutputFolder, manifest: Manifest, finished: bool) -> None:
        compare, model, remedy = self.spec.compare, self.spec.model, "Choose another --output"
        if compare and compare.is_path and (old := manifest.baseline):
            now = FolderIndex(Path(compare.baseline), field=BASELINE, is_pooled=self.spec.is_pooled)
            if now.revision != old.revision:
                raise FolderTakenError(f"{BASELINE}: the images in {now.root} have changed", remedy)
        if not model.python:
            return
        source, began_with = load_python(model, self._plan), manifest.provenance["models"]["model"]
        same = began_with["revision"].startswith(source.provenance["revision"])
        if (same := same and draws_the_same(source, output)) is None:
            unsure = "The model does not keep to its seed, so nothing shows that it drew"
            if finished or not model.python.function:
                raise FolderTakenError(f"{unsure} the images in {output.path}", remedy)
            log.warning("%s the earlier images. If it has changed, choose another --output", unsure)
        elif not same:
            raise FolderTakenError(
                f"The model has changed since it drew into {output.path}", remedy
            )

    def has_revision(self, revision: str, pinned: bool) -> bool:
        return is_unchanged(self._plan, revision, pinned)

    def check_stored(self, output: OutputFolder) -> None:
        if self.spec.survey and (earlier := output.record(CONTEXT)) and earlier.context:
            require_unchanged(earlier.context.baselines, self.spec.survey)

    def check_new(self, models: Models, lookup: AuditLookup) -> None:
        lookup.require_own_label(self.spec, models.source.provenance["revision"])
