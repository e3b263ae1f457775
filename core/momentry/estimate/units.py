"""Working units: the data shifted and scaled as far as the family's symmetries allow."""

from dataclasses import dataclass

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.model.family import Family
from momentry.model.moments.symmetry import symmetries_by_leaf
from momentry.model.transforms import QUARTILE_SPAN
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table, column_name

#: A leaf's symmetry must hold up to this order before a fit relies on it.
_ORDER_EXAMINED = 12
#: Fractional frequencies are scaled for the search until the least is 1, or their mean is this.
_MOST_MEAN_FREQUENCY = 100
#: Past this size, or its inverse, the second derivatives in a number overflow or underflow.
_LARGEST = 1e140


@dataclass(frozen=True, eq=False)
class Frame:
    """x = origin + unit·y for the data, and θ = shift + factor·θ′ for the parameters."""

    origin: Array
    unit: Array
    shift: Array
    factor: Array

    @staticmethod
    def of(family: Family, data: Sample) -> "Frame":
        if data.rigid:
            return Frame.unchanged(family)
        return Frame.around(family, *middle_and_spread(family, data), data.offset)

    @staticmethod
    def unchanged(family: Family, *lanes: int) -> "Frame":
        data, parameters = (*lanes, family.dim), (*lanes, family.size)
        return Frame(np.zeros(data), np.ones(data), np.zeros(parameters), np.ones(parameters))

    @staticmethod
    def around(
        family: Family, middles: Array, spreads: Array, offset: Array | None = None
    ) -> "Frame":
        """For data of this place and width in each column, after any axis of lanes."""
        origin, unit, shift, factor = vars(Frame.unchanged(family, *middles.shape[:-1])).values()
        # A power of two, and an origin of few bits, keep the change of units exact.
        sizes = np.where(spreads > 0, spreads, middles + (middles == 0))
        steps = np.ldexp(1.0, np.minimum(np.maximum(np.frexp(sizes)[1] - 1, -1000), 1000))
        for axis, (grading, motion) in enumerate(symmetries_by_leaf(family, _ORDER_EXAMINED)):
            own = ..., slice(axis, axis + 1)
            if grading is not None:
                unit[own] = steps[own]
                with np.errstate(over="ignore"):
                    factor *= steps[own] ** grading
            if motion is not None:
                origin[own] = np.rint(middles[own] / steps[own]) * steps[own]
                shift += (origin[own] + (0 if offset is None else offset[axis])) * motion
        return Frame(origin, unit, shift, factor)

    def taking(self, lanes: Array | int) -> "Frame":
        return Frame(*(part[lanes] for part in vars(self).values()))

    def parameters(self, working: Array) -> Array:
        return np.asarray(self.shift + self.factor * working)

    def working(self, parameters: Array) -> Array:
        return np.asarray((parameters - self.shift) / self.factor)


def can_shift(family: Family) -> bool:
    """Whether the family is closed under a shift of every column."""
    return all(motion is not None for _, motion in symmetries_by_leaf(family, _ORDER_EXAMINED))


def middle_and_spread(family: Family, data: Sample) -> tuple[Array, Array]:
    """The mean and the deviation; from the quartiles, for a family whose moments may not exist."""
    if family.has_moments or data.points is None:
        return data.mean, data.sd
    middle, spread = quartile_shapes(data.points.values, data.points.frequencies)
    return middle, np.where(spread > 0, spread, data.sd)


def quartile_shapes(rows: Array, masses: Array) -> tuple[Array, Array]:
    """The median of each column, and the deviation of a Gaussian with the same quartiles.

    ``masses`` has the shape (..., rows), and each result the shape (..., columns).

    >>> quartile_shapes(np.array([[1.0], [2], [3], [4], [1e9]]), np.ones(5))[0]
    array([3.])
    """
    found = []
    for column in rows.T:
        order = np.argsort(column, kind="stable")
        totals = np.cumsum(masses[..., order], axis=-1)
        places = [
            (totals >= level * totals[..., -1:]).argmax(axis=-1) for level in (0.25, 0.5, 0.75)
        ]
        found.append(column[order[np.array(places)]])
    low, median, high = np.stack(found, axis=-1)
    return median, (high - low) / QUARTILE_SPAN


def row_weights(tables: Ragged) -> Array:
    """The frequency that the search takes for one row: 1, unless fractions make that too many."""
    least = tables.reduced(np.minimum, tables.frequencies)
    usual = tables.counts / tables.lengths / _MOST_MEAN_FREQUENCY
    return np.asarray(np.minimum(1, np.maximum(least, usual)))


def row_weight(rows: Table) -> float:
    """`row_weights`, for one table."""
    return float(row_weights(Ragged(rows.values, rows.frequencies, np.array([0, len(rows)])))[0])


def constant_error(columns: tuple[str, ...], dim: int, axes: Array, value: float) -> DataError:
    subject = "the data are"
    if dim > 1 or columns:
        names = ", ".join(column_name(columns, axis) for axis in axes)
        subject = f"the columns {names} are" if len(axes) > 1 else f"the column {names} is"
    held = f": every row holds {value:.15g}" * (len(axes) == 1)
    return DataError(f"{subject} constant{held}, and a fit needs distinct values")


def are_extreme(numbers: Array) -> Array:
    """Marks those that a climb could not take as they are."""
    sizes = np.abs(numbers)
    return np.asarray((sizes > _LARGEST) | ((sizes < 1 / _LARGEST) & (sizes > 0)))


def unrepresentable(subject: object) -> DataError:
    return DataError(
        f"the values are too large or too small for the parameters of {subject} to be held in "
        "float64. Check them for errors, or rescale them to another unit"
    )


def thinned(table: Table, size: int) -> Table:
    """A random choice of rows, for sorted data must not be thinned by a stride."""
    if len(table) <= size:
        return table
    return table.taking(np.sort(np.random.default_rng(0).choice(len(table), size, replace=False)))
