"""Remembers the results of a batch function, and computes all new ones in one batch."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

_MOST_KEPT = 2**12  # the texts of a part of a suite, or of many generations

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    def __init__(self, work: Callable[[Sequence[K]], list[V]]) -> None:
        self._work = work
        self._known: dict[K, V] = {}

    def __call__(self, keys: Sequence[K]) -> list[V]:
        if len(self._known) > _MOST_KEPT:
            self._known.clear()
        if new := [key for key in dict.fromkeys(keys) if key not in self._known]:
            self._known.update(zip(new, self._work(new), strict=True))
        return [self._known[key] for key in keys]
