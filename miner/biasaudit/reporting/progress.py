"""An audit's progress: a bar on a terminal, plain lines in a log."""

import logging
from typing import Self

from rich import progress

from biasaudit.analysis.ranking import most_biased_first
from biasaudit.reporting.terminal import stderr
from biasaudit.spec.audit import Mine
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


class ProgressBar:
    """Shows a bar while its `with` block runs, and logs a line for each finished step."""

    def __init__(self, mine: Mine | None) -> None:
        self._mine = mine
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
        self._task = self._bar.add_task("Starting", total=None)
        self._started = False

    def __enter__(self) -> Self:
        if stderr.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if stderr.is_terminal:
            self._bar.stop()

    def _title(self, step: Step) -> str:
        if step.traits.searching and self._mine:
            run = f"Run {step.run + 1}/{self._mine.runs}, g" if self._mine.runs > 1 else "G"
            return f"{run}eneration {step.index + 1}/{self._mine.generations}"
        look = f", look {step.run + 1}" if step.run else ""
        return step.traits.title.format(look=look, part=step.index + 1)

    def start(self, step: Step) -> None:
        if not self._started:  # steps that were read back from disk say nothing about speed
            self._bar.reset(self._task, completed=int(self._bar.tasks[0].completed))
            self._bar.advance(self._task, 0)
            self._started = True
        self._bar.update(self._task, description=self._title(step))

    def show(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)

    def finish(self, record: StepRecord) -> None:
        surveyed = [each for each in record.evaluations if each.survey]
        scored = [each for each in most_biased_first(record.evaluations) if each.score is not None]
        best = f"; lowest {scored[0].score:.3f}, {scored[0].prompt!r}" if scored else ""
        done = f"{len(scored)} of {len(record.evaluations)} prompts scored"
        if surveyed:
            done = f"{len(surveyed)} prompts surveyed, {len(scored)} scored"
        if record.context:
            done = "done"
        log.info("%s: %s%s", self._title(record.step), done, best)
