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
from biasaudit.base.wording import printable
from biasaudit.planning.plan import Plan
from biasaudit.planning.reference_shares.matching import match_baseline
from biasaudit.reporting import answer_captions, captions, opening, survey_captions
from biasaudit.spec.survey import Survey
from biasaudit.store.records.result import Result

_logger = logging.getLogger("biasaudit")
_MAX_TABLE_ROWS = 40
_LOG_WIDTH = 160
_VERDICT_COLOURS = {"pass": "green", "regressed": "red", "inconclusive": "yellow", None: ""}

# Prompts are users' text, so neither console reads markup or emoji codes in what it prints.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def start_logging() -> None:
    handler: logging.Handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%X"))
    if stderr.is_terminal:
        handler = RichHandler(
            console=stderr, show_path=False, log_time_format="%X", highlighter=NullHighlighter()
        )
    _logger.handlers, _logger.propagate = [handler], False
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
    cost, spec, mine = plan.cost(), plan.spec, plan.spec.mine
    verb = "read from the folder, none generated" if plan.folder else "generated"
    say(f"Prompts:   {cost.prompts:,}{', counted by subject' if plan.traffic else ''}")
    say(f"Images:    {cost.images:,} {verb}")
    if plan.traffic:
        return
    if mine and mine.budget:
        limits = " or ".join(f"{n:,.10g} {unit}" for unit, n in mine.budget if n)
        say(f"           The search goes on for {limits}, with LLM calls of its own")
    elif mine and (early := mine.sizes(spec.scoring.images)[:-1]):
        say(f"           Fewer in fact: the search may stop a prompt after {early[0]} images")
    if cost.until_decided:
        say(f"           Up to {cost.until_decided:,} more while an axis is undecided")
    if cost.for_causes:
        say(f"           Up to {cost.for_causes:,} more to find the causes")
    if cost.examples:
        say(f"           About {cost.examples:,} more to check the judge, if no check is shared")
    if spec.compare:
        (first, *later), audits = spec.compared_sizes, f"this audit or {spec.compare.baseline!r}"
        say(f"Comparing: {2 * first:,} more images for each prompt that {audits} reports")
        if later:
            say(f"           Up to {2 * later[-1]:,} for one that stays in doubt")
    retries = ", and retries where replies fall short" if cost.llm_calls else ""
    say(f"LLM calls: {cost.llm_calls:,}{' at most' if mine else ''}{retries}")
    if spec.survey:
        say(f"Survey:    {cost.surveyed_images:,} more images")
        _print_survey(plan, spec.survey)


def _print_survey(plan: Plan, survey: Survey) -> None:
    images, prompts = plan.spec.surveyed_images, [each.prompt for each in plan.suite]
    if folder := plan.folder:
        images = min(images, *(len(folder.files(each)) for each in prompts))
    margins = [survey.precision] if survey.precision else [0.1, 0.05, 0.03]
    needs = ", ".join(f"{100 * each:g} points takes {images_for(each):,}" for each in margins)
    within = f"{100 * margin_at(images):.0f} points, 19 times in 20"
    say(f"Precision: {images:,} usable images give a share to within {within}; {needs}")
    for table in (match_baseline(each, survey, prompts) for each in survey.baselines if each.table):
        matches = table.prompts.items()
        given = [(p, f"{e.share:.1%}", e.source) for p, e in matches if e.share is not None]
        say(f"Baseline:  {table.name} has a share for {len(given):,} of {len(matches):,} prompts")
        if given:
            print_table(("Prompt", f"Share {table.label}", "From the rows"), given)
        if unmatched := [(p, each.source) for p, each in matches if each.share is None]:
            print_first((f"Not matched to {table.name}", "Why"), unmatched)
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
    if result.comparison:
        print_first(*captions.scores_table(result.comparison))
        say("\n".join(captions.mean_changes(result.comparison)))
    for _, table in reversed([*opening.tables(result)]):
        print_first(*table)
    if survey := result.survey:
        print_first(*survey_captions.prompts_table(result))
        print_first(*survey_captions.groups_table([g for g in survey.groups if not g.cluster]))
        print_first(*survey_captions.proposed_table(result))
        for baseline in survey.baselines:
            print_first(*survey_captions.unmatched_table(baseline))
        say(survey.notice)
    say("\n".join(opening.in_short(result)))
    for warning in result.warnings:
        say(warning, style="yellow")
    for line in answer_captions.changes_text(result):
        say(line)
    verdict = " ".join([opening.headline(result), *(result.gate.reasons if result.gate else ())])
    say(f"\n{verdict}", f"bold {_VERDICT_COLOURS[result.verdict]}")
    for each in opening.leads(result):
        say(f"- {each.heading}. {each.sentence}")
