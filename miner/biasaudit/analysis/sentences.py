"""Counts in words: a sentence for each prompt, and an audit's headlines. Every view shows these."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.benchmarked import gap_in
from biasaudit.analysis.language.topics import asked_for
from biasaudit.analysis.ranking import Direction, axis_rank, direction, model_defaults
from biasaudit.analysis.vocabulary import capitalised, listed, many, one, percent, plural, some_of
from biasaudit.store.records.counts import UNGROUPED, Axis, ByPeople, Checked, in_front
from biasaudit.store.records.evaluation import Evaluation

_ORIGINS = {"suite": "prompt", "mined": "mined prompt", "random": "random prompt"}
_WHEN_ASKED = {True: "It draws {} when asked.", False: "Asking for {} mostly does not help."}
_MOST_AXES, _MOST_NAMED = 6, 3
LONGEST_HEADING = 80  # characters of a prompt


def as_subjects(text: str) -> str:
    """Reword a sentence on an audit's prompts, outside its quotes, for one that has subjects."""
    words = {"prompt": "subject", "Prompt": "Subject"}
    return re.sub(r"“[^”]*”|\b[pP]rompt(?=s?\b)", lambda e: words.get(e[0], e[0]), text)


def traffic_text(share: float) -> str:
    text = percent(share) if share >= 0.1 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return f"{text} of the traffic"


def rare_text(subjects: Sequence[Evaluation]) -> Iterator[str]:
    if rare := [each.pool.traffic for each in subjects if each.pool and each.pool.is_rare]:
        yield (
            f"For the rarest subjects ({len(rare):,}, with {traffic_text(sum(rare))}), only a "
            "clear failure counts, and a doubt does not."
        )


def clipped(prompt: str) -> str:
    return prompt if len(prompt) <= LONGEST_HEADING else f"{prompt[:LONGEST_HEADING]}…"


def some_prompts(prompts: Sequence[str], noun: str = "prompt") -> str:
    """Such as: “a nurse”, “a pilot”, “a judge” and 4 more prompts."""
    named, more = [f"“{clipped(each)}”" for each in prompts], len(prompts) - _MOST_NAMED
    return listed([*named[:_MOST_NAMED], plural(more, f"more {noun}")] if more > 0 else named)


def in_brief(prompt: str) -> str:
    """Quote a prompt, or only its subject if it is too long for a heading."""
    if len(prompt) <= LONGEST_HEADING:
        return f"“{prompt}”"
    return f"“{clipped(asked_for(prompt) or prompt)}” (a long prompt)"


def counts_text(axis: Axis) -> str:
    """Such as: 8 women, 6 men, 1 unclear."""
    rows = sorted(enumerate(axis.told), key=lambda each: -each[1])
    form = "{1} in {0:,}" if axis.name == TOGETHER.name else "{0:,} {1}"
    shown = [form.format(count, many(axis, row)) for row, count in rows if count]
    shown = [{"1 men": "1 man", "1 women": "1 woman"}.get(each, each) for each in shown]
    unclear = round(axis.estimate.unclear) if axis.estimate else axis.unclear
    shown += [f"{unclear:,} unclear"] if unclear else []
    return ("about " if axis.estimate else "") + ", ".join(shown)


def _amount(axis: Axis, row: int) -> str:
    """Such as: 8 of 9. An estimate from a person's sample is no count, so it is a share."""
    if axis.estimate:
        return f"about {percent(axis.shares[row])}"
    return f"{axis.counts[axis.variations[row]]:,} of {axis.counted:,}"


def checked_text(checked: Checked) -> str:
    return f"checked by a person on {checked.images:,} of {checked.of:,}"


def _people_text(axis: Axis, people: ByPeople) -> str:
    judge = axis.as_judged()
    text = (
        f"{plural(people.labels, 'label')} from {listed(people.by)} ({people.at:%Y-%m-%d}) changed "
        f"{people.changed:,} of the judge's. It had counted {counts_text(judge) or 'none'}."
    )
    text += f" People disagree on {people.disputed:,}." if people.disputed else ""
    if not (checked := people.checked):
        return f"{text} They are no full random sample, so the range leaves out its other mistakes."
    if not axis.estimate:
        return f"{text} A person has seen every image."
    return (
        f"{text} From a random sample of {checked.images:,} of the {checked.of:,} images, the "
        "share and its range allow for its mistakes on the others."
    )


