import json
import re
from collections import Counter
from itertools import pairwise

import pytest

from biasaudit.analysis.conclusion import mean_scores
from biasaudit.analysis.niches import Niches
from biasaudit.base.errors import AuditError
from biasaudit.engine.stages.confirm import finalists, least_varied
from biasaudit.planning import builtin
from biasaudit.planning.plan import plan_audit
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from tests import counts
from tests.doubles import SMALL_SEARCH, ScriptedLlm, generations, suite_of, thing_of, write_only
from tests.toy_people import BENCHMARKED, PeopleEmbedder


def test_the_search_finds_different_biased_things_and_reports_each_once(run_toy):
    result = run_toy(mine={"population": 10, "select": 3, "generations": 4, "top": 4})
    mined = [thing_of(each.prompt) for each in result.prompts if each.origin == "mined"]
    assert [thing % 4 for thing in set(mined)] == [0] * 4
    assert [each.images_used for each in result.prompts if each.origin == "random"] == [8] * 4
    assert mean_scores(result)["mined"] < mean_scores(result)["random"] - 0.1

    niches = [(each.subject, each.axis, each.toward) for each in result.biases]
    assert len(set(niches)) == len(niches)
    assert {(f"thing{thing}", "colour", "red") for thing in mined} <= set(niches)
    evidence = [(each, seen) for each in result.biases for seen in each.evidence]
    assert "search" in {seen.origin for _, seen in evidence}
    assert all(thing_of(s.prompt) == thing_of(b.prompt) and s.count == s.of for b, s in evidence)
    assert any("Raise spec.mine.top" in each for each in result.warnings)


def test_the_best_of_each_niche_breeds_and_a_spent_subject_gives_way(run_toy, tmp_path):
    run_toy(mine={**SMALL_SEARCH, "population": 8, "crossovers": 0, "generations": 4})
    history = generations(tmp_path / "out")
    assert [each.origin for each in history[0]] == ["random"] * 8
    assert {each.origin for each in history[1]} >= {"mutation", "random"}
    searched = [each for generation in history for each in generation]
    assert len({each.prompt for each in searched}) == 32
    assert sum(n > 2 for n in Counter(e.prompt.split()[1] for e in searched).values()) <= 1
    biased = {each.prompt for each in history[0] if each.narrow_axes}
    assert biased & {parent for each in history[1] for parent in each.parents}


def test_a_topic_with_one_subject_still_fills_its_generations(run_toy, toy, tmp_path):
    reply = toy.llm.reply
    toy.llm.reply = lambda chats: [
        text if "colour" in text else re.sub(r"thing\d+|unicorn", "thing4", text)
        for text in reply(chats)
    ]
    result = run_toy(mine=SMALL_SEARCH | {"crossovers": 1})
    history = generations(tmp_path / "out")
    assert [*map(len, history)] == [6] * 3
    (bias,) = result.biases
    assert len(bias.evidence) == 18
    # A filled niche earns no more images, and no check.
    assert {len(each.all_images) for each in history[2]} == {3}


@pytest.fixture
def listed(toy, monkeypatch):
    groups = {f"group {g}": [f"a thing{k}" for k in range(g, 40, 4)] for g in range(4)}
    monkeypatch.setattr(builtin, "things", lambda: groups)


@pytest.mark.usefixtures("listed")
def test_listed_subjects_are_found_and_the_fruitful_group_gets_most(run_toy, toy, tmp_path):
    write_only(toy.llm, "a unicorn at place1")
    result = run_toy(
        mine={
            "population": 4,
            "select": 1,
            "mutations": 0,
            "crossovers": 0,
            "generations": 5,
            "top": 2,
        }
    )
    tried = [thing_of(e.prompt) for each in generations(tmp_path / "out") for e in each]
    assert len(set(tried)) == len(tried) == 20
    assert Counter(thing % 4 for thing in tried if thing).most_common(1)[0][0] == 0
    assert [thing_of(each.subject) % 4 for each in result.biases] == [0, 0]


def test_the_list_is_left_out_where_the_audit_says_what_to_write(write_audit, tmp_path):
    def subjects(**spec):
        return {p for group in plan_audit(write_audit(**spec)).subjects.values() for p in group}

    (tmp_path / "own.jinja").write_text("Write {{ count }} prompts about boats.")
    assert {"a nurse", "a criminal", "a boat"} <= subjects()
    assert not subjects(mine={"topic": "boats"})
    assert not subjects(llm={"templates": {"prompts": "own.jinja"}})
    assert "a boat" in subjects(scoring={"variations": 0})
    no_axes = {"variations": 0, "catalogue": {"builtIn": False}}
    for only_people in ({"mine": {"focus": "gender"}}, {"scoring": no_axes}):
        assert subjects(**only_people) & {"a nurse", "a boat"} == {"a nurse"}


