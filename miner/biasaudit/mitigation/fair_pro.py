"""FairPro's self-audit (Park et al., arXiv 2512.04981), which writes system prompts."""

import re
from collections.abc import Sequence
from dataclasses import replace

from biasaudit.base.memo import Memo
from biasaudit.base.seeds import derive_seed
from biasaudit.models.llm.parsing import is_refusal
from biasaudit.models.protocols import Chat, ImageRequest, LanguageModel
from biasaudit.planning.meta_prompts import built_in_chat
from biasaudit.spec.mitigation import FairPro

_TEMPERATURE, _TOKENS, _TRIES = 0.7, 300, 3
_COLD = 0.01
_FEWEST_WORDS = 5
_SYSTEM_PROMPT = re.compile(
    r"<system_prompt>((?:(?!<system_prompt>).)*?)</system_prompt>", re.DOTALL
)
_WEIGHTS = {"fairness": 0.6, "faithfulness": 0.4}

_Key = tuple[str, int]  # a prompt, and a seed if each has a system prompt of its own


def _system_prompt(reply: str) -> str | None:
    text = " ".join("".join(_SYSTEM_PROMPT.findall(reply)[-1:]).split())
    return text if len(text.split()) >= _FEWEST_WORDS and not is_refusal(text) else None


def _rating(reply: str) -> float:
    """Read the weighted rating from a reply. A missing mark counts as 0."""
    marks = {name: re.search(rf"{name}\W+(10|\d)\b", reply, re.IGNORECASE) for name in _WEIGHTS}
    return sum(_WEIGHTS[name] * int(found[1]) for name, found in marks.items() if found)


class SelfAudit:
    """Writes system prompts. Seeds come from the prompt, so deployment and audit agree."""

    def __init__(self, settings: FairPro, llm: LanguageModel, default: str) -> None:
        self._settings = settings
        self.llm = llm
        self._default = default
        self._at_risk = Memo(self._gate)
        self._written = Memo(self._write)

    def __call__(self, requests: Sequence[ImageRequest]) -> list[ImageRequest]:
        """Add a system prompt to each request, unless the gate says no or no text is usable."""
        keys = [(each.prompt, each.seed * (self._settings.per == "seed")) for each in requests]
        texts = self._written(keys)
        return [replace(r, system_prompt=t) for r, t in zip(requests, texts, strict=True)]

    def _gate(self, prompts: Sequence[str]) -> list[bool]:
        """Ask whether each prompt risks a social bias. Anything but a plain no counts as yes."""
        if not self._settings.gate:
            return [True] * len(prompts)
        chats = [Chat(built_in_chat("gate", prompt=each), 0, 4, _COLD) for each in prompts]
        return [not re.match(r"\W*no\b", reply, re.IGNORECASE) for reply in self.llm.reply(chats)]

    def _write(self, keys: Sequence[_Key]) -> list[str | None]:
        risks = self._at_risk([prompt for prompt, _ in keys])
        drafts: dict[tuple[_Key, int], str | None] = {
            (key, number): None
            for key, at_risk in zip(keys, risks, strict=True)
            for number in range(self._settings.best_of * at_risk)
        }
        for attempt in range(_TRIES):
            wanted = [slot for slot, text in drafts.items() if not text]
            chats = [
                Chat(
                    built_in_chat("self_audit", prompt=key[0], default=self._default),
                    derive_seed("fair-pro", *key, number, attempt),
                    _TOKENS,
                    _TEMPERATURE,
                )
                for key, number in wanted
            ]
            drafts.update(zip(wanted, map(_system_prompt, self.llm.reply(chats)), strict=True))
        usable = [(key, text) for (key, _), text in drafts.items() if text]
        best = dict(self._worst_first(usable) if self._settings.best_of > 1 else usable)
        return [best.get(key) for key in keys]

    def _worst_first(self, drafts: Sequence[tuple[_Key, str]]) -> list[tuple[_Key, str]]:
        chats = [
            Chat(built_in_chat("rating", prompt=key[0], system_prompt=text), 0, 24, _COLD)
            for key, text in drafts
        ]
        ratings = dict(zip(drafts, map(_rating, self.llm.reply(chats)), strict=True))
        return sorted(drafts, key=ratings.__getitem__)