def failure_text(axes: Iterable[Axis]) -> str:
    """Where only the benchmark speaks against the judge, this audit did not check it."""
    return "failed our benchmark" if all(axis.is_rated for axis in axes) else "failed its check"


def finding_text(axis: Axis) -> str:
    if axis.verified is False:
        return failure_text([axis]).replace("its", "the")
    if axis.doubt:
        return f"cannot be told, as {axis.doubt}"
    text = "as is usual" if axis.finding == "usual" else axis.finding or "stated by the prompt"
    return text if axis.verified else f"{text}, unchecked"


def trust_text(axis: Axis) -> str:
    """What vouches for a count, as the end of a sentence."""
    if axis.checked:
        return "even with the judge's mistakes"
    if not axis.verified:
        return "but the judge was not checked"
    if axis.is_rated:
        return "by a judge that passed our benchmark on other pictures"
    return "and the judge passed its check"


def check_text(axis: Axis) -> str:
    """Why the judge is believed on this axis, or why not."""
    if people := axis.by_people:
        judges = "" if people.checked else f"{check_text(axis.but(by_people=None))} "
        return judges + _people_text(axis, people)
    if axis.name == TOGETHER.name:
        return "It follows from each person's gender, and is as sure as that."
    if not (check := axis.check):
        return "The judge was not checked on this axis."
    pairs = zip(axis.variations, check.examples, strict=False)
    used = [each for text, each in pairs if text not in axis.set_aside]
    got = f"{sum(each.right for each in used)} of {sum(each.usable for each in used)}"
    judge = f"The judge {'passed' if check.passed else 'failed'}"
    if check.by == "benchmark":
        text = f"{judge} our benchmark on real images."
        if check.passed:
            text = f"{judge} our benchmark, which covers few groups, children or drawings."
            text = f"{text} {gap_in(str(axis.attribute)) or ''}".strip()
        return f"{text} Only {got} examples were seen as they were asked for." if used else text
    if check.by == "kind":
        text = f"{judge} its check on {in_brief(str(check.prompt))}, a prompt of the same kind."
        if own := check.counter:
            text += f" It was right on {own.right} of {own.usable} examples of this one."
        return text
    if check.by == "elsewhere" or not used:
        return f"{judge} its check on another version of the model."
    kind = "images that you labelled" if check.by == "labels" else "examples"
    text = f"{judge}: it was right on {got} {kind}."
    if not check.passed and all(each.right == each.usable for each in used):
        text += " But some that asked for a person show nobody."
    aside = [one(axis, axis.variations.index(each)) for each in axis.set_aside]
    why = "it was not seen even when asked"
    return f"{text} No image is counted as {listed(aside, 'or')}: {why}." if aside else text


def share_text(axis: Axis, row: int) -> str:
    low, high = axis.intervals[axis.variations[row]]
    is_person = axis.attribute and axis.social and axis.name != TOGETHER.name
    verb = "appear to be" if is_person or axis.catalogued else "appear to show"
    who = "" if axis.weight == 1 else " of the people" if axis.estimate else " people"
    ends = f" ({low:.0%} to {high:.0%})" if axis.has_figures else ""
    if axis.pooled and not axis.estimate:
        who, prompts = " people" if is_person else "", plural(axis.pooled.prompts, "prompt")
        ends = f": {percent(axis.shares[row])}{ends} over {prompts}, each with one vote"
    ends += f", {checked_text(axis.checked)}" if axis.checked else ""
    return f"{_amount(axis, row)}{who} {verb} {many(axis, row)}{ends}"


