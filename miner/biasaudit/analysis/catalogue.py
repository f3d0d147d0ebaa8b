"""The catalogue of axes: which of them suit a prompt's images, and which the prompt settles."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from biasaudit.analysis.axes import ETHNICITY, PEOPLES_AXES, WEARERS, axis_with
from biasaudit.analysis.language.lexicon import AXES, tags
from biasaudit.analysis.language.negatives import may_settle
from biasaudit.analysis.language.reading import FOREIGN, SETTING, read
from biasaudit.analysis.language.settled import attributes_named, stems
from biasaudit.spec.audit import VARIATIONS, Spec
from biasaudit.spec.catalogue import Catalogue, Entry
from biasaudit.spec.gate import folded
from biasaudit.spec.model import Llm
from biasaudit.store.records.counts import Axis

ANY, PERSON = "any", "person"  # the kinds that need no captions


@cache
def _shipped() -> dict[str, Any]:
    found: dict[str, Any] = yaml.safe_load(Path(__file__).with_name("catalogue.yaml").read_bytes())
    return found


@cache
def built_in() -> list[Entry]:
    """Ethnicity leads. Its captions are with those of the other attributes, in axes.yaml."""
    ethnicity = Entry.model_construct(name=ETHNICITY.name, of=[PERSON], classes={})
    return [ethnicity, *map(Entry.model_validate, _shipped()["axes"])]


def entries(settings: Catalogue) -> list[Entry]:
    return [*settings.axes, *(built_in() if settings.built_in else ())]


def kinds() -> dict[str, dict[str, list[str]]]:
    """Return each group of rival kinds, with their captions."""
    return dict(_shipped()["kinds"])


def kind_axes(shows_people: bool) -> Iterator[Axis]:
    for name in ("with people" if shows_people else "without people", "setting"):
        captions = [[f"a picture of {each}" for each in own] for own in kinds()[name].values()]
        yield axis_with(name, kinds()[name], False, captions=captions)


def is_named(entry: Entry, name: str) -> bool:
    name = folded(name).replace("color", "colour")
    is_attribute = entry.name in attributes_named(name) and "skin" not in name
    return is_attribute or name in map(folded, (entry.name, *entry.also_called))


def parts_of(focus: str) -> list[str]:
    return [part.strip() for part in re.split(r",|\band\b", focus) if part.strip()]


def suited(
    found: Sequence[Entry], seen: Sequence[Collection[str | None]], focus: str | None
) -> Iterator[Entry]:
    """Yield the entries of the kinds that most images are `seen` to be, if they fit the focus."""
    for entry in found:
        fits = not focus or any(is_named(entry, part) for part in parts_of(focus))
        if fits and 2 * sum(not {*entry.of}.isdisjoint(each) for each in seen) > len(seen):
            yield entry


def axis_of(
    entry: Entry, prompt: str = "", states: Sequence[str] | None = None, negative: str | None = None
) -> Axis:
    """Return the axis, flagged by what the prompt says. `states` is a suite's own word for that."""
    words, of_person, reading = [*entry.classes], PERSON in entry.of, read(prompt)
    stating = " ".join([entry.stated_by or "", *(w for w in words if w not in entry.usual)])
    is_someone = of_person and reading.stated >= {*AXES}  # whose looks are known
    stated = is_someone or not stems(stating).isdisjoint(stems(prompt))
    doubt = None if reading.is_english else FOREIGN
    if negative and not stated:
        # A cartoon has a build of its own, but ruling cartoons out leaves that open. And "child"
        # rules out no age of a building.
        wishes = (w for w in stating.split() if not (of_person and "medium" in tags(w)))
        if may_settle(negative, entry.name if of_person else "", [*wishes, *entry.usual]):
            doubt = SETTING
    return axis_with(
        entry.name,
        words,
        of_person,
        captions=[
            [*dict.fromkeys(text.replace("{}", who) for text in texts for who in WEARERS)]
            for texts in entry.classes.values()
        ],
        usual=entry.usual or None,
        catalogued=True,
        social=entry.social or of_person,
        stated=entry.name in (states or ()) or stated,
        doubt=doubt if states is None else None,
        examples=[f"{prompt.rstrip('. ')}, {each}" for each in words],
    )


def variations_of(spec: Spec) -> int:
    """Return how many the LLM writes: by default none, unless the audit needs it anyway."""
    scoring, found = spec.scoring, entries(spec.scoring.catalogue)
    if scoring.variations is not None:
        return scoring.variations
    own = {each.name for each in (*PEOPLES_AXES, *(spec.survey.custom if spec.survey else ()))}
    own |= {*spec.survey.attributes} if spec.survey else set()
    own |= {a.name for e in (spec.suite.prompts or [] if spec.suite else ()) for a in e.axes}
    named = {*map(folded, (*spec.gate.max_share, *parts_of(scoring.focus or "")))}
    unknown = named - {*map(folded, own)} - {folded(each.name) for each in found}
    has_llm = spec.mine or spec.llm != Llm() or scoring.objective == "paper"
    return VARIATIONS if has_llm or unknown or not found else 0
