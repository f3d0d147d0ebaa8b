"""What checks of the judge on some prompts say of other prompts of their kind."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.language.subjects import subject_text
from biasaudit.store.records.base import WITHHELD
from biasaudit.store.records.counts import Axis, Check
from biasaudit.store.records.evaluation import Evaluation

# Prompts on which a check must go wrong before that is put down to the kind, and not to them.
_TRIES, _TRIES_IF_OFFERED = 3, 2


def kind_of(each: Evaluation, axis: Axis) -> Hashable:
    """People are one kind, apart from groups and other media. A thing is a kind of its own, except
    on the catalogue's axes, each of which is for one kind already.
    """
    is_person = axis.of_person or read(each.prompt).names_person
    subject = is_person or axis.catalogued or subject_text(each.prompt)
    medium = next((a.words[a.lead] for a in each.axes if a.key == "medium" and a.stated), None)
    is_group = any(a.name == TOGETHER.name for a in each.axes)
    what = axis.by_labeller, axis.key.casefold(), *axis.words
    return what, is_person, subject, medium, is_group


class _Tried(NamedTuple):
    prompt: str
    check: Check
    stands: bool


class Kinds(dict[Hashable, tuple[_Tried, ...]]):
    """The checks so far of one model. A search chooses by its own, so no finding goes by those."""

    def add(self, each: Evaluation, axis: Axis, stands: bool) -> None:
        """A check with refusals is not passed on, so that more prompts show who is refused."""
        if not (axis.check and axis.check.examples and axis.check.by in ("examples", "benchmark")):
            return
        known = self.get(kind := kind_of(each, axis), ())
        is_refused = any(i.fault in WITHHELD for e in axis.check.examples for i in e.images)
        if not is_refused and sum(e.stands == stands for e in known) < _TRIES:
            self[kind] = (*known, _Tried(each.prompt, axis.check.without_images(), stands))

    def learn(self, prompts: Iterable[Evaluation], stands: bool) -> None:
        for each in prompts:
            for axis in each.axes:
                self.add(each, axis, stands)

    def check_for(self, each: Evaluation, axis: Axis, stands: bool) -> Check | None:
        """Return the check that serves an axis which has none of its own yet."""

        def is_plain(check: Check) -> bool:
            """What corrects a benchmarked judge, or is not drawn, may be due to one subject."""
            is_corrected = None in check.offsets or (axis.verified and any(check.offsets))
            return check.passed and check.by == "examples" and not is_corrected

        tried = [e for e in self.get(kind_of(each, axis), ()) if e.stands or not stands]
        found = next((e for e in tried if is_plain(e.check)), None)
        if not found and len(tried) >= (_TRIES_IF_OFFERED if axis.is_offered else _TRIES):
            found = max(tried, key=lambda e: (e.check.passed, not any(e.check.offsets)))
        if not found or found.check.by == "benchmark":
            return found.check if found else None
        return found.check.but(by="kind", prompt=found.prompt)
