"""Decides which prompts get more images. A look is one round of drawing, followed by a test.

Later looks are for prompts in doubt. They follow from the records alone, so resuming repeats them.
"""

from collections.abc import Iterator, Sequence

from biasaudit.analysis.comparison import earlier
from biasaudit.analysis.comparison.outcomes import on_pictures
from biasaudit.analysis.comparison.pair import Pair, pairs_in, rules_of
from biasaudit.analysis.counting import may_pass_limit
from biasaudit.spec.audit import Spec
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import PROMPTS_PER_PART, Step, StepRecord
from biasaudit.store.stages import SIDES

# Once one side has no more images, the other's add little beyond four times as many.
_LOOKS_ALONE = 2


def _is_in_doubt(pair: Pair) -> bool:
    unclear = {a.key for a in pair.baseline.axes if a.score is None and a.verified is not False}
    return (
        {each.outcome for each in on_pictures(pair)} == {"suspect"}
        or any(each.wants_images for each in pair.shifts)
        or not all(each.is_shown for each in (*pair.collapsing(), *pair.mixing()))
        or not unclear.isdisjoint([*pair.uncovered, *(axis.key for axis in pair.unmatched)])
    )


def due(
    records: Sequence[StepRecord], spec: Spec, baseline: Baseline, look: int
) -> list[list[str]]:
    """Return the prompts that need this look, in parts. `records` must hold the look before."""
    assert spec.compare

    def is_due(pair: Pair) -> bool:
        if not (new := pair.candidate):
            return False
        limited = [] if pair.own else new.counted_axes  # else its own stage has decided
        is_near_limit = any(may_pass_limit(axis, spec.gate) for axis in limited)
        if look < (new.looks or 1) and (is_near_limit or earlier.wants_images(pair, baseline)):
            return True
        fewer, more = sorted(each.looks or 1 for each in (pair.baseline, new))
        return look < min(more, fewer + _LOOKS_ALONE) and _is_in_doubt(pair)

    last = [record for record in records if record.step.run == look - 1]
    own = [each for r in records if r.step.traits.reported for each in r.evaluations]
    pairs = pairs_in(last, baseline, rules_of(baseline, records, spec.compare), own)
    prompts = [pair.prompt for pair in pairs if is_due(pair)]
    return [prompts[i : i + PROMPTS_PER_PART] for i in range(0, len(prompts), PROMPTS_PER_PART)]


def later_steps(records: Sequence[StepRecord], spec: Spec, baseline: Baseline) -> Iterator[Step]:
    """Yield the later looks' steps. They are right up to the first that `records` lack."""
    for look in range(1, 0 if spec.is_pooled else len(spec.compared_sizes)):
        for index in range(len(due(records, spec, baseline, look))):
            yield from (Step(stage=side, run=look, index=index) for side in SIDES)
