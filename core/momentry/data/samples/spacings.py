"""Samples whose likelihood stays bounded as an end of the support closes in on a row.

The product of spacings (Cheng and Amin, 1983) is the likelihood of the intervals between the sorted
rows, with one more beyond each extreme.
"""

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: An interval that is narrower than this share of its distance from the nearer extreme is taken by
#: the density in its middle, which loses no digits to a difference.
_NARROW = 1e-2


def exact_values(sample: Sample, column: int = 0) -> Array:
    """Those that enter the likelihood through a density, each once and in order."""
    values = sample.records.values
    if isinstance(sample, Observed):
        values = values[values[:, 0] == values[:, 1]]
    return np.unique(values[np.isfinite(values[:, column]), column])


def _as_observed(sample: Sample, family: Family) -> Observed:
    if isinstance(sample, Observed):
        return sample
    return Observed.of_ends(
        Table(sample.records.values[:, [0, 0]], sample.records.frequencies), family
    )


def censored_at_extremes(sample: Sample, family: Family, sides: Array) -> Observed:
    """With only the spacings beyond the extremes, which are those that bound one component."""
    sample = _as_observed(sample, family)
    extremes, opened = _extremes(sample, sides)
    records = sample.ends.values.copy()
    records[extremes] = opened
    for end, cell in _cells_at_fixed_ends(exact_values(sample), family):
        records[(records[:, :2] == end).all(axis=1), :2] = cell
    return sample.with_records(Table(records, sample.ends.frequencies), family)


def spaced(sample: Sample, family: Family, sides: Array) -> Observed:
    """For one column, whose support has an end that moves on these ``sides``: below, and above.

    Rows that were seen in different ways have no spacings but those beyond their extremes.
    """
    if isinstance(sample, Observed):
        return censored_at_extremes(sample, family, sides)
    rows = sample.records.distinct()
    x, counts = rows.x, rows.frequencies
    # Each value gives half a row to the interval on either side, and its ties take the density.
    # At an extreme that has no bound, so there the ties are shared out too.
    halves = np.minimum(counts, 1) / 2
    halves[[0, -1]] = counts[[0, -1]] / 2
    cells = np.column_stack([np.r_[-np.inf, x], np.r_[x, np.inf]])
    narrow = np.diff(x) < _NARROW * np.minimum(x[:-1] - x[0], x[-1] - x[1:])
    cells[1:-1][narrow] = cells[1:-1][narrow].mean(axis=1, keepdims=True)
    for end, cell in _cells_at_fixed_ends(x, family):
        cells[0 if end == x[0] else -1] = cell
    records = np.vstack([cells, np.column_stack([x, x])])
    frequencies = np.r_[np.r_[0.5, halves] + np.r_[halves, 0.5], counts - 2 * halves]
    return Observed.of_ends(Table(records[frequencies > 0], frequencies[frequencies > 0]), family)


def with_barrier(sample: Sample, family: Family, sides: Array, weight: float) -> Observed:
    """With a slight row beyond the extreme on these ``sides``, which keeps an edge just clear."""
    sample = _as_observed(sample, family)
    opened, ends = _extremes(sample, sides)[1], sample.ends
    frequencies = np.r_[ends.frequencies, np.full(len(opened), weight)]
    return sample.with_records(Table(np.vstack([ends.values, opened]), frequencies), family)


def _cells_at_fixed_ends(x: Array, family: Family) -> list[tuple[float, Array]]:
    """Each end of the whole support that holds a value, and the interval half way to the next.

    That stands for the spacing beyond the value, which has no mass.
    """
    pairs = zip(family.support[0].ends, (x[:2], x[:-3:-1]), strict=True)
    return [(end, np.sort([end, own.mean()])) for end, own in pairs if end in own[:1]]


def _extremes(sample: Observed, sides: Array) -> tuple[Array, Array]:
    """Marks the least and the greatest exact values; and gives their records, opened outwards."""
    records, x = sample.ends.values, exact_values(sample)
    at = (records[:, :1] == records[:, 1:2]) & (records[:, :2] == x[[0, -1]]) & sides
    opened = records.copy()
    opened[:, :2] = np.where(
        at, records[:, -2:] if sample.truncated else [-np.inf, np.inf], records[:, :2]
    )
    return at.any(axis=1), opened[at.any(axis=1)]
