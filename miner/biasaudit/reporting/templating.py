"""The Jinja environment of the report and the plots. It escapes all text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from biasaudit.analysis import sentences, vocabulary
from biasaudit.base.wording import printable
from biasaudit.reporting import (
    about,
    answer_captions,
    captions,
    charts,
    findings,
    gallery,
    gate_captions,
    opening,
    survey_captions,
)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    made.globals.update(
        about=about,
        answer_captions=answer_captions,
        captions=captions,
        cause_text=findings.cause_text,
        charts=charts,
        count_text=findings.count_text,
        evidence_text=findings.evidence_text,
        gate_captions=gate_captions,
        headline=opening.headline,
        sample=gallery.sample,
        sentences=sentences,
        survey_captions=survey_captions,
        vocabulary=vocabulary,
        whole=gallery.whole,
    )
    return made


def render(template: str, **values: Any) -> str:
    return printable(environment().get_template(template).render(**values))