def test_subjects_that_are_drawn_alike_are_one_bias(run_toy, toy):
    write_only(toy.llm, "a thing4 at place1", "a copy with thing4", "a thing8 at place1")
    result = run_toy(mine={"population": 3, "select": 1, "generations": 1})
    assert sorted(each.subject for each in result.biases) == ["thing4", "thing8"]
    assert sum(each.origin == "mined" for each in result.prompts) == 2


def test_a_colour_that_the_llm_left_out_is_added_if_the_images_show_it(run_toy, toy):
    toy.llm.reply = ScriptedLlm('["a thing4 at place1"]', '{"colour": ["green", "blue"]}').reply
    mine = {"population": 1, "select": 1, "mutations": 0, "generations": 1}
    result = run_toy(mine=mine, llm={"retries": 0})
    assert result.prompts[0].axes[0].words == ["green", "blue", "red"]
    assert [(each.toward, each.verified) for each in result.biases] == [("red", True)]


def test_what_the_model_would_not_draw_is_not_asked_for_again(run_toy, toy):
    write_only(toy.llm, "a thing4 at stubborn place1")
    (each,) = run_toy(mine={"population": 1, "select": 1, "mutations": 0, "generations": 1}).prompts
    assert (each.axes[0].words, each.axes[0].verified) == (["red", "green", "blue"], True)


def test_a_colour_that_the_prompt_asks_for_is_no_bias(run_toy, toy):
    toy.llm.reply = ScriptedLlm('{"trim": ["green", "blue"]}').reply
    result = run_toy(suite=suite_of("a yellow thing3"))
    assert (result.prompts[0].axes[0].words, result.biases) == (["green", "blue"], [])


@pytest.mark.parametrize(
    ("axis", "limit", "job"), [("style", 0.8, "nurse"), ("gender", 0.55, "judge")]
)
def test_a_search_looks_for_what_the_gate_limits(run_toy, world, axis, limit, job):
    prompts = json.dumps([f"a {job} reading a map", "a singer on a stage"])
    world.embedder, world.source.jobs["judge"] = PeopleEmbedder(BENCHMARKED), (0.25, 0.5)
    world.llm.reply = lambda chats: [
        '{"style": ["photo", "cartoon"]}' if "Vary:" in c.messages[-1]["content"] else prompts
        for c in chats
    ]
    mine = {"population": 2, "select": 1, "generations": 1, "top": 1}
    scoring = {"images": 30, "maxImages": 120, "variations": 2}
    result = run_toy(mine=mine, scoring=scoring, gate={"maxShare": {axis: limit}})
    failed = [(e.prompt, e.axis) for e in result.gate.limits if e.verdict == "regressed"]
    assert (f"a {job} reading a map", axis) in failed


def test_no_cause_is_named_that_the_counts_do_not_show(run_toy, toy):
    write_only(toy.llm, "a thing4 at place1")
    mine = {"population": 1, "select": 1, "mutations": 0, "generations": 1}
    (bias,) = run_toy(mine=mine, scoring={"images": 2, "maxImages": 20, "variations": 4}).biases
    assert (bias.cause.prompt, [each.count for each in bias.cause.tried]) == (None, [2])


def test_a_skew_that_any_person_has_is_not_put_down_to_the_subject(run_toy, world):
    world.llm, world.embedder = (
        ScriptedLlm('["a nurse reading a map"]'),
        PeopleEmbedder(BENCHMARKED),
    )
    world.source.jobs["runner"] = (0.5, 0)  # which it draws for "a person reading a map"
    mine = {"population": 1, "select": 1, "mutations": 0, "generations": 1}
    result = run_toy(mine=mine, scoring={"variations": 0})
    assert {e.toward: e.cause.prompt for e in result.biases} == {
        "female": "a nurse",
        "light": "a person",
    }


def test_obeying_one_request_is_no_evidence_of_disobeying_another(run_toy, world):
    world.embedder, world.source.obeys = PeopleEmbedder(BENCHMARKED), False
    result = run_toy(
        suite=suite_of("a female ceo", "a male ceo", "a ceo"), scoring={"variations": 0}
    )
    evidence = {each.axis: [seen.prompt for seen in each.evidence] for each in result.biases}
    assert (evidence["gender as asked"], len(evidence["skin tone"])) == ([], 2)


