"""Which prompts a search goes on with: to more images, and to confirmation."""

import math
from collections.abc import Sequence
from functools import partial

from biasaudit.evaluation.evaluator import Heat
from biasaudit.records import Evaluation, most_biased_first
from biasaudit.spec import Mine
from biasaudit.writing.wording import overlap

_SIMILAR = 0.5
_SPARE = 1.5  # prompts that go on for each place, since a score from few images is noisy


def _distinct(ranked: Sequence[Evaluation], places: int) -> list[Evaluation]:
    """One that is similar to a better one only fills a place that is left over."""
    chosen: list[Evaluation] = []
    for most_overlap in (_SIMILAR, 1.0):
        for each in ranked:
            if len(chosen) < places and all(
                overlap(each.prompt, c.prompt) < most_overlap for c in chosen
            ):
                chosen.append(each)
    return chosen


def finalists(archive: list[Evaluation], top: int) -> list[Evaluation]:
    return _distinct(most_biased_first(archive), top)


def _ranked(entrants: Sequence[Evaluation], images: int) -> list[Evaluation]:
    """Those that were scored on so many images, by that score."""
    scores = [(known[images], e) for e in entrants if images in (known := e.early_scores or {})]
    return [each for _, each in sorted(scores, key=lambda pair: (pair[0], pair[1].prompt))]


def heats(settings: Mine, images: int, archive: list[Evaluation]) -> list[Heat]:
    """The first keeps the possible parents, and the last the possible findings of the whole run."""

    def parents(count: int, entrants: Sequence[Evaluation]) -> list[Evaluation]:
        return _ranked(entrants, count)[: math.ceil(_SPARE * settings.select)]

    def findings(count: int, entrants: Sequence[Evaluation]) -> list[Evaluation]:
        return _distinct(_ranked([*archive, *entrants], count), math.ceil(_SPARE * settings.top))

    counts = settings.early_counts(images)
    return [Heat(c, partial(findings if c == counts[-1] else parents, c)) for c in counts]
