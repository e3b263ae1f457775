"""The Gaussian distribution with a mean vector and a covariance matrix."""

from typing import Any

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    Array,
    Crossings,
    Derivatives,
    Elliptical,
    Index,
    Polynomial,
    PositiveDefinite,
    Structure,
    Support,
    Values,
    Vectors,
    marginal_squares,
)
from momentry_families.gaussian.covariance_codes import structure_named

GAUSSIAN_DENSITIES = Crossings(
    "Gaussian densities", source="Kalai, Moitra and Valiant (2010)", changes=lambda m: 2 * m - 2
)


class GaussianKernel(Elliptical):
    location, scatter = "mean", "covariance"

    def log_kernel(self, squares: Array, dim: int, extra: Array | None = None) -> Array:
        return np.asarray(-0.5 * squares - dim * np.log(2 * np.pi) / 2)

    def structure(self, name: str) -> Structure:
        return structure_named(name)


class MultivariateGaussian(mt.Family):
    """K(t) = mean·t + tᵀ·covariance·t/2."""

    offers = frozenset({"logpdf", "cdf", "sample"})
    crossings = (GAUSSIAN_DENSITIES,)
    independent = "Yakowitz and Spragins (1968)"

    def __init__(self, dim: int, line: mt.Family) -> None:
        self.dim, self._line = dim, line
        self.elliptical = GaussianKernel() if dim > 1 else None
        self.domains = {"mean": Vectors(dim), "covariance": PositiveDefinite(dim)}
        self.support = (Support.of(mt.reals),) * dim

    def __repr__(self) -> str:
        return f"gaussian(dim={self.dim})"

    def in_dimension(self, dim: int) -> mt.Family | None:
        """Its projections on a line are the univariate family."""
        return self._line if dim == 1 else super().in_dimension(dim)

    def to_scipy(self, values: Values) -> Any:
        from scipy.stats import Covariance, multivariate_normal

        # By its factor, as scipy takes columns of very unlike scales for a singular matrix.
        factor = Covariance.from_cholesky(np.linalg.cholesky(values["covariance"]))
        return multivariate_normal(values["mean"], factor)

    def derive_cumulant(self, index: Index) -> Polynomial:
        axes = [str(axis) for axis, n in enumerate(index) for _ in range(n)]
        if len(axes) > 2:
            return self.ring.constant(0)
        entry = f"{'mean' if len(axes) == 1 else 'covariance'}[{','.join(axes)}]"
        return self.ring.gen(self.ring.variable_to_index(entry))

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        return self.cumulant(1) * t + self.cumulant(2) * t**2 / 2 if self.dim == 1 else None

    def cgfs_on_lines(self, t: sympy.Symbol) -> list[sympy.Expr]:
        return [
            sympy.Symbol(f"mean[{j}]") * t + sympy.Symbol(f"covariance[{j},{j}]") * t**2 / 2
            for j in range(self.dim)
        ]

    def spread(self, values: Values) -> tuple[Array, Array]:
        return np.asarray(values["mean"]), np.diagonal(values["covariance"], axis1=-2, axis2=-1)

    def logpdf(self, x: Array, values: Values) -> Array:
        valid = self.domains["covariance"].contains(np.asarray(values["covariance"]))
        covariance = np.where(valid[..., None, None], values["covariance"], np.eye(self.dim))
        factor = np.linalg.cholesky(covariance)
        centred = (x[..., None] if self.dim == 1 else x) - values["mean"]
        whiten = np.linalg.inv(factor)
        if whiten.ndim == 2:
            white = centred @ whiten.T
        else:
            white = np.einsum("...ij,...j->...i", whiten, centred)
        log_volume = np.log(np.diagonal(factor, axis1=-2, axis2=-1) * np.sqrt(2 * np.pi)).sum(-1)
        return np.where(valid, -np.einsum("...i,...i", white, white) / 2 - log_volume, -np.inf)

    def logpdf_seen(self, x: Array, values: Values) -> Array:
        covariance, log_kernel = np.asarray(values["covariance"]), GaussianKernel().log_kernel
        sd = np.sqrt(covariance.diagonal())
        standard = (x.reshape(-1, self.dim) - values["mean"]) / sd
        seen, correlation = ~np.isnan(standard), covariance / np.outer(sd, sd)
        if np.count_nonzero(covariance) == self.dim:
            found = np.nansum(log_kernel(standard**2, 1), axis=1)
        else:
            squares = marginal_squares(standard, correlation) + np.linalg.slogdet(correlation)[1]
            found = np.where(seen.any(axis=1), log_kernel(squares, self.dim), 0)
        return np.reshape(found - seen @ np.log(sd), x.shape if self.dim == 1 else x.shape[:-1])

    def derivatives(self, x: Array, values: Values) -> Derivatives:
        """With Λ the precision and u = Λ·(x − mean), the score is u and (u·uᵀ − Λ)/2."""
        logs, (a, b) = self.logpdf(x, values), np.triu_indices(self.dim)
        valid = self.domains["covariance"].contains(np.asarray(values["covariance"]))
        covariance = np.where(valid[..., None, None], values["covariance"], np.eye(self.dim))
        precision = np.linalg.inv(covariance if covariance.ndim == 2 else covariance[..., 0, :, :])
        pulls = ((x[..., None] if self.dim == 1 else x) - values["mean"]) @ precision
        # An entry off the diagonal stands for two of the matrix.
        times = np.where(a == b, 0.5, 1.0)
        bends = (pulls[..., a] * pulls[..., b] - precision[..., None, a, b]) * times

        def paired(left: Array, right: Array) -> Array:
            """tr(E·left·F·right), for the matrices E and F of each two entries."""
            orders = [(i[:, None], j[:, None]) for i, j in ((a, b), (b, a))]
            terms = (
                left[..., j, k] * right[..., m, i] for i, j in orders for k, m in ((a, b), (b, a))
            )
            return np.asarray(sum(terms) * np.outer(times, times))

        def curvature(weights: Array) -> Array:
            total, weighted = weights.sum(axis=-1)[..., None, None], weights[..., None] * pulls
            pull = weighted.sum(axis=-2)[..., None, :]
            cross = -(precision[..., a] * pull[..., b] + precision[..., b] * pull[..., a]) * times
            spread = paired(precision, total * precision / 2 - weighted.mT @ pulls)
            return np.block([[-total * precision, cross], [cross.mT, spread]])

        return Derivatives(
            logs, [*np.moveaxis(pulls, -1, 0), *np.moveaxis(bends, -1, 0)], curvature
        )

    def cdf(self, x: Array, values: Values) -> Array:
        from scipy.stats import multivariate_normal

        sd = np.sqrt(np.diagonal(values["covariance"]))
        correlation = values["covariance"] / np.outer(sd, sd)
        # The seed makes scipy's quasi-random integral the same each time.
        standard = multivariate_normal(cov=correlation, allow_singular=True, seed=0)
        return np.asarray(standard.cdf((x - values["mean"]) / sd))

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        draws = rng.multivariate_normal(values["mean"], values["covariance"], n, method="cholesky")
        return draws[:, 0] if self.dim == 1 else draws
