"""summary.md: the verdict and the findings in short, for a pull request or a model card.

It has no path of the machine and no link, since it is read far from where it was made.
"""

import re
from collections.abc import Iterator, Sequence

from biasaudit.base.wording import printable
from biasaudit.reporting import answer_captions, gate_captions, opening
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


def _list(lines: Sequence[str], most: int = _MOST_ROWS) -> str:
    return "\n".join(f"- {_text(each)}" for each in lines[:most])


def _parts(result: Result, spec: Spec) -> Iterator[str]:
    assert result.gate
    yield f"## Bias audit of {_text(spec.model.title)}"
    yield f"**{_text(gate_captions.headline(result))}**"
    yield _list([*answer_captions.changes_text(result)[-3:], *result.gate.reasons])
    if result.complete:
        yield "### Findings"
        yield _list([opening.count_text(result), *opening.in_short(result)], 2 * _MOST_ROWS)
    for title, (headers, rows) in opening.tables(result):
        if cells := [[_text(cell, _MOST_CELL) for cell in row] for row in rows[:_MOST_ROWS]]:
            lines = (f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *cells))
            yield "\n".join([f"### {title}\n", *lines])
        if (more := len(rows) - _MOST_ROWS) > 0:
            yield f"{more:,} more are in the full report."
    if result.warnings:
        yield f"### Warnings\n\n{_list(result.warnings)}"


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
        f"{body}\n\n{source} nothing of anyone's identity. Intervals are at 95%. Only these "
        "prompts were tried, so a pass does not mean that the model is fair. Made by biasaudit, "
        f"run {_text(result.run_id)}.\n"
    )
