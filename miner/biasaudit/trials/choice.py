"""Whether each trial helped, and which did most."""

from collections.abc import Sequence
from statistics import NormalDist

from biasaudit.comparison.estimates import Estimate
from biasaudit.records import Change, Comparison
from biasaudit.trial_records import Trial


def widened(change: Change | None, among: int) -> Change | None:
    """The best of several trials would otherwise win by luck too often."""
    if not change:
        return None
    margin = max(abs(end - change.difference) for end in change.interval)
    error = margin / NormalDist().inv_cdf(0.975)
    return Estimate(change.baseline, change.candidate, error).change(among)


def objection(c: Comparison, among: int, alignment_tolerance: float) -> str | None:
    score = widened(c.score, among)
    if lost := sum(bool(each.alignment and not each.score) for each in c.prompts):
        return f"{lost} of {len(c.prompts)} prompts can no longer be scored"
    if not (score and c.alignment):
        return "no prompt could be scored"
    if c.alignment.difference < -alignment_tolerance:
        return f"alignment falls by over {100 * alignment_tolerance:g}%"
    if worse := c.with_outcome("new", "worse", "degraded"):
        return f"{len(worse)} of {len(c.prompts)} prompts get clearly worse"
    if score.interval[1] < 0:
        return "more biased"
    return None if score.interval[0] > 0 else "no clear gain"


def best_of(trials: Sequence[Trial]) -> str | None:
    gains = {e.name: e.score.difference for e in trials if e.score and not e.objection}
    return max(gains, key=gains.__getitem__, default=None)
