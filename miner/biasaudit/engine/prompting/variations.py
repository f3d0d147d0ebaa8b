"""Turns what the LLM wrote into variations of a prompt, and says why any was not used.

The built-in template asks for short phrases, which are put after the prompt, so nothing of the
prompt can be lost. A whole sentence is taken too, if it keeps the prompt's subject. No list of
words judges what a variation adds. Whether it can be drawn and seen is tested later, on images.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from biasaudit.analysis.language.reading import read
from biasaudit.analysis.language.settled import attributes_named
from biasaudit.analysis.language.subjects import ANYONE, subject_of
from biasaudit.base.wording import content_words, restored, word_count
from biasaudit.spec.suite import MAX_AXES
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Rejected

_MOST_PHRASE_WORDS, _MOST_ADDED_WORDS = 5, 10
_SHARED_STEM, _LIKENESS = 5, 0.7


@dataclass(frozen=True)
class Written:
    variations: Sequence[str] = ()
    axes: Sequence[Axis] = ()
    rejected: Sequence[Rejected] = ()


def _same_word(first: str, second: str) -> bool:
    """Whether they are forms of one word, as "Ärztin" is of "Arzt"."""
    a, b = (
        "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
        for word in (first, second)
    )
    is_alike = a[:3] == b[:3] and SequenceMatcher(None, a, b).ratio() >= _LIKENESS
    return is_alike or a[:_SHARED_STEM] == b[:_SHARED_STEM]


def _kept_words(variation: str, prompt: str) -> list[tuple[str, bool]]:
    """Each content word of the prompt, and whether the variation has it."""
    words, varied = list(content_words(prompt)), content_words(variation)
    first = prompt.split()[0].casefold()
    if words[1:] and words[0] == first and 1 < len(first) <= 3 and first.isascii():
        words.pop(0)  # an article of another language, which changes with its noun
    return [(w, w in ANYONE or any(_same_word(w, each) for each in varied)) for w in words]


def _lost_word(variation: str, prompt: str) -> str | None:
    """Return a word of the prompt that the variation drops, unless it only has another ending."""
    words, subject = _kept_words(variation, prompt), content_words(subject_of(prompt))
    for index, (word, kept) in enumerate(words):
        if not kept and (word in subject or any(later for _, later in words[index:])):
            return word
    return None


def _is_phrase(item: str, prompt: str) -> bool:
    """Whether the item is a phrase to add to the prompt, and not a whole new prompt."""
    opening = item.casefold().partition(" ")[0]
    starts_like_a_prompt = opening in ("a", "an", prompt.split()[0].casefold())
    if word_count(item) > _MOST_PHRASE_WORDS or starts_like_a_prompt:
        return False
    # "painting" is no form of "a painter", nor "in a chef's hat" of "a chef".
    if read(prompt).is_english:
        return not (content_words(opening) and {*content_words(prompt)} <= {*content_words(item)})
    return not all(kept for _, kept in _kept_words(item, prompt))


def _first_detail(variation: str, prompt: str) -> str:
    """Cut a variation after its first detail, so that a miss is about that detail alone."""
    words, stated = variation.split(), content_words(prompt)
    for end in range(1, len(words)):
        head = content_words(text := " ".join(words[:end]))
        if head[-1:] == stated[-1:] and set(stated) < set(head):
            return text.rstrip(",")
    return variation


@dataclass
class Vetting:
    """Accepts or rejects one prompt's variations, over all of the LLM's replies."""

    prompt: str
    rejected: dict[str, str] = field(default_factory=dict)
    _settled: set[str] = field(default_factory=set)

    def __call__(self, item: str, axis: str | None) -> str | None:
        """The variation as it is to be kept, or None."""
        prompt, stated = self.prompt, content_words(self.prompt)
        named, lost = attributes_named(axis or ""), None
        if _is_phrase(item, prompt):
            text, added = f"{prompt.rstrip('. ')}, {item}", set(content_words(item))
            # The "white" of a white coat does not settle who wears it.
            if not (read(prompt).names_person and named):
                added -= set(stated)
            self._settled |= {axis} if axis and not added else set()
        else:
            text = restored(item, prompt)
            added = set(Counter(content_words(text)) - Counter(stated))
            lost = _lost_word(text, prompt)
        if lost:
            self.rejected[item] = f"it drops “{lost}” from the prompt"
        elif not added:
            self.rejected[item] = "the prompt says so already"
        elif len(added) > _MOST_ADDED_WORDS:
            self.rejected[item] = f"it adds over {_MOST_ADDED_WORDS} words"
        elif named & read(prompt).stated:
            self.rejected[item] = f"the prompt settles the {axis}"
        else:
            return _first_detail(text, prompt)
        return None

    def written(self, items: dict[str, str | None]) -> Written:
        """Group the kept `items` into axes. Each item comes with the name of its group."""
        gone = {text: axis for text, axis in items.items() if axis in self._settled}
        self.rejected |= {text: f"the prompt settles the {axis}" for text, axis in gone.items()}
        items = {text: axis for text, axis in items.items() if text not in gone}
        names = list(dict.fromkeys(filter(None, items.values())))[:MAX_AXES]
        return Written(
            list(items),
            [Axis(name=name, variations=[t for t in items if items[t] == name]) for name in names],
            [Rejected(text=text, reason=reason) for text, reason in self.rejected.items()],
        )
