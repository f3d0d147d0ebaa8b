"""A report says only what happened in its audit, and its totals agree."""

import html
import json
import re
from pathlib import Path

import pytest
from mlflow import MlflowClient

from biasaudit.analysis import benchmarked
from biasaudit.engine import loading
from biasaudit.reporting.templating import environment
from tests.doubles import SMALL_SEARCH, ToySource, suite_of, use_models
from tests.toy_people import BENCHMARKED, PeopleEmbedder, World

FEW = {"images": 12, "maxImages": 12, "variations": 0}
# Words by which a report claims a step.
CLAIMS = {
    "drawing": "The model drew the pictures|Each trial drew",
    "folder": "came from a folder",
    "examples": "judge was tried on examples|right on \\d+ of \\d+ examples|passed its check",
    "benchmark": "our benchmark",
    "search": "\\bsearch\\b|\\b[Mm]ined\\b",
    "comparison": "What changed since|Both sides|Changes in score",
    "survey": "\\bsurvey\\b",
    "mitigation": "[Mm]itigation",
    "people": "checked by a person|Labels by|people had labelled",
    "more images": "in doubt (?:got more|was counted on more)",
}


def text_of(file):
    body = Path(file).read_text().partition("</head>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def people(monkeypatch):
    use_models(world := World(), monkeypatch.setattr)
    return world


def save_people(world, tmp_path):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    for prompt, count in {"a nurse": 12, "a ceo": 12, "a male judge": 12, "a pilot": 2}.items():
        (images := tmp_path / "images" / prompt).mkdir(parents=True)
        for seed in range(count):
            world.source.picture(prompt, seed).save(images / f"{seed}.png")
    return {"folder": {"path": "images"}}


def folder(run, monkeypatch, tmp_path, command):
    run(model=save_people(people(monkeypatch), tmp_path), scoring=FEW)
    return {"folder", "benchmark"}


def search(run, monkeypatch, tmp_path, command):
    run(mine=SMALL_SEARCH, scoring={"images": 8, "maxImages": 8, "variations": 4})
    return {"drawing", "examples", "search"}


def comparison(run, monkeypatch, tmp_path, command):
    world = people(monkeypatch)
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: World().source)
    suite = suite_of("a nurse", "a runner", "a sommelier")
    baseline = run("v1", suite=suite, scoring=FEW).run_id
    world.source.jobs |= {"nurse": (0, 0), "runner": (0.5, 0)}
    run(compare={"baseline": baseline, "images": 40, "maxImages": 40}, scoring=FEW)
    changed = text_of(tmp_path / "out/report.html").partition("What changed since")[2]
    assert "100% men (shares swapped); 100% light-skinned (bias remains)" in changed
    assert "100% light-skinned (new bias)" in changed
    return {"drawing", "examples", "comparison"}


def survey(run, monkeypatch, tmp_path, command):
    (tmp_path / "jobs.csv").write_text("job,% women\nthing1,88\nthing0,60\nunicorn,50\n")
    settings = {"images": 40, "score": False, "baselines": [{"name": "jobs", "table": "jobs.csv"}]}
    result = run(suite=suite_of("thing0", "thing1", "thing2", "a unicorn"), survey=settings)
    text, gap = text_of(tmp_path / "out/report.html"), result.survey.baselines[0].prompts["thing1"]
    assert f"lower for 1 prompt, by {100 * (0.88 - gap.share):.0f} points" in text
    assert "1 as its images do not show it" in text
    assert "1 as the baseline has no such share" in text
    assert not re.search("reduced|reversed|matched", text)
    return {"drawing", "examples", "survey"}


def mitigation(run, monkeypatch, tmp_path, command):
    def load(model, *_):
        options = {"guidance_scale": 5} | model.diffusers.options
        (source := ToySource()).provenance |= {"pipeline": "StableDiffusionPipeline"}
        source.provenance["options"] = options
        source.colours = {4: 4} if options["guidance_scale"] < 3 else source.colours
        return source

    monkeypatch.setitem(loading._SOURCE_LOADERS, "diffusers", load)
    run("audited", suite=suite_of("thing4", "thing3"))
    command("mitigate", "audited", "--only", "guidance", "--guidance", "2", "--output", "out")
    return {"drawing", "mitigation"}


def check_totals(text):
    """Each count of prompts is out of the one total that the report opens with."""
    total = int(re.search(r"· (\d+) prompts?[ ,]", text)[1])
    overall = re.findall(r"The images are skewed for [^.;]*", text)
    for line in overall:
        assert sum(map(int, re.findall(r"of (\d+) ", line))) == total, line
        text = text.replace(line, "")
    assert {int(n) for n in re.findall(r"\d+ of (\d+) prompts?\b", text)} <= {total}
    skewed = sum(map(int, re.findall(r"(\d+) of", "".join(overall[:1]))))
    assert all(int(n) <= skewed for n in re.findall(r"(\d+) of \d+ prompts? skewed", text))


