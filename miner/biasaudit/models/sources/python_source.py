"""A model that is a Python object: one that an audit file imports, or that a caller lends us."""

import base64
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from biasaudit.base.digests import file_digest
from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.random_state import borrowed_generators
from biasaudit.base.redaction import excerpt
from biasaudit.models.device import is_out_of_memory
from biasaudit.models.meter import count_images, spending
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture, Provenance
from biasaudit.planning.pipeline_families import FUNCTION, is_pipeline
from biasaudit.spec.mitigation import Cads
from biasaudit.spec.sources import Python
from biasaudit.store.images import UNREADABLE, as_seen, open_image
from biasaudit.store.records.manifest import OF_CODE

_IMPORTED: dict[Path, str] = {}  # the hash of each module's file, when it was last run


@dataclass(frozen=True)
class Lent:
    """A caller's model. It draws inside `surroundings`, such as the caller's mixed precision."""

    model: Any
    surroundings: Callable[[], AbstractContextManager[Any]] = nullcontext


def python_source(spec: Python, lent: Lent | None, cads: Cads | None) -> ImageSource:
    if spec.function:
        (model, code), name, field = _imported(spec), spec.function, spec.id_field
        lent = Lent(model)
    else:
        code, name, field = "unknown", "a model in memory", "The model"
    assert lent
    if is_pipeline(lent.model):
        from biasaudit.models.sources.diffusers_source import LentPipeline

        return LentPipeline(spec, lent.model, lent.surroundings, cads, name)
    _require_signature(lent.model, spec, field)

    def draw(prompt: str, seed: int) -> Any:
        with lent.surroundings():
            return lent.model(prompt, seed, **spec.options)

    provenance = {"id": name, "revision": OF_CODE + code, "options": spec.options}
    return FunctionSource(draw, field, provenance)


def _imported(spec: Python) -> tuple[Any, str]:
    """Import the function. Also return a hash of its module's file."""
    name, _, attribute = str(spec.function).partition(":")
    folder, top = Path(str(spec.path)), name.partition(".")[0]
    sys.path.insert(0, str(folder))
    try:
        importlib.invalidate_caches()
        module = importlib.import_module(name)
        file = Path(getattr(module, "__file__", None) or "")
        code = file_digest(file).hex() if file.is_file() else "unknown"
        if _IMPORTED.setdefault(file, code) != code:  # it was edited while this process ran
            module, _IMPORTED[file] = importlib.reload(module), code
        function = reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:  # it is the user's code
        raise InvalidInputError(
            f"{spec.id_field}: cannot import {spec.function} from {folder} or the installed "
            f"packages: {type(error).__name__}: {excerpt(str(error), 400)}"
        ) from error
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:  # for what it imports later, where it hides nothing
            sys.path.append(str(folder))
    beside = [
        each for each in (folder / top / "__init__.py", folder / f"{top}.py") if each.exists()
    ]
    imported = Path(getattr(sys.modules[top], "__file__", None) or "")
    if beside and imported.resolve() != beside[0].resolve():
        raise InvalidInputError(
            f"{spec.id_field}: another module named {top} is already imported; rename the one in "
            f"{folder}"
        )
    return function, code


def _require_signature(function: Any, spec: Python, field: str) -> None:
    try:
        inspect.signature(function).bind("prompt", 0, **spec.options)
    except TypeError as error:
        options = "".join(f", {name}=..." for name in spec.options)
        raise InvalidInputError(
            f"{field} must be a diffusers pipeline, or a function that can be called as "
            f"draw(prompt, seed{options}): {excerpt(str(error), 200)}"
        ) from error
    except ValueError:  # one that is written in C may have no signature
        return


class FunctionSource(ImageSource):
    """Draws with a function of a prompt and a seed. `field` is what messages call it."""

    def __init__(self, function: Callable[[str, int], Any], field: str, about: Provenance) -> None:
        self._function, self._field = function, field
        self.provenance = about | {"pipeline": FUNCTION}

    def release(self) -> None:
        if hasattr(self._function, "release"):  # a pyfunc's process
            self._function.release()

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for request in requests:
            # NumPy's own generator takes no more, and PyTorch's on the CPU reads no more.
            seed = request.seed % 2**32
            image = self._draw(request.text, seed)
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
