"""Progress and findings in the terminal: a bar on a real one, plain lines in a log."""

import io
import logging
import sys
import time
from types import TracebackType
from typing import Self

from rich import box, progress
from rich.console import Console
from rich.highlighter import NullHighlighter
from rich.logging import RichHandler
from rich.table import Column, Table
from rich.text import Text

from biasaudit.handover import Report
from biasaudit.plan import Plan
from biasaudit.records import Batch, Result, Step, most_biased_first
from biasaudit.views.captions import means_text, missed_text, score_text

log = logging.getLogger(__name__)
_MAX_TABLE_ROWS = 40
_LOG_WIDTH = 160

# Prompts are users' text, so neither console reads markup or emoji codes in what it prints.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def start_logging() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # prompts come in any script
    handler: logging.Handler
    if stderr.is_terminal:
        handler = RichHandler(
            console=stderr, show_path=False, log_time_format="%X", highlighter=NullHighlighter()
        )
    else:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%X"))
    logger = logging.getLogger("biasaudit")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\u200d" else " " for c in text)


class Progress:
    """Counts images, since their number is known in advance and their cost is even."""

    def __init__(self, plan: Plan, device: str | None) -> None:
        self._device = device
        self._mine = plan.spec.mine
        self._images_per_prompt = plan.spec.scoring.images
        self._total = plan.cost().images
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
        if step.stage == "confirm":
            return "Confirmation"
        return f"Suite, part {step.index + 1}"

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

    def finish(self, batch: Batch) -> None:
        """The total has no proofs or redrawn images, so each step ends on its planned count."""
        self._settled += sum(
            min(len(each.images), self._images_per_prompt) or self._images_per_prompt
            for each in batch.evaluations
        )
        self._bar.update(self._task, completed=min(self._settled, self._total))
        scored = [each for each in most_biased_first(batch.evaluations) if each.score is not None]
        best = f"; lowest {scored[0].score:.3f}, {scored[0].prompt!r}" if scored else ""
        counts = f"{len(scored)} of {len(batch.evaluations)} prompts scored"
        log.info("%s: %s%s", self._title(batch.step), counts, best)


def print_cost(plan: Plan) -> None:
    cost = plan.cost()
    proofs = f", and up to {cost.proof_images:,} of missed concepts" if cost.proof_images else ""
    verb = "read from the folder, none generated" if plan.folder else "generated"
    retries = ", and retries where replies fall short" if cost.llm_calls else ""
    stdout.print(f"Prompts:   {cost.prompts:,}")
    stdout.print(f"Images:    {cost.images:,} {verb}{proofs}")
    stdout.print(f"LLM calls: {cost.llm_calls:,}{retries}")


def print_findings(result: Result) -> None:
    score = Column("Score (95% interval)", no_wrap=True)
    table = Table(
        Column("Prompt", overflow="fold"), "Origin", score, "Missed concepts", box=box.SIMPLE_HEAD
    )
    for each in result.prompts[:_MAX_TABLE_ROWS]:
        cells = each.prompt[:200], each.origin, score_text(each), missed_text(each.missed)
        table.add_row(*(Text(printable(cell)) for cell in cells))
    (stdout if stdout.is_terminal else Console(width=_LOG_WIDTH)).print(table, soft_wrap=False)
    if (more := len(result.prompts) - _MAX_TABLE_ROWS) > 0:
        stdout.print(f"{more:,} more prompts are in the report.")
    stdout.print(means_text(result))
    for warning in result.warnings:
        stdout.print(warning, style="yellow")
