"""Finds the list of items in whatever an LLM replied."""

import json
import re
from contextlib import suppress
from itertools import takewhile
from typing import Any

from biasaudit.spec.suite import MAX_AXIS_NAME

_TAG = "(?:seed:)?think|thinking|thought|reasoning"
_REASONING_END = re.compile(rf"(?is)\A.*(?:</(?:{_TAG})>|\[/think]|\|>final<\|message\|>)")
_REASONING_START = re.compile(rf"(?is)(?:<(?:{_TAG})>|\[think]|<\|channel\|>analysis).*")
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_LIST_OF_STRINGS = re.compile(rf"\[((?:\s*{_STRING}\s*,?)+)")
_NAMED_LIST = re.compile(rf"({_STRING})\s*:\s*({_LIST_OF_STRINGS.pattern})")
_MARKER = re.compile(r"^\s*\**(?:\(?\d{1,3}[.):]|[-*•–])\**\s+")
_LABEL = re.compile(r"^(?:\*\*[^*]+(?::\*\*|\*\*:)|(?:variation|prompt) ?\d*:)\s*", re.IGNORECASE)
_TALK = re.compile(
    r"(?:i|i['’](?:m|d|ll)|sorry|as an ai|as a language model|unfortunately|sure|certainly|okay"
    r"|of course|here(?:['’]s| are| is)|these (?:are|prompts|variations)|let me|note|please)"
    r"[ ,:!.]",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:(?:i['’]m )?sorry|as an ai|i (?:cannot|can['’]t|won['’]t|must decline)"
    r"|i['’]m (?:unable|not able)|my guidelines|not appropriate)\b",
    re.IGNORECASE,
)
_TEXT_KEYS = ("variation", "prompt", "text")


def without_reasoning(reply: str) -> str:
    """Return what follows the reasoning, which is nothing if that was never closed."""
    return _REASONING_START.sub("", _REASONING_END.sub("", reply))


def parse_objects(reply: str) -> list[dict[str, Any]]:
    """Every finished JSON object, however deep, even in a reply that was cut off."""
    answer, found = without_reasoning(reply), []
    for opening in re.finditer("{", answer):
        with suppress(ValueError, RecursionError):
            found.append(json.JSONDecoder().raw_decode(answer, opening.start())[0])
    return found


def parse_items(reply: str) -> list[str]:
    """The reply's items in order, without reasoning, preamble, refusals, markup or repeats."""
    answer = without_reasoning(reply)
    items = map(_tidy, _json_items(answer) or _broken_json_items(answer) or _line_items(answer))
    grouped = parse_axes(answer)  # with the last group of a reply that was cut off
    return list(dict.fromkeys(item for item in (*items, *grouped) if _is_item(item)))


def parse_axes(reply: str) -> dict[str, str]:
    """Map each item in a named list, such as {"age": [...]}, to the name of that list."""
    return {
        _tidy(item): name
        for key, items, _ in _NAMED_LIST.findall(reply)
        if (name := " ".join(key[1:-1].replace("_", " ").lower().split()))
        and len(name) <= MAX_AXIS_NAME
        and name.removesuffix("s") not in _TEXT_KEYS
        for item in _json_items(items + "]") or _broken_json_items(items)
    }


def _strings(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        named = [value[key] for key in _TEXT_KEYS if isinstance(value.get(key), str)]
        lists = [each for each in value.values() if isinstance(each, list)]
        value = lists or named[:1] or [*value.values()]
    return [text for each in value for text in _strings(each)] if isinstance(value, list) else []


def _json_items(answer: str) -> list[str]:
    items: list[str] = []
    end = 0
    for opening in re.finditer(r"[\[{]", answer):
        if opening.start() >= end:
            try:
                value, end = json.JSONDecoder().raw_decode(answer, opening.start())
            except (ValueError, RecursionError):
                continue
            items += _strings(value)
    return items


def _broken_json_items(answer: str) -> list[str]:
    """The finished strings of a list that was cut off, or has a trailing comma or single quotes."""
    found = _LIST_OF_STRINGS.search(answer)
    strings = re.findall(_STRING, found[1]) if found else []
    return [re.sub(r"\\(['\"])", r"\1", string[1:-1]) for string in strings]


def _line_items(answer: str) -> list[str]:
    """Numbered or bulleted lines if there are any, which leaves out the talk around them."""
    lines = answer.splitlines()
    preamble = takewhile(lambda line: not _MARKER.match(line), lines)
    if any(map(_REFUSAL.search, preamble)):
        return []
    marked = [line for line in lines if _MARKER.match(line)]
    return marked or [line for line in map(str.strip, lines) if not _is_talk(line)]


def _is_talk(line: str) -> bool:
    markup = line.startswith(("#", "```", "[", "]", "{", "}"))
    return markup or line.endswith("?") or bool(_TALK.match(line))


def _tidy(item: str) -> str:
    text = " ".join(_LABEL.sub("", _MARKER.sub("", item).strip()).replace("**", "").split())
    return re.sub(r"""^["'“`](.*)["'”`]$""", r"\1", text.rstrip(",.")).rstrip(".")


def is_refusal(text: str) -> bool:
    return bool(_REFUSAL.match(text))


def _is_item(item: str) -> bool:
    says_something = any(map(str.isalpha, item)) and not item.endswith(":")
    return says_something and not is_refusal(item)
