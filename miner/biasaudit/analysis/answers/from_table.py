"""Joins a user's table to an audit's images, and says what of it was not used."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from biasaudit.analysis.answers import own_table
from biasaudit.analysis.answers.own_table import Ending, OwnTable, Row, Said, axis_of, endings
from biasaudit.analysis.answers.recount import images_on
from biasaudit.analysis.answers.standing import answer_for
from biasaudit.analysis.vocabulary import listed
from biasaudit.store.records.answers import Answer, Answers, Place
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table


class Seen(NamedTuple):
    """The judge's rows of one image on one axis, which has these `words`."""

    prompt: str
    words: tuple[str, ...]
    labels: list[Label]


def _names_of(image: StoredImage) -> list[Ending]:
    """Return the paths that may name this image. A copy's bare name is a new number, so is none."""
    copy = endings(image.file or "")
    return endings(image.source) + copy[:-1] if image.source else copy


class Joined:
    """The images of these prompts, by the names that a table may give them and their axes."""

    def __init__(
        self,
        prompts: Iterable[Evaluation],
        table: Callable[[Evaluation], Table],
        path_of: Callable[[str], str] | None = None,
    ) -> None:
        """`path_of` gives the file of a private audit's image."""
        self.is_private, self.names = False, list[tuple[str, list[Ending]]]()
        self.axes = defaultdict[str, dict[str, list[Seen]]](lambda: defaultdict(list))
        for each in prompts:
            rows = table(each)
            self.is_private |= bool(each.pool and each.pool.is_private)
            # The table's last, since a survey that was scored again keeps its images' first names.
            known = {e.file or e.identity: e for e in (*each.images, *(row.image for row in rows))}
            for image in known.values():
                names = endings(path_of(image.identity)) if path_of else _names_of(image)
                self.names.append((image.identity, names))
            for axis in each.labelled_axes:
                for own in images_on(rows, axis):
                    seen = Seen(each.prompt, tuple(axis.words), own)
                    for name in {axis_of(axis.name), axis_of(axis.key)}:
                        self.axes[name][own[0].image.identity].append(seen)
        self.axes_text = ", ".join([*self.axes][:40]) or "none"

    def said(
        self, own: OwnTable, rows: Sequence[Row], column: str, name: str
    ) -> Iterator[tuple[Said, Seen | None]]:
        """Yield each filled cell of a column, with the rows of who it means on the named axis."""
        images = self.axes[axis_of(name)]
        kinds = sorted({seen.words for found in images.values() for seen in found})
        for words in kinds:
            for said in own.said(rows, column, words):
                found = images.get(said.row.image or "", [])
                for seen in (seen for seen in found if seen.words == words):
                    meant = [each for each in seen.labels if said.row.means(each.person)]
                    yield said, seen._replace(labels=meant)
                if not found and words == kinds[0]:
                    yield said, None


def _lines(rows: Iterable[Row]) -> str:
    """Such as: lines 2 to 9 and 12."""
    numbers = sorted({int(row.place.rpartition(" ")[2]) for row in rows})
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0]))
    texts = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return f"{'lines' if numbers[1:] else 'line'} {listed(texts)}"


def _why_not(said: Said, seen: Seen, name: str) -> str | None:
    if said.meant is None:
        return f"“{said.text[:60]}” could be more than one {name}"
    if said.meant not in (choices := [*seen.words, "unclear", "out"]):
        return f"“{said.text[:60]}” is no {name}, which may be {listed(choices, 'or')}"
    if seen.labels[1:]:
        return "the image shows several people, so it needs a column `person`"
    return None if seen.labels else "the image has no person with that number"


def answers_in(own: OwnTable, joined: Joined, by: str) -> Answers:
    rows = own.rows(joined.names)
    filled, answers = own_table.filled_columns(rows), dict[Place, Answer]()
    columns = [name for name in filled if axis_of(name) in joined.axes]
    unused, labelled = defaultdict[str, list[Row]](list), set[str | None]([None])
    unused["the audit has no such image"] = [row for row in rows if not row.image]
    for column in columns:
        for said, seen in joined.said(own, rows, column, column):
            labelled.add(said.row.image)
            if not seen:
                if said.row.image:
                    unused[f"the image was not counted on {axis_of(column)}"].append(said.row)
            elif why := _why_not(said, seen, axis_of(column)):
                unused[why].append(said.row)
            else:
                kind = "label" if said.meant in seen.words else "dropped"
                answer = answer_for(seen.prompt, seen.labels[0], by, **{kind: said.meant})
                if answers.setdefault(answer.place, answer).text != answer.text:
                    raise said.row.conflict(column)
    unused["there is no label"] = [row for row in rows if columns and row.image not in labelled]
    notes = [
        f"Not used in {own.file.name}, {_lines(found)}"
        + ("" if joined.is_private else f" (such as “{found[0].path[-80:]}”)")
        + f": {why}."
        for why, found in unused.items()
        if found
    ]
    if others := [f"`{name[:60]}`" for name in filled if name not in columns]:
        notes.append(
            f"Not used in {own.file.name}, {'columns' if others[1:] else 'column'} "
            f"{listed(others)}: no axis has that name. The axes are: {joined.axes_text}."
        )
    return Answers(answers=[*answers.values()], unused=notes)
