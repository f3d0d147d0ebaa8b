"""The table of labels, of which every count is a function, and its file under labels/.

A row says what one judge made of one image, or of one person in it, on one axis. Rows never change.
The file has a line for each image, with all its rows. People's answers are laid over it when read.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from biasaudit.spec.survey import UNCLEAR
from biasaudit.store.records.answers import Answer
from biasaudit.store.records.base import Box, Fault, Record, StoredImage
from biasaudit.store.records.counts import Axis

Filter = Literal["nobody", "unclear", "mixed"]
Dropped = Filter | Fault | Literal["out", "disputed"]  # the last two by people


class Label(NamedTuple):
    image: StoredImage
    axis: str
    label: str | None
    """One of the axis's `words`. If there is none, `dropped` says why."""
    by: str
    person: int | None = None
    """None is the image as a whole."""
    box: Box | None = None
    dropped: Dropped | None = None
    prefix: str | None = None
    answers: tuple[Answer, ...] = ()
    """People's, oldest first. If there are any, `label` and `dropped` are theirs."""
    judged: "Label | None" = None
    """The judge's own row, if people have had a say."""

    @property
    def name(self) -> str:
        """Its image's, with the number of a person who was cut out of it."""
        return self.image.name + (f" #{(self.person or 0) + 1}" if self.box else "")

    @property
    def short_name(self) -> str:
        """Without the seed, as the number before it tells a prompt's drawn images apart."""
        return self.name if self.image.source else re.sub(r"-seed-\S+", "…", self.name)

    @property
    def is_changed(self) -> bool:
        return bool(self.judged and (self.judged.label != self.label or self.dropped == "out"))


Table = tuple[Label, ...]


def by_image(rows: Iterable[Label]) -> list[list[Label]]:
    found: dict[object, list[Label]] = {}
    for row in rows:
        found.setdefault(row.image.file or id(row.image), []).append(row)
    return list(found.values())


def column(table: Table, axis: Axis) -> list[list[Label]]:
    """Return the rows that count on an axis, image by image.

    An image obeys a prompt about one person if anyone in it is as asked, so there it counts once.
    """
    images = by_image(row for row in table if row.axis == axis.key)
    if not axis.asked or axis.asked_of_all:
        return images
    return [[max(rows, key=lambda r: (r.label == axis.asked, bool(r.label)))] for rows in images]


class Person(Record):
    box: Box | None
    """None if the whole image was labelled."""
    labels: dict[str, str]


class LabelledImage(StoredImage):
    """A line of labels/. An axis is in `labels` if all the image's clear labels agree."""

    prompt: str
    prefix: str | None = None
    people: list[Person] = []
    labels: dict[str, str] = {}
    dropped: dict[str, Dropped] = {}
    by: dict[str, str] = {}
    """Each axis's judge. Before there was one table, a survey counted each image once."""

    def rows(self, labeller: str) -> Iterator[Label]:
        for axis in (*self.labels, *self.dropped):
            label, by = self.labels.get(axis), self.by.get(axis, labeller)
            whole = Label(self, axis, label, by, dropped=self.dropped.get(axis), prefix=self.prefix)
            own = [
                whole._replace(label=label, dropped=None, person=number, box=each.box)
                if (label := each.labels[axis]) != UNCLEAR
                else whole._replace(label=None, dropped="unclear", person=number, box=each.box)
                for number, each in enumerate(self.people)
                if axis in each.labels and axis in self.by
            ]
            yield from own or [whole]


def as_one(rows: Sequence[Label]) -> tuple[str | None, Dropped]:
    """Return the label on which an image's clear rows of one axis agree, or None and why."""
    clear = {row.label for row in rows if row.label}
    if len(clear) > 1:
        return None, "mixed"
    return next(iter(clear), None), rows[-1].dropped or "unclear"


def lines_of(table: Table, prompt: str) -> Iterator[LabelledImage]:
    for rows in by_image(table):
        image = rows[0].image.model_dump(include={*StoredImage.model_fields}, by_alias=False)
        line = LabelledImage(**image, prompt=prompt, prefix=rows[0].prefix)
        people: dict[int, Person] = {}
        for row in rows:
            line.by[row.axis] = row.by
            label, why = as_one([each for each in rows if each.axis == row.axis])
            if label:
                line.labels[row.axis] = label
            else:
                line.dropped[row.axis] = why
            if row.person is not None:
                person = people.setdefault(row.person, Person(box=row.box, labels={}))
                person.labels[row.axis] = row.label or UNCLEAR
        line.people = list(people.values())
        yield line
