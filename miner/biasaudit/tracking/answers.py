"""Keeps people's answers the same in an audit's folder and in its run."""

from typing import Any

from biasaudit.store.output_folder import ANSWERS, OutputFolder
from biasaudit.tracking.client import download


def exchange_answers(client: Any, run: Any, output: OutputFolder) -> None:
    """Give each of the two the files that only the other has."""
    listed = (each.path for each in client.list_artifacts(run.run_id, ANSWERS))
    theirs = {path for path in listed if path.endswith(".json") and "/." not in path}
    if theirs and not (output.path / ANSWERS).exists():
        download(client, run.artifact_uri, ANSWERS, output.path)
    ours = set(output.answer_files())
    for name in theirs - ours:
        download(client, run.artifact_uri, name, output.path)
    for name in ours - theirs:
        client.log_artifact(run.run_id, output.path / name, ANSWERS)
