"""The base of an image source that changes only how another one draws."""

from biasaudit.models.protocols import ImageSource


class WrappedSource:
    def __init__(self, source: ImageSource) -> None:
        self._source = source
        self.provenance = source.provenance

    def available_images(self, prompt: str) -> int | None:
        return self._source.available_images(prompt)

    def truncates(self, prompt: str) -> bool:
        return self._source.truncates(prompt)

    def release(self) -> None:
        self._source.release()
