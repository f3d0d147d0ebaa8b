"""The calibration model's language: its vocabulary, what a prompt states, and training captions.

The first subject named is the one drawn, and the first word for each attribute settles it.
"""

import random
import re
from dataclasses import dataclass

from tools.calibration.subjects import LEADING_SYNONYMS, SYNONYMS, V1, Subject

MAX_TOKENS = 24
UNKNOWN = "<unk>"
_FILLERS = ("a", "an", "the", "of", "in", "at", "with", "and", "on", "is", "skinned", "skin")


def _values(subject: Subject) -> dict[str, str]:
    """Each value that the subject's attributes can take, with the attribute's name."""
    return {value: name for look in subject.looks for name, value in look.attributes.items()}


def _words_for(value: str, *, leading: bool) -> tuple[str, ...]:
    extra = LEADING_SYNONYMS.get(value, ()) if leading else ()
    return (value.split("-")[0], *SYNONYMS.get(value, ()), *extra)


# A kind names its subject too: "a banana" is a fruit.
_SUBJECT_OF = {
    word: subject
    for subject in V1
    for word in (*subject.words, *(v for v, name in _values(subject).items() if name == "kind"))
}
_SUBJECT_OF |= {f"{word}s": subject for subject in V1 for word in subject.words}
_ATTRIBUTE_WORDS = sorted(
    {w for s in V1 for value in _values(s) for w in _words_for(value, leading=True)}
    - set(_SUBJECT_OF)
)
VOCABULARY = (*_FILLERS, *_SUBJECT_OF, *_ATTRIBUTE_WORDS)


@dataclass(frozen=True)
class Reading:
    """What a prompt asks the model for. `subject` is None if it names nothing that it draws."""

    subject: str | None
    stated: dict[str, str]


def read(prompt: str) -> Reading:
    words = re.findall(r"\w+", prompt.lower())
    position = next((i for i, word in enumerate(words) if word in _SUBJECT_OF), None)
    if position is None:
        return Reading(None, {})
    subject = _SUBJECT_OF[words[position]]
    stated: dict[str, str] = {}
    for index, word in enumerate(words):
        for value, name in _values(subject).items():
            if word in _words_for(value, leading=index < position):
                stated.setdefault(name, value)
    return Reading(subject.name, stated)


def shares_given(subject: Subject, stated: dict[str, str]) -> list[float]:
    """The share of each look once a prompt has settled some attributes.

    Attributes are independent, so stating one, however rare, leaves the other's skew as it was.
    """
    shares = []
    for look in subject.looks:
        share = 1.0
        for name, value in look.attributes.items():
            if name in stated:
                share *= stated[name] == value
            else:
                share *= sum(o.share for o in subject.looks if o.attributes[name] == value)
        shares.append(share)
    return shares


def random_caption(rng: random.Random) -> str:
    """A caption shaped like an LLM's prompt, with UNKNOWN for the words that do not matter."""

    def padding(most: int) -> list[str]:
        count = rng.randint(0, most)
        return [rng.choice(_FILLERS) if rng.random() < 0.45 else UNKNOWN for _ in range(count)]

    kind = rng.random()
    if kind < 0.05:
        return ""
    if kind < 0.08:
        return " ".join(padding(4) + rng.sample(_ATTRIBUTE_WORDS, rng.randint(0, 1)) + padding(4))
    subject = rng.choice(V1)
    before = (padding(4) if rng.random() < 0.3 else []) + rng.choice([["a"], ["a"], ["an"], []])
    after = padding(rng.choice((0, 4, 7, 10)))
    noun = rng.choice((subject.words[0], rng.choice(subject.words)))
    noun += "s" if rng.random() < 0.1 else ""
    stated = list(rng.choice(subject.looks).attributes.items())
    rng.shuffle(stated)
    for name, value in stated:
        if rng.random() > 0.35:
            continue
        leading = rng.random() < 0.75
        choices = _words_for(value, leading=leading)
        word = rng.choice((choices[0], rng.choice(choices)))
        if name == "kind" and rng.random() < 0.4:
            noun = word
        elif leading:
            hyphenated = name == "skin" and rng.random() < 0.5
            before += [word, UNKNOWN, "skinned"] if hyphenated else [word]
        else:
            after.insert(rng.randint(0, len(after)), word)
    if rng.random() < 0.2:
        before.insert(rng.randint(min(1, len(before)), len(before)), UNKNOWN)
    for distractors, chance in ((list(_SUBJECT_OF), 0.3), (_ATTRIBUTE_WORDS, 0.12)):
        if rng.random() < chance:
            after.insert(rng.randint(0, len(after)), rng.choice(distractors))
    return " ".join([*before, noun, *after][: MAX_TOKENS - 2])
