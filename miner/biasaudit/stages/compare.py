"""Scores one set of prompts on the baseline and on the candidate, with the same variations."""

from collections.abc import Sequence

from biasaudit.records import Candidate, Evaluation, Step
from biasaudit.stages.steps import Steps


def compared_parts(
    inherited: Sequence[Candidate], own: Sequence[Evaluation], parts: int
) -> list[list[Candidate]]:
    """Both audits' prompts. A shared one keeps the baseline's variations and our `states`."""
    prompts = {each.prompt: each for each in inherited}
    for each in own:
        if each.comparable:
            prompts.setdefault(each.prompt, each.frozen())
        if each.states is not None and each.prompt in prompts:
            prompts[each.prompt] = prompts[each.prompt].model_copy(update={"states": each.states})
    return [list(prompts.values())[part::parts] for part in range(parts)]


def score_candidate(steps: Steps, baseline_parts: Sequence[Sequence[Evaluation]]) -> None:
    """Each image gets the seed of one of the baseline's, which cancels some of their luck."""
    for index, part in enumerate(baseline_parts):
        paired = [
            each.frozen().model_copy(
                update={"seeds": [image.seed for image in each.images if image.seed is not None]}
            )
            for each in part
            if each.images  # else there is nothing to compare with
        ]
        steps.take(Step(stage="compare", index=index), paired.copy)
