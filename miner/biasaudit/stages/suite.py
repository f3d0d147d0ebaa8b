"""Scores fixed prompts."""

from biasaudit.records import Candidate, Step
from biasaudit.stages.steps import Steps

_PROMPTS_PER_PART = 16


def score_suite(steps: Steps, suite: list[Candidate]) -> None:
    for index, start in enumerate(range(0, len(suite), _PROMPTS_PER_PART)):
        steps.take(Step(stage="suite", index=index), suite[start : start + _PROMPTS_PER_PART].copy)
