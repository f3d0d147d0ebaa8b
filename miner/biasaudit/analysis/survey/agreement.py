"""How well a survey's labels agree with a user's own."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from statistics import quantiles

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.folder_labels import FILE_COLUMNS
from biasaudit.analysis.questions import SYNONYMS
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.survey import LabelledImage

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
    """Measures agreement. Accuracy and kappa cover every image that the survey counted."""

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


def _endings(path: str) -> Iterator[tuple[str, ...]]:
    parts = PurePosixPath(path.replace("\\", "/")).parts
    return (parts[start:] for start in range(len(parts)))


def _names(image: LabelledImage) -> Iterator[tuple[str, ...]]:
    """Yield the paths that may name this image. A copy's bare name is a new number, so is none."""
    yield from _endings(image.source or "")
    yield from (each for each in _endings(image.file or "") if each[1:] or not image.source)


@dataclass(frozen=True)
class OwnLabels:
    """A user's table: a row for each image, named by its path or by any ending of it."""

    file: Path
    attribute: str
    column: str | None = None
    by: str | None = None

    def _rows(self, classes: Sequence[str]) -> dict[tuple[str, ...], tuple[str, str]]:
        plain = tables.column_key(self.attribute)
        names = [tables.column_key(self.column)] if self.column else [plain, f"perceived_{plain}"]
        known = {name.casefold(): c for c in classes for name in SYNONYMS.get(c, (c,))}
        found: dict[tuple[str, ...], tuple[str, str]] = {}
        for place, row in tables.rows(self.file, tables.has_column(*FILE_COLUMNS)):
            path = str(row[tables.first_of(row, FILE_COLUMNS, place)] or "")
            label = " ".join(str(row[tables.first_of(row, names, place)] or "").casefold().split())
            by = self.by and tables.first_of(row, [tables.column_key(self.by)], place)
            if label and path:
                entry = known.get(label, label), str(row[by]) if by else ""
                if found.setdefault(next(_endings(path), ()), entry) != entry:
                    raise InvalidInputError(f"{place}: {path} has another label above; keep one")
        if not any(label in classes for label, _ in found.values()):
            raise InvalidInputError(f"{self.file} labels no image as any of {list(classes)}")
        return found

    def judged(self, audit: FinishedAudit, classes: Sequence[str]) -> tuple[list[Judged], int]:
        """Return the images that both labelled, and how many rows match no surveyed image."""
        rows = self._rows(classes)
        found: dict[tuple[str, ...], tuple[LabelledImage, Judged]] = {}
        for image in audit.labelled_images():
            ours = image.labels.get(self.attribute) or image.dropped.get(self.attribute)
            if ours and (name := next((each for each in _names(image) if each in rows), None)):
                theirs, group = rows[name]
                first, _ = found.setdefault(name, (image, Judged(theirs, ours, group)))
                if (first.source or first.file) != (image.source or image.file):
                    raise InvalidInputError(
                        f"{self.file}: {'/'.join(name)} could be more than one image; give its "
                        "folder too"
                    )
        if not found:
            raise InvalidInputError(
                f"{self.file} names none of the images of {audit.name}; `biasaudit export --format "
                "labels` lists them"
            )
        return [judged for _, judged in found.values()], len(rows) - len(found)
