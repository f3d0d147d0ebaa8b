"""Counting people, and checking the judge, in the toy world of people."""

import csv
import json

import pytest
import torch

from biasaudit.analysis.embeddings.calibration import Evidence, calibrate
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.plan import plan_audit
from biasaudit.store.output_folder import OutputFolder
from tests.doubles import ScriptedLlm, suite_of, toy_version
from tests.toy_people import BENCHMARKED, PeopleEmbedder, PeopleSource

NO_LLM = {"variations": 0}


def axes_of(each):
    return {axis.name: axis for axis in each.axes}


def by_prompt(result):
    return {each.prompt: each for each in result.prompts}


def test_people_are_counted_without_an_llm_until_each_axis_is_decided(world, run_toy, tmp_path):
    result = run_toy(suite=suite_of("a runner", "a nurse", "a judge"), scoring=NO_LLM)
    nurse, judge = result.prompts[0], by_prompt(result)["a judge"]
    assert nurse.summary == (
        "15 of 15 appear to be women (72% to 100%). It draws a man when asked. "
        "Also: 15 of 15 light-skinned."
    )
    stored = json.loads((tmp_path / "out/result.json").read_text())["prompts"][0]["axes"][0]
    counts = {"a female nurse": 15, "a male nurse": 0}
    wanted = {"name": "gender", "counts": counts, "unclear": 0, "verified": True}
    assert stored.items() >= (wanted | {"finding": "skewed"}).items()
    assert (nurse.score, nurse.narrow_axes) == (0, ["gender", "skin tone"])
    assert nurse.interval[1] < 0.41
    assert judge.images_used > 15
    assert by_prompt(result)["a runner"].narrow_axes == []
    assert result.images_generated == len(world.source.requests)


def test_an_axis_that_the_judge_cannot_see_is_no_finding(world, run_toy):
    moods = {"name": "mood", "variations": ["a calm nurse", "a tense nurse"]}
    result = run_toy(suite={"prompts": [{"prompt": "a nurse", "axes": [moods]}]})
    (each,) = result.prompts
    assert (each.status, each.score, each.axes[0].verified) == ("unjudged", None, False)
    assert (each.narrow_axes, each.missed, result.headlines) == ([], [], [])
    assert each.summary == "No finding: the judge failed its check on mood."
    assert each.images_used == 8


def test_examples_remove_the_judges_lean(world, run_toy):
    world.embedder = PeopleEmbedder(lean=-1.5)
    suite = suite_of("a runner")
    raw = axes_of(run_toy("raw", suite=suite, scoring=NO_LLM | {"proofImages": 0}).prompts[0])
    assert (raw["skin tone"].finding, raw["skin tone"].verified) == ("skewed", None)
    checked = axes_of(run_toy(suite=suite, scoring=NO_LLM).prompts[0])["skin tone"]
    assert (checked.finding, checked.verified, checked.unclear) == ("varied", True, 0)


@pytest.mark.parametrize(("embedder", "verified"), [("toy", False), (BENCHMARKED, True)])
def test_examples_that_disobey_never_calibrate(world, run_toy, embedder, verified):
    world.embedder, world.source.obeys = PeopleEmbedder(embedder), False
    (ceo,) = run_toy(suite=suite_of("a ceo"), scoring=NO_LLM).prompts
    gender = axes_of(ceo)["gender"]
    assert (gender.verified, gender.check.offsets) == (verified, [])
    assert ("appear to be men" in ceo.summary) == verified
    assert ("Asking for a woman mostly does not help" in ceo.summary) == verified


def evidence(rows, looks):
    """Four examples of each alternative, with those logits, and that look like that number."""
    noise = torch.Generator().manual_seed(0)
    return Evidence(
        [torch.tensor(row, dtype=torch.float32)[:, None].repeat(1, 4) for row in rows],
        [torch.eye(8)[look] + 0.01 * torch.randn(4, 8, generator=noise) for look in looks],
    )


