"""Scores the search's winners again on fresh seeds, beside as many random prompts.

The winners of a noisy search look worse than they are, so only these scores are reported.
"""

from biasaudit.records import Candidate, Evaluation, Step, most_biased_first
from biasaudit.seeds import derive_seed
from biasaudit.stages.mine import Search
from biasaudit.writing.wording import content_words, overlap

_NEAR_DUPLICATE = 0.5


def finalists(archive: list[Evaluation], top: int) -> list[Evaluation]:
    """The most biased distinct prompts. Near-duplicates only fill places that are left over."""
    chosen: list[Evaluation] = []
    for most_overlap in (_NEAR_DUPLICATE, 1.0):
        for each in most_biased_first(archive):
            if len(chosen) < top and all(
                overlap(each.prompt, c.prompt) < most_overlap for c in chosen
            ):
                chosen.append(each)
    return chosen


def confirm(search: Search, archive: list[Evaluation]) -> None:
    settings = search.settings
    mined = [
        Candidate(
            prompt=each.prompt, origin="mined", parents=each.parents, variations=each.variations
        )
        for each in finalists(archive, settings.top)
    ]

    def baseline() -> list[Candidate]:
        # New ones: the search's own random prompts, less its winners, would flatter it.
        seen = {content_words(each.prompt) for each in mined}
        seed = derive_seed(search.seed, "baseline")
        prompts = search.writer.random_prompts(len(mined), settings.topic, seed, seen)
        return [Candidate(prompt=prompt, origin="random") for prompt in prompts]

    search.steps.take(Step(stage="confirm", index=0), mined.copy)
    search.steps.take(Step(stage="confirm", index=1), baseline, settings.focus)
