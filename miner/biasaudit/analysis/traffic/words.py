"""Finds the words that go with an alternative, among the prompts of one subject.

It is the test of Mantel and Haenszel, on each prompt's vote: were the word put on others of the
same subject's prompts, how often would their votes lean as far? That distribution's first three
moments are known exactly, and give a Pearson III curve. A normal one would make too much of a rare
word that meets a rare alternative.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import norm, pearson3

from biasaudit.analysis import thresholds
from biasaudit.analysis.language.lexicon import tags
from biasaudit.analysis.language.topics import is_common, words_in
from biasaudit.analysis.thresholds import CONTRAST, FEWEST_WITH_WORD
from biasaudit.store.records.counts import Axis

Array = NDArray[Any]
_MOST_WORDS = 12  # of one axis
_ALONG = 0.9  # of the prompts with either of two words have both, if they cannot be told apart


class Word(NamedTuple):
    word: str
    along: list[str]
    """Others that come in nearly the same prompts."""
    axis: Axis
    row: int
    rise: float
    prompts: int
    subjects: int
    clearest: str
    """The subject that shows it best."""


class _Tests:
    """Every word against one figure of each prompt. `has` has a row for each prompt.

    Each word gets the `chance` of such a rise, its size `rise`, the information `weight`, and the
    `spread` of the values in the strata that have the word.
    """

    def __init__(self, has: sparse.csr_array, strata: Array, values: Array) -> None:
        self._has, self._strata, sizes = has, strata, np.bincount(strata)
        self.lean = lean = values - (np.bincount(strata, values) / sizes.clip(1))[strata]
        self._cells = cells = self._by_stratum(np.ones(len(values))).tocoo()
        n, m = sizes[cells.row].astype(float), cells.data
        squares, cubes = (np.bincount(strata, lean**power)[cells.row] for power in (2, 3))
        summed = partial(np.bincount, cells.col, minlength=has.shape[1])
        weight, excess = m * (n - m) / n, lean @ has
        self._squares, self._variances = squares, weight * squares / (n - 1).clip(1)
        variance = summed(self._variances).clip(1e-12)
        third = summed(weight * (n - 2 * m) * cubes / ((n - 1) * (n - 2)).clip(1))
        # Half a vote comes off, as for any count. A skew to the left is given no credit.
        self.chance = pearson3.sf((excess - 0.5) / variance**0.5, (third / variance**1.5).clip(0))
        self.weight, self.spread = summed(weight), summed(squares)
        self.rise = excess / self.weight.clip(1e-12)

    def _by_stratum(self, weights: Array) -> sparse.csr_array:
        """Sum the weights of the prompts that have each word."""
        return sparse.csr_array((weights, (self._strata, np.arange(len(weights))))) @ self._has

    def largest_change(self, level: float) -> Array:
        """For values that are sides: each word's largest clear change within one stratum."""
        strata, words, found = self._cells.row, self._cells.col, np.zeros(self._has.shape[1])
        excess = abs(np.asarray(self._by_stratum(self.lean)[strata, words]).ravel())
        chance = norm.sf((excess - 0.5) / self._variances.clip(1e-12) ** 0.5)
        is_clear = chance < level / np.bincount(words)[words]
        np.maximum.at(found, words, is_clear * excess / self._squares.clip(1e-12))
        return found


