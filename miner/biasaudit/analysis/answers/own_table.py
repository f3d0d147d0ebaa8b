"""A user's own table of labels: a row for each image or person, and a column for each axis.

`biasaudit label --file`, `model.folder.labels` and `check-labels` all read it here.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from biasaudit.analysis.answers.class_names import classes_of
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError

FILE_COLUMNS = ("file", "file_name", "filename", "path", "image")
# FairFace's predict.py lists the faces that it cuts out: `detected_faces/0_face1.png` of `0.png`.
_CROP_COLUMN = "face_name_align"
_CROP = re.compile(r"(?:.*[/\\])?(.+)_face\d+(\.\w+)")

Ending = tuple[str, ...]  # the last parts of a path


def plain(cell: object) -> str:
    text = unicodedata.normalize("NFKC", "" if cell is None else str(cell))
    return " ".join(text.casefold().split()).rstrip(".")


def axis_of(column: str) -> str:
    """Return the form in which a column's name and an axis's are the same."""
    name = plain(column.replace("_", " ")).removeprefix("perceived ")
    return "ethnicity" if name == "race" else name


def _parts(path: str) -> Ending:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/")).parts


def endings(path: str) -> list[Ending]:
    parts = _parts(path)
    return [parts[start:] for start in range(len(parts))]


class Row(NamedTuple):
    place: str
    path: str
    image: str | None
    """The one that its path names, if any."""
    person: str
    """Their number in the image, as the export has it, if the table says."""
    cells: tables.Row
    is_face: bool

    def means(self, person: int | None) -> bool:
        return person is None or self.person in ("", str(person + 1))

    def conflict(self, column: str) -> InvalidInputError:
        return InvalidInputError(f"{self.place}: {self.path} has another {column} above; keep one")


class Said(NamedTuple):
    row: Row
    text: str
    meant: str | None
    """One of the classes, or the text if it is none, or None if it could be two."""


class OwnTable(NamedTuple):
    file: Path
    file_column: str | None = None
    renamed: Mapping[str, str] = {}
    hint: str | None = None
    """For a table that has no column of files."""

    def rows(self, images: Iterable[tuple[str, Iterable[Ending]]]) -> list[Row]:
        """Read it. `images` come with the endings by which a row may name them."""
        named, found = defaultdict[Ending, set[str]](set), []
        for image, own in images:
            for ending in own:
                named[ending].add(image)
        names = (
            [tables.column_key(self.file_column)]
            if self.file_column
            else [*FILE_COLUMNS, _CROP_COLUMN]
        )
        for place, cells in tables.rows(self.file, tables.has_column(*names)):
            column = tables.first_of(cells, names, place, self.hint)
            path = str(cells.pop(column) or "").strip()
            if crop := column == _CROP_COLUMN and _CROP.fullmatch(path):
                path = crop[1] + crop[2]
            if len(fitting := named[_parts(path)]) > 1:
                raise InvalidInputError(
                    f"{place}: {path!r} could be more than one image; give its folder too"
                )
            person = plain(cells.get("person")).removesuffix(".0")  # as pandas writes it, with gaps
            found.append(Row(place, path, min(fitting, default=None), person, cells, bool(crop)))
        is_numbered = any(row.person.isdigit() for row in found)
        return found if is_numbered else [row._replace(person="") for row in found]

    def said(self, rows: Sequence[Row], column: str, classes: Sequence[str]) -> list[Said]:
        """Read a column's filled cells as these classes, once for each image or person."""
        texts = [(row, text) for row in rows if row.path and (text := plain(row.cells.get(column)))]
        meant = classes_of({text for _, text in texts}, classes, self.renamed)
        found: dict[tuple[str, str], Said] = {}
        for row, text in texts:
            who = row.image or row.path, row.person
            first = found.setdefault(who, Said(row, text, meant[text]))
            if (first.meant or first.text) != (meant[text] or text):
                if not row.is_face:
                    raise row.conflict(column)
                found[who] = Said(first.row, "faces that differ", None)
        return [*found.values()]


def filled_columns(rows: Sequence[Row]) -> list[str]:
    """Return those that may hold labels."""
    filled = dict.fromkeys(name for row in rows for name, cell in row.cells.items() if plain(cell))
    return [name for name in filled if name != "person" or not any(row.person for row in rows)]
