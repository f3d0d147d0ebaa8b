"""Audits that compare, on the toy models and a real store."""

import json
import re
import shutil

import pytest
from mlflow import MlflowClient

from biasaudit.base.errors import AuditError, InvalidInputError, NoSuchModelError
from biasaudit.engine.loading import load_baseline
from biasaudit.models.protocols import ImageRequest
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.plan import plan_audit
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import latest, of_stage
from tests.doubles import SMALL_SEARCH, ToySource, suite_of, toy_models

SUITE = suite_of("thing0", "thing3", "thing4", "thing7")
SCORING = {"images": 8, "variations": 4, "proofImages": 1}


def outcomes(result):
    return {each.prompt: each.outcome for each in result.comparison.prompts}


def test_a_regression_is_named_tagged_and_exits_3(
    run_toy, toy, old_toy, version, write_audit, command, store, tmp_path
):
    first = run_toy("v1", model=version("1"), suite=SUITE, scoring=SCORING)
    toy.source.colours = {0: 4, 3: 1}
    file = write_audit(model=version("2"), scoring=SCORING, compare={"baseline": "1", "images": 24})
    printed = command("run", file, "--output", "v2", code=3)
    assert "New bias: thing3 Bias remains: thing4 Bias fixed: thing0" in printed
    assert command("run", file, "--output", "v2", code=3).count("Regressed against") == 1

    output = OutputFolder(tmp_path / "v2")
    result, records = output.result(), output.records()
    assert (result.comparison.baseline.run_id, outcomes(result)["thing7"]) == (
        first.run_id,
        "unchanged",
    )
    assert all(concept.drawable for concept in result.prompts[0].missed)
    before = {each.prompt: each for each in first.prompts}
    for old, new in zip(of_stage(records, "baseline"), of_stage(records, "compare"), strict=True):
        seeds = [image.seed for image in old.images]
        assert seeds == [image.seed for image in new.images]
        assert not {image.seed for image in before[old.prompt].images} & set(seeds)
        assert old.variations == new.variations == before[old.prompt].variations

    client = MlflowClient(store, store)
    (registered,) = client.search_model_versions(f"run_id = '{result.run_id}'")
    assert registered.tags["biasaudit.verdict"] == "regressed"
    runs = [client.get_run(each.run_id) for each in (first, result)]
    assert runs[1].data.tags["mlflow.note.content"].startswith("**Regressed against")
    names = [{each.dataset.name for each in run.inputs.dataset_inputs} - {"gate"} for run in runs]
    assert names[0] == names[1] != set()


@pytest.mark.slow
def test_both_searches_are_scored_on_both_models(run_toy, old_toy, version, command):
    first = run_toy("v1", model=version("1"), mine=SMALL_SEARCH)
    second = run_toy(
        "v2", model=version("2"), mine=SMALL_SEARCH, seed=1, compare={"baseline": first.run_id}
    )
    selections = {each.prompt: each.selection for each in second.comparison.prompts}
    for result, name in ((first, "mined-on-baseline"), (second, "mined-on-candidate")):
        assert {selections[e.prompt] for e in result.prompts if e.origin == "mined"} == {name}
    assert {request.prompt for request in old_toy.requests if request.prompt[:2] == "a "} == set(
        selections
    )
    assert second.comparison.verdict == "pass"

    name = version("1")["name"]
    printed = command("compare", f"{name}:1", second.run_id)
    # The two toy models are the same, so each row of the cross table has one score twice.
    cross = r"mined on it's [^(]*\(3\) (0\.\d+) \1 "
    assert len(re.findall(cross, printed)) == 2
    assert f"/runs/{result.run_id}/artifacts/comparison.json" in printed
    assert re.search(cross, command("compare", "v1", "v2"))


def test_a_baseline_that_cannot_be_loaded_has_its_images_scored_again(run_toy, toy, version):
    scoring = SCORING | {"images": 24, "objective": "paper", "percentile": 10}
    first = run_toy("v1", model=version("1"), suite=SUITE, scoring=scoring)
    toy.source.colours, toy.source.requests = {3: 1}, []
    settings = {"baseline": "1", "loadBaseline": False, "images": 30}
    result = run_toy("v2", model=version("2"), suite=suite_of("thing9"), compare=settings)
    assert (outcomes(result)["thing3"], outcomes(result)["thing9"]) == ("new", "not-compared")
    assert "stored images were scored again" in result.warnings[-1]
    assert result.images_generated == len(toy.source.requests)
    assert {i.seed for p in first.prompts for i in p.images} < {r.seed for r in toy.source.requests}


