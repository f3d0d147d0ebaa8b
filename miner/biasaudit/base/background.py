"""Runs tasks such as encoding images beside the models, with a bound on those that wait."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

_THREADS, _MOST_WAITING = 4, 64

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def ahead(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Yield each item's outcome in order, while threads on all cores work on the next ones."""
    waiting: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WAITING // 4)) as threads:
        for item in items:
            waiting.append(threads.submit(work, item))
            if len(waiting) > _MOST_WAITING:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def in_chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    rest = iter(items)
    while chunk := [*islice(rest, size)]:
        yield chunk


@contextmanager
def background_tasks() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Give a function that starts a task. Leaving the block waits for all, and raises any error."""
    waiting: deque[Future[object]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:

        def submit(task: Callable[[], object]) -> None:
            if len(waiting) >= _MOST_WAITING:
                waiting.popleft().result()
            waiting.append(threads.submit(task))

        yield submit
        for each in waiting:
            each.result()
