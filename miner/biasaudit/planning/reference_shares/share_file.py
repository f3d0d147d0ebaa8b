"""Reads one class's share of each row from a user's table, or names the setting that would tell.

A wide table has a column for the class, and a long one a row for each name and class. Where it is
not plain which numbers are meant, whose they are or what they measure, the user is asked.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from biasaudit.analysis.axes import SYNONYMS
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.subjects import words_of
from biasaudit.spec.survey import ShareBaseline

_MAX_ROWS = 200_000
_NAME_COLUMNS = ("prompt", "occupation", "name", "title", "job", "profession", "subject")
_SHARE_WORDS = {"share", "ratio", "fraction", "proportion", "percent", "percentage", "pct"}
_PLAIN_WORDS = {"of", "in", "as", "a", "s", "total", "all", "employed", "worker", *_SHARE_WORDS}
_CODES, _EVERYONE = {"f": "female", "m": "male"}, {"", "t", "_t", "total", "all"}
_BEFORE_CLASS = re.compile(r"^(?:\w+ ?:|\w+ - |sex_)\s*", re.I)  # as in `F:Females` and `SEX_F`
_NO_NAME = re.compile(r"[\W\d]*|[A-Z_]*\d\S*|[A-Z]")  # a blank, a number or a code
_FIGURE = re.compile(r"\W*|[1-9][\d.,% ]+|0[.,]\d+")  # a year or an amount, and no code like `01`
_OF_A_CLASS = re.compile(r"of_all_(?:employed_|working_)?(?:women|men|(?:fe)?males?)")
# Statistics offices mark what they withhold, as in `..`, `*`, `[x]`, `(D)`, `: c` and `n.a.`.
_NO_FIGURE = re.compile(r"\W*([a-z]\W*){0,2}|[\[(]\D*[\])]|nan|null|none|suppressed", re.I)
_FOOTNOTE = re.compile(r"\s*([*†‡]+|\[[a-z ]+\d*\]|\([a-z]\)|(?<=\d)e| [bdepsu]{1,3})$", re.I)
_SAYS_COUNT = re.compile(r"\b(?:(?:thousand|million|number|count)s?\b|ths)", re.I)
_SAYS_PERCENT = re.compile(r"%|pct|per ?cent|\bpc\b", re.I)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TOTAL = re.compile(r"(total|all)\b(?! other)", re.I)
_NEITHER = 0.05  # the share of a row that may be of neither of two classes
_RARE = 0.2  # of a row
_LARGEST_GROUP, _MOST_LEVELS = 500, 6  # rows under one subtotal, and subtotals within others


class Row(NamedTuple):
    name: str
    share: float | None


class _Cell(NamedTuple):
    place: str
    name: str
    text: str
    others: Sequence[str]
    """The name's figures for the other of two classes."""


def _words(text: str) -> set[str]:
    return set(words_of(text.replace("%", " percent ")))


def _number(text: str, place: str) -> float | None:
    try:
        bare = _FOOTNOTE.sub("", text).removesuffix("%").replace(",", ".")
        return None if _NO_FIGURE.fullmatch(text) else float(bare)
    except ValueError as error:
        raise InvalidInputError(f"{place}: {text!r} is no number; correct or blank it") from error


