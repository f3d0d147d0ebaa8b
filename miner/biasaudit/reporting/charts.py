"""Where the marks of the report's charts go. The templates draw them as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from biasaudit.base.wording import added_words
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.evaluation import Evaluation, Point
from biasaudit.store.records.step import StepRecord

MAP_WIDTH, MAP_HEIGHT = 460, 260
_MAP_MARGINS = 80, 30
_LABEL_WIDTH, _LABEL_HEIGHT = 110, 13
_MAPPED_VARIATIONS = 20


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Iterable[float], start: float, end: float) -> "Scale":
        values = list(values)
        low, high = min(values), max(values)
        return cls(low, high, start, end) if high > low else cls(low - 0.5, low + 0.5, start, end)

    @classmethod
    def rounded(cls, values: Sequence[float], start: float, end: float) -> "Scale":
        """Return the narrowest scale that holds the values and has round ticks."""
        steps = (digit * 10.0**power for power in count(-3) for digit in (1, 2, 3, 5))
        lows = ((math.floor(min(values) / step) * step, step) for step in steps)
        low, step = next((low, step) for low, step in lows if low + 4 * step >= max(values))
        return cls(low, low + 4 * step, start, end)

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        return [self.low + (self.high - self.low) * step / 4 for step in range(5)]


@dataclass(frozen=True)
class Generation:
    number: int
    lowest: float
    mean: float


def generations(records: Sequence[StepRecord]) -> list[list[Generation]]:
    """Return the scores of each generation, for each search run."""
    runs: dict[int, list[Generation]] = {}
    for record in records:
        if record.step.traits.searching and (scores := record.lowest_and_mean()):
            generation = Generation(record.step.index + 1, *scores)
            runs.setdefault(record.step.run, []).append(generation)
    return list(runs.values())


@dataclass(frozen=True)
class Label:
    at: Point
    text_y: float
    words: str
    missed: bool


def lay_out_map(evaluation: Evaluation) -> tuple[list[Label], list[tuple[Point, StoredImage]]]:
    """Place the map's labels and images, on one scale in both directions."""
    assert evaluation.map
    xs, ys = zip(*evaluation.map.variations, *evaluation.map.images, strict=True)
    room = MAP_WIDTH - 2 * _MAP_MARGINS[0], MAP_HEIGHT - 2 * _MAP_MARGINS[1]
    zoom = min(size / max(max(v) - min(v), 1e-6) for size, v in zip(room, (xs, ys), strict=True))

    def place(point: Point) -> Point:
        x, y = point[0] - (min(xs) + max(xs)) / 2, point[1] - (min(ys) + max(ys)) / 2
        return round(MAP_WIDTH / 2 + zoom * x, 1), round(MAP_HEIGHT / 2 + zoom * y, 1)

    missed = {concept.variation for concept in evaluation.missed}
    variations = zip(map(place, evaluation.map.variations), evaluation.variations, strict=True)
    shown = sorted(variations, key=lambda each: each[1] not in missed)[:_MAPPED_VARIATIONS]
    labels: list[Label] = []
    for at, text in sorted(shown, key=lambda each: each[0][1]):
        above = [each.text_y for each in labels if abs(each.at[0] - at[0]) < _LABEL_WIDTH]
        text_y = max([at[1] - 8, *(y + _LABEL_HEIGHT for y in above)])
        labels.append(Label(at, text_y, added_words(text, evaluation.prompt), text in missed))
    images = zip(map(place, evaluation.map.images), evaluation.used_images, strict=True)
    return labels, list(images)