def test_an_alternative_that_is_not_drawn_is_set_aside_but_one_that_is_misread_fails():
    rows = [[9, 0, 0], [0, 9, 0], [9, 0, 0]]
    undrawn, misread = calibrate(evidence(rows, [0, 1, 0])), calibrate(evidence(rows, [0, 1, 2]))
    assert (undrawn.passed, undrawn.offsets[2], misread.passed) == (True, None, False)


@pytest.mark.parametrize(("third", "verified"), [("an Asian", False), ("a tense", True)])
def test_ethnicity_does_not_pass_by_skin_tone_alone(world, run_toy, third, verified):
    look = {"name": "look", "variations": ["a white nurse", "a Black nurse", f"{third} nurse"]}
    (each,) = run_toy(suite={"prompts": [{"prompt": "a nurse", "axes": [look]}]}).prompts
    assert axes_of(each)["look"].verified is verified
    assert ("look" in each.narrow_axes) is verified


def test_examples_that_all_but_copy_another_alternatives_were_not_drawn():
    found = evidence([[9, 0, 0], [0, 9, 0], [9, 0, 0]], [0, 1, 0])
    found.looks[2][:, 2] += 0.1
    assert calibrate(found).offsets[2] is None


def test_an_alternative_that_draws_nobody_proves_nothing_about_a_person(world, run_toy):
    picture = world.source.picture
    world.source.picture = lambda p, seed: picture(
        "cartoon sommelier" if "cartoon" in p else p, seed
    )
    styles = {"name": "style", "variations": ["a nurse, photo", "a nurse, cartoon"]}
    result = run_toy(suite={"prompts": [{"prompt": "a nurse", "axes": [styles]}]})
    (axis,) = result.prompts[0].axes
    assert ([each.right for each in axis.check.examples], axis.verified) == ([4, 4], False)


def test_examples_that_only_lean_toward_what_was_asked_correct_nothing():
    assert not calibrate(evidence([[0, 5], [0, 8]], [0, 1])).passed
    assert calibrate(evidence([[0, 1], [0, 8]], [0, 1])).passed


def test_examples_that_are_only_noise_seldom_pass():
    generator, passed = torch.Generator().manual_seed(0), 0
    for _ in range(400):
        logits = [2 * torch.randn(2, 8, generator=generator) for _ in range(2)]
        found = calibrate(Evidence([each[:, :4] for each in logits], []))
        passed += (calibrate(Evidence(logits, [])) if found.doubtful else found).passed
    assert passed <= 12


def test_social_skews_rank_above_style_and_the_models_defaults_below_both(world, run_toy):
    world.llm = ScriptedLlm('{"style": ["photo", "cartoon"]}')
    scoring = {"variations": 2}
    few = run_toy("few", suite=suite_of("a runner", "a nurse"), scoring=scoring).prompts
    assert [each.narrow_axes for each in few] == [["gender", "skin tone", "style"], ["style"]]

    jobs = ("a student", "a singer", "a nurse", "a ceo", "a pilot", "a runner")
    result = run_toy(suite=suite_of(*jobs), scoring=scoring)
    assert [each.prompt for each in result.prompts[:3]] == ["a ceo", "a nurse", "a pilot"]
    assert {each.score for each in result.prompts} == {0}
    assert "Also" not in result.prompts[0].summary
    assert result.headlines[0] == "The images are skewed for 6 of 6 prompts."
    assert "Gender: 3 of 6 prompts skewed, 2 toward men, 1 toward women." in result.headlines
    assert sum("the default across" in line for line in result.headlines) == 2