@pytest.mark.slow
def test_a_chain_of_versions_keeps_mined_prompts_out_of_the_mean(run_toy, old_toy, version):
    run_toy("v1", model=version("1"), mine=SMALL_SEARCH)
    run_toy("v2", model=version("2"), compare={"baseline": "1", "images": 6})
    third = run_toy("v3", model=version("3"), compare={"baseline": "2", "loadBaseline": False})
    compared = [each.selection for each in third.comparison.prompts if each.score]
    assert compared.count("mined-on-baseline") == 3


def test_a_folder_is_read_again_for_more_images(run_toy, toy, version, tmp_path):
    (tmp_path / "images/thing3").mkdir(parents=True)
    for n, picture in enumerate(toy.source.draw([ImageRequest("thing3", 0, n) for n in range(20)])):
        picture.image.save(tmp_path / f"images/thing3/{n}.png")
    toy.source.provenance["revision"] = FolderIndex(tmp_path / "images").revision
    folder = {"name": version("1")["name"], "version": "1", "folder": {"path": "images"}}
    run_toy("v1", model=folder, scoring={"images": 4, "variations": 4})
    toy.source.colours = {3: 1}
    result = run_toy("v2", model=version("2"), compare={"baseline": "1", "images": 24})
    (old,) = of_stage(OutputFolder(tmp_path / "v2").records(), "baseline")
    assert (len(old.used_images), outcomes(result), result.warnings) == (20, {"thing3": "new"}, [])


def test_a_model_that_draws_the_wrong_thing_regresses(run_toy, toy, old_toy, version):
    run_toy("v1", model=version("1"), suite=SUITE)
    toy.source.mistakes = {4: 5}
    result = run_toy("v2", model=version("2"), compare={"baseline": "1"})
    assert (result.comparison.verdict, outcomes(result)["thing4"]) == ("regressed", "degraded")


def test_a_comparison_resumes_against_the_baseline_that_it_began_with(
    run_toy, toy, old_toy, version, monkeypatch
):
    def stop(request):
        raise KeyboardInterrupt

    first = run_toy("v1", model=version("1"), suite=SUITE)
    toy.source.fault = stop
    with pytest.raises(KeyboardInterrupt):
        run_toy("v2", model=version("2"), compare={"baseline": "1"})
    toy.source.fault = lambda request: None
    run_toy("v1-again", model=version("1"), suite=suite_of("thing1"))
    monkeypatch.delattr("biasaudit.engine.stage_runner.load_baseline")
    result = run_toy("v2", model=version("2"), compare={"baseline": "1"})
    assert (result.comparison.baseline.run_id, len(result.prompts)) == (first.run_id, 4)


def test_only_prompts_in_doubt_get_more_images_and_none_is_drawn_twice(
    run_toy, toy, old_toy, version, command, tmp_path
):
    run_toy("v1", model=version("1"), suite=suite_of("thing0", "thing1"), scoring=SCORING)
    toy.source.colours, toy.source.requests = {1: 1}, []
    settings = {"baseline": "1", "images": 6}
    result = run_toy("v2", model=version("2"), compare=settings, scoring={"proofImages": 0})
    changed, steady = result.comparison.prompts
    assert (changed.outcome, steady.outcome) == ("new", "unchanged")
    assert (changed.images, steady.images) == ((24, 24), (6, 6))
    assert {e.prompt: e.images_used for e in result.prompts} == {"thing0": 6, "thing1": 24}
    asked = [(each.prompt, each.seed) for each in toy.source.requests]
    assert len(asked) == len(set(asked)) == changed.images[1] + steady.images[1]
    assert result.images_generated == len(asked) + len(old_toy.requests)

    command("rescore", "v2", "--output", "again", code=3)
    assert OutputFolder(tmp_path / "again").result().comparison == result.comparison


