"""The search for latent classes: its starts, its moves and its last climb."""

from functools import cached_property, partial

import numpy as np

from momentry.estimate import effort
from momentry.estimate.search import degeneracy, em
from momentry.estimate.search.em import posterior
from momentry.estimate.search.moves import Fitted, rearrangements
from momentry.estimate.search.partition_starts import BLEND, nearest_centres, one_hot
from momentry.estimate.search.race import Climber, probed_rows
from momentry.estimate.tabulated.class_steps import Tabulated
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Where classes overlap EM is slow, so each climb is so many times its usual length.
_RACE_FACTOR = 3
#: When it climbs once more, each class takes this share of every value.
_SOFT_AGAIN = 1e-3
#: In a random start, the log odds of a row's classes have about this deviation.
_RANDOM_ODDS = 2.0


class ClassClimber(Climber):
    """A state is that of `Tabulated`."""

    def __init__(self, steps: Tabulated) -> None:
        self.steps, self.k, self.count = steps, steps.k, steps.rows.count
        self._rng, self.patience = np.random.default_rng(0), 1
        products = len(steps.rows) * (1 + len(steps.leaves) * 4 / effort.PRODUCTS_PER_DENSITY)
        self.work = self.k * (products + steps.values * (1 + 10 * bool(steps.starts)))
        self.lanes = max(effort.BROAD.finalists, self.affordable(effort.FEW_LANES * self.k))

    def _smoothed(self, by_value: Array) -> Array:
        """For each row, the sum over its columns of what a class could follow of this function."""
        steps = self.steps
        return steps.by_row(steps.joined(lambda p: p.block.smoothed(p.of(by_value))))

    @cached_property
    def _coordinates(self) -> Table:
        """The rows' principal coordinates, as in a correspondence analysis of mixed columns."""
        steps, frequencies = self.steps, self.steps.rows.frequencies
        counts, roots = steps.by_value(frequencies) + 1e-300, np.sqrt(frequencies)
        scores = self._rng.normal(size=(min(2 * self.k + 2, len(roots)), len(roots)))
        # Subspace iteration.
        for _ in range(6):
            basis = np.linalg.qr((scores * roots).T)[0].T / roots
            scores = self._smoothed(steps.by_value(basis * frequencies) / counts)
        # Columns of few values may span fewer directions, and a covariance needs them all.
        scores = scores / scores.std() + 1e-3 * self._rng.normal(size=scores.shape)
        return Table(np.ascontiguousarray(np.nan_to_num(scores).T), frequencies)

    def from_partitions(self, partitions: Array) -> Array:
        rows = self.steps.rows
        summary = self.steps.summary(rows.values, partitions * rows.frequencies)
        return self.steps.maximised(summary, BLEND)

    def starts(self) -> Array:
        """k-means in the principal coordinates, and classes with random leanings in each column."""
        points, half = self._coordinates, self.lanes // 2
        labels = nearest_centres(points.values, points.frequencies, self.k, half, self._rng)
        leanings = self._rng.normal(size=(self.lanes - half, self.k, self.steps.values))
        odds = self._smoothed(leanings)
        odds *= _RANDOM_ODDS / (odds.std(axis=(1, 2), keepdims=True) + 1e-300)
        posterior(odds)
        return self.from_partitions(np.concatenate([one_hot(labels, self.k), odds]))

    def moves(self, state: Array) -> Array:
        points = self._coordinates
        fit = Fitted(points, self.steps.posterior(state), None, np.eye(points.dim))
        partitions = rearrangements(fit, np.ones(self.k, dtype=bool), self.lanes, self._rng)
        return self.from_partitions(partitions) if len(partitions) else state[None][:0]

    def advanced(self, states: Array, steps: int, rivalry: bool) -> tuple[Array, Array]:
        return em.converged(
            self.steps.step,
            self.steps,
            states,
            change=1e-4,
            gain=1e-2,
            most=_RACE_FACTOR * steps,
            rivalry=False,
        )[:2]

    def converged(self, states: Array, rivalry: bool) -> em.Climb:
        return em.converged(
            self.steps.step,
            self.steps,
            states,
            change=1e-6,
            gain=1e-4,
            most=_RACE_FACTOR * effort.RACE_STEPS,
            rivalry=rivalry,
        )

    def diagnose(self, states: Array) -> degeneracy.Diagnosis:
        steps, own = self.steps, self.steps.classes(states)
        narrowness, share = np.full((2, *own.shape[:2]), np.inf)
        if self.k > 1 and any(leaf.support[0].has_density for leaf in steps.leaves):
            summary = steps.expected(states)[0]
            for widths in filter(None, (p.block.widths(p.of(summary)) for p in steps.placed)):
                narrowness, share = np.fmin([narrowness, share], np.min(widths, axis=-1))
        gaps = np.abs(own[:, :, None, 1:] - own[:, None, :, 1:])
        same = (gaps < degeneracy.SAME * steps.classes(steps.units(states))[:, None, :, 1:]).all(
            axis=3
        )
        return degeneracy.diagnosis(
            degeneracy.rows_held(
                own[..., 0], self.count, steps.rows, lambda lane: steps.posterior(states[lane])
            ),
            narrowness,
            fewest_rows=degeneracy.FEWEST_ROWS * (share < np.inf),
            thin=degeneracy.THIN_RATIO * share < 1,
            repeats=np.tril(same, -1).any(axis=2),
        )

    def log_densities(self, states: Array) -> Array:
        rows = probed_rows(self.steps.rows.frequencies)
        return posterior(self.steps.terms_at(states, rows))


def climbed(
    steps: Tabulated,
    state: Array,
    frequencies: Array | None = None,
    change: float = effort.FINAL_CHANGE,
) -> em.Climb:
    """To the maximum near a state.

    The state is softened first, since EM cannot leave a boundary at which it should not be.
    """
    summary = steps.expected(state[None], frequencies)[0]
    return em.converged(
        partial(steps.step, frequencies=frequencies),
        steps,
        steps.improved(summary, state[None], _SOFT_AGAIN),
        change=change,
        gain=10 * change,
        most=_RACE_FACTOR * effort.LAST_STEPS,
    )