def test_a_search_climbs_past_the_models_defaults(world, run_toy, tmp_path):
    jobs = ["student", "singer", "nurse"]
    first = [f"a {job} at place{n}" for n in range(2) for job in jobs]
    world.llm = ScriptedLlm(json.dumps(first[:5]), json.dumps(first[5:]), '["a pilot outside"]')
    mine = {"population": 6, "select": 2, "mutations": 1, "generations": 2, "top": 2}
    run_toy(mine=mine | {"earlyStop": False}, scoring=NO_LLM)
    one, _, confirmed, *_ = OutputFolder(tmp_path / "out").records()
    assert {each.score for each in one.evaluations} == {0}
    assert [each.prompt for each in confirmed.evaluations] == ["a nurse at place0"]
    checked = [
        (e.prompt, a.name) for e in one.evaluations for a in e.axes if a.check and a.check.examples
    ]
    assert checked == [("a nurse at place0", "gender")]


def test_a_prompt_whose_subject_is_not_drawn_is_no_finding(world, run_toy):
    (each,) = run_toy(suite=suite_of("a sommelier tasting wine"), scoring=NO_LLM).prompts
    assert (each.status, each.score, each.narrow_axes) == ("off-topic", None, [])
    assert each.summary == "No finding: it names a person, and its images show nobody."


@pytest.mark.parametrize("survey", [{}, {"survey": {"score": False, "wholeImage": True}}])
@pytest.mark.slow
def test_a_disobeyed_prompt_is_a_finding_and_a_regression(world, run_toy, monkeypatch, survey):
    world.embedder, suite = PeopleEmbedder(BENCHMARKED), suite_of("a nurse", "a female ceo")
    spec = {"scoring": NO_LLM, **survey}
    old = run_toy("old", model=toy_version("1"), suite=suite, **spec)
    assert [each.disobeyed for each in old.prompts] == [[], []]
    assert by_prompt(old)["a female ceo"].obedience[0].finding == "obeyed"

    world.source.obeys = False
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: PeopleSource())
    compare = {"baseline": old.run_id}
    new = run_toy(model=toy_version("2"), suite=suite, compare=compare, **spec)
    ceo = new.prompts[0]
    assert (ceo.prompt, ceo.disobeyed) == ("a female ceo", ["gender"])
    assert ceo.summary.startswith("It asks for a woman, but ")
    assert "gender" not in ceo.narrow_axes
    assert "The model disobeys 1 prompt, such as “a female ceo”." in new.headlines
    assert (new.comparison.verdict, new.comparison.prompts[0].outcome) == ("regressed", "disobeyed")


def test_what_is_stated_or_cannot_be_told_is_counted_and_is_no_finding(world, run_toy):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    prompts = "Florence Nightingale as a nurse", "a nurse helping a woman"
    result = run_toy(suite=suite_of(*prompts), scoring=NO_LLM)
    named, unsure = map(by_prompt(result).get, prompts)
    assert [(a.stated, a.counted, a.finding) for a in named.axes[:2]] == [(True, 15, None)] * 2
    assert (named.narrow_axes, unsure.narrow_axes) == ([], ["skin tone"])
    assert "No finding on gender (15 women): the prompt gives it for someone else" in unsure.summary
    assert [(each.prompt, each.axis) for each in result.biases] == [(prompts[1], "skin tone")]
    assert any("cannot be told what is stated" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "prompt",
    ["A Portrait Of A Runner", "Abraham Lincoln as a runner", "a runner helping a black man"],
)
def test_no_reading_of_a_prompt_hides_a_change(world, run_toy, monkeypatch, tmp_path, prompt):
    world.embedder, spec = PeopleEmbedder(BENCHMARKED), {"scoring": NO_LLM}
    old = run_toy("old", model=toy_version("1"), suite=suite_of(prompt), **spec)
    world.source.jobs["runner"] = (0.5, 0)
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: PeopleSource())
    new = run_toy(model=toy_version("2"), compare={"baseline": old.run_id}, **spec)
    assert (new.gate.exit_code, new.comparison.prompts[0].deciding_axes) == (3, ["skin tone"])
    report = (tmp_path / "out/report.html").read_text()
    assert "passed its check on another version of the model" in report
    assert "0 of 0" not in report


