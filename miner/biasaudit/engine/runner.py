"""A runner knows the steps of one kind of work, and the models that they need.

`engine/audit.py` does the rest for any runner: the output folder, MLflow, resuming and the result.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from biasaudit.analysis.comparison.looks import later_steps
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import FolderTakenError
from biasaudit.engine.carrying import from_folder
from biasaudit.engine.loading import Models, load_models, load_python
from biasaudit.engine.redrawing import draws_the_same
from biasaudit.engine.references import BASELINE, settled
from biasaudit.engine.revisions import is_unchanged
from biasaudit.engine.stage_runner import RunContext, StageRunner
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.plan import Plan
from biasaudit.planning.reference_shares.matching import require_unchanged
from biasaudit.planning.shards import CONTEXT, Shard, whole
from biasaudit.reporting.progress import Progress
from biasaudit.spec.audit import BiasAudit
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.answers import Answers
from biasaudit.store.records.manifest import SCORE_VERSION, Baseline, Manifest, audit_of, field_of
from biasaudit.store.records.step import Step
from biasaudit.store.stages import STAGES
from biasaudit.tracking.lookup import AuditLookup

log = logging.getLogger(__name__)
_ANEW = "Choose another --output"


class Runner(ABC):
    """One kind of work. It overrides the last two only if it names something that can change."""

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

    def settle(self, lookup: AuditLookup, began: Manifest | None) -> None:  # noqa: B027
        """Look up what the audit names in MLflow. A pod keeps to what the audit `began` with."""

    def check_unchanged(  # noqa: B027
        self, output: OutputFolder, manifest: Manifest, finished: bool, is_shared: bool
    ) -> None:
        """Raise if what the stored steps came from has changed. Pods' runs are shared."""


def changed_model(role: str, began_with: dict[str, Any]) -> FolderTakenError:
    return FolderTakenError(
        f"{field_of(role)}: {began_with['id']} has changed since the audit began, when it was "
        f"{began_with['revision']}",
        "Choose another --output to audit it as it is now, or restore it",
    )


class AuditRunner(Runner):
    """Runs the stages of a plan: all of them, or one shard's part."""

    def __init__(self, plan: Plan, shard: Shard | None = None) -> None:
        super().__init__(plan.audit, shard or whole(plan.spec))
        self.plan = plan

    def fresh_manifest(self) -> Manifest:
        audit = self.audit.model_dump(mode="json", exclude_none=True)
        templates = self.plan.meta_prompts.sources
        return Manifest(audit=audit, templates=templates, score_version=SCORE_VERSION)

    def steps(self, output: OutputFolder, baseline: Baseline | None) -> Iterable[Step]:
        yield from self.plan.steps(self.shard, baseline)
        if self.shard.concludes and baseline:
            yield from later_steps(output.records(), self.spec, baseline)

    def progress(self, baseline: Baseline | None) -> Progress:
        cost = self.plan.cost(baseline)
        total = cost.images + cost.compared_images + cost.surveyed_images
        return Progress(self.spec, total, self.plan.surveyed_images)

    def load(self, audit: BiasAudit) -> Models:
        return load_models(replace(self.plan, audit=audit))

    def run(self, context: RunContext) -> None:
        """Call `run` in each stage's module, which does nothing if it has no steps."""
        stages = StageRunner(**vars(context), plan=self.plan, shard=self.shard)
        for stage in (stage for stage, traits in STAGES.items() if not traits.other_model):
            import_module(f"biasaudit.engine.stages.{stage}").run(stages)

    def given_answers(
        self, output: OutputFolder, baseline: Callable[[], FinishedAudit] | None
    ) -> Answers | None:
        if not (self.spec.model.folder and (labels := self.spec.model.folder.labels)):
            return None
        path_of = self.plan.traffic.path_of if self.plan.traffic and self.spec.is_private else None
        return from_folder(Path(labels), output, baseline() if baseline else None, path_of)

    def settle(self, lookup: AuditLookup, began: Manifest | None) -> None:
        self.plan = settled(self.plan, lookup, audit_of(began).spec if began else None)
        self.audit, self.spec = self.plan.audit, self.plan.spec

    def check_unchanged(
        self, output: OutputFolder, manifest: Manifest, finished: bool, is_shared: bool
    ) -> None:
        spec, began_with = self.spec, manifest.provenance["models"]["model"]
        # A verdict is on the model as it is now. In a cluster, all pods keep to the first one's.
        pinned = is_shared or not (finished or spec.is_gated)
        if not is_unchanged(self.plan, began_with["revision"], pinned):
            raise changed_model("model", began_with)
        if spec.survey and not finished and (earlier := output.record(CONTEXT)) and earlier.context:
            require_unchanged(earlier.context.baselines, spec.survey)
        if is_shared:
            return
        if spec.compare and spec.compare.is_path and manifest.baseline:
            now = FolderIndex(Path(spec.compare.baseline), field=BASELINE, is_pooled=spec.is_pooled)
            if now.revision != manifest.baseline.revision:
                raise FolderTakenError(f"{BASELINE}: the images in {now.root} have changed", _ANEW)
        if not spec.model.python:
            return
        source = load_python(spec.model, self.plan)
        same = began_with["revision"].startswith(source.provenance["revision"])
        if (same := same and draws_the_same(source, output)) is None:
            unsure = "The model does not keep to its seed, so nothing shows that it drew"
            if finished or not spec.model.python.function:
                raise FolderTakenError(f"{unsure} the images in {output.path}", _ANEW)
            log.warning("%s the earlier images. If it has changed, choose another --output", unsure)
        elif not same:
            raise FolderTakenError(f"The model has changed since it drew into {output.path}", _ANEW)
