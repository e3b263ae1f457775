"""A mixture estimator with scikit-learn's interface. It needs the ``sklearn`` extra."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    check_random_state,
    validate_data,
)

from momentry.api.fitting import fit
from momentry.errors import DataError
from momentry.estimate.elliptical.layout import layout_for
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.fitter import in_dimension
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.leaves import elliptical_of
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table
from momentry.registry.discovery import BUILT_IN, registry
from momentry.report import doubts

__all__ = ["MomentMixture"]

#: What each ``covariance_type`` adds to the specification of a mixture.
_SETTINGS: dict[str, dict[str, Any]] = {
    "full": {},
    "tied": {"shared": ["covariance"]},
    "diag": {"structure": "diagonal"},
    "spherical": {"structure": "spherical"},
}
#: Up to so many rows are merged where they repeat, so that weights and repeats give one fit.
_MERGED_ROWS = 10_000


def _as_table(X: Array, weights: Array) -> Table:
    table = Table(X, None if (weights == 1).all() else weights)
    table = table if weights.all() else table.taking(weights > 0)
    if len(table) > _MERGED_ROWS:
        return table
    merged = table.distinct()
    return table if table.weights is None and len(merged) == len(table) else merged


class MomentMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's `GaussianMixture` with no starting values: the same methods and attributes.

    Parameters
    ----------
    n_components
        The number of components.
    family
        The specification of each one.
    covariance_type
        "full", "tied", "diag" or "spherical".
    reg_covar
        Added to the variances only where the rows cannot give a covariance matrix.
    refine
        As for `momentry.fit`.
    random_state
        For `sample`; the fit uses none.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_, converged_, lower_bound_
        As in scikit-learn.
    params_, stderr_, warnings_
        Those of `momentry.fit`.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        family: str = "gaussian",
        covariance_type: str = "full",
        reg_covar: float = 1e-6,
        refine: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar
        self.refine = refine
        self.random_state = random_state

    def _mixture(self, covariance_type: str) -> Family:
        if covariance_type not in _SETTINGS:
            known = ", ".join(map(repr, _SETTINGS))
            raise ValueError(f"covariance_type must be one of {known}, got {covariance_type!r}")
        form = registry().provided("mixture", BUILT_IN)
        mixture = form(self.family, k=self.n_components, **_SETTINGS[covariance_type])
        return in_dimension(mixture, self.n_features_in_)

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> "MomentMixture":
        """Estimate the mixture.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).
        y
            Ignored.
        sample_weight
            Frequencies: a weight of 2 is as if the row were there twice.

        Returns
        -------
        MomentMixture
            Itself.
        """
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        rows = _as_table(X, _check_sample_weight(sample_weight, X, ensure_non_negative=True))
        family = self._mixture(self.covariance_type)
        try:
            result = fit(family, rows.values, weights=rows.weights, refine=self.refine)
        except DataError as error:
            if family.structure or not (elliptical_of(family) and family.has_moments):
                raise
            member, value = self._with_ridge(family, rows, error), None
        else:
            self.stderr_, self.warnings_ = result.stderr, result.warnings
            self.converged_, self._df = result.converged, result.df
            member, value = result.distribution, result.log_likelihood or 0.0
        self._describe(member)
        value = member.logpdf(rows.x) @ rows.frequencies if value is None else value
        self.lower_bound_, self.n_iter_ = value / rows.count, 1
        self.lower_bounds_ = [self.lower_bound_]
        return self

    def _with_ridge(self, family: Family, rows: Table, reason: DataError) -> Distribution:
        """The classes of a spherical fit, each with its scatter and ``reg_covar``."""
        try:
            round_ones = fit(self._mixture("spherical"), rows.values, weights=rows.weights)
        except DataError:
            raise reason from None
        if not self.reg_covar > 0:
            raise reason
        masses = round_ones.distribution.class_probabilities(rows.values).T * rows.frequencies
        counts = masses.sum(axis=1) + 1e-100
        means = masses @ rows.values / counts[:, None]
        scatters = np.array(
            [np.cov(rows.values.T, aweights=own + 1e-100, bias=True) for own in masses]
        )
        if self.covariance_type == "tied":
            scatters[:] = np.average(scatters, axis=0, weights=counts)
        layout, covariances = layout_for(family), scatters + self.reg_covar * np.eye(rows.dim)
        assert layout
        params = layout.parameters(
            Mixture(layout.structure, counts / counts.sum(), means, covariances)
        )
        warnings.warn(doubt := doubts.ridge(reason), stacklevel=3)
        self.stderr_ = {name: value * np.nan for name, value in params.items()}
        self.warnings_, self.converged_, self._df = [doubt], False, family.size
        return Distribution(family, params)

    def _describe(self, member: Distribution) -> None:
        """Set the attributes that hold the parameters, in scikit-learn's shapes."""
        self.params_, self.family_ = member.params, repr(member.family)
        self._family = member.family
        weights, parts = zip(*member.components, strict=True)
        self.weights_ = np.array(weights)
        self.means_ = np.array([np.atleast_1d(part.mean) for part in parts])
        if self.covariance_type in ("diag", "spherical"):
            variances = np.array([np.atleast_1d(part.variance) for part in parts])
            self.covariances_ = variances if self.covariance_type == "diag" else variances[:, 0]
            self.precisions_ = 1 / self.covariances_
            self.precisions_cholesky_ = np.sqrt(self.precisions_)
            return
        covariances = np.array([part.covariance for part in parts])
        self.covariances_ = covariances[0] if self.covariance_type == "tied" else covariances
        self.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(self.covariances_)).mT
        self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.mT

    def _member(self) -> Distribution:
        check_is_fitted(self)
        return Distribution(self._family, self.params_)

    def _rows(self, X: Any) -> Array:
        rows: Array = validate_data(self, X, dtype=np.float64, reset=False)
        return rows if self.n_features_in_ > 1 else rows[:, 0]

    def score_samples(self, X: Any) -> Array:
        """The log density at each row.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).

        Returns
        -------
        numpy.ndarray
        """
        return np.asarray(self._member().logpdf(self._rows(X)))

    def score(self, X: Any, y: object = None) -> float:
        """The mean log density.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).
        y
            Ignored.

        Returns
        -------
        float
        """
        return float(self.score_samples(X).mean())

    def predict_proba(self, X: Any) -> Array:
        """The probability of each component, for each row.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).

        Returns
        -------
        numpy.ndarray
        """
        return self._member().class_probabilities(self._rows(X))

    def predict(self, X: Any) -> Array:
        """The likeliest component of each row.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).

        Returns
        -------
        numpy.ndarray
        """
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Array:
        """`fit`, and then `predict` for the same rows.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).
        y
            Ignored.
        sample_weight
            Frequencies: a weight of 2 is as if the row were there twice.

        Returns
        -------
        numpy.ndarray
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def bic(self, X: Any) -> float:
        """The BIC on these rows; lower is better.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).

        Returns
        -------
        float
        """
        scores = self.score_samples(X)
        return float(self._df * np.log(len(scores)) - 2 * scores.sum())

    def aic(self, X: Any) -> float:
        """The AIC on these rows; lower is better.

        Parameters
        ----------
        X
            Rows, of shape (samples, features).

        Returns
        -------
        float
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self._df)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Random rows.

        Parameters
        ----------
        n_samples
            How many.

        Returns
        -------
        tuple of numpy.ndarray
            The rows, and the component of each.
        """
        parts = self._member().components
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        counts = rng.multinomial(n_samples, self.weights_ / self.weights_.sum())
        draws = [part.sample(n, rng) for (_, part), n in zip(parts, counts, strict=True)]
        return np.concatenate(draws).reshape(n_samples, -1), np.repeat(range(len(parts)), counts)