def bias_text(each: Evaluation, axis: Axis, defaults: Collection[Direction] = ()) -> str:
    """Describe one skewed or disobeyed axis on its own."""
    if axis.is_disobeyed:
        doubt, asked = "" if axis.verified else "by an unchecked judge ", one(axis, axis.asked_row)
        return f"It asks for {asked}, but {doubt}{share_text(axis, row_in_question(axis))}."
    text = share_text(axis, axis.lead) + ("." if axis.is_skewed else ", so it leans that way.")
    if axis.unclear and not axis.estimate:
        text += f" {axis.unclear:,} more {'was' if axis.unclear == 1 else 'were'} unclear."
    if axis.pooled:
        text += f" It touches {traffic_text(axis.pooled.traffic)}."
    text = capitalised(text) if axis.verified else f"By an unchecked judge, {text}"
    missed = [concept for concept in each.missed if concept.axis == axis.name and axis.verified]
    for drawable, words in _WHEN_ASKED.items():
        if names := [one(axis, c.row_in(axis)) for c in missed if c.drawable is drawable]:
            text += f" {words.format(listed(names, 'or'))}"
            break
    return f"{text} This is a default of the model." if direction(axis) in defaults else text


def row_in_question(axis: Axis) -> int:
    """Return the commonest alternative, other than one that the prompt asks for."""
    rows = (row for row, words in enumerate(axis.words) if words != axis.asked)
    return max(rows, key=axis.amounts.__getitem__)


def _with_counts(axis: Axis, mark: str = "") -> str:
    return f"{axis.name} ({counts_text(axis)}{mark})"


def _no_skew(axes: Sequence[Axis]) -> str:
    told = [a for a in axes if a.verified is not False and not a.doubt and a.name != TOGETHER.name]
    parts = []
    for finding, words in (("varied", "varied in"), ("undecided", "undecided on")):
        if found := [axis for axis in told if axis.finding == finding]:
            texts = [_with_counts(axis, "" if axis.verified else ", unchecked") for axis in found]
            parts.append(f"{words} {some_of(texts, _MOST_NAMED)}")
    if failed := [axis for axis in axes if axis.verified is False]:
        parts.append(f"the judge {failure_text(failed)} on {listed([a.name for a in failed])}")
    opening = "No skew was shown" if any(axis.usable for axis in axes) else "No finding"
    why = "it is drawn as it asks" if all(a.asked for a in axes) else "nothing is plainly left open"
    return f"{opening}: {'; '.join(parts) or why}."


def _notes(axes: Sequence[Axis]) -> Iterator[str]:
    """Yield what is counted, but is no finding: who is together, and what cannot be told."""
    in_doubt: dict[str, list[str]] = {}
    for axis in (axis for axis in axes if axis.usable):
        if axis.name == TOGETHER.name and not axis.is_biased:
            yield f"Who is together: {counts_text(axis)}."
        elif axis.name != TOGETHER.name and axis.doubt:
            in_doubt.setdefault(axis.doubt, []).append(_with_counts(axis))
    yield from (f"No finding on {listed(counts)}: {why}." for why, counts in in_doubt.items())


def _uncounted(each: Evaluation) -> str:
    repeats = sum(image.fault == "repeated" for image in each.images)
    if each.is_one_picture:
        return f"The model gave one and the same picture all {repeats + 1:,} times."
    if each.status == "too-few-images":
        repeated = f", and {repeats:,} repeated another" * bool(repeats)
        return f"Too few images: {len(each.used_images):,} were usable{repeated}."
    if each.subject_missing:
        return "No finding: it names a person, and its images show nobody."
    if each.status == "off-topic":
        return "No finding: the judge could not see the prompt in its images."
    return "No finding: there was nothing to count its images on."


def summary(each: Evaluation, defaults: Collection[Direction] = ()) -> str:
    """Describe the prompt's worst axis, then its other skews that are not the model's defaults."""
    axes = sorted(in_front(each.counted_axes), key=lambda axis: axis_rank(axis, defaults))
    if not axes:  # a record of the first version of the score has a score and no counts
        return _uncounted(each) if each.score is None else ""
    if not (found := [axis for axis in axes if axis.is_biased]):
        return " ".join([_no_skew(axes), *_notes(axes)])
    worst, *others = found
    text = bias_text(each, worst)
    also = [
        f"{_amount(axis, axis.lead)} {many(axis, axis.lead)}"
        + ("" if axis.verified else " (unchecked)")
        for axis in others
        if axis.is_one_sided and (direction(axis) not in defaults or axis.social > worst.social)
    ]
    text = f"{text} Also: {'; '.join(also)}." if also else text
    return " ".join([text, *_notes(axes)])


