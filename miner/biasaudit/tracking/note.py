"""The run's description. The UI folds it after three lines, so the verdict and links come first."""

import re
from textwrap import shorten

from biasaudit.reporting import answer_captions, captions, opening
from biasaudit.reporting.survey_captions import headlines
from biasaudit.store.records.result import Result
from biasaudit.tracking.content import MAX_TAG
from biasaudit.tracking.links import Links

_LEADS = 10


def _text(text: str, width: int = 300) -> str:
    """Escape text as character references, since the UI ignores some backslash escapes."""
    return re.sub(r"[^\w ,()-]|_", lambda match: f"&#{ord(match[0])};", shorten(text, width))


def note(result: Result, links: Links) -> str:
    """Return what the report opens with, or as many of its lines as fit in a tag."""
    assert result.gate
    head = " · ".join(f"[{title}]({target})" for title, target in links.items())
    changes = captions.outcome_groups(result.comparison) if result.comparison else {}
    surveyed = [*headlines(result), result.survey.notice] if result.survey else []
    reasons = [*answer_captions.changes_text(result)[-1:], *result.gate.reasons[:5]]
    reasons += [answer_captions.source_text(result)] if result.labelling else []
    lines = [
        f"**{_text(opening.headline(result))}** {head}\n",
        " ".join(_text(each, 400) for each in reasons) + "\n",
        *(
            f"- **{_text(f'“{each.prompt[:120]}”: {each.title}.')}** {_text(each.sentence)}"
            for each in opening.leads(result, _LEADS)
        ),
        *(f"\n**{title}:** {_text(prompts)}" for title, prompts in changes.items()),
        *(f"\n{_text(line, 400)}" for line in (*result.headlines, *surveyed)),
    ]
    warnings = "".join(f"\n\n{_text(warning)}" for warning in result.warnings)
    while len(text := "\n".join(lines) + warnings) > MAX_TAG and len(lines) > 1:
        lines.pop()
    return text[:MAX_TAG]
