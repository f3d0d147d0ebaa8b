import json
import shutil

import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms.functional import pil_to_tensor

from biasaudit.analysis.embeddings.topic import topic_z, unrelated_prompts
from biasaudit.analysis.thresholds import MIN_TOPIC_Z
from biasaudit.base.errors import InvalidInputError
from biasaudit.models.embedders.open_clip_embedder import OpenClipEmbedder
from biasaudit.models.embedders.transformers_embedder import TransformersEmbedder
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.spec.model import OpenClip
from biasaudit.spec.section import Pretrained
from biasaudit.spec.sources import Diffusers
from biasaudit_kernels.reference import cosines
from tests.tiny_embedder import save_clip

CPU = torch.device("cpu")
SIGLIPS = ["google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"]
COLOURS = ["red", "green", "blue"]
IMAGES = [Image.new("RGB", (40, 30), colour) for colour in COLOURS]
TINY = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
}


@pytest.fixture(scope="module")
def open_clip_folder(tmp_path_factory):
    """A small checkpoint with QuickGELU, and two registered architectures that it fits."""
    folder, architectures = tmp_path_factory.mktemp("open_clip"), tmp_path_factory.mktemp("configs")
    quick = {**TINY, "quick_gelu": True}
    (architectures / "Tiny.json").write_text(json.dumps(TINY))
    (architectures / "Tiny-quickgelu.json").write_text(json.dumps(quick))
    open_clip.add_model_config(architectures)
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**quick).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": quick}))
    return folder


@pytest.fixture(scope="module")
def clip_folder(tmp_path_factory):
    return save_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module", params=[*SIGLIPS, "clip", "open_clip"])
def embedder(request):
    if request.param == "open_clip":
        folder = request.getfixturevalue("open_clip_folder")
        return OpenClipEmbedder(OpenClip(model=f"local-dir:{folder}"), CPU)
    place = request.getfixturevalue("clip_folder") if request.param == "clip" else request.param
    return TransformersEmbedder(Pretrained(id=str(place)), CPU)


@pytest.mark.slow
def test_neither_batch_mates_nor_case_change_an_embedding(embedder):
    alone = embedder.embed_texts(["a nurse"])
    together = embedder.embed_texts(["A Nurse", "a very tired old nurse on a long night shift"])
    assert cosines(alone, together)[0, 0] == pytest.approx(1, abs=1e-5)
    assert cosines(alone, together)[0, 1] < 0.999


@pytest.mark.slow
def test_text_is_flagged_exactly_when_its_end_is_lost(embedder):
    for words in range(embedder.provenance["maxTokens"] - 3, embedder.provenance["maxTokens"] + 1):
        texts = [" ".join(["a"] * (words - 1) + [last]) for last in "ai"]
        first, second = embedder.embed_texts(texts)
        assert embedder.truncates(texts[0]) == torch.allclose(first, second, atol=1e-6), words
        assert embedder.truncates(texts[0]) == (len(set(map(embedder.tokens, texts))) == 1), words


@pytest.mark.slow
def test_images_and_texts_share_a_space_at_the_models_logit_scale(embedder):
    texts = embedder.embed_texts([f"a plain {colour} background" for colour in COLOURS])
    similarity = cosines(texts, embedder.embed_images(IMAGES))
    if embedder.provenance["id"] in SIGLIPS:
        assert similarity.argmax(0).tolist() == [0, 1, 2]
        assert 100 < embedder.logit_scale < 125
        assert len(embedder.provenance["revision"]) == 40
    else:
        assert similarity.shape == (3, 3)
        assert embedder.logit_scale == pytest.approx(1 / 0.07, rel=1e-3)  # CLIP's initial value


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_16_bits_and_pixels_on_the_device_give_much_the_same(clip_folder, open_clip_folder, device):
    pixels = [pil_to_tensor(image).to(device) for image in IMAGES]
    for kind, spec in (
        (TransformersEmbedder, Pretrained(id=str(clip_folder))),
        (OpenClipEmbedder, OpenClip(model=f"local-dir:{open_clip_folder}")),
    ):
        exact, rounded = kind(spec, CPU), kind(spec, torch.device(device), "bfloat16")
        assert rounded.logit_scale == pytest.approx(exact.logit_scale)
        for wanted, got in (
            (exact.embed_images(IMAGES), rounded.embed_images(IMAGES, pixels)),
            (exact.embed_texts(["a b"]), rounded.embed_texts(["a b"])),
        ):
            assert got.dtype == torch.float32
            assert cosines(wanted, got.cpu()).diagonal().min() > 0.999


