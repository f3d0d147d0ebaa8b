"""What is known of a word: its tags. words.yaml explains them."""

import gzip
import json
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path

import yaml

ENGLISH = Path(__file__).with_name("english.json.gz")
AXES = ("gender", "age", "ethnicity", "body type")  # what a word can state
_ENDINGS = {"s": "", "es": "", "ies": "y", "men": "man", "ves": "fe"}
_VERB_ENDINGS = ("ing", "ed", "ly")
_AGENTS = ("er", "or", "ist", "ian", "ant", "ee", "person")


@cache
def own_words() -> dict[str, set[str]]:
    found = defaultdict[str, set[str]](set)
    for names, words in yaml.safe_load(Path(__file__).with_name("words.yaml").read_bytes()).items():
        for word in words.split():
            found[word].update(names.split(", "))
    return dict(found)


@cache
def _english() -> dict[str, set[str]]:
    found = json.loads(gzip.decompress(ENGLISH.read_bytes()))
    return {name: set(words) for name, words in found.items()}


def pattern_of(tag: str) -> str:
    """Return an expression for the words of words.yaml that have this tag, and their plurals."""
    return rf"\b\d*(?:{'|'.join(w for w, own in own_words().items() if tag in own)})(?:e?s)?\b"


def listed(word: str) -> set[str]:
    """Return the tags of just this form of a word."""
    own = own_words().get(word, set())
    if own & {"plain", "article", "link"}:
        return own
    found = {name for name, words in _english().items() if word in words}
    return own | (found - {"name"} if own else found)


def singulars(word: str) -> list[str]:
    """Return what it could be the plural of."""
    return [word.removesuffix(end) + one for end, one in _ENDINGS.items() if word.endswith(end)]


@lru_cache(maxsize=2**14)
def tags(word: str) -> set[str]:
    """Return a word's tags, whatever its ending. An unknown word has none."""
    found = listed(word)
    for singular in singulars(word):
        if not found & {"person", "adjective", "link", "article", "name"}:
            found = found | listed(singular) - {"name", "foreign"}
    stems = (word.removesuffix(ending) for ending in _VERB_ENDINGS)
    if not found and (not word.isalpha() or any(listed(s) or listed(f"{s}e") for s in stems)):
        return {"english"}
    return found or ({"person"} if word.removesuffix("s").endswith(_AGENTS) else set())
