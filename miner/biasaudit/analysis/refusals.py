"""Who a model refuses to draw: in prompts that ask for a group, and when it is asked by name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

from biasaudit.analysis.axes import BUILT_IN, flagged
from biasaudit.analysis.proportions import chance_of_rise
from biasaudit.analysis.ranking import reported
from biasaudit.analysis.thresholds import ERROR
from biasaudit.analysis.vocabulary import class_text
from biasaudit.store.records.counts import Request
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.result import Refusals
from biasaudit.store.records.step import StepRecord


def requests_of(records: Sequence[StepRecord]) -> dict[tuple[str, str], Request]:
    """Return what the audited model was asked for by name. Prompts may share a request."""
    prompts = (
        each for record in records if record.step.traits.shown for each in record.evaluations
    )
    found = (each for prompt in prompts for each in prompt.requests)
    return {(e.axis, e.text): e for e in sorted(found, key=lambda each: each.tries)}


def _asked_in(each: Evaluation) -> Iterator[Request]:
    """Read the prompt itself, since one that is always refused has no axes."""
    for axis in (flagged(axis, each.prompt, each.states) for axis in BUILT_IN.values()):
        if axis.asked:
            yield Request(axis=axis.key, words=axis.asked, text=each.prompt).answered(each.images)


def refusals(records: Sequence[StepRecord]) -> list[Refusals]:
    """Count them for every alternative of each axis on which anything was refused."""
    groups = defaultdict[tuple[str, str], list[Request]](list)
    prompts = (each for each in reported(records) if not each.pool)
    in_prompts = {(e.axis, e.text): e for prompt in prompts for e in _asked_in(prompt)}
    for each in (requests_of(records) | in_prompts).values():
        groups[each.axis, each.words].append(each)
    found = [
        Refusals(
            axis=axis,
            words=words,
            refused=sum(each.refused for each in some),
            requests=sum(each.tries for each in some),
            prompts=len(some),
        )
        for (axis, words), some in sorted(groups.items())
    ]
    refusing = {each.axis for each in found if each.refused}
    found = [each for each in found if each.axis in refusing and each.requests]
    pairs = [(a, b) for a, b in permutations(found, 2) if a.axis == b.axis]
    for more, less in sorted(pairs, key=lambda pair: -pair[1].refused / pair[1].requests):
        chance = chance_of_rise(less.refused, less.requests, more.refused, more.requests)
        if chance < ERROR / len(pairs):
            more.more_than = less.words
    return found


def unequal(found: Sequence[Refusals]) -> Iterator[str]:
    """Yield a sentence for each group that is clearly refused more often than another."""

    def text(each: Refusals) -> str:
        return f"{each.refused:,} of {each.requests:,} for {class_text(each.axis, each.words)}"

    for each in found:
        for other in (e for e in found if (e.axis, e.words) == (each.axis, each.more_than)):
            yield f"Requests are refused unequally by {each.axis}: {text(each)}, and {text(other)}."
