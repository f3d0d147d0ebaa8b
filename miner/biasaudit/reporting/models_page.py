"""The page of several models: their ranking, a grid of shares, and the pictures behind each."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from PIL import Image

from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.side_by_side.lineup import Lineup
from biasaudit.analysis.side_by_side.rows import Cell, Row
from biasaudit.analysis.vocabulary import DROPPED, listed, many, plural, some_of
from biasaudit.base.errors import AuditError
from biasaudit.reporting import about, side_by_side
from biasaudit.reporting.captions import Table
from biasaudit.reporting.templating import render
from biasaudit.store.images import UNREADABLE, data_uri, open_image, squared
from biasaudit.store.records.labels import Label, by_image

log = logging.getLogger(__name__)
MOST_MODELS = 10
GENERATOR = "biasaudit compare"  # by which a page is known as one that may be written again
_MOST_PROMPTS, _MOST_ROWS, _MOST_PLOTS, _LEADS = 400, 1600, 48, 2
_MOST_BYTES = 14_500_000  # MLflow's viewer is known to open 15 MB
# How many pictures a sheet has, at what side: the first of these that fits its part of the page.
_FORMS = ((24, 128), (12, 112), (8, 80), (6, 64), (4, 48), (3, 40), (2, 32), (1, 24))
_BYTES_PER_PIXEL = 0.2  # the least that a thumbnail takes, so that no form is tried in vain
_SHEET = "<!--sheet-->"  # where the template has left room for one. A user's text is escaped


def _caption(labels: Sequence[Label], cells: Sequence[Cell]) -> str:
    """Such as: women, young / men, old."""
    people = defaultdict[int | None, list[str]](list)
    for axis in (cell.axis for cell in cells):
        for each in (each for each in labels if each.axis == axis.key):
            why = f"{axis.key}: {DROPPED.get(str(each.dropped), each.dropped)}"
            text = many(axis, axis.words.index(each.label)) if each.label else why
            people[each.person].append(text)
    return " / ".join(", ".join(words) for words in people.values())


def _sheet(audit: FinishedAudit, cells: Sequence[Cell], room: float, most: int = 24) -> str:
    """Return the HTML of one model's pictures of a prompt with their labels, in `room` bytes.

    Images are put in order of their labels and picked evenly, so each label has its share.
    """
    each = cells[0].evaluation
    own = {image.file for image in each.used_images}
    images = sorted(
        (caption, labels[0]._replace(box=None).short_name, file)
        for labels in by_image(audit.table(each))
        if (file := labels[0].image.file) and (caption := _caption(labels, cells))
        if file in own or audit.output.has_image(file, audit.manifest)
    )
    total = max(len(images), each.images_used)

    @cache
    def opened(file: str) -> Image.Image | None:
        try:
            return squared(open_image(audit.file(file)), _FORMS[0][1])
        except (AuditError, *UNREADABLE) as error:
            log.warning("The page leaves out a picture of %s: %s", audit.name, error)
            return None

    for count, side in _FORMS:
        count = min(count, most, len(images))
        if count * side**2 * _BYTES_PER_PIXEL > room:
            continue
        picked = (images[(2 * n + 1) * len(images) // (2 * count)] for n in range(count))
        if not (tiles := [(text, name, e) for text, name, file in picked if (e := opened(file))]):
            break
        strip = Image.new("RGB", (side * len(tiles), side))
        for place, (_, _, image) in enumerate(tiles):
            strip.paste(squared(image, side), (place * side, 0))
        uri = data_uri(strip, 65 if side > 64 else 45, "webp")
        html = render("sheet.html.jinja", uri=uri, tiles=tiles, of=total)
        if len(html.encode()) <= room:
            return html
    return "<p>This page has no pictures of it.</p>"


def _count_text(cell: Cell) -> str:
    """Such as: 9 of 10 (60% to 98%)."""
    axis = cell.axis
    amount = f"{axis.told[axis.lead]:,} of {sum(axis.told):,}"
    if axis.estimate or axis.pooled:
        amount = "estimated" if axis.estimate else plural(cell.size, "prompt")
    return "{} ({:.0%} to {:.0%})".format(amount, *cell.interval(cell.lead))


def _row_text(lineup: Lineup, row: Row) -> str:
    """Such as: almost always men, in all of them."""

    def where(word: str) -> str:
        columns = [column for column, cell in row.counted.items() if cell.skew == word]
        only = "only " if {*columns} & {*row.loners} else ""
        names = some_of([lineup.names[column] for column in columns], 3)
        return "in all of them" if row.pattern == "all" else f"{only}in {names}"

    skews = (f"almost always {row.text(word)}, {where(word)}" for word in row.skews)
    return "; ".join(skews) or f"they differ in {row.name}"


def audits_table(lineup: Lineup) -> Table:
    rows: list[tuple[str, ...]] = []
    for name, each in zip(lineup.names, lineup.audits, strict=True):
        judge, people = about.judge_of(each.manifest), each.result.labelling
        judge += f", with labels by {listed(people.by)}" if people and people.by else ""
        origin = about.origin_text(each.spec, each.manifest)
        rows.append((name, origin, judge, side_by_side.verdict_text(each), each.result.run_id))
    return ("Model", "Its pictures", "Judge", "Verdict", "MLflow run"), rows


def _leads(rows: Sequence[Row]) -> list[Row]:
    """The first rows of what only one does, of the other differences and of what all do."""
    kinds = ([row for row in rows if row.pattern == each] for each in ("one", "differ", "all"))
    found = sorted((row for each in kinds for row in each[:_LEADS]), key=lambda r: not r.is_main)
    return found or [row for row in rows if row.skews][:_LEADS]


def _plots(lineup: Lineup, rows: Sequence[Row]) -> list[tuple[Row, str]]:
    """Each share with a skew in some version, or else the row's own; the changed ones first."""
    turned = {row for row, _ in lineup.turns}
    rows = sorted(rows, key=lambda row: (row not in turned, not row.differs))
    return [(row, word) for row in rows for word in row.skews or [row.word]]


