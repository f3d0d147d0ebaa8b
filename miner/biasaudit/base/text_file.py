"""Streams the lines of a user's text file, or of a workbook as CSV, within limits."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TextIO

from biasaudit.base.errors import InvalidInputError

MAX_LINE = 16 * 2**20  # characters
MAX_WHOLE = 256 * 2**20  # bytes of JSON or of an unpacked workbook, which are loaded whole
# What spreadsheets write. Short Western text is often taken for one of the other Latin ones.
_OTHER_LATIN = ("Windows-1250", "Windows-1254", "Windows-1257", "cp850", "MacRoman")
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp1253", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", *_OTHER_LATIN),
)
_SNIFFED = 2**20  # bytes
_FENCE = re.compile(r"```\w*\s*")  # around what was copied from a chat


def require_loadable(name: object, size: int) -> None:
    if size > MAX_WHOLE:
        raise InvalidInputError(
            f"{name} holds over {MAX_WHOLE >> 20} MB; save it as CSV or JSONL, which have no limit"
        )


@contextmanager
def decoded(file: Path) -> Iterator[TextIO]:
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
def opened(file: Path) -> Iterator[Iterator[str]]:
    def checked(line: str) -> str:
        if "\0" in line:
            raise InvalidInputError(f"{file} is not UTF-8 text; save it as UTF-8")
        if len(line) > MAX_LINE:
            raise InvalidInputError(f"{file} has a line of over {MAX_LINE >> 20} MB; split it")
        return "\n" if _FENCE.fullmatch(line) else line

    if file.suffix.lower() == ".xlsx":
        yield _sheet(file)
        return
    with decoded(file) as stream:
        yield map(checked, iter(lambda: stream.readline(MAX_LINE + 1), ""))


def lines(file: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each line that is not blank."""
    with opened(file) as stream:
        for number, line in enumerate(stream, 1):
            if text := line.strip():
                yield f"{file}, line {number}", text
