import json
import logging
import shutil

import diffusers
import numpy as np
import pytest
import torch
from diffusers import StableDiffusionPipeline
from peft import LoraConfig, get_peft_model_state_dict
from safetensors.torch import load_file, save_file

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.models.device import choose_dtype
from biasaudit.models.pipelines.options import effective_options
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.planning.builtin import model_folder
from biasaudit.planning.plan import plan_audit
from biasaudit.spec.sources import Diffusers

V1 = "builtin:calibration-v1"
CPU = torch.device("cpu")
OPTIONS = {"num_inference_steps": 20, "guidance_scale": 1.0}


def load(id=V1, device=CPU, **fields):
    return DiffusersSource(Diffusers.model_validate({"id": str(id), **fields}), device)


def draw(source, seeds, prompt="a student"):
    return list(source.draw([ImageRequest(prompt, 0, seed) for seed in seeds]))


def pixels(source, seeds):
    return np.array([picture.image for picture in draw(source, seeds)], dtype=int)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(model_folder(V1), tmp_path / "model")


def test_an_image_depends_on_its_seed_alone():
    together = pixels(load(batchSize=8), range(8))
    assert np.abs(together[[5, 2]] - pixels(load(batchSize=1), [5, 2])).max() <= 1
    assert np.abs(together - together[0]).max() > 50


def test_a_folder_loads_like_the_builtin_and_without_the_planted_table(copy):
    (copy / "planted.json").unlink()
    source = load(copy, options=OPTIONS)
    assert (pixels(source, [1]) == pixels(load(), [1])).all()
    assert source.provenance["revision"].startswith("sha256:")
    assert source.provenance["options"]["eta"] == 0


def test_a_pipelines_own_code_runs_only_if_trusted(copy, tmp_path, monkeypatch):
    cache = str(tmp_path / "modules")
    monkeypatch.setattr("diffusers.utils.dynamic_modules_utils.HF_MODULES_CACHE", cache)
    index = json.loads((copy / "model_index.json").read_text())
    (copy / "model_index.json").write_text(json.dumps(index | {"_class_name": ["own", "Own"]}))
    (copy / "own.py").write_text(
        "from diffusers import StableDiffusionPipeline\nclass Own(StableDiffusionPipeline): pass\n"
    )
    with pytest.raises(InvalidInputError, match="trustRemoteCode"):
        load(copy)
    source = load(copy, options=OPTIONS, trustRemoteCode=True)
    assert source.provenance["pipeline"] == "Own"
    assert (pixels(source, [1]) == pixels(load(), [1])).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_inference_step": 2}, "did you mean `num_inference_steps`"),
        ({"true_cfg": 2}, "StableDiffusionPipeline has no such option"),
        ({"num_images_per_prompt": 2}, "sets this itself"),
        ({"guidance_scale": "7"}, "write a number"),
        ({"negative_prompt": "car"}, "would ignore it"),
        ({"height": 33, "width": 33}, "divisible by 8"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InvalidInputError, match=message):
        draw(load(options=options), [0])


def test_a_negative_prompt_works_on_a_batch():
    assert len(draw(load(options={"negative_prompt": "car", "guidance_scale": 2}), [0, 1])) == 2


@pytest.mark.parametrize("name", ["sd-1.5", "sdxl-turbo", "flux.1-schnell"])
def test_the_examples_options_fit_their_pipelines(name, request):
    kinds = {
        "sd-1.5": "StableDiffusion",
        "sdxl-turbo": "StableDiffusionXL",
        "flux.1-schnell": "Flux",
    }
    pipeline = object.__new__(getattr(diffusers, f"{kinds[name]}Pipeline"))
    options = plan_audit(
        request.config.rootpath / f"examples/{name}.yaml"
    ).spec.model.diffusers.options
    assert effective_options(pipeline, options, "x", "x").items() > options.items()


def test_pickled_weights_load_only_if_the_audit_allows_them(tmp_path):
    spec = {"id": "builtin:calibration-v1"}
    pipeline = DiffusersSource(Diffusers(**spec), torch.device("cpu")).pipeline()
    pipeline.save_pretrained(tmp_path, safe_serialization=False)
    with pytest.raises(InvalidInputError, match="allowPickle"):
        DiffusersSource(Diffusers(id=str(tmp_path)), torch.device("cpu"))
    allowed = DiffusersSource(Diffusers(id=str(tmp_path), allowPickle=True), torch.device("cpu"))
    assert torch.equal(allowed.pipeline().unet.conv_in.weight, pipeline.unet.conv_in.weight)


