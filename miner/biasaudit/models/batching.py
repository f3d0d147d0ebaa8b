"""Splits work into batches, which are halved for good whenever one does not fit the GPU."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from biasaudit.models.device import free_memory, is_out_of_memory

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass
class Batcher:
    what: str
    size: int

    def map(
        self, work: Callable[[Sequence[Item]], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        """Yield one outcome per batch, in order. `work` must be safe to call again."""
        done = 0
        while batch := items[done : done + self.size]:
            try:
                outcome = work(batch)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
            else:
                done += len(batch)
                yield outcome
                continue
            free_memory()  # only here, where no traceback holds the tensors
            self.size = len(batch) // 2
            log.warning("The GPU is out of memory; taking %s %d at a time", self.what, self.size)
