"""Rows whose values were seen exactly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add, or_
from typing import Any, ClassVar

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import SHOWN_ROWS, Sample, Scorer, has_fractions
from momentry.data.summaries.histogram import Histogram, coarsened, intervals
from momentry.data.summaries.sketch import Sketch, as_count
from momentry.errors import DataError
from momentry.model.density.density import Density
from momentry.model.family import Family
from momentry.model.support import Support
from momentry.model.transforms import Transforms
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source
from momentry.reading.table import Table

#: Up to this many rows of one column are used as they are, and more through their histogram.
_DIRECT_ROWS = 8192
#: In several columns, so many rows stand in for one cell of a coarse sample.
ROWS_PER_CELL = 40
#: Columns with no more distinct values than this, between them, are evaluated once for each.
_MOST_LEVELS = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(Sample):
    """The points are the distinct rows in order, or a summary of them that ``source`` can check."""

    needs: ClassVar[str | None] = "logpdf"

    points: Table
    source: Source | None = None

    @staticmethod
    def of_table(table: Table) -> "Rows":
        """From rows that have been checked."""
        offset, plain = table.offset, table.with_values(table.values, table.columns)
        if len(table) <= _DIRECT_ROWS or table.dim > 1 or table.powers is not None:
            points, exact = plain.distinct(), True
        else:
            histogram = Histogram.of(plain)
            points, exact = histogram.points(), histogram.exact
        return Rows(
            count=table.count,
            points=points,
            exact=exact,
            offset=offset,
            columns=table.columns,
            fractional=has_fractions(table),
        )

    @property
    def records(self) -> Table:
        return self.points

    def scorer(self, density: Density, columns: Array, records: Array) -> Scorer:
        family, places = density.family, None
        if family.dim == 1:
            x = np.moveaxis(records, -1, 0)[columns[:, 0]]
        else:
            x = records[:, columns].swapaxes(0, 1)
        if len(columns) == 1:
            x = x[0]
        elif family.dim == 1 and len(levels := np.unique(x)) <= _MOST_LEVELS:
            x, places = levels, np.searchsorted(levels, x)
        inside = all(s.everything or s.contains(x).all() for s in dict.fromkeys(family.support))
        return Scorer(
            partial(density.log_density, x, inside), places, partial(family.derivatives, x)
        )

    def with_density(self, family: Family) -> Array:
        counts = np.array([self.points.count * support.has_density for support in family.support])
        for axis, support in enumerate(family.support):
            if support.has_atoms and support.has_density:
                own = (c.part.family.support[axis] for c in family.components)
                x = self.points.values[:, axis]
                atoms = [s.on_atom(x) for s in own]
                counts[axis] -= self.points.frequencies @ np.any(atoms, axis=0)
        return counts

    def _with(self, points: Table, exact: bool) -> "Rows":
        return Rows(count=points.count, points=points, exact=exact and self.exact)

    def in_units(self, origin: Array, unit: Array, weight: float) -> "Rows":
        points = self.points
        return self._with(points.with_values((points.values - origin) / unit).per(weight), True)

    def transformed(self, transforms: Transforms) -> tuple["Rows", float]:
        change, rows = partial(_transformed, transforms), self.absolute()
        source = rows.source and Mapped(rows.source, change, rows.columns, rows.dim)
        found = replace(rows, points=change(rows.points), moments=None, marginals=())
        if not rows.exact and source and source.table is not None:
            found = Rows.of_table(source.table)
        elif not all(transform is None or transform.increasing for transform in transforms):
            found = replace(found, points=found.points.distinct())
        slopes = partial(_log_slopes, transforms)
        exact = None if rows.exact else rows.reread(slopes)
        return replace(found, source=source), slopes(rows.points) if exact is None else exact

    def absolute(self) -> "Rows":
        if self.offset is None:
            return self
        points = replace(self.points, offset=self.offset).absolute().distinct()
        return replace(self, points=points, offset=None)

    def as_shares(self) -> "Rows":
        """With each row divided by its total."""
        points = self.absolute().points
        shares = points.with_values(points.values / points.values.sum(axis=1, keepdims=True))
        return replace(self, points=shares.distinct(), offset=None, moments=None, marginals=())

    def reweighted(self, frequencies: Array) -> "Rows":
        points = Table(self.points.values[frequencies > 0], frequencies[frequencies > 0])
        return replace(self, points=points, count=points.count, moments=None, source=None)

    def coarsened(self, cells: int, family: Family) -> "Rows":
        points, support = self.points, family.support[0]
        if points.dim > 1:
            thin = subsample(points, ROWS_PER_CELL * cells)
        elif (
            len(points) <= 2 * cells
            or (support.has_atoms and support.has_density)
            or (support.has_atoms and (points.x != np.floor(points.x)).any())
            or not support.contains((thin := coarsened(points, cells, support.has_atoms)).x).all()
        ):
            return self
        return self._with(thin, False) if len(thin) < len(points) else self

    def smoothed(self, cells: int, family: Family) -> Sample:
        """A few heavy points would trap a corner between each two, so intervals are counted."""
        thin = self.coarsened(cells, family)
        if (
            thin is self
            or self.dim > 1
            or "cdf" not in family.offers
            or family.support[0].has_atoms
        ):
            return thin
        return Observed.of_ends(intervals(self.points, thin.points.x), family)

    def finer(self) -> "Rows | None":
        if self.exact or self.source is None or (table := self.source.table) is None:
            return None
        table = table if self.offset is not None else table.absolute()
        return replace(self, points=Table(table.values, table.weights), exact=True, moments=None)

    def reread(self, total: Callable[[Table], float]) -> float | None:
        if self.source is None or not self.source.local:
            return None
        return float(self.source.reduce(lambda table: total(table.absolute()), add))

    def detached(self) -> "Rows":
        return self if self.source is None else replace(self, source=None)

    def project(self, axes: slice) -> "Rows":
        points, exact = self.points.project(axes).distinct(), self.exact
        if self.marginals and axes.stop - axes.start == 1:
            points, exact = self.marginals[axes.start].points(), self.marginals[axes.start].exact
        return Rows(
            count=self.count,
            points=points,
            exact=exact,
            moments=self.moments and self.moments.project(axes),
            marginals=self.marginals[axes],
            fractional=self.fractional,
        )

    def under(self, family: Family) -> "Rows":
        """Rows from a source are checked as they are read, while they still have their numbers."""
        for x, support in zip(self.absolute().points.values.T, family.support, strict=True):
            if len(outside := x[~support.contains(x)]):
                raise DataError(
                    f"the sketch holds {'the value' if self.exact else 'values near'} "
                    f"{outside[0]:.15g}, outside the support of {family}, where a value "
                    f"is {support}"
                )
        return self

    def require_enough(self, family: Family, needed: int, rank: int) -> None:
        if len(self.points) < needed:
            raise DataError(
                f"too few distinct values: {family} needs at least {needed}, and the data have "
                f"{len(self.points)}"
            )

    def disjoint_ends(self, family: Family) -> Table:
        return self.points.with_values(self.points.values.repeat(2, axis=1))

    def shown(self) -> Table:
        points = self.absolute().points
        return points if len(points) <= SHOWN_ROWS else shown_rows(points)


class IncompleteRows(Rows):
    """Rows in which nan is a missing cell. Only a strategy that asks for them can read them."""

    @property
    def incomplete(self) -> bool:
        return True


def rows_of(table: Table) -> Rows:
    """The rows as they stand, which may have missing cells."""
    kind = IncompleteRows if np.isnan(table.values).any() else Rows
    return kind(
        count=table.count, points=table, columns=table.columns, fractional=has_fractions(table)
    )


def _transformed(transforms: Transforms, table: Table) -> Table:
    table = table.absolute()
    columns = [t.backward(x) if t else x for t, x in zip(transforms, table.values.T, strict=True)]
    return replace(table, values=np.stack(columns, axis=1))


def _log_slopes(transforms: Transforms, table: Table) -> float:
    pairs = zip(transforms, table.values.T, strict=True)
    return float(sum(t.log_slope(x) @ table.frequencies for t, x in pairs if t))


def shown_rows(rows: Table) -> Table:
    """At most about `SHOWN_ROWS` points that stand for the rows."""
    if rows.dim > 1:
        some = rows.taking(slice(None, None, 1 + (len(rows) - 1) // SHOWN_ROWS)).absolute()
        return Table(some.values.copy(), some.frequencies.copy())
    points = rows.absolute().distinct()
    return coarsened(points, SHOWN_ROWS // 2, bool((points.x == np.floor(points.x)).all()))


def missing_cells_refused(family: Family) -> DataError:
    return DataError(
        f"{family} cannot use rows with missing cells, as Gaussians, products of one-column "
        'families, and their mixtures can. Give missing="drop" (--missing drop)'
    )


def read_rows(source: Source, family: Family, order: Callable[[], int]) -> Sample:
    """Read and check the rows. Several columns outside memory keep moments up to ``order()``."""
    if source.incomplete:
        raise missing_cells_refused(family)
    if source.table is not None:
        source.reduce(lambda table: table.require_within(family.support, family), lambda *_: None)
        found: Sample = Rows.of_table(source.table)
    else:
        summarise = partial(
            _checked, family.support, repr(family), order() if source.dim > 1 else 1
        )
        sketch, fractional = source.reduce(summarise, lambda a, b: (a[0] + b[0], or_(a[1], b[1])))
        found = replace(sample_of(sketch), fractional=fractional)
    assert isinstance(found, Rows)
    kept = source if source.rereadable else None
    return replace(found, source=kept, columns=source.columns, notes=tuple(source.notes))


def _checked(
    supports: tuple[Support, ...], owner: str, order: int, table: Table
) -> tuple[Sketch, bool]:
    table.require_within(supports, owner)
    return Sketch.of(table, order, histogram=True), has_fractions(table)


def sample_of(sketch: Sketch) -> Sample:
    """Rows if the sketch kept its histogram, and else moments alone."""
    count = sketch.moments.count
    alone = Sample(
        count=count,
        moments=sketch.moments,
        marginals=sketch.histograms,
        columns=sketch.columns,
        notes=sketch.notes,
        fractional=not isinstance(as_count(count), int),
    )
    if sketch.rows:
        points, exact = sketch.rows.points(sketch.count), sketch.rows.exact
    elif sketch.histograms and sketch.dim == 1:
        points, exact = sketch.histograms[0].points(), sketch.histograms[0].exact
    else:
        return alone
    fractional = alone.fractional or (exact and has_fractions(points))
    found: dict[str, Any] = {"points": points, "exact": exact, "fractional": fractional}
    if sketch.offset:
        moments = replace(sketch.moments, centre=sketch.moments.centre - sketch.offset)
        found |= {"moments": moments, "offset": np.array([sketch.offset])}
    return Rows(**vars(alone) | found)


def subsample(points: Table, size: int) -> Table:
    """Systematic sampling by frequency, in a fixed random order."""
    if len(points) <= size:
        return points
    order = np.random.default_rng(0).permutation(len(points))
    ticks = np.floor(np.cumsum(points.frequencies[order]) * (size / points.count) + 0.5)
    hits = np.diff(ticks, prepend=0)
    return Table(points.values[order[hits > 0]], hits[hits > 0] * (points.count / size))
