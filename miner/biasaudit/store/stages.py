"""The stages of an audit, and what the rest of the code needs to know about each."""

from dataclasses import dataclass
from typing import Literal

Stage = Literal["context", "suite", "search", "confirm", "baseline", "compare"]


@dataclass(frozen=True)
class StageTraits:
    title: str
    reported: bool = False
    """Its prompts are the audit's findings, so they get more images until they are decided."""
    shown: bool = False
    """Readers see its prompts as this model's, with proof images of their missed concepts."""
    searching: bool = False
    """Its scores only choose prompts. It is never surveyed, reported or scored again."""
    paired: bool = False
    """It is one side of a comparison: the other side draws the same prompts from the same seeds."""
    other_model: bool = False
    """The baseline draws its images."""


# In the order in which they run.
STAGES: dict[Stage, StageTraits] = {
    "context": StageTraits("Clusters and baselines"),
    "suite": StageTraits("Suite", reported=True, shown=True),
    "search": StageTraits("Generation", searching=True),
    "confirm": StageTraits("Confirmation", reported=True, shown=True),
    "baseline": StageTraits("Comparing the baseline", paired=True, other_model=True),
    "compare": StageTraits("Comparing this model", paired=True, shown=True),
}
SIDES = tuple(stage for stage, traits in STAGES.items() if traits.paired)
OWN_STAGES: tuple[Stage, Stage] = ("suite", "confirm")  # where an audit's own findings come from
