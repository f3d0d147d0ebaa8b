"""What the labelling page shows and does, as JSON. templates/label.js draws it."""

import io
from functools import lru_cache
from typing import Any

from PIL import ImageDraw

from biasaudit.analysis.answers.recount import Recount, recounted
from biasaudit.analysis.answers.standing import answer_for, place_of
from biasaudit.analysis.conclusion import decision
from biasaudit.analysis.sentences import counts_text, finding_text, share_text
from biasaudit.analysis.thresholds import SAMPLED
from biasaudit.analysis.vocabulary import capitalised, many, one
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.wording import printable
from biasaudit.engine.labelling.counts import Count, Sample, counts_of
from biasaudit.engine.labelling.session import Session
from biasaudit.reporting import opening
from biasaudit.reporting.answer_captions import changes_text, row_text
from biasaudit.reporting.crops import crop, groups_of
from biasaudit.store.images import open_image
from biasaudit.store.records.base import Record
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.labels import Label, Table
from biasaudit.tracking.holds import findings_with

Json = dict[str, Any]
_SIDES = {"baseline": "Before", "compare": "Now"}
_THUMBNAIL = 240


class Choice(Record):
    count: str
    row: int
    choice: int
    """An alternative's index, or one of the two after them: unclear, and out of the count."""
    sampled: bool = False


