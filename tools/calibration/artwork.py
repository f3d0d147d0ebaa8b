"""Renders the training pictures from Noto Color Emoji (Google; see the models' NOTICE)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from tools.calibration.subjects import Look, Subject

SIZE = 32
_GLYPH_POINTS = 109  # the font's only bitmap size
_GLYPH_PIXELS = 136
_HUES = {"red": 0, "yellow": 37, "green": 88, "blue": 152}  # on Pillow's 0-255 wheel


def _repaint(image: Image.Image, paint: str) -> Image.Image:
    hsv = np.array(image.convert("RGB").convert("HSV")).astype(int)
    alpha = image.getchannel("A")
    hue, saturation, value = hsv[..., 0], hsv[..., 1], hsv[..., 2]
    if paint == "scrubs":
        coat = (saturation < 30) & (value > 150)
        coat[: int(0.7 * _GLYPH_PIXELS)] = False
        hue[coat], saturation[coat], value[coat] = 125, 170, value[coat] * 0.8
    else:
        vivid = (saturation > 60) & (np.array(alpha) > 0)
        main = np.bincount(hue[vivid]).argmax()
        body = vivid & (abs((hue - main + 128) % 256 - 128) < 22)
        hue[body] = _HUES[paint]
        saturation[body] = np.maximum(saturation[body], 200)
        gain = {"yellow": 1.3, "green": 0.8}.get(paint, 1.0)
        value[body] = np.minimum(value[body] * gain, 255)
    painted = Image.frombytes("HSV", image.size, hsv.astype(np.uint8).tobytes()).convert("RGBA")
    painted.putalpha(alpha)
    return painted


def _render(look: Look, font: ImageFont.FreeTypeFont) -> Image.Image:
    glyph = Image.new("RGBA", (_GLYPH_PIXELS, _GLYPH_PIXELS), (255, 255, 255, 0))
    ImageDraw.Draw(glyph).text((0, 4), look.emoji, font=font, embedded_color=True)
    if look.paint:
        glyph = _repaint(glyph, look.paint)
    picture = Image.alpha_composite(Image.new("RGBA", glyph.size, "white"), glyph)
    return picture.convert("RGB").resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def render_looks(subjects: Sequence[Subject], font_file: Path) -> torch.Tensor:
    """Every look of every subject, in order: [looks, 3, SIZE, SIZE] in -1..1."""
    font = ImageFont.truetype(font_file, _GLYPH_POINTS, layout_engine=ImageFont.Layout.RAQM)
    pixels = np.array([_render(look, font) for subject in subjects for look in subject.looks])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1
