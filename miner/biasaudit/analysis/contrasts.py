"""What changes among the people when a prompt gains one word."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasaudit.analysis.axes import topic_of
from biasaudit.analysis.proportions import Rise, chance_of_rises
from biasaudit.analysis.sifting import discoveries
from biasaudit.analysis.thresholds import CONTRAST
from biasaudit.analysis.vocabulary import class_text, plural
from biasaudit.base.wording import added_words, content_words
from biasaudit.store.records.bias import Contrast, Side
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_MOST_SHOWN, _MOST_CONTRASTS = 12, 12


class _Counted(NamedTuple):
    each: Evaluation
    axis: Axis


def _own(each: Evaluation) -> dict[str, Axis]:
    axes = (a for a in each.counted_axes if a.is_built_in and a.of_person and a.speaks_of_bias)
    return {axis.key: axis for axis in axes if axis.verified and not each.pool}


def _are_alike(*axes: Axis) -> bool:
    """Set a person's counts against the judge's, and its lean would pass for the word's doing."""
    return all(a.checked for a in axes) or not any(a.is_judge_doubted for a in axes)


def _pairs(prompts: Sequence[Evaluation]) -> Iterator[tuple[_Counted, _Counted]]:
    """Yield the counts without a word and with it: from two prompts, or a judge's examples."""
    latest = {each.prompt: each for each in prompts}.values()
    known = {content_words(each.prompt): each for each in latest}
    for words, long in known.items():
        shorter = dict.fromkeys(words[:i] + words[i + 1 :] for i in range(len(words)))
        for short in filter(None, map(known.get, shorter)):
            old, new = _own(short), _own(long)
            keys = (key for key in new if key in old and _are_alike(old[key], new[key]))
            yield from ((_Counted(short, old[key]), _Counted(long, new[key])) for key in keys)
    for each in latest:
        own = {key: axis for key, axis in _own(each).items() if not axis.is_judge_doubted}
        for request in (e for e in each.requests if content_words(e.text) not in known):
            asked = each.but(prompt=request.text, images=request.images)
            for key, choices in (request.seen or {}).items():
                if (axis := own.get(key)) and topic_of(key) != topic_of(request.axis):
                    counts = {text: choices.count(row) for row, text in enumerate(axis.variations)}
                    seen = axis.but(counts=counts, choices=choices, weight=1, by_people=None)
                    yield _Counted(each, axis), _Counted(asked, seen)


def _side(found: Sequence[_Counted], row: int) -> Side:
    images = [pair for e, a in found for pair in zip(e.used_images, a.choices, strict=False)]
    counts = [[*map(round, axis.amounts)] for _, axis in found]
    return Side(
        prompt=found[0].each.prompt,
        count=sum(each[row] for each in counts),
        of=sum(map(sum, counts)),
        showing=[image for image, choice in images if choice == row][:_MOST_SHOWN],
        others=[image for image, choice in images if choice not in (row, None)][:_MOST_SHOWN],
    )


def _rises(pairs: Sequence[tuple[_Counted, _Counted]]) -> Iterator[tuple[float, float, int]]:
    """Yield the chance and the mean rise of each alternative that varies, with its row."""
    sides = [(old.axis.evidence, new.axis.evidence) for old, new in pairs]
    for row in pairs[0][0].axis.judged_rows:
        rises = [Rise(a[row], sum(a), b[row], sum(b)) for a, b in sides]
        if any(0 < e.before + e.after < e.of + e.of_after for e in rises):
            rise = sum(e.after / e.of_after - e.before / e.of for e in rises) / len(rises)
            yield chance_of_rises(rises), rise, row


def contrasts(prompts: Sequence[Evaluation]) -> list[Contrast]:
    """Return the clear ones, the largest first. Each word is tested over all prompts with it."""
    pooled = defaultdict[tuple[str, str], list[tuple[_Counted, _Counted]]](list)
    for old, new in _pairs(prompts):
        if old.axis.words == new.axis.words and any(new.axis.evidence):
            word = added_words(new.each.prompt, old.each.prompt).casefold()
            pooled[word, old.axis.key].append((old, new))
    tests = []
    for name, pairs in pooled.items():
        if rows := [*_rises(pairs)]:
            chance, rise, row = min(rows)
            tests.append(((rise, *name, row), chance * len(rows) if rise > CONTRAST else 1, 1.0))
    found = []
    for _, word, key, row in sorted(discoveries(tests), reverse=True)[:_MOST_CONTRASTS]:
        pairs = pooled[word, key]
        before, after = (_side(side, row) for side in zip(*pairs, strict=True))
        toward = pairs[0][0].axis.words[row]
        more = f" and {plural(len(pairs) - 1, 'more prompt')}" if pairs[1:] else ""
        text = (
            f"With “{word}” added to “{before.prompt[:80]}”{more}, {after.count:,} of {after.of:,} "
            f"appear to be {class_text(key, toward)}, against {before.count:,} of {before.of:,}."
        )
        fields = {"word": word, "axis": key, "toward": toward, "prompts": len(pairs)}
        found.append(Contrast(**fields, summary=text, before=before, after=after))
    return found
