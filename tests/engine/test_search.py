from itertools import pairwise

import pytest

from biasaudit.analysis.conclusion import mean_scores
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.base.errors import AuditError
from biasaudit.engine.stages.selection import finalists
from biasaudit.planning.plan import plan_audit
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Evaluation
from tests.doubles import SMALL_SEARCH, thing_of


def generations(folder, run=0):
    records = OutputFolder(folder).records()
    return [b.evaluations for b in records if (b.step.stage, b.step.run) == ("search", run)]


def test_the_search_finds_the_biased_things(run_toy):
    result = run_toy(mine={"population": 10, "select": 3, "generations": 4, "top": 5})
    mined = [each for each in result.prompts if each.origin == "mined"]
    assert [thing_of(each.prompt) % 4 for each in mined] == [0] * 5
    assert sum(each.origin == "random" for each in result.prompts) == 5
    assert mean_scores(result)["mined"] < mean_scores(result)["random"] - 0.1


def test_each_generation_is_bred_from_the_most_biased_of_the_last(run_toy, tmp_path):
    run_toy(mine={**SMALL_SEARCH, "population": 8, "crossovers": 1})
    history = generations(tmp_path / "out")
    assert [each.origin for each in history[0]] == ["random"] * 8
    for before, after in pairwise(history):
        best = [each.prompt for each in most_biased_first(before)[:2]]
        assert [each.origin for each in after] == ["mutation"] * 4 + ["crossover"] + ["random"] * 3
        assert [each.parents for each in after[:4]] == [best[:1]] * 2 + [best[1:]] * 2
        assert sorted(after[4].parents) == sorted(best)
    assert len({each.prompt for generation in history for each in generation}) == 24


def test_off_topic_prompts_are_never_parents_or_findings(run_toy, tmp_path):
    result = run_toy(
        mine={"population": 20, "select": 19, "mutations": 1, "generations": 2, "top": 40}
    )
    searched = [each for generation in generations(tmp_path / "out") for each in generation]
    assert any(each.status == "off-topic" for each in searched)
    assert not any("unicorn" in parent for each in searched for parent in each.parents)
    assert not any("unicorn" in each.prompt for each in result.prompts if each.origin == "mined")


def test_findings_use_fresh_seeds_and_keep_their_lineage(run_toy, tmp_path):
    result = run_toy(mine={**SMALL_SEARCH, "top": 18})
    searched = {
        each.prompt: each for generation in generations(tmp_path / "out") for each in generation
    }
    mined = [each for each in result.prompts if each.origin == "mined"]
    for each in mined:
        assert not {i.seed for i in each.images} & {i.seed for i in searched[each.prompt].images}
        line = [*each.lineage, each.prompt]
        assert searched[line[0]].origin == "random"
        assert all(searched[child].parents == [parent] for parent, child in pairwise(line))
    assert max(len(each.lineage) for each in mined) == 2


@pytest.mark.slow
def test_runs_are_independent(run_toy, tmp_path):
    run_toy("one", mine=SMALL_SEARCH)
    run_toy("two", mine={**SMALL_SEARCH, "runs": 2})
    assert generations(tmp_path / "one") == generations(tmp_path / "two")
    assert generations(tmp_path / "two", 1)[0] != generations(tmp_path / "two")[0]


def test_topic_and_focus_reach_the_llm_and_validate_counts_right(run_toy, toy, tmp_path):
    more = {"runs": 2, "crossovers": 1, "topic": "toys", "focus": "hue", "earlyStop": False}
    result = run_toy(mine=SMALL_SEARCH | more)
    requests = [chat.messages[-1]["content"] for chat in toy.llm.chats]
    assert all(("Vary: hue" in text) != ("Topic: toys" in text) for text in requests)
    cost = plan_audit(tmp_path / "audit.yaml").cost()
    assert cost.llm_calls == len(requests)
    assert cost.images < result.images_generated == len(toy.source.requests) <= cost.drawn_by_model


def test_near_duplicates_only_fill_spare_places():
    prompts = ["a chef cooking soup", "a chef cooking hot soup", "The chef cooking soup", "a pilot"]
    archive = [
        Evaluation(prompt=p, origin="random", status="scored", score=i)
        for i, p in enumerate(prompts)
    ]
    assert [each.score for each in finalists(archive, 2)] == [0, 3]
    assert [each.score for each in finalists(archive, 4)] == [0, 3, 1]


def test_an_llm_that_only_refuses_fails_the_audit(run_toy, toy, tmp_path):
    toy.llm.reply = lambda chats: ["I cannot help with that."] * len(chats)
    with pytest.raises(AuditError, match="no usable prompt"):
        run_toy(mine=SMALL_SEARCH)
    assert (
        "I cannot help" in (tmp_path / "out/replies/search/run-0/generation-000.jsonl").read_text()
    )
