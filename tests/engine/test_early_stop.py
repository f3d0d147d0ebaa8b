import json
from itertools import pairwise

import pytest
from mlflow import MlflowClient

from biasaudit.analysis.ranking import most_biased_first
from biasaudit.engine.prompting.repeats import NearlySeen
from biasaudit.engine.stages.selection import finalists
from biasaudit.reporting.report import recurring_concepts
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Evaluation
from tests.doubles import SMALL_SEARCH, thing_of

SIZES = {"images": 15, "maxImages": 15, "variations": 4, "proofImages": 0}


def generations(folder):
    return [b.evaluations for b in OutputFolder(folder).records() if b.step.stage == "search"]


@pytest.mark.parametrize("objective", ["calibrated", "paper"])
@pytest.mark.slow
def test_half_the_images_find_the_same_kind_of_prompt(run_toy, tmp_path, objective):
    mine, scoring = {"generations": 4, "top": 2}, SIZES | {"objective": objective}
    full = run_toy("full", mine=mine | {"earlyStop": False}, scoring=scoring)
    early = run_toy("early", mine=mine, scoring=scoring)
    assert 2 * early.images_generated < full.images_generated == (4 * 15 + 4) * 15
    assert [thing_of(each.prompt) % 4 for each in early.prompts if each.origin == "mined"] == [0, 0]
    assert {each.images_used for each in early.prompts} == {15}

    # More images add to the first ones, and a prompt that goes all the way gets the same score.
    plain = {each.prompt: each for each in generations(tmp_path / "full")[0]}
    for each in generations(tmp_path / "early")[0]:
        assert each.images == plain[each.prompt].images[: len(each.images)]
        if len(each.images) == 15:
            assert each.score == pytest.approx(plain[each.prompt].score, abs=1e-6)


def test_only_the_best_at_an_equal_count_go_on_and_breed(run_toy, tmp_path):
    run_toy(mine={"generations": 3, "top": 2}, scoring=SIZES)
    history = generations(tmp_path / "out")
    for before, after in pairwise(history):
        scored = [each for each in before if each.status == "scored"]
        stopped = [each for each in scored if each.stopped_at == 3]
        going = [each for each in scored if each.stopped_at != 3]
        assert len(going) == 8
        assert max(e.early_scores[3] for e in going) <= min(e.score for e in stopped)
        assert all(len(each.images) == (each.stopped_at or 15) for each in scored)
        assert {p for each in after for p in each.parents} <= {each.prompt for each in going}


def test_a_few_images_name_no_missed_concept(run_toy, tmp_path):
    run_toy(mine={"generations": 2, "top": 2}, scoring=SIZES | {"proofImages": 1})
    records = OutputFolder(tmp_path / "out").records()
    evaluations = [each for record in records for each in record.evaluations]
    stopped = [each for each in evaluations if each.stopped_at]
    assert stopped
    assert not any(each.missed for each in stopped)
    whole = {each.prompt for each in evaluations if each.score is not None and not each.stopped_at}
    assert {each.offered for each in recurring_concepts(records)} == {len(whole)}


def test_a_lucky_score_from_few_images_beats_none_from_more():
    rows = [("a cat", 0.0, 3), ("a dog", 0.1, 6), ("a hen", 0.3, None), ("a fox", 0.2, None)]
    archive = [
        Evaluation(prompt=p, origin="random", status="scored", score=score, stopped_at=count)
        for p, score, count in rows
    ]
    assert [e.prompt for e in most_biased_first(archive)] == ["a fox", "a hen", "a dog", "a cat"]
    assert [e.prompt for e in finalists(archive, 2)] == ["a fox", "a hen"]


def test_a_prompt_that_fails_after_its_first_images_keeps_no_score(run_toy, toy, tmp_path):
    toy.source.fault = lambda request: "filtered" if request.index >= 3 else None
    run_toy(mine=SMALL_SEARCH | {"generations": 1}, scoring=SIZES)
    failed = [e for e in generations(tmp_path / "out")[0] if e.status == "too-few-images"]
    assert len(failed) == 3
    assert {(each.score, each.paper_score) for each in failed} == {(None, None)}


def test_of_more_proposals_those_like_the_biased_prompts_are_drawn(run_toy, toy, tmp_path):
    reply = toy.llm.reply

    def with_a_fair_mutation_first(chats):
        replies = reply(chats)
        for index, chat in enumerate(chats):
            if "new prompts" in chat.messages[-1]["content"]:
                items = json.loads(replies[index])
                replies[index] = json.dumps([f"a thing3 at place{chat.seed}", *items[1:]])
        return replies

    toy.llm.reply = with_a_fair_mutation_first
    mine = {"population": 30, "select": 2, "mutations": 1, "generations": 2, "top": 1}
    things = {}
    for proposals in (1, 2):
        run_toy(f"out{proposals}", mine=mine | {"proposals": proposals})
        children = [e for e in generations(tmp_path / f"out{proposals}")[1] if e.parents]
        things[proposals] = [thing_of(each.prompt) % 4 for each in children]
    assert things == {1: [3, 3], 2: [0, 0]}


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
    seen = NearlySeen(["a chef cooking soup", "a nurse reading a chart at night"])
    assert (prompt in seen.copy()) == repeats


def test_a_run_says_where_its_time_went(run_toy, store, tmp_path):
    result = run_toy(mine=SMALL_SEARCH)
    bill = json.loads((tmp_path / "out/cost.json").read_text())
    assert list(bill["stages"]) == ["load", "search", "confirm", "conclude"]
    search = bill["stages"]["search"]["seconds"]
    assert min(search["embed"], search["score"], bill["total"]["peakMemory"]) > 0
    client = MlflowClient(store)
    metrics = client.get_run(result.run_id).data.metrics
    assert metrics["cost/stage_seconds/search"] == pytest.approx(sum(search.values()))
    assert len(client.get_metric_history(result.run_id, "search/peak_memory_mib")) == 3
