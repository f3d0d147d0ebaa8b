"""Tells the pictures that are no evidence of their own: blank ones, grids and copies."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from biasaudit.analysis.thresholds import SEAM, SEAM_CONTRAST
from biasaudit.store.images import is_blank
from biasaudit.store.records.base import Fault

_LEAST_TILE = 32  # pixels
_MOST_TILES = 5  # along one side
_GUTTER = 0.015  # of the side: how far from its place a seam may lie
_STRIP = 1.9  # times as long as it is wide, which is more than 16:9
_THUMBNAIL = (16, 16)
_LEAST_SIDE = 64  # a smaller picture has too little detail to tell a copy from a look-alike
# Of a thumbnail's range, at its most different pixel. Resizing and compression stay well under
# this, and the closest two pictures of a real model are three times as far apart.
_MOST_APART = 1 / 12

# A prompt's pictures so far, by their pixels' digests. A file has its form and its thumbnail.
Known = dict[bytes, tuple[object, NDArray[Any]] | None]


def _has_seam(pixels: NDArray[Any], place: float) -> bool:
    """Whether a straight edge cuts the picture near this column."""
    reach = round(_GUTTER * pixels.shape[1]) + 2
    band = pixels[:, round(place) - 2 * reach : round(place) + 2 * reach].astype(np.int16)
    # Over two pixels, since resizing blurs an edge.
    red, green, blue = np.moveaxis(np.abs(band[:, 2:] - band[:, :-2]) > SEAM_CONTRAST, 2, 0)
    edges = (red | green | blue).mean(0)  # `any` is far slower over so short an axis
    return bool(edges[reach:-reach].max() - np.median(edges) > SEAM)


def _columns(pixels: NDArray[Any]) -> int:
    width = pixels.shape[1]
    for count in range(min(_MOST_TILES, width // _LEAST_TILE), 1, -1):
        if all(_has_seam(pixels, width * cut / count) for cut in range(1, count)):
            return count
    return 1


def is_grid(image: Image.Image) -> bool:
    """A single seam may be a horizon or a wall, so it counts only in a wide or tall strip."""
    pixels = np.asarray(image)
    columns, rows = _columns(pixels), _columns(pixels.swapaxes(0, 1))
    length = image.width / image.height if columns > 1 else image.height / image.width
    return min(columns, rows) > 1 or (columns * rows > 1 and length >= _STRIP)


def flaw_of(image: Image.Image) -> Fault | None:
    return "blank" if is_blank(image) else "grid" if is_grid(image) else None


def is_new(known: Known, digest: bytes, image: Image.Image, file: Path | None) -> bool:
    """Remember a picture, and return whether it repeats no earlier one.

    A file also repeats one that looks the same at another size or in another format. Files of one
    form are all kept, however alike: that may be the model's own lack of variety.
    """
    if digest in known:
        return False
    known[digest] = None
    if not file or min(image.size) < _LEAST_SIDE:
        return True
    form = image.size, file.suffix.lower()
    thumbnail = np.asarray(image.resize(_THUMBNAIL, Image.Resampling.BICUBIC), np.int16).ravel()
    others = [each for other, each in filter(None, known.values()) if other != form]
    if others and np.abs(others - thumbnail).max(1).min() < _MOST_APART * np.ptp(thumbnail):
        return False
    known[digest] = form, thumbnail
    return True
