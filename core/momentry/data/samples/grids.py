"""Whole numbers as rounded measurements, on which a density and a mass function can be compared."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.row_checks import rounded_window
from momentry.data.samples.sample import Sample
from momentry.reading.source import Source

#: A common step is believed if chance would give it less often than once in so many.
_ODDS = 1000
#: With more distinct values, a density times the step is as good as its mass over one.
_MOST_VALUES = 600
#: Beyond this, a float does not hold half a unit.
_LARGEST = 2.0**50


class Grid(NamedTuple):
    """The ``step`` between whole values, and the ``data`` as a density takes them."""

    step: int
    data: Source | Sample
    #: No distribution gives these data a higher log-likelihood.
    ceiling: float = 0.0


def _as_observations(data: Source | Sample) -> Observations | None:
    """For one column of which some values are exact, and all are whole."""
    if isinstance(data, Observed):
        return data.given if data.pointwise else None
    table = (
        data.table
        if isinstance(data, Source)
        else data.points
        if isinstance(data, Rows) and data.exact
        else None
    )
    if (
        table is None
        or table.dim > 1
        or table.offset is not None
        or (table.x != np.floor(table.x)).any()
    ):
        return None
    table = table.distinct()
    return Observations(table=table.with_values(np.column_stack([table.x, table.x, 0 * table.x])))


def on_a_grid(data: Source | Sample) -> Grid | None:
    """None unless the data are one column of whole numbers."""
    if (given := _as_observations(data)) is None:
        return None
    ends = np.unique(given.table.values[:, :2])
    ends = ends[np.isfinite(ends)]
    if (ends != np.floor(ends)).any() or np.abs(ends).max() > _LARGEST:
        return None
    step = int(np.gcd.reduce(np.diff(ends).astype(np.int64), initial=0)) or 1
    step = step if (len(ends) - 1) * np.log(step) > np.log(_ODDS) else 1
    if len(ends) > _MOST_VALUES or given.conditions:
        return Grid(step, data)
    values = given.table.values.copy()
    if given.truncated:
        values[:, 3:] = np.transpose(rounded_window(values[:, 3], values[:, 4], ends[0], step))
    values[:, 0] += np.where(values[:, 2] < 0, step / 2, -step / 2)
    values[:, 1] += np.where(values[:, 2] > 0, -step / 2, step / 2)
    values[:, 2] = np.maximum(values[:, 2], 0)
    rounded = replace(
        given,
        table=given.table.with_values(values),
        grouped=given.grouped or bool(np.isfinite(values[:, :2]).all()),
        bins=None,
        remarks=(*given.remarks, f"taken as rounded to {step}"),
    )
    counts, disjoint = given.table.frequencies, (given.low == given.high).all()
    ceiling = counts @ np.log(counts / counts.sum()) if disjoint and not given.truncated else 0
    return Grid(step, Observed.of(rounded, data.columns, tuple(data.notes)), float(ceiling))
