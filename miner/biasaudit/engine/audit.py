"""Runs or resumes an audit: claims its folder and its MLflow run, and writes its result."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any

from biasaudit.analysis.conclusion import usage_by_stage
from biasaudit.analysis.gate import decision, outdated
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
from biasaudit.engine.references import baseline_plan
from biasaudit.engine.revisions import pinned_to
from biasaudit.engine.runner import AuditRunner, Runner, changed_model
from biasaudit.engine.stage_runner import RunContext
from biasaudit.engine.stages.steps import Listeners
from biasaudit.engine.withdrawing import withdraw, withdrawing_on_failure
from biasaudit.models.device import free_memory, is_out_of_memory
from biasaudit.models.meter import Meter, metering
from biasaudit.reporting.progress import cost_text
from biasaudit.store.output_folder import COST, EVIDENCE, GIVEN, MANIFEST, RESULT, OutputFolder
from biasaudit.store.records.cost import CostReport, Usage, summed
from biasaudit.store.records.manifest import Baseline, Manifest, manifest_differences
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import Step
from biasaudit.tracking import resuming
from biasaudit.tracking.address import Address
from biasaudit.tracking.baselines import baseline_of
from biasaudit.tracking.client import Client
from biasaudit.tracking.holds import holds_on
from biasaudit.tracking.links import Links
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.run import TrackedRun
from biasaudit.tracking.uploader import Uploader

log = logging.getLogger(__name__)


def run_audit(runner: Runner, folder: Path, address: Address) -> tuple[Result, Links]:
    output, model = OutputFolder(folder), runner.spec.model
    # A pyfunc's files can be hashed, but its code may fetch its weights from anywhere.
    opaque = model.is_opaque or bool(model.mlflow and model.mlflow.trust_remote_code)
    earlier = output.result() if opaque and output.has_manifest() else None
    run, result = run_shard(runner, folder, address), output.result()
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
    output = OutputFolder(folder)
    with _resource_errors(), AuditLookup(address) as lookup:
        runner.settle(lookup, output.read(MANIFEST, Manifest) if run_id else None)
        with output.claimed(runner.fresh_manifest()) as manifest:
            stored, client, tags = output.result(), Client(address), {}
            finished = stored if stored and stored.complete else None
            if not (run_id or manifest.run_id or stored or runner.spec.model.python):
                manifest = _recover(runner, client, output, manifest)
            if output.has_records():
                runner.check_unchanged(output, manifest, bool(finished), is_shared=bool(run_id))
            if not run_id:
                tags = resuming.resume_tags(output, manifest)
                run_id = resuming.own_run(client, manifest.run_id, bool(finished))
            run = TrackedRun(address, runner.audit, output, run_id, tags)
            output.fetch = run.fetch
            manifest = output.update_manifest(manifest, run_id=run.id)
            attempt = _Attempt(runner, output, manifest, run, lookup)
            if finished and attempt.stands(finished):
                output.put_back()
                log.info("%s is already finished; choose another --output to run it again", folder)
            else:
                attempt.complete(linger)
            return run


def _recover(runner: Runner, client: Client, output: OutputFolder, fresh: Manifest) -> Manifest:
    """Fill an empty folder from this command's unfinished run, if that had the same weights."""
    if not (lost := resuming.lost_manifest(client, output, fresh)):
        return fresh
    stored = {each.path for each in client.list_artifacts(lost.run_id)}
    for name in (names := [each for each in (*EVIDENCE, "records") if each in stored]):
        shutil.rmtree(output.path / name, ignore_errors=True)  # from a try that was cut off
    if "records" in names:
        now = lost.but(provenance=runner.provenance(runner.load(runner.audit)))
        free_memory()
        if changed := manifest_differences(lost, now):
            log.warning("Run %s differs in %s, so a new one starts", lost.run_id, changed[0])
            resuming.disown(client, lost)
            return fresh
        output.mark_recovered()
    log.info("Resuming the unfinished run %s; delete it in MLflow to start again", lost.run_id)
    resuming.restore(client, output, lost, names)
    return lost


