"""A survey's plots, as SVG that stands in the report and in files of its own."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from biasaudit.analysis.survey.summary import attributes_of, counted, group_of
from biasaudit.analysis.vocabulary import class_text
from biasaudit.base.wording import printable
from biasaudit.reporting.survey_captions import group_title
from biasaudit.reporting.templating import environment
from biasaudit.store.records.result import Result

_BINS, _MOST_GROUPS, _MOST_MARKS = 10, 60, 4000


class Plot(NamedTuple):
    name: str
    caption: str
    svg: str


def survey_plots(result: Result) -> Iterator[Plot]:
    if not result.survey:
        return
    draw: Any = environment().get_template("survey_plots.svg.jinja").module
    for name, (lead, *others) in attributes_of(result.prompts).items():
        if not (prompts := counted(result.prompts, name)):
            continue
        stem, title = name.replace(" ", "-"), f"Perceived {name}, model-labelled"
        # Of many classes, the commonest says most.
        if others[1:]:
            lead = max([lead, *others], key=lambda c: sum(f.shares[c] for _, f in prompts))
        marks = sorted((f.shares[lead], f.intervals[lead], each.prompt) for each, f in prompts)
        counted_as = class_text(name, lead)
        marks = marks[:: -(-len(marks) // _MOST_MARKS)]
        yield Plot(
            f"{stem}-by-prompt",
            f"Each prompt's share of {counted_as}, with its likely range.",
            printable(draw.by_prompt(title, counted_as, marks)),
        )
        bins = defaultdict[str, list[int]](lambda: [0] * _BINS)
        for each, f in prompts:
            bins[group_of(each) or "no group"][min(int(f.shares[lead] * _BINS), _BINS - 1)] += 1
        yield Plot(
            f"{stem}-distribution",
            f"How many prompts of each group have each share of {counted_as}.",
            printable(draw.distribution(title, counted_as, sorted(bins.items())[:_MOST_GROUPS])),
        )
        groups = [each for each in result.survey.groups if each.attribute == name and each.prompts]
        if len(groups) > _MOST_GROUPS:
            groups = [each for each in groups if not each.cluster][:_MOST_GROUPS]
        yield Plot(
            f"{stem}-by-group",
            "Mean shares, and the Fair Discrepancy: 0 is an even split and 1 a single class. The "
            "grey tick is the noise floor, about what chance alone gives a fair model.",
            printable(draw.by_group(title, [(group_title(each), each) for each in groups])),
        )
    for number, baseline in enumerate(result.survey.baselines, 1):
        corner = ", and one in a shaded corner exaggerates it" if baseline.two_classes else ""
        if baseline.prompts:
            yield Plot(
                f"baseline-{number}",
                f"Generated against {baseline.name}. A prompt on the diagonal mirrors the "
                f"baseline{corner}.",
                printable(draw.against(baseline)),
            )


def plots(result: Result) -> dict[str, str]:
    """Return each plot's SVG, by the name of its file in the output folder."""
    return {f"plots/{each.name}.svg": each.svg for each in survey_plots(result)}
