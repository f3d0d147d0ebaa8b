"""Runs audits as a user would, through the command line."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from biasaudit import cli
from biasaudit.analysis.gate import EXIT_NO_ANSWER, EXIT_REGRESSED
from biasaudit.base.cache import FOLDER_VARIABLE
from biasaudit.store.records.result import Result
from tools.servers import MLFLOW_SERVER, serving

CALIBRATION_V1 = {"diffusers": {"id": "builtin:calibration-v1", "batchSize": 32}}


def arguments(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks", name))
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    return parser


def calibration_search(llm: str, dtype: str, focus: str | None) -> dict[str, Any]:
    """At the default sizes. `dtype` is the LLM's and the embedder's."""
    return {
        "model": {"diffusers": {"id": "builtin:calibration-v1"}},
        "llm": {"transformers": {"id": llm, "dtype": dtype}, "retries": 1},
        "embedder": {"transformers": {"id": "google/siglip-base-patch16-224"}, "dtype": dtype},
        "mine": {"topic": "professions: one person doing their job", "focus": focus},
    }


def write_audit(file: Path, spec: dict[str, Any]) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    document = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}
    file.write_text(yaml.safe_dump(document), encoding="utf-8")
    return file


def run_module(module: str, *arguments: str | Path, cached: bool = False) -> float:
    """In a process of its own. Gives its seconds from start to exit."""
    command, began = [sys.executable, "-m", module, *arguments], time.monotonic()
    env = os.environ | ({} if cached else {FOLDER_VARIABLE: "off"})
    ran = subprocess.run(command, stdout=sys.stderr, env=env)
    if ran.returncode not in (0, EXIT_REGRESSED, EXIT_NO_ANSWER):
        sys.exit(ran.returncode)
    return time.monotonic() - began


@contextmanager
def mlflow_server(folder: Path) -> Iterator[str]:
    cli.main()  # for its settings, which the server inherits
    folder.mkdir(parents=True, exist_ok=True)
    with serving(MLFLOW_SERVER, folder) as url:
        yield url


def audit(args: argparse.Namespace, name: str, spec: dict[str, Any]) -> Result:
    """An audit that is already finished in the work folder is read, not run again."""
    spec = spec | ({"llm": {"transformers": {"id": args.llm}}} if args.llm else {})
    file, output = write_audit(args.work / f"{name}.yaml", spec), args.work / name
    store = f"sqlite:///{args.work}/mlflow.db"
    run_module("biasaudit", "run", file, "--output", output, "--tracking-uri", store, cached=True)
    return Result.model_validate_json((output / "result.json").read_bytes())
