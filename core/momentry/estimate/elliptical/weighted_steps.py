"""The steps of EM for heavy tails, in which a row counts for less the further out it lies.

The means and spreads take the Gaussian steps, with weighted rows. The kernel's extra parameter
takes one of Newton's steps on each class's own log-likelihood, as in ECME (Liu and Rubin 1994).

It is searched as the *heaviness* log(1 + 10/extra). The likelihood is close to a parabola in that,
from the Gaussian limit at 0 to tails that have no mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from momentry.estimate.elliptical.matrix_steps import MatrixSteps
from momentry.estimate.search.em import Expectation, Terms
from momentry.model.elliptical import Elliptical
from momentry.numeric.ndarrays import Array

#: Above this, the heaviness goes as the reciprocal of the extra parameter; below, as its logarithm.
_BEND = 10.0
#: The heaviness that stands for the Gaussian limit; the greatest; and that of a start.
LIGHTEST, HEAVIEST, _FIRST = 1e-12, 7.0, 1.0
#: The longest step in the heaviness, and the step of its differences.
_REACH, _DIFFERENCE = 0.7, 1e-4
#: A start weighs its rows so many times.
_FIRST_WEIGHINGS = 3
#: Rows beyond this share of them are drawn in, for the partitions that start a search.
_INNER_SHARE = 0.9


def extra_of(heaviness: Array) -> Array:
    return np.asarray(_BEND / np.expm1(heaviness))


def heaviness_of(extra: Array | float) -> Array:
    return np.asarray(np.log1p(_BEND / extra))


def is_at_limit(heaviness: Array) -> Array:
    return np.asarray((heaviness < 2 * LIGHTEST) | (heaviness > HEAVIEST - _DIFFERENCE))


def tamed(rows: Array) -> Array:
    """With the furthest drawn in towards the origin, so that no outlier dominates a moment."""
    lengths = np.hypot.reduce(rows, axis=1, keepdims=True) + 1e-300
    shares = np.minimum((np.quantile(lengths, _INNER_SHARE) + 1) / lengths, 1)
    return np.asarray(rows * (shares * (2 - shares)))


@dataclass(frozen=True)
class HeavyTails:
    """A kernel with an extra parameter, which may be pinned, or ``shared`` by all components."""

    kind: Elliptical
    shared: bool

    def ties(self, k: int) -> Array:
        """Which of the k components each free copy of the extra parameter belongs to."""
        if self.kind.held is not None:
            return np.zeros((0, k))
        return np.ones((1, k)) if self.shared else np.eye(k)

    def start(self, heaviness: float = _FIRST) -> float:
        """This heaviness, unless another is pinned."""
        return heaviness if self.kind.held is None else float(heaviness_of(self.kind.held))


class WeightedSteps(MatrixSteps):
    """Each component of a state is that of ``plain``, and then its heaviness.

    In a summary, the mean and the spread are of the weighted rows, and the spread is over the
    count. The heaviness is followed by the mean weight of the rows, and by the first and second
    derivative in the heaviness of the class's log-likelihood.
    """

    def __init__(self, plain: MatrixSteps, tails: HeavyTails) -> None:
        super().__init__(plain.kernel, plain.k, plain.dim, plain.shared)
        self._plain, self.kind, self.rounding = plain, tails.kind, plain.rounding
        self._ties, self._first = tails.ties(plain.k), tails.start()
        self.spread_shape = plain.spread_shape
        self._width = 1 + self.dim + int(np.prod(self.spread_shape))
        self._top = float(plain.kernel(np.zeros(()), self.dim))

    def _table(self, states: Array) -> Array:
        return states.reshape(len(states), self.k, -1)

    def _inner(self, states: Array) -> Array:
        """As those of the plain steps."""
        return self._table(states)[..., : self._width].reshape(len(states), -1)

    def _with(self, inner: Array, *further: Array) -> Array:
        table = np.concatenate([self._table(inner), np.array(further).transpose(1, 2, 0)], axis=-1)
        return table.reshape(len(inner), -1)

    def split(self, states: Array) -> tuple[Array, Array, Array]:
        table = self._table(states)
        spreads = table[..., 1 + self.dim : self._width].reshape(-1, self.k, *self.spread_shape)
        return table[..., 0], table[..., 1 : 1 + self.dim], spreads

    def further(self, states: Array) -> Array:
        """Views of what follows the spreads, along a first axis."""
        return self._table(states)[..., self._width :].transpose(2, 0, 1)

    def on_squares(
        self, squares: Array, heaviness: Array
    ) -> tuple[Array, Callable[[Callable[[Array], Array], Array], Array]]:
        """The log kernels, and a function from the plain summary and the masses to the summary."""
        steps = _DIFFERENCE * np.arange(3 if len(self._ties) else 1)
        extras = extra_of(heaviness + steps[:, None, None])[..., None]
        logs = self.kind.log_kernel(squares, self.dim, extras)

        def summary(plainly: Callable[[Array], Array], masses: Array) -> Array:
            inner = plainly(masses * self.kind.row_weights(squares, self.dim, extras[0]))
            weights, _, spreads = self._plain.split(inner)
            counts = masses.sum(axis=-1) + 1e-100
            mean_weights = weights / counts
            spreads *= self._for_spreads(mean_weights)
            weights[...] = counts
            one, two = np.vecdot(masses, logs[1:] - logs[0]) if len(logs) > 1 else [0 * counts] * 2
            slopes, bends = (2 * one - two / 2) / _DIFFERENCE, (two - 2 * one) / _DIFFERENCE**2
            return self._with(inner, heaviness, mean_weights, slopes, bends)

        return logs[0], summary

    def _for_spreads(self, factors: Array) -> Array:
        return factors.reshape(factors.shape + (1,) * len(self.spread_shape))

    def _distances(self, states: Array) -> tuple[Terms, Array]:
        """A function that gives the squared distances; and log(weight) less the log volume."""
        inner = self._inner(states)
        terms, peaks = self._plain.terms(inner), self._plain.peaks(inner)[..., None]
        return lambda rows: 2 * np.maximum(peaks - terms(rows), 0), peaks - self._top

    def terms(self, states: Array) -> Terms:
        (squares, offsets), extras = self._distances(states), extra_of(self.further(states)[0])
        return lambda rows: (
            self.kind.log_kernel(squares(rows), self.dim, extras[..., None]) + offsets
        )

    def expectation(self, states: Array) -> Expectation:
        (squares, offsets), heaviness, last = self._distances(states), self.further(states)[0], []

        def terms(rows: Array) -> Array:
            logs, summary = self.on_squares(squares(rows), heaviness)
            last.append(summary)
            return np.asarray(logs + offsets)

        return Expectation(
            terms, lambda rows, masses: last.pop()(partial(self._plain.summary, rows), masses)
        )

    def summary(self, rows: Array, masses: Array) -> Array:
        """With no states to weigh the rows, each class is a sphere of their typical distance."""
        lengths, counts = np.vecdot(rows, rows), masses.sum(axis=-1) + 1e-100
        weighted, heaviness = masses / (self.dim + lengths), np.full(counts.shape, self._first)
        for _ in range(_FIRST_WEIGHINGS):
            centres = weighted @ rows / (weighted.sum(axis=-1, keepdims=True) + 1e-200)
            squares = lengths - 2 * centres @ rows.T + np.vecdot(centres, centres)[..., None]
            squares = np.abs(squares) + 1e-12
            typical = np.exp(np.vecdot(masses, np.log(squares)) / counts)[..., None]
            extras = extra_of(heaviness)[..., None]
            weighted = masses * self.kind.row_weights(
                squares * self.dim / typical, self.dim, extras
            )
        inner = self._plain.summary(rows, weighted)
        self._plain.split(inner)[0][...] = counts
        return self._with(inner, heaviness, 0 * counts + 1, 0 * counts, 0 * counts)

    def pooled(self, first: Array, second: Array) -> Array:
        found = first + second
        (a, mean, spread), (b, other_mean, other_spread) = self.split(first), self.split(second)
        (counts, means, spreads), further, own = (
            self.split(found),
            self.further(found),
            self.further(first),
        )
        weight, other_weight, gap = a * own[1], b * self.further(second)[1], other_mean - mean
        share = other_weight / (weight + other_weight)
        between = gap * gap if len(self.spread_shape) == 1 else gap[..., None] * gap[..., None, :]
        shares = self._for_spreads(np.array([a, b, weight * share]) / counts)
        means[...] = mean + share[..., None] * gap
        spreads[...] = shares[0] * spread + shares[1] * other_spread + shares[2] * between
        further[:2] = own[0], (weight + other_weight) / counts
        return np.asarray(found)

    def maximised(self, summary: Array) -> Array:
        heaviness, _, slopes, bends = self.further(summary)
        together = self._ties.T @ self._ties
        slopes, bends = slopes @ together, bends @ together
        # Towards heavier tails, the step is no longer than Newton's in 1/extra.
        steps = slopes / np.maximum(np.maximum(slopes, 0) - bends, np.abs(slopes) / _REACH + 1e-200)
        inner = self._plain.maximised(self._inner(summary))
        return self._with(inner, self._within_range(heaviness + steps))

    def _within_range(self, heaviness: Array) -> Array:
        if not len(self._ties):
            return np.full(heaviness.shape, self._first)
        return np.asarray(heaviness.clip(LIGHTEST, HEAVIEST))

    def hasten(self, summary: Array, spreads: Array) -> None:
        """Where each class has its own volume, the weights may be scaled to a mean of 1."""
        if self.kind.has_unit_weights:
            spreads /= self._for_spreads(self.further(summary)[1])

    def are_valid(self, states: Array) -> Array:
        return self._plain.are_valid(self._inner(states))

    def repaired(self, leaps: Array, safe: Array) -> Array:
        heaviness = self._within_range(np.nan_to_num(self.further(leaps)[0]))
        return super().repaired(self._with(self._inner(leaps), heaviness), safe)

    def units(self, states: Array) -> Array:
        return self._with(self._plain.units(self._inner(states)), np.ones((len(states), self.k)))
