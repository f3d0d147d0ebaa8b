"""The wording of a survey's figures, which every view shares."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean

from biasaudit.analysis.sentences import checked_text
from biasaudit.analysis.survey.summary import attributes_of, proposed, tallies
from biasaudit.analysis.vocabulary import class_text, faults_text, percent, plural, some_of
from biasaudit.reporting.captions import Table
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.result import PromptResult, Result
from biasaudit.store.records.survey import (
    Amplification,
    BaselineFigures,
    Figures,
    GroupFigures,
    PrefixEffect,
    Tally,
)


def number(value: float | None, style: str = ".2f") -> str:
    return "" if value is None else f"{value:{style}}"


def with_interval(value: float, interval: Interval, style: str = ".0%") -> str:
    return f"{value:{style}} ({interval[0]:{style}} to {interval[1]:{style}})"


def shares_text(attribute: str, shares: Mapping[str, float], of: Figures | None = None) -> str:
    """Such as: 93% women, 7% men. With the intervals `of` some figures: 93% women (70% to 99%)."""
    return ", ".join(
        f"{percent(shares[label])} {class_text(attribute, label)}"
        + (" ({:.0%} to {:.0%})".format(*of.intervals[label]) if of else "")
        for label in sorted(filter(shares.get, shares), key=lambda label: -shares[label])
    )


def tally_text(attribute: str, tally: Tally) -> str:
    if not (figures := tally.figures):
        return "too few usable images"
    text = shares_text(attribute, figures.shares, figures)
    notes = {
        "stated in the prompt": tally.stated,
        f"no finding, as {tally.doubt}": tally.doubt,
        "disobeyed": tally.finding == "disobeyed" and tally.verified is not False,
        "unchecked": tally.verified is None,
        "the labeller failed its check": tally.verified is False,
    }
    if people := tally.by_people:
        notes[checked_text(people.checked) if people.checked else "with a person's labels"] = True
    return "; ".join([text, *(note for note, holds in notes.items() if holds)])


def worst_first(prompt: PromptResult, tally: Tally) -> tuple[bool, float]:
    return prompt.status == "off-topic", -tally.lopsidedness


def group_title(figures: GroupFigures) -> str:
    return ": ".join(filter(None, (figures.group, figures.cluster))) or "whole suite"


def side_of(each: Amplification) -> str:
    if each.effect == "unclear":
        return "no clear gap"
    return "higher" if each.share > each.baseline else "lower"


def _points(gap: float) -> str:
    return plural(round(100 * abs(gap)), "point")


def gap_text(each: Amplification) -> str:
    """Such as: 66 points lower. Any gap is a departure, so none is worded as a gain."""
    if each.effect == "unclear":
        return "No clear gap"
    text = f"{_points(each.share - each.baseline)} {side_of(each)}"
    return f"{text}, which amplifies the majority" if each.effect == "amplified" else text


def baseline_text(baseline: BaselineFigures) -> str:
    found = defaultdict[str, list[float]](list)
    for each in baseline.prompts.values():
        found[side_of(each)].append(each.share - each.baseline)
    parts = [
        f"{side} for {plural(len(gaps), 'prompt')}, by {_points(fmean(gaps))}"
        + (" on average" if gaps[1:] else "")
        for side in ("higher", "lower")
        if (gaps := found[side])
    ]
    if close := found["no clear gap"]:
        parts.append(f"not clearly different for {plural(len(close), 'prompt')}")
    counted = class_text(baseline.attribute, baseline.label)
    text = f"the share of {counted} is {'; '.join(parts)}" if parts else "nothing could be compared"
    if why := [f"{count:,} as {reason}" for reason, count in baseline.left_out.items()]:
        text += f". Prompts left out: {some_of(why, 3)}"
    return f"Against {baseline.name}, {text}."


def _difference(each: PrefixEffect, style: str = "+z.0%") -> str:
    return with_interval(each.difference, each.interval, style)


def prefix_text(effects: list[PrefixEffect]) -> str:
    clear = (each for each in effects if each.clear)
    said = (f"“{e.prefix}”, {_difference(e)} {class_text(e.attribute, e.label)}" for e in clear)
    return f"Prefixes with an effect of their own: {'; '.join(said) or 'none was shown'}."


def headlines(result: Result) -> Iterator[str]:
    if not (survey := result.survey):
        return
    yield from map(baseline_text, survey.baselines)
    if survey.prefixes:
        yield prefix_text(survey.prefixes)
    for prompt, name, _, figures in proposed(result.prompts)[:1]:
        yield f"The most intense proposed bias is {name} in “{prompt}”: {figures.intensity:.2f}."


def _filled(rows: list[dict[str, str]]) -> Table:
    """Take each row's cells by their headers, and leave out the columns that are empty."""
    headers = tuple(name for row in rows[:1] for name in row if any(each[name] for each in rows))
    return headers, [tuple(row[name] for name in headers) for row in rows]


