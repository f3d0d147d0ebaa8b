"""Runs audits as a user would, through the command line."""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from biasaudit.cli import EXIT_REGRESSED
from biasaudit.records import Result

CALIBRATION_V1 = {"diffusers": {"id": "builtin:calibration-v1", "batchSize": 32}}


def arguments(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks", name))
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    return parser


def audit(args: argparse.Namespace, name: str, spec: dict[str, Any]) -> Result:
    """An audit that is already finished in the work folder is read, not run again."""
    args.work.mkdir(parents=True, exist_ok=True)
    file, output = args.work / f"{name}.yaml", args.work / name
    spec = {**spec, "llm": {"transformers": {"id": args.llm}}}
    document = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}
    file.write_text(yaml.safe_dump(document), encoding="utf-8")
    options = ["--output", output, "--tracking-uri", f"sqlite:///{args.work}/mlflow.db"]
    command = [sys.executable, "-m", "biasaudit", "run", file, *options]
    if (code := subprocess.run(command, stdout=sys.stderr).returncode) not in (0, EXIT_REGRESSED):
        sys.exit(code)
    return Result.model_validate_json((output / "result.json").read_bytes())
