"""Serves the images of a finished audit again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture
from biasaudit.models.sources.folder_source import read_picture
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.evaluation import Evaluation, examples_of


def stored_name(audit: FinishedAudit, image: StoredImage) -> str:
    return f"runs:/{audit.result.run_id}/{image.file or ''}"


class StoredSource(ImageSource):
    """Serves stored images. A prompt may have some in several stages, so `serve` says which."""

    def __init__(self, audit: FinishedAudit) -> None:
        self._audit = audit
        self._images: dict[str, list[StoredImage]] = {}
        self.provenance = audit.manifest.provenance["models"]["model"]

    def serve(self, evaluations: Sequence[Evaluation]) -> None:
        self._images = examples_of(evaluations)
        self._images |= {each.prompt: each.images for each in evaluations}

    def available_images(self, prompt: str) -> int:
        return len(self._images.get(prompt, []))

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for request in requests:
            stored = self._images[request.prompt][request.index]
            source = stored_name(self._audit, stored)
            if stored.file:
                picture = read_picture(self._audit.file(stored.file), source, stored.seed)
            else:
                picture = Picture(None, stored.fault, source=source, seed=stored.seed)
            yield replace(
                picture,
                rewrite=stored.rewrite,
                system_prompt=stored.system_prompt,
                revised_prompt=stored.revised_prompt,
            )
