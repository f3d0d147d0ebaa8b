"""Tells a grid of pictures by its seams: straight edges that cut it into equal parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from biasaudit.analysis.thresholds import SEAM, SEAM_CONTRAST

_LEAST_TILE = 32  # pixels
_MOST_TILES = 5  # along one side
_GUTTER = 0.015  # of the side: how far from its place a seam may lie
_STRIP = 1.9  # times as long as it is wide, which is more than 16:9


def _has_seam(pixels: NDArray[Any], place: float) -> bool:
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
