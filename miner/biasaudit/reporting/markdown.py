"""summary.md: the verdict and the findings in short, for a pull request or a model card.

It has no path of the machine and no link, since it is read far from where it was made.
"""

import re
from collections.abc import Iterator, Sequence

from biasaudit.base.wording import printable
from biasaudit.reporting import answer_captions, captions, findings, gate_captions, survey_captions
from biasaudit.spec.audit import Spec
from biasaudit.store.records.result import Result

# These keep it under the 65,536 characters of a comment on GitHub.
_MOST_ROWS, _MOST_CELL, _MOST_LINE, _MOST_CHARACTERS = 15, 300, 600, 60_000


def _text(text: str, most: int = _MOST_LINE) -> str:
    """Put text on one line, and escape any markup, link or mention."""
    text = " ".join(printable(text).split())
    text = text if len(text) <= most else f"{text[: most - 1]}…"
    text = re.sub(r"[\\`*_\[\]<>|~&$!#]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text, flags=re.IGNORECASE)
    return re.sub("[@#]", "\\g<0>\u2060", text)  # a word joiner, which shows as nothing


def _list(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_text(each)}" for each in lines[:_MOST_ROWS])


def _table(title: str, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if not rows:
        return
    cells = [[_text(cell, _MOST_CELL) for cell in row] for row in rows[:_MOST_ROWS]]
    lines = (f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *cells))
    yield f"### {title}"
    yield "\n".join(lines)
    if (more := len(rows) - _MOST_ROWS) > 0:
        yield f"{more:,} more are in the full report."


def _parts(result: Result, spec: Spec) -> Iterator[str]:
    assert result.gate
    yield f"## Bias audit of {_text(spec.model.title)}"
    yield f"**{_text(gate_captions.headline(result))}**"
    yield _list([*answer_captions.changes_text(result)[-3:], *result.gate.reasons])
    if c := result.comparison:
        headers, rows = captions.changes_table(result)
        news = [row for row in rows if row[3] or row[1] != captions.OUTCOMES["unchanged"]]
        yield from _table("What changed", headers, news)
        yield from _table("What was covered", *captions.coverage_table(c))
    yield from _table("Limits", *gate_captions.limits_table(result.gate))
    yield from _table("Waivers", *gate_captions.waivers_table(result.gate))
    if not result.complete:
        return
    yield "### Findings"
    yield _list(
        [findings.count_text(result), *result.headlines, *survey_captions.headlines(result)]
    )
    yield from _table("Biases", *findings.biases_table(result))
    noun = result.noun.capitalize()
    rows = [(each.prompt, each.origin, each.summary) for each in result.prompts]
    yield from _table(f"{noun}s, most biased first", (noun, "Origin", "Its images"), rows)
    if result.warnings:
        yield "### Warnings"
        yield _list(result.warnings)


def summary_page(result: Result, spec: Spec) -> str:
    body = "\n\n".join(filter(None, _parts(result, spec)))
    if len(body) > _MOST_CHARACTERS:
        body = body[:_MOST_CHARACTERS].rpartition("\n")[0]
    if not result.complete:
        return f"{body}\n"
    source = "Counts are model-labelled: they are a model's perception, and say"
    if result.labelling:
        source = f"{_text(answer_captions.source_text(result))} Labels say"
    return (
        f"{body}\n\n{source} nothing of "
        "anyone's identity. Intervals are at 95%. Only these prompts were tried, so a pass does "
        f"not mean that the model is fair. Made by biasaudit, run {_text(result.run_id)}.\n"
    )