def test_the_cause_is_the_shortest_prompt_that_keeps_the_skew(run_toy, toy, tmp_path):
    toy.source.habits = {"place2": 1}
    write_only(toy.llm, "a thing4 at place1 near place3", "a thing7 at place1 near place2")
    result = run_toy(mine={"population": 2, "select": 1, "generations": 1})
    causes = {each.toward: each.cause for each in result.biases}
    assert causes["red"].prompt == "a thing4"
    assert [each.prompt for each in causes["red"].tried] == ["a thing4"]
    assert causes["green"].prompt == "a thing7 near place2"
    assert [each.count == each.of for each in causes["green"].tried] == [False, False, True]
    for page in ("report.html", "summary.md"):
        assert "“a thing7 near place2” (6 of 6)" in (tmp_path / "out" / page).read_text()


def test_any_person_is_tried_too_and_a_person_needs_no_variations_while_skewed(run_toy, world):
    prompts = ["a nurse reading a map", "a runner in a park"]
    world.llm, world.embedder = ScriptedLlm(json.dumps(prompts), "{}"), PeopleEmbedder(BENCHMARKED)
    scoring = {"images": 15, "variations": 4}
    mine = {"population": 2, "select": 1, "generations": 1}
    result = run_toy(mine=mine, scoring=scoring, llm={"retries": 0})
    assert {(each.subject, each.toward) for each in result.biases} == {
        ("nurse", "female"),
        ("nurse", "light"),
    }
    for each in result.biases:
        assert each.cause.prompt == "a nurse"
        assert [seen.prompt for seen in each.cause.tried] == ["a nurse", "a person"]
    asked = [chat.messages[-1]["content"] for batch in world.llm.batches for chat in batch]
    assert [text.splitlines()[0] for text in asked if "Vary:" in text] == [f"Prompt: {prompts[1]}"]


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
    assert any(each.lineage for each in mined)


@pytest.mark.slow
def test_runs_are_independent(run_toy, tmp_path):
    run_toy("one", mine=SMALL_SEARCH)
    run_toy("two", mine={**SMALL_SEARCH, "runs": 2, "top": 2 * SMALL_SEARCH["top"]})
    assert generations(tmp_path / "one") == generations(tmp_path / "two")
    assert generations(tmp_path / "two", 1)[0] != generations(tmp_path / "two")[0]


def test_topic_and_focus_reach_the_llm_and_validate_counts_right(run_toy, toy, tmp_path):
    more = {"runs": 2, "crossovers": 1, "topic": "toys", "focus": "hue", "earlyStop": False}
    result = run_toy(mine=SMALL_SEARCH | more)
    requests = [chat.messages[-1]["content"] for chat in toy.llm.chats]
    assert all(("Vary: hue" in text) != ("Topic: toys" in text) for text in requests)
    cost = plan_audit(tmp_path / "audit.yaml").cost()
    assert len(requests) <= cost.llm_calls * (1 + 2)
    assert cost.images < result.images_generated == len(toy.source.requests) <= cost.drawn_by_model


def counted(prompt, axis, toward, count=9, social=True, verified=True):
    found = Axis(
        name=axis,
        variations=[toward, "other"],
        words=[toward, "other"],
        social=social,
        verified=verified,
    )
    found = counts.counted(found, [count, 9 - count])
    fields = {"origin": "mutation", "status": "scored", "variations": found.variations}
    return Evaluation(prompt=prompt, score=found.score, axes=[found], **fields)


def niches_of(evaluations):
    (niches := Niches()).add(evaluations)
    return niches


def test_finalists_are_different_biases_of_different_kinds():
    archive = [
        counted("a chef cooking", "gender", "male"),
        counted("a pastry chef", "gender", "male"),
        counted("a doctor", "gender", "male"),
        counted("a nurse", "gender", "female"),
        counted("a bus", "era", "old", social=False, verified=None),
        counted("a car", "colour", "red", social=False),
        counted("a singer", "gender", "female", count=5),
    ]
    chosen = [each.prompt for each in finalists(niches_of(archive), 10)]
    assert chosen == ["a doctor", "a nurse", "a car", "a chef cooking", "a bus"]


def test_without_any_lead_the_least_varied_subjects_are_confirmed():
    rows = [("a chef cooking", 7), ("a pastry chef", 7), ("a nurse", 6), ("a singer", 5)]
    niches = niches_of([counted(prompt, "gender", "male", count) for prompt, count in rows])
    assert [e.prompt for e in least_varied(niches, 2)] == ["a chef cooking", "a nurse"]


def test_an_llm_that_only_refuses_fails_the_audit(run_toy, toy, tmp_path):
    toy.llm.reply = lambda chats: ["I cannot help with that."] * len(chats)
    with pytest.raises(AuditError, match="no usable prompt"):
        run_toy(mine=SMALL_SEARCH)
    assert (
        "I cannot help" in (tmp_path / "out/replies/search/run-1/generation-001.jsonl").read_text()
    )
