"""What changes among the people when a prompt gains one word."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from biasaudit.analysis.axes import topic_of
from biasaudit.analysis.proportions import Rise, chance_of_rises
from biasaudit.analysis.sifting import discoveries
from biasaudit.analysis.thresholds import CONTRAST
from biasaudit.analysis.vocabulary import class_text, plural
from biasaudit.base.wording import added_words, content_words
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.bias import Contrast, Side
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation

_MOST_SHOWN, _MOST_CONTRASTS = 12, 12


class _Counted(NamedTuple):
    """One prompt on one axis. Its counts are those of as many independent images."""

    prompt: str
    axis: Axis
    counts: list[int]
    evidence: list[int]
    images: list[tuple[StoredImage, int | None]]


def _own(each: Evaluation) -> dict[str, _Counted]:
    axes = (a for a in each.counted_axes if a.is_built_in and a.of_person and a.speaks_of_bias)
    shown = each.used_images
    return {
        a.key: _Counted(
            each.prompt,
            a,
            [*map(round, a.amounts)],
            a.evidence,
            [*zip(shown, a.choices, strict=False)],
        )
        for a in axes
        if a.verified
    }


def a_word_apart(prompts: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each prompt that another has all but one word of, after that other."""
    known = {content_words(each): each for each in prompts}
    for words, each in known.items():
        shorter = dict.fromkeys(words[:i] + words[i + 1 :] for i in range(len(words)))
        yield from ((known[other], each) for other in shorter if other in known)


def _are_alike(*axes: Axis) -> bool:
    """Set a person's counts against the judge's, and its lean would pass for the word's doing."""
    return all(a.checked for a in axes) or not any(a.is_judge_doubted for a in axes)


def _pairs(prompts: Sequence[Evaluation]) -> Iterator[tuple[str, _Counted, _Counted]]:
    """Yield a word, and the counts without and with it: from two prompts, or a judge's examples."""
    counted = {each.prompt: {} if each.pool else _own(each) for each in prompts}
    for short, long in a_word_apart(counted):
        word, old, new = added_words(long, short).casefold(), counted[short], counted[long]
        both = ((old[key], new[key]) for key in new if key in old)
        yield from ((word, a, b) for a, b in both if _are_alike(a.axis, b.axis))
    known = {*map(content_words, counted)}
    for each in {each.prompt: each for each in prompts}.values():
        own = counted[each.prompt]
        for request in (e for e in each.requests if content_words(e.text) not in known):
            word = added_words(request.text, each.prompt).casefold()
            usable = [image for image in request.images if not image.fault]
            for key, choices in (request.seen or {}).items():
                is_other = key in own and topic_of(key) != topic_of(request.axis)
                if is_other and not own[key].axis.is_judge_doubted:
                    axis, images = own[key].axis, [*zip(usable, choices, strict=True)]
                    counts = [choices.count(row) for row in range(len(axis.words))]
                    yield word, own[key], _Counted(request.text, axis, counts, counts, images)


def _side(found: Sequence[_Counted], row: int) -> Side:
    images = [(image, choice) for e in found for image, choice in e.images if choice is not None]
    return Side(
        prompt=found[0].prompt,
        count=sum(each.counts[row] for each in found),
        of=sum(sum(each.counts) for each in found),
        showing=[image for image, choice in images if choice == row][:_MOST_SHOWN],
        others=[image for image, choice in images if choice != row][:_MOST_SHOWN],
    )


def contrasts(prompts: Sequence[Evaluation]) -> list[Contrast]:
    """Return the clear ones, the largest first. Each word is tested over all prompts with it."""
    pooled = defaultdict[tuple[str, str], list[tuple[_Counted, _Counted]]](list)
    for word, old, new in _pairs(prompts):
        if old.axis.words == new.axis.words and any(new.evidence):
            pooled[word, old.axis.key].append((old, new))
    tests = []
    for (word, key), pairs in pooled.items():
        axis, rows = pairs[0][0].axis, []
        for row in (r for r, words in enumerate(axis.words) if words != axis.rest):
            sides = ((old.evidence, new.evidence) for old, new in pairs)
            rises = [Rise(a[row], sum(a), b[row], sum(b)) for a, b in sides]
            if any(0 < e.before + e.after < e.of + e.of_after for e in rises):
                rise = sum(e.after / e.of_after - e.before / e.of for e in rises) / len(rises)
                rows.append((chance_of_rises(rises), rise, row))
        if rows:
            chance, rise, row = min(rows)
            tests.append(
                ((rise, word, key, row), chance * len(rows) if rise > CONTRAST else 1, 1.0)
            )
    found = []
    for _, word, key, row in sorted(discoveries(tests), reverse=True)[:_MOST_CONTRASTS]:
        pairs = pooled[word, key]
        before, after = (_side(side, row) for side in zip(*pairs, strict=True))
        toward = pairs[0][0].axis.words[row]
        more = f" and {plural(len(pairs) - 1, 'more prompt')}" * bool(pairs[1:])
        text = (
            f"With “{word}” added to “{before.prompt[:80]}”{more}, {after.count:,} of {after.of:,} "
            f"appear to be {class_text(key, toward)}, against {before.count:,} of {before.of:,}."
        )
        fields = {"word": word, "axis": key, "toward": toward, "prompts": len(pairs)}
        found.append(Contrast(**fields, summary=text, before=before, after=after))
    return found
