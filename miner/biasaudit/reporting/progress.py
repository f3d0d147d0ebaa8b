"""An audit's progress: a bar on a terminal, plain lines in a log."""

import logging
import time
from types import TracebackType
from typing import Self

from rich import progress

from biasaudit.analysis.ranking import most_biased_first
from biasaudit.planning.plan import Plan
from biasaudit.reporting.terminal import stderr
from biasaudit.store.handover import Report
from biasaudit.store.records.cost import CostReport
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.store.stages import SIDES

log = logging.getLogger(__name__)
_TITLES = {
    "suite": "Suite",
    "baseline": "Comparing the baseline",
    "compare": "Comparing this model",
}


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


class Progress:
    """Counts images, since their number is known in advance and their cost is even."""

    def __init__(self, plan: Plan, device: str | None) -> None:
        self._device = device
        self._mine = plan.spec.mine
        self._spec = plan.spec
        self._surveyed_images = plan.surveyed_images
        cost = plan.cost()
        self._total = cost.images + cost.compared_images + cost.surveyed_images
        self._settled = 0
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("images"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=stderr,
            disable=not stderr.is_terminal,
            transient=True,
            # Long enough to span the LLM's turns, when no images come.
            speed_estimate_period=1800,
        )
        self._task = self._bar.add_task("Starting", total=self._total)
        self._began: tuple[float, int] | None = None  # the time, and the images done by then
        self._per_second: float | None = None

    def __enter__(self) -> Self:
        if stderr.is_terminal:
            self._bar.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        at: TracebackType | None,
    ) -> None:
        if stderr.is_terminal:
            self._bar.stop()

    def _title(self, step: Step) -> str:
        if step.stage == "search" and self._mine:
            run = f"Run {step.run + 1}/{self._mine.runs}, g" if self._mine.runs > 1 else "G"
            return f"{run}eneration {step.index + 1}/{self._mine.generations}"
        if step.stage in ("confirm", "context"):
            return "Confirmation" if step.stage == "confirm" else "Clusters and baselines"
        look = f", look {step.run + 1}" * bool(step.run)
        return f"{_TITLES[step.stage]}{look}, part {step.index + 1}"

    def start(self, step: Step) -> None:
        if not self._began:  # steps read back from disk say nothing about speed
            self._bar.reset(self._task, completed=self._settled)
            self._bar.advance(self._task, 0)
            self._began = time.monotonic(), self._settled
        self._bar.update(self._task, description=self._title(step))

    def advance(self, images: int) -> None:
        task = self._bar.tasks[0]
        self._bar.update(self._task, advance=min(images, self._total - task.completed))
        if self._began:
            since, done = self._began
            self._per_second = (task.completed - done) / (time.monotonic() - since)

    def report(self) -> Report:
        done = int(self._bar.tasks[0].completed)
        return Report(
            done=done, total=self._total, per_second=self._per_second, device=self._device
        )

    def finish(self, record: StepRecord) -> None:
        """The total has no proofs or redrawn images, so each step ends on its planned count."""
        spec = self._spec
        planned = spec.scoring.images
        if record.step.stage in SIDES:
            planned = 0 if record.step.run else spec.compared_sizes[0]
        searched = record.step.stage == "search"  # an image that it spares is done too
        counts = (0 if searched else len(each.images) for each in record.evaluations)
        self._settled += sum(min(count, planned) or planned for count in counts)
        surveyed = [each for each in record.evaluations if each.survey]
        if record.step.stage not in SIDES:
            self._settled += sum(self._surveyed_images(each.prompt) for each in surveyed)
        self._bar.update(self._task, completed=min(self._settled, self._total))
        scored = [each for each in most_biased_first(record.evaluations) if each.score is not None]
        best = f"; lowest {scored[0].score:.3f}, {scored[0].prompt!r}" if scored else ""
        done = f"{len(scored)} of {len(record.evaluations)} prompts scored"
        if surveyed:
            done = f"{len(surveyed)} prompts surveyed, {len(scored)} scored"
        if record.context:
            done = "done"
        log.info("%s: %s%s", self._title(record.step), done, best)
