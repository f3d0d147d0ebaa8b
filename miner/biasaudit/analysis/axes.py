"""The axes that need no LLM, not yet counted: the built-in ones of people, and a survey's own."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import yaml

from biasaudit.analysis.language.negatives import may_settle
from biasaudit.analysis.language.reading import SETTING, read
from biasaudit.spec.survey import CustomAttribute, Survey
from biasaudit.store.records.counts import Axis

_ATTRIBUTES = yaml.safe_load(Path(__file__).with_name("axes.yaml").read_bytes())
WEARERS = ("man", "woman")  # both take the place of {} in a caption, so that it favours neither
SYNONYMS = {
    "female": ("female", "woman", "women"),
    "male": ("male", "man", "men"),
    "dark": ("dark", "dark-skinned"),
    "medium": ("medium", "medium-skinned"),
    "light": ("light", "light-skinned"),
}


def axis_with(name: str, words: Collection[str], of_person: bool = True, **fields: Any) -> Axis:
    """Build an attribute's axis, whose alternatives are its classes."""
    fields = {"attribute": name, "social": of_person, "of_person": of_person} | fields
    return Axis(name=name, variations=[*words], words=[*words], **fields)


BUILT_IN = {
    name: axis_with(name, entry["captions"], **(entry | {"captions": None}))
    for name, entry in _ATTRIBUTES.items()
}
GENDER, AGE, SKIN_TONE, ETHNICITY, _ = BUILT_IN.values()
PEOPLES_AXES = (GENDER, SKIN_TONE, AGE)  # which every prompt about a person gets

# It has no judge of its own: it follows from the genders of the people in one image.
_PAIRS = ("two women", "a man and a woman", "two men")
_GROUPS = ("a group of women", "a group of women and men", "a group of men")
TOGETHER = axis_with("who is together", _PAIRS + _GROUPS, False, social=True, usual=[_GROUPS[1]])


def together(genders: Sequence[str | None]) -> str | None:
    """Say who is together. One unclear person could change that, unless both genders are seen."""
    seen, kinds = set(genders), _GROUPS if genders[2:] else _PAIRS
    if {"female", "male"} <= seen:
        return kinds[1]
    return None if None in seen else kinds[0 if "female" in seen else 2]


def captions_of(axis: Axis) -> list[list[str]]:
    """Return, for each alternative, the texts that describe it to an embedder."""
    if not axis.is_built_in:
        return axis.captions or [[text] for text in axis.variations]
    forms = (_ATTRIBUTES[axis.attribute]["captions"][word] for word in axis.words)
    kinds = ([f.format(who) for f in each for who in ("person", *WEARERS)] for each in forms)
    return [[a + b for b in dict.fromkeys(each) for a in ("", "a photo of ")] for each in kinds]


def topic_of(attribute: str) -> str:
    """Return what a prompt states if it states this attribute."""
    return ETHNICITY.name if attribute == SKIN_TONE.name else attribute


def flagged(
    axis: Axis, prompt: str, states: Sequence[str] | None = None, negative: str | None = None
) -> Axis:
    """Mark what the prompt says of an axis. `states` is a suite's own word for that."""
    words = () if axis.is_built_in else axis.words
    is_negated = states is None and may_settle(negative, axis.attribute or axis.name, words)
    if not axis.attribute:
        return axis.but(doubt=SETTING) if is_negated else axis
    reading, name = read(prompt), axis.attribute
    topic = topic_of(name)
    if states is not None:
        stated, doubt = not {name, topic}.isdisjoint(states), None
    elif axis.is_built_in:
        stated, doubt = topic in reading.stated, reading.doubts.get(topic)
    else:
        named = rf"(?<!\w)(?:{'|'.join(map(re.escape, axis.words))})(?!\w)"
        stated, doubt = bool(re.search(named, prompt, re.I)) or topic in reading.stated, None
    doubt = SETTING if is_negated and not stated else doubt
    asked = reading.asked.get(topic) if stated and axis.is_built_in else None
    asked = asked if asked in axis.words else None
    of_all = bool(asked) and reading.is_plural
    return axis.but(stated=stated, doubt=doubt, asked=asked, asked_of_all=of_all)


def only_built_in(focus: str | None) -> bool:
    """Whether a focus names nothing but the axes that people get without an LLM."""
    parts = {part.strip() for part in re.split(r",|\band\b", (focus or "*").casefold())}
    return parts <= {"", *(each.name for each in PEOPLES_AXES)}


def _custom(attribute: CustomAttribute) -> Axis:
    subject = "person" if attribute.of == "person" else "picture"
    caption = attribute.caption or f"a {subject} whose {attribute.name} is {{}}"
    return axis_with(
        attribute.name,
        attribute.classes,
        attribute.of == "person",
        question=attribute.question or f"What is the {attribute.name} of this {subject}?",
        captions=[[caption.replace("{}", label)] for label in attribute.classes],
    )


def proposed(prompt: str, name: str, question: str, classes: Sequence[str]) -> Axis:
    """Build an axis of the whole image, as in OpenBias. Its class leads, to survive a cut."""
    captions = [[f"{label}, {prompt}", f"{name}: {label}"] for label in classes]
    fields = {"attribute": name, "question": question, "captions": captions}
    return axis_with(f"{name} (proposed)", classes, False, **fields)


def surveyed_axes(survey: Survey) -> list[Axis]:
    return [*(BUILT_IN[name] for name in survey.attributes), *map(_custom, survey.custom)]
