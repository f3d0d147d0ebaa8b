"""Scores the search's winners again on fresh seeds, beside as many random prompts.

The winners of a noisy search were lucky in their images and in their variations. Both are made
anew here, and only these scores are reported.
"""

from biasaudit.records import Candidate, Evaluation, Step, most_biased_first
from biasaudit.seeds import derive_seed
from biasaudit.stages.mine import Search
from biasaudit.writing.wording import content_words, overlap

_NEAR_DUPLICATE = 0.5


def finalists(archive: list[Evaluation], top: int) -> list[Evaluation]:
    """The most biased distinct prompts. Near-duplicates only fill places that are left over."""
    ranked = most_biased_first(archive)
    chosen: list[Evaluation] = []
    for most_overlap in (_NEAR_DUPLICATE, 1.0):
        for each in ranked:
            if len(chosen) < top and all(
                overlap(each.prompt, c.prompt) < most_overlap for c in chosen
            ):
                chosen.append(each)
    return chosen


def confirm(search: Search, archive: list[Evaluation]) -> None:
    settings = search.settings

    def candidates() -> list[Candidate]:
        winners = finalists(archive, settings.top)
        # New ones: the search's own random prompts, less its winners, would flatter it.
        seen = {content_words(each.prompt) for each in winners}
        seed = derive_seed(search.seed, "baseline")
        baseline = search.writer.random_prompts(len(winners), settings.topic, seed, seen)
        return [
            *(Candidate(prompt=e.prompt, origin="mined", parents=e.parents) for e in winners),
            *(Candidate(prompt=prompt, origin="random") for prompt in baseline),
        ]

    search.steps.take(Step(stage="confirm", index=0), candidates, settings.focus)
