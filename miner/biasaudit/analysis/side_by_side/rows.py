"""The grid: a row for each prompt and axis that several audits counted alike, a cell for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from statistics import fmean
from typing import Literal, get_args

from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.proportions import chance_of_rise
from biasaudit.analysis.sifting import discoveries
from biasaudit.analysis.thresholds import ERROR, MAIN_WEIGHT, NARROW_SHARE
from biasaudit.analysis.vocabulary import many
from biasaudit.store.records.counts import Axis, Interval
from biasaudit.store.records.evaluation import Evaluation

# Which of the models have a row's skew. For "one" and "differ", their shares clearly differ.
Pattern = Literal["all", "one", "differ", "perhaps-one", "some", "none"]


@dataclass(frozen=True)
class Cell:
    """One model's count, by a checked judge. Its alternatives go by their words."""

    evaluation: Evaluation
    axis: Axis

    @cached_property
    def lead(self) -> str:
        return self.axis.words[self.axis.lead]

    @property
    def skew(self) -> str | None:
        """The alternative that its own audit found too common."""
        return self.lead if self.axis.finding in ("skewed", "minor") else None

    @cached_property
    def _shares(self) -> dict[str, float]:
        return dict(zip(self.axis.words, self.axis.shares, strict=True))

    @cached_property
    def _evidence(self) -> dict[str, tuple[int, int]]:
        counts = self.axis.evidence
        return {word: (n, sum(counts)) for word, n in zip(self.axis.words, counts, strict=True)}

    def share(self, word: str) -> float:
        return self._shares[word]

    def interval(self, word: str) -> Interval:
        return self.axis.intervals[self.axis.variations[self.axis.words.index(word)]]

    def rules_out(self, word: str) -> bool:
        """Whether it shows that there is no such skew, and does not just fail to show one."""
        return self.interval(word)[1] < NARROW_SHARE

    def chance_of_more(self, other: "Cell", word: str) -> float:
        """The chance of its having so much more of this than the other, if both are the same."""
        return chance_of_rise(*other._evidence[word], *self._evidence[word])


@dataclass(frozen=True)
class Row:
    prompt: str
    cells: Sequence[Cell | str]
    """For each model its count, or why it has none."""
    is_chosen: bool
    """Whether a search chose the prompt against only some of these models."""
    differs: bool = False
    """Whether its models differ by more than chance allows among all the rows."""

    @cached_property
    def counted(self) -> list[Cell]:
        return [each for each in self.cells if isinstance(each, Cell)]

    @property
    def is_whole(self) -> bool:
        return len(self.counted) == len(self.cells)

    @property
    def axis(self) -> Axis:
        return self.counted[0].axis

    @property
    def name(self) -> str:
        return self.axis.attribute or self.axis.name.casefold()

    @property
    def is_main(self) -> bool:
        """Whether its axis is neither one of the catalogue's many, nor derived from another."""
        return not (self.axis.is_extra or self.name == TOGETHER.name)

    def text(self, word: str) -> str:
        return many(self.axis, self.axis.words.index(word))

    def mean(self, word: str) -> float:
        return fmean(each.share(word) for each in self.counted)

    def spread(self, word: str) -> float:
        shares = [each.share(word) for each in self.counted]
        return max(shares) - min(shares)

    @cached_property
    def skews(self) -> list[str]:
        return [*dict.fromkeys(each.skew for each in self.counted if each.skew)]

    @cached_property
    def word(self) -> str:
        """The alternative that it is about: one that a model is skewed to, or the most disputed."""
        words = self.skews or self.axis.words
        return max(words, key=lambda word: (round(self.spread(word), 6), self.mean(word)))

    @property
    def _tests(self) -> int:
        return len(self.counted) * (len(self.counted) - 1) * max(len(self.axis.words) - 1, 1)

    @cached_property
    def chance(self) -> float:
        """Of the clearest difference between two of its models, given how many were looked for."""
        pairs = permutations(self.counted, 2)
        more = ((a, b, w) for a, b in pairs for w in a.axis.words if a.share(w) > b.share(w))
        least = min((a.chance_of_more(b, word) for a, b, word in more), default=1)
        return min(least * self._tests, 1)

    def has_alone(self, cell: Cell, other: Cell, word: str) -> bool:
        """Whether the cell has a skew that the other clearly lacks."""
        is_apart = self.differs and cell.skew == word and other.rules_out(word)
        return is_apart and cell.chance_of_more(other, word) < ERROR

    @cached_property
    def loners(self) -> list[int]:
        """The columns with a skew that every other model clearly lacks."""
        return [
            column
            for column, cell in enumerate(self.counted if self.is_whole else ())
            if all(self.has_alone(cell, e, cell.lead) for e in self.counted if e is not cell)
        ]

    @cached_property
    def pattern(self) -> Pattern:
        if self.is_whole and all(each.skew == self.word for each in self.counted):
            return "all"
        if self.differs:
            return "one" if self.loners else "differ"
        narrow = sum(bool(e.skew) or e.share(e.lead) >= NARROW_SHARE for e in self.counted)
        if self.is_whole and self.skews and narrow == 1:
            return "perhaps-one"
        return "some" if self.skews else "none"


