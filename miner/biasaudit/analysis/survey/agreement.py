"""How well a survey's labels agree with a user's own."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from statistics import quantiles

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.folder_labels import FILE_COLUMNS
from biasaudit.analysis.survey.class_names import classes_of
from biasaudit.base import tables
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.labels import LabelledImage

_RESAMPLES = 1000
# FairFace's predict.py lists the faces that it cuts out: `detected_faces/0_face1.png` of `0.png`.
_CROP_COLUMN = "face_name_align"
_CROP = re.compile(r"(?:.*[/\\])?(.+)_face\d+(\.\w+)")

Name = tuple[str, ...]  # the end of a path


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


def _endings(path: str) -> Iterator[Name]:
    parts = PurePosixPath(path.replace("\\", "/")).parts
    return (parts[start:] for start in range(len(parts)))


def _names(image: LabelledImage) -> Iterator[Name]:
    """Yield the paths that may name this image. A copy's bare name is a new number, so is none."""
    yield from _endings(image.source or "")
    yield from (each for each in _endings(image.file or "") if each[1:] or not image.source)


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


@dataclass(frozen=True)
class Matched:
    """A user's labels, joined to a survey's images."""

    judged: list[Judged]
    unmatched: int
    """Rows that name no surveyed image."""
    left_out: Counter[str]
    """Images whose label could be more than one class, by label."""


@dataclass(frozen=True)
class OwnLabels:
    """A user's table: a row for each image, named by its path or by any ending of it."""

    file: Path
    attribute: str
    column: str | None = None
    by: str | None = None
    file_column: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)

    def _entries(self) -> Iterator[tuple[str, str, str, str, bool]]:
        """Yield each row's place, path, label and group, and whether it is of one face."""
        plain = tables.column_key(self.attribute)
        labels = [tables.column_key(self.column)] if self.column else [plain, f"perceived_{plain}"]
        files = [*FILE_COLUMNS, _CROP_COLUMN]
        files = [tables.column_key(self.file_column)] if self.file_column else files

        def column(row: tables.Row, names: list[str], place: str, option: str) -> str:
            try:
                return tables.first_of(row, names, place)
            except InvalidInputError as error:
                raise InvalidInputError(f"{error}. Name another column with {option}") from error

        for place, row in tables.rows(self.file, tables.has_column(*files)):
            path = _text(row[paths := column(row, files, place, "--file-column")])
            label = " ".join(_text(row[column(row, labels, place, "--column")]).casefold().split())
            by = self.by and column(row, [tables.column_key(self.by)], place, "--by")
            if crop := paths == _CROP_COLUMN and _CROP.fullmatch(path):
                path = crop[1] + crop[2]
            if label and path:
                yield place, path, label, str(row[by]) if by else "", bool(crop)

    def _rows(self, classes: Sequence[str]) -> tuple[dict[Name, tuple[str, str]], Counter[str]]:
        """Return each image's label and group, and count the images that are left out."""
        entries = list(self._entries())
        meant = classes_of({label for _, _, label, _, _ in entries}, classes, self.renamed)
        found: dict[Name, tuple[str, str]] = {}
        doubtful: dict[Name, str] = {}
        for place, path, label, group, is_face in entries:
            name, entry = next(_endings(path), ()), (meant[label] or label, group)
            first = found.setdefault(name, entry)
            if first != entry and not is_face:
                raise InvalidInputError(f"{place}: {path} has another label above; keep one")
            if first != entry:
                doubtful[name] = "faces that differ"
            elif meant[label] is None:
                doubtful.setdefault(name, label)
        rows = {name: entry for name, entry in found.items() if name not in doubtful}
        if not any(label in classes for label, _ in found.values()):
            raise InvalidInputError(
                f"{self.file} labels no image as any of {list(classes)}, but has "
                f"{sorted(meant)[:20]}; give their classes with --rename LABEL=CLASS"
            )
        return rows, Counter(doubtful.values())

    def match(self, audit: FinishedAudit, classes: Sequence[str]) -> Matched:
        """Find the images that both the user and the survey labelled."""
        rows, left_out = self._rows(classes)
        found: dict[Name, tuple[LabelledImage, Judged]] = {}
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
        return Matched([judged for _, judged in found.values()], len(rows) - len(found), left_out)
