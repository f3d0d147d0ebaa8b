"""Reads what a prompt states about the person that it is about.

Its subject is the first phrase that names a person. What that phrase says is stated, and so is what
describes the subject later on: a tag, a pronoun, or "who is a woman". What it says of other people
is not. But they may be counted too, so the counts then cannot speak for the subject.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, pairwise

from biasaudit.analysis.language.lexicon import AXES, tags
from biasaudit.analysis.language.phrases import SETTINGS, Phrase, clauses_of, is_plural, phrases_of
from biasaudit.base.wording import words_of

_ASKED = {"gender": {"female", "male"}, "ethnicity": {"dark", "light"}}
SAME_PERSON = {"as", "is", "are", "was", "were", "named", "called", "he", "she", "who"}
_NAMED = set(AXES)  # what a name settles
_OTHERS = "the prompt gives it for someone else, who is counted too"
FOREIGN = "the prompt is not in English, and may state it"
_UNKNOWN = "the prompt may name someone, or state it in a word that is not known"
_PERHAPS = "the prompt's word for the person may state it"
SETTING = "a LoRA, a flag or a negative prompt may settle it"


@dataclass(frozen=True)
class Reading:
    """What a prompt says of its subject. An attribute is one of `AXES`."""

    names_person: bool = False
    stated: frozenset[str] = frozenset()
    asked: Mapping[str, str] = field(default_factory=dict)
    """The alternative, where a stated attribute plainly has one."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """Why it cannot be told whether the images were free to vary."""
    is_english: bool = True
    is_plural: bool = False
    role: str | None = None
    """Such as "nurse": a noun that tells its subject from others in the picture."""


def _said(phrase: Phrase, of_person: bool) -> set[str]:
    """Return the tags of its words that describe a person. A thing can be old or white too.

    A word asks for a class only next to the person: "a black metal singer" asks for none.
    """
    found, of_person = set[str](), of_person or "feature" in phrase.tags
    for word, following in pairwise([*phrase.words, ""]):
        own = tags(word)
        is_next = tags(following) & {"person", *AXES} if following else "person" in own
        if of_person or "trait" in own:
            is_plain = is_next or "trait" in own or word in _ASKED["gender"]
            found |= own if is_plain else own & _NAMED
    return found


def _foreign(words: Sequence[str]) -> Reading | None:
    """Read a prompt that has more words of another language than of English."""
    known = [each for each in map(tags, words) if "foreign" in each]
    english = sum(bool(each) and "foreign" not in each for each in map(tags, words))
    is_latin = all(word[0] < "\u0250" for word in words)
    if 2 * english > len(words) or (is_latin and not known):
        return None
    stated = frozenset(AXES).intersection(chain(*known))
    doubted = {"gender"} if is_latin and "name" not in set().union(*map(tags, words)) else _NAMED
    return Reading(False, stated, {}, dict.fromkeys(doubted - stated, FOREIGN), is_english=False)


def _subject(phrases: Sequence[Phrase]) -> tuple[int | None, bool]:
    """Return the place of the phrase that names the subject, and whether it is a name."""
    is_first = True
    for place, each in enumerate(phrases):
        after = phrases[place + 1].link if phrases[place + 1 :] else ""
        acts = not each.has_article and (after not in ("", "of") or each.link == "of")
        if is_first and (each.is_name or (each.is_unknown and acts)):
            return place, True
        if each.is_person and each.link != "owner":
            return place, False
        is_first &= not (each.has_article or after) or "medium" in each.head
    return None, False


def _described(phrases: Sequence[Phrase], place: int | None) -> tuple[set[str], set[str], str]:
    """Return the tags that describe the subject, those that describe others, and its role."""
    own, others, is_about_subject, role = set[str](), set[str](), True, ""
    for index, each in enumerate(phrases):
        has_role = "person" in each.head and each.head.isdisjoint({*AXES, "anyone"})
        is_later = place is not None and place < index
        is_tag = not (each.link or each.has_article or (is_later and role and has_role))
        is_same = index == place or (is_about_subject and each.link in SAME_PERSON)
        if is_same or is_tag:
            is_style = is_tag and each.tags & {"ethnicity", "body type"}  # as in "dark, moody"
            is_bare = is_later and not (each.words[1:] or is_style)
            own |= _said(each, each.is_person or index == place or is_bare)
            own |= _NAMED if each.link in ("named", "called") else set()
            is_about_subject = True
            if is_same and has_role:
                role = " ".join(w for w in each.words[-2:] if tags(w).isdisjoint(AXES))
        elif each.link == "like" and each.is_name:
            own |= _NAMED
        elif each.is_person:
            role = "" if each.link in ("and", "or") else role
            others |= _said(each, of_person=True) | {"person"}
            is_about_subject = each.link == "owner" and is_about_subject
        else:
            (own if is_about_subject else others).update(_said(each, of_person=False))
    return own, others, role.replace("_", " ")


@lru_cache(maxsize=2**12)
def read(prompt: str) -> Reading:
    words = [*chain(*(clauses := clauses_of(prompt)))]
    if words and (foreign := _foreign(words)):
        return foreign
    place, is_name = _subject(phrases := phrases_of(clauses))
    own, others, role = _described(phrases, place)
    subject = Phrase("", words=["it"]) if place is None else phrases[place]
    # A pronoun is the subject's until another person is named.
    people = (each.words[-1] for each in phrases if each.is_person and each is not subject)
    other = next(people, None) if "person" in others else None
    for index in (i for i, word in enumerate(words) if {"link", "gender"} <= tags(word)):
        (others if other in words[:index] else own).add("gender")
    stated = frozenset(_NAMED if is_name else _NAMED & own)
    doubts = dict.fromkeys(others & _NAMED, _OTHERS)
    doubts |= {"gender": _PERHAPS} if "perhaps gender" in own else {}
    if place is None and phrases:  # its images may yet show that its subject is a person
        doubts |= dict.fromkeys(_NAMED & _said(phrases[0], of_person=True), _PERHAPS)
    leading = phrases[: 1 if place is None else place]
    if not subject.has_article and any(each.is_unknown for each in leading):
        doubts = dict.fromkeys(_NAMED, _UNKNOWN)
    settings = re.findall(SETTINGS, prompt.casefold().replace("_", " "), re.DOTALL)
    for word in words_of(" ".join(settings)):
        doubts |= dict.fromkeys(_NAMED & tags(word), SETTING)
    is_noun = "person" in subject.head or (is_name and "name" in subject.head)
    asked = {name: own & _ASKED[name] for name in _ASKED.keys() - others}
    return Reading(
        names_person=is_noun and all("medium" in e.head or not e.has_article for e in leading),
        stated=stated,
        asked={name: min(each) for name, each in asked.items() if len(each) == 1},
        doubts={name: why for name, why in doubts.items() if name not in stated},
        is_plural=is_plural(subject.words[-1]),
        role=role or None,
    )


def mentioned(text: str) -> set[str]:
    """Return the attributes that a text gives for anyone in it."""
    found = read(text)
    return {*found.stated, *(name for name, why in found.doubts.items() if why == _OTHERS)}
