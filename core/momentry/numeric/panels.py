"""Integrals of a density that is known only by its logarithm, for many members at once.

The support is stretched over the whole line, so that an end where the density is singular, and a
tail that falls as a power, both fall exponentially. Panels start at the density's peak, as wide as
it is, and grow outwards. Each has a Gauss–Legendre rule, and all sums are taken in logarithms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import expit, log_expit

from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array

LogDensity = Callable[[Array], Array]

#: Stretched coordinates run this far each way: to 10¹⁵⁰, whose square is still a float.
REACH = 345.0
#: The peak is sought on grids of so many points, each across two cells of the last, so many times.
_GRID, _ZOOMS = 33, 80
#: A grid resolves the peak once both its neighbours are within this of it, in log density.
_RESOLVED = 0.5
#: The first panel is this share of the width of the peak.
_FIRST_PANEL = 0.5
#: A rule keeps its digits while the log density changes by less than this across its panel.
_STEEP = 12.0
#: Panels, and nodes in each: for about 12 digits, and for about 2.
FINE, ROUGH = (128, 12), (40, 2)


@dataclass(frozen=True)
class Axis:
    """x as a function of the stretched coordinate u. Without ends, x = centre + width·sinh u."""

    low: Array
    high: Array
    centre: Array | float = 0.0
    width: Array | float = 1.0

    @cached_property
    def closed(self) -> tuple[bool, bool]:
        return bool(np.isfinite(self.low).all()), bool(np.isfinite(self.high).all())

    def at(self, u: Array) -> tuple[Array, Array]:
        """x, and the logarithm of dx/du."""
        if all(self.closed):
            length = self.high - self.low
            x = np.where(u < 0, self.low + length * expit(u), self.high - length * expit(-u))
            return x, np.log(length) + log_expit(u) + log_expit(-u)
        if any(self.closed):
            return (self.low + np.exp(u), u) if self.closed[0] else (self.high - np.exp(-u), -u)
        return self.centre + self.width * np.sinh(u), np.log(self.width * np.cosh(u))

    def of(self, x: Array) -> Array:
        """u, within the reach."""
        x = np.clip(x, self.low, self.high)
        if any(self.closed):
            gaps = np.log(x - self.low), -np.log(self.high - x)
            u = sum(gap for gap, closed in zip(gaps, self.closed, strict=True) if closed)
        else:
            u = np.arcsinh((x - self.centre) / self.width)
        return np.asarray(np.clip(u, -REACH, REACH))


def _picked(table: Array, places: Array) -> Array:
    """Entries along the first axis; the other axes broadcast."""
    return np.asarray(np.take_along_axis(table, places[None], axis=0)[0])


def _stretched(log_density: LogDensity, axis: Axis, u: Array) -> Array:
    x, log_slope = axis.at(u)
    logs = log_density(x) + log_slope
    return np.where(logs < np.inf, logs, -np.inf)


def _peak(log_density: LogDensity, axis: Axis, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Where the stretched density is highest, and about how wide it is there."""
    steps = (np.arange(_GRID) - _GRID // 2).reshape(-1, *(1,) * len(shape))
    top, cell = np.zeros(shape), np.full(shape, REACH / (_GRID // 2))
    for _ in range(_ZOOMS):
        logs = _stretched(log_density, axis, grid := top + cell * steps)
        best = np.clip(logs.argmax(axis=0), 1, _GRID - 2)
        top, height = _picked(grid, best), _picked(logs, best)
        drop = height - np.minimum(_picked(logs, best - 1), _picked(logs, best + 1))
        # Beside a cliff, such as an edge that was not declared, the grid ends by rounding.
        going = (drop > _RESOLVED) & (cell > 1e-14 * np.abs(top))
        if not going.any():
            break
        cell = np.where(going, cell / (_GRID // 2), cell)
    return top, cell * np.maximum((logs > height - _RESOLVED).sum(axis=0) / 2, 1)


class Panels:
    """For members of this ``shape``. Panels also end at ``corners``, where smoothness may fail.

    Call it, and its methods, with floating-point errors ignored.
    """

    def __init__(
        self,
        log_density: LogDensity,
        axis: Axis,
        shape: tuple[int, ...],
        corners: Sequence[Array | float] = (),
        effort: tuple[int, int] = FINE,
    ) -> None:
        top, width = _peak(log_density, axis, shape)
        if not any(axis.closed):
            centre, log_slope = axis.at(top)
            axis = replace(axis, centre=centre, width=width * np.exp(log_slope))
            top, width = np.zeros(shape), np.ones(shape)
        self.axis, self._log_density, self._order = axis, log_density, effort[1]
        first = _FIRST_PANEL * np.minimum(width, 1)
        steps = np.linspace(-1, 1, effort[0] + 1).reshape(-1, *(1,) * len(shape))
        edges = top + first * np.sinh(steps * np.arcsinh((REACH + np.abs(top)) / first))
        breaks = [axis.of(corner + np.zeros(shape))[None] for corner in corners]
        self.edges = np.sort(np.concatenate([np.clip(edges, -REACH, REACH), *breaks]), axis=0)
        self.nodes, self.log_masses = self._rule(self.edges[:-1], self.edges[1:])
        masses, none = log_sum_exp(self.log_masses), np.full((1, *shape), -np.inf)
        self._below = np.logaddexp.accumulate(np.concatenate([none, masses]), axis=0)
        self._above = np.logaddexp.accumulate(np.concatenate([none, masses[::-1]]), axis=0)[::-1]
        #: The logarithm of all the mass that was found.
        self.log_total: Array = self._below[-1]

    def _rule(self, start: Array, end: Array) -> tuple[Array, Array]:
        """Nodes between the two, and the logarithm of the mass at each, along a new first axis."""
        shares, weights = (r.reshape(-1, *(1,) * start.ndim) for r in _legendre(self._order))
        u = start + (end - start) * shares
        return u, _stretched(self._log_density, self.axis, u) + np.log((end - start) * weights)

    def log_tails(self, x: Array, log_total: Array | float = 0.0) -> tuple[Array, Array, Array]:
        """The mass on each side of points that have as many axes as the members.

        The third result marks where the density falls too fast, or too far, for the panels.
        The greater tail is what the smaller leaves of the total, which for a density is 1.
        """
        u = self.axis.of(x) + np.zeros(self.log_total.shape)
        first, last = np.zeros(u.shape, dtype=int), np.full(u.shape, len(self.edges) - 1)
        for _ in range(len(self.edges).bit_length()):
            left = u < _picked(self.edges, middle := (first + last) // 2)
            first, last = np.where(left, first, middle), np.where(left, middle, last)
        below, above = _picked(self._below, first), _picked(self._above, last)
        lower = below < above
        start, end = _picked(self.edges, first), _picked(self.edges, last)
        part = self._rule(np.where(lower, start, u), np.where(lower, u, end))[1]
        outer = np.logaddexp(np.minimum(below, above), log_sum_exp(part))
        steep = (np.abs(part[0] - part[-1]) > _STEEP) | (np.abs(u) > 0.9 * REACH)
        inner = log_total + np.log1p(-np.exp(np.minimum(outer - log_total, 0)))
        return np.where(lower, outer, inner), np.where(lower, inner, outer), steep

    def rough_quantile(self, level: float) -> Array:
        """By interpolation between the panels' ends."""
        shares = np.exp(self._below - self.log_total)
        last = np.maximum((shares >= level).argmax(axis=0), 1)
        (low, high), (start, end) = (
            (_picked(table, last - 1), _picked(table, last)) for table in (shares, self.edges)
        )
        return self.axis.at(start + (end - start) * (level - low) / (high - low))[0]


@cache
def _legendre(order: int) -> tuple[Array, Array]:
    """The nodes and the weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2
