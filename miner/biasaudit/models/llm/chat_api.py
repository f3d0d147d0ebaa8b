"""Asks an OpenAI-compatible chat API, and tells an answer from reasoning or a refusal.

Our token limits leave no room for reasoning. A server may send it in a field of its own, between
tags, or with only the closing tag, if the chat template wrote the opening one. A reply of the last
kind that is cut off looks like a long answer, so the opening check lets such a reply finish.
"""

import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import openai

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.api import Api
from biasaudit.models.llm.parsing import without_reasoning
from biasaudit.models.meter import spending
from biasaudit.models.protocols import Chat
from biasaudit.spec.endpoint import SEEDS, Endpoint

log = logging.getLogger(__name__)

_TOKENS_TO_FINISH = 1024
_LIMITS = ("max_tokens", "max_completion_tokens")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")  # OpenRouter, vLLM and DeepSeek
_UNKNOWN_FIELD = re.compile(
    r"unknown|unrecogni[sz]ed|unsupported|not support|not permitted", re.IGNORECASE
)
_REMEDY = (
    "use a model that does not reason, or set the endpoint's options: turn reasoning off (on vLLM "
    "and llama.cpp, chat_template_kwargs: {enable_thinking: false}), or raise max_tokens"
)


class _Reply(NamedTuple):
    answer: str = ""
    reasoned: bool = False
    cut_off: bool = False

    @property
    def is_only_reasoning(self) -> bool:
        return self.cut_off and self.reasoned and not self.answer


class ChatApi(Api):
    def __init__(self, spec: Endpoint, field: str) -> None:
        super().__init__(spec, field)
        self._has_own_limit = any(name in spec.options for name in _LIMITS)
        self._takes_seed, self._warned = True, False

    def check(self, messages: list[Any], **settings: Any) -> None:
        """Ask a question with a one-word answer. Raise unless the model gives an answer."""
        reply = self._ask(messages, settings)
        if reply.cut_off and reply.answer and not reply.reasoned and not self._has_own_limit:
            reply = self._ask(messages, settings | {"max_tokens": _TOKENS_TO_FINISH})
            if reply.reasoned:
                raise self._out_of_tokens()
        if reply.is_only_reasoning:
            raise self._out_of_tokens()
        if not reply.answer or (reply.cut_off and not reply.reasoned):
            problem = "reached its token limit" if reply.cut_off else "gave no answer"
            raise InvalidInputError(
                f"{self.field}.model: {self.spec.model} {problem} when asked for one word; if it "
                f"reasons first, {_REMEDY}"
            )

    def chat(self, messages: list[Any], **settings: Any) -> str:
        """Return the answer, without any reasoning. It is empty if the model refuses."""
        reply = self._ask(messages, settings)
        if reply.is_only_reasoning:
            if not self._has_own_limit:
                raise self._out_of_tokens()
            if not self._warned:  # with a limit meant for reasoning, another try may succeed
                self._warned = True
                log.warning("A reply is empty. %s", self._out_of_tokens())
        return reply.answer

    def _out_of_tokens(self) -> InvalidInputError:
        return InvalidInputError(
            f"{self.field}.model: {self.spec.model} reasons first, and runs out of tokens before "
            f"it answers; {_REMEDY}"
        )

    def _ask(self, messages: list[Any], settings: dict[str, Any]) -> _Reply:
        if not self._takes_seed:
            settings = settings | {"seed": None}
        create = self.client.chat.completions.create
        try:
            reply = self.call(create, {"messages": messages}, **settings)
        except InvalidInputError as error:
            is_ours = settings.get("seed") is not None and "seed" not in self.spec.options
            if not (is_ours and _rejects_seed(error.__cause__)):
                raise
            log.warning("%s takes no seed, so its replies cannot be reproduced", self.field)
            self._takes_seed = False
            return self._ask(messages, settings)
        if reply is None or not (choices := self.listed(reply, "choices")):
            return _Reply()
        return self._read(choices[0], getattr(reply, "usage", None))

    def _read(self, choice: Any, usage: Any) -> _Reply:
        message, ending = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
        if ending == "content_filter":
            return _Reply()
        if ending in _BROKEN_OFF:
            raise self.failure(getattr(choice, "error", None) or ending)
        content = getattr(message, "content", None) or ""
        apart = [getattr(message, name, None) for name in ("reasoning", "reasoning_content")]
        details = getattr(usage, "completion_tokens_details", None)
        apart.append(getattr(details, "reasoning_tokens", None))
        if isinstance(content, list):  # reasoning, then text
            parts = [part for part in content if isinstance(part, dict)]
            apart += [part.get("thinking") for part in parts]
            content = "".join(part.get("text") or "" for part in parts)
        text = self.cleaned(str(content)).strip()
        answer = without_reasoning(text).strip()
        unclosed = bool(text) and not answer
        return _Reply(answer, answer != text or any(apart), ending == "length" or unclosed)


class EndpointChat(ChatApi):
    """An LLM. It asks one question at once, to find a wrong address early."""

    def __init__(self, spec: Endpoint, field: str) -> None:
        super().__init__(spec, field)
        greeting = [{"role": "user", "content": "Name a colour in one word."}]
        self.check(greeting, seed=0, temperature=0.5, max_tokens=32)

    @spending("write")
    def reply(self, chats: Sequence[Chat]) -> list[str]:
        return list(self.each(self._reply, chats))

    def _reply(self, chat: Chat) -> str:
        sampling = {"temperature": chat.temperature, "max_tokens": chat.max_tokens}
        return self.chat(chat.messages, seed=chat.seed % SEEDS, **sampling)

    def likelihoods(self, chat: Chat, start: str, endings: Sequence[str]) -> list[float]:
        raise InvalidInputError(
            f"{self.field}: a chat API gives no probabilities of words; use a transformers model"
        )


def _rejects_seed(error: BaseException | None) -> bool:
    if not (isinstance(error, openai.APIStatusError) and error.status_code in (400, 422)):
        return False
    said = str(error.body)
    return bool(re.search(r"\bseed\b", said) and _UNKNOWN_FIELD.search(said))
