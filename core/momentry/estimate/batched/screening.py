"""A single fit's checks of its rows, for many groups at once."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from momentry.data.samples.condensed import CondensedSamples
from momentry.data.samples.intervals import view_of
from momentry.data.samples.many_samples import ObservedSamples, Samples
from momentry.data.samples.observed import just_below
from momentry.estimate import policy
from momentry.estimate.inference import goodness
from momentry.model.distribution import plain
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged

#: Groups are taken in batches of about so many records, which stay in cache.
_BATCH_RECORDS = 1 << 15
#: Where the test here is not the one of a single fit, a p-value calls for that one if it is below
#: the first number, or below so many times that of a poor fit.
_SUSPECT, _MARGIN = 3e-3, 5
#: A value this many deviations from an end of the support is on it, and so is no outlier.
_ON_EDGE = 1e-6
#: Counts with exposures are tested in about so many cells, and other rows at these levels.
_CELLS, _LEVELS = 8, np.arange(1, 24) / 24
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
    suspect = max(_SUSPECT, _MARGIN * poor)
    if data.kind.has_values and family.has_moments and len(family.components) == 1:
        found.dominant_rows[:] = _dominated(data)
    if "cdf" not in family.offers:
        return found
    if isinstance(data, CondensedSamples):
        found.untested[:] = _of_margins(family, theta, data) < suspect
        found.untested[:] |= _is_dispersed(family, theta, data, suspect)
    elif isinstance(data, ObservedSamples):
        found.untested[:] = ~(_of_levels(family, theta, data) > suspect)
    else:
        p, far = _of_values(family, theta, data.points)
        # With too few cells for a test, a single fit compares further moments.
        found.untested[:] = np.isnan(p) & _is_dispersed(family, theta, data, suspect)
        found.poor_fit[:] = p < poor
        far &= ~data.fractional & ~found.dominant_rows
        for i in np.flatnonzero(far.any(axis=0)).tolist():
            ends = data.points.table(i).x[[0, -1]]
            far[:, i] &= ~_on_edges(family, theta[i], ends, data.spread[1][i])
        found.outlier[:] = far.any(axis=0)
    return found


def _on_edges(family: Family, theta: Array, ends: Array, sd: float) -> Array:
    """Whether the least and the greatest value are where the support of a component ends."""
    values = plain(family.unpack(theta))
    parts = (component.part for component in family.components)
    edges = np.array([part.family.ends(part.values(values)) for part in parts], dtype=float)
    return np.asarray((np.abs(edges - ends) <= _ON_EDGE * sd).any(axis=0))


def _is_dispersed(family: Family, theta: Array, data: Samples, p: float) -> Array:
    """Whether the variance is off at this p-value, for a family with no parameter to match it."""
    if not family.has_moments or max(c.part.family.size for c in family.components) > 1:
        return np.zeros(len(data), dtype=bool)
    ratios = data.spread[1] ** 2 / family.spread(family.unpack(theta))[1][:, 0]
    return np.asarray(np.abs(ratios - 1) * np.sqrt(data.counts / 2) > -ndtri(p / 2))


def _at_records(
    family: Family, theta: Array, tables: Ragged, function: Callable[[Array, Values], Array]
) -> Array:
    """A function of records of shape (groups, records, columns) and of their groups' members."""
    return tables.mapped(
        lambda groups, records: function(records, family.unpack(theta[groups, None])),
        _BATCH_RECORDS,
    )


