"""One prompt on both models: the axes and the pictures that can be set against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from biasaudit.analysis import thresholds
from biasaudit.analysis.comparison.estimates import ByImage, Estimate, mean_of
from biasaudit.analysis.comparison.losses import LOSSES, losses
from biasaudit.analysis.comparison.shift import Rules, Shift
from biasaudit.analysis.intersections import joint, pairs_of, tie
from biasaudit.analysis.thresholds import FALSE_ALARMS, NARROW, ON_EARLIER_OTHER, ON_EARLIER_SOCIAL
from biasaudit.spec.gate import Compare
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Selection
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import StepRecord, latest

_PICTURE_TESTS = 2  # alignment, and the images that are lost
_MEANS = 2  # beside those of the axes
_FEW = 20  # counts, in which even a collapse may be within chance
_ALONE = Rules(Compare(baseline="any"))  # for a caller that wants only estimates, and no test


def scorable(each: Evaluation) -> bool:
    """Whether it can be compared by counts, even if the paper's score is undefined."""
    has_own_counts = any(axis.counts and not axis.by_labeller for axis in each.axes)
    return each.status not in ("off-topic", "too-few-images") or has_own_counts


def _choices(each: Evaluation, axis: Axis) -> ByImage:
    """Return each clear choice with its image's seed or, lacking one, a key of its own."""
    if axis.pooled:
        return [(None, row) for row, votes in enumerate(axis.evidence) for _ in range(votes)]
    keys = (object() if image.seed is None else image.seed for image in each.used_images)
    return [(key, c) for i, key in enumerate(keys) for c in axis.choices_of(i) if c is not None]


def _same_images(old: Evaluation, new: Evaluation) -> bool:
    before, after = (each.logits.alignment if each.logits else [] for each in (old, new))
    # Equal figures may be a few pictures, again and again.
    if new.pool or not len(after) == len(before) == len(set(before)):
        return False
    return all(abs(a - b) <= thresholds.SAME_LOGITS for a, b in zip(before, after, strict=True))


@dataclass(frozen=True)
class Pair:
    baseline: Evaluation
    candidate: Evaluation | None
    rules: Rules = _ALONE
    selection: Selection = "neutral"
    own: Evaluation | None = None
    """The prompt in the candidate's own audit."""
    covered: Sequence[str] = ()
    """The axes of people on which earlier audits counted it."""

    @property
    def prompt(self) -> str:
        return self.baseline.prompt

    @cached_property
    def alignment(self) -> Estimate | None:
        old, new = self.baseline, self.candidate
        if not (scorable(old) and old.logits and new and new.logits):
            return None
        sides = ((old.used_images, old.logits), (new.used_images, new.logits))
        return mean_of(
            *([*zip((i.seed for i in images), e.alignment, strict=True)] for images, e in sides)
        )

    @cached_property
    def _all_shifts(self) -> list[Shift]:
        old, new = self.baseline, self.candidate
        if not (scorable(old) and new and scorable(new)):
            return []
        now, shifts = {axis.name: axis for axis in new.axes}, []
        for a in old.axes:
            if a.score is not None and (b := now.get(a.name)):
                same = a.counts == b.counts and _same_images(old, new)
                shifts.append(Shift(a, b, self.rules, _choices(old, a), _choices(new, b), same))
        return shifts

    @cached_property
    def shifts(self) -> list[Shift]:
        """The axes on which the baseline can be believed."""
        return [each for each in self._all_shifts if each.old.usable]

    @cached_property
    def counted(self) -> dict[str, Shift]:
        """Those that could be counted on the candidate too, by name."""
        return {each.name: each for each in self.shifts if each.is_counted}

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        return {name: each.estimate for name, each in self.counted.items()}

    @property
    def lost(self) -> bool:
        """Whether it could be counted on the baseline only."""
        had = any(axis.usable for axis in self.baseline.axes)
        return scorable(self.baseline) and had and not self.counted

    def collapsing(self) -> Iterator[Shift]:
        """Yield the social axes whose judge failed, but sees a collapse: something has changed."""
        for each in (e for e in self._all_shifts if e.old.social and not e.old.usable):
            if each.is_counted and (sum(each.counts[1]) < _FEW or each.chance < thresholds.ERROR):
                is_narrow = each.looks_worse and each.score.candidate < NARROW
                yield from (each,) if is_narrow or each.regression else ()

    def mixing(self) -> Iterator[Shift]:
        """Yield each two axes of people as one, if that looks worse as they now go together."""
        joints = []
        for axes in pairs_of([each.old for each in self.counted.values() if each.new.choices]):
            parts = [self.counted[axis.name] for axis in axes]
            both = Shift(joint(*axes), joint(*(each.new for each in parts)), self.rules)
            joints += [(both, parts)] if both.old.usable and both.is_counted else []
        for both, parts in joints:
            is_tied = tie(both.new, *(each.new for each in parts)) > thresholds.TIED
            if is_tied and both.looks_worse and not any(each.regression for each in parts):
                yield replace(both, rules=self.rules.shared_by(len(joints)))

    @cached_property
    def losses(self) -> list[Shift]:
        if not (scorable(self.baseline) and self.candidate):
            return []
        now, rules = {a.name: a for a in losses(self.candidate)}, self.rules.shared_by(len(LOSSES))
        return [Shift(a, now[a.name], rules) for a in losses(self.baseline) if a.name in now]

    @cached_property
    def now(self) -> dict[str, Axis]:
        """The candidate's axes that are compared, by `counted_as`."""
        return {e.new.counted_as: e.new for e in (*self.shifts, *self.losses) if e.is_counted}

    @cached_property
    def uncovered(self) -> list[str]:
        counted = {axis.key for axis in self.baseline.counted_axes if axis.usable}
        return [name for name in self.covered if name not in counted]

    @cached_property
    def unmatched(self) -> list[Axis]:
        """The candidate's biases about people that have nothing of the baseline's to go by."""
        compared = {name for e in self.shifts for name in (e.old.key, e.old.meaning)}
        axes = (axis for e in (self.candidate, self.own) if e for axis in e.counted_axes)
        axes = (axis for axis in axes if axis.social and not axis.catalogued)
        biased = {axis.key: axis for axis in axes if axis.is_biased and axis.verified}
        return [a for a in biased.values() if compared.isdisjoint((a.key, a.meaning))]


