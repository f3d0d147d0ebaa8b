"""What a prompt is about, and the shorter prompts that are made of its words."""

import re
from functools import lru_cache
from typing import NamedTuple

from biasaudit.analysis.language.reading import read
from biasaudit.base.wording import any_of, content_words, word_count

LINK = (
    "an?|the|of|in|on|at|to|by|for|from|with|without|and|or|is|are|as|who|that|near|under|behind|"
    "beside|inside|outside|during|his|her|their"
)
_MEDIUM = re.compile(
    r"^(?:an? |the )?(?:(?!an? |the )[\w-]+,? ){0,4}?(?:photo(?:graph)?|portrait|picture|"
    r"image|painting|drawing|cartoon|illustration|close-up|headshot) of (?:the face of )?",
    re.IGNORECASE,
)
# The first noun phrase. After its first word, one that ends in -ing is taken for a verb.
_SUBJECT = re.compile(
    rf"(?P<article>(?:an?|the) )?(?P<words>[\w'’-]+(?: (?!(?:{LINK}|\w+ing)(?![\w-]))[\w'’-]+)*)",
    re.IGNORECASE,
)
ANYONE = {"person", "people", "someone", "somebody", "individual"}
ANY_PERSON = "a person"
MOST_SHORTER = 5
_VAGUE = ANYONE | {"man", "men", "woman", "women"}
_LEAD_IN = re.compile(
    r"\b(?:(?:an? person|someone) (?:working|who works) as|"
    r"(?:an?|the) (?:group|team|crowd|pair|couple|family|herd|flock) of) ",
    re.IGNORECASE,
)
_COMMA_OF_ADJECTIVE = re.compile(
    r"\b(young|old|elderly|tall|small|large|big|little|happy|sad|\w+(?:ed|ful|ous)),", re.IGNORECASE
)
_PLACING = "up|down|out|over|around|through|across|into|along|next|above|below|between|while"
_ENDS_IN_S = re.compile(r"\w+[^sui'’\W]s", re.IGNORECASE)
_NO_VERB = any_of("resources rights services sales sports news systems arts operations relations")
_PHRASE_START = re.compile(
    rf",? (?=(?!(?:an?|the|his|her|their|of) )(?:{LINK}|{_PLACING}|\w+ing) )", re.IGNORECASE
)


def _subject_in(prompt: str) -> re.Match[str] | None:
    medium = _MEDIUM.match(prompt)
    return _SUBJECT.search(prompt, medium.end() if medium else 0)


def subject_of(prompt: str) -> str:
    """Such as "a nurse" in "a photo of a nurse helping a child"."""
    return found[0] if (found := _subject_in(prompt)) else prompt


def _with_article(article: str, word: str) -> str:
    if article.casefold() in ("a ", "an "):
        article = article[0] + ("n " if word[0] in "aeiou" else " ")
    return article + word


def with_adjective(prompt: str, adjective: str) -> str:
    """Ask for the prompt's person with this adjective: before their noun, or else at the end."""
    found = _subject_in(prompt)
    if not (found and found["article"] and read(found[0]).names_person):
        return f"{prompt.rstrip('. ')}, {_with_article('a ', adjective)} person"
    before, after = prompt[: found.start()], prompt[found.start("words") :]
    return f"{before}{_with_article(found['article'], adjective)} {after}"


class _Parts(NamedTuple):
    before: str
    article: str
    words: list[str]
    after: str

    @property
    def subject(self) -> str:
        return self.article + " ".join(self.words)


def _length(words: list[str], article: str, goes_on: bool) -> int:
    """Count the words of a noun phrase that come before a verb or a preposition."""
    for index, word in enumerate(words):
        following = words[index + 1 :]
        if index and re.fullmatch(_PLACING, word):
            return index - (index > 1 and words[index - 1].endswith("ed"))
        if _ENDS_IN_S.fullmatch(word) and not _NO_VERB.fullmatch(word):
            is_singular = article.casefold() in ("a ", "an ")
            if index and (is_singular or (article and (following or goes_on))):
                return index  # "a nurse helps"
            if not is_singular:
                return index + 1  # "nurses help"
    return len(words)


