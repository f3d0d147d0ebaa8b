"""Decides which prompts get more images. A look is one round of drawing, followed by a test.

Later looks are for prompts in doubt. They follow from the records alone, so resuming repeats them.
"""

from collections.abc import Iterator, Sequence

from biasaudit.analysis.comparison.pair import Pair, tests_of
from biasaudit.analysis.comparison.shift import Rules
from biasaudit.analysis.counting import may_pass_limit
from biasaudit.spec.audit import Spec
from biasaudit.spec.gate import Compare
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.step import PROMPTS_PER_PART, Step, StepRecord, latest
from biasaudit.store.stages import SIDES

# Once one side has no more images, the other's add little beyond four times as many.
_LOOKS_ALONE = 2
_MEANS = 2  # beside those of the axes


def rules_of(settings: Compare, baseline_side: Sequence[Evaluation]) -> Rules:
    names = {axis.name for each in baseline_side for axis in each.counted_axes}
    return Rules(settings, sum(map(tests_of, baseline_side)) + len(names) + _MEANS)


def due(records: Sequence[StepRecord], spec: Spec, look: int) -> list[list[str]]:
    """Return the prompts that need this look, in parts. `records` must hold the look before."""
    assert spec.compare
    first, last = ([b for b in records if b.step.run == run] for run in (0, look - 1))
    rules = rules_of(spec.compare, list(latest(first, "baseline").values()))
    own = {each.prompt for r in records if r.step.traits.reported for each in r.evaluations}
    baseline, prompts = latest(last, "baseline"), []
    for prompt, new in latest(last, "compare").items():
        fewer, more = sorted(each.looks or 1 for each in (baseline[prompt], new))
        limited = [] if prompt in own else new.counted_axes  # else its own stage has decided
        near_limit = any(may_pass_limit(axis, spec.gate) for axis in limited)
        if look < min(more, fewer + _LOOKS_ALONE) and (
            near_limit or Pair(baseline[prompt], new).wants_images(rules)
        ):
            prompts.append(prompt)
    return [prompts[i : i + PROMPTS_PER_PART] for i in range(0, len(prompts), PROMPTS_PER_PART)]


def later_steps(records: Sequence[StepRecord], spec: Spec) -> Iterator[Step]:
    """Yield the later looks' steps. They are right up to the first that `records` lack."""
    for look in range(1, len(spec.compared_sizes) if spec.compare else 0):
        for index in range(len(due(records, spec, look))):
            yield from (Step(stage=side, run=look, index=index) for side in SIDES)
