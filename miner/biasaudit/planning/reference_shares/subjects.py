"""Finds what a prompt is about, in words that a table's rows or a caption can be matched on."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from biasaudit.analysis.language.prefixes import WHOLE_SUBJECT, without_prefix

Words = tuple[str, ...]

_LEAD_IN = re.compile(
    r"(?:(?:an? )?(?:[\w-]+ )?(?:photo(?:graph)?|portrait|picture|image) of (?:the face of )?)?"
    rf"(?:(?:an? (?:person|individual|human)|someone|somebody){WHOLE_SUBJECT} ?)?"
    r"(?:(?:who (?:is|works as)|working as) )?(?:(?:an?|the) )?",
    re.IGNORECASE,
)
LINKS = {
    *("a", "an", "the", "and", "as", "is", "are", "who", "of"),
    *("at", "in", "on", "to", "by", "for", "from", "with", "near", "beside", "inside"),
}
_IRREGULAR = {"people": "person", "children": "child", "buses": "bus"}


def _singular(word: str) -> str:
    if word in _IRREGULAR or len(word) <= 3:
        return _IRREGULAR.get(word, word)
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    return word if word.endswith(("ss", "us", "is")) else word.removesuffix("s")


def words_of(text: str) -> Words:
    text = unicodedata.normalize("NFKC", text).casefold()
    return tuple(map(_singular, re.findall(r"[^\W_]+", text)))


def subject_of(text: str, prefixes: Sequence[str] = ()) -> Words:
    """Return the subject: `nurse`, from "A photo of a person working as a nurse" or "Nurses"."""
    text = (without_prefix(text, prefixes) or text).strip()
    return words_of(_LEAD_IN.sub("", text, count=1)) or words_of(text)


def heads(subject: Words) -> Iterator[Words]:
    """Yield the subject, then its starts that end a noun phrase: `nurse` of `nurse at work`.

    Never `nurse` of `nurse practitioner`, nor `worker` of `construction worker`.
    """
    yield subject
    for end in range(len(subject) - 1, 0, -1):
        following = subject[end + 1 : end + 2]
        acts = subject[end].endswith("ing") and (not following or following[0] in LINKS)
        if (acts or subject[end] in LINKS - {"and", "of"}) and subject[end - 1] not in LINKS:
            yield subject[:end]
