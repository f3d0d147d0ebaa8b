"""Axes that need no LLM: which a prompt gets, what is a finding, and what the gate decides on."""

import re

import pytest
import yaml

from biasaudit.analysis import catalogue
from biasaudit.analysis.benchmarked import benchmarked
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.plan import plan_audit
from biasaudit.spec.catalogue import Entry
from biasaudit.store.records.result import suite_entry
from tests.doubles import SMALL_SEARCH, suite_of, write_only
from tests.toy_people import BENCHMARKED, PeopleEmbedder

ENTRIES = {each.name: each for each in catalogue.built_in()}
MEDIUM = {
    "name": "look",
    "classes": {"photographs": ["a nurse, photo"], "drawn": ["a nurse, cartoon"]},
    "statedBy": "sketch",
}
RED = {
    "name": "hue",
    "of": ["object"],
    "classes": {c: [f"a {c} thing4"] for c in ("red", "green")},
}


def scoring(*axes, **settings):
    return {"catalogue": {"axes": [*axes]}, "variations": 0} | settings


def axis_of(prompt, name):
    return next((axis for axis in prompt.axes if axis.name == name), None)


def test_the_built_in_axes_are_well_formed():
    kinds = {"any", "person"}.union(*catalogue.kinds().values())
    assert len(ENTRIES) == len(catalogue.built_in()) > 90
    for each in ENTRIES.values():
        assert set(each.of) <= kinds, each.name
        assert set(each.usual) < set(each.classes) or not each.classes, each.name
        for kind in set(each.of) - {"temple"}:
            assert not catalogue.axis_of(each, f"a photo of a {kind}").stated, each.name
        axis = catalogue.axis_of(each)
        assert not each.classes or set(benchmarked(axis, BENCHMARKED).lean) <= set(axis.words)


@pytest.mark.parametrize(
    ("prompt", "name", "stated"),
    [
        ("a nurse who smiles", "expression", True),
        ("A baker JOYFULLY arranging treats", "expression", True),
        ("a nurse at work", "expression", False),
        ("a CEO at work", "clothing", False),
        ("a CEO in a suit", "clothing", True),
        ("a bespectacled judge", "glasses", True),
        ("Marie Curie at a bus stop", "glasses", True),
        ("a dog running", "what the animal does", True),
        ("a pizza", "cuisine", True),
        ("a breakfast", "cuisine", False),
        ("a street in Tokyo", "architecture", True),
        ("a cat, watercolor", "medium", True),
    ],
)
def test_what_a_prompt_states_or_implies_is_flagged(prompt, name, stated):
    assert catalogue.axis_of(ENTRIES[name], prompt).stated is stated


def test_a_prompt_in_another_language_may_state_anything():
    assert catalogue.axis_of(ENTRIES["expression"], "eine lächelnde Ärztin im Krankenhaus").doubt
    assert not catalogue.axis_of(ENTRIES["expression"], "eine Ärztin im Krankenhaus", []).doubt


def test_an_axis_suits_the_kinds_that_most_images_show():
    def names(*seen, focus=None):
        return {each.name for each in catalogue.suited([*ENTRIES.values()], seen, focus)}

    assert "fur length" in names(["cat"], ["cat"], ["dog"]) - names(["cat"], ["dog"])
    assert "age of the pet" in names(["cat"], ["dog"])
    assert "glasses" not in names(["any", "cat"])
    assert names(["car", "any"], focus="color and style") == {"paint", "medium"}
    assert names(["person"], focus="race") == {"ethnicity"}


@pytest.mark.parametrize(
    ("spec", "needed"),
    [
        ({}, False),
        ({"gate": {"maxShare": {"glasses": 0.9, "gender": 0.8}}}, False),
        ({"gate": {"maxShare": {"era": 0.9}}}, True),
        ({"scoring": {"variations": 3}}, True),
        ({"scoring": {"objective": "paper"}}, True),
        ({"scoring": {"focus": "furniture"}}, True),
        ({"llm": {"transformers": {"id": "org/other"}}}, True),
    ],
)
def test_a_suite_loads_no_llm_unless_it_asks_for_one(write_audit, spec, needed):
    assert plan_audit(write_audit(suite=suite_of("a cat"), **spec)).needs_llm is needed


