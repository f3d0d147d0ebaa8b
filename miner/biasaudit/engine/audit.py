"""Runs an audit from its plan to its result, or takes it up where it stopped."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

from biasaudit.analysis.comparison.looks import later_steps
from biasaudit.analysis.comparison.verdict import compare
from biasaudit.analysis.conclusion import build_result, usage_by_stage
from biasaudit.analysis.gate import decide, outdated
from biasaudit.analysis.waivers import Waivers
from biasaudit.base.errors import AuditError, GpuMemoryError, InvalidInputError, TrackingError
from biasaudit.engine.loading import (
    Models,
    is_unchanged,
    load_models,
    pin_revisions,
)
from biasaudit.engine.progress import Progress
from biasaudit.engine.stage_runner import Work
from biasaudit.engine.stages.steps import Listeners
from biasaudit.models.device import free_memory, is_out_of_memory
from biasaudit.models.meter import Meter, metering
from biasaudit.planning.plan import Plan, Rescoring
from biasaudit.planning.reference_shares.matching import require_unchanged
from biasaudit.planning.shards import CONTEXT, Shard, whole
from biasaudit.reporting.junit import junit
from biasaudit.reporting.markdown import summary_page
from biasaudit.reporting.progress import ProgressBar, cost_text
from biasaudit.reporting.report import Report
from biasaudit.reporting.survey_plots import plots
from biasaudit.spec.audit import Spec
from biasaudit.store.output_folder import (
    COST,
    JUNIT,
    MANIFEST,
    RECOVERY,
    REPORT,
    RESULT,
    SUMMARY,
    OutputFolder,
    field_of,
    manifest_differences,
)
from biasaudit.store.records.cost import CostReport, Usage, summed
from biasaudit.store.records.gate import Comparison, GateResult
from biasaudit.store.records.manifest import SCORE_VERSION, Manifest, Recovery
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.store.reply_log import ReplyLog
from biasaudit.tracking.address import Address
from biasaudit.tracking.links import Links
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.restore import disown, own_run, recover, resume_tags
from biasaudit.tracking.run import TrackedRun
from biasaudit.tracking.uploader import Uploader

log = logging.getLogger(__name__)


class _OutdatedError(AuditError):
    """The run that was recovered from MLflow is one of other weights. The folder is empty again."""


def run_audit(plan: Plan, folder: Path, address: Address) -> tuple[Result, Links]:
    run, output, hosted = None, OutputFolder(folder), plan.spec.model.is_hosted
    earlier = output.result() if hosted and (folder / MANIFEST).exists() else None
    while not run:
        try:
            run = run_shard(plan, whole(plan.spec), folder, address)
        except _OutdatedError as error:
            log.warning("%s", error)
        if not run:
            free_memory()
    result = output.result()
    assert result
    # Its first upload may have been all that was left. A run that was lost had given its answer.
    repeats = run.finished or (earlier and earlier.complete and earlier.run_id != run.id)
    if hosted and repeats and result.gate and result.gate.verdict == "pass":
        result.gate = outdated(result.gate, plan.spec.gate)
        _write_for_ci(output, result, plan.spec)
    return result, run.links(result)


def run_shard(
    plan: Plan,
    shard: Shard,
    folder: Path,
    address: Address,
    run_id: str | None = None,
    linger: float = 3,
) -> TrackedRun:
    """Logs to `run_id`, or else to the folder's own run.

    After an interruption, finished steps have `linger` seconds to reach MLflow.
    """
    replies = ReplyLog(output := OutputFolder(folder))
    with (
        _resource_errors(),
        output.claimed(fresh_manifest(plan)) as manifest,
        AuditLookup(address) as lookup,
    ):
        stored = output.result()
        if not (run_id or manifest.run_id or stored):
            manifest = recover(address, output, manifest)
        finished = bool(stored and stored.complete)
        # A verdict is on the model as it is now. In a cluster, all pods keep to the first one's.
        pinned = bool(run_id) or not (finished or plan.spec.is_gated)
        _require_same_model(plan, output, manifest, pinned)
        tags = {} if run_id else resume_tags(output, manifest)
        run_id = run_id or own_run(address, output, manifest.run_id)
        run = TrackedRun(address, plan.audit, output, run_id, tags)
        output.fetch = run.fetch
        if run.id != manifest.run_id:
            manifest = output.update_manifest(manifest, run_id=run.id)
        if stored and finished and run.finished and _gate_holds(stored, plan, output, manifest):
            log.info("%s is already finished; choose another --output to run it again", folder)
            return run
        with (
            _closing(run, replies),
            _resource_errors(),
        ):  # once more, so that the run is told the advice
            if plan.spec.compare and not manifest.baseline:
                baseline = lookup.baseline(plan.spec, run.id)
                manifest = manifest.model_copy(update={"baseline": baseline})
            run.open(manifest)
            log.info("Output in %s; MLflow run %s", folder, run.url)
            plan = replace(plan, baseline=manifest.baseline)
            _Attempt(plan, shard, output, manifest, run, lookup, address, replies).complete(linger)
        return run


def _require_same_model(plan: Plan, output: OutputFolder, manifest: Manifest, pinned: bool) -> None:
    """Before anything that was stored is given out, or added to."""
    if isinstance(plan, Rescoring) or output.awaits_weights_check or not output.has_records():
        return
    began_with = manifest.provenance["models"]["model"]
    if not is_unchanged(plan, began_with["revision"], pinned):
        raise _changed("model", began_with)


def _gate_holds(stored: Result, plan: Plan, output: OutputFolder, manifest: Manifest) -> bool:
    """Waivers come and go, so a finished audit's gate is decided anew each time."""
    return stored.gate == _decision(output.records(), plan.spec, manifest)[1]


