"""Data in several columns, each with mean 0 and variance 1. No d×d matrix is formed."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from momentry.data.samples.sample import Sample, has_fractions
from momentry.data.summaries.row_sample import RowSample
from momentry.errors import DataError
from momentry.estimate import policy
from momentry.estimate.elliptical.space import thinned
from momentry.estimate.elliptical.whitened_data import SAMPLE_VALUES, rescaled
from momentry.estimate.elliptical.whitening import block_rows, require_spread
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source
from momentry.reading.table import Table, empty_column


@dataclass(frozen=True, eq=False)
class Margins:
    """The ``count`` of rows; and of the cells ``seen`` in each column, their mean and squares."""

    count: float
    seen: Array
    mean: Array
    squares: Array
    #: Whether any cell is missing.
    incomplete: bool

    @staticmethod
    def of(table: Table, incomplete: bool = False) -> "Margins":
        """In ``incomplete`` rows, nan is a missing cell."""
        blocks = table.absolute().blocks(block_rows(table.dim))
        first, *others = (Margins._of_block(block, incomplete) for block in blocks)
        return sum(others, first)

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")
    def _of_block(block: Table, incomplete: bool) -> "Margins":
        x, weights = block.values, block.frequencies
        if whole := bool(np.isfinite(x).all()):
            # Differences from one row are exactly 0 in a constant column.
            origin, seen, centred = x[0], np.full(block.dim, block.count), x - x[0]
            centred -= (shift := weights @ centred / seen)
        else:
            block.require_finite(incomplete)
            origin, seen = np.nan_to_num(np.fmin.reduce(x)), weights @ (x == x)
            shift = weights @ np.nan_to_num(x - origin) / np.maximum(seen, 1e-300)
            centred = np.nan_to_num(x - origin - shift)
        return Margins(
            block.count, seen, origin + shift, weights @ np.square(centred, out=centred), not whole
        )

    def __add__(self, other: "Margins") -> "Margins":
        seen, gap = self.seen + other.seen, other.mean - self.mean
        share = other.seen / np.maximum(seen, 1e-300)
        squares = self.squares + other.squares + gap * (gap * (self.seen * share))
        return Margins(
            self.count + other.count,
            seen,
            self.mean + gap * share,
            squares,
            self.incomplete or other.incomplete,
        )

    @property
    def sd(self) -> Array:
        return np.asarray(np.sqrt(self.squares / self.seen))

    def standardise(self, table: Table) -> Table:
        values = table.absolute().values - self.mean
        values /= self.sd
        return replace(table, values=values, columns=(), offset=None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Standardised:
    """``everything`` is all rows, and ``rows`` some in memory; if ``sampled``, both are some.

    One row of ``everything`` has the frequency ``weight`` in the data.
    """

    margins: Margins
    everything: Table | Source
    rows: Table
    sampled: bool
    fractional: bool
    weight: float

    @property
    def incomplete(self) -> bool:
        return self.margins.incomplete

    @property
    def count(self) -> float:
        """Of ``everything``."""
        return self.margins.count / self.weight

    def log_likelihood(self, standard: float) -> float:
        """That of the data, from that of ``everything``."""
        return float(standard * self.weight - self.margins.seen @ np.log(self.margins.sd))


def _summaries(incomplete: bool, table: Table) -> tuple[Margins, RowSample, int]:
    return (
        Margins.of(table, incomplete),
        RowSample.of(table, SAMPLE_VALUES),
        int(has_fractions(table)),
    )


def _read(data: Source | Sample) -> tuple[Margins, Table, bool, bool]:
    """The margins, some rows, whether those are all, and whether frequencies are fractions."""
    if isinstance(data, Sample):
        if data.points is None:
            raise DataError("a covariance structure needs the rows, or a sketch with its histogram")
        points = replace(data.points, offset=data.offset)
        return Margins.of(points), points, data.exact, data.fractional
    if data.table is not None:
        return (
            data.reduce(partial(Margins.of, incomplete=data.incomplete), add),
            data.table,
            True,
            has_fractions(data.table),
        )
    margins, sample, fractions = data.reduce(
        partial(_summaries, data.incomplete), lambda a, b: tuple(map(add, a, b))
    )
    return margins, sample.points(margins.count), sample.exact, bool(fractions)


def standardised(data: Source | Sample) -> Standardised:
    margins, points, exact, fractional = _read(data)
    if len(unseen := np.flatnonzero(margins.seen == 0)):
        raise empty_column(data.columns, unseen[0])
    require_spread(margins.sd, margins.mean, data.columns)
    rows, weight = rescaled(margins.standardise(points), exact, fractional)
    everything: Table | Source = rows
    if isinstance(data, Source) and data.rereadable and not exact:
        everything, weight = Mapped(data, margins.standardise, (), data.dim), 1.0
    return Standardised(
        margins=margins,
        everything=everything,
        rows=thinned(rows, policy.ANCHOR_ROWS),
        sampled=not exact and everything is rows,
        fractional=fractional,
        weight=weight,
    )
