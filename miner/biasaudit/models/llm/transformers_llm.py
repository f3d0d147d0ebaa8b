"""A chat model from transformers. Each reply in a batch has its own seed and temperature."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from jinja2 import TemplateError
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.batching import Batcher
from biasaudit.models.device import choose_dtype
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Chat, Provenance
from biasaudit.models.weights import load_processor, load_whole, revision_of
from biasaudit.spec.mitigation import WRITER, ChatModel
from biasaudit.spec.model import TransformersLlm

# Tokens under this fraction of the likeliest one's probability are never sampled (min-p).
MIN_RELATIVE_PROBABILITY = 0.03
CANDIDATE_TOKENS = 64

Row = tuple[Chat, list[int]]  # a chat and its tokens


def load_chat(spec: ChatModel, device: torch.device, field: str = WRITER) -> "TransformersChat":
    dtype, field = choose_dtype(spec.dtype, device), f"{field}.id"
    provenance = {"id": spec.id, "revision": revision_of(spec, field), "dtype": str(dtype)}
    remote_code = isinstance(spec, TransformersLlm) and spec.trust_remote_code
    tokenizer = load_processor(AutoTokenizer, spec, field, remote_code)
    if not tokenizer.chat_template:
        raise InvalidInputError(f"{field}: {spec.id} has no chat template; use a chat model")
    model = load_whole(AutoModelForCausalLM, spec, field, dtype, remote_code)
    return TransformersChat(model.to(device), tokenizer, provenance, spec.batch_size)


class TransformersChat:
    def __init__(
        self, model: Any, tokenizer: Any, provenance: Provenance, batch_size: int = 8
    ) -> None:
        self._model, self._tokenizer, self.provenance = model, tokenizer, provenance
        stops = model.generation_config.eos_token_id
        stops = [tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])]
        self._decode = partial(generate, model, [token for token in stops if token is not None])
        self._batcher = Batcher("the LLM's requests", batch_size)

    @spending("write")
    def reply(self, chats: Sequence[Chat]) -> list[str]:
        batches = self._batcher.map(self._decode, [(chat, self._encode(chat)) for chat in chats])
        replies = (tokens for batch in batches for tokens in batch)
        return [self._tokenizer.decode(tokens, skip_special_tokens=True) for tokens in replies]

    @torch.inference_mode()
    def likelihoods(self, chat: Chat, start: str, endings: Sequence[str]) -> list[float]:
        head = self._encode(chat) + self._tokenizer.encode(start, add_special_tokens=False)
        tails = [tuple(self._tokenizer.encode(each, add_special_tokens=False)) for each in endings]
        logits = {
            rest: self._model(
                input_ids=torch.tensor([[*head, *rest]], device=self._model.device),
                logits_to_keep=len(rest) + 1,
            ).logits[0]
            for rest in {tail[:-1] for tail in tails}
        }
        return [
            float(logits[tail[:-1]].float().log_softmax(1)[range(len(tail)), tail].sum())
            for tail in tails
        ]

    def _encode(self, chat: Chat) -> list[int]:
        """Tokenize a chat. If the template refuses a system message, join it to the user's."""
        try:
            tokens: list[int] = self._tokenizer.apply_chat_template(
                chat.messages, add_generation_prompt=True, return_dict=False, enable_thinking=False
            )
        except TemplateError as error:
            first, *others = chat.messages
            if first["role"] == "system" and others:
                joined = others[0] | {"content": f"{first['content']}\n\n{others[0]['content']}"}
                return self._encode(replace(chat, messages=[joined, *others[1:]]))
            raise InvalidInputError(
                f"{self.provenance['id']}: its chat template refuses the meta-prompt ({error}); "
                "write messages that it takes in spec.llm.templates"
            ) from error
        return tokens


def _sample(scores: Tensor, temperatures: Tensor, generators: list[torch.Generator]) -> Tensor:
    """Draw [rows, 1] tokens by the Gumbel-max trick, each from its own row's generator."""
    logits, tokens = (part.cpu() for part in scores.float().topk(CANDIDATE_TOKENS))
    odds = ((logits - logits[:, :1]) / temperatures).exp()
    odds[odds < MIN_RELATIVE_PROBABILITY] = 0
    waits = [torch.empty(CANDIDATE_TOKENS).exponential_(generator=each) for each in generators]
    return tokens.gather(1, (odds / torch.stack(waits)).argmax(1, keepdim=True))


@torch.inference_mode()
def generate(model: Any, stops: list[int], rows: Sequence[Row]) -> list[list[int]]:
    """Return each row's new tokens, without the one that stopped it."""
    chats, prompts = zip(*rows, strict=True)
    length, stop = max(map(len, prompts)), stops[0]
    generators = [torch.Generator().manual_seed(chat.seed) for chat in chats]
    temperatures = torch.tensor([[chat.temperature] for chat in chats])
    ends = torch.tensor([length + chat.max_tokens for chat in chats])

    def choose(input_ids: Tensor, scores: Tensor) -> Tensor:
        chosen = _sample(scores, temperatures, generators)
        chosen[ends <= input_ids.shape[1]] = stop
        return torch.zeros_like(scores).scatter(1, chosen.to(scores.device), 1.0)

    padded = [[stop] * (length - len(each)) + each for each in prompts]
    mask = [[0] * (length - len(each)) + [1] * len(each) for each in prompts]
    # A checkpoint's own settings, such as beams or a ban on repeats, would change the replies.
    own, model.generation_config = model.generation_config, GenerationConfig()
    try:
        output = model.generate(
            input_ids=torch.tensor(padded, device=model.device),
            attention_mask=torch.tensor(mask, device=model.device),
            logits_processor=[choose],
            max_new_tokens=max(chat.max_tokens for chat in chats),
            eos_token_id=stops,
            pad_token_id=stop,
        )
    finally:
        model.generation_config = own
    return [[token for token in row if token not in stops] for row in output[:, length:].tolist()]
