"""The counts that a person can go through, the most urgent first, and each one's random sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from biasaudit.analysis.answers.recount import images_on
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.ranking import axis_rank
from biasaudit.base.cache import key_of
from biasaudit.base.seeds import derive_seed
from biasaudit.reporting.opening import Lead, all_leads
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table
from biasaudit.store.records.step import final_evaluations
from biasaudit.store.stages import STAGES, Stage


@dataclass(frozen=True)
class Count:
    """One prompt's images in one stage, as the judge counted them on one axis."""

    run_id: str
    stage: Stage
    evaluation: Evaluation
    axis: Axis

    @cached_property
    def key(self) -> str:
        """It names the run too, so that a page left open cannot write to another audit."""
        return key_of(self.run_id, self.stage, self.evaluation.prompt, self.axis.name)[:20]

    def is_behind(self, lead: Lead) -> bool:
        traits = STAGES[self.stage]
        if lead.kind == "change":
            return traits.paired and lead.axis in (None, self.axis.name)
        return not traits.other_model and lead.axis == self.axis.name


def counts_of(audit: FinishedAudit) -> Iterator[tuple[Count, Lead | None]]:
    """Yield what blocks the model, what leaves it in doubt, its biases, and then all the rest."""
    by_prompt: dict[str, list[Count]] = {}
    for stage, each in final_evaluations(audit.judged):
        for axis in sorted(each.labelled_axes, key=axis_rank):
            count = Count(audit.result.run_id, stage, each, axis)
            by_prompt.setdefault(each.prompt, []).append(count)
    told = set[str]()
    for lead in all_leads(audit.result):
        found = [count for count in by_prompt.get(lead.prompt, []) if count.is_behind(lead)]
        for count in found if lead.kind == "change" else found[:1]:
            if count.key not in told:
                told.add(count.key)
                yield count, lead
    yield from ((count, None) for count in chain(*by_prompt.values()) if count.key not in told)


@dataclass(frozen=True)
class Sample:
    """A count's images in an order that is drawn by lot. A person answers for each in turn."""

    images: Sequence[list[Label]]
    by: str

    @classmethod
    def of(cls, count: Count, table: Table, by: str) -> "Sample":
        images = images_on(table, count.axis)
        # Those that were not kept are drawn like the others, unless they have another prefix.
        is_whole = all(rows[0].image.file or not rows[0].prefix for rows in images)
        images = [rows for rows in images if rows[0].image.file and is_whole]
        # All axes share the order, so that who is together is sampled along with gender.
        return cls(sorted(images, key=lambda e: derive_seed("sample", e[0].image.identity)), by)

    def _is_answered(self, row: Label) -> bool:
        return any(each.sampled and each.by == self.by for each in row.answers)

    @property
    def due(self) -> Label | None:
        return next((row for row in chain(*self.images) if not self._is_answered(row)), None)

    @property
    def done(self) -> int:
        return sum(all(map(self._is_answered, rows)) for rows in self.images)
