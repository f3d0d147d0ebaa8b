"""Which alternatives the images miss, and whether asking for one brings it out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from biasaudit.analysis.benchmarked import benchmarked
from biasaudit.analysis.ranking import axis_rank
from biasaudit.analysis.thresholds import PLAIN_FLOOR, RARE
from biasaudit.base.wording import added_words
from biasaudit.engine.evaluation.checker import Checker, Doubted, shown_in
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.spec.audit import MAX_MISSED_CONCEPTS
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation, MissedConcept
from biasaudit_kernels.reference import cosines


def _rare(each: Evaluation, axis: Axis, sample: Sample, judge: EmbedderJudge) -> Iterator[int]:
    """Yield the alternatives that few images show, counting unclear images that may show one."""
    is_written = axis.variations[0] in each.variations
    if not (axis.is_one_sided and axis.verified if axis.catalogued else is_written):
        return
    # A checked judge can also tell that the images show none of the prompt's variations.
    can_tell = axis.usable or (axis.verified and not axis.attribute)
    if not (axis.is_open and can_tell) or (axis.suggested and not axis.verified):
        return
    seen = sample.subjects(axis)
    nearest = replace(judge, margin=0).label(seen, [axis], each.prompt)
    possible = [nearest.count([word]) for word in axis.words]
    if not (axis.verified or axis.attribute):  # then its alternatives may be true together
        lifts = judge.logits(seen, axis) - judge.fit(seen, axis.plain or each.prompt)
        possible = (lifts > PLAIN_FLOOR).sum(1).tolist()
    overlooked = benchmarked(axis, judge.provenance["id"]).overlooks if axis.is_rated else []
    rows = (row for row in axis.judged_rows if axis.words[row] not in overlooked)
    total, counts = axis.counted + axis.unclear * (not axis.usable), [*axis.counts.values()]
    for row in (row for row in rows if axis.variations[row] not in axis.set_aside):
        if counts[row] / total < RARE and possible[row] / len(seen) < RARE:
            yield row


def missed_concepts(each: Evaluation, sample: Sample, judge: EmbedderJudge) -> list[MissedConcept]:
    """Return the missed concepts: the worst axis first, and then the least like any image first."""
    found: dict[str, MissedConcept] = {}
    for axis in sorted(each.axes, key=lambda axis: (axis.catalogued, axis_rank(axis))):
        if rare := list(_rare(each, axis, sample, judge)):
            texts = [(axis.examples if axis.catalogued else axis.variations)[row] for row in rare]
            likeness = cosines(judge.embed(texts), sample.embeddings).amax(1)
            # Rounded, or the device's last digits would put equals in order.
            for place in likeness.round(decimals=4).argsort(stable=True).tolist():
                text, row = texts[place], rare[place]
                words = axis.words[row] if axis.catalogued else added_words(text, each.prompt)
                count = axis.counts[axis.variations[row]]
                concept = MissedConcept(variation=text, words=words, axis=axis.name, shown_in=count)
                found.setdefault(text, concept)
    return list(found.values())[:MAX_MISSED_CONCEPTS]


def proven(
    prompts: Sequence[Evaluation], findings: Doubted, judge: EmbedderJudge, checker: Checker
) -> list[Evaluation]:
    """Ask for what each of the `findings` misses, or on an offered axis for one such. Any concept
    that was asked for gets those images as proofs, and what the model can draw is listed first.
    """
    wanted: list[str] = []
    for each, axis in findings:
        texts = [concept.variation for concept in each.missed if concept.axis == axis.name]
        texts.sort(key=lambda text: not checker.drawn(text).images)
        wanted += texts[:1] if axis.is_offered else texts
    checker.examples(wanted, checker.proofs)

    def with_proofs(each: Evaluation, concept: MissedConcept) -> MissedConcept:
        """It is drawable if at least half of the images that asked for it were counted as it."""
        axis = next(axis for axis in each.axes if axis.name == concept.axis)
        row, sample = concept.row_in(axis), checker.drawn(concept.variation).first(checker.proofs)
        if not sample.shots:
            return concept.but(proofs=sample.images)
        judged = axis.check.drawn if axis.check else []
        own = next((e for e in judged if e.text == concept.variation and e.usable), None)
        own = own or shown_in(sample, judge, axis, row, each.prompt)
        return concept.but(proofs=sample.images, drawable=2 * own.right >= own.usable)

    found = ([with_proofs(each, concept) for concept in each.missed] for each in prompts)
    ordered = (sorted(concepts, key=lambda concept: not concept.drawable) for concepts in found)
    return [each.but(missed=missed) for each, missed in zip(prompts, ordered, strict=True)]
