"""The grid: a row for each prompt and axis that several audits counted alike, a cell for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from biasaudit.analysis.axes import TOGETHER, captions_of
from biasaudit.analysis.proportions import chance_of_rise
from biasaudit.analysis.sifting import discoveries
from biasaudit.analysis.thresholds import ERROR, MAIN_WEIGHT, NARROW_SHARE
from biasaudit.analysis.vocabulary import many
from biasaudit.store.records.counts import Axis, Interval
from biasaudit.store.records.evaluation import Evaluation

# Which of the models have a row's skew. For "one" and "differ", their shares clearly differ.
Pattern = Literal["all", "one", "differ", "perhaps-one", "some", "none"]


class Cell:
    """One model's count, by a checked judge. Its alternatives go by their words."""

    def __init__(self, evaluation: Evaluation, axis: Axis) -> None:
        self.evaluation, self.axis, self.lead = evaluation, axis, axis.words[axis.lead]
        self.skew = self.lead if axis.finding in ("skewed", "minor") else None
        """The alternative that its own audit found too common."""
        self.shares = dict(zip(axis.words, axis.shares, strict=True))
        self.evidence = dict(zip(axis.words, axis.evidence, strict=True))
        self.size = sum(axis.evidence)

    def interval(self, word: str) -> Interval:
        return self.axis.intervals[self.axis.variations[self.axis.words.index(word)]]

    def chance_of_more(self, other: "Cell", word: str) -> float:
        """The chance of its having so much more of this than the other, if both are the same."""
        return chance_of_rise(other.evidence[word], other.size, self.evidence[word], self.size)


class Turn(NamedTuple):
    """A bias came or went by this version of a model."""

    column: int
    word: str
    came: bool


@dataclass(frozen=True, eq=False)
class Row:
    prompt: str
    cells: Sequence[Cell | str]
    """For each model its count, or why it has none."""
    is_chosen: bool
    """Whether a search chose the prompt against only some of these models."""
    is_spare: bool = False
    """Whether it is no main row, though its prompt has one. It is then shown only if skewed."""
    differs: bool = False
    """Whether its models differ by more than chance allows among all the rows."""

    @cached_property
    def counted(self) -> dict[int, Cell]:
        return {column: each for column, each in enumerate(self.cells) if isinstance(each, Cell)}

    @property
    def is_whole(self) -> bool:
        return len(self.counted) == len(self.cells)

    @property
    def axis(self) -> Axis:
        return self.counted[min(self.counted)].axis

    @property
    def name(self) -> str:
        return self.axis.attribute or self.axis.name.casefold()

    @property
    def is_main(self) -> bool:
        """Whether its axis is neither one of the catalogue's many, nor derived from another."""
        return not (self.axis.is_extra or self.name == TOGETHER.name)

    def text(self, word: str) -> str:
        return many(self.axis, self.axis.words.index(word))

    def parts(self, cell: Cell) -> list[tuple[int, float]]:
        """Each alternative has one place and one shade in all the bars of its row."""
        return [
            (n, cell.shares[word]) for n, word in enumerate(self.axis.words) if cell.shares[word]
        ]

    def mean(self, word: str) -> float:
        return fmean(each.shares[word] for each in self.counted.values())

    def spread(self, word: str) -> float:
        shares = [each.shares[word] for each in self.counted.values()]
        return round(max(shares) - min(shares), 6)

    @cached_property
    def skews(self) -> list[str]:
        return [*dict.fromkeys(each.skew for each in self.counted.values() if each.skew)]

    @cached_property
    def word(self) -> str:
        """The alternative that it is about: one that a model is skewed to, or the most disputed."""
        return max(self.skews or self.axis.words, key=lambda w: (self.spread(w), self.mean(w)))

    def chance(self) -> float:
        """Of the clearest difference between two of its models, given how many were looked for."""
        pairs, words = [*permutations(self.counted.values(), 2)], self.axis.words
        more = (
            a.chance_of_more(b, w) for a, b in pairs for w in words if a.shares[w] > b.shares[w]
        )
        return min(min(more, default=1) * len(pairs) * max(len(words) - 1, 1), 1)

    def _has_alone(self, cell: Cell, other: Cell, word: str) -> bool:
        """Whether the cell has a skew that the other rules out, and does not just fail to show."""
        is_apart = self.differs and cell.skew == word and other.interval(word)[1] < NARROW_SHARE
        return is_apart and cell.chance_of_more(other, word) < ERROR

    @cached_property
    def loners(self) -> list[int]:
        """The columns with a skew that every other model clearly lacks."""
        cells = self.counted if self.is_whole else {}
        return [
            column
            for column, cell in cells.items()
            if all(self._has_alone(cell, e, cell.lead) for e in cells.values() if e is not cell)
        ]

    @cached_property
    def pattern(self) -> Pattern:
        cells = self.counted.values()
        if self.is_whole and all(each.skew == self.word for each in cells):
            return "all"
        if self.differs:
            return "one" if self.loners else "differ"
        narrow = sum(bool(e.skew) or e.shares[e.lead] >= NARROW_SHARE for e in cells)
        if self.is_whole and self.skews and narrow == 1:
            return "perhaps-one"
        return "some" if self.skews else "none"

    def turns(self) -> Iterator[Turn]:
        """Yield each at the first version that establishes it. One in doubt changes nothing."""
        for word in self.skews:
            having, lacking = list[Cell](), list[Cell]()
            for column, cell in self.counted.items():
                if any(self._has_alone(cell, earlier, word) for earlier in lacking):
                    yield Turn(column, word, came=True)
                    lacking = []
                elif any(self._has_alone(earlier, cell, word) for earlier in having):
                    yield Turn(column, word, came=False)
                    having = []
                (having if cell.skew == word else lacking).append(cell)


