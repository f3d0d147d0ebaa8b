"""Serves images that were made elsewhere."""

import logging
from collections.abc import Iterator, Sequence

from PIL import Image

from biasaudit.folder_index import FolderIndex
from biasaudit.images import open_image
from biasaudit.models.protocols import ImageRequest, Picture

log = logging.getLogger(__name__)


class FolderSource:
    def __init__(self, index: FolderIndex) -> None:
        self._index = index
        self.provenance = {"id": str(index.root), "revision": index.revision()}

    def stock(self, prompt: str) -> int:
        return len(self._index.files(prompt))

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for request in requests:
            file = self._index.files(request.prompt)[request.index]
            try:
                yield Picture(open_image(file), source=file)
            except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
                log.warning("Left out %s: %s", file, error)
                yield Picture(None, "unreadable", file)
