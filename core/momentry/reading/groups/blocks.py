"""Some of the groups, in memory: the unit of work of `momentry.fit_many`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged, are_all, spans, starts_of
from momentry.reading.table import Table

#: Whole numbers are counted, and not sorted, if their range is at most so many times their number.
_COUNTED_RANGE = 8
#: A matrix is counted in pieces of so many values, which stay in cache.
_COUNTED_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """A row of a group has ``width`` values, and then the columns that say how it was observed."""

    labels: Sequence[Any]
    width: int

    def __len__(self) -> int:
        return len(self.labels)

    @property
    @abstractmethod
    def sizes(self) -> Array:
        """The number of rows that `listed` gives each group."""

    @property
    @abstractmethod
    def rows(self) -> Table:
        """A table with the weights of the rows that the groups draw on, and their extra columns."""

    @abstractmethod
    def listed(self, groups: Array) -> "Listed":
        """These groups, with every row written out."""

    @abstractmethod
    def tallies(self) -> Ragged:
        """Each group's frequency table of its first column."""

    @abstractmethod
    def sums(self, basis: Array) -> tuple[Array, Array, Array]:
        """For each group, the sums of 1, sign(x) and x, each times a ``basis`` at the `rows`."""

    @abstractmethod
    def recoded(self, code: Callable[[Array, Array], Array]) -> "Block":
        """With codes for the values, from those and their positions in `rows`. 0 must stay 0."""

    @abstractmethod
    def complete(self) -> "Block":
        """Without the rows that lack a value."""


@dataclass(frozen=True, eq=False)
class Listed(Block):
    """The rows of one group after those of another, from the ``starts``."""

    table: Table
    starts: Array

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @property
    def rows(self) -> Table:
        return replace(self.table, values=self.table.values[:, self.width :], remainders=None)

    @cached_property
    def ragged(self) -> Ragged:
        return Ragged(self.table.values, self.table.frequencies, self.starts)

    def group(self, i: int) -> Table:
        return self.table.taking(slice(*self.starts[i : i + 2])).centred()

    def listed(self, groups: Array) -> "Listed":
        if are_all(groups, len(self)):
            return self
        table = self.table.taking(spans(self.starts[groups], sizes := self.sizes[groups]))
        return Listed([self.labels[i] for i in groups], self.width, table, starts_of(sizes))

    def keeping(self, marks: Array) -> "Listed":
        if marks.all():
            return self
        starts = np.flatnonzero(marks).searchsorted(self.starts)
        return replace(self, table=self.table.taking(marks), starts=starts)

    def tallies(self) -> Ragged:
        return _tallied(self.ragged.with_values(self.table.values[:, :1]))

    def sums(self, basis: Array) -> tuple[Array, Array, Array]:
        from scipy.sparse import csr_array

        x, places = self.table.values[:, 0], np.arange(len(basis))
        ones, signs, values = (
            csr_array((factors, places, self.starts), shape=(len(self), len(x))) @ basis
            for factors in (np.ones(len(x)), np.sign(x), x)
        )
        return ones, signs, values

    def recoded(self, code: Callable[[Array, Array], Array]) -> "Listed":
        codes = code(self.table.values[:, 0], np.arange(len(self.table)))
        return replace(self, table=Table(codes[:, None], self.table.weights))

    def complete(self) -> "Listed":
        missing = np.isnan(self.table.values[:, : self.width])
        return self.keeping(np.asarray(~missing.any(axis=1)))


