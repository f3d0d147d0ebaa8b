"""What the labelling page shows and does, as JSON. templates/label.js draws it."""

import io
from functools import lru_cache
from typing import Any

from PIL import ImageDraw

from biasaudit.analysis.answers.recount import Recount, recounted
from biasaudit.analysis.answers.standing import answer_for
from biasaudit.analysis.gate import decision
from biasaudit.analysis.sentences import counts_text, finding_text, share_text
from biasaudit.analysis.thresholds import SAMPLED
from biasaudit.analysis.vocabulary import capitalised, many, one
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.wording import printable
from biasaudit.engine.labelling.counts import Count, Rows, counts_of
from biasaudit.engine.labelling.session import Session
from biasaudit.reporting import opening
from biasaudit.reporting.answer_captions import changes_text, row_text
from biasaudit.reporting.crops import crop, groups_of
from biasaudit.store.images import open_image
from biasaudit.store.records.base import Record
from biasaudit.store.records.counts import Axis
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
        self._session, self._audit, self._result = session, session.audit, session.audit.result
        self._counts, self._rows = counts_of(session.audit), lru_cache(8)(self._read)
        if not self._counts:
            raise InvalidInputError(f"{session.audit.name} counted no images, so has none to label")

    def _read(self, key: str) -> Rows:
        if key not in self._counts:
            raise InvalidInputError("This page is of another audit; load it again")
        return Rows(self._audit, self._counts[key])

    def overview(self) -> Json:
        counts = [
            {
                "key": count.key,
                "prompt": printable(count.evaluation.prompt),
                "axis": count.axis.name,
                "side": _SIDES.get(count.stage),
                "lead": count.lead,
            }
            for count in self._counts.values()
        ]
        return {"title": self._audit.spec.model.title, "by": self._session.by, "counts": counts}

    def _status(self, recount: Recount) -> Json:
        return {
            "verdict": " ".join([opening.headline(self._result), *changes_text(self._result)[-1:]]),
            "isWritten": recount.standing.is_in(self._result.labelling),
        }

    def view(self, key: str, blind: bool) -> Json:
        """`blind`, it has nothing of the judge's labels until the sample is large enough."""
        rows, recount = self._rows(key), self._session.recount()
        table = recount.standing.over(rows.table, rows.count.evaluation)
        axis = recounted(rows.count.axis, rows.count.evaluation, table)
        choices = [(many if axis.is_extra else one)(axis, row) for row in range(len(axis.words))]
        view = {"choices": [*choices, "unclear", "out of the count"], **self._status(recount)}
        said = f"{capitalised(counts_text(axis)) or 'None'}: {finding_text(axis)}."
        if axis.intervals and any(axis.shares):
            said += f" {capitalised(share_text(axis, axis.lead))}."
        if blind:
            due, done, size = rows.sample(table, self._session.by)
            wanted = max(done + -done % SAMPLED, SAMPLED)
            if done == wanted and self._is_in_doubt(rows.count, axis, recount):
                wanted += SAMPLED  # another round
            wanted = min(wanted, size)
            return view | {
                "due": due,
                "boxed": due is not None and bool(rows.row(due).box),
                "done": done,
                "grew": wanted > SAMPLED,
                "wanted": wanted,
                "of": size,
                "sentence": said if done >= wanted else None,
            }
        groups = [
            {
                "title": f"{group.title}: {group.count:,}",
                "rows": [
                    {"row": number, "name": row.name, "note": row_text(row, axis)}
                    for row in group.rows
                    if (number := rows.number(row)) is not None
                ],
            }
            for group in groups_of(axis, table)
        ]
        return view | {"groups": groups, "sentence": said}

    def _is_in_doubt(self, count: Count, axis: Axis, recount: Recount) -> bool:
        """Whether the sample so far leaves a finding of the judge's, or the gate, undecided."""
        if count.axis.finding in ("skewed", "leaning", "disobeyed") and axis.finding == "undecided":
            return True
        if not (audit := self._audit).spec.is_gated:
            return False
        comparison, gate = decision(recount.records(audit.judged), audit.spec, audit.manifest)
        doubts = findings_with(self._result.but(comparison=comparison, gate=gate), "inconclusive")
        return (count.evaluation.prompt, axis.name) in doubts

    def answer(self, given: Choice) -> Json:
        rows, by = self._rows(given.count), self._session.by
        each, row = rows.count.evaluation, rows.row(given.row)
        choices = [{"label": word} for word in rows.count.axis.words]
        choices += [{"dropped": "unclear"}, {"dropped": "out"}]
        if not 0 <= given.choice < len(choices):
            raise InvalidInputError("This axis has no such alternative")
        if given.sampled:  # only the one that is due, or the sample would not be random
            due, _, _ = rows.sample(self._session.recount().standing.over(rows.table, each), by)
            if due != rows.number(row):
                raise InvalidInputError("That image is not the sample's next; load the page again")
        choice = choices[given.choice]
        self._session.save(answer_for(each.prompt, row, by, sampled=given.sampled, **choice))
        return self.view(given.count, given.sampled)

    def undo(self, key: str, blind: bool) -> Json:
        """Take back this person's latest answer on this count."""
        rows, by = self._rows(key), self._session.by
        own = (e for e in reversed(self._session.recount().standing.answers) if e.by == by)
        last = next((e for e in own if e.place in rows.numbers and (e.sampled or not blind)), None)
        if not last:
            raise InvalidInputError("You have no answer to undo on this count")
        row = rows.row(rows.numbers[last.place])
        self._session.save(answer_for(last.prompt, row, by, undoes=True, sampled=blind))
        return self.view(key, blind)

    def publish(self) -> Json:
        self._result = self._session.publish()
        return self._status(self._session.recount())

    def picture(self, key: str, number: int, full: bool) -> bytes:
        """Return a thumbnail of who was counted, or the whole image with their box."""
        row = self._rows(key).row(number)
        file = self._audit.file(str(row.image.file))
        image = open_image(file) if full else crop(row, file, _THUMBNAIL)
        if full and row.box:
            for colour, part in (("black", 100), ("yellow", 200)):
                width = max(image.size) // part + 1
                ImageDraw.Draw(image).rectangle(row.box, outline=colour, width=width)
        image.save(encoded := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        return encoded.getvalue()
