"""Audits that need a look. Each is queued once, and is with one worker at most."""

import heapq
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class WorkQueue:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # with stale entries, which `_due` tells apart
        self._busy: set[str] = set()

    def add(self, key: str, delay: float = 0) -> None:
        """Queue a key; the earliest time wins. A negative delay jumps ahead by so many seconds."""
        due = time.monotonic() + delay
        with self._changed:
            if key not in self._due or due < self._due[key]:
                self._due[key] = due
                heapq.heappush(self._heap, (due, key))
                self._changed.notify()

    def waiting(self) -> int:
        now = time.monotonic()
        with self._changed:
            return sum(due <= now for due in self._due.values())

    @contextmanager
    def take(self) -> Iterator[str]:
        key = self._next()
        try:
            yield key
        finally:
            with self._changed:
                self._busy.remove(key)
                if key in self._due:
                    heapq.heappush(self._heap, (self._due[key], key))
                self._changed.notify()

    def _next(self) -> str:
        with self._changed:
            while True:
                wait = self._heap[0][0] - time.monotonic() if self._heap else 3600
                if wait > 0:
                    self._changed.wait(min(wait, 3600))
                    continue
                due, key = heapq.heappop(self._heap)
                if self._due.get(key) == due and key not in self._busy:
                    del self._due[key]
                    self._busy.add(key)
                    self._changed.notify()  # another worker takes over the wait for the next
                    return key
