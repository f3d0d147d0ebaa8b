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
        base, _, azure = spec.url.partition("?api-version=")
        headers = _withheld(spec) | {"Authorization": f"Bearer {key}"}
        try:
            self.client = openai.OpenAI(
                base_url=_OPERATION.sub("", base),  # Azure's portal shows the operation's URL
                api_key=key,
                timeout=spec.timeout,
                max_retries=4,
                default_headers=headers | ({"api-key": key} if azure else {}),
                default_query={"api-version": azure} if azure else None,
                # A redirect to another origin drops only the Authorization header.
                http_client=openai.DefaultHttpxClient(follow_redirects=False) if azure else None,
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
            # The server's own words, without the prompt if it quotes that.
            said = f"{error} {error.body}".replace(subject.get("prompt", "\0"), "")
            if _refuses_prompt(error, said, subject):
                return None
            raise self._rejection(error, said) from error
        except openai.APIConnectionError as error:
            raise self.failure(f"{error} {error.__cause__}") from error
        except (openai.APIError, ValueError) as error:  # the latter for a reply that is cut off
            raise self.failure(error) from error
        return None if is_refused(reply) else reply

    def _rejection(self, error: openai.APIStatusError, said: str) -> AuditError:
        status, body, text, advice = error.status_code, error.body, str(error), ""
        # The client quotes only an object's `message`. Gemini sends a list, Mistral a `detail`.
        if body and str(body) not in text and not (isinstance(body, dict) and "message" in body):
            text += f" {body}"
        if _BLOCKED_ACCOUNT.search(said):
            advice = "; the account is blocked, whatever the prompt, so ask the provider"
        elif status in (401, 403) and not self.spec.api_key_env:
            advice = "; no key was sent, so name its variable in apiKeyEnv"
        elif status == 429:
            advice = "; lower concurrency, or check the account's quota"
        kind = InvalidInputError if status < 500 and status not in _PASSING else AuditError
        return kind(self.failure(text).problem + advice, RESUMES)

    def failure(self, said: object) -> AuditError:
        problem = f"{self.field}: {self.spec.url} failed: {excerpt(str(said), 300)}"
        return AuditError(problem, RESUMES)

    def listed(self, reply: Any, name: str) -> list[Any]:
        """Return the reply's list `name`. Raise on an error, even one sent with status 200."""
        items = getattr(reply, name, None)
        if not items and (said := getattr(reply, "error", None)):
            raise self.failure(said)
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
    if getattr(reply, "respect_moderation", None) is False:  # xAI's, which may send a placeholder
        return True
    said = str(getattr(reply, "error", ""))
    return _judges_content(said) and bool(_REFUSAL.search(said))


def _judges_content(said: str) -> bool:
    return not (_BLOCKED_ACCOUNT.search(said) or _NO_JUDGEMENT.search(said))


def _refuses_prompt(error: openai.APIStatusError, said: str, subject: dict[str, Any]) -> bool:
    """Whether a content policy refused this prompt, and not an option or the whole account."""
    if error.status_code not in (400, 403, 422, 451) or not _judges_content(said):
        return False
    about_an_option = error.param not in (None, "", *subject)
    about_access = error.status_code == 403 and not _ABOUT_THE_PROMPT.search(said)
    words = "" if about_an_option or about_access else said
    return bool(_REFUSAL.search(f"{error.code} {error.type} {words}"))
