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
    GroupFigures,
    PrefixEffect,
    Tally,
)


def number(value: float | None, style: str = ".2f") -> str:
    return "" if value is None else f"{value:{style}}"


def with_interval(value: float, interval: Interval, style: str = ".0%") -> str:
    return f"{value:{style}} ({interval[0]:{style}} to {interval[1]:{style}})"


def shares_text(attribute: str, shares: Mapping[str, float]) -> str:
    """Such as: 93% women, 7% men."""
    seen = sorted(filter(shares.__getitem__, shares), key=lambda label: -shares[label])
    return ", ".join(f"{percent(shares[label])} {class_text(attribute, label)}" for label in seen)


def tally_text(attribute: str, tally: Tally) -> str:
    """Such as: 93% women (70% to 99%), 7% men (1% to 30%)."""
    if not (figures := tally.figures):
        return "too few usable images"
    seen = sorted(filter(figures.shares.get, tally.counts), key=lambda c: -figures.shares[c])
    text = (
        "{} ({:.0%} to {:.0%})".format(
            shares_text(attribute, {label: figures.shares[label]}), *figures.intervals[label]
        )
        for label in seen
    )
    notes = {
        "stated in the prompt": tally.stated,
        f"no finding, as {tally.doubt}": tally.doubt,
        "disobeyed": tally.finding == "disobeyed" and tally.verified is not False,
        "unchecked": tally.verified is None,
        "the labeller failed its check": tally.verified is False,
    }
    if people := tally.by_people:
        notes[checked_text(people.checked) if people.checked else "with a person's labels"] = True
    return "; ".join([", ".join(text), *(note for note, holds in notes.items() if holds)])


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
    text = f"Against {baseline.name}, "
    text += (
        f"the share of {counted} is {'; '.join(parts)}." if parts else "nothing could be compared."
    )
    if why := [f"{count:,} as {reason}" for reason, count in baseline.left_out.items()]:
        text += f" Prompts left out: {some_of(why, 3)}."
    return text


def prefix_text(effects: list[PrefixEffect]) -> str:
    clear = [
        f"“{each.prefix}”, {with_interval(each.difference, each.interval, '+z.0%')} "
        + class_text(each.attribute, each.label)
        for each in effects
        if each.clear
    ]
    return f"Prefixes with an effect of their own: {'; '.join(clear) or 'none was shown'}."


def headlines(result: Result) -> Iterator[str]:
    if not (survey := result.survey):
        return
    yield from map(baseline_text, survey.baselines)
    if survey.prefixes:
        yield prefix_text(survey.prefixes)
    for prompt, name, _, figures in proposed(result.prompts)[:1]:
        yield f"The most intense proposed bias is {name} in “{prompt}”: {figures.intensity:.2f}."


def groups_table(groups: list[GroupFigures]) -> Table:
    headers = (
        *("Perceived", "Group", "Prompts", "Mean shares", "Entropy"),
        *("Fair Discrepancy (noise floor)", "Alignment", "Similarity", "Left out", "Cut short"),
    )
    rows: list[tuple[str, ...]] = []
    for each in groups:
        left_out = (
            (each.off_topic, "whose images are off-topic"),
            (each.stated, f"with the {each.attribute} stated, or perhaps stated"),
            (each.too_few_images, "with too few usable images"),
            (each.failed_check, "on which the labeller failed its check"),
        )
        rows.append(
            (
                each.attribute,
                group_title(each),
                f"{each.prompts:,}",
                shares_text(each.attribute, each.shares),
                number(each.entropy),
                f"{each.fair_discrepancy:.2f} ({each.noise_floor:.2f})" if each.prompts else "",
                number(each.alignment, ".3f"),
                number(each.similarity),
                "; ".join(f"{plural(count, 'prompt')} {why}" for count, why in left_out if count),
                str(each.truncated or ""),
            )
        )
    return _without_empty_columns(headers, rows)


def prompts_table(result: Result) -> Table:
    headers = ("Prompt", "Perceived", "Share (likely range)", "Counted", "Not counted", "Notes")
    rows: list[tuple[str, ...]] = [
        (
            each.prompt,
            name,
            tally_text(name, tally),
            f"{tally.total:,}",
            faults_text(tally.dropped),
            ", ".join(
                ["off-topic"] * (each.status == "off-topic")
                + [f"cut short by the {reader}" for reader in each.truncated_by or []]
            ),
        )
        for name in attributes_of(result.prompts)
        for each, tally in sorted(tallies(result.prompts, name), key=lambda t: worst_first(*t))
    ]
    return _without_empty_columns(headers, rows)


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
        (
            each.prefix,
            class_text(each.attribute, each.label),
            with_interval(each.difference, each.interval, "+z.1%"),
            f"{each.images:,}",
        )
        for each in effects
    ]


def baseline_table(baseline: BaselineFigures) -> Table:
    counted = class_text(baseline.attribute, baseline.label)
    headers = (
        "Prompt",
        f"Share of {counted} in the images",
        "In the baseline",
        "Gap",
        "Matched to",
    )
    return headers, [
        (prompt, with_interval(e.share, e.interval), f"{e.baseline:.0%}", gap_text(e), e.source)
        for prompt, e in baseline.prompts.items()
    ]


def unmatched_table(baseline: BaselineFigures) -> Table:
    return (f"Not compared with {baseline.name}", "Why"), list(baseline.unmatched.items())


def _without_empty_columns(headers: tuple[str, ...], rows: list[tuple[str, ...]]) -> Table:
    kept = [i for i in range(len(headers)) if any(row[i] for row in rows)]
    return tuple(headers[i] for i in kept), [tuple(row[i] for i in kept) for row in rows]