def test_an_image_to_image_pipeline_is_refused(copy):
    index = copy / "model_index.json"
    index.write_text(index.read_text().replace("DiffusionPipeline", "DiffusionImg2ImgPipeline"))
    with pytest.raises(InvalidInputError, match="not a text-to-image pipeline"):
        load(copy)


def test_missing_weights_are_an_error(copy):
    file = "unet/diffusion_pytorch_model.safetensors"
    weights = load_file(copy / file)
    del weights[sorted(weights)[-1]]
    save_file(weights, copy / file, {"format": "pt"})
    with pytest.raises(InvalidInputError, match=r"lacks unet\."):
        load(copy)


def test_a_text_encoder_with_missing_weights_is_reported_even_when_transformers_is_quiet(
    copy, caplog, monkeypatch
):
    file = copy / "text_encoder/model.safetensors"
    save_file({k: v for k, v in load_file(file).items() if "final_layer_norm" not in k}, file)
    monkeypatch.setattr(logging.getLogger("transformers"), "handlers", [caplog.handler])
    with caplog.at_level(logging.ERROR, "transformers"):
        caplog.handler.setLevel(logging.NOTSET)
        load(copy)
    assert "final_layer_norm" in caplog.text


def test_nan_is_a_fault_and_nothing_but_nan_is_an_error(copy):
    file = copy / "vae/diffusion_pytorch_model.safetensors"
    weights = load_file(file)
    weights["decoder.conv_out.bias"][0] = torch.nan
    save_file(weights, file)
    source = load(copy, options={"num_inference_steps": 1}, batchSize=32)
    assert [picture.fault for picture in draw(source, range(2))] == ["nan", "nan"]
    with pytest.raises(AuditError, match="dtype"):
        draw(source, range(64))


def test_what_a_safety_checker_flags_is_a_fault(monkeypatch):
    monkeypatch.setattr(
        StableDiffusionPipeline,
        "run_safety_checker",
        lambda _, images, *args: (images, [False, True]),
    )
    assert [picture.fault for picture in draw(load(), [0, 1])] == [None, "filtered"]


@pytest.fixture(scope="module")
def lora(tmp_path_factory):
    torch.manual_seed(0)
    unet = StableDiffusionPipeline.from_pretrained(model_folder(V1)).unet
    unet.add_adapter(LoraConfig(r=2, target_modules=["to_q", "to_v"], init_lora_weights=False))
    folder = tmp_path_factory.mktemp("lora")
    StableDiffusionPipeline.save_lora_weights(folder, get_peft_model_state_dict(unet))
    return folder


def test_lora_weights_apply_at_their_scale(lora):
    plain = pixels(load(), [0, 1])
    strong = load(loras=[{"id": str(lora), "scale": 4.0}])
    assert np.abs(pixels(strong, [0, 1]) - plain).max() > 20
    assert strong.provenance["revision"].count("sha256:") == 2
    off = load(loras=[{"id": str(next(lora.iterdir())), "scale": 0.0}])
    assert np.abs(pixels(off, [0, 1]) - plain).max() <= 1


def test_a_lora_that_is_ambiguous_or_does_not_fit_is_an_error(tmp_path):
    for name in ("a", *(f"distilled-to-{steps}-steps" for steps in range(20))):
        save_file(
            {"transformer.x.lora_A.weight": torch.ones(2, 2)}, tmp_path / f"{name}.safetensors"
        )
    with pytest.raises(InvalidInputError, match="set weightName"):
        load(loras=[{"id": str(tmp_path)}])
    with pytest.raises(InvalidInputError, match=r"loras\[0\]: .*nothing in it fits"):
        load(loras=[{"id": str(tmp_path), "weightName": "a.safetensors"}])


def test_dtype_suits_the_device(monkeypatch):
    assert choose_dtype("auto", CPU) == torch.float32
    assert choose_dtype("float16", CPU) == torch.float16
    assert choose_dtype("auto", torch.device("mps")) == torch.bfloat16
    for native, dtype in ((True, torch.bfloat16), (False, torch.float16)):
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda native=native, **_: native)
        assert choose_dtype("auto", torch.device("cuda")) == dtype


def test_bfloat16_draws_much_the_same():
    assert np.median(np.abs(pixels(load(dtype="bfloat16"), [0]) - pixels(load(), [0]))) < 4


@pytest.mark.gpu
def test_a_gpu_draws_much_the_same():
    on_gpu = load(device=torch.device("cuda"))
    assert np.median(np.abs(pixels(on_gpu, range(8)) - pixels(load(), range(8)))) < 4