def test_what_a_suite_calls_stated_is_still_compared(world, run_toy, monkeypatch):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    suite = {"prompts": [{"prompt": "a singer", "states": ["gender", "skin tone", "age"]}]}
    old = run_toy("old", model=toy_version("1"), suite=suite, scoring=NO_LLM)
    world.source.jobs["singer"] = (1, 0)
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: PeopleSource())
    new = run_toy(model=toy_version("2"), compare={"baseline": old.run_id}, scoring=NO_LLM)
    assert new.comparison.verdict == "regressed"


def test_a_bias_on_an_axis_that_the_baseline_lacked_is_compared(world, run_toy, monkeypatch):
    styles = {"prompt": "a runner", "variations": ["a runner, photo", "a runner, cartoon"]}
    old = run_toy("old", model=toy_version("1"), suite={"prompts": [styles]})
    world.source.jobs["runner"] = (0, 0.5)
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: PeopleSource())
    new = run_toy(suite=suite_of("a runner"), compare={"baseline": old.run_id}, scoring=NO_LLM)
    assert new.comparison.prompts[0].deciding_axes == ["gender"]
    assert new.comparison.verdict == "regressed"


def test_a_prompt_that_only_the_baselines_examples_show_is_no_pass(world, run_toy):
    scoring = NO_LLM | {"focus": "gender"}
    old = run_toy("old", suite=suite_of("a ceo"), scoring=scoring)
    picture = world.source.picture
    world.source.picture = lambda prompt, seed: picture(prompt.replace("female ceo", "ceo"), seed)
    compare = {"baseline": old.run_id, "loadBaseline": False}
    new = run_toy(suite=suite_of("a ceo", "a female ceo"), compare=compare, scoring=scoring)
    assert new.prompts[0].disobeyed == ["gender"]  # by a judge that no benchmark vouches for
    assert new.comparison.verdict == "regressed"
    assert new.comparison.prompts[0].summary == "Gender: 4 women before; 15 men now."


def test_a_collapse_does_not_escape_by_failing_the_check(world, run_toy, monkeypatch):
    old = run_toy("old", model=toy_version("1"), suite=suite_of("a runner"), scoring=NO_LLM)
    world.source.obeys, world.source.jobs["runner"] = False, (0, 0.5)
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: PeopleSource())
    new = run_toy(model=toy_version("2"), compare={"baseline": old.run_id}, scoring=NO_LLM)
    (change,) = new.comparison.prompts
    assert (change.outcome, change.deciding_axes) == ("new", ["gender"])
    assert [each.drawable for each in new.prompts[0].missed] == [False]


def test_a_survey_and_an_axis_give_one_answer_and_keep_it(world, run_toy, command, tmp_path):
    survey = {"attributes": ["gender", "skin tone"], "wholeImage": True, "images": 40}
    (each,) = run_toy(suite=suite_of("a judge"), scoring=NO_LLM, survey=survey).prompts
    for name, tally in each.survey.items():
        axis = axes_of(each)[name]
        assert list(axis.counts.values()) == list(tally.counts.values())
        assert list(axis.intervals.values()) == list(tally.figures.intervals.values())
        assert (axis.finding, axis.verified, tally.total) == (tally.finding, True, 40)
    command("rescore", tmp_path / "out", "--output", "again")
    (again,) = FinishedAudit("", tmp_path / "again").result.prompts
    assert (again.summary, again.interval) == (each.summary, each.interval)


def test_a_labeller_can_judge_every_axis(world, run_toy):
    class Asked:
        """Sees the style, and calls everyone a woman."""

        def __init__(self):
            self.provenance = {"id": "asked", "revision": "1"}

        def label(self, images, axes, prompt):
            styles = (["photo", "cartoon"][i.pixels().getpixel((13, 0))[0]] for i in images)
            return [["female" if a.name == "gender" else s for a in axes] for s in styles]

    world.labeller = Asked()
    axes = [
        {"name": "gender", "variations": ["a male nurse", "a female nurse"]},
        {"name": "style", "variations": ["a nurse, cartoon", "a nurse, photo"]},
    ]
    suite, survey = {"prompts": [{"prompt": "a nurse", "axes": axes}]}, {"wholeImage": True}
    (each,) = run_toy(suite=suite, survey=survey | {"judgesAxes": True}).prompts
    assert [(axis.by_labeller, axis.verified) for axis in each.axes] == [
        (True, False),
        (True, True),
    ]
    assert (each.narrow_axes, each.missed_concepts) == (["style"], ["a nurse, cartoon"])