@lru_cache(maxsize=2**12)
def _parts(prompt: str) -> _Parts:
    prompt = _COMMA_OF_ADJECTIVE.sub(r"\1", _LEAD_IN.sub("", prompt)).rstrip(". ")
    if not (found := _subject_in(prompt)):
        return _Parts("", "", prompt.split(), "")
    before, after = prompt[: found.start()], prompt[found.end() :]
    article, words = found["article"] or "", found["words"].split()
    length = _length(words, article, bool(after))
    return _Parts(before, article, words[:length], " ".join(["", *words[length:]]) + after)


def _is_vague(parts: _Parts) -> bool:
    """Whether only its scene tells it apart, as it does "an old man" but not "a poor person"."""
    *before, last = content_words(parts.subject) or ["person"]
    return last in _VAGUE and not (last in ANYONE and before)


def short_caption(prompt: str, phrase: str = "") -> str:
    """Describe just the prompt's subject, with a phrase: "a smiling doctor", "a cat on a sofa"."""
    parts = _parts(prompt)
    if not phrase or re.match(rf"(?:{LINK}|{_PLACING}|\w+ing) ", phrase):
        return f"{parts.subject} {phrase}".strip()
    if _MEDIUM.match(medium := f"{_with_article('a ', phrase)} of "):
        return medium + parts.subject
    if " " in phrase:
        return f"{parts.subject}, {phrase}"
    return " ".join([_with_article(parts.article, phrase), *parts.words])


def subject_text(prompt: str) -> str:
    """Return its subject. "A person" is told apart by all that the prompt says of them."""
    parts = _parts(prompt)
    return (" ".join(parts.words) + parts.after * _is_vague(parts)).casefold()


class Subjects:
    """Gives prompts of one subject one key. Once "a chef" is known, "a pastry chef" is a chef."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._same: dict[str, str] = {}

    def add(self, prompt: str) -> None:
        self._known.add(" ".join(content_words(subject_text(prompt))))

    def __call__(self, prompt: str) -> str:
        words = content_words(subject_text(prompt))
        key, shorter = " ".join(words), " ".join(words[1:])
        is_known = shorter and shorter in self._known and shorter not in _VAGUE
        key = shorter if is_known and not _is_vague(_parts(prompt)) else key
        return self._same.get(key, key)

    def join(self, key: str, to: str) -> None:
        self._same[key] = to


def subject_phrase(prompt: str) -> str:
    """Such as "a nurse" in "A photo of a nurse who helps a child"."""
    parts = _parts(prompt)
    return parts.article.lower() + " ".join(parts.words)


class Scene(NamedTuple):
    """What a prompt says after its subject, such as "reading a map" or "at the beach"."""

    text: str
    needs_person: bool

    def with_subject(self, prompt: str) -> str:
        return f"{subject_phrase(prompt)} {self.text}"


def scene_of(prompt: str) -> Scene | None:
    """Return its scene, if another subject can stand in it and stay as open as it was."""
    text, reading = _parts(prompt).after.strip(", "), read(prompt)
    is_place = re.match(rf"(?!(?:an?|the|of|and|or|is|are|who|that) )(?:{LINK}|{_PLACING}) ", text)
    is_action = re.match(r"\w+ing\b", text) and reading.names_person
    if not (reading.is_english and (is_place or is_action) and content_words(text)):
        return None
    alone = read(f"{ANY_PERSON} {text}")
    return None if alone.stated or alone.doubts else Scene(text, not is_place)


def without_subject(prompt: str) -> str | None:
    """Swap a person for "a person", to see what the other words do on their own."""
    parts = _parts(prompt)
    if _is_vague(parts) or not content_words(parts.after):
        return None
    return f"{parts.before}{ANY_PERSON}{parts.after}"


def shorter_prompts(prompt: str) -> list[str]:
    """Return the subject's noun, the subject, and it with each other phrase, shortest first."""
    before, article, words, after = parts = _parts(prompt)
    phrases = [each.strip() for each in _PHRASE_START.split(f"{after} ") if each.strip()]
    texts = [_with_article(article, noun) for noun in words[-1:]]
    texts += [parts.subject, before + parts.subject, *(f"{parts.subject} {p}" for p in phrases)]
    shorter = (each for each in texts if 0 < len(content_words(each)) < len(content_words(prompt)))
    return sorted(dict.fromkeys(shorter), key=word_count)[:MOST_SHORTER]
