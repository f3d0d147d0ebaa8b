"""The Jinja environment of the report and the plots. It escapes all text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from biasaudit.analysis import sentences
from biasaudit.reporting import captions, charts, gate_captions, survey_captions


def environment() -> Environment:
    made = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    made.globals.update(
        captions=captions,
        charts=charts,
        gate_captions=gate_captions,
        sentences=sentences,
        survey_captions=survey_captions,
    )
    return made
