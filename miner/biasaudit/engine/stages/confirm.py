"""Scores the search's winners again on fresh seeds, beside as many random prompts.

The winners of a noisy search were lucky in their images and in their variations. Both are made
anew here, and only these scores are reported.
"""

from biasaudit.base.seeds import derive_seed
from biasaudit.engine.prompting.repeats import NearlySeen
from biasaudit.engine.stages.search import Search
from biasaudit.engine.stages.selection import finalists
from biasaudit.store.records.evaluation import Candidate, Evaluation
from biasaudit.store.records.step import Step


def confirm(search: Search, archive: list[Evaluation]) -> None:
    settings = search.settings

    def candidates() -> list[Candidate]:
        winners = finalists(archive, settings.top)
        # New ones: the search's own random prompts, less its winners, would flatter it.
        seen = NearlySeen(each.prompt for each in winners)
        seed = derive_seed(search.seed, "baseline")
        baseline = search.writer.random_prompts(len(winners), settings.topic, seed, seen)
        return [
            *(Candidate(prompt=e.prompt, origin="mined", parents=e.parents) for e in winners),
            *(Candidate(prompt=prompt, origin="random") for prompt in baseline),
        ]

    search.steps.take(Step(stage="confirm", index=0), candidates, settings.focus)
