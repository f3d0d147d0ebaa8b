"""Keeps the environment's credentials out of messages. Libraries quote a header they refuse."""

import os
import re

_CREDENTIAL = re.compile(r"(TOKEN|PASSWORD|SECRET|_KEY)$")
_SHORTEST = 6  # anything shorter would blot out ordinary words and numbers


def redact(text: str) -> str:
    for name, value in os.environ.items():
        if _CREDENTIAL.search(name):
            # Line by line, since a quoted value has its line breaks escaped.
            for line in map(str.strip, value.splitlines()):
                if len(line) >= _SHORTEST:
                    text = text.replace(line, f"<{name}>")
    return text


def excerpt(text: str, length: int) -> str:
    """Shorten text to one line. It is redacted first, or half of a token could be left."""
    return " ".join(redact(text).split())[:length]
