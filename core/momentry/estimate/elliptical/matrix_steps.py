"""The steps of EM for components that their weights, means and scatter matrices determine."""

from collections.abc import Callable

import numpy as np

from momentry.estimate import effort, precision
from momentry.estimate.search.em import Expectation, Steps, Terms
from momentry.numeric.conditioning import Completed, Patterns, completed, patterns_of
from momentry.numeric.ndarrays import Array

#: `Elliptical.log_kernel`.
Kernel = Callable[[Array, int], Array]

#: Each variance gains this much outright, to stay positive.
FLOOR = 1e-24


def definite(matrices: Array, least: float) -> Array:
    """With no eigenvalue of their correlation matrices much below ``least``."""
    try:
        np.linalg.cholesky(matrices * (1 - least / 2 * np.eye(matrices.shape[-1])))
    except np.linalg.LinAlgError:
        sd = np.sqrt(np.abs(matrices.diagonal(0, -2, -1)) + FLOOR)
        units = sd[..., :, None] * sd[..., None, :]
        values, axes = np.linalg.eigh(matrices / units)
        return np.asarray(
            (axes * np.maximum(np.abs(values), least)[..., None, :]) @ axes.mT * units
        )
    return matrices


class MatrixSteps(Steps):
    """For k components in ``dim`` columns whose likelihood peaks at their mean and covariance.

    For each component, a state holds its weight, its mean and its covariance matrix. A summary is
    laid out alike, with counts for weights. If all components share
    one matrix, as a structure may see to, the work on it is ``shared`` too.
    """

    #: The share of the squared mean that rounding may leave in a variance.
    rounding = 0.0

    def __init__(self, kernel: Kernel, k: int, dim: int, shared: bool) -> None:
        self.kernel, self.k, self.dim, self.shared = kernel, k, dim, shared
        self.spread_shape: tuple[int, ...] = dim, dim

    def split(self, states: Array) -> tuple[Array, Array, Array]:
        """Views of the weights, the means and the covariances."""
        table, dim = states.reshape(len(states), -1, 1 + self.dim * (1 + self.dim)), self.dim
        covariances = table[..., 1 + dim :].reshape(*table.shape[:2], dim, dim)
        return table[..., 0], table[..., 1 : 1 + dim], covariances

    def joined(self, weights: Array, means: Array, covariances: Array) -> Array:
        """The inverse of `split`."""
        flat = covariances.reshape(*weights.shape, -1)
        return np.concatenate([weights[..., None], means, flat], axis=-1).reshape(len(weights), -1)

    def whiteners(self, states: Array) -> tuple[Array, Array]:
        """The inverse of each distinct Cholesky factor, and log(weight) less its log volume."""
        weights, _, covariances = self.split(states)
        factors = np.linalg.cholesky(covariances[:, :1] if self.shared else covariances)
        volumes = np.log(factors.diagonal(0, 2, 3)).sum(axis=-1)
        return np.linalg.inv(factors), np.log(weights + 1e-300) - volumes

    def peaks(self, states: Array) -> Array:
        """The term of each component at its own mean."""
        return np.asarray(self.whiteners(states)[1] + self.kernel(np.zeros(()), self.dim))

    def terms(self, states: Array) -> Terms:
        whiten, offsets = self.whiteners(states)
        centres = whiten @ self.split(states)[1][..., None]

        def of_rows(rows: Array) -> Array:
            white = (whiten.reshape(-1, self.dim) @ rows.T).reshape(*whiten.shape[:-1], len(rows))
            white = np.subtract(white, centres, out=None if self.shared else white)
            squares = np.einsum("...dn,...dn->...n", white, white)
            return np.asarray(self.kernel(squares, self.dim) + offsets[..., None])

        return of_rows

    def summary(self, rows: Array, masses: Array) -> Array:
        counts = masses.sum(axis=-1) + 1e-100
        means = masses @ rows / counts[..., None]
        squares = np.empty((*means.shape, self.dim))
        # With few columns, sums run faster along those than along the rows.
        columns = np.ascontiguousarray(rows.T) if self.dim < 16 else None
        for which in np.ndindex(counts.shape):
            mass = masses[which]
            if columns is not None:
                part = columns - means[which][:, None]
                squares[which] = (part * mass) @ part.T
                continue
            # In many dimensions most rows belong to one class alone, and the others can skip them.
            keep = mass > 1e-18 * mass.max()
            part = rows[keep]
            part -= means[which]
            part *= np.sqrt(mass[keep])[:, None]
            squares[which] = part.T @ part
        return self.joined(counts, means, squares / counts[..., None, None])

    def pooled(self, first: Array, second: Array) -> Array:
        (a, mean, spread), (b, other_mean, other_spread) = self.split(first), self.split(second)
        share, gap = (b / (a + b))[..., None], other_mean - mean
        kept = (a / (a + b))[..., None]
        between = (share * gap)[..., :, None] * (kept * gap)[..., None, :]
        within = kept[..., None] * spread + share[..., None] * other_spread
        return self.joined(a + b, mean + share * gap, within + between)

    def maximised(self, summary: Array) -> Array:
        states = summary.copy()
        weights, _, covariances = self.split(states)
        weights /= weights.sum(axis=-1, keepdims=True)
        variances = np.einsum("...ii->...i", covariances)
        variances += precision.RIDGE * self.dim * variances + FLOOR
        return states

    def hasten(self, summary: Array, spreads: Array) -> None:
        """Take the `maximised` spreads nearer to EM's end, given that their volumes are free."""

    def are_valid(self, states: Array) -> Array:
        """For each lane, whether its weights are positive and its spreads definite."""
        weights, _, covariances = self.split(states)
        covariances = covariances[:, :1] if self.shared else covariances
        valid = np.asarray((weights > 0).all(axis=1) & np.isfinite(states).all(axis=1))
        try:
            np.linalg.cholesky(covariances)
        except np.linalg.LinAlgError:
            sd = np.sqrt(np.abs(covariances.diagonal(0, 2, 3)))[valid]
            correlations = covariances[valid] / (sd[..., :, None] * sd[..., None, :])
            valid[valid] = (np.linalg.eigvalsh(correlations)[..., 0] > precision.RIDGE).all(axis=1)
        return valid

    def repaired(self, leaps: Array, safe: Array) -> Array:
        return np.where(self.are_valid(leaps)[:, None], leaps, safe)

    def left_out(self, states: Array, terms: Array, classes: Array, counts: Array) -> Array:
        """The terms as if each row had not helped to fit the states, where that has a closed form.

        The states were fitted to these ``classes``, which hold ``counts`` rows.
        """
        return terms

    def units(self, states: Array) -> Array:
        weights, _, covariances = self.split(states)
        sd = np.sqrt(covariances.diagonal(0, 2, 3))
        return self.joined(np.ones_like(weights), sd, sd[..., :, None] * sd[..., None, :])


