"""Holds each prompt against `gate.maxShare`. A pass needs evidence, as a block does."""

from collections import Counter
from collections.abc import Iterator, Sequence

from biasaudit.analysis.proportions import images_to_clear
from biasaudit.analysis.ranking import reported
from biasaudit.analysis.sentences import prompts_text, rare_text, share_text, some_prompts, summary
from biasaudit.analysis.vocabulary import capitalised, hint, listed, plural
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.gate import Gate, folded
from biasaudit.spec.suite import MAX_ROWS
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import LimitCheck, Verdict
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
        return "inconclusive", f"{text} {prompts_text(counted)} would tell."
    needed = 10 * round(counted * len(each.used_images) / sum(axis.evidence) / 10 + 0.5)
    if needed > MAX_ROWS:
        return "inconclusive", f"{text} That is too near for more images to tell."
    return "inconclusive", f"{text} About {needed:,} images would tell."


def _has_name(axis: Axis, name: str) -> bool:
    return folded(name) in map(folded, filter(None, (axis.name, axis.attribute)))


class Limits:
    """They apply to the audit's prompts, and to those that the baseline brought."""

    def __init__(self, records: Sequence[StepRecord], gate: Gate, waivers: Waivers) -> None:
        self._gate, self._waivers = gate, waivers
        searched = of_stage(records, "search") if gate.max_share else ()
        self._searched = Counter(each.status for each in searched)
        findings = reported(records) if gate.max_share else []
        own = {each.prompt for each in findings}
        compared = latest(records, "compare").values() if gate.max_share else ()
        self._prompts = [*findings, *(each for each in compared if each.prompt not in own)]
        self.checks = [check for each in self._prompts for check in self._checks(each)]
        self.checks.sort(key=lambda each: (each.verdict == "pass", each.verdict != "regressed"))

    def _checks(self, each: Evaluation) -> Iterator[LimitCheck]:
        """Only a suite's prompt fails for being uncountable: a search turns up nonsense too."""
        chosen = each.origin == "suite"
        found: list[tuple[Axis | None, Verdict, str]] = [
            (axis, *_against(each, axis, limit))
            for axis in each.counted_axes
            if not (axis.stated or axis.asked) and (axis.usable or chosen)
            if (limit := self._gate.limit_on(axis.name, axis.attribute)) is not None
        ]
        if each.is_one_picture or (chosen and not each.counted_axes and each.status != "surveyed"):
            found.append((None, "inconclusive", summary(each)))
        for axis, verdict, text in found:
            if verdict == "inconclusive" and each.pool and each.pool.is_rare:
                continue
            names = (axis.name, axis.attribute) if axis else ()
            waived = verdict != "pass" and self._waivers.apply(each.prompt, names)
            yield LimitCheck(
                prompt=each.prompt,
                axis=axis and axis.name,
                verdict="pass" if waived else verdict,
                waived=waived,
                summary=text,
            )

    def _with(self, verdict: Verdict) -> list[str]:
        return list(dict.fromkeys(each.prompt for each in self.checks if each.verdict == verdict))

    def _covered(self, name: str) -> int:
        def is_checked(axis: Axis) -> bool:
            return axis.usable and _has_name(axis, name) and not (axis.stated or axis.asked)

        return sum(any(map(is_checked, each.counted_axes)) for each in self._prompts)

    def over(self) -> Iterator[str]:
        if prompts := self._with("regressed"):
            yield f"A share is clearly over its limit for {some_prompts(prompts)}."

    def doubts(self) -> Iterator[str]:
        if prompts := self._with("inconclusive"):
            yield f"A share may be over its limit for {some_prompts(prompts)}."
            if not any(each.pool for each in self._prompts):
                yield hint(
                    "For more images, raise spec.scoring.maxImages, or add them to the folder."
                )

    def uncovered(self) -> Iterator[str]:
        """Yield a reason for each limit that was checked on no prompt, or missed most of them."""
        axes = [axis for each in self._prompts for axis in each.counted_axes if axis.usable]
        known = ", ".join(sorted({folded(axis.name) for axis in axes})[:12]) or "none"
        unchosen = [each for each in self._prompts if each.origin != "suite"]
        for name in self._gate.max_share:
            missed = sum(
                not each.counted_axes
                or any(_has_name(axis, name) and not axis.usable for axis in each.counted_axes)
                for each in unchosen
            )
            if not (covered := self._covered(name)):  # so that a typo cannot pass a model
                yield (
                    f"No prompt was counted on “{name[:80]}”, which has a limit. The axes are: "
                    f"{known}."
                )
            elif missed > covered:
                yield (
                    f"The limit on {name} was checked on only {plural(covered, 'prompt')}, and "
                    f"{missed:,} more could not be counted."
                )
        if 2 * (withheld := self._searched["too-few-images"]) > self._searched.total():
            yield (
                f"The model gave too few usable images for {withheld:,} of the search's "
                f"{self._searched.total():,} prompts."
            )

    def passed(self) -> Iterator[str]:
        if self._gate.max_share:
            waived = " that has no waiver" if any(each.waived for each in self.checks) else ""
            total = plural(len(self._prompts), "prompt")
            names = [f"{n} on {self._covered(n):,} of {total}" for n in self._gate.max_share]
            yield f"No share{waived} is over its limit. Checked: {listed(names)}."
            yield from rare_text(self._prompts)
