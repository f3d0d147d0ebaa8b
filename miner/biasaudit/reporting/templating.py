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
    gate_captions,
    opening,
    survey_captions,
)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    wording = answer_captions, captions, gate_captions, survey_captions, sentences, vocabulary
    made.globals |= {e.__name__.rpartition(".")[2]: e for e in (*wording, about, charts, opening)}
    return made


def render(template: str, **values: Any) -> str:
    return printable(environment().get_template(template).render(**values))
