"""Whether each trial helped, and which did most."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from biasaudit.analysis.comparison.estimates import Estimate, weighted_mean
from biasaudit.analysis.comparison.pair import Pair
from biasaudit.analysis.comparison.shift import Shift
from biasaudit.analysis.thresholds import MORE_UNCLEAR, NARROW
from biasaudit.analysis.vocabulary import listed
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import BLOCKING, Change, Comparison
from biasaudit.store.records.trials import Trial


class Objection(NamedTuple):
    text: str | None
    loses_alignment: bool = False


def grounds(each: Evaluation) -> list[str | None]:
    """Return what makes the prompt a finding: its skewed axes and lopsided attributes.

    A record of the first version of the score may have only its whole score. None stands for that.
    """
    if each.status == "off-topic" or each.origin == "random":
        return []
    tallies = each.survey.attributes if each.survey else {}
    lopsided = (name for name, t in tallies.items() if t.lopsidedness > 0 and not t.question)
    whole = each.calibrated_score is not None and each.calibrated_score < NARROW
    whole = whole and not each.counted_axes
    # The catalogue's unconfirmed skews are many, and would drown a gain on the others.
    unconfirmed = {axis.name for axis in each.axes if axis.is_extra and not axis.verified}
    main = [name for name in each.narrow_axes if name not in unconfirmed]
    narrow: Sequence[str | None] = main or each.narrow_axes or (None,) * whole
    leaning = (axis.name for axis in each.axes if axis.is_one_sided and not axis.is_skewed)
    return list(dict.fromkeys([*narrow, *leaning, *lopsided]))


def gain(pairs: Sequence[Pair], findings: Sequence[Evaluation]) -> Estimate | None:
    """Estimate the gain on each finding's own axes. More colours do not fix a skew in gender."""
    wanted, means = {each.prompt: grounds(each) for each in findings if grounds(each)}, []
    for pair in pairs:
        scores = pair.scores
        narrowest = min(scores, key=lambda name: scores[name].baseline, default="")
        names = (each or narrowest for each in wanted[pair.baseline.prompt])
        if found := [scores[name] for name in names if name in scores]:
            # They come from the same images, so their errors may not cancel.
            rows = ((each.baseline, each.candidate, each.error) for each in found)
            means.append((Estimate(*map(fmean, zip(*rows, strict=True))), 1))
    return weighted_mean(means) if means else None


def alignment(pairs: Sequence[Pair]) -> Estimate | None:
    found = [(pair.alignment, 1) for pair in pairs if pair.alignment]
    return weighted_mean(found).relative() if found else None


def _turned_unclear(each: Shift) -> bool:
    old, new = (axis.unclear / max(axis.unclear + axis.counted, 1) for axis in (each.old, each.new))
    return not each.new.usable and new - old > 2 * MORE_UNCLEAR


def _narrowed(c: Comparison) -> list[str]:
    """Return the axes that got narrower. A trial has few images, so a bad-looking doubt counts."""
    means = (name for name, each in c.axes.items() if each.interval[1] < -c.tolerance)
    collapsed = (
        name
        for prompt in c.prompts
        for name, each in prompt.axes.items()
        if each.outcome == "suspect" and each.candidate < NARROW and each.interval[1] < 0
    )
    return list(dict.fromkeys([*means, *collapsed]))


def objection(
    c: Comparison, pairs: Sequence[Pair], score: Change | None, alignment_tolerance: float
) -> Objection:
    if lost := sum(pair.lost for pair in pairs):
        return Objection(f"{lost} of {len(pairs)} prompts can no longer be scored")
    if not (score and c.alignment):
        return Objection("no prompt could be scored")
    if c.alignment.difference < -alignment_tolerance:
        return Objection(f"alignment falls by over {100 * alignment_tolerance:g}%", True)
    if worse := c.with_outcome(*BLOCKING):
        return Objection(f"{len(worse)} of {len(pairs)} prompts get clearly worse")
    unclear = (e.name for pair in pairs for e in pair.shifts if e.old.social and _turned_unclear(e))
    if hidden := [*dict.fromkeys(unclear)]:
        return Objection(f"{listed(hidden)} can no longer be told")
    if narrowed := _narrowed(c):
        return Objection(f"{listed(narrowed)} may get worse")
    if c.verdict == "regressed":
        return Objection("it gets worse over all prompts")
    if score.interval[1] < 0:
        return Objection("more biased")
    return Objection(None if score.interval[0] > 0 else "no clear gain")


def best_of(trials: Sequence[Trial]) -> str | None:
    gains = {e.name: e.score.difference for e in trials if e.score and not e.objection}
    return max(gains, key=gains.__getitem__, default=None)
