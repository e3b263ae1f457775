"""A fit's checks of its rows, applied to many groups at once."""

from functools import cache, partial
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
#: A bound on a p-value rests on such approximations, so it must pass by this factor.
_MARGIN = 10
#: Counts with exposures get a second look if the first has a p-value below this.
_UNREMARKABLE = 0.2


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
            p = np.fmin(_of_rates(family, theta, data), _of_dispersion(family, theta, data))
            found.untested[:] = p < suspect / 3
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
            p, marks = np.ones(len(data)), ~are_cleared(family, theta, points, poor)
            if family.support[0].countable:
                p[marks] = _chi_squared(family, theta, data, np.flatnonzero(marks))
                marks = np.isnan(p)
            found.poor_fit[:] = _retested(family, theta, data, p, marks) < poor
        else:
            found.untested[:] = points.counts >= effort.MANY_ROWS
    return found


@np.errstate(all="ignore")
def are_cleared(family: Family, theta: Array, points: Ragged, poor: float) -> Array:
    """Marks the samples of exact values whose test cannot give a p-value as low as ``poor``.

    Each member is at a maximum of its likelihood. A bound that costs far less than the test tells.
    """
    support = family.support[0]
    if support.is_whole and "logpdf" in family.offers:
        return np.asarray(_of_masses(family, theta, points) > _MARGIN * poor)
    if support.has_atoms:
        return np.zeros(len(points), dtype=bool)
    levels = _levels(family, theta, Samples(records=points), points)
    gaps = points.levels - points.frequencies / points.each(2 * points.counts) - levels
    spreads = np.maximum(levels * (1 - levels), NODES[0] / 2)
    plain = points.reduced(np.add, points.frequencies * gaps * gaps / spreads) + 1 / points.counts
    return np.asarray(_least_p_values(plain, family) > _MARGIN * poor)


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
    return np.asarray(np.interp(statistics, *_least_tails(family.size)))


@cache
def _least_tails(parameters: int) -> tuple[Array, Array]:
    orders, grid = parameters + 1.0 + np.arange(len(NODES)), np.geomspace(0.01, 10, 199)
    return grid, weighted_chi_squared_tail(1 / orders / (orders + 1), grid)


def _retested(family: Family, theta: Array, data: Samples, p: Array, marks: Array) -> Array:
    """These p-values, with that of a single fit's Anderson–Darling test for each marked group."""
    p[few := data.counts < LEAST_EXPECTED] = np.nan
    for batch in data.points.batches(marked := np.flatnonzero(marks & ~few), _BATCH_RECORDS // 8):
        own = data.points.taking(groups := marked[batch])
        members = Members.of(family, theta[groups], data.spread[1][groups])
        p[groups] = score_tests.of_records(members, own, family.support[0]).p_values
    return p


def _chi_squared(family: Family, theta: Array, data: Samples, groups: Array) -> Array:
    """The p-value of a single fit's χ² test in these groups; nan where it has too few cells."""
    if not len(groups):
        return np.empty(0)
    own, theta = data.points.taking(groups), theta[groups]
    ends = own.with_values(np.column_stack([just_below(own.x, family.support[0]), own.x]))
    high = _levels(family, theta, data, own)
    if "logpdf" in family.offers:
        low = (high - np.exp(_log_masses(family, theta, own))).clip(0)
    else:
        low = _levels(family, theta, data, ends)
    members = Members.of(family, theta, data.spread[1][groups])
    return score_tests.chi_squared(members, merged_cells(ends, low, high)).p_values


def _log_masses(family: Family, theta: Array, points: Ragged) -> Array:
    return points.mapped(
        lambda groups, rows: family.logpdf(rows[..., 0], family.unpack(theta[groups, None])),
        _BATCH_RECORDS,
    )


def _of_masses(family: Family, theta: Array, points: Ragged) -> Array:
    """For whole numbers, `_of_cells` roughly and for less; 0 where that may be far off.

    Masses are added, and across a gap their logarithm is taken to be linear. The true level at the
    last point checks that.
    """
    logs = _log_masses(family, theta, points)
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


def _of_rates(family: Family, theta: Array, data: CondensedSamples) -> Array:
    """The test of the rates, in a few cells, against their distribution over all exposures.

    The χ² test picks the groups for one of the same kind as a single fit's, which sees less noise.
    """
    points, ranks = data.rates, np.append(NODES[1::4], 1 - 1e-9).searchsorted(data.rates.levels)
    rises = np.diff(ranks, prepend=0)
    rises[points.starts[:-1]] = ranks[points.starts[:-1]]
    # However few the zeros are, they have a cell of their own.
    tops = np.flatnonzero((rises > 0) | (points.x == 0))
    frequencies = np.add.reduceat(points.frequencies, np.append(0, tops[:-1] + 1))
    cells = Ragged(points.values[tops], frequencies, tops.searchsorted(points.starts))

    def members(groups: Array) -> Members:
        levels = partial(data.levels_of_rates, groups)
        return Members.of(family, theta[groups], data.spread[1][groups], levels)

    every = np.arange(len(data))
    values, counts = cells.padded(every)
    # The last cell is open, and the level of the largest count would be dear and of no use.
    inner = np.arange(counts.shape[1]) < cells.lengths[:, None] - 1
    x = np.where(inner, values[..., 0], 0)
    levels = members(every).levels(x)[counts > 0]
    p = _of_cells(cells, 0 * levels, levels, family)
    if len(groups := np.flatnonzero(p < _UNREMARKABLE)):
        edges = members(groups).with_changes(x[groups])
        edges[~inner[groups]] = np.eye(1, edges.shape[-1])
        expected = score_tests.Outcomes.of_cells(edges[:, :-1], data.counts[groups, None])
        seen, nodes = (
            expected._replace(frequencies=counts[groups]),
            np.tile(NODES, (len(groups), 1)),
        )
        smooth = score_tests.anderson_darling(
            seen, expected, nodes, np.ones(len(groups)), rough=True
        )
        p[groups] = np.fmin(smooth.p_values, _MARGIN * p[groups])
    return p


def _of_dispersion(family: Family, theta: Array, data: Samples) -> Array:
    """The p-value of the variance, for a family with no parameter to match it."""
    if not family.has_moments or max(c.part.family.size for c in family.components) > 1:
        return np.ones(len(data))
    ratios = data.spread[1] ** 2 / family.spread(family.unpack(theta))[1][:, 0]
    return np.asarray(2 * ndtr(-np.abs(ratios - 1) * np.sqrt(data.counts / 2)))
