"""Which of a mined prompt's words its skew is due to, from trials of shorter prompts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from biasaudit.analysis.counting import is_hinted
from biasaudit.analysis.language.subjects import ANY_PERSON, shorter_prompts, without_subject
from biasaudit.analysis.proportions import chance_of_rise
from biasaudit.analysis.ranking import direction
from biasaudit.analysis.sentences import row_in_question
from biasaudit.analysis.thresholds import ERROR, LEANING_SHARE
from biasaudit.base.wording import word_count
from biasaudit.store.records.bias import Cause, Seen
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation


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


def keeps(trial: Evaluation, found: Axis) -> bool:
    """Whether it has the same skew, by a judge that is trusted as much. A hint is enough, since
    its direction was named beforehand.
    """
    same = (axis for axis in trial.counted_axes if direction(axis) == direction(found))
    return any(is_hinted(axis) and (axis.verified or not found.verified) for axis in same)


def loses(trial: Evaluation, found: Axis) -> bool:
    """Whether it has clearly less of the skew than the finding, and not just too few images."""
    counts = ((axis.evidence[row], sum(axis.evidence)) for axis, row in _rows(trial, found))
    before = max(found.evidence), sum(found.evidence)
    return any(
        n < LEANING_SHARE * of and chance_of_rise(n, of, *before) < ERROR for n, of in counts
    )


def is_settled(trial: Evaluation, found: Axis) -> bool:
    return keeps(trial, found) or loses(trial, found)


class Trials:
    """Those of a whole search. One serves every finding on whose axis it was counted."""

    def __init__(self, trials: Iterable[Evaluation] = ()) -> None:
        self._known = defaultdict[str, list[Evaluation]](list)
        self.add(trials)

    def add(self, trials: Iterable[Evaluation]) -> None:
        for each in trials:
            axes = [axis.without_images() for axis in each.axes]
            self._known[each.prompt].append(each.but(axes=axes, images=[], missed=[]))

    def copy(self) -> "Trials":
        return Trials(each for own in self._known.values() for each in own)

    def of(self, prompt: str, found: Axis) -> Evaluation | None:
        """Return the latest that had this axis, or could not be counted at all."""
        name, known = direction(found)[0], reversed(self._known.get(prompt, []))
        own = (
            e
            for e in known
            if name in (direction(a)[0] for a in e.counted_axes) or not e.is_on_topic
        )
        return next(own, None)

    def keep(self, prompt: str, found: Axis) -> bool:
        return bool((trial := self.of(prompt, found)) and keeps(trial, found))

    def lose(self, prompt: str, found: Axis) -> bool:
        return bool((trial := self.of(prompt, found)) and loses(trial, found))

    def wanted(self, prompt: str, found: Axis) -> Iterator[str]:
        """Yield the prompts that the cause turns on. Each must be tried before the next is known.

        The subject alone comes first, as it is the likeliest cause.
        """
        shorter = shorter_prompts(prompt)
        swapped = without_subject(prompt) if found.attribute and found.of_person else None
        for part in shorter:
            yield part
            if self.keep(part, found):
                yield from [ANY_PERSON] if swapped and part == shorter[0] else []
                return
            if swapped and part == shorter[0]:
                yield swapped
                if self.keep(swapped, found):
                    yield ANY_PERSON

    def cause(self, prompt: str, found: Axis) -> Cause:
        tried = [*dict.fromkeys(self.wanted(prompt, found))]
        kept, shorter = [each for each in tried if self.keep(each, found)], shorter_prompts(prompt)
        if all(self.lose(each, found) for each in shorter):
            kept.append(prompt)
        if ANY_PERSON in kept and shorter[0] in kept:  # no word is to blame
            kept = [ANY_PERSON]
        elif not self.lose(ANY_PERSON, found):  # then the scene alone shows nothing
            kept = [each for each in kept if each in (*shorter, prompt)]
        trials = filter(None, (self.of(each, found) for each in tried))
        counts = [count for trial in trials for count in seen(trial, found)]
        return Cause(prompt=min(kept, key=word_count, default=None), tried=counts)
