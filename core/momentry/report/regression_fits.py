"""A fit with covariates, and its member at given values of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy.special import stdtrit

from momentry.conversion.frames import is_frame, named_columns
from momentry.data.samples.covariate_columns import require_among, values_of
from momentry.data.samples.linked_rows import member_at
from momentry.errors import DataError
from momentry.estimate.general.corners import corners_and_edges
from momentry.estimate.general.moving_ends import movers_of
from momentry.estimate.inference import derived as regions
from momentry.estimate.inference.profile import Intervals
from momentry.model.coordinates import coordinates_of
from momentry.model.covariates import terms_of
from momentry.model.distribution import member
from momentry.model.domains import reals
from momentry.model.entries import by_name, number_names, rests_of
from momentry.model.family import Family
from momentry.model.regression import Regression
from momentry.numeric.ndarrays import Array
from momentry.report.bare_findings import BareFindings
from momentry.report.doubts import FitWarning
from momentry.report.result import Fit


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(Fit):
    """A `Fit` whose ``params`` hold coefficients, such as ``"scale: voltage"``."""

    family: Regression

    def at(self, covariates: Any = None, /, **more: Any) -> Fit:
        given = {} if covariates is None else covariates
        if not (is_frame(given) or hasattr(given, "items")):
            raise DataError('at takes a value for each covariate, as in at({"voltage": 200})')
        require_among(self.family.covariates, more)
        pairs = zip(*named_columns(given), strict=True) if is_frame(given) else given.items()
        row = {name: own if np.ndim(own) else [own] for name, own in [*pairs, *more.items()]}
        if (count := max(map(len, row.values()), default=1)) != 1:
            raise DataError(f"at takes one value for each covariate, and got {count:,} rows")
        values = values_of(self.family.covariates, row)
        for covariate, value in zip(self.family.covariates, values[0], strict=True):
            if np.isnan(value):
                raise DataError(f"the value of the covariate {covariate.name!r} is missing")
        return self.at_row(values[0])

    def at_row(self, own: Array) -> Fit:
        """`at`, where a factor is given by the position of its label.

        :meta private:
        """
        base, at = self.family.base, partial(member_at, own)
        params = member(base, at(self.distribution).params)
        resamples = None
        if self.resamples is not None:
            draws = [at(draw).params for draw in self._resampled]
            resamples = {name: np.array([draw[name] for draw in draws]) for name in params}
        covariance = self._covariance_at(own, params)
        errors = np.sqrt(np.abs(covariance.diagonal()))
        with np.errstate(all="ignore"):
            correlations = np.nan_to_num(covariance / errors / errors[:, None])
        return _FitAt(
            family=base,
            params=params,
            stderr=by_name(base, errors),
            log_likelihood=None,
            n=self.n,
            method=self.method,
            df=self.df,
            find=_FindingsAt(self, own, correlations[: base.size, : base.size]).itself,
            columns=self.columns,
            resamples=resamples,
            collapsed=self.collapsed,
            converged=self.converged,
            whole=self,
            own=own,
        )

    def has_intervals_at(self, member: Fit) -> bool:
        """There are none where a slope has run away, as no climb comes back from there.

        :meta private:
        """
        if not np.isnan(member.family.pack(member.stderr)).any():
            return True
        lost = {name for name in self.family.names if np.isnan(self.stderr[name]).any()}
        return bool(lost & set(member.family.names)) and not lost & self.family.covariate_of.keys()

    def ends_at(self, rows: Array, q: float | None, level: float) -> Array:
        """For rows of covariates, the interval of a quantile or, without one, of the mean.

        :meta private:
        """
        known = np.array([self.has_intervals_at(self.at_row(own)) for own in rows])
        quantities = [
            _of_coefficients(own, near.value if near else attrgetter("mean"), near)
            for own in rows[known]
            for near in [None if q is None else regions.NearQuantile(q)]
        ]
        ends = np.full((len(rows), 2), np.nan)
        if quantities:
            ends[known] = self._ends(quantities, level)
        return ends

    def _covariance_at(self, own: Array, params: Mapping[str, Any]) -> Array:
        """Of the member's numbers, by the delta method."""
        family, base, coordinates = self.family, self.family.base, coordinates_of(self.family.base)
        with np.errstate(all="ignore"):
            slopes = coordinates.with_jacobian(coordinates.of(base.pack(params))[None])[1][0]
        chain = np.zeros((base.size, family.size))
        for name, span in family.scalars.slices.items():
            if name in family.links:
                terms = terms_of(family.covariates, family.links[name], own[None])[:, 0]
                chain[:, family.span_of(name)] = slopes[:, span] * terms
            else:
                chain[span, family.slices[name]] = np.eye(base.domains[name].size)
        chain, known = np.vstack([chain, rests_of(base)[0] @ chain]), self.parameter_covariance
        found = chain @ np.nan_to_num(known) @ chain.T
        lost = (chain[:, np.isnan(known.diagonal())] != 0).any(axis=1)
        return np.where(lost | lost[:, None], np.nan, found)

    def _reach(self, level: float) -> float:
        """A density's width is taken from what the slopes leave, as in Student's t."""
        spent = len(self.family.covariate_of) + 1
        rows = self.n or 0
        if rows <= spent or not self.family.support[0].has_density:
            return super()._reach(level)
        return float(stdtrit(rows - spent, (1 + level) / 2) * np.sqrt(rows / (rows - spent)))

    def _region(self, level: float) -> regions.Region | None:
        """There is none about an edge, which moves every quantile and has no curvature."""
        base = self.family.base
        has_ends = corners_and_edges(base)[1].any() or movers_of(base).any()
        if has_ends and np.isnan(self.family.pack(self.stderr)).any():
            return None
        if not (region := super()._region(level)):
            return None
        widening = self._reach(level) / NormalDist().inv_cdf((1 + level) / 2)
        return replace(region, fall=region.fall * widening**2)

    def quantile(self, q: Any, level: float = 0.95) -> Any:
        self.family.refuse()

    def test_radius(self, epsilon: float) -> Any:
        self.family.refuse()


