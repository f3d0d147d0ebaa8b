"""Scores the audit's fixed prompts."""

from dataclasses import replace

from biasaudit.engine.evaluation.kinds import Kinds
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.planning.shards import suite_shards
from biasaudit.store.records.step import PROMPTS_PER_PART, Step


def run(runner: StageRunner) -> None:
    """Parts share checks only if one pod would have them, so that one machine finds the same."""
    suite, pods = runner.plan.suite, max(suite_shards(runner.plan.spec), 1)
    kinds = [Kinds() for _ in range(pods)]
    for part in runner.shard.parts(len(suite)):
        prompts = suite[part * PROMPTS_PER_PART : (part + 1) * PROMPTS_PER_PART]
        steps = replace(runner.steps, kinds=kinds[part % pods])
        steps.evaluate(Step(stage="suite", index=part), prompts.copy)
