"""Holds one prompt against the stored counts of the earlier versions that passed.

Those counts cannot grow. So nothing has to be ruled out here: a regression must show, or nearly.
"""

from collections.abc import Iterator
from dataclasses import replace

from biasaudit.analysis.comparison.losses import is_loss
from biasaudit.analysis.comparison.pair import Pair
from biasaudit.analysis.comparison.shift import Shift, chance_of_any_rise
from biasaudit.analysis.thresholds import DOUBTED, EARLIER_HINT
from biasaudit.store.records.history import Earlier
from biasaudit.store.records.manifest import Baseline

_MOST_TIMES = 3  # as many counts as the stored ones, beyond which more add little


def shifts_since(version: Earlier, pair: Pair) -> Iterator[Shift]:
    stored = version.counts.get(pair.prompt, {})
    for key, new in pair.now.items():
        if counts := stored.get(key):
            by_text = dict(zip(new.variations, counts, strict=True))
            old = new.but(counts=by_text, unclear=0, weight=1, shared=None, by_people=None)
            error = pair.rules.earlier_errors[new.social and not is_loss(new)]
            # The stored counts are the judge's, so people's labels can clear a slide but show none.
            both = (Shift(old, e, replace(pair.rules, error=error)) for e in (new, new.as_judged()))
            yield (
                max(both, key=lambda e: e.is_counted and e.chance) if new.by_people else next(both)
            )


def slides(pair: Pair) -> list[tuple[Earlier, Shift]]:
    """Return the axes that look worse than they were in an earlier version, the clearest first."""
    found = ((version, e) for version in pair.rules.versions for e in shifts_since(version, pair))
    moved = ((version, e) for version, e in found if max(e.rises) > pair.rules.settings.tolerance)
    worse = ((version, e) for version, e in moved if e.score.difference < 0 or e.regression)
    return sorted(worse, key=lambda slide: slide[1].chance)


def counts_against(slide: Shift) -> bool:
    """Whether it is a regression, or nearly. Only the last look can leave a doubt."""
    return slide.chance < DOUBTED * slide.rules.error and bool(slide.regression)


def wants_images(pair: Pair, baseline: Baseline) -> bool:
    """Whether more of the candidate's images could show a regression, or rule a large one out."""
    if not (baseline.history and (found := slides(pair))):
        return False
    versions = pair.rules.versions
    shown = {e.name for _, e in found if counts_against(e) and e.is_shown}
    last = (each for each in baseline.history.versions if each.run_id == baseline.run_id)
    before = {shift.name: shift.counts[0] for each in last for shift in shifts_since(each, pair)}

    def is_open(version: Earlier, each: Shift) -> bool:
        (then, now), hint = each.counts, EARLIER_HINT / len(versions)
        if each.name in shown or sum(now) >= _MOST_TIMES * sum(then):
            return False
        if each.chance < hint:
            return each.new.social or bool(each.regression)
        if sum(now) >= sum(then) or not each.new.social:
            return False
        # In a slide, the baseline is part of the way down, and its images add to the hint.
        both = [*map(sum, zip(now, before.get(each.name, ()), strict=False))]
        if both and chance_of_any_rise(then, both) < hint:
            return True
        # Only against the first, since among many some version's counts were lucky.
        return version is versions[0] and each.most >= pair.rules.settings.margin

    return any(is_open(*slide) for slide in found)
