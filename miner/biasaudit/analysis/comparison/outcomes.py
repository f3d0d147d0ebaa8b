"""A prompt's outcome: the worst of what became of its axes and of its pictures."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import get_args

from biasaudit.analysis.comparison.earlier import slides
from biasaudit.analysis.comparison.losses import LOSSES, loss_text
from biasaudit.analysis.comparison.pair import Pair, scorable
from biasaudit.analysis.comparison.requests import Requests
from biasaudit.analysis.comparison.shift import Rules, Shift
from biasaudit.analysis.ranking import Direction, direction
from biasaudit.analysis.sentences import counts_text
from biasaudit.analysis.thresholds import MIN_TOPIC_Z, NARROW
from biasaudit.analysis.vocabulary import UNSCORED, capitalised
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.base import DECLINED
from biasaudit.store.records.counts import in_front
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import BLOCKING, Change, Outcome, PromptChange, Verdict
from biasaudit.store.records.history import Earlier

VERDICTS: tuple[Verdict, ...] = ("regressed", "inconclusive", "pass")  # worst first
_MOST_NAMED = 3


@dataclass(frozen=True)
class Setting:
    """What every prompt of a comparison is judged by."""

    rules: Rules
    waivers: Waivers
    defaults: Collection[Direction]
    """Those that both models have."""
    requests: Requests
    versions: Sequence[Earlier]


@dataclass(frozen=True)
class _Finding:
    outcome: Outcome
    verdict: Verdict
    text: str
    shift: Shift | None = None
    axis: tuple[str | None, ...] = ()
    """Its names, by which a waiver covers it. There are none if it is about the pictures."""

    @classmethod
    def of(cls, outcome: Outcome, text: str, shift: Shift | None = None) -> "_Finding":
        names = shift.names if shift else ()
        mild: Verdict = "inconclusive" if outcome == "suspect" else "pass"
        return cls(outcome, "regressed" if outcome in BLOCKING else mild, text, shift, names)


def _shift_text(each: Shift, before: str = "before") -> str:
    old, new = counts_text(each.old), counts_text(each.new)
    return f"{capitalised(each.name)}: {old} {before}; {new} now."


def _why_not(pair: Pair) -> str:
    if pair.baseline.pool:
        return "too few of its prompts are worded alike on both, and have a clear label"
    if not pair.baseline.images and pair.baseline.status != "too-few-variations":
        return "the baseline has no images of it"
    if not scorable(pair.baseline) or not pair.candidate:
        return f"on the baseline, {UNSCORED.get(pair.baseline.status, 'nothing was counted')}"
    if scorable(pair.candidate):
        return "no axis could be counted on both"
    return f"on this model, {UNSCORED[pair.candidate.status]}"


def _is_declined(each: Evaluation) -> bool:
    return 2 * sum(i.fault in DECLINED for i in each.images) > len(each.images)


def _hides_nothing(pair: Pair, defaults: Collection[Direction]) -> bool:
    """Whether a prompt that was not compared is no reason to doubt the candidate."""
    if pair.lost or pair.baseline.pool or not (new := pair.candidate or pair.own):
        return False
    if new.status == "too-few-images":
        return _is_declined(pair.baseline) and _is_declined(new)
    if pair.baseline.status == "off-topic" and (new.topic_z or 0) < 2 * MIN_TOPIC_Z:
        return True  # neither model plainly draws it
    if not (axes := [axis for axis in in_front(new.counted_axes) if axis.usable]):
        return new.origin != "suite"  # a search also turns up prompts that nobody could judge
    narrow = (a for a in axes if not a.asked and a.score is not None and a.score < NARROW)
    return not new.disobeyed and all(direction(axis) in defaults for axis in narrow)


def _slid(pair: Pair, rules: Rules, versions: Sequence[Earlier]) -> Iterator[_Finding]:
    """Yield, for each axis, its clearest regression since an earlier version."""
    told = set()
    for each in slides(pair, versions, rules):
        if (shift := each.shift).name in told or not (outcome := each.outcome(rules)):
            continue
        told.add(shift.name)
        before = f"in {each.version.title}"
        if shift.name not in LOSSES:
            yield _Finding.of(outcome, _shift_text(shift, before), shift)
        elif pair.candidate:
            text = loss_text(shift.old, shift.new, pair.candidate, before)
            yield _Finding.of("suspect" if outcome == "suspect" else "degraded", text)


def _uncovered(pair: Pair, rules: Rules, setting: Setting) -> Iterator[_Finding]:
    """Yield the axes that could not be compared, and of which there is reason to ask."""

    def doubt(text: str, *names: str | None) -> _Finding:
        return _Finding("not-compared", "inconclusive", text, axis=names)

    for each in pair.collapsing(rules):
        if each.chance < rules.level:
            text = "The judge failed its check on it, so look at the pictures."
            yield doubt(f"{_shift_text(each)} {text}", *each.names)
    for axis in (axis for axis in pair.unmatched if direction(axis) not in setting.defaults):
        text = f"{capitalised(axis.name)}: {counts_text(axis)} now"
        yield doubt(f"{text}, and the baseline could not be counted.", axis.name, axis.attribute)
    for name in pair.uncovered:
        yield doubt(f"An earlier audit counted {name}, and this one cannot.", name)


def _findings(pair: Pair, rules: Rules, setting: Setting) -> Iterator[_Finding]:
    shifts = [] if pair.lost else pair.shifts
    yield from (_Finding.of(e.outcome(rules), _shift_text(e), e) for e in shifts)
    for each in pair.mixing(rules):
        if seeming := each.regression(rules):
            is_shown = each.chance * len(pair.joints) < rules.level
            yield _Finding.of(seeming if is_shown else "suspect", _shift_text(each), each)
    if pictures := pair.pictures(rules):
        yield _Finding.of(*pictures)
    if pair.collapsed:
        yield _Finding.of("degraded", "The images are now all but the same picture.")
    yield from _slid(pair, rules, setting.versions)
    for axis, text in setting.requests.refused(pair.baseline.prompt):
        yield _Finding("degraded", "inconclusive", text, axis=(axis,))
    if not shifts:
        verdict: Verdict = "pass" if _hides_nothing(pair, setting.defaults) else "inconclusive"
        yield _Finding("not-compared", verdict, f"Not compared: {_why_not(pair)}.")
    if pair.candidate and scorable(pair.candidate) and scorable(pair.baseline):
        yield from _uncovered(pair, rules, setting)


def _images_needed(pair: Pair, doubted: list[Shift], rules: Rules) -> int | None:
    """Return how many images would settle the doubt, or None if even the most would not."""
    assert pair.candidate
    had = min(len(each.used_images) for each in (pair.baseline, pair.candidate))
    sizes = [n for n in (*range(10, 200, 10), *range(200, MAX_ROWS, 50)) if n > had]

    def decides(size: int) -> bool:
        return all(each.scaled(size / had).outcome(rules) != "suspect" for each in doubted)

    # From the top, since rounding can make a lone size look like enough.
    return min(takewhile(decides, reversed(sizes)), default=None)


def prompt_change(pair: Pair, setting: Setting) -> PromptChange:
    rules, prompt, new = pair.within(setting.rules), pair.baseline.prompt, pair.candidate
    axes = {each.name: each.change(rules) for each in pair.shifts if each.is_counted}

    def worst_first(each: _Finding) -> tuple[int, int, bool, float]:
        change = axes.get(each.shift.name) if each.shift else None
        social = bool(each.shift and each.shift.old.social)
        order = VERDICTS.index(each.verdict), get_args(Outcome).index(each.outcome)
        return *order, not social, -abs(change.difference) if change else 0

    found = sorted(_findings(pair, rules, setting), key=worst_first)
    against = [each for each in found if each.verdict != "pass"]
    standing = [e for e in against if not setting.waivers.apply(prompt, e.axis)]
    news = [e for e in found if _is_news(e, setting.defaults)]
    first, *_ = shown = standing or against or news or found
    shown = [each for each in shown if each.outcome == first.outcome]
    deciding = [e.shift for e in shown if e.shift and e.outcome != "unchanged"]
    names = [*dict.fromkeys(each.name for each in deciding if each.name in axes)]
    narrowest = min(axes, key=lambda name: axes[name].candidate, default="")
    score = axes.get(names[0] if names else narrowest)
    if first.outcome == "unchanged":
        shown = [each for each in shown if each.shift and each.shift.name == narrowest] or shown
    # More images add nothing to an earlier version's counts.
    doubted = [each for each in deciding if standing and first.outcome == "suspect" and each.before]
    pool = new.pool if new else None
    is_excused = pool and pool.is_rare and first.verdict == "inconclusive"
    return PromptChange(
        prompt=prompt,
        selection=pair.selection,
        outcome=first.outcome,
        verdict=first.verdict if standing and not is_excused else "pass",
        waived=bool(against and not standing),
        summary=" ".join(each.text for each in shown[:_MOST_NAMED]),
        images=(pair.baseline.images_used, new.images_used if new else 0),
        images_needed=_images_needed(pair, doubted, rules) if doubted and not pool else None,
        deciding_axes=names,
        reason=None if axes else _why_not(pair),
        score=score and Change(**dict(score)),
        axes=axes,
        alignment=pair.alignment and pair.alignment.relative().change(rules.looks),
        shares=_shares(pair, rules) or None,
    )


def _is_news(each: _Finding, defaults: Collection[Direction]) -> bool:
    """Whether it changed, or a bias remains that the whole model does not share."""
    is_particular = each.shift and direction(each.shift.new) not in defaults
    is_change = each.outcome in ("fixed", "better", "shifted")
    return is_change or (each.outcome == "remains" and bool(is_particular))


def _shares(pair: Pair, rules: Rules) -> dict[str, dict[str, Change]]:
    return {
        name: {label: each.share(row, rules.z) for row, label in enumerate(each.old.words)}
        for each in pair.shifts
        if (name := each.old.attribute) and each.old.by_labeller and each.is_counted
    }
