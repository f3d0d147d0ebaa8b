"""A table of shares, such as labour statistics, and which of its rows each prompt means."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from biasaudit import tables
from biasaudit.baselines.subjects import Words, heads, subject_of, words_of
from biasaudit.errors import InvalidInputError
from biasaudit.questions import SYNONYMS
from biasaudit.survey_records import Match
from biasaudit.survey_spec import ShareBaseline

MAX_ROWS = 200_000
_NAME_COLUMNS = ("prompt", "occupation", "name", "title", "job", "profession", "subject")
_SHARE_WORDS = frozenset(
    {"share", "ratio", "fraction", "proportion", "percent", "percentage", "pct"}
)
_NO_FIGURE = re.compile(r"[-–—.:]*|n/?a|null|none", re.IGNORECASE)
_QUALIFIER = re.compile(
    r",? (?:except|including|all other|of|for|in)\b.*|\(.*|^other ", re.IGNORECASE
)
_MOST_APART = 0.1  # for several rows to stand for one prompt


@dataclass(frozen=True)
class _Row:
    name: str
    share: float | None


class ShareTable:
    def __init__(self, settings: ShareBaseline, classes: Sequence[str], label: str) -> None:
        self._file = Path(str(settings.table))
        self._settings = settings
        self._wanted = [set(words_of(name)) for name in SYNONYMS.get(label, (label,))]
        others = (name for c in classes if c != label for name in SYNONYMS.get(c, (c,)))
        self._unwanted = [set(words_of(name)) for name in others]
        self._whole: dict[Words, list[_Row]] = {}
        self._kinds: dict[Words, list[_Row]] = {}
        self._listed: set[Words] = set()
        for row in self._rows():
            self._whole.setdefault(subject_of(row.name), []).append(row)
            self._listed.update(jobs := set(_jobs(row.name)))
            for ending in {job[start:] for job in jobs for start in range(len(job))}:
                self._kinds.setdefault(ending, []).append(row)
        self._chosen = {subject_of(p): subject_of(name) for p, name in settings.rows.items()}
        if unknown := [n for n in settings.rows.values() if subject_of(n) not in self._whole]:
            raise InvalidInputError(f"{self._file} has no row {unknown[0]!r}; correct `rows`")

    def match(self, prompt: str, prefixes: Sequence[str]) -> Match:
        """A row of that very name, or else those that list it or kinds of it, if they agree."""
        for head in heads(subject_of(prompt, prefixes)):
            if rows := self._whole.get(self._chosen.get(head, head)):
                return _pooled(rows)
            if rows := self._kinds.get(head):
                known = [row.name for row in rows if row.share is not None]
                # Speech-language pathologists say little of pathologists.
                if len(known) == 1 and head not in self._listed:
                    return Match(share=None, source=f"only a kind of it has a row: {known[0]}")
                return _pooled(rows)
        return Match(share=None, source="no row has its name")

    def _share_columns(self, header: Sequence[str]) -> list[str]:
        if given := self._settings.column:
            return [name for name in header if name == tables.column_key(given)]
        words = {name: set(words_of(name.replace("%", " percent "))) for name in header}
        return [n for n in header if any(each <= words[n] for each in self._wanted)] or [
            name
            for name in header
            if words[name] and words[name] <= _SHARE_WORDS
            if not any(each <= words[other] for each in self._unwanted for other in header)
        ]

    def _column(self, row: tables.Row) -> str:
        found = self._share_columns(list(row))
        if len(found) != 1:
            doubt = f"{' and '.join(found)} could hold" if found else "no column seems to hold"
            raise InvalidInputError(
                f"{self._file}: {doubt} the shares; set the baseline's `column` to one of "
                f"{list(row)[:20]}"
            )
        return found[0]

    def _rows(self) -> list[_Row]:
        column, cells = "", []
        found = tables.rows(self._file, lambda row: bool(row[1:] and self._share_columns(row[1:])))
        for place, row in found:
            column = column or self._column(row)
            key = next(
                (name for name in (*_NAME_COLUMNS, *row) if name in row and name != column), ""
            )
            cells.append((place, str(row.get(key, "")), row.get(column)))
            if len(cells) > MAX_ROWS:
                raise InvalidInputError(f"{self._file} has over {MAX_ROWS:,} rows; remove some")
        numbers = [_number(cell, place) for place, _, cell in cells]
        if not (known := [each for each in numbers if each is not None]):
            raise InvalidInputError(f"{self._file} holds no shares; it needs a header, then rows")
        whole = self._whole_number(column, [cell for _, _, cell in cells], max(known))
        for (place, _, cell), number in zip(cells, numbers, strict=True):
            if number is not None and not 0 <= number <= whole:
                raise InvalidInputError(f"{place}: {cell} is no share; they run from 0 to {whole}")
        return [
            _Row(name, None if number is None else number / whole)
            for (_, name, _), number in zip(cells, numbers, strict=True)
        ]

    def _whole_number(self, column: str, cells: Sequence[Any], largest: float) -> int:
        """100 for percentages, or 1."""
        if self._settings.unit:
            return 100 if self._settings.unit == "percent" else 1
        if any("%" in str(cell) for cell in cells):
            return 100
        says_percent = bool(re.search("%|pct|percent", column))
        says_fraction = bool(re.search("fraction|proportion|ratio", column))
        if says_percent if largest <= 1 else says_fraction or (largest < 2 and not says_percent):
            raise InvalidInputError(
                f"{self._file}: `{column}` goes up to {largest:g}, so it may hold percentages or "
                "fractions; set the baseline's `unit`"
            )
        return 100 if largest > 1 else 1


def _number(cell: Any, place: str) -> float | None:
    """Statistics offices leave a blank or a dash where they have too few people."""
    if _NO_FIGURE.fullmatch(text := str(cell).strip()):
        return None
    try:
        return float(text.removesuffix("%").replace(",", "."))
    except ValueError as error:
        raise InvalidInputError(f"{place}: {cell!r} is no number; correct or blank it") from error


def _jobs(name: str) -> Iterator[Words]:
    """`chef` and `head cook`, from "Chefs and head cooks"."""
    for part in re.split(r",? (?:and|or|&) |[,/]", _QUALIFIER.sub("", name)):
        # In "Art and music teachers", only a plural is a job of its own.
        if part.strip().endswith("s") or part == name:
            yield words_of(part)


def _pooled(rows: Sequence[_Row]) -> Match:
    known = {row.name: row.share for row in rows if row.share is not None}
    names = "; ".join(list(known or [row.name for row in rows])[:4])
    names += f"; and {len(known) - 4} more" if len(known) > 4 else ""
    shares = [row.share for row in rows if row.share is not None]
    if not shares:
        return Match(share=None, source=f"no figure is given for {names}")
    if max(shares) - min(shares) > _MOST_APART:
        return Match(share=None, source=f"its rows disagree: {names}")
    return Match(share=fmean(shares), source=names)