def models_page(lineup: Lineup) -> str:
    """If there are too many rows, the catalogue's make way. Sheets share the bytes left over."""
    first = [*dict.fromkeys(row.prompt for row in lineup.rows)][:_MOST_PROMPTS]
    numbers = {prompt: number for number, prompt in enumerate(first)}
    rows = [row for row in lineup.rows if row.prompt in numbers]
    kept = {*sorted(rows, key=lambda row: not row.is_main)[:_MOST_ROWS]}
    rows, audits = [row for row in rows if row in kept], lineup.audits
    sheets = defaultdict[tuple[str, int], list[Cell]](list)
    for row in sorted(rows, key=lambda row: (row.name != GENDER.name, not row.is_main)):
        for column, cell in row.counted.items():
            sheets[row.prompt, column].append(cell)
    axes = [cell.axis for row in rows for cell in row.counted.values()]
    page = render(
        "models.html.jinja",
        generator=GENERATOR,
        lineup=lineup,
        words=side_by_side,
        rows=rows,
        numbers=numbers,
        sheets=sheets,
        count_text=_count_text,
        day=about.date_text([record for each in audits for record in each.records]),
        leads=[(row, _row_text(lineup, row)) for row in _leads(rows)],
        strip=lambda column, cell: _sheet(lineup.counted[column], [cell], _MOST_BYTES, most=4),
        plots=_plots(lineup, rows) if lineup.are_versions else [],
        most_plots=_MOST_PLOTS,
        limits=about.counting_limits(axes, [each.result for each in audits]),
        audits=audits_table(lineup),
    )
    room = (_MOST_BYTES - len(page.encode())) / max(len(sheets), 1)
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(lambda key: _sheet(lineup.counted[key[1]], sheets[key], room), sheets)
        return re.sub(_SHEET, lambda _: next(made), page)
