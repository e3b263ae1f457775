"""Data in several columns, whitened, whether they are in memory, in files or in a sketch."""

from dataclasses import dataclass, replace
from operator import add

import numpy as np

from momentry.data.samples.sample import Sample, has_fractions
from momentry.data.summaries.row_sample import RowSample
from momentry.errors import DataError
from momentry.estimate import policy
from momentry.estimate.elliptical.space import thinned
from momentry.estimate.elliptical.whitening import Scatter, Whitening
from momentry.estimate.units import row_weight
from momentry.reading.source import Mapped, Source
from momentry.reading.table import Table

#: Of rows that are not in memory, a sample of so many values is.
SAMPLE_VALUES = 4_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Whitened:
    """``everything`` is all rows, and ``rows`` some in memory; if ``sampled``, both are some.

    ``count`` is the data's. One of these rows has the frequency ``weight`` there.
    """

    whitening: Whitening
    count: float
    everything: Table | Source | None
    rows: Table | None
    sampled: bool = False
    fractional: bool = False
    weight: float = 1.0


def rescaled(rows: Table, exact: bool, fractional: bool) -> tuple[Table, float]:
    """With the frequencies that a search takes; and what one such row has in the data."""
    # A sample tells as much as its own size, and no more.
    weight = rows.count / len(rows) if not exact else row_weight(rows) if fractional else 1.0
    return rows if weight == 1 else replace(rows, weights=rows.frequencies / weight), weight


def _summaries(table: Table) -> tuple[Scatter, RowSample, int]:
    return Scatter.of(table), RowSample.of(table, SAMPLE_VALUES), int(has_fractions(table))


def _scatter_of(data: Sample, k: int) -> Scatter:
    if data.order == 1 or (data.points is None and k > 1):
        raise DataError(
            "this family needs the rows, or a sketch with its histogram; moments to order 2 "
            "serve one component only"
        )
    if data.points is not None and data.moments is None:
        return Scatter.of(data.points)
    axes, count = np.eye(data.dim, dtype=int), data.count or 1.0
    pairs = tuple(tuple((a + b).tolist()) for a in axes for b in axes)
    squares = data.means(pairs, data.mean, np.ones(data.dim)).reshape(axes.shape)
    rows = len(data.points) if data.points is not None and data.exact else 1 << 62
    return Scatter(rows, count, data.mean, squares * count)


def whitened(data: Source | Sample, k: int) -> Whitened:
    """For a mixture of k components, which needs enough rows."""
    if isinstance(data, Sample):
        scatter, points, exact, fractional = (
            _scatter_of(data, k),
            data.points,
            data.exact,
            data.fractional,
        )
    elif (points := data.table) is not None:
        scatter, exact, fractional = data.reduce(Scatter.of, add), True, has_fractions(points)
    else:
        scatter, sample, fractions = data.reduce(_summaries, lambda a, b: tuple(map(add, a, b)))
        points, exact, fractional = sample.points(scatter.count), sample.exact, bool(fractions)
    whitening = Whitening.of(scatter, data.columns, k)
    rows, weight = (None, 1.0) if points is None else rescaled(whitening(points), exact, fractional)
    reread = isinstance(data, Source) and data.rereadable and not exact
    return Whitened(
        whitening=whitening,
        count=scatter.count,
        everything=Mapped(data, whitening, (), data.dim)
        if isinstance(data, Source) and reread
        else rows,
        rows=None if rows is None else thinned(rows, policy.ANCHOR_ROWS),
        sampled=not exact and not reread,
        fractional=fractional,
        weight=1.0 if reread else weight,
    )
