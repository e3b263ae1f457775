"""Quantiles and draws of one univariate member: by its family's formula, or from its log tails."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from momentry.errors import FamilyError
from momentry.model.density.tails import log_tails_of
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array

#: A bracket grows by this factor at first, and by its square at each further step.
_GROWTH, _LARGEST = 2.0, np.finfo(float).max
#: A step of a search cuts its brackets evenly at about so many points in all, within these limits
#: for each.
_POINTS, _LEAST_CUTS, _MOST_CUTS = 512, 1, 31
#: At an atom, a level counts as reached if only this much rounding keeps it short.
_FUZZ = 1e-13
#: A quantile's log tail may miss its level by this much, as that of a derived density can.
_MISSED = 1e-3
#: Over this share of a member's width, a tail near ½ does not change in floating point.
_FLAT = 1e-15
#: Draws are read from a table of quantiles at these Gaussian scores, if there are more than a few.
_SCORES, _FEW_DRAWS = np.linspace(-6, 6, 1537), 1000
#: A cell of that table is interpolated if its fourth differences are below this share of it.
_SMOOTH = 1e-4
#: Quantiles on fixed atoms are read from a list of their tails, if it has no more than so many.
_MOST_ATOMS = 1 << 20
#: That list reaches so many widths from the centre, and then as many atoms further.
_LISTED_WIDTHS = 16
#: A search costs about as much as listing so many atoms, and so many more for each of its levels.
_ATOMS_PER_SEARCH, _ATOMS_PER_LEVEL = 1024, 30


def _rank(x: Array) -> Array:
    """Whole numbers in the order of the floats, with neighbours one apart."""
    bits = np.abs(x).view(np.int64)
    return np.where(x < 0, -bits, bits)


def _float(rank: Array) -> Array:
    return np.asarray(np.copysign(np.abs(rank).view(np.float64), rank))


def _cuts(ends: Array, gaps: Array) -> Array:
    """Rising ranks inside each bracket: evenly spaced, and ever closer about the secant's root."""
    (low, high), (left, right) = ends, _float(ends)
    count = int(np.clip(_POINTS // len(low), _LEAST_CUTS, _MOST_CUTS))
    # The distance between two ranks may itself be too large for 64 bits.
    step = np.maximum(high // (count + 1) - low // (count + 1), 1)
    even = low + step * np.arange(1, count + 1)[:, None]
    root = left + (right - left) * (gaps[0] / (gaps[0] - gaps[1]))
    shares = 0.5 ** np.linspace(5, 45, 1 + count // 3)[:, None]
    near = root + (right - left) * np.vstack([shares, -shares])
    # Ranks crowd about 0, so without a secant the values themselves are cut evenly.
    steps = np.linspace(0, 1, len(near) + 2)[1:-1, None]
    near = np.where(np.isnan(root), left + (right - left) * steps, near)
    near = np.where(np.isfinite(near), _rank(near), low)
    return np.sort(np.vstack([even, near]).clip(low + 1, high - 1), axis=0)


class Extent(NamedTuple):
    """The ends of a member's support, a point among its mass, and about how widely that lies."""

    low: float
    high: float
    centre: float
    width: float


def extent_of(family: Family, values: Values) -> Extent:
    low, high = (float(end) for end in family.ends(values))
    centre, variance = (float(x[0]) for x in family.spread(values))
    centre = float(np.clip(np.nan_to_num(centre), low, high))
    return Extent(low, high, centre, variance**0.5 if 0 < variance < np.inf else abs(centre) or 1.0)


class _AtomList:
    """The tails of one member at each of its atoms between two points."""

    def __init__(self, family: Family, values: Values, low: float, high: float) -> None:
        atoms = family.support[0].atoms(low, high)
        edges = np.append(np.nextafter(atoms[:1], -np.inf), atoms)
        below, above = log_tails_of(family, edges, values) if len(atoms) else (atoms, atoms)
        # The log-odds of the highest level that counts as reached at each edge.
        odds = below - above + _FUZZ * (1 - np.minimum(below, above).clip(min=-_LARGEST))
        self._odds = odds[:0] if np.isnan(odds).any() else np.maximum.accumulate(odds)
        self._atoms = np.concatenate([[np.nan], atoms, [np.nan]])

    def __call__(self, below: Array, above: Array) -> Array:
        """As for `Quantiles.searched`; nan where the quantile is not in the list."""
        return np.asarray(self._atoms[np.searchsorted(self._odds, below - above)])


class Quantiles:
    """The least x with P(X ≤ x) at or above a level.

    Without a formula it is found to the last bit by cutting brackets. Atoms are listed instead,
    once that would cost no more than the searches so far.
    """

    def __init__(self, family: Family, values: Values) -> None:
        self._family, self._values, self._support = family, values, family.support[0]
        self._list: _AtomList | None = None
        self._spent = 0

    @cached_property
    def _extent(self) -> Extent:
        return extent_of(self._family, self._values)

    @np.errstate(all="ignore")
    def __call__(self, q: Array, upper: bool) -> Array:
        """At a row of probabilities: those of the ``upper`` tail, if that is true."""
        stated = self._family.quantile(q, self._values, upper)
        if stated is None:
            return self.searched(*[np.log(q), np.log1p(-q)][:: -1 if upper else 1])
        if not (rest := np.isnan(stated) | ~((q > 0) & (q < 1))).any():
            return stated
        found, q = np.array(stated), q[rest]
        found[rest] = self.searched(*[np.log(q), np.log1p(-q)][:: -1 if upper else 1])
        return found

    def _gap(self, x: Array, below: Array, above: Array) -> Array:
        """Not negative where x has reached the level. It is judged in the smaller tail."""
        own = log_tails_of(self._family, x.ravel(), self._values)
        lower, upper = (np.broadcast_to(tail, x.size).reshape(x.shape) for tail in own)
        fuzz = _FUZZ * self._support.has_atoms * (1 - np.minimum(below, above))
        return np.asarray(np.where(below < above, lower - below, above - upper) + fuzz)

    def _end(self, side: int, below: Array, above: Array) -> Array:
        """Points on one side of the quantiles, sought outwards from the centre."""
        limit = np.nextafter(self._extent.low, -np.inf) if side < 0 else self._extent.high
        limit, step, growth = np.clip(limit, -_LARGEST, _LARGEST), self._extent.width, _GROWTH
        ends, pending = np.full(len(below), limit), np.arange(len(below))
        while len(pending) and side * (limit - (x := self._extent.centre + side * step)) > 0:
            gap = self._gap(np.array([x]), below[pending], above[pending])
            passed = gap < 0 if side < 0 else gap >= 0
            ends[pending[passed]], pending = x, pending[~passed]
            step, growth = step * growth, min(growth**2, 1e30)
        return ends

    @np.errstate(all="ignore")
    def searched(self, below: Array, above: Array) -> Array:
        """At the levels whose logarithms, and those of their complements, are given in a row."""
        found = np.where(below < above, self._extent.low, self._extent.high)
        found[np.isnan(below + above)] = np.nan
        rest = np.isfinite(below + above)
        if listed := self._affordable_list(len(below)):
            found = np.where(rest, listed(below, above), found)
            rest &= np.isnan(found)
        if rest.any():
            found[rest] = self._solved(below[rest], above[rest])
        return np.asarray(found)

    def _affordable_list(self, levels: int) -> _AtomList | None:
        if self._list or not self._support.countable:
            return self._list
        self._spent += _ATOMS_PER_SEARCH + _ATOMS_PER_LEVEL * levels
        low, high, centre, width = self._extent
        step = min(abs(piece.scale) for piece in self._support.pieces)
        reach = _LISTED_WIDTHS * (width + step)
        low, high = max(low, centre - reach), min(high, centre + reach)
        if (high - low) / step <= min(self._spent, _MOST_ATOMS):
            self._list = _AtomList(self._family, self._values, low, high)
        return self._list

    def _are_open(self, ends: Array) -> Array:
        """Marks the brackets that hold more than one float, or more than one whole atom."""
        wide = ends[1] > ends[0] + 1
        if self._support.is_whole:
            wide &= np.diff(np.floor(_float(ends)), axis=0)[0] > 1
        return np.asarray(wide)

    def _solved(self, below: Array, above: Array) -> Array:
        low, high = (_rank(self._end(side, below, above)) for side in (-1, 1))
        # Many levels may share a lone atom, which is then found without a search.
        for atom in self._support.lone_atoms if self._support.has_density else ():
            for rank in _rank(np.array([atom])) + np.array([-1, 0]):
                gap = self._gap(_float(np.array([rank])), below, above)
                low = np.where(gap < 0, np.maximum(low, rank), low)
                high = np.where(gap >= 0, np.minimum(high, rank), high)
        ends, gaps = np.array([low, high]), np.full((2, len(low)), np.nan)
        while len(rest := np.flatnonzero(self._are_open(ends))):
            inner = _cuts(ends[:, rest], gaps[:, rest])
            found = self._gap(x := _float(inner), below[rest], above[rest])
            # A tail that is not known is taken to be far out, unless the search ends beside it.
            passed = np.where(np.isnan(found), x > self._extent.centre, found >= 0)
            first = np.where(passed.any(axis=0), passed.argmax(axis=0), len(inner))
            chosen = np.array([first, first + 1]), np.arange(len(rest))
            for kept, own in ((ends, inner), (gaps, found)):
                kept[:, rest] = np.vstack([kept[:1, rest], own, kept[1:, rest]])[chosen]
        low, high = ends
        if self._support.is_whole:
            high = _rank(np.floor(_float(high)))
        short, past = self._gap(_float(np.array([low, high])), below, above)
        x = _float(high)
        # A guess at an unknown tail may have led the search away, so the bracket is checked.
        known = (short < _MISSED) & (past > -_MISSED)
        known |= ~np.isnan(short + past) & (np.abs(_float(np.array([low, high]))) >= _LARGEST).any(
            0
        )
        if self._support.countable:
            # Far out, the tails may come from an integral, which is smooth between the atoms.
            x = self._support.nearest_atoms(x)
        if self._support.everything and not self._support.has_atoms:
            # Beside a median of 0, countless floats have the same tails.
            x[np.abs(x) < _FLAT * self._extent.width] = 0
        return np.where(known, np.where(np.abs(x) < _LARGEST, x, np.inf * x), np.nan)

    def _at_scores(self, scores: Array) -> Array:
        return self.searched(log_ndtr(scores), log_ndtr(-scores))

    def draws(self, rng: np.random.Generator, n: int) -> Array:
        """By inversion. Most are read from a table, with an error below 10⁻⁸ in their level."""
        scores, draws = rng.standard_normal(n), np.full(n, np.nan)
        if n > _FEW_DRAWS:
            with np.errstate(all="ignore"):
                draws = self._listed(scores) if self._support.countable else self._read(scores)
        rest = np.isnan(draws)
        draws[rest] = self._at_scores(scores[rest])
        if np.isnan(draws).any():
            raise FamilyError(f"{self._family} cannot be sampled here, as its tails are not known")
        return draws

    def _listed(self, scores: Array) -> Array:
        low, high = self._at_scores(np.array([scores.min(), scores.max()]))
        reach = _MOST_ATOMS / 2
        low, high = (
            np.fmax(low, self._extent.centre - reach),
            np.fmin(high, self._extent.centre + reach),
        )
        listed = _AtomList(self._family, self._values, low, high)
        return listed(log_ndtr(scores), log_ndtr(-scores))

    def _read(self, scores: Array) -> Array:
        """By cubic interpolation; nan in a cell with a gap, a corner or the edge of an atom."""
        table = self._at_scores(_SCORES)
        positions = (scores - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        cells = np.clip(positions.astype(int), 2, len(table) - 4)
        bumps = np.abs(np.diff(table, 4))
        smooth = np.maximum(bumps[:-1], bumps[1:]) <= _SMOOTH * np.diff(table)[2:-2]
        s, (a, b, c, d) = positions - cells, (table[cells + j] for j in (-1, 0, 1, 2))
        bends = (2 - s) * (a - 2 * b + c) + (1 + s) * (b - 2 * c + d)
        draws = b + s * (c - b) - s * (1 - s) * bends / 6
        return np.where(smooth[cells - 2] & (s >= 0) & (s <= 1), draws, np.nan)


def quantile_draws(family: Family, rng: np.random.Generator, n: int, values: Values) -> Array:
    """Draws from one member of a univariate family, by inverting its distribution function.

    Parameters
    ----------
    family
        A family.
    rng
        The source of randomness.
    n
        The number of draws.
    values
        Its parameters by name.

    Returns
    -------
    numpy.ndarray
        Integers, if the support is whole and they can be held as such.
    """
    draws = Quantiles(family, values).draws(rng, n)
    whole = family.support[0].is_whole and (np.abs(draws) < 2.0**63).all()
    return draws.astype(np.int64) if whole else draws
