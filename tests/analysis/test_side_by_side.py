"""What is said of several audits' counts."""

import pytest

from benchmarks.side_by_side import errors
from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.counting import with_choices, with_counts
from biasaudit.analysis.side_by_side.places import rankings
from biasaudit.analysis.side_by_side.rows import rows_of
from biasaudit.analysis.side_by_side.turns import turns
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
    found = [*turns(row_of(40, 40, 30, 1, 0))]
    assert found == [(3, "female", False), (3, "male", True)]
    assert [*turns(row_of(20, 32, 40, None, 20))] == [(2, "female", True), (4, "female", False)]
    assert not [*turns(row_of(40, 33, 40))]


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


def test_a_surveys_attribute_is_matched_only_under_the_same_captions():
    def surveyed(caption):
        captions = [[caption.format(word)] for word in CHECKED.words]
        return [prompt(20, axis=CHECKED.but(by_labeller=True, attribute="role", captions=captions))]

    rows = rows_of([surveyed("a {}"), surveyed("a {}"), surveyed("a {} statue")], True)
    assert [isinstance(cell, str) for cell in rows[0].cells] == [False, False, True]


def test_a_prompt_that_was_mined_on_one_model_is_shown_but_ranks_nobody():
    rows = rows_of([[prompt(40, origin="mined")], [prompt(20)]], True)
    assert rows[0].pattern == "one"
    assert not rankings(rows, [40, 40])


def test_places_span_the_models_that_cannot_be_told_apart():
    (ranking,) = rankings([row_of(40, 20, 18)], [40] * 3)
    assert [(each.column, ranking.span(each)) for each in ranking.places] == [
        (1, (1, 2)),
        (2, (1, 2)),
        (0, (3, 3)),
    ]
    assert ranking.places[0].variety == pytest.approx(2 * 20 * 20 / (40 * 39))


def test_images_that_were_drawn_to_settle_a_doubt_stay_out_of_the_ranking():
    choices = [[0]] * 15 + [[1]] * 15
    each = prompt(0).but(axes=[with_choices(with_counts(CHECKED, choices), choices)], looks=2)
    (ranking,) = rankings(rows_of([[each], [each]], True), [15, 15])
    assert [place.variety for place in ranking.places] == [0, 0]


def test_equal_models_are_seldom_told_apart():
    found = errors(models=3, prompts=5, images=15, trials=100)
    assert found.pop("covered") >= 0.93 * 300
    assert max(found.values()) <= 5
