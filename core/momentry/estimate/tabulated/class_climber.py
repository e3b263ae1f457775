"""The search for latent classes: its starts, its moves and its last climb."""

from functools import cached_property, partial

import numpy as np

from momentry.estimate import policy
from momentry.estimate.general.widths import Standing, is_small
from momentry.estimate.search import em
from momentry.estimate.search.em import posterior
from momentry.estimate.search.moves import Fitted, rearrangements
from momentry.estimate.search.partition_starts import nearest_centres, one_hot
from momentry.estimate.search.race import Climber, Field, probed_rows, rounds_for, searched
from momentry.estimate.tabulated.class_steps import Tabulated
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Starts for each class, and the fewest and the most in all (benchmarks/latent_classes.py).
_STARTS_PER_CLASS, _LEAST_STARTS, _MOST_STARTS = 14, 10, 80
#: The most work for one step of all starts, in log densities.
_WORK_PER_STEP = 2.5e6
#: A search is repeated, as far as that work allows and up to so many times, until this share of
#: one search's starts has come to the leader.
_MOST_REPEATS, _AGREEMENT = 3, 0.25
#: Where classes overlap EM is slow, so each round of a race is so many times its usual length.
_RACE_FACTOR = 3
#: So many lanes are taken to their maxima, in at most so many steps.
_FINALISTS, _FINAL_STEPS = 8, 400
#: The last climb takes at most so many steps.
_MOST_STEPS = 3000
#: At a start each class takes this share of every value; and this, when it climbs once more.
_SOFT_START, _SOFT_AGAIN = 0.1, 1e-3
#: The rows' principal coordinates are found by so many steps of subspace iteration.
_POWER_STEPS = 6
#: In a random start, the log odds of a row's classes have about this deviation.
_RANDOM_ODDS = 2.0
#: Two classes are one if none of their numbers differs by this share of its unit.
_SAME = 3e-3


class ClassClimber(Climber):
    """A state is that of `Tabulated`."""

    def __init__(self, steps: Tabulated) -> None:
        self.steps, self.k, self.count = steps, steps.k, steps.rows.count
        self._rng = np.random.default_rng(0)

    @property
    def work(self) -> float:
        steps = self.steps
        products = len(steps.rows) * (1 + len(steps.leaves) * 4 / policy.PRODUCTS_PER_DENSITY)
        return self.k * (products + steps.values * (1 + 10 * bool(steps.starts)))

    @cached_property
    def _lanes(self) -> int:
        wanted = min(_STARTS_PER_CLASS * self.k, _MOST_STARTS, _WORK_PER_STEP / self.work)
        return max(_LEAST_STARTS, int(wanted))

    def maxima(self) -> Field:
        """Those that the search finds, best first. While few starts agree, it begins again."""
        work = self.work * self._lanes
        search = partial(
            searched, self, finalists=_FINALISTS, rounds=rounds_for(self.k, work), eager=False
        )
        field = search(self._starts())
        for _ in range(min(_MOST_REPEATS, int(_WORK_PER_STEP / work) - 1)):
            if not len(field) or field.votes[0] >= _AGREEMENT * self._lanes:
                break
            field = field.joined(search(self._starts()), self.count)
        return field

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
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr((scores * roots).T)[0].T / roots
            scores = self._smoothed(steps.by_value(basis * frequencies) / counts)
        # Columns of few values may span fewer directions, and a covariance needs them all.
        scores = scores / scores.std() + 1e-3 * self._rng.normal(size=scores.shape)
        return Table(np.ascontiguousarray(np.nan_to_num(scores).T), frequencies)

    def from_partitions(self, partitions: Array) -> Array:
        rows = self.steps.rows
        summary = self.steps.summary(rows.values, partitions * rows.frequencies)
        return self.steps.maximised(summary, _SOFT_START)

    def _starts(self) -> Array:
        """k-means in the principal coordinates, and classes with random leanings in each column."""
        points, half = self._coordinates, self._lanes // 2
        labels = nearest_centres(points.values, points.frequencies, self.k, half, self._rng)
        leanings = self._rng.normal(size=(self._lanes - half, self.k, self.steps.values))
        odds = self._smoothed(leanings)
        odds *= _RANDOM_ODDS / (odds.std(axis=(1, 2), keepdims=True) + 1e-300)
        posterior(odds)
        return self.from_partitions(np.concatenate([one_hot(labels, self.k), odds]))

    def moves(self, state: Array) -> Array:
        points = self._coordinates
        fit = Fitted(points, self.steps.posterior(state), None, np.eye(points.dim))
        partitions = rearrangements(fit, np.ones(self.k, dtype=bool), self._lanes, self._rng)
        return self.from_partitions(partitions) if len(partitions) else state[None][:0]

    def advanced(self, states: Array, steps: int) -> tuple[Array, Array]:
        return em.converged(
            self.steps.step,
            self.steps,
            states,
            change=1e-4,
            gain=1e-2,
            most=_RACE_FACTOR * steps,
            racing=False,
        )[:2]

    def converged(self, states: Array) -> tuple[Array, Array, Array]:
        return em.converged(
            self.steps.step, self.steps, states, change=1e-6, gain=1e-4, most=_FINAL_STEPS
        )

    def standing(self, states: Array) -> Standing:
        steps, own = self.steps, self.steps.classes(states)
        counts, collapsed = own[..., 0] * self.count, np.zeros(own.shape[:2], dtype=bool)
        if self.k > 1 and any(leaf.support[0].has_density for leaf in steps.leaves):
            summary = steps.expected(states)[0]
            for placed in steps.placed:
                collapsed |= placed.block.collapsed(placed.of(summary)).any(axis=-1)
        redundant, units = counts < policy.EMPTY_ROWS, steps.classes(steps.units(states))
        for i in range(1, self.k):
            gaps = np.abs(own[:, :i, 1:] - own[:, i, None, 1:]) / units[:, :i, 1:]
            redundant[:, i] |= (gaps < _SAME).all(axis=2).any(axis=1)
        return Standing(collapsed, collapsed, redundant, is_small(counts, 1))

    def log_densities(self, states: Array, probes: int) -> Array:
        rows = probed_rows(self.steps.rows.frequencies, probes)
        return posterior(self.steps.terms_at(states, rows))


def climbed(
    steps: Tabulated, state: Array, frequencies: Array | None = None, change: float = 1e-9
) -> tuple[Array, float, bool]:
    """The maximum near a state, its log-likelihood, and whether it was reached.

    The state is softened first, since EM cannot leave a boundary at which it should not be.
    """
    summary = steps.expected(state[None], frequencies)[0]
    states, values, rested = em.converged(
        partial(steps.step, frequencies=frequencies),
        steps,
        steps.improved(summary, state[None], _SOFT_AGAIN),
        change=change,
        gain=10 * change,
        most=_MOST_STEPS,
    )
    return states[0], float(values[0]), bool(rested[0])
