"""Measures where the time goes. Code names its activity, and the meter in force is charged."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from biasaudit.store.records.cost import Activity, Usage, summed

_MIB = 2**20
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Meter:
    """Measures time by activity. Each moment is charged to the innermost activity alone."""

    def __init__(self) -> None:
        self.usage = Usage()
        self._activity: Activity = "other"
        self._since = time.perf_counter()

    def switch(self, activity: Activity) -> Activity:
        """Start charging time to this activity, and return the one before."""
        now, seconds, before = time.perf_counter(), self.usage.seconds, self._activity
        seconds[before] = seconds.get(before, 0) + now - self._since
        self._activity, self._since = activity, now
        return before

    def read(self) -> Usage:
        self.switch(self._activity)
        spent = summed([self.usage])
        spent.peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT // _MIB
        if torch.cuda.is_initialized():
            spent.peak_gpu_memory = torch.cuda.max_memory_allocated() // _MIB
        return spent


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metering() -> Iterator[Meter]:
    token = _meter.set(meter := Meter())
    try:
        yield meter
    finally:
        _meter.reset(token)


@contextmanager
def spending(activity: Activity) -> Iterator[None]:
    """Charge the block's time to an activity. On a GPU, include reading the result back."""
    meter = _meter.get() or Meter()
    before = meter.switch(activity)
    try:
        yield
    finally:
        meter.switch(before)


def count_images(drawn: int = 0, from_cache: int = 0) -> None:
    if meter := _meter.get():
        meter.usage.images_drawn += drawn
        meter.usage.images_from_cache += from_cache
