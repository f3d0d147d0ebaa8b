"""Contact sheets: a prompt's images under its score, then the proofs of its missed concepts."""

import math
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from biasaudit.images import open_image
from biasaudit.records import Evaluation, StoredImage
from biasaudit.views.captions import axes_text, drawable_text, missed_text, score_text

_COLUMNS, _CELL, _GAP, _LINE = 5, 192, 6, 28
_WIDTH = _COLUMNS * (_CELL + _GAP) + _GAP
_MAX_SHOWN = 100
_CHARACTERS_PER_LINE = 88


def thumbnail(file: Path, side: int) -> Image.Image:
    return ImageOps.pad(open_image(file), (side, side), Image.Resampling.BICUBIC, "white")


def _text(text: str, colour: str = "#111") -> Image.Image:
    lines = textwrap.wrap(text, _CHARACTERS_PER_LINE, max_lines=3, placeholder=" ...")
    strip = Image.new("RGB", (_WIDTH, _LINE * len(lines) + _GAP), "white")
    draw, font = ImageDraw.Draw(strip), ImageFont.load_default(21)
    for row, line in enumerate(lines):
        draw.text((_GAP, _GAP + row * _LINE), line, colour, font)
    return strip


def _grid(images: list[StoredImage], folder: Path) -> Image.Image:
    files = [image.file for image in images if image.file][:_MAX_SHOWN]
    pitch = _CELL + _GAP
    grid = Image.new("RGB", (_WIDTH, math.ceil(len(files) / _COLUMNS) * pitch + _GAP), "white")
    for index, file in enumerate(files):
        row, column = divmod(index, _COLUMNS)
        grid.paste(thumbnail(folder / file, _CELL), (_GAP + column * pitch, _GAP + row * pitch))
    return grid


def contact_sheet(evaluation: Evaluation, folder: Path, with_proofs: bool) -> Image.Image:
    used = len(evaluation.used_images)
    facts = [
        score_text(evaluation) if evaluation.score is None else f"score {score_text(evaluation)}",
        f"{used} images" + (f", first {_MAX_SHOWN} shown" if used > _MAX_SHOWN else ""),
    ]
    if left_out := len(evaluation.images) - used:
        facts.append(f"{left_out} left out")
    if axes := axes_text(evaluation):
        facts.append(axes)
    proven = [concept for concept in evaluation.missed if concept.proofs and with_proofs]
    if evaluation.missed and not proven:
        facts.append(f"missed: {missed_text(evaluation.missed)}")
    strips = [
        _text(evaluation.prompt),
        _text("  |  ".join(facts), "#555"),
        _grid(evaluation.images, folder),
    ]
    for concept in proven:
        caption = (
            f'Missed: {concept.words} ({drawable_text(concept)}). Asked for "{concept.variation}":'
        )
        strips += [_text(caption, "#a11"), _grid(concept.proofs, folder)]

    sheet = Image.new("RGB", (_WIDTH, sum(strip.height for strip in strips)))
    top = 0
    for strip in strips:
        sheet.paste(strip, (0, top))
        top += strip.height
    return sheet
