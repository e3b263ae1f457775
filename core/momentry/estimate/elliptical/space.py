"""The search in several columns, for components that their means and covariances determine."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from momentry.estimate import policy
from momentry.estimate.general.widths import Standing, is_small
from momentry.estimate.search import em, partition_starts
from momentry.estimate.search.directions import telling
from momentry.estimate.search.em import posterior
from momentry.estimate.search.moves import Fitted, rearrangements
from momentry.estimate.search.race import (
    Climber,
    Field,
    lanes_for,
    rounds_for,
    searched,
)
from momentry.model.projections import Classes, Projections
from momentry.model.steps import FLOOR, RIDGE, TwoMomentSteps
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table

#: A class is flat if a variance given the other columns is within this factor of what rounding or
#: the ridge would leave; for rough steps, rounding leaves this share of the squared mean.
FLAT, ROUGH_ROUNDING = 10, 1e-14
#: Lanes in a race rest at this change or gain, and take at most so many steps.
_CHANGE, _GAIN, _MOST_STEPS = 1e-4, 2e-3, 120
#: So many directions of the cumulants each give a start.
_LINES = 3
#: With fewer rows than this for each column of a covariance, starts take so many loose steps.
_LOOSE_ROWS, _LOOSE_STEPS = 15, 3
#: Even starts have edges of a sharpness in this range, and so many steps make their sizes equal.
_SHARPNESS, _BALANCING_STEPS = (2.0, 8.0), 10


def thinned(table: Table, size: int) -> Table:
    """A random choice of rows, for sorted data must not be thinned by a stride."""
    if len(table) <= size:
        return table
    return table.taking(np.sort(np.random.default_rng(0).choice(len(table), size, replace=False)))


def given_rest(spreads: Array) -> Array:
    """For lanes of spreads, each column's variance given the others."""
    if spreads.ndim == 3:
        return spreads
    # Cholesky's pivots would miss a flat direction that lies nearly along an early column.
    inverses = np.linalg.inv(np.linalg.cholesky(spreads))
    return np.asarray(1 / (inverses * inverses).sum(axis=2))


