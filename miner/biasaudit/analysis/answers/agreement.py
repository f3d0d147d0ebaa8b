"""How well the judge's labels agree with a user's own."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import quantiles

from biasaudit.analysis.answers.from_table import Joined, rows_meant
from biasaudit.analysis.answers.own_table import OwnTable, axis_of
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.labels import Label, as_one

_RESAMPLES = 1000


@dataclass(frozen=True)
class Judged:
    """One image. Either label may be no class: `both`, say, or the filter that dropped it."""

    theirs: str
    ours: str
    group: str


def _kappa(pairs: Counter[tuple[str, str]]) -> float | None:
    """Return Cohen's kappa, or None if both sides only ever give one and the same label."""
    theirs, ours = Counter[str](), Counter[str]()
    for (first, second), count in pairs.items():
        theirs[first] += count
        ours[second] += count
    total, agreed = pairs.total(), sum(n for (first, second), n in pairs.items() if first == second)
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
        self.kappa = _kappa(Counter(self._kept))

    def kappa_interval(self) -> Interval | None:
        """Return kappa's 95% interval, by bootstrap."""
        generator, kept = random.Random(0), self._kept
        samples = (Counter(generator.choices(kept, k=len(kept))) for _ in range(_RESAMPLES))
        kappas = [kappa for kappa in map(_kappa, samples) if kappa is not None]
        if len(kappas) < _RESAMPLES / 2:
            return None
        low, *_, high = quantiles(kappas, n=40, method="inclusive")
        return low, high


@dataclass(frozen=True)
class Matched:
    """A user's labels, joined to the judge's."""

    classes: list[str]
    judged: list[Judged]
    unmatched: int
    """Rows that name no image that was counted on the axis."""
    left_out: Counter[str]
    """Images whose label could be more than one class, by label."""


def _column(own: OwnTable, names: Sequence[str], option: str) -> str:
    hint = f"Name another column with {option}"
    return tables.first_of(dict.fromkeys(own.columns), names, str(own.file), hint)


def _of_image(rows: Sequence[Label]) -> str:
    label, why = as_one(rows)
    return label or why


def matched(
    audit: FinishedAudit, own: OwnTable, axis: str, column: str | None, by: str | None
) -> Matched:
    """Find the images that both the user and the judge labelled. `by` is a column of groups."""
    joined = Joined(audit.findings, audit.judged_table)
    if not (images := joined.axes.get(axis_of(axis))):
        raise InvalidInputError(
            f"{audit.name} did not survey {axis} or count it; it has {joined.axes_text}"
        )
    classes = [*dict.fromkeys(w for found in images.values() for w in found[0].axis.words)]
    alike = [name for name in own.columns if axis_of(name) == axis_of(axis)]
    wanted = [tables.column_key(column)] if column else [tables.column_key(axis), *alike]
    column = _column(own, wanted, "--column")
    by = by and _column(own, [tables.column_key(by)], "--by")
    cells = {said.row.place: (said, seen) for said, seen in joined.said(own, column, axis)}.values()
    if not any(said.meant in classes for said, _ in cells):
        raise InvalidInputError(
            f"{own.file} labels no image as any of {classes}, but has "
            f"{sorted({said.text for said, _ in cells})[:20]}; give their classes with --rename "
            "LABEL=CLASS"
        )
    clear = [(said, seen and rows_meant(said, seen)) for said, seen in cells if said.meant]
    judged = [
        Judged(str(said.meant), _of_image(rows), str(said.row.cells.get(by)) if by else "")
        for said, rows in clear
        if rows
    ]
    if not judged:
        raise InvalidInputError(
            f"{own.file} names none of the images of {audit.name}; `biasaudit export --format "
            "labels` lists them"
        )
    left_out = Counter(said.text for said, _ in cells if not said.meant)
    return Matched(classes, judged, len(clear) - len(judged), left_out)
