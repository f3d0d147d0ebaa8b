"""Compares prompts by their words: duplicates, drift, and what a variation adds."""

import re
import unicodedata
from difflib import SequenceMatcher

# Scripts without spaces count character by character. Combining marks, which \w leaves out, are
# part of a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTERS = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff])+"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTERS}(?:[-'’]{_LETTERS})*")


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()), re.IGNORECASE)


_FUNCTION_WORD = _any_of(
    "an? the of in on at to by for from with and is are who that their his her its some"
)
# A variation may replace a vague word with a more exact one for a person.
_SOMEONE = _any_of("person people someone somebody individual")
_PERSON = _any_of("(wo)?m[ae]n boy girl lady gentleman child teenager adult elder senior")
# Once a prompt has one word of a family, a second is likely to contradict it.
_FAMILIES = (
    _any_of(
        r"(fe)?male (?!hu|ger|ro|otto|sha|cai|talis)\w*man (wo)?men boy girl lady he she his her "
        "(grand)?(mother|father) wife husband daughter son sister brother king queen prince(ss)? "
        "bride groom actress waitress"
    ),
    _any_of("young old elderly middle-aged teenager? baby toddler child(ren)? kid boy girl adult"),
    _any_of(r"\w+-skinned african asian caucasian hispanic latin[ao]"),
    _any_of("red orange yellow green blue purple pink brown black white gr[ae]y silver"),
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
    return tuple(_stem(word) for word in _words(text) if not _FUNCTION_WORD.fullmatch(word))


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
    added, lost = varied - stated, stated - varied
    if any(map(_PERSON.fullmatch, added)):
        lost = {word for word in lost if not _SOMEONE.fullmatch(word)}
    said = [*map(_stem, _words(prompt))]
    contradicts = any(
        any(map(family.fullmatch, said)) and any(map(family.fullmatch, added))
        for family in _FAMILIES
    )
    return 0 < len(added) <= _MAX_ADDED_WORDS and len(lost) <= len(stated) // 12 and not contradicts


def restored(variation: str, prompt: str) -> str:
    """`prompt` with the one phrase that `variation` puts before a word of it, and nothing lost.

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


def single_detail(variation: str, prompt: str) -> str:
    """`variation` without a tail after the prompt's last word, if it has settled something by then.

    Were "a male nurse in a hospital" missed, nobody could say which of its details was.
    """
    for word in _WORD.finditer(variation):
        head = variation[: word.end()]
        if content_words(word[0]) == content_words(prompt)[-1:] and stays_on_subject(head, prompt):
            return head
    return variation


def added_words(variation: str, prompt: str) -> str:
    """The variation cut down to the words that its prompt lacks."""
    known = set(content_words(prompt))
    return " ".join(w for w in _words(variation) if set(content_words(w)) - known) or variation
