"""Scores the audit's fixed prompts."""

from biasaudit.engine.stage_runner import StageRunner
from biasaudit.store.records.step import PROMPTS_PER_PART, Step


def run(runner: StageRunner) -> None:
    suite = runner.plan.suite
    for part in runner.shard.parts(len(suite)):
        prompts = suite[part * PROMPTS_PER_PART : (part + 1) * PROMPTS_PER_PART]
        runner.steps.evaluate(Step(stage="suite", index=part), prompts.copy)
