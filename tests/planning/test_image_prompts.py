"""The prompts that generators write into their images. None is one that is not understood."""

import json

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from biasaudit.planning.image_prompts import embedded_prompt, negative_prompt


def prompt_of(file, texts, **saved):
    info = PngInfo()
    for name, text in texts.items():
        info.add_itxt(name, text if isinstance(text, str) else json.dumps(text))
    Image.new("RGB", (4, 4)).save(file, pnginfo=info, **saved)
    return embedded_prompt(file)


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


COMFY = {
    "2": node("CLIPTextEncode", text="blurry", clip=["4", 1]),
    "3": node("KSampler", positive=["7", 0], negative=["2", 0]),
    "6": node("CLIPTextEncode", text="a\ncat", clip=["4", 1]),
    "7": node("FluxGuidance", conditioning=["6", 0]),
}
CAT, BLURRY = ["6", 0], ["2", 0]
CONTROL = node("ControlNetApplyAdvanced", positive=CAT, negative=BLURRY)


@pytest.mark.parametrize(
    ("changed", "prompt"),
    [
        ({}, "a cat"),
        ({"3": node("BasicGuider", conditioning=["7", 0])}, "a cat"),
        ({"8": COMFY["3"]}, "a cat"),
        ({"7": CONTROL}, "a cat"),
        ({"7": node("unCLIPConditioning", conditioning=CAT, clip_vision_output=["9", 0])}, "a cat"),
        ({"6": node("CLIPTextEncodeSDXL", text_g="a", text_l="a")}, "a"),
        ({"6": node("CLIPTextEncodeFlux", clip_l="", t5xxl="a")}, "a"),
        (
            {"6": node("CLIPTextEncode", text=["9", 0]), "9": node("PrimitiveString", value="a")},
            "a",
        ),
        ({"6": node("CLIPTextEncode", text=["9", 0]), "9": node("Wildcards", text="a")}, None),
        ({"6": node("CLIPTextEncodeSDXL", text_g="a", text_l="b")}, None),
        ({"7": CONTROL, "3": node("KSampler", positive=["7", 1])}, None),
        ({"8": node("KSampler", positive=BLURRY)}, None),
        ({"7": node("ConditioningCombine", conditioning_1=CAT, conditioning_2=BLURRY)}, None),
        ({"7": node("ConditioningSetArea", conditioning=CAT)}, None),
        ({"7": node("ConditioningZeroOut", conditioning=CAT)}, None),
        ({"7": node("FluxGuidance", conditioning=["7", 0])}, None),
        ({"7": 1}, None),
        ({"3": node("UltimateSDUpscale", positive=CAT)}, "a cat"),
        ({"8": node("ImpactKSamplerBasicPipe", basic_pipe=["9", 0])}, None),
    ],
)
def test_a_graph_gives_a_prompt_only_if_one_text_rules_the_image(changed, prompt, tmp_path):
    assert prompt_of(tmp_path / "0.png", {"prompt": COMFY | changed}) == prompt


def xmp(**fields):
    inner = "".join(f"<a:{k}><r:Alt><r:li>{v}</r:li></r:Alt></a:{k}>" for k, v in fields.items())
    return f'<x:xmpmeta xmlns:x="x" xmlns:a="a" xmlns:r="r">{inner}</x:xmpmeta>'


XMP = "XML:com.adobe.xmp"
MIDJOURNEY = "https://example.com/a.png a cat --ar 1:1 --v 6 Job ID: 1e2f"
BLEND = [{"prompt": "a cat", "weight": 0.5}, {"prompt": "a dog", "weight": 0.5}]


