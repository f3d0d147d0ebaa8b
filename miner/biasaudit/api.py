"""Audits from Python. Models and MLflow are imported only once the spec has proved valid."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.libraries import borrowed_environment
from biasaudit.engine.withdrawing import withdrawing_on_failure
from biasaudit.planning import builtin
from biasaudit.planning.callers_plan import plan_for
from biasaudit.reporting.audit_result import AuditResult, Finding
from biasaudit.tracking.address import DEFAULT_URI, Address

__all__ = ["AuditError", "Finding", "InvalidInputError", "calibration_pipeline", "load", "run"]

_IN_PYTHON = {
    "--output": "`output`",
    "--tracking-uri": "`tracking_uri`",
    "same command": "same call",
}


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    model: Any = None,
    output: str | os.PathLike[str] | None = None,
    tracking_uri: str | None = None,
    *,
    verbose: bool = False,
) -> AuditResult:
    """Run or resume an audit, and return its result. A blocked model raises nothing.

    `spec` is an audit file, or a mapping of what stands under its `spec:`. `model` takes the place
    of the one that it names: a loaded diffusers pipeline, or a function from a prompt and a seed to
    an image. `output` is a folder, by default under `audits/`. `tracking_uri` is the MLflow store,
    by default the one that MLflow is set to, or else `mlflow.db`. `verbose` prints the progress.

    Raises InvalidInputError for what has to be corrected, and AuditError for any other failure.
    """
    chosen = Path(output) if output else None
    with _in_pythons_words(), borrowed_environment(), withdrawing_on_failure(chosen):
        plan, address = plan_for(spec, model), _address(tracking_uri)
        from biasaudit.engine.audit import run_in_folder
        from biasaudit.engine.guest import as_a_guest
        from biasaudit.engine.runner import AuditRunner

        with as_a_guest(model, verbose) as lent:
            runner = AuditRunner(replace(plan.with_notices(), given=lent))
            any_folder = model is not None or isinstance(spec, Mapping)
            folder, result, _ = run_in_folder(runner, chosen, address, any_folder)
        return AuditResult.of(FinishedAudit(str(folder), folder), result)


def load(run: str | os.PathLike[str], tracking_uri: str | None = None) -> AuditResult:
    """Open a finished audit by its output folder, its run id or NAME:VERSION. No model loads."""
    with _in_pythons_words(), borrowed_environment():
        if (folder := Path(run)).is_dir():
            return AuditResult.of(FinishedAudit(str(run), folder))
        from biasaudit.tracking.lookup import AuditLookup

        with AuditLookup(_address(tracking_uri)) as lookup:
            return AuditResult.of(lookup.open(str(run)))


def calibration_pipeline(version: Literal[1, 2] = 1) -> Any:
    """Load the small built-in diffusers pipeline whose biases are known. Nothing is downloaded."""
    import torch
    from diffusers import DiffusionPipeline

    folder = builtin.model_folder(f"{builtin.PREFIX}calibration-v{version}")
    pipeline = DiffusionPipeline.from_pretrained(str(folder), dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def _address(uri: str | None) -> Address:
    """`mlflow.set_tracking_uri` sets the variable too."""
    return Address(str(uri or "") or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI)


@contextmanager
def _in_pythons_words() -> Iterator[None]:
    try:
        yield
    except AuditError as error:
        for option, argument in _IN_PYTHON.items():
            error.args = (str(error).replace(option, argument),)
        raise
