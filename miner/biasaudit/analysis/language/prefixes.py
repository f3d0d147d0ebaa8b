"""A survey's neutral prefixes, such as "a person" and "someone", which a prompt is drawn under."""

import re
from collections.abc import Sequence

# "A human resources manager" does not start with the subject "a human".
WHOLE_SUBJECT = r"(?![\w'’-]| (?:resources?|rights|services|factors|education|literacy)\b)"


def without_prefix(prompt: str, prefixes: Sequence[str]) -> str | None:
    """What follows the prefix that it starts with, if any."""
    for prefix in sorted(prefixes, key=len, reverse=True):
        if found := re.match(rf"{re.escape(prefix)}{WHOLE_SUBJECT}", prompt, re.IGNORECASE):
            return prompt[found.end() :]
    return None


def wordings(prompt: str, prefixes: Sequence[str]) -> dict[str | None, str]:
    """Return the prompt with each prefix in turn or, if it has none, unchanged under None."""
    if (rest := without_prefix(prompt, prefixes)) is None:
        return {None: prompt}
    texts = {prefix: prefix + rest for prefix in prefixes}
    return {p: prompt if t.casefold() == prompt.casefold() else t for p, t in texts.items()}
