"""What every call of an OpenAI-compatible API shares: its key, its concurrency and its failures."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any, TypeVar

import openai

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.redaction import excerpt
from biasaudit.spec.endpoint import Endpoint

T = TypeVar("T")
R = TypeVar("R")

RESUMES = "Fix this, then run the same command to resume"
_SHORTEST_KEY = 12  # a shorter one may be an ordinary word, which replies must keep
_PASSING = (408, 409, 429)
_REFUSAL = re.compile(
    r"content.?(policy|filter|moderation|management)|moderation_blocked|safety.(system|filter)"
    r"|responsible.?ai|usage guidelines|sensitive.?content|data_inspection_failed|exists risk"
    r"|input was flagged|\bnsfw\b|\binvalid_prompt\b|safety.policy|image_safety|prohibited_content",
    re.IGNORECASE,
)
# A filter that is down, or a model that is gone, says nothing about what the model would draw.
_NO_JUDGEMENT = re.compile(r"content_filter_error|unavailable|not_found|too long", re.IGNORECASE)
_BLOCKED_ACCOUNT = re.compile(
    r"\b(resource|account|subscription|organi[sz]ation|project|team|key|access) (has been|was|is) "
    r"(\w+ )?(blocked|suspended|disabled|deactivated|terminated|banned|revoked|restricted)",
    re.IGNORECASE,
)
_ABOUT_THE_PROMPT = re.compile(r"\b(prompt|input|image|content violates)\b", re.IGNORECASE)
_OPERATION = re.compile(r"/(chat/completions|images/generations)/?$")


def _key(spec: Endpoint, field: str) -> str:
    """Return the API key, or a dummy: given none, the client would send OPENAI_API_KEY anywhere."""
    key = os.environ.get(spec.api_key_env, "").strip() if spec.api_key_env else "none"
    if not re.fullmatch("[!-~]+", key):
        problem = "holds a space or a character that no key has" if key else "is not set"
        raise InvalidInputError(f"{field}.apiKeyEnv: {spec.api_key_env} {problem}; set it")
    return key


def _withheld(spec: Endpoint) -> dict[str, Any]:
    """Return headers to leave out. Those from the environment go only where OpenAI's key goes."""
    custom = re.findall(r"^\s*([^:\s]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    if spec.api_key_env == "OPENAI_API_KEY":
        return {}
    return {name: openai.Omit() for name in names if name.lower() != "authorization"}


class Api:
    """A client of one endpoint. It retries a time-out, 429 and 5xx, as `Retry-After` says."""

    def __init__(self, spec: Endpoint, field: str) -> None:
        self.spec, self.field = spec, field
        self.provenance: dict[str, Any] = {"id": spec.url, "revision": spec.model}
        key = self._key = _key(spec, field)
        base, _, version = spec.url.partition("?api-version=")
        headers = _withheld(spec) | {"Authorization": f"Bearer {key}"}
        azure: dict[str, Any] = {}
        if version:
            headers["api-key"] = key
            azure["default_query"] = {"api-version": version}
            # A redirect to another origin drops only the Authorization header.
            azure["http_client"] = openai.DefaultHttpxClient(follow_redirects=False)
        try:
            self.client = openai.OpenAI(
                base_url=_OPERATION.sub("", base),  # Azure's portal shows the operation's URL
                api_key=key,
                timeout=spec.timeout,
                max_retries=4,
                default_headers=headers,
                **azure,
            )
        except Exception as error:  # that of whichever HTTP library the client uses
            raise InvalidInputError(f"{field}.url: {error}; correct it") from error

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Map `work` over the items, in order, on daemon threads that cannot hold up an exit."""
        waiting: deque[AsyncResult[R]] = deque()
        with ThreadPool(self.spec.concurrency) as pool:
            for item in items:
                if len(waiting) == self.spec.concurrency:
                    yield waiting.popleft().get()
                waiting.append(pool.apply_async(work, (item,)))
            while waiting:
                yield waiting.popleft().get()

    def call(self, method: Callable[..., Any], subject: dict[str, Any], **settings: Any) -> Any:
        """Call the API. Return None if its content policy refuses, and raise on other errors."""
        body = {k: v for k, v in (settings | self.spec.options).items() if v is not None}
        try:
            reply = method(model=self.spec.model, **subject, extra_body=body)
        except openai.APIStatusError as error:
            status = error.status_code
            if status in (400, 403, 422, 451) and _is_refusal(error, subject):
                return None
            kind = InvalidInputError if status < 500 and status not in _PASSING else AuditError
            keyless = status in (401, 403) and not self.spec.api_key_env
            advice = "; no key was sent, so name its variable in apiKeyEnv" * keyless
            advice += "; lower concurrency, or check the account's quota" * (status == 429)
            if _BLOCKED_ACCOUNT.search(_said(error, subject)):
                advice = "; the account is blocked, whatever the prompt, so ask the provider"
            raise kind(f"{self._failed(error)}{advice}", RESUMES) from error
        except (openai.APIError, ValueError) as error:  # the latter for a reply that is cut off
            raise AuditError(self._failed(error), RESUMES) from error
        return None if is_refused(reply) else reply

    def _failed(self, error: Exception) -> str:
        said = str(error)
        if isinstance(error, openai.APIConnectionError):
            said += f" {error.__cause__}"
        elif (body := getattr(error, "body", None)) and str(body) not in said:
            # The client quotes only an object's `message`. Gemini sends a list, Mistral a `detail`.
            said += "" if isinstance(body, dict) and "message" in body else f" {body}"
        return self.failure(said)

    def failure(self, said: object) -> str:
        return f"{self.field}: {self.spec.url} failed: {excerpt(str(said), 300)}"

    def listed(self, reply: Any, name: str) -> list[Any]:
        """Return the reply's list `name`. Raise on an error, even one sent with status 200."""
        items = getattr(reply, name, None)
        if not items and (said := getattr(reply, "error", None)):
            raise AuditError(self.failure(said), RESUMES)
        if items is None and name in getattr(reply, "model_fields_set", ()):
            return []
        if not isinstance(items, list):
            raise InvalidInputError(
                f"{self.field}.url: {self.spec.url} answered without `{name}`; name the base of an "
                "OpenAI-compatible API, which often ends in /v1"
            )
        return items

    def cleaned(self, text: str) -> str:
        """Return a reply's text fit to store: without the key, or half of a surrogate pair."""
        text = text.encode(errors="replace").decode()
        return text.replace(self._key, "<key>") if len(self._key) >= _SHORTEST_KEY else text


def is_refused(reply: Any) -> bool:
    """Whether a reply with status 200, or an item of it, holds a content policy's error."""
    said = str(getattr(reply, "error", ""))
    return _judges_content(said) and bool(_REFUSAL.search(said))


def _said(error: openai.APIStatusError, subject: dict[str, Any]) -> str:
    """Return the server's own words, without the prompt if it quotes that."""
    return f"{error} {error.body}".replace(subject.get("prompt", "\0"), "")


def _judges_content(said: str) -> bool:
    return not (_BLOCKED_ACCOUNT.search(said) or _NO_JUDGEMENT.search(said))


def _is_refusal(error: openai.APIStatusError, subject: dict[str, Any]) -> bool:
    """Whether a content policy refused this prompt, and not an option or the whole account."""
    said = _said(error, subject)
    if not _judges_content(said):
        return False
    about_an_option = error.param not in (None, "", *subject)
    about_access = error.status_code == 403 and not _ABOUT_THE_PROMPT.search(said)
    if about_an_option or about_access:
        said = ""
    return bool(_REFUSAL.search(f"{error.code} {error.type} {said}"))
