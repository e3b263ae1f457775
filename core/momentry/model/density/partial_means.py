"""The expected shortfall and the limited mean of one univariate member, as areas under its tails.

For any c, E clip(X, a, b) = clip(c, a, b) + ∫ P(X > x) dx − ∫ P(X ≤ x) dx, where the first integral
is over the part of (a, b) above c, and the second over the part below. That holds with atoms too.
Each component takes its own centre for c, so that only small tails are integrated.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from momentry.model.density.integrated import can_integrate
from momentry.model.density.quantiles import extent_of
from momentry.model.density.tails import log_tails_of
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.adaptive_rule import integrals
from momentry.numeric.ndarrays import Array

Curve = Callable[[Array], Array]

#: Panels double in length outwards, in batches that end at these powers of 2, in widths. The square
#: of the last is still a float.
_DOUBLINGS = (6, 20, 64, 448)
#: Far out, the first panel is no shorter than this share of its distance.
_SHORTEST = 1e-3
#: From so many widths out, the area under a tail is taken from the density, if there is one. A
#: tail that was found by subtraction has no digits left where a heavy one still has area.
_FAR = 32.0
#: Panels end where one adds less than this share of the greatest.
_NEGLIGIBLE = 1e-13
#: A tail whose panels shrink by less than this share has no finite area.
_LEAST_DECAY = 1e-9


def _over_cells(heights: Curve, x: Array) -> Array:
    """A nearly smooth curve whose mean over each cell [k, k + 1) is exactly ``heights(k)``."""
    cells = np.floor(x)
    distinct, places = np.unique(cells + np.array([[-1], [0], [1]]), return_inverse=True)
    before, own, after = heights(distinct)[places.reshape(3, -1)]
    s = x - cells - 0.5
    bend = (after - 2 * own + before) / 2
    return np.asarray(own + (after - before) / 2 * s + bend * (s**2 - 1 / 12))


class _Tail:
    """One side of a family that is no mixture, as a function of the distance from its centre.

    Where the atoms are evenly spaced, the centre is one of them, and distances count steps.
    """

    def __init__(self, family: Family, values: Values, side: int, centre: float, width: float):
        self._family, self._values, self._side = family, values, side
        support = family.support[0]
        self._whole = len(support.pieces) == 1 and support.pieces[0].interval.whole
        self._unit = abs(support.pieces[0].scale) if self._whole else 1.0
        self._centre = centre
        self._width = max(width / self._unit, 2.0) if self._whole else width
        self._room = float(self._distances(family.ends(values)[side > 0]))
        self._has_density = can_integrate(family) and "logpdf" in family.given_formulas
        self._breaks = self._distances(np.array([*support.lone_atoms, *family.pack(values)]))

    def _distances(self, x: Array) -> Array:
        return np.asarray(self._side * (x - self._centre) / self._unit)

    def _points(self, distances: Array) -> Array:
        """For a cell between atoms, its lower end."""
        offset = self._whole and self._side < 0
        return np.asarray(self._centre + self._side * self._unit * (distances + offset))

    def _tail(self, distances: Array) -> Array:
        tails = log_tails_of(self._family, self._points(distances), self._values)
        return np.asarray(np.exp(np.broadcast_to(tails[self._side > 0], distances.shape)))

    def _excess(self, start: float, distances: Array) -> Array:
        """Beyond ``start``, this has the same area as the tail."""
        logs = self._family.logpdf(self._points(distances), self._values)
        levers = distances - start + (self._whole and self._side < 0)
        return np.asarray(levers * np.exp(logs))

    def _outwards(self, curve: Curve, start: float, stop: float) -> tuple[Array, float]:
        """Edges of panels to ``stop``, or to where the curve is negligible; and the area left."""
        edges, sizes = np.empty(0), np.empty(0)
        first = max(-1, np.frexp(_SHORTEST * start / self._width)[1]) if start else -1
        for last in _DOUBLINGS:
            new = start + self._width * 2.0 ** np.arange(first + len(edges), max(last, first + 2))
            new = np.ceil(new) if self._whole else new
            edges, new = np.append(edges, new), new[new < stop]
            if len(new):
                sizes = np.append(sizes, curve(new) * (new - start))
            spent = sizes <= _NEGLIGIBLE * np.fmax.accumulate(sizes)
            if spent.any():
                return edges[: spent.argmax() + 1], 0.0
            if edges[-1] >= stop:
                return np.append(edges[edges < stop], stop), 0.0
            if np.isnan(sizes).any():
                return edges[:1], np.nan
        # What is left falls as a power of the distance.
        decay = np.log2(sizes[-2] / sizes[-1])
        return edges, float(sizes[-1] / decay) if decay > _LEAST_DECAY else np.inf

    def _between(self, curve: Curve, marks: Array, edges: Array) -> Array:
        """The area from each rising mark to the next, and from the last to the last edge."""
        breaks = self._breaks[(marks[0] < self._breaks) & (self._breaks < edges[-1])]
        edges = np.unique(np.concatenate([marks, edges, () if self._whole else breaks]))
        edges = edges[edges >= marks[0]]
        groups = np.searchsorted(marks, edges[:-1], side="right") - 1
        if not len(groups):
            return np.zeros(len(marks))
        smooth = partial(_over_cells, curve) if self._whole else curve
        return np.bincount(groups, integrals(smooth, edges, groups, self._whole), len(marks))

    def _marks(self, x: Array) -> tuple[Array, Array, Array]:
        """Distinct distances from 0, the place of each point among them, and the area past it.

        That area is of the part of a cell between atoms in which the point lies.
        """
        distances = np.clip(self._distances(x), 0, max(self._room, 0))
        cells = np.floor(distances + 1e-9) if self._whole else distances
        marks, places = np.unique(np.append(0, cells), return_inverse=True)
        parts = np.nan_to_num(distances - cells)
        return marks, places[1:], parts * self._tail(cells) if parts.any() else parts

    def _last_areas(self, marks: Array) -> Array:
        """From each mark to the next, and from the last to the end of the support."""
        near, last = self._outwards(self._tail, 0.0, marks[-1])[0], marks[-1]
        far = np.ceil(_FAR * self._width) if self._whole else _FAR * self._width
        stop = max(far, last) if self._has_density and self._room == np.inf else self._room
        edges, left = self._outwards(self._tail, last, stop)
        areas = self._between(self._tail, marks, np.append(near, edges))
        if edges[-1] == stop < self._room:
            excess = partial(self._excess, stop)
            edges, left = self._outwards(excess, stop, np.inf)
            left += self._between(excess, np.array([stop]), edges)[0]
        areas[-1] += left
        return areas

    def beyond(self, x: Array) -> Array:
        """The area under the tail outside each point, or outside the centre if that is further."""
        if not self._room > 0:
            return np.zeros(x.shape)
        marks, places, parts = self._marks(x)
        # Where no point is at the centre, the area up to the nearest is not needed.
        first = places.min()
        areas = np.cumsum(self._last_areas(marks[first:])[::-1])[::-1]
        return np.asarray(self._unit * (areas[places - first] - parts))

    def within(self, x: Array) -> Array:
        """The area under the tail from the centre out to each point; 0 on the other side."""
        endless = self._side * x == np.inf
        marks, places, parts = self._marks(np.where(endless, self._centre, x))
        edges, left = self._outwards(self._tail, 0.0, marks[-1])
        # Marks past the last edge are where the tail is negligible.
        near = marks[marks <= edges[-1]]
        areas = np.cumsum(np.append(0, self._between(self._tail, near, edges)))
        places = np.minimum(places, len(near))
        found = self._unit * (areas[places] + np.where(places < len(near), parts, left))
        if endless.any():
            found[endless] = self.beyond(np.array([self._centre]))
        return np.asarray(found)


def _components(family: Family, values: Values) -> Iterator[tuple[float, float, _Tail, _Tail]]:
    """The weight, the centre, and the lower and the upper tail of each that has weight."""
    for component in family.components:
        if (weight := float(component.weight(values))) > 0:
            leaf, own = component.part.family, component.part.values(values)
            _, _, centre, width = extent_of(leaf, own)
            if leaf.support[0].countable:
                centre = float(leaf.support[0].nearest_atoms(np.array([centre]))[0])
            lower, upper = (_Tail(leaf, own, side, centre, width) for side in (-1, 1))
            yield weight, centre, lower, upper


@np.errstate(all="ignore")
def limited_means(family: Family, values: Values, limits: Array) -> Array:
    """E min(X, limit), for a row of limits."""
    found, known = limits.copy(), limits > -np.inf
    if len(x := limits[known]):
        found[known] = sum(
            weight * (np.minimum(x, centre) + upper.within(x) - lower.beyond(x))
            for weight, centre, lower, upper in _components(family, values)
        )
    return found


@np.errstate(all="ignore")
def tail_means(
    family: Family, values: Values, quantiles: Array, shares: Array, rests: Array, side: int = 1
) -> Array:
    """x + E (X − x)⁺/share, for a row of quantiles x; or its mirror image, on the ``side`` −1.

    The tails hold these ``shares``. The ``rests`` are 1 less those, with all their digits.
    """
    found, known = quantiles.copy(), (shares > 0) & (side * quantiles < np.inf)
    if not known.any():
        return found
    rest, x = rests[known], quantiles[known]
    # Far on the other side, x itself may be infinite, or so large that it would swamp the mean.
    origin = np.where(rest < 0.5, 0, x)
    total = np.where(rest > 0, -rest * (x - origin), 0)
    for weight, centre, *tails in _components(family, values):
        other, own = tails[::side]
        start = side * np.maximum(side * x, side * centre)
        total += weight * (start - origin + side * (own.beyond(x) - other.within(x)))
    found[known] = origin + total / shares[known]
    return found
