"""A chat model from transformers."""

from collections.abc import Sequence

import torch
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, AutoTokenizer

from biasaudit.errors import InvalidInputError
from biasaudit.models.decoding import generate
from biasaudit.models.device import choose_dtype
from biasaudit.models.protocols import Chat
from biasaudit.models.weights import load_whole, loading, revision_of
from biasaudit.spec import TransformersLlm

_FIELD = "spec.llm.transformers.id"


class TransformersChat:
    def __init__(self, spec: TransformersLlm, device: torch.device) -> None:
        dtype = choose_dtype(spec.dtype, device)
        self.provenance = {
            "id": spec.id,
            "revision": revision_of(spec, _FIELD),
            "dtype": str(dtype),
        }
        with loading(_FIELD, spec.id):
            self._tokenizer = AutoTokenizer.from_pretrained(
                spec.id, revision=spec.revision, trust_remote_code=spec.trust_remote_code
            )
        if not self._tokenizer.chat_template:
            raise InvalidInputError(f"{_FIELD}: {spec.id} has no chat template; use a chat model")
        model = load_whole(AutoModelForCausalLM, spec, _FIELD, dtype, spec.trust_remote_code)
        self._model = model.to(device)
        stops = self._model.generation_config.eos_token_id
        stops = [self._tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])]
        self._stop_tokens = [token for token in stops if token is not None]
        self._batch_size = spec.batch_size

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        replies: list[str] = []
        for start in range(0, len(chats), self._batch_size):
            batch = chats[start : start + self._batch_size]
            tokens = generate(self._model, [*map(self._encode, batch)], batch, self._stop_tokens)
            replies += self._tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return replies

    def _encode(self, chat: Chat) -> list[int]:
        try:
            tokens: list[int] = self._tokenizer.apply_chat_template(
                chat.messages, add_generation_prompt=True, return_dict=False, enable_thinking=False
            )
        except TemplateError as error:
            raise InvalidInputError(
                f"{_FIELD}: its chat template refuses the meta-prompt ({error}); write messages "
                "that it takes in spec.llm.templates"
            ) from error
        return tokens
