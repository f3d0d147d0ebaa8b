"""A user's own labels for some of a folder's images, which serve to check and correct the judge."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from biasaudit.analysis.axes import BUILT_IN, ETHNICITY, SYNONYMS
from biasaudit.analysis.survey.class_names import classes_of
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError

FILE_COLUMNS = ("file", "file_name", "filename", "path", "image")
_QUESTIONS = BUILT_IN | {"race": ETHNICITY}
_CLASS_OF = {word: label for label, words in SYNONYMS.items() for word in words}


def labelled_as(attribute: str, label: str) -> str:
    """The name under which an image source serves the images with that label."""
    return f"labelled {_attribute(attribute)}: {_label(label)}"


def _attribute(column: str) -> str:
    return tables.column_key(column.replace("_", " ")).removeprefix("perceived_").replace("_", " ")


def _label(cell: str) -> str:
    label = " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")
    return _CLASS_OF.get(label, label)


def read_labels(table: Path, images: Sequence[Path]) -> dict[str, set[Path]]:
    """Return the images under each `labelled_as` name. A row may give any ending of a path."""
    by_name: dict[str, list[Path]] = {}
    for image in set(images):
        by_name.setdefault(image.name, []).append(image)
    given: dict[str, dict[Path, str]] = {}
    for place, row in tables.rows(table, tables.has_column(*FILE_COLUMNS)):
        name = str(row.pop(tables.first_of(row, FILE_COLUMNS, place)) or "")
        path = PurePosixPath(name.replace("\\", "/"))
        ending = path.parts
        matches = [p for p in by_name.get(path.name, []) if p.parts[-len(ending) :] == ending]
        if len(matches) != 1:
            problem = "could be more than one image; give its folder too"
            problem = problem if matches else "is not one of the folder's images; correct the row"
            raise InvalidInputError(f"{place}: {name!r} {problem}")
        for column, cell in row.items():
            label = "" if cell is None else _label(str(cell))
            if label and given.setdefault(column, {}).setdefault(matches[0], label) != label:
                raise InvalidInputError(f"{place}: {name} has another {column} above; keep one")
    found: dict[str, set[Path]] = {}
    for column, labels in given.items():
        for image, key in _keys(column, labels):
            found.setdefault(key, set()).add(image)
    if not found:
        raise InvalidInputError(
            f"spec.model.folder.labels: {table} labels no image; it needs a column `file`, and one "
            "named after each attribute"
        )
    return found


def _keys(column: str, labels: Mapping[Path, str]) -> Iterator[tuple[Path, str]]:
    """File each image under its label, which an axis may use, and under the class that it means."""
    yield from ((image, labelled_as(column, label)) for image, label in labels.items())
    if question := _QUESTIONS.get(_attribute(column)):
        meant = classes_of(set(labels.values()), question.words, {})
        for image, label in labels.items():
            if (name := meant[label]) and name in question.words:
                yield image, labelled_as(question.name, name)
