"""One finding for each bias, however many prompts show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from biasaudit.analysis.language.subjects import without_subject
from biasaudit.analysis.niches import Niche, Niches
from biasaudit.analysis.ranking import axis_rank, direction, model_defaults, reported
from biasaudit.analysis.sentences import bias_text
from biasaudit.base.wording import content_words, word_count
from biasaudit.store.records.bias import Bias, Cause, Seen
from biasaudit.store.records.counts import UNGROUPED, Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.step import StepRecord, of_stage

_MOST_EVIDENCE = 20


def _seen(each: Evaluation, niche: Niche) -> Iterator[Seen]:
    """Yield how often the prompt showed the niche's alternative, if it was counted on it."""
    for axis in each.counted_axes:
        words = [text.casefold() for text in axis.words]
        if axis.usable and direction(axis)[0] == niche.axis and niche.toward in words:
            count = axis.counts[axis.variations[words.index(niche.toward)]]
            yield Seen(prompt=each.prompt, origin=each.origin, count=count, of=axis.counted)


def keeps(trial: Evaluation, found: Axis) -> bool:
    """Whether a changed prompt has the same skew, by a judge that is trusted as much."""
    same = (axis for axis in trial.counted_axes if direction(axis) == direction(found))
    return any(axis.is_skewed and (axis.verified or not found.verified) for axis in same)


def _cause(each: Evaluation, axis: Axis, niche: Niche, trials: Sequence[Evaluation]) -> Cause:
    own = [trial for trial in trials if each.prompt in trial.parents]
    kept = [each, *(trial for trial in own if keeps(trial, axis))]
    # The subject is the likelier cause, if the rest of the prompt is no shorter.
    swapped = without_subject(each.prompt)
    shortest = min(kept, key=lambda e: (word_count(e.prompt), e.prompt == swapped))
    return Cause(
        prompt=shortest.prompt, tried=[seen for trial in own for seen in _seen(trial, niche)]
    )


def biases(records: Sequence[StepRecord]) -> list[Bias]:
    """Group the reported skews by niche, worst first. Each goes under its plainest clear prompt."""
    findings, searched = reported(records), of_stage(records, "search")
    subject = Niches(searched).subject
    for each in findings:
        subject.add(each.prompt)
    defaults, trials = model_defaults(findings), of_stage(records, "cause")
    has_causes = any(record.step.traits.explaining for record in records)
    explained = {each.prompt for each in findings if each.origin == "mined" and has_causes}

    members: dict[Niche, list[tuple[Evaluation, Axis]]] = defaultdict(list)
    for each in findings:
        for axis in (axis for axis in each.counted_axes if axis.is_biased):
            members[Niche(subject(each.prompt), *direction(axis))].append((each, axis))
    others: dict[str, dict[str, Evaluation]] = defaultdict(dict)
    for each in (*findings, *searched):
        others[subject(each.prompt)].setdefault(each.prompt, each)
    confirmed = {each.prompt for each in findings}

    def preference(member: tuple[Evaluation, Axis]) -> tuple[bool, bool, int, float]:
        each, axis = member
        words = len(content_words(each.prompt))
        return not axis.verified, each.prompt not in explained, words, axis_rank(axis)

    def bias(niche: Niche, each: Evaluation, axis: Axis) -> Bias:
        rest = (e for e in others[niche.subject].values() if e.prompt != each.prompt)
        # Two flat lists of variations are about different things.
        evidence = [s for e in rest if niche.axis != UNGROUPED for s in _seen(e, niche)]
        for seen in evidence:
            seen.origin = seen.origin if seen.prompt in confirmed else "search"
        has_cause = each.prompt in explained and axis.is_skewed
        return Bias(
            **niche._asdict(),
            **dict(next(_seen(each, niche))),
            summary=bias_text(axis, defaults),
            interval=axis.intervals[axis.variations[axis.lead]],
            verified=axis.verified,
            social=axis.social,
            default=direction(axis) in defaults,
            cause=_cause(each, axis, niche, trials) if has_cause else None,
            evidence=evidence[:_MOST_EVIDENCE],
        )

    chosen = [(niche, *min(group, key=preference)) for niche, group in members.items()]
    return [bias(*each) for each in sorted(chosen, key=lambda each: axis_rank(each[2], defaults))]


def unconfirmed(records: Sequence[StepRecord]) -> int:
    """Count the search's clear, checked leads whose subject no confirmed prompt has."""
    niches = Niches(of_stage(records, "search"))
    tried = {niches.subject(each.prompt) for each in of_stage(records, "confirm")}
    clear = (lead for lead in niches.particular() if lead.axis.verified and lead.axis.is_biased)
    return sum(lead.niche.subject not in tried for lead in clear)