class QuadraticSteps(MatrixSteps):
    """For many lanes on few rows. It resolves components down to about 10⁻⁶ of their width.

    The log density is linear in 1, x and the products xᵢ·xⱼ, and the M-step needs their sums. With
    those features computed once, each step of all lanes is a single matrix product.
    """

    rounding = precision.ROUNDING

    def __init__(self, kernel: Kernel, k: int, dim: int, shared: bool) -> None:
        super().__init__(kernel, k, dim, shared)
        self._upper = np.triu_indices(dim)
        self._flat_upper = self._upper[0] * dim + self._upper[1]
        self._halves = np.where(self._upper[0] == self._upper[1], -0.5, -1.0)
        places = np.empty((dim, dim), dtype=int)
        places[self._upper] = places.T[self._upper] = 1 + dim + np.arange(len(self._halves))
        self._layout = np.concatenate([np.arange(1 + dim), places.ravel()])
        self._constant = float(kernel(np.zeros(()), dim))
        self._rows: Array | None = None
        self._features = np.empty(0)

    def _features_of(self, rows: Array) -> Array | None:
        if len(rows) * len(self._halves) > effort.TABLE_VALUES:
            return None
        if rows is not self._rows:
            x = np.ascontiguousarray(rows.T)
            products = x[self._upper[0]] * x[self._upper[1]]
            self._rows, self._features = rows, np.vstack([np.ones(len(rows)), x, products])
        return self._features

    def terms(self, states: Array) -> Terms:
        direct = super().terms

        def of_rows(rows: Array) -> Array:
            if (features := self._features_of(rows)) is None:
                return direct(states)(rows)
            whiten, offsets = self.whiteners(states)
            means, precisions = self.split(states)[1], whiten.mT @ whiten
            pulls = (precisions @ means[..., None])[..., 0]
            factors = np.empty((*offsets.shape, len(features)))
            factors[..., 0] = offsets + self._constant - np.vecdot(pulls, means) / 2
            factors[..., 1 : 1 + self.dim] = pulls
            flat = precisions.reshape(*precisions.shape[:2], -1)
            factors[..., 1 + self.dim :] = flat[..., self._flat_upper] * self._halves
            return (factors.reshape(-1, len(features)) @ features).reshape(*offsets.shape, -1)

        return of_rows

    def left_out(self, states: Array, terms: Array, classes: Array, counts: Array) -> Array:
        """A row's own weight in a covariance follows from Sherman and Morrison's formula.

        What is left is the change in the class's log-likelihood if the row joins it.
        """
        peaks = self.peaks(states)[..., None]
        sizes = (counts.sum(axis=1, keepdims=True) if self.shared else counts)[..., None]
        squares = 2 * np.maximum(peaks - terms, 0) / sizes
        squares /= np.maximum(1 - classes * squares, 0.01)
        return np.asarray(peaks - sizes / 2 * np.log1p(squares))

    def summary(self, rows: Array, masses: Array) -> Array:
        if (features := self._features_of(rows)) is None:
            return super().summary(rows, masses)
        sums = masses.reshape(-1, len(rows)) @ features.T
        counts = sums[:, 0] + 1e-100
        sums /= counts[:, None]
        sums[:, 0] = counts
        summary = sums.take(self._layout, axis=1).reshape(len(masses), -1)
        _, means, covariances = self.split(summary)
        covariances -= means[..., :, None] * means[..., None, :]
        variances = np.einsum("...ii->...i", covariances)
        variances += precision.ROUNDING * (1 + np.vecdot(means, means))[..., None]
        return summary


