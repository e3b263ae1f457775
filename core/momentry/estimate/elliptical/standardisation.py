"""Rows in several columns with mean 0 and variance 1, whether in memory, in files or in a sketch.

They are whitened too for a structure that no linear map can break. Otherwise no matrix is formed.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add

import numpy as np

from momentry.data.samples.sample import Sample, has_fractions
from momentry.data.summaries.row_sample import RowSample
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.effort import MANY_ROWS, block_rows
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.units import (
    constant_error,
    quartile_shapes,
    row_weight,
    thinned,
    unrepresentable,
)
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source
from momentry.reading.table import Table, column_name, empty_column
from momentry.wording import listed


@dataclass(frozen=True, eq=False)
class Scatter:
    """Of the cells ``seen`` in each column: their mean, and their squares or products about it."""

    rows: float
    count: float
    seen: Array
    mean: Array
    squares: Array
    incomplete: bool = False

    @staticmethod
    def of(table: Table, products: bool, incomplete: bool = False) -> "Scatter":
        """In ``incomplete`` rows, nan is a missing cell."""
        blocks = table.absolute().blocks(block_rows(table.dim))
        first, *others = (Scatter._of_block(block, products, incomplete) for block in blocks)
        return sum(others, first)

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")
    def _of_block(block: Table, products: bool, incomplete: bool) -> "Scatter":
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
        squares = (centred.T * weights) @ centred if products else weights @ (centred * centred)
        return Scatter(len(block), block.count, seen, origin + shift, squares, not whole)

    @np.errstate(over="ignore", invalid="ignore")
    def __add__(self, other: "Scatter") -> "Scatter":
        seen, gap = self.seen + other.seen, other.mean - self.mean
        share = other.seen / np.maximum(seen, 1e-300)
        between = (gap[:, None] if self.squares.ndim == 2 else gap) * (gap * (self.seen * share))
        return Scatter(
            rows=self.rows + other.rows,
            count=self.count + other.count,
            seen=seen,
            mean=self.mean + gap * share,
            squares=self.squares + other.squares + between,
            incomplete=self.incomplete or other.incomplete,
        )

    @cached_property
    def sd(self) -> Array:
        squares = self.squares.diagonal() if self.squares.ndim == 2 else self.squares
        return np.asarray(np.sqrt(np.maximum(squares, 0) / self.seen))

    def require_spread(self, columns: tuple[str, ...]) -> None:
        """Each column must vary, and have a variance that a float can hold."""
        if len(unseen := np.flatnonzero(self.seen == 0)):
            raise empty_column(columns, unseen[0])
        tiny = (self.sd < 1e-152) & (self.sd + np.abs(self.mean) < 1e-135) & (self.mean != 0)
        if len(extreme := np.flatnonzero(tiny | ~np.isfinite(self.sd))):
            raise unrepresentable(f"the column {column_name(columns, extreme[0])}")
        if len(constant := np.flatnonzero(self.sd == 0)):
            raise constant_error(columns, len(self.sd), constant, self.mean[constant[0]])

    def correlation_root(self, columns: tuple[str, ...]) -> Array:
        """The symmetric square root of the correlation matrix, which must not be singular."""
        values, vectors = np.linalg.eigh(self.squares / self.count / self.sd / self.sd[:, None])
        if (null := values < 1e-14 * len(values)).any():
            involved = np.flatnonzero(np.abs(vectors[:, null]).max(axis=1) > 1e-6).tolist()
            raise DataError(
                f"the columns {listed([column_name(columns, axis) for axis in involved])} are "
                "collinear: one is a linear function of the others. Leave it out, or use a "
                "diagonal or spherical structure"
            )
        return np.asarray((vectors * np.sqrt(values)) @ vectors.T)


@dataclass(frozen=True, eq=False)
class Units:
    """x = mean + sd·y for the standardised columns y; and y = z·root for whitened ones z."""

    mean: Array
    sd: Array
    root: Array | None = None

    @cached_property
    def forward(self) -> Array:
        """z = (x − mean)·forward, where the rows are whitened."""
        assert self.root is not None
        return np.asarray(np.linalg.inv(self.root) / self.sd[:, None])

    def __call__(self, table: Table) -> Table:
        table, values = table.absolute(), np.empty(table.values.shape)
        for start in range(0, len(table), size := block_rows(table.dim)):
            centred, out = (
                table.values[start : start + size] - self.mean,
                values[start : start + size],
            )
            if self.root is None:
                np.divide(centred, self.sd, out=out)
            else:
                np.matmul(centred, self.forward, out=out)
        return replace(table, values=values, columns=())

    def original(self, rows: Table) -> Table:
        """The inverse of calling it."""
        values = rows.values if self.root is None else rows.values @ self.root
        return Table(values * self.sd + self.mean, rows.weights)

    def in_data_units(self, mixture: Mixture) -> Mixture:
        return mixture.mapped(self.root).scaled(self.sd, self.mean)

    def in_working_units(self, mixture: Mixture) -> Mixture:
        standard = replace(mixture, means=mixture.means - self.mean).scaled(1 / self.sd)
        return standard.mapped(None if self.root is None else self.forward * self.sd[:, None])


@dataclass(frozen=True, eq=False, kw_only=True)
class Standardised:
    """``everything`` is all rows, and ``rows`` some in memory; if ``sampled``, both are some.

    One row of ``everything`` has the frequency ``weight`` in the data. Moments alone have no rows.
    """

    scatter: Scatter
    units: Units
    everything: Table | Source
    rows: Table
    sampled: bool
    fractional: bool
    weight: float
    #: For each column with tied values, the least gap between two in its deviations; or else 0.
    steps: Array

    @property
    def count(self) -> float:
        """Of ``everything``."""
        return self.scatter.count / self.weight

    def log_likelihood(self, working: float) -> float:
        """That of the data, from that of ``everything``."""
        volume = self.scatter.seen @ np.log(self.units.sd)
        if self.units.root is not None:
            volume += self.scatter.count * np.linalg.slogdet(self.units.root)[1]
        return float(working * self.weight - volume)


@dataclass(frozen=True, eq=False)
class Reading:
    """One pass over the data: their scatter, and some rows, which may be ``exact``ly all."""

    data: Source | Sample
    scatter: Scatter
    points: Table
    exact: bool
    fractional: bool

    @staticmethod
    def of(data: Source | Sample, products: bool) -> "Reading":
        if isinstance(data, Sample):
            return Reading._of_sample(data, products)
        scatter_of = partial(Scatter.of, products=products, incomplete=data.incomplete)
        if (table := data.table) is not None:
            return Reading(data, data.reduce(scatter_of, add), table, True, has_fractions(table))
        scatter, sample, fractions = data.reduce(partial(_summaries, scatter_of), _sums)
        return Reading(data, scatter, sample.points(scatter.count), sample.exact, bool(fractions))

    @staticmethod
    def _of_sample(data: Sample, products: bool) -> "Reading":
        points = Table(np.empty((0, data.dim)))
        if data.points is not None:
            points = replace(data.points, offset=data.offset)
        if data.moments is None or (data.moments.order < 2 and len(points)):
            scatter = Scatter.of(points, products, data.incomplete)
            return Reading(data, scatter, points, data.exact, data.fractional)
        if data.order == 1:
            raise needs_rows()
        axes, count = np.eye(data.dim, dtype=int), data.count or 1.0
        pairs = tuple(tuple((a + b).tolist()) for a in axes for b in axes)
        squares = count * data.means(pairs, data.mean, np.ones(data.dim)).reshape(axes.shape)
        rows = len(points) if len(points) and data.exact else np.inf
        squares = squares if products else squares.diagonal()
        scatter = Scatter(rows, count, np.full(data.dim, count), data.mean, squares)
        return Reading(data, scatter, points, data.exact, data.fractional)

    def standardised(self, whitened: bool, robust: bool) -> Standardised:
        """If ``robust``, the medians and the quartiles stand in for the moments."""
        data, scatter, rows, weight = self.data, self.scatter, self.points, 1.0
        scatter.require_spread(data.columns)
        root = scatter.correlation_root(data.columns) if whitened else None
        units = Units(scatter.mean, scatter.sd, root)
        if robust:
            some = thinned(rows, effort.SEARCH_ROWS).absolute()
            medians, deviations = quartile_shapes(some.values, some.frequencies)
            units = Units(medians, np.where(deviations > 0, deviations, scatter.sd))
        rows = units(rows)
        # A sample tells as much as its own size, and no more.
        if len(rows) and (self.fractional or not self.exact):
            weight = row_weight(rows) if self.exact else rows.count / len(rows)
            rows = rows.per(weight)
        everything: Table | Source = rows
        if isinstance(data, Source) and data.rereadable and not self.exact:
            everything, weight = Mapped(data, units, (), data.dim), 1.0
        gaps = np.diff(np.sort(thinned(self.points, MANY_ROWS).values, axis=0), axis=0)
        least = np.where(gaps > 0, gaps, np.inf).min(axis=0, initial=np.inf) / units.sd
        return Standardised(
            scatter=scatter,
            units=units,
            everything=everything,
            rows=thinned(rows, effort.MOST_ROWS),
            sampled=not self.exact and everything is rows,
            fractional=self.fractional,
            weight=weight,
            steps=np.where((gaps == 0).any(axis=0) & (least < np.inf), least, 0),
        )


def needs_rows() -> DataError:
    return DataError(
        "this family needs the rows, or a sketch with its histogram; moments to order 2 serve one "
        "component with no structure only"
    )


_Summaries = tuple[Scatter, RowSample, int]


def _summaries(scatter_of: "partial[Scatter]", table: Table) -> _Summaries:
    return (
        scatter_of(table),
        RowSample.of(table, effort.TABLE_VALUES // 2),
        int(has_fractions(table)),
    )


def _sums(a: _Summaries, b: _Summaries) -> _Summaries:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]
