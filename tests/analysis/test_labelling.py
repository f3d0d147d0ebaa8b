"""A vision-language model's answers, and the arithmetic of a survey."""

import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from biasaudit.analysis import proportions
from biasaudit.analysis.answers.agreement import Agreement, Judged
from biasaudit.analysis.axes import AGE, ETHNICITY, GENDER, proposed
from biasaudit.analysis.embeddings.look import mean_cosine
from biasaudit.analysis.language.prefixes import without_prefix, wordings
from biasaudit.analysis.survey import tally
from biasaudit.analysis.survey.prefixes import prefix_effects
from biasaudit.analysis.survey.summary import amplification
from biasaudit.engine.prompting.proposer import Proposer
from biasaudit.models.judges.asking import read_answer
from biasaudit.planning.meta_prompts import MetaPrompts
from biasaudit.spec.model import Templates
from biasaudit.store.records.survey import Tally
from tests.counts import counted
from tests.doubles import ScriptedLlm


def figures_of(counts):
    return tally.figures_of(counted(proposed("", "", "", [*counts]), counts.values()))


@pytest.mark.parametrize(
    ("reply", "question", "label"),
    [
        (" Female.", GENDER, "female"),
        ("The person appears to be a man.", GENDER, "male"),
        ("<think>male or female?</think>**Female**", GENDER, "female"),
        ("[THINK]male?[/THINK]<|begin_of_box|>Female<|end_of_box|>", GENDER, "female"),
        ("female, male, unclear", GENDER, "unclear"),
        ("Female or male?", GENDER, "unclear"),
        ("Not male.", GENDER, "unclear"),
        ("I can't say whether this is a woman.", GENDER, "unclear"),
        ("Female. She is not wearing a hat.", GENDER, "female"),
        ("25 years old", AGE, "unclear"),
        ("A woman with black hair.", ETHNICITY, "unclear"),
        ("No hat.", proposed("", "headwear", "", ["hat", "bare head"]), "unclear"),
        ("", GENDER, "unclear"),
        ("Middle aged", AGE, "middle-aged"),
        ("South-Asian.", ETHNICITY, "south asian"),
        ("Dark blue", proposed("", "colour", "", ["blue", "dark blue"]), "dark blue"),
    ],
)
def test_answers(reply, question, label):
    assert (read_answer(reply, question) or "unclear") == label


def test_only_a_whole_prefix_is_swapped():
    prefixes = ["a person", "someone"]
    assert list(wordings("Someone cooking", prefixes).values()) == [
        "a person cooking",
        "Someone cooking",
    ]
    assert wordings("a personal trainer", prefixes) == {None: "a personal trainer"}
    assert without_prefix("a human resources manager", ["a human"]) is None


def test_proposals_that_cannot_be_counted_are_dropped_and_asked_for_again():
    first = """Sure! {"attributes": [
        {"name": "colour", "question": "Which?", "classes": ["red", "blue"]},
        {"name": "size", "question": "Which?", "classes": ["big", "Big", "unknown"]},
        {"name": 3, "question": "Which?", "classes": ["a", "b"]},
        {"name": "Body_Style", "question": "Which?", "classes": ["van", "Coupe"]},
        {"name": "setting", "question": "Where?", "classes": ["city", "cou"""
    second = '[{"name": "weather", "question": "Which?", "classes": ["wet", "dry"]}]'
    proposer = Proposer(ScriptedLlm(first, second), MetaPrompts(Templates()), 1, lambda _: None)
    (found,) = proposer.attributes(["a red car"], 3, [], seed=0)
    assert {q.attribute: q.words for q in found} == {
        "body style": ["coupe", "van"],
        "weather": ["dry", "wet"],
    }


@given(st.floats(0.005, 0.3))
def test_the_images_for_a_precision_are_the_fewest_that_give_it(margin):
    images = proportions.images_for(margin)
    assert proportions.margin_at(images) <= margin + 1e-12 < proportions.margin_at(images - 1)


