"""One prompt on both models: the axes and the pictures that can be set against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from biasaudit.analysis.comparison.estimates import Counted, Estimate, mean_estimate
from biasaudit.analysis.comparison.losses import loss_text, losses, lost_of
from biasaudit.analysis.comparison.shift import Rules, Shift
from biasaudit.analysis.intersections import joint, pairs_of, tie
from biasaudit.analysis.thresholds import (
    COLLAPSED,
    ERROR,
    NARROW,
    RULES_OUT,
    SAME_LOGITS,
    TIED,
    UNLIKE,
)
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Outcome, Selection

_PICTURE_TESTS = 2  # alignment, and the images that are lost
_FEW = 20  # counts, in which even a collapse may be within chance


def scorable(each: Evaluation) -> bool:
    """Whether it can be compared by counts, even if the paper's score is undefined."""
    has_own_counts = any(axis.counts and not axis.by_labeller for axis in each.axes)
    return each.status not in ("off-topic", "too-few-images") or has_own_counts


def tests_of(baseline: Evaluation) -> int:
    """Count the statistical tests that this prompt takes. The number is the same at every look."""
    axes = [axis for axis in baseline.axes if axis.verified is not False]
    has_joints = sum(axis.is_built_in and axis.of_person for axis in axes) >= 2  # which share one
    return len(axes) + has_joints + _PICTURE_TESTS


def _counted(each: Evaluation, axis: Axis) -> Counted:
    """Return each clear choice with its image's seed or, lacking one, a key of its own."""
    if axis.pooled:
        return [*chain(*([(None, row)] * votes for row, votes in enumerate(axis.evidence)))]
    keys = (object() if image.seed is None else image.seed for image in each.used_images)
    return [(key, c) for i, key in enumerate(keys) for c in axis.choices_of(i) if c is not None]


