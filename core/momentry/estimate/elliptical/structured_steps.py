"""A mixture in several columns, and the EM steps that keep it to its structure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from momentry.estimate.elliptical.matrix_steps import MatrixSteps
from momentry.estimate.search.em import Expectation, Steps, Terms
from momentry.model.structures import Groups, Structure, as_matrices
from momentry.numeric.ndarrays import Array


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights (..., k), means (..., k, d), and spreads (..., k, d, d) or, aligned, (..., k, d).

    Heavy tails have ``extras`` (..., k, 1): in a state the heaviness, and else the parameter.
    """

    structure: Structure
    weights: Array
    means: Array
    spreads: Array
    extras: Array | None = None

    @staticmethod
    def of_table(structure: Structure, table: Array, dim: int) -> "Mixture":
        """The inverse of `table`."""
        end = 1 + dim + (dim if structure.aligned else dim * dim)
        spreads, extras = table[..., 1 + dim : end], table[..., end:]
        if not structure.aligned:
            spreads = spreads.reshape(*table.shape[:-1], dim, dim)
        means = table[..., 1 : 1 + dim]
        return Mixture(structure, table[..., 0], means, spreads, extras if extras.size else None)

    def __getitem__(self, which: Array | slice | int) -> "Mixture":
        """Along the first axis: some lanes, or else some components."""
        parts = self.weights[which], self.means[which], self.spreads[which]
        return Mixture(self.structure, *parts, None if self.extras is None else self.extras[which])

    @property
    def k(self) -> int:
        return int(self.weights.shape[-1])

    @property
    def table(self) -> Array:
        """A row for each component: its weight, its mean, its spread and any extras."""
        spreads = self.spreads.reshape(*self.weights.shape, -1)
        extras = [] if self.extras is None else [self.extras]
        return np.concatenate([self.weights[..., None], self.means, spreads, *extras], axis=-1)

    def with_extras(self, change: Callable[[Array], Array]) -> "Mixture":
        """With this function of its extras, if it has any."""
        return self if self.extras is None else replace(self, extras=change(self.extras))

    def lane(self, position: int = 0) -> Array:
        """As a state of `StructuredSteps` that have its structure at this position."""
        return np.append(self.table, position)

    def within(self, structure: Structure) -> "Mixture":
        """The same, as one of a structure that holds its own."""
        spreads = self.spreads if structure.aligned else as_matrices(self.spreads)
        return replace(self, structure=structure, spreads=spreads)

    def mapped(self, matrix: Array | None) -> "Mixture":
        """Of the rows x·matrix."""
        if matrix is None:
            return self
        spreads = matrix.T @ self.spreads @ matrix
        return replace(self, means=self.means @ matrix, spreads=(spreads + spreads.mT) / 2)

    def scaled(self, sd: Array, shift: Array | float = 0.0) -> "Mixture":
        """Of the rows x·sd + shift."""
        if self.structure.aligned:
            return replace(self, means=self.means * sd + shift, spreads=self.spreads * sd * sd)
        spreads = (self.spreads + self.spreads.mT) / 2 * np.outer(sd, sd)
        return replace(self, means=self.means * sd + shift, spreads=spreads)


class StructuredSteps(Steps):
    """EM for lanes of one structure or several, which share the E-step of ``free``.

    A state is one of ``free``, and then the position of its structure. Lanes are in that order.
    """

    def __init__(self, free: MatrixSteps, structures: Sequence[Structure], scales: Array) -> None:
        self.free, self.structures, self.scales = free, structures, scales
        self._linear = all(structure.linear for structure in structures)
        # In one column, only the volumes are left of a structure.
        self._own_volumes = all(own.size(free.k, 1) == free.k for own in structures)

    def split(self, states: Array) -> tuple[Array, Array, Array]:
        """Views of the weights, the means and the spreads."""
        return self.free.split(states[:, :-1])

    def mixture(self, state: Array) -> Mixture:
        table = state[:-1].reshape(self.free.k, -1)
        return Mixture.of_table(self.structures[int(state[-1])], table, self.free.dim)

    def groups(self, states: Array) -> Groups:
        """Of the structures that have lanes."""
        if len(self.structures) == 1:
            return [(self.structures[0], slice(0, len(states)))]
        ends = states[:, -1].searchsorted(np.arange(len(self.structures) + 1) - 0.5).tolist()
        spans = zip(self.structures, ends, ends[1:], strict=False)
        return [(structure, slice(start, stop)) for structure, start, stop in spans if stop > start]

    def terms(self, states: Array) -> Terms:
        return self.free.terms(states[:, :-1])

    def expectation(self, states: Array) -> Expectation:
        return self.free.expectation(states[:, :-1])

    def summary(self, rows: Array, masses: Array) -> Array:
        return self.free.summary(rows, masses)

    def pooled(self, first: Array, second: Array) -> Array:
        return self.free.pooled(first, second)

    def maximised(self, summary: Array, positions: Array | int = 0) -> Array:
        """In the structures at these positions. An M-step with no closed form is taken twice."""
        first = summary if self._linear else self.free.maximised(summary)
        states = np.empty((len(first), first.shape[1] + 1))
        states[:, :-1], states[:, -1] = first, positions
        states = self.improved(summary, states)
        return states if self._linear else self.improved(summary, states)

    def improved(self, summary: Array, states: Array) -> Array:
        found = np.concatenate([self.free.maximised(summary), states[:, -1:]], axis=1)
        weights, _, spreads = self.split(found)
        if self._own_volumes:
            self.free.hasten(summary, spreads)
        earlier = spreads if self._linear else self.split(states)[2]
        self.structures[0].impose(self.groups(states), weights, spreads, earlier, self.scales)
        return found

    def repaired(self, leaps: Array, safe: Array) -> Array:
        found = safe.copy()
        found[:, :-1] = self.free.repaired(leaps[:, :-1], safe[:, :-1])
        if not self._linear:
            weights, _, spreads = self.split(found)
            curved = [group for group in self.groups(found) if not group[0].linear]
            self.structures[0].impose(curved, weights, spreads, None, self.scales)
        return found

    def units(self, states: Array) -> Array:
        return np.concatenate([self.free.units(states[:, :-1]), np.ones((len(states), 1))], axis=1)
