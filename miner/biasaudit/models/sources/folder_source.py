"""Serves images that were made elsewhere."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasaudit.base.background import in_chunks
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture
from biasaudit.planning import archives
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.store.images import UNREADABLE, open_image

log = logging.getLogger(__name__)
_AT_ONCE = 64  # images, which are taken from a shard in its own order


class FolderSource(ImageSource):
    def __init__(self, index: FolderIndex) -> None:
        self.index = index
        self.provenance = {"id": str(index.root), "revision": index.revision}
        if index.left_out:
            self.provenance["leftOut"] = index.left_out

    def available_images(self, prompt: str) -> int:
        return len(self.index.files(prompt)) if prompt in self.index else 0

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        wanted = (str(self.index.files(each.prompt)[each.index]) for each in requests)
        for paths in in_chunks(wanted, _AT_ONCE):
            found = dict(zip(sorted(paths), archives.contents(sorted(paths)), strict=True))
            yield from (read_picture(found[path], path) for path in paths)


def read_picture(content: Path | bytes, source: str, seed: int | None = None) -> Picture:
    file = content if isinstance(content, Path) else None
    try:
        return Picture(open_image(content), None, file, source, seed)
    except UNREADABLE as error:
        log.warning("Left out %s: %s", source, error)
        return Picture(None, "unreadable", file, source, seed)
