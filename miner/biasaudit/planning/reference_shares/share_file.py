"""Finds the names and one class's shares in a user's table, or names the setting that would.

A wide table has a column for the class. A long one has a row for each name and class. A table that
names no class is taken only if nothing else in it could say whose shares it holds.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from biasaudit.analysis.axes import SYNONYMS
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.share_numbers import SHARE_WORDS, Cell, shares_in
from biasaudit.planning.reference_shares.subjects import words_of
from biasaudit.spec.survey import ShareBaseline

MAX_ROWS = 200_000
_NAME_COLUMNS = ("prompt", "occupation", "name", "title", "job", "profession", "subject")
_PLAIN_WORDS = {"of", "in", "as", "a", "s", "total", "all", "employed", "worker", *SHARE_WORDS}
_CODES = {"f": "female", "m": "male"}
_TOTALS = {"", "t", "_t", "total", "all"}
_BEFORE_CLASS = re.compile(r"^(?:\w+ ?:|\w+ - |sex_)\s*", re.I)  # as in `F:Females` and `SEX_F`
_SPREAD = re.compile(r"of_all_(?:employed_|working_)?(?:women|men|(?:fe)?males?)")
_NO_NAME = re.compile(r"[\W\d]*|[A-Z_]*\d\S*|[A-Z]")  # a blank, a number or a code
_FIGURE = re.compile(r"\W*|[1-9][\d.,% ]+|0[.,]\d+")  # a year or an amount, and no code like `01`

Rows = Sequence[tuple[str, tables.Row]]


@dataclass(frozen=True)
class Row:
    name: str
    share: float | None


def _words(text: str) -> set[str]:
    return set(words_of(text.replace("%", " percent ")))


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


class ShareFile:
    def __init__(self, settings: ShareBaseline, classes: Sequence[str], label: str) -> None:
        self._file = Path(str(settings.table))
        self._settings, self._label = settings, label
        self._names = [(_words(name), c) for c in classes for name in SYNONYMS.get(c, (c,))]
        self._other = next(c for c in classes if c != label) if len(classes) == 2 else None
        self._where = {tables.column_key(k): v for k, v in (settings.where or {}).items()}
        self._values: dict[str, set[str]] = {}

    def rows(self) -> list[Row]:
        found = tables.rows(self._file, self._is_header)
        if len(rows := list(islice(filter(self._is_kept, found), MAX_ROWS + 1))) > MAX_ROWS:
            raise self._error(f"it has over {MAX_ROWS:,} rows", "`where` to keep fewer")
        if not rows:
            remedy = "no row fits `where`" if self._where else "it needs a header, then rows"
            raise InvalidInputError(f"{self._file} holds no shares; {remedy}")
        column = self._share_column(list(rows[0][1]))
        rest = (each for each in rows[0][1] if each != column)
        self._values = {name: {_text(row.get(name)) for _, row in rows} for name in rest}
        listed = self._values.pop(names := self._name_column(len(rows)))
        titles = tables.titles(self._file, self._is_header)
        is_wide = self._label in self._classes_in(column)
        candidates = [*filter(self._is_of_attribute, self._values)] or self._values
        by_class = (e for e in candidates if self._label in self._coding(e).values())
        if not is_wide and (classes := next(by_class, None)):
            cells = list(self._long_cells(rows, names, column, classes))
        else:
            if not is_wide:
                self._require_one_class(listed, len(rows), names, titles)
            twin = self._twin(column)
            cells = [Cell(at, _text(r.get(names)), r.get(column), r.get(twin)) for at, r in rows]
        # A column of one value may give the unit. Totals that differ are counts.
        notes = [min(values) for values in self._values.values() if len(values) == 1]
        notes += ["counts" for name in ("total", "all") if len(self._values.get(name, ())) > 1]
        said = " ".join([titles, *notes])
        shares = shares_in(
            cells, str(self._file), column, self._settings.unit, said, bool(self._other)
        )
        return [Row(cell.name, share) for cell, share in zip(cells, shares, strict=True)]

    def _error(self, problem: str, setting: str, among: Iterable[str] = ()) -> InvalidInputError:
        choices = f" to one of {first}" if (first := list(islice(among, 20))) else ""
        return InvalidInputError(f"{self._file}: {problem}; set the baseline's {setting}{choices}")

    def _require_one_class(self, listed: set[str], rows: int, names: str, titles: str) -> None:
        if sections := [n for n in listed if self._classes_in(n) and not self._qualifiers(n)]:
            raise InvalidInputError(
                f"{self._file} has a section {min(sections)!r}; give the class a column of its own"
            )
        doubts = [f"`{names}` joins several columns"] if "," in names else []
        if others := self._classes_in(titles) - {self._label}:
            doubts.append(f"the lines above its header speak of {min(others)}")
        for column, values in self._values.items():
            is_free = all(map(_FIGURE.fullmatch, values)) or len(values) > 4
            if is_free and not self._is_of_attribute(column):
                continue
            is_other = set(self._coding(column).values()) - {self._label}
            is_mixed = len(values) > 1 and (len(listed) < rows or self._is_of_attribute(column))
            if is_other or is_mixed:
                setting = f"`label`, or `where` with `{column}`"
                raise self._error(f"no row is plainly about {self._label}", setting, sorted(values))
            if column not in self._where or min(values).casefold() in {"m", *_TOTALS}:
                doubts.append(f"`{column}` is {min(values)!r}")
        if doubts and not self._settings.label:
            raise self._error(f"it is not plain whose shares these are, as {doubts[0]}", "`label`")

    def _is_header(self, row: Sequence[str]) -> bool:
        """A title may speak of shares too, so the first cell counts only beside one for names."""
        names = {*_NAME_COLUMNS, tables.column_key(self._settings.name_column or "name")}
        return bool(self._share_columns(row[1:] if names.isdisjoint(row[1:]) else row))

    def _is_kept(self, found: tuple[str, tables.Row]) -> bool:
        place, row = found
        cells = {name: _text(row[tables.first_of(row, [name], place)]) for name in self._where}
        return all(cells[name].casefold() == self._where[name].casefold() for name in cells)

    def _classes_in(self, text: str) -> set[str]:
        return {label for words, label in self._names if words <= _words(text)}

    def _qualifiers(self, column: str) -> set[str]:
        """Return the words of a column's name that speak of neither a class nor a share."""
        return _words(column).difference(_PLAIN_WORDS, *(words for words, _ in self._names))

    def _share_columns(self, header: Sequence[str]) -> list[str]:
        if given := self._settings.column:
            return [name for name in header if name == tables.column_key(given)]
        if any(map(self._classes_in, header)):
            return [name for name in header if self._label in self._classes_in(name)]
        return [name for name in header if _words(name) and _words(name) <= SHARE_WORDS]

    def _share_column(self, header: Sequence[str]) -> str:
        if len(found := self._share_columns(header)) == 1:
            classes = self._classes_in(found[0])
            is_plain = len(classes) < 2 and all(map(str.isdigit, self._qualifiers(found[0])))
            if is_plain and classes - {self._label}:
                raise self._error(f"`{found[0]}` is not about {self._label}", "`label` or `column`")
            if (is_plain and not _SPREAD.search(found[0])) or self._settings.column:
                return found[0]
        doubt = f"{' or '.join(found)} could hold" if found else "no column seems to hold"
        raise self._error(f"{doubt} the shares", "`column`", header)

    def _twin(self, column: str) -> str:
        """Return the column that says the same of the only other class, if there is one."""

        def kind(name: str) -> tuple[set[str], bool]:
            return self._qualifiers(name), SHARE_WORDS.isdisjoint(_words(name))

        twins = (name for name in self._values if self._classes_in(name) == {self._other})
        return next((name for name in twins if kind(name) == kind(column)), "")

    def _name_column(self, rows: int) -> str:
        header, values = [*self._values], self._values
        if given := self._settings.name_column:
            found = [name for name in header if name == tables.column_key(given)]
        else:
            texts = [name for name in header if _are_names(values[name])] or header[:1]
            free = [name for name in texts if not self._coding(name)]
            found = (
                [name for name in _NAME_COLUMNS if name in texts][:1]
                or [name for name in texts if not _words(name).isdisjoint(_NAME_COLUMNS)]
                or [name for name in header[:1] if name in free and len(values[name]) == rows]
                or free
            )
        if len(found) != 1:
            raise self._error("it is not plain which column has the names", "`nameColumn`", header)
        return found[0]

    def _is_of_attribute(self, column: str) -> bool:
        own = _words(self._settings.attribute)
        return not _words(column).isdisjoint(own | {"sex"} if "gender" in own else own)

    def _coding(self, column: str) -> dict[str, str]:
        """Return the class that each value names. `M` alone could be `mujeres`, so it needs `F`."""
        said = {value: _BEFORE_CLASS.sub("", value).casefold() for value in self._values[column]}
        are_codes = self._is_of_attribute(column) or {*said.values()} <= {*_CODES, *_TOTALS}
        if "f" in said.values() and are_codes:
            said = {value: _CODES.get(code, code) for value, code in said.items()}
        words = {value: _words(text) for value, text in said.items()}
        return {value: label for value in said for own, label in self._names if own == words[value]}

    def _long_cells(self, rows: Rows, names: str, shares: str, classes: str) -> Iterator[Cell]:
        coding, by_name = self._coding(classes), dict[str, dict[str, list[tuple[str, object]]]]()
        for place, row in rows:
            entries = by_name.setdefault(_text(row.get(names)), {})
            label = coding.get(_text(row.get(classes)), "")
            entries.setdefault(label, []).append((place, row.get(shares)))
        for name, entries in by_name.items():
            ours = entries.get(self._label, [("", None)])
            others = entries.get(self._other, []) if self._other else []
            paired = [value for _, value in others] if len(others) == len(ours) else []
            for (place, value), other in zip_longest(ours, paired):
                yield Cell(place, name, value, other)


def _are_names(values: set[str]) -> bool:
    return 2 * sum(not _NO_NAME.fullmatch(value) for value in values) > len(values - {""})
