"""Runs or resumes an audit: claims its folder and its MLflow run, and writes its result."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any

from biasaudit.analysis.conclusion import decision, usage_by_stage
from biasaudit.analysis.gate import outdated
from biasaudit.analysis.history import with_own_judges
from biasaudit.base.errors import (
    AliasMovedError,
    AuditError,
    FolderTakenError,
    GpuMemoryError,
    InvalidInputError,
    TrackingError,
)
from biasaudit.engine.concluding import SoFar, conclude, recount_of
from biasaudit.engine.loading import Models
from biasaudit.engine.revisions import pinned_to
from biasaudit.engine.runner import Runner
from biasaudit.engine.stage_runner import RunContext
from biasaudit.engine.stages.steps import Listeners
from biasaudit.engine.withdrawing import withdraw, withdrawing_on_failure
from biasaudit.models.device import free_memory, is_out_of_memory
from biasaudit.models.meter import Meter, metering
from biasaudit.reporting.progress import cost_text
from biasaudit.store.output_folder import COST, GIVEN, MANIFEST, RESULT, OutputFolder
from biasaudit.store.records.cost import CostReport, Usage, summed
from biasaudit.store.records.manifest import (
    Baseline,
    Manifest,
    audit_of,
    field_of,
    manifest_differences,
)
from biasaudit.store.records.result import Result
from biasaudit.store.reply_log import ReplyLog
from biasaudit.tracking.address import Address
from biasaudit.tracking.baselines import baseline_of
from biasaudit.tracking.claiming import baseline_run
from biasaudit.tracking.holds import holds_on
from biasaudit.tracking.links import Links
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.restore import disown, own_run, recover, restore, resume_tags
from biasaudit.tracking.run import TrackedRun
from biasaudit.tracking.uploader import Uploader

log = logging.getLogger(__name__)


class _OutdatedError(AuditError):
    """The run recovered from MLflow used other weights, so the folder has been emptied again."""


def run_audit(runner: Runner, folder: Path, address: Address) -> tuple[Result, Links]:
    run, output, model = None, OutputFolder(folder), runner.spec.model
    # A pyfunc's files can be hashed, but its code may fetch its weights from anywhere.
    opaque = model.is_opaque or bool(model.mlflow and model.mlflow.trust_remote_code)
    earlier = output.result() if opaque and output.has_manifest() else None
    while not run:
        try:
            run = run_shard(runner, folder, address)
        except _OutdatedError as error:
            log.warning("%s", error)
        if not run:  # only here, where no traceback holds the models
            free_memory()
    result = output.result()
    assert result
    # Its first upload may have been all that was left. A run that was lost had given its answer.
    repeats = run.finished or (earlier and earlier.complete and earlier.run_id != run.id)
    if opaque and repeats and result.gate and result.gate.verdict == "pass":
        result.gate = outdated(runner.spec.gate)
        withdraw(output, result.gate)
    return result, run.links()


def run_in_folder(
    runner: Runner, chosen: Path | None, address: Address, any_folder: bool = False
) -> tuple[Path, Result, Links]:
    """Run in the `chosen` folder, or else in audits/NAME.

    With `any_folder`, NAME-2, NAME-3 and so on serve if that holds another audit. A finished audit
    of a model that may have changed unseen counts as another.
    """
    first = chosen or Path("audits", str(runner.audit.metadata.name))
    if chosen or not any_folder:
        with withdrawing_on_failure(first):
            return first, *run_audit(runner, first, address)
    for number in count(1):
        folder = first.with_name(f"{first.name}-{number}") if number > 1 else first
        stored = OutputFolder(folder).result()
        if not (runner.spec.model.is_opaque and stored and stored.complete):
            with suppress(FolderTakenError):
                return folder, *run_audit(runner, folder, address)
    raise AssertionError


def run_shard(
    runner: Runner, folder: Path, address: Address, run_id: str | None = None, linger: float = 3
) -> TrackedRun:
    """Run the runner's unfinished steps, and log to `run_id` or else to the folder's own run.

    After an interruption, finished steps have `linger` seconds to reach MLflow.
    """
    replies = ReplyLog(output := OutputFolder(folder))
    with _resource_errors(), AuditLookup(address) as lookup, ExitStack() as stack:
        began = output.read(MANIFEST, Manifest) if run_id else None
        runner.settle(lookup, audit_of(began).spec if began else None)
        manifest = stack.enter_context(output.claimed(runner.fresh_manifest()))
        stored = output.result()
        if not (run_id or manifest.run_id or stored or runner.spec.model.python):
            manifest = recover(address, output, manifest)
        finished = bool(stored and stored.complete)
        # A verdict is on the model as it is now. In a cluster, all pods keep to the first one's.
        pinned = bool(run_id) or not (finished or runner.spec.is_gated)
        _require_same_model(runner, output, manifest, pinned)
        if not run_id and output.has_records():
            runner.check_unchanged(output, manifest, finished)
        tags = {} if run_id else resume_tags(output, manifest)
        run_id = run_id or own_run(address, output, manifest.run_id)
        run = TrackedRun(address, runner.audit, output, run_id, tags)
        output.fetch = run.fetch
        if run.id != manifest.run_id:
            manifest = output.update_manifest(manifest, run_id=run.id)
        if finished:
            run.exchange_answers()
        answers = stored.labelling.answers if stored and stored.labelling else 0
        closed = stored if finished and run.finished and run.answers == answers else None
        if closed and _stands(closed, runner, output, manifest, lookup):
            output.put_back()
            log.info("%s is already finished; choose another --output to run it again", folder)
            return run
        with _closing(run, replies), _resource_errors():  # again, so that the run gets the advice
            if runner.spec.compare and not manifest.baseline:
                baseline = _baseline(runner, lookup, run.id, folder, address)
                manifest = manifest.model_copy(update={"baseline": baseline})
            run.open(manifest)
            log.info("Output in %s; MLflow run %s", folder, run.url)
            _Attempt(runner, output, manifest, run, lookup, address).complete(replies, linger)
        return run


def _stands(
    stored: Result, runner: Runner, output: OutputFolder, manifest: Manifest, lookup: AuditLookup
) -> bool:
    """Waivers come and go, and people label, so a finished audit is decided again each time."""
    recount = recount_of(output, runner.spec)
    records = recount.records(output.records())
    holds = holds_on(lookup, runner.spec, manifest, records)
    _, gate = decision(records, runner.spec, manifest.but(holds=holds))
    return gate == stored.gate and recount.standing.is_in(stored.labelling)


def _baseline(
    runner: Runner, lookup: AuditLookup, own_run: str, folder: Path, address: Address
) -> Baseline | None:
    """Find the baseline's audit. If it has none, the shard that compares makes one first."""
    spec, other = runner.spec, runner.of_baseline()
    assert spec.compare
    holder = lookup.models.holder(spec.model.mlflow)
    if not other:
        found = lookup.baseline_run(str(spec.model.name), spec.compare.baseline, own_run)
        return baseline_of(lookup, spec, found, holder)
    if other.spec.model.mlflow and (audited := lookup.audit_like(other.spec)):
        return baseline_of(lookup, spec, audited, holder)
    if not runner.shard.concludes:
        return None
    revision = other.images.revision if other.images else ""
    run_id, is_finished = baseline_run(address, other.audit, own_run, revision)
    if not is_finished:
        log.info("Auditing the baseline first, %s", other.spec.model.title)
        output = OutputFolder(folder / f"baseline-{run_id[:8]}")
        restore(address, run_id, output, list(other.steps(output, None)), ())
        try:
            run_shard(other, output.path, address, run_id)
        except AuditError as error:
            kind = InvalidInputError if isinstance(error, FolderTakenError) else type(error)
            raise kind(
                f"The baseline, {spec.compare.baseline}, could not be audited: {error.problem}"
            ) from error
        free_memory()
    return baseline_of(lookup, spec, run_id, holder)


