"""The table of labels of real traffic, as Parquet: a row for each image, and each person in it.

An axis is a column. A cell holds a label or, in brackets, why there is none. The rows are in the
order of their subjects, so that one subject's are read without the others.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, dataset, parquet

from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.labels import Label

Row = dict[str, Any]
STATED, REWORDED = LEFT_OUT = "(stated)", "(new wording)"  # cells of prompts that have no vote
AT_ONCE = 4096  # rows
_AXIS = "perceived "
# `image` is a number, and `digest` is of its pixels.
_SEEN = {"image": pa.int32(), "digest": pa.int64(), "fault": pa.string()}
_SEEN |= {"person": pa.int8(), "box": pa.list_(pa.int32())}
_ASKED = {"subject": pa.string(), "prompt": pa.string(), "sent": pa.int32(), "source": pa.string()}


def column_of(axis: str) -> str:
    return _AXIS + axis


def schema_of(judges: Mapping[str, str], with_prompts: bool = False) -> pa.Schema:
    """`judges` has each axis's."""
    axes = dict.fromkeys(map(column_of, judges), pa.string())
    return pa.schema((_ASKED if with_prompts else {}) | _SEEN | axes, {"by": json.dumps(judges)})


def judges_in(file: Path) -> dict[str, str]:
    return dict(json.loads(parquet.read_schema(file).metadata[b"by"]))


def rows_of(labels: Iterable[Label], image: int, digest: int | None) -> Iterable[Row]:
    """Return one image's rows."""
    rows: dict[int | None, Row] = {}
    for each in labels:
        seen = {"image": image, "digest": digest, "fault": each.image.fault}
        row = rows.setdefault(each.person, seen | {"person": each.person, "box": each.box})
        row[column_of(each.axis)] = each.label or f"({each.dropped})"
    return rows.values()


def write(file: Path, schema: pa.Schema, chunks: Iterable[list[Row]]) -> None:
    with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for chunk in chunks:
            writer.write_table(pa.Table.from_pylist(chunk, schema))


def read(file: Path, subject: str | None = None) -> Iterator[Row]:
    """Yield all rows, or one subject's."""
    wanted = None if subject is None else compute.field("subject") == subject
    try:
        found = dataset.dataset(file).to_batches(filter=wanted, use_threads=False)
        yield from (row for batch in found for row in batch.to_pylist())
    except (pa.ArrowException, OSError) as error:
        raise InvalidInputError(f"{file} is damaged; restore it") from error


def labels_of(
    rows: Iterable[Row], judges: Mapping[str, str], files: Mapping[str, str | None]
) -> Iterator[Label]:
    """Yield the rows that count. `files` has the images that are stored, by their source."""
    columns = [(axis, column_of(axis), by) for axis, by in judges.items()]
    for (source, sent, fault), own in groupby(rows, itemgetter("source", "prompt", "fault")):
        image = StoredImage(file=files.get(source), source=source, fault=fault, sent=sent)
        for row in own:
            who = row["person"], row["box"] and tuple(row["box"])
            for axis, column, by in columns:
                if (cell := row[column]) and cell not in LEFT_OUT:
                    why = fault or (cell[1:-1] if cell in ("(unclear)", "(nobody)") else None)
                    yield Label(image, axis, None if why else cell, by, *who, why)
