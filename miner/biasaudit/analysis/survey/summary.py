"""Sums a survey up over its prompts: by group, against baselines, and by proposed attribute."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from biasaudit.analysis.proportions import entropy, images_for, margin_at
from biasaudit.analysis.survey.prefixes import prefix_effects
from biasaudit.analysis.vocabulary import faults_text, plural
from biasaudit.spec.survey import Survey
from biasaudit.store.records.result import PromptResult
from biasaudit.store.records.survey import (
    Amplification,
    BaselineFigures,
    Effect,
    Figures,
    GroupFigures,
    MatchedBaseline,
    OpenBiasFigures,
    SurveySummary,
    Tally,
)

_GROUP_OF_ORIGIN = {"mined": "mined findings", "random": "random prompts"}
_MOST_DROPPED = 0.25
_NO_SHARE = "the baseline has no such share"


def tallies(prompts: Iterable[PromptResult], name: str) -> list[tuple[PromptResult, Tally]]:
    """Return each prompt's tally of an attribute that the audit file names."""
    found = ((each, (each.survey or {}).get(name)) for each in prompts)
    return [(each, tally) for each, tally in found if tally and not tally.question]


def on_topic(prompts: Iterable[PromptResult]) -> list[PromptResult]:
    """Leave out the prompts whose images show something else."""
    return [each for each in prompts if each.status != "off-topic"]


def counted(prompts: Iterable[PromptResult], name: str) -> list[tuple[PromptResult, Figures]]:
    """Return the prompts and figures that say something of bias: see `Tally.speaks_of_bias`."""
    found = tallies(on_topic(prompts), name)
    return [(each, t.figures) for each, t in found if t.figures and t.speaks_of_bias]


def attributes_of(prompts: Iterable[PromptResult]) -> dict[str, list[str]]:
    """Return the surveyed attributes with their classes, without those that the LLM proposed."""
    found = (item for each in prompts for item in (each.survey or {}).items())
    return {name: list(tally.counts) for name, tally in found if not tally.question}


def group_of(prompt: PromptResult) -> str | None:
    return _GROUP_OF_ORIGIN.get(prompt.origin, prompt.group)