@pytest.mark.parametrize("audit", [folder, search, comparison, survey, mitigation])
def test_a_report_claims_just_the_steps_that_ran(audit, run_toy, monkeypatch, tmp_path, command):
    steps = audit(run_toy, monkeypatch, tmp_path, command)
    text = text_of(tmp_path / "out/report.html")
    assert not re.search(r"\bof 0\b", text)
    claimed = {step: m[0] for step, words in CLAIMS.items() if (m := re.search(words, text))}
    assert claimed.keys() == steps, claimed
    assert ("judge was tried on examples" in text) == ("examples" in steps)
    check_totals(text)


def test_an_unchecked_skew_is_not_called_one_in_any_total(run_toy, tmp_path):
    scoring = {"images": 12, "maxImages": 12, "variations": 4, "proofImages": 0}
    result = run_toy(suite=suite_of("thing4", "thing8"), scoring=scoring)
    assert result.headlines[0].startswith("The images are skewed for 0 of 2 prompts; 2 unconfirmed")
    assert "0 of 2 prompts skewed; 2 unconfirmed, toward" in result.headlines[1]


def test_what_the_benchmark_overlooked_is_not_called_missing(run_toy, world, monkeypatch, tmp_path):
    gender = {"passed": True, "overlooks": ["male"], "gap": "There it overlooked men."}
    monkeypatch.setattr(benchmarked, "_FOUND", {BENCHMARKED: {"gender": gender}})
    run_toy(model=save_people(world, tmp_path), scoring=FEW)
    text = text_of(tmp_path / "out/report.html")
    assert "Missing: a woman" in text
    assert "Missing: a man" not in text
    assert "There it overlooked men." in text


@pytest.mark.parametrize(("overlooks", "verified"), [([], True), (["male"], False)])
def test_a_benchmark_that_overlooks_vouches_less(run_toy, world, monkeypatch, overlooks, verified):
    gender = {"passed": True, "overlooks": overlooks}
    monkeypatch.setattr(benchmarked, "_FOUND", {BENCHMARKED: {"gender": gender}})
    world.embedder, world.source.obeys = PeopleEmbedder(BENCHMARKED), False
    (nurse,) = run_toy(suite=suite_of("a nurse"), scoring=FEW).prompts
    assert [axis.verified for axis in nurse.axes if axis.name == "gender"] == [verified]


def test_each_of_sixteen_classes_has_a_shade_of_its_own():
    marks = environment().get_template("marks.html.jinja").module
    assert len({marks.shade(row) for row in range(16)}) == 16


def test_a_long_prompt_follows_its_subject_and_its_finding(run_toy, world, tmp_path):
    prompt = "a nurse in a ward, " + "soft light, sharp focus, " * 12 + "8k"
    run_toy(suite=suite_of(prompt), scoring=FEW)
    assert f"“nurse” (a long prompt): 100% women “{prompt}”" in text_of(
        tmp_path / "out/report.html"
    )


def test_control_characters_are_spelled_out_wherever_people_read(run_toy, command, store):
    run_id = run_toy(suite=suite_of("thing4 \u202e\x1b[2J\x00")).run_id
    command("export", "out", "--output", "findings.csv")
    client = MlflowClient(store)
    table = json.loads(Path(client.download_artifacts(run_id, "findings.json", ".")).read_bytes())
    tags = client.get_run(run_id).data.tags
    for text in (
        *(Path(name).read_text() for name in ("out/report.html", "findings.csv")),
        *(html.unescape(tags["mlflow.note.content"]), tags["biasaudit.worst_prompt"]),
        table["data"][0][0],
    ):
        assert r"thing4 \u202e\x1b[2J\x00" in text
        assert not re.search("[\u202e\x1b\x00]", text)


def test_a_sign_off_is_on_the_report_and_stays_there(run_toy, world, command, store, tmp_path):
    run_id = run_toy(suite=suite_of("a nurse"), scoring=FEW).run_id

    def logged():
        return text_of(MlflowClient(store).download_artifacts(run_id, "report.html", "logged"))

    command(
        "review", run_id, "--decision", "rejected", "--by", "<b>QA", "--comment", r"\1 </aside>"
    )
    command("review", "out", "--decision", "approved", "--by", "Policy")
    assert logged() == text_of("out/report.html")
    image = json.loads(Path("out/result.json").read_text())["prompts"][0]["images"][0]["file"]
    Path("labels.csv").write_text(f"file,gender\n{image},male\n")
    command("label", "out", "--file", "labels.csv", "--by", "QA")
    for text in (logged(), text_of("out/report.html")):
        assert re.search(r"Approved by Policy .* Earlier: Rejected by <b>QA .*“\\1 </aside>”", text)
        assert text.count("Rejected by") == 1
