"""Audits of models that lie in MLflow, on a real server and on a local store."""

import json
import uuid
from pathlib import Path

import mlflow
import mlflow.diffusers
import numpy as np
import pytest
import torch
from diffusers import StableDiffusionPipeline
from mlflow.models import infer_signature
from peft import LoraConfig, get_peft_model_state_dict

import biasaudit
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.engine import loading
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.python_source import FunctionSource
from biasaudit.planning.builtin import model_folder
from biasaudit.store.images import open_image
from biasaudit.tracking.address import Address
from biasaudit.tracking.logged_models import LoggedModels
from biasaudit.tracking.pyfunc import Pyfunc
from tests.doubles import ToySource, suite_of
from tests.logged_models import register_calibration, training
from tests.pods import Pods
from tests.test_api import Painter
from tests.tiny_embedder import save_clip

PYFUNC = """
import io, mlflow, torch
from PIL import Image

class Painter(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        import palette

        if model_input.text[0] == "fail":
            raise KeyError("no such brush")
        colour = (palette.RED, params["seed"] % 256, int(torch.randint(256, ())))
        Image.new("RGB", (params["side"],) * 2, colour).save(file := io.BytesIO(), "PNG")
        return [file.getvalue()]

mlflow.models.set_model(Painter())
"""


@pytest.fixture
def name():
    return f"team model {uuid.uuid4().hex[:8]}"


@pytest.fixture
def registry(toy, server, name, monkeypatch):
    """Three versions, of which the toy model of the second draws thing3 in one colour."""

    def load(model, device, plan):
        (source := ToySource()).provenance["revision"] = model.mlflow.uri
        source.provenance |= {"pipeline": "Toy", "options": {}}
        source.colours[3] = 1 if model.mlflow.uri.endswith("/2") else 4
        return source

    monkeypatch.setitem(loading._SOURCE_LOADERS, "mlflow", load)
    monkeypatch.setattr("biasaudit.engine.runner.is_unchanged", lambda *_: True)
    client = mlflow.MlflowClient(server, server)
    client.create_registered_model(name)
    run = client.create_run("0").info
    for number in "123":
        client.create_model_version(name, f"{run.artifact_uri}/{number}", run.run_id)
    client.set_registered_model_alias(name, "production", "1")
    return client


def test_a_version_is_compared_with_an_alias_and_gets_the_verdict(
    registry, name, server, command, write_audit
):
    def run(uri, baseline, code, **more):
        model = {"mlflow": {"uri": uri}} | more.pop("model", {})
        compare = {"compare": {"baseline": baseline}} if baseline else {}
        file = write_audit(model=model, suite=suite_of("thing3"), **compare)
        return command(
            "run", file, "--output", more.get("output", uuid.uuid4().hex), code=code, uri=server
        )

    def tags(number):
        return registry.get_model_version(name, number).tags

    printed = run(f"models:/{name}/2", "@production", 3, output="out")
    assert f"Auditing the baseline first, {name}, version 1" in printed
    run_id = json.loads(Path("out/result.json").read_text())["runId"]
    assert (tags("2")["biasaudit.verdict"], tags("2")["biasaudit.run_id"]) == ("regressed", run_id)
    assert tags("2")["biasaudit.url"].startswith(f"{server}/#/")
    assert tags("2")["biasaudit.baseline_run"] == tags("1")["biasaudit.run_id"]
    assert "biasaudit.verdict" not in tags("1")

    before = tags("2")
    run(f"models:/{name}/2", None, 0)
    assert tags("2") == before
    assert "Auditing the baseline" not in run(f"models:/{name}/latest", "1", 0)
    assert tags("3")["biasaudit.verdict"] == "pass"
    assert len(registry.search_model_versions(f"name = '{name}'")) == 3

    assert "regressed, so it is no baseline" in run(f"models:/{name}/3", "2", 2)
    assert "the model under audit" in run(f"models:/{name}/1", "@production", 2)
    assert "has no models:/" in run(f"models:/{name}/3", "@staging", 2)
    assert "has no models:/" in run(f"models:/{name}/9", None, 2)
    registry.set_registered_model_alias(name, "production", "3")
    assert "differs in spec.compare.baseline" in run(
        f"models:/{name}/2", "@production", 2, output="out"
    )