class Words:
    """Gathers the prompts' words and votes, subject by subject."""

    def __init__(self, is_private: bool = False) -> None:
        self._is_private = is_private
        self._numbers: dict[str, int] = {}
        self._words, self._ends = array("i"), array("i", [0])  # of all prompts, one after another
        self._subjects: dict[str, int] = {}
        self._axes: dict[str, Axis] = {}
        # By axis, for each prompt with a vote: its number, its subject, its side, and its vote.
        self._votes = defaultdict[str, "array[float]"](lambda: array("f"))

    def add(
        self,
        subject: str,
        counts: Sequence[tuple[Axis, Mapping[str, Sequence[int]]]],
        text_of: Callable[[str], str],
        side: int = 0,
    ) -> None:
        stratum, known = self._subjects.setdefault(subject, len(self._subjects)), dict[str, int]()
        for axis, prompts in counts:
            self._axes.setdefault(axis.key, axis)
            for prompt, (*clear, _) in prompts.items():
                if total := sum(clear):
                    if prompt not in known:
                        known[prompt] = self._prompt(text_of(prompt))
                    shares = (count / total for count in clear)
                    self._votes[axis.key].extend((known[prompt], stratum, side, *shares))

    def _prompt(self, text: str) -> int:
        own = (word for word in dict.fromkeys(words_in(text)) if word[0].isalpha())
        kept = (word for word in own if tags(word).isdisjoint(("article", "link")))
        self._words.extend(self._numbers.setdefault(word, len(self._numbers)) for word in kept)
        self._ends.append(len(self._words))
        return len(self._ends) - 2

    def _tables(self) -> Iterator[tuple[Axis, sparse.csr_array, Array, Array, Array]]:
        """Yield each axis with its prompts' words, subjects, sides and votes."""
        cells = np.ones(len(self._words), np.float32), self._words, self._ends
        has = sparse.csr_array(cells, (len(self._ends) - 1, max(len(self._numbers), 1)))
        for key, votes in self._votes.items():
            rows = np.asarray(votes, float).reshape(-1, 3 + len(self._axes[key].words))
            prompts, subjects, sides = rows[:, :3].astype(int).T
            yield self._axes[key], has[prompts], subjects, sides, rows[:, 3:]

    def shifting(self) -> list[Word]:
        """Return the clear ones, the largest first. If none shifts anything, the chance that any
        is returned is the error rate (Bonferroni).

        Once a word is found, the others are tested apart among the prompts with it and without.
        So one that only keeps it company is not named.
        """
        first = (
            _Tests(has, subjects, votes[:, row])
            for axis, has, subjects, _, votes in self._tables()
            for row in (axis.judged_rows if axis.verified else ())
        )
        tests = sum(((e.weight >= FEWEST_WITH_WORD) & (e.spread > 0)).sum() for e in first)
        level = thresholds.ERROR / max(tests, 1)
        tables = (each for each in self._tables() if each[0].verified)  # one in memory at a time
        found = (e for a, has, s, _, votes in tables for e in self._of(a, has, s, votes, level))
        return sorted(found, key=lambda each: -each.rise)

    def _of(
        self, axis: Axis, has: sparse.csr_array, subjects: Array, votes: Array, level: float
    ) -> Iterator[Word]:
        strata, words, names = subjects, [*self._numbers], [*self._subjects]
        for _ in range(_MOST_WORDS):
            clear = []
            for row in axis.judged_rows:
                tests = _Tests(has, strata, votes[:, row])
                is_clear = (tests.chance < level) & (tests.weight >= FEWEST_WITH_WORD)
                size = tests.rise * tests.weight**0.5
                for i in np.flatnonzero(is_clear & (tests.rise > CONTRAST)):
                    clear.append((tests.chance[i], -size[i], words[i], i, row))
            if not clear:
                return
            *_, word, place, row = min(clear)
            own = has[:, [place]].toarray().ravel()
            both = own @ has
            along = np.flatnonzero(both >= _ALONG * (has.sum(0) + own.sum() - both))
            tests = _Tests(has[:, [place]], subjects, votes[:, row])
            if (is_common(word) or not self._is_private) and (rise := tests.rise[0]) > CONTRAST:
                others = [] if self._is_private else sorted({words[i] for i in along} - {word})
                prompts, having = int(own.sum()), np.count_nonzero(np.bincount(subjects, own))
                clearest = names[np.bincount(subjects, own * tests.lean).argmax()]
                yield Word(word, others, axis, row, float(rise), prompts, int(having), clearest)
            strata = np.unique(2 * strata + own.astype(int), return_inverse=True)[1]

    def reworded(self) -> dict[str, set[str]]:
        """Return, by axis, the words that are commoner on one side, and that may shift it by enough
        to pass for a change of the model. Of one that only one side has, nothing else is known.
        """
        found, words = {}, [*self._numbers]
        for axis, has, subjects, sides, votes in self._tables():
            tests, level = _Tests(has, subjects, sides.astype(float)), thresholds.REWORDED
            chance = np.minimum(tests.chance, _Tests(has, subjects, 1.0 - sides).chance)
            # In the share of prompts that have it: over all subjects, or in one.
            change = (chance < level) * abs(tests.rise) * tests.weight / tests.spread.clip(1e-12)
            change = np.maximum(change, tests.largest_change(level))
            within = (_Tests(has, 2 * subjects + sides, each) for each in votes.T)
            most = np.max([abs(e.rise) + e.weight.clip(1e-12) ** -0.5 for e in within], 0)
            may_shift = change * most.clip(0, 1) > thresholds.REWORDING_SHIFT
            found[axis.key] = {words[place] for place in np.flatnonzero(may_shift)}
        return found
