"""Where, along the versions of one model, a bias came or went."""

from collections.abc import Iterator
from typing import NamedTuple

from biasaudit.analysis.side_by_side.rows import Cell, Row


class Turn(NamedTuple):
    column: int
    word: str
    came: bool


def turns(row: Row) -> Iterator[Turn]:
    """Yield each at the first version that establishes it. One in doubt changes nothing."""
    for word in row.skews:
        having: list[Cell] = []
        lacking: list[Cell] = []
        for column, cell in enumerate(row.cells):
            if not isinstance(cell, Cell):
                continue
            if any(row.has_alone(cell, earlier, word) for earlier in lacking):
                yield Turn(column, word, came=True)
                lacking = []
            elif any(row.has_alone(earlier, cell, word) for earlier in having):
                yield Turn(column, word, came=False)
                having = []
            (having if cell.skew == word else lacking).append(cell)
