"""Streams users' rows from CSV, TSV, Excel, JSONL, JSON and Parquet files."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from biasaudit.base.errors import InvalidInputError
from biasaudit.base.text_file import decoded, lines, opened, require_loadable

_GRIDS = (".csv", ".tsv", ".xlsx")
SUFFIXES = (*_GRIDS, ".jsonl", ".ndjson")
_TITLE_LINES = 20  # that may stand above a header
_SAMPLED_ROWS = 100_000  # that show whether a TSV file uses quoting
_ONE_COLUMN = "\x1f"  # a separator that no text holds

Row = dict[str, Any]
HeaderTest = Callable[[list[str]], bool]


def column_key(name: str) -> str:
    """Normalise a column's name, so that case and spacing do not matter."""
    return "_".join(name.casefold().split())


def has_column(*names: str) -> HeaderTest:
    return lambda header: not set(names).isdisjoint(header)


def rows(file: Path, is_header: HeaderTest) -> Iterator[tuple[str, Row]]:
    """Yield each row's place and cells. If no line `is_header`, the first one is the header."""
    if file.suffix.lower() not in SUFFIXES:
        raise InvalidInputError(
            f"{file} is not CSV, TSV, XLSX or JSONL by its name; save it as one"
        )
    return _csv_rows(file, is_header) if file.suffix.lower() in _GRIDS else _jsonl_rows(file)


def _jsonl_rows(file: Path) -> Iterator[tuple[str, Row]]:
    for place, line in lines(file):
        try:
            row = json.loads(line)
            if not isinstance(row, dict):
                raise ValueError(f"found a {type(row).__name__}")
        except (ValueError, RecursionError) as error:
            problem = f"each line must be one JSON object ({error})"
            raise InvalidInputError(f"{place}: {problem}") from error
        yield place, row_of(row)


def parquet_rows(file: Path) -> Iterator[tuple[str, Row]]:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(file) as table:
            found = (row for batch in table.iter_batches(1024) for row in batch.to_pylist())
            yield from ((f"{file}, row {n}", row_of(row)) for n, row in enumerate(found, 1))
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"{file} is not a Parquet file: {error}") from error


def row_of(fields: dict[Any, Any]) -> Row:
    return {column_key(str(name)): value for name, value in fields.items()}


def json_items(file: Path) -> Iterator[tuple[str, Any]]:
    """Yield the place and value of each item of a JSON list, or of each JSON value in the file."""
    with decoded(file) as stream:
        require_loadable(file, file.stat().st_size)
        text = stream.read()
    try:
        decoder, space, end, number = json.JSONDecoder(), re.compile(r"\s*"), 0, 0
        while (gap := space.match(text, end)) and gap.end() < len(text):
            value, end = decoder.raw_decode(text, gap.end())
            for item in value if isinstance(value, list) else [value]:
                number += 1
                yield f"{file}, item {number}", item
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{file} is not valid JSON: {error}") from error


def _filled(reader: Iterable[list[str]]) -> Iterator[list[str]]:
    return (row for row in reader if any(map(str.strip, row)))


def _is_row(cells: list[str], width: int) -> bool:
    """Whether a line fills a table of that width. In a title, a space follows each comma."""
    return len(cells) == width > 1 and all(cell[:1].strip() for cell in cells)


def titles(file: Path, is_header: HeaderTest) -> str:
    """Return the text above a CSV file's header, which may say what its numbers mean."""
    if file.suffix.lower() not in _GRIDS:
        return ""
    with opened(file) as stream:
        top = list(islice(stream, _TITLE_LINES))
    separator, above = _layout(top, is_header)
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    return " ".join(chain.from_iterable(islice(_filled(reader), above)))


def _names_in(header: list[str]) -> list[str]:
    """Return the columns' keys. The OECD follows `SEX`, for a code, with `Sex` for its label."""
    names = [column_key(name) for name in header]
    for index, (code, name) in enumerate(pairwise(header), 1):
        if code.isupper() and not name.isupper() and column_key(code) == column_key(name):
            names[index] += "_label"
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise csv.Error(f"two columns are called `{repeated[0]}`; rename one")
    return [name or f"column_{number}" for number, name in enumerate(names, 1)]


def _layout(top: list[str], is_header: HeaderTest) -> tuple[str, int]:
    """The separator that gives the widest header, and how many rows stand above that."""
    best = False, 0, 0, _ONE_COLUMN
    for separator in (_ONE_COLUMN, *",;\t"):
        reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
        found = [list(map(column_key, row)) for row in _filled(reader)]
        written = list(_filled(csv.reader(top, delimiter=separator)))
        tall = [
            above
            for above, row in enumerate(found)
            if is_header(row) and not any(_is_row(each, len(row)) for each in written[:above])
        ]
        for above in tall or range(len(found[:1])):
            layout = bool(tall), sum(map(bool, found[above])), -above, separator
            # A lone header with empty cells after it still shows the separator.
            if layout[:3] > best[:3] or (layout[:3] == best[:3] and found[above][1:]):
                best = layout
    return best[3], -best[2]


def _quotes_are_text(file: Path) -> bool:
    """Whether a TSV file is written without quoting. Spreadsheets quote, but most programs do not.

    Read as quoted, such a file has a broken cell, or one that swallows the next row.
    """
    with opened(file) as stream:
        reader = islice(csv.reader(stream, delimiter="\t", strict=True), _SAMPLED_ROWS)
        try:
            return any("\t" in cell and "\n" in cell for row in reader for cell in row)
        except csv.Error:
            return True


def _csv_rows(file: Path, is_header: HeaderTest) -> Iterator[tuple[str, Row]]:
    with opened(file) as stream:
        top = list(islice(stream, _TITLE_LINES))
        reader = csv.reader(top)
        try:
            separator, above = _layout(top, is_header)
            is_tsv = separator == "\t" or (separator, file.suffix.lower()) == (_ONE_COLUMN, ".tsv")
            reader = csv.reader(
                chain(top, stream),
                delimiter=separator,
                skipinitialspace=True,
                strict=True,
                quoting=csv.QUOTE_NONE if is_tsv and _quotes_are_text(file) else csv.QUOTE_MINIMAL,
            )
            filled = islice(_filled(reader), above, None)
            header = _names_in(written := next(filled, []))
            for row in (each for each in filled if each != written):  # joined files repeat it
                if any(row[len(header) :]):
                    raise csv.Error("more cells than the header; put quotes round text with commas")
                cells = chain(map(str.strip, row), [""] * len(header))
                yield f"{file}, line {reader.line_num}", dict(zip(header, cells, strict=False))
        except csv.Error as error:
            raise InvalidInputError(f"{file}, line {reader.line_num}: {error}") from error


def first_of(
    row: Row,
    names: Iterable[str],
    place: str,
    hint: str | None = None,
    remedy: str = "a CSV file starts with such a header",
) -> str:
    """The first of these columns that the row has."""
    names = list(names)
    if column := next((name for name in names if name in row), None):
        return column
    raise InvalidInputError(
        f"{place}: needs a column {' or '.join(f'`{name}`' for name in names)}, but has "
        f"{list(row)[:20]}; {remedy}",
        hint,
    )