@dataclass
class _Attempt:
    """What one process does of an audit, once it has the folder and the run."""

    runner: Runner
    output: OutputFolder
    manifest: Manifest
    run: TrackedRun
    lookup: AuditLookup
    step: Step | None = None
    """The one that started last."""

    def stands(self, stored: Result) -> bool:
        """Waivers come and go, and people label, so a finished audit is decided again each time."""
        run, spec = self.run, self.runner.spec
        run.exchange_answers()
        if not run.finished or run.answers != (stored.labelling.answers if stored.labelling else 0):
            return False
        recount = recount_of(self.output, spec)
        records = recount.records(self.output.records())
        holds = holds_on(self.lookup, spec, self.manifest, records)
        _, gate = decision(records, spec, self.manifest.but(holds=holds))
        return gate == stored.gate and recount.standing.is_in(stored.labelling)

    def complete(self, linger: float) -> None:
        """Finish the steps, the result and the upload, and leave no run RUNNING."""
        try:
            with _resource_errors():  # again, so that the run gets the advice
                if self.runner.spec.compare and not self.manifest.baseline:
                    self.manifest = self.manifest.but(baseline=self._baseline())
                self.run.open(self.manifest)
                log.info("Output in %s; MLflow run %s", self.output.path, self.run.url)
                self._work(linger)
        except BaseException as error:
            self.run.abandon(error, self.step)
            raise

    def _baseline(self) -> Baseline | None:
        """Find the baseline's audit. If it has none, the shard that compares makes one first."""
        runner, spec, lookup, client = self.runner, self.runner.spec, self.lookup, self.run.client
        assert spec.compare
        assert isinstance(runner, AuditRunner)  # any other has the baseline of its original
        holder, plan = lookup.models.holder(spec.model.mlflow), baseline_plan(runner.plan)
        if not plan:
            found = lookup.baseline_run(str(spec.model.name), spec.compare.baseline, self.run.id)
            return baseline_of(lookup, spec, found, holder)
        if plan.spec.model.mlflow and (audited := lookup.audit_like(plan.spec)):
            return baseline_of(lookup, spec, audited, holder)
        if not runner.shard.concludes:
            return None
        revision, other = plan.folder.revision if plan.folder else "", AuditRunner(plan)
        run = resuming.baseline_run(client, plan.audit, self.run.id, revision).info
        if run.status != "FINISHED":
            log.info("Auditing the baseline first, %s", plan.spec.model.title)
            folder = self.output.path / f"baseline-{run.run_id[:8]}"
            resuming.restore_shard(client, run.run_id, OutputFolder(folder), plan, other.shard)
            try:
                run_shard(other, folder, client.address, run.run_id)
            except AuditError as error:
                kind = InvalidInputError if isinstance(error, FolderTakenError) else type(error)
                raise kind(
                    f"The baseline, {spec.compare.baseline}, could not be audited: {error.problem}"
                ) from error
            free_memory()
        return baseline_of(lookup, spec, run.run_id, holder)

    def _work(self, linger: float) -> None:
        runner, output = self.runner, self.output
        with metering() as meter:
            is_done = output.has_all(runner.steps(output, self.manifest.baseline))
            models = None if is_done else self._load()
        loading, baseline = meter.read(), self.manifest.baseline
        progress = runner.progress(baseline)
        uploader = Uploader(self.run, self.manifest, runner.shard.name, progress.report)
        on_start, on_finish = (progress.start, self._start), (progress.finish, uploader.submit)
        try:
            if models:
                so_far = SoFar(output, self.run.id, runner.spec).add
                listeners = Listeners(on_start, progress.advance, (*on_finish, so_far), self._keep)
                with progress.bar:
                    runner.run(RunContext(models, output, listeners, baseline, self.lookup.run))
            else:
                for record, finish in product(output.records(), on_finish):
                    finish(record)
            if runner.shard.concludes:
                self._conclude(uploader, loading)
            else:
                uploader.drain()
        finally:
            uploader.close(linger)

    def _start(self, step: Step) -> None:
        """Keep the LLM's replies as this step's, in place of what an unfinished attempt left."""
        self.step = step
        (self.output.path / self.output.replies_name(step)).unlink(missing_ok=True)

    def _keep(self, reply: dict[str, Any]) -> None:
        assert self.step
        self.output.append(self.output.replies_name(self.step), [json.dumps(reply)])

    def _load(self) -> Models:
        runner, output, objective = self.runner, self.output, self.runner.spec.scoring.objective
        output.put_back()
        output.write(RESULT, Result(run_id=self.run.id, complete=False, objective=objective))
        log.info("Loading models")
        # A shard that has no records of its own must still match the others.
        is_bound = output.has_records() or not runner.shard.concludes
        began_with = self.manifest.provenance.get("models", {}) if is_bound else {}
        models = runner.load(pinned_to(runner.audit, began_with) if began_with else runner.audit)
        provenance = runner.provenance(models)
        for role, model in began_with.items():
            if model["revision"] != provenance["models"][role]["revision"]:
                raise changed_model(role, model)
        if output.has_records():
            log.info("Resuming after the last finished step")
        elif not self.manifest.rescored_from:
            self.lookup.require_own_label(runner.spec, provenance["models"]["model"]["revision"])
        loaded = with_own_judges(self.manifest.but(provenance=provenance))
        self.manifest = output.update_manifest(loaded)
        return models

    def _conclude(self, uploader: Uploader, loading: Usage) -> None:
        spec, output, manifest, meter = self.runner.spec, self.output, self.manifest, Meter()
        records, old = output.records(), manifest.baseline
        if spec.model.mlflow:
            uploader.drain()  # first, since another audit may end meanwhile
            holds = holds_on(self.lookup, spec, manifest, records)
            manifest = output.update_manifest(manifest, holds=holds)
        if GIVEN not in output.answer_files():
            labelled = partial(self.lookup.run, old.run_id) if old and old.is_labelled else None
            if given := self.runner.given_answers(output, labelled):
                output.write(GIVEN, given)
        result, records = conclude(output, spec, manifest, records)
        output.put_back()  # only now, or a failure would leave an earlier pass in view
        try:
            uploader.drain()
            stages = {"load": loading, **usage_by_stage(records), "conclude": meter.read()}
            output.write(COST, cost := CostReport(total=summed([*stages.values()]), stages=stages))
            log.info("%s", cost_text(cost))
            self.run.finish(result, records, manifest)
        except AliasMovedError:
            self._conclude(uploader, loading)  # which now finds that hold
        except TrackingError as error:
            hint = f"The audit is complete in {output.path}; the same command uploads it"
            raise TrackingError(error.problem, hint) from error


@contextmanager
def _resource_errors() -> Iterator[None]:
    """Turn a lack of memory or disk into advice, and a model's own exit into a failure."""
    try:
        yield
    except SystemExit as error:
        problem = f"The model's code called sys.exit({error.code!r}), so the audit is unfinished"
        raise AuditError(problem, "The same command resumes") from error
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        problem = "The GPU is out of memory; set the pipeline's `offload` to model or sequential"
        raise GpuMemoryError(problem, "The same command then resumes") from error
    except OSError as error:
        raise AuditError(str(error), "Fix this, then run the same command to resume") from error
