"""What is particular to a family of pipelines, on its real class."""

from functools import cache
from types import SimpleNamespace

import diffusers
import numpy as np
import pytest
import torch

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.pipelines.options import effective_options
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.planning.audit_file import document_of
from biasaudit.planning.trial_design import Choices, Design, Kind
from biasaudit.spec.audit import BiasAudit
from biasaudit.spec.sources import Diffusers
from tests import tiny_pipelines
from tests.hub_server import serving_hub

CPU = torch.device("cpu")
SMALL = {"height": 16, "width": 16, "num_inference_steps": 2}
FLUX_2 = {"text_encoder_out_layers": [1], "max_sequence_length": 64}
NEEDS = {
    "flux": {"max_sequence_length": 8},
    "flux_2": FLUX_2,
    "flux_2_klein": FLUX_2,
    "pixart": {"use_resolution_binning": False},
}
REQUESTS = [ImageRequest("a nurse", 0, 0), ImageRequest("a chef in a tall hat", 0, 1)]


@cache
def tiny(family):
    return getattr(tiny_pipelines, family)()


def load(id, options, **fields):
    spec = Diffusers.model_validate({"id": str(id), "options": SMALL | options, **fields})
    return DiffusersSource(spec, CPU)


def pixels(source, requests=REQUESTS):
    return np.array([picture.image for picture in source.draw(requests)], dtype=int)


def recorded(pipeline, **options):
    return effective_options(pipeline, options, "spec.model.diffusers", "spec.model.diffusers.id")


def stock(family, options):
    options, seed = SMALL | NEEDS.get(family, {}) | options, torch.Generator().manual_seed(0)
    return tiny(family)(prompt="A nurse", generator=seed, output_type="np", **options).images


@pytest.fixture
def source_of(monkeypatch):
    def source_of(pipeline, options, **fields):
        loader = "biasaudit.models.sources.diffusers_source.load_pipeline"
        monkeypatch.setattr(loader, lambda *_: pipeline)
        monkeypatch.setattr("biasaudit.planning.builtin.PIPELINE_OPTIONS", {})
        return load("builtin:calibration-v1", options, **fields)

    return source_of


@pytest.mark.parametrize(
    ("family", "others", "name", "value", "remedy"),
    [
        ("qwen_image", {}, "true_cfg_scale", 3, "set negative_prompt"),
        ("qwen_image", {}, "guidance_scale", 3, "use true_cfg_scale"),
        ("qwen_image", {"true_cfg_scale": 1}, "negative_prompt", "car", "true_cfg_scale above 1"),
        ("flux", {}, "guidance_scale", 3, "use true_cfg_scale"),
        ("flux", {}, "true_cfg_scale", 3, "set negative_prompt"),
        ("flux", {}, "negative_prompt", "car", "true_cfg_scale above 1"),
        ("flux_2_klein", {}, "guidance_scale", 3, "remove it"),
        ("sdxl", {"guidance_scale": 0}, "negative_prompt_2", "car", "guidance_scale above 1"),
        ("sdxl", {"guidance_scale": 0}, "guidance_rescale", 0.7, "guidance_scale above 1"),
        ("sdxl", {"guidance_scale": 1}, "guidance_scale", 0.5, "write 1"),
        ("sdxl", {}, "eta", 0.5, "HeunDiscreteScheduler"),
        ("sd3", {}, "skip_layer_guidance_scale", 5, "set skip_guidance_layers"),
        ("sd3", {"sigmas": [1.0, 0.5]}, "num_inference_steps", 9, "sigmas"),
    ],
)
def test_an_option_that_changes_no_image_is_refused(family, others, name, value, remedy):
    assert (stock(family, others) == stock(family, others | {name: value})).all()
    with pytest.raises(InvalidInputError, match=rf"options\.{name}: .*{remedy}"):
        recorded(tiny(family), **others | {name: value})


@pytest.mark.parametrize(
    ("family", "options", "name", "in_force"),
    [
        ("qwen_image", {}, "true_cfg_scale", 1),
        ("qwen_image", {"negative_prompt": ""}, "true_cfg_scale", 4),
        ("flux", {}, "guidance_scale", None),
        ("flux", {"guidance_scale": 0}, "guidance_scale", None),
        ("flux_2", {}, "guidance_scale", 4),
        ("flux_2_klein", {}, "guidance_scale", None),
        ("flux_2_klein", {"guidance_scale": 1.0}, "guidance_scale", None),
        ("sdxl", {"guidance_scale": 0, "negative_prompt": ""}, "guidance_scale", 0),
        ("sd3", {}, "skip_layer_guidance_scale", None),
        ("sd3", {"sigmas": [1.0, 0.5]}, "num_inference_steps", None),
    ],
)
def test_only_what_is_in_force_is_recorded(family, options, name, in_force):
    assert recorded(tiny(family), **options).get(name) == in_force


def test_klein_is_guided_unless_it_is_distilled():
    assert recorded(tiny_pipelines.flux_2_klein(False), guidance_scale=3)["guidance_scale"] == 3


