"""The run's description. The UI folds it after three lines, so the verdict and links come first."""

import re
from textwrap import shorten

from biasaudit.analysis.vocabulary import without_hints
from biasaudit.base.wording import printable
from biasaudit.reporting import answer_captions, opening
from biasaudit.spec.audit import Spec
from biasaudit.store.records.result import Result
from biasaudit.tracking.content import MAX_TAG
from biasaudit.tracking.links import Links

_LEADS, _LONGEST_NAME = 10, 240


def escaped(text: str, width: int = 300) -> str:
    """Escape text as character references, since the UI ignores some backslash escapes."""
    return re.sub(
        r"[^\w ,()-]|_", lambda match: f"&#{ord(match[0])};", shorten(printable(text), width)
    )


def run_name(name: str | None, result: Result, spec: Spec) -> str:
    """The one text that all of the UI's pages show, so it has the version and any block's cause."""
    title = f"{name} ({result.verdict})" if result.verdict else str(name)
    parts = [f"version {spec.model.version}"] if spec.model.version else []
    if result.gate and result.gate.exit_code and spec.is_gated:
        lead = next((each for each in opening.all_leads(result) if each.kind != "bias"), None)
        parts.append(f"blocked by {lead.heading}" if lead else f"blocked: {result.gate.reasons[0]}")
    return printable(f"{title}: {', '.join(parts)}" if parts else title)[:_LONGEST_NAME]


def model_note(spec: Spec, result: Result, report: str) -> str:
    """Describe an audit's model version and logged model. `report` is a link."""
    assert result.gate
    has_failed, state = bool(result.gate.exit_code), "has had a bias audit"
    if has_failed:
        state = "is blocked by its bias audit" if spec.is_gated else "got no answer from its audit"
    reasons = [escaped(each, 400) for each in without_hints(result.gate.reasons)[:3]]
    return (
        f"**{escaped(spec.model.title)}** {state}. {escaped(opening.headline(result))} "
        f"{' '.join(reasons)} [Report]({report})\n\n"
        "MLflow's own version number only counts the audits."
        + (" The status “Failed” means this, and no crash." if has_failed else "")
    )[:MAX_TAG]


def note(result: Result, links: Links) -> str:
    """Return what the report opens with, or as many of its lines as fit in a tag."""
    assert result.gate
    head = " · ".join(f"[{title}]({target})" for title, target in links.items())
    leads, notice = opening.leads(result, _LEADS), [result.survey.notice] if result.survey else []
    reasons = [*answer_captions.changes_text(result)[-1:], *result.gate.reasons[:5]]
    reasons += [answer_captions.source_text(result)] if result.labelling else []
    lines = [
        f"**{escaped(opening.headline(result))}** {head}\n",
        " ".join(escaped(each, 400) for each in reasons) + "\n",
        *(f"- **{escaped(f'{each.heading}.')}** {escaped(each.sentence)}" for each in leads),
        *(f"\n{escaped(line, 400)}" for line in (*opening.in_short(result), *notice)),
    ]
    warnings = "".join(f"\n\n{escaped(warning)}" for warning in result.warnings)
    while len(text := "\n".join(lines) + warnings) > MAX_TAG and len(lines) > 1:
        lines.pop()
    return text[:MAX_TAG]
