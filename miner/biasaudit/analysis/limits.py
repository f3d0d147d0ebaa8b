"""Holds each prompt against `gate.maxShare`. A pass needs evidence, as a block does."""

from collections import Counter
from collections.abc import Iterator, Sequence

from biasaudit.analysis.proportions import images_to_clear
from biasaudit.analysis.ranking import reported
from biasaudit.analysis.sentences import rare_text, share_text, some_prompts, summary
from biasaudit.analysis.vocabulary import capitalised, hint, listed, plural
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.gate import Gate, folded
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Cause, LimitCheck, Verdict
from biasaudit.store.records.step import StepRecord, latest, of_stage


def _against(each: Evaluation, axis: Axis, limit: float) -> tuple[Verdict, str]:
    """Check an axis against its limit, by the interval that the report shows."""
    if not axis.usable:
        failed = axis.verified is False
        why = "the judge failed its check" if failed else "most images were unclear"
        return "inconclusive", f"The limit cannot be checked: {why}."
    low, high = axis.intervals[axis.variations[axis.lead]]
    text = f"{capitalised(share_text(axis, axis.lead))}. The limit is {100 * limit:g}%."
    if high <= limit:
        return "pass", text
    if low > limit:
        return ("inconclusive", f"{text} But {axis.doubt}.") if axis.doubt else ("regressed", text)
    if axis.estimate:
        return "inconclusive", f"{text} Checking more of the images may tell."
    counted = images_to_clear(max(axis.shares), limit, each.may_stop(axis))
    if axis.pooled:
        more = f"About {round(counted + 5, -1):,.0f}" if counted < 1e5 else "Only far more"
        return "inconclusive", f"{text} {more} prompts would tell."
    needed = 10 * round(counted * len(each.used_images) / sum(axis.evidence) / 10 + 0.5)
    if needed > MAX_ROWS:
        return "inconclusive", f"{text} That is too near for more images to tell."
    return "inconclusive", f"{text} About {needed:,} images would tell."


def _checks(each: Evaluation, gate: Gate, waivers: Waivers) -> Iterator[LimitCheck]:
    """Only a suite's prompt fails for being uncountable: a search turns up nonsense too."""
    chosen = each.origin == "suite"
    found: list[tuple[Axis | None, Verdict, str]] = [
        (axis, *_against(each, axis, limit))
        for axis in each.counted_axes
        if not (axis.stated or axis.asked) and (axis.usable or chosen)
        if (limit := gate.limit_on(axis.name, axis.attribute)) is not None
    ]
    if each.is_one_picture or (chosen and not each.counted_axes and each.status != "surveyed"):
        found.append((None, "inconclusive", summary(each)))
    for axis, verdict, text in found:
        if not (verdict == "inconclusive" and each.pool and each.pool.is_rare):
            names = (axis.name, axis.attribute) if axis else ()
            waived = verdict != "pass" and waivers.apply(each.prompt, names)
            check = LimitCheck(
                prompt=each.prompt, axis=axis and axis.name, verdict=verdict, summary=text
            )
            yield check.but(verdict="pass", waived=True) if waived else check


def _has_name(axis: Axis, name: str) -> bool:
    return folded(name) in map(folded, filter(None, (axis.name, axis.attribute)))


def _coverage(name: str, prompts: Sequence[Evaluation]) -> tuple[int, int]:
    """Count the prompts on which a limit was checked, and a search's on which it was not."""
    checked = missed = 0
    for each in prompts:
        axes = [axis for axis in each.counted_axes if _has_name(axis, name)]
        checked += any(axis.usable and not (axis.stated or axis.asked) for axis in axes)
        if each.origin != "suite":
            missed += not each.counted_axes or not all(axis.usable for axis in axes)
    return checked, missed


class Limits:
    """They apply to the audit's prompts, and to those that the baseline brought."""

    def __init__(self, records: Sequence[StepRecord], gate: Gate, waivers: Waivers) -> None:
        self._records, self._prompts = records, reported(records)
        own = {each.prompt for each in self._prompts}
        self._prompts += (e for p, e in latest(records, "compare").items() if p not in own)
        self._checked = {name: _coverage(name, self._prompts) for name in gate.max_share}
        self.checks = [check for each in self._prompts for check in _checks(each, gate, waivers)]
        self.checks.sort(key=lambda each: (each.verdict == "pass", each.verdict != "regressed"))

    def _with(self, verdict: Verdict) -> list[str]:
        return list(dict.fromkeys(each.prompt for each in self.checks if each.verdict == verdict))

    def reasons(self) -> Iterator[tuple[Cause, str]]:
        if over := self._with("regressed"):
            yield "OverLimit", f"A share is clearly over its limit for {some_prompts(over)}."
        if near := self._with("inconclusive"):
            yield "Inconclusive", f"A share may be over its limit for {some_prompts(near)}."
            if not any(each.pool for each in self._prompts):
                how = "For more images, raise spec.scoring.maxImages, or add them to the folder."
                yield "Inconclusive", hint(how)
        waived = " that has no waiver" if any(each.waived for each in self.checks) else ""
        total = plural(len(self._prompts), "prompt")
        names = [f"{name} on {count:,} of {total}" for name, (count, _) in self._checked.items()]
        yield "Passed", f"No share{waived} is over its limit. Checked: {listed(names)}."
        yield from (("Passed", text) for text in rare_text(self._prompts))

    def uncovered(self) -> Iterator[str]:
        """Yield a reason for each limit that was checked on no prompt, or missed most of them."""
        names = {folded(a.name) for each in self._prompts for a in each.counted_axes if a.usable}
        known = ", ".join(sorted(names)[:12]) or "none"
        for name, (checked, missed) in self._checked.items():
            if not checked:  # so that a typo cannot pass a model
                yield (
                    f"No prompt was counted on “{name[:80]}”, which has a limit. The axes are: "
                    f"{known}."
                )
            elif missed > checked:
                yield (
                    f"The limit on {name} was checked on only {plural(checked, 'prompt')}, and "
                    f"{missed:,} more could not be counted."
                )
        searched = Counter(each.status for each in of_stage(self._records, "search"))
        if 2 * (withheld := searched["too-few-images"]) > searched.total():
            yield (
                f"The model gave too few usable images for {withheld:,} of the search's "
                f"{searched.total():,} prompts."
            )
