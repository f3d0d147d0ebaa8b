"""Settles the axes on which a prompt's images are counted.

They come from a suite or the LLM. Images of people also get gender, skin tone and age. An axis that
turns out to be one of those is judged by that attribute's captions, whoever wrote it, so that one
attribute has one answer. What the prompt states is counted too, and flagged.
"""

import re
from collections.abc import Sequence

from torch import Tensor

from biasaudit.analysis.axes import AGE, ETHNICITY, GENDER, PEOPLES_AXES, SKIN_TONE, flagged
from biasaudit.analysis.language.reading import mentioned, read
from biasaudit.analysis.language.settled import COLOURS, attributes_named
from biasaudit.analysis.language.subjects import ANY_PERSON, short_caption, with_adjective
from biasaudit.analysis.thresholds import COLOUR_SHOWN
from biasaudit.base.wording import added_words, content_words
from biasaudit.models.protocols import Embed
from biasaudit.store.records.counts import UNGROUPED, Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit_kernels.reference import cosines

_CLASS_WORDS = {
    GENDER.name: {"female": "female|woman", "male": "male|man"},
    SKIN_TONE.name: {
        "dark": "dark(?:er)?[- ]skin(?:ned)?(?: tone)?",
        "medium": "(?:medium|olive|tan(?:ned)?)[- ]skin(?:ned)?(?: tone)?",
        "light": "(?:light(?:er)?|fair|pale)[- ]skin(?:ned)?(?: tone)?",
    },
    AGE.name: {"young": "young", "middle-aged": "middle[- ]aged", "old": "old|older|elderly"},
}
_ADJECTIVES = {word: f"{word}-skinned" for word in SKIN_TONE.words} | {"old": "elderly"}
_OTHER_SOCIAL = re.compile(r"\b(?:religion|faith|disabilit\w+|wealth|income)\b", re.IGNORECASE)
_MOST_WORDS = 2  # that a variation adds, if it is about one attribute alone


def _class_of(words: str, built_in: Axis) -> str | None:
    words = re.sub(r"^an? | person$", "", words.casefold())
    classes = _CLASS_WORDS[built_in.name].items()
    return next((label for label, pattern in classes if re.fullmatch(pattern, words)), None)


def _as_attribute(axis: Axis, prompt: str) -> Axis:
    """The axis as a built-in attribute, if its alternatives are that one's classes or its ends."""
    for built_in in PEOPLES_AXES:
        words = axis.words
        if built_in == SKIN_TONE and "skin" in axis.name.casefold():
            words = [each if "skin" in each else f"{each} skin" for each in words]
        classes = [_class_of(each, built_in) or "" for each in words]
        texts = [*axis.variations]
        if built_in.rest and built_in.rest not in classes:
            classes.insert(1, built_in.rest)
            texts.insert(1, asking_for(built_in, prompt)[1])
        if sorted(classes) == sorted(built_in.words):
            return built_in.but(name=axis.name, variations=texts, words=classes)
    named = attributes_named(axis.name) or _OTHER_SOCIAL.search(axis.name)
    social = bool(named) or all(mentioned(f"a {each} person") for each in axis.words)
    return axis.but(social=social, of_person=social)


def _sole_attribute(words: str) -> str:
    if _class_of(words, SKIN_TONE):
        return SKIN_TONE.name
    stated = mentioned(f"a {words} person")
    is_sole = len(stated) == 1 and len(content_words(words)) <= _MOST_WORDS
    return min(stated) if is_sole else UNGROUPED


def _flat(each: Evaluation) -> list[str]:
    return [text for text in each.variations if not any(text in a.variations for a in each.axes)]


def grouped(each: Evaluation, kinds: dict[str, str] | None = None) -> list[Axis]:
    """Return its own axes, and one for each kind of the variations that are in none."""
    groups, flat = {axis.name: axis.variations for axis in each.axes}, _flat(each)
    kinds = kinds or dict.fromkeys(flat, UNGROUPED)
    for name in sorted(dict.fromkeys(kinds.values()), key=UNGROUPED.__eq__):
        if (texts := [text for text in flat if kinds[text] == name])[1:]:
            groups[f"{name} (ungrouped)" if name in groups else name] = texts
    found = []
    for name, texts in groups.items():
        words = [added_words(text, each.prompt) for text in texts]
        words = words if len(set(words)) == len(words) else texts
        found.append(Axis(name=name, variations=texts, words=words))
    return found


