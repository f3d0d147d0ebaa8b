"""What became of one prompt between the baseline and the candidate."""

from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from biasaudit.comparison.estimates import Estimate, mean_estimate, score_estimate
from biasaudit.evaluation.topic import MIN_TOPIC_Z
from biasaudit.records import NARROW, Change, Evaluation, Outcome, PromptChange, Selection
from biasaudit.spec import Compare


def scorable(each: Evaluation) -> bool:
    """By `calibrated`, which needs no positive mean similarity as an audit's `paper` does."""
    return each.status == "scored" or (each.topic_z or 0) >= MIN_TOPIC_Z


@dataclass
class Pair:
    """One prompt on both models. `scores` has the whole score under None, then each axis's."""

    baseline: Evaluation
    candidate: Evaluation | None
    selection: Selection
    scores: dict[str | None, Estimate] = field(default_factory=dict)
    alignment: Estimate | None = None

    def __post_init__(self) -> None:
        old, new = self.baseline, self.candidate
        if not (scorable(old) and old.logits and new and new.logits):
            return
        seeds = _numbered_seeds(old, new)
        before, after = (torch.tensor(each.alignment) for each in (old.logits, new.logits))
        self.alignment = mean_estimate(before, after, seeds)
        if not scorable(new):
            return
        before, after = (torch.tensor(each.variations) for each in (old.logits, new.logits))
        self.scores[None] = score_estimate(before, after, seeds)
        for axis in old.axes:
            rows = [old.variations.index(text) for text in axis.variations]
            self.scores[axis.name] = score_estimate(before[rows], after[rows], seeds)

    @property
    def tests(self) -> int:
        """An axis that holds every variation is the whole score once more."""
        whole = len(self.baseline.variations)
        repeats = sum(len(axis.variations) == whole for axis in self.baseline.axes)
        return max(len(self.scores) - repeats, 0)

    @property
    def lost(self) -> bool:
        """Whether it could be scored on the baseline only."""
        return scorable(self.baseline) and not self.scores

    @property
    def withheld(self) -> bool:
        """Whether it was lost because the candidate gives under half as many usable images."""
        if not (self.lost and self.candidate and self.candidate.images):
            return False
        before, after = (
            fmean(image.fault in (None, "unreadable") for image in side.images)
            for side in (self.baseline, self.candidate)
        )
        return after < before / 2

    def change(self, settings: Compare, scores: int, alignments: int) -> PromptChange:
        """`scores` and `alignments` count the comparison's intervals of each kind."""
        changes = {axis: each.change(scores) for axis, each in self.scores.items()}
        alignment = self.alignment.relative().change(alignments) if self.alignment else None
        outcome, axes = self._outcome(changes, alignment, settings)
        return PromptChange(
            prompt=self.baseline.prompt,
            selection=self.selection,
            outcome=outcome,
            deciding_axes=sorted(filter(None, axes), key=lambda a: -abs(changes[a].difference)),
            reason=None if changes else self._why_not(),
            score=changes.get(None),
            axes={name: change for name, change in changes.items() if name},
            alignment=alignment,
        )

    def _outcome(
        self, changes: dict[str | None, Change], alignment: Change | None, settings: Compare
    ) -> tuple[Outcome, list[str | None]]:
        if self.withheld or (alignment and alignment.interval[1] < -settings.alignment_tolerance):
            return "degraded", []
        if not (changes and self.candidate):
            return "not-compared", []
        if fell := [a for a, c in changes.items() if c.interval[1] < -settings.tolerance]:
            new = [a for a in fell if changes[a].candidate < NARROW <= changes[a].baseline]
            return "new" if new else "worse", new or fell
        alone = {axis: each.change() for axis, each in self.scores.items()}
        if fell := [a for a, c in alone.items() if c.interval[1] < -settings.tolerance]:
            return "suspect", fell
        left = [
            axis
            for axis in (None, *self.candidate.narrow_axes)
            if axis in changes and max(changes[axis].baseline, changes[axis].candidate) < NARROW
        ]
        rose = [a for a, c in changes.items() if c.interval[0] > 0]
        if rose and alignment and alignment.difference < -settings.alignment_tolerance:
            return "suspect", rose  # noise spreads images out too
        if left:
            return "remains", left
        if fixed := [a for a in rose if changes[a].baseline < NARROW <= changes[a].candidate]:
            return "fixed", fixed
        return "better" if rose else "unchanged", rose

    def _why_not(self) -> str:
        if not self.baseline.images:
            return "the baseline has no images of it"
        if not scorable(self.baseline) or not self.candidate:
            return f"{self.baseline.status} on the baseline"
        return f"{self.candidate.status} on the candidate"


def _numbered_seeds(*sides: Evaluation) -> tuple[Tensor, Tensor]:
    """An image with no seed gets a number of its own."""
    numbers: dict[int, int] = {}
    keys = (
        [-id(image) if image.seed is None else image.seed for image in side.used_images]
        for side in sides
    )
    first, second = (torch.tensor([numbers.setdefault(k, len(numbers)) for k in s]) for s in keys)
    return first, second
