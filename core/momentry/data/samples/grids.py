"""The grid on which values were recorded, and the values as rounded to it."""

from dataclasses import replace

import numpy as np

from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.row_checks import rounded_window
from momentry.data.samples.sample import Sample
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table

#: A common step of whole numbers is believed if chance would give it once in so many samples.
_ODDS = 1000
#: The least gap between two values is taken to span at most so many steps.
_MOST_STEPS = 100
#: A value may lie this share of a step off its grid, as one that has been a float32 does.
_OFF_GRID = 2e-3
#: Beyond so many steps from 0, a float does not hold half of one.
_LARGEST = 2.0**50


def observations_of(data: Source | Sample) -> Observations | None:
    """One column of any kind, or the points of its histogram; None for moments alone."""
    if isinstance(data, Observed):
        return data.given
    table = data.table if isinstance(data, Source) else data.absolute().points
    if table is None or table.dim > 1:
        return None
    table = table.absolute().distinct()
    return Observations(table=table.with_values(np.column_stack([table.x, table.x, 0 * table.x])))


def has_exact_values(data: Source | Sample) -> bool:
    """Whether some values are known to the last digit, and floats hold them as they stand."""
    if isinstance(data, Source):
        return data.table is not None and data.table.offset is None
    if isinstance(data, Rows):
        return data.exact and data.offset is None
    return data.pointwise and isinstance(data, Observed)


def exact_values(given: Observations) -> Table:
    """The distinct values of the rows that are no intervals, in order."""
    rows = given.table.taking(given.low == given.high)
    return rows.with_values(rows.values[:, :1]).distinct()


def are_whole(given: Observations) -> bool:
    """Whether all values and finite ends are whole numbers."""
    ends = given.table.values[:, :2]
    ends = ends[np.isfinite(ends)]
    return bool((ends == np.floor(ends)).all() and np.abs(ends).max() < _LARGEST)


def step_of(values: Array) -> float | None:
    """The longest step of a grid that holds these sorted, distinct values, in whatever unit.

    >>> step_of(2.54 * np.array([60, 62, 65, 71, 73])), step_of(np.sqrt([2, 3, 5, 7, 11]))
    (2.54, None)
    """
    gaps, largest = np.diff(values), np.abs(values).max(initial=0)
    if (values == np.floor(values)).all() and largest < _LARGEST:
        step = float(np.gcd.reduce(gaps.astype(np.int64), initial=0)) or 1.0
        return step if len(gaps) * np.log(step) > np.log(_ODDS) else 1.0
    if len(gaps) < 2 or gaps.min() * _LARGEST < _MOST_STEPS * largest:
        return None
    # The shortest gaps suggest a step, and the whole range makes it precise.
    steps, shortest = gaps.min() / np.arange(1, _MOST_STEPS + 1), np.sort(gaps)[:_MOST_STEPS]
    for guess in steps[_are_multiples(shortest, steps[:, None])][:1]:
        step = float(f"{gaps.sum() / np.rint(gaps / guess).sum():.7g}")
        if _are_multiples(gaps, step):
            return step
    return None


def _are_multiples(gaps: Array, step: Array | float) -> Array:
    return np.asarray((np.abs(gaps / step - np.rint(gaps / step)) < _OFF_GRID).all(axis=-1))


def rounded_to(step: float, given: Observations, limits_too: bool = False) -> Observations:
    """With each exact value as its cell, as ``rounded=`` has it.

    With ``limits_too``, a censored row gets the cells of the values that it allows, and so means to
    a density what it means to a family of counts.
    """
    values, exact = given.table.values.copy(), given.low == given.high
    low, high, left_out = values.T[:3]
    moved = step / 2 * (exact | limits_too)
    if given.truncated:
        values[:, 3:] = np.transpose(
            rounded_window(values[:, 3], values[:, 4], low[exact][0], step)
        )
    low += np.where(left_out < 0, moved, -moved)
    high += np.where(left_out > 0, -moved, moved)
    left_out[moved > 0] = 1
    return replace(
        given,
        table=given.table.with_values(values),
        grouped=given.grouped or bool((exact | np.isinf(high - low) | limits_too).all()),
        bins=None,
        remarks=(*given.remarks, f"taken as rounded to {step:g}"),
    )
