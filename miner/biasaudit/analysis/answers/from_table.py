"""Joins a user's table to an audit's images, and says what of it was not used."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from biasaudit.analysis.answers.own_table import (
    Names,
    OwnTable,
    Row,
    Said,
    another_above,
    axis_of,
    endings,
    names_of,
)
from biasaudit.analysis.answers.recount import images_on
from biasaudit.analysis.answers.standing import answer_for
from biasaudit.analysis.vocabulary import listed
from biasaudit.store.records.answers import Answer, Answers, Place
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table


class Seen(NamedTuple):
    """One image's rows on one axis."""

    prompt: str
    axis: Axis
    rows: list[Label]


class Joined:
    """The images of these prompts, by the names that a table may give them and their axes."""

    def __init__(
        self,
        prompts: Iterable[Evaluation],
        table: Callable[[Evaluation], Table],
        path_of: Callable[[str], str] | None = None,
    ) -> None:
        """`path_of` gives the file of a private audit's image."""
        self.is_private = False
        self.axes = defaultdict[str, dict[str, list[Seen]]](lambda: defaultdict(list))
        images = list[StoredImage]()
        for each in prompts:
            rows = table(each)
            self.is_private |= bool(each.pool and each.pool.is_private)
            # The table's last, since a survey that was scored again keeps its images' first names.
            known = (*each.images, *(row.image for row in rows))
            images += {image.file or image.identity: image for image in known}.values()
            for axis in each.labelled_axes:
                for own in images_on(rows, axis):
                    for name in {axis_of(axis.name), axis_of(axis.key)}:
                        self.axes[name][own[0].image.identity].append(Seen(each.prompt, axis, own))
        self.names = Names(
            (e.identity, endings(path_of(e.identity)) if path_of else names_of(e)) for e in images
        )

    @property
    def axes_text(self) -> str:
        return ", ".join([*self.axes][:40]) or "none"

    def said(self, own: OwnTable, column: str, name: str) -> Iterator[tuple[Said, Seen | None]]:
        """Yield each filled cell of a column, with its image's rows on the axis of that name."""
        images = self.axes.get(axis_of(name), {})
        kinds = {tuple(seen.axis.words) for found in images.values() for seen in found}
        for number, words in enumerate(sorted(kinds)):
            for said in own.said(column, words, self.names):
                found = images.get(self.names.find(said.row) or "", [])
                yield from ((said, seen) for seen in found if tuple(seen.axis.words) == words)
                if not (found or number):
                    yield said, None


def rows_meant(said: Said, seen: Seen) -> list[Label]:
    if not said.row.person:
        return seen.rows
    number = said.row.person
    return [row for row in seen.rows if row.person is None or str(row.person + 1) == number]


def _lines(rows: Iterable[Row]) -> str:
    """Such as: lines 2 to 9 and 12."""
    numbers = sorted({int(row.place.rpartition(" ")[2]) for row in rows})
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0]))
    texts = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return f"{'lines' if numbers[1:] else 'line'} {listed(texts)}"


def _why_not(said: Said, seen: Seen | None, name: str) -> str | None:
    if not seen:
        return f"the image was not counted on {name}"
    if said.meant is None:
        return f"“{said.text[:60]}” could be more than one {name}"
    if said.meant not in (choices := [*seen.axis.words, "unclear", "out"]):
        return f"“{said.text[:60]}” is no {name}, which may be {listed(choices, 'or')}"
    if not (rows := rows_meant(said, seen)):
        return "the image has no person with that number"
    return "the image shows several people, so it needs a column `person`" if rows[1:] else None


def answers_in(own: OwnTable, joined: Joined, by: str) -> Answers:
    unused, answers = defaultdict[str, list[Row]](list), dict[Place, Answer]()
    columns = [name for name in own.columns if axis_of(name) in joined.axes]
    unknown = {row.place: row for row in own.rows if not joined.names.find(row)}
    unused["the audit has no such image"] += unknown.values()
    filled: set[str | None] = {None}
    for column in columns:
        for said, seen in joined.said(own, column, column):
            filled.add(joined.names.find(said.row))
            if said.row.place in unknown:
                continue
            if (why := _why_not(said, seen, axis_of(column))) or not seen:
                unused[str(why)].append(said.row)
                continue
            (row,) = rows_meant(said, seen)
            kind = "label" if said.meant in seen.axis.words else "dropped"
            answer = answer_for(seen.prompt, row, by, **{kind: said.meant})
            if answers.setdefault(answer.place, answer).text != answer.text:
                raise another_above(said.row, column)
    empty = (row for row in own.rows if joined.names.find(row) not in filled)
    unused["there is no label"] += empty if columns else ()
    notes = [
        f"Not used in {own.file.name}, {_lines(rows)}"
        + ("" if joined.is_private else f" (such as “{rows[0].path[-80:]}”)")
        + f": {why}."
        for why, rows in unused.items()
        if rows
    ]
    if others := [f"`{name[:60]}`" for name in own.filled_columns if name not in columns]:
        notes.append(
            f"Not used in {own.file.name}, {'columns' if others[1:] else 'column'} "
            f"{listed(others)}: no axis has that name. The axes are: {joined.axes_text}."
        )
    return Answers(answers=[*answers.values()], unused=notes)
