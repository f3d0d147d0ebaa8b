"""A user's own table of labels: a row for each image or person, and a column for each axis.

`biasaudit label --file`, `model.folder.labels` and `check-labels` all read it here.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Generic, NamedTuple, TypeVar

from biasaudit.analysis.answers.class_names import classes_of
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.base import StoredImage

FILE_COLUMNS = ("file", "file_name", "filename", "path", "image")
# FairFace's predict.py lists the faces that it cuts out: `detected_faces/0_face1.png` of `0.png`.
_CROP_COLUMN = "face_name_align"
_CROP = re.compile(r"(?:.*[/\\])?(.+)_face\d+(\.\w+)")
_PERSON = "person"

T = TypeVar("T")


def plain(cell: object) -> str:
    text = unicodedata.normalize("NFKC", "" if cell is None else str(cell))
    return " ".join(text.casefold().split()).rstrip(".")


def axis_of(column: str) -> str:
    """Return the form in which a column's name and an axis's are the same."""
    name = plain(column.replace("_", " ")).removeprefix("perceived ")
    return "ethnicity" if name == "race" else name


class Row(NamedTuple):
    place: str
    path: str
    person: str
    """Their number in the image, as the export has it, if the table says."""
    cells: tables.Row
    is_face: bool


class Said(NamedTuple):
    row: Row
    text: str
    meant: str | None
    """One of the classes, or the text if it is none, or None if it could be two."""


@dataclass(frozen=True)
class OwnTable:
    file: Path
    file_column: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    hint: str | None = None
    """For a table that has no column of files."""

    @cached_property
    def rows(self) -> list[Row]:
        own = self.file_column
        names = [tables.column_key(own)] if own else [*FILE_COLUMNS, _CROP_COLUMN]
        found = []
        for place, cells in tables.rows(self.file, tables.has_column(*names)):
            column = tables.first_of(cells, names, place, self.hint)
            path = str(cells.pop(column) or "").strip()
            if crop := column == _CROP_COLUMN and _CROP.fullmatch(path):
                path = crop[1] + crop[2]
            person = plain(cells.get(_PERSON)).removesuffix(".0")  # as pandas writes it, with gaps
            found.append(Row(place, path, person, cells, bool(crop)))
        is_numbered = any(row.person.isdigit() for row in found)
        return found if is_numbered else [row._replace(person="") for row in found]

    @cached_property
    def columns(self) -> list[str]:
        return [*dict.fromkeys(name for row in self.rows for name in row.cells)]

    @property
    def filled_columns(self) -> list[str]:
        """Those that may hold labels."""
        filled = (name for name in self.columns if any(plain(r.cells.get(name)) for r in self.rows))
        return [name for name in filled if name != _PERSON or not any(r.person for r in self.rows)]

    def said(self, column: str, classes: Sequence[str], names: "Names[T]") -> list[Said]:
        """Read a column's filled cells as these classes, once for each image or person."""
        texts = [(r, text) for r in self.rows if r.path and (text := plain(r.cells.get(column)))]
        meant = classes_of({text for _, text in texts}, classes, self.renamed)
        found: dict[tuple[T | str, str], Said] = {}
        for row, text in texts:
            who = names.find(row) or row.path, row.person
            first = found.setdefault(who, Said(row, text, meant[text]))
            if (first.meant or first.text) == (meant[text] or text):
                continue
            if not row.is_face:
                raise another_above(row, column)
            found[who] = Said(first.row, "faces that differ", None)
        return [*found.values()]


def another_above(row: Row, column: str) -> InvalidInputError:
    return InvalidInputError(f"{row.place}: {row.path} has another {column} above; keep one")


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/")).parts


def endings(path: str) -> Iterator[tuple[str, ...]]:
    parts = _parts(path)
    return (parts[start:] for start in range(len(parts)))


def names_of(image: StoredImage) -> Iterator[tuple[str, ...]]:
    """Yield the paths that may name this image. A copy's bare name is a new number, so is none."""
    yield from endings(image.source or "")
    yield from (each for each in endings(image.file or "") if each[1:] or not image.source)


class Names(Generic[T]):
    """Finds the image that a row names by any ending of its path."""

    def __init__(self, images: Iterable[tuple[T, Iterable[tuple[str, ...]]]]) -> None:
        self._images = defaultdict[tuple[str, ...], set[T]](set)
        for image, names in images:
            for name in names:
                self._images[name].add(image)

    def find(self, row: Row) -> T | None:
        found = self._images.get(_parts(row.path), set())
        if len(found) > 1:
            raise InvalidInputError(
                f"{row.place}: {row.path!r} could be more than one image; give its folder too"
            )
        return next(iter(found), None)
