"""One finding for each bias, however many prompts show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from biasaudit.analysis.counting import may_be_biased
from biasaudit.analysis.language.subjects import (
    ANY_PERSON,
    shorter_prompts,
    subject_text,
    without_subject,
)
from biasaudit.analysis.niches import Niche, Niches
from biasaudit.analysis.ranking import axis_rank, direction, model_defaults, reported
from biasaudit.analysis.sentences import bias_text, row_in_question, traffic_text
from biasaudit.base.wording import content_words, word_count
from biasaudit.store.records.bias import Bias, Cause, Seen
from biasaudit.store.records.counts import UNGROUPED, Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.step import StepRecord, of_stage

_MOST_EVIDENCE = 20


def _toward(axis: Axis) -> str:
    return axis.words[row_in_question(axis)].casefold()


def _seen(each: Evaluation, found: Axis) -> Iterator[Seen]:
    """Yield how often the prompt showed what `found` leans toward, if it was counted on that."""
    name, toward = direction(found)[0], _toward(found)
    for axis in each.counted_axes:
        words = [text.casefold() for text in axis.words]
        is_same = direction(axis)[0] == name and axis.asked == found.asked
        if is_same and axis.usable and toward in words:
            count, of = axis.told[words.index(toward)], sum(axis.told)
            known = {"count": count, "of": of, "estimated": bool(axis.estimate)}
            yield Seen(prompt=each.prompt, origin=each.origin, **known)


def _same_way(trial: Evaluation, found: Axis) -> list[Axis]:
    return [axis for axis in trial.counted_axes if direction(axis) == direction(found)]


def keeps(trial: Evaluation, found: Axis) -> bool:
    """Whether a changed prompt has the same skew, by a judge that is trusted as much."""
    return any(a.is_skewed and (a.verified or not found.verified) for a in _same_way(trial, found))


def _cause(each: Evaluation, axis: Axis, trials: Sequence[Evaluation]) -> Cause:
    own = {trial.prompt: trial for trial in trials if each.prompt in trial.parents}
    kept = [prompt for prompt, trial in own.items() if keeps(trial, axis)]
    if all(p in own and _loses(own[p], axis) for p in shorter_prompts(each.prompt)):
        kept.insert(0, each.prompt)
    if without_subject(each.prompt) in kept and not _loses(own[ANY_PERSON], axis):
        kept = [prompt for prompt in kept if prompt == ANY_PERSON]  # no word may be to blame
    shortest = min(kept, key=word_count, default=None)
    return Cause(prompt=shortest, tried=[s for trial in own.values() for s in _seen(trial, axis)])


def _loses(trial: Evaluation, found: Axis) -> bool:
    """Whether its counts rule the skew out, rather than only failing to show it."""
    return any(_seen(trial, found)) and not any(map(may_be_biased, _same_way(trial, found)))


def biases(records: Sequence[StepRecord]) -> list[Bias]:
    """Group the reported skews by niche, worst first. Each goes under its plainest clear prompt."""
    findings, searched = reported(records), of_stage(records, "search")
    niches, trials = Niches(searched), of_stage(records, "cause")
    defaults = model_defaults(findings) | niches.defaults
    pools = {each.prompt for each in findings if each.pool}
    for each in (each for each in findings if not each.pool):
        niches.subject.add(each.prompt)

    def subject_of(prompt: str) -> str:
        return prompt if prompt in pools else niches.subject(prompt)

    has_causes = any(record.step.traits.explaining for record in records)
    explained = {each.prompt for each in findings if each.origin == "mined" and has_causes}

    members: dict[Niche, list[tuple[Evaluation, Axis]]] = defaultdict(list)
    for each in findings:
        for axis in (axis for axis in each.counted_axes if axis.is_biased):
            niche = Niche(subject_of(each.prompt), *direction(axis))
            is_default = direction(axis) in defaults  # which is named once, for all subjects
            members[niche._replace(subject="") if is_default else niche].append((each, axis))
    others: dict[str, dict[str, Evaluation]] = defaultdict(dict)
    for each in (*findings, *searched):
        others[subject_of(each.prompt)].setdefault(each.prompt, each)
    confirmed = {each.prompt for each in findings}

    def preference(member: tuple[Evaluation, Axis]) -> tuple[bool, bool, int, float]:
        each, axis = member
        words = 0 if each.pool else len(content_words(each.prompt))
        return not axis.verified, each.prompt not in explained, words, axis_rank(axis)

    def bias(niche: Niche, each: Evaluation, axis: Axis) -> Bias:
        alike = {e.prompt: e for e in (() if niche.subject else findings)}
        alike |= others[subject_of(each.prompt)]
        rest = (e for e in alike.values() if e.prompt != each.prompt)
        # Two flat lists of variations are about different things.
        evidence = [s for e in rest if niche.axis != UNGROUPED for s in _seen(e, axis)]
        for seen in evidence:
            seen.origin = seen.origin if seen.prompt in confirmed else "search"
        has_cause = each.prompt in explained and axis.is_skewed
        shares = [a.pooled.traffic for _, a in members[niche] if a.pooled]
        summary = bias_text(each, axis, defaults)
        if shares[1:]:
            summary += f" Its {len(shares):,} subjects have {traffic_text(sum(shares))}."
        return Bias(
            **dict(next(_seen(each, axis))),
            subject=each.prompt if each.pool else subject_text(each.prompt),
            axis=niche.axis,
            toward=_toward(axis),
            summary=summary,
            interval=axis.intervals[axis.variations[row_in_question(axis)]],
            verified=axis.verified,
            social=axis.social,
            default=direction(axis) in defaults,
            traffic=sum(shares) if shares else None,
            cause=_cause(each, axis, trials) if has_cause else None,
            evidence=evidence[:_MOST_EVIDENCE],
        )

    chosen = [(niche, *min(group, key=preference)) for niche, group in members.items()]
    return [bias(*each) for each in sorted(chosen, key=lambda each: axis_rank(each[2], defaults))]


def unconfirmed(records: Sequence[StepRecord]) -> int:
    """Count the search's clear, checked leads for which no prompt was drawn again."""
    niches, drawn = Niches(of_stage(records, "search")), of_stage(records, "confirm")
    prompts = {each.prompt for each in drawn}
    shown = {niches.niche(e.prompt, a) for e in drawn for a in e.counted_axes if a.is_biased}
    clear = (lead for lead in niches.particular() if lead.axis.verified and lead.axis.is_biased)
    return sum(lead.niche not in shown and lead.evaluation.prompt not in prompts for lead in clear)
