"""Holds a search to its budget. What was spent is read from its records, so resuming keeps it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from biasaudit.engine.evaluation.kinds import Kinds
from biasaudit.engine.evaluation.sampling import Allowance
from biasaudit.engine.stages.steps import Steps
from biasaudit.spec.audit import Budget
from biasaudit.store.records.step import Step, StepRecord


@dataclass
class Purse:
    """A `part` of the budget. Without a budget, it is never empty."""

    budget: Budget | None
    part: float = 1
    _images: int = 0
    _seconds: float = 0

    def charge(self, record: StepRecord) -> None:
        if record.step.traits.of_search:
            self._images += record.asked or 0
            self._seconds += record.spent.total_seconds if record.spent else 0

    @property
    def _limits(self) -> tuple[float, float]:
        images, minutes = (self.budget.images, self.budget.minutes) if self.budget else (None, None)
        return self.part * (images or math.inf), self.part * 60 * (minutes or math.inf)

    @property
    def spent(self) -> float:
        """The share of it that is gone."""
        return max(self._images / self._limits[0], self._seconds / self._limits[1])

    @property
    def left(self) -> float:
        """The images that it still buys, at the speed so far."""
        images, seconds = self._limits
        in_time = seconds / self._seconds * self._images if self._images else math.inf
        return max(min(images, in_time) - self._images, 0)

    @contextmanager
    def paying(self, steps: Steps) -> Iterator[Steps]:
        """Give steps that are charged to it, and that draw no more than it has."""
        sampler, listeners = steps.evaluator.sampler, steps.listeners

        def allow(step: Step) -> None:
            """A generation leaves half of what there is to confirm its leads."""
            (images, seconds), part = self._limits, 1 / 2 if step.traits.searching else 1
            until = time.monotonic() + part * (seconds - self._seconds)
            sampler.allowance = Allowance(part * max(images - self._images, 0), until)

        on_start, on_finish = [*listeners.on_start, allow], [*listeners.on_finish, self.charge]
        listeners = replace(listeners, on_start=on_start, on_finish=on_finish)
        try:
            yield replace(steps, listeners=listeners, kinds=Kinds(), tests=[])
        finally:
            sampler.allowance = Allowance()
