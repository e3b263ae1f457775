"""The Dirichlet and the multinomial, with one column for each part. Each row's total is its own.

Their likelihood is that of a row given its total, so rows as they come have no moments to match.
"""

from abc import abstractmethod
from functools import cache
from typing import Any, NoReturn

import numpy as np
import sympy
from scipy.special import gammaln, polygamma, psi, xlogy

import momentry as mt
from momentry.plugin import (
    Array,
    Derivatives,
    Index,
    PositiveVectors,
    Probabilities,
    Support,
    Values,
)


class _Composition(mt.Family):
    """Until it is given its columns it has ``dim`` 1, and no formulas."""

    name: str
    has_moments, given_totals = False, True

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def __repr__(self) -> str:
        return f"{self.name}(dim={self.dim})" if self.dim > 1 else self.name

    def in_dimension(self, dim: int) -> mt.Family | None:
        return type(self)(dim) if self.dim == 1 < dim else super().in_dimension(dim)

    @property
    def polynomial(self) -> bool:
        return False

    def derive_moment(self, index: Index) -> NoReturn:
        raise mt.FamilyError(f"{self} is not polynomial: it leaves each row's total open")

    @abstractmethod
    def logpdf(self, x: Array, values: Values) -> Array: ...


def _shares(parts: Array) -> Array:
    return np.asarray(parts / parts.sum(axis=-1, keepdims=True))


@cache
def _dirichlet_shares(dim: int) -> mt.Family:
    return mt.define(
        "dirichlet",
        {"alpha": PositiveVectors(dim)},
        dim=dim,
        support=mt.unit_interval,
        moment=lambda n, alpha: sympy.prod(map(sympy.rf, alpha, n)) / sympy.rf(sum(alpha), sum(n)),
        deferred=True,
    )


class Dirichlet(_Composition):
    """The density is that of all but one of a row's shares of its total."""

    name = "dirichlet"

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.domains, self.support = (
            {"alpha": PositiveVectors(dim)},
            (Support.of(mt.positive),) * dim,
        )
        self.offers = frozenset({"logpdf", "sample"} if dim > 1 else ())

    def of_shares(self) -> mt.Family | None:
        return _dirichlet_shares(self.dim) if self.dim > 1 else None

    def spread(self, values: Values) -> tuple[Array, Array]:
        alpha = np.asarray(values["alpha"])
        means = _shares(alpha)
        return means, means * (1 - means) / (1 + alpha.sum(axis=-1, keepdims=True))

    def mean_and_covariance(self, values: Values) -> tuple[Array, Array]:
        """Of the shares."""
        means = self.spread(values)[0]
        return means, (np.diag(means) - np.outer(means, means)) / (1 + np.sum(values["alpha"]))

    def member_near(self, centres: Array, variances: Array) -> Values:
        means = _shares(centres)
        spread = variances.sum(axis=-1) / centres.sum(axis=-1) ** 2
        total = np.clip((means * (1 - means)).sum(axis=-1) / spread - 1, 1, 1e6)
        return {"alpha": means * total[:, None]}

    @np.errstate(all="ignore")
    def logpdf(self, x: Array, values: Values) -> Array:
        alpha = np.asarray(values["alpha"])
        terms = (alpha - 1) * np.log(_shares(x)) - gammaln(alpha)
        return np.where(
            (x <= 0).any(axis=-1), -np.inf, gammaln(alpha.sum(axis=-1)) + terms.sum(axis=-1)
        )

    def derivatives(self, x: Array, values: Values) -> Derivatives:
        alpha = np.asarray(values["alpha"])
        total = alpha.sum(axis=-1, keepdims=True)
        slopes = psi(total) - psi(alpha) + np.log(_shares(x))
        bends = polygamma(1, total) - polygamma(1, alpha) * np.eye(self.dim)
        return Derivatives(
            self.logpdf(x, values),
            list(np.moveaxis(slopes, -1, 0)),
            lambda weights: weights.sum(axis=-1)[..., None, None] * bends,
        )

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        return rng.dirichlet(values["alpha"], n)

    def to_scipy(self, values: Values) -> Any:
        from scipy.stats import dirichlet

        return dirichlet(values["alpha"])


class Multinomial(_Composition):
    """It has no sampler, as it does not know the totals."""

    name = "multinomial"

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.domains = {"probabilities": Probabilities(dim)}
        self.support = (Support.of(mt.naturals),) * dim
        self.offers = frozenset({"logpdf"} if dim > 1 else ())

    def spread(self, values: Values) -> tuple[Array, Array]:
        """Of one trial."""
        p = np.asarray(values["probabilities"])
        return p, p * (1 - p)

    def member_near(self, centres: Array, variances: Array) -> Values:
        return {"probabilities": _shares(centres + 0.01 * centres.mean(axis=-1, keepdims=True))}

    @np.errstate(all="ignore")
    def logpdf(self, x: Array, values: Values) -> Array:
        terms = xlogy(x, values["probabilities"]) - gammaln(x + 1)
        outside = ((x < 0) | (x % 1 > 0)).any(axis=-1)
        return np.where(outside, -np.inf, gammaln(x.sum(axis=-1) + 1) + terms.sum(axis=-1))

    def derivatives(self, x: Array, values: Values) -> Derivatives:
        p = np.asarray(values["probabilities"])
        pulls = np.where(x > 0, x / p, 0)

        def curvature(weights: Array) -> Array:
            bends = weights[..., None, :] @ np.where(x > 0, pulls / p, 0)
            return np.asarray(-bends[..., -1:] - bends[..., :-1] * np.eye(self.dim - 1))

        slopes = np.moveaxis(pulls[..., :-1] - pulls[..., -1:], -1, 0)
        return Derivatives(self.logpdf(x, values), list(slopes), curvature)


dirichlet, multinomial = Dirichlet(1), Multinomial(1)
