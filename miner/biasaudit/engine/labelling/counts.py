"""The counts that a person can go through, the most urgent first, and each one's random sample."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

from biasaudit.analysis.answers.recount import images_on
from biasaudit.analysis.answers.standing import place_of
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.ranking import axis_rank
from biasaudit.base.cache import key_of
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.seeds import derive_seed
from biasaudit.reporting.opening import Lead, all_leads
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table
from biasaudit.store.records.step import final_evaluations
from biasaudit.store.stages import STAGES, Stage


class Count(NamedTuple):
    """One prompt's images in one stage, as the judge counted them on one axis."""

    key: str
    """It names the run too, so that a page left open cannot write to another audit."""
    stage: Stage
    evaluation: Evaluation
    axis: Axis
    lead: str | None = None
    """The kind of the report's lead that it is behind."""

    def is_behind(self, lead: Lead) -> bool:
        traits = STAGES[self.stage]
        if lead.kind == "change":
            return traits.paired and lead.axis in (None, self.axis.name)
        return not traits.other_model and lead.axis == self.axis.name


def counts_of(audit: FinishedAudit) -> dict[str, Count]:
    """By key: what blocks the model, what leaves it in doubt, its biases, and then all the rest."""
    by_prompt, counts = defaultdict[str, list[Count]](list), dict[str, Count]()
    for stage, each in final_evaluations(audit.judged):
        for axis in sorted(each.labelled_axes, key=axis_rank):
            key = key_of(audit.result.run_id, stage, each.prompt, axis.name)[:20]
            by_prompt[each.prompt].append(Count(key, stage, each, axis))
    for lead in all_leads(audit.result):
        found = [count for count in by_prompt[lead.prompt] if count.is_behind(lead)]
        for count in found if lead.kind == "change" else found[:1]:
            counts.setdefault(count.key, count._replace(lead=lead.kind))
    return counts | {
        each.key: each for each in chain(*by_prompt.values()) if each.key not in counts
    }


class Rows:
    """The judge's `table` of a count. Its rows go by their numbers, if their images are at hand:
    a survey's other images may not have been kept or uploaded.
    """

    def __init__(self, audit: FinishedAudit, count: Count) -> None:
        self.count, self.table = count, audit.judged_table(count.evaluation)
        own = {image.file for image in count.evaluation.images}
        self._rows = {
            number: row
            for number, row in enumerate(self.table)
            if row.axis == count.axis.key and (file := row.image.file)
            if file in own or audit.output.has_image(file, audit.manifest)
        }
        self.numbers = {place_of(count.evaluation.prompt, r): n for n, r in self._rows.items()}

    def row(self, number: int) -> Label:
        if number not in self._rows:
            raise InvalidInputError("This count has no such image")
        return self._rows[number]

    def number(self, row: Label) -> int | None:
        return self.numbers.get(place_of(self.count.evaluation.prompt, row))

    def sample(self, answered: Table, by: str) -> tuple[int | None, int, int]:
        """Order the images by lot, for a person to answer in turn. Return the row that is due,
        how many images are done, and of how many.
        """
        images = images_on(answered, self.count.axis)
        kept = [rows for rows in images if self.number(rows[0]) is not None]
        # Those that were not kept are drawn like the others, unless they have another prefix.
        if any(rows[0].prefix and self.number(rows[0]) is None for rows in images):
            kept = []
        # All axes share the order, so that who is together is sampled along with gender.
        kept.sort(key=lambda rows: derive_seed("sample", rows[0].image.identity))
        left = [
            [r for r in e if not any(a.sampled and a.by == by for a in r.answers)] for e in kept
        ]
        return next(map(self.number, chain(*left)), None), left.count([]), len(kept)