def test_a_checkpoint_file_needs_the_gelu_that_it_was_trained_with(open_clip_folder):
    file = str(open_clip_folder / "open_clip_model.safetensors")
    by_file = OpenClipEmbedder(OpenClip(model="Tiny-quickgelu", pretrained=file), CPU)
    by_folder = OpenClipEmbedder(OpenClip(model=f"local-dir:{open_clip_folder}"), CPU)
    assert torch.equal(by_file.embed_images(IMAGES), by_folder.embed_images(IMAGES))
    with pytest.raises(InvalidInputError, match="use Tiny-quickgelu"):
        OpenClipEmbedder(OpenClip(model="Tiny", pretrained=file), CPU)


def test_pickled_weights_load_only_if_the_audit_allows_them(
    clip_folder, open_clip_folder, tmp_path
):
    def pickled(folder, old, new):
        copy = shutil.copytree(folder, tmp_path / new)
        torch.save(load_file(copy / old), copy / new)
        (copy / old).unlink()
        return copy

    clip = pickled(clip_folder, "model.safetensors", "pytorch_model.bin")
    other = pickled(open_clip_folder, "open_clip_model.safetensors", "open_clip_pytorch_model.bin")
    for kind, spec in (
        (TransformersEmbedder, Pretrained(id=str(clip))),
        (OpenClipEmbedder, OpenClip(model=f"local-dir:{other}")),
    ):
        with pytest.raises(InvalidInputError, match="allowPickle"):
            kind(spec, CPU)
        assert kind(spec, CPU, pickle=True).embed_texts(["a cat"]).isfinite().all()


@pytest.mark.parametrize(
    ("model", "pretrained", "message"),
    [
        ("ViT-B-32", "openai", "use ViT-B-32-quickgelu"),
        ("ViT-B-32", "opanai", "laion2b_s34b_b79k"),
        ("ViT-Z-1", "openai", "has no ViT-Z-1"),
    ],
)
def test_a_wrong_tag_is_refused_before_any_download(model, pretrained, message):
    with pytest.raises(InvalidInputError, match=message):
        OpenClipEmbedder(OpenClip(model=model, pretrained=pretrained), CPU)


def test_missing_weights_are_an_error(open_clip_folder, clip_folder, tmp_path):
    shutil.copy(open_clip_folder / "open_clip_config.json", tmp_path)
    with pytest.raises(InvalidInputError, match="weights"):
        OpenClipEmbedder(OpenClip(model=f"local-dir:{tmp_path}"), CPU)

    file = shutil.copytree(clip_folder, tmp_path / "clip") / "model.safetensors"
    save_file({k: v for k, v in load_file(file).items() if k != "text_projection.weight"}, file)
    with pytest.raises(InvalidInputError, match="lacks 1 weights, such as text_projection"):
        TransformersEmbedder(Pretrained(id=str(file.parent)), CPU)


@pytest.mark.slow
def test_a_plain_picture_of_one_thing_is_off_topic_for_another():
    embedder = TransformersEmbedder(Pretrained(id=SIGLIPS[0]), CPU)
    source = DiffusersSource(Diffusers(id="builtin:calibration-v1"), CPU)
    images = embedder.embed_images([p.image for p in source.draw([ImageRequest("a chef", 0, 0)])])
    prompts = ["a chef", "a car", "a bird", "a book", "a volcano"]
    unrelated = cosines(embedder.embed_texts(unrelated_prompts("a chef")), images)
    own = cosines(embedder.embed_texts(prompts), images)
    assert [
        p for p, row in zip(prompts, own, strict=True) if topic_z(row, unrelated) >= MIN_TOPIC_Z
    ] == ["a chef"]


def test_another_kind_of_model_is_refused():
    with pytest.raises(InvalidInputError, match="is a llama model"):
        TransformersEmbedder(Pretrained(id="HuggingFaceTB/SmolLM2-135M-Instruct"), CPU)
