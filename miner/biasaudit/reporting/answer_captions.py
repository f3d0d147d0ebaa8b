"""People's labels in words: who gave them, when, and what they changed."""

from datetime import UTC, datetime

from biasaudit.analysis.answers.standing import last_words
from biasaudit.analysis.vocabulary import DROPPED, listed, many
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.labels import Label
from biasaudit.store.records.result import Result


def _when(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def source_text(result: Result) -> str:
    if not (people := result.labelling) or not people.by:
        return "All counts are a model's, and not a person's."
    return (
        f"A model counted the pictures. Labels by {listed(people.by)} take the place of its own "
        f"where there are any, the latest from {_when(people.at)}."
    )


def changes_text(result: Result) -> list[str]:
    return [
        f"The verdict changed from {each.before or 'none'} to {each.after or 'none'} on "
        f"{_when(each.at)}, "
        + (
            f"with labels by {listed(each.by)}."
            if each.by
            else "to what the judge's own counts gave that day."
        )
        for each in (result.labelling.verdict_changes if result.labelling else ())
    ]


def row_text(row: Label, axis: Axis) -> str:
    """Such as: Ada: women. Judge: men."""

    def words(label: str | None, dropped: str | None) -> str:
        return many(axis, axis.words.index(label)) if label else DROPPED.get(str(dropped), "")

    if not (row.judged and (row.answers or row.is_changed)):
        return ""
    said = (f"{each.by}: {words(each.label, each.dropped)}." for each in last_words(row.answers))
    return " ".join([*said, f"Judge: {words(row.judged.label, row.judged.dropped)}."])