def _dominated(data: Samples) -> Array:
    """The most extreme rows are among the first and the last few records."""
    points, (mean, sd), steps = data.points, data.spread, np.arange(policy.EXTREME_ROWS)
    squares = ((points.x - points.each(mean)) / points.each(sd)) ** 2
    fourth, found = points.means(squares * squares) * points.counts, np.zeros(len(data), dtype=bool)
    few = np.clip(points.counts // 100, 1, policy.EXTREME_ROWS)
    firsts, lasts = points.starts[:-1], points.starts[1:] - 1

    def dominate(second: Array, rest: Array) -> Array:
        return np.asarray(second > policy.DOMINANCE * np.sqrt(np.maximum(rest, 0)))

    # Most groups would pass even if all those rows were as extreme as the worst.
    worst = np.maximum(squares[firsts], squares[lasts])
    enough = (points.counts >= policy.DOMINANCE_ROWS) & (points.lengths > 2 * few)
    groups = np.flatnonzero(enough & dominate(few * worst, fourth - few * worst * worst))
    places = np.hstack([firsts[groups, None] + steps, lasts[groups, None] - steps])
    # With over 2·few records, the first few and the last few are different ones.
    near, places = np.tile(steps, 2) < few[groups, None], places.clip(0, len(squares) - 1)
    order = np.arange(len(groups))[:, None], np.argsort(-squares[places] * near, axis=1)
    counts, own = (points.frequencies[places] * near)[order], squares[places][order]
    top = np.clip(few[groups, None] - (counts.cumsum(axis=1) - counts), 0, counts)
    found[groups] = dominate(np.vecdot(top, own), fourth[groups] - np.vecdot(top, own * own))
    return found


def _exact_levels(family: Family, theta: Array, points: Ragged) -> Array:
    return _at_records(family, theta, points, lambda x, values: family.cdf(x[..., 0], values))


def _whole_levels(family: Family, theta: Array, points: Ragged, logs: Array) -> Array:
    """P(X ≤ x) by adding masses, which cost less. ``logs`` are those of the masses at the points.

    Across a gap the log mass is taken to be linear. The true level at the last point checks that.
    """
    firsts, lasts, x = points.starts[:-1], points.starts[1:] - 1, points.x
    steps, rises = np.diff(x, prepend=0), np.diff(logs, prepend=0)
    steps[firsts], masses = 1, np.exp(logs)
    gaps = np.flatnonzero(steps > 1)
    fall = -rises[gaps] + 1e-100
    masses[gaps] *= np.expm1(fall) / np.expm1(fall / steps[gaps])
    ends = np.column_stack([x[firsts], x[lasts]])
    masses[firsts], top = family.cdf(ends, family.unpack(theta[:, None])).T
    levels = np.cumsum(np.nan_to_num(masses).clip(0, 1))
    levels -= points.each(levels[firsts] - masses[firsts])
    wrong = ~(np.abs(levels[lasts] - top) * points.counts < _MISPLACED_ROWS)
    if wrong.any():
        own = np.flatnonzero(wrong)
        levels[points.each(wrong)] = _exact_levels(family, theta[own], points.taking(own))
    levels[lasts] = top
    return np.asarray(levels)


def _of_values(family: Family, theta: Array, points: Ragged) -> tuple[Array, Array]:
    """The p-value of each group's test of fit; and whether its two extremes are outliers."""
    support, counts, lasts = family.support[0], points.counts, points.starts[1:] - 1
    logs, on_last = np.zeros(0), np.zeros(len(points))
    if support.has_atoms:
        logs = _at_records(family, theta, points, lambda x, own: family.logpdf(x[..., 0], own))
        on_last = np.exp(logs[lasts])
    if support.is_whole:
        levels = _whole_levels(family, theta, points, logs)
    else:
        levels = _exact_levels(family, theta, points)
    tails = np.array([levels[points.starts[:-1]], 1 - levels[lasts] + on_last])
    far = tails * counts < policy.OUTLIER
    if support.countable:
        return _chi_squared(points, levels, family.size), far
    shares = points.frequencies / points.each(counts)
    above = points.levels - levels
    distance = points.reduced(np.maximum, np.maximum(above, shares - above))
    if (tied := points.reduced(np.maximum, points.frequencies != 1)).any():
        excess = points.reduced(np.maximum, np.maximum(-above, above - shares)).clip(0)
        distance = np.where(tied, np.minimum(excess + 1 / counts, distance), distance)
    return np.where(counts < 1, np.nan, goodness.kolmogorov_p(distance, counts)), far


def _chi_squared(cells: Ragged, tops: Array, estimated: int) -> Array:
    """P-values, from P(X ≤ x) at the top of each cell. Cells are merged as for a single fit."""
    lanes, lasts, counts, seen = (
        np.arange(len(cells)),
        cells.starts[1:] - 1,
        cells.counts,
        cells.levels,
    )
    levels = np.nan_to_num(tops).clip(0, 1)
    levels[lasts] = 1
    # With each group's levels above those of the last, one search serves them all.
    rising = np.maximum.accumulate(levels + cells.each(2 * lanes))
    least = np.maximum(goodness.least_expected(counts, cells.lengths) / counts, 1e-9)
    statistic, merged = np.zeros((2, len(cells)))
    total, level, share = np.zeros((3, len(cells)))
    ends = cells.starts[:-1] - 1
    for count in itertools.count(1):
        # Mostly the next record is enough, and then there is nothing to search for.
        ends, wanted = ends + 1, np.minimum(level + least, 1) + 2 * lanes
        short = np.flatnonzero(rising[ends] < wanted)
        ends[short] = rising.searchsorted(wanted[short])
        last = np.flatnonzero(1 - levels[ends] < least)
        ends[last] = lasts[lanes[last]]
        expected, observed = (top := levels[ends]) - level, (below := seen[ends]) - share
        total, level, share = total + (observed - expected) ** 2 / expected, top, below
        statistic[lanes[last]], merged[lanes[last]] = total[last], count
        if len(last) == len(lanes):
            break
        going = np.delete(np.arange(len(lanes)), last)
        lanes, ends = lanes[going], ends[going]
        least, total, level, share = least[going], total[going], level[going], share[going]
    df = merged - 1 - estimated
    return np.where(df < 1, np.nan, chdtrc(np.maximum(df, 1), counts * statistic))


def _cumulative(family: Family, theta: Array, data: ObservedSamples, tables: Ragged) -> Array:
    """P(X ≤ x) at each record's high end, under its conditions, if it were not truncated."""

    def below(records: Array, values: Values) -> Array:
        total = np.zeros(records.shape[:-1])
        for component in family.components:
            view = view_of(component.part.family, data.conditions, records)
            log = view.log_tail(False, records[..., 1], component.part.values(values))
            total += component.weight(values) * np.exp(log)
        return total

    return _at_records(family, theta, tables, below)


def _of_levels(family: Family, theta: Array, data: ObservedSamples) -> Array:
    """The p-value of the level distance; or of the χ² test, where the records are cells."""
    records, support = data.records, family.support[0]

    def level_at(x: Array) -> Array:
        moved = records.with_values(np.column_stack([x, x, records.values[:, 2:]]))
        return _cumulative(family, theta, data, moved)

    first, last = records.values.T[:2]
    atoms = support.has_atoms and not data.kind.blurred
    high = level_at(last)
    first = np.where(first == last, just_below(first, support), first) if atoms else first
    low = level_at(first) if (first != last).any() else high
    if data.truncated:
        bottom, top = map(level_at, records.values.T[-2:])
        low, high = ((end - bottom) / (top - bottom) for end in (low, high))
    widths = np.maximum(high - low, 1e-12)
    gaps = [records.means(((level - low) / widths).clip(0, 1)) - level for level in _LEVELS]
    p = goodness.kolmogorov_p(np.abs(gaps).max(axis=0), records.counts)
    apart = np.append(True, low[1:] > high[:-1] - 1e-9)
    apart[records.starts[:-1]] = True
    if data.conditions or not (cells := records.reduced(np.minimum, apart & (first < last))).any():
        return p
    return np.fmin(p, np.where(cells, _chi_squared(records, high, family.size), np.nan))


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
        levels += cells.each(share) * _cumulative(family, theta, data, records)
    return _chi_squared(cells, levels, family.size)
