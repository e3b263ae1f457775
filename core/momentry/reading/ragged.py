"""The frequency tables of many groups, laid end to end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Groups are sorted in batches of about so many records, which stay in cache.
_SORTED_RECORDS = 1 << 16
#: In a batch, no table is padded to more than this many times its length, plus a few records.
_MOST_PADDING, _FREE_PADDING = 1.6, 16


def starts_of(lengths: Array) -> Array:
    """Where each of these runs begins, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.intp)


def are_all(groups: Array, count: int) -> bool:
    """Whether these are all of so many groups, in their own order."""
    return np.array_equal(groups, np.arange(count))


def spans(firsts: Array, lengths: Array) -> Array:
    """The positions in each of some runs, one run after another.

    >>> spans(np.array([7, 2]), np.array([2, 3]))
    array([7, 8, 2, 3, 4])
    """
    starts = starts_of(lengths)
    return np.asarray(np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1]))


@dataclass(frozen=True, eq=False)
class Ragged:
    """Group g has the rows of ``values`` from ``starts[g]`` up to ``starts[g + 1]``."""

    values: Array
    frequencies: Array
    starts: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    @staticmethod
    def of(tables: Sequence[Table]) -> "Ragged":
        return Ragged(
            np.concatenate([table.values for table in tables]),
            np.concatenate([table.frequencies for table in tables]),
            starts_of(np.array(list(map(len, tables)))),
        )

    @staticmethod
    def single(table: Table) -> "Ragged":
        return Ragged(table.values, table.frequencies, np.array([0, len(table)]))

    @cached_property
    def lengths(self) -> Array:
        return np.asarray(self.starts[1:] - self.starts[:-1])

    @cached_property
    def _all_filled(self) -> bool:
        return bool(np.count_nonzero(self.lengths) == len(self))

    @property
    def x(self) -> Array:
        """The first column."""
        return self.values[:, 0]

    @cached_property
    def counts(self) -> Array:
        return self.reduced(np.add, self.frequencies)

    @property
    def running_shares(self) -> Array:
        """The `levels` of group g, raised by g, so that one search serves all the groups."""
        return np.asarray(self.frequencies / self.each(self.counts)).cumsum()

    @cached_property
    def levels(self) -> Array:
        """For each record, the share of its group's frequency up to and with it."""
        below = self.running_shares
        return np.asarray(below - self.each(np.concatenate([[0], below])[self.starts[:-1]]))

    def each(self, numbers: Array) -> Array:
        """One number for each group, as one for each of its records."""
        return np.asarray(numbers).repeat(self.lengths, axis=0)

    def extremes(self) -> Array:
        """Each sample's least and greatest `x`, as two columns."""
        return np.column_stack([self.reduced(pick, self.x) for pick in (np.minimum, np.maximum)])

    def reduced(self, ufunc: np.ufunc, numbers: Array) -> Array:
        """Over the records of each group; 0 for a group that has none."""
        if self._all_filled:
            return np.asarray(ufunc.reduceat(numbers, self.starts[:-1], dtype=numbers.dtype))
        found, filled = np.zeros((len(self), *numbers.shape[1:]), numbers.dtype), self.lengths > 0
        found[filled] = ufunc.reduceat(numbers, self.starts[:-1][filled])
        return found

    def means(self, numbers: Array) -> Array:
        return np.asarray(self.reduced(np.add, numbers * self.frequencies) / self.counts)

    def medians(self, numbers: Array) -> Array:
        """The least number of each group that has half of its frequency at or below it."""
        order = self.order_by(numbers)
        below = self.in_order(order).running_shares
        return np.asarray(numbers[order[below.searchsorted(np.arange(len(self)) + 0.5 - 1e-10)]])

    def with_values(self, values: Array) -> "Ragged":
        return Ragged(values, self.frequencies, self.starts)

    def table(self, group: int) -> Table:
        own = slice(*self.starts[group : group + 2])
        return Table(self.values[own], self.frequencies[own])

    def taking(self, groups: Array) -> "Ragged":
        if are_all(groups, len(self)):
            return self
        rows = spans(self.starts[groups], lengths := self.lengths[groups])
        return Ragged(self.values[rows], self.frequencies[rows], starts_of(lengths))

    def keeping(self, marks: Array) -> "Ragged":
        """The same groups, with only the marked records."""
        if marks.all():
            return self
        starts = starts_of(self.reduced(np.add, marks.astype(np.intp)))
        return Ragged(self.values[marks], self.frequencies[marks], starts)

    def batches(self, groups: Array, records: int) -> Iterator[Array]:
        """Positions in ``groups`` whose tables are about equally long, with so many records."""
        order = np.argsort(lengths := self.lengths[groups], kind="stable")
        lengths, first = lengths[order], 0
        while first < len(order):
            stop = lengths.searchsorted(lengths[first] * _MOST_PADDING + _FREE_PADDING, "right")
            # A call costs as much as many records, so a few tables are rather padded further.
            sizes = lengths[first:] * np.arange(1, len(order) - first + 1)
            stop = max(stop, first + sizes.searchsorted(records // 8))
            stop = max(min(stop, first + sizes.searchsorted(records)), first + 1)
            yield order[first:stop]
            first = int(stop)

    def _places(self, groups: Array) -> tuple[Array, Array]:
        lengths = self.lengths[groups, None]
        steps = np.arange(lengths.max())
        return self.starts[groups, None] + np.minimum(steps, lengths - 1), steps < lengths

    def padded(self, groups: Array) -> tuple[Array, Array]:
        """Values and frequencies along a new first axis. The last record repeats, at no weight."""
        places, real = self._places(groups)
        return self.values.take(places, axis=0), self.frequencies.take(places) * real

    def mapped(self, function: Callable[[Array, Array], Array], records: int) -> Array:
        """A number for each record, from a function of some groups and of their padded values."""
        found = np.empty(len(self.values))
        for batch in self.batches(filled := np.flatnonzero(self.lengths), records):
            places, real = self._places(filled[batch])
            found[places[real]] = function(filled[batch], self.values.take(places, axis=0))[real]
        return found

    def order_by(self, key: Array) -> Array:
        """The positions that put the records of each group in the order of a key without nan."""
        order = np.empty(len(key), dtype=np.intp)
        for batch in self.batches(filled := np.flatnonzero(self.lengths), _SORTED_RECORDS):
            places, real = self._places(filled[batch])
            ranks = np.argsort(np.where(real, key.take(places), np.nan), axis=1)
            order[places[real]] = (ranks + places[:, :1])[real]
        return order

    def in_order(self, order: Array) -> "Ragged":
        return Ragged(self.values.take(order, axis=0), self.frequencies.take(order), self.starts)

    def merged(self) -> "Ragged":
        """With each run of equal records in a group as one."""
        new = np.ones(len(self.values), dtype=bool)
        new[1:] = (self.values[1:] != self.values[:-1]).any(axis=1)
        new[self.starts[:-1][self.lengths > 0]] = True
        if new.all():
            return self
        firsts = np.flatnonzero(new)
        frequencies = np.add.reduceat(self.frequencies, firsts)
        return Ragged(self.values[firsts], frequencies, firsts.searchsorted(self.starts))

    def distinct(self) -> "Ragged":
        """The frequency table of each group's one column, in order.

        >>> tables = Ragged(np.array([[3.0], [1], [3], [3]]), np.ones(4), np.array([0, 3, 4]))
        >>> found = tables.distinct()
        >>> found.x, found.frequencies, found.lengths
        (array([1., 3., 3.]), array([1., 2., 1.]), array([2, 1]))
        """
        return self.in_order(self.order_by(np.where(np.isnan(self.x), np.inf, self.x))).merged()

    def joined(self, other: "Ragged") -> "Ragged":
        """Each group's records here, and then those in the other."""
        lengths = np.column_stack([self.lengths, other.lengths])
        firsts = np.column_stack([self.starts[:-1], other.starts[:-1] + len(self.values)])
        both = Ragged(
            np.concatenate([self.values, other.values]),
            np.concatenate([self.frequencies, other.frequencies]),
            self.starts + other.starts,
        )
        return both.in_order(spans(firsts.ravel(), lengths.ravel()))
