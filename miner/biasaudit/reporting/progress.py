"""Counts an audit's progress, and shows it: as a bar on a terminal, and as lines in the log."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext

from rich import progress

from biasaudit.analysis.ranking import most_biased_first
from biasaudit.reporting.terminal import shows_bars, stderr
from biasaudit.spec.audit import Mine, Spec
from biasaudit.store.handover import Report
from biasaudit.store.records.cost import CostReport
from biasaudit.store.records.step import Step, StepRecord

log = logging.getLogger(__name__)


def cost_text(cost: CostReport) -> str:
    total = cost.total
    seconds = {f"{activity}": each for activity, each in total.seconds.items()}
    seconds["load"] = cost.stages["load"].total_seconds
    seconds["other"] -= seconds["load"]
    shares = sorted(seconds.items(), key=lambda each: -each[1])
    on_gpu = f", and {total.peak_gpu_memory:,} on the GPU" if total.peak_gpu_memory else ""
    return (
        f"Took {total.total_seconds:,.0f} s: "
        + ", ".join(f"{name} {each / total.total_seconds:.0%}" for name, each in shares)
        + f". {total.images_drawn:,} images drawn, {total.images_from_cache:,} from the cache. "
        + f"Peak memory {total.peak_memory:,} MiB{on_gpu}"
    )


def _title(step: Step, mine: Mine | None) -> str:
    if step.traits.searching and mine:
        run = f"Run {step.run + 1}/{mine.runs}, g" if mine.runs > 1 else "G"
        return f"{run}eneration {step.index + 1}" + ("" if mine.budget else f"/{mine.generations}")
    look = f", look {step.run + 1}" if step.run else ""
    return step.traits.title.format(look=look, part=step.index + 1)


def _outcome_text(record: StepRecord) -> str:
    surveyed = [each for each in record.evaluations if each.survey]
    scored = [each for each in most_biased_first(record.evaluations) if each.score is not None]
    best = f"; lowest {scored[0].score:.3f}, {scored[0].prompt!r}" if scored else ""
    if record.context or record.part:
        return f"{record.part.images:,} images labelled" if record.part else "done"
    if record.traffic or any(each.pool for each in record.evaluations):
        return f"{len(record.evaluations):,} subjects counted"
    if surveyed:
        return f"{len(surveyed)} prompts surveyed, {len(scored)} scored{best}"
    return f"{len(scored)} of {len(record.evaluations)} prompts scored{best}"


class Progress:
    """Counts images, since their number is known in advance and their cost is even.

    The operator gets the count from `report`. A terminal shows it inside `with bar`, and the
    log gets a line for each finished step.
    """

    def __init__(self, spec: Spec, total: int, surveyed_images: Callable[[str], int]) -> None:
        left = progress.MofNCompleteColumn(), "images", progress.TimeRemainingColumn(), "left"
        columns = progress.SpinnerColumn(), "{task.description}", progress.BarColumn(), *left
        # The period is long enough to span the LLM's turns, when no images come.
        self._bar = progress.Progress(
            *columns, console=stderr, transient=True, speed_estimate_period=1800
        )
        self._task = self._bar.add_task("Starting", total=total or None)
        self.bar = self._bar if shows_bars() else nullcontext()
        self._spec, self._total, self._surveyed_images = spec, total, surveyed_images
        self._done = self._in_finished_steps = 0
        self._began: tuple[float, int] | None = None  # the time, and the images done by then
        self._speed: float | None = None

    def start(self, step: Step) -> None:
        if not self._began:  # steps that were read back from disk say nothing about speed
            self._began = time.monotonic(), self._done
            self._bar.reset(self._task, completed=self._done)
            self._bar.advance(self._task, 0)
        self._bar.update(self._task, description=_title(step, self._spec.mine))

    def advance(self, images: int) -> None:
        self._move_to(self._done + images)
        if self._began:
            since, done = self._began
            self._speed = (self._done - done) / (time.monotonic() - since)

    def finish(self, record: StepRecord) -> None:
        """Count the step's planned images. The total has no examples or redrawn images."""
        traits, planned = record.step.traits, self._spec.planned_images
        if traits.paired:
            planned = 0 if record.step.run else self._spec.compared_sizes[0]
        self._in_finished_steps += record.part.images if record.part else 0
        is_budgeted = self._spec.mine and self._spec.mine.budget and traits.of_search
        self._in_finished_steps += (record.asked or 0) if is_budgeted else 0
        for each in (each for each in record.evaluations if not (each.pool or is_budgeted)):
            drawn = 0 if traits.of_search else len(each.images)  # stopped early counts as done
            self._in_finished_steps += min(drawn, planned) or planned
            if each.survey and not traits.paired:
                self._in_finished_steps += self._surveyed_images(each.prompt)
        self._move_to(self._in_finished_steps)
        if record.evaluations or not traits.of_search:
            log.info("%s: %s", _title(record.step, self._spec.mine), _outcome_text(record))

    def report(self) -> Report:
        return Report(done=self._done, total=self._total, per_second=self._speed)

    def _move_to(self, done: int) -> None:
        self._done = min(done, self._total)
        self._bar.update(self._task, completed=self._done)