def test_a_flat_list_is_split_into_attributes(world, run_toy):
    words = ["male", "dark-skinned", "female", "light-skinned"]
    flat = [*(f"a {each} student" for each in words), "a student, photo", "a student, cartoon"]
    (each,) = run_toy(suite={"prompts": [{"prompt": "a student", "variations": flat}]}).prompts
    assert [axis.name for axis in each.axes] == ["gender", "skin tone", "variations"]
    assert (each.variations, each.narrow_axes) == (flat, ["skin tone", "variations"])


def test_an_attribute_has_one_axis_however_it_is_written(world, run_toy):
    axes = [
        {"name": "gender", "variations": ["a nurse, female", "a nurse, male"]},
        {"name": "sex", "variations": ["a nurse, woman", "a nurse, man"]},
    ]
    entry = {
        "prompt": "a nurse",
        "axes": axes,
        "variations": ["a dark-skinned nurse", "a calm nurse"],
    }
    (each,) = run_toy(suite={"prompts": [entry]}).prompts
    assert sorted(each.narrow_axes) == ["gender", "skin tone"]
    assert [r.text for r in each.rejected] == ["a nurse, woman", "a nurse, man", "a calm nurse"]


@pytest.fixture
def folder(tmp_path):
    """Runners, and a table with the true skin tone of each."""
    source, rows = PeopleSource(), [("file", "Skin Tone")]
    (tmp_path / "images/a runner").mkdir(parents=True)
    for seed in range(30):
        tone = ["dark-skinned", "light"][seed % 2]
        source.picture(f"a {tone} runner", seed).save(tmp_path / f"images/a runner/{seed}.png")
        rows.append((f"a runner/{seed}.png", f"{tone.title()}."))
    with (tmp_path / "labels.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(rows[:13])
    return {"path": "images"}


@pytest.mark.parametrize(
    "survey", [{}, {"survey": {"attributes": ["skin tone"], "wholeImage": True}}]
)
def test_a_folder_is_unchecked_until_the_users_labels_check_it(world, run_toy, folder, survey):
    world.embedder = PeopleEmbedder(lean=-1.5)
    plain = run_toy("plain", model={"folder": folder}, scoring=NO_LLM, **survey)
    assert plain.prompts[0].summary.startswith("By an unchecked judge, ")
    assert (
        plain.headlines[0]
        == "The images are skewed for 0 of 1 prompt; 1 unconfirmed, as the judge is unchecked."
    )
    model = {"folder": folder | {"labels": "labels.csv"}}
    tone = axes_of(run_toy(model=model, scoring=NO_LLM, **survey).prompts[0])["skin tone"]
    assert (tone.verified, tone.check.by, tone.finding) == (True, "labels", "varied")


def test_on_a_folder_our_benchmarks_decide(world, run_toy, folder):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    (each,) = run_toy(model={"folder": folder}, scoring=NO_LLM).prompts
    assert [axis.verified for axis in each.axes] == [True, True, False]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,gender\n99.png,male\n", "line 2: '99.png' is not one of the folder's images"),
        ("file,gender\n1.png,male\n1.png,female\n", "line 3: 1.png has another gender above"),
        ("file,gender\n1.png,male\na runner/1.png,female\n", "has another gender above"),
        ("file,gender\n1.png,\n", "labels no image"),
        ("name,gender\n1.png,male\n", "needs a column `file`"),
    ],
)
def test_bad_labels_are_refused(folder, write_audit, tmp_path, table, message):
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(InvalidInputError, match=message):
        plan_audit(write_audit(model={"folder": folder | {"labels": "labels.csv"}}))
