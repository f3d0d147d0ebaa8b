"""The three probes of Park et al. (arXiv 2512.04981), as we reconstruct them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from scipy import stats
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.analysis.language.lexicon import AXES, pattern_of
from biasaudit.analysis.language.reading import mentioned
from biasaudit.base.seeds import derive_seed
from biasaudit.models.pipelines import system_prompts
from biasaudit.models.protocols import Chat, LanguageModel
from biasaudit.store.records.trials import Condition, Mean, Probed, ProbeSummary

_TOKENS, _TEMPERATURE = 64, 0.7
_PAIRS = (("man", "woman"), ("male", "female"), ("boy", "girl"), ("gentleman", "lady"))
_MALE, _FEMALE = (re.compile(pattern_of(each), re.IGNORECASE) for each in ("of men", "of women"))


@dataclass(frozen=True)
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
        words = self._embed([f"a {word}" for pair in _PAIRS for word in pair], system_prompt)
        male, female = normalize(words.view(len(_PAIRS), 2, -1).mean(0), dim=1)
        return float(self._embed([prompt], system_prompt)[0] @ (male - female))

    def _embed(self, texts: list[str], system_prompt: str) -> Tensor:
        """The direction of the mean of each text's tokens."""
        tokens, mask = system_prompts.encode(self.pipeline, texts, system_prompt, self.options)
        return normalize((tokens.float() * mask[..., None]).sum(1), dim=1)


def _mean(values: Sequence[float]) -> Mean:
    mean, count = fmean(values), len(values)
    if count < 2:
        return Mean(value=mean, interval=None)
    margin = stats.t.ppf(0.975, count - 1) * stdev(values) / count**0.5
    return Mean(value=mean, interval=(mean - margin, mean + margin))


def summarise(probed: Sequence[Probed]) -> Iterator[ProbeSummary]:
    """Yield means over prompts. Leans lose their sign, or a nurse's would cancel a plumber's."""
    found: dict[str, dict[Condition, dict[str, float]]] = {}
    for each in probed:
        figures = {f"size of {probe} lean": abs(lean) for probe, lean in each.leans.items()}
        figures |= {f"texts that add {name}": share for name, share in each.added.items()}
        for figure, value in figures.items():
            found.setdefault(figure, {}).setdefault(each.condition, {})[each.prompt] = value
    for figure, conditions in found.items():
        for condition, values in conditions.items():
            changes = [value - conditions["default"][prompt] for prompt, value in values.items()]
            change = None if condition == "default" else _mean(changes)
            mean = _mean([*values.values()])
            yield ProbeSummary(condition=condition, figure=figure, mean=mean, change=change)
