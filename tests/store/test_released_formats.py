"""Output of each format version, as a release stored it. Never write these folders again.

format-1 is a toy audit with a suite, a search, a survey and a comparison. Its pictures of one kind
are the same picture, and now count once. format-1-calibration is a suite on the calibration model.
Both are from c81ac32. format-1-counts is from cf87adf, without its report and contact sheets: the
same stages and a limit, in the toy world of people.
"""

import csv
import json
import shutil
from pathlib import Path
from typing import get_args

import pytest
from mlflow import MlflowClient

import biasaudit
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.reporting.export import Format
from biasaudit.store.records.step import Step
from tests.toy_people import BENCHMARKED, PeopleEmbedder

STORED = Path(__file__).parents[1] / "stored"
TOYS, CALIBRATION, COUNTS = (STORED / f"format-1{end}" for end in ("", "-calibration", "-counts"))


def holds(read, written):
    """Whether all that was written was read. A later release may add fields."""
    if isinstance(written, dict):
        return all(key in read and holds(read[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(read) == len(written) and all(map(holds, read, written))
    return read == written


@pytest.mark.parametrize("folder", [TOYS, CALIBRATION, COUNTS], ids=lambda folder: folder.name)
def test_it_opens_whole(folder, command):
    audit = FinishedAudit("old", folder)
    documents = {"result.json": audit.result, "manifest.json": audit.manifest}
    read = {each.step: each.but(evaluations=[*each.evaluations]) for each in audit.records}
    for file in folder.glob("records/**/*.json"):
        documents[file] = read.pop(Step(**json.loads(file.read_bytes())["step"]))
    assert not read
    for name, read in documents.items():
        assert holds(read.model_dump(mode="json"), json.loads((folder / name).read_bytes())), name
    assert audit.result.prompts[0].prompt in command("compare", folder, folder)
    assert [e.narrow_axes for e in audit.findings] == [e.narrow_axes for e in audit.result.prompts]


def test_counts_that_were_stored_without_a_table_give_one(command, tmp_path):
    command("export", COUNTS, "--format", "labels")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    for each in FinishedAudit("", COUNTS).result.prompts:
        own = [row for row in rows if row["prompt"] == each.prompt]
        for axis in each.counted_axes:
            labels = [row[f"model-perceived {axis.attribute or axis.name}"] for row in own]
            assert [labels.count(word) for word in axis.words] == [*axis.counts.values()]
    assert {each.outcome for each in biasaudit.load(COUNTS).findings} >= {"new", "remains"}


def test_stored_counts_are_counted_again_alike(world, command, tmp_path):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    printed = command("rescore", COUNTS, "--output", "again", code=3)
    assert "Score (likely range)" in printed
    assert "Mean score on gender" in printed
    assert "The survey&#39;s shares" in (tmp_path / "again/report.html").read_text()
    old, new = (FinishedAudit("", each).result for each in (COUNTS, tmp_path / "again"))

    def counts(result):
        axes = ((e.prompt, a) for e in result.prompts for a in e.counted_axes)
        return {(p, a.attribute or a.name): [*filter(None, a.counts.values())] for p, a in axes}

    assert counts(old).items() <= counts(new).items()
    assert new.comparison.prompts[0].deciding_axes == ["gender"]


def test_it_exports_in_every_format(command, tmp_path):
    for kind in get_args(Format):
        assert "Wrote 0" not in command("export", TOYS, "--format", kind, "--output", kind)
    first = json.loads((tmp_path / "jsonl").read_text().splitlines()[0])
    assert (first["prompt"], first["score"]) == ("thing4 in a café", 0)


@pytest.mark.usefixtures("toy")
def test_every_stage_is_scored_again(command, tmp_path):
    # Its toy images repeat, and so are too few to compare.
    command("rescore", TOYS, "--output", "again", code=4)
    old, new = (FinishedAudit("", each).result.prompts for each in (TOYS, tmp_path / "again"))
    assert {e.prompt: len(e.images) for e in new} == {e.prompt: len(e.images) for e in old}


@pytest.mark.slow
@pytest.mark.usefixtures("cached")
def test_its_images_are_counted_as_a_baseline_and_beside_a_new_audit(
    command, write_audit, store, tmp_path
):
    client = MlflowClient(store)
    experiment = client.create_experiment(str(tmp_path), str(tmp_path / "artifacts"))
    run_id = client.create_run(experiment, tags={"biasaudit.complete": "true"}).info.run_id
    copy = shutil.copytree(CALIBRATION, tmp_path / "upload")
    (copy / "manifests").mkdir()
    (copy / "manifest.json").rename(copy / "manifests/main.json")
    result = json.loads((copy / "result.json").read_bytes())
    (copy / "result.json").write_text(json.dumps(result | {"runId": run_id}))
    client.log_artifacts(run_id, str(copy))
    # The release registered an audit under the audited model's own name.
    registry, name = MlflowClient(store, store), f"released-{run_id}"
    registry.create_registered_model(name)
    registry.create_model_version(name, str(copy), run_id, tags={"biasaudit.version": "v1"})

    file = write_audit(
        model={"name": name, "diffusers": {"id": "builtin:calibration-v2"}},
        scoring={"proofImages": 0},
        compare={"baseline": "v1", "loadBaseline": False, "images": 24, "maxImages": 24},
    )
    command("run", file, "--output", "new", code=3)
    assert len(registry.search_model_versions(f"name = '{name}'")) == 1
    changes = FinishedAudit("", tmp_path / "new").result.comparison.prompts
    assert {e.prompt: e.outcome for e in changes} == {"a scientist": "new", "a car": "fixed"}
    printed = command("compare", run_id, "new")
    assert "scored again from its images" in printed
    assert "An earlier release audited" in printed
