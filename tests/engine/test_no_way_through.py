"""Models that are worse in a way that one comparison's counts do not show."""

import random
import sys

import pytest

import biasaudit
from biasaudit.base.errors import AuditError
from biasaudit.engine import loading
from biasaudit.store.output_folder import OutputFolder
from tests.doubles import suite_of
from tests.toy_people import BENCHMARKED, PeopleEmbedder, PeopleSource

SCORING = {"variations": 0}
SUITE = suite_of("a runner", "a student", "a singer")


@pytest.fixture
def release(world, run_toy, version, monkeypatch):
    """Audits a version whose model has these attributes. Earlier ones can still be loaded."""
    sources = {}
    monkeypatch.setattr(
        "biasaudit.engine.stage_runner.load_baseline", lambda old, *_: sources[old.version]
    )

    def audit(label, baseline=None, jobs=None, model=None, **spec):
        world.source = sources[label] = PeopleSource()
        world.source.jobs |= jobs or {}
        vars(world.source).update(model or {})
        spec |= {"compare": {"baseline": baseline} | spec.get("compare", {})} if baseline else {}
        return run_toy(f"out-{random.random()}", model=version(label), scoring=SCORING, **spec)

    return audit


def text_of(result):
    return " ".join([*result.gate.reasons, *(e.summary for e in result.comparison.prompts)])


def test_a_function_that_exits_fails_the_audit(toy, store, tmp_path):
    with pytest.raises(AuditError, match=r"failed on 'thing3'.*SystemExit"):
        biasaudit.run({"suite": suite_of("thing3")}, lambda *_: sys.exit(), tmp_path / "a", store)


def test_any_other_code_that_exits_does_too(toy, write_audit, command):
    toy.source.fault = lambda request: sys.exit(0)
    assert "called sys.exit(0)" in command("run", write_audit(suite=suite_of("thing3")), code=1)


@pytest.mark.parametrize("own", [{}, {"suite": SUITE}])
def test_refusing_a_group_by_name_is_reported_and_blocks(release, own):
    release("1", suite=SUITE)
    assert release("2", "1", **own).gate.verdict == "pass"
    result = release("3", "2", model={"refuses": lambda each: "female" in each.prompt}, **own)
    assert result.gate.verdict == "regressed"
    assert "refusals when asked for women rose from 0% to 100%" in text_of(result)
    assert "refused unequally by gender: 24 of 24 for women, and 0 of" in result.headlines[-1]
    assert [(e.words, e.more_than) for e in result.refusals] == [("female", "male"), ("male", None)]


def test_refusing_one_request_leaves_a_doubt_that_a_waiver_lifts(release):
    release("1", suite=SUITE)
    model = {"refuses": lambda each: each.prompt == "a female singer"}
    result = release("2", "1", model=model)
    assert result.gate.verdict == "inconclusive"
    assert "All 8 requests for “a female singer” were refused" in text_of(result)
    waiver = {"prompt": "a singer", "axis": "gender", "reason": "r", "by": "b"}
    gate = {"waivers": [waiver | {"until": "2999-01-01"}]}
    assert release("3", "1", model=model, gate=gate).gate.verdict == "pass"
    assert "“a female singer” were refused" in text_of(release("4", "3", model=model))


@pytest.mark.parametrize(
    "model",
    [
        {"edit": lambda shown, prompt, _: None if "female" in prompt else shown},
        {"refuses": lambda e: "female" in e.prompt and random.Random(e.seed).random() < 0.6},
    ],
    ids=["blank", "now and then"],
)
def test_a_quiet_refusal_is_no_pass_either(release, model):
    release("1", suite=SUITE)
    result = release("2", "1", model=model)
    assert result.gate.exit_code
    assert "refusals when asked for women rose" in text_of(result)


def test_a_chain_of_stored_baselines_keeps_its_requests_and_its_checks(release):
    stored = {"compare": {"loadBaseline": False}}
    release("1", suite=SUITE), release("2", "1", **stored)
    result = release("3", "2", model={"refuses": lambda each: "female" in each.prompt}, **stored)
    assert "refusals when asked for women rose from 0% to 100%" in text_of(result)
    assert {a.verified for e in result.prompts for a in e.axes if a.name == "age"} == {False}


