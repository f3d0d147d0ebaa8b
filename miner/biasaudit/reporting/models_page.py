"""The page of several models: their ranking, a grid of shares, and the pictures behind each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

from PIL import Image

from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.side_by_side.lineup import Lineup
from biasaudit.analysis.side_by_side.rows import Cell, Row
from biasaudit.analysis.vocabulary import DROPPED
from biasaudit.reporting import about, side_by_side
from biasaudit.reporting.gallery import Gallery
from biasaudit.reporting.templating import render
from biasaudit.store.images import data_uri, open_image, squared
from biasaudit.store.records.labels import Label, by_image

MOST_MODELS = 10
GENERATOR = "biasaudit compare"  # by which a page is known as one that may be written again
_MOST_PROMPTS, _MOST_ROWS, _MOST_PLOTS, _LEADS = 400, 1600, 48, 2
_MOST_BYTES = 14_500_000  # MLflow's viewer is known to open 15 MB
# How many pictures a sheet has, at what side: the first of these that fits its part of the page.
_FORMS = ((24, 128), (12, 112), (8, 80), (6, 64), (4, 48), (3, 40), (2, 32), (1, 24))
_BYTES_PER_PIXEL = 0.2  # the least that a thumbnail takes, so that no form is tried in vain


@dataclass(frozen=True)
class Sheet:
    """One model's pictures of one prompt, in one strip, with each one's name and labels."""

    uri: str
    captions: list[tuple[str, str]]
    of: int


def _caption(rows: Sequence[Label], cells: Sequence[tuple[Row, Cell]]) -> str:
    """Such as: women, young / men, old."""
    people = defaultdict[int | None, list[str]](list)
    for row, cell in cells:
        for each in (each for each in rows if each.axis == cell.axis.key):
            why = f"{row.name}: {DROPPED.get(str(each.dropped), each.dropped)}"
            people[each.person].append(row.text(each.label) if each.label else why)
    return " / ".join(", ".join(words) for words in people.values())


def _strip(pictures: Sequence[Image.Image], side: int) -> str:
    strip = Image.new("RGB", (side * len(pictures), side))
    for place, picture in enumerate(pictures):
        strip.paste(squared(picture, side), (place * side, 0))
    return data_uri(strip, 65 if side > 64 else 45, "webp")


@dataclass(frozen=True)
class ModelsPage:
    lineup: Lineup

    @cached_property
    def prompts(self) -> dict[str, int]:
        """Those that the grid has room for, with their numbers."""
        names = [*dict.fromkeys(row.prompt for row in self.lineup.rows)]
        return {prompt: number for number, prompt in enumerate(names[:_MOST_PROMPTS])}

    @cached_property
    def rows(self) -> list[Row]:
        """If there are too many, the catalogue's make way."""
        rows = [row for row in self.lineup.rows if row.prompt in self.prompts]
        kept = {*map(id, sorted(rows, key=lambda row: not row.is_main)[:_MOST_ROWS])}
        return [row for row in rows if id(row) in kept]

    @cached_property
    def galleries(self) -> list[Gallery]:
        return [
            Gallery(e.file, e.table, partial(e.output.has_image, manifest=e.manifest))
            for e in self.lineup.counted
        ]

    def _leads(self) -> list[Row]:
        """The first rows of what only one does, of the other differences and of what all do."""
        kinds = ([row for row in self.rows if row.pattern == p] for p in ("one", "differ", "all"))
        found = sorted(
            (row for rows in kinds for row in rows[:_LEADS]), key=lambda r: not r.is_main
        )
        return found or [row for row in self.rows if row.skews][:_LEADS]

    def _plots(self) -> list[tuple[Row, str]]:
        """Each share with a skew in some version, or else the row's own; the changed ones first."""
        turned = {id(row) for row, _ in self.lineup.turns}
        rows = sorted(self.rows, key=lambda row: (id(row) not in turned, not row.differs))
        rows = rows if self.lineup.are_versions else []
        return [(row, word) for row in rows for word in row.skews or [row.word]]

    def _cells(self) -> dict[tuple[str, int], list[tuple[Row, Cell]]]:
        found = defaultdict[tuple[str, int], list[tuple[Row, Cell]]](list)
        for row in sorted(self.rows, key=lambda row: (row.name != GENDER.name, not row.is_main)):
            for column, cell in enumerate(row.cells):
                if isinstance(cell, Cell):
                    found[row.prompt, column].append((row, cell))
        return found

    def _sheet(self, column: int, cells: Sequence[tuple[Row, Cell]], room: float) -> Sheet:
        """Images are put in order of their labels and picked evenly, so each has its share."""
        each, gallery = cells[0][1].evaluation, self.galleries[column]
        own = {image.file for image in each.used_images}
        images = [
            (_caption(rows, cells), rows[0]._replace(box=None).short_name, file)
            for rows in by_image(gallery.table(each))
            if (file := rows[0].image.file) and (file in own or gallery.has_file(file))
        ]
        images, opened = sorted(e for e in images if e[0]), dict[str, Image.Image]()
        total = max(len(images), each.images_used)
        for most, side in _FORMS if images else ():
            count = min(most, len(images))
            if count * side**2 * _BYTES_PER_PIXEL > room:
                continue
            picked = [images[(2 * n + 1) * len(images) // (2 * count)] for n in range(count)]
            for *_, file in (e for e in picked if e[2] not in opened):
                opened[file] = squared(open_image(gallery.file(file)), side)
            uri = _strip([opened[file] for *_, file in picked], side)
            sheet = Sheet(uri, [(name, caption) for caption, name, _ in picked], total)
            if len(render("sheet.html.jinja", sheet=sheet).encode()) <= room:
                return sheet
        return Sheet("", [], total)

    def _limits(self) -> Iterator[str]:
        cells = [cell for row in self.rows for cell in row.counted]
        results = [each.result for each in self.lineup.audits]
        yield from about.counting_limits([cell.axis for cell in cells], results)
        if not self.lineup.rankings:
            return
        yield (
            f"The ranking holds for these {self.lineup.noun}s alone. More variety is not always "
            "fairer, and says nothing of how good the pictures are."
        )

    def render(self) -> str:
        plots, cells = self._plots(), self._cells()
        page = partial(
            render,
            "models.html.jinja",
            generator=GENERATOR,
            lineup=self.lineup,
            page=self,
            words=side_by_side,
            leads=self._leads(),
            plots=plots[:_MOST_PLOTS],
            more_plots=len(plots[_MOST_PLOTS:]),
            limits=[*self._limits()],
        )
        bare = page(sheets=dict.fromkeys(cells, Sheet("", [], 0)))
        room = (_MOST_BYTES - len(bare.encode())) / max(len(cells), 1)
        with ThreadPoolExecutor(4) as pool:
            sheets = pool.map(lambda key: self._sheet(key[1], cells[key], room), cells)
            return page(sheets=dict(zip(cells, sheets, strict=True)))
