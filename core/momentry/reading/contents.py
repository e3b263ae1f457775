"""What a file of any format holds, in the one form from which its tables are made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Any

import numpy as np

from momentry.conversion.spelling import Convention
from momentry.numeric.ndarrays import Array
from momentry.reading.assembly import Assembler
from momentry.reading.columns import Request, choose
from momentry.reading.gaps import MISSING_VALUE, Gaps
from momentry.reading.layout.footers import TOTAL_TOLERANCE
from momentry.reading.layout.rows import FOOTER_ROWS
from momentry.reading.table import Table

#: Columns of one length, and the share of the file that has been read with them.
Block = tuple[list[Any], float]

#: A last value may be a total only if it is over this many times any other, as chance makes few so.
_TOTAL_RATIO = 2


@dataclass(frozen=True)
class Contents:
    """``names``, ``head`` and ``reserves`` are as `choose` takes them."""

    names: Sequence[str]
    head: Sequence[Array | None]
    reserves: Mapping[int, str]
    #: Reads the columns at these positions, and may add to the notes as it does. The second
    #: argument is `Request.blank_rows`.
    blocks: Callable[[list[int], bool], Iterator[Block]]
    convention: Convention
    notes: list[str] = field(default_factory=list)
    #: What a cell that reads as empty may have held.
    gap: str = MISSING_VALUE

    def tables(self, request: Request, origin: str) -> Iterator[tuple[Table, float]]:
        """The chosen columns as numbers. Rows that a gap costs are counted in a note."""
        blocks = self._tables(request, origin)
        return blocks if request.tags is None else _with_all_tags(blocks)

    def _tables(self, request: Request, origin: str) -> Iterator[tuple[Table, float]]:
        choice = choose(self.names, self.head, request, self.reserves)
        self.notes.extend(choice.notes)
        gaps, dim = Gaps(), len(choice.columns)
        weights = [] if choice.weights is None else [choice.weights]
        assembler = Assembler(choice.names, request, self.notes, gaps, choice.open_axes)
        assembler.origin, assembler.convention = origin, self.convention
        assembler.factor_axes = choice.factor_axes
        assembler.weights_name = "".join(self.names[i] for i in weights)
        # One who says what to do with missing cells gets the count that a frame would give.
        blank_rows = request.blank_rows or request.missing is not None
        totals, end = np.zeros(dim), np.zeros((1, dim))
        for cells, share in self.blocks([*choice.columns, *weights, *choice.tags], blank_rows):
            own = cells[dim] if weights else None
            table = assembler.table(cells[:dim], own, cells[dim + len(weights) :])
            with np.errstate(all="ignore"):
                totals += (values := table.absolute().values).sum(axis=0)
            end = np.vstack([end[-FOOTER_ROWS:], values[-FOOTER_ROWS:]])
            yield table, share
        if not (weights or request.labels) and all(map(_is_total, end.T.tolist(), totals.tolist())):
            self.notes.append(
                f"The last row of {origin} equals the sum of those above it, and was read as data. "
                "Remove it if it is a total."
            )
        self.notes.extend(gaps.notes(origin, self.gap))


def _is_total(end: Sequence[float], total: float) -> bool:
    """Whether a column with these last few values, and this sum, ends with its own total."""
    *above, last = end
    stands_out = abs(last) > _TOTAL_RATIO * max(map(abs, above), default=0)
    return stands_out and isclose(total - last, last, rel_tol=TOTAL_TOLERANCE)


def _with_all_tags(blocks: Iterator[tuple[Table, float]]) -> Iterator[tuple[Table, float]]:
    """A block with no row left hands its tags to a neighbour, as sources pass over such blocks."""
    held = None
    for table, share in blocks:
        if held is not None and len(held) and len(table):
            yield held, share
        elif held is not None:
            assert held.tags and table.tags
            table = replace(table if len(table) else held, tags=held.tags + table.tags)
        held = table
    if held is not None:
        yield held, 1.0
