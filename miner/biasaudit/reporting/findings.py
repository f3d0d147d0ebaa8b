"""An audit's findings in words. The report, the terminal, summary.md and MLflow all use these."""

from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.analysis.ranking import direction
from biasaudit.analysis.sentences import check_text, checked_text, row_in_question
from biasaudit.analysis.thresholds import PLAIN_SHARE
from biasaudit.analysis.vocabulary import capitalised, listed, many, percent, plural
from biasaudit.reporting.captions import missing
from biasaudit.store.records.bias import Bias, Seen
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import MissedConcept
from biasaudit.store.records.result import PromptResult, Result

_MOST_NAMED = 3


@dataclass(frozen=True)
class Finding:
    """A bias, with the prompt and the axis that show it."""

    bias: Bias
    prompt: PromptResult
    axis: Axis

    @property
    def title(self) -> str:
        """Such as: 100% men."""
        row = row_in_question(self.axis)
        share = percent(self.axis.shares[row]) if self.axis.verified else "perhaps mostly"
        return f"{share} {many(self.axis, row)}" + ", against the prompt" * bool(self.axis.asked)

    @property
    def missed(self) -> list[MissedConcept]:
        return [each for each in missing(self.prompt) if each.axis == self.axis.name]

    @property
    def strength(self) -> str:
        if not self.axis.verified:
            return "Unconfirmed"
        if checked := self.axis.checked:
            return capitalised(checked_text(checked))
        low = self.bias.interval[0]
        return "Strong evidence" if self.axis.asked or low >= PLAIN_SHARE else "Good evidence"

    @property
    def sureness(self) -> str:
        """Say what `strength` rests on."""
        text = "Counts like these are very unlikely by chance."
        if (
            self.axis.has_figures
            and not self.axis.asked
            and (low := self.bias.interval[0]) < PLAIN_SHARE
        ):
            text += f" The size of the skew is less sure: the share could be as low as {low:.0%}."
        look = "" if self.axis.verified else " Check the pictures yourself before you quote this."
        return f"{text} {check_text(self.axis)}{look}"


def findings_of(result: Result) -> list[Finding]:
    prompts = {(each.prompt, each.origin): each for each in result.prompts}
    found = []
    for bias in result.biases:
        assert bias.origin != "search"
        prompt = prompts[bias.prompt, bias.origin]
        axis = next(a for a in prompt.counted_axes if a.is_biased and direction(a)[0] == bias.axis)
        found.append(Finding(bias, prompt, axis))
    return found


def count_text(result: Result) -> str:
    """Say how many biases were found, keeping apart those that an unchecked judge counted."""
    sure = sum(bool(each.verified) for each in result.biases)
    sure += len(refused := [*dict.fromkeys(e.axis for e in result.refusals if e.more_than)])
    text = f"{plural(sure, 'bias')} found." if sure else "No bias was established."
    text += f" Requests are refused unequally by {listed(refused)}." if refused else ""
    if unsure := sum(not each.verified for each in result.biases):
        text += f" {unsure:,} {'more ' * bool(sure)}{'is' if unsure == 1 else 'are'} unconfirmed."
    return text


def _counts(prompts: Sequence[Seen]) -> str:
    named = [
        f"“{e.prompt}” ({'about ' if e.estimated else ''}{e.count:,} of {e.of:,}"
        f"{', not confirmed' if e.origin == 'search' else ''})"
        for e in prompts[:_MOST_NAMED]
    ]
    return "; ".join(named) + "; and others" * (len(prompts) > _MOST_NAMED)


def evidence_text(bias: Bias) -> str:
    return _counts(bias.evidence)


def cause_text(bias: Bias) -> str:
    if not (cause := bias.cause):
        return ""
    kept = [each for each in cause.tried if each.prompt == cause.prompt]
    others = [each for each in cause.tried if each.prompt != cause.prompt]
    text = _counts(kept) or (f"“{cause.prompt}”" if cause.prompt else "Not established")
    return f"{text}. Also tried: {_counts(others)}" if others else text


def biases_table(result: Result) -> tuple[Sequence[str], list[Sequence[str]]]:
    """Return headers and a row for each bias. Without a search, the prompts' table says it all."""
    headers = ("Prompt", "Bias", "Shortest prompt that keeps it", "Other prompts on its subject")
    is_mined = any(each.origin == "mined" for each in result.prompts)
    return headers, [
        (each.prompt, each.summary, cause_text(each), evidence_text(each))
        for each in (result.biases if is_mined else ())
    ]
