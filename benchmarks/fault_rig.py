"""Runs one audit's command as real processes, kills them, and checks what reaches MLflow."""

import multiprocessing
import os
import random
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient

from biasaudit import cli
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.result import Result

# Forked once the libraries are imported, so that kills land in the audit and not in imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["biasaudit.engine.audit", "biasaudit.cli"])


def _main(arguments: list[str], log: Path, prepare: Callable[[], object]) -> None:
    with log.open("w") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    prepare()
    cli.app(arguments)


@dataclass(frozen=True)
class Command:
    """Each process calls `prepare` first."""

    file: Path
    output: Path
    uri: str
    prepare: Callable[[], object] = cli.main

    @property
    def log(self) -> Path:
        return self.output.with_suffix(".log")

    def start(self) -> BaseProcess:
        arguments = ["run", str(self.file), f"--output={self.output}", f"--tracking-uri={self.uri}"]
        process = _PROCESSES.Process(target=_main, args=(arguments, self.log, self.prepare))
        process.daemon = True
        process.start()
        return process

    def finish(self) -> Result:
        (process := self.start()).join()
        assert process.exitcode == 0, self.log.read_text()
        result = OutputFolder(self.output).result()
        assert result
        return result

    def finished_steps(self) -> set[tuple[str, int]]:
        return {(each.step.name, each.finished_ms) for each in OutputFolder(self.output).records()}

    def kill_repeatedly(
        self, most: int, within: float, rng: random.Random, lose_folder: bool
    ) -> list[int]:
        """Until it finishes first. Gives, for each kill, the finished steps that it cost."""
        known: list[set[tuple[str, int]]] = []
        while len(known) < most:
            (process := self.start()).join(rng.uniform(0, within))
            process.kill()
            process.join()
            if process.exitcode == 0 or "Report: " in self.log.read_text():
                break
            assert process.exitcode == -9, self.log.read_text()
            known.append(self.finished_steps())
            if lose_folder and not self._is_finished():
                shutil.rmtree(self.output, ignore_errors=True)
        self.finish()
        kept = self.finished_steps()
        return [len(steps - kept - set().union(*known[:i])) for i, steps in enumerate(known)]

    def _is_finished(self) -> bool:
        """Then the same command with no folder is rightly a new audit."""
        result = OutputFolder(self.output).result()
        if not (result and result.complete):
            return False
        return bool(MlflowClient(self.uri).get_run(result.run_id).info.status == "FINISHED")


def evidence(uri: str, run_id: str) -> dict[str, object]:
    """What must not differ between a disturbed run and a calm one, each alone in its experiment."""
    client = MlflowClient(uri, uri)
    run = client.get_run(run_id)
    experiment = [run.info.experiment_id]
    with TemporaryDirectory() as scratch:
        root = Path(client.download_artifacts(run_id, "", scratch))
        result = OutputFolder(root).result()
        files = {
            str(file.relative_to(root)): file.read_bytes()
            for pattern in ("tables/**/*.json", "findings.json", "images/**/*.*")
            for file in root.glob(pattern)
        }
    assert result
    return {
        "status": run.info.status,
        "runs": len(client.search_runs(experiment)),
        "versions": len(client.search_model_versions(f"run_id = '{run_id}'")),
        "logged models": len(client.search_logged_models(experiment)),
        "metrics": Counter(
            (key, each.step)
            for key in run.data.metrics
            for each in client.get_metric_history(run_id, key)
        ),
        "tables and images": files,
        "findings": result.model_copy(update={"run_id": ""}),
    }


def differences(found: dict[str, object], calm: dict[str, object]) -> list[str]:
    return [name for name in calm if found[name] != calm[name]]
