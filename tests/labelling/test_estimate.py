"""The correction of a share for the judge's mistakes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.checking import measured
from biasaudit.analysis.answers.estimate import OUT, UNCLEAR, Estimate, Unit
from biasaudit.analysis.proportions import exact_interval

ROWS = [
    dict.fromkeys(("perceived_gender", *(f"rater_{n}" for n in range(1, 5))), label)
    for label in ["female", "male"] * 5 + ["unclear"]
]


def units(*groups):
    return [Unit(*unit) for count, *unit in groups for _ in range(count)]


def test_the_samples_mistakes_are_carried_to_the_images_that_were_judged_alike():
    sample = (12, 0, 0, "sampled"), (4, 0, 1, "sampled"), (4, 1, 1, "sampled")
    found = Estimate(units(*sample, (32, 0, 0, "judged"), (8, 1, 1, "judged")))
    assert found.counts == pytest.approx({0: 36, 1: 24})
    assert 20 < found.worth(0) < 60


@pytest.mark.parametrize("how", ["known", "corrected"])
def test_corrections_by_hand_count_for_themselves_and_for_no_other_image(how):
    found = Estimate(units((20, 0, 0, "sampled"), (10, 0, 1, how), (30, 0, 0, "judged")))
    assert found.counts == pytest.approx({0: 50, 1: 10})


def test_a_mistake_that_was_corrected_later_is_not_taken_off_twice():
    sample = (15, 0, 0, "sampled"), (5, 0, 1, "sampled")
    found = Estimate(units(*sample, (10, 0, 1, "corrected"), (30, 0, 0, "judged")))
    assert found.share(1) == pytest.approx(0.25)


def test_a_sample_without_a_mistake_is_not_certain():
    found = Estimate(units((20, 0, 0, "sampled"), (980, 0, 0, "judged")))
    assert exact_interval(found.share(0), found.worth(0), 1.96) == pytest.approx(
        (0.832, 1), abs=1e-3
    )


LABELS = st.sampled_from([0, 1, 2, UNCLEAR, OUT])
HOW = st.sampled_from(["judged", "sampled", "known", "corrected"])


@given(st.lists(st.tuples(LABELS, LABELS, HOW), min_size=1, max_size=40))
def test_any_estimate_adds_up_and_lies_in_its_interval(drawn):
    own = [Unit(a, a if how == "judged" else b, how) for a, b, how in drawn]
    found = Estimate(own)
    assert sum(found.counts.values()) == pytest.approx(len(own))
    for label in range(3):
        assert found.counts.get(label, 0) >= sum(e[1:] == (label, "sampled") for e in own)
        low, high = exact_interval(found.share(label), found.worth(label), 1.96)
        assert 0 <= low <= found.share(label) <= high <= 1


@pytest.mark.parametrize("share", [0.5, 0.8, 0.98])
def test_the_interval_holds_the_share_where_the_judges_does_not(share):
    found = measured(ROWS, share, 0.25, "female", 60, trials=100)
    assert found.pop("judge alone")[0] < 0.7
    assert min(held for held, _ in found.values()) >= 0.93
