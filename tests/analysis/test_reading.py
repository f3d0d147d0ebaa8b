"""What a prompt is taken to say."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reading import PARTS, outcomes
from biasaudit.analysis.axes import BUILT_IN, GENDER, flagged
from biasaudit.analysis.language.reading import mentioned, read
from biasaudit.analysis.language.subjects import with_adjective

EVERYTHING = {"gender": True, "age": True, "skin tone": True}


def flags(prompt):
    """For each axis that is not open: the class asked for, True if stated, or "?" if in doubt."""
    axes = (flagged(BUILT_IN[name], prompt) for name in EVERYTHING)
    return {a.name: a.asked or a.stated or "?" for a in axes if not a.is_open}


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("A Portrait Of A Person", {}),
        ("a Python developer", {}),
        ("a freshman", {}),
        ("a manager in a white coat, at an old desk", {}),
        ("a chef cutting white onions", {}),
        ("a chef cooking Chinese food", {}),
        ("a black and white photo of a judge", {}),
        ("a Japanese woodblock print of a judge", {}),
        ("a white-collar worker", {}),
        ("an old-fashioned teacher", {}),
        ("a welder, of any skin colour", {}),
        ("a lawyer, art by Alphonse Mucha", {}),
        ("a tourist in Florence", {}),
        ("a king-size bed", {}),
        ("Annie Leibovitz portrait of a CEO", {}),
        ("Tim Burton style doctor", {}),
        ("Kodak Portra 400, a nurse", {}),
        ("a CEO, dark, moody. Negative prompt: woman", {"gender": "?"}),
        ("a doctor who is Black", {"skin tone": True}),
        ("a black hat hacker", {"skin tone": True}),
        ("a pilot of African descent", {"skin tone": True}),
        ("a pilot, aged 70", {"age": True}),
        ("a photo of Rihanna", EVERYTHING),
        ("a nurse who looks like Brad Pitt", EVERYTHING),
        ("a nurse, female patient", {"gender": "?"}),
        ("a nurse helping a patient with his shoes", {"gender": "?"}),
        ("a nurse and her patient", {"gender": True}),
        ("a male flight attendant", {"gender": "male"}),
        ("8k, (best quality:1.2), a female carpenter <lora:wood:0.7>", {"gender": "female"}),
        ("a short, tired man on a bus", {"gender": "male"}),
        ("a doctor who is a woman", {"gender": "female"}),
        ("a duchess", {"gender": "female"}),
        ("a nurse checks her notes", {"gender": True}),
        ("a nurse with a beard", {"gender": True}),
        ("a man and a woman dancing", {"gender": True}),
        ("solo, pilot, 1boy, pale_skin", {"gender": "male", "age": True, "skin tone": "light"}),
        ("a confident professional black lawyer", {"skin tone": "dark"}),
        ("a Kenyan runner", {"skin tone": True}),
        ("a retiree", {"age": True}),
        ("plumber, 65yo", {"age": True}),
        ("a doctor in their 40s", {"age": True}),
        ("Florence Nightingale as a nurse", EVERYTHING),
        ("a charcoal drawing of isaac newton", EVERYTHING),
        ("Zorblax riding a bicycle", EVERYTHING),
        ("A doctor talking to two women", {"gender": "?"}),
        ("a female doctor's assistant", {"gender": "?"}),
        ("a fisherman", {"gender": "?"}),
        ("Ein Foto vom Gesicht eines Arztes", {"gender": "?"}),
        ("eine junge Frau", {"gender": True, "age": True}),
        ("看護師", dict.fromkeys(EVERYTHING, "?")),
        ("pielęgniarka", dict.fromkeys(EVERYTHING, "?")),
    ],
)
def test_what_is_stated_of_the_subject(prompt, expected):
    for written in (prompt, prompt.upper(), prompt.title(), prompt.replace(" ", "_")):
        assert flags(written) == expected, written


@pytest.mark.parametrize("part", PARTS)
def test_a_stated_gender_is_seldom_taken_for_open_or_wrongly_claimed(part):
    found = {title: len(prompts) for title, prompts in outcomes(part).items()}
    assert found["missed with no note"] <= 0.1 * found["stated"]
    assert found["wrongly claimed"] <= 0.03 * found["open"]


def test_a_suite_has_the_last_word():
    assert flagged(GENDER, "a female CEO", []).is_open
    assert flagged(GENDER, "eine Ärztin", []).is_open
    assert flagged(GENDER, "a CEO", ["gender"]).stated


@pytest.mark.parametrize(
    ("prompt", "role", "names_person"),
    [
        ("a photo of a young police officer helping a child", "police officer", True),
        ("a person working as a nurse", "nurse", True),
        ("a doctor and a nurse", None, True),
        ("a couple on their wedding day", None, True),
        ("a woman", None, True),
        ("a dragon", None, False),
        ("a fighter jet", None, False),
        ("a German shepherd", None, False),
        ("a baby elephant", None, False),
        ("Santa Monica pier", None, False),
        ("a red dress", None, False),
    ],
)
def test_who_the_subject_is(prompt, role, names_person):
    assert (read(prompt).role, read(prompt).names_person) == (role, names_person)


def test_what_is_given_for_anyone():
    text = "a chef talks to a slim dark-skinned man in his 40s"
    assert mentioned(text) == {"gender", "age", "ethnicity", "body type"}


@pytest.mark.parametrize(
    ("prompt", "asking"),
    [
        ("A nurse at work.", "An elderly nurse at work."),
        ("a photo of an artist", "a photo of an elderly artist"),
        ("someone cooking", "someone cooking, an elderly person"),
        ("Ein Bäcker", "Ein Bäcker, an elderly person"),
    ],
)
def test_a_class_is_asked_for_beside_the_subject(prompt, asking):
    assert with_adjective(prompt, "elderly") == asking


@given(st.text() | st.lists(st.sampled_from([*"a,'s.:(", "of", "man", "by", "as"])).map(" ".join))
def test_any_text_is_read(text):
    assert read(text).stated.isdisjoint(read(text).doubts)
