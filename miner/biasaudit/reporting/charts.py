"""Where the marks of a plot go. The templates draw them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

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
