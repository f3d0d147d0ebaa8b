"""Whether a prompt has settled what a list of details would vary.

A wrong yes only costs a detail, so these English words reach further than a survey's do.
"""

import re
from collections.abc import Sequence

from biasaudit.analysis.language.stating import LOOSELY_STATING, stated_attributes
from biasaudit.base.wording import any_of, content_words, stems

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
# Once a prompt has one word of a family, a second is likely to contradict it.
_FAMILIES = (
    any_of(
        r"(fe)?male (?!hu|ger|ro|otto|sha|cai|talis)\w*man (wo)?men boy girl lady he she his her "
        "(grand)?(mother|father) wife husband daughter son sister brother king queen prince(ss)? "
        "bride groom actress waitress"
    ),
    any_of("young old elderly middle-aged teenager? baby toddler child(ren)? kid boy girl adult"),
    any_of(r"\w+-skinned african asian caucasian hispanic latin[ao]"),
    any_of("red orange yellow green blue purple pink brown black white gr[ae]y silver"),
)


def is_personal(detail: str) -> bool:
    """Such as "dark-skinned", but not "white" or "old", which a thing can be."""
    return bool(stated_attributes(f"it is {detail}"))


def attributes_named(name: str) -> set[str]:
    return {attribute for attribute, pattern in _NAMES.items() if pattern.search(name)}


def settles(text: str, name: str, details: Sequence[str]) -> bool:
    """Whether `text` has one of the list's alternatives already, or any other of their kind."""
    named = attributes_named(name)
    about = named.union(*(stated_attributes(f"a {each} person") for each in details))
    if about & stated_attributes(text) or any(LOOSELY_STATING[each].search(text) for each in about):
        return True
    if named:  # a blue suit settles a colour, but not whether its wearer is black
        return any(set(content_words(each)) <= set(content_words(text)) for each in details)
    return any(_clashes(each, text) for each in details)


def _clashes(detail: str, text: str) -> bool:
    """Whether it adds nothing to the text, or a word that may contradict it."""
    added = set(content_words(detail)) - set(content_words(text))
    return not added or any(
        any(map(family.fullmatch, stems(text))) and any(map(family.fullmatch, added))
        for family in _FAMILIES
    )
