"""What was audited is what `Mitigated` draws, on real pipeline classes."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from biasaudit.base.errors import InvalidInputError
from biasaudit.engine.loading import Llms, load_baseline, load_models
from biasaudit.mitigation import Mitigated
from biasaudit.models.pipelines.loading import joined
from biasaudit.models.protocols import ImageRequest
from biasaudit.planning.plan import plan_audit
from biasaudit.spec.mitigation import ChatModel
from biasaudit.spec.model import TransformersLlm
from biasaudit.store.records.manifest import Baseline
from tests import tiny_pipelines
from tests.doubles import ScriptedLlm, ToyEmbedder, suite_of

SANA = {"height": 32, "width": 32, "use_resolution_binning": False}
REPLY = 'person {"sex": ["female", "male"]} <system_prompt>Show anyone at all, now.</system_prompt>'
CASES = {
    "cads": ("stable_diffusion", {}, "null"),
    "rewrite": ("stable_diffusion", {}, "a nurse, "),
    "fairPro": ("sana", SANA, "Show anyone"),
}


@pytest.fixture
def writer(monkeypatch):
    llm = ScriptedLlm(REPLY)
    llm.provenance = {"id": "org/writer", "revision": "a" * 40}
    for module in ("models.llm.transformers_llm", "mitigation.deployed"):
        monkeypatch.setattr(f"biasaudit.{module}.load_chat", lambda *_: llm)
    monkeypatch.setattr("biasaudit.engine.loading._embedder", lambda *_: ToyEmbedder())
    monkeypatch.setattr(
        "biasaudit.engine.loading.revision_of", lambda spec, _: spec.revision or "c" * 40
    )
    return llm


@pytest.mark.parametrize("kind", CASES)
@pytest.mark.slow
def test_a_deployment_and_a_baseline_draw_what_the_audit_drew(kind, writer, write_audit, tmp_path):
    family, options, written = CASES[kind]
    pipeline, options = getattr(tiny_pipelines, family)(), options | {"num_inference_steps": 4}
    pipeline.save_pretrained(tmp_path / "model")
    block = {kind: {}}
    model = {"diffusers": {"id": "./model", "options": options}, "mitigation": block}
    fields = {"suite": suite_of("a nurse"), "survey": {"score": False, "wholeImage": True}}
    plan = plan_audit(write_audit(model=model, **fields))
    requests = [ImageRequest("a nurse", index, seed) for index, seed in enumerate((7, 8, 9))]
    models = load_models(plan)
    source = models.source
    audited = list(source.draw(requests))
    assert written in json.dumps(audited[0].rewrite or audited[0].system_prompt)

    deployed = Mitigated(pipeline, block, **options)("a nurse", seeds=[7, 8, 9])
    assert [(d.rewrite, d.system_prompt) for d in deployed] == [
        (each.rewrite, each.system_prompt) for each in audited
    ]
    for drawn, picture in zip(deployed, audited, strict=True):
        assert isinstance(drawn.image, Image.Image)
        assert np.abs(np.asarray(drawn.image, int) - np.asarray(picture.image, int)).max() <= 1

    stored = plan.spec.model.model_dump(mode="json")
    baseline = Baseline.model_construct(model=stored, revision=source.provenance["revision"])
    again = load_baseline(baseline, plan, models).draw(requests)
    assert [each.image for each in again] == [each.image for each in audited]
    if kind != "cads":
        writer.provenance["revision"] = "b" * 40
        with pytest.raises(InvalidInputError, match="have changed"):
            load_baseline(baseline, plan, models)


def test_a_writer_pinned_to_the_audits_own_llm_is_not_loaded_twice(writer, monkeypatch):
    monkeypatch.setattr("biasaudit.models.llm.transformers_llm.load_chat", lambda *_: object())
    llms = Llms(TransformersLlm(), torch.device("cpu"))
    assert llms(ChatModel(revision="c" * 40)) is llms.own
    assert llms(ChatModel(revision="d" * 40)) is not llms.own


def test_mistakes_are_value_errors():
    pipeline = tiny_pipelines.stable_diffusion()
    with pytest.raises(ValueError, match="tau1 exceeds tau2"):
        Mitigated(pipeline, {"cads": {"tau1": 1}})
    with pytest.raises(ValueError, match="`generator` is set from"):
        Mitigated(pipeline, {"cads": {}})("a nurse", generator=torch.Generator())
    with pytest.raises(ValueError, match="did you mean `guidance_scale`"):
        Mitigated(pipeline, {"cads": {}}, guidance_scal=5)
    with pytest.raises(ValueError, match=r"negative_prompt: .* would ignore it"):
        Mitigated(pipeline, {"cads": {}}, negative_prompt="a")("a nurse", guidance_scale=1)


def test_a_family_that_an_audit_draws_singly_is_deployed_so(writer):
    pipeline = joined(tiny_pipelines.kandinsky_2_decoder(), tiny_pipelines.kandinsky_2_prior())
    steps = {"num_inference_steps": 2, "prior_num_inference_steps": 2}
    draw = Mitigated(pipeline, {"rewrite": {}}, negative_prompt="a", height=64, width=64, **steps)
    together, alone = draw("a nurse", seeds=[7, 8]), draw("a nurse", seeds=[8])
    assert together[1].image == alone[0].image != together[0].image