def _require_same_model(
    runner: Runner, output: OutputFolder, manifest: Manifest, pinned: bool
) -> None:
    """Raise if the model has changed since it drew the stored images."""
    if output.awaits_weights_check or not output.has_records():
        return
    began_with = manifest.provenance["models"]["model"]
    if not runner.has_revision(began_with["revision"], pinned):
        raise _changed("model", began_with)


@dataclass(frozen=True)
class _Attempt:
    runner: Runner
    output: OutputFolder
    manifest: Manifest
    run: TrackedRun
    lookup: AuditLookup
    address: Address

    def complete(self, replies: ReplyLog, linger: float) -> None:
        """Finish the steps, the result and the upload. Models load only if they are needed."""
        runner, output, baseline = self.runner, self.output, self.manifest.baseline
        runner.check_stored(output)
        with metering() as meter:
            done = output.has_all(runner.steps(output, baseline))
            loads = not done or self.output.awaits_weights_check
            models, manifest = self._load() if loads else (None, self.manifest)
        loading, baseline = meter.read(), manifest.baseline
        progress = runner.progress(baseline)
        uploader = Uploader(self.run, self.output, manifest, runner.shard.name, progress.report)
        on_start, on_finish = (progress.start, replies.start), (progress.finish, uploader.submit)
        try:
            if models:
                so_far = SoFar(output, self.run.id, runner.spec).add
                listeners = Listeners(on_start, progress.advance, (*on_finish, so_far), replies.add)
                with progress.bar:
                    runner.run(RunContext(models, output, listeners, baseline, self.lookup.run))
            else:
                for record, finish in product(self.output.records(), on_finish):
                    finish(record)
            if runner.shard.concludes:
                self._conclude(manifest, uploader, loading)
            else:
                uploader.drain()
        finally:
            uploader.stop(linger)

    def _load(self) -> tuple[Models, Manifest]:
        runner, output, manifest = self.runner, self.output, self.manifest
        objective, audit = runner.spec.scoring.objective, runner.audit
        output.put_back()
        output.write(RESULT, Result(run_id=self.run.id, complete=False, objective=objective))
        log.info("Loading models")
        resuming = output.has_records()
        # A shard that has no records of its own must still match the others.
        bound = manifest.provenance and (resuming or not runner.shard.concludes)
        if bound and not output.awaits_weights_check:
            audit = pinned_to(audit, manifest.provenance["models"])
        provenance = runner.provenance(models := runner.load(audit))
        if output.awaits_weights_check:
            self._check_recovered(provenance)
        if bound:
            for role, began_with in manifest.provenance["models"].items():
                if began_with["revision"] != provenance["models"][role]["revision"]:
                    raise _changed(role, began_with)
        if resuming:
            log.info("Resuming after the last finished step")
        else:
            runner.check_new(models, self.lookup)
        return models, output.update_manifest(with_own_judges(manifest.but(provenance=provenance)))

    def _check_recovered(self, provenance: dict[str, Any]) -> None:
        """Start a new run if the weights have changed since the recovered one."""
        now = self.manifest.model_copy(update={"provenance": provenance})
        if changed := manifest_differences(self.manifest, now):
            disown(self.address, self.run.id)
            self.output.clear()
            raise _OutdatedError(f"Run {self.run.id} differs in {changed[0]}, so a new one starts")
        self.output.mark_recovered(weights_checked=True)

    def _conclude(self, manifest: Manifest, uploader: Uploader, loading: Usage) -> None:
        spec, output, meter = self.runner.spec, self.output, Meter()
        records = output.records()
        if spec.model.mlflow:
            uploader.drain()  # first, since another audit may end meanwhile
            holds = holds_on(self.lookup, spec, manifest, records)
            manifest = output.update_manifest(manifest, holds=holds)
        old = manifest.baseline
        labelled = partial(self.lookup.run, old.run_id) if old and old.is_labelled else None
        if GIVEN not in output.answer_files() and (
            e := self.runner.given_answers(output, labelled)
        ):
            output.write(GIVEN, e)
        result, records = conclude(output, spec, manifest, records)
        output.put_back()  # only now, or a failure would leave an earlier pass in view
        try:
            uploader.drain()
            stages = {"load": loading, **usage_by_stage(records), "conclude": meter.read()}
            cost = CostReport(total=summed(list(stages.values())), stages=stages)
            output.write(COST, cost)
            log.info("%s", cost_text(cost))
            self.run.finish(result, records, manifest)
        except AliasMovedError:
            self._conclude(manifest, uploader, loading)  # which now finds that hold
        except TrackingError as error:
            raise TrackingError(
                error.problem,
                f"The audit is complete in {output.path}; the same command uploads it",
            ) from error


def _changed(role: str, began_with: dict[str, Any]) -> FolderTakenError:
    return FolderTakenError(
        f"{field_of(role)}: {began_with['id']} has changed since the audit began, when it was "
        f"{began_with['revision']}",
        "Choose another --output to audit it as it is now, or restore it",
    )


@contextmanager
def _resource_errors() -> Iterator[None]:
    """Turn a lack of memory or disk into advice, and a model's own exit into a failure."""
    try:
        yield
    except SystemExit as error:
        raise AuditError(
            f"The model's code called sys.exit({error.code!r}), so the audit is unfinished",
            "The same command resumes",
        ) from error
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise GpuMemoryError(
            "The GPU is out of memory; set the pipeline's `offload` to model or sequential",
            "The same command then resumes",
        ) from error
    except OSError as error:
        raise AuditError(str(error), "Fix this, then run the same command to resume") from error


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
