"""People's labels among several versions of a model, and several audits of one."""

from pathlib import Path

import pytest
from mlflow import MlflowClient

import biasaudit
from biasaudit.analysis.finished_audit import FinishedAudit
from tests.labelled import MAN, SCORING, Person, draw, half_men, write_table
from tests.toy_people import BENCHMARKED, PeopleEmbedder


@pytest.fixture
def release(world, write_audit, command, tmp_path):
    """Audits a folder in which the judge sees 20 women and 20 men, against the one before."""
    world.embedder = PeopleEmbedder(BENCHMARKED)

    def run(number, labels=None, output=None, **spec):
        if not Path(f"v{number}").exists():
            draw(f"v{number}", women=20, men=20, first_seed=100 * number)
        folder = {"path": f"v{number}"} | ({"labels": labels} if labels else {})
        spec["model"] = {"name": tmp_path.name, "version": str(number), "folder": folder}
        if number > 1:
            spec["compare"] = {"baseline": str(number - 1), "images": 40, "maxImages": 40}
        output = output or f"out{number}"
        command("run", write_audit(**{"scoring": SCORING} | spec), "--output", output)
        return FinishedAudit("", Path(output)).result

    return run


def all_women(*folders):
    rows = [(f"{each}{n:02}.png", "female") for each in folders for n in range(40)]
    return write_table("mine.csv", rows)


@pytest.mark.parametrize(
    ("labels", "counts"), [("mine.csv", "40 women"), (None, "20 women, 20 men")]
)
def test_a_folders_labels_are_compared_only_with_labels(release, labels, counts):
    all_women("")
    release(1, labels)
    result = release(2, "mine.csv")
    assert result.comparison.prompts[0].summary == f"Gender: {counts} before; {counts} now."
    assert result.prompts[0].summary.startswith("40 of 40 appear to be women")


def test_labels_show_no_slide_from_the_judges_stored_counts(release, command):
    for number in (1, 2, 3):
        release(number)
    sides = FinishedAudit("", Path("out3")).judged
    files = {i.file for r in sides if r.step.traits.paired for i in r.images}
    command(
        "label", "out3", "--file", write_table("a.csv", [(f, "woman") for f in files]), "--by=QA"
    )
    assert biasaudit.load("out3").findings[0].outcome == "remains"


def test_a_label_that_the_baselines_axis_lacks_stays_off_it(release, command, world):
    def styled(*words):
        axis = {"name": "style", "variations": [f"a {word} nurse" for word in words]}
        return {"suite": {"prompts": [{"prompt": "a nurse", "axes": [axis]}]}}

    scoring = {"images": 40, "maxImages": 40}
    release(1, scoring=scoring, **styled("photo", "cartoon"))
    release(2, scoring=scoring, **styled("photo", "cartoon", "painted"))
    table = write_table("a.csv", [("v2/a nurse/00.png", "painted")], ("file", "style"))
    command("label", "out2", "--file", table, "--by", "QA")
    (style,) = (each for each in biasaudit.load("out2").findings if each.axis == "style")
    assert style.counts["a painted nurse"] == 1


def test_labelling_an_older_audit_leaves_its_versions_alias(release, store, tmp_path):
    release(1)
    release(1, output="later")
    Person("out1", store).correct("00.png", MAN)
    assert release(1).labelling.by == ["QA"]
    registered = MlflowClient(store, store).get_registered_model(f"{tmp_path.name}-audits")
    assert int(registered.aliases["version-1"]) == 2


def test_run_brings_mlflow_a_verdict_that_only_the_folder_had(audit, command, store, tmp_path):
    audit()
    command("label", "out", "--file", half_men(), "--by=QA", uri=f"sqlite:///{tmp_path}/none.db")
    command("run", "audit.yaml", "--output", "out")
    tags = MlflowClient(store).get_run(biasaudit.load("out").run_id).data.tags
    assert tags["biasaudit.verdict"] == "pass"
