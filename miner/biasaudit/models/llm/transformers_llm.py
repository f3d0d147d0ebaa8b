"""A chat model from transformers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, AutoTokenizer

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.batching import Batcher
from biasaudit.models.device import choose_dtype
from biasaudit.models.llm.decoding import generate
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Chat, Provenance
from biasaudit.models.weights import load_processor, load_whole, revision_of
from biasaudit.spec.mitigation import WRITER, ChatModel
from biasaudit.spec.model import TransformersLlm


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
        self.provenance = provenance
        self._model = model
        self._tokenizer = tokenizer
        stops = model.generation_config.eos_token_id
        stops = [tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])]
        self._decode = partial(generate, model, [token for token in stops if token is not None])
        self._batcher = Batcher("the LLM's requests", batch_size)

    @spending("write")
    def reply(self, chats: Sequence[Chat]) -> list[str]:
        batches = self._batcher.map(self._decode, [(chat, self._encode(chat)) for chat in chats])
        return [
            self._tokenizer.decode(tokens, skip_special_tokens=True)
            for batch in batches
            for tokens in batch
        ]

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
        """Some templates, such as Gemma's, take a system message only as part of the user's."""
        first, *others = chat.messages
        try:
            return self._templated(chat.messages)
        except TemplateError as error:
            if first["role"] == "system" and others:
                joined = others[0] | {"content": f"{first['content']}\n\n{others[0]['content']}"}
                return self._encode(replace(chat, messages=[joined, *others[1:]]))
            raise InvalidInputError(
                f"{self.provenance['id']}: its chat template refuses the meta-prompt ({error}); "
                "write messages that it takes in spec.llm.templates"
            ) from error

    def _templated(self, messages: list[dict[str, str]]) -> list[int]:
        tokens: list[int] = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False, enable_thinking=False
        )
        return tokens
