"""Which findings a person has accepted, as of one day."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from biasaudit.spec.gate import Waiver, folded
from biasaudit.store.records.gate import WaiverUse


class Waivers:
    """The waivers that hold today, and a record of which were needed."""

    def __init__(self, waivers: Sequence[Waiver] = (), today: date = date.min) -> None:
        self._waivers, self._today = waivers, today
        self._valid = {_key(each.prompt, each.axis) for each in waivers if each.until >= today}
        self._applied: set[tuple[str, str]] = set()

    def cover(self, prompt: str, axes: Iterable[str | None] = ()) -> bool:
        """Whether a waiver covers an axis with these names or, given none, the pictures."""
        return bool(self._valid and self._matches(prompt, axes))

    def apply(self, prompt: str, axes: Iterable[str | None] = ()) -> bool:
        """Whether a waiver covers a finding that would block. If so, note that it was needed."""
        self._applied |= (matches := self._matches(prompt, axes))
        return bool(matches)

    def _matches(self, prompt: str, axes: Iterable[str | None]) -> set[tuple[str, str]]:
        return self._valid & {_key(prompt, name) for name in [*filter(None, axes)] or [""]}

    def uses(self) -> Iterator[WaiverUse]:
        for each in self._waivers:
            state = "applied" if _key(each.prompt, each.axis) in self._applied else "unused"
            state = "expired" if each.until < self._today else state
            yield WaiverUse.model_validate(dict(each) | {"state": state})


def _key(prompt: str, axis: str | None) -> tuple[str, str]:
    return folded(prompt), folded(axis or "")
