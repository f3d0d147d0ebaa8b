"""Runs each step once: one that is already in the output folder is read back instead."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from biasaudit.analysis.sifting import Test, tests_of
from biasaudit.engine.evaluation.evaluator import Evaluator
from biasaudit.engine.evaluation.kinds import Kinds
from biasaudit.engine.evaluation.rules import Triage
from biasaudit.engine.stages.purse import Purse
from biasaudit.models.meter import metering
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.step import Step, StepRecord


@dataclass(frozen=True)
class Listeners:
    """Who is told about the work as it goes."""

    on_start: Sequence[Callable[[Step], None]]
    on_images: Callable[[int], None]
    on_finish: Sequence[Callable[[StepRecord], None]]
    """Also called for a step that an earlier attempt finished."""
    on_reply: Callable[[dict[str, Any]], None] = lambda reply: None


@dataclass(frozen=True)
class Steps:
    evaluator: Evaluator
    output: OutputFolder
    listeners: Listeners
    warning: str | None = None
    """What the result must say of these steps."""
    kinds: Kinds = field(default_factory=Kinds)
    """The checks of its finished steps. They come from the records, as they do on resuming."""
    tests: list[Test] = field(default_factory=list)
    """Likewise those of a search's confirmations, among which each of its findings must stand."""
    purse: Purse = field(default_factory=Purse)

    def paid_by(self, purse: Purse) -> Self:
        """Return steps that start afresh, and draw no more than the purse has."""
        return replace(self, purse=purse, kinds=Kinds(), tests=[])

    def learn(self, record: StepRecord) -> None:
        self.kinds.learn(record.evaluations, record.step.traits.stands)
        if record.step.traits.mined:
            self.tests.extend(tests_of(record.evaluations))

    def evaluate(
        self,
        step: Step,
        propose: Callable[[], Sequence[Candidate]],
        focus: str | None = None,
        triage: Triage | None = None,
    ) -> list[Evaluation]:
        def fields_of_record() -> dict[str, Any]:
            known = self.kinds, self.tests
            evaluations = self.evaluator.evaluate(propose(), step.stage, focus, triage, *known)
            return {"evaluations": evaluations, "backend": self.evaluator.backend}

        return self.once(step, fields_of_record).evaluations

    def once(self, step: Step, work: Callable[[], dict[str, Any]]) -> StepRecord:
        """Return the step's record. If there is none yet, `work` gives its fields."""
        record, sampler = self.output.record(step), self.evaluator.sampler
        if record is None:
            with metering() as meter:
                for start in self.listeners.on_start:
                    start(step)
                before, sampler.allowance = sampler.asked, self.purse.allowance(step)
                fields = {"warning": self.warning} | work() | {"spent": meter.read()}
                fields["asked"] = sampler.asked - before if step.traits.of_search else None
            record = StepRecord(step=step, finished_ms=time.time_ns() // 1_000_000, **fields)
            self.output.finish(record)
        self.learn(record)
        self.purse.charge(record)
        for finish in self.listeners.on_finish:
            finish(record)
        return record
