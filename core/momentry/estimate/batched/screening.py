"""A fit's checks of its rows, applied to many groups at once."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from momentry.data.samples.condensed import CondensedSamples
from momentry.data.samples.many_samples import ObservedSamples, Samples
from momentry.data.samples.observed import just_below
from momentry.estimate.general.overidentification import least_p_values
from momentry.estimate.inference import extremes, goodness
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged

#: Groups are taken in batches of about so many records, which stay in cache.
_BATCH_RECORDS = 1 << 15
#: Counts with exposures are tested in about so many cells.
_CELLS = 8
#: Levels that were interpolated serve if they misplace fewer rows than this in all.
_MISPLACED_ROWS = 0.3


class Suspicions(NamedTuple):
    """Marks for each group. The first three are findings; the last calls for its own test."""

    dominant_rows: Array
    outlier: Array
    poor_fit: Array
    untested: Array


def suspicions(family: Family, data: Samples, theta: Array, poor: float) -> Suspicions:
    """A fit is ``poor`` below that p-value."""
    found = Suspicions(*np.zeros((4, len(data)), dtype=bool))
    # A quicker test than a single fit's only picks the groups for that one, with a wide margin.
    suspect = np.sqrt(poor) / 2
    if isinstance(data, ObservedSamples) and "cdf" not in family.offers:
        return found
    if isinstance(data, CondensedSamples):
        p = np.fmin(_of_margins(family, theta, data), _of_dispersion(family, theta, data))
        found.untested[:] = p < suspect
    elif isinstance(data, ObservedSamples):
        found.untested[:] = ~(_of_levels(family, theta, data) > poor)
    else:
        points, (mean, sd), p = data.points, data.spread, np.full(len(data), np.nan)
        if family.has_moments and len(family.components) == 1:
            found.dominant_rows[:] = extremes.dominance(points, mean, sd).shares > 0
        if "cdf" in family.offers:
            ends = points.x[np.column_stack([points.starts[:-1], points.starts[1:] - 1])]
            far = extremes.outliers(family, theta, ends, points.counts, sd).any(axis=1)
            found.outlier[:] = far & ~data.fractional & ~found.dominant_rows
            p = _of_values(family, theta, data, suspect)
        found.poor_fit[:] = p < poor
        # Where there is no such test, a single fit compares further moments.
        if family.has_moments and len(rest := np.flatnonzero(np.isnan(p))):
            found.untested[rest] = ~(least_p_values(family, theta[rest], data.taking(rest)) > poor)
    return found


def _levels(family: Family, theta: Array, data: Samples, records: Ragged) -> Array:
    """P(X ≤ x) for each record's first column, under its conditions and its group's member."""

    def of_batch(groups: Array, rows: Array) -> Array:
        values = family.unpack(theta[groups, None])
        if isinstance(data, ObservedSamples):
            return data.kind.cumulative(Distribution(family, dict(values)), rows[..., 0], rows)
        return family.cdf(rows[..., 0], values)

    return records.mapped(of_batch, _BATCH_RECORDS)


def _of_values(family: Family, theta: Array, data: Samples, suspect: float) -> Array:
    """The p-value of each group's test of fit, exactly below ``suspect``; nan where it has none."""
    points, support = data.points, family.support[0]
    if not support.countable:
        tied = points.reduced(np.maximum, points.frequencies != 1)
        tests = goodness.distance(points, _levels(family, theta, data, points), tied)
        return np.where(points.counts < 1, np.nan, tests.p_values)
    p = _of_masses(family, theta, points) if support.is_whole else np.zeros(len(data))
    p[few := points.counts < goodness.LEAST_EXPECTED * (family.size + 2)] = np.nan
    if len(own := np.flatnonzero(~(p > suspect) & ~few)):
        points = points.taking(own)
        p[own] = _of_cells(points, _levels(family, theta[own], data, points), family)
    return p


