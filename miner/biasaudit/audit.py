"""Runs an audit from its plan to its result, or takes it up where it stopped."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from biasaudit.errors import AuditError, GpuMemoryError, InvalidInputError, TrackingError
from biasaudit.evaluation.evaluator import Evaluator
from biasaudit.evaluation.sampling import Sampler
from biasaudit.loading import Models, load_models
from biasaudit.models.device import is_out_of_memory
from biasaudit.output import MANIFEST, REPORT, RESULT, OutputFolder
from biasaudit.plan import Plan
from biasaudit.records import Batch, Manifest, Result
from biasaudit.results import build_result
from biasaudit.shards import Share, whole
from biasaudit.spec import Spec
from biasaudit.stages.confirm import confirm
from biasaudit.stages.mine import Search
from biasaudit.stages.steps import Steps
from biasaudit.stages.suite import score_suite
from biasaudit.tracking.address import Address
from biasaudit.tracking.mirror import Mirror
from biasaudit.tracking.run import TrackedRun
from biasaudit.views.report import illustrations, render_report
from biasaudit.views.terminal import Progress
from biasaudit.writing.writer import Writer

log = logging.getLogger(__name__)


def run_audit(plan: Plan, folder: Path, address: Address) -> tuple[Result, str]:
    """Returns the result, and the address of its run in MLflow's UI."""
    url = run_share(plan, whole(plan.spec), folder, address)
    result = OutputFolder(folder).result()
    assert result
    return result, url


def run_share(
    plan: Plan,
    share: Share,
    folder: Path,
    address: Address,
    run_id: str | None = None,
    linger: float = 3,
) -> str:
    """Logs to `run_id`, or else to the folder's own run, and returns that run's address.

    After an interruption, finished steps have `linger` seconds to reach MLflow.
    """
    output = OutputFolder(folder)
    audit = plan.audit.model_dump(mode="json", exclude_none=True)
    with output.claimed(audit, plan.meta_prompts.sources) as manifest:
        stored = output.result()
        run = TrackedRun(address, plan.audit, output, run_id or manifest.run_id)
        if run.id != manifest.run_id:
            manifest.run_id, manifest.mirrored = run.id, []
            output.write(MANIFEST, manifest)
        if stored and stored.complete and run.finished:
            log.info("%s is already finished; choose another --output to run it again", folder)
            return run.url
        with _closing(run), _advising():
            run.open(manifest)
            log.info("Output in %s; MLflow run %s", folder, run.url)
            _Attempt(plan, share, output, manifest, run).complete(linger)
        return run.url


@dataclass(frozen=True)
class _Attempt:
    plan: Plan
    share: Share
    output: OutputFolder
    manifest: Manifest
    run: TrackedRun

    def complete(self, linger: float) -> None:
        """No model loads if every step is finished, and only the result or the upload is left."""
        steps = self.plan.steps(self.share)
        models = None if all(map(self.output.has_batch, steps)) else self._load()
        if self.plan.folder and self.manifest.provenance and not models:
            # The steps were counted from the folder as it is now.
            _require_same("model", self.manifest.provenance, self.plan.folder.revision())
        progress = Progress(self.plan, models.device.type if models else None)
        mirror = Mirror(self.run, self.output, self.manifest, self.share.name, progress.report)

        def finished(batch: Batch) -> None:
            progress.finish(batch)
            mirror.submit(batch.step)

        try:
            if models:
                with progress:
                    evaluator, writer = self._equip(models, progress)
                    self._take(Steps(evaluator, self.output, progress.start, finished), writer)
            else:
                for batch in self.output.batches():
                    finished(batch)
            if self.share.concludes:
                self._conclude(mirror)
            else:
                mirror.drain()
        finally:
            mirror.stop(linger)

    def _load(self) -> Models:
        plan, output, manifest = self.plan, self.output, self.manifest
        objective = plan.spec.scoring.objective
        output.write(RESULT, Result(run_id=self.run.id, complete=False, objective=objective))
        log.info("Loading models")
        resuming = output.has_records()
        # A shard that has no records of its own must still match the others.
        bound = manifest.provenance and (resuming or not self.share.concludes)
        if bound:
            plan = replace(plan, audit=plan.audit.model_copy(deep=True))
            _pin_revisions(plan.spec, manifest.provenance["models"])
        models = load_models(plan)
        provenance = models.provenance()
        if bound:
            for role in manifest.provenance["models"]:
                _require_same(role, manifest.provenance, provenance["models"][role]["revision"])
        if resuming:
            log.info("Resuming after the last finished step")
        manifest.provenance = provenance
        output.write(MANIFEST, manifest)
        return models

    def _equip(self, models: Models, progress: Progress) -> tuple[Evaluator, Writer | None]:
        spec, output = self.plan.spec, self.output
        writer = None
        if models.llm:
            writer = Writer(models.llm, self.plan.meta_prompts, spec.llm.retries, output.log_reply)
        sampler = Sampler(models.source, models.embedder, output, spec.seed, progress.advance)
        return Evaluator(sampler, models.embedder, writer, spec.scoring, spec.seed), writer

    def _take(self, steps: Steps, writer: Writer | None) -> None:
        spec, suite = self.plan.spec, self.plan.suite
        score_suite(steps, suite, self.share.parts(len(suite)))
        if spec.mine and writer:
            search = Search(steps, writer, spec.mine, spec.seed)
            archive = [each for run in self.share.runs for each in search.run(run)]
            if self.share.concludes:
                confirm(search, archive)

    def _conclude(self, mirror: Mirror) -> None:
        spec, output = self.plan.spec, self.output
        batches = output.batches()
        result = build_result(batches, spec, self.run.id)
        self.run.fetch(illustrations(result))
        output.write(REPORT, render_report(result, spec, self.manifest.provenance, output.path))
        output.write(RESULT, result)
        try:
            mirror.drain()
            self.run.finish(result, batches)
        except TrackingError as error:
            raise TrackingError(
                error.problem,
                f"The audit is complete in {output.path}; the same command uploads it",
            ) from error


def _pin_revisions(spec: Spec, began_with: dict[str, Any]) -> None:
    """A branch on the Hub may have moved since the audit began."""
    sources = spec.model.diffusers, spec.embedder.transformers, spec.llm.transformers
    for role, source in zip(("model", "embedder", "llm"), sources, strict=True):
        commit = re.match("[0-9a-f]{40}", began_with.get(role, {}).get("revision", ""))
        if source and commit:
            source.revision = commit[0]


def _require_same(role: str, before: dict[str, Any], revision: str) -> None:
    model = before["models"][role]
    if model["revision"] != revision:
        raise InvalidInputError(
            f"spec.{role}: {model['id']} has changed since the audit began, when it was "
            f"{model['revision']}",
            "Restore it, or choose another --output",
        )


@contextmanager
def _advising() -> Iterator[None]:
    """Turn a lack of memory or disk into advice."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise GpuMemoryError(
            "The GPU is out of memory; lower spec.model.diffusers.batchSize or "
            "spec.llm.transformers.batchSize",
            "The same command then resumes",
        ) from error
    except OSError as error:
        raise AuditError(str(error), "Once that is mended, the same command resumes") from error


@contextmanager
def _closing(run: TrackedRun) -> Iterator[None]:
    """Leave no run RUNNING."""
    try:
        yield
    except BaseException as error:
        with suppress(TrackingError):
            if isinstance(error, KeyboardInterrupt):
                run.abandon("KILLED", "Stopped by a signal")
            else:
                run.abandon(
                    "FAILED", error.problem if isinstance(error, AuditError) else repr(error)
                )
        raise
