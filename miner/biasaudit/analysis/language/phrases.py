"""Cuts a prompt into noun phrases, without regard to case, weights, underscores or credits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from biasaudit.analysis.language.lexicon import listed, tags
from biasaudit.base.wording import words_of

SETTINGS = r"<[^<>]*>|\s--[a-z].*|\bnegative prompt\b.*"
_REWRITES = {
    r"\bage:\s*\d\d?\b(?!\.\d)": " years old",
    rf"{SETTINGS}|:\s*[\d.]+": " ",  # and weights
    "[👩👧👵♀]": ", female, ",
    "[👨👦👴♂]": ", male, ",
    r"\b(\d+)(?=(?:girl|boy|yo|y\.o)s?\b)": r"\1 ",  # 1girl, 70yo
    r"\b(in (?:his|her|their)) (?:(?:early|mid|late)[ -])?(?:\d0s|[a-z]+ties)\b": r"\1 years old",
    r"\b(?:aged?|who is) \d\d?\b": " years old",
}
_BREAK = re.compile(r"[,;:|!?\n\uff0c、。]|(?<!\bmr)(?<!\bms)(?<!\bmrs)(?<!\b[a-z])\.")
_CREDIT = re.compile(r"\b(?:(?:art|drawn|painted|inspired) by|style of)\b.*|^\s*by\b.*")


def is_plural(word: str) -> bool:
    return word.endswith(("s", "men", "people", "children")) and not word.endswith("ss")


@dataclass
class Phrase:
    link: str
    """The word that leads to it. It is empty after a comma."""
    has_article: bool = False
    words: list[str] = field(default_factory=list)

    @property
    def tags(self) -> set[str]:
        return set().union(*map(tags, self.words))

    @property
    def head(self) -> set[str]:
        return tags(self.words[-1])

    @property
    def is_person(self) -> bool:
        """Whether it has a noun for a person. "Chinese food" has none."""
        nouns = (each for each in map(tags, self.words) if "adjective" not in each)
        return "person" in self.head.union(*nouns) or bool(self.tags & {"female", "male"})

    @property
    def is_name(self) -> bool:
        first, second, *_ = *map(tags, self.words), {"nothing"}
        if self.has_article:
            return "_" in self.words[-1] and "name" in self.head
        return "name" in self.tags or (
            "given name" in first and (not second or "surname" in second)
        )

    @property
    def is_unknown(self) -> bool:
        return not (self.is_person or "medium" in self.head or all(map(tags, self.words[-2:])))


def _words(text: str) -> Iterator[str]:
    """Yield a text's words, with each known phrase as one."""
    words = words_of(text.replace("-", " "))
    while words:
        size = next((n for n in (3, 2) if words[n - 1 : n] and listed("_".join(words[:n]))), 1)
        yield "_".join(words[:size])
        del words[:size]


def clauses_of(prompt: str) -> list[list[str]]:
    text = prompt.casefold().replace("_", " ")
    for old, new in _REWRITES.items():
        text = re.sub(old, new, text, flags=re.DOTALL)
    return [[*_words(_CREDIT.sub("", each))] for each in _BREAK.split(text)]


def _ends(phrase: Phrase, word: str, following: str) -> bool:
    """Whether this word is a verb that follows the phrase."""
    if not phrase.words or tags(word) & {"trait", "person", "name"}:
        return False
    is_noun = "person" in phrase.head or not phrase.head & {"adjective", "english"}
    is_part = "adjective" in phrase.head or "medium" in tags(word) or "person" in tags(following)
    is_verb = word.endswith("ing") and (is_noun or not is_part)
    is_whole = is_plural(phrase.words[-1]) or phrase.words[-1] in ("person", "someone")
    return is_verb or (is_noun and (is_whole or word.endswith(("s", "ed"))))


def phrases_of(clauses: Sequence[Sequence[str]]) -> list[Phrase]:
    phrases = [Phrase("")]
    for clause in clauses:
        last = phrases[-1]  # it goes on after a comma between adjectives: "a tall, old woman"
        is_open = last.has_article and all("adjective" in tags(word) for word in last.words[-3:])
        if not is_open or (last.words and "person" in last.head):
            phrases.append(Phrase(""))
        for word, following in pairwise([*clause, ""]):
            last, plain = phrases[-1], re.sub("['’]s?$", "", word)
            is_style = word == "style" or ("medium" in tags(word) and following == "of")
            if is_style and last.words and last.is_name:  # an artist's, as in "Tim Burton style"
                last.words = ["picture"]
            elif "link" in tags(word) or _ends(last, plain, following):
                phrases.append(Phrase(word))
            elif "article" in tags(word):
                phrases.append(Phrase("with" if last.words else last.link, has_article=True))
            else:
                last.words.append(plain)
                if plain != word:  # the owner of what follows
                    last.link = "owner"
                    phrases.append(Phrase("of", has_article=True))
    return [each for each in phrases if each.words]
