"""Student's t distribution with a location vector and a scatter matrix."""

from typing import Any, NoReturn

import numpy as np
from scipy.special import polygamma, psi, stdtr

import momentry as mt
from momentry.plugin import (
    Array,
    Derivatives,
    Index,
    PositiveDefinite,
    Support,
    Values,
    Vectors,
    log_poisson,
)
from momentry_families.gaussian.multivariate import GaussianKernel, MultivariateGaussian

#: A search starts from tails that are heavy enough to discount outliers.
_FIRST_DF = 6.0


class _Kernel(GaussianKernel):
    location, scatter, extra, has_unit_weights = "location", "scatter", "df", True

    def log_kernel(self, squares: Array, dim: int, extra: Array | None = None) -> Array:
        """The gamma functions are taken from Poisson masses, so that a large df loses no digits."""
        if extra is None:
            return super().log_kernel(squares, dim)
        half = extra / 2
        gammas = log_poisson(half, half) - log_poisson(half + dim / 2, half) - np.log1p(dim / extra)
        logs = np.log1p(squares / extra)
        logs *= -(half + dim / 2)
        logs += gammas - dim * np.log(2 * np.pi) / 2
        return np.asarray(logs)

    def row_weights(self, squares: Array, dim: int, extra: Array) -> Array:
        return np.asarray((extra + dim) / (extra + squares))

    def stretches(self, rng: np.random.Generator, extra: Array) -> Array:
        return np.asarray(np.sqrt(extra / rng.chisquare(extra)))

    def cdf_on_line(self, z: Array, extra: Array) -> Array:
        return np.asarray(stdtr(extra, z))


class MultivariateT(mt.Family):
    """A Gaussian whose covariance is the scatter, divided by a χ² over its ``df``."""

    offers, has_moments = frozenset({"logpdf", "sample"}), False

    def __init__(self, dim: int, line: mt.Family) -> None:
        self.dim, self._line, self._gaussian = dim, line, MultivariateGaussian(dim, line)
        self.elliptical = self._kernel = _Kernel()
        self.domains = {
            "df": mt.positive,
            "location": Vectors(dim),
            "scatter": PositiveDefinite(dim),
        }
        self.support = (Support.of(mt.reals),) * dim

    def __repr__(self) -> str:
        return f"student_t(dim={self.dim})"

    def in_dimension(self, dim: int) -> mt.Family | None:
        return self._line if dim == 1 else super().in_dimension(dim)

    @property
    def polynomial(self) -> bool:
        return False

    def derive_moment(self, index: Index) -> NoReturn:
        raise mt.FamilyError(f"{self} is not polynomial: its moments are infinite from order df")

    def limit(self, name: str) -> str | None:
        return self._line.limit(name)

    def spread(self, values: Values) -> tuple[Array, Array]:
        return self._gaussian.spread(_gaussian_values(values))

    def mean_and_covariance(self, values: Values) -> tuple[Array, Array]:
        df, location, scatter = (np.asarray(values[name]) for name in self.names)
        heavy = np.where(np.eye(self.dim, dtype=bool) & (df > 1), np.inf, np.nan)
        mean = location if df > 1 else np.full(self.dim, np.nan)
        return mean, scatter * df / (df - 2) if df > 2 else heavy

    def member_near(self, centres: Array, variances: Array) -> Values:
        df, scatter = np.full(len(centres), _FIRST_DF), variances[:, None] * np.eye(self.dim)
        return {"df": df, "location": centres, "scatter": scatter}

    def symmetry(self, axis: int) -> tuple[Array, Array]:
        own = np.eye(self.dim)[axis]
        scatter = self.domains["scatter"].pack(own + own[:, None])
        return np.r_[0, own, scatter], np.r_[0, own, 0 * scatter]

    def _fall(self, squares: Array, df: Array) -> Array:
        """The log density less that of the Gaussian at its mean."""
        peak = self._kernel.log_kernel(np.zeros(()), self.dim)
        return np.asarray(self._kernel.log_kernel(squares, self.dim, df) - peak)

    @np.errstate(all="ignore")
    def logpdf(self, x: Array, values: Values) -> Array:
        own = _gaussian_values(values)
        top, logs = (self._gaussian.logpdf(y, own) for y in (np.asarray(own["mean"]), x))
        found = top + self._fall(2 * (top - logs), np.asarray(values["df"]))
        return np.where(top > -np.inf, found, -np.inf)

    def derivatives(self, x: Array, values: Values) -> Derivatives:
        """Through the Gaussian's log density: its value at the mean, and its fall to each row."""
        # A pinned parameter lacks the axes of the others.
        values = self.unpack(self.pack(values))
        own, df, dim = _gaussian_values(values), values["df"], self.dim
        top, rows = (self._gaussian.derivatives(y, own) for y in (own["mean"], x))
        squares = 2 * (top.value - rows.value)
        total, ratio = df + squares, squares / df
        pull, cross = (df + dim) / total, (squares - dim) / total**2
        falls = np.stack(rows.slopes, axis=-1) - np.stack(top.slopes, axis=-1)
        in_df = psi((df + dim) / 2) - psi(df / 2) - dim / df - np.log1p(ratio) + pull * ratio
        bend = (polygamma(1, (df + dim) / 2) - polygamma(1, df / 2)) / 2 + dim / df**2
        bend = bend + ratio * (1 / total + cross - pull / df)

        def curvature(weights: Array) -> Array:
            height = top.curvature((weights * (1 - pull)).sum(axis=-1, keepdims=True))
            # The height at the mean does not depend on where that is.
            height[..., :dim, :dim] = 0
            outer = (falls * (2 * weights * pull / total)[..., None]).mT @ falls
            rest = rows.curvature(weights * pull) + height + outer
            side = (weights * cross)[..., None, :] @ falls
            corner = (weights * bend / 2).sum(axis=-1)[..., None, None]
            return np.block([[corner, side], [side.mT, rest]])

        slopes = [
            pull * fall + base
            for fall, base in zip(np.moveaxis(falls, -1, 0), top.slopes, strict=True)
        ]
        return Derivatives(top.value + self._fall(squares, df), [in_df / 2, *slopes], curvature)

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        draws = self._gaussian.sample(
            rng, n, {"mean": np.zeros(self.dim), "covariance": values["scatter"]}
        )
        widths = self._kernel.stretches(rng, np.full((n, 1), values["df"]))
        return np.asarray(values["location"] + widths * draws)

    def to_scipy(self, values: Values) -> Any:
        from scipy.stats import multivariate_t

        return multivariate_t(values["location"], values["scatter"], values["df"])


def _gaussian_values(values: Values) -> Values:
    return {"mean": values["location"], "covariance": values["scatter"]}