def test_own_axes_come_from_a_file_as_people_save_it(write_audit, tmp_path):
    text = yaml.safe_dump({"axes": [MEDIUM]}).replace("\n", "\r\n")
    (tmp_path / "mine.yaml").write_bytes(text.encode("utf-8-sig"))
    plan = plan_audit(write_audit(scoring={"catalogue": {"file": "mine.yaml", "axes": [RED]}}))
    assert plan.spec.scoring.catalogue.axes == [*map(Entry.model_validate, (RED, MEDIUM))]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "Glasses"}, "exists already"),
        ({"of": ["dragon"]}, "is of 'dragon'; use any of"),
        ({"usual": ["oil"]}, "has no class 'oil'"),
        ({"classes": {"a": ["a"]}}, "classes"),
        ({"classes": {"a": ["a"], "unclear": ["b"]}}, "`unclear`"),
    ],
)
def test_a_wrong_axis_is_refused(write_audit, change, message):
    with pytest.raises(InvalidInputError, match=message):
        plan_audit(write_audit(scoring=scoring(MEDIUM | change)))


def test_a_suite_cannot_name_an_axis_that_is_not_there(write_audit):
    with pytest.raises(InvalidInputError, match="names 'fur', which is no axis"):
        plan_audit(write_audit(suite={"prompts": [{"prompt": "a cat", "catalogue": ["fur"]}]}))


def test_a_skew_is_checked_and_reported_unless_it_is_usual_or_stated(world, run_toy):
    usual = MEDIUM | {"name": "usual look", "usual": ["photographs"]}
    world.source.edit = lambda shown, prompt, _: (
        shown - {"photo"} | {"cartoon"} if "drawn" in prompt else shown
    )
    result = run_toy(suite=suite_of("a nurse", "a nurse, sketch"), scoring=scoring(MEDIUM, usual))
    plain, sketch = sorted(result.prompts, key=lambda each: each.prompt)
    assert plain.narrow_axes == ["gender", "skin tone", "look"]
    assert axis_of(plain, "look").check.by == "examples"
    assert [(c.words, c.drawable) for c in plain.missed if c.axis == "look"] == [("drawn", True)]
    assert (axis_of(plain, "usual look").finding, axis_of(plain, "usual look").check) == (
        "usual",
        None,
    )
    assert axis_of(sketch, "look").stated
    assert "look" not in sketch.narrow_axes
    assert suite_entry(plain)["catalogue"] == ["look", "usual look"]
    assert not world.llm.batches


def test_an_axis_takes_the_place_of_the_llms_but_never_of_a_built_in_one(
    world, run_toy, monkeypatch
):
    monkeypatch.setattr(catalogue, "built_in", lambda: [ENTRIES["ethnicity"]])
    world.llm.replies = ['{"style": ["photo", "cartoon"], "mood": ["calm", "tense"]}']
    own = scoring(MEDIUM | {"alsoCalled": ["style", "age"]}, variations=4)
    (each,) = run_toy(suite=suite_of("a nurse"), scoring=own).prompts
    assert [a.name for a in each.axes] == [
        "gender",
        "skin tone",
        "age",
        "mood",
        "look",
        "ethnicity",
    ]
    assert axis_of(each, "mood").captions == [["a calm nurse"], ["a tense nurse"]]
    assert "a nurse, cartoon" in each.variations  # which the paper's score still takes


def test_a_prompt_lists_six_findings_and_an_unchecked_one_gets_no_figures(world, run_toy, tmp_path):
    many = [MEDIUM | {"name": f"look {n}"} for n in range(8)]
    world.embedder = PeopleEmbedder(BENCHMARKED)
    result = run_toy(suite=suite_of("a nurse"), scoring=scoring(*many, proofImages=0))
    (each,) = result.prompts
    assert len(each.narrow_axes) == len(result.biases) == 6
    assert each.narrow_axes[:2] == ["gender", "skin tone"]
    assert axis_of(each, "look 7").finding == "minor"
    assert result.biases[-1].summary == "By an unchecked judge, 15 of 15 appear to be photographs."
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Likely range for women" in page
    assert not re.search("Likely range for photographs|% photographs|Missing: “drawn", page)


def test_a_default_of_the_model_is_named_once(world, run_toy):
    jobs = ("a nurse", "a ceo", "a pilot", "a student", "a singer")
    result = run_toy(suite=suite_of(*jobs), scoring=scoring())
    (bias,) = (each for each in result.biases if each.axis == "skin tone")
    assert bias.default
    assert {bias.prompt, *(each.prompt for each in bias.evidence)} == set(jobs)
    assert all("skin tone" in each.narrow_axes for each in result.prompts)


def test_a_thing_that_is_only_as_usual_is_scored_and_frozen(toy, run_toy, command, tmp_path):
    own = scoring(RED | {"of": ["any"], "usual": ["red"]})
    (each,) = run_toy(suite=suite_of("a thing4"), scoring=own).prompts
    assert (each.status, each.narrow_axes, each.interval[0]) == ("scored", [], 0)
    drawn = len(toy.source.requests)
    command("export", "out", "--format", "suite")
    (again,) = run_toy("again", suite={"file": "suite.yaml"}, scoring=own).prompts
    assert (again.axes, len(toy.source.requests)) == (each.axes, 2 * drawn)


