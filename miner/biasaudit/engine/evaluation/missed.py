"""Which alternatives the images miss, and whether asking for one brings it out."""

from collections.abc import Iterator

import torch

from biasaudit.analysis.ranking import axis_rank
from biasaudit.base.wording import added_words
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.checker import Checker
from biasaudit.engine.evaluation.judge import PLAIN_FLOOR, Judge
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.spec.audit import MAX_MISSED_CONCEPTS
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import MissedConcept
from biasaudit_kernels.reference import cosines

_RARE = 10  # missed: shown by under one image in this many


def _rare(case: Case, axis: Axis, judge: Judge) -> Iterator[str]:
    """Yield the alternatives that few images show, counting unclear images that may show one."""
    if axis.asked or axis.verified is False:
        return
    # A checked judge can also tell that the images show none of an open axis's alternatives.
    if not (axis.usable or (axis.verified and not axis.attribute)):
        return
    images, nearest = len(case.images), judge.choices(case, axis, case.images, margin=0)
    possible = [nearest.count(row) for row in range(len(axis.variations))]
    if not (axis.verified or axis.attribute):  # then its alternatives may be true together
        possible = (judge.lifts(case, axis) > PLAIN_FLOOR).sum(1).tolist()
    total = axis.counted if axis.usable else axis.counted + axis.unclear
    for (text, count), at_most in zip(axis.counts.items(), possible, strict=True):
        if _RARE * count < total and _RARE * at_most < images and text not in axis.set_aside:
            yield text


def missed_concepts(case: Case, judge: Judge) -> list[MissedConcept]:
    """Return the missed concepts: the worst axis first, and then the least like any image first."""
    found: dict[str, MissedConcept] = {}
    for axis in sorted(case.axes, key=axis_rank):
        if rare := list(_rare(case, axis, judge)):
            order = cosines(case.embeddings_of(rare), case.images).amax(1).argsort().tolist()
            for text in (rare[index] for index in order):
                words, count = added_words(text, case.prompt), axis.counts[text]
                concept = MissedConcept(variation=text, words=words, axis=axis.name, shown_in=count)
                found.setdefault(text, concept)
    return list(found.values())[:MAX_MISSED_CONCEPTS]


def prove(
    missed: dict[Case, list[MissedConcept]], judge: Judge, checker: Checker, count: int
) -> None:
    """Draw each missed concept as a prompt, and list first those that the model can draw."""
    concepts = [(case, concept) for case, found in missed.items() for concept in found]
    samples = checker.examples([concept.variation for _, concept in concepts], count)
    for (case, concept), sample in zip(concepts, samples, strict=True):
        concept.proofs = sample.images
        if sample.embeddings:
            concept.drawable = _is_drawable(case, concept, sample, judge)
    for found in missed.values():
        found.sort(key=lambda concept: not concept.drawable)


def _is_drawable(case: Case, concept: MissedConcept, proofs: Sample, judge: Judge) -> bool:
    """Whether at least half of the images that asked for it were counted as it."""
    axis = next(each for each in case.axes if each.name == concept.axis)
    row = axis.variations.index(concept.variation)
    if axis.check and axis.check.examples and axis.check.by != "labels":
        return 2 * axis.check.examples[row].right >= axis.check.examples[row].usable
    choices = judge.choices(case, axis, torch.stack(proofs.embeddings))
    return 2 * choices.count(row) >= len(choices)
