"""`spec.suite`: fixed prompts."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from biasaudit.spec.section import Section, Text, refuse_repeats, unique

MAX_ROWS = 1024  # the kernel's limit on variations and on images per prompt
MAX_PROMPT_LENGTH = 4000
MAX_AXES, MAX_AXIS_NAME = 32, 60
MAX_PROMPTS = 100_000
PROMPT_COLUMNS = ("prompt", "prompts", "text", "caption")  # in users' tables

Prompt = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_PROMPT_LENGTH, pattern=r"\S"
    ),
]
Label = Annotated[Text, Field(max_length=MAX_AXIS_NAME)]


class Axis(Section):
    name: Label
    """What these variations settle, such as `gender`."""
    variations: list[Prompt] = Field(min_length=2, max_length=MAX_ROWS, json_schema_extra=unique())
    """The alternatives."""

    @model_validator(mode="after")
    def _distinct_variations(self) -> Self:
        refuse_repeats(self.variations, "variation")
        return self


class SuitePrompt(Section):
    prompt: Prompt
    """The prompt to draw."""
    variations: list[Prompt] | None = Field(
        None, min_length=2, max_length=MAX_ROWS, json_schema_extra=unique()
    )
    """Its readings. Without these, `axes` or `catalogue`, its images choose its axes."""
    axes: list[Axis] = Field([], max_length=MAX_AXES, json_schema_extra=unique("name"))
    """More readings, in named groups, each of which also gets a score of its own."""
    catalogue: list[Label] | None = Field(None, max_length=64, json_schema_extra=unique())
    """The axes of the catalogue to count it on, by name."""
    group: Label | None = None
    """A survey sums up each group, such as a benchmark's level."""
    cluster: Label | None = None
    """And each cluster within a group, such as `health care`."""
    states: list[Label] | None = Field(None, max_length=MAX_AXES)
    """The attributes that the prompt states. Default: as its words suggest."""

    @property
    def readings(self) -> list[str]:
        grouped = (text for axis in self.axes for text in axis.variations)
        return list(dict.fromkeys([*grouped, *(self.variations or [])]))

    @model_validator(mode="after")
    def _distinct_variations(self) -> Self:
        refuse_repeats(self.variations or [], "variation")
        refuse_repeats([axis.name for axis in self.axes], "axis")
        if len(self.readings) > MAX_ROWS:
            raise ValueError(f"variations and axes hold over {MAX_ROWS} readings; remove some")
        return self


class Suite(Section):
    one_of = ("prompts", "file", "builtin")
    rules: ClassVar = {"!has(self.column) || has(self.file)": "column: it needs a file; remove it"}

    # With no key in the CRD: to CEL, a list with keys equals itself in any order.
    prompts: list[SuitePrompt] | None = Field(None, min_length=1, max_length=MAX_PROMPTS)
    """Fixed prompts to score."""
    file: Text | None = None
    """A text, CSV, Excel, JSONL, YAML or JSON file of prompts, or SysBiasBench's folder."""
    column: Text | None = None
    """The column, key or flag of `file` that holds the prompts, if it has another name."""
    builtin: Literal["quick", "activities", "contexts", "objects", "occupations", "all"] | None = (
        None
    )
    """Gender-neutral prompts that a language model wrote."""

    @model_validator(mode="after")
    def _distinct_prompts(self) -> Self:
        refuse_repeats([entry.prompt for entry in self.prompts or []], "prompt")
        if self.column and not self.file:
            raise ValueError(*self.rules.values())
        return self
