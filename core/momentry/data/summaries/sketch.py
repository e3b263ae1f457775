"""All that a fit needs from the data, in bounded space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb
from operator import add
from typing import Any

from momentry import limits
from momentry.data.summaries.centred_moments import Moments
from momentry.data.summaries.histogram import Histogram
from momentry.data.summaries.row_sample import RowSample
from momentry.errors import DataError
from momentry.reading.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Sketch:
    """Centred moments, with a histogram of each column and a sample of multivariate rows.

    Add sketches to merge them. The result does not depend on how the data were split.

    Attributes
    ----------
    columns : tuple of str
        The names of the data's columns, if they had any.
    notes : tuple of str
        Sentences on how the data were read.
    """

    moments: Moments
    histograms: tuple[Histogram, ...] = ()
    rows: RowSample | None = None
    columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: For one column of large integers, what was taken from them before they were counted.
    offset: float = 0.0

    @staticmethod
    def of(table: Table, order: int, histogram: bool) -> "Sketch":
        """From one block of rows.

        :meta private:
        """
        table.require_exact()
        moments = Moments.of(table, order)
        if not histogram:
            return Sketch(moments, columns=table.columns)
        if table.dim == 1 and table.offset is not None:
            shifted = Histogram.of(replace(table, offset=None))
            return Sketch(moments, (shifted,), None, table.columns, offset=float(table.offset[0]))
        table = table.as_floats()
        marginals = (Histogram.of(table.project(slice(i, i + 1))) for i in range(table.dim))
        rows = RowSample.of(table) if table.dim > 1 else None
        return Sketch(moments, tuple(marginals), rows, table.columns)

    def __repr__(self) -> str:
        kind = f"order={self.order}, histogram={bool(self.histograms)}"
        return f"Sketch(count={self.count}, dim={self.dim}, {kind})"

    @property
    def dim(self) -> int:
        """The number of columns."""
        return self.moments.dim

    @property
    def order(self) -> int:
        """The highest order of its moments."""
        return self.moments.order

    @property
    def count(self) -> float:
        """The number of observations: the sum of the frequencies."""
        return as_count(self.moments.count)

    @property
    def mean(self) -> Any:
        """A number, or one for each column."""
        return float(self.moments.mean[0]) if self.dim == 1 else self.moments.mean

    def central_moment(self, order: int | Sequence[int]) -> float:
        """The mean of (x − mean)^order, which divides by n.

        Parameters
        ----------
        order
            A whole number, or in several columns a tuple of them.

        Returns
        -------
        float
        """
        orders = tuple(order) if isinstance(order, Sequence) else (order,)
        index = tuple(
            limits.whole_number("the order", n, 0, limits.ORDER, DataError) for n in orders
        )
        if len(index) != self.dim or sum(index) > self.order:
            raise DataError(
                f"the sketch has moments up to order {self.order} in {self.dim} "
                f"column{'s' * (self.dim > 1)}, so none of order {order}"
            )
        return self.moments.central(index)

    def __add__(self, other: "Sketch") -> "Sketch":
        """The sketch of both data sets. It keeps the orders and histograms that both have."""
        if not isinstance(other, Sketch):
            return NotImplemented
        if self.dim != other.dim:
            raise DataError(f"sketches of {self.dim} and of {other.dim} columns cannot be merged")
        names = [[name.casefold() for name in s.columns] for s in (self, other) if s.columns]
        if self.dim > 1 and len(names) == 2 and names[0] != names[1]:
            raise DataError(f"the sketches have other columns: {self.columns} and {other.columns}")
        offset = min(self.offset, other.offset, key=abs)
        return Sketch(
            self.moments + other.moments,
            tuple(map(add, self._histograms_from(offset), other._histograms_from(offset))),
            self.rows + other.rows if self.rows and other.rows else None,
            self.columns or other.columns,
            self.notes + other.notes,
            offset,
        )

    def _histograms_from(self, offset: float) -> tuple[Histogram, ...]:
        if offset == self.offset:
            return self.histograms
        points, shift = (own.points() for own in self.histograms), self.offset - offset
        return tuple(Histogram.of(replace(own, values=own.values + shift)) for own in points)

    def __radd__(self, other: int) -> "Sketch":
        """So that `sum` works, which starts from 0."""
        return self if other == 0 else NotImplemented


def as_count(total: float) -> float:
    """A sum of frequencies, as an int where it is whole."""
    return round(total) if abs(total - round(total)) < 1e-9 * min(total, 1e3) else total


def default_order(dim: int) -> int:
    """8, or less where that would be more than a thousand moments."""
    return max([2] + [order for order in range(9) if comb(dim + order, order) <= 1000])
