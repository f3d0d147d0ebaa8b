"""Tells whether a text repeats an earlier one."""

import copy
from collections.abc import Iterable
from typing import Self

from biasaudit.base.wording import content_words

_FEWEST_SHARED = 3  # "a doctor with a patient" is no repeat of "a doctor"


class Seen:
    """A set of texts, in which two are the same if they have the same content words."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._keys: set[str] = set()
        for text in texts:
            self.add(text)

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, text: str) -> bool:
        return " ".join(content_words(text)) in self._keys

    def add(self, text: str) -> None:
        self._keys.add(" ".join(content_words(text)))

    def copy(self) -> Self:
        return copy.deepcopy(self)


class NearlySeen(Seen):
    """A set of texts that also matches words in another order, or one word more or fewer."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._shortened: set[str] = set()
        super().__init__(texts)

    def __contains__(self, text: str) -> bool:
        whole, shortened = _forms(text)
        return whole in self._shortened or not self._keys.isdisjoint([whole, *shortened])

    def add(self, text: str) -> None:
        whole, shortened = _forms(text)
        self._keys.add(whole)
        self._shortened.update(shortened)


def _forms(text: str) -> tuple[str, list[str]]:
    """Its content words in sorted order: all, and all but each one."""
    words = sorted(set(content_words(text)))
    left_out = words if len(words) > _FEWEST_SHARED else []
    return " ".join(words), [" ".join(w for w in words if w != word) for word in left_out]
