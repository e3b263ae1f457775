"""Whether a fitted member could have produced its data.

Each test takes many samples at once, as a `Ragged`, and gives one number for each. A single fit is
one such sample. The *level* of a value x is the fitted P(X ≤ x).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, kolmogorov

from momentry.data.samples.sample import Sample
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table

Cells = list[tuple[float, float, float, float]]

#: The names of the tests that `goodness_of_fit` gives.
AGAINST_CDF = ("chi-squared", "Kolmogorov–Smirnov", "grouped distance", "level distance")

#: The χ² law is trusted where cells expect so many rows. Cells are merged into at most so many.
LEAST_EXPECTED, _MOST_CELLS = 5, 100
#: A pattern that was seen and expects fewer rows than this would decide the test alone.
_RARE_PATTERN = 0.01
#: The test of levels draws at most so many rows, and gives each a range at least so wide.
_MOST_LEVELS, _NARROWEST = 10_000, 1e-7


@dataclass(frozen=True)
class Test:
    """A test of goodness of fit. A small ``p_value`` speaks against the family.

    Attributes
    ----------
    name : str
    statistic : float
    df : int or None
        The degrees of freedom, for a χ² statistic.
    p_value : float
    """

    __test__ = False

    name: str
    statistic: float
    df: int | None
    p_value: float


class Tests(NamedTuple):
    """One test of many samples. The p-value is nan for a sample that cannot be tested."""

    statistics: Array
    p_values: Array
    df: Array | None = None

    def single(self, name: str) -> Test | None:
        """The test of the only sample."""
        df = None if self.df is None else int(self.df[0])
        test = Test(name, float(self.statistics[0]), df, float(self.p_values[0]))
        return None if df is not None and df < 1 else test


def merged_cells(cells: Ragged, levels: Array) -> Ragged:
    """Neighbours joined until each expects enough rows. ``levels`` are those of the cells' tops.

    The result has the observed counts as frequencies, and two columns: top and expected count.
    """
    lasts, floors = cells.starts[1:] - 1, 2.0 * np.arange(len(cells))
    least = np.maximum(LEAST_EXPECTED / cells.counts, (cells.lengths > _MOST_CELLS) / _MOST_CELLS)
    least, levels = np.minimum(np.maximum(least, math.ulp(2 * len(cells))), 1), levels.copy()
    levels[lasts] = 1
    # With each sample's levels above those of the one before, one search serves them all.
    floor = cells.each(floors)
    rising = np.maximum.accumulate(np.fmax(levels, 0) + floor)
    wanted = rising + cells.each(least)
    # From the top of one merged cell to that of the next, or to the end if too little is left.
    can_close = wanted <= floor + 1
    following = rising.searchsorted(wanted)
    following = np.where(
        can_close & can_close.take(following, mode="clip"), following, cells.each(lasts)
    )
    is_top, firsts = np.zeros(len(levels), dtype=bool), rising.searchsorted(floors + least)
    is_top[firsts], is_top[lasts] = can_close[firsts], True
    for _ in range(min(int(cells.lengths.max()), _MOST_CELLS).bit_length()):
        # Each round doubles the tops that are known, and the stride.
        is_top[following.compress(is_top)] = True
        following = following.take(following)
    (tops,) = is_top.nonzero()
    starts, bottoms = tops.searchsorted(cells.starts), np.concatenate([[0], tops[:-1] + 1])
    # The level before a sample's first cell is the 1 at the end of another.
    expected = (levels[tops] - levels[bottoms - 1] % 1) * cells.each(cells.counts)[tops]
    observed = np.add.reduceat(cells.frequencies, bottoms)
    return Ragged(np.array([cells.x[tops], expected]).T, observed, starts)


def chi_squared(merged: Ragged, estimated: int) -> Tests:
    """Pearson's test on `merged_cells`, for so many estimated parameters."""
    expected, df = merged.values[:, 1], merged.lengths - 1 - estimated
    statistics = merged.reduced(np.add, (merged.frequencies - expected) ** 2 / expected)
    return Tests(statistics, chdtrc(np.where(df < 1, np.nan, df), statistics), df)


def _kolmogorov(distances: Array, counts: Array) -> Tests:
    """Stephens (1970) gives this correction for the size of the sample."""
    root = np.sqrt(counts)
    return Tests(distances, kolmogorov(distances * (root + 0.12 + 0.11 / root)))


