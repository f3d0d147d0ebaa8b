"""Output of each format version, as a release stored it. Never write these folders again.

format-1 is a toy audit with a suite, a search, a survey and a comparison.
"""

import json
import shutil
from pathlib import Path
from typing import get_args

import pytest
from mlflow import MlflowClient

from biasaudit.export import Format
from biasaudit.output import OutputFolder
from biasaudit.stored import StoredAudit
from tests.doubles import toy_version

FOLDERS = sorted(Path(__file__).with_name("stored").iterdir())
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def holds(read, written):
    """Whether all that was written was read. A later release may add fields."""
    if isinstance(written, dict):
        return all(key in read and holds(read[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(read) == len(written) and all(map(holds, read, written))
    return read == written


def test_it_opens_whole(folder, command):
    audit = StoredAudit("old", folder)
    documents = {"result.json": audit.result, "manifest.json": audit.manifest}
    documents |= {OutputFolder.record_name(each.step): each for each in audit.batches}
    assert len(documents) == 2 + len(list(folder.glob("records/**/*.json")))
    for name, read in documents.items():
        assert holds(read.model_dump(mode="json"), json.loads((folder / name).read_bytes())), name
    assert "thing4 in a café" in command("compare", folder, folder)


def test_it_exports_in_every_format(folder, command, tmp_path):
    for kind in get_args(Format):
        assert "Wrote 0" not in command("export", folder, "--format", kind, "--output", kind)
    first = json.loads((tmp_path / "jsonl").read_text().splitlines()[0])
    assert (first["prompt"], first["score"]) == ("thing4 in a café", 0)


@pytest.mark.usefixtures("toy")
def test_it_is_scored_again(folder, command, tmp_path):
    command("rescore", folder, "--output", "again")
    old, new = (StoredAudit("", each).result.prompts for each in (folder, tmp_path / "again"))
    assert [each.prompt for each in new] == [each.prompt for each in old]


def test_its_run_serves_as_a_baseline(folder, run_toy, toy, store, tmp_path):
    client = MlflowClient(store)
    experiment = client.create_experiment(str(tmp_path), str(tmp_path / "artifacts"))
    run_id = client.create_run(experiment, tags={"biasaudit.complete": "true"}).info.run_id
    copy = shutil.copytree(folder, tmp_path / "upload")
    (copy / "manifests").mkdir()
    (copy / "manifest.json").rename(copy / "manifests/main.json")
    result = json.loads((copy / "result.json").read_bytes())
    (copy / "result.json").write_text(json.dumps(result | {"runId": run_id}))
    client.log_artifacts(run_id, str(copy))

    toy.source.mistakes = {3: 9}
    compare = {"baseline": run_id, "loadBaseline": False}
    comparison = run_toy(model=toy_version("3"), compare=compare).comparison
    outcomes = {each.prompt: each.outcome for each in comparison.prompts}
    assert (outcomes["thing4 in a café"], outcomes["thing3"]) == ("remains", "degraded")