class IncompleteSteps(MatrixSteps):
    """For rows with nan for cells that are missing at random (Ghahramani and Jordan 1994)."""

    rounding = precision.ROUNDING
    _known: Patterns | None = None

    def _patterns(self, rows: Array) -> Patterns:
        if self._known is None or self._known.rows is not rows:
            self._known = patterns_of(rows)
        return self._known

    def terms(self, states: Array) -> Terms:
        return self.expectation(states).terms

    def summary(self, rows: Array, masses: Array) -> Array:
        """With no states to complete the rows, each missing cell is at its class's mean."""
        _, x, seen, _ = self._patterns(rows)
        counts = masses @ seen + 1e-100
        means = masses @ x / counts
        totals, scatters = masses.sum(axis=-1) + 1e-100, np.empty((*means.shape, self.dim))
        for which in np.ndindex(totals.shape):
            gaps = (x - means[which]) * seen
            scatters[which] = (gaps.T * masses[which]) @ gaps / totals[which]
        np.einsum("...ii->...i", scatters)[...] *= np.maximum(totals[..., None] / counts, 1)
        return self.joined(totals, means, scatters)

    def maximised(self, summary: Array) -> Array:
        """Near a collapse, rounding in the missing cells can leave a scatter indefinite."""
        states = super().maximised(summary)
        scatters = self.split(states)[2]
        scatters[...] = definite(scatters, precision.RIDGE * self.dim)
        return states

    def units(self, states: Array) -> Array:
        """A narrow direction shrinks only step by step, so changes are set against its width."""
        found, whiten = super().units(states), self.whiteners(states)[0]
        covariances = self.split(found)[2]
        narrowest = (np.square(whiten).sum(axis=2) * covariances.diagonal(0, 2, 3)).max(axis=-1)
        covariances /= narrowest[..., None, None]
        return found

    def expectation(self, states: Array) -> Expectation:
        (whiten, offsets), dim = self.whiteners(states), self.dim
        means, whiten = self.split(states)[1].reshape(-1, dim), whiten.reshape(-1, dim, dim)
        precisions = whiten.mT @ whiten
        last: list[Completed] = []

        def terms(rows: Array) -> Array:
            last[:] = [own := completed(self._patterns(rows), means, precisions)]
            white = own.residuals @ whiten.mT
            squares = np.einsum("cnd,cnd->cn", white, white) + own.peaks
            logs = self.kernel(squares, dim).reshape(*offsets.shape, -1)
            return np.asarray(logs + offsets[..., None])

        def summary(rows: Array, masses: Array) -> Array:
            (centred, covariances, _), masses = last.pop(), masses.reshape(len(means), -1)
            counts = masses.sum(axis=-1) + 1e-100
            shifts = masses[:, None] @ centred / counts[:, None, None]
            centred -= shifts
            squares = (centred * masses[..., None]).mT @ centred
            first = np.arange(len(means)).reshape(-1, 1, 1, 1) * dim * dim
            for gaps, given in zip(self._patterns(rows).gaps, covariances, strict=True):
                given *= np.add.reduceat(masses[:, gaps.rows], gaps.starts, axis=1)[:, None, None]
                places = (first + gaps.blocks).ravel()
                squares += np.bincount(places, given.ravel(), squares.size).reshape(squares.shape)
            squares = (squares + squares.mT) / (2 * counts[:, None, None])
            centres = (means + shifts[:, 0]).reshape(*offsets.shape, dim)
            return self.joined(counts.reshape(offsets.shape), centres, squares)

        return Expectation(terms, summary)
