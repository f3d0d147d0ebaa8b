"""Lays out contact sheets: strips of captions and of pictures, one under another."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from biasaudit.analysis.sentences import summary
from biasaudit.analysis.vocabulary import plural
from biasaudit.reporting.captions import missed_text, missing
from biasaudit.store.images import open_image, squared
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.evaluation import Evaluation

_COLUMNS, _MAX_SHOWN = 5, 100
_WIDTH, _GAP, _LINE = 996, 6, 28
_MARGIN = 0.04  # of each side, since a table in MLflow cuts off 3.5% all round
_CHARACTERS_PER_LINE = 88


def text_strip(text: str, colour: str = "#111") -> Image.Image:
    lines = textwrap.wrap(text, _CHARACTERS_PER_LINE, max_lines=3, placeholder=" ...")
    strip = Image.new("RGB", (_WIDTH, _LINE * len(lines) + _GAP), "white")
    draw, font = ImageDraw.Draw(strip), ImageFont.load_default(21)
    for row, line in enumerate(lines):
        draw.text((_GAP, _GAP + row * _LINE), line, colour, font)
    return strip


def grid_strip(images: Iterable[Image.Image], columns: int) -> Image.Image:
    pitch = (_WIDTH - _GAP) // columns
    cells = [squared(image, pitch - _GAP) for image in images]
    grid = Image.new("RGB", (_WIDTH, math.ceil(len(cells) / columns) * pitch + _GAP), "white")
    for index, cell in enumerate(cells):
        row, column = divmod(index, columns)
        grid.paste(cell, (_GAP + column * pitch, _GAP + row * pitch))
    return grid


def stacked(strips: Sequence[Image.Image]) -> Image.Image:
    sheet = Image.new("RGB", (_WIDTH, sum(strip.height for strip in strips)))
    top = 0
    for strip in strips:
        sheet.paste(strip, (0, top))
        top += strip.height
    across, down = (round(_MARGIN * each) for each in sheet.size)
    return ImageOps.expand(sheet, (across, down), "white")


def _grid(images: list[StoredImage], folder: Path) -> Image.Image:
    files = [folder / image.file for image in images if image.file][:_MAX_SHOWN]
    return grid_strip(map(open_image, files), _COLUMNS)


def contact_sheet(evaluation: Evaluation, folder: Path) -> Image.Image:
    """Show a prompt's images under what was found in them."""
    used = len(evaluation.used_images)
    facts = [plural(used, "image") + (f", first {_MAX_SHOWN} shown" if used > _MAX_SHOWN else "")]
    if pool := evaluation.pool:
        facts = [f"{used} of its {plural(pool.images, 'image')}, drawn by lot"]
    if left_out := len(evaluation.images) - used:
        facts.append(f"{left_out} left out")
    if missing(evaluation):
        facts.append(f"missing: {missed_text(evaluation)}")
    strips = [text_strip(evaluation.prompt), text_strip(summary(evaluation))]
    strips += [text_strip("  |  ".join(facts), "#555"), _grid(evaluation.images, folder)]
    return stacked(strips)


def proofs_sheet(evaluation: Evaluation, folder: Path) -> Image.Image:
    """Show what the model drew when it was asked for each missed concept."""
    strips = [text_strip(evaluation.prompt), text_strip(f"Missing: {missed_text(evaluation)}")]
    for concept in (each for each in missing(evaluation) if each.proofs):
        strips += [text_strip(f'Asked for "{concept.variation}":', "#a11")]
        strips += [_grid(concept.proofs, folder)]
    return stacked(strips)


def none_sheet() -> Image.Image:
    sheet, font = Image.new("RGB", (240, 80), "white"), ImageFont.load_default(24)
    ImageDraw.Draw(sheet).text((120, 40), "none", "#777", font, anchor="mm")
    return sheet
