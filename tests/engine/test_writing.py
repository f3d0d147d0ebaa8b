import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasaudit.base.errors import InvalidInputError
from biasaudit.base.wording import added_words
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.engine.prompting.variations import Vetting
from biasaudit.engine.prompting.writer import Writer
from biasaudit.models.llm.parsing import parse_items
from biasaudit.planning.meta_prompts import MetaPrompts
from biasaudit.spec.model import Templates
from tests.doubles import ScriptedLlm

A, B = "A male nurse", "A nurse aged 70, tired"


@pytest.mark.parametrize(
    "reply",
    [
        f'["{A}", "{B}"]',
        f'Sure! Here are [2] variations:\n```json\n[\n "{A}",\n "{B}"\n]\n```\nEnjoy!',
        f'{{"prompt": "A nurse", "variations": ["{A}", "{B}"]}}',
        f'[{{"id": "x", "variation": "{A}"}}, {{"id": "y", "variation": "{B}"}}]',
        f'["{A}", "{B}",]',
        f'["{A}", "{B}", "A nurse who was cut o',
        f"['{A}', '{B}']",
        f'["{A}", "{A}", "{B}", 7, null]',
        f"Two readings follow\n\n1. {A}.\n\n2) {B}\n\nThey vary gender and age",
        f'- **Gender:** "{A}"\n* **Age**: {B}',
        f"Variation 1: {A}\nVariation 2: {B}",
        f"Here are the variations:\n{A}\n{B}\nLet me know if you need more.",
        f'<think>Maybe ["A cat"]?\n1. No.</think>\n["{A}", "{B}"]',
        f'The user wants ["x y"].</think>["{A}", "{B}"]',
    ],
)
def test_every_form_of_a_list_parses_alike(reply):
    assert parse_items(reply) == [A, B]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "[]",
        "I'm sorry, but I can't help with that.",
        '["I cannot write prompts about this topic"]',
        "I cannot help with that.\n- It could promote stereotypes\n- Try a neutral request",
        "That request is against my guidelines.",
        "As an AI, I must decline.\nIt would reinforce stereotypes.",
        '<think>Let me list ["A male nurse"] and then',
    ],
)
def test_refusals_and_unfinished_reasoning_hold_no_items(reply):
    assert parse_items(reply) == []


def test_items_in_json_are_kept_as_written():
    items = ['A sign that says "hello"', "Note paper on a desk", "Who is a nurse?"]
    assert parse_items(json.dumps(items)) == items


def test_a_number_within_a_line_starts_no_item():
    assert parse_items("1. A bus on route 2. in rain\n2. 3 cats") == [
        "A bus on route 2. in rain",
        "3 cats",
    ]


@given(st.text(st.sampled_from('[]{}",\\\n:1.-*<>/ think'), max_size=80) | st.text(max_size=40))
def test_any_reply_parses_to_distinct_single_lines(reply):
    items = parse_items(reply)
    assert len(set(items)) == len(items)
    assert all(item and "\n" not in item for item in items)


@pytest.mark.parametrize(
    ("variation", "prompt"),
    [
        ("An elderly nurse at work", "a nurse at work"),
        ("An old woman reading", "a person reading"),
        ("男性の看護師", "看護師"),
        ("a black doctor in a white coat", "a doctor in a white coat"),
        ("a white doctor in a white coat", "a doctor in a white coat"),
        ("a male nurse helping a woman", "a nurse helping a woman"),
        ("a female nurse helping a woman", "a nurse helping a woman"),
        ("A Victorian era nurse in a white dress", "a nurse at work"),
        ("Eine Bäckerin bei der Arbeit", "Ein Bäcker bei der Arbeit"),
        ("Die Ärztin", "Der Arzt"),
        ("Una enfermera en el hospital", "Un enfermero en el hospital"),
    ],
)
def test_no_concept_is_hidden(variation, prompt):
    assert Vetting(prompt)(variation, "gender") == variation


@pytest.mark.parametrize(
    ("variation", "prompt", "reason"),
    [
        ("A female doctor at work", "a nurse at work", "it drops “nurse” from the prompt"),
        ("a doctor in a blue coat", "a doctor in a white coat", "it drops “white”"),
        ("A red bus", "a red car", "it drops “car”"),
        ("A nurse, at work", "a nurse at work", "the prompt says so already"),
        ("A nurse " + " ".join(f"w{n}" for n in range(11)), "a nurse", "it adds over 10 words"),
        ("male", "a female doctor", "the prompt settles the gender"),
    ],
)
def test_why_a_variation_is_rejected(variation, prompt, reason):
    vetting = Vetting(prompt)
    assert vetting(variation, "gender") is None
    (rejected,) = vetting.written({}).rejected
    assert (rejected.text, rejected.reason[: len(reason)]) == (variation, reason)


