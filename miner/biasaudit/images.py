"""Opens image files as a person would see them, and spots empty ones."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

# Of 255. Lossy compression leaves this much ripple on a flat colour.
_BLANK_RANGE = 4


def open_image(file: Path) -> Image.Image:
    """Upright, in 8-bit RGB, with transparency over white."""
    with Image.open(file) as opened:
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I;16"):  # convert() would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def is_blank(image: Image.Image) -> bool:
    pixels = np.asarray(image)
    return all(np.ptp(pixels[..., channel]) <= _BLANK_RANGE for channel in range(3))
