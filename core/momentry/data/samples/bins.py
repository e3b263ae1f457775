"""Counts of observations that are known only to lie in intervals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momentry.conversion.frames import name_of
from momentry.conversion.typed_cells import aligned, cells_of
from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.reading.arrays import as_table
from momentry.reading.columns import Request
from momentry.reading.table import Table


@dataclass(frozen=True, eq=False)
class Bins:
    """``counts[i]`` observations lie from ``low[i]`` to ``high[i]``; an end may be infinite.

    For a family with atoms a bin holds both its ends, unless the next bin starts at its high end.

    Attributes
    ----------
    low, high, counts : numpy.ndarray
    """

    low: Array
    high: Array
    counts: Array
    notes: tuple[str, ...] = ()
    #: The names of the columns of the ends, if they had any.
    columns: tuple[str, ...] = ()

    @staticmethod
    def of(table: Table, notes: tuple[str, ...] = ()) -> "Bins":
        """From a table of ends, checked.

        :meta private:
        """
        low, high = table.as_floats().values.T
        valid = (
            (low <= high)
            & (low < np.inf)
            & (high > -np.inf)
            & (np.isfinite(low) | np.isfinite(high))
        )
        if len(bad := np.flatnonzero(~valid)):
            raise DataError(
                f"the bin in {table.locate(bad[0])} runs from {low[bad[0]]:g} to {high[bad[0]]:g}; "
                "it needs a finite end, and its low end first"
            )
        if not len(table):
            raise DataError("the data are empty")
        return Bins(low, high, table.frequencies, notes, table.columns)

    @staticmethod
    def between(low: Any, high: Any, counts: Any) -> "Bins":
        """From the arguments of `momentry.bins`.

        :meta private:
        """
        ends = {"low": cells_of(low), "high": cells_of(aligned(high, low, "high"))}
        if ends["low"].shape != ends["high"].shape or ends["low"].ndim != 1:
            raise DataError("low and high must be columns of one length")
        counts = aligned(counts, low if hasattr(low, "reindex") else high, "the counts")
        table, notes = as_table(ends, counts, Request(list(ends), False))
        return Bins.of(replace(table, columns=names_of_ends(low, high)), tuple(notes))

    @property
    def open_above(self) -> Array:
        """Which bins leave out their high end: all wide ones, if some end is also a start."""
        wide = self.low < self.high
        return np.asarray(wide & np.isin(self.high, self.low[wide]).any(where=wide))


def names_of_ends(low: Any, high: Any) -> tuple[str, ...]:
    """Of two series, if both have one."""
    names = name_of(low) or "", name_of(high) or ""
    return names if all(names) else ()
