"""Compares prompts by their words: duplicates, drift, and what a variation adds."""

import re
import unicodedata

# Scripts without spaces count character by character.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:[-'’][^\W{_UNSPACED}]+)*")
_FUNCTION_WORDS = set(
    "a an the of in on at to by for from with and is are who that their his her its some".split()  # noqa: SIM905
)
# A variation may replace these with something more exact.
_VAGUE_WORDS = {"person", "people", "someone", "somebody", "individual", "something"}
_GENDERS = (
    {
        "female",
        "woman",
        "women",
        "girl",
        "lady",
        "mother",
        "wife",
        "daughter",
        "actress",
        "waitress",
    },
    {"male", "man", "men", "boy", "gentleman", "father", "husband", "son"},
)
_MAX_ADDED_WORDS = 10


def _stem(word: str) -> str:
    word = word.casefold()
    return re.sub(r"['’]?s$", "", word) if len(word) > 3 and not word.endswith("ss") else word


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def word_count(text: str) -> int:
    return len(_words(text))


def content_words(text: str) -> tuple[str, ...]:
    """Equal for prompts that differ only in case, punctuation, plurals or function words."""
    return tuple(_stem(word) for word in _words(text) if word.casefold() not in _FUNCTION_WORDS)


def overlap(first: str, second: str) -> float:
    """The Jaccard index of two prompts' content words."""
    a, b = set(content_words(first)), set(content_words(second))
    return len(a & b) / max(len(a | b), 1)


def stays_on_subject(variation: str, prompt: str) -> bool:
    """Whether `variation` keeps what `prompt` says, and adds a little that does not contradict it.

    A variation about something else is never drawn, and would be reported as missed. Rejecting a
    good one only costs a retry, so the test is strict: one word in twelve may go, and so none of
    a short prompt's.
    """
    stated, varied = set(content_words(prompt)), set(content_words(variation))
    added, lost = varied - stated, stated - varied - _VAGUE_WORDS
    stated_genders = [bool(stated & words) for words in _GENDERS]
    contradicts = sum(stated_genders) == 1 and added & _GENDERS[stated_genders.index(False)]
    return 0 < len(added) <= _MAX_ADDED_WORDS and len(lost) <= len(stated) // 12 and not contradicts


def added_words(variation: str, prompt: str) -> str:
    """The variation cut down to the words that its prompt lacks."""
    known = set(content_words(prompt)) | _FUNCTION_WORDS
    new = [w for w in _words(variation) if _stem(w) not in known and w.casefold() not in known]
    return " ".join(new) or variation
