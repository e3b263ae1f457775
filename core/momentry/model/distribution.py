"""One member of a family."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentry import limits
from momentry.conversion.frames import is_frame
from momentry.errors import DataError, FamilyError
from momentry.model.density.expectations import covariance, mean_and_variance
from momentry.model.density.partial_means import limited_means, tail_means
from momentry.model.density.quantiles import Quantiles
from momentry.model.density.tails import log_tails_of
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.points import points_of
from momentry.numeric.jets import value_of
from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array


def on_common_measure(family: Family, x: Array, terms: Array) -> Array:
    """Components' log densities, with none left for a density where another puts an atom."""
    if family.dim > 1 or not (family.support[0].has_atoms and family.support[0].has_density):
        return terms
    supports = (c.part.family.support[0] for c in family.components)
    atomic = np.array([np.broadcast_to(s.on_atom(value_of(x)), terms.shape[1:]) for s in supports])
    on_atom = (atomic & np.isfinite(terms)).any(axis=0)
    return np.where(~atomic & on_atom, -np.inf, terms)


def component_logpdfs(family: Family, x: Array, values: Values) -> Array:
    """log(weight · density) of each component, along a first axis.

    Parameters
    ----------
    family
        A family.
    x
        Points.
    values
        Its parameters by name, which broadcast against ``x``.

    Returns
    -------
    numpy.ndarray
    """
    with np.errstate(divide="ignore"):
        terms = [
            np.log(np.maximum(c.weight(values), 0)) + c.part.family.logpdf(x, c.part.values(values))
            for c in family.components
        ]
    return on_common_measure(family, x, np.stack(np.broadcast_arrays(*terms)))


def plain(values: Values) -> dict[str, Any]:
    """Values with Python floats in place of arrays of no dimensions."""
    return {name: value if np.ndim(value) else float(value) for name, value in values.items()}


def member(family: Family, given: Values) -> dict[str, Any]:
    """Check one member's values, and fill in the weights that take the rest."""
    values = {str(name): value for name, value in given.items()}
    for name in values:
        family.require(name)
    if missing := [name for name in family.domains if name not in values]:
        raise FamilyError(f"{family}: give a value for {', '.join(missing)}")
    for name, domain in family.domains.items():
        try:
            value = np.asarray(values[name], dtype=float)
        except (TypeError, ValueError):
            value = np.array(np.nan)
        if value.shape != domain.shape or not domain.contains(value):
            raise FamilyError(f"{family}: {name} must be {domain}, got {values[name]}")
        values[name] = value
    full = plain(family.unpack(family.pack(values)))
    for simplex in family.simplexes:
        rest = full[simplex.rest]
        if rest < -1e-9 or abs(float(values.get(simplex.rest, rest)) - rest) > 1e-6:
            weights = " + ".join([*simplex.free, simplex.rest])
            raise FamilyError(f"{family}: {weights} must be {simplex.total}")
        full[simplex.rest] = max(rest, 0.0)
    for constraint in family.constraints:
        if not constraint.subs(dict(zip(family.parameters, family.pack(full), strict=True))):
            raise FamilyError(f"{family}: the parameters must satisfy {constraint}")
    family.require_ties(full)
    return full


