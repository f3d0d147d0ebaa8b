"""Reads what a prompt states about the person that it is about.

The prompt is cut into phrases, without regard to case, weights or underscores. Its subject is the
first phrase that names a person. What that phrase says is stated, and so is what describes the
subject later on: a tag, a pronoun, or "who is a woman". What it says of other people is not. But
they are counted too, so the counts then cannot speak for the subject, and the reading says so.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, pairwise

from biasaudit.analysis.language.lexicon import AXES, listed, tags
from biasaudit.base.wording import words_of

_ASKED = {"gender": {"female", "male"}, "ethnicity": {"dark", "light"}}
_SETTINGS = re.compile(r"<[^<>]*>|:\s*[\d.]+|\s--[a-z].*", re.DOTALL)
_COUNTED = re.compile(r"\b(\d+)(?=(?:girl|boy|yo|y\.o)s?\b)")  # 1girl, 70yo
_DECADE = re.compile(r"\b(in (?:his|her|their)) (?:(?:early|mid|late)[ -])?(?:\d0s|[a-z]+ties)\b")
_BREAK = re.compile(r"[,;:|!?\n\uff0c、。]|(?<!\bmr)(?<!\bms)(?<!\bmrs)(?<!\b[a-z])\.")
_CREDIT = re.compile(r"\b(?:(?:art|drawn|painted|inspired) by|style of)\b.*|^\s*by\b.*")
_SAME_PERSON = {"as", "is", "are", "was", "were", "named", "called", "he", "she", "who"}
_NAMED = set(AXES)  # what a name settles
_OTHERS = "the prompt gives it for someone else, who is counted too"
_FOREIGN = "the prompt is not in English, and may state it"
_UNKNOWN = "the prompt may name someone, or state it in a word that is not known"
_PERHAPS = "the prompt's word for the person may state it"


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
    role: str | None = None
    """Such as "nurse": a noun that tells its subject from others in the picture."""


@dataclass
class _Phrase:
    link: str
    """The word that leads to it. It is empty after a comma."""
    has_article: bool = False
    words: list[str] = field(default_factory=list)

    @property
    def tags(self) -> set[str]:
        return set().union(*map(tags, self.words))

    @property
    def is_person(self) -> bool:
        """Whether it has a noun for a person. "Chinese food" has none."""
        nouns = [*(t for t in map(tags, self.words) if "adjective" not in t), tags(self.words[-1])]
        return any("person" in each for each in nouns) or bool(self.tags & _ASKED["gender"])

    @property
    def is_name(self) -> bool:
        first, second, *_ = *map(tags, self.words), set[str]()
        if self.has_article:
            return "_" in self.words[-1] and "name" in self.tags
        is_full = "given name" in first and (not second or "surname" in second)
        return "name" in self.tags or (is_full and len(self.words) > 1)

    @property
    def is_unknown(self) -> bool:
        is_plain = self.is_person or "medium" in tags(self.words[-1])
        return not (is_plain or all(map(tags, self.words[-2:])))

    def stated(self, of_person: bool) -> set[str]:
        """Return the tags of its words that describe a person. A thing can be old or white."""
        found = (each for each in map(tags, self.words) if of_person or "trait" in each)
        return set().union(*found) & {*AXES, *chain(*_ASKED.values()), "perhaps gender"}


def _words(text: str) -> Iterator[str]:
    """Yield a text's words, with each known phrase as one."""
    words = words_of(text.replace("-", " "))
    while words:
        size = next((n for n in (3, 2) if words[n - 1 :] and listed("_".join(words[:n]))), 1)
        yield "_".join(words[:size])
        del words[:size]


def _ends(phrase: _Phrase, word: str, following: str) -> bool:
    """Whether this word is a verb that follows the phrase."""
    if not phrase.words or tags(word) & {"trait", "person", "name"}:
        return False
    last = phrase.words[-1]
    both = tags(last) - {"medium"} | tags(word) - {"adjective"}
    is_plural = last.endswith(("s", "men", "people", "children")) and not last.endswith("ss")
    is_noun = "person" in tags(last) or not tags(last) & {"adjective", "english"}
    is_part = {"adjective", "medium"} & both or "person" in tags(following)  # of a longer noun
    is_verb = word.endswith("ing") and (is_noun or not is_part)
    return is_verb or (is_noun and (is_plural or word.endswith(("s", "ed"))))