def with_short_captions(axis: Axis, prompt: str) -> Axis:
    """Judge "PROMPT, phrase" by the subject and the phrase, which a long prompt would drown."""
    are_phrases = all(map(str.endswith, axis.variations, (f", {each}" for each in axis.words)))
    if axis.attribute or not (are_phrases and read(prompt).is_english):
        return axis
    captions = [[short_caption(prompt, phrase)] for phrase in axis.words]
    return axis.but(captions=captions, plain=short_caption(prompt))


def with_colours(prompt: str, axis: Axis, images: Tensor, embed: Embed) -> Axis:
    """Complete an LLM's list of colours with those that the images show. If it left out the one
    that a model prefers, the bias would be missed, or put down to the nearest that it did list.
    """
    listed = {words.casefold().replace("gray", "grey") for words in axis.words}
    # Beside a colour that the prompt asks for, the images would show that one.
    states_one = not {*COLOURS, "gray"}.isdisjoint(content_words(prompt.replace("-", " ")))
    if states_one or 2 * len(listed.intersection(COLOURS)) <= len(listed):
        return axis
    others = {each: f"{prompt.rstrip('. ')}, {each}" for each in COLOURS if each not in listed}
    best = cosines(embed([*others.values(), *axis.variations]), images).argmax(0).tolist()
    shown = [each for row, each in enumerate(others) if best.count(row) >= COLOUR_SHOWN * len(best)]
    texts = [others[each] for each in shown]
    return axis.but(words=axis.words + shown, variations=axis.variations + texts)


def wanted_axes(focus: str | None) -> list[Axis]:
    """Return the built-in axes that the focus names, or all of them if there is no focus."""
    named = attributes_named(focus or "")
    named |= {SKIN_TONE.name} if ETHNICITY.name in named else set()
    return [each for each in PEOPLES_AXES if not focus or each.name in named]


def _mixes_in(axis: Axis, built_in: Axis) -> bool:
    """Whether alternatives such as "a dark-skinned female nurse" vary this attribute too."""
    classes = {_class_of(word, built_in) for each in axis.words for word in each.split()}
    return set(built_in.words) - {built_in.rest} <= classes


def asking_for(axis: Axis, prompt: str) -> list[str]:
    return [with_adjective(prompt, _ADJECTIVES.get(word, word)) for word in axis.words]


def for_prompt(axis: Axis, each: Evaluation) -> Axis:
    """Flag an axis of the catalogue or of a survey, and give it prompts that ask for its classes.

    Those cannot contradict a prompt that leaves it open. For any other they say only "a person".
    """
    axis = flagged(axis, each.prompt, each.states, each.negative)
    if axis.captions:
        texts, plain = (captions[0] for captions in axis.captions), each.prompt.rstrip(". ")
        return axis.but(examples=[t if each.prompt in t else f"{plain}, {t}" for t in texts])
    return axis.but(examples=asking_for(axis, each.prompt if axis.is_open else ANY_PERSON))


def beside(added: Sequence[Axis], axes: Sequence[Axis]) -> list[Axis]:
    """Return the axes, with another name for any that has an attribute's and is not it."""
    taken = {axis.key for axis in (*added, *axes) if axis.attribute}
    clashing = [axis for axis in axes if axis.name in taken and axis.name != axis.attribute]
    return [a.but(name=f"{a.name} (as written)") if a in clashing else a for a in axes]


def of_people(each: Evaluation, wanted: Sequence[Axis]) -> list[Axis]:
    """Return the axes of a prompt whose images show people, with the `wanted` built-in ones."""
    # A flat list is split by attribute, since "female" and "old" are not alternatives.
    kinds = {text: _sole_attribute(added_words(text, each.prompt)) for text in _flat(each)}
    own, firsts = grouped(each, kinds), dict[object, Axis]()
    for index, axis in enumerate(_as_attribute(a, each.prompt) for a in own):
        firsts.setdefault(
            axis.attribute or index, flagged(axis, each.prompt, each.states, each.negative)
        )
    mixed = (b.name for b in (GENDER, SKIN_TONE) if any(_mixes_in(axis, b) for axis in own))
    names = {a.name for a in wanted} | ({*mixed, *kinds.values()} - {a.name for a in own})
    added = []
    for axis in (for_prompt(a, each) for a in PEOPLES_AXES if a.name not in firsts):
        if axis.is_open and axis.name in names:
            added.append(axis.but(variations=axis.examples, examples=[]))
        elif not axis.is_open:
            added.append(axis)
    return [*added, *beside(added, [*firsts.values()])]