@dataclass(frozen=True, eq=False)
class Columns(Block):
    """Each column of a matrix, dense or sparse by columns, is a group. They share their rows."""

    matrix: Any
    shared: Table

    @property
    def sizes(self) -> Array:
        rows = np.full(len(self), len(self.shared))
        return np.minimum(np.diff(self.matrix.indptr) + 1, rows) if self._zeros_merge else rows

    @property
    def rows(self) -> Table:
        return self.shared

    @property
    def _is_dense(self) -> bool:
        return isinstance(self.matrix, np.ndarray)

    @property
    def _zeros_merge(self) -> bool:
        """Whether the zeros that a column does not store are alike, and count as one row."""
        return not (self._is_dense or self.shared.dim) and self.shared.powers is None

    def _stored(self, groups: Array) -> Ragged:
        """Each value with its row. The first zero that is not stored stands for all of them."""
        matrix, weights = self.matrix[:, groups], self.shared.frequencies
        stored = Ragged(
            np.column_stack([matrix.data, matrix.indices]), weights[matrix.indices], matrix.indptr
        )
        unbroken = matrix.indices == np.arange(matrix.nnz) - stored.each(matrix.indptr[:-1])
        firsts = stored.reduced(np.add, unbroken.astype(np.intp))
        absent = np.maximum(self.shared.count - stored.counts, weights.min())
        zeros = Ragged(np.outer(firsts, [0.0, 1.0]), absent, np.arange(len(groups) + 1))
        return zeros.keeping(stored.lengths < len(weights)).joined(stored)

    def listed(self, groups: Array) -> Listed:
        labels = [self.labels[i] for i in groups]
        if self._zeros_merge:
            rows = self._stored(groups)
            table = self.shared.taking(rows.values[:, 1].astype(np.intp))
            table = replace(table, values=rows.values[:, :1], weights=rows.frequencies)
            return Listed(labels, 1, table, rows.starts)
        chosen, size = self.matrix[:, groups], len(self.shared)
        x = (chosen if self._is_dense else chosen.toarray()).T.ravel()
        table = self.shared.taking(np.tile(np.arange(size), len(groups)))
        table = replace(table, values=np.column_stack([x, table.values]))
        return Listed(labels, 1, table, size * np.arange(len(groups) + 1))

    def tallies(self) -> Ragged:
        matrix, weights = self.matrix, self.shared.frequencies
        if self._is_dense:
            return _end_to_end([_tallied_columns(part, self.shared) for part in self._pieces()])
        stored = Ragged(matrix.data[:, None], weights[matrix.indices], matrix.indptr)
        absent = np.where(stored.lengths < len(weights), self.shared.count - stored.counts, 0)
        zeros = Ragged(np.zeros((len(self), 1)), absent, np.arange(len(self) + 1))
        return _tallied(stored).joined(zeros.keeping(absent > 0)).distinct()

    def sums(self, basis: Array) -> tuple[Array, Array, Array]:
        ones = np.tile(basis.sum(axis=0), (len(self), 1))
        if not self._is_dense:
            return ones, self.matrix.astype(float).sign().T @ basis, self.matrix.T @ basis
        parts = (part.astype(float).T for part in self._pieces())
        signs, values = np.hstack([[np.sign(part) @ basis, part @ basis] for part in parts])
        return ones, signs, values

    def recoded(self, code: Callable[[Array, Array], Array]) -> "Columns":
        if self._is_dense:
            rows = np.arange(len(self.matrix))[:, None]
            return replace(self, matrix=np.hstack([code(part, rows) for part in self._pieces()]))
        stored = (
            code(self.matrix.data, self.matrix.indices),
            self.matrix.indices,
            self.matrix.indptr,
        )
        return replace(self, matrix=type(self.matrix)(stored, shape=self.matrix.shape))

    def _pieces(self) -> Iterator[Array]:
        step = 1 + _COUNTED_VALUES // len(self.matrix)
        return (self.matrix[:, i : i + step] for i in range(0, len(self), step))

    def complete(self) -> Block:
        values = self.matrix if self._is_dense else self.matrix.data
        if values.dtype.kind != "f" or not np.isnan(values).any():
            return self
        return self.listed(np.arange(len(self))).complete()


def _end_to_end(parts: Sequence[Ragged]) -> Ragged:
    return Ragged(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.frequencies for part in parts]),
        starts_of(np.concatenate([part.lengths for part in parts])),
    )


def _whole(x: Array) -> Array | None:
    """The same numbers as integers, if they are all whole and exact in float64."""
    if x.dtype.kind in "biu" and x.dtype != np.uint64:
        return x.astype(np.intp, copy=False)
    if not x.size or x.flat[-1] != np.floor(x.flat[-1]):
        return None
    with np.errstate(invalid="ignore"):
        whole = x.astype(np.intp)
    return whole if (whole == x).all() else None


def _layout(low: Array, high: Array, values: int) -> Array | None:
    """Where each group's counters start; None if they would far outnumber the values."""
    if np.abs([low, high], dtype=float).max(initial=0) > 2.0**53:
        return None
    widths = high - low + 1
    return starts_of(widths) if widths.sum(dtype=float) <= _COUNTED_RANGE * values else None


def _counted(codes: Array, weights: Array | None, low: Array, starts: Array) -> Ragged:
    counts = np.bincount(codes, weights, starts[-1])
    seen = np.flatnonzero(counts)
    firsts = seen.searchsorted(starts)
    x = seen + np.repeat(low - starts[:-1], np.diff(firsts))
    return Ragged(x[:, None].astype(float), counts[seen].astype(float), firsts)


def _tallied(rows: Ragged) -> Ragged:
    if (x := _whole(rows.x)) is not None:
        low, high = rows.reduced(np.minimum, x), rows.reduced(np.maximum, x)
        if (starts := _layout(low, high, len(x))) is not None:
            return _counted(x + rows.each(starts[:-1] - low), rows.frequencies, low, starts)
    return rows.with_values(rows.values.astype(float, copy=False)).distinct()


def _tallied_columns(matrix: Array, shared: Table) -> Ragged:
    """Whole numbers are counted where they lie, which saves a transposition."""
    rows, groups = matrix.shape
    if (x := _whole(matrix)) is not None:
        codes = x.copy(order="K")
        low = codes.min(axis=0)
        if (starts := _layout(low, codes.max(axis=0), x.size)) is not None:
            codes += starts[:-1] - low
            if shared.weights is None:
                return _counted(codes.ravel("K"), None, low, starts)
            return _counted(codes.ravel(), np.repeat(shared.weights, groups), low, starts)
    x = matrix.T.astype(float, order="C").reshape(-1, 1)
    return Ragged(x, np.tile(shared.frequencies, groups), rows * np.arange(groups + 1)).distinct()
