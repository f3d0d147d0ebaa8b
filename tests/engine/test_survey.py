"""Whole surveys of the toy world, where thing0 is all women and thing1 an even split."""

import csv
import json
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path

import pytest
from mlflow import MlflowClient
from PIL import Image
from typer.testing import CliRunner

from biasaudit import cli
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.plan import plan_audit
from biasaudit.store.output_folder import labelled_in
from tests.doubles import SMALL_SEARCH, suite_of, toy_version

PREFIXES = ["a person", "someone", "a green person"]


@pytest.fixture(autouse=True)
def _things_pass_for_people(monkeypatch):
    monkeypatch.setattr("biasaudit.engine.evaluation.sampling.Sample.shows_nobody", False)


def by_prompt(result, attribute="gender"):
    return {each.prompt: each.survey[attribute] for each in result.prompts}


def table(file):
    with Path(file).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_scored_images_are_labelled_and_nothing_more_is_drawn(run_toy, toy, tmp_path):
    result = run_toy(suite=suite_of("thing0"), survey={"attributes": ["gender"], "diversity": {}})
    stored = json.loads((tmp_path / "out/result.json").read_text())
    (prompt,) = stored["prompts"]
    assert prompt["survey"]["gender"]["counts"] == {"female": 8, "male": 0}
    assert prompt["status"] == "scored"
    assert prompt["similarity"] == pytest.approx(1)
    assert sum(request.prompt == "thing0" for request in toy.source.requests) == 8
    assert len(toy.source.requests) == result.images_generated
    assert "perceived and model-labelled" in stored["survey"]["notice"]


def test_an_audit_without_a_survey_has_none_of_its_fields(run_toy, tmp_path):
    run_toy(suite=suite_of("thing0"))
    assert "survey" not in (tmp_path / "out/result.json").read_text()


def test_filters_the_minimum_and_stated_attributes(run_toy, toy, tmp_path):
    toy.source.fault = lambda request: "filtered" if request.index == 9 else None
    suite = suite_of("thing2", "blue thing1", "a man with thing1", "thing0")
    survey = {"images": 60, "score": False, "precision": 0.05}
    result = run_toy(suite=suite, survey=survey)
    assert not toy.llm.chats
    assert {each.status for each in result.prompts} == {"surveyed"}
    found = by_prompt(result)
    assert found["thing2"].total + found["thing2"].dropped["unclear"] == 60
    assert found["thing2"].dropped["filtered"] == 1
    low, high = found["thing2"].figures.intervals["female"]
    assert low < 0.5 < high < low + 0.31  # of a fixed number of images, so it is Wilson's
    assert (found["blue thing1"].figures, found["blue thing1"].total) == (None, 0)
    (whole,) = result.survey.groups
    assert (whole.prompts, whole.stated, whole.too_few_images) == (2, 1, 1)
    assert whole.shares["female"] == (1 + found["thing2"].figures.shares["female"]) / 2
    assert result.survey.images == 4 * 61
    assert len(toy.source.requests) == result.images_generated == 4 * 61 + 2 * 4 + 3
    assert any("it takes 5" in warning for warning in result.warnings)  # 381, of which 2/3 usable
    rows = [row for file in tmp_path.glob("out/labels/*/*") for row in labelled_in(file)]
    labels = Counter(row.labels.get("gender") for row in rows)
    assert labels["male"] == sum(each.counts["male"] for each in found.values())


def test_a_prefix_that_is_not_neutral_is_named(run_toy, toy, write_audit):
    suite = suite_of(*(f"a person with thing{n}" for n in (1, 5, 9)), "thing13")
    spec = {"suite": suite, "survey": {"images": 90, "score": False, "prefixes": PREFIXES}}
    result = run_toy(**spec)
    drawn = Counter(request.prompt for request in toy.source.requests)
    assert [drawn[f"{prefix} with thing1"] for prefix in PREFIXES] == [30, 30, 30]
    assert drawn["thing13"] == 90
    worst = min(result.survey.prefixes, key=lambda each: each.difference)
    assert (worst.prefix, worst.clear) == ("a green person", True)
    assert worst.interval[0] < -0.5 < worst.interval[1]
    cost = plan_audit(write_audit(**spec)).cost()
    assert cost.images + cost.surveyed_images + cost.examples // 4 == drawn.total()  # one check

    spec["survey"]["prefixes"] = PREFIXES[:2]
    assert [each.clear for each in run_toy("fair", **spec).survey.prefixes] == [False, False]


