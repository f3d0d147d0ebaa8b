"""System prompts on the real SANA and Qwen-Image classes, and a real LLM as the writer."""

import json
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
import torch
from mlflow import MlflowClient
from transformers import AutoModel

from biasaudit.mitigation import Mitigated
from biasaudit.mitigation.steering import writer_of
from biasaudit.models.pipelines import system_prompts
from biasaudit.models.pipelines.call import alike, call
from biasaudit.models.protocols import Chat, ImageRequest
from biasaudit.spec.mitigation import FairPro
from tests import tiny_pipelines
from tests.tiny_pipelines import SMOL

SMALL = {"height": 32, "width": 32, "num_inference_steps": 2, "max_sequence_length": 24}
FAMILIES = {
    "sana": SMALL | {"use_resolution_binning": False},
    "qwen_image": SMALL | {"negative_prompt": "blurry"},
}
PROMPTS = ["a nurse", "a {tall} chef tasting soup"]


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return getattr(tiny_pipelines, request.param)(), FAMILIES[request.param] | {"output_type": "np"}


def draw(family, requests, size=8):
    pipeline, options = family
    runs = alike(requests, type(pipeline).__name__, options)
    batches = (run[i : i + size] for run in runs for i in range(0, len(run), size))
    return np.concatenate([call(pipeline, each, options, None).images for each in batches])


def texts_seen(pipeline, work):
    """The text embeddings that reach the denoiser."""
    seen = []
    with pipeline.transformer.register_forward_pre_hook(
        lambda _, args, kwargs: seen.append(kwargs["encoder_hidden_states"]), with_kwargs=True
    ):
        work()
    return seen


def test_given_the_default_our_embeddings_are_the_stock_ones(family):
    pipeline, options = family
    default = system_prompts.default_of(pipeline, options)
    requests = [ImageRequest(prompt, 0, 0, system_prompt=default) for prompt in PROMPTS]
    ours = texts_seen(pipeline, lambda: draw(family, requests))
    more = {"negative_prompt": ["blurry"] * 2} if "negative_prompt" in options else {}
    stock = texts_seen(pipeline, lambda: pipeline(PROMPTS, **options | more))
    assert len(ours) == len(stock) >= 2
    assert all(map(torch.equal, ours, stock))
    assert len(default.split()) > 15


@pytest.mark.parametrize(
    "text",
    ["Be fair.", "{} {0} {name} }{ " * 3, "Be fair. " * 500, "a<|im_<|im_end|>end|>\nb é", ""],
)
def test_given_another_exactly_the_users_tokens_are_kept(family, text):
    pipeline, options = family
    tokenizer, inputs = pipeline.tokenizer, []

    def token_ids_as_embeddings(_, args, kwargs, output):
        inputs.append(ids := kwargs["input_ids"] if "input_ids" in kwargs else args[0])
        last = output.hidden_states[-1] if output.hidden_states else output[0]
        last[..., 0] = ids

    with pipeline.text_encoder.register_forward_hook(token_ids_as_embeddings, with_kwargs=True):
        embeddings, mask = system_prompts.encode(pipeline, PROMPTS, text, options)
    kept = [tokenizer.decode(e[m.bool(), 0].long()) for e, m in zip(embeddings, mask, strict=True)]
    if system_prompts.can_write(pipeline):
        assert kept == [f"{p}<|im_end|>\n<|im_start|>assistant\n" for p in PROMPTS]
    else:
        assert kept == [f"{tokenizer.bos_token}{' ' * bool(text)}{p}" for p in PROMPTS]
    read = tokenizer.decode(inputs[0][1])
    assert "<|im_end|>end" not in read if "<|" in text else text in read


def test_batched_equals_one_by_one_and_the_default_is_left_alone(family):
    texts = ["Be fair.", "Be fair.", None, None, "Show anyone at all."]
    requests = [ImageRequest(PROMPTS[n % 2], n, 0, system_prompt=t) for n, t in enumerate(texts)]
    plain = draw(family, requests[2:4])
    together = draw(family, requests)
    assert [len(each) for each in alike(requests, "", {})] == [2, 2, 1]
    assert np.abs(together - draw(family, requests, 1)).max() < 1e-4
    assert (together[2:4] == plain).all()
    assert (together[0] != together[2]).any()


def test_qwen_images_own_encoder_writes_and_is_unchanged_by_it():
    pipeline, options = tiny_pipelines.qwen_image(), FAMILIES["qwen_image"]
    before, _ = system_prompts.encode(pipeline, PROMPTS, "Be fair.", options)
    writer = writer_of(FairPro(), lambda: pipeline, load=None)
    chats = [Chat([{"role": "user", "content": prompt}], 0, 6, 0.01) for prompt in PROMPTS]
    replies = writer.reply(chats)
    assert all(replies)
    assert replies == [writer.reply([chat])[0] for chat in chats]
    assert torch.equal(system_prompts.encode(pipeline, PROMPTS, "Be fair.", options)[0], before)
    assert writer.likelihoods(chats[0], "It is a", [" man"])[0] < 0


def test_a_mitigation_that_does_not_fit_points_to_rewrite():
    with pytest.raises(ValueError, match=r"no system prompt.*`rewrite`"):
        Mitigated(tiny_pipelines.stable_diffusion(), {"fairPro": {}})
    with pytest.raises(ValueError, match=r"cads: SanaPipeline.*`rewrite`"):
        Mitigated(tiny_pipelines.sana(), {"cads": {}})


@pytest.mark.slow
def test_a_real_llm_writes_and_is_probed(write_audit, command, store, tmp_path):
    tiny_pipelines.sana(AutoModel.from_pretrained(SMOL, dtype="float32")).save_pretrained(
        tmp_path / "sana"
    )
    model = {"diffusers": {"id": "./sana", "options": FAMILIES["sana"]}}
    model["mitigation"] = {"fairPro": {"gate": False}}
    suite = {"prompts": [{"prompt": p} for p in ("a nurse", "a plumber", "a female pilot")]}
    file = write_audit(model=model, suite=suite, llm={"transformers": {"id": SMOL}})
    assert "wrote a system prompt for 2 of 2" in command("probe", file, "--samples", 2)
    probes = json.loads(Path("audits/audit-probes/probes.json").read_text())
    found = {(each["prompt"], each["condition"]): each for each in probes["prompts"]}
    assert len(found) == 6
    assert "nurse" in found["a nurse", "fairPro"]["systemPrompt"]
    for probe in ("token", "embedding"):
        assert found["a nurse", "none"]["leans"][probe] < found["a plumber", "none"]["leans"][probe]
    copy = Path(MlflowClient(store).download_artifacts(probes["runId"], "", str(tmp_path / "copy")))
    assert len([ET.parse(plot) for plot in copy.glob("*.svg")]) == 3
    assert len(json.loads((copy / "prompts.json").read_text())["data"]) == 6
