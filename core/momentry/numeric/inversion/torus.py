"""Masses of counts in several columns, by Cauchy's integral of the generating function.

The trapezoid rule on a torus is a discrete Fourier transform. It gives the masses of the
distribution tilted by e^(t·x), to the rounding error of the largest, and summed over a period in
each column. So each tilt serves the rows near its own mean, and further ones are taken until every
row is served. Where counts are large only low frequencies matter, so the nodes stay few.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement, permutations, product
from typing import Any, NamedTuple

import numpy as np
import sympy

from momentry.numeric.inversion.functions import expm1
from momentry.numeric.inversion.tape import Tape
from momentry.numeric.jets import Jet, value_of, variables
from momentry.numeric.ndarrays import Array

#: Half a period is at first so many deviations and so many counts. It grows by the factor.
_DEVIATIONS, _SPARE, _GROWTH = 8.6, 5, 1.6
#: A mass at the end of a period, or a term at the last frequency, must be under this share.
_NEGLIGIBLE = 1e-13
#: A mass is taken if it is so many times its error; by the second, where no tilt would do better.
_CLEAR, _LEAST_CLEAR = 1e8, 1e4
#: The most nodes of one integral, and the most numbers in a partial sum.
_MOST_NODES, _MOST_VALUES = 1 << 19, 1 << 20
#: Frequencies that are left out are looked at in steps of at least 2π over this.
_PROBES = 2520
#: A row has no mass if the tilt towards it passes this. The most steps, and the longest.
_FURTHEST_TILT, _NEWTON_STEPS, _LONGEST_STEP = 200.0, 150, 8.0


class _Tilted(NamedTuple):
    """The tilt, and the value, gradient and Hessian of the cumulant generating function there."""

    t: Array
    value: float
    mean: Array
    covariance: Array


class _Grid(NamedTuple):
    """In each column of y = basis·(x − centre): the period, and the highest frequency."""

    basis: Array
    centre: Array
    periods: Array
    highest: Array

    @property
    def frequencies(self) -> list[Array]:
        """The negative ones of the last column are left out, as their terms are conjugates."""
        lowest = [*-self.highest[:-1], 0]
        spans = zip(lowest, self.highest, self.periods, strict=True)
        return [2 * np.pi / period * np.arange(low, high + 1) for low, high, period in spans]

    @property
    def is_cut(self) -> Array:
        return np.asarray(2 * self.highest + 1 < self.periods)

    def masses(self, terms: Array, y: Array) -> Array:
        """Of shape (points, parts), from terms of shape (parts, *frequencies)."""
        *firsts, last = self.frequencies
        found, size = [], max(1, _MOST_VALUES * len(last) // terms.size)
        for block in (y[start : start + size] for start in range(0, len(y), size)):
            values, places = np.unique(block[:, -1], return_inverse=True)
            waves = np.exp(-1j * np.outer(values, last)) * np.where(last > 0, 2, 1)
            sums = (waves @ terms.reshape(-1, len(last)).T)[places]
            for column, own in reversed(list(enumerate(firsts))):
                waves = np.exp(-1j * np.outer(block[:, column], own))
                sums = sums.reshape(len(block), -1, len(own)) @ waves[..., None]
            found.append(sums.real.reshape(len(block), -1))
        return np.asarray(np.vstack(found) / self.periods.prod())


def _reduced_basis(covariance: Array) -> Array:
    """Whole combinations of the columns that are one to one, and nearly uncorrelated (Gauss)."""
    basis, padded = np.eye(len(covariance)), covariance + np.eye(len(covariance))
    for _ in range(_NEWTON_STEPS):
        before = basis.copy()
        for i, j in permutations(range(len(basis)), 2):
            pull = padded @ basis[j]
            basis[i] -= np.rint(0.99 * (basis[i] @ pull) / (basis[j] @ pull)) * basis[j]
        if (basis == before).all():
            break
    return basis


def waves_of(cgf: sympy.Expr, t: Sequence[sympy.Symbol]) -> set[sympy.Expr]:
    """Its exponentials of whole combinations of t."""
    return {
        wave
        for wave in cgf.atoms(sympy.exp, sympy.cosh, sympy.sinh)
        if all(wave.args[0].diff(own).is_Integer for own in t) and wave.has(*t)
    }


class Torus:
    """For a cumulant generating function that holds t only in its `waves_of`."""

    def __init__(
        self, cgf: sympy.Expr, parameters: Sequence[sympy.Symbol], t: Sequence[sympy.Symbol]
    ) -> None:
        inputs, self._dim = [*parameters, *t], len(t)
        slopes = [cgf.diff(own) for own in t]
        self._local = Tape(inputs, [cgf, *slopes, *(s.diff(own) for s in slopes for own in t)])
        # A large count multiplies e^t − 1, which must then keep its digits.
        powers = (wave for wave in waves_of(cgf, t) if wave.func is sympy.exp)
        self._cgf = Tape(inputs, [cgf.xreplace({wave: 1 + expm1(wave.args[0]) for wave in powers})])

    def tilted(self, theta: Array, t: Array) -> _Tilted:
        found, dim = np.array(self._local(*theta, *t), dtype=float), self._dim
        return _Tilted(t, found[0], found[1 : 1 + dim], found[1 + dim :].reshape(dim, dim))

    def _towards(self, theta: Array, here: _Tilted, target: Array) -> _Tilted:
        """The tilt whose mean is the target, by Newton's method; or one that has run away."""
        for _ in range(_NEWTON_STEPS):
            gap, ridge = target - here.mean, 1e-12 * (here.covariance.trace() + 1)
            step = np.linalg.solve(here.covariance + ridge * np.eye(self._dim), gap)
            if step @ gap < 1e-3 or np.abs(here.t).max() > _FURTHEST_TILT:
                break
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            while not _is_lower(there := self.tilted(theta, here.t + step), here, target):
                if np.abs(step := step / 2).max() < 1e-12:
                    return here
            here = there
        return here

    def _exponent(
        self, theta: Sequence[Any], here: _Tilted, grid: _Grid, at: Sequence[Array]
    ) -> Any:
        """The log of the tilted characteristic function about the centre, at these frequencies."""
        angles = [sum(b * own for b, own in zip(row, at, strict=True) if b) for row in grid.basis.T]
        (cgf,) = self._cgf(*theta, *(t + 1j * a for t, a in zip(here.t, angles, strict=True)))
        shifts = grid.basis @ grid.centre
        return cgf - (here.value + 1j * sum(c * own for c, own in zip(shifts, at, strict=True)))

    def _revives(self, theta: Array, here: _Tilted, grid: _Grid) -> bool:
        """Whether high frequencies matter, as where a count is nearly always even."""
        points = [np.pi * np.array(list(product((0, 1), repeat=self._dim)))]
        for axis, period in zip(np.eye(self._dim), np.minimum(grid.periods, _PROBES), strict=True):
            points.append(np.outer(np.arange(period // 2 + 1) * (2 * np.pi / period), axis))
        at = np.vstack(points)
        at = at[((at > 2 * np.pi * grid.highest / grid.periods) & grid.is_cut).any(axis=1)]
        logs = self._exponent(list(theta), here, grid, list(at.T[..., None]))
        return bool((logs.real > np.log(_NEGLIGIBLE)).any())

    def _integrand(
        self, theta: Array, here: _Tilted, differentiate: bool
    ) -> tuple[_Grid, Any, Array, float] | None:
        """A grid that will do; the exponent on it and its exponential; and the error of a mass."""
        basis = _reduced_basis(here.covariance)
        covariance = basis @ here.covariance @ basis.T + 1e-3 * np.eye(self._dim)
        halves = np.ceil(_DEVIATIONS * np.sqrt(covariance.diagonal()) + _SPARE)
        reach = _DEVIATIONS * np.sqrt(np.linalg.inv(covariance).diagonal()) / np.pi
        noise = _NEGLIGIBLE + 1e-15 * (abs(here.value) + np.abs(here.mean).sum() ** 0.5)
        lines = covariance / covariance.diagonal()[:, None]
        inputs = variables(list(theta)) if differentiate else list(theta)
        while True:
            highest = np.minimum(np.ceil(reach * halves), halves)
            grid = _Grid(basis, np.rint(here.mean), 2 * halves + 1, highest)
            if not (2 * highest + 1).prod() < 2 * _MOST_NODES:
                return None
            if grid.is_cut.any() and self._revives(theta, here, grid):
                reach = np.ones(self._dim)
                continue
            exponent = self._exponent(inputs, here, grid, np.ix_(*grid.frequencies))
            terms = np.exp(value_of(exponent))
            if not np.isfinite(top := 2 * np.abs(terms).sum() / grid.periods.prod()):
                return None
            ends = np.outer(halves, [1, -1]).repeat(2, axis=1) - [0, 1, 0, -1]
            far = grid.masses(
                terms[None], np.rint(ends[..., None] * lines[:, None]).reshape(-1, self._dim)
            )
            errors = np.abs(far).reshape(self._dim, -1).max(axis=1)
            lasts = np.array([np.abs(terms.take(-1, axis)).max() for axis in range(self._dim)])
            if (short := grid.is_cut & (lasts > _NEGLIGIBLE)).any():
                reach = reach * _GROWTH**short
            elif (narrow := errors > noise * top).any():
                halves = np.ceil(halves * _GROWTH**narrow)
            else:
                return grid, exponent, terms, max(errors.max(), 1e-16 * top)

    @np.errstate(all="ignore")
    def log_masses(self, theta: Array, x: Array, differentiate: bool = False) -> Array:
        """For one member and each row: the log mass, and then any gradient and flattened Hessian.

        It is nan where the integral does not settle.
        """
        size = len(theta)
        found = np.full((len(x), 1 + differentiate * size * (1 + size)), np.nan)
        plain = here = self.tilted(theta, np.zeros(self._dim))
        is_whole = (x == np.rint(x)).all(axis=1) & np.isfinite(x).all(axis=1)
        found[~is_whole, 0], pending, aim = -np.inf, np.flatnonzero(is_whole), -1
        if not (np.isfinite(plain.covariance).all() and (plain.covariance.diagonal() >= 0).all()):
            return found
        while len(pending):
            if np.abs(here.t).max() > _FURTHEST_TILT:
                found[pending[(x[pending] - x[aim]) @ here.t >= 0], 0] = -np.inf
            elif integrand := self._integrand(theta, here, differentiate):
                self._serve(found, x, pending, aim, here, *integrand)
            elif aim < 0:
                break
            if len(pending := pending[np.isnan(found[pending, 0]) & (pending != aim)]):
                gaps = plain.mean - x[pending]
                middle = np.abs(gaps).sum(axis=1).argsort()[len(pending) // 2]
                # A row at an end of the support is the mean of no tilt, but a point beside it is.
                aim, gap = pending[middle], gaps[middle]
                target = x[aim] + gap / (2 * self._dim * max(1, np.abs(gap).max()))
                here = self._towards(theta, plain, target)
        return found

    def _serve(
        self,
        found: Array,
        x: Array,
        pending: Array,
        aim: int,
        here: _Tilted,
        grid: _Grid,
        exponent: Any,
        terms: Array,
        error: float,
    ) -> None:
        """Fill in the rows whose masses under this tilt are clear of their error."""
        y = (x[pending] - grid.centre) @ grid.basis.T
        if not (near := (np.abs(y) < grid.periods / 2).all(axis=1)).any():
            return
        factors, offsets = _factors(exponent, grid) if isinstance(exponent, Jet) else (1, None)
        sums, rows = grid.masses(terms[None] * factors, y[near]), pending[near]
        clear = sums[:, 0] > error * np.where(rows == aim, _LEAST_CLEAR, _CLEAR)
        sums, rows = sums[clear], rows[clear]
        found[rows, 0] = np.log(sums[:, 0]) + here.value - x[rows] @ here.t
        if offsets is not None:
            size, (i, j) = len(offsets), np.triu_indices(len(offsets))
            slopes, seconds = np.split(sums[:, 1:] / sums[:, :1], [size], axis=1)
            bends = np.empty((len(rows), size, size))
            bends[:, i, j] = bends[:, j, i] = seconds - slopes[:, i] * slopes[:, j]
            found[rows, 1:] = np.hstack([slopes + offsets, bends.reshape(len(rows), size * size)])


def _is_lower(there: _Tilted, here: _Tilted, target: Array) -> bool:
    """In K(t) − t·target, which is convex where the generating function converges."""
    is_inside = np.isfinite(there.covariance).all() and (there.covariance.diagonal() >= 0).all()
    return bool(is_inside and there.value - (there.t - here.t) @ target < here.value)


def _factors(exponent: Jet, grid: _Grid) -> tuple[Array, Array]:
    """What turns the terms into their derivatives; and the slopes that are taken out of those."""
    size, origin = 1 + max(exponent.first), (*grid.highest[:-1].astype(int), 0)
    slopes = [np.broadcast_to(exponent.first.get(i, 0.0), exponent.shape) for i in range(size)]
    offsets = np.array([slope[origin].real for slope in slopes])
    slopes = [slope - offset for slope, offset in zip(slopes, offsets, strict=True)]
    pairs = combinations_with_replacement(range(size), 2)
    bends = [slopes[i] * slopes[j] + exponent.second.get((i, j), 0.0) for i, j in pairs]
    return np.array([np.ones(exponent.shape), *slopes, *bends]), offsets
