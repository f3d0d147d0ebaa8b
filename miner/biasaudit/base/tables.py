"""Streams users' lines and rows from text, CSV, TSV, Excel, JSONL and JSON files."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TextIO

from biasaudit.base.errors import InvalidInputError

_GRIDS = (".csv", ".tsv", ".xlsx")
SUFFIXES = (*_GRIDS, ".jsonl", ".ndjson")
MAX_LINE = 16 * 2**20  # characters
MAX_WHOLE = 256 * 2**20  # bytes of JSON or of an unpacked workbook, which are loaded whole
# What spreadsheets write. Short Western text is often taken for one of the other Latin ones.
_OTHER_LATIN = ("Windows-1250", "Windows-1254", "Windows-1257", "cp850")
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp1253", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", *_OTHER_LATIN),
)
_SNIFFED = 2**20  # bytes
_TITLE_LINES = 20  # that may stand above a header
_SAMPLED_ROWS = 100_000  # that show whether a TSV file uses quoting
_FENCE = re.compile(r"```\w*\s*")  # around what was copied from a chat
_ONE_COLUMN = "\x1f"  # a separator that no text holds

Row = dict[str, Any]
HeaderTest = Callable[[list[str]], bool]


def column_key(name: str) -> str:
    """Normalise a column's name, so that case and spacing do not matter."""
    return "_".join(name.casefold().split())


def has_column(*names: str) -> HeaderTest:
    return lambda header: not set(names).isdisjoint(header)


def require_loadable(name: object, size: int) -> None:
    if size > MAX_WHOLE:
        raise InvalidInputError(
            f"{name} holds over {MAX_WHOLE >> 20} MB; save it as CSV or JSONL, which have no limit"
        )


@contextmanager
def _text(file: Path) -> Iterator[TextIO]:
    from chardet import detect

    try:
        with file.open("rb") as raw:
            head = raw.read(_SNIFFED) + raw.readline(_SNIFFED)  # so that no character is cut
        found = detect(head, max_bytes=2 * _SNIFFED, include_encodings=_ENCODINGS)["encoding"]
        strays = (text := head.decode(errors="replace")).count("\ufffd")
        if 0 < 2 * strays < len(re.findall(r"[^\0-\x7f]", text)):
            found = None  # mostly UTF-8, which a code page would garble
        if found in _OTHER_LATIN and head.decode(found) != head.decode("cp1252"):
            raise InvalidInputError(f"{file} may be {found} or Windows-1252; save it as UTF-8")
        with file.open(encoding="utf-8-sig" if found in (None, "ascii") else found) as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}") from error


def _shown(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    if cell.value is None or cell.data_type == "e":  # such as #N/A
        return ""
    if cell.data_type == "n" and re.search(r"[0#] ?%", cell.number_format):
        return f"{100 * cell.value:g}%"
    return " ".join(unescape(str(cell.value)).split())


def _sheet(file: Path) -> Iterator[str]:
    """Yield a workbook's one sheet as lines of CSV."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(file) as packed:
            require_loadable(file, sum(each.file_size for each in packed.infolist()))
        with closing(load_workbook(file, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # which some programs write wrongly
            filled = [sheet for sheet in book.worksheets if any(map(any, sheet.values))]
            if filled[1:]:
                raise ValueError(f"it has the sheets {[e.title for e in filled]}; keep only one")
            for row in filled[0].rows if filled else ():
                yield ",".join('"' + _shown(cell).replace('"', '""') + '"' for cell in row) + "\n"
    except Exception as error:  # openpyxl raises many kinds
        raise InvalidInputError(f"Cannot read {file} as a workbook: {error}") from error


@contextmanager
def _opened(file: Path) -> Iterator[Iterator[str]]:
    def checked(line: str) -> str:
        if "\0" in line:
            raise InvalidInputError(f"{file} is not UTF-8 text; save it as UTF-8")
        if len(line) > MAX_LINE:
            raise InvalidInputError(f"{file} has a line of over {MAX_LINE >> 20} MB; split it")
        return "\n" if _FENCE.fullmatch(line) else line

    if file.suffix.lower() == ".xlsx":
        yield _sheet(file)
        return
    with _text(file) as stream:
        yield map(checked, iter(lambda: stream.readline(MAX_LINE + 1), ""))


def lines(file: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each line that is not blank."""
    with _opened(file) as stream:
        for number, line in enumerate(stream, 1):
            if text := line.strip():
                yield f"{file}, line {number}", text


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
        with parquet.ParquetFile(file) as opened:
            found = (row for batch in opened.iter_batches(1024) for row in batch.to_pylist())
            yield from ((f"{file}, row {n}", row_of(row)) for n, row in enumerate(found, 1))
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"{file} is not a Parquet file: {error}") from error


def row_of(fields: dict[Any, Any]) -> Row:
    return {column_key(str(name)): value for name, value in fields.items()}


def json_items(file: Path) -> Iterator[tuple[str, Any]]:
    """Yield the place and value of each item of a JSON list, or of each JSON value in the file."""
    with _text(file) as stream:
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
    with _opened(file) as stream:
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
    with _opened(file) as stream:
        reader = islice(csv.reader(stream, delimiter="\t", strict=True), _SAMPLED_ROWS)
        try:
            return any("\t" in cell and "\n" in cell for row in reader for cell in row)
        except csv.Error:
            return True


def _csv_rows(file: Path, is_header: HeaderTest) -> Iterator[tuple[str, Row]]:
    with _opened(file) as stream:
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