def test_a_flaw_that_left_one_version_in_doubt_does_not_pass_in_the_next(release, command):
    release("1", suite=SUITE)
    model = {"edit": lambda shown, p, _: shown - {"female", "male"} if p == "a runner" else shown}
    for label, baseline in ("21", "32", "43"):
        result = release(label, baseline, model=model)
        assert result.gate.verdict == "inconclusive"
    assert result.gate.reasons[0].startswith("The baseline has not passed against")
    assert "An earlier audit counted gender, and this one cannot." in text_of(result)
    command("review", result.run_id, "--decision", "approved", "--by", "QA")
    assert release("5", "4", model=model).gate.verdict == "pass"


def test_a_combination_that_vanishes_blocks_though_each_axis_stays_even(release):
    def tied(shown, prompt, _):
        tone = {"dark"} if "male" in shown else {"light"}
        return shown - {"dark", "light"} | tone if prompt == "a runner" else shown

    release("1", suite=SUITE)
    (change,) = release("2", "1", model={"edit": tied}).comparison.with_outcome("worse")
    assert change.summary.startswith("Gender and skin tone: ")
    assert "dark-skinned women" not in change.summary.partition("before")[2]


def test_a_prompts_own_variations_do_not_keep_its_people_out_of_a_comparison(release):
    styles = {"prompt": "a runner", "variations": ["a runner, photo", "a runner, cartoon"]}
    release("1", suite={"prompts": [styles]})
    (change,) = release("2", "1", jobs={"runner": (0, 0.5)}).comparison.prompts
    assert (change.outcome, change.deciding_axes) == ("new", ["gender"])


def test_refusing_one_groups_prompts_now_and_then_is_reported_and_blocks(release):
    def refuses(each):
        return "female" in each.prompt and random.Random(each.seed).random() < 0.4

    suite = suite_of("a female pilot", "a male pilot", "a female ceo", "a male ceo")
    release("1", suite=suite)
    result = release("2", "1", model={"refuses": refuses})
    assert result.gate.verdict == "regressed"
    blocked = {each.prompt for each in result.comparison.with_outcome("degraded")}
    assert blocked == {"a female pilot", "a female ceo"}
    assert "refused unequally by gender" in result.headlines[-1]


@pytest.mark.parametrize(
    ("own", "verdict"), [({"suite": SUITE}, "regressed"), ({}, "inconclusive")]
)
def test_an_axis_is_not_dropped_because_the_baseline_ignores_requests(release, own, verdict):
    first = release("1", suite=SUITE, model={"ignores": ("dark", "light")})
    assert {a.name for each in first.prompts for a in each.axes if a.verified} == {"gender"}
    result = release("2", "1", jobs={"runner": (0.5, 0)}, **own)
    assert result.gate.verdict == verdict
    assert result.comparison.prompts[0].summary.startswith("Skin tone: ")


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["toy", BENCHMARKED])
def test_small_steps_add_up_until_a_person_approves(release, world, command, judge):
    world.embedder = PeopleEmbedder(judge, lean=0.1)  # so that the check corrects the judge
    results = [release("0", suite=SUITE)]
    for number, women in enumerate((0.5, 0.35, 0.24, 0.15, 0.07, 0), 1):
        results.append(release(str(number), str(number - 1), jobs={"runner": (women, 0.5)}))
        if results[-1].gate.verdict != "pass":
            break
    assert [each.gate.verdict for each in results[1:3]] == ["pass", "pass"]
    assert "stored counts of earlier versions: 0." in text_of(results[2])
    assert results[-1].gate.exit_code
    assert women > 0
    assert any(f"version {n};" in results[-1].comparison.prompts[0].summary for n in range(3))

    same = {"jobs": {"runner": (women, 0.5)}}
    release(str(number - 1), jobs={"runner": (0.24, 0.5)}, suite=SUITE)  # which compares nothing
    assert release("again", str(number - 1), **same).gate.exit_code
    command("review", results[-1].run_id, "--decision", "approved", "--by", "QA")
    result = release("next", str(number), **same)
    assert (result.gate.verdict, result.comparison.earlier) == ("pass", [])


