"""Data wherever they live, behind one operation: summarise each block, and merge."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from operator import add
from typing import TypeVar

import numpy as np

from momentry.errors import DataError
from momentry.reading.table import Table, joined

T = TypeVar("T")

#: A stream of no more values than this is held in memory.
_HELD_VALUES = 1 << 21


class Source(ABC):
    dim: int
    columns: tuple[str, ...]
    #: Sentences on how the data were read. They are complete after the first pass.
    notes: Sequence[str] = ()
    #: All the rows, where they are in memory.
    table: Table | None = None
    rereadable = True
    #: Whether nan stands for a missing cell, in a row whose other cells are to be used.
    incomplete = False
    #: Whether blocks are summarised in this process, so that a summary may close over anything.
    local = True
    #: Whether the rows that have been read so far hold non-detects.
    has_limits = False

    @abstractmethod
    def reduce(self, summarise: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        """One pass over the rows. ``merge`` is associative and commutative."""


def no_rows(notes: Sequence[str]) -> DataError:
    """The ``notes`` on the reading may say where the rows went."""
    return DataError(" ".join(["the data are empty.", *notes]).rstrip("."))


def with_columns(block: Table, columns: tuple[str, ...], dim: int) -> Table:
    """The block, if it has the columns of the first one."""
    found, expected = ([name.casefold() for name in names] for names in (block.columns, columns))
    if block.dim != dim or found != expected:
        raise DataError(
            f"the columns of {block.origin or 'a later chunk'} "
            f"({', '.join(block.columns) or block.dim}) are not those of the first part "
            f"({', '.join(columns) or dim})"
        )
    return block


class Stream(Source):
    """Blocks that arrive one after another, each time that ``start`` is called."""

    def __init__(
        self,
        start: Callable[[], Iterator[Table]],
        notes: Callable[[], Sequence[str]],
        rereadable: bool = True,
        most_held: float | None = None,
    ) -> None:
        most_held = most_held or _HELD_VALUES
        self._start, self._notes, self.rereadable = start, notes, rereadable
        blocks, held, size = filter(len, start()), [], 0
        for block in blocks:
            held.append(block)
            size += block.values.size
            if size > most_held:
                break
        if not held:
            raise no_rows(notes())
        self.dim, self.columns = held[0].dim, held[0].columns
        self.has_limits = any(block.has_limits for block in held)
        self._held: list[Table] | None = None
        self._begun: Iterator[Table] | None = chain(held, blocks)
        if size > most_held and len(held) == 1:
            held.extend(islice(blocks, 1))
        if size <= most_held or len(held) == 1:
            self._held, self.rereadable = list(map(self._checked, held)), True
            self.table = joined(held)

    @property
    def notes(self) -> Sequence[str]:  # type: ignore[override]
        return list(dict.fromkeys(self._notes()))

    def _checked(self, block: Table) -> Table:
        return with_columns(block, self.columns, self.dim)

    def reduce(self, summarise: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        blocks: Iterable[Table] | None = self._held or self._begun
        if blocks is None and not self.rereadable:
            raise DataError(
                "an iterator can be read only once; pass a list, a file or a Dask array"
            )
        self._begun = None
        blocks = blocks or filter(len, self._start())
        return reduce(merge, map(summarise, map(self._checked, blocks)))


class Mapped(Source):
    """Another source, with a function applied to each block."""

    def __init__(
        self, source: Source, change: Callable[[Table], Table], columns: tuple[str, ...], dim: int
    ) -> None:
        self._source, self._change, self.columns, self.dim = source, change, columns, dim
        self.rereadable, self.local = source.rereadable, source.local
        self.incomplete = source.incomplete
        self.table = None if source.table is None else change(source.table)

    def reduce(self, summarise: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        change = self._change
        return self._source.reduce(lambda table: summarise(change(table)), merge)


def in_memory(table: Table, notes: Sequence[str] = ()) -> Source:
    return Stream(lambda: iter([table]), lambda: notes)


def in_hand(
    source: Source, change: Callable[[Table], Table] | None = None, more_notes: Sequence[str] = ()
) -> Source:
    """The same rows, all in memory as its `table`; after any ``change`` to each block."""
    if source.table is not None and change is None and not more_notes:
        return source
    blocks = source.reduce(lambda block: [block], add)
    blocks, notes = list(map(change, blocks)) if change else blocks, [*source.notes, *more_notes]
    held = Stream(lambda: iter(blocks), lambda: notes, most_held=math.inf)
    held.incomplete = source.incomplete and any(np.isnan(block.values).any() for block in blocks)
    return held
