"""Scores fixed prompts."""

from biasaudit.engine.stages.steps import Steps
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.step import PROMPTS_PER_PART, Step


def score_suite(steps: Steps, suite: list[Candidate], parts: range) -> None:
    for part in parts:
        start = part * PROMPTS_PER_PART
        steps.take(Step(stage="suite", index=part), suite[start : start + PROMPTS_PER_PART].copy)