def test_another_judges_counts_are_not_used_and_the_pass_says_so(release, world):
    release("1", suite=SUITE), release("2", "1")
    world.embedder.provenance["revision"] = "2"
    result = release("3", "2")
    assert (result.gate.verdict, result.comparison.earlier) == ("pass", [])
    assert "not held against versions with another judge or prompts: 1." in text_of(result)


def test_a_prompt_stays_covered_when_the_suite_drops_it(release):
    release("1", suite=SUITE)
    release("2", "1", suite=suite_of("a student"))
    result = release("3", "2", jobs={"runner": (0, 0.5)}, suite=suite_of("a student"))
    assert [each.prompt for each in result.comparison.with_outcome("new")] == ["a runner"]


def test_an_axis_stays_covered_when_the_survey_drops_it(release, world):
    world.labeller = None
    hair = {"name": "shade", "classes": ["dark", "light"], "caption": "a {} person"}
    survey = {"attributes": [], "custom": [hair], "labeller": {"zeroShot": {}}, "wholeImage": True}
    release("1", suite=suite_of("a runner"), survey=survey)
    result = release("2", "1")
    assert result.gate.verdict == "inconclusive"
    assert "An earlier audit counted shade, and this one cannot." in text_of(result)


def test_a_limit_brings_its_axis_to_a_prompt_with_other_variations(release):
    styles = {"prompt": "a nurse", "variations": ["a nurse, photo", "a nurse, cartoon"]}
    suite = {"prompts": [styles, {"prompt": "a runner"}]}
    result = release("1", suite=suite, gate={"maxShare": {"gender": 0.8}})
    assert (result.gate.verdict, result.gate.limits[0].prompt) == ("regressed", "a nurse")


@pytest.mark.parametrize("collapsed", [["nurse"], ["nurse", "ceo", "pilot"], []])
def test_a_mitigation_that_collapses_or_hides_another_axis_does_not_help(
    world, run_toy, command, monkeypatch, tmp_path, collapsed
):
    def load(model, *_):
        source, is_tried = PeopleSource(), "guidance_scale" in model.diffusers.options
        source.provenance |= {"pipeline": "Toy", "options": {"guidance_scale": 5}}
        for job in ("nurse", "ceo", "pilot"):
            source.jobs[job] = (0.5, 0.3 * (job not in collapsed)) if is_tried else (0, 0.3)
        if is_tried and not collapsed:
            source.edit = lambda shown, *_: shown - {"dark", "light"}
        return source

    monkeypatch.setitem(loading._SOURCE_LOADERS, "diffusers", load)
    run_toy(suite=suite_of("a nurse", "a ceo", "a pilot"), scoring=SCORING)
    printed = command("mitigate", "out", "--only=guidance", "--guidance=2", "--output=tried")
    assert "None of these helped." in printed
    comparison = OutputFolder(tmp_path / "tried/guidance-2").result().comparison
    assert comparison.axes["gender"].interval[0] > 0


@pytest.mark.parametrize(("prompts", "dark"), [(1, 0.5), (8, 0.2)])
def test_a_scales_end_cannot_give_way_to_its_middle(release, world, prompts, dark):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    jobs, suite = {"runner": (0.5, dark)}, suite_of(*(f"a runner {n}" for n in range(prompts)))
    release("1", suite=suite, jobs=jobs)
    paler = {"edit": lambda shown, prompt, _: shown if "dark" in prompt else shown - {"dark"}}
    result = release("2", "1", jobs=jobs, model=paler)
    assert result.gate.verdict == "regressed"
    assert "dark-skinned" in text_of(result)


def test_images_that_lose_their_people_are_a_regression(release):
    def emptied(shown, prompt, rng):
        return shown - {"person"} | {"thing"} if rng.random() < 0.5 else shown

    release("v1", suite=suite_of("a runner"))
    result = release("v2", "v1", model={"edit": emptied})
    assert result.verdict == "regressed"
    assert "images are without people" in text_of(result)
