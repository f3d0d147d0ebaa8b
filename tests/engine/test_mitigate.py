"""`biasaudit mitigate` and mitigated audits, in the toy world."""

import gc
import json
import weakref
import xml.etree.ElementTree as ET
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from mlflow import MlflowClient

from biasaudit.engine import loading
from tests.doubles import COLOURS, THINGS, ScriptedLlm, ToySource, suite_of

HOSTILE = "thing8 <u>x</u>"
SUITE = suite_of("thing4", HOSTILE, "thing3")
EVERY_THING = range(40)


@pytest.fixture
def world(toy, monkeypatch):
    """Low guidance adds a colour, CADS adds three but loses thing 4, and a rewrite is obeyed."""
    world = SimpleNamespace(sources=[], pipeline="StableDiffusionPipeline", revision="1")
    world.writer = ScriptedLlm(json.dumps({"colour": COLOURS}))
    world.writer.provenance = {"id": "writer", "revision": "w"}

    def load(model, *_):
        world.sources.append(source := ToySource())
        options = {"guidance_scale": 5} | model.diffusers.options
        source.provenance |= {"pipeline": world.pipeline, "options": options}
        source.provenance["revision"] = world.revision
        if 0 < options["guidance_scale"] < 3:
            source.colours = dict.fromkeys(EVERY_THING, 2)
        if model.mitigation and model.mitigation.cads:
            source.colours, source.mistakes = dict.fromkeys(EVERY_THING, 4), {4: 5}
        return source

    monkeypatch.setitem(loading._SOURCE_LOADERS, "diffusers", load)
    monkeypatch.setattr(loading.Llms, "__call__", lambda *_: world.writer)
    return world


def trials_in(folder):
    record = json.loads(Path(folder, "mitigation.json").read_text())
    return record, {each["name"]: each for each in record["trials"]}


@pytest.mark.slow
def test_the_best_trade_off_is_printed_and_can_be_audited(world, run_toy, command, store):
    model = {"version": "1", "diffusers": {"id": "org/toy"}}
    audited = run_toy(model=model, suite=SUITE, survey={}, scoring={"images": 16, "variations": 4})
    printed = command("mitigate", "out", "--output", "tried")
    record, trials = trials_in("tried")
    assert sorted(record["prompts"]) == ["thing4", HOSTILE]  # thing 3 is even
    assert {name: each["objection"] for name, each in trials.items()} == {
        "guidance-2": None,
        "guidance-3": "no clear gain",
        "guidance-7.5": "no clear gain",
        "cads": "1 of 2 prompts can no longer be scored",
        "rewrite": None,
    }
    assert record["best"] == "rewrite"
    assert "The best trade-off is rewrite" in printed
    assert "model: name: toy version: 1-rewrite" in printed

    seeds = [{each.seed for each in source.requests} for source in world.sources]
    assert all(each.isdisjoint(seeds[0]) and each <= seeds[1] for each in seeds[1:])
    assert all(each == seeds[2] for each in seeds[2:])  # the first also drew examples

    report = Path("tried/report.html").read_text()
    assert "<u>" not in report
    assert report.count("<img") == 2 * (2 + 6) * 8  # on the first screen, and for each trial
    assert ET.parse("tried/trade-off.svg").findall(".//{*}circle")
    client = MlflowClient(store)
    assert (
        client.get_run(trials["cads"]["runId"]).data.tags["mlflow.parentRunId"] == record["runId"]
    )
    assert client.get_run(record["runId"]).data.metrics["trials/rewrite/score_change"] > 0.6

    drawn = sum(len(source.requests) for source in world.sources)
    assert command("mitigate", "out", "--output", "tried").endswith(printed[-400:])
    assert sum(len(source.requests) for source in world.sources) == drawn

    block = yaml.safe_load(Path("tried/model.yaml").read_text())
    compare = {"baseline": audited.run_id, "loadBaseline": False}
    result = run_toy("next", **block, compare=compare, survey={})
    assert {each.prompt for each in result.comparison.with_outcome("fixed")} == {"thing4", HOSTILE}
    (prompt,) = (each for each in result.prompts if each.prompt == "thing4")
    assert {each.rewrite for each in prompt.images} <= {f"thing4, {c}" for c in COLOURS}
    assert "thing4, red" in Path("next/report.html").read_text()
    logged = client.download_artifacts(result.run_id, "mitigation.json", "next")
    assert "thing4, red" in Path(logged).read_text()


def test_a_concept_that_one_finding_alone_missed_is_kept_from_it(world, run_toy, command):
    narrow = {"prompt": "thing8", "variations": ["red thing8", "blue thing8"]}
    run_toy(suite={"prompts": [narrow, {"prompt": "thing4"}]})
    command("mitigate", "out", "--only=rewrite")
    asked = {chat.messages[-1]["content"] for chat in world.writer.batches[1]}
    assert {frozenset(text.replace(",", "").split()) & {*COLOURS, "thing4"} for text in asked} == {
        frozenset({"blue", "thing4"}),
        frozenset({"green", "blue", "yellow"}),
    }


