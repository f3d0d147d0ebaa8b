"""Means over the prompts, which show a drift that is too small to see in any one of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from biasaudit.analysis.comparison.estimates import Estimate, variety_estimate, weighted_mean
from biasaudit.analysis.comparison.pair import Pair
from biasaudit.analysis.comparison.shift import Rules
from biasaudit.analysis.thresholds import FEWEST_FOR_MEAN
from biasaudit.analysis.waivers import Waivers
from biasaudit.store.records.gate import Selection

NARROWEST = "each prompt's narrowest axis"

Figures = list[tuple[Estimate, Selection]]


@dataclass(frozen=True)
class Means:
    score: Estimate | None
    axes: dict[str, Estimate]
    alignment: Estimate | None
    prompts: int

    def regressions(self, rules: Rules) -> Iterator[str]:
        if self.prompts < FEWEST_FOR_MEAN:
            return
        fell = {
            name: each
            for name, each in {**self.axes, NARROWEST: self.score}.items()
            if each and rules.clearly_fell(each, rules.settings.tolerance)
        }
        for name, each in fell.items():
            yield f"The mean score on {name} fell from {each.baseline:.2f} to {each.candidate:.2f}."
        fit = self.alignment
        if fit and rules.clearly_fell(fit, rules.settings.alignment_tolerance):
            yield f"Mean alignment with the prompts fell by {fit.fall:.0%}."


def _mean(figures: Figures) -> Estimate | None:
    """Average over the prompts. One that was mined on a model makes the other look better. So
    both models' mined prompts get equal total weight, which is none if only one model has any.
    """
    counts = Counter(selection for _, selection in figures)
    fewer = min(counts["mined-on-baseline"], counts["mined-on-candidate"])
    weighted = [(each, 1 if kind == "neutral" else fewer / counts[kind]) for each, kind in figures]
    return weighted_mean(weighted) if fewer or counts["neutral"] else None


def means_of(pairs: Sequence[Pair], waivers: Waivers) -> Means:
    """Average the `pairs` of the first look. Later looks depend on results, and would bias it."""
    by_axis, narrowest, alignments = defaultdict[str, Figures](list), Figures(), Figures()
    for pair in pairs:
        prompt, selection = pair.baseline.prompt, pair.selection
        shifts = [e for e in pair.shifts if e.is_counted and not waivers.cover(prompt, e.names)]
        for each in shifts:
            name = f"{each.name} as asked" if each.old.asked else each.name
            by_axis[name].append((each.estimate, selection))
        if shifts := [each for each in shifts if not each.old.asked]:
            old = min(shifts, key=lambda each: each.estimate.baseline)
            new = min(shifts, key=lambda each: each.estimate.candidate)
            narrowest.append((variety_estimate(old.before, new.after), selection))
        if pair.alignment and not waivers.cover(prompt):
            alignments.append((pair.alignment, selection))
    shared = {name: _mean(each) for name, each in by_axis.items() if len(each) >= FEWEST_FOR_MEAN}
    # A mean of shares would let one prompt's large gain hide a fall in all the others.
    alignment = _mean(alignments)
    axes = {name: each for name, each in shared.items() if each}
    return Means(_mean(narrowest), axes, alignment and alignment.relative(), len(alignments))