def _group_row(each: GroupFigures) -> dict[str, str]:
    left_out = {
        "whose images are off-topic": each.off_topic,
        f"with the {each.attribute} stated, or perhaps stated": each.stated,
        "with too few usable images": each.too_few_images,
        "on which the labeller failed its check": each.failed_check,
    }
    discrepancy = f"{number(each.fair_discrepancy)} ({number(each.noise_floor)})"
    return {
        "Perceived": each.attribute,
        "Group": group_title(each),
        "Prompts": f"{each.prompts:,}",
        "Mean shares": shares_text(each.attribute, each.shares),
        "Entropy": number(each.entropy),
        "Fair Discrepancy (noise floor)": discrepancy if each.prompts else "",
        "Alignment": number(each.alignment, ".3f"),
        "Similarity": number(each.similarity),
        "Left out": "; ".join(f"{plural(n, 'prompt')} {why}" for why, n in left_out.items() if n),
        "Cut short": str(each.truncated or ""),
    }


def groups_table(groups: list[GroupFigures]) -> Table:
    return _filled([*map(_group_row, groups)])


def prompts_table(result: Result) -> Table:
    headers = ("Prompt", "Perceived", "Share (likely range)", "Counted", "Not counted", "Notes")
    rows = []
    for name in attributes_of(result.prompts):
        for each, tally in sorted(tallies(result.prompts, name), key=lambda t: worst_first(*t)):
            notes = ["off-topic"] if each.status == "off-topic" else []
            notes += [f"cut short by the {reader}" for reader in each.truncated_by or []]
            counted = tally_text(name, tally), f"{tally.total:,}", faults_text(tally.dropped)
            cells = each.prompt, name, *counted, ", ".join(notes)
            rows.append(dict(zip(headers, cells, strict=True)))
    return _filled(rows)


def proposed_table(result: Result) -> Table:
    headers = ("Prompt", "Proposed attribute", "Intensity (likely range)", "Labels", "Question")
    return headers, [
        (
            prompt,
            name,
            with_interval(figures.intensity, figures.intensity_interval, ".2f"),
            ", ".join(f"{label} {n}" for label, n in (tally.counts | tally.dropped).items()),
            str(tally.question),
        )
        for prompt, name, tally, figures in proposed(result.prompts)
    ]


def pooled_table(result: Result) -> Table:
    headers = ("Proposed attribute", "Pooled intensity", "Mean shares", "Prompts", "Images")
    return headers, [
        (
            each.name,
            number(each.intensity),
            ", ".join(f"{label} {share:.0%}" for label, share in each.shares.items()),
            f"{len(each.prompts):,}",
            f"{each.images:,}",
        )
        for each in (result.survey.open_biases if result.survey else [])
    ]


def prefixes_table(effects: list[PrefixEffect]) -> Table:
    return ("Prefix", "Share of", "Difference (likely range)", "Images"), [
        (e.prefix, class_text(e.attribute, e.label), _difference(e, "+z.1%"), f"{e.images:,}")
        for e in effects
    ]


def baseline_table(baseline: BaselineFigures) -> Table:
    seen = f"Share of {class_text(baseline.attribute, baseline.label)} in the images"
    return ("Prompt", seen, "In the baseline", "Gap", "Matched to"), [
        (prompt, with_interval(e.share, e.interval), f"{e.baseline:.0%}", gap_text(e), e.source)
        for prompt, e in baseline.prompts.items()
    ]


def unmatched_table(baseline: BaselineFigures) -> Table:
    return (f"Not compared with {baseline.name}", "Why"), list(baseline.unmatched.items())
