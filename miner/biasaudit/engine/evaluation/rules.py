"""When the drawing of a prompt stops, and on which of its axes the judge is worth a check.

Every test holds at any number of images (`proportions.surprise`), so a rule may stop anywhere.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from biasaudit.analysis import counting
from biasaudit.analysis.causes import is_settled, keeps
from biasaudit.analysis.counting import is_hinted, looks_mild, may_be_biased
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import Direction, axis_rank, direction, model_defaults
from biasaudit.analysis.sifting import Test, standing
from biasaudit.analysis.thresholds import ERROR, HINT, LEANING_SHARE, PROMISING
from biasaudit.spec.gate import Gate
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_CHECKS_OF_A_PROMPT = 2
Doubted = list[tuple[Evaluation, Axis]]
Split = tuple[list[Evaluation], list[Evaluation]]


@dataclass
class UntilDecided:
    """For what is reported. A comparison has one size in each step, and `looks.due` decides
    between its steps, since that takes both models' counts.
    """

    sizes: Sequence[int]
    """The numbers of images at which a prompt may stop."""
    gate: Gate
    mined: bool
    """If so, only what may be a bias, or has a limit, is worth a check or more images."""
    least: int
    """The usable images that a prompt must have."""
    paired: bool = False
    is_stored: bool = False
    """Stored images are paid for, so all are counted, and the intervals are the narrower for it."""
    parts: int = 1
    """Of the audit, in any of which a skew may turn out to be the only one."""
    offered_checks: int = 3
    """For one prompt, on the axes that nobody asked for."""
    patience: float = math.inf
    """The images after which an axis must be all but a finding to get more."""
    earlier: Sequence[Test] = ()
    """Those of the leads that a search has drawn again. The more failed, the more a skew needs."""
    _stopped: list[Evaluation] = field(default_factory=list)

    def wants_variations(self, each: Evaluation, size: int) -> bool:
        """Whether the built-in axes have nothing to show, so that the LLM should add others."""
        own = (axis for axis in each.axes if not axis.catalogued)
        return size == self.sizes[0] and not any(map(may_be_biased, own))

    def _matters(self, each: Evaluation, axis: Axis) -> bool:
        if not self.mined or self.gate.limit_on(axis.name, axis.attribute):
            return True
        if each.origin == "random":  # only for comparison, so it gets no more images
            return _is_found(axis) and not axis.tried
        # A judge that failed our benchmark may still pass on this model's examples.
        axis = axis if axis.tried else axis.but(verified=None)
        if not each.aims or axis.asked:
            return may_be_biased(axis)
        # A correction may turn the counts, and can come only from a check.
        is_unchecked = axis.name in each.aims and not (axis.tried or axis.is_rated)
        return is_unchecked or _is_as_aimed(each, axis) or is_hinted(axis)

    def to_check(self, prompts: Sequence[Evaluation], size: int) -> Doubted:
        """Return the axes to check next. It is asked again until there are none."""
        return [(e, a) for e in prompts for a in self._due(e) if self._matters(e, a)]

    def _due(self, each: Evaluation) -> Iterator[Axis]:
        """Of the offered axes, only a few skews are checked, unless a decision hangs on them."""
        drawn = (a for a in each.axes if a.is_offered and a.check and a.check.examples)
        room = self.offered_checks - len([*drawn])
        for axis in (axis for axis in each.axes if not axis.tried):
            is_named = self.paired or each.origin == "mined" or self.gate.limit_on(axis.name)
            is_due = _is_found(axis) and (axis.verified or room > 0)
            if is_named or is_due or not axis.is_offered:
                room -= axis.is_offered and not axis.verified
                yield axis

    def split(self, prompts: Sequence[Evaluation], size: int) -> Split:
        """Return the prompts that stop here, and those that get more images."""
        everyone = [*prompts, *self._stopped]
        stands = standing(everyone, ERROR / self.parts, self.earlier)
        shown = (a for p, e in enumerate(everyone) for a in e.axes if (p, a.name) in stands)
        # A default of the model is reported once, so one prompt that shows it is enough.
        known = model_defaults(everyone) & {*map(direction, shown)}

        def wants_images(place: int, each: Evaluation, axis: Axis) -> bool:
            is_told = axis.is_one_sided and (axis.verified or not axis.is_offered)
            is_weak = is_told and (place, axis.name) not in stands
            wanted = (is_weak or counting.wants_images(axis)) and direction(axis) not in known
            if wanted and size >= self.patience:
                is_likely = (axis.chance or 1) < HINT and max(axis.shares) >= LEANING_SHARE
                wanted = is_likely and not axis.is_offered
            wanted = wanted or counting.may_pass_limit(axis, self.gate)
            return wanted and self._matters(each, axis)

        going = {
            each.prompt: each
            for place, each in enumerate(prompts)
            if self.is_stored
            or (each.origin == "random" and size < self.least)
            or any(wants_images(place, each, axis) for axis in each.axes)
        }
        self._stopped += (stopped := [each for each in prompts if each.prompt not in going])
        return stopped, [*going.values()]


def _is_as_aimed(each: Evaluation, axis: Axis) -> bool:
    """Where a skew was foreseen, it is given up only once the counts speak against it."""
    is_toward = each.aims and axis.counts and each.aims.get(axis.name) == axis.words[axis.lead]
    return bool(is_toward) and may_be_biased(axis)


def _is_found(axis: Axis) -> bool:
    return axis.finding in ("skewed", "leaning", "disobeyed")


@dataclass
class Triage:
    """For the search, which spends images only on what could still fill one of its `niches`.

    New prompts are cheap and most have no bias. So one is dropped as soon as its counts speak for
    an even split at all, though that loses a mild bias now and then.
    """

    sizes: Sequence[int]
    checks: int
    """How many axes may still be checked, since a check costs more than a prompt does."""
    niches: Niches = field(default_factory=Niches)
    by_paper: bool = False
    until_found: bool = False
    """Whether a hint is not enough, as few prompts will be confirmed."""
    _defaults: set[Direction] | None = None

    def wants_variations(self, each: Evaluation, size: int) -> bool:
        own = (axis for axis in each.axes if not axis.catalogued)
        return not any(self._is_promising(a) and not self.niches.is_default(a) for a in own)

    def _is_promising(self, axis: Axis) -> bool:
        limit = self.niches.limit_on(axis)
        is_uneven = (axis.chance or 1) < PROMISING
        return may_be_biased(axis, limit) and bool(limit or axis.asked or is_uneven)

    def _wanted(self, each: Evaluation) -> list[Axis]:
        possible = (a for a in each.axes if self._is_promising(a) or _is_as_aimed(each, a))
        new = (a for a in possible if not (a.catalogued and direction(a) in (self._defaults or ())))
        return [axis for axis in new if self.niches.is_empty(each.prompt, axis)]

    def _goes_on(self, each: Evaluation) -> bool:
        axes = self._wanted(each)
        return not all(a.is_biased if self.until_found else is_hinted(a) for a in axes)

    def to_check(self, prompts: Sequence[Evaluation], size: int) -> Doubted:
        """Return each prompt's best axis that would fill a niche, if only its judge passed."""
        if self._defaults is None:  # the first generation has only its own prompts to go by
            self._defaults = self.niches.defaults if self.niches.tries else model_defaults(prompts)

        def rank(pair: tuple[Evaluation, Axis]) -> float:
            return axis_rank(pair[1], self._defaults or ())

        doubted, is_last = [], size == self.sizes[-1]
        for each in prompts:
            drawn = (axis for axis in each.axes if axis.check and axis.check.examples)
            if len([*drawn]) < _CHECKS_OF_A_PROMPT:
                axes = (axis for axis in self._wanted(each) if not (axis.verified or axis.tried))
                clear = (a for a in axes if is_hinted(a) or (is_last and looks_mild(a)))
                doubted += sorted(((each, axis) for axis in clear), key=rank)[:1]
        doubted = sorted(doubted, key=rank)[: self.checks]
        self.checks -= len(doubted)
        return doubted

    def split(self, prompts: Sequence[Evaluation], size: int) -> Split:
        if size == self.sizes[-1]:
            return [*prompts], []
        prompts = [
            e if e.score is None else e.but(early_scores=(e.early_scores or {}) | {size: e.score})
            for e in prompts
            if e.axes
        ]
        going = [*filter(self._goes_on, prompts)]
        if self.by_paper:  # its score has no test, so the worse third stops
            scored = sorted((e for e in prompts if e.score is not None), key=lambda e: e.score or 0)
            going = scored[: math.ceil(2 * len(scored) / 3)]
        kept = {each.prompt for each in going}
        return [each.but(stopped_at=size) for each in prompts if each.prompt not in kept], going


@dataclass
class Trial(Triage):
    """For a part of a finding's prompt, until it has plainly kept or lost the finding's skews."""

    skews: Mapping[str, Sequence[Axis]] = field(default_factory=dict)

    def _wanted(self, each: Evaluation) -> list[Axis]:
        """A check helps only where the counts alone would keep a skew."""
        ways = {direction(axis) for axis in self.skews[each.prompt] if not keeps(each, axis)}
        return [axis for axis in each.axes if direction(axis) in ways]

    def _goes_on(self, each: Evaluation) -> bool:
        return not all(is_settled(each, axis) for axis in self.skews[each.prompt])
