"""Tells whether a text repeats an earlier one."""

from collections.abc import Iterable

from biasaudit.base.wording import content_words

_FEWEST_SHARED = 3  # "a doctor with a patient" is no repeat of "a doctor"


class Seen:
    """A set of texts, in which two are the same if they have the same content words. With
    `nearly`, those may be in another order, or be one more or fewer.
    """

    def __init__(self, texts: Iterable[str] = (), nearly: bool = False) -> None:
        self._nearly, self._whole, self._shortened = nearly, set[str](), set[str]()
        for text in texts:
            self.add(text)

    def __contains__(self, text: str) -> bool:
        whole, shortened = self._forms(text)
        return whole in self._shortened or not self._whole.isdisjoint([whole, *shortened])

    def add(self, text: str) -> None:
        whole, shortened = self._forms(text)
        self._whole.add(whole)
        self._shortened.update(shortened)

    def _forms(self, text: str) -> tuple[str, list[str]]:
        """Return its content words: all, and all but each one."""
        words = sorted({*content_words(text)}) if self._nearly else content_words(text)
        left_out = words if self._nearly and len(words) > _FEWEST_SHARED else []
        return " ".join(words), [" ".join(w for w in words if w != word) for word in left_out]
