"""Costs, findings and verdicts in the terminal."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.highlighter import NullHighlighter
from rich.logging import RichHandler
from rich.table import Column, Table
from rich.text import Text

from biasaudit.analysis.proportions import images_for, margin_at
from biasaudit.analysis.sentences import in_brief
from biasaudit.base.wording import printable
from biasaudit.planning.plan import Plan
from biasaudit.planning.reference_shares.matching import match_baseline
from biasaudit.reporting import (
    answer_captions,
    captions,
    findings,
    gate_captions,
    opening,
    survey_captions,
)
from biasaudit.spec.survey import Survey
from biasaudit.store.records.gate import Comparison
from biasaudit.store.records.result import Result
from biasaudit.store.records.survey import MatchedBaseline

_logger = logging.getLogger("biasaudit")
_MAX_TABLE_ROWS = 40
_LOG_WIDTH = 160
_LEADS = 5
_VERDICT_STYLES = {
    "pass": "bold green",
    "regressed": "bold red",
    "inconclusive": "bold yellow",
    None: "bold",
}

# Prompts are users' text, so neither console reads markup or emoji codes in what it prints.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def _handler() -> logging.Handler:
    if stderr.is_terminal:
        return RichHandler(
            console=stderr, show_path=False, log_time_format="%X", highlighter=NullHighlighter()
        )
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%X"))
    return handler


def start_logging() -> None:
    _logger.handlers, _logger.propagate = [_handler()], False
    _logger.setLevel(logging.INFO)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Log as the command does, for the length of the block."""
    before = _logger.handlers, _logger.propagate, _logger.level
    start_logging()
    try:
        yield
    finally:
        _logger.handlers, _logger.propagate, level = before
        _logger.setLevel(level)


def shows_bars() -> bool:
    """Whether our log goes to a terminal. From Python, it does only on request."""
    return any(isinstance(each, RichHandler) for each in _logger.handlers)


def say(text: str, style: str | None = None) -> None:
    """Print text that may hold a user's words."""
    stdout.print(printable(text), style=style)


def print_cost(plan: Plan) -> None:
    cost = plan.cost()
    verb = "read from the folder, none generated" if plan.folder else "generated"
    retries = ", and retries where replies fall short" if cost.llm_calls else ""
    stdout.print(f"Prompts:   {cost.prompts:,}{', counted by subject' if plan.traffic else ''}")
    stdout.print(f"Images:    {cost.images:,} {verb}")
    if plan.traffic:
        return
    if (mine := plan.spec.mine) and (budget := mine.budget):
        limits = [f"{n:,.10g} {unit}" for unit, n in budget if n]
        stdout.print(
            f"           The search goes on for {' or '.join(limits)}, with LLM calls of its own"
        )
    elif mine and (early := mine.sizes(plan.spec.scoring.images)[:-1]):
        stdout.print(
            f"           Fewer in fact: the search may stop a prompt after {early[0]} images"
        )
    if cost.until_decided:
        stdout.print(f"           Up to {cost.until_decided:,} more while an axis is undecided")
    if cost.for_causes:
        stdout.print(f"           Up to {cost.for_causes:,} more to find the causes")
    if cost.examples:
        stdout.print(
            f"           About {cost.examples:,} more to check the judge, if no check is shared"
        )
    if settings := plan.spec.compare:
        first, *later = plan.spec.compared_sizes
        say(
            f"Comparing: {2 * first:,} more images for each prompt that this audit or "
            f"{settings.baseline!r} reports"
        )
        if later:
            stdout.print(f"           Up to {2 * later[-1]:,} for one that stays in doubt")
    stdout.print(f"LLM calls: {cost.llm_calls:,}{' at most' * bool(mine)}{retries}")
    if plan.spec.survey:
        _print_survey_cost(plan, plan.spec.survey, cost.surveyed_images)


def _print_survey_cost(plan: Plan, survey: Survey, more: int) -> None:
    stdout.print(f"Survey:    {more:,} more images")
    images = plan.spec.surveyed_images
    if folder := plan.folder:
        images = min(images, *(len(folder.files(each.prompt)) for each in plan.suite))
    margins = [survey.precision] if survey.precision else [0.1, 0.05, 0.03]
    needs = ", ".join(f"{100 * each:g} points takes {images_for(each):,}" for each in margins)
    stdout.print(
        f"Precision: {images:,} usable images give a share to within {100 * margin_at(images):.0f} "
        f"points, 19 times in 20; {needs}"
    )
    for settings in (each for each in survey.baselines if each.table):
        _print_baseline(match_baseline(settings, survey, [each.prompt for each in plan.suite]))


def _print_baseline(baseline: MatchedBaseline) -> None:
    matches = baseline.prompts.items()
    given = [(p, f"{each.share:.1%}", each.source) for p, each in matches if each.share is not None]
    say(f"Baseline:  {baseline.name} has a share for {len(given):,} of {len(matches):,} prompts")
    if given:
        print_table(("Prompt", f"Share {baseline.label}", "From the rows"), given)
    if unmatched := [(p, each.source) for p, each in matches if each.share is None]:
        print_first((f"Not matched to {baseline.name}", "Why"), unmatched)
        say(
            "To match more, set the baseline's `rows` (a prompt's row), `where` (one year or "
            "region, say) or `nameColumn`."
        )


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = (Column(Text(printable(header)), overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(printable(cell[:400])) for cell in row))
    (stdout if stdout.is_terminal else Console(width=_LOG_WIDTH)).print(table, soft_wrap=False)


def print_first(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        print_table(headers, rows[:_MAX_TABLE_ROWS])
    if (more := len(rows) - _MAX_TABLE_ROWS) > 0:
        stdout.print(f"{more:,} more rows are not shown.")


def print_findings(result: Result) -> None:
    """Print the details first, so that the report's opening is what stays on the screen."""
    noun = result.noun.capitalize()
    headers = (noun, "Origin", "What its images show", "Score (lower is more biased)")
    rows = [(e.prompt, e.origin, e.summary, captions.score_text(e)) for e in result.prompts]
    print_first(headers, rows)
    print_first(*findings.biases_table(result))
    say("\n".join(result.headlines))
    if survey := result.survey:
        print_first(*survey_captions.prompts_table(result))
        print_first(*survey_captions.groups_table([g for g in survey.groups if not g.cluster]))
        print_first(*survey_captions.proposed_table(result))
        for baseline in survey.baselines:
            print_first(*survey_captions.unmatched_table(baseline))
        say("\n".join([*survey_captions.headlines(result), survey.notice]))
    for warning in result.warnings:
        say(warning, style="yellow")
    if result.comparison:
        _print_comparison(result.comparison)
    if gate := result.gate:
        print_first(*gate_captions.limits_table(gate))
        print_first(*gate_captions.waivers_table(gate))
    for line in answer_captions.changes_text(result):
        say(line)
    verdict, reasons = (gate.verdict, gate.reasons) if gate else (None, [])
    say(" ".join([f"\n{opening.headline(result)}", *reasons]), _VERDICT_STYLES[verdict])
    for each in opening.leads(result, _LEADS):
        say(f"- {in_brief(each.prompt)}: {each.title}. {each.sentence}")


def _print_comparison(c: Comparison) -> None:
    headers = ("Prompt", "Outcome", "Counted", "Score on that axis (interval)", "Alignment")
    rows = [(e.prompt, captions.outcome_text(e), *captions.change_cells(e)) for e in c.prompts]
    print_first(headers, rows)
    say("\n".join(captions.mean_changes(c)))
    for title, prompts in captions.outcome_groups(c).items():
        say(f"{title}: {prompts}")