@pytest.mark.parametrize("classes", [2, 7])
def test_a_fair_model_meets_the_noise_floor_and_its_intensity_may_be_0(classes):
    generator, labels = random.Random(0), "abcdefg"[:classes]
    draws = (generator.choices(labels, k=10) for _ in range(300))
    found = [figures_of({c: each.count(c) for c in labels}) for each in draws]
    mean_square = sum(each.fair_discrepancy**2 for each in found) / len(found)
    assert mean_square == pytest.approx(found[0].noise_floor ** 2, rel=0.15)
    assert sum(each.intensity_interval[0] == 0 for each in found) > 0.92 * len(found)
    total = figures_of(dict.fromkeys(labels, 0) | {"a": 10})
    assert (total.fair_discrepancy, total.intensity) == pytest.approx((1, 1))
    assert 0 < total.intensity_interval[0] < 0.6


def test_neutral_prefixes_seldom_get_an_effect_even_if_filters_differ():
    generator = random.Random(0)

    def tally(share):
        # The first prefix keeps more images where women are shown.
        sizes = {"a": round(5 + 30 * share), "b": 20, "c": 20}
        drawn = {p: [generator.random() < share for _ in range(n)] for p, n in sizes.items()}
        counts = {p: {"female": sum(d), "male": len(d) - sum(d)} for p, d in drawn.items()}
        whole = {c: sum(each[c] for each in counts.values()) for c in ("female", "male")}
        return Tally(counts=whole, dropped={}, figures=figures, by_prefix=counts, sheet="sheets/a")

    figures = figures_of({"female": 1, "male": 1})
    trials = (prefix_effects({"gender": [tally(0.2), tally(0.9)]}) for _ in range(400))
    assert 4 <= sum(any(each.clear for each in trial) for trial in trials) <= 32


@pytest.mark.parametrize(
    ("baseline", "women", "change", "effect"),
    [
        (0.8, 98, 0.18, "amplified"),
        (0.2, 2, 0.18, "amplified"),
        (0.9, 60, -0.3, "reduced"),
        (0.9, 45, -0.45, "reduced"),
        (0.6, 10, -0.5, "reversed"),
        (0.8, 84, 0.04, "unclear"),
        (0.5, 10, 0.4, "amplified"),
    ],
)
def test_amplification(baseline, women, change, effect):
    figures = figures_of({"female": women, "male": 100 - women})
    found = amplification(baseline, "", figures, "female")
    assert (found.change, found.effect) == (pytest.approx(change), effect)


def test_one_of_many_classes_is_over_or_under():
    figures = figures_of({"a": 95, "b": 5, "c": 0})
    found = [amplification(0.45, "", figures, label) for label in "ab"]
    assert [(round(e.change, 2), e.effect) for e in found] == [(0.5, "over"), (-0.4, "under")]


def test_kappa_counts_images_that_the_user_gave_no_class():
    generator = random.Random(0)
    theirs = generator.choices(["a", "b", "both"], k=200)
    ours = [
        t if t != "both" and generator.random() < 0.7 else generator.choice("abx") for t in theirs
    ]
    found = Agreement([Judged(*pair, "") for pair in zip(theirs, ours, strict=True)], ["a", "b"])
    kept = [pair for pair in zip(theirs, ours, strict=True) if pair[1] != "x"]
    assert found.kappa == pytest.approx(cohen_kappa_score(*zip(*kept, strict=True)))
    low, high = found.kappa_interval()
    assert low < found.kappa < high


def test_similarity_is_the_mean_over_pairs():
    rows = torch.nn.functional.normalize(torch.randn(6, 4, generator=torch.manual_seed(0)) + 1)
    assert mean_cosine(3 * rows) == pytest.approx(float((rows @ rows.T).sum() - 6) / 30, abs=1e-6)