@dataclass(frozen=True, eq=False)
class Distribution:
    """A family with values for its parameters. Multivariate points lie along the last axis.

    Attributes
    ----------
    family : Family
    params : dict
    columns : tuple of str
        If there are any, the columns of a data frame are matched to them in any order.
    """

    family: Family
    params: dict[str, Any]
    columns: tuple[str, ...] = ()

    def _points(self, x: ArrayLike) -> Array:
        return points_of(x, self.family, self.columns)

    def _vouched(self, what: str, points: Array, found: Array) -> Any:
        """What was found at the points, with a warning if an inversion left some of it unknown."""
        unknown = np.isnan(found)
        if unknown.any() and self.family.derived_formulas:
            given = ~np.isnan(points if self.family.dim == 1 else points.sum(axis=-1))
            if count := int((unknown & given).sum()):
                warnings.warn(
                    f"the {what} of {self.family} is not known at {count} of these points, and is "
                    "nan there: it comes from inverting the generating function, and two rules "
                    "for that integral disagree",
                    RuntimeWarning,
                    stacklevel=3,
                )
        return np.array(found)[()]

    def logpdf(self, x: ArrayLike) -> Any:
        """The log of the density, or of the mass where there is an atom.

        For a point with missing cells it is the marginal one of the others; with no other, nan.

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        points = self._points(x)
        if not (absent := np.isnan(points)).any():
            found = self.family.logpdf(points, self.params)
        elif self.family.dim > 1:
            found = log_sum_exp(_seen_logpdfs(self, points))
        else:
            found = np.where(absent, np.nan, self.family.logpdf(points, self.params))
        return self._vouched("density", points, found)

    def pdf(self, x: ArrayLike) -> Any:
        """The density, or the mass where there is an atom.

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        """P(X ≤ x).

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        points = self._points(x)
        return self._vouched("tail", points, self.family.cdf(points, self.params))

    def _row(self, x: ArrayLike, what: str) -> tuple[Array, tuple[int, ...]]:
        if self.family.dim > 1:
            raise FamilyError(f"{what} needs one column, and {self.family} has {self.family.dim}")
        if "cdf" not in self.family.offers:
            raise self.family.no_cdf()
        points = self._points(x)
        return points.ravel(), points.shape

    def _log_tail(self, x: ArrayLike, upper: bool) -> Any:
        row, shape = self._row(x, "a tail")
        tail = log_tails_of(self.family, row, self.params)[upper] if len(row) else row
        tail = np.where(np.isnan(row), np.nan, tail)
        return self._vouched("tail", row.reshape(shape), tail.reshape(shape))

    def logcdf(self, x: ArrayLike) -> Any:
        """log P(X ≤ x), accurate far into the lower tail.

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        if self.family.dim > 1:
            with np.errstate(divide="ignore"):
                return np.log(self.cdf(x))
        return self._log_tail(x, upper=False)

    def logsf(self, x: ArrayLike) -> Any:
        """log P(X > x), accurate far into the upper tail.

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        return self._log_tail(x, upper=True)

    def sf(self, x: ArrayLike) -> Any:
        """P(X > x), the survival function.

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        return np.exp(self.logsf(x))

    def _quantile(self, q: ArrayLike, upper: bool) -> Any:
        row, shape = self._row(q, "a quantile")
        if len(outside := row[(row < 0) | (row > 1)]):
            raise DataError(f"a probability must be from 0 to 1, got {outside[0]:g}")
        return self._quantiles(row, upper).reshape(shape)[()]

    @cached_property
    def _quantiles(self) -> Quantiles:
        return Quantiles(self.family, self.params)

    def ppf(self, q: ArrayLike) -> Any:
        """The least x with P(X ≤ x) ≥ q. At 0 and 1 it gives the ends of the support.

        Parameters
        ----------
        q
            A probability, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        return self._quantile(q, upper=False)

    def isf(self, q: ArrayLike) -> Any:
        """The least x with P(X > x) ≤ q, accurate for a tiny q.

        Parameters
        ----------
        q
            A probability, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        return self._quantile(q, upper=True)

    def tail_mean(self, q: ArrayLike, *, lower: bool = False) -> Any:
        """The expected shortfall: the mean of the values in the highest share 1 − q.

        That is the mean of the quantiles above q, so an atom at the q-quantile counts in part. It
        is infinite where the tail has no mean.

        Parameters
        ----------
        q
            A probability, or an array of them.
        lower
            Whether to take the lowest share q instead, as for returns.

        Returns
        -------
        float or numpy.ndarray
        """
        row, shape = self._row(q, "a tail mean")
        tail = (row, 1 - row, -1) if lower else (1 - row, row, 1)
        found = tail_means(self.family, self.params, self.ppf(row), *tail)
        return self._vouched("tail mean", row.reshape(shape), found.reshape(shape))

    def limited_mean(self, limit: ArrayLike) -> Any:
        """E min(X, limit): the mean, where no value counts for more than the limit.

        Parameters
        ----------
        limit
            A number, or an array of them.

        Returns
        -------
        float or numpy.ndarray
        """
        row, shape = self._row(limit, "a limited mean")
        found = limited_means(self.family, self.params, row)
        return self._vouched("limited mean", row.reshape(shape), found.reshape(shape))

    @cached_property
    def _mean_and_variance(self) -> tuple[Array, Array]:
        return mean_and_variance(self.family, self.params)

    @property
    def mean(self) -> Any:
        """A number, or one for each column; infinite or nan where the tails are too heavy."""
        mean = self._mean_and_variance[0]
        return float(mean[0]) if self.family.dim == 1 else mean.copy()

    @property
    def variance(self) -> Any:
        """A number, or one for each column; infinite or nan where the tails are too heavy."""
        variance = self._mean_and_variance[1]
        return float(variance[0]) if self.family.dim == 1 else variance.copy()

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Array:
        """Random draws. Where some labels are text, they come in an array of objects.

        Parameters
        ----------
        n
            The number of draws.
        seed
            A seed, or a numpy generator.

        Returns
        -------
        numpy.ndarray
        """
        n = limits.whole_number("n", n, 0, limits.SAMPLE_VALUES // self.family.dim, DataError)
        draws = self.family.sample(np.random.default_rng(seed), n, self.params)
        texts = {
            i: s.levels for i, s in enumerate(self.family.support) if s.levels and s.levels.has_text
        }
        if not texts:
            return draws
        points = draws.reshape(n, self.family.dim)
        cells = points.astype(object)
        for axis, levels in texts.items():
            cells[:, axis] = np.array(levels.labels, dtype=object)[
                levels.positions(points[:, axis])
            ]
        return cells.reshape(draws.shape)

    def class_probabilities(self, x: ArrayLike) -> Array:
        """The probability that each point came from each component, along a last axis.

        A point with missing cells is judged by its others. With none, its probabilities are nan.

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        numpy.ndarray
        """
        return class_shares(self, points_of(x, self.family, self.columns, only_labels=True))

    def classify(self, x: ArrayLike) -> Any:
        """The likeliest component of each point, from 0; −1 if it is impossible or has no cell.

        Parameters
        ----------
        x
            A point, or an array of them.

        Returns
        -------
        int or numpy.ndarray
        """
        shares = self.class_probabilities(x)
        if is_frame(x) and shares.ndim > 2:
            if shares.shape[1] != 1:
                raise DataError(
                    f"the fit is of one column, and this frame has {shares.shape[1]}; choose one"
                )
            shares = shares[:, 0]
        return likeliest(shares)[()]

    @property
    def components(self) -> "list[tuple[float, Distribution]]":
        """The weight and the distribution of each component."""
        return [
            (
                float(c.weight(self.params)),
                Distribution(c.part.family, c.part.values(self.params), self.columns),
            )
            for c in self.family.components
        ]

    @property
    def covariance(self) -> Array:
        """A matrix, also in one dimension."""
        return covariance(self.family, self.params)

    def to_scipy(self) -> Any:
        """The same distribution, frozen, from scipy.stats.

        It is scipy's own where scipy has the family. Any other in one column is an `rv_discrete`
        if its values are whole numbers, and otherwise an `rv_continuous`, even with atoms.
        """
        if (own := self.family.to_scipy(self.params)) is not None:
            return own
        if self.family.dim > 1:
            raise FamilyError(
                f"{self.family.brief} has several columns, and no counterpart in scipy.stats; "
                "for a mixture, convert its components"
            )
        from momentry.model.scipy_members import frozen

        return frozen(self)


def _seen_logpdfs(member: Distribution, points: Array) -> Array:
    """log(weight · density) of each component, over the cells of each point that are not nan."""
    with np.errstate(divide="ignore"):
        seen = [np.log(w) + d.family.logpdf_seen(points, d.params) for w, d in member.components]
    return np.where(np.isnan(points).all(axis=-1), np.nan, seen)


def class_shares(member: Distribution, points: Array) -> Array:
    """Its `class_probabilities`, at points in which labels are already numbers."""
    return as_shares(class_terms(member, points))


def class_terms(member: Distribution, points: Array) -> Array:
    """log(weight · density) of each component at those points, along a first axis."""
    if member.family.dim > 1 and np.isnan(points).any():
        return _seen_logpdfs(member, points)
    return component_logpdfs(member.family, points, member.params)


def as_shares(terms: Array) -> Array:
    """From the components' log terms along a first axis to probabilities along a last."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.moveaxis(np.exp(terms - log_sum_exp(terms)), 0, -1))


def likeliest(shares: Array) -> Array:
    """The class with the greatest share along the last axis, from 0; −1 where they are nan."""
    return np.where(np.isnan(shares).any(axis=-1), -1, shares.argmax(axis=-1))
