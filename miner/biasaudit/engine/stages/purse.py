"""Holds a search to its budget. What was spent is read from its records, so resuming keeps it."""

import math
import time

from biasaudit.engine.evaluation.sampling import Allowance
from biasaudit.spec.audit import Budget
from biasaudit.store.records.step import Step, StepRecord


class Purse:
    """A `part` of the budget. Without a budget, it is never empty."""

    def __init__(self, budget: Budget | None = None, part: float = 1) -> None:
        self._most_images = part * (budget.images if budget and budget.images else math.inf)
        self._most_seconds = part * 60 * (budget.minutes if budget and budget.minutes else math.inf)
        self._images, self._seconds = 0, 0.0

    def charge(self, record: StepRecord) -> None:
        if record.step.traits.of_search:
            self._images += record.asked or 0
            self._seconds += record.spent.total_seconds if record.spent else 0

    @property
    def spent(self) -> float:
        """The share of it that is gone."""
        return max(self._images / self._most_images, self._seconds / self._most_seconds)

    @property
    def left(self) -> float:
        """The images that it still buys, at the speed so far."""
        in_time = self._most_seconds / self._seconds * self._images if self._images else math.inf
        return max(min(self._most_images, in_time) - self._images, 0)

    def allowance(self, step: Step) -> Allowance:
        """A generation leaves half of what there is to confirm its leads."""
        part = 1 / 2 if step.traits.searching else 1
        until = time.monotonic() + part * (self._most_seconds - self._seconds)
        return Allowance(part * max(self._most_images - self._images, 0), until)