def distance(points: Ragged, levels: Array, grouped: Array) -> Tests:
    """The Kolmogorov–Smirnov test, with a p-value that errs on the side of the family.

    Ties, rounding and histograms would all fail that test, whatever the family. So in the samples
    marked as ``grouped``, any height within a step of the empirical cdf counts as met.
    """
    steps, above = points.frequencies / points.each(points.counts), points.levels - levels
    distances = points.reduced(np.maximum, np.maximum(above, steps - above))
    if grouped.any():
        excess = points.reduced(np.maximum, np.maximum(-above, above - steps)).clip(0)
        distances = np.where(grouped, np.minimum(excess + 1 / points.counts, distances), distances)
    return _kolmogorov(distances, points.counts)


def mean_levels(ranges: Ragged) -> Ragged:
    """The distribution function of the rows' levels, each spread evenly over its range.

    Its columns are its corners and its heights. Under the true member it is the identity, but for
    chance (Czado, Gneiting and Held, 2009). Tied values are spread over as much as their share.
    """
    shares, (low, high) = (
        ranges.frequencies / ranges.each(ranges.counts),
        np.nan_to_num(ranges.values.T),
    )
    tied = np.where(ranges.frequencies != 1, shares, 0)
    margin = np.maximum(np.maximum(tied, _NARROWEST) - (high - low), 0) / 2
    slopes, ends = (
        shares / (high - low + 2 * margin),
        np.column_stack([low - margin, high + margin]),
    )
    bends = Ragged(ends.reshape(-1, 1), np.outer(slopes, [1, -1]).ravel(), 2 * ranges.starts)
    bends = bends.in_order(bends.order_by(bends.x))
    heights = np.append(0, np.cumsum(np.cumsum(bends.frequencies)[:-1] * np.diff(bends.x)))
    heights -= bends.each(heights[bends.starts[:-1]])
    return bends.with_values(np.column_stack([bends.x, heights]))


def level_distance(ranges: Ragged) -> Tests:
    """How far `mean_levels` is from the identity. The p-value errs on the side of the family."""
    curves = mean_levels(ranges)
    gaps = np.abs(curves.values[:, 1] - curves.x.clip(0, 1))
    return _kolmogorov(curves.reduced(np.maximum, gaps), ranges.counts)


def goodness_of_fit(
    member: Distribution, data: Sample, estimated: int
) -> tuple[Test | None, Cells]:
    """The test that suits one sample, if any does; and the merged cells of a χ² test."""
    family, points = member.family, data.points
    if family.takes_labels or (family.dim > 1 and data.exact):
        return _test_of_patterns(member, data, estimated), []
    if family.dim > 1 or "cdf" not in family.offers or data.offset is not None:
        return None, []
    if (found := data.cells(family)) is not None and len(found[0]) > 1:
        levels = np.append(data.cumulative(member, found[0][:-1]), 1)
        merged = merged_cells(Ragged.single(Table(found[0][:, None], found[1])), levels)
        tops, expected = [*merged.x[:-1].tolist(), np.inf], merged.values[:, 1].tolist()
        cells = zip([-np.inf, *tops], tops, merged.frequencies.tolist(), expected, strict=False)
        return chi_squared(merged, estimated).single("chi-squared"), list(cells)
    if (ranges := data.levels(member, _MOST_LEVELS)) is not None:
        return level_distance(Ragged.single(ranges)).single("level distance"), []
    # Fractional weights can sum to less than one row, where Stephens's correction has no meaning.
    if family.support[0].has_atoms or points is None or not data.has_values or points.count < 1:
        return None, []
    grouped = not data.exact or (points.frequencies != 1).any()
    tests = distance(Ragged.single(points), member.cdf(points.x), np.array([grouped]))
    return tests.single("grouped distance" if grouped else "Kolmogorov–Smirnov"), []


def _test_of_patterns(member: Distribution, data: Sample, estimated: int) -> Test | None:
    """Pearson's test on rows of labels, where they are complete and many beside the patterns."""
    rows, patterns = data.records, math.prod(float(s.size or np.inf) for s in member.family.support)
    if (
        data.incomplete
        or data.fractional
        or not estimated + 1 < patterns <= rows.count / LEAST_EXPECTED
    ):
        return None
    if (expected := rows.count * member.pdf(rows.x)).min() < _RARE_PATTERN:
        return None
    statistic = max(float(np.sum(rows.frequencies**2 / expected)) - rows.count, 0.0)
    df = int(patterns) - 1 - estimated
    return Test("chi-squared", statistic, df, float(chdtrc(df, statistic)))
