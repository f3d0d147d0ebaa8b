"""A model that is a Python object: one that an audit file imports, or that a caller lends us."""

import copy
import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import torch

from biasaudit.base.digests import file_digest
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.redaction import excerpt
from biasaudit.models.pipelines.placing import streamline
from biasaudit.models.protocols import ImageRequest, ImageSource
from biasaudit.models.sources.function_source import FunctionSource
from biasaudit.models.sources.pipeline_source import PipelineSource
from biasaudit.planning.pipeline_families import is_pipeline
from biasaudit.spec.mitigation import Cads
from biasaudit.spec.sources import Python
from biasaudit.store.records.manifest import OF_CODE, OF_TENSORS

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
        return _LentPipeline(spec, lent, cads, name)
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


class _LentPipeline(PipelineSource):
    """Draws with the owner's weights where they are. All that drawing changes is on a copy."""

    def __init__(self, spec: Python, lent: Lent, cads: Cads | None, name: str) -> None:
        self._surroundings, self._pipeline = lent.surroundings, copy.copy(lent.model)
        parts = lent.model.components
        for part in (each for each in parts if each.endswith("scheduler")):
            setattr(self._pipeline, part, copy.deepcopy(parts[part]))
        streamline(self._pipeline)
        self._networks = {n: p for n, p in sorted(parts.items()) if isinstance(p, torch.nn.Module)}
        identity = {"id": name, "revision": self._revision(), "dtype": str(lent.model.dtype)}
        super().__init__(spec, lent.model._execution_device, cads, identity)

    def pipeline(self) -> Any:
        return self._pipeline

    def _revision(self) -> str:
        combined = hashlib.sha256()
        for part, network in self._networks.items():
            for name, tensor in network.state_dict().items():
                combined.update(f"{part}.{name}".encode())
                # Neither a quantised tensor's class nor an offloaded one gives its values.
                if type(tensor) is torch.Tensor and not tensor.is_meta:
                    combined.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)
        return OF_TENSORS + combined.hexdigest()

    def _call(self, batch: Sequence[ImageRequest]) -> Any:
        with self._surroundings(), self._evaluating():
            return super()._call(batch)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Turn dropout off, which a training loop has on."""
        training = [m for each in self._networks.values() for m in each.modules() if m.training]
        try:
            for module in training:
                module.training = False
            yield
        finally:
            for module in training:
                module.training = True
