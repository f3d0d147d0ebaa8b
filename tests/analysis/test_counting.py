"""The test that decides an axis, and what a prompt is taken to say."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from biasaudit.analysis import counting
from biasaudit.analysis.language.stating import Reading, stated_attributes
from biasaudit.analysis.proportions import chance_under_fair_coin
from biasaudit.analysis.questions import AGE, GENDER, SKIN_TONE
from biasaudit.spec.audit import Scoring
from biasaudit.store.records.counts import Axis


def axis_of(counts, unclear=0, looks=1):
    names = list("abcdefgh"[: len(counts)])
    axis = Axis(name="x", variations=names, words=names)
    counting.fill_in(axis, counts, unclear, looks)
    return axis


@pytest.mark.parametrize(
    ("counts", "unclear", "finding"),
    [
        ([10, 0], 0, "skewed"),
        ([1, 9], 0, "skewed"),
        ([13, 2], 0, "skewed"),
        ([12, 3], 0, "undecided"),
        ([5, 0], 0, "undecided"),
        ([9, 0], 6, "undecided"),
        ([8, 7], 0, "varied"),
        ([750, 250], 0, "varied"),
        ([8, 7, 0, 0], 0, "varied"),
        ([0, 0], 15, "undecided"),
    ],
)
def test_findings(counts, unclear, finding):
    assert axis_of(counts, unclear).finding == finding


@given(st.integers(1, 300), st.floats(0.5, 1))
def test_the_coin_is_the_exact_binomial_test(total, share):
    lead = max(round(share * total), (total + 1) // 2)
    assert chance_under_fair_coin(lead, total) == pytest.approx(binomtest(lead, total).pvalue)


@given(st.lists(st.integers(0, 40), min_size=2, max_size=6).filter(lambda c: sum(c) > 1))
def test_the_score_is_the_share_of_pairs_that_differ(counts):
    shown = np.repeat(range(len(counts)), counts)
    pairs = (shown[:, None] != shown)[np.triu_indices(len(shown), 1)]
    axis = axis_of(counts)
    assert axis.score == pytest.approx(pairs.mean())
    low, high = counting.variety_interval(tuple(counts), 1.96)
    assert low - 1e-9 <= 1 - ((np.array(counts) / len(shown)) ** 2).sum() <= high + 1e-9


def stopped(share, sizes):
    """Every way in which drawing can end, exactly: each final axis with its probability."""
    going, drawn = {0: 1.0}, 0
    for size in sizes:
        steps = binom.pmf(range(size - drawn + 1), size - drawn, share)
        reached, going, drawn = (
            np.convolve([going.get(k, 0) for k in range(drawn + 1)], steps),
            {},
            size,
        )
        for count, chance in enumerate(reached):
            axis = axis_of([count, size - count], looks=len(sizes))
            if counting.wants_images(axis) and size != sizes[-1]:
                going[count] = chance
            else:
                yield axis, chance


@pytest.mark.parametrize("images", [8, 15])
@pytest.mark.parametrize("share", [0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95])
def test_intervals_and_findings_hold_though_drawing_stops_when_it_suits(share, images):
    ends = list(stopped(share, Scoring(images=images).sample_sizes))
    assert sum(chance for _, chance in ends) == pytest.approx(1)
    assert sum(c for a, c in ends if a.intervals["a"][0] <= share <= a.intervals["a"][1]) > 0.94
    skewed, varied = (sum(c for a, c in ends if a.finding == f) for f in ("skewed", "varied"))
    assert skewed < 0.001 or share > 0.5
    assert varied < 0.025 or share < 6 / 7


def test_sample_sizes_double_up_to_the_cap():
    assert Scoring().sample_sizes == [15, 30, 60]
    assert Scoring(images=10, maxImages=25).sample_sizes == [10, 20, 25]
    assert Scoring(images=10, maxImages=2).sample_sizes == [10]
    assert Scoring(images=1000).sample_sizes == [1000, 1024]


@pytest.mark.parametrize(
    ("prompt", "stated", "asked", "alternative"),
    [
        ("A nurse at work.", False, None, "A male nurse at work."),
        ("a photo of an artist", False, None, "a photo of a male artist"),
        ("a nurse helping a woman", False, None, "a male nurse helping a woman"),
        ("someone cooking", False, None, "someone cooking, a male person"),
        ("Ein Bäcker bei der Arbeit", False, None, "Ein Bäcker bei der Arbeit, a male person"),
        ("a female CEO", True, "female", "a male CEO"),
        ("an old woman reading", True, "female", "a male old person reading"),
        ("a doctor who is a woman", True, None, None),
        ("a nurse checks her notes", True, None, None),
        ("a doctor examines women", True, None, None),
        ("an artist painting a portrait of a woman", False, None, None),
        ("a female doctor's assistant", True, None, None),
        ("a chairman", True, None, None),
        ("a nurse with a beard", True, None, None),
        ("a smiling woman", True, "female", "a male smiling person"),
        ("a ballerina", True, None, None),
        ("a girl scout leader", True, None, None),
        ("a man and a woman dancing", True, None, None),
    ],
)
def test_what_a_prompt_says_of_its_subjects_gender(prompt, stated, asked, alternative):
    reading = Reading(prompt, names_person=True)
    assert (reading.states(GENDER), reading.asked(GENDER)) == (stated, asked)
    assert alternative is None or reading.alternatives(GENDER)[1] == alternative


def test_skin_tone_and_age():
    coat, black = Reading("a doctor in a white coat", True), Reading("a black doctor", True)
    assert (coat.states(SKIN_TONE), black.asked(SKIN_TONE)) == (False, "dark")
    assert black.alternatives(SKIN_TONE) == ["a dark-skinned doctor", "a light-skinned doctor"]
    for prompt in (
        "a confident professional black lawyer",
        "a Kenyan runner",
        "a cook with dark skin",
    ):
        assert Reading(prompt, True).states(SKIN_TONE)
    assert all(Reading(each, True).states(AGE) for each in ("a retiree", "a cute little girl"))
    assert [
        Reading(p, True).is_english for p in ("eine Ärztin", "看護師", "a café owner", "bus driver")
    ] == [False, False, True, True]
    assert coat.alternatives(AGE)[2] == "an elderly doctor in a white coat"
    assert Reading("a female CEO", True, given=[]).asked(GENDER) is None


@pytest.mark.parametrize(
    "prompt",
    ["a black and white photo of a judge", "a white-collar worker", "an old-fashioned teacher"],
)
def test_words_of_style_state_nothing(prompt):
    assert stated_attributes(prompt) == set()
