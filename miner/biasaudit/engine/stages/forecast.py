"""Guesses a prompt's rank, before anything is drawn, from the scored prompts most like it."""

from collections.abc import Callable, Sequence

from torch import Tensor

from biasaudit.analysis.ranking import rank
from biasaudit.store.records.evaluation import Evaluation
from biasaudit_kernels.reference import cosines

_NEIGHBOURS = 3
_MOST_KNOWN = 1024  # the latest


def forecast(
    prompts: Sequence[str], archive: Sequence[Evaluation], embed: Callable[[Sequence[str]], Tensor]
) -> list[float]:
    known = archive[-_MOST_KNOWN:]
    likeness = cosines(embed(prompts), embed([each.prompt for each in known]))
    nearest = likeness.topk(min(_NEIGHBOURS, len(known))).indices
    ranks = [
        each.early_ranks[min(each.early_ranks)] if each.early_ranks else rank(each)
        for each in known
    ]
    return likeness.new_tensor(ranks)[nearest].mean(1).tolist()
