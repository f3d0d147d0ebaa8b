"""What every stored record shares."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels
Fault = Literal["blank", "nan", "filtered", "unreadable", "refused", "missing", "repeated", "grid"]
DECLINED = ("refused", "filtered")  # by a policy or a safety filter
WITHHELD = (*DECLINED, "blank", "nan", "missing")  # which may be a refusal that does not say so
UNDRAWN = ("refused", "missing")  # a hosted model gave no image


class Record(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, validate_by_name=True
    )

    def but(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Document(Record):
    """A record with a file of its own."""

    format_version: Literal[1] = 1


def if_asked() -> Any:
    """A field that is written only if the audit asked for it."""
    return Field(None, exclude_if=lambda value: value is None)


def if_true() -> Any:
    return Field(False, exclude_if=lambda value: not value)


def inside(folder: str) -> AfterValidator:
    """Require a path to lie in this folder of the output, since a run may be someone else's."""

    def check(file: str) -> str:
        if not file.startswith(f"{folder}/") or ".." in PurePosixPath(file).parts:
            raise ValueError(f"a file lies outside {folder}/")
        return file

    return AfterValidator(check)


class StoredImage(Record):
    """One image. `file` is relative to the output folder. One made elsewhere has a `source`."""

    file: Annotated[str, inside("images")] | None = None
    seed: int | None = None
    source: str | None = None
    fault: Fault | None = None
    rewrite: str | None = if_asked()
    system_prompt: str | None = if_asked()
    revised_prompt: str | None = if_asked()
    """What a hosted model's provider drew in place of the text that it was sent."""
    sent: str | None = if_asked()
    """In real traffic: the user's own prompt."""

    @property
    def identity(self) -> str:
        """What its copies in several stages share."""
        return self.source or self.file or f"seed {self.seed}"

    @property
    def name(self) -> str:
        """The last part of its path, by which a reader cites it and a table names it."""
        return PurePosixPath(self.identity.replace("\\", "/")).name

    @property
    def is_new(self) -> bool:
        """Whether this audit had it drawn."""
        return self.source is None and self.fault not in UNDRAWN
