"""Lays captions and grids of pictures out in strips, one under another."""

import math
import textwrap
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

_WIDTH, _GAP, _LINE = 996, 6, 28
_CHARACTERS_PER_LINE = 88


def cell_side(columns: int) -> int:
    return (_WIDTH - _GAP) // columns - _GAP


def text_strip(text: str, colour: str = "#111") -> Image.Image:
    lines = textwrap.wrap(text, _CHARACTERS_PER_LINE, max_lines=3, placeholder=" ...")
    strip = Image.new("RGB", (_WIDTH, _LINE * len(lines) + _GAP), "white")
    draw, font = ImageDraw.Draw(strip), ImageFont.load_default(21)
    for row, line in enumerate(lines):
        draw.text((_GAP, _GAP + row * _LINE), line, colour, font)
    return strip


def grid_strip(cells: Sequence[Image.Image], columns: int) -> Image.Image:
    pitch = cell_side(columns) + _GAP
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
    return sheet