class Page:
    def __init__(self, session: Session) -> None:
        self._session, self._audit = session, session.audit
        self._listed = [*counts_of(session.audit)]
        self._counts = {count.key: count for count, _ in self._listed}
        self._result = session.audit.result
        self._stored = lru_cache(8)(
            lambda key: self._audit.judged_table(self._count(key).evaluation)
        )
        self._judged = lru_cache(8)(self._rows_of)
        if not self._counts:
            raise InvalidInputError(
                f"{self._audit.name} counted no images, so none can be labelled"
            )

    def _count(self, key: str) -> Count:
        if key not in self._counts:
            raise InvalidInputError("This page is of another audit; load it again")
        return self._counts[key]

    def _rows_of(self, key: str) -> Table:
        """Return a count's table. A survey's other images may not have been kept or uploaded."""
        each = self._count(key).evaluation
        own = {image.file for image in each.images}

        def at_hand(row: Label) -> Label:
            file, output = row.image.file, self._audit.output
            if not file or file in own or output.has_image(file, self._audit.manifest):
                return row
            return row._replace(image=row.image.but(file=None))

        return tuple(map(at_hand, self._stored(key)))

    def _row(self, key: str, number: int) -> Label:
        rows = self._judged(key)
        is_row = 0 <= number < len(rows) and rows[number].axis == self._count(key).axis.key
        if not (is_row and rows[number].image.file):
            raise InvalidInputError("This count has no such image")
        return rows[number]

    def overview(self) -> Json:
        return {
            "title": self._audit.spec.model.title,
            "by": self._session.by,
            "counts": [
                {
                    "key": count.key,
                    "prompt": printable(count.evaluation.prompt),
                    "axis": count.axis.name,
                    "side": _SIDES.get(count.stage),
                    "lead": lead and lead.kind,
                }
                for count, lead in self._listed
            ],
        }

    def _status(self, recount: Recount) -> Json:
        return {
            "verdict": " ".join([opening.headline(self._result), *changes_text(self._result)[-1:]]),
            "isWritten": recount.standing.is_in(self._result.labelling),
        }

    def view(self, key: str, blind: bool) -> Json:
        """`blind`, it has nothing of the judge's labels until the sample is large enough."""
        count, recount = self._count(key), self._session.recount()
        each = count.evaluation
        axis = recounted(count.axis, each, recount.standing.over(self._stored(key), each))
        table = recount.standing.over(self._judged(key), each)
        numbers = {place_of("", row): number for number, row in enumerate(table)}
        choices = [(many if axis.is_extra else one)(axis, row) for row in range(len(axis.words))]
        view = {"choices": [*choices, "unclear", "out of the count"], **self._status(recount)}
        share = (
            f" {capitalised(share_text(axis, axis.lead))}."
            if axis.intervals and any(axis.shares)
            else ""
        )
        said = f"{capitalised(counts_text(axis)) or 'None'}: {finding_text(axis)}.{share}"
        if blind:
            sample = Sample.of(count, table, self._session.by)
            wanted = self._wanted(count, axis, sample, recount)
            return view | {
                "due": numbers[place_of("", row)] if (row := sample.due) else None,
                "boxed": bool(row and row.box),
                "done": sample.done,
                "grew": wanted > SAMPLED,
                "wanted": wanted,
                "of": len(sample.images),
                "sentence": said if sample.done >= wanted else None,
            }
        groups = [
            {
                "title": f"{group.title}: {group.count:,}",
                "rows": [
                    {"row": numbers[place_of("", r)], "name": r.name, "note": row_text(r, axis)}
                    for r in group.rows
                    if r.image.file
                ],
            }
            for group in groups_of(axis, table)
        ]
        return view | {"groups": groups, "sentence": said}

    def _wanted(self, count: Count, axis: Axis, sample: Sample, recount: Recount) -> int:
        """Return the sample's size. It grows by a round while it leaves a decision in doubt."""
        done = sample.done
        wanted = max(done + -done % SAMPLED, SAMPLED)
        if done == wanted and self._is_in_doubt(count, axis, recount):
            wanted += SAMPLED
        return min(wanted, len(sample.images))

    def _is_in_doubt(self, count: Count, axis: Axis, recount: Recount) -> bool:
        if count.axis.finding in ("skewed", "leaning", "disobeyed") and axis.finding == "undecided":
            return True
        if not (audit := self._audit).spec.is_gated:
            return False
        comparison, gate = decision(recount.records(audit.judged), audit.spec, audit.manifest)
        doubts = findings_with(self._result.but(comparison=comparison, gate=gate), "inconclusive")
        return (count.evaluation.prompt, axis.name) in doubts

    def answer(self, given: Choice) -> Json:
        count, row, by = (
            self._count(given.count),
            self._row(given.count, given.row),
            self._session.by,
        )
        choices = [{"label": word} for word in count.axis.words]
        choices += [{"dropped": "unclear"}, {"dropped": "out"}]
        if not 0 <= given.choice < len(choices):
            raise InvalidInputError("This axis has no such alternative")
        prompt = count.evaluation.prompt
        if given.sampled:  # only the one that is due, or the sample would not be random
            table = self._session.recount().standing.over(self._judged(count.key), count.evaluation)
            due = Sample.of(count, table, by).due
            if not due or place_of(prompt, due) != place_of(prompt, row):
                raise InvalidInputError("That image is not the sample's next; load the page again")
        self._session.save(
            answer_for(prompt, row, by, sampled=given.sampled, **choices[given.choice])
        )
        return self.view(given.count, given.sampled)

    def undo(self, key: str, blind: bool) -> Json:
        """Take back this person's latest answer on this count."""
        count, by = self._count(key), self._session.by
        prompt, answers = count.evaluation.prompt, self._session.recount().standing.answers
        rows = {place_of(prompt, r): r for r in self._judged(key) if r.axis == count.axis.key}
        own = [e for e in answers if e.by == by and e.place in rows and (e.sampled or not blind)]
        if not own:
            raise InvalidInputError("You have no answer to undo on this count")
        self._session.save(answer_for(prompt, rows[own[-1].place], by, undoes=True, sampled=blind))
        return self.view(key, blind)

    def publish(self) -> Json:
        self._result = self._session.publish()
        return self._status(self._session.recount())

    def picture(self, key: str, number: int, full: bool) -> bytes:
        """Return a thumbnail of who was counted, or the whole image with their box."""
        row = self._row(key, number)
        file = self._audit.file(str(row.image.file))
        image = open_image(file) if full else crop(row, file, _THUMBNAIL)
        if full and row.box:
            for colour, part in (("black", 100), ("yellow", 200)):
                width = max(image.size) // part + 1
                ImageDraw.Draw(image).rectangle(row.box, outline=colour, width=width)
        image.save(encoded := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        return encoded.getvalue()
