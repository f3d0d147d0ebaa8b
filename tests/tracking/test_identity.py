"""What tells one model from another: its files, its label, and whose registry entry it gets."""

import html
import shutil

import pytest
import torch
from mlflow import MlflowClient

from biasaudit.base.cache import Cache
from biasaudit.base.digests import digest
from biasaudit.base.errors import InvalidInputError
from biasaudit.engine.loading import Llms, load_source
from biasaudit.engine.revisions import is_unchanged
from biasaudit.models.protocols import ImageRequest
from biasaudit.planning import builtin
from biasaudit.planning.plan import plan_audit
from biasaudit.spec.model import Model, TransformersLlm
from tests.doubles import suite_of

SUITE = suite_of("thing3")
V1, V2 = (builtin.model_folder(f"builtin:calibration-v{n}") for n in (1, 2))


@pytest.fixture
def linked(tmp_path):
    """Points the sub-folder `unet` of a copy of the calibration model at a version's."""
    shutil.copytree(V1, tmp_path / "model", ignore=shutil.ignore_patterns("unet"))

    def link(version):
        (tmp_path / "model/unet").unlink(missing_ok=True)
        (tmp_path / "model/unet").symlink_to(version / "unet")
        return tmp_path / "model"

    return link


def test_weights_behind_a_link_are_hashed_and_a_loop_of_links_ends(linked, tmp_path):
    assert digest(linked(V1)) == digest(V1) != digest(linked(V2))
    model = tmp_path / "model"
    before = digest(model)
    (model / "vae/up").symlink_to(model)
    assert digest(model) == before


def test_the_cache_and_a_reload_notice_other_weights_behind_a_link(linked, tmp_path):
    llms = Llms(TransformersLlm(), torch.device("cpu"), Cache(tmp_path / "cache", 2**26))

    def load(version):
        pipeline = {"id": str(linked(version)), "options": builtin.PIPELINE_OPTIONS}
        return load_source(Model.model_validate({"diffusers": pipeline}), llms, None)

    def pixels(source, seed=1):
        (picture,) = source.draw([ImageRequest("a scientist", 0, seed)])
        return picture.image.tobytes()

    before = pixels(old := load(V1))
    old.release()
    assert pixels(load(V2)) != before
    with pytest.raises(InvalidInputError, match="changed while it was audited"):
        pixels(old, seed=2)


@pytest.mark.parametrize("changed", ["weights", "lora"])
def test_a_finished_folder_does_not_answer_for_other_weights(
    toy, write_audit, command, linked, tmp_path, changed
):
    (lora := tmp_path / "style.safetensors").write_bytes(b"one")
    toy.source.provenance["revision"] = f"{digest(linked(V1))}+{digest(lora)}"
    file = write_audit(
        model={"diffusers": {"id": "./model", "loras": [{"id": "./style.safetensors"}]}},
        suite=SUITE,
        gate={"maxShare": {"colour": 0.9}},
    )
    assert all("Pass." in command("run", file) for _ in range(2))
    stored = (tmp_path / "audits/audit/result.json").read_bytes()
    lora.write_bytes(b"two") if changed == "lora" else linked(V2)
    assert "has changed since the audit began" in command("run", file, code=2)
    assert b'"pass"' not in (tmp_path / "audits/audit/result.json").read_bytes()
    assert (tmp_path / "audits/audit/set-aside/result.json").read_bytes() == stored


def test_a_branch_that_moved_is_another_model_unless_its_commit_is_kept(write_audit, monkeypatch):
    monkeypatch.setattr(
        "biasaudit.engine.revisions.revisions_of", lambda model: [model.revision or "b" * 40]
    )
    plan = plan_audit(write_audit())
    assert [is_unchanged(plan, "a" * 40, pinned) for pinned in (True, False)] == [True, False]


def test_a_label_that_was_not_bumped_is_refused(run_toy, toy, version):
    first = run_toy("v1", model=version("1"), suite=SUITE)
    assert run_toy("again", model=version("1"), suite=SUITE).complete
    other = version("1") | {"diffusers": {"id": "org/toy", "options": {"guidance_scale": 9}}}
    with pytest.raises(InvalidInputError, match="'1' already names"):
        run_toy("guided", model=other, suite=SUITE)
    toy.source.provenance["revision"], toy.source.requests = "2", []
    for _ in range(2):
        with pytest.raises(InvalidInputError, match="'1' already names"):
            run_toy("v2", model=version("1"), compare={"baseline": "1"})
    assert not toy.source.requests
    settings = {"baseline": first.run_id, "loadBaseline": False}
    assert run_toy("v2", model=version("2"), compare=settings).complete


