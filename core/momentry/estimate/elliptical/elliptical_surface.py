"""The likelihood of an elliptical mixture about its maximum, for intervals."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from momentry.data.samples.simulation import rows_expected
from momentry.estimate import effort, precision
from momentry.estimate.elliptical.curvature import LocalModel
from momentry.estimate.elliptical.matrix_steps import MatrixSteps, definite
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.elliptical.weighted_steps import WeightedSteps, extra_of
from momentry.estimate.inference.held import Expected, Surface
from momentry.estimate.search import em
from momentry.model.domains import positive, reals, unit_interval
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array


class EllipticalSurface(Surface):
    """Values and gradients are exact. The Hessian is the maximum's, but in `exact`."""

    def __init__(self, local: LocalModel, weight: float) -> None:
        self._local, self.family, self.weight = local, local.layout.family, weight
        self.z, self.count = local.origin, local.scene.count
        self.linear = self.whole = self.frozen = self.corners = np.zeros(local.size, dtype=bool)
        self.walls = np.zeros(local.size)
        self.bounds = newton.Bounds(*np.outer([-30, 30, 1], np.ones(local.size)))
        values, vectors = np.linalg.eigh(np.nan_to_num(local.derivatives[0]))
        self._curvature = (vectors * np.maximum(np.abs(values), 1e-3)) @ vectors.T
        self._entries, dim = local.layout.entries, local.scene.dim
        aligned = local.mixture.structure.aligned
        variances = np.ones(dim, dtype=bool) if aligned else np.eye(dim, dtype=bool).ravel()
        own = [unit_interval, *[reals] * dim, *(positive if v else reals for v in variances)]
        own += [positive] * bool(local.scene.tails)
        self.domains = [own[entry % len(own)] for entry in self._entries]
        self.axes = np.full(len(self._entries), -1)
        for axis, tie in enumerate(local.ties, start=local.size - len(local.ties)):
            self.axes[local.layout.numbers[tie.argmax(), -1]] = axis
        self.fixed = (self._entries < 0) | ((self._entries == 0) & (local.k == 1))

    def _at(self, z: Array) -> Mixture:
        there = self._local.at(z)
        if there.structure.aligned:
            return there
        return replace(there, spreads=definite(there.spreads, precision.RIDGE))

    def exact(self, z: Array) -> newton.Expansion:
        size = z.shape[1]
        moved = (z[:, None] + precision.STEP * np.eye(size + 1, size, -1)).reshape(-1, size)
        values, gradients = self._slopes(moved)
        gradients = gradients.reshape(len(z), size + 1, size)
        hessians = np.nan_to_num(gradients[:, 1:] - gradients[:, :1]) / (2 * precision.STEP)
        metric = np.tile(self._curvature, (len(z), 1, 1))
        return newton.Expansion(
            values[:: size + 1], gradients[:, 0], hessians + hessians.mT, metric
        )

    def expected(self) -> Expected:
        """So many for each class, however small it is. They lack the cells that the data lack."""
        local, own = self._local, self._local.mixture
        rows, each = local.scene.rows, rows_expected(self.family) // local.k
        rng = np.random.default_rng(0)
        draws = rng.normal(size=(each // 2, rows.dim))
        if own.extras is not None:
            extras = extra_of(own.extras[:, None]).repeat(len(draws), axis=1)
            draws = draws * local.scene.kind.stretches(rng, extras)
        x = np.concatenate([draws, -draws], axis=-2) @ _roots(own).mT
        x = (own.means[:, None] + x).reshape(-1, rows.dim)
        x += 0 * rows.values[np.arange(len(x)) % len(rows)]

        def logs(z: Array) -> Array:
            states = self._at(z).table.reshape(len(z), -1)
            parts = np.array_split(states, 1 + len(z) * local.k * len(x) // effort.BLOCK_VALUES)
            return np.vstack([em.posterior(local.free.terms(part)(x)) for part in parts])

        return Expected(logs, own.weights.repeat(len(x) // local.k) * local.k / len(x))

    def expansion(self, z: Array) -> newton.Expansion:
        curvature = np.tile(self._curvature, (len(z), 1, 1))
        return newton.Expansion(*self._slopes(z), -curvature, curvature)

    def _slopes(self, z: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """The values and the gradients: on the data, or on each lane's own ``rows``."""
        local, there = self._local, self._at(z)
        if rows is None:
            summary, values = local.summary(local.scene.rows, there)
        else:
            summary, values = _stacked_summary(local.free, there, rows)
        gradients = local.scores(z, there, summary)
        values[~np.isfinite(values + gradients.sum(axis=1))] = -np.inf
        return values, gradients

    def objective(self, lanes: int) -> newton.Objective:
        return _quasi_newton(lambda z, _: self._slopes(z), self._curvature, lanes)

    def drawn(self, z: Array, count: int) -> Array:
        """A sample of whole rows from each member, of shape (lanes, columns, rows)."""
        there, rng = self._at(z), np.random.default_rng(0)
        tops = there.weights.cumsum(axis=1)[:, :-1, None]
        own = np.arange(len(z))[:, None], (rng.random((len(z), 1, count)) > tops).sum(axis=1)
        noise = rng.normal(size=(len(z), count, self._local.scene.dim, 1))
        if there.extras is not None:
            noise *= self._local.scene.kind.stretches(rng, extra_of(there.extras[own]))[..., None]
        return np.ascontiguousarray((there.means[own] + (_roots(there)[own] @ noise)[..., 0]).mT)

    def objective_on(self, samples: Array) -> newton.Objective:
        """`objective`, with a lane for each of the samples from `drawn`."""
        curvature = self._curvature * samples.shape[2] / self.count
        return _quasi_newton(lambda z, own: self._slopes(z, samples[own]), curvature, len(samples))

    def has_too_few(self, count: int, z: Array) -> Array:
        """Marks the members of which, among so many rows, a class has too few for its widths."""
        own = self._local.mixture
        fewest = self._local.scene.flatness.fewest_rows(own.structure, own.k)
        return np.asarray(self._local.at(z).weights.min(axis=1) * count < fewest)

    def numbers(self, z: Array, which: Array) -> tuple[Array, Array]:
        local, entries, lanes = self._local, self._entries[which], np.arange(len(z))
        there, chosen = local.at(z), np.zeros((len(z), len(local.scale)))
        chosen[lanes, entries] = 1
        root, table = local.scene.root, chosen.reshape(len(z), local.k, -1)
        slopes = Mixture.of_table(there.structure, table, local.scene.dim)
        spreads = (
            slopes.spreads if there.structure.aligned else (slopes.spreads + slopes.spreads.mT) / 2
        )
        slopes = replace(slopes, weights=slopes.weights * there.weights, spreads=spreads)
        if slopes.extras is not None and there.extras is not None:
            slopes = replace(slopes, extras=slopes.extras * extra_of(there.extras))
        gradients = local.pulled_back(z, there, slopes.mapped(None if root is None else root.T))
        return local.in_columns(there)[lanes, entries], gradients

    def in_data_units(self, values: Array, which: Array) -> Array:
        local, entries = self._local, self._entries[which]
        shifts = np.zeros(local.layout.numbers.shape)
        shifts[:, 1 : 1 + local.scene.dim] = local.units.mean
        return np.asarray(shifts.ravel()[entries] + local.scale[entries] * values)

    def member(self, z: Array) -> dict[str, Any]:
        local = self._local
        return local.layout.parameters(local.units.in_data_units(local.at(z[None])[0]))


def _roots(lanes: Mixture) -> Array:
    """The Cholesky factors of the covariance matrices."""
    spreads = lanes.spreads
    if lanes.structure.aligned:
        return np.asarray(np.sqrt(spreads)[..., None] * np.eye(spreads.shape[-1]))
    return np.asarray(np.linalg.cholesky(spreads))


def _stacked_summary(steps: MatrixSteps, lanes: Mixture, rows: Array) -> tuple[Array, Array]:
    """The E-step's summaries and the log-likelihoods, on rows of shape (lanes, columns, rows)."""
    roots, gaps = _roots(lanes), rows[:, None] - lanes.means[..., None]
    white = np.linalg.inv(roots) @ gaps
    offsets = np.log(lanes.weights) - np.log(roots.diagonal(0, 2, 3)).sum(axis=2)
    squares = np.einsum("lkdn,lkdn->lkn", white, white)

    def plainly(masses: Array) -> Array:
        counts = masses.sum(axis=2) + 1e-100
        shares = masses / counts[..., None]
        shifts = gaps @ shares[..., None]
        scatters = (gaps * shares[:, :, None]) @ gaps.mT - shifts * shifts.mT
        scatters = scatters.diagonal(0, 2, 3) if lanes.structure.aligned else scatters
        return steps.joined(counts, lanes.means + shifts[..., 0], scatters)

    if isinstance(steps, WeightedSteps) and lanes.extras is not None:
        logs, weighted = steps.on_squares(squares, lanes.extras[..., 0])
        summary: Callable[[Array], Array] = partial(weighted, plainly)
    else:
        logs, summary = steps.kernel(squares, steps.dim), plainly
    values = em.posterior(classes := logs + offsets[..., None]).sum(axis=1)
    return summary(classes), values


def _quasi_newton(
    slopes: Callable[[Array, Array], tuple[Array, Array]], curvature: Array, lanes: int
) -> newton.Objective:
    """From values and gradients. Each lane updates its Hessian from this one, as in BFGS."""
    curvatures, last = (
        np.tile(curvature, (lanes, 1, 1)),
        np.full((2, lanes, len(curvature)), np.nan),
    )

    def updated(z: Array, which: Array) -> newton.Expansion:
        (values, gradients), own = slopes(z, which), curvatures[which]
        step, fall = z - last[0, which], last[1, which] - gradients
        expected = (own @ step[..., None])[..., 0]
        a, b = np.vecdot(step, expected)[:, None], np.vecdot(step, fall)[:, None]
        # Powell's damping keeps the update definite where the likelihood is not concave.
        share = np.where(b > a / 5, 1, 0.8 * a / (a - b))
        fall, b = share * fall + (1 - share) * expected, share * b + (1 - share) * a
        change = (fall / b)[:, :, None] * fall[:, None]
        change -= (expected / a)[:, :, None] * expected[:, None]
        own += np.where(np.isfinite(change.sum(axis=(1, 2), keepdims=True)), change, 0)
        curvatures[which], last[:, which] = own, (z, gradients)
        return newton.Expansion(values, gradients, -own, np.tile(curvature, (len(z), 1, 1)))

    return updated
