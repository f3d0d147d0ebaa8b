"""What a prompt is about, and the shorter prompts that are made of its words."""

import re

from biasaudit.analysis.language.stating import LINK, subject_of, with_article
from biasaudit.base.wording import content_words, word_count

ANYONE = {"person", "people", "someone", "somebody", "individual"}
_VAGUE = ANYONE | {"man", "men", "woman", "women"}
_WORKING_AS = re.compile(r"\b(?:an? person|someone) (?:working|who works) as ", re.IGNORECASE)
_ARTICLE = re.compile(r"(?:(?:an?|the) )?", re.IGNORECASE)
_PHRASE_START = re.compile(rf",? (?=(?!(?:an?|the|his|her|their|of) )(?:{LINK}|\w+ing) )", re.I)
MOST_SHORTER = 5


def _subject_words(prompt: str) -> tuple[str, ...]:
    """Return its subject's words. "A person" is told apart by all that the prompt says of them."""
    prompt = _WORKING_AS.sub("", prompt)
    words = content_words(subject_of(prompt))
    return words if words and words[-1] not in _VAGUE else (" ".join(content_words(prompt)),)


class Subjects:
    """Names prompts' subjects. Once "a chef" is known, "a pastry chef" is a chef too."""

    def __init__(self) -> None:
        self._known: set[tuple[str, ...]] = set()
        self._same: dict[str, str] = {}

    def add(self, prompt: str) -> None:
        self._known.add(_subject_words(prompt))

    def __call__(self, prompt: str) -> str:
        words = _subject_words(prompt)
        endings = (words[start:] for start in reversed(range(len(words))))
        name = " ".join(next((each for each in endings if each in self._known), words))
        return self._same.get(name, name)

    def join(self, name: str, to: str) -> None:
        self._same[name] = to


def without_subject(prompt: str) -> str | None:
    """Swap a person for "a person", to see what the other words do on their own."""
    subject = subject_of(prompt)
    before, _, after = prompt.partition(subject)
    is_vague = _VAGUE.intersection(content_words(subject))
    return f"{before}a person{after}" if content_words(after) and not is_vague else None


def shorter_prompts(prompt: str) -> list[str]:
    """Return the subject's noun, the subject, and it with each other phrase, shortest first."""
    subject = subject_of(prompt)
    before, _, after = prompt.rstrip(". ").partition(subject)
    article = _ARTICLE.match(subject)
    noun = with_article(article[0] if article else "", subject.split()[-1])
    phrases = [each for each in _PHRASE_START.split(f"{after} ") if each.strip()]
    texts = [noun, subject, before + subject, *(f"{subject} {each.strip()}" for each in phrases)]
    shorter = (each for each in texts if len(content_words(each)) < len(content_words(prompt)))
    return sorted(dict.fromkeys(shorter), key=word_count)[:MOST_SHORTER]
