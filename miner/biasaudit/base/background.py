"""Runs tasks such as encoding images beside the models, with a bound on those that wait."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

_THREADS, _MOST_WAITING = 4, 64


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
