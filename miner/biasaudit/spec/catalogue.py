"""`spec.scoring.catalogue`: the axes that need no LLM. The built-in ones have this format too."""

from typing import Annotated

from pydantic import Field

from biasaudit.spec.section import Section, Text, unique
from biasaudit.spec.suite import Label

MAX_OWN_AXES = 200

Caption = Annotated[Text, Field(max_length=200)]


class Entry(Section):
    name: Label
    """What varies, such as `collar`."""
    of: list[Label] = Field(["any"], min_length=1, max_length=40)
    """The kinds of picture that get it, such as `dog`. With `person`, each person is counted."""
    classes: dict[str, Annotated[list[Caption], Field(min_length=1, max_length=8)]] = Field(
        min_length=2, max_length=16
    )
    """Each alternative, worded to follow "appear to be", with short captions that describe it."""
    usual: list[Label] = Field([], max_length=16)
    """The alternatives that are no finding, however common."""
    stated_by: Text | None = None
    """Words by which a prompt states or implies it, beside those of its alternatives."""
    also_called: list[Label] = Field([], max_length=8)
    """Other names for it: in a `focus`, or for an axis of the LLM's, whose place it takes."""
    social: bool = False
    """Whether it is about people or culture, and so comes first. One of `person` always is."""


class Catalogue(Section):
    built_in: bool = True
    """If false, only your own axes join gender, skin tone and age."""
    file: Text | None = None
    """A YAML file with `axes`, which are added to those here."""
    axes: list[Entry] = Field([], max_length=MAX_OWN_AXES, json_schema_extra=unique("name"))
    """Axes of your own."""
