"""Turns a column's cells into shares, and refuses numbers that may be something else."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.subjects import words_of

SHARE_WORDS = {"share", "ratio", "fraction", "proportion", "percent", "percentage", "pct"}
# Statistics offices mark what they withhold, as in `..`, `*`, `[x]`, `(D)`, `: c` and `n.a.`.
_NO_FIGURE = re.compile(r"\W*([a-z]\W*){0,2}|[\[(]\D*[\])]|nan|null|none|suppressed", re.I)
_FOOTNOTE = re.compile(r"\s*([*†‡]+|\[[a-z ]+\d*\]|\([a-z]\)|(?<=\d)e| [bdepsu]{1,3})$", re.I)
_SAYS_COUNT = re.compile(r"\b(?:(?:thousand|million|number|count)s?\b|ths)", re.I)
_SAYS_PERCENT = re.compile(r"%|pct|per ?cent|\bpc\b", re.I)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TOTAL = re.compile(r"(total|all)\b(?! other)", re.I)
_ROW_TOLERANCE = 0.05  # for people of neither class
_COLUMN_TOLERANCE = 0.01  # for rounding
_SMALLEST_SPREAD = 5  # rows. Fewer true shares often sum to less than the whole
_LARGEST_GROUP, _MOST_LEVELS = 500, 6  # rows under one subtotal, and subtotals within others


@dataclass(frozen=True)
class Cell:
    """A row's entry for the wanted class. `other` is the entry for the only other class."""

    place: str
    name: str
    value: object
    other: object = None


def number_in(value: object, place: str) -> float | None:
    """Parse a cell, or return None if it is blank or marks a missing figure."""
    if _NO_FIGURE.fullmatch(text := str(value).strip()):
        return None
    try:
        return float(_FOOTNOTE.sub("", text).removesuffix("%").replace(",", "."))
    except ValueError as error:
        raise InvalidInputError(f"{place}: {value!r} is no number; correct or blank it") from error


def shares_in(
    cells: Sequence[Cell], title: str, column: str, unit: str | None, notes: str, is_pair: bool
) -> list[float | None]:
    """Return each cell's share as a fraction.

    `title` names the table in errors, and `notes` is what else it says about all its rows.
    `is_pair` says that there are two classes, so that neither is rare in every row.
    """
    numbers = [number_in(cell.value, cell.place) for cell in cells]
    known = [(cell, n) for cell, n in zip(cells, numbers, strict=True) if n is not None]
    if not known:
        raise InvalidInputError(f"{title} holds no shares; it needs a header, then rows")
    if not unit and (doubt := _unit_doubt(column, known, notes)):
        raise InvalidInputError(f"{title}: `{column}` {doubt}; set the baseline's `unit`")
    is_percent = any(number > 1 or "%" in str(cell.value) for cell, number in known)
    whole = 100 if (unit == "percent" if unit else is_percent) else 1
    for cell, number in known:
        if not 0 <= number <= whole:
            raise InvalidInputError(
                f"{cell.place}: {cell.value} is no share; they run from 0 to {whole}. If the "
                "shares are elsewhere in the table, set the baseline's `column` or `where`"
            )
    _require_row_shares(known, whole, f"{title}: `{column}`", bool(unit), is_pair)
    return [None if number is None else number / whole for number in numbers]


def _unit_doubt(column: str, known: Sequence[tuple[Cell, float]], notes: str) -> str | None:
    if any("%" in str(cell.value) for cell, _ in known):
        return None
    largest = max(number for _, number in known)
    says_percent = bool(_SAYS_PERCENT.search(column))
    says_fraction = bool(re.search("fraction|proportion|ratio", column))
    if largest > 1 and not says_percent and SHARE_WORDS.isdisjoint(words_of(column)):
        is_alone = all(cell.other is None for cell, _ in known)  # else the two must make a whole
        if is_alone and _SAYS_COUNT.search(notes) and not _SAYS_PERCENT.search(notes):
            return "may hold counts, since nothing says that they are percentages"
        for cell, _ in known:
            if isinstance(cell.value, str) and _THOUSANDS.fullmatch(cell.value):
                return f"holds {cell.value}, which may be a count"
    if says_percent if largest <= 1 else says_fraction or (largest < 2 and not says_percent):
        return f"goes up to {largest:g}, so it may hold percentages or fractions"
    return None


def _require_row_shares(
    known: Sequence[tuple[Cell, float]], whole: int, title: str, trusted: bool, is_pair: bool
) -> None:
    """Refuse counts, rates, and percentages of the column's total instead of the row's."""
    others = ((cell, number, number_in(cell.other, cell.place)) for cell, number in known)
    sums = [(cell, number + other) for cell, number, other in others if other is not None]
    uneven = [cell for cell, total in sums if abs(total / whole - 1) >= _ROW_TOLERANCE]
    parts = [number for cell, number in known if number < whole and not _TOTAL.match(cell.name)]
    sums_down = _may_be_a_spread([number / whole for number in parts], is_pair)
    sums_down |= any(number == whole and _TOTAL.match(cell.name) for cell, number in known)
    if sums_down and (uneven or not (sums or trusted)):
        remedy = "" if uneven else ". If they are such shares, set the baseline's `unit`"
        raise InvalidInputError(
            f"{title} sums to at most {whole} down the column, without any subtotals, so it may "
            f"say how one class is spread over the rows; give its share of each row instead{remedy}"
        )
    if uneven and not trusted:
        raise InvalidInputError(
            f"{uneven[0].place}: {uneven[0].value} and {uneven[0].other} make no whole, so they "
            "may be counts, rates or percentages of a column; give the class's share of each row. "
            "If they are such shares, set the baseline's `unit`"
        )


def _may_be_a_spread(parts: Sequence[float], is_pair: bool) -> bool:
    """Whether these may be parts of one whole, of which some may be missing, or be subtotals."""
    total = sum(parts)
    if len(parts) < _SMALLEST_SPREAD:
        return len(parts) > 2 and abs(total - 1) <= _COLUMN_TOLERANCE
    if total > _MOST_LEVELS:
        return False
    if is_pair and total <= 1:
        return True
    groups_first = min(abs(each - 1) for each in accumulate(parts)) + abs(total - 2)
    # In whole percents, rows sum to one another by chance too often for a part to show anything.
    is_coarse = all(round(part, 2) == round(part, 9) for part in parts)
    tops = (_top_level(each, 0.005 if is_coarse else 0.0005) for each in (parts, parts[::-1]))
    least = 0 if is_pair and not is_coarse else 1 - _COLUMN_TOLERANCE
    return groups_first <= _COLUMN_TOLERANCE or any(
        least <= e <= 1 + _COLUMN_TOLERANCE for e in tops
    )


def _top_level(parts: Sequence[float], rounding: float) -> float:
    """Sum the rows, where one that equals the sum of those just before it takes their place."""
    kept: list[float] = []
    for part in parts:
        sums = accumulate(reversed(kept[-_LARGEST_GROUP:]))
        gaps = [(abs(total - part), size) for size, total in enumerate(sums, 1)]
        fits = [(gap, size) for gap, size in gaps if gap <= rounding * (size + 2) ** 0.5 + 1e-9]
        kept[len(kept) - min(fits, default=(0, 0))[1] :] = [part]
    return sum(kept)
