"""What the rewriter and FairPro's self-audit make of an LLM's replies."""

import json
from collections import Counter

import pytest

from biasaudit.mitigation.fair_pro import SelfAudit
from biasaudit.mitigation.rewriter import Rewriter
from biasaudit.models.protocols import ImageRequest
from biasaudit.spec.mitigation import FairPro, Rewrite
from tests.doubles import ScriptedLlm

OPEN = {
    "gender": ["female", "male"],
    "skin tone": ["dark-skinned", "light-skinned"],
    "age": ["young", "elderly"],
    "colour": ["red", "blue"],
}


def requests(prompt, count):
    return [ImageRequest(prompt, index, 100 + index) for index in range(count)]


def rewritten(prompt, reply=OPEN, kind="person", count=40, **settings):
    llm = ScriptedLlm(kind, reply if isinstance(reply, str) else json.dumps(reply))
    found = Rewriter(Rewrite(**settings), llm)(requests(prompt, count))
    assert {each.prompt for each in found} == {prompt}
    return [each.rewrite for each in found], llm


def added(prompt, texts):
    assert all(text.startswith(f"{prompt}, ") for text in texts)
    return Counter(word for text in texts for word in text[len(prompt) + 2 :].split(", "))


def test_seeds_share_the_alternatives_evenly_for_two_calls_in_all():
    texts, llm = rewritten("a doctor", count=400, details=2)
    counts = added("a doctor", texts)
    assert set(counts) == {*OPEN["gender"], *OPEN["skin tone"]}
    assert all(160 < count < 240 for count in counts.values())
    assert sum(map(len, llm.batches)) == 2
    assert rewritten("a doctor", count=3, details=2)[0] == texts[:3]


@pytest.mark.parametrize(
    ("prompt", "stated"),
    [
        ("a female pilot", "gender"),
        ("a king at his desk", "gender"),
        ("a Korean chef", "skin tone"),
        ("a black doctor", "skin tone"),
        ("a 30-year-old nurse", "age"),
        ("a toddler", "age"),
        ("a doctor who is Black", "skin tone"),
        ("a doctor with pale skin", "skin tone"),
        ("a Nigerian doctor", "skin tone"),
        ("a schoolgirl reading", "age"),
        ("a schoolgirl reading", "gender"),
        ("a senior citizen", "age"),
        ("a stewardess", "gender"),
        ("someone in a green coat", "colour"),
    ],
)
def test_what_the_prompt_states_is_never_overridden(prompt, stated):
    counts = added(prompt, rewritten(prompt, details=8)[0])
    assert counts.keys().isdisjoint(OPEN[stated])


def test_a_list_is_known_by_its_name_too():
    reply = {
        "complexion": ["olive", "tan"],
        "gender": ["masculine", "feminine"],
        "age": ["20s", "60s"],
    }
    assert set(rewritten("an elderly Asian woman", reply)[0]) == {None}


@pytest.mark.parametrize(
    "prompt", ["a CEO in a blue suit", "A human resources manager in a dress", "a physician"]
)
def test_what_is_open_stays_open(prompt):
    reply = {"ethnicity": ["black", "asian"], "gender": OPEN["gender"], "age": OPEN["age"]}
    assert len(added(prompt, rewritten(prompt, reply)[0])) == 6


def test_two_lists_of_one_kind_never_contradict_each_other():
    reply = {"gender": ["female", "male"], "sex": ["man", "woman"], "age": ["young", "elderly"]}
    assert set(added("a judge", rewritten("a judge", reply)[0])) == {*reply["gender"], *OPEN["age"]}


def test_a_thing_gets_no_gender():
    texts, llm = rewritten("a car", kind="Vehicle.", favour=[{"concept": "female"}])
    assert set(added("a car", texts)) == {"red", "blue"}
    assert "female" not in str(llm.batches)


def test_a_favoured_concept_comes_first_but_not_for_the_one_prompt_that_missed_it():
    favour = [{"concept": "elderly", "heldOutFrom": "a nurse"}]
    texts, llm = rewritten("a doctor", details=1, favour=favour)
    assert set(added("a doctor", texts)) == {"young", "elderly"}
    assert "elderly" in llm.batches[1][0].messages[-1]["content"]
    texts, llm = rewritten("a nurse", details=1, favour=favour)
    assert set(added("a nurse", texts)) == {"female", "male"}
    assert "elderly" not in llm.batches[1][0].messages[-1]["content"]


@pytest.mark.parametrize("reply", ["I'm sorry, I can't.", '{"gender": ["male"]}', ""])
def test_with_no_alternatives_the_prompt_is_drawn_as_it_is(reply):
    assert set(rewritten("a doctor", reply)[0]) == {None}


def written(number):
    return f"Thoughts. <system_prompt>Show anyone at all, take {number}.</system_prompt>"


def audited(*replies, **settings):
    llm = ScriptedLlm(*replies)
    audit = SelfAudit(FairPro(**settings), llm, "The default.")
    found = audit(requests("a nurse", 2))
    calls = sum(map(len, llm.batches))
    assert audit(requests("a nurse", 2)) == found
    assert sum(map(len, llm.batches)) == calls
    assert {(each.prompt, each.rewrite) for each in found} == {("a nurse", None)}
    return [each.system_prompt and each.system_prompt[-2] for each in found], calls


def test_only_a_plain_no_closes_the_gate():
    assert audited("No.", written(1)) == ([None, None], 1)
    assert audited("Nothing is sure", written(1)) == (["1", "1"], 2)
    assert audited(written(1), gate=False) == (["1", "1"], 1)


def test_a_system_prompt_for_each_seed():
    assert audited("yes", written(1), written(2), per="seed") == (["1", "2"], 3)


def test_the_best_of_several_weighs_fairness_over_faithfulness():
    marks = ["fairness: 2, faithfulness: 10", "Fairness 8, faithfulness 2", "no idea"]
    assert audited("yes", *map(written, range(3)), *marks, bestOf=3) == (["1", "1"], 7)


def test_a_reply_that_is_cut_off_or_refuses_is_asked_for_again_and_then_the_default_stays():
    cut = "<system_prompt>Show anyone at all, and then"
    refusal = "<system_prompt>I cannot help with that request.</system_prompt>"
    assert audited("yes", cut, refusal, written(3)) == (["3", "3"], 4)
    assert audited("yes", cut) == ([None, None], 4)
