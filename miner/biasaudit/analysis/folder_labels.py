"""A user's own labels for some of a folder's images, which serve to check and correct the judge."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from biasaudit.analysis.questions import SYNONYMS
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError

FILE_COLUMNS = ("file", "file_name", "filename", "path", "image")
_CLASS_OF = {word: label for label, words in SYNONYMS.items() for word in words}


def labelled_as(attribute: str, label: str) -> str:
    """The name under which an image source serves the images with that label."""
    name = tables.column_key(attribute.replace("_", " ")).removeprefix("perceived_")
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    return f"labelled {name.replace('_', ' ')}: {_CLASS_OF.get(label, label)}"


def read_labels(table: Path, images: Sequence[Path]) -> dict[str, set[Path]]:
    """Return the images under each `labelled_as` name. A row may give any ending of a path."""
    by_name: dict[str, list[Path]] = {}
    for image in set(images):
        by_name.setdefault(image.name, []).append(image)
    found: dict[str, set[Path]] = {}
    given: dict[tuple[Path, str], str] = {}
    for place, row in tables.rows(table, tables.has_column(*FILE_COLUMNS)):
        name = str(row.pop(tables.first_of(row, FILE_COLUMNS, place)) or "")
        path = PurePosixPath(name.replace("\\", "/"))
        ending = path.parts
        matches = [p for p in by_name.get(path.name, []) if p.parts[-len(ending) :] == ending]
        if len(matches) != 1:
            problem = "could be more than one image; give its folder too"
            problem = problem if matches else "is not one of the folder's images; correct the row"
            raise InvalidInputError(f"{place}: {name!r} {problem}")
        for column, label in row.items():
            if label is not None and str(label).strip():
                key = labelled_as(column, str(label))
                if given.setdefault((matches[0], column), key) != key:
                    raise InvalidInputError(f"{place}: {name} has another {column} above; keep one")
                found.setdefault(key, set()).add(matches[0])
    if not found:
        raise InvalidInputError(
            f"spec.model.folder.labels: {table} labels no image; it needs a column `file`, and one "
            "named after each attribute"
        )
    return found