@dataclass(frozen=True, eq=False)
class Model:
    """Mixtures of k components of one kind, with or without a ``shared`` covariance."""

    kind: Projections
    k: int
    shared: bool

    def steps(self, dim: int, rough: bool = False) -> TwoMomentSteps:
        return self.kind.steps(self.k, dim, self.shared, rough)

    def state(self, mixture: Classes, floor: float = 0.0) -> Array:
        """As one lane, with its covariances tied if shared and no eigenvalue below the floor."""
        steps, covariances = self.steps(mixture.means.shape[1]), mixture.covariances
        if floor:
            values, vectors = np.linalg.eigh((covariances + covariances.mT) / 2)
            covariances = (vectors * np.maximum(values, floor)[:, None]) @ vectors.mT
        return steps.maximised(
            steps.joined(mixture.weights[None], mixture.means[None], covariances[None])
        )

    def mixture(self, state: Array, dim: int) -> Classes:
        return Classes(*self.steps(dim).split(state.reshape(1, -1)))[0]

    def classes(self, state: Array, rows: Array) -> tuple[Array, Array]:
        """Class probabilities (k, rows), and log densities."""
        terms = self.steps(rows.shape[1]).terms(state.reshape(1, -1))
        size = max(512, (1 << 16) // (self.k * rows.shape[1]))
        classes = np.concatenate(
            [terms(rows[i : i + size]) for i in range(0, len(rows), size)], axis=2
        )
        return classes[0], posterior(classes)[0]

    def polished(
        self, data: Table | Source, state: Array, change: float, most: int
    ) -> tuple[Array, float, bool]:
        """One state at its maximum on all the rows, its log-likelihood, and whether it rests."""
        steps = self.steps(data.dim)
        step = partial(em.step_in_blocks, steps, self.k, data)
        found = em.converged(
            step, steps, state.reshape(1, -1), change=change, gain=change / 10, most=most
        )
        return found[0], float(found[1][0]), bool(found[2][0])

    def standing(self, states: Array, dim: int, count: float, rough: bool = False) -> Standing:
        weights, means, covariances = self.steps(dim).split(states)
        covariances = covariances[:, :1] if self.shared else covariances
        noise = RIDGE * dim * covariances.diagonal(0, 2, 3) + FLOOR
        if rough:
            noise = noise + ROUGH_ROUNDING * (1 + np.vecdot(means, means))[..., None]
        counts = weights * count
        empty = counts < policy.EMPTY_ROWS
        few = (counts < 2 * (dim + 1)) & (not self.shared)
        collapsed = ((given_rest(covariances) < FLAT * noise).any(axis=2) | few) & ~empty
        return Standing(collapsed, collapsed, empty, is_small(counts, dim))


class SpaceClimber(Climber):
    """On whitened rows. ``to_columns`` takes them to the data's own standardised columns.

    A ``thorough`` one races many lanes. Another serves many rows, and tries only evident moves.
    """

    def __init__(
        self,
        model: Model,
        rows: Table,
        to_columns: Array,
        rng: np.random.Generator,
        thorough: bool = True,
    ) -> None:
        self.model, self.rows, self.to_columns, self.rng = model, rows, to_columns, rng
        self.count, self.thorough, dim = rows.count, thorough, rows.dim
        self.steps = model.steps(dim, rough=thorough)
        self.step = partial(
            em.step_at_once if thorough else em.step_in_blocks, self.steps, model.k, rows
        )
        self.lanes = lanes_for(model.k, dim, self.work)
        self._probes, self._probed = model.steps(dim, rough=thorough), rows.values[:0]

    @property
    def work(self) -> float:
        dim = self.rows.dim
        return (
            self.model.k
            * (len(self.rows) + 4 * dim)
            * (1 + dim * dim / policy.PRODUCTS_PER_DENSITY)
        )

    def from_partitions(self, points: Table, partitions: Array) -> Array:
        masses = partitions if points.weights is None else partitions * points.weights
        return self.steps.maximised(self.steps.summary(points.values, masses))

    def loosened(self, states: Array) -> Array:
        """With few rows for each column, a row holds itself in its class by its own weight in the
        covariance. So the first steps leave that out."""
        rows, steps = self.rows, self.steps
        if not self.thorough or len(rows) > _LOOSE_ROWS * rows.dim * (
            1 if self.model.shared else self.model.k
        ):
            return states
        posterior(classes := steps.terms(states)(rows.values))
        for _ in range(_LOOSE_STEPS):
            summary = steps.summary(rows.values, classes * rows.frequencies)
            states = steps.maximised(summary)
            classes = steps.left_out(
                states, steps.terms(states)(rows.values), classes, steps.split(summary)[0]
            )
            posterior(classes)
        return self.from_partitions(rows, classes)

    def starts(self) -> Array:
        """From k-means in several metrics, and from runs along telling directions.

        Whitening shrinks exactly the direction that separates far clusters, so it is only one view.
        """
        rows, k = self.rows, self.model.k
        standard = rows.values @ self.to_columns
        peaks = partition_starts.by_peaks(standard)
        lines = (
            telling(rows, _LINES, steps=2 if len(rows) < 100 * rows.dim else 4).vectors
            @ rows.values.T
        )
        lines = np.vstack([lines[: self.lanes // 4], peaks[:, peaks.var(axis=0).argmax()]])
        views = [standard, peaks, rows.values]
        labels = partition_starts.in_space(views, lines, rows.frequencies, k, self.lanes, self.rng)
        batches = np.array_split(labels, 1 + labels.size * k // (1 << 17))
        return self.loosened(
            np.concatenate(
                [
                    self.from_partitions(rows, partition_starts.one_hot(own, k))
                    for own in batches
                    if len(own)
                ]
            )
        )

    def even_starts(self) -> Array:
        """From soft classes of about equal size about random rows, which are far from any spike."""
        rows, shape = self.rows, (self.lanes, self.model.k)
        centres = rows.values[self.rng.integers(len(rows), size=shape)]
        logs = centres @ rows.values.T - np.vecdot(centres, centres)[..., None] / 2
        logs *= self.rng.uniform(*_SHARPNESS, (self.lanes, 1, 1)) / np.sqrt(rows.dim)
        classes = np.exp(logs - logs.max(axis=1, keepdims=True)) + 1e-40
        for _ in range(_BALANCING_STEPS):
            classes /= (classes @ rows.frequencies)[..., None]
            classes /= classes.sum(axis=1, keepdims=True)
        return self.from_partitions(rows, classes)

    def moves(self, state: Array) -> Array:
        wanted = policy.PROPOSAL_ROWS_PER_COLUMN * self.rows.dim
        size = max(policy.PROPOSAL_ROWS, min(wanted, int(policy.PROPOSAL_SHARE * len(self.rows))))
        points = self.rows if self.thorough else thinned(self.rows, size)
        fit = Fitted(points, *self.model.classes(state, points.values), self.to_columns)
        evident = not self.thorough and not self.standing(state[None]).collapsed.any()
        with np.errstate(all="ignore"):
            partitions = rearrangements(
                fit, np.ones(self.model.k, bool), self.lanes, self.rng, evident
            )
        if not len(partitions):
            return state[None][:0]
        return self.loosened(self.from_partitions(points, partitions))

    def advanced(self, states: Array, steps: int) -> tuple[Array, Array]:
        return em.advanced(self.step, states, steps)

    def converged(self, states: Array) -> tuple[Array, Array, Array]:
        gain = _GAIN * max(1, len(self.rows) / policy.ROWS_PER_GAIN)
        return em.converged(
            self.step, self.steps, states, change=_CHANGE, gain=gain, most=_MOST_STEPS
        )

    def standing(self, states: Array) -> Standing:
        return self.model.standing(states, self.rows.dim, self.count, self.thorough)

    def log_densities(self, states: Array, probes: int) -> Array:
        if len(self._probed) != probes:
            self._probed = self.rows.values[np.arange(probes) * len(self.rows) // probes]
        return posterior(self._probes.terms(states)(self._probed))

    def searched(self, given: Array | None = None, brief: bool = False) -> Field:
        """The maxima that its own starts, and any ``given`` ones, lead to.

        A ``brief`` search only supports another, and has few lanes and rounds.
        """
        self.lanes = min(self.lanes, policy.BRIEF_LANES) if brief else self.lanes
        starts = self.starts() if given is None else np.concatenate([given, self.starts()])
        rounds = rounds_for(self.model.k, self.work * self.lanes)
        rounds = min(rounds, max(2, self.model.k // 2)) if brief else rounds
        field = searched(self, starts, policy.FINALISTS, rounds)
        affordable = int(policy.WORK_PER_STEP / (self.work * self.lanes))
        for _ in range(0 if brief else min(policy.RESCUE_FACTOR, affordable)):
            if not field.accidental[:1].any():
                break
            field = field.joined(
                searched(self, self.even_starts(), policy.FINALISTS, rounds), self.count
            )
        return field
