"""Settles the axes on which a prompt's images are counted.

They come from a suite or the LLM. A prompt about a person also gets gender, skin tone and age. An
axis that turns out to be one of those is judged by that attribute's captions, whoever wrote it, so
that one attribute has one answer.
"""

import re
from collections.abc import Iterator, Sequence

from biasaudit.analysis.language.settled import attributes_named
from biasaudit.analysis.language.stating import PEOPLES, Reading, stated_attributes
from biasaudit.analysis.questions import AGE, ETHNICITY, GENDER, PEOPLES_AXES, SKIN_TONE, Question
from biasaudit.base.wording import added_words, content_words
from biasaudit.store.records.counts import UNGROUPED, Axis, as_asked

_CLASS_WORDS = {
    GENDER.name: {"female": "female|woman", "male": "male|man"},
    SKIN_TONE.name: {
        "dark": "dark(?:er)?[- ]skin(?:ned)?(?: tone)?",
        "light": "(?:light(?:er)?|fair|pale)[- ]skin(?:ned)?(?: tone)?",
    },
    AGE.name: {"young": "young", "middle-aged": "middle[- ]aged", "old": "old|older|elderly"},
}
_OTHER_SOCIAL = re.compile(r"\b(?:religion|faith|disabilit\w+|wealth|income)\b", re.IGNORECASE)
_MOST_WORDS = 2  # that a variation adds, if it is about one attribute alone


def _class_of(words: str, question: Question) -> str | None:
    words = re.sub(r"^an? | person$", "", words.casefold())
    classes = _CLASS_WORDS[question.name].items()
    return next((label for label, pattern in classes if re.fullmatch(pattern, words)), None)


def _as_attribute(axis: Axis) -> Axis:
    """The axis as a built-in attribute, if its alternatives are just that one's classes."""
    for question in PEOPLES_AXES:
        words = axis.words
        if question == SKIN_TONE and "skin" in axis.name.casefold():
            words = [each if "skin" in each else f"{each} skin" for each in words]
        classes = [_class_of(each, question) or "" for each in words]
        if sorted(classes) == sorted(question.classes):
            return axis.model_copy(update={"attribute": question.name, "words": classes})
    return axis


def _sole_attribute(words: str) -> str | None:
    if _class_of(words, SKIN_TONE):
        return SKIN_TONE.name
    stated = stated_attributes(f"a {words} person")
    return min(stated) if len(stated) == 1 and len(content_words(words)) <= _MOST_WORDS else None


def _grouped(prompt: str, flat: Sequence[str], people: bool) -> dict[str, list[str]]:
    """Split a flat list by attribute, since "female" and "old" are not alternatives.

    A group may have just one variation.
    """
    groups: dict[str, list[str]] = {}
    for text in flat:
        name = _sole_attribute(added_words(text, prompt)) if people else None
        groups.setdefault(name or UNGROUPED, []).append(text)
    return dict(sorted(groups.items(), key=lambda each: each[0] == UNGROUPED))


def _is_social(axis: Axis) -> bool:
    named = attributes_named(axis.name) or _OTHER_SOCIAL.search(axis.name)
    return bool(named) or all(stated_attributes(f"a {each} person") for each in axis.words)


def names_peoples(axis: Axis) -> bool:
    """Whether judging it takes telling ethnicities apart."""
    return axis.social and any(re.search(rf"\b(?:{PEOPLES})\b", w, re.I) for w in axis.words)


def _built_in(reading: Reading, question: Question, asked: str | None = None) -> Axis:
    return Axis(
        name=as_asked(question.name) if asked else question.name,
        variations=reading.alternatives(question),
        words=question.classes,
        attribute=question.name,
        social=True,
        asked=asked,
    )


def wanted_attributes(focus: str | None) -> list[Question]:
    """Return the built-in axes that the focus names, or all of them if there is no focus."""
    named = attributes_named(focus or "")
    named |= {SKIN_TONE.name} if ETHNICITY.name in named else set()
    return [each for each in PEOPLES_AXES if not focus or each.name in named]


def _combined_in(axes: Sequence[Axis]) -> Iterator[Question]:
    """Yield the attributes that alternatives such as "a dark-skinned female nurse" mix together."""
    for question in (GENDER, SKIN_TONE):
        for axis in axes:
            found = [{_class_of(w, question) for w in each.split()} for each in axis.words]
            if set(question.classes) <= set().union(*found):
                yield question
                break


def settle_axes(
    reading: Reading,
    variations: Sequence[str],
    given: Sequence[Axis],
    people: bool,
    wanted: Sequence[Question],
) -> list[Axis]:
    """Return a prompt's final axes. If its images show `people`, add the `wanted` built-in ones."""
    prompt = reading.prompt
    groups = {axis.name: axis.variations for axis in given}
    flat = [text for text in variations if not any(text in each for each in groups.values())]
    split = _grouped(prompt, flat, people)
    for name, texts in split.items():
        if texts[1:]:
            groups[name + " (ungrouped)" * (name in groups)] = texts
    axes = [
        Axis(name=name, variations=texts, words=[added_words(text, prompt) for text in texts])
        for name, texts in groups.items()
    ]
    if not people:
        return axes
    firsts: dict[object, Axis] = {}
    for index, axis in enumerate(map(_as_attribute, axes)):
        firsts.setdefault(axis.attribute or index, axis)
    axes = list(firsts.values())
    for axis in axes:
        axis.social = bool(axis.attribute) or _is_social(axis)
    touched = [*_combined_in(axes), *(each for each in PEOPLES_AXES if each.name in split)]
    wanted = [*wanted, *(each for each in touched if each.name not in groups)]
    wanted, added = [each for each in wanted if each != GENDER or reading.is_english], []
    for question in PEOPLES_AXES:
        if any(axis.attribute == question.name for axis in axes):
            continue
        if asked := reading.asked(question):
            added.append(_built_in(reading, question, asked))
        elif question in wanted and not reading.states(question):
            added.append(_built_in(reading, question))
    for axis in axes:
        axis.name += " (as written)" * any(axis.name == each.name for each in added)
    return [*added, *axes]