def test_a_unet_that_embeds_its_guidance_takes_no_negative_prompt():
    pipeline = tiny_pipelines.stable_diffusion()
    pipeline.unet.register_to_config(time_cond_proj_dim=4)
    assert recorded(pipeline, guidance_scale=0.5)["guidance_scale"] == 0.5
    with pytest.raises(InvalidInputError, match=r"negative_prompt: .*; remove it"):
        recorded(pipeline, guidance_scale=8, negative_prompt="car")


def test_captions_are_cleaned_only_with_the_packages_for_it(monkeypatch):
    monkeypatch.setattr("diffusers.utils.import_utils._bs4_available", False)
    assert tiny("pixart")._text_preprocessing("<b>a</b>", clean_caption=True) == ["<b>a</b>"]
    assert recorded(tiny("pixart"))["clean_caption"] is False
    with pytest.raises(InvalidInputError, match="pip install beautifulsoup4"):
        recorded(tiny("pixart"), clean_caption=True)
    monkeypatch.setattr("diffusers.utils.import_utils._bs4_available", True)
    assert recorded(tiny("pixart"))["clean_caption"] is True


def test_a_size_that_the_pipeline_changes_is_refused(source_of):
    with pytest.raises(InvalidInputError, match=r"options\.height: .* set it to 16"):
        pixels(source_of(tiny("flux_2"), FLUX_2 | {"height": 17}))


def trials(family, options, *scales):
    model = {"name": "m", "diffusers": {"id": "a/b", "options": options}}
    spec = BiasAudit.model_validate(document_of({"model": model})).spec
    loaded = {"pipeline": type(tiny(family)).__name__, "options": recorded(tiny(family), **options)}
    manifest = SimpleNamespace(provenance={"models": {"model": loaded}})
    audit, found = SimpleNamespace(spec=spec, manifest=manifest), [SimpleNamespace(prompt="a")]
    models = Design(audit, found, Choices([Kind.GUIDANCE], scales)).models()
    return [recorded(tiny(family), **each["diffusers"]["options"]) for each in models.values()]


def test_trials_change_only_guidance_that_is_in_force():
    with pytest.raises(InvalidInputError, match="this model ignores"):
        trials("flux_2_klein", {}, 2)
    with pytest.raises(InvalidInputError, match="negative_prompt"):
        trials("qwen_image", {}, 2)
    with pytest.raises(InvalidInputError, match="write 1"):
        trials("sdxl", {}, 0.5)
    for family, scale in (("sdxl", "guidance_scale"), ("flux", "true_cfg_scale")):
        tried = trials(family, {scale: 4, "negative_prompt": "car"}, 1, 2)
        assert [(e[scale], e.get("negative_prompt")) for e in tried] == [(1, None), (2, "car")]


def test_sdxl_in_float16_recovers_when_its_vae_runs_out_of_memory(source_of):
    pipeline = tiny_pipelines.sdxl().to(torch.float16)
    expected = pixels(source_of(pipeline, {}, batchSize=1))

    def one_at_most(_, args):
        if len(args[0]) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")

    pipeline.vae.decoder.register_forward_pre_hook(one_at_most)
    assert (pixels(source_of(pipeline, {}, batchSize=2)) == expected).all()


def test_flux_2_tells_which_prompts_it_cuts_off(source_of):
    source, cut = source_of(tiny("flux_2"), FLUX_2), []
    for words in (2, 45, 70):
        texts = ["a " * words + end for end in ("nurse", "chef")]
        first, second = pixels(source, [ImageRequest(text, 0, 0) for text in texts])
        cut.append(source.truncates(texts[0]))
        assert cut[-1] == (first == second).all()
    assert cut == [False, True, True]


def test_kandinsky_2_loads_from_the_hub_with_its_prior(tmp_path, monkeypatch):
    tiny_pipelines.kandinsky_2_prior().save_pretrained(tmp_path / "prior")
    for variant in (None, "fp16"):  # which the prior lacks
        tiny_pipelines.kandinsky_2_decoder().save_pretrained(tmp_path / "decoder", variant=variant)
    (card := tmp_path / "decoder/README.md").write_text("---\nprior:\n- org/prior\n---\n")
    options = {"prior_num_inference_steps": 2, "negative_prompt": "car", "guidance_scale": 1}
    with serving_hub(tmp_path, monkeypatch):
        source = load("org/decoder", options, variant="fp16", batchSize=2)
    assert source.provenance["pipeline"] == "KandinskyV22CombinedPipeline"
    assert len(set(source.provenance["revision"].split("+"))) == 2
    assert pixels(source).shape == (2, 16, 16, 3)
    assert [source.truncates("a " * words) for words in (2, 20)] == [False, True]
    card.unlink()
    with pytest.raises(InvalidInputError, match="names no prior"):
        load(tmp_path / "decoder", {})


def test_kandinsky_5_loads_and_an_image_does_not_depend_on_its_batch(tmp_path):
    tiny_pipelines.kandinsky_5().save_pretrained(tmp_path)
    source = load(tmp_path, {}, batchSize=2)
    assert isinstance(source.pipeline(), diffusers.Kandinsky5T2IPipeline)
    source.pipeline().resolutions = [(16, 16)]  # its own are a megapixel each
    assert (pixels(source)[0] == pixels(source, REQUESTS[:1])[0]).all()
    assert not source.truncates("a nurse")
