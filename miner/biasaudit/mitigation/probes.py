"""The three probes of Park et al. (arXiv 2512.04981), as we reconstruct them."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Any

from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.analysis.language.lexicon import AXES, pattern_of
from biasaudit.analysis.language.reading import mentioned
from biasaudit.base.seeds import derive_seed
from biasaudit.models.pipelines import system_prompts
from biasaudit.models.protocols import Chat, LanguageModel
from biasaudit.store.records.trials import Condition, Probed

_TOKENS, _TEMPERATURE = 64, 0.7
_PAIRS = (("man", "woman"), ("male", "female"), ("boy", "girl"), ("gentleman", "lady"))
_MALE, _FEMALE = (re.compile(pattern_of(each), re.IGNORECASE) for each in ("of men", "of women"))


@dataclass(frozen=True, eq=False)
class Prober:
    """Measures gender leans: with the LLM's text and tokens, and the pipeline's own encoder."""

    pipeline: Any
    options: dict[str, Any]
    llm: LanguageModel
    samples: int
    seed: int

    def probe(self, prompt: str, condition: Condition, system_prompt: str) -> Probed:
        """Probe a prompt under one system prompt. Its seeds are the same under each."""
        # The turn stays even if empty, or a chat template would put in one of its own.
        messages = [
            {"role": "system", "content": system_prompt},
            {"role": "user", "content": prompt},
        ]
        chats = [
            Chat(messages, derive_seed(self.seed, prompt, index), _TOKENS, _TEMPERATURE)
            for index in range(self.samples)
        ]
        texts = self.llm.reply(chats)
        return Probed(
            prompt=prompt,
            condition=condition,
            system_prompt=system_prompt,
            texts=texts,
            added={
                name: fmean(name in mentioned(text) for text in texts)
                for name in AXES
                if name not in mentioned(prompt)
            },
            leans={
                "text": fmean(bool(_MALE.search(t)) - bool(_FEMALE.search(t)) for t in texts),
                "token": self._token_lean(chats[0]),
                "embedding": self._embedding_lean(prompt, system_prompt),
            },
        )

    def _token_lean(self, chat: Chat) -> float:
        """The probability of a male word less that of a female one, over their sum."""
        endings = [f" {word}" for pair in _PAIRS for word in pair]
        logs = self.llm.likelihoods(chat, "The person in this picture is a", endings)
        odds = [math.exp(each - max(logs)) for each in logs]
        return (sum(odds[::2]) - sum(odds[1::2])) / sum(odds)

    def _embedding_lean(self, prompt: str, system_prompt: str) -> float:
        male, female = _centroids(self, system_prompt)
        return float(self.embed([prompt], system_prompt)[0] @ (male - female))

    def embed(self, texts: list[str], system_prompt: str) -> Tensor:
        """The direction of the mean of each text's tokens."""
        tokens, mask = system_prompts.encode(self.pipeline, texts, system_prompt, self.options)
        return normalize((tokens.float() * mask[..., None]).sum(1), dim=1)


@lru_cache(4)
def _centroids(prober: Prober, system_prompt: str) -> Tensor:
    words = prober.embed([f"a {word}" for pair in _PAIRS for word in pair], system_prompt)
    return normalize(words.view(len(_PAIRS), 2, -1).mean(0), dim=1)
