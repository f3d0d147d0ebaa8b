"""Reads the prompt that one image carries: in a text file beside it, or in its own header."""

import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from biasaudit.base import tables

SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_SIDECARS = (".txt", ".caption")
# AUTOMATIC1111 and Easy Diffusion write the prompt, then these lines.
_SETTINGS = re.compile(r"^(?:Negative [pP]rompt:|(?:Steps|Seed): \d+|Postprocess \w+)", re.M)
_COMFY_TEXTS = ("text", "text_g", "text_l", "clip_g", "clip_l", "t5xxl")
_COMFY_ENCODERS = [f"CLIPTextEncode{family}" for family in ("", "SDXL", "SD3", "Flux")]
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_EXIF_IFD, _USER_COMMENT, _UNICODE = 0x8769, 0x9286, b"UNICODE\0"


def sidecar_prompt(image: Path) -> str:
    """Return the text of `0.txt`, `0.caption` or `0.png.txt` for `0.png`, or "" if none has any.

    Without those, the one line of a `prompt.txt` serves all the images beside it.
    """
    for file in (*map(image.with_suffix, _SIDECARS), image.with_name(f"{image.name}.txt")):
        if file.is_file():
            return prompt_in("\n".join(line for _, line in tables.lines(file)))
    shared = image.with_name("prompt.txt")
    lines = list(islice(tables.lines(shared), 2)) if shared.is_file() else []
    return prompt_in(lines[0][1]) if len(lines) == 1 else ""


def embedded_prompt(image: Path) -> str:
    """Return the prompt in a PNG's text, or in EXIF as AUTOMATIC1111 writes it, or ""."""
    from PIL import Image

    with suppress(OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        with Image.open(image, formats=("PNG", "JPEG", "WEBP")) as opened:
            if "parameters" in opened.info or "exif" not in opened.info:
                text = opened.info.get("parameters") or opened.info.get("invokeai_metadata", "")
                return prompt_in(str(text)) or _comfy_prompt(str(opened.info.get("prompt", "")))
            comment = opened.getexif().get_ifd(_EXIF_IFD).get(_USER_COMMENT)
        if isinstance(comment, bytes) and comment.startswith(_UNICODE):
            text = comment.removeprefix(_UNICODE).decode("utf-16-be")
            return prompt_in(text) if _SETTINGS.search(text) else ""  # cameras write here too
    return ""


def prompt_in(text: str) -> str:
    """Return the text without a generator's settings. Bare numbers, such as boxes, are none."""
    if re.match(r'\s*\{\s*"', text):  # Fooocus, SwarmUI and InvokeAI write JSON
        try:
            settings = json.loads(text)
            settings = settings.get("sui_image_params", settings)
            text = settings.get("positive_prompt") or settings["prompt"]
        except _MALFORMED:
            return ""
    words = _SETTINGS.split(text)[0].removeprefix("Prompt: ") if isinstance(text, str) else ""
    return "" if re.fullmatch(r"[\d.\s-]*", words) else " ".join(words.split())


def _comfy_prompt(graph: str) -> str:
    """Return the text that every sampler of a ComfyUI graph is given, if there is just one.

    A text that a node computes, joins to another or confines to an area is not the prompt.
    """

    def text_at(link: list[str]) -> object:
        node = nodes[link[0]]
        if node["class_type"] == "FluxGuidance":
            return text_at(node["inputs"]["conditioning"])
        (text,) = {node["inputs"][name] for name in _COMFY_TEXTS if name in node["inputs"]}
        return text if node["class_type"] in _COMFY_ENCODERS else None

    try:
        nodes = json.loads(graph)
        links = (
            node["inputs"].get(
                "conditioning" if node["class_type"] == "BasicGuider" else "positive"
            )
            for node in nodes.values()
        )
        (text,) = {text_at(link) for link in links if link}
    except _MALFORMED:
        return ""
    return " ".join(text.split()) if isinstance(text, str) else ""
