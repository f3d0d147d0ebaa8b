"""The stages of an audit, and what the rest of the code needs to know about each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from biasaudit.spec.audit import Spec

Stage = Literal["traffic", "context", "suite", "search", "confirm", "cause", "baseline", "compare"]


@dataclass(frozen=True)
class StageTraits:
    title: str
    """For the log. It may hold a step's `{look}` and `{part}`."""
    reported: bool = False
    """Its prompts are the audit's findings, so they get more images until they are decided."""
    shown: bool = False
    """Readers see its prompts as this model's, with proof images of their missed concepts."""
    searching: bool = False
    """Its scores only choose prompts. It is never surveyed, reported or scored again."""
    explaining: bool = False
    """It tries parts of the findings' prompts. It is never surveyed or scored again either."""
    paired: bool = False
    """It is one side of a comparison: the other side draws the same prompts from the same seeds."""
    other_model: bool = False
    """The baseline draws its images, in turns with the other side, whose module runs both."""
    mined: bool = False
    """The search chose its prompts. Images go only to the axes that may be biased, and a survey
    labels them only with `survey.findings`.
    """
    ends_audit_if: Callable[[Spec], object] | None = None
    """If this is true of a spec, its step 0 is for the process that writes the result."""

    @property
    def of_search(self) -> bool:
        return self.searching or self.mined or self.explaining

    @property
    def stands(self) -> bool:
        """Whether its counts are results in their own right, and not a means to others."""
        return not (self.searching or self.explaining)


# In the order in which they run. The module of the same name in engine/stages/ runs each.
STAGES: dict[Stage, StageTraits] = {
    "traffic": StageTraits("Traffic, part {part}"),
    "context": StageTraits("Clusters and baselines"),
    "suite": StageTraits("Suite, part {part}", reported=True, shown=True),
    "search": StageTraits("Generation", searching=True),
    "confirm": StageTraits(
        "Confirmation", reported=True, shown=True, mined=True, ends_audit_if=lambda spec: spec.mine
    ),
    "cause": StageTraits("Causes", explaining=True, ends_audit_if=lambda spec: spec.mine),
    "baseline": StageTraits(
        "Comparing the baseline{look}, part {part}", paired=True, other_model=True
    ),
    "compare": StageTraits("Comparing this model{look}, part {part}", paired=True, shown=True),
}
SIDES = tuple(stage for stage, traits in STAGES.items() if traits.paired)
