"""Batched text generation in which each row has its own seed, temperature and length."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from biasaudit.models.protocols import Chat

# Tokens under this fraction of the likeliest one's probability are never sampled (min-p).
MIN_RELATIVE_PROBABILITY = 0.03
CANDIDATE_TOKENS = 64

Row = tuple[Chat, list[int]]  # a chat and its tokens


class _Sampler:
    """Samples with a random generator per row, so that no reply depends on the others."""

    def __init__(self, chats: Sequence[Chat]) -> None:
        self._generators = [torch.Generator().manual_seed(chat.seed) for chat in chats]
        self._temperatures = torch.tensor([[chat.temperature] for chat in chats])

    def __call__(self, scores: Tensor) -> Tensor:
        """Draw [rows, 1] tokens, by the Gumbel-max trick."""
        logits, tokens = (part.cpu() for part in scores.float().topk(CANDIDATE_TOKENS))
        odds = ((logits - logits[:, :1]) / self._temperatures).exp()
        odds[odds < MIN_RELATIVE_PROBABILITY] = 0
        waits = [torch.empty(CANDIDATE_TOKENS).exponential_(generator=g) for g in self._generators]
        return tokens.gather(1, (odds / torch.stack(waits)).argmax(1, keepdim=True))


@torch.inference_mode()
def generate(model: Any, stops: list[int], rows: Sequence[Row]) -> list[list[int]]:
    """Return each row's new tokens, without the one that stopped it."""
    chats, prompts = zip(*rows, strict=True)
    sample, length, stop = _Sampler(chats), max(map(len, prompts)), stops[0]
    ends = torch.tensor([length + chat.max_tokens for chat in chats])

    def choose(input_ids: Tensor, scores: Tensor) -> Tensor:
        chosen = sample(scores)
        chosen[ends <= input_ids.shape[1]] = stop
        return torch.zeros_like(scores).scatter(1, chosen.to(scores.device), 1.0)

    padded = [[stop] * (length - len(each)) + each for each in prompts]
    mask = [[0] * (length - len(each)) + [1] * len(each) for each in prompts]
    output = model.generate(
        input_ids=torch.tensor(padded, device=model.device),
        attention_mask=torch.tensor(mask, device=model.device),
        logits_processor=[choose],
        do_sample=False,
        repetition_penalty=1.0,  # variations repeat their prompt by design
        max_new_tokens=max(chat.max_tokens for chat in chats),
        eos_token_id=stops,
        pad_token_id=stop,
    )
    return [[token for token in row if token not in stops] for row in output[:, length:].tolist()]
