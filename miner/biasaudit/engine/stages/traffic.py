"""Labels real traffic part by part, and then counts it by subject."""

from functools import partial

from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.traffic.comparing import require_same_judges
from biasaudit.engine.traffic.labelling import Labeller
from biasaudit.engine.traffic.pooling import pooled
from biasaudit.planning.shards import SUBJECTS


def run(runner: StageRunner) -> None:
    if not runner.plan.traffic:
        return
    if runner.baseline:
        require_same_judges(runner, runner.open_run(runner.baseline.run_id))
    labeller = Labeller(runner, runner.plan.traffic)
    for step in runner.plan.steps(runner.shard):
        if step.stage == "traffic":
            runner.steps.once(step, partial(labeller.part, step))
        elif step == SUBJECTS:
            runner.steps.once(step, partial(pooled, runner, runner.plan.traffic))