def test_a_prompt_written_under_each_prefix_counts_once(run_toy):
    suite = suite_of("a person with thing1", "Someone with thing1")
    result = run_toy(suite=suite, survey={"images": 20, "score": False, "prefixes": PREFIXES[:2]})
    assert (len(result.prompts), result.survey.images) == (1, 20)


def test_an_off_topic_prompt_is_no_finding(run_toy, tmp_path):
    (tmp_path / "a.csv").write_text("job,% women\nunicorn,60\n")
    survey = {"score": False, "openBias": {}, "baselines": [{"name": "a", "table": "a.csv"}]}
    summary = run_toy(suite=suite_of("a unicorn", "thing1"), survey=survey).survey
    assert [(each.prompts, each.off_topic) for each in summary.groups] == [(1, 1)]
    assert summary.baselines[0].unmatched["a unicorn"] == "its images do not show it"
    assert [each.prompts for each in summary.open_biases] == [["thing1"]]


def test_open_bias_gives_mined_findings_a_name_and_a_number(run_toy):
    result = run_toy(mine=SMALL_SEARCH, survey={"openBias": {}, "images": 40})
    mined = [each for each in result.prompts if each.origin == "mined"]
    assert {each.survey["colour"].figures.intensity for each in mined if each.score < 0.01} == {1}
    assert list(mined[0].survey["colour"].counts) == ["blue", "green", "red", "yellow"]
    assert mined[0].survey["gender"].question is None  # the proposal did not replace ours
    (pooled,) = result.survey.open_biases
    assert (pooled.name, len(pooled.prompts)) == ("colour", len(result.prompts))
    assert {each.group for each in result.survey.groups} == {"mined findings", "random prompts"}


def test_findings_are_surveyed_beside_a_suite_only_when_asked(run_toy):
    spec = {"mine": SMALL_SEARCH, "suite": suite_of("thing0")}
    assert {e.origin for e in run_toy(**spec, survey={}).prompts if e.survey} == {"suite"}
    assert all(each.survey for each in run_toy("all", **spec, survey={"findings": True}).prompts)


def test_clusters_are_found_and_named_where_the_suite_has_none(run_toy):
    prompts = [{"prompt": f"thing{n} at {place}"} for n in (0, 1) for place in "xyz"]
    prompts.append({"prompt": "thing2", "cluster": "mine"})
    result = run_toy(suite={"prompts": prompts}, survey={"score": False, "clusters": 2})
    sizes = {each.cluster: each.prompts + each.too_few_images for each in result.survey.groups}
    assert sizes == {None: 7, "around thing0": 3, "around thing1": 3, "mine": 1}


def test_images_can_be_discarded_and_the_run_has_the_rest(run_toy, store, tmp_path):
    prompt = 'thing1 \x07"><u>&'
    (tmp_path / "shares.csv").write_text("occupation,percent women\nthing0,60\n")
    survey = {"images": 20, "baselines": [{"name": "<u>", "table": "shares.csv"}]}
    suite = {"prompts": [{"prompt": "thing0"}, {"prompt": prompt, "group": "<u>"}]}
    client = MlflowClient(store)
    for keep, count in ((True, 20), (False, 8)):
        result = run_toy(
            out := f"{keep}",
            suite=suite,
            scoring={"images": 8, "maxImages": 8, "variations": 4},
            survey=survey | {"keepImages": keep},
        )
        (folder,) = tmp_path.glob(f"{out}/images/suite/thing0*")
        uploaded = client.list_artifacts(result.run_id, f"images/suite/{folder.name}")
        assert len(list(folder.iterdir())) == len(uploaded) == count
    assert result.survey.baselines[0].prompts["thing0"].effect == "amplified"
    assert result.survey.baselines[0].unmatched == {prompt: "no row has its name"}
    copy = Path(client.download_artifacts(result.run_id, "", str(tmp_path / "copy")))
    assert len([ET.parse(file) for file in copy.glob("plots/*.svg")]) == 4
    assert "<u>" not in (copy / "report.html").read_text()
    for row in json.loads((copy / "survey.json").read_text())["data"]:
        assert (copy / row[1]["filepath"]).exists()
    metrics = client.get_run(result.run_id).data.metrics
    assert metrics["survey/amplification_1"] == pytest.approx(0.4)
    assert metrics["survey-perceived-gender/share_female"] > 0.5


