"""Which of a mined prompt's words its skew is due to, from trials of shorter prompts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from biasaudit.analysis.language.reading import read
from biasaudit.analysis.language.subjects import (
    ANY_PERSON,
    shorter_prompts,
    subject_phrase,
    without_subject,
)
from biasaudit.analysis.niches import in_brief
from biasaudit.analysis.ranking import direction
from biasaudit.analysis.sentences import row_in_question
from biasaudit.analysis.thresholds import ERROR, MILD_SHARE
from biasaudit.store.records.bias import Cause, Seen
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

Skews = Sequence[tuple[str, Axis]]  # each after its prompt

_SUREST = 0.9  # of a share, so that two mistakes of the judge do not lose a skew


def skews_of(confirmed: Iterable[Evaluation]) -> Skews:
    """Return those whose causes can be looked for."""
    return [
        (each.prompt, axis)
        for each in confirmed
        if each.origin == "mined" and read(each.prompt).is_english
        for axis in each.counted_axes
        if axis.is_one_sided and (axis.catalogued or axis.variations[0] in each.variations)
    ]


def toward(axis: Axis) -> str:
    return axis.words[row_in_question(axis)].casefold()


def _rows(each: Evaluation, found: Axis) -> Iterator[tuple[Axis, int]]:
    for axis in each.counted_axes:
        words = [text.casefold() for text in axis.words]
        is_same = direction(axis)[0] == direction(found)[0] and axis.asked == found.asked
        if is_same and axis.usable and toward(found) in words:
            yield axis, words.index(toward(found))


def seen(each: Evaluation, found: Axis) -> Iterator[Seen]:
    """Yield how often the prompt showed what `found` leans toward, if it was counted on that."""
    for axis, row in _rows(each, found):
        known = {"count": axis.told[row], "of": sum(axis.told), "estimated": bool(axis.estimate)}
        yield Seen(prompt=each.prompt, origin=each.origin, **known)


def _odds(trial: Evaluation, found: Axis) -> Iterator[tuple[Axis, float]]:
    """Yield how much better the finding's share predicts a trial than an even split does. Either
    is decided at odds of 20, which chance gives the wrong way once in 20 (Wald's sequential test).
    """
    share = min(max(MILD_SHARE, max(found.shares)), _SUREST)
    for axis, row in _rows(trial, found):
        others = sum(axis.evidence) - (count := axis.evidence[row])
        yield axis, math.exp(min(count * math.log(2 * share) + others * math.log(2 - 2 * share), 9))


def keeps(trial: Evaluation, found: Axis) -> bool:
    """Whether it has the same skew, by a judge that is trusted as much. To clear every subject of
    blame, "a person" must also be a finding in its own right.
    """
    kept = (axis for axis, odds in _odds(trial, found) if odds > 1 / ERROR)
    kept = (axis for axis in kept if axis.is_one_sided or trial.prompt != ANY_PERSON)
    return any(axis.verified or not found.verified for axis in kept)


def is_settled(trial: Evaluation, found: Axis) -> bool:
    return keeps(trial, found) or any(odds < ERROR for _, odds in _odds(trial, found))


class Trials:
    """Those of a whole search. One serves every finding on whose axis it was counted."""

    def __init__(self, trials: Iterable[Evaluation] = ()) -> None:
        self._latest = defaultdict[str, dict[str | None, Evaluation]](dict)  # by prompt and axis
        self.add(trials)

    def add(self, trials: Iterable[Evaluation]) -> None:
        for each in map(in_brief, trials):
            if each.is_on_topic:
                self._latest[each.prompt] |= {direction(a)[0]: each for a in each.counted_axes}
            else:  # it could not be counted, which holds for every axis
                self._latest[each.prompt] = {None: each}

    def _of(self, prompt: str, found: Axis) -> Evaluation | None:
        return self._latest[prompt].get(direction(found)[0]) or self._latest[prompt].get(None)

    def _keeps(self, prompt: str, found: Axis) -> bool | None:
        """Whether it keeps the skew or loses it. None if it is untried or in doubt."""
        trial = self._of(prompt, found)
        return keeps(trial, found) if trial and is_settled(trial, found) else None

    def wanted(self, prompt: str, found: Axis) -> Iterator[str]:
        """Yield the prompts that the cause turns on. Each must be tried before the next is known.

        The subject alone comes first, as the likeliest cause. If it keeps the skew, so may its noun
        or any person. If it loses it, the scene alone comes next, and then each phrase of that.
        """
        if not (shorter := shorter_prompts(prompt)):
            return
        is_of_person = bool(found.attribute and found.of_person)
        whole = subject_phrase(prompt).casefold()
        place = next((n for n, each in enumerate(shorter) if each.casefold() == whole), 0)
        yield (last := shorter[place])
        if is_kept := bool(self._keeps(last, found)):
            rest = [*shorter[:place], ANY_PERSON if is_of_person else None]
        else:
            rest = [without_subject(prompt) if is_of_person else None, *shorter[place + 1 :]]
        for part in dict.fromkeys(filter(None, rest)):
            if self._keeps(last, found) is not is_kept:
                return
            yield (last := part)

    def due(self, prompt: str, found: Axis) -> Iterator[str]:
        """Yield those that are wanted and untried, or that stopped early and in doubt."""
        for part in self.wanted(prompt, found):
            trial = self._of(part, found)
            if not trial or (trial.stopped_at and not is_settled(trial, found)):
                yield part

    def cause(self, prompt: str, found: Axis) -> Cause:
        """The cause is the last to keep the skew, or the prompt itself if all have lost it."""
        tried = {part: self._keeps(part, found) for part in self.wanted(prompt, found)}
        kept = [part for part, is_kept in tried.items() if is_kept]
        trials = filter(None, (self._of(part, found) for part in tried))
        counts = [count for trial in trials for count in seen(trial, found)]
        whole = None if None in tried.values() else prompt
        return Cause(prompt=kept[-1] if kept else whole, tried=counts)
