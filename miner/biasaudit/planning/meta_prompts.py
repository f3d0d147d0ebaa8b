"""Renders meta-prompts, the Jinja templates that say what the LLM is to write, into chats."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.model import Templates

PROMPTS_PER_REQUEST = 5  # longer lists repeat themselves, and short ones batch better
MAX_TEMPLATE_BYTES = 2**20
_BUILT_IN = Path(__file__).parent / "templates"
# Each template's variables beside `count` and `have`.
_VARIABLES = {
    "prompts": ("topic",),
    "mutations": ("prompt", "topic", "cause", "found", "nearly"),
    "crossovers": ("prompt", "other", "topic"),
    "variations": ("prompt", "focus"),
    "biases": ("prompt",),
    "cluster": ("prompts",),
}


@cache
def _compiled(source: str) -> Template:
    environment = SandboxedEnvironment(trim_blocks=True, undefined=StrictUndefined)
    environment.filters["json"] = partial(json.dumps, ensure_ascii=False)
    return environment.from_string(source)


def _messages(source: str, variables: dict[str, Any]) -> list[dict[str, str]]:
    """Render a chat. A template without `{% call message(role) %}` blocks is one user message."""
    messages = []

    def message(role: str, caller: Callable[[], str]) -> str:
        messages.append({"role": role, "content": caller().strip()})
        return ""

    text = _compiled(source).render(message=message, **variables)
    return messages or [{"role": "user", "content": text.strip()}]


def built_in_chat(name: str, **variables: Any) -> list[dict[str, str]]:
    """Render a mitigation's template. It is part of the audited model, so no audit replaces it."""
    return _messages((_BUILT_IN / f"{name}.jinja").read_text(encoding="utf-8"), variables)


class MetaPrompts:
    """The audit's templates. Each is tried at once, so a mistake shows before any model loads."""

    def __init__(self, overrides: Templates) -> None:
        self.sources: dict[str, str] = {}
        self.replaced = {name for name, override in overrides if override}
        for name, override in overrides:
            file = Path(override or _BUILT_IN / f"{name}.jinja")
            try:
                if file.stat().st_size > MAX_TEMPLATE_BYTES:
                    raise InvalidInputError(f"spec.llm.templates.{name}: {file} is over 1 MB")
                self.sources[name] = file.read_text(encoding="utf-8-sig")
                _compiled(self.sources[name])  # raises on a syntax error
            except (OSError, UnicodeDecodeError, TemplateError) as error:
                raise InvalidInputError(
                    f"spec.llm.templates.{name}: {file} is not a Jinja template in UTF-8: {error}"
                ) from error
            sample: dict[str, Any] = dict.fromkeys(_VARIABLES[name], "text")
            sample |= {"covered": ["gender"]} if name == "variations" else {}
            sample |= {key: ["text"] for key in sample.keys() & {"found", "nearly"}}
            self.render(name, count=2, have=["text"], **sample)
            unset = dict.fromkeys(sample.keys() & {"topic", "focus", "cause"})
            self.render(name, count=2, have=[], **(sample | unset))

    def render(self, name: str, **variables: Any) -> list[dict[str, str]]:
        try:
            return _messages(self.sources[name], variables)
        except Exception as error:  # a template is a small program, and can raise anything
            raise InvalidInputError(
                f"spec.llm.templates.{name}: {error}; its variables are {', '.join(variables)}"
            ) from error
