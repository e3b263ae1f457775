"""The likelihood's terms in local coordinates: each component's log weight, then its leaves'."""

from functools import lru_cache

import numpy as np

from momentry.data.samples.sample import Scorer
from momentry.estimate import precision
from momentry.model.coordinates import coordinates_of
from momentry.model.density.density import Density
from momentry.model.domains import Interval, Probabilities, Vectors
from momentry.model.family import Family
from momentry.model.leaves import Leaves, kinds
from momentry.model.numeric_formulas import Derivatives
from momentry.numeric.ndarrays import Array


class LocalLayout:
    """How a family's local coordinates lie, and how they follow from the search's."""

    def __init__(self, family: Family) -> None:
        components, self.kinds = family.components, kinds(family)
        #: For each kind, the local coordinates of each of its members.
        self.places: list[Array] = []
        #: For each local coordinate, the parameter that it is; −1 for a log weight.
        entries: list[int] = []
        self.weight_places = np.zeros(len(components), dtype=int)
        for kind in self.kinds:
            own = [leaves.entries.reshape(len(kind.members), -1) for leaves in kind.leaves]
            table = np.hstack([np.full((len(kind.members), 1), -1), *own])
            self.places.append(len(entries) + np.arange(table.size).reshape(table.shape))
            self.weight_places[kind.members] = self.places[-1][:, 0]
            entries += table.ravel().tolist()
        self.entries = np.array(entries)
        self.selection = np.eye(family.size + 1, family.size)[self.entries]
        self.log_shares = np.log([max(float(c.share), 1e-300) for c in components])
        self.simplexes = []
        self.by_matrix = np.array(
            [not isinstance(d, Interval | Vectors) for d in family.entry_domains]
        )
        #: The coordinates of each vector of probabilities.
        self.labels = [
            family.slices[n] for n, d in family.domains.items() if isinstance(d, Probabilities)
        ]
        for simplex, where in coordinates_of(family).simplexes:
            names = (*simplex.free, simplex.rest)
            uses = np.array([[name in c.weights for name in names] for c in components], float)
            if uses.any():
                self.log_shares = self.log_shares + uses.sum(axis=1) * np.log(float(simplex.total))
                self.simplexes.append((slice(where[0], where[-1] + 1), uses, uses.sum(axis=1)))
            else:
                self.by_matrix[where] = True
        self.diagonal = np.arange(family.size)

    def log_weights(self, z: Array) -> tuple[Array, list[Array]]:
        """Of the components; and the free weights of each simplex, as shares of its total."""
        logs, shares = self.log_shares[None], []
        for where, uses, _ in self.simplexes:
            ratios = np.zeros((len(z), uses.shape[1]))
            ratios[:, :-1] = z[:, where]
            ratios -= np.logaddexp.reduce(ratios, axis=1, keepdims=True)
            shares.append(np.exp(ratios[:, :-1]))
            logs = logs + ratios @ uses.T
        return logs, shares


layout_of = lru_cache(maxsize=128)(LocalLayout)


class Term:
    """One group of leaves on one block of records."""

    def __init__(self, leaves: Leaves, density: Density, scorer: Scorer, name: str) -> None:
        self.leaves, self.density, self.scorer, self.name = leaves, density, scorer, name
        if (places := scorer.places) is not None:
            self._levels = int(places.max()) + 1
            self._places = places + self._levels * np.arange(len(places))[:, None]
            # With one row for each leaf and level, a sum over leaves is one matrix product.
            self._design = np.zeros((len(places) * self._levels, places.shape[1]))
            self._design[self._places, np.arange(places.shape[1])] = 1

    def _by_level(self, found: Array, lanes: int) -> Array:
        shape = (lanes, *self.leaves.entries.shape[:2], self._levels)
        full = found if np.shape(found) == shape else np.broadcast_to(found, shape)
        return full.reshape(*shape[:2], -1)

    def summed(self, logs: Array, lanes: int) -> Array:
        """Over the leaves of each component; it broadcasts against (lanes, members, records)."""
        if self.scorer.places is not None:
            flat = np.fmax(self._by_level(logs, lanes), precision.IMPOSSIBLE).reshape(
                -1, len(self._design)
            )
            return (flat @ self._design).reshape(lanes, -1, self._design.shape[1])
        if getattr(logs, "ndim", 0) == 4 and logs.shape[2] == len(self.leaves.columns):
            return logs[:, :, 0] if logs.shape[2] == 1 else logs.sum(axis=2)
        shape = (lanes, *self.leaves.entries.shape[:2], np.shape(logs)[-1] if np.ndim(logs) else 1)
        return np.asarray(np.broadcast_to(logs, shape).sum(axis=2))

    def logs(self, theta: Array) -> Array:
        values = self.density.values(theta[:, self.leaves.entries])
        return self.summed(self.scorer.logs(values), len(theta))

    def derivatives(self, theta: Array, stretch: float) -> Derivatives:
        own, density = theta[:, self.leaves.entries], self.density
        closed = self.scorer.derivatives(density.values(own))
        return closed or density.derivatives(self.name, self.scorer.logs, own, stretch)

    def by_record(self, slope: Array, lanes: int) -> Array:
        if self.scorer.places is None:
            return slope
        return self._by_level(slope, lanes).take(self._places, axis=2)

    def weights(self, masses: Array) -> Array:
        """The mass of each leaf on each entry of the last axis of its derivatives."""
        shape = (*masses.shape[:2], len(self.leaves.columns), -1)
        if self.scorer.places is not None:
            return (masses @ self._design.T).reshape(shape)
        return masses[:, :, None].repeat(shape[2], axis=2) if shape[2] > 1 else masses[:, :, None]


def slopes_of(group: list[Term], found: list[Derivatives], masses: Array, width: int) -> Array:
    """For one kind, each record's in local coordinates: (lanes, members, width, records)."""
    lanes, members, records = masses.shape
    slopes, start = np.empty((lanes, members, width, records)), 1
    slopes[:, :, 0] = 1
    for term, own in zip(group, found, strict=True):
        factors, size = term.leaves.entries.shape[1:]
        stop = start + factors * size
        for i, slope in enumerate(own.slopes):
            slopes[:, :, start + i : stop : size] = term.by_record(slope, lanes)
        start = stop
    if not np.isfinite(slopes.sum()):
        # Off the edge of a support there is no derivative, and no mass to weigh it.
        slopes[~np.isfinite(slopes)] = 0
    return slopes


def curvature_of(group: list[Term], found: list[Derivatives], masses: Array, width: int) -> Array:
    """For one kind, the records' Hessians in local coordinates, summed by mass."""
    curvature, start = np.zeros((*masses.shape[:2], width, width)), 1
    for term, own in zip(group, found, strict=True):
        factors, size = term.leaves.entries.shape[1:]
        stop = start + factors * size
        bends = own.curvature(term.weights(masses))
        if factors == 1:
            curvature[:, :, start:stop, start:stop] = bends[:, :, 0]
        else:
            places = np.arange(start, stop).reshape(factors, size)
            curvature[:, :, places[:, :, None], places[:, None]] = bends
        start = stop
    return curvature
