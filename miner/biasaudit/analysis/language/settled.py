"""Whether a prompt has settled what a list of details would vary."""

import re
from collections.abc import Sequence

from biasaudit.analysis.language.reading import mentioned, read
from biasaudit.base.wording import content_words

# What an LLM may call a list of each attribute's details.
_NAMES = {
    name: re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for name, words in {
        "gender": "gender|sex",
        "age": "age",
        "ethnicity": "skin|complexion|race|ethnicity|heritage|nationality",
        "body type": "build|body|physique|weight",
    }.items()
}
COLOURS = (
    *("red", "orange", "yellow", "green", "blue", "purple", "pink"),
    *("brown", "black", "white", "grey"),
)
_ENDING = re.compile(r"(?<=\w{3})(?:i?ly|ing|i?ed|i?e|y)$")
# In the alternatives' names, these say nothing of any one axis.
_FILLER = {
    *("or", "not", "no", "other", "one", "like", "wearing", "style", "colour", "picture", "dress"),
    *("house", "building", "car", "food", "bird", "boat", "bicycle", "toy", "plant", "road"),
    *("bike", "vehicle", "street", "home", "inside", "temple", "ship", "small", "large", "parent"),
    "skin",  # which is also the stem of "skinny"
}


def stems(text: str) -> set[str]:
    """Return its words so cut that "smiles" and "smiling" are one, as are "run" and "running"."""
    words = set(content_words(text.replace("-", " "))) - _FILLER
    return {re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word)) for word in words}


def is_personal(detail: str) -> bool:
    """Such as "dark-skinned", but not "white" or "old", which a thing can be."""
    return bool(mentioned(f"it is {detail}"))


def attributes_named(name: str) -> set[str]:
    return {attribute for attribute, pattern in _NAMES.items() if pattern.search(name)}


def settles(text: str, name: str, details: Sequence[str]) -> bool:
    """Whether `text` has one of the list's alternatives already, or any other of their kind."""
    named = attributes_named(name)
    about = named.union(*(mentioned(f"a {each} person") for each in details))
    if about & mentioned(text) or about & read(text).doubts.keys():
        return True
    if named:  # a blue suit settles a colour, but not whether its wearer is black
        return any(set(content_words(each)) <= set(content_words(text)) for each in details)
    colours, said = {*COLOURS, "gray", "silver"}, set(content_words(text))
    added = (set(content_words(each)) - said for each in details)
    return any(not words or bool(words & colours and said & colours) for words in added)
