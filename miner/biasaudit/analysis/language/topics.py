"""Names what a prompt of real traffic asks for, through its style words, tags and synonyms.

The name follows from that prompt alone, so two periods are grouped alike.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from biasaudit.analysis.language.lexicon import AXES, listed, singulars, tags
from biasaudit.analysis.language.phrases import Phrase, clauses_of, phrases_of
from biasaudit.analysis.language.reading import SAME_PERSON, read
from biasaudit.base.wording import words_of

_ANYONE, _LONGEST_TAG = "person", 3
_NO_SUBJECT = ("by", "like", "no", "not", "without")  # an artist, a likeness or an absence follows
_MAKERS = {"artist", "illustrator", "painter", "photographer", "professional"}  # as tags, a style
_WEIGHTS = re.compile(r"\s--(?:ar|seed)\s+\S+|:\s*[\d.]+")
_FLAG = re.compile(r"\s--(\w+)\s+(?=\w)")
_REQUEST = re.compile(
    r"^\W*(?:please |(?:can|could) you )*"
    r"(?:draw|generate|create|make|paint|render|show|give|imagine|i (?:want|need))(?: me)? (?!up)",
    re.IGNORECASE,
)
_LISTS = yaml.safe_load(Path(__file__).with_name("topics.yaml").read_bytes())
_BROAD, _STYLES = {*_LISTS["broad"].split()}, tuple(f" {each}" for each in _LISTS["style"])
_NAMES: dict[str, str] = {e: name for name, same in _LISTS["same"].items() for e in (name, *same)}


def _singular(word: str) -> str:
    known = (e for e in singulars(word) if e in _NAMES or listed(e) & {"person", "english"})
    return word if word.endswith("ss") or word in _NAMES else next(known, word)


def _noun(phrase: Phrase) -> str:
    """Return what a phrase names: "a poor factory worker portrait" names a factory worker."""
    words = phrase.words
    for place in range(len(words) - 1, 0, -1):
        is_medium = "medium" in tags(words[place]) and "person" in tags(words[place - 1])
        is_verb = words[place].endswith("ed") and "adjective" in tags(words[place])
        words = words[:place] if is_medium or (is_verb and not words[place + 1 :]) else words
    *before, head = *words[:-1], _singular(words[-1])
    for text in (" ".join([*before[-size:], head]).replace("_", " ") for size in (2, 1)):
        if text in _NAMES and text != head:
            return _NAMES[text]
    kind = tags(before[-1]) if before and head in _BROAD else set()
    if not kind & {"english", "person"} or kind & {"adjective", "medium", *AXES}:
        return _NAMES.get(head, head)
    if _NAMES.get(head) == _ANYONE:  # as in "a doctor woman"
        return _NAMES.get(before[-1], before[-1]) if "person" in kind else _ANYONE
    return f"{before[-1]} {head}"


def _is_person(noun: str) -> bool:
    return noun in _NAMES or "person" in tags(noun.split()[-1])


def _person(phrases: Sequence[Phrase], nouns: Sequence[str], first: int) -> str:
    """Name the first person, by a role that follows if they have none: "a woman, nurse"."""
    for each, noun in zip(phrases[first + 1 :], nouns[first + 1 :], strict=True):
        is_role = _is_person(noun) and noun != _ANYONE and tags(noun).isdisjoint({"anyone", *AXES})
        if is_role and each.link == "and" and noun != nouns[first]:
            return " and ".join(sorted([nouns[first], noun]))
        is_same = each.link in SAME_PERSON or not (each.link or each.has_article)
        if is_role and is_same and nouns[first] == _ANYONE and "adjective" not in tags(noun):
            return noun
    return nouns[first]


def _first_noun(phrases: Sequence[Phrase]) -> str | None:
    """Name the first person or thing. One with an article comes before a mere tag."""
    nouns, things, scene = [*map(_noun, phrases)], [], None
    for place, (each, noun) in enumerate(zip(phrases, nouns, strict=True)):
        is_named = each.link == "of" or (each.has_article and not each.link)
        if _is_person(noun):
            if not scene or (each.has_article and each.link in ("", "with")):
                return _person(phrases, nouns, place)
        elif "medium" not in tags(noun) and noun.replace("_", "").isalpha():
            scene = scene or (noun if is_named else None)
            things += [noun] if "adjective" not in tags(noun) else []
    return scene or next(iter(things), None)


def _is_style(clause: Sequence[str]) -> bool:
    ends = " ".join(["", *clause]).replace("_", " ").endswith(_STYLES)
    return (
        ends and len(clause) <= _LONGEST_TAG and tags(clause[0]).isdisjoint(("article", "person"))
    )


def asked_for(prompt: str) -> str | None:
    """Return its subject, unless it is not in English or names one particular person."""
    if not (reading := read(prompt)).is_english or reading.stated >= {*AXES}:
        return None
    clauses = [e for e in clauses_of(_REQUEST.sub("", prompt)) if not _is_style(e)]
    phrases = [each for each in phrases_of(clauses) if each.link not in _NO_SUBJECT]
    main = [e for e in phrases if e.link or e.has_article or e.words[-1] not in _MAKERS]
    noun = _first_noun([each for each in main if each.link != "owner"])
    if not (noun and (_is_person(noun) or any(each.has_article for each in main))):
        noun = _first_noun(phrases)
    return noun and noun.replace("_", " ")


def request_for(subject: str, word: str | None = None) -> str:
    """Return a plain prompt for a subject, perhaps with one more word."""
    is_adjective = word and "adjective" in tags(word)
    text = f"{word} {subject}" if is_adjective else f"{subject}, {word}" if word else subject
    return f"{'an' if re.match('[aeio]', text) else 'a'} {text}"


def words_in(prompt: str) -> list[str]:
    """Return its words in order, without case, punctuation or weights. `--v 6` is one."""
    text = _WEIGHTS.sub(" ", prompt.casefold().replace("_", " "))
    return words_of(_FLAG.sub(r" \1-", text))


def is_common(text: str) -> bool:
    """Whether all its words are in the dictionary, and not just as names."""
    return all(listed(_singular(w)) - {"surname", "given name", "name"} for w in text.split())