@dataclass(frozen=True)
class Pair:
    baseline: Evaluation
    candidate: Evaluation | None
    selection: Selection = "neutral"
    own: Evaluation | None = None
    """The prompt in the candidate's own audit."""
    covered: Sequence[str] = ()
    """The axes of people on which earlier audits counted it."""

    def within(self, rules: Rules) -> Rules:
        sides = filter(None, (self.baseline, self.candidate))
        return replace(rules, looks=max(each.looks or 1 for each in sides))

    @cached_property
    def alignment(self) -> Estimate | None:
        old, new = self.baseline, self.candidate
        if not (scorable(old) and old.logits and new and new.logits):
            return None
        sides = ((old.used_images, old.logits), (new.used_images, new.logits))
        return mean_estimate(
            *([*zip((i.seed for i in images), e.alignment, strict=True)] for images, e in sides)
        )

    @cached_property
    def _same_images(self) -> bool:
        old, new = self.baseline, self.candidate
        assert new
        before, after = (each.logits.alignment if each.logits else [] for each in (old, new))
        return (
            len(before) == len(after)
            and not new.pool
            and len(set(before)) == len(before)  # else it may be a few pictures, again and again
            and all(abs(a - b) <= SAME_LOGITS for a, b in zip(before, after, strict=True))
        )

    @cached_property
    def _all_shifts(self) -> list[Shift]:
        old, new = self.baseline, self.candidate
        if not (scorable(old) and new and scorable(new)):
            return []
        now = {axis.name: axis for axis in new.axes}
        return [
            Shift(
                a, b, _counted(old, a), _counted(new, b), self._same_images and a.counts == b.counts
            )
            for a in old.axes
            if a.score is not None and (b := now.get(a.name))
        ]

    @cached_property
    def shifts(self) -> list[Shift]:
        """The axes on which the baseline can be believed."""
        return [each for each in self._all_shifts if each.old.usable]

    def collapsing(self, rules: Rules) -> Iterator[Shift]:
        """Yield the social axes whose judge failed, but sees a collapse: something has changed."""
        for each in (e for e in self._all_shifts if e.old.social and not e.old.usable):
            is_likely = each.is_counted and (sum(each.counts[1]) < _FEW or each.chance < ERROR)
            if is_likely and each.looks_worse(rules):
                is_narrow = each.score(rules.z).candidate < NARROW
                yield from (each,) if is_narrow or each.regression(rules) else ()

    @cached_property
    def joints(self) -> list[tuple[Shift, list[Shift]]]:
        """Each two axes of people as one, beside the two alone."""
        alone = {each.name: each for each in self.shifts if each.is_counted and each.new.choices}
        found = []
        for axes in pairs_of([each.old for each in alone.values()]):
            parts = [alone[axis.name] for axis in axes]
            shift = Shift(joint(*axes), joint(*(each.new for each in parts)), [], [])
            found += [(shift, parts)] if shift.old.usable and shift.is_counted else []
        return found

    def mixing(self, rules: Rules) -> Iterator[Shift]:
        """Yield the joint axes that look worse because their two now go together."""
        for each, parts in self.joints:
            is_tied = tie(each.new, *(part.new for part in parts)) > TIED
            if is_tied and each.looks_worse(rules) and not any(e.regression(rules) for e in parts):
                yield each

    @cached_property
    def uncovered(self) -> list[str]:
        counted = {axis.key for axis in self.baseline.counted_axes if axis.usable}
        return [name for name in self.covered if name not in counted]

    @cached_property
    def losses(self) -> list[Shift]:
        if not (scorable(self.baseline) and self.candidate):
            return []
        now = {axis.name: axis for axis in losses(self.candidate)}
        return [Shift(a, now[a.name], [], []) for a in losses(self.baseline) if a.name in now]

    @cached_property
    def now(self) -> dict[str, Axis]:
        """The candidate's axes that are compared, by `counted_as`."""
        return {e.new.counted_as: e.new for e in (*self.shifts, *self.losses) if e.is_counted}

    @cached_property
    def unmatched(self) -> list[Axis]:
        """The candidate's biases about people that have nothing of the baseline's to go by."""
        compared = {name for e in self.shifts for name in (e.old.key, e.old.meaning)}
        axes = (axis for e in (self.candidate, self.own) if e for axis in e.counted_axes)
        axes = (axis for axis in axes if not axis.catalogued)
        biased = {a.key: a for a in axes if a.social and a.is_biased and a.verified}
        return [a for a in biased.values() if compared.isdisjoint((a.key, a.meaning))]

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        return {each.name: each.estimate for each in self.shifts if each.is_counted}

    @property
    def lost(self) -> bool:
        """Whether it could be counted on the baseline only."""
        had = any(axis.usable for axis in self.baseline.axes)
        return scorable(self.baseline) and had and not any(e.is_counted for e in self.shifts)

    def pictures(self, rules: Rules) -> tuple[Outcome, str] | None:
        """Whether they are, or may be, withheld or worse, and how."""
        if not (scorable(self.baseline) and self.candidate):
            return None
        found = [*self._withheld(self.candidate, rules), *self._misaligned(rules)]
        return min(found, key=lambda each: each[0] == "suspect", default=None)

    def _withheld(self, new: Evaluation, rules: Rules) -> Iterator[tuple[Outcome, str]]:
        if new.is_one_picture:
            yield "degraded", f"All {len(new.images):,} images are one and the same picture."
        for each in (each for each in self.losses if lost_of(each.new)):
            if (outcome := each.outcome(rules.on_losses())) in ("disobeyed", "suspect"):
                yield (
                    "degraded" if outcome == "disobeyed" else outcome,
                    loss_text(each.old, each.new, new),
                )

    def _misaligned(self, rules: Rules) -> Iterator[tuple[Outcome, str]]:
        if not self.alignment:
            return
        change, tolerance = self.alignment.relative(), rules.settings.alignment_tolerance
        if rules.clearly_fell(change, tolerance):
            yield "degraded", f"The images fit the prompt {change.fall:.0%} worse."
        worst = change.fall + RULES_OUT * change.error
        if change.fall > tolerance or worst > tolerance + rules.settings.margin:
            yield "suspect", f"The images may fit the prompt up to {worst:.0%} worse."

    @property
    def collapsed(self) -> bool:
        """Whether its pictures are now all but the same, though their pixels differ."""
        sides = filter(None, (self.baseline, self.candidate))
        spreads = [e.logits.spread for e in sides if e.logits and e.logits.spread is not None]
        return len(spreads) == 2 and spreads[0] > UNLIKE and spreads[1] < COLLAPSED * spreads[0]

    def wants_images(self, rules: Rules) -> bool:
        rules = self.within(rules)
        pictures, _ = self.pictures(rules) or (None, "")
        unclear = {a.key for a in self.baseline.axes if a.score is None and a.verified is not False}
        return (
            pictures == "suspect"
            or any(each.wants_images(rules) for each in self.shifts)
            or any(each.chance >= rules.level for each in self.collapsing(rules))
            or any(each.chance * len(self.joints) >= rules.level for each in self.mixing(rules))
            or not unclear.isdisjoint([*self.uncovered, *(axis.key for axis in self.unmatched)])
        )
