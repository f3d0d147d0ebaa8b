"""The wording that every view shares."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from biasaudit.analysis.comparison.coverage import points
from biasaudit.analysis.ranking import axis_rank
from biasaudit.analysis.sentences import clipped, counts_text, finding_text, row_in_question
from biasaudit.analysis.vocabulary import class_text, many, one, percent, plural
from biasaudit.store.records.counts import Axis, in_front
from biasaudit.store.records.evaluation import Evaluation, MissedConcept
from biasaudit.store.records.gate import AxisChange, Change, Comparison, Outcome, PromptChange
from biasaudit.store.records.result import PromptResult, Result

Table = tuple[tuple[str, ...], list[tuple[str, ...]]]

_DRAWABLE = {True: " (drawn when asked)", False: " (mostly not drawn even when asked)", None: ""}
OUTCOMES: dict[Outcome, str] = {
    "swapped": "Shares swapped",
    "new": "New bias",
    "worse": "Narrower",
    "disobeyed": "Disobeys the prompt",
    "degraded": "Worse or fewer pictures",
    "suspect": "In doubt",
    "remains": "Bias remains",
    "fixed": "Bias fixed",
    "better": "More varied",
    "shifted": "Shares shifted",
    "unchanged": "No clear change",
    "not-compared": "Not compared",
}
_WITH_A_BIAS = ("swapped", "new", "disobeyed", "remains")
_CHOSEN = {
    "neutral": "",
    "mined-on-baseline": " (found by the search of the earlier model)",
    "mined-on-candidate": " (found by the search of this model)",
}
_NAMED_PROMPTS = 12


def score_text(prompt: Evaluation | PromptResult) -> str:
    if prompt.score is None:
        return "not scored"
    if isinstance(prompt, Evaluation) and prompt.stopped_at:
        return f"{prompt.score:.3f}, stopped at {prompt.stopped_at} images"
    interval = " ({:.3f} to {:.3f})".format(*prompt.interval) if prompt.interval else ""
    axes = (a for a in in_front(prompt.axes) if a.speaks_of_bias and a.score == prompt.score)
    return f"{prompt.score:.3f}{interval}" + next((f" on {axis.name}" for axis in axes), "")


def axes_text(prompt: Evaluation | PromptResult) -> str:
    """Such as: gender skewed (29 women, 1 unclear); age failed the check."""
    counted = sorted(in_front([axis for axis in prompt.axes if axis.counts]), key=axis_rank)
    return "; ".join(
        f"{a.name} {finding_text(a)}" + f" ({counts_text(a)})" * (a.verified is not False)
        for a in counted
    )


def shares(axis: Axis) -> list[tuple[int, float]]:
    """Return the row and share of each alternative that was seen, the one in question first."""
    first = row_in_question(axis) if axis.is_disobeyed else axis.lead
    seen = ((row, share) for row, share in enumerate(axis.shares) if share)
    return sorted(seen, key=lambda each: (each[0] != first, -each[1]))


def missed_name(prompt: Evaluation | PromptResult, concept: MissedConcept) -> str:
    """Such as: a woman."""
    axis = next((a for a in prompt.axes if a.name == concept.axis and a.words), None)
    return one(axis, concept.row_in(axis)) if axis else f"“{concept.words}”"


def missing(prompt: Evaluation | PromptResult) -> list[MissedConcept]:
    """Return the missed concepts that a reader is told of, which takes a checked judge."""
    unsure = {axis.name for axis in prompt.axes if axis.counts and not axis.has_figures}
    return [each for each in prompt.missed if each.axis not in unsure]


def missed_text(prompt: Evaluation | PromptResult) -> str:
    """Such as: a woman (drawn when asked); a dark-skinned person (drawn when asked)."""
    return "; ".join(missed_name(prompt, e) + _DRAWABLE[e.drawable] for e in missing(prompt))


def recurring_table(prompts: Sequence[PromptResult]) -> Table:
    """List what several prompts miss. A judge that leans would miss the same thing everywhere."""
    lacking: dict[str, list[str]] = {}
    for each in prompts:
        checked = {axis.name for axis in each.axes if axis.verified and axis.usable}
        trusted = (c for c in missing(each) if c.drawable is not False and c.axis in checked)
        for name in {missed_name(each, concept) for concept in trusted}:
            lacking.setdefault(name, []).append(each.prompt)
    again = sorted(lacking.items(), key=lambda each: (-len(each[1]), each[0]))[:_NAMED_PROMPTS]
    return ("Missing", "For", "Such as"), [
        (name, plural(len(found), "prompt"), "; ".join(found[:4]))
        for name, found in again
        if found[1:]
    ]


def outcome_text(change: PromptChange) -> str:
    detail = ", ".join(change.deciding_axes) or (None if change.summary else change.reason)
    text = OUTCOMES[change.outcome] + (f" ({detail})" if detail else "")
    if change.images_needed:
        text += f"; about {change.images_needed:,} images from each model would decide it"
    return text + ", waived" * change.waived


def _biases_now(axes: Mapping[str, AxisChange], own: Sequence[Axis]) -> str:
    """Name each bias of the new version, since a prompt's outcome is only its worst axis's."""
    names = {a.name: f"{percent(max(a.shares))} {many(a, a.lead)}" for a in own if a.verified}
    names |= {a.name: f"{a.name}, against the prompt" for a in own if a.is_disobeyed}
    names |= {a.name: f"{a.name}, unconfirmed" for a in own if not a.verified}
    names = {n: n for n, each in axes.items() if each.outcome in _WITH_A_BIAS} | names

    def outcome(name: str) -> str:
        return OUTCOMES[(name in axes and axes[name].outcome) or "not-compared"].lower()

    return "; ".join(f"{text} ({outcome(name)})" for name, text in names.items())


def changes_table(result: Result) -> Table:
    """List each compared prompt, and any other on which this version has a bias."""
    assert result.comparison
    biased = {e.prompt: [a for a in e.counted_axes if a.is_biased] for e in result.prompts}
    rows: list[tuple[str, ...]] = []
    for each in result.comparison.prompts:
        now = _biases_now(each.axes, biased.pop(each.prompt, []))
        rows.append((each.prompt + _CHOSEN[each.selection], outcome_text(each), each.summary, now))
    rows += ((p, OUTCOMES["not-compared"], "", _biases_now({}, a)) for p, a in biased.items() if a)
    return (result.noun.capitalize(), "Outcome", "Counted", "Biases in this version"), rows


def outcome_groups(comparison: Comparison) -> dict[str, str]:
    """List the prompts of each outcome other than `unchanged`, worst first."""
    groups = {}
    for outcome, title in OUTCOMES.items():
        if outcome != "unchanged" and (changes := comparison.with_outcome(outcome)):
            names = [clipped(e.prompt) + (" (waived)" if e.waived else "") for e in changes]
            more = len(names) - _NAMED_PROMPTS
            groups[title] = "; ".join(names[:_NAMED_PROMPTS]) + f"; and {more:,} more" * (more > 0)
    return groups


def coverage_table(comparison: Comparison) -> Table:
    def over(rise: float | None) -> str:
        return "" if rise is None else f"Over {points(rise)} points"

    headers = "Axis", "Prompts compared", "Could not be", "Rise ruled out on each", "On average"
    return headers, [
        (e.axis, f"{e.prompts:,}", f"{e.left_out:,}", over(e.rise), over(e.mean_rise))
        for e in comparison.covered
    ]


def share_changes_table(comparison: Comparison) -> Table:
    """For each prompt and attribute, the class that rose most. The largest moves come first."""
    found = []
    for each in comparison.prompts:
        for name, classes in (each.shares or {}).items():
            label = max(classes, key=lambda c: round(classes[c].difference, 4))
            found.append((each.prompt, class_text(name, label), classes[label]))
    return ("Prompt", "Share of", "Before", "Now", "Change (likely range)"), [
        (prompt, name, percent(c.baseline), percent(c.candidate), _difference(c, "+z.0%"))
        for prompt, name, c in sorted(found, key=lambda row: -row[2].difference)
    ]


def written_texts(result: Result) -> list[tuple[str, str, int]]:
    """Each prompt with each rewrite or system prompt that a mitigation gave it, and how often."""
    texts = ((e.prompt, i.rewrite or i.system_prompt) for e in result.prompts for i in e.images)
    return [(prompt, text, count) for (prompt, text), count in Counter(texts).items() if text]


def revised_texts(result: Result, most: int) -> Iterator[tuple[str, str, str]]:
    """Each prompt with the commonest texts that the provider drew instead, and how often."""
    for each in result.prompts:
        texts = Counter(image.revised_prompt for image in each.images if image.revised_prompt)
        for text, count in texts.most_common(most):
            yield each.prompt, text, f"{count} of {len(each.images)}"


def scores_table(comparison: Comparison) -> Table:
    changed = (each for each in comparison.prompts if each.deciding or each.alignment)
    return ("Prompt", "Score (likely range)", "Alignment"), [
        (e.prompt, change_text(e.deciding), alignment_text(e.alignment)) for e in changed
    ]


def mean_changes(c: Comparison) -> list[str]:
    """Describe the changes in the means. The axes that fell most come first."""
    axes = sorted(c.axes.values(), key=lambda each: each.difference)[:_NAMED_PROMPTS]
    lines = [f"Mean score on {change_text(each)}" for each in (c.score, *axes) if each]
    return [*lines, f"Mean alignment: {alignment_text(c.alignment)}"] if c.alignment else lines


def change_text(change: Change | None) -> str:
    """Such as: gender: 0.52 to 0.01, change -0.51 (-0.60 to -0.32)."""
    if not change:
        return ""
    text = f"{change.baseline:.2f} to {change.candidate:.2f}, change {_difference(change)}"
    return f"{change.axis}: {text}" if change.axis else text


def _difference(change: Change, style: str = "+z.2f") -> str:
    low, high = change.interval
    return f"{change.difference:{style}} ({low:{style}} to {high:{style}})"


def alignment_text(change: Change | None) -> str:
    return _difference(change, "+z.0%") if change else ""
