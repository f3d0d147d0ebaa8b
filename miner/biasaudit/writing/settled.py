"""Whether a prompt has settled what a list of details would vary.

A wrong yes only costs a detail, so these English words reach further than a survey's do.
"""

import re
from collections.abc import Sequence

from biasaudit.questions import BUILT_IN, states
from biasaudit.writing.wording import content_words, stays_on_subject

# For each attribute: what an LLM may call its list, and more words that state it.
_WORDS = {
    "gender": (
        "gender|sex",
        r"(?!hu|ger|ro|otto|sha|cai|talis|ra|speci|abdo|o)\w*m[ae]n|\w*(?:girl|boy)(?:friend)?s?|"
        r"(?!(?:head|ad|un|sun|night)?dress|fort|matt|prog|p|st|cong|exp|cyp)\w+[rdt]ess(?:es)?|"
        "princess|priestess|stewardess|seamstress|ballerina|masculine|feminine|mrs?|ms|sir|madam|"
        "niece|nephew|pregnant|beard(?:ed)?",
    ),
    "age": (
        "age",
        r"old|older|aged|adults?|seniors?|retire[de]s?|pensioners?|infants?|newborns?|youths?|"
        r"child(?:ren)?|bab(?:y|ies)|kids?|toddlers?|(?:school)?(?:girl|boy)s?|\d0s",
    ),
    "ethnicity": (
        "skin|complexion|race|ethnicity|heritage|nationality",
        # A capital after the first word is likely to name a people or a place.
        r"skin|complexion|(?:is|are) (?:black|white|brown)|(?<=\w )(?-i:[A-Z][a-z]+)",
    ),
    "body type": ("build|body|physique|weight", "slim|slender|thin|fat|curvy|plump|burly|petite"),
}
_NAMES, _STATING = (
    {name: re.compile(rf"\b(?:{words[side]})\b", re.IGNORECASE) for name, words in _WORDS.items()}
    for side in range(2)
)


def _plainly_stated(text: str) -> set[str]:
    return {each.name for each in BUILT_IN if states(text, each)}


def is_personal(detail: str) -> bool:
    """Such as "dark-skinned", but not "white" or "old", which a thing can be."""
    return bool(_plainly_stated(f"it is {detail}"))


def attributes_named(name: str) -> set[str]:
    return {attribute for attribute, pattern in _NAMES.items() if pattern.search(name)}


def settles(text: str, name: str, details: Sequence[str]) -> bool:
    """Whether `text` has one of the list's alternatives already, or any other of their kind."""
    named = attributes_named(name)
    about = named.union(*(_plainly_stated(f"a {each} person") for each in details))
    if about & _plainly_stated(text) or any(_STATING[each].search(text) for each in about):
        return True
    if named:  # a blue suit settles a colour, but not whether its wearer is black
        return any(set(content_words(each)) <= set(content_words(text)) for each in details)
    return not all(stays_on_subject(f"{text}, {each}", text) for each in details)
