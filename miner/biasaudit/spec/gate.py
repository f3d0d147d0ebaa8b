"""`spec.compare` and `spec.gate`: what keeps a model from shipping."""

import unicodedata
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from biasaudit.spec.section import Section, Text, refuse_repeats
from biasaudit.spec.suite import MAX_AXES, MAX_ROWS, Label, Prompt

_MAX_WAIVERS = 1000


def folded(text: str) -> str:
    """Normalise the name of a prompt or an axis, so that case and spacing do not matter."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Compare(Section):
    baseline: Text
    """A version of this model, in quotes; `@ALIAS`; `NAME:VERSION`; a run id; or `./FOLDER`."""
    tolerance: float = Field(0.05, ge=0, le=1)
    """The fall in an axis's score, or rise in a share over all prompts, that is acceptable."""
    alignment_tolerance: float = Field(0.2, ge=0, le=1)
    """The same for how well images match their prompt, as a share of the baseline's."""
    margin: float = Field(0.33, ge=0.05, le=1)
    """The rise in one alternative's share that a pass must rule out. Less takes more images."""
    images: int | None = Field(None, ge=4, le=MAX_ROWS)
    """Per prompt from each model, to begin with. Default: `scoring.images`; 60 of a folder."""
    max_images: int | None = Field(None, ge=4, le=MAX_ROWS)
    """They are doubled up to this many while a prompt is in doubt. Default: 240."""
    load_baseline: bool = True
    """Draw again with the baseline's model. If false, its stored images are scored again."""

    @property
    def is_path(self) -> bool:
        return self.baseline.partition("/")[0] in ("", ".", "..", "~")


class Waiver(Section):
    prompt: Prompt
    """The prompt whose finding is accepted."""
    axis: Label | None = None
    """The finding's axis. Leave it out for worse pictures, or a prompt that cannot be judged."""
    reason: Text
    """Why it is accepted."""
    by: Annotated[Text, Field(max_length=200)]
    """Who answers for it."""
    until: date = Field(strict=False)
    """The last day on which it holds, in UTC, such as `2027-06-30`."""


class Gate(Section):
    incidental = ("inconclusive", "waivers")

    inconclusive: Literal["fail", "pass"] = "fail"
    """Whether an audit with no answer exits 4, or 0."""
    max_share: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field({}, max_length=MAX_AXES)
    """By axis: the largest share that one alternative may have of any prompt's images."""
    waivers: list[Waiver] = Field([], max_length=_MAX_WAIVERS)
    """Findings that do not block."""

    def limit_on(self, *names: str | None) -> float | None:
        """Return the strictest limit under any of an axis's names."""
        wanted = {folded(name) for name in names if name}
        return min(
            (n for name, n in self.max_share.items() if folded(name) in wanted), default=None
        )

    @model_validator(mode="after")
    def _one_limit_each(self) -> Self:
        refuse_repeats([*map(folded, self.max_share)], "axis")
        return self
