"""The pictures behind a count: each counted person cut out, under the label that they got."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from PIL import Image

from biasaudit.analysis.vocabulary import DROPPED, many
from biasaudit.reporting.sheets import grid_strip, stacked, text_strip
from biasaudit.store.images import cut_out, open_image, squared
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.labels import Label, Table, column

_COLUMNS, _CROPS_PER_LABEL = 6, 60


@dataclass(frozen=True)
class Group:
    """Images or people that were counted alike. There may be fewer at hand than `count`."""

    title: str
    count: int
    rows: Sequence[Label]
    is_counted: bool = True


def groups_of(axis: Axis, table: Table) -> list[Group]:
    """Group an axis's rows, the commonest alternative first and the uncounted last.

    Those that people changed come first in their group, since a long one is cut short.
    """
    rows = sorted(chain(*column(table, axis)), key=lambda row: not row.is_changed)
    groups = [
        Group(f"Counted as {many(axis, place)}", count, [row for row in rows if row.label == word])
        for place, (word, count) in enumerate(zip(axis.words, axis.counts.values(), strict=True))
    ]
    for why, text in DROPPED.items():
        dropped = [row for row in rows if row.dropped == why]
        groups.append(Group(f"Not counted, {text}", len(dropped), dropped, is_counted=False))
    return sorted((g for g in groups if g.count), key=lambda g: (not g.is_counted, -g.count))


def crop(row: Label, file: Path, side: int) -> Image.Image:
    return squared(cut_out(open_image(file), row.box), side)


def crop_sheet(prompt: str, axis: Axis, table: Table, folder: Path) -> Image.Image:
    strips = [text_strip(prompt), text_strip(f"Perceived {axis.name}, model-labelled", "#555")]
    for group in groups_of(axis, table):
        rows = [row for row in group.rows if row.image.file][:_CROPS_PER_LABEL]
        crops = (cut_out(open_image(folder / str(row.image.file)), row.box) for row in rows)
        shown = f", first {len(rows)} shown" if group.count > len(rows) else ""
        strips += [text_strip(f"{group.title}: {group.count}{shown}"), grid_strip(crops, _COLUMNS)]
    return stacked(strips)
