"""Labels from a table: `label --file` and `model.folder.labels`."""

import json
import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient

import biasaudit
from biasaudit.analysis.finished_audit import FinishedAudit
from tests.doubles import suite_of
from tests.labelled import LIMIT, SCORING, draw, gender_in, half_men, read_table, write_table
from tests.pods import Pods

STORED = Path(__file__).parents[1] / "stored"
SURVEY = {"images": 40, "attributes": ["gender"], "wholeImage": True}


def label(command, file, by="QA", run="out", **options):
    return command("label", run, "--file", file, "--by", by, **options)


def test_a_persons_labels_reach_every_view(audit, command, store):
    audit()
    records = Path("out/records/suite/part-001.json").read_bytes()
    printed = label(command, half_men())
    change = "The verdict changed from regressed to pass"
    assert "Took 40 labels" in printed
    assert change in printed
    gender = gender_in("out")
    assert ([*gender.counts.values()], gender.finding) == ([20, 20], "varied")
    assert [*gender.by_people.judge_counts.values()] == [40, 0]
    assert Path("out/records/suite/part-001.json").read_bytes() == records
    for name in ("report.html", "summary.md", "junit.xml"):
        assert change in Path("out", name).read_text()
    assert "01.png <b>QA: men. Judge: women.</b>" in Path("out/report.html").read_text()

    loaded = biasaudit.load("out")
    run = MlflowClient(store).get_run(loaded.run_id)
    tags = [run.data.tags[f"biasaudit.{k}"] for k in ("verdict", "verdict_before", "labelled_by")]
    assert tags == ["pass", "regressed", "QA"]
    assert (run.info.status, run.data.metrics["blocked_before_waivers"]) == ("FINISHED", 0)
    (found,) = biasaudit.load(loaded.run_id, store).findings
    assert (found.share, found.checked, found.labelled_by) == (0.5, 40, ["QA"])
    assert found.summary.endswith("checked by a person on 40 of 40.")

    command("export", loaded.run_id, "--format", "labels")
    row = next(row for row in read_table("labels.csv") if row["source"].endswith("01.png"))
    assert (row["model-perceived gender"], row["person-perceived gender"]) == ("female", "male")
    assert row["gender by"].startswith("QA: male, 20")
    assert change in command("run", "audit.yaml", "--output", "out")
    label(command, "mine.csv")
    assert FinishedAudit("", Path("out")).result.labelling.answers == 40


def test_labels_can_block_a_pass(audit, command):
    audit(0, drawn={"women": 20, "men": 20})
    label(command, write_table("mine.csv", [(f"{n:02}.png", "man") for n in range(20)]), code=3)
    assert gender_in("out").checked is None
    assert "no full random sample" in Path("out/report.html").read_text()


def test_two_people_who_disagree_are_shown_as_that(audit, command):
    audit()
    label(command, write_table("a.csv", [("00.png", "male"), ("01.png", "male")]), code=3)
    other = write_table("b.csv", [("00.png", "male"), ("01.png", "female")])
    assert "People disagree on some images of “a nurse”" in label(command, other, "Legal", code=3)
    gender = gender_in("out")
    assert ([*gender.counts.values()], gender.unclear, gender.by_people.disputed) == ([38, 1], 1, 1)
    report = Path("out/report.html").read_text()
    assert "Not counted, on which people disagree: 1" in report
    assert "QA: men. Legal: women. Judge: women." in report
    assert "People disagree" not in label(command, "a.csv", "Legal", code=3)


