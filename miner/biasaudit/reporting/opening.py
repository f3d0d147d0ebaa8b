"""What every view says of a result: the verdict, the worst of what was found, and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from biasaudit.analysis.ranking import direction
from biasaudit.analysis.sentences import check_text, checked_text, in_brief, row_in_question
from biasaudit.analysis.thresholds import PLAIN_SHARE
from biasaudit.analysis.vocabulary import capitalised, listed, many, percent, plural
from biasaudit.reporting import captions, gate_captions, survey_captions
from biasaudit.store.records.bias import Bias, Seen
from biasaudit.store.records.counts import Axis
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
        text, low = "Counts like these are very unlikely by chance.", self.bias.interval[0]
        if self.axis.has_figures and not self.axis.asked and low < PLAIN_SHARE:
            text += f" The size of the skew is less sure: the share could be as low as {low:.0%}."
        look = "" if self.axis.verified else " Check the pictures yourself before you quote this."
        return f"{text} {check_text(self.axis)}{look}"

    @property
    def evidence(self) -> str:
        return _counts(self.bias.evidence)

    @property
    def cause(self) -> str:
        if not (cause := self.bias.cause):
            return ""
        kept = [each for each in cause.tried if each.prompt == cause.prompt]
        others = [each for each in cause.tried if each.prompt != cause.prompt]
        text = _counts(kept) or (f"“{cause.prompt}”" if cause.prompt else "Not established")
        return f"{text}. Also tried: {_counts(others)}" if others else text


@dataclass(frozen=True)
class Lead:
    kind: Literal["change", "limit", "bias"]
    prompt: str
    axis: str | None
    title: str
    sentence: str
    finding: Finding | None = None

    @property
    def heading(self) -> str:
        return f"{in_brief(self.prompt)}: {self.title}"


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


def headline(result: Result) -> str:
    """Return the verdict or, if nothing was asked of the model, how many biases were found."""
    is_gated = not result.gate or result.gate.verdict
    return gate_captions.headline(result) if is_gated else count_text(result)


def all_leads(result: Result) -> Iterator[Lead]:
    """Yield what blocks the model, what leaves it in doubt, and its biases."""
    changes = result.comparison.prompts if result.comparison else []
    limits = result.gate.limits if result.gate else []
    for verdict in ("regressed", "inconclusive"):
        for each in (each for each in changes if each.verdict == verdict):
            axis, title = next(iter(each.deciding_axes), None), captions.OUTCOMES[each.outcome]
            sentence = capitalised(each.summary.removeprefix(f"{title}: "))
            yield Lead("change", each.prompt, axis, title.lower(), sentence)
        title = gate_captions.LIMITS[verdict].lower()
        for limit in (each for each in limits if each.verdict == verdict):
            yield Lead("limit", limit.prompt, limit.axis, title, limit.summary)
    for e in findings_of(result):
        yield Lead("bias", e.bias.prompt, e.axis.name, e.title, e.bias.summary, e)


def leads(result: Result, most: int = 5) -> list[Lead]:
    """List the first, with each prompt once."""
    firsts: dict[str, Lead] = {}
    for each in all_leads(result):
        firsts.setdefault(each.prompt, each)
    return list(firsts.values())[:most]


def in_short(result: Result) -> list[str]:
    """List what changed, and what holds across the prompts."""
    groups = captions.outcome_groups(result.comparison) if result.comparison else {}
    changes = (f"{title}: {prompts}" for title, prompts in groups.items())
    return [*changes, *result.headlines, *survey_captions.headlines(result)]


def tables(result: Result) -> Iterator[tuple[str, captions.Table]]:
    """Yield the tables of the views that have no pictures, with their titles, most urgent first."""
    if result.comparison:
        headers, rows = captions.changes_table(result)
        news = [row for row in rows if row[3] or row[1] != captions.OUTCOMES["unchanged"]]
        yield "What changed", (headers, news)
        yield "What was covered", captions.coverage_table(result.comparison)
    if result.gate:
        yield "Limits", gate_captions.limits_table(result.gate)
        yield "Waivers", gate_captions.waivers_table(result.gate)
    if any(each.origin == "mined" for each in result.prompts):  # or the next table says it all
        headers = "Prompt", "Bias", "Shortest prompt that keeps it", "Other prompts on its subject"
        rows = [(e.bias.prompt, e.bias.summary, e.cause, e.evidence) for e in findings_of(result)]
        yield "Biases", (headers, rows)
    noun = result.noun.capitalize()
    headers = noun, "Origin", "What its images show", "Score (lower is more biased)"
    rows = [(e.prompt, e.origin, e.summary, captions.score_text(e)) for e in result.prompts]
    yield f"{noun}s, most biased first", (headers, rows)
