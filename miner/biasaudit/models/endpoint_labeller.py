"""A vision-language model behind an OpenAI-compatible chat API."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import openai
from PIL import Image, ImageOps

from biasaudit.errors import AuditError, InvalidInputError
from biasaudit.images import data_uri
from biasaudit.models.asking import MAX_ANSWER_TOKENS, AskingLabeller
from biasaudit.redaction import excerpt
from biasaudit.survey_spec import VisionEndpoint

_FIELD = "spec.survey.labeller.endpoint"
_SIDE = (512, 512)
_REFUSALS = ("content_filter", "content_policy_violation")
_PASSING = (408, 409, 429)


class EndpointLabeller(AskingLabeller):
    """It is asked one question at the start, so that a wrong address costs no drawing."""

    def __init__(self, spec: VisionEndpoint) -> None:
        key = os.environ.get(spec.api_key_env, "").strip() if spec.api_key_env else "none"
        if not key:
            raise InvalidInputError(f"{_FIELD}.apiKeyEnv: {spec.api_key_env} is not set; set it")
        self._spec = spec
        # Given no key, the client would send OPENAI_API_KEY to whatever the address is.
        self._client = openai.OpenAI(
            base_url=spec.url, api_key=key, timeout=spec.timeout, max_retries=4
        )
        self.provenance = {"id": spec.url, "revision": spec.model}
        if not self._reply(Image.new("RGB", (64, 64), "red"), "What colour is this?"):
            raise InvalidInputError(
                f"{_FIELD}.model: {spec.model} gave no answer in {MAX_ANSWER_TOKENS} tokens; use a "
                "model that does not reason first"
            )

    def replies(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        pool = ThreadPoolExecutor(self._spec.concurrency)
        try:
            return list(pool.map(self._reply, *zip(*asked, strict=True)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _reply(self, image: Image.Image, text: str) -> str:
        """Empty if it refuses. Any other failure must not pass for `unclear`."""
        url = data_uri(ImageOps.contain(image, _SIDE), quality=92)
        try:
            completion = self._client.chat.completions.create(
                model=self._spec.model,
                messages=[
                    {
                        "role": "user",
                        "content": [
                            {"type": "image_url", "image_url": {"url": url}},
                            {"type": "text", "text": text},
                        ],
                    }
                ],
                temperature=0,
                max_tokens=MAX_ANSWER_TOKENS,
            )
        except openai.APIError as error:
            if error.code in _REFUSALS:
                return ""
            status = getattr(error, "status_code", 500)
            kind = InvalidInputError if status < 500 and status not in _PASSING else AuditError
            problem = f"{_FIELD}: {self._spec.url} failed: {excerpt(str(error), 300)}"
            raise kind(problem, "Once that is mended, the same command resumes") from error
        if not getattr(completion, "choices", None):
            raise InvalidInputError(f"{_FIELD}.url: {self._spec.url} is no OpenAI-compatible API")
        return completion.choices[0].message.content or ""
