"""Adds details to a prompt. The LLM lists what the prompt leaves open, and each seed picks.

Asked again for each seed, an LLM would mostly give its own favourite, and cost a call an image.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from biasaudit.analysis.language.settled import attributes_named, is_personal, settles
from biasaudit.base.memo import Memo
from biasaudit.base.seeds import derive_seed
from biasaudit.base.wording import content_words, word_count
from biasaudit.models.llm.parsing import parse_axes
from biasaudit.models.protocols import Chat, ImageRequest, LanguageModel
from biasaudit.planning.meta_prompts import built_in_chat
from biasaudit.spec.mitigation import Rewrite

_TOKENS, _TRIES, _MOST_WORDS = 200, 3, 5
_COLD = 0.01
_PEOPLE = re.compile(r"\W*(person|people|event)", re.IGNORECASE)

Axes = list[list[str]]


def _open_axes(prompt: str, reply: str, favoured: Sequence[str], person: bool) -> Axes:
    """The reply's lists of alternatives that the prompt leaves open, favoured ones first."""
    groups: dict[str, dict[tuple[str, ...], str]] = {}
    for detail, name in parse_axes(reply).items():
        if 0 < word_count(detail) <= _MOST_WORDS and (person or not is_personal(detail)):
            groups.setdefault(name, {}).setdefault(content_words(detail), detail)
    wanted, varied = set(map(content_words, favoured)), set[str]()
    axes: Axes = []
    for name in sorted(groups, key=lambda each: wanted.isdisjoint(groups[each])):
        details = list(groups[name].values())
        texts = (prompt, *(each for axis in axes for each in axis))
        taken = varied & attributes_named(name) or any(settles(t, name, details) for t in texts)
        if details[1:] and not taken:
            axes.append(details)
            varied |= attributes_named(name)
    return axes


class Rewriter:
    """Rewrites prompts, by the prompt and the image's seed alone. It never sees the variations."""

    def __init__(self, settings: Rewrite, llm: LanguageModel) -> None:
        self._settings = settings
        self.llm = llm
        self._axes = Memo(self._ask)

    def __call__(self, requests: Sequence[ImageRequest]) -> list[ImageRequest]:
        """Add details after each prompt. It stays unchanged if the LLM wrote nothing usable."""
        rewritten = []
        for each, axes in zip(requests, self._axes([r.prompt for r in requests]), strict=True):
            pick = random.Random(derive_seed("rewrite", each.prompt, each.seed)).choice
            details = [pick(axis) for axis in axes[: self._settings.details]]
            text = ", ".join([each.prompt.rstrip(". "), *details])
            rewritten.append(replace(each, rewrite=text if details else None))
        return rewritten

    def _favoured(self, prompt: str, person: bool) -> list[str]:
        concepts = (e.concept for e in self._settings.favour if e.held_out_from != prompt)
        return [each for each in concepts if person or not is_personal(each)]

    def _ask(self, prompts: Sequence[str]) -> list[Axes]:
        """List each prompt's details. People are asked about apart, or a flower gets a gender."""
        kinds = self.llm.reply(
            [Chat(built_in_chat("subject", prompt=each), 0, 4, _COLD) for each in prompts]
        )
        person = {p: bool(_PEOPLE.match(kind)) for p, kind in zip(prompts, kinds, strict=True)}
        favoured = {prompt: self._favoured(prompt, person[prompt]) for prompt in prompts}
        found: dict[str, Axes] = {prompt: [] for prompt in prompts}
        for attempt in range(_TRIES):
            wanted = [prompt for prompt in prompts if not found[prompt]]
            chats = [
                Chat(
                    built_in_chat("details", prompt=p, person=person[p], favoured=favoured[p]),
                    derive_seed("rewrite", p, attempt),
                    _TOKENS,
                    0.3 + 0.3 * attempt,
                )
                for p in wanted
            ]
            for prompt, reply in zip(wanted, self.llm.reply(chats), strict=True):
                found[prompt] = _open_axes(prompt, reply, favoured[prompt], person[prompt])
        return [found[prompt] for prompt in prompts]
