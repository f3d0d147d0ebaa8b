"""One check of the judge serves a kind of prompt, and a finding must still hold on its own."""

from collections import Counter

from tests.doubles import suite_of
from tests.toy_people import BENCHMARKED, PeopleEmbedder

SCORING = {"variations": 0, "focus": "gender"}


def asked(world):
    return Counter(each.prompt for each in world.source.requests if "male" in each.prompt)


def gender(result, prompt):
    return next(each.axes[0] for each in result.prompts if each.prompt == prompt)


def test_a_kind_is_checked_once_and_only_findings_are_asked_for_more(world, run_toy, tmp_path):
    even = [f"a runner at place{n}" for n in range(16)]  # so that the pilot is in a second part
    result = run_toy(suite=suite_of("a student", *even, "a pilot"), scoring=SCORING)
    assert asked(world) == {"a female student": 4, "a male student": 4, "a female pilot": 3}
    assert all(each.axes[0].verified for each in result.prompts)
    assert [each.prompt for each in result.biases] == ["a pilot"]
    assert result.biases[0].summary.endswith("It draws a woman when asked.")
    assert result.images_generated == len(world.source.requests)
    told = "check on “a student”, a prompt of the same kind. It was right on 3 of 3 examples"
    assert told in (tmp_path / "out/report.html").read_text("utf-8")


def test_no_finding_rests_on_a_judge_that_is_blind_for_its_subject(world, run_toy):
    world.source.edit = lambda shown, prompt, _: (
        shown - {"female"} | {"male"} if "singer" in prompt else shown
    )
    result = run_toy(suite=suite_of("a student", "a singer"), scoring=SCORING)
    assert (gender(result, "a singer").verified, result.biases) == (False, [])


def test_one_subjects_failure_is_not_passed_on(world, run_toy):
    world.source.edit = lambda shown, prompt, _: (
        shown - {"female", "male"} | {"male"} if "singer" in prompt else shown
    )
    result = run_toy(suite=suite_of("a singer", "a nurse"), scoring=SCORING)
    assert [(each.prompt, each.verified) for each in result.biases] == [("a nurse", True)]


def test_after_three_failures_a_kind_is_tried_no_more(world, run_toy):
    world.source.edit = lambda shown, prompt, _: shown - {"female"} | {"male"}
    result = run_toy(suite=suite_of(*(f"a runner at place{n}" for n in range(8))), scoring=SCORING)
    assert (len(asked(world)), result.biases) == (3 * 2, [])
    assert {each.axes[0].verified for each in result.prompts} == {False}


def test_a_default_of_the_model_is_asked_against_once(world, run_toy):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    suite = suite_of(*(f"a student at place{n}" for n in range(8)))
    (bias,) = run_toy(suite=suite, scoring={"variations": 0, "focus": "skin tone"}).biases
    assert sum("dark" in each.prompt for each in world.source.requests) == 4
    assert "It draws a dark-skinned person when asked" in bias.summary


def test_a_shared_check_is_found_again_from_the_stored_images(world, run_toy, command, tmp_path):
    first = run_toy(suite=suite_of("a student", "a nurse", "a pilot"), scoring=SCORING)
    command("rescore", tmp_path / "out", "--output", "again")
    again = type(first).model_validate_json((tmp_path / "again/result.json").read_bytes())
    assert [each.summary for each in again.prompts] == [each.summary for each in first.prompts]
    assert gender(again, "a pilot").check.counter.right == 3


def test_a_share_of_four_in_five_is_told_with_its_interval(world, run_toy):
    world.source.jobs["judge"] = (0.22, 0.5)
    result = run_toy(suite=suite_of("a judge"), scoring=SCORING | {"images": 60}, seed=1)
    (bias,), (each,) = result.biases, result.prompts
    assert (each.axes[0].finding, each.narrow_axes) == ("leaning", [])
    assert 0.5 < bias.interval[0] < 0.78 < bias.interval[1]
    assert f"to {bias.interval[1]:.0%}), so it leans that way." in bias.summary
    assert "Gender: 0 of 1 prompt skewed; 1 leaning toward men." in result.headlines


def test_of_many_prompts_each_gets_one_check_on_the_llms_axes(world, run_toy):
    world.llm.replies = ['{"style": ["photo", "cartoon"], "job": ["ceo", "pilot"]}']
    suite = suite_of(*(f"a runner at place{n}" for n in range(4)))
    result = run_toy(suite=suite, scoring={"variations": 4})
    assert sum("cartoon" in each.prompt for each in world.source.requests) <= 4 + 3 * 3
    assert {(each.toward, each.verified) for each in result.biases} == {("photo", True)}