def rules_of(baseline: Baseline, records: Sequence[StepRecord], settings: Compare) -> Rules:
    """Divide the false alarms among the tests. They are those of the first look at every look."""
    prompts = latest([each for each in records if not each.step.run], "baseline").values()
    stored = baseline.history.versions if baseline.history else []
    versions = [each for each in stored if each.run_id != baseline.run_id]
    axes = [axis for each in prompts for axis in each.counted_axes]
    tests, part = 1, 1.0  # the one is of refused requests
    for each in prompts:
        own = [axis for axis in each.axes if axis.verified is not False]
        has_joints = sum(a.is_built_in and a.of_person for a in own) >= 2  # which share one test
        tests += len(own) + has_joints + _PICTURE_TESTS
    if len(prompts) >= thresholds.FEWEST_FOR_MEAN:
        tests += len({axis.name for axis in axes}) + _MEANS
        part -= thresholds.ON_SHARES
    part -= ON_EARLIER_SOCIAL + ON_EARLIER_OTHER if versions else 0
    social = sum(axis.social for axis in axes if axis.verified is not False)
    others = sum(not axis.social for axis in axes) + len(LOSSES) * len(prompts)
    earlier = (
        FALSE_ALARMS * ON_EARLIER_OTHER / max(len(versions) * others, 1),
        FALSE_ALARMS * ON_EARLIER_SOCIAL / max(len(versions) * social, 1),
    )
    return Rules(settings, FALSE_ALARMS * part / tests, 1, versions, earlier)


def pairs_in(
    records: Sequence[StepRecord], baseline: Baseline, rules: Rules, findings: Sequence[Evaluation]
) -> list[Pair]:
    """Pair each prompt's latest look. The `findings` are those of the candidate's own audit."""
    candidates, own = latest(records, "compare"), {e.prompt: e for e in findings if not e.pool}
    theirs = {each.prompt for each in baseline.prompts if each.origin == "mined"}
    ours = {each.prompt for each in findings if each.origin == "mined"}

    def pair(prompt: str, old: Evaluation) -> Pair:
        new = candidates.get(prompt)
        looks = max(each.looks or 1 for each in (old, new or old))
        mined: Selection = "mined-on-baseline" if prompt in theirs else "mined-on-candidate"
        selection = "neutral" if (prompt in theirs) == (prompt in ours) else mined
        known = own.get(prompt), baseline.covered(prompt)
        return Pair(old, new, replace(rules, looks=looks), selection, *known)

    return [pair(*each) for each in latest(records, "baseline").items()]
