"""`export` and `rescore`."""

import csv
import json

import pytest
from mlflow import MlflowClient

from biasaudit.planning.folder_index import FolderIndex
from biasaudit.store.output_folder import OutputFolder
from tests.doubles import SMALL_SEARCH, suite_of

PROMPTS = ['=HYPERLINK("x") thing4', "thing3, in 東京\nat night", "-1 stubborn thing8", "no thing1"]
SUITE = {"prompts": [{"prompt": p, "variations": [f"red {p}", f"blue {p}"]} for p in PROMPTS]}


def test_tables_keep_prompts_as_text(run_toy, command, tmp_path):
    result = run_toy(suite=SUITE)
    command("export", "out")
    command("export", result.run_id, "--format", "jsonl")
    with (tmp_path / "findings.csv").open(encoding="utf-8-sig", newline="") as stream:
        table = list(csv.DictReader(stream))
    lines = [json.loads(line) for line in (tmp_path / "findings.jsonl").read_text().splitlines()]
    assert [row["prompt"] for row in lines] == [each.prompt for each in result.prompts]
    assert {row["prompt"] for row in table} == {"'" * (p[0] in "=-") + p for p in PROMPTS}
    assert [row["score"] for row in table] == [
        str(row["score"]).replace("None", "") for row in lines
    ]

    before = (tmp_path / "findings.csv").read_bytes()
    assert "exists" in command("export", "out", "--format=suite", "--output=findings.csv", code=2)
    assert (tmp_path / "findings.csv").read_bytes() == before


def test_a_regression_on_a_baselines_prompt_is_exported(run_toy, toy, old_toy, command, tmp_path):
    baseline = run_toy("v1", suite=suite_of("thing3")).run_id
    toy.source.colours = {3: 1}
    run_toy("v2", suite=suite_of("thing1"), compare={"baseline": baseline})
    command("export", "v2", "--format", "jsonl")
    row = json.loads((tmp_path / "findings.jsonl").read_text().splitlines()[-1])
    assert (row["prompt"], row["outcome"], row["changeHigh"] < 0) == ("thing3", "new", True)


def test_an_exported_suite_needs_no_llm_and_has_the_same_variations(run_toy, toy, command):
    first = run_toy(mine=SMALL_SEARCH, suite=SUITE)
    command("export", "out", "--format", "suite")
    toy.llm.chats.clear()
    second = run_toy("next", suite={"file": "suite.yaml"})

    def frozen(result):
        return {p.prompt: (p.variations, [a.name for a in p.axes]) for p in result.prompts}

    assert frozen(second) == frozen(first)
    assert not toy.llm.chats


def test_an_image_folder_holds_only_concepts_that_were_drawn(run_toy, command, tmp_path):
    run_id = run_toy(suite=suite_of("stubborn thing4")).run_id
    assert "6 images" in command("export", run_id, "--format", "imagefolder")
    index = FolderIndex(tmp_path / "missed-concepts")
    assert sorted(index.prompts) == ["blue stubborn thing4", "green stubborn thing4"]
    run_toy("even", suite=suite_of("thing3"), scoring={"images": 40, "variations": 4})
    assert "no missed" in command("export", "even", "--format=imagefolder", "--output=x", code=2)
    assert not (tmp_path / "x").exists()


@pytest.fixture
def rescore(toy, command, tmp_path):
    def run(*arguments, code=0):
        command("rescore", *arguments, "--output", f"again-{len(arguments)}", code=code)
        return OutputFolder(tmp_path / f"again-{len(arguments)}").result()

    return run


@pytest.mark.slow
def test_rescoring_draws_nothing_and_registers_nothing(run_toy, toy, rescore, store):
    toy.source.fault = lambda request: "blank" if request.index == 1 else None
    first = run_toy(mine=SMALL_SEARCH, suite=suite_of("thing1", "a unicorn"))

    def findings(result):
        return [
            (p.prompt, p.score, p.interval, p.images_left_out, [c.drawable for c in p.missed])
            for p in result.prompts
        ]

    same = rescore(first.run_id)
    assert (findings(same), same.images_generated) == (findings(first), 0)
    assert not MlflowClient(store, store).search_model_versions(f"run_id = '{same.run_id}'")

    paper = rescore("out", "--objective", "paper", "--percentile", 100)
    scored = [each for each in paper.prompts if each.status == "scored"]
    assert all(each.score == each.paper_score for each in scored)
    assert {p.paper_score for p in paper.prompts} != {p.paper_score for p in first.prompts}
    assert rescore("out", "--percentile", 101, code=2) is None


def test_rescoring_a_comparison_judges_it_again(run_toy, toy, old_toy, rescore):
    baseline = run_toy("v1", suite=suite_of("thing3")).run_id
    toy.source.colours = {3: 1}
    compared = run_toy("v2", compare={"baseline": baseline})
    assert rescore("v2", code=3).comparison == compared.comparison
    toy.embedder.logit_scale = 0.5  # an embedder that hardly sees colour
    (change,) = rescore("v2", "--embedder", "org/other", code=3).comparison.prompts
    assert (change.outcome, change.axes) == ("degraded", {})  # only the near copies still show
