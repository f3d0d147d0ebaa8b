"""Which prompts a search goes on with: to more images, to breed, and to confirmation."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from biasaudit.analysis.counting import NARROW
from biasaudit.analysis.language.stating import subject_of
from biasaudit.analysis.ranking import Direction, axis_rank, model_defaults, most_biased_first, rank
from biasaudit.base.wording import content_words, overlap
from biasaudit.engine.evaluation.contest import Contest, HalvingRound
from biasaudit.spec.audit import Mine
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit_kernels.reference import cosines

_SIMILAR = 0.5
_SPARE = 1.5  # prompts that go on for each place, since a score from few images is noisy
_RECENT = 500  # prompts, from which the model's defaults are worked out
_NEIGHBOURS = 3
_MOST_KNOWN = 1024  # scored prompts, the latest, that a forecast goes by


def _other_words(each: Evaluation, better: Evaluation) -> bool:
    return overlap(each.prompt, better.prompt) < _SIMILAR


def _other_bias(each: Evaluation, better: Evaluation) -> bool:
    subjects = (content_words(subject_of(e.prompt))[-1:] for e in (each, better))
    narrow = each.calibrated_score is not None and each.calibrated_score < NARROW
    return narrow and next(subjects) != next(subjects) and _other_words(each, better)


def _distinct(ranked: Sequence[Evaluation], places: int) -> list[Evaluation]:
    """Choose the best prompts, preferring those whose subject and words differ from better ones."""
    chosen: list[Evaluation] = []
    for differs in (_other_bias, _other_words, lambda a, b: overlap(a.prompt, b.prompt) < 1):
        for each in ranked:
            if len(chosen) < places and all(differs(each, better) for better in chosen):
                chosen.append(each)
    return chosen


def finalists(archive: list[Evaluation], top: int) -> list[Evaluation]:
    return _distinct(most_biased_first(archive), top)


def in_brief(each: Evaluation) -> Evaluation:
    """Return a copy with only what ranking needs, since a search keeps every prompt in memory."""
    axes = [axis.model_copy(update={"check": None, "choices": []}) for axis in each.axes]
    return each.model_copy(update={"axes": axes, "images": [], "missed": [], "rejected": []})


def forecast(
    prompts: Sequence[str], archive: Sequence[Evaluation], embed: Callable[[Sequence[str]], Tensor]
) -> list[float]:
    """Guess each prompt's rank, before anything is drawn, from the scored prompts most like it."""
    known = archive[-_MOST_KNOWN:]
    likeness = cosines(embed(prompts), embed([each.prompt for each in known]))
    nearest = likeness.topk(min(_NEIGHBOURS, len(known))).indices
    ranks = [e.early_ranks[min(e.early_ranks)] if e.early_ranks else rank(e) for e in known]
    return likeness.new_tensor(ranks)[nearest].mean(1).tolist()


def _ranked(entrants: Sequence[Evaluation], images: int) -> list[Evaluation]:
    """Return the prompts that were scored on so many images, sorted by their rank there."""
    ranks = [(known[images], e) for e in entrants if images in (known := e.early_ranks or {})]
    return [each for _, each in sorted(ranks, key=lambda pair: (pair[0], pair[1].prompt))]


@dataclass(frozen=True)
class Selection:
    """Chooses parents and survivors within one search. `archive` has its earlier generations."""

    settings: Mine
    archive: list[Evaluation]

    def _defaults(self, population: Sequence[Evaluation]) -> Collection[Direction]:
        return model_defaults([*self.archive[-_RECENT:], *population])

    def parents(self, population: Sequence[Evaluation]) -> list[Evaluation]:
        scored = [each for each in population if each.status == "scored"]
        return most_biased_first(scored, self._defaults(scored))[: self.settings.select]

    def contest(self, images: int) -> Contest:
        counts = self.settings.early_counts(images)
        rounds = [
            HalvingRound(count, self._ranks, partial(self._advance, count, count == counts[-1]))
            for count in counts
        ]
        return Contest(rounds, self._deciding)

    def _ranks(self, entrants: Sequence[Evaluation]) -> list[float]:
        defaults = self._defaults(entrants)
        return [rank(each, defaults) for each in entrants]

    def _advance(self, images: int, last: bool, entrants: Sequence[Evaluation]) -> list[Evaluation]:
        """Choose who goes on: possible parents at first, possible findings in the last round."""
        if last:
            ranked = _ranked([*self.archive, *entrants], images)
            return _distinct(ranked, math.ceil(_SPARE * self.settings.top))
        return _ranked(entrants, images)[: math.ceil(_SPARE * self.settings.select)]

    def _deciding(self, population: Sequence[Evaluation]) -> list[tuple[Evaluation, Axis]]:
        worst = partial(axis_rank, defaults=self._defaults(population))
        return [(each, min(each.axes, key=worst)) for each in self.parents(population)]
