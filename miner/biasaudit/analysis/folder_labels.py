"""A folder's images by the user's own labels, as examples to check and correct the judge on."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from biasaudit.analysis.answers.own_table import Names, OwnTable, axis_of, endings, plain
from biasaudit.analysis.axes import BUILT_IN, SYNONYMS
from biasaudit.base.errors import InvalidInputError

_CLASS_OF = {word: label for label, words in SYNONYMS.items() for word in words}


def labelled_as(attribute: str, label: str) -> str:
    """The name under which an image source serves the images with that label."""
    return f"labelled {axis_of(attribute)}: {_CLASS_OF.get(plain(label), plain(label))}"


def read_labels(table: Path, images: Sequence[Path]) -> dict[str, set[Path]]:
    """Return the images under each `labelled_as` name: of their label, and the class it means."""
    own, found = OwnTable(table), defaultdict[str, set[Path]](set)
    names = Names((image, endings(image.as_posix())) for image in images)
    for row in (row for row in own.rows if not names.find(row)):
        raise InvalidInputError(
            f"{row.place}: {row.path!r} is not one of the folder's images; correct the row"
        )
    for column in own.filled_columns:
        classes = axis.words if (axis := BUILT_IN.get(axis_of(column))) else []
        for said in own.said(column, classes, names):
            # An example is the image's first person.
            if (image := names.find(said.row)) and said.row.person in ("", "1"):
                for label in {said.text, said.meant or said.text}:
                    found[labelled_as(column, label)].add(image)
    if not found:
        raise InvalidInputError(
            f"spec.model.folder.labels: {table} labels no image; it needs a column `file`, and one "
            "named after each attribute"
        )
    return dict(found)