def fresh_manifest(plan: Plan) -> Manifest:
    manifest = Manifest(
        audit=plan.audit.model_dump(mode="json", exclude_none=True),
        templates=plan.meta_prompts.sources,
        score_version=SCORE_VERSION,
    )
    if isinstance(plan, Rescoring):
        original = plan.original.manifest
        kept = {"templates": original.templates, "baseline": original.baseline}
        return manifest.model_copy(update=kept | {"rescored_from": plan.original.result.run_id})
    return manifest


def _decision(
    records: Sequence[StepRecord], spec: Spec, manifest: Manifest
) -> tuple[Comparison | None, GateResult]:
    waivers, comparison = Waivers(spec.gate.waivers, datetime.now(UTC).date()), None
    if spec.compare and manifest.baseline:
        comparison = compare(manifest.baseline, records, spec.compare, waivers)
    return comparison, decide(records, comparison, spec.gate, waivers)


def conclusion(
    records: Sequence[StepRecord], spec: Spec, manifest: Manifest, recovered: bool = False
) -> Result:
    return build_result(records, spec, manifest, *_decision(records, spec, manifest), recovered)


def _write_for_ci(output: OutputFolder, result: Result, spec: Spec) -> None:
    output.write(SUMMARY, summary_page(result, spec))
    output.write(JUNIT, junit(result, spec))