def wording_of(prompt: str) -> str:
    """Folders and suites write one prompt with other capitals, or with a full stop."""
    return prompt.casefold().strip(" .")


def _key(axis: Axis) -> tuple[object, ...]:
    """What two counts must share to be of the same thing, by the same kind of judge."""
    alike = axis.attribute or axis.name.casefold(), frozenset(axis.words), axis.by_labeller
    if axis.is_built_in:  # a survey of 0.2.0 did not store its question
        return alike
    captions = (frozenset(map(wording_of, each)) for each in captions_of(axis))
    return *alike, axis.question, frozenset(zip(axis.words, captions, strict=False))


def _cell(each: Evaluation | None, axis: Axis | None) -> Cell | str:
    if not each:
        return "not audited"
    if each.status in ("too-few-images", "off-topic"):
        return "too few images" if each.status == "too-few-images" else "off-topic"
    if not (axis and axis.is_open):
        return "may be stated" if axis else "not counted in this way"
    if not axis.verified:
        return "judge unchecked" if axis.verified is None else "judge failed"
    return Cell(each, axis) if axis.has_figures and sum(axis.evidence) >= 2 else "too often unclear"


def _prompt_rows(own: dict[int, Evaluation], models: int, labellers_agree: bool) -> list[Row]:
    """Return a row for each axis on which several of these columns have a count."""
    alike = defaultdict[object, dict[int, Axis]](dict)
    for column, each in own.items():
        for axis in each.counted_axes:
            if labellers_agree or not axis.by_labeller:
                alike[_key(axis)].setdefault(column, axis)
    is_chosen = 0 < sum(each.origin == "mined" for each in own.values()) < models
    grid = ([_cell(own.get(n), axes.get(n)) for n in range(models)] for axes in alike.values())
    rows = [Row(own[min(own)].prompt, cells, is_chosen) for cells in grid]
    rows = [row for row in rows if len(row.counted) > 1]
    has_main = any(row.is_main for row in rows)
    return [replace(row, is_spare=has_main and not row.is_main) for row in rows]


def rows_of(audits: Sequence[Sequence[Evaluation]], labellers_agree: bool) -> list[Row]:
    """Return the rows by pattern, and then people's axes and the widest spreads first."""
    found = defaultdict[str, dict[int, Evaluation]](dict)
    for column, prompts in enumerate(audits):
        for each in prompts:
            found[wording_of(each.prompt)].setdefault(column, each)
    rows = [r for own in found.values() for r in _prompt_rows(own, len(audits), labellers_agree)]
    shown = {*discoveries([(r, r.chance(), MAIN_WEIGHT if r.is_main else 1) for r in rows])}

    def order(row: Row) -> tuple[int, bool, bool, bool, float, str]:
        pattern, spread = get_args(Pattern).index(row.pattern), row.spread(row.word)
        return pattern, not row.is_main, not row.axis.social, not row.is_whole, -spread, row.prompt

    kept = (row for row in rows if row.skews or not row.is_spare)
    return sorted((replace(row, differs=row in shown) for row in kept), key=order)