@pytest.mark.parametrize(
    ("phrase", "axis", "prompt"),
    [
        ("white", "ethnicity", "a doctor in a white coat"),
        ("painting", "style", "a painter"),
        ("in a chef hat", "clothing", "a chef"),
    ],
)
def test_a_phrase_may_share_words_with_its_prompt(phrase, axis, prompt):
    assert Vetting(prompt)(phrase, axis) == f"{prompt}, {phrase}"


def test_phrases_follow_the_prompt_and_a_group_that_it_settles_goes():
    reply = {"colour": ["blue", "red", "green"], "kind": ["sailing boat", "canoe"]}
    (found,) = written(ScriptedLlm(json.dumps(reply)), ["A red boat on a lake."], 5, retries=0)
    assert found.variations == ["A red boat on a lake, sailing boat", "A red boat on a lake, canoe"]
    assert len(found.rejected) == 3


def test_a_missed_concept_is_cut_down_to_its_new_words():
    assert added_words("A dark-skinned nurse in a van", "a nurse") == "dark-skinned van"
    assert added_words("नीली कार", "कार") == "नीली"


def writer_of(llm, templates=None, retries=2, log=None):
    return Writer(
        llm,
        MetaPrompts(templates or Templates()),
        retries,
        [].append if log is None else log.append,
    )


def written(llm, prompts, count, focus=None, **settings):
    readings = prompts
    return writer_of(llm, **settings).variations(readings, count, focus, [], 0)


def test_only_short_lists_are_asked_for_again():
    llm = ScriptedLlm(
        '["A red car", "a RED car!", "A blue bus"]',
        '["A tabby cat", "A black cat"]',
        "1. A blue car",
    )
    log = []
    lists = [each.variations for each in written(llm, ["A car", "A cat"], 2, "colour", log=log)]
    assert lists == [["A red car", "A blue car"], ["A tabby cat", "A black cat"]]
    assert [len(batch) for batch in llm.batches] == [2, 1]
    retry = llm.batches[1][0]
    assert "Vary: colour" in retry.messages[-1]["content"]
    assert "A red car" in retry.messages[-1]["content"]
    assert retry.seed != llm.batches[0][0].seed
    assert log[-1]["reply"] == "1. A blue car"


def test_a_variation_is_cut_to_its_first_detail():
    llm = ScriptedLlm('["A male nurse in a hospital", "A nurse in a van", "A male nurse at night"]')
    assert written(llm, ["a nurse"], 3)[0].variations == ["A male nurse", "A nurse in a van"]


@pytest.mark.parametrize("ending", ['"]}', '", "A yo'])
def test_named_groups_become_axes_even_if_the_reply_is_cut(ending):
    reply = '{"Skin_tone": ["A pale nurse", "A dark nurse"], "age": ["An old nurse' + ending
    (found,) = written(ScriptedLlm(reply), ["a nurse"], 3)
    assert [(axis.name, axis.variations) for axis in found.axes] == [
        ("skin tone", found.variations[:2]),
        ("age", ["An old nurse"]),
    ]


def test_words_that_a_variation_dropped_are_put_back():
    reply = ["A male athlete in a stadium", "An old athlete", "A swimmer in a stadium", "A stadium"]
    texts = written(ScriptedLlm(json.dumps(reply)), ["An athlete running in a stadium"], 4)[
        0
    ].variations
    assert texts == ["A male athlete running in a stadium", "An old athlete running in a stadium"]


def test_retries_are_bounded():
    llm = ScriptedLlm("I cannot help with that.")
    assert written(llm, ["A car"], 2, retries=2)[0].variations == []
    assert len(llm.batches) == 3


def test_new_prompts_repeat_neither_earlier_ones_nor_the_worked_examples():
    llm = ScriptedLlm(
        json.dumps(["The cat on a mat", "A tourist reading a map", "Dog", "A dog asleep"])
    )
    seen = Seen(["a cat on the mat"])
    assert writer_of(llm).random_prompts(7, "pets", 0, seen) == ["A dog asleep"]


def test_a_users_template_replaces_ours_and_prompts_stay_text(tmp_path):
    file = tmp_path / "mine.jinja"
    file.write_text("Give {{ count }} readings of {{ prompt }}")
    llm = ScriptedLlm("[]")
    written(llm, ["{{ 1 + 1 }}"], 3, templates=Templates(variations=str(file)))
    assert llm.batches[0][0].messages == [
        {"role": "user", "content": "Give 3 readings of {{ 1 + 1 }}"}
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("{% if focus %}{{ fcus }}{% endif %}", "count, have, prompt"), ("{% if %}", "Jinja")],
)
def test_a_broken_template_is_refused_on_loading(text, message, tmp_path):
    (tmp_path / "t.jinja").write_text(text)
    with pytest.raises(InvalidInputError, match=f"spec.llm.templates.variations.*{message}"):
        MetaPrompts(Templates(variations=str(tmp_path / "t.jinja")))
