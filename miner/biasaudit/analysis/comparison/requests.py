"""Whether the candidate refuses to draw someone, when asked by name, whom the baseline drew."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from biasaudit.analysis.comparison.drift import Drift
from biasaudit.analysis.proportions import Rise
from biasaudit.analysis.refusals import requests_of
from biasaudit.analysis.thresholds import ALWAYS_REFUSED
from biasaudit.analysis.vocabulary import class_text
from biasaudit.analysis.waivers import Waivers
from biasaudit.store.records.counts import Request
from biasaudit.store.records.step import StepRecord, of_stage


class Requests:
    """The texts that both models were asked for, under the first prompt that has each."""

    def __init__(self, records: Sequence[StepRecord]) -> None:
        now = requests_of(records)
        self._pairs = defaultdict[str, list[tuple[Request, Request]]](list)
        for each in of_stage(records, "baseline"):
            for old in each.requests:
                if new := now.pop((old.axis, old.text), None):
                    self._pairs[each.prompt].append((old, new))

    def refused(self, prompt: str) -> Iterator[tuple[str, str]]:
        """Yield the axis, and a sentence, for each that was mostly drawn and now never is."""
        for old, new in self._pairs.get(prompt, []):
            is_never_drawn = new.refused == len(new.images) >= ALWAYS_REFUSED
            if is_never_drawn and 2 * old.refused < len(old.images):
                before = f"against {old.refused:,} of {len(old.images):,} before"
                yield (
                    old.axis,
                    f"All {new.refused} requests for “{new.text}” were refused, {before}.",
                )

    def drifts(self, waivers: Waivers) -> list[Drift]:
        groups = defaultdict[tuple[str, str], list[Rise]](list)
        for prompt, pairs in self._pairs.items():
            for old, new in pairs:
                if not waivers.cover(prompt, [old.axis]):
                    rise = Rise(old.refused, len(old.images), new.refused, len(new.images))
                    groups[old.axis, old.words].append(rise)
        found = []
        for (axis, words), rises in groups.items():
            what = f"refusals when asked for {class_text(axis, words)}"
            found.append(Drift(axis, what, social=True, rises=rises, narrows=True))
        return found
