"""Decides which prompts get more images. A look is one round of drawing, followed by a test.

Later looks are for prompts in doubt. They follow from the records alone, so resuming repeats them.
"""

from collections.abc import Iterator, Sequence

from biasaudit.analysis.comparison import earlier
from biasaudit.analysis.comparison.losses import LOSSES
from biasaudit.analysis.comparison.pair import Pair, tests_of
from biasaudit.analysis.comparison.shift import Rules
from biasaudit.analysis.counting import may_pass_limit
from biasaudit.analysis.thresholds import (
    FEWEST_FOR_MEAN,
    ON_EARLIER_OTHER,
    ON_EARLIER_SOCIAL,
    ON_SHARES,
)
from biasaudit.spec.audit import Spec
from biasaudit.spec.gate import Compare
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import PROMPTS_PER_PART, Step, StepRecord, latest
from biasaudit.store.stages import SIDES

# Once one side has no more images, the other's add little beyond four times as many.
_LOOKS_ALONE = 2
_MEANS = 2  # beside those of the axes


def rules_of(settings: Compare, baseline_side: Sequence[Evaluation], versions: int) -> Rules:
    axes = [axis for each in baseline_side for axis in each.counted_axes]
    tests, part = sum(map(tests_of, baseline_side)) + 1, 1.0  # one more is of refused requests
    if len(baseline_side) >= FEWEST_FOR_MEAN:
        tests, part = tests + len({axis.name for axis in axes}) + _MEANS, part - ON_SHARES
    part -= ON_EARLIER_SOCIAL + ON_EARLIER_OTHER if versions else 0
    social = sum(axis.social for axis in axes if axis.verified is not False)
    others = sum(not axis.social for axis in axes) + len(LOSSES) * len(baseline_side)
    return Rules(settings, tests, part=part, earlier_tests=(versions * others, versions * social))


def due(
    records: Sequence[StepRecord], spec: Spec, baseline: Baseline, look: int
) -> list[list[str]]:
    """Return the prompts that need this look, in parts. `records` must hold the look before."""
    assert spec.compare
    first, last = ([b for b in records if b.step.run == run] for run in (0, look - 1))
    versions = earlier.versions_of(baseline)
    rules = rules_of(spec.compare, list(latest(first, "baseline").values()), len(versions))
    own = {each.prompt: each for r in records if r.step.traits.reported for each in r.evaluations}
    old, prompts = latest(last, "baseline"), []
    for prompt, new in latest(last, "compare").items():
        pair = Pair(old[prompt], new, own=own.get(prompt), covered=baseline.covered(prompt))
        fewer, more = sorted(each.looks or 1 for each in (old[prompt], new))
        limited = [] if prompt in own else new.counted_axes  # else its own stage has decided
        of_candidate = look < (new.looks or 1) and (
            any(may_pass_limit(axis, spec.gate) for axis in limited)
            or earlier.wants_images(pair, baseline, rules)
        )
        if of_candidate or (look < min(more, fewer + _LOOKS_ALONE) and pair.wants_images(rules)):
            prompts.append(prompt)
    return [prompts[i : i + PROMPTS_PER_PART] for i in range(0, len(prompts), PROMPTS_PER_PART)]


def later_steps(records: Sequence[StepRecord], spec: Spec, baseline: Baseline) -> Iterator[Step]:
    """Yield the later looks' steps. They are right up to the first that `records` lack."""
    for look in range(1, 0 if spec.is_pooled else len(spec.compared_sizes)):
        for index in range(len(due(records, spec, baseline, look))):
            yield from (Step(stage=side, run=look, index=index) for side in SIDES)
