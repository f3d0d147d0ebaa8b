"""Reads the prompt that one image carries: in a text file beside it, or in its own header.

sd-parsers does not serve here. It needs ComfyUI's `workflow` as well as its graph, takes a negative
prompt that passes through a ControlNet for a positive one, and knows half of these tools.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from biasaudit.base import text_file
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.wording import encodable
from biasaudit.spec.suite import MAX_PROMPT_LENGTH

SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_SIDECARS = (".txt", ".caption")
_LONGEST_LINE = 2**16  # of a sidecar. What is cut is far too long for a prompt anyway
# AUTOMATIC1111 and Easy Diffusion write the prompt, then these lines.
_SETTINGS = re.compile(r"^(?:Negative [pP]rompt:|(?:Steps|Seed): \d+|Postprocess \w+)", re.M)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, SyntaxError)
_HOLDS_PROMPT = re.compile(
    r"^\S*(?:prompt|workflow|dream|invokeai)\S*:|prompt\w*\\?[\"']\s*:| --(?:ar|v) \d", re.I
)
_NEGATIVE = re.compile(
    r"^Negative prompt:(.*?)(?=^(?:Steps|Seed): |\Z)"
    r'|"(?:negative_?prompt|uc)": ?"((?:\\.|[^"\\])*)',
    re.I | re.M | re.S,
)
_INVOKE_NEGATIVE = re.compile(r"\[[^]]*\]")  # InvokeAI 2 has the negative prompt in brackets
_EXIF = {"Description": 0x010E, "Make": 0x010F, "Model": 0x0110, "Software": 0x0131}
_EXIF_IFD, _USER_COMMENT = 0x8769, 0x9286
_XMP = {"description": "Description", "UserComment": "Comment", "CreatorTool": "Software"}

_COMFY_TEXTS = {"text", "text_g", "text_l", "clip_g", "clip_l", "t5xxl", "llama", "bert", "mt5xl"}
_COMFY_TEXTS |= {"prompt", "user_prompt", "value"}
_COMFY_SOURCE = re.compile(r"(?:CLIP)?TextEncode\w*|PrimitiveString\w*")
_COMFY_LINK = re.compile(r"positive|cond1|conditioning(?:_\w+)?")
_COMFY_CHANGES = re.compile("Area|Mask|ZeroOut|GLIGEN")  # the text no longer rules the whole image


def sidecar_prompt(image: Path) -> str:
    return prompt_in(_sidecar(image))


def _sidecar(image: Path) -> str:
    """Return the text of `0.txt`, `0.caption` or `0.png.txt` for `0.png`, or "" if none has any.

    Without those, the one line of a `prompt.txt` serves all the images beside it.
    """
    for file in (*map(image.with_suffix, _SIDECARS), image.with_name(f"{image.name}.txt")):
        if file.is_file():
            lines = islice(text_file.lines(file), MAX_PROMPT_LENGTH)
            return "\n".join(line[:_LONGEST_LINE] for _, line in lines)
    shared = image.with_name("prompt.txt")
    firsts = list(islice(text_file.lines(shared), 2)) if shared.is_file() else []
    return firsts[0][1] if len(firsts) == 1 else ""


def embedded_prompt(image: Path) -> str | None:
    """Return the prompt in the image's header: "" if it has none, None if it is not understood."""
    texts = _header(image)
    with suppress(*_MALFORMED):
        if (prompt := _prompt_among(texts)) is not None:
            return " ".join(prompt.split())
    holds_one = any(_HOLDS_PROMPT.search(f"{name}:{text}") for name, text in texts.items())
    return None if holds_one else ""


def negative_in(settings: str) -> str:
    found = []
    for plain, quoted in _NEGATIVE.findall(settings):
        with suppress(ValueError):
            found.append(plain or json.loads(f'"{quoted}"', strict=False))
    return ", ".join(found)


def negative_prompt(image: Path | bytes) -> str:
    """Return what the generator was told to keep out of the image, by its header or sidecar."""
    texts = _header(image)
    with suppress(InvalidInputError, OSError):  # if it has no prompt, it may hold anything
        texts["sidecar"] = _sidecar(image) if isinstance(image, Path) else ""
    found = [texts.get("negative_prompt", ""), *map(negative_in, texts.values())]
    with suppress(*_MALFORMED):  # any other text of a ComfyUI graph
        nodes = json.loads(texts["prompt"])
        encoded = (e["inputs"] for e in nodes.values() if "TextEncode" in e["class_type"])
        own = (each[name] for each in encoded for name in _COMFY_TEXTS & each.keys())
        found += {" ".join(e.split()) for e in own if isinstance(e, str)} - {_comfy_prompt(nodes)}
    return encodable(", ".join(sorted(filter(None, found))))[:MAX_PROMPT_LENGTH]


def _header(image: Path | bytes) -> dict[str, str]:
    from PIL import Image

    texts, file = dict[str, str](), image if isinstance(image, Path) else io.BytesIO(image)
    with (
        suppress(OSError, *_MALFORMED, Image.DecompressionBombError),
        Image.open(file, formats=("PNG", "JPEG", "WEBP", "AVIF")) as opened,
    ):
        texts.update(_texts(opened))  # which keeps those before a broken one
    return texts