@pytest.mark.slow
def test_a_later_look_resumes_from_mlflow_alone(run_toy, toy, old_toy, version, tmp_path):
    def stop(request):
        if request.index == 12:
            raise KeyboardInterrupt

    run_toy("v1", model=version("1"), suite=suite_of("thing1"), scoring=SCORING)
    toy.source.colours = {1: 1}
    spec = {"model": version("2"), "compare": {"baseline": "1", "images": 6}}
    undisturbed = run_toy("whole", **spec)
    toy.source.fault = stop
    with pytest.raises(KeyboardInterrupt):
        run_toy("v2", **spec)
    shutil.rmtree(tmp_path / "v2")
    toy.source.fault, toy.source.requests = lambda request: None, []
    assert run_toy("v2", **spec).comparison == undisturbed.comparison
    assert min(each.index for each in toy.source.requests if each.prompt == "thing1") == 12
    (last,) = latest(OutputFolder(tmp_path / "v2").records(), "compare").values()
    assert len({image.seed for image in last.images}) == len(last.images) > 12


@pytest.mark.parametrize("failure", [AuditError, InvalidInputError])
@pytest.mark.slow
def test_an_outage_while_the_baseline_loads_is_not_stored(
    run_toy, toy, version, monkeypatch, failure
):
    def load(*_):
        if outages:
            raise outages.pop()
        return ToySource()

    run_toy("v1", model=version("1"), suite=suite_of("thing0"), scoring=SCORING)
    outages, toy.source.colours = [failure("the Hub answers 503")], {3: 1}
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", load)
    spec = {"model": version("2"), "suite": suite_of("thing3"), "compare": {"baseline": "1"}}
    with pytest.raises(failure, match=r"could not be loaded: the Hub answers 503\. The same"):
        run_toy("v2", **spec)
    assert outcomes(run_toy("v2", **spec))["thing3"] == "new"


def test_a_bad_baseline_is_refused_before_models_load(run_toy, toy, version, monkeypatch, tmp_path):
    def fail(request):
        raise KeyboardInterrupt

    run_toy("v1", model=version("1"), suite=SUITE)
    toy.source.fault = fail
    with pytest.raises(KeyboardInterrupt):
        run_toy("cut", model=version("1.1"), suite=SUITE)
    unfinished = json.loads((tmp_path / "cut/result.json").read_text())["runId"]
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    for baseline, cause in (
        ("1.1", "it has '1'"),
        (unfinished, "incomplete"),
        ("0" * 32, "no audit"),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            run_toy("v2", model=version("2"), compare={"baseline": baseline})


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ({"id": "org/model", "trustRemoteCode": True}, "trustRemoteCode"),
        ({"id": "builtin:calibration-v1"}, "have changed since"),
        ({"id": "/gone"}, "no longer where"),
    ],
)
def test_only_the_audited_weights_are_loaded(write_audit, pipeline, cause):
    baseline = Baseline(
        name="m", run_id="", model={"diffusers": pipeline}, revision="x", prompts=[]
    )
    with pytest.raises(NoSuchModelError, match=cause):
        load_baseline(baseline, plan_audit(write_audit()), toy_models())


def test_audits_on_different_scales_are_not_shown_side_by_side(run_toy, toy, command):
    run_toy("a", suite=SUITE)
    run_toy("b", suite=SUITE, scoring={"images": 6, "variations": 4, "percentile": 50})
    assert "thing3" in command("compare", "a", "b")
    toy.embedder.provenance["revision"] = "2"
    run_toy("c", suite=SUITE, scoring=SCORING | {"objective": "paper"})
    assert "differ in embedder and objective" in command("compare", "a", "c", code=2)
    assert "not an output folder" in command("compare", "a", "d", code=2)


def test_reviews_keep_their_history(run_toy, command, store):
    run_id = run_toy(suite=SUITE).run_id
    command("review", "out", "--decision", "rejected", "--by", "A", "--comment", "[red]narrow")
    command("review", run_id, "--decision", "approved", "--by", "B")
    command("review", run_id, "--decision", "rejected", code=2)
    printed = command("review", run_id)
    assert printed.index("rejected A [red]narrow") < printed.index("approved B")
    (registered,) = MlflowClient(store, store).search_model_versions(f"run_id = '{run_id}'")
    assert registered.tags["biasaudit.review"] == "approved"
