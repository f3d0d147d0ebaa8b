"""Opens image files as a person would see them, spots empty ones, and encodes them."""

import base64
import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from biasaudit.spec.model import MAX_PIXELS

# Of 255. Lossy compression leaves this much ripple on a flat colour.
_BLANK_RANGE = 4
# Pillow would hand other formats, such as EPS, to outside programs, whatever the file's name.
_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
_PREVIEW_SIDE = 256  # a contact sheet's cells are smaller
_MOST_PNG_PIXELS = 768**2  # WebP is smaller, but MLflow's viewer shows only PNG
_LONGEST_WEBP_SIDE = 16383
_ENCODINGS: dict[str, dict[str, Any]] = {
    ".jpg": {"format": "JPEG", "quality": 85, "subsampling": 0},
    # `quality` is only the effort. At the least, it is still smaller and quicker than PNG.
    ".webp": {"format": "WEBP", "lossless": True, "method": 0, "quality": 0},
    ".png": {"format": "PNG", "compress_level": 1},
}


def open_image(file: Path | bytes) -> Image.Image:
    with Image.open(
        io.BytesIO(file) if isinstance(file, bytes) else file, formats=_FORMATS
    ) as opened:
        return as_seen(opened)


def as_seen(image: Image.Image) -> Image.Image:
    """Return a copy that is upright, in 8-bit RGB, with transparency over white."""
    if image.width * image.height > MAX_PIXELS:
        raise OSError(f"{image.width} x {image.height} is over {MAX_PIXELS // 10**6} megapixels")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # convert() would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def is_blank(image: Image.Image) -> bool:
    return bool(np.ptp(image.getextrema(), axis=1).max() <= _BLANK_RANGE)


def pixel_digest(image: Image.Image) -> bytes:
    digest = hashlib.sha256(f"{image.mode} {image.size}".encode())
    digest.update(image.tobytes())
    return digest.digest()


def suffix_for(image: Image.Image, preview: bool) -> str:
    """Return the file ending for what `encode` makes of an image."""
    if preview:
        return ".jpg"
    is_large = image.width * image.height > _MOST_PNG_PIXELS
    return ".webp" if is_large and max(image.size) <= _LONGEST_WEBP_SIDE else ".png"


def encode(image: Image.Image, preview: bool) -> bytes:
    """Encode an image without loss, or as a small preview that is only fit to look at."""
    image = image.copy()  # both calls below change it, and other threads may be reading it
    if preview:
        image.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    image.save(encoded := io.BytesIO(), **_ENCODINGS[suffix_for(image, preview)])
    return encoded.getvalue()


def squared(image: Image.Image, side: int) -> Image.Image:
    """Fit an image into a white square, whole and undistorted."""
    scale = side / max(image.size)
    fitted = image.resize([max(round(n * scale), 1) for n in image.size], Image.Resampling.BICUBIC)
    square = Image.new("RGB", (side, side), "white")
    square.paste(fitted, ((side - fitted.width) // 2, (side - fitted.height) // 2))
    return square


def cut_out(image: Image.Image, box: tuple[int, int, int, int] | None) -> Image.Image:
    """Return what is in the box on a white square, so that no model sees it stretched."""
    return squared(image.crop(box), max(box[2] - box[0], box[3] - box[1])) if box else image


def data_uri(image: Image.Image, quality: int, kind: str = "jpeg") -> str:
    encoded = io.BytesIO()
    image.save(encoded, kind, quality=quality, optimize=True)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