@dataclass(frozen=True)
class _Attempt:
    plan: Plan
    shard: Shard
    output: OutputFolder
    manifest: Manifest
    run: TrackedRun
    lookup: AuditLookup
    address: Address
    replies: ReplyLog

    def complete(self, linger: float) -> None:
        """No model loads if every step is finished, and only the result or the upload is left."""
        steps, survey = self.plan.steps(self.shard), self.plan.spec.survey
        earlier = None if isinstance(self.plan, Rescoring) else self.output.record(CONTEXT)
        if survey and earlier and earlier.context:
            require_unchanged(earlier.context.baselines, survey)
        with metering() as meter:
            done = all(map(self.output.has_record, chain(steps, self._later_steps())))
            loads = not done or self.output.awaits_weights_check
            models, manifest = self._load() if loads else (None, self.manifest)
        loading = meter.read()
        bar, device = ProgressBar(self.plan.spec.mine), models.device.type if models else None
        progress = Progress(self.plan.spec, self.plan.cost(), self.plan.surveyed_images, bar.show)
        report = partial(progress.report, device)
        uploader = Uploader(self.run, self.output, manifest, self.shard.name, report)
        on_finish = progress.finish, bar.finish, uploader.submit
        try:
            if models:
                listeners = Listeners((bar.start, progress.start), progress.advance, on_finish)
                with bar:
                    Work(
                        self.plan, models, self.output, listeners, self.replies, self.lookup.run
                    ).take(self.shard)
            else:
                for record, finish in product(self.output.records(), on_finish):
                    finish(record)
            if self.shard.concludes:
                self._conclude(manifest, uploader, loading)
            else:
                uploader.drain()
        finally:
            uploader.stop(linger)

    def _later_steps(self) -> Iterator[Step]:
        if self.shard.concludes and not isinstance(self.plan, Rescoring):
            yield from later_steps(self.output.records(), self.plan.spec)

    def _load(self) -> tuple[Models, Manifest]:
        plan, output, manifest = self.plan, self.output, self.manifest
        objective = plan.spec.scoring.objective
        output.write(RESULT, Result(run_id=self.run.id, complete=False, objective=objective))
        log.info("Loading models")
        resuming = output.has_records()
        # A shard that has no records of its own must still match the others.
        bound = manifest.provenance and (resuming or not self.shard.concludes)
        if bound and not output.awaits_weights_check:
            plan = replace(plan, audit=plan.audit.model_copy(deep=True))
            pin_revisions(plan.spec, manifest.provenance["models"])
        models = load_models(plan)
        provenance = models.provenance()
        if isinstance(plan, Rescoring):  # the labels are still theirs
            earlier = plan.original.manifest.provenance["models"]
            provenance["models"] |= {r: m for r, m in earlier.items() if "survey" in field_of(r)}
        if output.awaits_weights_check:
            self._check_recovered(provenance)
        if bound:
            for role, began_with in manifest.provenance["models"].items():
                if began_with["revision"] != provenance["models"][role]["revision"]:
                    raise _changed(role, began_with)
        if resuming:
            log.info("Resuming after the last finished step")
        elif not isinstance(plan, Rescoring):
            self.lookup.require_own_label(self.plan.spec, models.source.provenance["revision"])
        return models, output.update_manifest(manifest, provenance=provenance)

    def _check_recovered(self, provenance: dict[str, Any]) -> None:
        """Whoever starts with an empty folder means the weights as they are now."""
        now = self.manifest.model_copy(update={"provenance": provenance})
        if changed := manifest_differences(self.manifest, now):
            disown(self.address, self.run.id)
            self.output.clear()
            raise _OutdatedError(f"Run {self.run.id} differs in {changed[0]}, so a new one starts")
        self.output.write(RECOVERY, Recovery(weights_checked=True))

    def _conclude(self, manifest: Manifest, uploader: Uploader, loading: Usage) -> None:
        spec, output, meter = self.plan.spec, self.output, Meter()
        result = conclusion(records := output.records(), spec, manifest, bool(output.recovery()))
        for name, plot in plots(result).items():
            output.write(name, plot)
        output.write(REPORT, Report(result, records, spec, manifest, output.fetched).render())
        _write_for_ci(output, result, spec)
        output.write(RESULT, result)
        try:
            uploader.drain()
            stages = {"load": loading, **usage_by_stage(records), "conclude": meter.read()}
            output.write(
                COST, cost := CostReport(total=summed(list(stages.values())), stages=stages)
            )
            log.info("%s", cost_text(cost))
            self.run.finish(result, records, manifest)
        except TrackingError as error:
            raise TrackingError(
                error.problem,
                f"The audit is complete in {output.path}; the same command uploads it",
            ) from error


def _changed(role: str, began_with: dict[str, Any]) -> InvalidInputError:
    return InvalidInputError(
        f"{field_of(role)}: {began_with['id']} has changed since the audit began, when it was "
        f"{began_with['revision']}",
        "Choose another --output to audit it as it is now, or restore it",
    )


@contextmanager
def _resource_errors() -> Iterator[None]:
    """Turn a lack of memory or disk into advice."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise GpuMemoryError(
            "The GPU is out of memory; set spec.model.diffusers.offload to model or sequential",
            "The same command then resumes",
        ) from error
    except OSError as error:
        raise AuditError(str(error), "Once that is mended, the same command resumes") from error


@contextmanager
def _closing(run: TrackedRun, replies: ReplyLog) -> Iterator[None]:
    """Leave no run RUNNING."""
    try:
        yield
    except BaseException as error:
        with suppress(TrackingError):
            if isinstance(error, KeyboardInterrupt):
                run.abandon("KILLED", "Stopped by a signal", replies.step)
            else:
                problem = error.problem if isinstance(error, AuditError) else repr(error)
                run.abandon("FAILED", problem, replies.step)
        raise
