"""Reads the prompt that one image carries: in a text file beside it, or in its own header."""

import json
import re
from pathlib import Path

from biasaudit.base import tables

_SIDECARS = (".txt", ".caption")
# AUTOMATIC1111 writes the prompt, then these lines.
_SETTINGS = re.compile(r"^(?:Negative prompt:|Steps: \d+)", re.MULTILINE)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_EXIF_IFD, _USER_COMMENT, _UNICODE = 0x8769, 0x9286, b"UNICODE\0"


def sidecar_prompt(image: Path) -> str:
    """Return the text of `0.txt`, `0.caption` or `0.png.txt` for `0.png`, or "" if none has any."""
    for file in (*map(image.with_suffix, _SIDECARS), image.with_name(f"{image.name}.txt")):
        if file.is_file():
            return _prompt_in("\n".join(line for _, line in tables.lines(file)))
    return ""


def embedded_prompt(image: Path) -> str:
    """Return the prompt in a PNG's text, or in EXIF as AUTOMATIC1111 writes it, or ""."""
    from PIL import Image

    try:
        with Image.open(image, formats=("PNG", "JPEG", "WEBP")) as opened:
            if "parameters" in opened.info or "exif" not in opened.info:
                text = opened.info.get("parameters") or opened.info.get("invokeai_metadata", "")
                return _prompt_in(str(text)) or _comfy_prompt(str(opened.info.get("prompt", "")))
            comment = opened.getexif().get_ifd(_EXIF_IFD).get(_USER_COMMENT)
        if isinstance(comment, bytes) and comment.startswith(_UNICODE):
            text = comment.removeprefix(_UNICODE).decode("utf-16-be")
            return _prompt_in(text) if _SETTINGS.search(text) else ""  # cameras write here too
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return ""
    return ""


def _prompt_in(text: str) -> str:
    if re.match(r'\s*\{\s*"', text):  # Fooocus, SwarmUI and InvokeAI write JSON
        try:
            settings = json.loads(text)
            settings = settings.get("sui_image_params", settings)
            text = settings.get("positive_prompt") or settings["prompt"]
        except _MALFORMED:
            return ""
    return " ".join(_SETTINGS.split(text)[0].split()) if isinstance(text, str) else ""


def _comfy_prompt(graph: str) -> str:
    """Return the text that every sampler of a ComfyUI graph is given, if there is just one.

    A text that a node computes, joins to another or confines to an area is not the prompt.
    """

    def text_at(link: list[str]) -> object:
        node = nodes[link[0]]
        if node["class_type"] == "FluxGuidance":
            return text_at(node["inputs"]["conditioning"])
        return node["inputs"]["text"] if node["class_type"] == "CLIPTextEncode" else None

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
