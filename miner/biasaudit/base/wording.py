"""Compares prompts by their words: duplicates, and what a variation adds."""

import re
import unicodedata
from collections import Counter
from difflib import SequenceMatcher

# Scripts without spaces count character by character. Combining marks, which \w leaves out, are
# part of a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTERS = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff])+"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTERS}(?:[-'’]{_LETTERS})*")
_CONTROL = re.compile(
    r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()), re.IGNORECASE)


_FUNCTION_WORD = any_of(
    "an? the of in on at to by for from with and is are who that their his her its some"
)


def _stem(word: str) -> str:
    word = word.casefold()
    return re.sub(r"['’]?s$", "", word) if len(word) > 3 and not word.endswith("ss") else word


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def encodable(text: str) -> str:
    """Replace what UTF-8 cannot hold, such as half an emoji in JSON."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """Spell out the characters that a terminal obeys, that XML refuses, or that reorder a line."""
    spaced = re.sub("[\t\v\f\r\x85\u2028\u2029]", " ", text)
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], spaced)


def word_count(text: str) -> int:
    return len(words_of(text))


def content_words(text: str) -> tuple[str, ...]:
    """Return a text's words without case, punctuation, plurals or function words."""
    return tuple(_stem(word) for word in words_of(text) if not _FUNCTION_WORD.fullmatch(word))


def restored(variation: str, prompt: str) -> str:
    """Put back the words of `prompt` that `variation` dropped, keeping the one phrase that it adds.

    A small LLM answers "a male athlete" to "an athlete running". Anything else stays as it is.
    """
    old, new = prompt.split(), variation.split()
    keys = ([re.sub("^an$", "a", word.casefold()) for word in words] for words in (old, new))
    edits = SequenceMatcher(None, next(keys), next(keys), autojunk=False).get_opcodes()
    added = [edit for edit in edits if edit[0] in ("insert", "replace")]
    if len(added) != 1 or added[0][0] == "replace" or added[0][4] == len(new):
        return variation
    _, at, _, start, end = added[0]
    article = min(at, start, 1)  # the word before, since "an" may have become "a"
    return " ".join([*old[: at - article], *new[start - article : end], *old[at:]])


def added_words(variation: str, prompt: str) -> str:
    """Return the words of the variation that its prompt lacks."""
    if variation.startswith(opening := f"{prompt.rstrip('. ')}, "):
        return variation.removeprefix(opening)
    known, added = Counter(content_words(prompt)), []
    for word in reversed(words_of(variation)):
        known.subtract(own := content_words(word))
        if any(known[stem] < 0 for stem in own):
            added.append(word)
    return " ".join(reversed(added)) or variation
