"""The numeric functions that a family may offer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from momentry.errors import FamilyError
from momentry.model.parameters import Values
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array


class Derivatives(NamedTuple):
    """Log-likelihoods of rows, of shape (..., rows), to second order in the packed parameters.

    ``slopes`` has one array for each parameter. ``curvature`` takes a weight for each row to the
    weighted sum of their Hessians, of shape (..., parameters, parameters).
    """

    value: Array
    slopes: Sequence[Array]
    curvature: Callable[[Array], Array]


class Formulas:
    """The part of `Family` that evaluates and draws from one of its members."""

    support: tuple[Support, ...]
    #: Which of "logpdf", "cdf" and "sample" work.
    offers: frozenset[str] = frozenset()
    #: Which of "logpdf" and "cdf" it has only by inverting a generating function, in some part.
    derived_formulas: frozenset[str] = frozenset()

    @property
    def given_formulas(self) -> frozenset[str]:
        """Those of `offers` that its author wrote, and that can therefore be wrong."""
        return self.offers - self.derived_formulas

    def ends(self, values: Values) -> tuple[Any, Any]:
        """The ends of one univariate member's support."""
        return self.support[0].ends

    def logpdf(self, x: Array, values: Values) -> Array:
        """The log of the mass on an atom, and of the density elsewhere."""
        raise FamilyError(f"{self} has no density")

    def logpdf_inside(self, x: Array, values: Values) -> Array:
        """`logpdf` at points known to lie in `support`. It need not have the full shape."""
        return self.logpdf(x, values)

    def logpdf_seen(self, x: Array, values: Values) -> Array:
        """For one member: the marginal `logpdf` of the cells of each point that are not nan.

        This version is nan where several columns are partly seen. A family that knows its
        marginals does better.
        """
        absent = np.isnan(x) if len(self.support) == 1 else np.isnan(x).all(axis=-1)
        found = np.zeros(absent.shape)
        found[~absent] = self.logpdf(x[~absent], values)
        return found

    def derivatives(self, x: Array, values: Values) -> Derivatives | None:
        """Those of `logpdf` in closed form, for a family whose formula cannot take jets."""
        return None

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        """log P(X ≤ x) and log P(X > x), where the family has a formula for them."""
        return None

    def cdf(self, x: Array, values: Values) -> Array:
        raise self.no_cdf()

    @property
    def has_angles(self) -> bool:
        return any(support.period for support in self.support)

    def no_cdf(self) -> FamilyError:
        why = ", and no quantiles: an angle has no least value to count from" * self.has_angles
        return FamilyError(f"{self} has no distribution function{why}")

    def quantile(self, q: Array, values: Values, upper: bool) -> Array | None:
        """One member's quantiles, where the family has a formula; nan where that is not accurate.

        The levels are in a row, and are those of the ``upper`` tail if that is true. What it gives
        at 0 and 1 is not used, and floating-point errors are ignored while it runs.
        """
        return None

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        raise FamilyError(f"{self} has no sampler")

    def to_scipy(self, values: Values) -> Any:
        """The same member as one of scipy.stats's own distributions, frozen; or None."""
        return None
