"""Many samples wherever they live, behind one operation: do a job on each block of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from momentry import progress
from momentry.numeric.ndarrays import Array
from momentry.reading.groups.blocks import Block
from momentry.reading.groups.workers import in_parallel

T = TypeVar("T")


def cuts(sizes: Array, values: int, most: int) -> list[slice]:
    """Blocks of about so many values, and at most so many groups."""
    totals, found, start = np.concatenate([[0], np.cumsum(sizes)]), [], 0
    while start < len(sizes):
        stop = int(totals.searchsorted(totals[start] + values, "right")) - 1
        found.append(slice(start, start := min(max(stop, start + 1), start + most)))
    return found


class Groups(ABC):
    #: The names of the columns that hold the labels; none where the groups are columns.
    by: tuple[str, ...] = ()
    #: With those, the names of the columns of values.
    columns: tuple[str, ...] = ()
    #: Sentences on how the data were read. They are complete after `map`.
    notes: Sequence[str] = ()

    @abstractmethod
    def map(self, job: Callable[[Block], T], most: int, workers: int | None) -> list[T]:
        """The job's result for each block of at ``most`` so many groups.

        The blocks do not depend on ``workers``, which limits the processes on this machine.
        """

    @abstractmethod
    def one(self, label: Any) -> Block:
        """A block of just that group."""


class LocalGroups(Groups):
    """Groups that this process can reach by position."""

    labels: Sequence[Any]
    _positions: dict[Any, int] | None = None

    @abstractmethod
    def spans(self, most: int) -> list[slice]:
        """The positions of the groups in each block."""

    @abstractmethod
    def block(self, span: slice) -> Block: ...

    def map(self, job: Callable[[Block], T], most: int, workers: int | None) -> list[T]:
        found, spans = [], self.spans(most)
        results = in_parallel(lambda span: job(self.block(span)), spans, workers)
        for result, span in zip(results, spans, strict=True):
            found.append(result)
            progress.note("%s of %s groups fitted", f"{span.stop:,}", f"{len(self.labels):,}")
        return found

    def one(self, label: Any) -> Block:
        self._positions = self._positions or {own: i for i, own in enumerate(self.labels)}
        return self.block(slice(i := self._positions[label], i + 1))
