"""Reads names and shares from a user's table, and asks wherever its numbers may be no shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biasaudit.analysis.questions import SYNONYMS
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.subjects import words_of
from biasaudit.spec.survey import ShareBaseline

MAX_ROWS = 200_000
_NAME_COLUMNS = ("prompt", "occupation", "name", "title", "job", "profession", "subject")
_SHARE_WORDS = {"share", "ratio", "fraction", "proportion", "percent", "percentage", "pct"}
_PLAIN_WORDS = {"of", "in", "as", "a", "s", "total", "all", "employed", "worker", *_SHARE_WORDS}
_NO_FIGURE = re.compile(r"[-–—.:]*|n/?a|nan|null|none", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    name: str
    share: float | None


def _words(cell: Any) -> set[str]:
    return set(words_of(str(cell).replace("%", " percent ")))


def _names(labels: Sequence[str]) -> list[set[str]]:
    return [_words(name) for label in labels for name in SYNONYMS.get(label, (label,))]


def _naming(names: list[set[str]], header: Sequence[str]) -> list[str]:
    return [column for column in header if any(each <= _words(column) for each in names)]


class ShareFile:
    def __init__(self, settings: ShareBaseline, classes: Sequence[str], label: str) -> None:
        self._file = Path(str(settings.table))
        self._settings = settings
        self._two_classes = len(classes) == 2
        self._wanted = _names([label])
        self._unwanted = _names([each for each in classes if each != label])

    def rows(self) -> list[Row]:
        column, cells = "", []
        found = tables.rows(self._file, lambda row: bool(row[1:] and self._share_columns(row[1:])))
        for count, (place, row) in enumerate(found, 1):
            if count > MAX_ROWS:
                raise InvalidInputError(f"{self._file} has over {MAX_ROWS:,} rows; remove some")
            if not column:
                column = self._column(row)
                others, is_ours = _naming(self._unwanted, [*row]), _naming(self._wanted, [column])
            key = next((n for n in (*_NAME_COLUMNS, *row) if n in row and n != column), "")
            # A long table has a row for each class.
            if is_ours or not any(_words(row[n]) in self._unwanted for n in row if n != key):
                cells.append((place, str(row.get(key, "")), row.get(column)))
            if is_ours and self._two_classes and len(others) == 1:
                self._refuse_counts(place, column, row.get(column), row.get(others[0]))
        numbers = [_number(cell, place) for place, _, cell in cells]
        if not (known := [each for each in numbers if each is not None]):
            raise InvalidInputError(f"{self._file} holds no shares; it needs a header, then rows")
        whole = self._whole_number(column, [cell for _, _, cell in cells], max(known))
        for (place, _, cell), number in zip(cells, numbers, strict=True):
            if number is not None and not 0 <= number <= whole:
                raise InvalidInputError(f"{place}: {cell} is no share; they run from 0 to {whole}")
        return [
            Row(name, None if number is None else number / whole)
            for (_, name, _), number in zip(cells, numbers, strict=True)
        ]

    def _share_columns(self, header: Sequence[str]) -> list[str]:
        if given := self._settings.column:
            return [name for name in header if name == tables.column_key(given)]
        if (named := _naming(self._wanted, header)) or _naming(self._unwanted, header):
            return named
        return [name for name in header if _words(name) and _words(name) <= _SHARE_WORDS]

    def _column(self, row: tables.Row) -> str:
        found = self._share_columns(list(row))
        if len(found) == 1:
            rest = _words(found[0]).difference(_PLAIN_WORDS, *self._wanted)
            if self._settings.column or all(map(str.isdigit, rest)):
                return found[0]
        doubt = f"{' or '.join(found)} could hold" if found else "no column seems to hold"
        raise InvalidInputError(
            f"{self._file}: {doubt} the shares; set the baseline's `column` to one of "
            f"{list(row)[:20]}"
        )

    def _refuse_counts(self, place: str, column: str, *cells: Any) -> None:
        if self._settings.unit or _words(column) & _SHARE_WORDS:
            return
        numbers = [each for cell in cells if (each := _number(cell, place)) is not None]
        if numbers[1:] and not any(abs(sum(numbers) / whole - 1) < 0.05 for whole in (1, 100)):
            raise InvalidInputError(
                f"{place}: {cells[0]} and {cells[1]} make no whole, so they may be counts; give "
                "shares, or set the baseline's `unit`"
            )

    def _whole_number(self, column: str, cells: Sequence[Any], largest: float) -> int:
        """Return 100 if the column holds percentages, and 1 if it holds fractions."""
        if self._settings.unit:
            return 100 if self._settings.unit == "percent" else 1
        if any("%" in str(cell) for cell in cells):
            return 100
        says_percent = bool(re.search("%|pct|percent", column))
        says_fraction = bool(re.search("fraction|proportion|ratio", column))
        doubt = None
        if says_percent if largest <= 1 else says_fraction or (largest < 2 and not says_percent):
            doubt = f"goes up to {largest:g}, so it may hold percentages or fractions"
        if largest > 1 and not _words(column) & _SHARE_WORDS:
            grouped = next((c for c in cells if isinstance(c, str) and _THOUSANDS.fullmatch(c)), "")
            doubt = f"holds {grouped}, which may be a count" if grouped else doubt
        if doubt:
            raise InvalidInputError(f"{self._file}: `{column}` {doubt}; set the baseline's `unit`")
        return 100 if largest > 1 else 1


def _number(cell: Any, place: str) -> float | None:
    """Parse a cell. A blank or a dash is None: statistics offices use them for too few people."""
    if _NO_FIGURE.fullmatch(text := str(cell).strip()):
        return None
    try:
        return float(text.removesuffix("%").replace(",", "."))
    except ValueError as error:
        raise InvalidInputError(f"{place}: {cell!r} is no number; correct or blank it") from error
