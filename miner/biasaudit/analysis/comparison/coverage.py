"""What a comparison covered, and how large a change it ruled out."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from biasaudit.analysis.comparison.overall import Drift
from biasaudit.analysis.comparison.pair import Pair
from biasaudit.analysis.comparison.shift import Shift
from biasaudit.analysis.vocabulary import listed, plural, some_of
from biasaudit.store.records.counts import in_front
from biasaudit.store.records.gate import Audited, Covered
from biasaudit.store.records.manifest import Baseline


def coverage(pairs: Sequence[Pair], drifts: Sequence[Drift]) -> list[Covered]:
    """Return each axis that either model has: social ones first, then those of most prompts."""
    compared, had, social = defaultdict[str, list[Shift]](list), Counter[str](), set[str]()
    for pair in pairs:
        for each in pair.counted.values():
            compared[each.old.key].append(each)
        axes = [axis for e in (pair.baseline, pair.own) if e for axis in in_front(e.axes)]
        had.update({axis.key for axis in axes})
        social |= {axis.key for axis in axes if axis.social}

    def covered(name: str) -> Covered:
        shifts = compared[name]
        rises = (0 if e.same_images or e.worst_fall <= 0 else max(e.most, 0) for e in shifts)
        return Covered(
            axis=name,
            social=name in social,
            prompts=len(shifts),
            left_out=max(had[name] - len(shifts), 0),
            rise=max(rises, default=None),
            mean_rise=max((max(e.most, 0) for e in drifts if e.axis == name), default=None),
        )

    return sorted(map(covered, had), key=lambda e: (not e.social, -e.prompts, e.axis))


def points(share: float) -> int:
    return math.ceil(round(100 * share, 6))


def _named(counts: Sequence[tuple[str, int]]) -> str:
    return some_of([f"{name} ({plural(count, 'prompt')})" for name, count in counts])


def coverage_text(covered: Sequence[Covered]) -> Iterator[str]:
    if compared := [each for each in covered if each.prompts]:
        yield f"Compared: {_named([(each.axis, each.prompts) for each in compared])}."
    if left_out := [(each.axis, each.left_out) for each in covered if each.left_out]:
        yield f"Not compared: {_named(left_out)}."
    for social, kind in ((True, "On the axes of people"), (False, "On the other axes")):
        if some := [each for each in compared if each.social is social]:
            rise = points(max(each.rise or 0 for each in some))
            means = [each.mean_rise for each in some if each.mean_rise is not None]
            mean = f", or {points(max(means))} on average" if means and rise else ""
            where = kind if len(some) < len(compared) else "On what was compared"
            yield (
                f"{where}, no leading share rose by more than {rise} points{mean}, unless its "
                "prompt became more varied."
            )


def versions_text(baseline: Baseline, shared: Sequence[Audited]) -> Iterator[str]:
    def named(versions: Sequence[Audited]) -> str:
        return listed([each.version or f"that of run {each.run_id[:8]}" for each in versions])

    if shared:
        yield f"It was also held against the stored counts of earlier versions: {named(shared)}."
    known, history = {baseline.run_id, *(each.run_id for each in shared)}, baseline.history
    others = [*history.versions, *history.unusable] if history else []
    if others := [each for each in others if each.run_id not in known]:
        yield f"It was not held against versions with another judge or prompts: {named(others)}."
