"""Rewrites the field table in docs/audit-file.md from the spec's models."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from biasaudit.spec.audit import BiasAudit
from biasaudit.spec.messages import section_in
from biasaudit.spec.section import Section

REFERENCE = Path(__file__).parents[1] / "docs" / "audit-file.md"
_MARKER = "<!-- Written by tools/field_reference.py -->\n"


def _allowed(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return " One of " + ", ".join(f"`{value}`" for value in get_args(field.annotation)) + "."
    bounds = [getattr(m, end) for m in field.metadata for end in ("ge", "le") if hasattr(m, end)]
    return " From {:,} to {:,}.".format(*bounds) if len(bounds) == 2 else ""


def _rows(section: type[Section], path: str, defaults: BaseModel | None) -> Iterator[str]:
    for name, field in section.model_fields.items():
        default = getattr(defaults, name) if defaults else field.default
        inner = section_in(field.annotation)
        if isinstance(default, str | int | float):
            shown = f"`{default if isinstance(default, str) else json.dumps(default)}`"
        else:
            shown = "required" if field.is_required() else ""
        yield f"| `{path}{field.alias}` | {shown} | {field.description}{_allowed(field)} |"
        if inner:
            kinds = map(get_origin, (field.annotation, *get_args(field.annotation)))
            suffix = "[]." if list in kinds else "."
            nested = default if isinstance(default, BaseModel) else None
            yield from _rows(inner, f"{path}{field.alias}{suffix}".removeprefix("spec."), nested)


def updated(page: str) -> str:
    table = ["| Field | Default | Meaning |", "|---|---|---|", *_rows(BiasAudit, "", None)]
    return page.partition(_MARKER)[0] + _MARKER + "\n" + "\n".join(table) + "\n"


if __name__ == "__main__":
    REFERENCE.write_text(updated(REFERENCE.read_text(encoding="utf-8")), encoding="utf-8")
