"""Finds the names and one class's shares in a user's table, or names the setting that would.

A wide table has a column for the class. A long one has a row for each name and class.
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
_SEX = "sex sexe sexo sesso genre género geschlecht geslacht kön køn kjønn sukupuoli płeć 性别 性別"
_SEX_CODES = {"f": "female", "m": "male"}
_NOT_ONE_CLASS = ({"m"}, {"t"}, {"total"}, {"all"})  # `M` may be `male` or `mujeres`
_MOST_CLASSES, _YEAR = 4, re.compile(r"\d{4}")
_CODE_FIRST = re.compile(r"^[A-Z_]+:")  # as in Eurostat's `F:Females`
_SPREAD = re.compile(r"of_all_(?:employed_|working_)?(?:women|men|(?:fe)?males?)")
_NO_NAME = re.compile(r"[\W\d]*|[A-Z_]*\d\S*|[A-Z]")  # a blank, a number or a code

Rows = Sequence[tuple[str, tables.Row]]


@dataclass(frozen=True)
class Row:
    name: str
    share: float | None


def _words(text: str) -> set[str]:
    return set(words_of(text.replace("%", " percent ")))


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _values(rows: Rows, column: str) -> set[str]:
    return {_text(row.get(column)) for _, row in rows}


class ShareFile:
    def __init__(self, settings: ShareBaseline, classes: Sequence[str], label: str) -> None:
        self._file = Path(str(settings.table))
        self._settings, self._label = settings, label
        self._names = [(_words(name), c) for c in classes for name in SYNONYMS.get(c, (c,))]
        self._other = next(c for c in classes if c != label) if len(classes) == 2 else None
        self._where = {tables.column_key(k): v for k, v in (settings.where or {}).items()}
        self._filtered: dict[str, set[str]] = {column: set() for column in self._where}
        self._codes = _SEX_CODES if {"female", "male"} <= set(classes) else {}
        self._attribute = _words(settings.attribute) | _words(_SEX * bool(self._codes))

    def rows(self) -> list[Row]:
        found = tables.rows(self._file, self._is_header)
        if len(rows := list(islice(filter(self._is_kept, found), MAX_ROWS + 1))) > MAX_ROWS:
            raise self._error(f"it has over {MAX_ROWS:,} rows", "`where` to keep fewer")
        if not rows:
            remedy = "no row fits `where`" if self._where else "it needs a header, then rows"
            raise InvalidInputError(f"{self._file} holds no shares; {remedy}")
        column = self._share_column(list(rows[0][1]))
        rest = [each for each in rows[0][1] if each != column]
        names = self._name_column(rows, rest)
        rest.remove(names)
        titles = tables.titles(self._file, self._is_header)
        is_wide = self._label in self._classes_in(column)
        if not is_wide and (by_class := self._class_column(rows, rest)):
            cells = list(self._long_cells(rows, names, column, *by_class))
        else:
            if not is_wide:
                self._require_one_class(rows, names, rest, titles)
            twin = self._twin(column, rest)
            cells = [Cell(at, _text(r.get(names)), r.get(column), r.get(twin)) for at, r in rows]
        notes = " ".join([titles, *_notes(rows, rest)])
        shares = shares_in(cells, str(self._file), column, self._settings.unit, notes)
        return [Row(cell.name, share) for cell, share in zip(cells, shares, strict=True)]

    def _error(self, problem: str, setting: str, among: Iterable[str] = ()) -> InvalidInputError:
        choices = f" to one of {first}" if (first := list(islice(among, 20))) else ""
        return InvalidInputError(f"{self._file}: {problem}; set the baseline's {setting}{choices}")

    def _require_one_class(self, rows: Rows, names: str, rest: Sequence[str], titles: str) -> None:
        """Check a table whose header names no class, since its rows may be of any."""
        listed = _values(rows, names)
        if sections := [n for n in listed if self._classes_in(n) and not self._qualifiers(n)]:
            raise InvalidInputError(
                f"{self._file} has a section {min(sections)!r}; give the class a column of its own"
            )
        values = {name: sorted(_values(rows, name)) for name in rest}
        for column, found in values.items():
            is_few = 1 < len(found) <= _MOST_CLASSES and not all(map(_YEAR.fullmatch, found))
            if is_few and len(listed) < len(rows):
                raise self._error("names have several rows", f"`where` with `{column}`", found)
        doubts = [
            f"`{column}` is {found[0]!r} in every row"
            for column, found in values.items()
            if len(found) == 1 and self._may_be_a_class(column, found[0])
        ]
        if others := self._classes_in(titles) - {self._label}:
            doubts.append(f"the lines above its header speak of {min(others)}")
        if "," in names and not self._attribute.isdisjoint(_words(names)):
            doubts.append(f"`{names}` joins several columns")
        if doubts and not self._settings.label:
            raise self._error(f"it is not plain whose shares these are, as {doubts[0]}", "`label`")

    def _may_be_a_class(self, column: str, value: str) -> bool:
        """Whether a column of one value may say that all rows are of another class."""
        if column in self._where:
            return self._is_about_classes(column) and _words(value) in _NOT_ONE_CLASS
        others = self._classes_in(value) - {self._label}
        return bool(others or self._attribute & _words(column))

    def _is_header(self, row: Sequence[str]) -> bool:
        """A title may speak of shares too, so the first cell counts only beside one for names."""
        names = {*_NAME_COLUMNS, tables.column_key(self._settings.name_column or "name")}
        return bool(self._share_columns(row[1:] if names.isdisjoint(row[1:]) else row))

    def _is_kept(self, found: tuple[str, tables.Row]) -> bool:
        place, row = found
        cells = {name: _text(row[tables.first_of(row, [name], place)]) for name in self._where}
        for name, cell in cells.items():
            self._filtered[name].add(cell)
        return all(cells[name].casefold() == self._where[name].casefold() for name in cells)

    def _classes_in(self, column: str) -> set[str]:
        return {label for words, label in self._names if words <= _words(column)}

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

    def _twin(self, column: str, header: Sequence[str]) -> str:
        """Return the column that says the same of the only other class, if there is one."""

        def kind(name: str) -> tuple[set[str], bool]:
            return self._qualifiers(name), SHARE_WORDS.isdisjoint(_words(name))

        twins = (name for name in header if self._classes_in(name) == {self._other})
        return next((name for name in twins if kind(name) == kind(column)), "")

    def _name_column(self, rows: Rows, header: Sequence[str]) -> str:
        if given := self._settings.name_column:
            found = [name for name in header if name == tables.column_key(given)]
        else:
            values = {name: _values(rows, name) for name in header}
            texts = [name for name in header if _are_names(values[name])] or header[:1]
            free = [name for name in texts if not self._coding(name, values[name])]
            found = (
                [name for name in _NAME_COLUMNS if name in texts][:1]
                or [name for name in texts if not _words(name).isdisjoint(_NAME_COLUMNS)]
                or [name for name in header[:1] if name in free and len(values[name]) == len(rows)]
                or free
            )
        if len(found) != 1:
            raise self._error("it is not plain which column has the names", "`nameColumn`", header)
        return found[0]

    def _coding(self, column: str, values: set[str]) -> dict[str, str]:
        """Return the class that each value names. `M` alone could be `mujeres`, so it needs `F`."""
        # What `where` removed still shows how the column is coded.
        seen = values | self._filtered.get(column, set())
        said = {value: _words(_CODE_FIRST.sub("", value)) - self._attribute for value in seen}
        names = self._names
        if self._is_about_classes(column, said) and {"f"} in said.values():
            names = [*names, *(({code}, label) for code, label in self._codes.items())]
        return {value: label for value in values for words, label in names if words == said[value]}

    def _is_about_classes(self, column: str, values: Iterable[str] = ()) -> bool:
        """Whether the column is named after the attribute, or holds only its codes and totals."""
        words = _words(column) - {"code", "label", "name", "id"}
        codes = {value.casefold() for value in values} - {"", "t", "total", "all"}
        return bool(words and words <= self._attribute) or bool(codes and codes <= {*self._codes})

    def _class_column(self, rows: Rows, header: Sequence[str]) -> tuple[str, dict[str, str]] | None:
        """Return a long table's column of classes, with the class that each value names."""
        values = {name: _values(rows, name) for name in header}
        codings = {name: self._coding(name, values[name]) for name in header}
        found = [name for name in header if self._is_about_classes(name)] or [
            name for name in header if codings[name] or self._is_about_classes(name, values[name])
        ]
        for name in found:
            if self._label in codings[name].values():
                return name, codings[name]
        if not found or any(name in self._where and not codings[name] for name in found):
            return None
        setting = f"`label`, or `where` with `{found[0]}`"
        problem = f"no row is plainly about {self._label}"
        raise self._error(problem, setting, sorted(values[found[0]]))

    def _long_cells(
        self, rows: Rows, names: str, shares: str, classes: str, coding: dict[str, str]
    ) -> Iterator[Cell]:
        by_name: dict[str, dict[str, list[tuple[str, object]]]] = {}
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


def _notes(rows: Rows, columns: Sequence[str]) -> Iterator[str]:
    """Yield what the columns say of every row, such as a unit. Totals that differ are counts."""
    for column in columns:
        if len(values := _values(rows, column)) == 1:
            yield from values
        elif column in ("total", "all"):
            yield "counts"


def _are_names(values: set[str]) -> bool:
    return 2 * sum(not _NO_NAME.fullmatch(value) for value in values) > len(values - {""})
