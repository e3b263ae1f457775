"""What a fit returns."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from momentry.data.samples.memberships import are_exact, observed_shares
from momentry.data.samples.sample import Shown
from momentry.data.summaries.sketch import as_count
from momentry.errors import DataError, suggestion
from momentry.estimate.angles import angle_parameters
from momentry.estimate.criteria import penalty
from momentry.estimate.fitter import surface_at
from momentry.estimate.inference import derived as regions
from momentry.estimate.inference.covariance import Errors
from momentry.estimate.inference.design import Design
from momentry.estimate.inference.goodness import Test
from momentry.estimate.inference.held import Cutoff
from momentry.guarantees.radius import RadiusTest, radius_test
from momentry.model.distribution import Distribution, likeliest
from momentry.model.domains import Interval, PositiveDefinite, Probabilities, unit_interval
from momentry.model.entries import by_name, number_names
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.report.doubts import FitWarning
from momentry.report.findings import USUAL_LEVEL, Findings
from momentry.report.fit_frames import as_frame
from momentry.report.fit_text import as_html, as_text
from momentry.report.plots.figures import figure

_METHODS = ("wald", "profile", "percentile")


def _require_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, got {level}")


def checked_shares(q: Any) -> Array:
    """The probabilities at which quantiles are asked for."""
    shares = np.asarray(q, dtype=float)
    if len(bad := shares[~((shares > 0) & (shares < 1))]):
        raise DataError(f"a quantile is at a probability between 0 and 1, got {bad[0]:g}")
    return shares


class Derived(NamedTuple):
    """An estimate and the ends of its interval; these are nan where there are no honest ones.

    Attributes
    ----------
    estimate, low, high : float or numpy.ndarray
    """

    estimate: Any
    low: Any
    high: Any


class _ReadAsDict:
    """A field that takes any mapping, and turns it into a dict when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: Mapping[str, Any]) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type) -> dict[str, Any]:
        if instance is None:
            # This tells `dataclass` that the field has no default.
            raise AttributeError(self._name)
        if not isinstance(value := vars(instance)[self._name], dict):
            value = vars(instance)[self._name] = dict(value)
        return value


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """An estimate, with how sure it is and what is doubtful about it.

    Attributes
    ----------
    family : Family
    params, stderr : dict
        The estimates and their standard errors, by name. An error is nan where there is none to
        give, and the warnings say why.
    log_likelihood, n : float or None
        None for a family with no density, or for moments without their sample size.
    method : str
        "likelihood", "spacings", "moments", "nearest moments", "weighted moments" or "projection".
    df : int
        The number of parameters that the data can tell apart.
    columns : tuple of str
        The names of the data's columns, if they had any.
    resamples : dict or None
        After a bootstrap, each parameter's estimates.
    anchor, radius
        For a fit through projections: the directions used, as rows, and the radius of
        identifiability.
    collapsed : bool
        Whether a component has collapsed, which makes the log-likelihood meaningless.
    converged : bool
        False where the search ended while the likelihood was still rising.
    """

    family: Family
    params: dict[str, Any]
    stderr: dict[str, Any]
    log_likelihood: float | None
    n: float | None
    method: str
    df: int
    find: Callable[[], Findings]
    columns: tuple[str, ...] = ()
    #: A bounded summary of the data, for plots.
    summary: Shown | None = None
    resamples: dict[str, Array] | None = None
    anchor: Array | None = None
    radius: float | None = None
    collapsed: bool = False
    converged: bool = True
    #: What `icl` adds to `bic`.
    overlap: float | None = None
    #: What a survey's weights do to the errors, the intervals and the criteria.
    design: Design | None = None

    if not TYPE_CHECKING:
        # Most fits of a ranking are never asked for their errors, which are costly.
        stderr = _ReadAsDict()

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", None if self.n is None else as_count(self.n))

    @cached_property
    def findings(self) -> Findings:
        """What the other attributes are computed from, on demand. It is not public.

        :meta private:
        """
        return self.find()

    @property
    def moment_solutions(self) -> list[dict[str, Any]]:
        """Every admissible solution of the moment equations that was found, best first."""
        return self.findings.solutions[0]

    @property
    def moment_solutions_complete(self) -> bool:
        """Whether all complex solutions were followed, so that no admissible one can be missing."""
        return self.findings.solutions[1]

    @property
    def warnings(self) -> list[FitWarning]:
        """Sentences: what is doubtful, and what to do about it. Each has a stable ``code``."""
        return self.findings.warnings

    @property
    def alternatives(self) -> "list[Fit]":
        """The other regular maxima of the likelihood that the search found, best first."""
        return self.findings.alternatives

    @property
    def goodness(self) -> list[Test]:
        """The tests of fit that apply to these data."""
        return self.findings.goodness

    @property
    def distribution(self) -> Distribution:
        """The fitted member, with its density, tails, quantiles and sampler."""
        return Distribution(self.family, self.params, self.columns)

    @property
    def remarks(self) -> tuple[str, ...]:
        """Phrases that say how the data were observed.

        :meta private:
        """
        return getattr(self.summary, "remarks", ())

    def at(self, covariates: Any = None, /, **more: Any) -> "Fit":
        """For a fit with covariates, the member at given values of them.

        Parameters
        ----------
        covariates, **more
            A value for each covariate by its name: a mapping, one row of a frame, or keywords.

        Returns
        -------
        Fit
            With the family's own parameters. Its intervals, those of `quantile` and `derived`
            too, hold the uncertainty of all the coefficients.
        """
        raise DataError(f"at needs a fit with covariates, and {self.family.brief} has none")

    def _criterion(self, name: str) -> float | None:
        if self.log_likelihood is None or (self.n is None and name != "aic"):
            return None
        charge = (self.design_effect or 1) * penalty(name, self.df, self.effective_n)
        return float(charge - 2 * self.log_likelihood)

    @property
    def design_effect(self) -> float | None:
        """With ``sampling_weights``, the mean factor by which they inflate the variances; or None.

        The criteria then count each parameter so many times, and take `effective_n` for n.
        """
        return self.design.effect if self.design else None

    @property
    def effective_n(self) -> float | None:
        """(Σw)²/Σw² with ``sampling_weights``, and otherwise n."""
        return self.design.effective_size if self.design else self.n

    @property
    def aic(self) -> float | None:
        """2·df − 2·log-likelihood; lower is better."""
        return self._criterion("aic")

    @property
    def aicc(self) -> float | None:
        """AIC + 2·df·(df + 1)/(n − df − 1), for few rows; infinite unless n is over df + 1."""
        return self._criterion("aicc")

    @property
    def bic(self) -> float | None:
        """df·log n − 2·log-likelihood; lower is better."""
        return self._criterion("bic")

    @property
    def icl(self) -> float | None:
        """BIC − 2·Σ log(the probability of each row's class), from ``select(criterion="icl")``."""
        return None if self.bic is None or self.overlap is None else self.bic + self.overlap

    def intervals(
        self, level: float = USUAL_LEVEL, method: str | None = None
    ) -> dict[str, tuple[Any, Any]]:
        """Confidence intervals for the parameters.

        Parameters
        ----------
        level
            The chance with which each should hold the truth.
        method
            "wald", on a scale that keeps them in the domain; "profile", from the likelihood; or
            "percentile", after a bootstrap. By default it is the last if there was a bootstrap.
            Otherwise it is Wald's on many rows, and else a profile whose cutoff is calibrated to
            the level.

        Returns
        -------
        dict
            (low, high) for each parameter. An end is nan where there is no honest one to give.
        """
        _require_level(level)
        if method not in (None, *_METHODS):
            raise ValueError(f"there is no method {method!r}; {suggestion(str(method), _METHODS)}")
        if method == "percentile" or (method is None and self.resamples is not None):
            if self.resamples is None:
                raise DataError("percentile intervals need resamples; fit with bootstrap=")
            ends = [(1 - level) / 2, (1 + level) / 2]
            pairs = {
                name: np.where(np.isnan(self.stderr[name]), np.nan, np.quantile(x, ends, axis=0))
                for name, x in self.resamples.items()
            }
        elif method == "profile":
            names = number_names(self.family)
            found = self.findings.profile(names, level)
            low, high = (
                by_name(self.family, np.array([found[n][i] for n in names])) for i in (0, 1)
            )
            pairs = {name: np.array([low[name], high[name]]) for name in self.params}
        else:
            reach = self._reach(level) if method is None else Fit._reach(self, level)
            errors = self.stderr
            if self.design and method is None:
                errors = self.design.widened_errors(self.family, level)
            pairs = {name: self._wald(name, reach * errors[name]) for name in self.params}
            if method is None:
                findings = self.findings
                found = (
                    findings.usual_profiles if level == USUAL_LEVEL else findings.profiles_at(level)
                )
                for number, profiled in found.items():
                    # The name of a coefficient may hold brackets of its own.
                    name, _, index = (
                        (number, "", "") if number in pairs else number[:-1].partition("[")
                    )
                    place = tuple(int(i) for i in index.split(",") if i)
                    # A matrix is symmetric, and only one of two like entries is a number.
                    pairs[name].T[place] = pairs[name].T[place[::-1]] = profiled
        for name, turn in angle_parameters(self.family.unlinked).items():
            if name in pairs and not pairs[name][1] - pairs[name][0] < turn:
                pairs[name] = self.params[name] + turn * np.array([-0.5, 0.5])
        return {
            name: tuple(pair.tolist() if pair.ndim == 1 else pair) for name, pair in pairs.items()
        }

    def _reach(self, level: float) -> float:
        """How many standard errors to either side an interval goes, where it is Wald's."""
        return NormalDist().inv_cdf((1 + level) / 2)

    def _wald(self, name: str, margin: Any) -> Array:
        value, domain = self.params[name], self.family.domains.get(name, unit_interval)
        if isinstance(domain, Probabilities):
            with np.errstate(all="ignore"):
                logits, reach = np.log(value / (1 - value)), margin / (value * (1 - value))
                return unit_interval.constrain(np.array([logits - reach, logits + reach]))
        if isinstance(domain, PositiveDefinite):
            # The diagonal holds variances, which are positive.
            ends, own = np.array([value - margin, value + margin]), value.diagonal()
            np.einsum("...ii->...i", ends)[:] = own * np.exp(
                np.outer([-1, 1], margin.diagonal() / own).clip(-700, 700)
            )
            return ends
        if not isinstance(domain, Interval) or domain.unbounded or not margin:
            return np.array([value - margin, value + margin])
        with np.errstate(all="ignore"):
            slope = np.float64(1) / (value - domain.low) + np.float64(1) / (domain.high - value)
            ends = domain.constrain(
                domain.release(np.array(value)) + np.array([-1, 1]) * margin * slope
            )
        return np.sort(ends)

    def rows(self, level: float = USUAL_LEVEL) -> Iterator[tuple[str, float, float, float, float]]:
        """The table of the fit, with a row for each number.

        Parameters
        ----------
        level
            The chance with which each interval should hold the truth.

        Returns
        -------
        iterator of tuple
            (name, estimate, standard error, low, high).
        """
        intervals = self.intervals(level)
        for name, value in self.params.items():
            domain = self.family.domains.get(name, unit_interval).shown
            columns = (value, self.stderr[name], *intervals[name])
            yield from zip(
                domain.entries(name),
                *(domain.pack(np.asarray(c)).tolist() for c in columns),
                strict=True,
            )

    @cached_property
    def parameter_covariance(self) -> Array:
        """That of the estimates, in the order of ``family.parameters``.

        The row and the column of a parameter with no standard error are nan.
        """
        family = self.family
        if self.resamples is not None:
            found = np.cov(np.array([family.pack(m.params) for m in self._resampled]).T)
            lost = np.isnan(family.pack(self.stderr))
            return np.where(lost | lost[:, None], np.nan, found)
        return self._covariance(Errors(self.stderr, self.findings.correlations))

    def _covariance(self, of: Errors) -> Array:
        if (between := of.correlations) is None:
            raise DataError(
                "this fit has not kept the covariance of its parameters: they are too many, or it "
                "was saved by an earlier release. Fit again, with a bootstrap if need be"
            )
        errors = self.family.pack(of.named)
        return np.asarray(errors[:, None] * between * errors)

    @cached_property
    def _resampled(self) -> list[Distribution]:
        columns = self.resamples or {}
        draws = (
            dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True)
        )
        return [Distribution(self.family, draw, self.columns) for draw in draws]

    def _region(self, level: float) -> regions.Region | None:
        family, rows, irregular = self.family, self.findings.rows, self.findings.irregular
        if self.collapsed:
            return None
        if rows is not None and regions.are_followed(family, rows, self.stderr):
            return regions.by_likelihood(surface_at(family, rows, self.params), irregular, level)
        # A survey's region is that of its weighted likelihood, which `_ends` stretches.
        design = self.design
        covariance = (
            self._covariance(design.naive_errors()) if design else self.parameter_covariance
        )
        return regions.by_covariance(family, self.params, covariance, level)

    def _ends(self, quantities: Sequence[regions.Quantity], level: float) -> Array:
        """Of shape (quantities, 2)."""
        if self.resamples is not None:
            draws = [list(map(function, self._resampled)) for function, _ in quantities]
            shares = [(1 - level) / 2, (1 + level) / 2]
            return np.quantile(draws, shares, axis=1, method="closest_observation").T
        if confidence := self.findings.confidence:
            return confidence.of_functions(quantities, level)
        if region := self._region(level):
            falls = np.full(len(quantities), region.fall)
            if self.design:
                falls *= regions.stretches(self.design, quantities, self.distribution, level)
            return regions.ends_of(region, quantities, Cutoff(falls.repeat(2))).values.reshape(
                -1, 2
            )
        return np.full((len(quantities), 2), np.nan)

    def _each(
        self,
        quantities: Sequence[regions.Quantity],
        shape: tuple[int, ...],
        level: float,
        within: tuple[float, float] = (-np.inf, np.inf),
    ) -> Derived:
        _require_level(level)
        estimates = np.array(
            [function(self.distribution) for function, _ in quantities], dtype=float
        )
        found = np.tile(estimates, (3, 1))
        wanted = ~np.isnan(estimates) | (self.resamples is not None)
        if self.family.size:
            found[1:] = np.nan
        if self.family.size and wanted.any():
            found[1:, wanted] = self._ends(list(compress(quantities, wanted)), level).T.clip(
                *within
            )
        columns = found.reshape(3, *shape)
        return Derived(*(columns if shape else columns.tolist()))

    def derived(
        self, function: Callable[[Distribution], Any], level: float = USUAL_LEVEL
    ) -> Derived:
        """Any function of the distribution, with its confidence interval.

        Parameters
        ----------
        function
            From a `Distribution` to a number or an array, such as ``lambda d: d.sf(100)``.
        level
            The chance with which the interval should hold the truth.

        Returns
        -------
        Derived
            (estimate, low, high). The ends are the function's extremes over the members that the
            likelihood allows, or its percentiles after a bootstrap.
        """
        shape = np.shape(function(self.distribution))

        def entry(index: tuple[int, ...], member: Distribution) -> float:
            return float(np.asarray(function(replace(member, columns=self.columns)))[index])

        return self._each(
            [(partial(entry, index), None) for index in np.ndindex(shape)], shape, level
        )

    def quantile(self, q: Any, level: float = USUAL_LEVEL) -> Derived:
        """The value below which a share ``q`` of the distribution lies, with its interval.

        For truncated rows it is that of the distribution before truncation.

        Parameters
        ----------
        q
            A probability between 0 and 1, or an array of them.
        level
            The chance with which the interval should hold the truth.

        Returns
        -------
        Derived
            (estimate, low, high), as from `derived`.
        """
        shares = checked_shares(q)
        pairs: list[regions.Quantity] = [
            (near.value, near) for near in map(regions.NearQuantile, shares.flat)
        ]
        return self._each(pairs, shares.shape, level, self.family.support[0].ends)

    def classify(self, rows: Any, **observed: Any) -> Any:
        """The likeliest component of each row.

        Parameters
        ----------
        rows
            An array, or a frame, whose columns are matched by name. A row with missing cells is
            judged by its others. Also `censored` values.
        **observed
            How these rows were observed: ``event``, ``exposure``, ``errors`` and the others, as for
            `fit`. Any ``exposure``, ``errors`` or ``known`` columns that the fit had are needed. So
            are its covariates: as columns of the frame, or in ``covariates``, by their names.

        Returns
        -------
        numpy.ndarray
            Whole numbers from 0; and −1 for a row that has no cell, or that the fit rules out.
            `class_probabilities` says how sure each is.
        """
        if are_exact(self.distribution, self.summary, rows, observed):
            return self.distribution.classify(rows)
        return likeliest(self.class_probabilities(rows, **observed))

    def class_probabilities(self, rows: Any, **observed: Any) -> Array:
        """The probability that each row came from each component, along a last axis.

        Parameters
        ----------
        rows, **observed
            As for `classify`.

        Returns
        -------
        numpy.ndarray
        """
        if are_exact(self.distribution, self.summary, rows, observed):
            return self.distribution.class_probabilities(rows)
        return observed_shares(self.distribution, self.summary, rows, observed)

    def to_frame(self, level: float = USUAL_LEVEL) -> Any:
        """A pandas frame with a row for each number: its estimate, standard error and interval.

        For a family that takes labels, the index is the column, the label and the class.

        Parameters
        ----------
        level
            The chance with which each interval should hold the truth.

        Returns
        -------
        pandas.DataFrame
        """
        return as_frame(self, level)

    def to_scipy(self) -> Any:
        """The fitted distribution, frozen, from scipy.stats."""
        return self.distribution.to_scipy()

    def test_radius(self, epsilon: float) -> RadiusTest:
        """For a multivariate mixture, what the data show about its radius of identifiability.

        Parameters
        ----------
        epsilon
            The radius to test against.

        Returns
        -------
        RadiusTest
        """
        return radius_test(self.family, self.params, self.stderr, epsilon)

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        kind: str | None = None,
        *,
        level: float = USUAL_LEVEL,
        quantiles: Any = (),
    ) -> Any:
        """Draw the data and the fit.

        Parameters
        ----------
        path
            A file to which the figure is saved.
        kind
            "probability", on the paper that suits the family; "cdf"; "tail", on logarithmic axes;
            "return_level"; or "forest", for values with errors. By default it suits the data.
        level
            The chance with which the band should hold the truth, at each point.
        quantiles
            Probabilities whose quantiles are marked, each with its interval.

        Returns
        -------
        matplotlib.figure.Figure
        """
        _require_level(level)
        return figure(self, path, kind, level, checked_shares(quantiles).ravel().tolist())

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
