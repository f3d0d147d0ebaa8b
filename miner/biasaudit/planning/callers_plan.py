"""Plans the audit that a call from Python asks for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning import builtin
from biasaudit.planning.audit_file import (
    Place,
    default_name,
    document_in,
    document_of,
    parse_audit,
    place_of,
    plain_name,
    validated,
)
from biasaudit.planning.pipeline_families import is_pipeline
from biasaudit.planning.plan import Plan, plan_of
from biasaudit.spec.model import SOURCES, Model


def plan_for(spec: str | os.PathLike[str] | Mapping[str, Any], model: Any) -> Plan:
    if isinstance(spec, Mapping):
        document, place, origin, name = _document(spec), Place(Path.cwd()), "The spec", ""
    elif isinstance(spec, str | os.PathLike):
        file = Path(spec)
        document, place, origin, name = document_in(file), place_of(file), str(file), file.stem
    else:
        raise InvalidInputError(
            f"The spec is a {type(spec).__name__}; pass an audit file's path or a mapping, and "
            "then the model"
        )
    fields = document.get("spec") if isinstance(document, dict) else None
    if model is not None and isinstance(fields, dict):
        fields["model"] = _with_model(fields.get("model", {}), model)
    return plan_of(parse_audit(document, place, origin, name), place, model)


def _document(spec: Mapping[str, Any]) -> Any:
    """Copy the mapping, with its paths, tuples and dates as a file would have them."""
    try:
        fields = to_jsonable_python(_with_absolute_paths(spec), fallback=_plain)
    except (PydanticSerializationError, ValueError) as error:
        raise InvalidInputError(f"The spec is not a valid audit: {error}") from error
    document = fields if "apiVersion" in fields else document_of(fields.get("spec", fields))
    for section, key in (("model", "version"), ("compare", "baseline")):
        match document:
            case {"spec": {**sections}} if isinstance(inner := sections.get(section), dict):
                if type(inner.get(key)) is int:  # such as an epoch
                    inner[key] = str(inner[key])
    return document


def _with_absolute_paths(value: Any) -> Any:
    """As text, Path("./old") would be `old`, which could pass for a version or a Hub id."""
    if isinstance(value, Mapping):
        return {key: _with_absolute_paths(each) for key, each in value.items()}
    return Path(value).expanduser().absolute() if isinstance(value, os.PathLike) else value


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's, PyTorch's or pandas'
        return value.tolist()
    raise ValueError(f"it holds a {type(value).__name__}; pass a model as `model`")


def _with_model(block: Any, model: Any) -> Any:
    """Put a model in memory in place of the block's source. A pipeline keeps that one's options."""
    if isinstance(model, str | os.PathLike) or not callable(model):
        raise InvalidInputError(
            f"`model` is a {type(model).__name__}; pass a diffusers pipeline or a function "
            "draw(prompt, seed). An id or a path goes in the spec, as model.diffusers.id"
        )
    if not isinstance(block, dict):
        return block
    settings: dict[str, Any] = {}
    origin = str(getattr(model, "name_or_path" if is_pipeline(model) else "__name__", None) or "")
    name = plain_name(Path(origin).name or type(model).__name__)
    if block.keys() & SOURCES.keys():
        named = validated(Model, block, "The spec is not a valid audit")
        name = default_name(named) if named.source else name
        if named.diffusers and named.diffusers.loras:
            raise InvalidInputError(
                "spec.model.diffusers.loras: a model in memory is audited as it is; load them "
                "into it, and remove them here"
            )
        if named.drawing and (is_pipeline(model) or named.python):
            settings = named.drawing.model_dump(include={"options", "batch_size"})
    if builtin.holds(origin):
        settings["options"] = builtin.PIPELINE_OPTIONS | settings.get("options", {})
    others = {key: value for key, value in block.items() if key not in SOURCES}
    return {"name": name} | others | {"python": settings}
