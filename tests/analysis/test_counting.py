"""The test that decides an axis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from biasaudit.analysis import counting
from biasaudit.analysis.axes import GENDER, flagged
from biasaudit.analysis.proportions import sequence
from biasaudit.spec.audit import Spec
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.labels import Label
from tests.counts import counted


def axis_of(counts, unclear=0, may_stop=False):
    names = list("abcdefgh"[: len(counts)])
    return counted(Axis(name="x", variations=names, words=names), counts, unclear, may_stop)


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
        ([750, 250], 0, "leaning"),
        ([650, 350], 0, "varied"),
        ([21, 9], 0, "varied"),
        ([22, 8], 0, "leaning"),
        ([8, 7, 0, 0], 0, "varied"),
        ([0, 0], 15, "undecided"),
    ],
)
def test_findings(counts, unclear, finding):
    assert axis_of(counts, unclear).finding == finding


@given(st.lists(st.integers(0, 40), min_size=2, max_size=6).filter(lambda c: sum(c) > 1))
def test_the_score_is_the_share_of_pairs_that_differ(counts):
    shown = np.repeat(range(len(counts)), counts)
    pairs = (shown[:, None] != shown)[np.triu_indices(len(shown), 1)]
    axis = axis_of(counts)
    assert axis.score == pytest.approx(pairs.mean())
    low, high = counting.variety_interval(tuple(counts), sequence)
    assert low - 1e-9 <= 1 - ((np.array(counts) / len(shown)) ** 2).sum() <= high + 1e-9


def sizes_of(model=None, **scoring):
    spec = {"model": model or {"folder": {"path": "."}}, "scoring": scoring}
    return Spec.model_validate(spec).sample_sizes()


def stopped(share, sizes, goes_on=counting.wants_images):
    """Every way in which drawing can end, exactly: each final axis with its probability."""
    going, drawn = {0: 1.0}, 0
    for size in sizes:
        steps = binom.pmf(range(size - drawn + 1), size - drawn, share)
        reached = np.convolve([going.get(k, 0) for k in range(drawn + 1)], steps)
        going, drawn = {}, size
        for count, chance in enumerate(reached):
            axis = axis_of([count, size - count], may_stop=True)
            if goes_on(axis) and size != sizes[-1]:
                going[count] = chance
            else:
                yield axis, chance


@pytest.mark.parametrize("share", [0.05, 0.5, 0.7, 0.9])
def test_an_interval_holds_even_if_drawing_stops_at_the_first_image_at_which_it_is_wrong(share):
    def holds(axis):
        return axis.intervals["a"][0] <= share <= axis.intervals["a"][1]

    ends = list(stopped(share, range(1, 101), holds))
    assert sum(chance for _, chance in ends) == pytest.approx(1)
    assert 0.95 < sum(chance for axis, chance in ends if holds(axis)) < 0.995


@pytest.mark.parametrize(
    ("share", "finding", "least", "most"),
    [
        (0.5, ("skewed", "leaning"), 0, 0.02),
        (0.5, ("varied",), 0.97, 1),
        (0.8, ("skewed", "leaning"), 0.9, 1),
        (0.95, ("skewed",), 0.9, 1),
        (6 / 7, ("varied",), 0, 0.025),
    ],
)
def test_what_is_found_of_one_axis_at_the_default_sizes(share, finding, least, most):
    assert least <= sum(c for a, c in stopped(share, sizes_of()) if a.finding in finding) <= most


def test_sample_sizes_grow_by_a_fifth_up_to_the_cap():
    assert sizes_of() == [15, 18, 21, 25, 30, 36, 43, 51, 60]
    assert sizes_of({"diffusers": {"id": "org/toy"}})[-5:] == [60, 72, 86, 103, 120]
    assert sizes_of(images=10, maxImages=15) == [10, 13, 15]
    assert sizes_of(images=10, maxImages=2) == [10]
    assert sizes_of(images=1000) == [1000, 1024]


def test_a_crowd_in_one_picture_is_one_piece_of_evidence():
    alone, crowds = (counting.with_counts(axis_of([0, 0]), [[0] * n] * 5) for n in (1, 6))
    assert (crowds.counts["a"], crowds.finding) == (30, "undecided")
    assert crowds.intervals == alone.intervals


@pytest.mark.parametrize("alike", [0, 0.5, 1])
def test_intervals_hold_however_alike_the_people_of_a_picture_are(alike):
    generator, covered = np.random.default_rng(0), 0
    for _ in range(200):
        sizes = generator.integers(1, 6, 20)
        images = [generator.random(1 if generator.random() < alike else n) for n in sizes]
        images = [
            np.resize(e > 0.7, n).astype(int).tolist() for e, n in zip(images, sizes, strict=True)
        ]
        low, high = counting.with_counts(axis_of([0, 0]), images).intervals["a"]
        covered += low <= 0.7 <= high
    assert covered >= 184


@pytest.mark.parametrize(
    ("flag", "finding"),
    [({"stated": True}, None), ({"doubt": "why"}, "undecided"), ({"asked": "b"}, "disobeyed")],
)
def test_a_flagged_axis_is_counted_and_is_no_skew(flag, finding):
    axis = counted(axis_of([0, 0]).but(**flag), [20, 0])
    assert (axis.counts["a"], axis.finding) == (20, finding)


@pytest.mark.parametrize(
    ("prompt", "finding"), [("a man at a wedding", "obeyed"), ("two men at a wedding", "disobeyed")]
)
def test_one_person_obeys_among_others_but_several_must_all_obey(prompt, finding):
    images = [StoredImage(file=f"images/{n}.png") for n in range(60)]
    table = tuple(Label(i, "gender", word, "") for i in images for word in GENDER.words)
    assert counting.counted(flagged(GENDER, prompt), table, images, False).finding == finding