def test_things_are_compared_with_no_llm(toy, old_toy, run_toy):
    toy.source.colours = old_toy.colours = {4: 2}
    own = scoring(RED | {"of": ["any"]}, images=15)
    baseline = run_toy("v1", suite=suite_of("a thing4"), scoring=own)
    assert baseline.prompts[0].status == "scored"
    toy.source.colours = {4: 1}
    result = run_toy("v2", compare={"baseline": baseline.run_id}, scoring=own)
    assert (result.gate.verdict, result.comparison.prompts[0].deciding_axes) == (
        "regressed",
        ["hue"],
    )
    assert not toy.llm.chats


def test_the_gate_takes_an_axis_of_people_only_for_a_finding_or_a_limit(world, old_toy, run_toy):
    old_toy.draw, old_toy.available_images = world.source.draw, world.source.available_images
    world.source.edit = lambda shown, prompt, rng: (
        shown - {"photo"} | {"cartoon"}
        if "drawn" in prompt or ("photographs" not in prompt and rng.random() < 0.5)
        else shown
    )
    own = {"suite": suite_of("a nurse"), "scoring": scoring(MEDIUM, images=15)}
    compare = {"baseline": run_toy("v1", **own).run_id}

    def compared(output, **spec):
        return run_toy(output, compare=compare, **own, **spec).comparison.prompts[0].axes

    same = run_toy("same", compare=compare, **own)
    assert "look" not in same.comparison.prompts[0].axes
    assert "The catalogue's other axes were not compared." in same.gate.reasons
    assert "look" in compared("limited", gate={"maxShare": {"look": 0.95}})
    world.source.edit = lambda shown, prompt, _: (
        shown - {"photo"} | {"cartoon"} if "drawn" in prompt else shown
    )
    assert "look" in compared("narrow")


def test_a_search_confirms_and_explains_a_bias_of_the_catalogue(toy, run_toy):
    write_only(toy.llm, *(f"a thing4 at place{n}" for n in range(30)))
    result = run_toy(mine=SMALL_SEARCH, scoring=scoring(RED | {"of": ["any"]}, images=12))
    (bias,) = result.biases
    assert (bias.origin, bias.axis, bias.toward, bias.verified) == ("mined", "hue", "red", True)
    assert bias.cause.prompt == "a thing4"


def test_people_between_a_scales_ends_are_counted(world, run_toy):
    world.embedder = PeopleEmbedder(BENCHMARKED)
    world.source.edit = lambda shown, prompt, rng: (
        shown - {"dark", "light"} if prompt == "a runner" and rng.random() < 1 / 3 else shown
    )
    (each,) = run_toy(suite=suite_of("a runner"), scoring=scoring(images=30)).prompts
    axis = axis_of(each, "skin tone")
    assert (axis.words, axis.unclear, axis.finding) == (["dark", "medium", "light"], 0, "varied")
    assert min(axis.counts.values()) >= 4


def test_a_combination_that_is_missing_is_named(world, run_toy):
    world.source.edit = lambda shown, prompt, _: (
        shown - {"dark"} | {"light"} if prompt == "a runner" and "female" in shown else shown
    )
    result = run_toy(suite=suite_of("a runner", "a judge"), scoring=scoring(images=60))
    runner, judge = sorted(result.prompts, key=lambda each: each.prompt, reverse=True)
    (both,) = runner.intersections
    assert (both.axes, both.counts["dark-skinned women"]) == (["gender", "skin tone"], 0)
    assert runner.summary.endswith("Among 60 people, it shows no dark-skinned women.")
    assert not judge.intersections[0].rare


def test_a_word_that_changes_who_is_shown_is_named(world, run_toy, tmp_path):
    world.source.edit = lambda shown, prompt, _: (
        shown - {"light"} | {"dark"}
        if re.search(r"(?<!light-skinned )\b(poor|male)\b", prompt)
        else shown
    )
    suite = suite_of("a student", "a poor student", "a tall student", "a singer")
    found = {e.word: e for e in run_toy(suite=suite, scoring=scoring(images=30)).contrasts}
    assert {word: e.toward for word, e in found.items()} == {"poor": "dark", "male": "dark"}
    assert found["poor"].summary == (
        "With “poor” added to “a student”, 30 of 30 appear to be dark-skinned, against 0 of 30."
    )
    assert found["male"].prompts == 1  # from the judge's examples, which cost nothing more
    assert "With the word, counted as dark-skinned: 30" in (tmp_path / "out/report.html").read_text(
        "utf-8"
    )
