"""Tells whether a picture repeats an earlier one of its prompt, and so is no new evidence."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_THUMBNAIL = (16, 16)
_LEAST_SIDE = 64  # a smaller picture has too little detail to tell a copy from a look-alike
# Of a thumbnail's range, at its most different pixel. Resizing and compression stay well under
# this, and the closest two pictures of a real model are three times as far apart.
_MOST_APART = 1 / 12


@dataclass
class Seen:
    """A prompt's pictures so far.

    A file also repeats one that looks the same at another size or in another format. Files of one
    form are all kept, however alike: that may be the model's own lack of variety.
    """

    _digests: set[bytes] = field(default_factory=set)
    _thumbnails: dict[tuple[tuple[int, int], str], list[NDArray[Any]]] = field(default_factory=dict)

    def copy(self) -> Self:
        thumbnails = {form: [*each] for form, each in self._thumbnails.items()}
        return type(self)(set(self._digests), thumbnails)

    def add(self, digest: bytes, image: Image.Image, file: Path | None) -> bool:
        """Remember a picture by its pixels' digest, and return whether it is new."""
        if digest in self._digests:
            return False
        self._digests.add(digest)
        if not file or min(image.size) < _LEAST_SIDE:
            return True
        form = image.size, file.suffix.lower()
        thumbnail = np.asarray(image.resize(_THUMBNAIL, Image.Resampling.BICUBIC), np.int16).ravel()
        others = [t for other, each in self._thumbnails.items() if other != form for t in each]
        if others and np.abs(others - thumbnail).max(1).min() < _MOST_APART * np.ptp(thumbnail):
            return False
        self._thumbnails.setdefault(form, []).append(thumbnail)
        return True