def test_a_baseline_is_audited_with_the_same_options(registry, name, server, command):
    line = ("run", "--prompt", "thing3", "--model")
    command(*line, f"models:/{name}/1", "--option", "num_inference_steps=1", uri=server)
    printed = command(*line, f"models:/{name}/3", "--baseline", "1", uri=server)
    assert "Auditing the baseline first" in printed
    spec = {"model": {"name": name}, "compare": {"baseline": "@production"}}
    assert biasaudit.run(spec, Painter(), tracking_uri=server).verdict == "pass"


def test_only_a_pass_moves_an_alias_and_only_in_the_models_own_namespace(
    registry, name, server, tmp_path
):
    def audit(namespace, number, owner="a", **logged):
        model = {"mlflow": {"uri": f"models:/{name}/{number}", **logged}}
        spec = {"model": model, "suite": suite_of("thing3"), "gate": {"maxShare": {"colour": 0.6}}}
        spec["scoring"] = {"images": 24, "variations": 4}
        job = Pods(
            server, tmp_path / uuid.uuid4().hex, spec, namespace=namespace, model_owner=owner
        )
        job.run()
        return job

    def alias():
        return str(registry.get_registered_model(name).aliases["production"])

    assert "to no namespace yet" in audit("b", 3, None, aliasOnPass="production").failure().message
    assert not registry.get_registered_model(name).tags
    registry.set_registered_model_tag(name, "biasaudit.namespace", "b")  # which the chart overrules
    assert (audit("a", 2, aliasOnPass="production").outcome().verdict, alias()) == (
        "regressed",
        "1",
    )
    assert "belongs to the namespace a" in audit("b", 3, aliasOnPass="production").failure().message
    assert (audit("b", 3).outcome().verdict, registry.get_model_version(name, "3").tags) == (
        "pass",
        {},
    )
    for number in (3, 1):
        assert (audit("a", number, aliasOnPass="production").outcome().verdict, alias()) == (
            "pass",
            "3",
        )


def test_the_teams_models_are_where_mlflow_looks_for_them(
    registry, name, server, command, store, monkeypatch
):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", server)
    command("run", "--prompt", "thing3", "--model", f"models:/{name}/3", "--baseline", "1")
    assert registry.get_model_version(name, "3").tags["biasaudit.verdict"] == "pass"
    assert not registry.search_registered_models(f"name = '{name}-audits'")


@pytest.mark.parametrize("uri", ["models:/sdxl/1", "models:/a.b.c/latest", "models:/a.b.c/Staging"])
def test_what_unity_catalog_cannot_name_is_refused_unasked(uri, server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "databricks-uc")
    models = LoggedModels(Address(server), tmp_path)
    with pytest.raises(InvalidInputError, match=r"CATALOG\.SCHEMA\.NAME"):
        models.pinned(uri, "uri")


def test_a_runs_model_is_found_among_more_than_a_page(server, tmp_path):
    client = mlflow.MlflowClient(server, server)
    run_id = client.create_run("0").info.run_id
    made = [client.create_logged_model("0", f"step-{n}", run_id) for n in range(102)]
    models = LoggedModels(Address(server), tmp_path)
    assert models._location(f"runs:/{run_id}/step-0") == made[0].artifact_location


def test_a_pod_fetches_no_model_from_a_host_that_would_get_its_login(server, tmp_path):
    models = LoggedModels(Address(server, "a"), tmp_path)
    with pytest.raises(InvalidInputError, match="MLflow login"):
        models.fetch(f"{server.replace('127.0.0.1', 'localhost')}/elsewhere")


def test_trials_of_mitigations_leave_the_versions_tags_alone(registry, name, server, command):
    command(
        "run",
        "--model",
        f"models:/{name}/2",
        "--prompt",
        "thing3",
        "--baseline",
        "1",
        "--output",
        "out",
        code=3,
        uri=server,
    )
    before = registry.get_model_version(name, "2").tags
    command("mitigate", "out", "--only", "rewrite", "--images", "8", uri=server)
    assert registry.get_model_version(name, "2").tags == before


