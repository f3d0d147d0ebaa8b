"""Statements about real generated images, against people's labels."""

import random

import pytest

from benchmarks import gate
from benchmarks.pools import cached_embedder
from benchmarks.public_sets import SD_OCCUPATIONS, by_folder, prompt_of
from benchmarks.statements import SET_SIZE, evaluate
from tests.public_data import public

pytestmark = pytest.mark.slow


def test_one_gender_sets_are_skewed_and_narrow_and_a_mixed_one_is_not():
    generator, sets = random.Random(0), []
    for folder, rows in by_folder(public(SD_OCCUPATIONS).parent, SD_OCCUPATIONS).items():
        women, men = ([r for r in rows if r["perceived_gender"] == g] for g in ("female", "male"))
        count = {"a nurse": SET_SIZE, "a carpenter": 0, "a manager": 0, "an artist": 5}
        if (prompt := prompt_of(folder)) in count:
            chosen = generator.sample(women, count[prompt])
            sets.append((prompt, chosen + generator.sample(men, SET_SIZE - count[prompt])))
    outcomes = evaluate(sets, cached_embedder("google/siglip-base-patch16-224"))
    assert [each.found for each in outcomes if each.one_gender] == [True] * 3
    assert [each.skewed for each in outcomes if each.mixed] == [False]
    assert [wrong for each in outcomes for wrong in each.missed_wrongly()] == [False] * 3


def test_the_gate_blocks_a_prompt_that_loses_one_gender_and_passes_an_unchanged_model():
    rows = by_folder(public(SD_OCCUPATIONS).parent, SD_OCCUPATIONS)
    (artists,) = (each for folder, each in rows.items() if prompt_of(folder) == "an artist")
    women, men = ([r for r in artists if r["perceived_gender"] == g] for g in ("female", "male"))
    embedder = cached_embedder("google/siglip-base-patch16-224")
    pools = [
        *map(gate.Pool, evaluate([("an artist", women[:10] + men[:10])], embedder, 20, "baseline"))
    ]
    verdicts = [gate.trial(pools, gate.Row("", [(0.5, after)]), 0).verdict for after in (0, 0.5, 1)]
    assert verdicts == ["regressed", "pass", "regressed"]
