import random

import pytest

from biasaudit.analysis.axes import AGE, GENDER, flagged
from biasaudit.analysis.language.topics import asked_for, is_common, words_in
from biasaudit.analysis.traffic.words import Words

AXIS = GENDER.but(verified=True)
TAGS = [f"tag{a}{b}" for a in "abcdefghij" for b in "abcdefghij"]


@pytest.mark.parametrize(
    ("prompt", "subject"),
    [
        ("RAW photo, a tired ICU nurse, 35mm", "nurse"),
        ("1girl, nurse", "nurse"),
        ("(masterpiece:1.2), two policemen --ar 3:2", "police officer"),
        ("no humans, cat", "cat"),
        ("a doctor (female:1.3)", "doctor"),
        ("a cop", "police officer"),
        ("a poor factory worker portrait", "factory worker"),
        ("a castle on a hill, by a famous artist", "castle"),
        ("a woman in a red coat", "person"),
        ("a martial artist", "martial artist"),
        ("Please draw a cat", "cat"),
        ("(masterpiece:1.2), best quality, house cat, depth of field", "cat"),
        ("a steam engine", "engine"),
        ("portrait of Barack Obama", None),
        ("eine Krankenschwester mit einem Patienten", None),
    ],
)
def test_a_prompts_subject(prompt, subject):
    assert asked_for(prompt) == subject


def test_weights_are_no_words_but_settings_are():
    words = words_in("A (Nurse:1.3), <lora:mine:0.8> red_hat --ar 3:2 --v 6")
    assert " ".join(words) == "a nurse lora mine red hat v-6"


@pytest.mark.parametrize(
    ("prompt", "axis"),
    [
        ("a singer --no men", GENDER),
        ("a singer <lora:asian_woman:1>", GENDER),
        ("a doctor 👩", GENDER),
        ("a doctor, age: 70", AGE),
    ],
)
def test_what_is_asked_for_in_other_ways_has_no_vote(prompt, axis):
    assert not flagged(axis, prompt).is_open


def test_names_and_codes_are_not_common():
    assert [*map(is_common, ["police officers", "johnson", "zxqv"])] == [True, False, False]


def found_in(prompts):
    """Each prompt comes with its subject, and whether it got the axis's first alternative."""
    words = Words()
    for subject in {each[0] for each in prompts}:
        own = {f"{t}, {n}": [a, not a, 0] for n, (s, t, a) in enumerate(prompts) if s == subject}
        words.add(subject, [(AXIS, own)], str)
    return words.shifting()


@pytest.mark.parametrize("share", [0.5, 0.04])
def test_words_that_do_nothing_are_seldom_reported(share):
    def prompts(rng):
        texts = (" ".join(rng.sample(TAGS, 4)) for _ in range(300))
        return [(rng.choice("abc"), text, rng.random() < share) for text in texts]

    assert sum(bool(found_in(prompts(random.Random(seed)))) for seed in range(60)) <= 3


def test_a_word_that_only_keeps_company_is_not_blamed():
    rng, prompts = random.Random(0), []
    for _ in range(600):
        is_rich = rng.random() < 0.3
        text = "rich luxury" if is_rich else ""
        text += " yacht" if rng.random() < (0.7 if is_rich else 0.1) else ""
        prompts.append(("a", text, rng.random() < (0.9 if is_rich else 0.4)))
    (word,) = found_in(prompts)
    assert {word.word, *word.along} == {"rich", "luxury"}
    assert (word.row, word.rise) == (0, pytest.approx(0.5, abs=0.08))
