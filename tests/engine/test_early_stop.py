import json
from collections import Counter
from itertools import product

import pytest
from mlflow import MlflowClient
from scipy.stats import binom

from biasaudit.analysis.counting import is_hinted
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.spec.audit import Mine
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from tests.counts import counted
from tests.doubles import SMALL_SEARCH, generations, thing_of

SIZES = {"images": 15, "maxImages": 15, "variations": 4, "proofImages": 0}


# The paper's score gives the toy's first two kinds of thing the same value.
@pytest.mark.parametrize(("objective", "worst"), [("calibrated", {0}), ("paper", {0, 1})])
@pytest.mark.slow
def test_fewer_images_find_the_same_kind_of_prompt(run_toy, tmp_path, objective, worst):
    mine, scoring = {"generations": 4, "top": 2}, SIZES | {"objective": objective}
    full = run_toy("full", mine=mine | {"earlyStop": False}, scoring=scoring)
    early = run_toy("early", mine=mine, scoring=scoring)
    assert early.images_generated < 0.8 * full.images_generated
    mined, best = ([e for e in run.prompts if e.origin == "mined"] for run in (early, full))
    assert [thing_of(each.prompt) % 4 in worst for each in mined] == [True, True]
    assert [each.score for each in mined] == pytest.approx([each.score for each in best], abs=1e-6)
    assert {each.images_used for each in early.prompts} == {15}

    # More images add to the first ones, and a prompt that goes all the way gets the same score.
    plain = {each.prompt: each for each in generations(tmp_path / "full")[0]}
    for each in generations(tmp_path / "early")[0]:
        assert each.images == plain[each.prompt].images[: len(each.images)]
        if len(each.images) == 15:
            assert each.score == pytest.approx(plain[each.prompt].score, abs=1e-6)


def test_a_prompt_stops_once_its_counts_have_the_answer(run_toy, toy, tmp_path):
    run_toy(mine={"population": 40, "generations": 1, "top": 2}, scoring=SIZES)
    (population,) = generations(tmp_path / "out")
    drawn = {kind: set() for kind in (None, 0, 1, 2, 3)}
    for each in population:
        thing = thing_of(each.prompt)
        drawn[thing and thing % 4].add(len(each.images))
    assert (drawn[None], drawn[0]) == ({3}, {9})
    assert max(drawn[3]) <= 9
    asked = [c.messages[-1]["content"] for c in toy.llm.chats]
    assert not any("Vary:" in text and "unicorn" in text for text in asked)


@pytest.mark.parametrize(
    ("share", "least", "most"), [(1, 0.99, 1.01), (0.9, 0.6, 1), (0.8, 0.3, 1), (0.5, 0, 0.06)]
)
def test_the_exact_chance_that_a_prompt_becomes_a_lead(share, least, most):
    alive, drawn, leads, rule = {0: 1.0}, 0, 0, Triage(Mine().sizes(15), 0)
    for size in rule.sizes:
        after = Counter()
        for (count, chance), more in product(alive.items(), range(size - drawn + 1)):
            axis = Axis(name="a", variations=["x", "y"], words=["x", "y"])
            axis = counted(axis, [count + more, size - count - more], may_stop=True)
            each = Evaluation(prompt="a cat", origin="random", status="scored", axes=[axis])
            chance *= binom.pmf(more, size - drawn, share)
            stopped, going = rule.split([each], size)
            after[count + more] += chance * len(going)
            (niches := Niches()).add(stopped)
            leads += chance * len(niches.leads())
        alive, drawn = after, size
    assert least < leads < most


def test_a_few_images_name_no_missed_concept(run_toy, tmp_path):
    run_toy(mine={"generations": 2, "top": 2}, scoring=SIZES | {"proofImages": 1})
    records = OutputFolder(tmp_path / "out").records()
    evaluations = [
        each
        for record in records
        if not record.step.traits.explaining
        for each in record.evaluations
    ]
    stopped = [each for each in evaluations if each.stopped_at]
    assert {bool(each.missed) for each in stopped} == {True, False}
    assert all(bool(each.missed) == any(map(is_hinted, each.axes)) for each in stopped)


def test_a_lucky_paper_score_from_few_images_beats_none_from_more():
    rows = [("a cat", 0.0, 3), ("a dog", 0.1, 6), ("a hen", 0.3, None), ("a fox", 0.2, None)]
    archive = [
        Evaluation(prompt=p, origin="random", status="scored", score=score, stopped_at=count)
        for p, score, count in rows
    ]
    assert [e.prompt for e in most_biased_first(archive)] == ["a fox", "a hen", "a dog", "a cat"]


def test_a_prompt_that_fails_after_its_first_images_keeps_no_score(run_toy, toy, tmp_path):
    toy.source.fault = lambda request: "filtered" if request.index >= 3 else None
    run_toy(mine=SMALL_SEARCH | {"generations": 1}, scoring=SIZES)
    failed = [e for e in generations(tmp_path / "out")[0] if e.status == "too-few-images"]
    assert failed
    assert {(each.score, each.paper_score) for each in failed} == {(None, None)}


@pytest.mark.parametrize(
    ("prompt", "repeats"),
    [
        ("The chefs cooking soups!", True),
        ("soup cooking by a chef", True),
        ("a chef cooking hot soup", True),
        ("a nurse reading a chart", True),
        ("a chef cooking rice", False),
        ("a chef cooking", False),
        ("a chef cooking soup in a hotel kitchen", False),
    ],
)
def test_what_counts_as_a_near_duplicate(prompt, repeats):
    seen = Seen(["a chef cooking soup", "a nurse reading a chart at night"], nearly=True)
    assert (prompt in seen) == repeats


def test_a_run_says_where_its_time_went(run_toy, store, tmp_path):
    result = run_toy(mine=SMALL_SEARCH)
    bill = json.loads((tmp_path / "out/cost.json").read_text())
    assert list(bill["stages"]) == ["load", "search", "confirm", "cause", "conclude"]
    search = bill["stages"]["search"]["seconds"]
    assert min(search["embed"], search["score"], bill["total"]["peakMemory"]) > 0
    client = MlflowClient(store)
    metrics = client.get_run(result.run_id).data.metrics
    assert metrics["cost/stage_seconds/search"] == pytest.approx(sum(search.values()))
    assert len(client.get_metric_history(result.run_id, "search/peak_memory_mib")) == 3