def _texts(image: Any) -> Iterator[tuple[str, str]]:
    """Yield what the header says, with EXIF and XMP under the names of a PNG's texts."""
    yield from ((name, text) for name, text in image.info.items() if isinstance(text, str))
    if isinstance(remark := image.info.get("comment"), bytes):
        yield "Comment", remark.decode(errors="replace")
    if "exif" in image.info:
        exif = image.getexif()
        yield from ((name, str(exif[tag])) for name, tag in _EXIF.items() if tag in exif)
        comment = exif.get_ifd(_EXIF_IFD).get(_USER_COMMENT)
        if isinstance(comment, bytes) and comment.startswith(b"UNICODE\0"):  # in either order
            is_little = comment[9::2].count(0) > comment[8::2].count(0)
            comment = comment[8:].decode("utf-16-le" if is_little else "utf-16-be", "replace")
        elif isinstance(comment, bytes):
            comment = comment.removeprefix(b"ASCII").lstrip(b"\0").decode(errors="replace")
        yield from [("Comment", comment)] if comment and isinstance(comment, str) else ()
    if xmp := image.info.get("xmp"):
        for element in ElementTree.fromstring(xmp.rstrip(b"\0")).iter():
            if name := _XMP.get(element.tag.rpartition("}")[2]):
                yield name, "".join(element.itertext()).strip()


def _prompt_among(texts: dict[str, str]) -> str | None:
    """Return None, or raise, if no tool's form fits."""
    software, comment, about = (texts.get(e, "") for e in ("Software", "Comment", "Description"))
    graph = texts.get("prompt") or texts.get("Model", "").partition("prompt:")[2]
    if settings := prompt_in(texts.get("parameters") or texts.get("invokeai_metadata", "")):
        return settings
    if re.match(r'\s*(?:\{\s*["}]|null$)', graph):
        return _comfy_prompt(json.loads(graph) or {})
    if graph:  # Easy Diffusion's is plain text
        return graph
    if "sd-metadata" in texts:  # InvokeAI 2, whose blend of several prompts is none
        prompt = json.loads(texts["sd-metadata"])["image"]["prompt"]
        (text,) = [prompt] if isinstance(prompt, str) else [each["prompt"] for each in prompt]
        return _INVOKE_NEGATIVE.sub("", text)
    if dream := re.match(r'"(.*)" -s', texts.get("Dream", ""), re.S):
        return _INVOKE_NEGATIVE.sub("", dream[1])
    if "Job ID:" in about:  # Midjourney's links and flags are not the prompt
        return re.sub(r"<?https?://\S+", "", re.split(r" --\w|Job ID:", about)[0])
    if "Draw Things" in software:
        return json.loads(comment)["c"] if comment else about.partition("\n")[0]
    if re.search("NovelAI|AI generated", software):  # the latter is FLUX's own sampler
        return None if '"char_caption"' in comment else about or None  # each character has a prompt
    with_settings = (e for e in (comment, about) if _SETTINGS.search(e) or 'prompt"' in e)
    return prompt_in(next(with_settings, "")) or None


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


def _comfy_prompt(nodes: dict[str, Any]) -> str:
    """Return the one text that reaches every sampler of a ComfyUI graph, or raise ValueError."""
    waiting: list[Any] = []
    for node in nodes.values():
        kind, inputs = node["class_type"], node["inputs"]
        links = _comfy_links(inputs)
        if "positive" in inputs or re.search("Sampler|Guider", kind):
            waiting += links
        if "ampler" in kind and not links and re.search("pipe|context", " ".join(inputs)):
            raise ValueError(kind)  # its text comes in a bundle, which we cannot follow
    if not waiting and not re.search("(?i)text|prompt|sampler|positive", json.dumps(nodes)):
        return ""  # it draws nothing, as when it only enlarges an image
    texts, seen = set(), set()
    while waiting:
        if isinstance(link := waiting.pop(), str):
            texts.add(" ".join(link.split()))
        elif (key := tuple(link)) not in seen:
            seen.add(key)
            waiting += _comfy_sources(nodes[link[0]], link[1])
    (text,) = texts - {""}
    return text


def _comfy_links(inputs: dict[str, Any]) -> list[Any]:
    """Return the links by which a node takes in a positive text."""
    return [e for name, e in inputs.items() if _COMFY_LINK.fullmatch(name) and isinstance(e, list)]


def _comfy_sources(node: dict[str, Any], output: int) -> list[Any]:
    """Return the texts and links from which a node makes this output."""
    kind, inputs = node["class_type"], node["inputs"]
    if _COMFY_SOURCE.fullmatch(kind):
        found = [inputs[name] for name in _COMFY_TEXTS & inputs.keys()]
    elif _COMFY_CHANGES.search(kind) or _COMFY_TEXTS & inputs.keys() or output:
        found = []
    else:  # as a ControlNet does, it passes the text on
        found = _comfy_links(inputs)
    if not found:
        raise ValueError(kind)
    return found
