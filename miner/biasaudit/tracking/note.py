"""The run's description. The UI folds it after three lines, so the verdict and links come first."""

import re
from collections.abc import Iterator
from textwrap import shorten

from biasaudit.reporting import captions, gate_captions
from biasaudit.reporting.survey_captions import headlines
from biasaudit.store.output_folder import REPORT
from biasaudit.store.records.result import Result
from biasaudit.tracking.content import COMPARISON_TABLE, FINDINGS_TABLE, MAX_TAG
from biasaudit.tracking.links import Links
from biasaudit.tracking.survey_content import SURVEY_TABLE

_ROWS = 10


def _text(text: str, width: int = 120) -> str:
    """Escape text as character references, since the UI ignores some backslash escapes."""
    return re.sub(r"[^\w ,()-]|_", lambda match: f"&#{ord(match[0])};", shorten(text, width))


def note(result: Result, links: Links) -> str:
    files = {"Report": REPORT, "Findings": FINDINGS_TABLE}
    files |= {"Comparison": COMPARISON_TABLE} if result.comparison else {}
    files |= {"Survey": SURVEY_TABLE} if result.survey else {}
    targets = {title: f"{links.artifacts}/{file}" for title, file in files.items()} | links.views
    head = " · ".join(f"[{title}]({target})" for title, target in targets.items())
    if result.gate and result.gate.verdict:
        reasons = " ".join(_text(each, 400) for each in result.gate.reasons[:5])
        head = f"**{_text(gate_captions.headline(result), 300)}** {head}\n\n{reasons}"
    elif not result.survey or any(each.score is not None for each in result.prompts):
        head = f"{head} · {captions.means_text(result)}"
    surveyed = [*headlines(result), result.survey.notice] if result.survey else []
    paragraphs = (f"{_text(line, 400)}\n" for line in (*result.headlines, *surveyed))
    lines = [head, "", *paragraphs, *_rows(result)]
    warnings = "".join(f"\n\n{_text(warning, 300)}" for warning in result.warnings)
    while len(text := "\n".join(lines) + warnings) > MAX_TAG and len(lines) > 1:
        lines.pop()
    return text[:MAX_TAG]


def _rows(result: Result) -> Iterator[str]:
    if result.comparison:
        for title, prompts in captions.outcome_groups(result.comparison).items():
            yield f"- **{title}:** {_text(prompts, 300)}"
        yield f"\n{captions.means_text(result)}\n"
    for each in result.prompts[:_ROWS]:
        yield f"- **{_text(each.prompt)}** ({each.origin}): {_text(each.summary, 300)}"