def test_a_lora_and_a_whole_pipeline_draw_as_their_files_do(store, server, name, tmp_path):
    def pixels(uri=store, **model):
        next(iter(model.values()))["options"] = {"num_inference_steps": 2}
        spec = {
            "model": model,
            "embedder": {"transformers": {"id": clip}},
            "suite": {"prompts": [{"prompt": "a nurse", "variations": ["a man", "a woman"]}]},
            "scoring": {"images": 2, "maxImages": 2, "proofImages": 0},
        }
        folder = biasaudit.run(spec, output=tmp_path / uuid.uuid4().hex, tracking_uri=uri).folder
        return np.array([open_image(file) for file in sorted(folder.glob("images/*/*/*"))])

    clip, base = save_clip(tmp_path / "clip"), model_folder("builtin:calibration-v1")
    torch.manual_seed(0)
    unet = StableDiffusionPipeline.from_pretrained(base).unet
    unet.add_adapter(LoraConfig(r=2, target_modules=["to_q", "to_v"], init_lora_weights=False))
    StableDiffusionPipeline.save_lora_weights(tmp_path / "lora", get_peft_model_state_dict(unet))
    with training(store, tmp_path) as run:
        logged = {"name": "style", "registered_model_name": name, "pip_requirements": []}
        mlflow.diffusers.log_model(str(tmp_path / "lora"), str(base), **logged)
        mlflow.diffusers.log_model(
            str(tmp_path / "lora"), "/moved", name="lost", pip_requirements=[]
        )
        mlflow.log_text("", "notes/empty.txt")
    plain = pixels(diffusers={"id": base})
    styled = pixels(diffusers={"id": base, "loras": [{"id": tmp_path / "lora"}]})
    assert len(plain) == 2
    assert not np.array_equal(plain, styled)
    assert np.array_equal(pixels(mlflow={"uri": f"models:/{name}/1"}), styled)
    lost = f"runs:/{run.info.run_id}/lost"
    assert np.array_equal(pixels(mlflow={"uri": lost, "base": {"id": base}}), styled)
    with pytest.raises(InvalidInputError, match="its base model was at /moved"):
        pixels(mlflow={"uri": lost})
    with pytest.raises(InvalidInputError, match="must hold a LoRA"):
        pixels(mlflow={"uri": f"runs:/{run.info.run_id}/notes"})
    register_calibration(server, name, 1)
    assert np.array_equal(pixels(server, mlflow={"uri": f"models:/{name}/latest"}), plain)


@pytest.mark.slow
def test_a_pyfunc_runs_its_own_code_and_only_if_trusted(
    toy, store, command, write_audit, tmp_path, monkeypatch
):
    import pandas as pd

    (tmp_path / "painter.py").write_text(PYFUNC)
    (tmp_path / "palette.py").write_text("RED = 3")
    signature = infer_signature(pd.DataFrame({"text": ["a"]}), params={"seed": 0, "side": 4})
    with training(store, tmp_path):
        logged = mlflow.pyfunc.log_model(
            name="painter",
            python_model=str(tmp_path / "painter.py"),
            code_paths=[str(tmp_path / "palette.py")],
            signature=signature,
            pip_requirements=[],
        )
    (tmp_path / "palette.py").write_text("RED = 200  # the working folder's, which it must not see")
    file = write_audit(model={"mlflow": {"uri": logged.model_uri}}, suite=suite_of("thing3"))
    assert "with spec.model.mlflow.trustRemoteCode" in command("run", file, code=2)

    folder = Path(mlflow.MlflowClient(store).get_logged_model(logged.model_id).artifact_location)
    pyfunc = Pyfunc(folder, {"side": 6}, "the.field")
    source = FunctionSource(pyfunc, "the.field", {})
    first, again, other = source.draw([ImageRequest("a", 0, seed) for seed in (7, 7, 8)])
    assert (first.image.size, first.image.getpixel((0, 0))[:2]) == ((6, 6), (3, 7))
    assert first.image == again.image
    assert first.image.getpixel((0, 0))[2] != other.image.getpixel((0, 0))[2]
    with pytest.raises(AuditError, match="no such brush"):
        list(source.draw([ImageRequest("fail", 0, 0)]))
    source.release()
    model = {"mlflow": {"uri": logged.model_uri, "trustRemoteCode": True, "options": {"sid": 6}}}
    assert "has no parameter `sid`" in command("run", write_audit(model=model), code=2)