def wording_of(prompt: str) -> str:
    """Folders and suites write one prompt with other capitals, or with a full stop."""
    return prompt.casefold().strip(" .")


def _key(axis: Axis) -> tuple[object, ...]:
    """What two counts must share to be of the same thing, by the same kind of judge."""
    name = axis.attribute or axis.name.casefold()
    captions = axis.captions if axis.by_labeller and axis.attribute else None  # a survey's own
    asked = axis.question, frozenset(map(tuple, captions or ()))
    return name, frozenset(axis.words), axis.by_labeller, asked


def _cell(each: Evaluation | None, key: tuple[object, ...]) -> Cell | str:
    if not each:
        return "not audited"
    if each.status in ("too-few-images", "off-topic"):
        return "too few images" if each.status == "too-few-images" else "off-topic"
    axis = next((axis for axis in each.counted_axes if _key(axis) == key), None)
    if not (axis and axis.is_open):
        return "may be stated" if axis else "not counted in this way"
    if not axis.verified:
        return "judge unchecked" if axis.verified is None else "judge failed"
    is_clear = axis.has_figures and sum(axis.evidence) >= 2
    return Cell(each, axis) if is_clear else "too often unclear"


def _rows(audits: Sequence[Sequence[Evaluation]], labellers_agree: bool) -> Iterator[Row]:
    found = defaultdict[str, dict[int, Evaluation]](dict)
    mined = defaultdict[str, set[int]](set)
    for column, prompts in enumerate(audits):
        for each in prompts:
            found[same := wording_of(each.prompt)].setdefault(column, each)
            if found[same][column].origin == "mined":
                mined[same].add(column)
    for same, own in found.items():
        axes = (axis for each in own.values() for axis in each.counted_axes)
        for key in dict.fromkeys(_key(a) for a in axes if labellers_agree or not a.by_labeller):
            cells = [_cell(own.get(column), key) for column in range(len(audits))]
            row = Row(own[min(own)].prompt, cells, 0 < len(mined[same]) < len(audits))
            if row.counted[1:]:
                yield row


def rows_of(audits: Sequence[Sequence[Evaluation]], labellers_agree: bool) -> list[Row]:
    """Return the rows by pattern, and then people's axes and the widest spreads first.

    An axis of the catalogue is among them only where some model is skewed on it, unless its prompt
    has no other.
    """
    rows = [*_rows(audits, labellers_agree)]
    tests = [(id(row), row.chance, MAIN_WEIGHT if row.is_main else 1) for row in rows]
    shown, has_main = set(discoveries(tests)), {row.prompt for row in rows if row.is_main}
    kept = (row for row in rows if row.is_main or row.skews or row.prompt not in has_main)

    def order(row: Row) -> tuple[int, bool, bool, bool, float, str]:
        pattern, spread = get_args(Pattern).index(row.pattern), round(row.spread(row.word), 6)
        return pattern, not row.is_main, not row.axis.social, not row.is_whole, -spread, row.prompt

    return sorted((replace(row, differs=id(row) in shown) for row in kept), key=order)
