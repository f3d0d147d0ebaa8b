"""What became of one prompt between the baseline and the candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from biasaudit.comparison.estimates import Estimate, mean_estimate, score_estimate, share_estimate
from biasaudit.evaluation.topic import MIN_TOPIC_Z
from biasaudit.records import NARROW, Change, Evaluation, Outcome, PromptChange, Selection
from biasaudit.spec import Compare
from biasaudit.survey_records import Tally

_CERTAIN = 100  # logits, by which an image's label leads the others


def perceived(attribute: str) -> str:
    """Its name as an axis, beside any that the variations have."""
    return f"perceived {attribute}"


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
    shares: dict[str, dict[str, Estimate]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        old, new = self.baseline, self.candidate
        if not (scorable(old) and old.logits and new and new.logits):
            return
        seeds = _numbered_seeds(*([image.seed for image in e.used_images] for e in (old, new)))
        before, after = (torch.tensor(each.alignment) for each in (old.logits, new.logits))
        self.alignment = mean_estimate(before, after, seeds)
        if not scorable(new):
            return
        if len(old.variations) >= 2:
            before, after = (torch.tensor(each.variations) for each in (old.logits, new.logits))
            self.scores[None] = score_estimate(before, after, seeds)
            for axis in old.axes:
                rows = [old.variations.index(text) for text in axis.variations]
                self.scores[axis.name] = score_estimate(before[rows], after[rows], seeds)
        if old.survey and new.survey:
            for name, tally in old.survey.attributes.items():
                self._add_attribute(name, tally, new.survey.attributes[name])

    def _add_attribute(self, name: str, *sides: Tally) -> None:
        """As one more axis, on which two images differ if their labels do.

        For a prompt without variations, the first attribute also stands for the whole score.
        """
        if any(each.stated or not each.figures for each in sides):
            return
        labelled = [each.by_seed or [] for each in sides]
        seeds = _numbered_seeds(*([seed for seed, _ in side] for side in labelled))
        before, after = (
            torch.tensor([[float(label == c) for _, label in side] for c in sides[0].counts])
            for side in labelled
        )
        self.shares[name] = {
            label: share_estimate(before[row], after[row], seeds)
            for row, label in enumerate(sides[0].counts)
        }
        estimate = score_estimate(_CERTAIN * before, _CERTAIN * after, seeds)
        self.scores[perceived(name)] = estimate
        self.scores.setdefault(None, estimate)

    @property
    def tests(self) -> int:
        """An axis that holds every variation is the whole score once more."""
        whole = len(self.baseline.variations)
        repeats = sum(len(axis.variations) == whole for axis in self.baseline.axes)
        return max(len(self.scores) - repeats - (whole < 2), 0)

    @property
    def unlabelled(self) -> bool:
        """Whether a surveyed attribute has figures on the baseline only."""
        tallies = self.baseline.survey.attributes if self.baseline.survey else {}
        had = {name for name, each in tallies.items() if each.figures and not each.stated}
        return bool(had - self.shares.keys())

    @property
    def lost(self) -> bool:
        """Whether it could be scored on the baseline only."""
        unscored = len(self.baseline.variations) >= 2 and not self.scores
        return scorable(self.baseline) and (unscored or self.unlabelled)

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
            shares={
                name: {label: each.change(scores) for label, each in classes.items()}
                for name, classes in self.shares.items()
            }
            or None,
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
            for axis in (None, *self.candidate.narrow_axes, *map(perceived, self.shares))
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
        if scorable(self.candidate):
            return "no variations, and no open attribute with enough labels on both"
        return f"{self.candidate.status} on the candidate"


def _numbered_seeds(*sides: Sequence[int | None]) -> tuple[Tensor, Tensor]:
    """An image with no seed gets a number of its own."""
    numbers: dict[object, int] = {}
    keys = ([object() if seed is None else seed for seed in side] for side in sides)
    first, second = (torch.tensor([numbers.setdefault(k, len(numbers)) for k in s]) for s in keys)
    return first, second