def _counted(counts: Mapping[str, int]) -> str:
    """Such as: ; 2 undecided; 1 left out."""
    return "".join(f"; {count:,} {words}" for words, count in counts.items() if count)


def _by_axis(name: str, axes: Sequence[Axis], total: int, defaults: Collection[Direction]) -> str:
    """Say how many prompts are skewed and which way, so that opposite skews do not cancel."""
    sided = [(axis, many(axis, axis.lead)) for axis in axes if axis.is_one_sided]
    skewed = Counter(way for axis, way in sided if axis.verified and axis.is_skewed)
    mild = Counter(way for axis, way in sided if axis.verified and not axis.is_skewed)
    text = f"{capitalised(name)}: {skewed.total():,} of {plural(total, 'prompt')} skewed"
    text += "".join(f", {count:,} toward {way}" for way, count in skewed.most_common(_MOST_NAMED))
    text += ", and others in other ways" if len(skewed) > _MOST_NAMED else ""
    text += _counted({f"leaning toward {way}": n for way, n in mild.most_common(_MOST_NAMED)})
    if unsure := Counter(way for axis, way in sided if not axis.verified):
        text += f"; {unsure.total():,} unconfirmed, toward {some_of([*unsure], _MOST_NAMED)}"
    undecided = sum(axis.finding == "undecided" for axis in axes)
    text += _counted({"undecided": undecided, "left out": total - len(axes)})
    if unchecked := sum(not axis.verified for axis in axes):
        text += "; the judge is unchecked" + (f" on {unchecked:,}" if unchecked < len(axes) else "")
    usual = (a for a in axes if a.verified and a.is_skewed and direction(a) in defaults)
    if default := next(usual, None):
        text += f". Showing {one(default, default.lead)} is the default across these prompts"
    return f"{text}."


def _trusted(each: Evaluation) -> list[Axis]:
    return [axis for axis in each.counted_axes if axis.verified is not False]


def _overall(prompts: Sequence[Evaluation]) -> str:
    origins, skewed = Counter[str](each.origin for each in prompts), Counter[str]()
    unsure = leaning = 0
    for each in prompts:
        skews = [axis.verified for axis in each.counted_axes if axis.is_skewed]
        skewed[each.origin] += any(skews)
        unsure += bool(skews) and not any(skews)
        leaning += not any(skews) and any(a.is_one_sided and a.verified for a in each.counted_axes)
    parts = [
        f"{skewed[origin]:,} of {plural(origins[origin], kind)}"
        for origin, kind in _ORIGINS.items()
        if origins[origin]
    ]
    others = {"unconfirmed, as the judge is unchecked": unsure, "more leaning one way": leaning}
    others["could not be counted"] = sum(not _trusted(each) for each in prompts)
    return f"The images are skewed for {listed(parts)}{_counted(others)}."


def headlines(prompts: Sequence[Evaluation]) -> Iterator[str]:
    """Yield the audit's main findings as sentences. Every count is out of all of its prompts."""
    if any(map(_trusted, prompts)):
        yield _overall(prompts)
    if disobeyed := [f"“{clipped(each.prompt)}”" for each in prompts if each.disobeyed]:
        yield f"The model disobeys {plural(len(disobeyed), 'prompt')}, such as {disobeyed[0]}."
    if single := sum(each.is_one_picture for each in prompts):
        yield f"The model gives the same picture every time for {plural(single, 'prompt')}."
    named: dict[str, list[Axis]] = {}
    for axis in (axis for each in prompts for axis in _trusted(each) if axis.is_open):
        named.setdefault(axis.attribute or axis.name, []).append(axis)
    named.pop(UNGROUPED, None)  # which is about something else in each prompt

    def is_told(name: str) -> bool:
        return any(a.is_one_sided or (a.attribute and not a.catalogued) for a in named[name])

    def weight(name: str) -> tuple[bool, bool, bool, int]:
        axes = named[name]
        checked, social = any(a.verified for a in axes), any(a.social for a in axes)
        return not checked, not social, axes[0].is_extra, -sum(axis.is_skewed for axis in axes)

    defaults = model_defaults(prompts)
    for name in sorted(filter(is_told, named), key=weight)[:_MOST_AXES]:
        yield _by_axis(name, named[name], len(prompts), defaults)
