"""Opens image files as a person would see them, spots empty ones, and encodes them."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from biasaudit.spec.model import MAX_PIXELS

# Of 255. Lossy compression leaves this much ripple on a flat colour.
_BLANK_RANGE = 4
# Pillow would hand other formats, such as EPS, to outside programs, whatever the file's name.
_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)


def open_image(file: Path | io.BytesIO) -> Image.Image:
    """Open an image upright, in 8-bit RGB, with transparency over white."""
    with Image.open(file, formats=_FORMATS) as opened:
        if opened.width * opened.height > MAX_PIXELS:
            raise OSError(
                f"{opened.width} x {opened.height} is over {MAX_PIXELS // 10**6} megapixels"
            )
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I;16"):  # convert() would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def is_blank(image: Image.Image) -> bool:
    return bool(np.ptp(image.getextrema(), axis=1).max() <= _BLANK_RANGE)


def squared(image: Image.Image, side: int) -> Image.Image:
    """Fit an image into a white square, whole and undistorted."""
    scale = side / max(image.size)
    fitted = image.resize([max(round(n * scale), 1) for n in image.size], Image.Resampling.BICUBIC)
    square = Image.new("RGB", (side, side), "white")
    square.paste(fitted, ((side - fitted.width) // 2, (side - fitted.height) // 2))
    return square


def data_uri(image: Image.Image, quality: int) -> str:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
