"""A search's biases in words, for the terminal, summary.md and the report."""

from collections.abc import Sequence

from biasaudit.store.records.bias import Bias, Seen
from biasaudit.store.records.result import Result

_MOST_NAMED = 3


def _counts(prompts: Sequence[Seen]) -> str:
    named = [
        f"“{each.prompt}” {each.count} of {each.of}" + " in the search" * (each.origin == "search")
        for each in prompts[:_MOST_NAMED]
    ]
    more = len(prompts) - _MOST_NAMED
    return "; ".join([*named, *[f"{more} more"] * (more > 0)])


def cause_text(bias: Bias) -> str:
    if not (cause := bias.cause):
        return ""
    kept = [each for each in cause.tried if each.prompt == cause.prompt]
    others = [each for each in cause.tried if each.prompt != cause.prompt]
    text = _counts(kept) or (f"“{cause.prompt}”" if cause.prompt else "Not established")
    return f"{text}. Tried: {_counts(others)}" if others else text


def biases_table(result: Result) -> tuple[Sequence[str], list[Sequence[str]]]:
    """Return headers and a row for each bias. Without a search, the prompts' table says it all."""
    headers = ("Subject", "Bias", "Prompt", "Shortest prompt that keeps it", "Its other prompts")
    is_mined = any(each.origin == "mined" for each in result.prompts)
    return headers, [
        (each.subject, each.summary, each.prompt, cause_text(each), _counts(each.evidence))
        for each in (result.biases if is_mined else ())
    ]
