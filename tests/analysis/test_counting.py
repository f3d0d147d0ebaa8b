"""The test that decides an axis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from biasaudit.analysis import counting
from biasaudit.analysis.axes import GENDER, flagged
from biasaudit.spec.audit import Scoring
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.labels import Label
from tests.counts import counted


def axis_of(counts, unclear=0, looks=1):
    names = list("abcdefgh"[: len(counts)])
    return counted(Axis(name="x", variations=names, words=names), counts, unclear, looks)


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
    assert counting.counted(flagged(GENDER, prompt), table, images, 1).finding == finding
