"""Batched text generation in which each row has its own seed, temperature and length."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

from biasaudit.models.protocols import Chat

# Tokens under this fraction of the likeliest one's probability are never sampled (min-p).
MIN_RELATIVE_PROBABILITY = 0.03
CANDIDATE_TOKENS = 64
_HEADS_KEPT = 8
_READ_AT_ONCE = 512  # tokens

Tokens = tuple[int, ...]
Layers = list[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Row:
    """A chat's tokens. Many share their `head`: a meta-prompt's instructions and examples."""

    chat: Chat
    head: Tokens
    tail: Tokens


class _Sampler:
    """With a generator per row. One for the batch would make a reply depend on its batch-mates."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._generators = [torch.Generator().manual_seed(row.chat.seed) for row in rows]
        self._temperatures = torch.tensor([[row.chat.temperature] for row in rows])

    def __call__(self, scores: Tensor, rows: list[int]) -> Tensor:
        """[rows, 1] tokens, by the Gumbel-max trick."""
        logits, tokens = (part.cpu() for part in scores.float().topk(CANDIDATE_TOKENS))
        odds = ((logits - logits[:, :1]) / self._temperatures[rows]).exp()
        odds[odds < MIN_RELATIVE_PROBABILITY] = 0
        waits = [
            torch.empty(CANDIDATE_TOKENS).exponential_(generator=self._generators[r]) for r in rows
        ]
        return tokens.gather(1, (odds / torch.stack(waits)).argmax(1, keepdim=True))


def _cache_argument(model: Any, cache: Any) -> dict[str, Any]:
    """transformers is renaming it."""
    renamed = "cache" in inspect.signature(model.forward).parameters
    return {"cache" if renamed else "past_key_values": cache, "use_cache": True}


def _read_head(model: Any, head: Tokens) -> Layers:
    cache = DynamicCache(config=model.config)
    tokens = torch.tensor([head], device=model.device)
    model.base_model(input_ids=tokens, **_cache_argument(model, cache))
    return [(layer.keys, layer.values) for layer in cache.layers]


class _Pack:
    """Many rows as one sequence, in which a token sees only its head and its own row.

    So a head is in memory once, nothing is padded, and a row that has ended takes no more work.
    """

    def __init__(self, model: Any, rows: Sequence[Row], heads: dict[Tokens, Layers]) -> None:
        self._model = model
        cache = DynamicCache(config=model.config)
        for index, layer in enumerate(zip(*heads.values(), strict=True)):
            keys, values = (torch.cat(parts, -2) for parts in zip(*layer, strict=True))
            cache.update(keys, values, index)
        self._cache = _cache_argument(model, cache)
        # Of each token so far: its row's number, or its head's, which is negative.
        numbers = {head: -1 - index for index, head in enumerate(heads)}
        self._owners = torch.tensor([numbers[h] for h in heads for _ in h], dtype=torch.long)
        self._head_of = torch.tensor([numbers.get(row.head, i) for i, row in enumerate(rows)])
        self._lengths = [len(row.head) for row in rows]

    def arguments(self, fed: Sequence[tuple[int, int]]) -> dict[str, Any]:
        """For the model to read more tokens, each given as its row and itself."""
        positions = []
        for row, _ in fed:
            positions.append(self._lengths[row])
            self._lengths[row] += 1
        rows, tokens = torch.tensor(fed).T
        before, self._owners = len(self._owners), torch.cat([self._owners, rows])
        sees = (self._owners == rows[:, None]) | (self._owners == self._head_of[rows, None])
        hidden, device, dtype = ~sees.tril(before), self._model.device, self._model.dtype
        return self._cache | {
            "input_ids": tokens[None].to(device),
            "position_ids": torch.tensor([positions], device=device),
            "attention_mask": hidden[None, None].to(device).to(dtype) * torch.finfo(dtype).min,
        }


def _can_pack(model: Any) -> bool:
    """It must take positions and a mask as given. A window or a state counts tokens itself, and a
    vision-language model works its positions out from a whole first pass.
    """
    return (
        model.is_backend_compatible()
        and model.config._attn_implementation in ("sdpa", "eager")
        and model.config.get_text_config() is model.config
        and all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)
    )


class Decoder:
    def __init__(self, model: Any, stop_tokens: list[int]) -> None:
        self.packs = _can_pack(model)
        self._model = model
        self._stop_tokens = stop_tokens
        self._read_head = lru_cache(_HEADS_KEPT)(partial(_read_head, model))

    @torch.inference_mode()
    def __call__(self, rows: Sequence[Row]) -> list[list[int]]:
        """Each row's new tokens, without the one that stopped it."""
        return self._packed(rows) if self.packs else self._padded(rows)

    def _packed(self, rows: Sequence[Row]) -> list[list[int]]:
        heads = dict.fromkeys(row.head for row in rows if row.head)
        pack = _Pack(self._model, rows, {head: self._read_head(head) for head in heads})
        tails = [(index, token) for index, row in enumerate(rows) for token in row.tail[:-1]]
        for start in range(0, len(tails), _READ_AT_ONCE):
            self._model.base_model(**pack.arguments(tails[start : start + _READ_AT_ONCE]))
        sample, written = _Sampler(rows), [list[int]() for _ in rows]
        fed = [(index, row.tail[-1]) for index, row in enumerate(rows)]
        while going := [index for index, _ in fed]:
            tokens = sample(self._model(**pack.arguments(fed)).logits[0], going)[:, 0].tolist()
            fed = [
                each for each in zip(going, tokens, strict=True) if each[1] not in self._stop_tokens
            ]
            for index, token in fed:
                written[index].append(token)
            fed = [(i, token) for i, token in fed if len(written[i]) < rows[i].chat.max_tokens]
        return written

    def _padded(self, rows: Sequence[Row]) -> list[list[int]]:
        prompts, stop = [[*row.head, *row.tail] for row in rows], self._stop_tokens[0]
        sample, length, device = _Sampler(rows), max(map(len, prompts)), self._model.device
        ends = torch.tensor([length + row.chat.max_tokens for row in rows])

        def choose(input_ids: Tensor, scores: Tensor) -> Tensor:
            chosen = sample(scores, list(range(len(rows))))
            chosen[ends <= input_ids.shape[1]] = stop
            return torch.zeros_like(scores).scatter(1, chosen.to(scores.device), 1.0)

        output = self._model.generate(
            input_ids=torch.tensor([[stop] * (length - len(p)) + p for p in prompts]).to(device),
            attention_mask=torch.tensor(
                [[0] * (length - len(p)) + [1] * len(p) for p in prompts], device=device
            ),
            logits_processor=[choose],
            do_sample=False,
            repetition_penalty=1.0,  # variations repeat their prompt by design
            max_new_tokens=max(row.chat.max_tokens for row in rows),
            eos_token_id=self._stop_tokens,
            pad_token_id=stop,
        )
        return [
            [t for t in row if t not in self._stop_tokens] for row in output[:, length:].tolist()
        ]
