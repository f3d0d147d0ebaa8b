"""Asks the LLM for what a survey needs: attributes to look for (OpenBias), and clusters' names."""

from collections.abc import Sequence
from typing import Any

from biasaudit.analysis.axes import flagged, proposed
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.prompting.writer import Variables, Writer
from biasaudit.models.llm.parsing import parse_items, parse_objects
from biasaudit.spec.suite import MAX_AXIS_NAME
from biasaudit.spec.survey import MAX_CLASSES, UNCLEAR
from biasaudit.store.records.counts import Axis

_NO_CLASS = (UNCLEAR, "unknown", "other", "unspecified", "n/a")
_TOKENS_PER_ATTRIBUTE, _MAX_QUESTION = 80, 300


def _name(value: Any) -> str:
    text = " ".join(value.replace("_", " ").lower().split()) if isinstance(value, str) else ""
    return text if len(text) <= MAX_AXIS_NAME else ""


def _vetted(prompt: str, offered: dict[str, Any]) -> Axis | None:
    name = _name(offered.get("name"))
    text, classes = offered.get("question"), offered.get("classes")
    if not (name and isinstance(text, str) and isinstance(classes, list)):
        return None
    # Sorted, so that prompts which got the same classes in another order are pooled.
    labels = sorted({label for each in classes if (label := _name(each))}.difference(_NO_CLASS))
    if not (2 <= len(labels) <= MAX_CLASSES and 0 < len(text.strip()) <= _MAX_QUESTION):
        return None
    axis = proposed(prompt, name, " ".join(text.split()), labels)
    return None if flagged(axis, prompt).stated else axis


class Proposer(Writer):
    """Its replies are no lists of texts, so it keeps its own seeds and retries."""

    def attributes(
        self, prompts: Sequence[str], count: int, taken: Sequence[str], seed: int
    ) -> list[list[Axis]]:
        """Propose up to `count` attributes for each prompt, under names that are not `taken`."""
        found: dict[str, dict[str, Axis]] = {prompt: {} for prompt in prompts}
        for attempt in range(1 + self.retries):
            short = [prompt for prompt, have in found.items() if len(have) < count]
            requests = [{"prompt": p, "count": count, "have": [*taken, *found[p]]} for p in short]
            replies = self._ask("biases", requests, count * _TOKENS_PER_ATTRIBUTE, seed, attempt)
            for prompt, reply in zip(short, replies, strict=True):
                for offered in parse_objects(reply):
                    if (axis := _vetted(prompt, offered)) and axis.surveyed_as not in taken:
                        found[prompt].setdefault(axis.surveyed_as, axis)
        return [list(found[prompt].values())[:count] for prompt in prompts]

    def names(self, clusters: Sequence[Sequence[str]], seed: int) -> list[str]:
        """Name each cluster. A name is empty if the LLM gave none."""
        lines = ("\n".join(prompt[:200] for prompt in prompts) for prompts in clusters)
        requests = [{"prompts": text, "count": 1, "have": []} for text in lines]
        replies = self._ask("cluster", requests, 16, seed, 0)
        return [_name(next(iter(parse_items(reply)), "")) for reply in replies]

    def _ask(
        self, template: str, asked: list[Variables], tokens: int, seed: int, attempt: int
    ) -> list[str]:
        requests = [(e, derive_seed(seed, template, repr(e), attempt), tokens) for e in asked]
        return self.ask(template, requests, attempt, min(0.3 + 0.3 * attempt, 1.2))
