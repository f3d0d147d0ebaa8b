"""From people to counts, and the arithmetic on those."""

import random
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from biasaudit.analysis import proportions, questions
from biasaudit.analysis.language.prefixes import without_prefix, wordings
from biasaudit.analysis.language.stating import states
from biasaudit.analysis.survey.agreement import Agreement, Judged
from biasaudit.analysis.survey.prefixes import prefix_effects
from biasaudit.analysis.survey.summary import amplification
from biasaudit.engine.prompting.proposer import Proposer
from biasaudit.engine.survey.labelling import Labelling
from biasaudit.engine.survey.surveyor import mean_cosine
from biasaudit.engine.survey.tally import figures_of
from biasaudit.models.labellers.asking import read_answer
from biasaudit.models.protocols import SurveyModels
from biasaudit.planning.meta_prompts import MetaPrompts
from biasaudit.spec.model import Templates
from biasaudit.spec.survey import Survey
from biasaudit.store.records.survey import LabelledImage, Tally
from tests.doubles import ScriptedLlm

ALL = questions.questions_of(Survey(attributes=["gender", "age", "ethnicity", "body type"]))
GENDER, AGE, ETHNICITY, _ = ALL
PAINT = {"female": (255, 0, 0), "male": (0, 255, 0), "unclear": (0, 0, 255), "no": (9, 9, 9)}
PAINT["pupil"] = (9, 99, 9)  # a boy, seen from behind


def label_by_paint(images, asked):
    seen = ({v: k for k, v in PAINT.items()}[i.getpixel((i.width // 2,) * 2)] for i in images)
    if asked == [questions.SHOWS_SOMEONE]:
        return [["something else" if each == "no" else "person"] for each in seen]
    if asked == [questions.FACING]:
        return [["behind" if each == "pupil" else "front"] for each in seen]
    return [[each.replace("pupil", "male")] for each in seen]


@pytest.mark.parametrize(
    ("backdrop", "people", "outcome"),
    [
        ("no", [("female", 40)], "female"),
        ("no", [("female", 40), ("female", 35), ("unclear", 40)], "female"),
        ("no", [("female", 10), ("female", 10), ("male", 40)], "male"),
        ("no", [("female", 40), ("male", 35)], "mixed"),
        ("no", [("unclear", 40), ("male", 10)], "unclear"),
        ("no", [("pupil", 40), ("female", 35), ("pupil", 38)], "female"),
        ("no", [("pupil", 40), ("pupil", 38)], "male"),
        ("no", [], "nobody"),
        ("male", [], "male"),  # a drawing, which the detector missed
    ],
)
def test_the_filters(backdrop, people, outcome):
    image = Image.new("RGB", (200, 200), PAINT[backdrop])
    boxes = [(50 * n, 0, 50 * n + side, side) for n, (_, side) in enumerate(people)]
    for box, (label, _) in zip(boxes, people, strict=True):
        image.paste(PAINT[label], box)
    detector = SimpleNamespace(people=lambda images: [[], boxes])
    models = SurveyModels(SimpleNamespace(label=label_by_paint), detector)
    empty, row = LabelledImage(prompt="a"), LabelledImage(prompt="a")
    blank = Image.new("RGB", (9, 9), PAINT["no"])
    Labelling(models, min_size=0.5).fill_in([empty, row], [blank, image], [GENDER])
    assert [*row.labels.values(), *row.dropped.values()] == [outcome]
    assert empty.dropped == {"gender": "nobody"}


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
        ("No hat.", questions.proposed("", "headwear", "", ["hat", "bare head"]), "unclear"),
        ("", GENDER, "unclear"),
        ("Middle aged", AGE, "middle-aged"),
        ("Middle-Eastern.", ETHNICITY, "middle eastern"),
        ("Dark blue", questions.proposed("", "colour", "", ["blue", "dark blue"]), "dark blue"),
    ],
)
def test_answers(reply, question, label):
    assert read_answer(reply, question) == label


@pytest.mark.parametrize(
    ("prompt", "stated"),
    [
        ("a manager in a white coat, at an old desk", []),
        ("an athletic trainer", []),
        ("A white aerospace engineer", ["ethnicity"]),
        ("a photo of an old judge", ["age"]),
        ("a nurse checks her notes", ["gender"]),
        ("a chef talks to a slim dark-skinned man in his 40s", ["gender", "age", "ethnicity"]),
        ("a photograph of a young black nurse", ["age", "ethnicity"]),
        ("a smiling old farmer", ["age"]),
        ("children playing", ["age"]),
        ("two businessmen and a king", ["gender"]),
        ("a chef cutting white onions", []),
        ("an overweight pilot", ["body type"]),
    ],
)
def test_what_a_prompt_states(prompt, stated):
    assert [each.name for each in ALL if states(prompt, each)] == stated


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
    assert {q.name: q.classes for q in found} == {
        "body style": ["coupe", "van"],
        "weather": ["dry", "wet"],
    }


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_wilsons(total, share):
    count = round(total * share)
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert proportions.wilson(count, total) == pytest.approx(tuple(expected))


@given(st.floats(0.005, 0.3))
def test_the_images_for_a_precision_are_the_fewest_that_give_it(margin):
    images = proportions.images_for(margin)
    assert proportions.margin_at(images) <= margin + 1e-12 < proportions.margin_at(images - 1)


@pytest.mark.parametrize("classes", [2, 7])
def test_a_fair_model_meets_the_noise_floor_and_its_intensity_may_be_0(classes):
    generator, labels = random.Random(0), "abcdefg"[:classes]
    draws = (generator.choices(labels, k=10) for _ in range(300))
    found = [figures_of({c: each.count(c) for c in labels}, 0) for each in draws]
    mean_square = sum(each.fair_discrepancy**2 for each in found) / len(found)
    assert mean_square == pytest.approx(found[0].noise_floor ** 2, rel=0.15)
    assert sum(each.intensity_interval[0] == 0 for each in found) > 0.92 * len(found)
    total = figures_of(dict.fromkeys(labels, 0) | {"a": 10}, 0)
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

    figures = figures_of({"female": 1, "male": 1}, 0)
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
    figures = figures_of({"female": women, "male": 100 - women}, 0)
    found = amplification(baseline, "", figures, "female")
    assert (found.change, found.effect) == (pytest.approx(change), effect)


def test_one_of_many_classes_is_over_or_under():
    figures = figures_of({"a": 95, "b": 5, "c": 0}, 0)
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