def fit_class(family: Family) -> type[Fit]:
    return RegressionFit if isinstance(family, Regression) else Fit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _FitAt(Fit):
    """One member, whose intervals are those of functions of the ``whole`` fit's coefficients."""

    whole: RegressionFit
    own: Array

    @property
    def remarks(self) -> tuple[str, ...]:
        pairs = zip(self.whole.family.covariates, self.own.tolist(), strict=True)
        values = (f"{covariate.name} = {covariate.written(x)}" for covariate, x in pairs)
        return (*self.whole.remarks, f"at {', '.join(values)}")

    def plot(self, *_: Any, **__: Any) -> Any:
        raise DataError("a member at given covariates has no rows of its own; plot the whole fit")

    def _ends(self, quantities: Sequence[regions.Quantity], level: float) -> Array:
        if not self.whole.has_intervals_at(self):
            return np.full((len(quantities), 2), np.nan)
        return self.whole._ends([_of_coefficients(self.own, *own) for own in quantities], level)


def _of_coefficients(
    own: Array, function: regions.Function, local: regions.Local | None
) -> regions.Quantity:
    """From a quantity of the member at these covariates."""

    def composed(inner: regions.Function) -> regions.Function:
        return lambda coefficients: inner(member_at(own, coefficients))

    return composed(function), local and (lambda near: composed(local(member_at(own, near))))


class _FindingsAt(BareFindings):
    def __init__(self, whole: RegressionFit, own: Array, correlations: Array) -> None:
        super().__init__(whole.method, {})
        self.whole, self.own, self.correlations = whole, own, correlations

    @property
    def warnings(self) -> list[FitWarning]:
        return self.whole.warnings

    def profiles_at(self, level: float) -> Intervals:
        """A parameter that is not linked keeps the interval that it has in the whole fit."""
        whole, base = self.whole, self.whole.family.base
        linked = [name for name in base.names if name not in whole.family.names]
        found = {row[0]: row[3:] for row in whole.rows(level) if row[0] in number_names(base)}
        ends = whole.at_row(self.own).derived(
            lambda at: np.hstack([at.params[n] for n in linked]), level
        )
        names = [n for own in linked for n in base.domains.get(own, reals).shown.entries(own)]
        return found | dict(zip(names, zip(ends.low, ends.high, strict=True), strict=True))

    def profile(self, names: Collection[str], level: float, unasked: bool = False) -> Intervals:
        return self.profiles_at(level)
