"""A fit's checks of its rows, applied to many groups at once."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from momentry.data.samples.condensed import CondensedSamples
from momentry.data.samples.many_samples import ObservedSamples, Samples
from momentry.data.samples.spans import just_below
from momentry.estimate import effort
from momentry.estimate.inference import extremes, score_tests
from momentry.estimate.inference.cells import LEAST_EXPECTED, Members, merged_cells
from momentry.estimate.inference.score_tests import NODES
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.numeric.quadratic_forms import weighted_chi_squared_tail
from momentry.reading.ragged import Ragged, spans

#: Groups are taken in batches of about so many records, which stay in cache.
_BATCH_RECORDS = 1 << 15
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
    suspect, has_levels = np.sqrt(poor), "cdf" in family.offers
    if isinstance(data, CondensedSamples):
        if has_levels:
            p = np.fmin(_of_margins(family, theta, data), _of_dispersion(family, theta, data))
            found.untested[:] = p < suspect / 2
    elif isinstance(data, ObservedSamples):
        if has_levels:
            found.untested[:] = ~(_of_levels(family, theta, data) > suspect)
    else:
        points, (mean, sd) = data.points, data.spread
        if family.has_moments and len(family.components) == 1:
            found.dominant_rows[:] = extremes.dominance(points, mean, sd).shares > 0
        if has_levels:
            ends = points.x[np.column_stack([points.starts[:-1], points.starts[1:] - 1])]
            far = extremes.outliers(family, theta, ends, points.counts, sd).any(axis=1)
            found.outlier[:] = far & ~data.fractional & ~found.dominant_rows
            test = _of_counts if family.support[0].countable else _of_values
            found.poor_fit[:] = test(family, theta, data, suspect) < poor
        else:
            found.untested[:] = points.counts >= effort.MANY_ROWS
    return found


def _levels(family: Family, theta: Array, data: Samples, records: Ragged) -> Array:
    """P(X ≤ x) for each record's first column, under its conditions and its group's member."""

    def of_batch(groups: Array, rows: Array) -> Array:
        values = family.unpack(theta[groups, None])
        if isinstance(data, ObservedSamples):
            return data.kind.cumulative(Distribution(family, dict(values)), rows[..., 0], rows)
        return family.cdf(rows[..., 0], values)

    return records.mapped(of_batch, _BATCH_RECORDS)


def _least_p_values(statistics: Array, family: Family) -> Array:
    """For A² of exact values at a maximum of the likelihood, whatever the scores are.

    With no estimate, the j-th weight in its law is 1/(j(j + 1)). As eigenvalues interlace,
    d parameters can do no more than take away the first d.
    """
    orders, grid = family.size + 1.0 + np.arange(len(NODES)), np.geomspace(0.01, 10, 199)
    tails = weighted_chi_squared_tail(1 / orders / (orders + 1), grid)
    return np.asarray(np.interp(statistics, grid, tails))


def _of_values(family: Family, theta: Array, data: Samples, suspect: float) -> Array:
    """The p-value of each group's Anderson–Darling test where it is below ``suspect``."""
    points, support = data.points, family.support[0]
    levels = _levels(family, theta, data, points)
    gaps = points.levels - points.frequencies / points.each(2 * points.counts) - levels
    spreads = np.maximum(levels * (1 - levels), NODES[0] / 2)
    plain = points.reduced(np.add, points.frequencies * gaps * gaps / spreads) + 1 / points.counts
    p = _least_p_values(plain, family) * (not support.has_atoms)
    return _retested(family, theta, data, p, ~(p > suspect))


