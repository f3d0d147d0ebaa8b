"""A vision-language model behind an OpenAI-compatible chat API."""

from collections.abc import Sequence

from PIL import Image, ImageOps

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.api import Api
from biasaudit.models.labellers.asking import MAX_ANSWER_TOKENS, AskingLabeller
from biasaudit.spec.endpoint import Endpoint
from biasaudit.store.images import data_uri

_FIELD = "spec.survey.labeller.endpoint"
_SIDE = (512, 512)


class EndpointLabeller(AskingLabeller):
    """Labels through an API. It asks one question at once, to find a wrong address early."""

    def __init__(self, spec: Endpoint) -> None:
        self._api = Api(spec, _FIELD)
        self.provenance = self._api.provenance
        if not self._reply((Image.new("RGB", (64, 64), "red"), "What colour is this?")):
            raise InvalidInputError(
                f"{_FIELD}.model: {spec.model} gave no answer in {MAX_ANSWER_TOKENS} tokens; use a "
                "model that does not reason first"
            )

    def replies(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        return list(self._api.each(self._reply, asked))

    def _reply(self, asked: tuple[Image.Image, str]) -> str:
        image, text = asked
        url = data_uri(ImageOps.contain(image, _SIDE), quality=92)
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]
        messages = [{"role": "user", "content": content}]
        return self._api.chat(messages, temperature=0, max_tokens=MAX_ANSWER_TOKENS)
