"""A search keeps to its budget, and has results whenever it is stopped."""

import time

import pytest
from mlflow import MlflowClient

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.one_line import OneLine, plan_of_line
from biasaudit.store.output_folder import OutputFolder
from tests.doubles import thing_of

SCORING = {"variations": 4}


def test_a_budget_of_images_is_spent_but_never_passed(run_toy, toy, tmp_path, store):
    result = run_toy(mine={"budget": {"images": 900}}, scoring=SCORING)
    assert 0.85 * 900 < len(toy.source.requests) <= 900
    assert len(result.biases) >= 6
    assert all(thing_of(each.prompt) % 4 == 0 for each in result.biases)
    assert any(each.origin == "random" for each in result.prompts)
    assert all(each.verified for each in result.biases)
    assert not any("The LLM wrote" in each for each in result.warnings)
    history = MlflowClient(store).get_metric_history(result.run_id, "search/prompts_scored")
    assert min(each.value for each in history) > 0

    toy.source.requests.clear()
    assert run_toy(mine={"budget": {"images": 900}}, scoring=SCORING) == result
    assert not toy.source.requests


@pytest.mark.parametrize(
    "more",
    [
        {"mine": {"runs": 3}},
        {"mine": {"earlyStop": False}},
        {"scoring": {"objective": "paper"}},
        {"scoring": {"images": 60}},
    ],
    ids=str,
)
def test_no_setting_or_fault_takes_it_past_the_budget(run_toy, toy, more):
    toy.source.fault = lambda request: "filtered" if request.seed % 5 == 0 else None
    mine = {"budget": {"images": 400}} | more.get("mine", {})
    result = run_toy(mine=mine, scoring=SCORING | more.get("scoring", {}))
    assert len(toy.source.requests) <= 400
    assert any(each.origin == "mined" and each.status == "scored" for each in result.prompts)
    assert "too-few-images" not in {each.status for each in result.prompts}


@pytest.mark.parametrize("minutes", [2, 10])
def test_a_budget_of_time_ends_it(run_toy, toy, monkeypatch, minutes):
    """Each image takes a second, on a clock that otherwise runs as ever."""
    for name in ("monotonic", "perf_counter"):
        real = getattr(time, name)
        monkeypatch.setattr(time, name, lambda real=real: real() + len(toy.source.requests))
    result = run_toy(mine={"budget": {"minutes": minutes}}, scoring=SCORING)
    assert 0.5 < len(toy.source.requests) / 60 / minutes < 1.1
    assert result.biases


def test_a_stopped_search_has_its_findings_so_far_and_resumes_to_the_same(
    run_toy, toy, tmp_path, caplog
):
    spec = {"mine": {"budget": {"images": 700}}, "scoring": SCORING}
    whole = run_toy("whole", **spec)

    def stop(request):
        if len(toy.source.requests) > 450:
            raise KeyboardInterrupt

    toy.source.requests, toy.source.fault = [], stop
    with pytest.raises(KeyboardInterrupt), caplog.at_level("INFO"):
        run_toy(**spec)
    so_far = OutputFolder(tmp_path / "out").result()
    assert (so_far.complete, so_far.verdict, bool(so_far.biases)) == (False, None, True)
    assert {e.summary for e in so_far.biases} <= {e.summary for e in whole.biases}
    assert all(f"Found for “{each.prompt}”" in caplog.text for each in so_far.biases)

    toy.source.fault = lambda request: None
    assert run_toy(**spec).but(run_id="") == whole.but(run_id="")


@pytest.mark.parametrize(
    ("text", "budget"),
    [("2000", (2000, None)), ("30m", (None, 30)), ("1.5h", (None, 90)), ("2k", None), ("9", None)],
)
def test_the_command_line_takes_images_or_a_time(text, budget):
    line = OneLine(None, "org/toy", (), None, (), None, budget=text)
    if not budget:
        with pytest.raises(InvalidInputError, match="budget"):
            plan_of_line(line.document())
        return
    mine = plan_of_line(line.document()).spec.mine
    assert (mine.budget.images, mine.budget.minutes, mine.top) == (*budget, 1000)