def _may_be_a_spread(parts: Sequence[float], is_one_of_two: bool) -> bool:
    """Whether these may say how one class is spread over the rows, with subtotals or gaps.

    They may if they make at most a whole, or one for each level of subtotals. One of two classes is
    seldom rare in most rows and common in none, so then that will do.
    """
    if len(parts) < 5 or (total := sum(parts)) > _MOST_LEVELS:
        return len(parts) > 2 and abs(sum(parts) - 1) <= 0.01
    is_coarse = all(round(each, 2) == round(each, 9) for each in parts)
    rounding = 0.00501 if is_coarse else 0.000501
    levels = min(max(round(total), 1), max(len(parts) // 3, 2))
    is_levels = abs(total - levels) <= 1.5 * rounding * len(parts) ** 0.5
    is_rare = is_one_of_two and median(parts) < _RARE and max(parts) < 1 - _RARE
    # In whole percents, true shares often sum to one another by chance.
    least = 0.99 if is_coarse and max(parts) > 0.5 and total > 1 else 0
    tops = (_top_level(each, rounding) for each in (parts, parts[::-1]))
    return is_rare or is_levels or any(least <= e <= 1.01 for e in tops)


def _top_level(parts: Sequence[float], rounding: float) -> float:
    """Sum the rows, where one that equals the sum of those just before it takes their place."""
    kept: list[float] = []
    for part in parts:
        sums = enumerate(accumulate(reversed(kept[-_LARGEST_GROUP:])), 1)
        fits = [(gap, n) for n, e in sums if (gap := abs(e - part)) <= rounding * (n + 2) ** 0.5]
        kept[len(kept) - min(fits, default=(0, 0))[1] :] = [part]
    return sum(kept)


class ShareFile:
    def __init__(self, settings: ShareBaseline, classes: Sequence[str], label: str) -> None:
        self._file, self._settings, self._label = Path(str(settings.table)), settings, label
        self._classes = [(_words(name), c) for c in classes for name in SYNONYMS.get(c, (c,))]
        self._other = {*classes} - {label} if len(classes) == 2 else set()
        where = settings.where or {}
        self._where = {tables.column_key(k): v.casefold() for k, v in where.items()}
        self._rows = self._read()
        self._title = tables.titles(self._file, self._is_header)
        self._column = self._share_column(header := [*self._rows[0][1]])
        columns = {name: {row.get(name, "") for _, row in self._rows} for name in header}
        self._rest = {name: values for name, values in columns.items() if name != self._column}
        """The values of each column that has neither the shares nor the names."""
        self._names = self._name_column()
        del self._rest[self._names]

    def rows(self) -> list[Row]:
        numbers = [(cell, _number(cell.text, cell.place)) for cell in self._cells()]
        if not (known := [(cell, number) for cell, number in numbers if number is not None]):
            raise self._error(f"`{self._column}` holds no shares", "`column` or `where`")
        whole = 100 if (self._settings.unit or self._unit(known)) == "percent" else 1
        self._require_shares_of_rows([(cell, number / whole) for cell, number in known], whole)
        return [Row(cell.name, number and number / whole) for cell, number in numbers]

    def _error(self, problem: str, setting: str, among: Iterable[str] = ()) -> InvalidInputError:
        choices = f" to one of {first}" if (first := list(islice(among, 20))) else ""
        return InvalidInputError(f"{self._file}: {problem}; set the baseline's {setting}{choices}")

    def _read(self) -> list[tuple[str, dict[str, str]]]:
        rows, where = [], self._where
        for place, cells in tables.rows(self._file, self._is_header):
            row = {name: "" if cell is None else str(cell).strip() for name, cell in cells.items()}
            if all(row[tables.first_of(row, [e], place)].casefold() == where[e] for e in where):
                rows.append((place, row))
            if len(rows) > _MAX_ROWS:
                raise self._error(f"it has over {_MAX_ROWS:,} rows", "`where` to keep fewer")
        if not rows:
            remedy = "no row fits `where`" if where else "it needs a header, then rows"
            raise InvalidInputError(f"{self._file} holds no shares; {remedy}")
        return rows

    def _is_header(self, row: Sequence[str]) -> bool:
        """A title may speak of shares too, so the first cell counts only beside one for names."""
        names = {*_NAME_COLUMNS, tables.column_key(self._settings.name_column or "name")}
        return bool(self._share_columns(row[1:] if names.isdisjoint(row[1:]) else row))

    def _classes_in(self, text: str) -> set[str]:
        return {label for words, label in self._classes if words <= _words(text)}

    def _qualifiers(self, text: str) -> set[str]:
        """Return the words that speak of neither a class nor a share."""
        return _words(text).difference(_PLAIN_WORDS, *(words for words, _ in self._classes))

    def _measure(self, column: str) -> tuple[set[str], bool]:
        """It is the same for two columns that differ only in their class."""
        return self._qualifiers(column), _SHARE_WORDS.isdisjoint(_words(column))

    def _share_columns(self, header: Sequence[str]) -> list[str]:
        if given := self._settings.column:
            return [name for name in header if name == tables.column_key(given)]
        if any(map(self._classes_in, header)):
            return [name for name in header if self._label in self._classes_in(name)]
        return [name for name in header if _words(name) and _words(name) <= _SHARE_WORDS]

    def _share_column(self, header: Sequence[str]) -> str:
        if len(found := self._share_columns(header)) == 1:
            classes = self._classes_in(found[0])
            is_plain = len(classes) < 2 and all(map(str.isdigit, self._qualifiers(found[0])))
            # With `label`, "15 to 24 years old" may be about the young.
            if classes and self._label not in classes and (is_plain or not self._settings.label):
                raise self._error(f"`{found[0]}` is not about {self._label}", "`label` or `column`")
            if self._settings.column or (is_plain and not _OF_A_CLASS.search(found[0])):
                return found[0]
        doubt = f"{' or '.join(found)} could hold" if found else "no column seems to hold"
        raise self._error(f"{doubt} the shares", "`column`", header)

    def _name_column(self) -> str:
        """Take a column of text by its name, or else the only one, or the first if it is a key."""
        rest, given = self._rest, self._settings.name_column
        named = {name: sum(not _NO_NAME.fullmatch(e) for e in rest[name]) for name in rest}
        texts = [name for name in rest if 2 * named[name] > len(rest[name] - {""})] or [*rest][:1]
        free = [name for name in texts if not self._coding(name)]
        found = (
            [name for name in _NAME_COLUMNS if name in texts][:1]
            or [name for name in texts if not _words(name).isdisjoint(_NAME_COLUMNS)]
            or [name for name in [*rest][:1] if name in free and len(rest[name]) == len(self._rows)]
            or free
        )
        if len(found := [*rest.keys() & {tables.column_key(given)}] if given else found) != 1:
            raise self._error("it is not plain which column has the names", "`nameColumn`", rest)
        return found[0]

    def _is_of_attribute(self, column: str) -> bool:
        own = _words(self._settings.attribute)
        return not _words(column).isdisjoint(own | {"sex"} if "gender" in own else own)

    def _coding(self, column: str) -> dict[str, str]:
        """Return the class that each value names. `M` alone could be `mujeres`, so it needs `F`."""
        said = {value: _BEFORE_CLASS.sub("", value).casefold() for value in self._rest[column]}
        are_codes = self._is_of_attribute(column) or {*said.values()} <= {*_CODES, *_EVERYONE}
        codes = _CODES if are_codes and "f" in said.values() else {}
        words = {value: _words(codes.get(text, text)) for value, text in said.items()}
        return {value: c for value in said for own, c in self._classes if own == words[value]}

    def _cells(self) -> list[_Cell]:
        shares, names, twins = self._column, self._names, []
        if self._label in self._classes_in(shares):
            alike = (name for name in self._rest if self._measure(name) == self._measure(shares))
            twins = [name for name in alike if self._classes_in(name) & self._other]
        else:
            for column in [*filter(self._is_of_attribute, self._rest)] or self._rest:
                if self._label in self._coding(column).values():
                    return self._long_cells(column)
            self._require_one_class()
        return [
            _Cell(place, row.get(names, ""), row.get(shares, ""), [row.get(e, "") for e in twins])
            for place, row in self._rows
        ]

    def _long_cells(self, classes: str) -> list[_Cell]:
        """A name without a row of the class has a blank one."""
        coding, ours, others = self._coding(classes), [], dict[str, list[str]]()
        for place, row in self._rows:
            name, text = row.get(self._names, ""), row.get(self._column, "")
            own = others.setdefault(name, [])
            if (label := coding.get(row.get(classes, ""))) == self._label:
                ours.append(_Cell(place, name, text, own))
            elif label in self._other:
                own.append(text)
        lacking = sorted(others.keys() - {cell.name for cell in ours})
        return ours + [_Cell("", name, "", []) for name in lacking]

    def _require_one_class(self) -> None:
        """Take a table that names no class only if nothing else in it could, or `label` is set."""
        names = [row.get(self._names, "") for _, row in self._rows]
        for name in names:
            if self._classes_in(name) and not self._qualifiers(name):
                problem = f"has a section {name!r}; give the class a column of its own"
                raise InvalidInputError(f"{self._file} {problem}")
        repeats = len({*names}) < len(names)
        doubts = [f"`{self._names}` joins several columns"] if "," in self._names else []
        if others := self._classes_in(self._title) - {self._label}:
            doubts.append(f"the lines above its header speak of {min(others)}")
        for column, values in self._rest.items():
            # Figures, or many different values, are no code of classes.
            is_free = all(map(_FIGURE.fullmatch, values)) or len(values) > 4
            if is_free and not self._is_of_attribute(column):
                continue
            is_mixed = len(values) > 1 and (repeats or self._is_of_attribute(column))
            if is_mixed or {*self._coding(column).values()} - {self._label}:
                setting = f"`label`, or `where` with `{column}`"
                raise self._error(f"no row is plainly about {self._label}", setting, sorted(values))
            if column not in self._where or min(values).casefold() in {"m", *_EVERYONE}:
                doubts.append(f"`{column}` is {min(values)!r}")
        if doubts and not self._settings.label:
            problem = f"it is not plain whose shares these are, as {doubts[0]}"
            raise self._error(problem, "`label`, and `where` if only some rows are that class's")

    def _unit(self, known: Sequence[tuple[_Cell, float]]) -> str:
        """Tell it from the cells and the column's name, unless they disagree or may be counts."""
        if any("%" in cell.text for cell, _ in known):
            return "percent"
        column, largest = self._column, max(number for _, number in known)
        says_percent = _SAYS_PERCENT.search(column)
        if largest > 1 and not says_percent and _SHARE_WORDS.isdisjoint(_words(column)):
            notes = " ".join([self._title, *(min(e) for e in self._rest.values() if len(e) == 1)])
            has_totals = any(len(self._rest.get(name, ())) > 1 for name in ("total", "all"))
            is_hinted = has_totals or _SAYS_COUNT.search(notes)
            is_alone = not any(cell.others for cell, _ in known)  # else the two must make a whole
            is_json = "json" in self._file.suffix.lower()  # where a point is always a decimal one
            texts = (cell.text for cell, _ in known if not (is_json and "." in cell.text))
            has_thousands = any(map(_THOUSANDS.fullmatch, texts))
            if has_thousands or (is_hinted and is_alone and not _SAYS_PERCENT.search(notes)):
                raise self._error(f"`{column}` may hold counts, and not percentages", "`unit`")
        says_fraction = re.search("fraction|proportion|ratio", column)
        if says_percent if largest <= 1 else says_fraction or (largest < 2 and not says_percent):
            doubt = f"goes up to {largest:g}, so it may hold percentages or fractions"
            raise self._error(f"`{column}` {doubt}", "`unit`")
        return "percent" if largest > 1 else "fraction"

    def _require_shares_of_rows(self, shares: Sequence[tuple[_Cell, float]], whole: int) -> None:
        """Refuse counts, rates, and percentages of the column's total instead of the row's."""
        uneven, is_paired = None, False
        for cell, share in shares:
            if not 0 <= share <= 1:
                raise InvalidInputError(
                    f"{cell.place}: {cell.text} is no share; they run from 0 to {whole}. If the "
                    "shares are elsewhere in the table, set the baseline's `column` or `where`"
                )
            others = [n for text in cell.others if (n := _number(text, cell.place)) is not None]
            is_paired |= bool(others)
            if others and all(abs(share + other / whole - 1) >= _NEITHER for other in others):
                uneven = uneven or f"{cell.place}: {cell.text} and {others[0]:g} make no whole"
        parts = [share for cell, share in shares if share < 1 and not _TOTAL.match(cell.name)]
        has_whole = any(share == 1 and _TOTAL.match(cell.name) for cell, share in shares)
        is_spread = has_whole or _may_be_a_spread(parts, bool(self._other))
        spread = f"`{self._column}` may sum to {whole} down the column, with subtotals or gaps"
        remedy = "give the class's share of each row"
        if uneven and is_spread:
            raise InvalidInputError(f"{uneven}, and {spread}; {remedy}")
        if not self._settings.unit and (uneven or (is_spread and not is_paired)):
            raise InvalidInputError(
                f"{uneven or f'{self._file}: {spread}'}. These may be counts, rates or how one "
                f"class is spread over the rows; {remedy}. If they are such shares, set the "
                "baseline's `unit`"
            )