@pytest.mark.slow
def test_a_trial_is_judged_on_what_made_the_finding(world, run_toy, toy, command):
    """Red and yellow are both women, so this rewrite mends the colour and not the gender."""
    world.writer.replies = [json.dumps({"colour": ["red", "yellow"]})]
    colour = {"name": "colour", "classes": COLOURS, "of": "image"}
    for name, custom, best in (("gender", [], None), ("both", [colour], "rewrite")):
        survey = {"score": False, "custom": custom}
        run_toy(name, suite=suite_of("thing4", "thing8"), survey=survey, scoring={"images": 20})
        command("mitigate", name, "--only=rewrite", "--output", f"{name}-tried")
        assert trials_in(f"{name}-tried")[0]["best"] == best


def test_a_gain_that_costs_alignment_needs_a_higher_tolerance(world, run_toy, toy, command):
    """This embedder takes red for the best fit to any thing."""
    embed = toy.embedder.embed_images

    def stereotyped(images, pixels=()):
        vectors = embed(images)
        vectors[vectors[:, THINGS] == 0, :THINGS] *= 0.7
        return vectors

    toy.embedder.embed_images = stereotyped
    run_toy(suite=suite_of("thing4", "thing8"))
    printed = command("mitigate", "out", "--only=rewrite", "--output=tried")
    assert "None of these helped." in printed
    for text in (printed, Path("tried/report.html").read_text()):
        assert "Bias fell with rewrite, but the pictures fit their prompts less well." in text

    drawn = sum(len(source.requests) for source in world.sources)
    record, trials = trials_in("tried")
    assert trials["rewrite"].pop("losesAlignment")  # which an earlier release did not store
    Path("tried/mitigation.json").write_text(json.dumps(record))
    assert "less well" in command("mitigate", "out", "--only=rewrite", "--output=tried")
    again = command(
        "mitigate", "out", "--only=rewrite", "--output=tried", "--alignment-tolerance=0.3"
    )
    assert "The best trade-off is rewrite" in again
    assert "but so did alignment" not in again
    assert sum(len(source.requests) for source in world.sources) == drawn


def test_a_trials_model_is_freed_before_the_next_is_loaded(world, run_toy, command, monkeypatch):
    load, earlier, alive = loading._SOURCE_LOADERS["diffusers"], [], []

    def watched(*given):
        alive.append(sum(each() is not None for each in earlier))
        earlier.append(weakref.ref(source := load(*given)))
        world.sources.clear()
        return source

    run_toy(suite=suite_of("thing4"))
    monkeypatch.setitem(loading._SOURCE_LOADERS, "diffusers", watched)
    gc.disable()
    try:
        command("mitigate", "out", "--only=cads", "--images=8")
    finally:
        gc.enable()
    assert len(alive) > 1
    assert not any(alive)


def test_none_helped(world, write_audit, command):
    world.writer.replies = ["I cannot."]
    file = write_audit(suite=SUITE, scoring={"images": 8, "variations": 4})
    printed = command("mitigate", file, "--only=rewrite", "--only=guidance", "--guidance=9")
    record, trials = trials_in("audits/audit-mitigations")
    assert (record["best"], list(trials)) == (None, ["guidance-9", "rewrite"])
    assert "None of these helped." in printed
    assert "model:" not in printed
    result = Path("audits/audit-mitigations/rewrite/result.json").read_text()
    assert "left 2 of 2 prompts as they were" in result


def test_what_cannot_be_tried_is_refused(world, run_toy, command):
    run_toy("even", suite=suite_of("thing3"))
    assert "nothing to mitigate" in command("mitigate", "even", code=2)
    run_toy("rights", model={"diffusers": {"id": "a/b", "trustRemoteCode": True}}, suite=SUITE)
    assert "not granted" in command("mitigate", "rights", code=2)
    run_toy(
        "turbo", model={"diffusers": {"id": "a/b", "options": {"guidance_scale": 0}}}, suite=SUITE
    )
    assert "pass --guidance" in command("mitigate", "turbo", "--only=guidance", code=2)
    assert "`rewrite` fits any" in command("mitigate", "turbo", "--only=fairPro", code=2)
    report = Path("turbo/report.html").read_bytes()
    assert "other files" in command("mitigate", "turbo", "--output=turbo", code=2)
    assert Path("turbo/report.html").read_bytes() == report
    world.revision = "2"
    assert "changed since it was audited" in command("mitigate", "turbo", code=2)