def _retested(family: Family, theta: Array, data: Samples, p: Array, marks: Array) -> Array:
    """These p-values, with that of a single fit's Anderson–Darling test for each marked group."""
    p[few := data.counts < LEAST_EXPECTED] = np.nan
    for batch in data.points.batches(marked := np.flatnonzero(marks & ~few), _BATCH_RECORDS // 8):
        own = data.points.taking(groups := marked[batch])
        members = Members.of(family, theta[groups], data.spread[1][groups])
        p[groups] = score_tests.of_records(members, own, family.support[0]).p_values
    return p


def _of_counts(family: Family, theta: Array, data: Samples, suspect: float) -> Array:
    """The same for the χ² test, or for the other where that has too few cells."""
    points, support = data.points, family.support[0]
    quick = support.is_whole and "logpdf" in family.offers
    p = _of_masses(family, theta, points) if quick else np.zeros(len(data))
    if len(groups := np.flatnonzero(~(p > suspect))):
        own = points.taking(groups)
        ends = own.with_values(np.column_stack([just_below(own.x, support), own.x]))
        low, high = (_levels(family, theta[groups], data, records) for records in (ends, own))
        members = Members.of(family, theta[groups], data.spread[1][groups])
        p[groups] = score_tests.chi_squared(members, merged_cells(ends, low, high)).p_values
    return _retested(family, theta, data, p, np.isnan(p))


def _of_masses(family: Family, theta: Array, points: Ragged) -> Array:
    """For whole numbers, `_of_cells` roughly and for less; 0 where that may be far off.

    Masses are added, and across a gap their logarithm is taken to be linear. The true level at the
    last point checks that.
    """
    logs = points.mapped(
        lambda groups, rows: family.logpdf(rows[..., 0], family.unpack(theta[groups, None])),
        _BATCH_RECORDS,
    )
    firsts, lasts, own = points.starts[:-1], points.starts[1:] - 1, np.exp(logs)
    masses, gaps = own.copy(), np.flatnonzero(np.diff(points.x) > 1) + 1
    fall = logs[gaps - 1] - logs[gaps] + 1e-100
    masses[gaps] *= np.expm1(fall) / np.expm1(fall / (points.x[gaps] - points.x[gaps - 1]))
    masses[firsts], top = family.cdf(points.x[[firsts, lasts]].T, family.unpack(theta[:, None])).T
    levels = np.cumsum(np.nan_to_num(masses).clip(0, 1))
    levels -= points.each(levels[firsts] - masses[firsts])
    close = np.abs(levels[lasts] - top) * points.counts < _MISPLACED_ROWS
    p = _of_cells(points, levels - own, levels, family)
    # Where that has too few cells, no test can reject a member that misplaces hardly a row.
    above, steps = points.levels - levels, points.frequencies / points.each(points.counts)
    gaps = np.maximum(np.abs(above), np.abs(above + own - steps))
    p[np.isnan(p) & (points.reduced(np.maximum, gaps) * points.counts < 1)] = 1
    return np.where(close, p, 0)


def _of_cells(cells: Ragged, low: Array, high: Array, family: Family) -> Array:
    """A lower bound on the χ² test's p-value, as nothing is projected out of the statistic."""
    merged = merged_cells(cells, low, high)
    expected, df = merged.values[:, 1], merged.lengths - 1 - family.size
    statistics = merged.reduced(np.add, (merged.frequencies - expected) ** 2 / expected)
    return np.where(df < 1, np.nan, chdtrc(df, statistics))


def _of_levels(family: Family, theta: Array, data: ObservedSamples) -> Array:
    """The p-value of a rough Anderson–Darling test, or of the χ² test where that applies."""
    records, support = data.records, family.support[0]
    first, last = records.values.T[:2]
    exact, sd = first == last, data.spread[1]
    below = last - 1e-4 * records.each(sd)
    if support.has_atoms and not data.kind.blurred:
        below = np.where(support.on_atom(last), just_below(last, support), below)
    ends = np.column_stack([np.where(exact, below, first), records.values[:, 1:]])
    p, (low, high) = np.empty(len(data)), np.empty((2, len(last)))
    for groups in records.batches(np.arange(len(data)), _BATCH_RECORDS // 8):
        rows, counts = records.with_values(ends).padded(groups)
        cumulative = partial(data.kind.cumulative, rows=np.hstack([rows, rows]))
        members = Members.of(family, theta[groups], sd[groups], cumulative)
        found = members.with_changes(np.hstack([rows[..., 0], rows[..., 1]]))
        below, above = np.split(found, 2, axis=1)
        seen = score_tests.Outcomes.between(below, above, counts)
        least, width = seen.high.min(axis=1), seen.low.max(axis=1) - seen.high.min(axis=1)
        nodes = least[:, None] + np.outer(width, NODES[3::4])
        tests = score_tests.anderson_darling(seen, seen, nodes, width, rough=True)
        # Rows that fit badly swell the variance that they are set against.
        p[groups] = np.minimum(tests.p_values, _least_p_values(tests.statistics, family))
        own = spans(records.starts[groups], records.lengths[groups])
        low[own], high[own] = seen.low[counts > 0], seen.high[counts > 0]
    apart = np.append(True, low[1:] > high[:-1] - 1e-9)
    apart[records.starts[:-1]] = True
    cells = records.reduced(np.minimum, apart & (~exact | support.countable))
    if data.conditions or not cells.any():
        return p
    pearson = _of_cells(records, low, high, family)
    return np.where(cells & ~np.isnan(pearson), pearson, p)


def _of_margins(family: Family, theta: Array, data: CondensedSamples) -> Array:
    """The χ² test of the counts, in a few cells, against their distribution over all exposures."""
    points, ranks = data.points, np.append(NODES[1::4], 1 - 1e-9).searchsorted(data.points.levels)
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
    return _of_cells(cells, 0 * levels, levels, family)


def _of_dispersion(family: Family, theta: Array, data: Samples) -> Array:
    """The p-value of the variance, for a family with no parameter to match it."""
    if not family.has_moments or max(c.part.family.size for c in family.components) > 1:
        return np.ones(len(data))
    ratios = data.spread[1] ** 2 / family.spread(family.unpack(theta))[1][:, 0]
    return np.asarray(2 * ndtr(-np.abs(ratios - 1) * np.sqrt(data.counts / 2)))
