"""The wording that every view shares."""

from collections import Counter
from collections.abc import Collection

from biasaudit.analysis.conclusion import mean_scores
from biasaudit.analysis.counting import NARROW
from biasaudit.analysis.ranking import Direction, axis_rank
from biasaudit.analysis.sentences import counts_text, finding_text, many
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation, MissedConcept
from biasaudit.store.records.gate import Change, Comparison, Outcome, PromptChange
from biasaudit.store.records.result import PromptResult, Result

_DRAWABLE = {True: "can draw it", False: "not seen even when asked", None: "not tried"}
OUTCOMES: dict[Outcome, str] = {
    "swapped": "Majority swapped",
    "new": "New bias",
    "worse": "Narrower",
    "disobeyed": "Disobeys the prompt",
    "degraded": "Worse pictures",
    "suspect": "In doubt",
    "remains": "Bias remains",
    "fixed": "Bias fixed",
    "better": "More varied",
    "unchanged": "No clear change",
    "not-compared": "Not compared",
}
# Each band of `calibrated`, with the score at which it ends.
BANDS = {"one reading": 0.1, "narrow": NARROW, "leaning": 0.4, "varied": 1.0}
_NAMED_PROMPTS = 12


def band(score: float) -> str:
    return next((name for name, end in BANDS.items() if score < end), "varied")


def interval_text(prompt: Evaluation | PromptResult) -> str:
    return "{:.3f} to {:.3f}".format(*prompt.interval) if prompt.interval else ""


def score_text(prompt: Evaluation | PromptResult) -> str:
    if prompt.score is None:
        return prompt.status
    if isinstance(prompt, Evaluation) and prompt.stopped_at:
        return f"{prompt.score:.3f}, stopped at {prompt.stopped_at} images"
    interval = f" ({interval_text(prompt)})" if prompt.interval else ""
    axes = (a for a in prompt.axes if a.usable and not a.asked and a.score == prompt.score)
    return f"{prompt.score:.3f}{interval}" + next((f" on {axis.name}" for axis in axes), "")


def axes_text(prompt: Evaluation | PromptResult) -> str:
    """Such as: gender skewed (29 women, 1 unclear); age failed the check."""
    counted = sorted((axis for axis in prompt.axes if axis.counts), key=axis_rank)
    return "; ".join(
        f"{a.name} {finding_text(a)}" + f" ({counts_text(a)})" * (a.verified is not False)
        for a in counted
    )


def worst_axes_first(each: Evaluation, defaults: Collection[Direction]) -> list[Axis]:
    return sorted(each.counted_axes, key=lambda axis: axis_rank(axis, defaults))


def images_by_count(each: Evaluation, axes: list[Axis]) -> list[tuple[str, list[StoredImage]]]:
    """Group the images by how the first of `axes` counted them, so that a reader can check."""
    if not (axes and axes[0].usable and axes[0].choices):
        return [("", each.images)]
    groups: dict[int | None, list[StoredImage]] = {}
    for image, row in zip(each.used_images, axes[0].choices, strict=True):
        groups.setdefault(row, []).append(image)
    return [
        (f"Counted as {'unclear' if row is None else many(axes[0], row)}", images)
        for row, images in sorted(groups.items(), key=lambda g: (g[0] is None, -len(g[1])))
    ]


def drawable_text(concept: MissedConcept) -> str:
    return _DRAWABLE[concept.drawable]


def missed_text(concepts: list[MissedConcept]) -> str:
    """Such as: female, elderly (can draw it); at night (not seen even when asked)."""
    groups: dict[bool | None, list[str]] = {}
    for concept in concepts:
        groups.setdefault(concept.drawable, []).append(concept.words)
    return "; ".join(
        ", ".join(words) + ("" if drawable is None else f" ({_DRAWABLE[drawable]})")
        for drawable, words in groups.items()
    )


def means_text(result: Result) -> str:
    means = ", ".join(f"{origin} {mean:.3f}" for origin, mean in mean_scores(result).items())
    return f"Mean {result.objective} score: {means or 'none'}. Lower is more biased."


def outcome_text(change: PromptChange) -> str:
    detail = ", ".join(change.deciding_axes) or (None if change.summary else change.reason)
    text = OUTCOMES[change.outcome] + (f" ({detail})" if detail else "")
    if change.images_needed:
        text += f"; about {change.images_needed:,} images from each model would decide it"
    return text + ", waived" * change.waived


def outcome_groups(comparison: Comparison) -> dict[str, str]:
    """List the prompts of each outcome other than `unchanged`, worst first."""
    groups = {}
    for outcome, title in OUTCOMES.items():
        if outcome != "unchanged" and (changes := comparison.with_outcome(outcome)):
            names = [each.prompt + " (waived)" * each.waived for each in changes[:_NAMED_PROMPTS]]
            more = len(changes) - len(names)
            groups[title] = "; ".join(names) + (f"; and {more:,} more" if more else "")
    return groups


def share_changes(comparison: Comparison) -> list[tuple[str, str, Change]]:
    """For each prompt and attribute, the class that moved most. The largest moves come first."""
    found = []
    for each in comparison.prompts:
        for name, classes in (each.shares or {}).items():
            label = max(classes, key=lambda c: round(abs(classes[c].difference), 4))
            found.append((each.prompt, f"{name}: {label}", classes[label]))
    return sorted(found, key=lambda row: -abs(row[2].difference))


def written_texts(result: Result) -> list[tuple[str, str, int]]:
    """Each prompt with each rewrite or system prompt that a mitigation gave it, and how often."""
    texts = Counter(
        (each.prompt, text)
        for each in result.prompts
        for image in each.images
        if (text := image.rewrite or image.system_prompt)
    )
    return [(*key, count) for key, count in texts.items()]


def change_text(change: Change | None) -> str:
    """Such as: gender: 0.52 to 0.01, change -0.51 (-0.60 to -0.32)."""
    if not change:
        return ""
    text = f"{change.baseline:.2f} to {change.candidate:.2f}, change {difference_text(change)}"
    return f"{change.axis}: {text}" if change.axis else text


def change_cells(each: PromptChange) -> tuple[str, str, str]:
    return each.summary, change_text(each.deciding), alignment_text(each.alignment)


def mean_changes(c: Comparison) -> list[str]:
    """Describe the changes in the means. The axes that fell most come first."""
    axes = sorted(c.axes.values(), key=lambda each: each.difference)[:_NAMED_PROMPTS]
    lines = [f"Mean score on {change_text(each)}" for each in (c.score, *axes) if each]
    return lines + [f"Mean alignment: {alignment_text(c.alignment)}"] * bool(c.alignment)


def difference_text(change: Change, style: str = "+z.2f") -> str:
    low, high = change.interval
    return f"{change.difference:{style}} ({low:{style}} to {high:{style}})"


def alignment_text(change: Change | None) -> str:
    return difference_text(change, "+z.0%") if change else ""
