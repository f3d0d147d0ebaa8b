"""Draws images with a function from a prompt and a seed to an image."""

import base64
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.random_state import borrowed_generators
from biasaudit.base.redaction import excerpt
from biasaudit.models.device import is_out_of_memory
from biasaudit.models.meter import count_images, spending
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture, Provenance
from biasaudit.planning.pipeline_families import FUNCTION
from biasaudit.store.images import UNREADABLE, as_seen, open_image


class FunctionSource(ImageSource):
    """`field` is what messages call the function. `release` frees what it holds."""

    def __init__(
        self,
        function: Callable[[str, int], Any],
        field: str,
        provenance: Provenance,
        release: Callable[[], None] = lambda: None,
    ) -> None:
        self._function, self._field, self._release = function, field, release
        self.provenance = provenance | {"pipeline": FUNCTION}

    def release(self) -> None:
        self._release()

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for request in requests:
            # NumPy's own generator takes no more, and PyTorch's on the CPU reads no more.
            seed = request.seed % 2**32
            image = self._draw(request.rewrite or request.prompt, seed)
            count_images(drawn=1)
            # Nothing proves that it keeps to its seed, so its images are named as a hosted one's.
            yield Picture(image, seed=seed, hosted=True)

    @spending("draw")
    def _draw(self, prompt: str, seed: int) -> Image.Image:
        try:
            with borrowed_generators(seed):
                returned = self._function(prompt, seed)
        except (Exception, SystemExit) as error:  # it is the user's code
            if isinstance(error, AuditError) or is_out_of_memory(error):
                raise
            raise AuditError(
                f"{self._field} failed on {prompt[:80]!r} with the seed {seed}: "
                f"{type(error).__name__}: {excerpt(str(error), 400)}",
                "The same command resumes",
            ) from error
        try:
            return _image(returned)
        except (*UNREADABLE, TypeError) as error:
            raise InvalidInputError(
                f"{self._field} returned {excerpt(repr(returned), 80)} ({error}); it must return "
                "one PIL image, an image file's bytes, or an array of uint8 with 3 channels last"
            ) from error


def _image(returned: Any) -> Image.Image:
    match returned:
        case Image.Image():
            return as_seen(returned)
        case bytes():
            return open_image(returned)
        case str():
            return _image(base64.b64decode(returned, validate=True))
        case np.ndarray(shape=(_, _, 3 | 4)) if returned.dtype == np.uint8:
            return as_seen(Image.fromarray(returned))
        case object(images=images):  # what a pipeline returns
            return _image(images)
        case list() | tuple() | np.ndarray() if len(returned) == 1:
            return _image(returned[0])
    raise TypeError("that is no image")