def _of_masses(family: Family, theta: Array, points: Ragged) -> Array:
    """The same for whole numbers, roughly and for less; 0 where that may be far off.

    Masses are added, and across a gap their logarithm is taken to be linear. The true level at the
    last point checks that.
    """
    logs = points.mapped(
        lambda groups, rows: family.logpdf(rows[..., 0], family.unpack(theta[groups, None])),
        _BATCH_RECORDS,
    )
    firsts, lasts, masses = points.starts[:-1], points.starts[1:] - 1, np.exp(logs)
    gaps = np.flatnonzero(np.diff(points.x) > 1) + 1
    fall = logs[gaps - 1] - logs[gaps] + 1e-100
    masses[gaps] *= np.expm1(fall) / np.expm1(fall / (points.x[gaps] - points.x[gaps - 1]))
    masses[firsts], top = family.cdf(points.x[[firsts, lasts]].T, family.unpack(theta[:, None])).T
    levels = np.cumsum(np.nan_to_num(masses).clip(0, 1))
    levels -= points.each(levels[firsts] - masses[firsts])
    close = np.abs(levels[lasts] - top) * points.counts < _MISPLACED_ROWS
    return np.where(close, _of_cells(points, levels, family), 0)


def _of_cells(cells: Ragged, levels: Array, family: Family) -> Array:
    return goodness.chi_squared(goodness.merged_cells(cells, levels), family.size).p_values


def _of_levels(family: Family, theta: Array, data: ObservedSamples) -> Array:
    """The p-value of the level distance; or of the χ² test, if that is less and may apply."""
    records, support = data.records, family.support[0]
    first, last = records.values.T[:2]
    if support.has_atoms and not data.kind.blurred:
        first = np.where(first == last, just_below(first, support), first)
    ends = (records.with_values(np.column_stack([x, records.values[:, 1:]])) for x in (last, first))
    high = _levels(family, theta, data, next(ends))
    low = _levels(family, theta, data, next(ends)) if (first != last).any() else high
    p = goodness.level_distance(records.with_values(np.column_stack([low, high]))).p_values
    apart = np.append(True, low[1:] > high[:-1] - 1e-9)
    apart[records.starts[:-1]] = True
    if data.conditions or not (cells := records.reduced(np.minimum, apart & (first < last))).any():
        return p
    return np.fmin(p, np.where(cells, _of_cells(records, high, family), np.nan))


def _of_margins(family: Family, theta: Array, data: CondensedSamples) -> Array:
    """The χ² test of the counts, in a few cells, against their distribution over all exposures."""
    points, ranks = data.points, np.floor(data.points.levels * _CELLS + 1e-9)
    rises = np.diff(ranks, prepend=0)
    rises[points.starts[:-1]] = ranks[points.starts[:-1]]
    tops = np.flatnonzero(rises)
    frequencies = np.add.reduceat(points.frequencies, np.append(0, tops[:-1] + 1))
    cells = Ragged(points.values[tops, 2:], frequencies, tops.searchsorted(points.starts))
    exposures, shares = (
        part.reshape(len(data), -1).T for part in (data.strata.x, data.strata.frequencies)
    )
    levels, x = np.zeros(len(tops)), cells.x.copy()
    # The last cell is open, and the level of the largest count would be dear and of no use.
    x[cells.starts[1:] - 1] = x[cells.starts[:-1]]
    for exposure, share in zip(exposures, shares / shares.sum(axis=0), strict=True):
        records = cells.with_values(np.column_stack([x, x, cells.each(exposure)]))
        levels += cells.each(share) * _levels(family, theta, data, records)
    return _of_cells(cells, levels, family)


def _of_dispersion(family: Family, theta: Array, data: Samples) -> Array:
    """The p-value of the variance, for a family with no parameter to match it."""
    if not family.has_moments or max(c.part.family.size for c in family.components) > 1:
        return np.ones(len(data))
    ratios = data.spread[1] ** 2 / family.spread(family.unpack(theta))[1][:, 0]
    return np.asarray(2 * ndtr(-np.abs(ratios - 1) * np.sqrt(data.counts / 2)))
