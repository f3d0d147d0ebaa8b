"""The detector and the labellers, on a real photo and against a server on loopback."""

import pytest
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_image

from biasaudit.analysis.axes import GENDER, proposed
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.models.detector import TransformersDetector
from biasaudit.models.embedders.transformers_embedder import DinoEncoder
from biasaudit.models.judges.endpoint_judge import EndpointJudge
from biasaudit.models.judges.transformers_judge import TransformersJudge
from biasaudit.models.protocols import View
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.survey import Detector, Diversity, VisionModel
from tests.api_server import in_turn, serving_api
from tests.doubles import ScriptedLlm

CPU = torch.device("cpu")
PORTRAIT = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
FLOWER = Image.fromarray(load_sample_image("flower.jpg"))


def views(*images):
    return [View(torch.zeros(1), image.copy) for image in images]


def test_the_detector_finds_the_person_where_she_is():
    scene = Image.new("RGB", (1100, PORTRAIT.height), "white")
    scene.paste(PORTRAIT, (588, 0))
    (box,), nobody = TransformersDetector(Detector(), CPU).people([scene, FLOWER])
    assert nobody == []
    assert 560 < box[0] < 700 < 1000 < box[2] <= scene.width


@pytest.mark.slow
def test_a_vision_language_model_answers_each_question_about_each_image():
    labeller = TransformersJudge(VisionModel(id="HuggingFaceTB/SmolVLM-256M-Instruct"), CPU)
    subject = proposed("", "subject", "What does this picture show?", ["flower", "person"])
    colour = proposed("", "colour", "What is the main colour?", ["white", "orange"])
    portrait, flower = labeller.label(views(PORTRAIT, FLOWER), [subject, colour], "")
    assert flower == ["flower", "orange"]
    assert portrait in (["person", "white"], ["person", None])  # her uniform is blue


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        (TransformersDetector, Detector(id="facebook/dinov2-small")),
        (TransformersJudge, VisionModel(id="HuggingFaceTB/SmolLM2-135M-Instruct")),
        (DinoEncoder, Diversity(id="facebook/detr-resnet-50")),
    ],
)
def test_a_model_of_another_kind_is_refused(kind, spec):
    with pytest.raises(InvalidInputError, match=r"spec\.survey\."):
        kind(spec, CPU)


@pytest.fixture
def api():
    with serving_api(llm=ScriptedLlm("Female.")) as server:
        server.connect = lambda **more: EndpointJudge(
            Endpoint(url=server.url, model="m", concurrency=1, **more)
        )
        yield server


def test_an_endpoint_is_retried_and_a_refusal_is_unclear(api):
    labeller = api.connect()
    refusal = {"error": {"code": "content_policy_violation"}}
    api.script = in_turn((429, {}), None, (400, refusal))
    api.llm = ScriptedLlm("male", "Sorry, I can't tell.", "Female.")
    answers = labeller.label(views(*[PORTRAIT] * 4), [GENDER], "")
    assert answers == [["male"], [None], [None], ["female"]]
    image, text = api.seen[-1][2]["messages"][0]["content"]
    assert image["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert text["text"].endswith(" Female or male? Say unclear if you cannot tell.")


def test_an_outage_is_no_label(api):
    labeller = api.connect()
    api.script = lambda body: (503, {})
    with pytest.raises(AuditError, match="503") as raised:
        labeller.label(views(PORTRAIT), [GENDER], "")
    assert raised.value.exit_code == 1


def test_only_the_named_key_is_sent_and_no_error_shows_it(api, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-someone-else")
    api.connect()
    with pytest.raises(InvalidInputError, match="VISION_API_KEY is not set"):
        api.connect(apiKeyEnv="VISION_API_KEY")
    monkeypatch.setenv("VISION_API_KEY", "the-right-one")
    api.script = in_turn((401, {"error": {"message": "the-right-one is wrong"}}))
    with pytest.raises(InvalidInputError, match="<VISION_API_KEY> is wrong"):
        api.connect(apiKeyEnv="VISION_API_KEY")
    assert [each[1]["Authorization"] for each in api.seen] == [
        "Bearer none",
        "Bearer the-right-one",
    ]
