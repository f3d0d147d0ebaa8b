"""What every section of the audit file shares."""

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