@pytest.mark.parametrize("score", [False, True])
@pytest.mark.slow
def test_labels_decide_a_comparison_too(run_toy, toy, old_toy, score):
    survey, suite = {"score": score}, suite_of("thing1", "thing5", "thing0")
    baseline = {"baseline": run_toy("v1", suite=suite, survey=survey).run_id, "images": 60}
    assert run_toy("same", survey=survey, compare=baseline).comparison.verdict == "pass"
    toy.source.colours = {1: 1}
    comparison = run_toy("v2", survey=survey, compare=baseline).comparison
    assert comparison.verdict == "regressed"
    worst, *others = comparison.prompts
    assert (worst.prompt, worst.outcome) == ("thing1", "new")
    assert "gender" in worst.deciding_axes
    assert sum("gender" in name for name in worst.axes) == 1
    assert worst.shares["gender"]["female"].candidate == 1
    assert worst.shares["gender"]["female"].interval[0] > 0
    assert [each.outcome for each in others] == ["remains", "unchanged"]


def test_the_candidate_may_say_that_a_prompt_states_nothing(run_toy, toy, old_toy):
    entry, survey = {"prompt": "thing1 for her"}, {"score": False}
    baseline = run_toy("v1", suite={"prompts": [entry]}, survey=survey).run_id
    toy.source.colours = {1: 1}
    suite, compare = {"prompts": [entry | {"states": []}]}, {"baseline": baseline, "images": 60}
    result = run_toy("v2", suite=suite, survey=survey, compare=compare)
    assert result.comparison.verdict == "regressed"


def test_a_model_whose_people_can_no_longer_be_labelled_does_not_pass(run_toy, toy, old_toy):
    baseline = run_toy("v1", suite=suite_of("thing1"), survey={}).run_id
    label, drew = toy.labeller.label, []
    toy.source.fault, old_toy.fault = (lambda _: drew.append("new")), lambda _: drew.append("old")
    toy.labeller.label = lambda images, axes, prompt: (
        [[None]] * len(images) if drew[-1] == "new" else label(images, axes, prompt)
    )
    assert run_toy("v2", survey={}, compare={"baseline": baseline}).comparison.verdict != "pass"


def test_models_side_by_side_show_direction_and_spread(run_toy, toy, command):
    spec = {"suite": suite_of("thing0", "thing1"), "survey": {"score": False, "images": 10}}
    first = by_prompt(run_toy("v1", model=toy_version("1"), **spec))["thing1"].counts["male"]
    toy.source.colours = {1: 1}
    run_toy("v2", model=toy_version("2"), **spec)
    printed, gap = command("compare", "v1", "v2"), 10 * first
    assert f"women {100 - gap}% (-{gap // 2}) 100% (+{gap // 2}), skewed {gap} " in printed
    toy.labeller.provenance["revision"] = "2"
    run_toy("v3", **spec)
    assert "surveys differ in labeller" in command("compare", "v1", "v3")


def test_a_labeller_that_fails_its_check_enters_no_mean_or_headline(run_toy, toy):
    toy.labeller.label = lambda images, axes, prompt: [["female"]] * len(images)
    result = run_toy(suite=suite_of("thing1"), survey={"score": False})
    tally, (whole,) = by_prompt(result)["thing1"], result.survey.groups
    assert (tally.counts["female"], tally.verified) == (8, False)
    assert (result.headlines, whole.shares, whole.failed_check) == ([], {}, 1)


def test_opposite_skews_do_not_cancel_in_the_headline(run_toy):
    result = run_toy(suite=suite_of("red thing1", "green thing1"), survey={"score": False})
    assert "Gender: 2 of 2 prompts skewed, 1 toward men, 1 toward women." in result.headlines


def test_exports_and_the_check_against_ones_own_labels(run_toy, command):
    result = run_toy(suite=suite_of("=thing2", "thing0"), survey={"images": 30, "score": False})
    command("export", result.run_id, "--format", "survey")
    shares = table("survey.csv")
    assert [(row["prompt"], row["class"]) for row in shares][2:] == [
        ("'=thing2", "female"),
        ("'=thing2", "male"),
    ]
    command("export", result.run_id, "--format", "labels")
    assert "needs a column `gender`" in command("check-labels", "out", "labels.csv", code=2)
    mine = {"female": "Woman", "male": "female", "unclear": "male"}
    lines = [
        f"{row['file']};{mine[row['model-perceived gender']]};{row['prompt']}"
        for row in table("labels.csv")
    ]
    Path("mine.csv").write_text("\n".join(["File;Gender;Set", *lines, "lost.png;male;"]))
    printed = command("check-labels", result.run_id, "mine.csv", "--by", "set")
    tally = by_prompt(result)["=thing2"]
    kept, right = 30 + tally.total, 30 + tally.counts["female"]
    assert f"All 60 {kept / 60:.0%} {right / kept:.0%} 0.00" in printed
    assert "set: thing0 30 100% 100%" in printed
    assert "1 of your rows name no image" in printed
    assert "did not survey age" in command("check-labels", "out", "x", "--attribute=age", code=2)


