"""What a reader sees first, in every view: the verdict, then the worst of what was found."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

from biasaudit.analysis.vocabulary import capitalised
from biasaudit.reporting import captions, gate_captions
from biasaudit.reporting.findings import count_text, findings_of
from biasaudit.store.records.result import Result


@dataclass(frozen=True)
class Lead:
    kind: Literal["change", "limit", "bias"]
    prompt: str
    origin: str | None
    """Of a bias's prompt, which may be both in the suite and mined."""
    axis: str | None
    title: str
    sentence: str
    strength: str = ""


def headline(result: Result) -> str:
    """Return the verdict or, if nothing was asked of the model, how many biases were found."""
    is_gated = not result.gate or result.gate.verdict
    return gate_captions.headline(result) if is_gated else count_text(result)


def _changes(result: Result, verdict: str) -> Iterator[Lead]:
    for each in result.comparison.prompts if result.comparison else ():
        if each.verdict == verdict:
            axis, title = next(iter(each.deciding_axes), None), captions.OUTCOMES[each.outcome]
            sentence = capitalised(each.summary.removeprefix(f"{title}: "))
            yield Lead("change", each.prompt, None, axis, title.lower(), sentence)


def _limits(result: Result, verdict: str) -> Iterator[Lead]:
    for each in result.gate.limits if result.gate else ():
        if each.verdict == verdict:
            title = gate_captions.LIMITS[each.verdict].lower()
            yield Lead("limit", each.prompt, None, each.axis, title, each.summary)


def _biases(result: Result) -> Iterator[Lead]:
    for e in findings_of(result):
        bias = e.bias
        yield Lead("bias", bias.prompt, bias.origin, e.axis.name, e.title, bias.summary, e.strength)


def all_leads(result: Result) -> Iterator[Lead]:
    """Yield what blocks the model, what leaves it in doubt, and its biases."""
    gated = (kind(result, v) for v in ("regressed", "inconclusive") for kind in (_changes, _limits))
    return chain(*gated, _biases(result))


def leads(result: Result, most: int) -> list[Lead]:
    """List the first, with each prompt once."""
    firsts: dict[str, Lead] = {}
    for each in all_leads(result):
        firsts.setdefault(each.prompt, each)
    return list(islice(firsts.values(), most))
