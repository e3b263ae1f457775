"""The cells in which a test of fit counts rows, and their levels under fitted members.

The *level* of a value x is the fitted P(X ≤ x). Arrays have a first axis of lanes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from momentry.estimate import precision
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged

#: The χ² law is trusted where cells expect so many rows. Cells are merged into at most so many.
LEAST_EXPECTED, _MOST_CELLS = 5, 100


@dataclass(frozen=True)
class Members:
    """``cdf`` takes coordinates (..., lanes, parameters) and points (lanes, points) to levels.

    ``z`` has the fitted coordinates. A nan in ``units`` marks a logarithm or a logit; any other
    coordinate has a guess at its unit there.
    """

    cdf: Callable[[Array, Array], Array]
    z: Array
    units: Array

    @staticmethod
    def of(
        family: Family,
        theta: Array,
        sd: Array,
        cumulative: Callable[[Distribution, Array], Array] | None = None,
    ) -> "Members":
        """``cumulative`` replaces the family's own distribution function, as a `Sample`'s does."""
        coordinates = coordinates_of(family)

        def cdf(z: Array, x: Array) -> Array:
            values = family.unpack(coordinates.parameters(z)[..., None, :])
            if cumulative is None:
                return family.cdf(x, values)
            return cumulative(Distribution(family, dict(values)), x)

        units = np.where(coordinates.linear, sd[:, None], np.nan)
        return Members(cdf, coordinates.of(theta), units)

    def levels(self, x: Array) -> Array:
        return np.asarray(self.cdf(self.z, x) + np.zeros(x.shape))

    def with_changes(self, x: Array) -> Array:
        """The levels, and along a last axis their changes by a small step in each coordinate.

        A test needs only the span of these changes, so the lengths of the steps do not matter.
        """
        size, longest = self.z.shape[1], np.where(np.isnan(self.units), 1, np.inf)
        steps = 5 * precision.STEP * np.nan_to_num(self.units, nan=1)
        for _ in range(40):
            z = self.z + np.eye(size + 1, size, -1)[:, None] * steps
            found = np.moveaxis(self.cdf(z, x) + np.zeros((size + 1, *x.shape)), 0, -1)
            found[..., 1:] -= found[..., :1]
            sizes = np.abs(np.nan_to_num(found[..., 1:], nan=1)).max(axis=1) / precision.STEP
            off = (sizes > 10) | ((sizes < 0.01) & (steps < longest))
            if not off.any():
                break
            steps = np.where(off, np.minimum(steps / sizes.clip(1e-4), longest), steps)
        return found


def rough_quantiles(
    levels: Callable[[Array], Array], wanted: Array, points: Ragged, support: Support
) -> Array:
    """Rising points near the ``wanted`` levels, interpolated at first between the data's."""
    ranks = np.linspace(0, 1, 9) * (points.lengths[:, None] - 1)
    x = points.x[points.starts[:-1, None] + ranks.astype(int)]
    # The level of a far atom may be a long sum.
    far = 10 if support.has_atoms else 100
    reach = (np.ptp(x, axis=1, keepdims=True) + support.has_atoms) * [0.1, 0.5, 3, far]
    x = np.hstack([x[:, :1] - reach, x, x[:, -1:] + reach]) + np.zeros((len(wanted), 1))
    tried, found, lanes = x[:, :0], x[:, :0], np.arange(len(wanted))[:, None]
    for _ in range(5 if support.has_atoms else 2):
        x = (np.floor(x) if support.is_whole else x).clip(*support.ends)
        tried = np.sort(np.hstack([tried, x]))
        own = np.where(np.isnan(own := levels(x)), x > np.median(x, axis=1)[:, None], own)
        found = np.sort(np.hstack([found, ndtri(own.clip(1e-9, 1 - 1e-9))]))
        goals = ndtri(wanted)
        above = (found[:, None] < goals[..., None]).sum(axis=-1).clip(1, found.shape[1] - 1)
        low, high = found[lanes, above - 1], found[lanes, above]
        share = np.nan_to_num((goals - low) / (high - low), nan=0).clip(0, 1)
        x = tried[lanes, above - 1] + share * (tried[lanes, above] - tried[lanes, above - 1])
    # A point just short of an atom would leave all its mass to the next cell.
    return np.sort(tried[lanes, above] if support.has_atoms else x)


def merged_cells(spans: Ragged, low: Array, high: Array) -> Ragged:
    """Cells for a χ² test, from disjoint spans in order and the levels of their two ends.

    Neighbours are joined until each expects enough rows. A cell ends at a span, which makes its end
    a stopping time and keeps the χ² law; or where a gap ends that chance would not leave empty.
    The result has the observed counts as frequencies, and columns of tops and expected counts.
    """
    gaps = low - np.roll(high, 1)
    gaps[spans.starts[:-1]] = low[spans.starts[:-1]]
    is_end = np.zeros((len(low), 3), dtype=bool)
    is_end[:, 0] = gaps > spans.each((LEAST_EXPECTED + np.log(spans.lengths)) / spans.counts)
    is_end[:, 1] = is_end[spans.starts[1:] - 1, 2] = True
    (ends,) = is_end.ravel().nonzero()
    rows, sides = np.divmod(ends, 3)
    levels = np.where(sides == 0, low[rows], np.where(sides == 1, high[rows], 1))
    tops = np.where(sides < 2, spans.values[rows, -(sides % 2)], np.inf)
    counts = spans.frequencies[rows] * (sides == 1)
    cells = Ragged(tops[:, None], counts, ends.searchsorted(3 * spans.starts))
    lasts, floors = cells.starts[1:] - 1, 2.0 * np.arange(len(cells))
    least = np.maximum(LEAST_EXPECTED / cells.counts, (spans.lengths > _MOST_CELLS) / _MOST_CELLS)
    least = np.minimum(np.maximum(least, math.ulp(2 * len(cells))), 1)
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
