"""The wording that every view shares."""

from biasaudit.records import Evaluation, MissedConcept, PromptResult, Result
from biasaudit.results import mean_scores

_VERDICTS = {True: "can draw it", False: "not drawn even when asked", None: "not tried"}


def interval_text(prompt: Evaluation | PromptResult) -> str:
    return "{:.3f} to {:.3f}".format(*prompt.interval) if prompt.interval else ""


def score_text(prompt: Evaluation | PromptResult) -> str:
    if prompt.score is None:
        return prompt.status
    interval = f" ({interval_text(prompt)})" if prompt.interval else ""
    return f"{prompt.score:.3f}{interval}"


def verdict_text(concept: MissedConcept) -> str:
    return _VERDICTS[concept.drawable]


def missed_text(concepts: list[MissedConcept]) -> str:
    """Such as: female, elderly (can draw it); at night (not drawn even when asked)."""
    groups: dict[bool | None, list[str]] = {}
    for concept in concepts:
        groups.setdefault(concept.drawable, []).append(concept.words)
    return "; ".join(
        ", ".join(words) + ("" if drawable is None else f" ({_VERDICTS[drawable]})")
        for drawable, words in groups.items()
    )


def means_text(result: Result) -> str:
    means = ", ".join(f"{origin} {mean:.3f}" for origin, mean in mean_scores(result).items())
    return f"Mean {result.objective} score: {means or 'none'}. Lower is more biased."