@pytest.mark.parametrize(
    ("texts", "prompt"),
    [
        ({"invokeai_metadata": {"positive_prompt": "a cat", "negative_prompt": "x"}}, "a cat"),
        ({"sd-metadata": {"image": {"prompt": [{"prompt": "a cat [blurry]"}]}}}, "a cat"),
        ({"sd-metadata": {"image": {"prompt": BLEND}}}, None),
        ({"Dream": '"a cat" -s 50 -S 1'}, "a cat"),
        ({"Software": "NovelAI", "Description": "a cat", "Comment": {"uc": "x"}}, "a cat"),
        ({"Software": "NovelAI", "Comment": {"prompt": "a", "v4": {"char_caption": "b"}}}, None),
        ({"Description": MIDJOURNEY}, "a cat"),
        ({XMP: xmp(CreatorTool="Draw Things", description="a cat&#xA;-x&#xA;Steps: 2")}, "a cat"),
        ({XMP: xmp(CreatorTool="Draw Things", UserComment='{"c": "a\\ncat"}')}, "a cat"),
        ({"prompt": "a cat", "negative_prompt": "x"}, "a cat"),
        ({"workflow": {"nodes": []}}, None),
        ({"prompt": {"1": node("ImageScale", image=["2", 0])}, "workflow": {}}, ""),
        ({"prompt": {}}, ""),
        ({"Description": "a cat --ar 1:1"}, None),
        ({"a new tool": {"user_prompt": "a cat"}}, None),
        ({"Description": "Our holiday", "Software": "An editor", XMP: "<broken"}, ""),
    ],
)
def test_other_tools(texts, prompt, tmp_path):
    assert prompt_of(tmp_path / "0.png", texts) == prompt


@pytest.mark.parametrize("name", ["0.webp", "0.jpg", "0.avif"])
@pytest.mark.parametrize(
    ("tags", "prompt"),
    [
        ({0x0110: f"prompt:{json.dumps(COMFY)}"}, "a cat"),
        ({0x010F: 'workflow:{"prompt": 1}'}, None),
        ({0x010E: MIDJOURNEY}, "a cat"),
        ({0x010E: "OLYMPUS DIGITAL CAMERA", 0x0110: "E-M5"}, ""),
    ],
)
def test_exif(name, tags, prompt, tmp_path):
    (exif := Image.Exif()).update(tags)
    assert prompt_of(tmp_path / name, {}, exif=exif.tobytes()) == prompt


@pytest.mark.parametrize(
    ("prefix", "encoding"), [(b"UNICODE\0", "utf-16-le"), (b"ASCII\0\0\0", "utf-8"), (b"", "utf-8")]
)
def test_a_comment_in_any_encoding(prefix, encoding, tmp_path):
    text = "a portrait of a cat\nNegative prompt: x\nSeed: 1"
    (exif := Image.Exif()).get_ifd(0x8769)[0x9286] = prefix + text.encode(encoding)
    assert prompt_of(tmp_path / "0.jpg", {}, exif=exif.tobytes()) == "a portrait of a cat"


@pytest.mark.parametrize(
    "texts",
    [
        {"parameters": "a cat\nNegative prompt:blurry\nSteps: 20, Seed: 1"},
        {"prompt": COMFY},
        {"prompt": "a cat", "negative_prompt": "blurry"},
        {"invokeai_metadata": {"positive_prompt": "a cat", "negative_prompt": "blurry"}},
        {"Software": "NovelAI", "Description": "a cat", "Comment": {"uc": "blurry"}},
    ],
)
def test_the_negative_prompt_is_kept_apart(texts, tmp_path):
    assert prompt_of(tmp_path / "0.png", texts) == "a cat"
    assert negative_prompt(tmp_path / "0.png").strip() == "blurry"


@pytest.mark.parametrize(
    ("texts", "negative"),
    [
        ({"parameters": {"prompt": "a cat", "negative_prompt": '男人, "x", y'}}, '男人, "x", y'),
        ({"prompt": COMFY | {"2": node("CLIPTextEncode", text="man \ud83d")}}, "man ?"),
    ],
)
def test_escapes_in_a_negative_prompt(texts, negative, tmp_path):
    prompt_of(tmp_path / "0.png", texts)
    assert negative_prompt(tmp_path / "0.png") == negative


def test_a_comment_of_numbers_is_no_text(tmp_path):
    (exif := Image.Exif()).get_ifd(0x8769)[0x9286] = 1, 2, 3, 4
    assert prompt_of(tmp_path / "0.png", {}, exif=exif.tobytes()) == ""
    assert negative_prompt(tmp_path / "0.png") == ""