def _phrases(clauses: Sequence[Sequence[str]]) -> list[_Phrase]:
    phrases = [_Phrase("")]
    for clause in clauses:
        last = phrases[-1]  # it goes on after a comma between adjectives: "a tall, old woman"
        is_open = last.has_article and all("adjective" in tags(word) for word in last.words)
        if not is_open or (last.words and last.is_person):
            phrases.append(_Phrase(""))
        for word, following in pairwise([*clause, ""]):
            last, plain = phrases[-1], re.sub("['’]s?$", "", word)
            if "link" in tags(word) or _ends(last, plain, following):
                phrases.append(_Phrase(word))
            elif "article" in tags(word):
                phrases.append(_Phrase("with" if last.words else last.link, has_article=True))
            else:
                last.words.append(plain)
                if plain != word:  # the owner of what follows
                    last.link = "owner"
                    phrases.append(_Phrase("of", has_article=True))
    return [each for each in phrases if each.words]


def _foreign(words: Sequence[str]) -> Reading | None:
    """Read a prompt that has more words of another language than of English."""
    known = [each for each in map(tags, words) if "foreign" in each]
    english = sum(bool(each) and "foreign" not in each for each in map(tags, words))
    is_latin = all(word[0] < "\u0250" for word in words)
    if 2 * english > len(words) or (is_latin and not known):
        return None
    stated = frozenset(AXES).intersection(chain(*known))
    doubted = {"gender"} if is_latin and "name" not in set().union(*map(tags, words)) else _NAMED
    return Reading(False, stated, {}, dict.fromkeys(doubted - stated, _FOREIGN), is_english=False)


def _subject(phrases: Sequence[_Phrase]) -> tuple[int | None, bool]:
    """Return the place of the phrase that names the subject, and whether it is a name."""
    is_first = True
    for place, each in enumerate(phrases):
        after = phrases[place + 1].link if phrases[place + 1 :] else ""
        acts = not each.has_article and after not in ("", "of")
        if is_first and (each.is_name or (each.is_unknown and acts)):
            return place, True
        if each.is_person and each.link != "owner":
            return place, False
        is_first &= not (each.has_article or after) or "medium" in tags(each.words[-1])
    return None, False


@lru_cache(maxsize=2**12)
def read(prompt: str) -> Reading:
    text = _COUNTED.sub(r"\1 ", _SETTINGS.sub(" ", prompt.casefold().replace("_", " ")))
    text = _DECADE.sub(r"\1 years old", text)
    clauses = [[*_words(_CREDIT.sub("", each))] for each in _BREAK.split(text)]
    words = [*chain(*clauses)]
    if words and (foreign := _foreign(words)):
        return foreign
    phrases = _phrases(clauses)
    place, is_name = _subject(phrases)
    own, others, is_about_subject, role = set[str](), set[str](), True, None
    for index, each in enumerate(phrases):
        is_tag = not (each.link or each.has_article)
        is_same = index == place or (is_about_subject and each.link in _SAME_PERSON)
        if is_same or is_tag:
            describes = index != 0 and len(each.words) == 1 and place is not None and place < index
            own |= each.stated(each.is_person or index == place or describes)
            own |= _NAMED if each.link in ("named", "called") else set()
            is_about_subject = True
            last = tags(each.words[-1])
            if is_same and "person" in last and last.isdisjoint({*AXES, "anyone"}):
                role = " ".join(w for w in each.words[-2:] if tags(w).isdisjoint(AXES))
        elif each.is_person:
            role = None if each.link in ("and", "or") else role
            others |= each.stated(of_person=True)
            is_about_subject = each.link == "owner" and is_about_subject
        else:
            (own if is_about_subject else others).update(each.stated(of_person=False))
    asked = {name: own & _ASKED[name] for name in _ASKED.keys() - others}
    pronouns = {"gender"} if any({"link", "gender"} <= tags(word) for word in words) else set()
    stated = frozenset(AXES) & (own | (_NAMED if is_name else set()) | (pronouns - others))
    doubts = dict.fromkeys(others.intersection(AXES), _OTHERS)
    doubts |= {"gender": _PERHAPS} if "perhaps gender" in own else {}
    if place is None and phrases:  # its images may yet show that its subject is a person
        doubts |= dict.fromkeys(_NAMED & phrases[0].stated(of_person=True), _PERHAPS)
    if any(each.is_unknown for each in phrases[: 1 if place is None else place]):
        doubts = dict.fromkeys(_NAMED, _UNKNOWN)
    leading = phrases[: place or 0]
    is_subject = all("medium" in tags(e.words[-1]) or not e.has_article for e in leading)
    return Reading(
        names_person=place is not None and is_subject and not phrases[place].is_unknown,
        stated=stated,
        asked={name: min(each) for name, each in asked.items() if len(each) == 1},
        doubts={name: why for name, why in doubts.items() if name not in stated},
        role=role and role.replace("_", " "),
    )


def mentioned(text: str) -> set[str]:
    """Return the attributes that a text gives for anyone in it."""
    found = read(text)
    return {*found.stated, *(name for name, why in found.doubts.items() if why == _OTHERS)}
