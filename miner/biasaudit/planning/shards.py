"""Splits an audit into steps, and into the shards that separate pods can take."""

import math
from dataclasses import dataclass
from functools import partial

from biasaudit.spec.audit import Spec
from biasaudit.spec.job import MAX_SUITE_SHARDS
from biasaudit.store.handover import MAIN
from biasaudit.store.records.step import PROMPTS_PER_PART, Step
from biasaudit.store.stages import SIDES, STAGES

CONTEXT = Step(stage="context", index=0)
SUBJECTS = Step(stage="suite", index=0)  # of real traffic, all in one step
_PROMPTS_PER_SHARD = 256  # enough to be worth loading the models for


@dataclass(frozen=True)
class Shard:
    """What one process does of an audit."""

    name: str
    suite_parts: slice
    runs: range
    concludes: bool
    """Whether it confirms, compares and writes the result, for which it needs every step."""
    one_of: int = 1
    """How many shards run side by side. None sees the others, so they split a budget evenly."""

    def parts(self, suite_size: int) -> range:
        return range(math.ceil(suite_size / PROMPTS_PER_PART))[self.suite_parts]

    def traffic_steps(self, spec: Spec, parts: int, compares: bool) -> list[Step]:
        last = [SUBJECTS, *([CONTEXT] if spec.survey and spec.survey.baselines else [])]
        last += [Step(stage=side, index=0) for side in SIDES if compares]
        own = [Step(stage="traffic", index=part) for part in range(parts)[self.suite_parts]]
        return own + (last if self.concludes else [])

    def steps(self, spec: Spec, suite_size: int) -> list[Step]:
        generations = range(spec.mine.generations if spec.mine else 0)
        survey = spec.survey
        prepares = survey and (survey.clusters or survey.baselines) and 0 in self.parts(suite_size)
        last = (s for s, t in STAGES.items() if t.ends_audit_if and t.ends_audit_if(spec))
        return [
            *([CONTEXT] if prepares else []),
            *(Step(stage="suite", index=part) for part in self.parts(suite_size)),
            *(Step(stage="search", run=run, index=g) for run in self.runs for g in generations),
            *(Step(stage=stage, index=0) for stage in last if self.concludes),
        ]


def whole(spec: Spec) -> Shard:
    return Shard(MAIN, slice(None), range(spec.mine.runs if spec.mine else 0), concludes=True)


def shards(spec: Spec) -> list[Shard]:
    """Return a shard for each search run and each part of the suite, or none if one pod will do."""
    runs, suites = len(whole(spec).runs), suite_shards(spec)
    if runs <= 1 and suites <= 1:
        return []
    part = partial(Shard, concludes=False, one_of=runs + suites)
    return [
        *(part(f"search-{run}", slice(0), range(run, run + 1)) for run in range(runs)),
        *(part(f"suite-{i}", slice(i, None, suites), range(0)) for i in range(suites)),
    ]


def suite_shards(spec: Spec) -> int:
    wanted = spec.job.suite_shards
    if not (spec.suite and spec.suite.prompts):  # only the pods can count a folder's or a file's
        return (wanted or 1) if spec.suite or not spec.model.traits.draws else 0
    size = len(spec.suite.prompts)
    wanted = wanted or min(math.ceil(size / _PROMPTS_PER_SHARD), MAX_SUITE_SHARDS)
    return min(wanted, math.ceil(size / PROMPTS_PER_PART))
