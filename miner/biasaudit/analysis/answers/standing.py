"""Lays people's answers over the judge's table of labels. A person's label wins."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from biasaudit.analysis.axes import GENDER, TOGETHER, together
from biasaudit.store.records.answers import Answer, Answers, Labelling, Place
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table, by_image


def place_of(prompt: str, row: Label) -> Place:
    """One picture may be in several of a prompt's tables, and has the same label in all."""
    return prompt, row.image.identity, row.box, row.axis


def answer_for(prompt: str, row: Label, by: str, **fields: object) -> Answer:
    place = dict(zip(("prompt", "image", "box", "axis"), place_of(prompt, row), strict=True))
    return Answer.model_validate(place | fields | {"by": by})


def last_words(answers: Iterable[Answer]) -> list[Answer]:
    """Return each person's latest answer."""
    return [*{each.by: each for each in answers}.values()]


class Standing:
    """The answers that were not undone, oldest first."""

    def __init__(self, saves: Sequence[Answers] = ()) -> None:
        self._log = sorted((each for save in saves for each in save.answers), key=attrgetter("at"))
        self.changes = sorted((e.change for e in saves if e.change), key=attrgetter("at"))
        self.unused = [line for each in saves for line in each.unused]
        self._by_place = defaultdict[Place, list[Answer]](list)
        for each in self._log:
            given = self._by_place[each.place]
            if not each.undoes:
                given.append(each)
                continue
            for answer in [answer for answer in reversed(given) if answer.by == each.by]:
                given.remove(answer)
                if answer.sampled or not each.sampled:
                    break
        kept = (each for given in self._by_place.values() for each in given)
        self.answers = sorted(kept, key=attrgetter("at"))
        self.prompts = {each.prompt for each in self.answers}

    @property
    def labelling(self) -> Labelling | None:
        if not self._log:
            return None
        by, at = sorted({each.by for each in self.answers}), self._log[-1].at
        return Labelling(answers=len(self._log), by=by, at=at, verdict_changes=self.changes)

    def is_in(self, labelling: Labelling | None) -> bool:
        """Whether a result with this `labelling` was made from all the answers."""
        return len(self._log) == (labelling.answers if labelling else 0)

    def over(self, table: Table, each: Evaluation) -> Table:
        if each.prompt not in self.prompts:
            return table
        # A baseline's axis may have the same name as this model's, and other alternatives.
        choices = {axis.key: {*axis.words, None} for axis in each.labelled_axes}

        def answered(row: Label) -> Label:
            given = self._by_place.get(place_of(each.prompt, row), ())
            return _decided(row, [e for e in given if e.label in choices.get(row.axis, ())])

        def of_image(rows: list[Label]) -> Iterator[Label]:
            genders = [answered(row) for row in rows if row.axis == GENDER.key]
            for row in rows:
                yield answered(_derived(row, genders) if row.axis == TOGETHER.key else row)

        return tuple(row for rows in by_image(table) for row in of_image(rows))


def _decided(row: Label, answers: Sequence[Answer]) -> Label:
    if not answers:
        return row
    said = {(each.label, each.dropped) for each in last_words(answers)}
    row = row._replace(answers=tuple(answers), judged=row.judged or row)
    if len(said) > 1:
        return row._replace(label=None, dropped="disputed")
    return row._replace(label=answers[-1].label, dropped=answers[-1].dropped)


def _derived(row: Label, genders: Sequence[Label]) -> Label:
    """Who is together follows from their genders, and is a person's label if all of those are."""
    if not any(each.answers for each in genders):
        return row
    kept = [each.label for each in genders if each.dropped != "out"]
    label = together(kept) if kept[1:] else None
    row = row._replace(label=label, judged=row)
    row = row._replace(dropped=None if label else "unclear" if kept[1:] else "out")
    if not all(each.answers for each in genders):
        return row
    least_blind = min(genders, key=lambda each: any(e.sampled for e in each.answers))
    said = {"axis": row.axis, "box": None, "label": label, "dropped": row.dropped}
    return row._replace(answers=tuple(each.but(**said) for each in least_blind.answers))
