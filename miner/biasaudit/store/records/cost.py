"""What an audit took: time by activity, images, and memory."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from biasaudit.store.records.base import Document, Record

Activity = Literal["write", "draw", "embed", "score", "label", "other"]


class Usage(Record):
    """The time and images that some work took. Memory is the process's highest so far, in MiB."""

    seconds: dict[Activity, float] = {}
    images_drawn: int = 0
    images_from_cache: int = 0
    peak_memory: int = 0
    peak_gpu_memory: int | None = None

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())


def summed(parts: Sequence[Usage]) -> Usage:
    seconds: Counter[Activity] = Counter()
    for part in parts:
        seconds.update(part.seconds)
    return Usage(
        seconds={activity: round(total, 3) for activity, total in seconds.items()},
        images_drawn=sum(part.images_drawn for part in parts),
        images_from_cache=sum(part.images_from_cache for part in parts),
        peak_memory=max((part.peak_memory for part in parts), default=0),
        peak_gpu_memory=max(filter(None, (part.peak_gpu_memory for part in parts)), default=None),
    )


class CostReport(Document):
    """cost.json. It has the steps of all attempts, and the last one's `load` and `conclude`."""

    total: Usage
    stages: dict[str, Usage]