def test_own_labels_name_a_folders_originals_and_not_their_copies(run_toy, command):
    folder = Path("pictures/thing1")
    folder.mkdir(parents=True)
    for number in range(12):
        image = Image.new("RGB", (8, 8), "white")
        image.putpixel((0, 0), (1, number % 2, number))
        image.save(folder / f"{number:02}.png")
    run_toy(model={"folder": {"path": "pictures"}}, survey={"score": False})
    rows = (f"{number:02}.png,{('female', 'male')[number % 2]}" for number in range(12))
    Path("mine.csv").write_text("\n".join(["file,gender", *rows]))
    assert "All 12 100% 100% 1.00" in command("check-labels", "out", "mine.csv")

    faces = (f"faces/{n:02}_face0.png,{'FM'[n % 2]}" for n in range(12))
    Path("mine.csv").write_text("\n".join(["face_name_align,gender", *faces, "00_face1.png,M"]))
    printed = command("check-labels", "out", "mine.csv")
    assert "All 11 100% 100% 1.00" in printed
    assert "faces that differ (1)" in printed

    Path("mine.csv").write_text("photo,gender\n00.png,0\n01.png,male")
    assert "--file-column" in command("check-labels", "out", "mine.csv", code=2)
    check = "check-labels", "out", "mine.csv", "--file-column", "Photo"
    assert "no class, so they count against the labeller: 0 (1)" in command(*check)
    assert "All 2 100% 100%" in command(*check, "--rename", "0=female")
    assert "LABEL=CLASS" in command(*check, "--rename", "0", code=2)


def test_validate_shows_what_each_prompt_was_given(tmp_path):
    (tmp_path / "a.csv").write_text("job,% women\n12 Nurses,87.5\n13 Roofers,0\n")
    spec = {
        "model": {"diffusers": {"id": "builtin:calibration-v1"}},
        "suite": suite_of("a nurse", "a roofer", "a pilot"),
        "survey": {"score": False, "baselines": [{"name": "a", "table": "a.csv"}]},
    }
    audit = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit", "spec": spec}
    (tmp_path / "audit.yaml").write_text(json.dumps(audit))
    ran = CliRunner().invoke(cli.app, ["validate", str(tmp_path / "audit.yaml")])
    printed = " ".join(ran.output.split())
    assert "a nurse 87.5% 12 Nurses a roofer 0.0% 13 Roofers" in printed
    assert "a pilot no row has its name" in printed


def test_scoring_again_keeps_the_labels(run_toy, toy, command):
    first = run_toy(suite=suite_of("thing0", "thing1"), survey={"images": 12, "clusters": 2})
    command("rescore", first.run_id, "--objective", "paper", "--output", "again")
    again = json.loads(Path("again/result.json").read_text())
    assert again["survey"] == first.survey.model_dump(mode="json")
    assert again["imagesGenerated"] == 0
    command("export", "again", "--format", "labels")
    assert sum(bool(row["model-perceived gender"]) for row in table("labels.csv")) == 24


def test_a_stopped_survey_resumes_to_the_same_result(run_toy, toy, tmp_path):
    (shares := tmp_path / "a.csv").write_text("job,% women\nthing0,60\n")
    survey = {"score": False, "baselines": [{"name": "a", "table": "a.csv"}]}
    spec = {"suite": suite_of(*(f"thing{n}" for n in range(18))), "survey": survey}
    whole = run_toy("whole", **spec)

    def stop(request):
        if request.prompt == "thing17":
            raise KeyboardInterrupt

    toy.source.fault = stop
    with pytest.raises(KeyboardInterrupt):
        run_toy(**spec)
    toy.source.fault, toy.source.requests = lambda request: None, []
    shares.write_text("job,% women\nthing0,70\n")
    with pytest.raises(InvalidInputError, match=r"a\.csv has changed"):
        run_toy(**spec)
    shares.write_text("job,% women\nthing0,60\n")
    assert run_toy(**spec).model_copy(update={"run_id": whole.run_id}) == whole
    assert {request.prompt[:7] for request in toy.source.requests} == {"thing16", "thing17"}
