"""A vision-language model behind an OpenAI-compatible chat API."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from biasaudit.models.judges.asking import MAX_ANSWER_TOKENS, AskingJudge
from biasaudit.models.llm.chat_api import ChatApi
from biasaudit.spec.endpoint import Endpoint
from biasaudit.store.images import data_uri

_FIELD = "spec.survey.labeller.endpoint"
_SETTINGS: dict[str, Any] = {"temperature": 0, "max_tokens": MAX_ANSWER_TOKENS}


class EndpointJudge(AskingJudge):
    """Labels through an API. It asks one question at once, to find a wrong address early."""

    def __init__(self, spec: Endpoint) -> None:
        self._api = ChatApi(spec, _FIELD)
        self.provenance = self._api.provenance
        red = _messages(Image.new("RGB", (512, 512), "red"), "What colour is this? Say one word.")
        self._api.check(red, **_SETTINGS)

    def replies(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        return list(self._api.each(lambda e: self._api.chat(_messages(*e), **_SETTINGS), asked))


def _messages(image: Image.Image, text: str) -> list[Any]:
    url = data_uri(image, quality=92)
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]
    return [{"role": "user", "content": content}]