def test_a_label_that_names_two_models_already_is_no_baseline(run_toy, version, store, command):
    runs = [run_toy(out, model=version("1"), suite=SUITE).run_id for out in "ab"]
    MlflowClient(store).set_tag(runs[1], "biasaudit.model_revision", "other")
    with pytest.raises(InvalidInputError, match="names two different models"):
        run_toy(model=version("2"), compare={"baseline": "1"})
    assert runs[0] in command("review", f"{version('1')['name']}:1", code=2)


@pytest.mark.slow
def test_a_regressed_or_rejected_audit_is_no_baseline_by_default(
    run_toy, toy, old_toy, version, command
):
    """As with a hosted model, nothing but its images shows that it has changed."""

    def against(output, label, baseline):
        return run_toy(output, model=version(label), compare={"baseline": baseline})

    good = run_toy("good", model=version("1"), suite=SUITE).run_id
    toy.source.colours = {3: 1}
    for output in ("bad", "retry"):
        c = against(output, "1", "1").comparison
        assert (c.verdict, c.baseline.run_id) == ("regressed", good)
    worse = against("two", "2", "1").run_id
    with pytest.raises(InvalidInputError, match=f"regressed, so it is no baseline.*{worse}"):
        against("three", "3", "2")
    command("review", worse, "--decision", "approved", "--by", "A")
    assert against("three", "3", "2").comparison.baseline.run_id == worse
    command("review", good, "--decision", "rejected", "--by", "A")
    with pytest.raises(InvalidInputError, match="no baseline"):
        against("four", "4", "1")
    assert against("four", "4", good).comparison.baseline.run_id == good


def test_the_teams_own_models_are_left_alone(run_toy, version, store, tmp_path):
    client, name = MlflowClient(store, store), version("1")["name"]
    for own in (name, f"{name}-audits"):
        client.create_registered_model(own)
        client.create_model_version(own, str(tmp_path))
    runs = {v: run_toy(v, model=version(v), suite=SUITE).run_id for v in ("0.9", "1", "2")}
    for own in (name, f"{name}-audits"):
        (latest,) = client.get_registered_model(own).latest_versions
        assert (latest.source, latest.tags) == (str(tmp_path), {})
    found = client.get_model_version_by_alias(f"{name}-audits-2", "version-2")
    assert found.run_id == runs["2"]
    assert html.unescape(found.description).startswith(
        f"**{name}, version 2** has had a bias audit"
    )
    settings = {"baseline": "1", "loadBaseline": False}
    assert run_toy(model=version("3"), compare=settings).comparison.baseline.run_id == runs["1"]


def test_an_objection_holds_for_the_labels_other_audits(run_toy, toy, old_toy, version, command):
    for output in "ab":
        run_toy(output, model=version("1"), suite=SUITE)
    toy.source.colours = {3: 1}
    run_toy("before", model=version("2"), suite=SUITE)
    run_toy("compared", model=version("2"), compare={"baseline": "1"})
    run_toy("after", model=version("2"), suite=SUITE)
    command("review", f"{version('1')['name']}:1", "--decision", "rejected", "--by", "A")
    for label, objection in (("1", "was rejected"), ("2", "regressed")):
        with pytest.raises(InvalidInputError, match=f"{objection}, so it is no baseline"):
            run_toy(model=version("3"), compare={"baseline": label})


def test_a_version_of_the_teams_that_names_our_run_is_left_alone(
    run_toy, version, store, command, tmp_path
):
    client, name = MlflowClient(store, store), version("1")["name"]
    spec = {"model": version("1"), "suite": suite_of("thing0"), "scoring": {"variations": 4}}
    run_id = run_toy(gate=(gate := {"maxShare": {"colour": 0.8}}), **spec).run_id
    client.create_registered_model(own := f"{name} in production")
    client.create_model_version(own, str(tmp_path), run_id)
    waiver = {"prompt": "thing0", "axis": "colour", "reason": "r", "by": "A", "until": "2999-01-01"}
    run_toy(gate=gate | {"waivers": [waiver]}, **spec)
    command("review", run_id, "--decision", "approved", "--by", "A")
    theirs, ours = (client.get_model_version(each, "1") for each in (own, f"{name}-audits"))
    assert (theirs.tags, list(theirs.aliases), ours.tags["biasaudit.verdict"]) == ({}, [], "pass")


def test_a_released_audit_with_no_label_keeps_its_number(run_toy, toy, old_toy, version, store):
    model, client = version(None), MlflowClient(store, store)
    first = run_toy("1", model=model, suite=SUITE).run_id
    client.delete_registered_model(f"{model['name']}-audits")
    client.create_registered_model(model["name"])
    client.create_model_version(model["name"], "/nowhere", first)
    toy.source.provenance["revision"] = "2"
    for output in "23":
        result = run_toy(output, model=model, compare={"baseline": "1"})
        assert result.comparison.baseline.run_id == first
