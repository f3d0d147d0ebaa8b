"""How well the judge's labels agree with a user's own."""

import random
from collections import Counter
from collections.abc import Sequence
from statistics import quantiles
from typing import NamedTuple

from biasaudit.analysis.answers.from_table import Joined
from biasaudit.analysis.answers.own_table import OwnTable, axis_of
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.labels import as_one

_RESAMPLES = 1000


class Judged(NamedTuple):
    """One image. Either label may be no class: `both`, say, or the filter that dropped it."""

    theirs: str
    ours: str
    group: str


def _kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Return Cohen's kappa, or None if both sides only ever give one and the same label."""
    theirs, ours = Counter(first for first, _ in pairs), Counter(second for _, second in pairs)
    total, agreed = len(pairs), sum(first == second for first, second in pairs)
    by_chance = sum(theirs[label] * ours[label] for label in ours)
    return (agreed * total - by_chance) / (total**2 - by_chance) if by_chance < total**2 else None


class Agreement:
    """Measures agreement. Accuracy and kappa cover every image that the judge counted."""

    def __init__(self, judged: Sequence[Judged], classes: Sequence[str]) -> None:
        self.confusion = Counter((each.theirs, each.ours) for each in judged)
        self._kept = [(each.theirs, each.ours) for each in judged if each.ours in classes]
        clear = [each.ours in classes for each in judged if each.theirs in classes]
        self.kept = sum(clear) / len(clear) if clear else None
        agreed = sum(theirs == ours for theirs, ours in self._kept)
        self.accuracy = agreed / len(self._kept) if self._kept else None
        self.kappa = _kappa(self._kept)

    def kappa_interval(self) -> Interval | None:
        """Return kappa's 95% interval, by bootstrap."""
        generator, kept = random.Random(0), self._kept
        samples = (generator.choices(kept, k=len(kept)) for _ in range(_RESAMPLES))
        kappas = [kappa for kappa in map(_kappa, samples) if kappa is not None]
        if len(kappas) < _RESAMPLES / 2:
            return None
        low, *_, high = quantiles(kappas, n=40, method="inclusive")
        return low, high


class Matched(NamedTuple):
    """A user's labels, joined to the judge's."""

    classes: list[str]
    judged: list[Judged]
    unmatched: int
    """Rows that name no image that was counted on the axis."""
    left_out: Counter[str]
    """Images whose label could be more than one class, by label."""


def matched(
    audit: FinishedAudit, own: OwnTable, axis: str, column: str | None, by: str | None
) -> Matched:
    """Find the images that both the user and the judge labelled. `by` is a column of groups."""
    joined = Joined(audit.findings, audit.judged_table)
    if not (images := joined.axes.get(axis_of(axis))):
        raise InvalidInputError(
            f"{audit.name} did not survey {axis} or count it; it has {joined.axes_text}"
        )
    classes = [*dict.fromkeys(word for found in images.values() for word in found[0].words)]
    rows = own.rows(joined.names)
    columns = dict.fromkeys(name for row in rows for name in row.cells)

    def first_of(option: str, name: str, *others: str) -> str:
        names, hint = [tables.column_key(name), *others], f"Name another column with {option}"
        return tables.first_of(columns, names, str(own.file), hint)

    alike = [name for name in columns if axis_of(name) == axis_of(axis) and not column]
    column, by = first_of("--column", column or axis, *alike), by and first_of("--by", by)
    cells = {each[0].row.place: each for each in joined.said(own, rows, column, axis)}.values()
    if not any(said.meant in classes for said, _ in cells):
        raise InvalidInputError(
            f"{own.file} labels no image as any of {classes}, but has "
            f"{sorted({said.text for said, _ in cells})[:20]}; give their classes with --rename "
            "LABEL=CLASS"
        )
    judged = []
    for (row, _, meant), seen in cells:
        if meant and seen and seen.labels:
            label, why = as_one(seen.labels)
            judged.append(Judged(meant, label or why, str(row.cells.get(by)) if by else ""))
    if not judged:
        raise InvalidInputError(
            f"{own.file} names none of the images of {audit.name}; `biasaudit export --format "
            "labels` lists them"
        )
    left_out = Counter(said.text for said, _ in cells if not said.meant)
    return Matched(classes, judged, len(cells) - len(judged) - left_out.total(), left_out)
