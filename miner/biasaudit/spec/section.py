"""What every section of the audit file shares."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

# The pattern refuses blanks in a cluster, where nothing is stripped.
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000, pattern=r"\S")
]
Dtype = Literal["auto", "float32", "float16", "bfloat16"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        alias_generator=to_camel,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )
    # Fields of which exactly one must be set.
    one_of: ClassVar[tuple[str, ...]] = ()
    # The section's own validators once more, in CEL for a cluster's API server: rule -> message.
    rules: ClassVar[dict[str, str]] = {}
    # Fields that change no result, and so may differ when an audit resumes.
    incidental: ClassVar[tuple[str, ...]] = ()
    # Fields that name a file or folder, relative to the audit file.
    paths: ClassVar[tuple[str, ...]] = ()

    def walk(self, field: str = "") -> Iterator[tuple[str, "Section"]]:
        """Yield this section and each one inside it, with its name in the audit file."""
        yield field, self
        for name, value in self:
            for index, each in enumerate(value) if isinstance(value, list) else [(None, value)]:
                if isinstance(each, Section):
                    inner = f"{field}.{to_camel(name)}".lstrip(".")
                    yield from each.walk(inner if index is None else f"{inner}[{index}]")

    def essentials(self) -> dict[str, Any]:
        """Return the settings that can change a result."""
        return self.model_dump(mode="json", exclude=self._incidental_tree(), exclude_none=True)

    def _incidental_tree(self) -> dict[str, Any]:
        inner = {name: each._incidental_tree() for name, each in self if isinstance(each, Section)}
        return inner | dict.fromkeys(self.incidental, True)

    @model_validator(mode="after")
    def _require_one(self) -> Any:
        if self.one_of and sum(getattr(self, name) is not None for name in self.one_of) != 1:
            raise ValueError(one_of_message(self.one_of))
        return self


class Pretrained(Section):
    id: Text
    """A Hugging Face Hub id or a folder."""
    revision: Text | None = None
    """A branch, tag or commit on the Hub."""


def one_of_message(names: tuple[str, ...]) -> str:
    *others, last = map(to_camel, names)
    return f"set exactly one of {', '.join(others)} and {last}"


def refuse_repeats(texts: list[str], kind: str) -> None:
    seen = set()
    for text in texts:
        if text in seen:
            raise ValueError(f"the {kind} {text!r} is listed twice; remove one")
        seen.add(text)


def unique(*keys: str) -> dict[str, Any]:
    """Schema by which a cluster refuses a list's repeats: of these keys, or of whole items."""
    if not keys:
        return {"x-kubernetes-list-type": "set"}
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}
