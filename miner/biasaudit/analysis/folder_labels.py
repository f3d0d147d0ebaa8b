"""A folder's images by the user's own labels, as examples to check and correct the judge on."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from biasaudit.analysis.answers.own_table import OwnTable, axis_of, endings, filled_columns, plain
from biasaudit.analysis.axes import BUILT_IN, SYNONYMS
from biasaudit.base.errors import InvalidInputError

_CLASS_OF = {word: label for label, words in SYNONYMS.items() for word in words}


def labelled_as(attribute: str, label: str) -> str:
    """The name under which an image source serves the images with that label."""
    return f"labelled {axis_of(attribute)}: {_CLASS_OF.get(plain(label), plain(label))}"


def read_labels(table: Path, images: Sequence[Path]) -> dict[str, set[Path]]:
    """Return the images under each `labelled_as` name: of their label, and the class it means."""
    own, found = OwnTable(table), defaultdict[str, set[Path]](set)
    rows = own.rows((str(image), endings(image.as_posix())) for image in images)
    if row := next((row for row in rows if not row.image), None):
        raise InvalidInputError(
            f"{row.place}: {row.path!r} is not one of the folder's images; correct the row"
        )
    for column in filled_columns(rows):
        classes = axis.words if (axis := BUILT_IN.get(axis_of(column))) else []
        for row, text, meant in own.said(rows, column, classes):
            if row.image and row.means(0):  # an example is the image's first person
                for label in {text, meant or text}:
                    found[labelled_as(column, label)].add(Path(row.image))
    if not found:
        raise InvalidInputError(
            f"spec.model.folder.labels: {table} labels no image; it needs a column `file`, and one "
            "named after each attribute"
        )
    return dict(found)
