"""Scores fixed prompts."""

from biasaudit.records import Candidate, Step
from biasaudit.shards import PROMPTS_PER_PART
from biasaudit.stages.steps import Steps


def score_suite(steps: Steps, suite: list[Candidate], parts: range) -> None:
    for part in parts:
        start = part * PROMPTS_PER_PART
        steps.take(Step(stage="suite", index=part), suite[start : start + PROMPTS_PER_PART].copy)
