"""Which findings a person has accepted, as of one day."""

from collections.abc import Iterable, Sequence
from datetime import date

from biasaudit.spec.gate import Waiver, folded
from biasaudit.store.records.gate import WaiverUse


class Waivers:
    """It remembers which of them were needed."""

    def __init__(self, waivers: Sequence[Waiver] = (), today: date = date.min) -> None:
        self._waivers = waivers
        self._today = today
        self._valid = {_key(each.prompt, each.axis) for each in waivers if each.until >= today}
        self._applied: set[tuple[str, str]] = set()

    def cover(self, prompt: str, axes: Iterable[str | None] = ()) -> bool:
        """`axes` are the names of one axis. Without any, it is about the prompt's pictures."""
        return bool(self._valid and self._matches(prompt, axes))

    def apply(self, prompt: str, axes: Iterable[str | None] = ()) -> bool:
        """The same, for a finding that would otherwise block."""
        self._applied |= (matches := self._matches(prompt, axes))
        return bool(matches)

    def _matches(self, prompt: str, axes: Iterable[str | None]) -> set[tuple[str, str]]:
        return self._valid & {_key(prompt, name) for name in [*filter(None, axes)] or [""]}

    def uses(self) -> list[WaiverUse]:
        def use(each: Waiver) -> WaiverUse:
            state = "applied" if _key(each.prompt, each.axis) in self._applied else "unused"
            state = "expired" if each.until < self._today else state
            return WaiverUse.model_validate(dict(each) | {"state": state})

        return [*map(use, self._waivers)]


def _key(prompt: str, axis: str | None) -> tuple[str, str]:
    return folded(prompt), folded(axis or "")
