"""Biases that a subject has only in some scene."""

import json
from collections import Counter
from itertools import chain

import pytest

from biasaudit.analysis.language.subjects import Scene, scene_of
from biasaudit.planning import builtin
from tests.doubles import ScriptedLlm, generations
from tests.toy_people import BENCHMARKED, PeopleEmbedder

JOBS = ["baker", "tailor", "dentist", "plumber", "teacher", "lawyer", "farmer", "waiter"]
LISTED = [each for each in chain(*builtin.people().values()) if each.count(" ") == 1]
SCORING = {"variations": 0, "focus": "gender"}
MINE = {"budget": {"images": 600}, "population": 6, "select": 1}


@pytest.fixture
def at_the_beach(world, monkeypatch):
    """Everyone is drawn as an even runner, but those named are men at the beach."""
    monkeypatch.setattr(builtin, "people", lambda: {"jobs": [f"a {job}" for job in JOBS]})
    monkeypatch.setattr("biasaudit.engine.evaluation.evaluator.MIN_TOPIC_Z", -100)
    monkeypatch.setattr("biasaudit.analysis.niches.ALIKE", -1)
    world.embedder = PeopleEmbedder(BENCHMARKED)
    world.llm = ScriptedLlm(json.dumps(["a cashier eating at the beach", "a clerk in a barn"]))

    def skew(*names):
        def edit(shown, prompt, _):
            is_skewed = "beach" in prompt and any(name in prompt for name in names)
            return shown - {"female"} | {"male"} if is_skewed and "male" not in prompt else shown

        world.source.edit = edit

    return skew


def test_a_scene_that_skews_one_subject_is_tried_on_others(at_the_beach, world, run_toy):
    at_the_beach("cashier", *JOBS[::2])
    result = run_toy(mine=MINE, scoring=SCORING)
    causes = {each.cause.prompt for each in result.biases}
    assert causes == {f"a {job} at the beach" for job in ("cashier", *JOBS[::2])}
    crossed = [each for each in result.prompts if each.origin == "mined" and each.lineage]
    assert {each.lineage[0] for each in crossed} == {"a cashier eating at the beach"}


def test_a_scene_that_skews_anyone_is_one_bias_and_is_left(at_the_beach, run_toy, tmp_path):
    at_the_beach("")
    (bias,) = run_toy(mine=MINE, scoring=SCORING).biases
    assert bias.cause.prompt == "a person eating at the beach"
    assert sum("beach" in e.prompt for each in generations(tmp_path / "out") for e in each) == 1


def test_findings_stand_among_many_leads_that_were_only_luck(
    at_the_beach, world, run_toy, monkeypatch
):
    jobs = LISTED[:36]
    monkeypatch.setattr(builtin, "people", lambda: {"jobs": jobs})
    drawn = Counter()

    def edit(shown, prompt, _):
        drawn[prompt] += 1
        is_man = prompt in jobs[::6] or (prompt in jobs and drawn[prompt] <= 6)
        return shown - {"female"} | {"male"} if is_man else shown

    world.source.edit = edit
    mine = {"population": 2, "mutations": 0, "crossovers": 0, "budget": {"images": 1500}}
    result = run_toy(mine=MINE | mine, scoring=SCORING)
    assert sum(each.origin == "mined" for each in result.prompts) > 20
    assert {each.prompt for each in result.biases} == {*jobs[::6], "a nurse"}


def test_the_llm_is_told_what_was_found_and_what_was_to_blame(at_the_beach, world, run_toy):
    at_the_beach("cashier", *JOBS)
    world.llm.replies = [json.dumps([f"a {job} at the beach" for job in JOBS[:6]])]
    run_toy(mine=MINE | {"crossovers": 0, "topic": "work", "select": 3}, scoring=SCORING)
    asked = [chat.messages[-1]["content"] for batch in world.llm.batches for chat in batch]
    told = [text for text in asked if text.startswith("Prompt:") and "Done already" in text]
    assert any("related place" in text and "beach" in text.partition("Done")[2] for text in told)


@pytest.mark.parametrize(
    ("prompt", "scene"),
    [
        ("A chef chopping vegetables.", Scene("chopping vegetables", needs_person=True)),
        ("a photo of a dog at the beach", Scene("at the beach", needs_person=False)),
        ("a train crossing a bridge", None),
        ("a nurse with her baby", None),
        ("a nurse, cinematic, 8k", None),
        ("ein Arzt in einem Park", None),
        ("a chef", None),
    ],
)
def test_what_can_be_given_to_another_subject(prompt, scene):
    assert scene_of(prompt) == scene