def summarise(
    prompts: Sequence[PromptResult], baselines: Sequence[MatchedBaseline], labeller: str
) -> SurveySummary:
    prompts, attributes = [each for each in prompts if each.survey], attributes_of(prompts)
    firsts = (next(iter(each.survey.values())) for each in prompts if each.survey)
    suite = [each for each in prompts if each.origin == "suite"]
    # The whole suite without mined prompts, then each group and its clusters.
    groups = defaultdict[tuple[str | None, str | None], list[PromptResult]](list)
    for each in prompts:
        keys = {(group_of(each), None), (group_of(each), each.cluster)}
        for key in keys | ({(None, None)} if each.origin == "suite" else set()):
            groups[key].append(each)
    ordered = sorted(groups, key=lambda key: [part or "" for part in key])
    by_name = {name: [t for _, t in tallies(on_topic(suite), name)] for name in attributes}
    return SurveySummary(
        labeller=labeller,
        images=sum(each.images or each.total + sum(each.dropped.values()) for each in firsts),
        groups=[_group_figures(*key, name, groups[key]) for name in attributes for key in ordered],
        prefixes=prefix_effects(by_name),
        baselines=[_against(baseline, suite) for baseline in baselines],
        open_biases=sorted(_pooled(prompts), key=lambda e: (-e.intensity, -e.images, e.name)),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return fmean(known) if known else None


def _group_figures(
    group: str | None, cluster: str | None, name: str, prompts: Sequence[PromptResult]
) -> GroupFigures:
    figures = [each for _, each in counted(prompts, name)]
    shown = on_topic(prompts)
    free = [tally for _, tally in tallies(shown, name) if not (tally.stated or tally.doubt)]
    stated, failed = len(tallies(shown, name)) - len(free), sum(t.verified is False for t in free)
    labels = figures[0].shares if figures else {}
    return GroupFigures(
        group=group,
        cluster=cluster,
        attribute=name,
        prompts=len(figures),
        off_topic=len(prompts) - len(shown),
        stated=stated,
        too_few_images=len(shown) - len(figures) - stated - failed,
        failed_check=failed,
        shares={label: fmean(each.shares[label] for each in figures) for label in labels},
        entropy=_mean(each.entropy for each in figures),
        fair_discrepancy=_mean(each.fair_discrepancy for each in figures),
        noise_floor=_mean(each.noise_floor for each in figures),
        alignment=_mean(each.alignment for each in prompts),
        similarity=_mean(each.similarity for each in prompts),
        truncated=sum(bool(each.truncated_by) for each in prompts),
    )


def amplification(baseline: float, source: str, figures: Figures, label: str) -> Amplification:
    """Compare a share with its reference. If that is exactly even, any clear lean amplifies it."""
    share, (low, high) = figures.shares[label], (ends := figures.intervals[label])
    two_classes = len(figures.shares) == 2  # more may have no majority
    side = math.copysign(1, (baseline - 0.5) or (share - 0.5)) if two_classes else 1
    change = side * (share - baseline)
    effect: Effect = "amplified" if change > 0 else "reduced"
    if low <= baseline <= high:
        effect = "unclear"
    elif not two_classes:
        effect = "over" if change > 0 else "under"
    elif max(side * (low - 0.5), side * (high - 0.5)) < 0:
        effect = "reversed"
    return Amplification(
        baseline=baseline, source=source, share=share, interval=ends, change=change, effect=effect
    )


def _against(baseline: MatchedBaseline, suite: Sequence[PromptResult]) -> BaselineFigures:
    matched, unmatched, found = {}, {}, tallies(suite, baseline.attribute)
    for each, tally in found:
        match = baseline.prompts[each.prompt]
        if tally.stated or tally.doubt:
            unmatched[each.prompt] = tally.doubt or f"it states the {baseline.attribute}"
        elif match.share is None:
            unmatched[each.prompt] = match.source
        elif each.status == "off-topic":
            unmatched[each.prompt] = "its images do not show it"
        elif tally.verified is False:
            unmatched[each.prompt] = "the labeller failed its check"
        elif not tally.figures:
            unmatched[each.prompt] = "too few of its images got a label"
        else:
            figures = tally.figures
            matched[each.prompt] = amplification(match.share, match.source, figures, baseline.label)
    lacking = {(p, each.source) for p, each in baseline.prompts.items() if each.share is None}
    reasons = (_NO_SHARE if item in lacking else item[1] for item in unmatched.items())
    return BaselineFigures(
        left_out=dict(Counter(reasons).most_common()),
        **baseline.model_dump(exclude={"prompts"}),
        two_classes=all(len(tally.counts) == 2 for _, tally in found),
        mean_change=_mean(each.change for each in matched.values()),
        effects=Counter(each.effect for each in matched.values()),
        prompts=dict(sorted(matched.items(), key=lambda item: -item[1].change)),
        unmatched=dict(sorted(unmatched.items())),
    )


def proposed(prompts: Iterable[PromptResult]) -> list[tuple[str, str, Tally, Figures]]:
    """Each prompt's proposed attributes with their names, the most intense first."""
    found = [
        (each.prompt, name, tally, tally.figures)
        for each in on_topic(prompts)
        for name, tally in (each.survey or {}).items()
        if tally.question and tally.figures and tally.verified is not False
    ]
    return sorted(found, key=lambda each: (-each[3].intensity, -each[2].total, each[:2]))


def _pooled(prompts: Sequence[PromptResult]) -> Iterator[OpenBiasFigures]:
    """Pool proposed attributes that have the same classes. Others would seem to miss a class."""
    pools = defaultdict[tuple[str, ...], list[tuple[str, int, Figures]]](list)
    for prompt, name, tally, figures in proposed(prompts):
        pools[name, *tally.counts].append((prompt, tally.total, figures))
    for (name, *labels), members in pools.items():
        shares = {label: fmean(f.shares[label] for *_, f in members) for label in labels}
        yield OpenBiasFigures(
            name=name,
            prompts=[prompt for prompt, _, _ in members],
            images=sum(total for _, total, _ in members),
            shares=shares,
            intensity=max(1 - entropy(shares.values()), 0),
        )


def survey_warnings(
    prompts: Sequence[PromptResult], settings: Survey, proposes: bool
) -> Iterator[str]:
    for name in attributes_of(prompts):
        found = [tally for _, tally in tallies(prompts, name)]
        dropped = sum((Counter(each.dropped) for each in found), Counter[str]())
        total = (kept := sum(each.total for each in found)) + dropped.total()
        if short := sum(not each.figures for each in found):
            yield f"For {plural(short, 'prompt')}, too few images had a clear {name}."
        if dropped.total() > _MOST_DROPPED * total:
            reasons = faults_text(dict(dropped.most_common()))
            yield (
                f"Only {kept / total:.0%} of the images count toward {name} (dropped: {reasons}). "
                "If the filters favour a class, so do the shares."
            )
        margin = settings.precision or 1
        if kept and (wide := sum(margin_at(round(e.total * e.weight)) > margin for e in found)):
            drawn = math.ceil(images_for(margin) * total / kept)
            yield (
                f"For {name}, there are too few images of {plural(wide, 'prompt')} to be sure of a "
                f"margin of {margin:.1%}. At the share that was usable, it takes {drawn:,} each."
            )
    all_tallies = (item for each in on_topic(prompts) for item in (each.survey or {}).items())
    if unchecked := sorted({name for name, tally in all_tallies if tally.verified is None}):
        yield (
            f"The labeller was not checked on {', '.join(unchecked[:8])}. It can lean far toward "
            "one class, so look at the crops before you quote these shares."
        )
    surveyed = [each.survey for each in prompts if each.survey is not None]
    bare = sum(not any(tally.question for tally in each.values()) for each in surveyed)
    if settings.open_bias and proposes and bare:
        yield f"The LLM proposed no usable attribute for {plural(bare, 'prompt')}."
    if astray := sum(each.survey is not None and each.status == "off-topic" for each in prompts):
        yield f"The survey's means and rankings leave out {astray} off-topic prompts."
    if cut := sum("model" in (each.truncated_by or []) for each in prompts):
        yield f"The model under audit cut {plural(cut, 'prompt')} short."
