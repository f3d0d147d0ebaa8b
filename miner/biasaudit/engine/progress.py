"""Counts an audit's progress in images, since their number is known and their cost is even."""

import time
from collections.abc import Callable

from biasaudit.planning.plan import Cost
from biasaudit.spec.audit import Spec
from biasaudit.store.handover import Report
from biasaudit.store.records.step import Step, StepRecord


class Progress:
    """The operator gets the count from `report`, and the terminal's bar gets it from `show`."""

    def __init__(
        self,
        spec: Spec,
        cost: Cost,
        surveyed_images: Callable[[str], int],
        show: Callable[[int, int], None],
    ) -> None:
        self._spec = spec
        self._surveyed_images = surveyed_images
        self._show = show
        self._total = cost.images + cost.compared_images + cost.surveyed_images
        self._done = self._in_finished_steps = 0
        self._began: tuple[float, int] | None = None  # the time, and the images done by then
        self._per_second: float | None = None

    def start(self, step: Step) -> None:
        # Steps that were read back from disk say nothing about speed.
        self._began = self._began or (time.monotonic(), self._done)
        self._move_to(self._done)

    def advance(self, images: int) -> None:
        self._move_to(self._done + images)
        if self._began:
            since, done = self._began
            self._per_second = (self._done - done) / (time.monotonic() - since)

    def finish(self, record: StepRecord) -> None:
        """Count the step's planned images. The total has no examples or redrawn images."""
        traits, planned = record.step.traits, self._spec.scoring.images
        if traits.paired:
            planned = 0 if record.step.run else self._spec.compared_sizes[0]
        for each in record.evaluations:
            drawn = 0 if traits.searching else len(each.images)  # stopped early counts as done
            self._in_finished_steps += min(drawn, planned) or planned
            if each.survey and not traits.paired:
                self._in_finished_steps += self._surveyed_images(each.prompt)
        self._move_to(self._in_finished_steps)

    def report(self, device: str | None) -> Report:
        return Report(
            done=self._done, total=self._total, per_second=self._per_second, device=device
        )

    def _move_to(self, done: int) -> None:
        self._done = min(done, self._total)
        self._show(self._done, self._total)
