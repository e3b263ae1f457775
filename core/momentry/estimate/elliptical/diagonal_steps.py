"""The steps of EM for components with independent columns, at a cost of rows · columns · k."""

import numpy as np

from momentry.estimate import precision
from momentry.estimate.elliptical.matrix_steps import FLOOR, Kernel, MatrixSteps
from momentry.estimate.search.em import Expectation, Terms
from momentry.numeric.ndarrays import Array


class DiagonalSteps(MatrixSteps):
    """A state holds each component's variances in place of its covariance matrix.

    ``fast`` steps sum 1, x and x² about the origin, in one matrix product for all lanes. An
    ``incomplete`` row's missing cells count as draws from the component itself.
    """

    def __init__(self, kernel: Kernel, k: int, dim: int, fast: bool, incomplete: bool) -> None:
        super().__init__(kernel, k, dim, False)
        self._fast, self._incomplete, self.spread_shape = fast, incomplete, (dim,)
        self.rounding = precision.ROUNDING * (fast or incomplete)
        self._rows: Array | None = None
        self._features: Array = np.empty(0)

    def split(self, states: Array) -> tuple[Array, Array, Array]:
        table = states.reshape(len(states), -1, 1 + 2 * self.dim)
        return table[..., 0], table[..., 1 : 1 + self.dim], table[..., 1 + self.dim :]

    def _features_of(self, rows: Array) -> Array:
        """Columns of x, of x², and of whether each cell was seen; or of ones, if all were."""
        if rows is not self._rows:
            dim = self.dim
            features = np.empty((len(rows), 2 * dim + (dim if self._incomplete else 1)))
            x = np.nan_to_num(rows) if self._incomplete else rows
            features[:, :dim], features[:, 2 * dim :] = x, rows == rows if self._incomplete else 1
            np.multiply(x, x, out=features[:, dim : 2 * dim])
            self._rows, self._features = rows, features
        return self._features

    def _gaps(self, rows: Array, mean: Array) -> Array:
        gaps = rows - mean
        return np.nan_to_num(gaps, copy=False) if self._incomplete else gaps

    def peaks(self, states: Array) -> Array:
        weights, _, variances = self.split(states)
        return np.asarray(np.log(weights + 1e-300) + self.kernel(np.log(variances), 1).sum(axis=-1))

    def terms(self, states: Array) -> Terms:
        weights, means, variances = self.split(states)
        offsets, precisions = np.log(weights + 1e-300), 1 / variances
        heights = self.kernel(np.log(variances), 1)

        def directly(rows: Array) -> Array:
            found = heights @ (rows == rows).T + offsets[..., None]
            for which in np.ndindex(weights.shape):
                found[which] -= self._gaps(rows, means[which]) ** 2 @ precisions[which] / 2
            return np.asarray(found)

        if not self._fast:
            return directly
        pulls = means * precisions
        each = heights - pulls * means / 2
        constants = each if self._incomplete else (each.sum(axis=-1) + offsets)[..., None]
        factors = np.concatenate([pulls, precisions / -2, constants], axis=-1)

        def by_features(rows: Array) -> Array:
            found = factors.reshape(weights.size, -1) @ self._features_of(rows).T
            found = found.reshape(*weights.shape, -1)
            return np.asarray(found + offsets[..., None] if self._incomplete else found)

        return by_features

    def _seen(self, rows: Array, masses: Array) -> tuple[Array, Array, Array]:
        """For each class and column: the mass, the mean and the variance of the cells seen."""
        dim = self.dim
        sums = masses.reshape(-1, len(rows)) @ self._features_of(rows)
        sums = sums.reshape(*masses.shape[:2], -1)
        counts = sums[..., 2 * dim :] + 1e-100
        means = sums[..., :dim] / counts
        if self._fast:
            squares = means * means
            variances = np.abs(sums[..., dim : 2 * dim] / counts - squares)
            return counts, means, variances + precision.ROUNDING * (1 + squares)
        variances = np.empty_like(means)
        for which in np.ndindex(masses.shape[:2]):
            variances[which] = masses[which] @ self._gaps(rows, means[which]) ** 2
        return counts, means, variances / counts

    def summary(self, rows: Array, masses: Array) -> Array:
        counts, means, variances = self._seen(rows, masses)
        totals = masses.sum(axis=-1) + 1e-100 if self._incomplete else counts[..., 0]
        return self.joined(totals, means, variances)

    def expectation(self, states: Array) -> Expectation:
        if not self._incomplete:
            return super().expectation(states)
        _, centres, spreads = self.split(states)

        def completed(rows: Array, masses: Array) -> Array:
            counts, means, variances = self._seen(rows, masses)
            totals = masses.sum(axis=-1) + 1e-100
            seen, gaps = np.minimum(counts / totals[..., None], 1), means - centres
            variances = seen * variances + (1 - seen) * (spreads + seen * gaps * gaps)
            return self.joined(totals, centres + seen * gaps, variances)

        return Expectation(self.terms(states), completed)

    def pooled(self, first: Array, second: Array) -> Array:
        (a, mean, spread), (b, other_mean, other_spread) = self.split(first), self.split(second)
        kept, share, gap = (a / (a + b))[..., None], (b / (a + b))[..., None], other_mean - mean
        variances = kept * spread + share * (other_spread + kept * gap * gap)
        return self.joined(a + b, mean + share * gap, variances)

    def maximised(self, summary: Array) -> Array:
        states = summary.copy()
        weights, _, variances = self.split(states)
        weights /= weights.sum(axis=-1, keepdims=True)
        variances += FLOOR
        return states

    def are_valid(self, states: Array) -> Array:
        weights, _, variances = self.split(states)
        valid = (weights.min(axis=1) > 0) & (variances.min(axis=(1, 2)) > FLOOR / 2)
        return np.asarray(valid & np.isfinite(states.sum(axis=1)))

    def units(self, states: Array) -> Array:
        weights, _, variances = self.split(states)
        return self.joined(np.ones_like(weights), np.sqrt(variances), variances)
