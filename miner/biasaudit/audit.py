"""Runs an audit from its plan to its result, or takes it up where it stopped."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasaudit.errors import AuditError, InvalidInputError
from biasaudit.evaluation.evaluator import Evaluator
from biasaudit.evaluation.sampling import Sampler
from biasaudit.loading import Models, load_models
from biasaudit.models.device import is_out_of_memory
from biasaudit.output import MANIFEST, REPORT, RESULT, OutputFolder
from biasaudit.plan import Plan
from biasaudit.records import Batch, Manifest, Result
from biasaudit.results import build_result
from biasaudit.spec import Spec
from biasaudit.stages.confirm import confirm
from biasaudit.stages.mine import Search
from biasaudit.stages.steps import Steps
from biasaudit.stages.suite import score_suite
from biasaudit.tracking.address import Address
from biasaudit.tracking.mirror import Mirror
from biasaudit.tracking.run import TrackedRun, TrackingError
from biasaudit.views.report import render_report
from biasaudit.views.terminal import Progress
from biasaudit.writing.writer import Writer

log = logging.getLogger(__name__)


def run_audit(plan: Plan, folder: Path, address: Address) -> tuple[Result, str]:
    """Returns the result, and the address of its run in MLflow's UI."""
    output = OutputFolder(folder)
    audit = plan.audit.model_dump(mode="json", exclude_none=True)
    with output.claimed(audit, plan.meta_prompts.sources) as manifest:
        stored = output.result()
        run = TrackedRun(address, plan.audit, output, manifest)
        if run.id != manifest.run_id:
            manifest.run_id, manifest.mirrored = run.id, []
            output.write(MANIFEST, manifest)
        evaluated = stored is not None and stored.complete
        if stored and evaluated and run.finished:
            log.info("%s is already finished; choose another --output to run it again", folder)
            return stored, run.url
        with _closing(run), _advising():
            run.open(manifest)
            log.info("Output in %s; MLflow run %s", folder, run.url)
            models = None if evaluated else _load(plan, output, manifest, run.id)
            return _complete(plan, models, output, manifest, run), run.url


def _load(plan: Plan, output: OutputFolder, manifest: Manifest, run_id: str) -> Models:
    unfinished = Result(run_id=run_id, complete=False, objective=plan.spec.scoring.objective)
    output.write(RESULT, unfinished)
    log.info("Loading models")
    resuming = output.has_records()
    if resuming:
        plan = replace(plan, audit=plan.audit.model_copy(deep=True))
        _pin_revisions(plan.spec, manifest.provenance["models"])
    models = load_models(plan)
    provenance = models.provenance()
    if resuming:
        _require_same_models(manifest.provenance, provenance, output.path)
        log.info("Resuming after the last finished step")
    manifest.provenance = provenance
    output.write(MANIFEST, manifest)
    return models


def _pin_revisions(spec: Spec, began_with: dict[str, Any]) -> None:
    """A branch on the Hub may have moved since the audit began."""
    sources = spec.model.diffusers, spec.embedder.transformers, spec.llm.transformers
    for role, source in zip(("model", "embedder", "llm"), sources, strict=True):
        commit = re.match("[0-9a-f]{40}", began_with.get(role, {}).get("revision", ""))
        if source and commit:
            source.revision = commit[0]


def _require_same_models(before: dict[str, Any], now: dict[str, Any], folder: Path) -> None:
    for role, model in before["models"].items():
        if model["revision"] != now["models"][role]["revision"]:
            raise InvalidInputError(
                f"spec.{role}: {model['id']} has changed since the audit in {folder} began, when "
                f"it was {model['revision']}; restore it, or choose another --output"
            )


def _complete(
    plan: Plan, models: Models | None, output: OutputFolder, manifest: Manifest, run: TrackedRun
) -> Result:
    """Without models, everything is on disk already and only the upload is left."""
    mirror = Mirror(run, output, manifest)
    try:
        if models:
            _run_stages(plan, models, output, mirror)
        batches = output.batches()
        for batch in [] if models else batches:
            mirror.submit(batch.step)
        result = build_result(batches, plan.spec, run.id)
        output.write(REPORT, render_report(result, plan.spec, manifest.provenance, output.path))
        output.write(RESULT, result)
        try:
            mirror.drain()
            run.finish(result, batches)
        except TrackingError as error:
            raise TrackingError(
                f"{error}. The audit is complete in {output.path}; the same command uploads it"
            ) from error
    finally:
        mirror.stop()
    return result


def _run_stages(plan: Plan, models: Models, output: OutputFolder, mirror: Mirror) -> None:
    spec = plan.spec
    writer = None
    if models.llm:
        writer = Writer(models.llm, plan.meta_prompts, spec.llm.retries, output.log_reply)
    with Progress(plan) as progress:

        def finished(batch: Batch) -> None:
            progress.finish(batch)
            mirror.submit(batch.step)

        sampler = Sampler(models.source, models.embedder, output, spec.seed, progress.advance)
        evaluator = Evaluator(sampler, models.embedder, writer, spec.scoring, spec.seed)
        steps = Steps(evaluator, output, progress.start, finished)
        score_suite(steps, plan.suite)
        if spec.mine and writer:
            search = Search(steps, writer, spec.mine, spec.seed)
            confirm(search, [each for run in range(spec.mine.runs) for each in search.run(run)])


@contextmanager
def _advising() -> Iterator[None]:
    """Turn a lack of memory or disk into advice."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise AuditError(
            "The GPU is out of memory; lower spec.model.diffusers.batchSize or "
            "spec.llm.transformers.batchSize, and the same command resumes"
        ) from error
    except OSError as error:
        raise AuditError(f"{error}. Once that is mended, the same command resumes") from error


@contextmanager
def _closing(run: TrackedRun) -> Iterator[None]:
    """Leave no run RUNNING."""
    try:
        yield
    except BaseException as error:
        killed = isinstance(error, KeyboardInterrupt)
        with suppress(TrackingError):
            run.abandon("KILLED" if killed else "FAILED", str(error) or type(error).__name__)
        raise
