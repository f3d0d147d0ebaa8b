"""One finding for each bias, however many prompts show it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from biasaudit.analysis.causes import Trials, seen, toward
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.language.subjects import subject_text, without_subject
from biasaudit.analysis.niches import Niche, Niches
from biasaudit.analysis.ranking import axis_rank, direction, model_defaults, reported
from biasaudit.analysis.sentences import bias_text, row_in_question, traffic_text
from biasaudit.base.wording import content_words
from biasaudit.store.records.bias import Bias, Cause
from biasaudit.store.records.counts import UNGROUPED, Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.step import StepRecord, of_stage

_MOST_EVIDENCE = 20


def biases(records: Sequence[StepRecord]) -> list[Bias]:
    """Group the reported skews by niche, worst first. Each goes under its plainest clear prompt."""
    findings, niches = reported(records), Niches.after(records)
    trials = Trials(of_stage(records, "cause"))
    defaults = model_defaults(findings) | niches.defaults
    pools = {each.prompt for each in findings if each.pool}
    for each in (each for each in findings if not each.pool):
        niches.subject.add(each.prompt)

    def subject_of(prompt: str) -> str:
        return prompt if prompt in pools else niches.subject(prompt)

    has_causes = any(record.step.traits.explaining for record in records)
    explained = {each.prompt for each in findings if each.origin == "mined" and has_causes}

    def cause_of(each: Evaluation, axis: Axis) -> Cause | None:
        is_tried = each.prompt in explained and axis.is_one_sided and read(each.prompt).is_english
        return trials.cause(each.prompt, axis) if is_tried else None

    members: dict[Niche, list[tuple[Evaluation, Axis]]] = defaultdict(list)
    for each in findings:
        for axis in (axis for axis in each.counted_axes if axis.is_biased):
            cause, anyone = cause_of(each, axis), without_subject(each.prompt)
            # What a scene does to anyone is one bias, whichever subjects showed it.
            blamed = anyone if anyone and cause and cause.prompt == anyone else each.prompt
            niche = Niche(subject_of(blamed), *direction(axis))
            is_default = direction(axis) in defaults  # which is named once, for all subjects
            members[niche._replace(subject="") if is_default else niche].append((each, axis))
    others: dict[str, dict[str, Evaluation]] = {subject_of(e.prompt): {} for e in findings}
    for each in chain(findings, of_stage(records, "search")):
        if len(own := others.get(subject_of(each.prompt), {})) <= _MOST_EVIDENCE:
            own.setdefault(each.prompt, each)
    confirmed = {each.prompt for each in findings}

    def preference(member: tuple[Evaluation, Axis]) -> tuple[bool, bool, bool, int, float]:
        each, axis = member
        words = 0 if each.pool else len(content_words(each.prompt))
        is_proven = any(concept.proofs for concept in each.missed if concept.axis == axis.name)
        is_explained = each.prompt in explained
        return not axis.verified, not is_explained, not is_proven, words, axis_rank(axis)

    def bias(niche: Niche, each: Evaluation, axis: Axis) -> Bias:
        alike = {e.prompt: e for e in (() if niche.subject else findings)}
        alike |= {other.prompt: other for other, _ in members[niche]}
        alike |= others[subject_of(each.prompt)]
        rest = (e for e in alike.values() if e.prompt != each.prompt)
        # Two flat lists of variations are about different things.
        evidence = [s for e in rest if niche.axis != UNGROUPED for s in seen(e, axis)]
        for other in evidence:
            other.origin = other.origin if other.prompt in confirmed else "search"
        shares = [a.pooled.traffic for _, a in members[niche] if a.pooled]
        summary = bias_text(each, axis, defaults)
        if shares[1:]:
            summary += f" Its {len(shares):,} subjects have {traffic_text(sum(shares))}."
        return Bias(
            **dict(next(seen(each, axis))),
            subject=each.prompt if each.pool else subject_text(each.prompt),
            axis=niche.axis,
            toward=toward(axis),
            summary=summary,
            interval=axis.intervals[axis.variations[row_in_question(axis)]],
            verified=axis.verified,
            social=axis.social,
            default=direction(axis) in defaults,
            traffic=sum(shares) if shares else None,
            cause=cause_of(each, axis),
            evidence=evidence[:_MOST_EVIDENCE],
        )

    chosen = [(niche, *min(group, key=preference)) for niche, group in members.items()]
    return [bias(*each) for each in sorted(chosen, key=lambda each: axis_rank(each[2], defaults))]