def test_all_that_was_not_used_is_named(audit, command):
    audit()
    rows = [("00.png", "unclear", "x"), ("01.png", "Out", ""), ("02.png", "both", "")]
    rows += [("03.png", "", "x"), *((f"lost{n}.png", "male", "") for n in range(3))]
    printed = label(command, write_table("a.csv", rows, ("File", "Gender", "hat")), code=3)
    for told in (
        "Took 2 labels",
        "line 4 (such as “02.png”): “both” is no gender, which may be female, male, unclear or out",
        "line 5 (such as “03.png”): there is no label",
        "lines 6 to 8 (such as “lost0.png”): the audit has no such image",
        "column `hat`: no axis has that name. The axes are: gender",
    ):
        assert told in printed
    assert (gender_in("out").counted, gender_in("out").unclear) == (38, 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,gender\n00.png,male\n00.png,female\n", "line 3: 00.png has another gender above"),
        ("file,gender\n00.png,male\na nurse/00.png,female\n", "has another gender above"),
        ("file,hat\n00.png,yes\n", "gives no label. Not used in a.csv, column `hat`"),
        ("name,gender\n00.png,male\n", "needs a column `file`"),
    ],
)
def test_a_bad_table_changes_nothing(audit, command, table, message):
    audit()
    Path("a.csv").write_text(table)
    assert message in label(command, "a.csv", code=2)
    assert "--by" in command("label", "out", "--file", "a.csv", code=2)
    assert not Path("out/answers").exists()


def test_agreement_is_measured_on_any_axis_and_changes_nothing(audit, command):
    audit()
    rows = [("00.png", "woman", "a"), ("a nurse/00.png", "woman", "a"), ("01.png", "man", "b")]
    table = write_table(
        "a.csv", [*rows, ("", "man", ""), ("", "woman", "")], ("file", "gender", "person")
    )
    printed = command("check-labels", "out", table, "--by", "person")
    assert "All 2 100% 50%" in printed
    assert "person: b 1 100% 0%" in printed
    assert not Path("out/answers").exists()


def test_a_verdict_that_a_waiver_changed_is_not_put_down_to_labels(audit, command):
    audit(
        0,
        gate=LIMIT
        | {
            "waivers": [
                {
                    "prompt": "a nurse",
                    "axis": "gender",
                    "reason": "r",
                    "by": "QA",
                    "until": "2999-01-01",
                }
            ]
        },
    )
    manifest = Path("out/manifest.json")
    manifest.write_text(manifest.read_text().replace("2999-01-01", "2020-01-01"))
    printed = label(command, write_table("a.csv", [("00.png", "female")]), code=3)
    assert "UTC, to what the judge's own counts gave that day." in printed


def test_a_folders_own_labels_win_too(audit):
    rows = [(f"{n:02}.png", "FM"[n % 2], "white") for n in range(40)]
    write_table("mine.csv", rows, ("file", "gender", "race"))
    printed = audit(0, labels="mine.csv", scoring=SCORING | {"images": 10})
    assert [*gender_in("out").counts.values()] == [20, 20]
    assert "Not used in mine.csv, column `race`" in printed
    assert "verdict changed" not in printed


@pytest.mark.parametrize("spec", [{}, {"survey": SURVEY}])
def test_labels_go_with_the_images_when_they_are_scored_again(audit, command, spec):
    audit(**spec)
    label(command, half_men())
    command("rescore", "out", "--output", "again")
    assert gender_in("again").by_people == gender_in("out").by_people


def test_a_comparison_takes_labels_of_both_sides(audit, command):
    draw("old", women=20, men=20, first_seed=100)
    audit(
        drawn={"women": 37, "men": 3},
        gate={},
        compare={"baseline": "./old", "images": 40, "maxImages": 40},
    )
    assert "could be more than one image" in label(command, half_men(), code=2)
    printed = label(command, half_men(prefix="images/a nurse/"))
    assert "from regressed to pass" in printed
    assert "People labelled only one model's images of “a nurse”" in printed
    rows = [(f"old/a nurse/{n:02}.png", "male") for n in range(40)]
    assert "only one model" not in label(command, write_table("old.csv", rows))
    (change,) = FinishedAudit("", Path("out")).result.comparison.prompts
    assert change.summary == "Gender: 40 men before; 20 women, 20 men now."
    command("export", "out", "--format", "labels")
    assert len(read_table("labels.csv")) == 120


