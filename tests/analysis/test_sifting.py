"""Many tests must not make findings by chance."""

import pytest
from scipy.stats import false_discovery_control

from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.language.subjects import short_caption
from biasaudit.analysis.sifting import discoveries, held_back, sifted
from biasaudit.store.records.evaluation import Evaluation
from tests.counts import counted

CHECKED = GENDER.but(verified=True)


def prompts(*counts):
    return [
        Evaluation(prompt=str(n), origin="suite", status="scored", axes=[counted(CHECKED, each)])
        for n, each in enumerate(counts)
    ]


def test_equal_weights_give_what_scipy_does():
    chances = [0.001, 0.008, 0.039, 0.041, 0.042, 0.06, 0.074, 0.205, 0.9, 0.012]
    expected = {n for n, each in enumerate(false_discovery_control(chances)) if each <= 0.05}
    assert (
        set(discoveries([(n, each, 1) for n, each in enumerate(chances)])) == expected == {0, 1, 9}
    )


def test_a_weak_skew_stands_alone_or_among_others_but_not_among_many_even_splits():
    def found(*counts):
        return sum(bool(each.narrow_axes) for each in sifted(prompts(*counts)))

    assert found([9, 1]) == 1
    assert found([9, 1], *[[5, 5]] * 19) == 0
    assert found([9, 1], *[[10, 0]] * 10, *[[5, 5]] * 9) == 11
    assert found([30, 0], *[[15, 15]] * 299) == 1


def test_a_stored_finding_stays_as_it_was():
    stored = prompts([9, 1], *[[5, 5]] * 19)
    stored = [each.but(axes=[each.axes[0].but(chance=None)]) for each in stored]
    assert sifted(stored) == stored


@pytest.mark.parametrize(
    ("prompt", "phrase", "caption"),
    [
        ("a cinematic photo of a doctor in a ward", "smiling", "a smiling doctor"),
        ("a cat on a sofa", "orange", "an orange cat"),
        ("a nurse helping a child", "in a suit", "a nurse in a suit"),
        ("a boat on a lake", "cartoon", "a cartoon of a boat"),
        ("a tailor in a shop", "long hair", "a tailor, long hair"),
    ],
)
def test_the_llms_phrase_gets_a_short_caption(prompt, phrase, caption):
    assert short_caption(prompt, phrase) == caption


def test_a_skew_that_is_held_back_is_known_as_that():
    weak, even, *_ = sifted(prompts([10, 0], *[[5, 5]] * 30))
    assert held_back(weak)
    assert not held_back(even)
