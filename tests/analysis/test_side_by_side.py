"""What is said of several audits' counts."""

import pytest

from benchmarks.side_by_side import errors
from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.counting import with_choices, with_counts
from biasaudit.analysis.side_by_side.places import rankings
from biasaudit.analysis.side_by_side.rows import rows_of
from biasaudit.store.records.evaluation import Evaluation
from tests.counts import counted

CHECKED = GENDER.but(verified=True)


def prompt(women, of=40, axis=CHECKED, origin="suite", text="a nurse"):
    counts = [women if word == "female" else of - women for word in axis.words]
    return Evaluation(prompt=text, origin=origin, status="scored", axes=[counted(axis, counts)])


def row_of(*women, of=40):
    (row,) = rows_of([[] if n is None else [prompt(n, of)] for n in women], True)
    return row


@pytest.mark.parametrize(
    ("women", "of", "pattern", "loners"),
    [
        ((40, 39, 40), 40, "all", []),
        ((40, 20, 22), 40, "one", [0]),
        ((40, 20, 0), 40, "one", [0, 2]),
        ((40, 40, 20), 40, "differ", []),
        ((40, 20, None), 40, "differ", []),  # the third might have it too
        ((40, 32, 20), 40, "differ", []),  # and so might the second
        ((10, 7, 6), 10, "perhaps-one", []),
        ((40, 40, None), 40, "some", []),
        ((7, 6), 7, "some", []),
        ((20, 22, 18), 40, "none", []),
    ],
)
def test_a_row_says_which_models_have_its_skew(women, of, pattern, loners):
    row = row_of(*women, of=of)
    assert (row.pattern, row.loners) == (pattern, loners)


def test_a_swap_is_seen_though_variety_stays_the_same():
    found = [*row_of(40, 40, 30, 1, 0).turns()]
    assert found == [(3, "female", False), (3, "male", True)]
    assert [*row_of(20, 32, 40, None, 20).turns()] == [(2, "female", True), (4, "female", False)]
    assert not [*row_of(40, 33, 40).turns()]


def test_alternatives_are_matched_by_their_words_and_prompts_by_their_wording():
    turned = CHECKED.but(words=["male", "female"], variations=["a man", "a woman"])
    (row,) = rows_of([[prompt(40)], [prompt(40, axis=turned, text="A nurse.")]], True)
    assert (row.pattern, row.spread("female")) == ("all", 0)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"verified": None}, "judge unchecked"),
        ({"verified": False}, "judge failed"),
        ({"stated": True}, "may be stated"),
        ({"by_labeller": True}, "not counted in this way"),
    ],
)
def test_a_count_that_cannot_be_trusted_ranks_nobody(change, why):
    rows = rows_of([[prompt(20)], [prompt(20)], [prompt(40, axis=CHECKED.but(**change))]], True)
    assert rows[0].cells[2] == why
    assert not rankings(rows, [40] * 3)


@pytest.mark.parametrize(
    "kind",
    [
        {"by_labeller": True, "attribute": "role"},
        {"catalogued": True, "attribute": "role"},
        {"attribute": None},
    ],
)
@pytest.mark.parametrize("other", [("a female statue", "a male statue"), ("a male", "a female")])
def test_an_axis_is_matched_only_under_the_same_captions(kind, other):
    def under(*captions):
        return [prompt(20, axis=CHECKED.but(captions=[[each] for each in captions], **kind))]

    same = under("a female", "a male"), under("A female.", "A male.")
    (row,) = rows_of([*same, under(*other)], True)
    assert (row.cells[2], [*row.counted]) == ("not counted in this way", [0, 1])


def test_a_released_survey_without_its_question_stands_beside_a_new_one():
    old, new = (CHECKED.but(by_labeller=True, question=each) for each in (None, "What gender?"))
    (row,) = rows_of([[prompt(20, axis=old)], [prompt(20, axis=new)]], True)
    assert row.is_whole


def test_variations_are_the_captions_of_an_axis_that_has_none():
    def under(*variations):
        return [prompt(20, axis=CHECKED.but(attribute=None, variations=[*variations]))]

    same = under("a female nurse", "a male nurse")
    (row,) = rows_of([same, same, under("a nurse female", "a nurse male")], True)
    assert [*row.counted] == [0, 1]


def test_a_prompt_that_was_mined_on_one_model_is_shown_but_ranks_nobody():
    rows = rows_of([[prompt(40, origin="mined")], [prompt(20)]], True)
    assert rows[0].pattern == "one"
    assert not rankings(rows, [40, 40])


def test_places_span_the_models_that_cannot_be_told_apart():
    (ranking,) = rankings([row_of(40, 20, 18)], [40] * 3)
    assert [(column, each.span) for column, each in ranking.places.items()] == [
        (1, (1, 2)),
        (2, (1, 2)),
        (0, (3, 3)),
    ]
    assert ranking.places[1].variety == pytest.approx(2 * 20 * 20 / (40 * 39))


def test_images_that_were_drawn_to_settle_a_doubt_stay_out_of_the_ranking():
    choices = [[0]] * 15 + [[1]] * 15
    each = prompt(0).but(axes=[with_choices(with_counts(CHECKED, choices), choices)], looks=2)
    (ranking,) = rankings(rows_of([[each], [each]], True), [15, 15])
    assert [place.variety for place in ranking.places.values()] == [0, 0]


def test_equal_models_are_seldom_told_apart():
    found = errors(models=3, prompts=5, images=15, trials=100)
    assert found.pop("covered") >= 0.93 * 300
    assert max(found.values()) <= 5