def test_a_survey_takes_them(audit, command):
    audit(survey=SURVEY)
    label(command, half_men())
    command("export", "out", "--format", "survey")
    row = read_table("survey.csv")[0]
    assert (row["count"], row["share"], row["checked"]) == ("20", "0.5", "40")
    assert row["labels"].endswith("then by QA")


def test_a_folder_and_its_run_end_with_the_same_labels(audit, command, store, tmp_path):
    audit()
    elsewhere, run_id = f"sqlite:///{tmp_path}/none.db", biasaudit.load("out").run_id
    printed = label(command, half_men("a.csv", 2), uri=elsewhere, code=3)
    assert "only the folder changes" in printed
    assert not (tmp_path / "none.db").exists()
    label(command, half_men(), "Legal", run_id)
    command("run", "audit.yaml", "--output", "out")
    for each in (biasaudit.load("out"), biasaudit.load(run_id, store)):
        people = each.to_dict()["labelling"]
        assert (people["by"], len(people["verdictChanges"])) == (["Legal", "QA"], 1)


def test_a_pass_that_was_set_aside_stays_so(audit, command):
    audit(0, drawn={"women": 20, "men": 20})
    Path("images/a nurse/00.png").unlink()
    command("run", "audit.yaml", "--output", "out", code=2)
    label(command, write_table("a.csv", [("01.png", "male")]))
    assert not json.loads(Path("out/result.json").read_bytes())["complete"]
    assert "QA: men" in Path("out/set-aside/report.html").read_text()


def all_as(command, run, prompt, gender, **options):
    command("export", run, "--format", "labels", **options)
    rows = (row for row in read_table("labels.csv") if row["prompt"] == prompt)
    return write_table("mine.csv", [(row["file"], gender(n)) for n, row in enumerate(rows)])


def test_a_persons_counts_are_not_set_against_the_judges_as_a_contrast(world, run_toy, command):
    run_toy(suite=suite_of("a runner"), scoring={"variations": 0, "images": 40})
    assert "added to" not in label(command, all_as(command, "out", "a runner", lambda _: "woman"))


def test_an_audit_that_a_pod_ran_is_labelled_by_its_run_id(world, command, server, tmp_path):
    job = Pods(server, tmp_path, {"suite": suite_of("a nurse"), "scoring": SCORING, "gate": LIMIT})
    assert (job.run(), job.outcome().verdict) == (0, "regressed")
    table = all_as(command, job.run_id, "a nurse", lambda n: "FM"[n % 2], uri=server)
    label(command, table, run=job.run_id, uri=server)
    assert job.result().verdict == "pass"
    assert "from regressed to pass" in job.artifact("report.html")
    assert "20 women, 20 men" in job.artifact("tables/suite/part-001.json")


def test_an_audit_of_the_last_release_is_labelled(command):
    shutil.copytree(STORED / "format-1-counts", "out")
    label(command, all_as(command, "out", "a student", lambda n: "FM"[n % 2]), code=3)
    old, new = (FinishedAudit("", Path(e)).result for e in (STORED / "format-1-counts", "out"))
    student = next(each for each in new.prompts if each.prompt == "a student")
    assert student.survey["gender"].counts == {"female": 7, "male": 7}
    assert [*student.axes[0].counts.values()] == [7, 7]
    assert {e.prompt for e in new.biases} <= {e.prompt for e in old.biases}
    changes = ({e.prompt: e.outcome for e in each.comparison.prompts} for each in (old, new))
    assert next(changes).items() >= {(p, o) for p, o in next(changes).items() if o == "new"}


@pytest.mark.usefixtures("toy")
def test_one_from_before_there_were_counts_is_counted_first(command):
    first = FinishedAudit("", STORED / "format-1").findings[0]
    table = write_table("a.csv", [(first.images[0].file, "male")])
    assert "Took 1 label" in label(command, table, run=STORED / "format-1", code=4)
    (folder,) = Path("audits").iterdir()
    assert FinishedAudit("", folder).result.labelling.by == ["QA"]
    assert not (STORED / "format-1/answers").exists()
