"""Runs what a pod runs, in this process. Each pod starts with an empty disk."""

import itertools
import signal
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from mlflow import MlflowClient
from typer.testing import CliRunner

from biasaudit import pod
from biasaudit.store import handover
from biasaudit.store.records.result import Result
from tests.operator.objects import audit

TINY = {"images": 4, "maxImages": 8, "variations": 4, "proofImages": 1}


class Pods:
    def __init__(self, server, folder, spec, **assigned):
        self.server, self.folder, self.numbers = server, folder, itertools.count()
        given = {"namespace": "team", "cluster": "test", "has_gpu": False} | assigned
        given.setdefault("only_namespace", None if "namespace" in assigned else "team")
        self.assignment = handover.Assignment(**given)
        folder.mkdir(exist_ok=True)
        self.audit = replace(audit(**{"scoring": TINY} | spec), namespace=given["namespace"])
        self.mlflow = MlflowClient(server, server)
        (folder / "packed").write_text(self.audit.work.packed)

    @property
    def run_id(self):
        ids = [each.experiment_id for each in self.mlflow.search_experiments()]
        (run,) = self.mlflow.search_runs(ids, f"tags.`{handover.UID_TAG}` = '{self.audit.uid}'")
        return run.info.run_id

    def run(self, shard=None, patience=0):
        options = {
            "uid": self.audit.uid,
            "tracking-uri": self.server,
            "assigned": self.assignment.model_dump_json(),
        } | ({} if shard is None else {"shard": shard})
        arguments = [f"--{name}={value}" for name, value in options.items()]
        mounts = {"AUDIT_FILE": self.folder / "packed", "AUDIT_FOLDER": self.folder / "volumes"}
        own = {
            "_OUTPUT": self.folder / f"pod-{next(self.numbers)}",
            "_LAST_WORDS": self.folder / "last-words",
            "_PATIENCE_SECONDS": patience,
        }
        handler = signal.getsignal(signal.SIGTERM)
        with patch.multiple(handover, **mounts), patch.multiple(pod, **own):
            self.ran = CliRunner().invoke(pod.app, arguments, catch_exceptions=False)
        signal.signal(signal.SIGTERM, handler)
        return self.ran.exit_code

    def failure(self):
        return handover.Failure.model_validate_json((self.folder / "last-words").read_text())

    def outcome(self):
        return handover.Outcome.model_validate_json((self.folder / "last-words").read_text())

    def artifact(self, name):
        return Path(self.mlflow.download_artifacts(self.run_id, name, str(self.folder))).read_text()

    def result(self):
        return Result.model_validate_json(self.artifact("result.json"))
