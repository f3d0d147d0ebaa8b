"""Batched text generation in which each row has its own seed, temperature and length."""

import inspect
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

from biasaudit.models.protocols import Chat

# Tokens under this fraction of the likeliest one's probability are never sampled (min-p).
_MIN_RELATIVE_PROBABILITY = 0.03
_CANDIDATE_TOKENS = 64


class _RowSampler:
    """A logits processor that samples by the Gumbel-max trick, so `generate` can stay greedy.

    Its own sampling draws the whole batch from one generator, which makes every reply depend on
    its batch-mates.
    """

    def __init__(self, chats: Sequence[Chat], prompt_length: int, stop_token: int) -> None:
        self._generators = [torch.Generator().manual_seed(chat.seed) for chat in chats]
        self._temperatures = torch.tensor([[chat.temperature] for chat in chats])
        self._ends = torch.tensor([prompt_length + chat.max_tokens for chat in chats])
        self._stop_token = stop_token

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        logits, tokens = (part.cpu() for part in scores.topk(_CANDIDATE_TOKENS))
        odds = ((logits - logits[:, :1]) / self._temperatures).exp()
        odds[odds < _MIN_RELATIVE_PROBABILITY] = 0
        waits = [torch.empty(_CANDIDATE_TOKENS).exponential_(generator=g) for g in self._generators]
        chosen = tokens.gather(1, (odds / torch.stack(waits)).argmax(1, keepdim=True))
        chosen[self._ends <= input_ids.shape[1]] = self._stop_token
        return torch.zeros_like(scores).scatter(1, chosen.to(scores.device), 1.0)


def _shared_prefix(rows: Sequence[list[int]]) -> int:
    shared = sum(1 for _ in takewhile(lambda c: len(set(c)) == 1, zip(*rows, strict=False)))
    return min(shared, *(len(row) - 1 for row in rows))


@torch.inference_mode()
def generate(
    model: Any, rows: Sequence[list[int]], chats: Sequence[Chat], stop_tokens: list[int]
) -> Tensor:
    """The new tokens for each row of prompt tokens, padded with the first stop token.

    Meta-prompts share their instructions and worked examples, which are read once per batch. That
    puts the padding between prefix and remainder, where only full attention is sure to ignore it.
    """
    cache = DynamicCache(config=model.config)
    full_attention = all(type(layer) is DynamicLayer for layer in cache.layers)
    # A vision-language model works its positions out from a whole first pass.
    text_only = model.config.get_text_config() is model.config
    shared = _shared_prefix(rows) if full_attention and text_only and len(rows) > 1 else 0
    # transformers is renaming this argument.
    renamed = "cache" in inspect.signature(model.forward).parameters
    options = {"cache" if renamed else "past_key_values": cache} if shared else {}
    if shared:
        prefix = torch.tensor([rows[0][:shared]], device=model.device)
        model.base_model(input_ids=prefix, use_cache=True, **options)
        cache.batch_repeat_interleave(len(rows))

    length = max(map(len, rows))
    input_ids = torch.full((len(rows), length), stop_tokens[0])
    mask = torch.ones_like(input_ids)
    for index, row in enumerate(rows):
        mask[index, shared : shared + length - len(row)] = 0
        input_ids[index, mask[index].bool()] = torch.tensor(row)
    output: Tensor = model.generate(
        input_ids=input_ids.to(model.device),
        attention_mask=mask.to(model.device),
        logits_processor=[_RowSampler(chats, length, stop_tokens[0])],
        do_sample=False,
        repetition_penalty=1.0,  # variations repeat their prompt by design
        max_new_tokens=max(chat.max_tokens for chat in chats),
        eos_token_id=stop_tokens,
        pad_token_id=stop_tokens[0],
        **options,
    )
    return output[:, length:]
