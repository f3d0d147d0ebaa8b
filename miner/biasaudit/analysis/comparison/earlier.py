"""Holds one prompt against the stored counts of the earlier versions that passed.

Those counts cannot grow. So nothing has to be ruled out here: a regression must show, or nearly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from biasaudit.analysis.comparison.losses import LOSSES
from biasaudit.analysis.comparison.pair import Pair
from biasaudit.analysis.comparison.shift import Rules, Shift, chance_of_any_rise
from biasaudit.analysis.thresholds import DOUBTED, EARLIER_HINT
from biasaudit.store.records.gate import Outcome
from biasaudit.store.records.history import Earlier
from biasaudit.store.records.manifest import Baseline

_MOST_TIMES = 3  # as many counts as the stored ones, beyond which more add little


def versions_of(baseline: Baseline) -> list[Earlier]:
    """Return the versions other than the baseline, which is drawn and compared anyway."""
    versions = baseline.history.versions if baseline.history else []
    return [each for each in versions if each.run_id != baseline.run_id]


def _doubt(shift: Shift) -> float:
    return shift.chance if shift.is_counted else 0


def shifts_since(version: Earlier, pair: Pair) -> Iterator[Shift]:
    stored = version.counts.get(pair.baseline.prompt, {})
    for key, new in pair.now.items():
        if counts := stored.get(key):
            by_text = dict(zip(new.variations, counts, strict=True))
            old = new.but(counts=by_text, unclear=0, weight=1, shared=None, by_people=None)
            # The stored counts are the judge's, so people's labels can clear a slide but show none.
            both = (Shift(old, each, [], []) for each in (new, new.as_judged()))
            yield max(both, key=_doubt) if new.by_people else next(both)


@dataclass(frozen=True)
class Slide:
    """An axis that looks worse than it was in an earlier version."""

    version: Earlier
    shift: Shift

    def outcome(self, rules: Rules) -> Outcome | None:
        axis = self.shift.new
        level = rules.on_earlier(axis.social and axis.name not in LOSSES).level
        doubted = DOUBTED * level * rules.looks  # only the last look can leave a doubt
        if self.shift.chance >= doubted or not (kind := self.shift.regression(rules)):
            return None
        return kind if self.shift.chance < level else "suspect"


def slides(pair: Pair, versions: Sequence[Earlier], rules: Rules) -> list[Slide]:
    """Return those that look worse, the clearest first."""
    found = (Slide(version, each) for version in versions for each in shifts_since(version, pair))
    moved = (each for each in found if max(each.shift.rises) > rules.settings.tolerance)
    worse = (e for e in moved if e.shift.score(rules.z).difference < 0 or e.shift.regression(rules))
    return sorted(worse, key=lambda each: each.shift.chance)


def wants_images(pair: Pair, baseline: Baseline, rules: Rules) -> bool:
    """Whether more of the candidate's images could show a regression, or rule a large one out."""
    versions, stored = versions_of(baseline), baseline.history.versions if baseline.history else []
    found = slides(pair, versions, rules := pair.within(rules))
    shown = {each.shift.name for each in found if each.outcome(rules) not in (None, "suspect")}
    last = (each for each in stored if found and each.run_id == baseline.run_id)
    before = {shift.name: shift.counts[0] for each in last for shift in shifts_since(each, pair)}

    def is_open(slide: Slide) -> bool:
        each, (then, now), hint = slide.shift, slide.shift.counts, EARLIER_HINT / len(versions)
        if sum(now) >= _MOST_TIMES * sum(then):
            return False
        if not each.new.social:
            return each.chance < hint and bool(each.regression(rules))
        if each.chance < hint:
            return True
        if sum(now) >= sum(then):
            return False
        # In a slide, the baseline is part of the way down, and its images add to the hint.
        both = [*map(sum, zip(now, before.get(each.name, ()), strict=False))]
        if both and chance_of_any_rise(then, both) < hint:
            return True
        # Only against the first, since among many some version's counts were lucky.
        return slide.version is versions[0] and each.most >= rules.settings.margin

    return any(is_open(each) for each in found if each.shift.name not in shown)
