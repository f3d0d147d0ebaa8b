"""Turns pydantic's errors into lines that name the field and the remedy."""

import difflib
import reprlib
from collections.abc import Sequence
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from biasaudit.spec.audit import BiasAudit
from biasaudit.spec.section import Section

_MAX_ERRORS = 20
_NAME_REMEDY = "use lower-case letters, digits, '-' and '.', with a letter or digit at each end"
_PATTERN_REMEDIES = {
    "mlflow.uri": "write models:/NAME/VERSION, models:/NAME@ALIAS or runs:/RUN_ID/PATH",
    "python.function": "write package.module:name, and give its folder as `path`",
    "model.name": "MLflow's registry takes no '/', ':' or leading space; leave them out",
    "volumes.path": "name a relative folder or one in /data or /mnt, with no '..' or final '/'",
    "secrets.key": "use letters, digits, '-', '_' and '.'",
    "secrets.env": "write, in capitals, one word and _TOKEN, or any words and _API_KEY",
    "custom.name": "use lower-case letters, digits and spaces, and start with a letter",
    "custom.caption": "put {} where the class goes",
    "endpoint.url": "write an http:// or https:// address with no password or query, other than "
    "Azure's ?api-version=",
    "endpoint.apiKeyEnv": "name a variable in capitals that ends in _API_KEY",
    "job.gpuResource": "write a name such as nvidia.com/gpu",
}


def section_in(annotation: Any) -> type[Section] | None:
    """The section that a field holds, alone, optionally or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def _fields_at(location: Sequence[str | int]) -> list[str]:
    section: type[Section] | None = BiasAudit
    for step in location:
        if section and isinstance(step, str):
            field = next(f for f in section.model_fields.values() if f.alias == step)
            section = section_in(field.annotation)
    return [str(field.alias) for field in section.model_fields.values()] if section else []


def _remedy(error: ErrorDetails) -> str:
    location, given = error["loc"], error["input"]
    found = "nothing" if given is None else reprlib.repr(given)
    match error["type"]:
        case "extra_forbidden":
            fields = _fields_at(location[:-1])
            if close := difflib.get_close_matches(str(location[-1]), fields, 1):
                return f"unknown field; did you mean `{close[0]}`?"
            return f"unknown field; remove it (fields here: {', '.join(fields) or 'none'})"
        case "missing":
            return "required; add it"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type":
            fields = _fields_at(location)
            shape = f"{{{fields[0]}: ...}}" if fields else "{}"
            return f"found {found}; write a mapping, such as {shape}"
        case "string_type" if given is not None and not isinstance(given, list):
            return f"YAML reads this as {found}, not as text; put it in quotes"
        case "float_type" if isinstance(given, str):
            return f"found the text {found}; write a number such as 0.8, without quotes or a unit"
        case "int_type" | "bool_type" if isinstance(given, str):
            return f"found the text {found}; {error['msg'].removeprefix('Input ')}, without quotes"
        case kind if kind.startswith("date_"):
            return f"found {reprlib.repr(str(given))}; write a day as 2027-06-30"
        case "string_pattern_mismatch":
            field = ".".join([step for step in location if isinstance(step, str)][-2:])
            if field.startswith("endpoint."):  # it may be the key itself
                return _PATTERN_REMEDIES[field]
            return f"found {found}; {_PATTERN_REMEDIES.get(field, _NAME_REMEDY)}"
    advice = error["msg"][0].lower() + error["msg"][1:]
    return f"found {found}; {advice}".replace("input sh", "it sh")


def problems(error: ValidationError, *within: str) -> list[str]:
    """Describe each error. `within` is the path from the top of the file to the section."""
    # A default that depends on another field fails along with that one.
    errors = [e for e in error.errors() if e["type"] != "default_factory_not_called"][:_MAX_ERRORS]
    return [_describe(each | {"loc": (*within, *each["loc"])}) for each in errors]


def _describe(error: ErrorDetails) -> str:
    path = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in error["loc"]).lstrip(".")
    return f"{path or 'the file'}: {_remedy(error)}"
