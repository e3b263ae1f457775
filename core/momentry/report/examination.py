"""From an `Estimate` to a `Fit`. What takes time beyond the estimate is computed when asked for."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows, rows_of
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.estimate import effort, fitter
from momentry.estimate.batched.screening import are_cleared
from momentry.estimate.calibration.confidence import Confidence, needs_calibration
from momentry.estimate.elliptical.layout import layout_for
from momentry.estimate.general import moment_solutions
from momentry.estimate.general.moving_ends import shifts_of
from momentry.estimate.general.overidentification import overidentification
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference import goodness
from momentry.estimate.inference.goodness import Cells, Test
from momentry.estimate.inference.held import is_on_labels
from momentry.estimate.inference.profile import Intervals, is_affordable, profile_intervals
from momentry.estimate.linked.linked_problem import in_working_terms
from momentry.estimate.outcome import BY_ROWS, Estimate, Flaws
from momentry.estimate.reductions import label
from momentry.model.distribution import Distribution
from momentry.model.entries import number_names
from momentry.model.leaves import elliptical_of
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table
from momentry.report import doubts
from momentry.report.doubts import FitWarning
from momentry.report.findings import Findings, without_rows
from momentry.report.regression_fits import fit_class
from momentry.report.result import Fit

#: Of the solutions for a product, which multiply, so many are listed.
_MOST_SOLUTIONS = 64


def fit_of(estimate: Estimate, lazily: bool = False) -> Fit:
    """Standard errors wait until they are read if they are costly, or ``lazily``."""
    family, flaws = estimate.family, estimate.all_flaws()
    return fit_class(family)(
        family=family,
        params=estimate.params,
        stderr=cast("dict[str, Any]", estimate.stderr)
        if lazily or estimate.stderr.costly
        else dict(estimate.stderr),
        log_likelihood=estimate.log_likelihood,
        n=estimate.n,
        method=estimate.method,
        df=estimate.df,
        find=partial(_examined, estimate),
        columns=estimate.columns,
        summary=estimate.shown,
        resamples=estimate.resamples,
        anchor=estimate.anchor,
        radius=_radius(estimate),
        collapsed=any(own.collapsed for own in flaws),
        converged=all(own.converged for own in flaws),
        overlap=estimate.overlap,
        design=estimate.design,
    )


def _radius(estimate: Estimate) -> float | None:
    inner = estimate.parts[0][1] if estimate.parts else estimate
    return None if estimate.anchor is None else inner.family.radius_bound(inner.params)


def _near_zero(estimate: Estimate) -> list[str]:
    """In a family of one component: the positive parameters that are below their standard errors.

    Wald's interval for their logarithm would span powers of ten that the data rule out.
    """
    family = estimate.family
    return [
        name
        for name, domain in family.domains.items()
        if len(family.components) == 1 and not domain.shape and domain.conic
        if not domain.unbounded and 0 < estimate.params[name] < estimate.stderr[name]
    ]


def _examined(estimate: Estimate) -> "_Examined":
    return _OfParts(estimate) if estimate.parts else _OfSample(estimate)


class _Examined(Findings):
    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        self._sample = estimate.sample

    @property
    def correlations(self) -> Array | None:
        return self.estimate.stderr.errors.correlations

    @cached_property
    def warnings(self) -> list[FitWarning]:
        return [
            *doubts.about_input(self.estimate),
            *self.own_warnings(),
            *doubts.about_choice(self.estimate),
        ]

    @cached_property
    def summary_is_data(self) -> bool:
        shown, n = self.estimate.shown, self.estimate.n or 0
        sample = self.estimate.sample
        if isinstance(shown, Observations):
            return sample is not None and sample.exact and len(sample.records) == len(shown.table)
        if sample is not None and sample.covariates:
            return False
        if not isinstance(shown, Table):
            return shown is not None
        kept = shown.dim > 1 or (
            sample is not None and sample.exact and len(sample.records) == len(shown)
        )
        return kept and math.isclose(shown.count, n) and (sample is None or sample.exact)

    @abstractmethod
    def own_warnings(self) -> list[FitWarning]:
        """Those that are not about the input."""

    @cached_property
    def alternatives(self) -> list[Fit]:
        with progress.watched():
            return list(map(fit_of, fitter.alternatives(self.estimate)))

    @property
    @abstractmethod
    def is_regular(self) -> bool:
        """Whether this is the highest maximum, and its likelihood ratios can be calibrated."""

    @cached_property
    def confidence(self) -> Confidence | None:
        estimate, family = self.estimate, self.estimate.family
        if not self.is_regular or (rows := self.rows) is None:
            return None
        if design := estimate.design:
            rows = rows.effective(design.weighting_effect)
        if not needs_calibration(family, rows, estimate.params, estimate.stderr):
            return None
        rivals = [other.params for other in self.alternatives]
        return Confidence(family, rows, estimate.params, estimate.stderr, rivals, design)


class _OfSample(_Examined):
    """For an estimate that was made from one sample."""

    @property
    def is_on_labels(self) -> bool:
        return is_on_labels(self.estimate.family)

    @property
    def _is_elliptical(self) -> bool:
        return layout_for(self.estimate.family) is not None and self.estimate.method == "likelihood"

    @cached_property
    def _problem(self) -> Problem | None:
        """For the moment equations; None where they do not apply, or are too many to list."""
        family, sample = self.estimate.family, self._sample
        if sample is None or sample.incomplete or self.estimate.df > effort.MOST_PARAMETERS:
            return None
        if family.takes_labels or sample.covariates:
            return None
        many = layout_for(family) or self.estimate.df > moment_solutions.SOLVED_PARAMETERS
        return None if elliptical_of(family) and many else Problem(family, sample)

    @property
    def rows(self) -> Sample | None:
        is_part = isinstance(self._sample, Observed) and not self._sample.exact
        return self._sample if self.estimate.method in BY_ROWS and not is_part else None

    @cached_property
    def _against_cdf(self) -> tuple[Test | None, Cells]:
        estimate, flaws = self.estimate, self.estimate.flaws
        if estimate.sample is None or flaws.no_density or flaws.collapsed:
            return None, []
        fitted = in_working_terms(Distribution(estimate.family, estimate.params), estimate.sample)
        return goodness.goodness_of_fit(*fitted, estimate.df, flaws.edges)

    @property
    def test_of_fit(self) -> Test | None:
        return self._against_cdf[0]

    def _on_axes(self) -> Test | None:
        """Where the rows were not kept, those that are shown are a fair sample of them."""
        estimate, sample = self.estimate, self._sample
        rows = sample.records if sample and sample.exact else estimate.shown
        if not isinstance(rows, Table) or estimate.collapsed or np.isnan(rows.values).any():
            return None
        return goodness.goodness_on_axes(Distribution(estimate.family, estimate.params), rows)

    def _of_moments(self) -> Test | None:
        """Hansen's test, where there is no distribution function or no row to set against it."""
        family, sample = self.estimate.family, self._sample
        has_levels = family.dim == 1 and "cdf" in family.offers and sample and sample.points
        if (has_levels and not self.estimate.flaws.no_density) or not (problem := self._problem):
            return None
        return overidentification(problem, problem.frame.working(family.pack(self.estimate.params)))

    @cached_property
    def goodness(self) -> list[Test]:
        test = self._on_axes() if self._is_elliptical else self.test_of_fit or self._of_moments()
        return [test] if test else []

    @cached_property
    def expected(self) -> Cells:
        return self._against_cdf[1]

    def own_warnings(self) -> list[FitWarning]:
        estimate, sample = self.estimate, self._sample
        profiled = bool(estimate.flaws.limits) and self._affords(self.irregular)
        found = list(doubts.about_estimate(estimate, profiled))
        if self._is_elliptical or elliptical_of(estimate.family):
            found += doubts.unresolved(estimate) if estimate.family.has_moments else ()
        elif sample and not (estimate.family.takes_labels or sample.incomplete):
            found += doubts.about_rows(estimate, sample)
        return found if self._is_cleared else [*found, *doubts.poor_fit(self.goodness, estimate)]

    @property
    def _is_cleared(self) -> bool:
        """Whether the screen that groups pass through shows that no test would warn.

        Its bound is too low to be of use for the many parameters of a mixture.
        """
        estimate, family, rows = self.estimate, self.estimate.family, self.rows
        if not (isinstance(rows, Rows) and rows.exact and rows.offset is None):
            return False
        if "goodness" in vars(self) or estimate.flaws != Flaws() or "cdf" not in family.offers:
            return False
        if family.dim > 1 or family.takes_labels or len(family.components) > 1:
            return False
        theta, poor = family.pack(estimate.params)[None], doubts.poor_level(estimate)
        return bool(are_cleared(family, theta, Ragged.single(rows.records), poor)[0])

    @cached_property
    def solutions(self) -> tuple[list[dict[str, Any]], bool]:
        estimate, problem = self.estimate, self._problem
        layout, complete = (
            layout_for(estimate.family),
            not (self._sample and self._sample.incomplete),
        )
        if layout and layout.k == 1 and not (estimate.family.ties or layout.tails) and complete:
            return [estimate.params], True
        if (
            problem is None
            or not problem.data.has_values
            or not moment_solutions.is_solvable(problem)
        ):
            return [], False
        if not problem.rank:
            return [estimate.params], not problem.family.size
        with progress.watched(), np.errstate(all="ignore"):
            progress.note("solving the moment equations")
            found = moment_solutions.ranked_solutions(
                problem, problem.position(estimate.params)[None]
            )
        return list(
            map(problem.values, moment_solutions.whole_solutions(problem, found.admissible))
        ), found.complete

    @cached_property
    def irregular(self) -> frozenset[str]:
        estimate = self.estimate
        whole = any(domain.whole for domain in estimate.family.domains.values())
        if estimate.method not in BY_ROWS:
            return frozenset()
        return frozenset(number_names(estimate.family) if whole else estimate.flaws.limits).union(
            _near_zero(estimate)
        )

    @property
    def is_regular(self) -> bool:
        estimate, family, flaws = self.estimate, self.estimate.family, self.estimate.flaws
        if estimate.is_rival or flaws.collapsed or flaws.redundant or flaws.no_density:
            return False
        if flaws.edges and flaws.end_order is None and family is not family.unlinked:
            return False
        if not flaws.converged and len(family.components) == 1:
            return False
        entries = zip(family.entry_names, family.entry_domains, shifts_of(family), strict=True)
        runs_away = any(
            d.unbounded and name in flaws.limits and not shift for name, d, shift in entries
        )
        return estimate.df == family.size - family.ties and not runs_away

    def _affords(self, names: Collection[str]) -> bool:
        """Whether these numbers are profiled without being asked for."""
        sample = self.rows
        return sample is not None and is_affordable(self.estimate.df, sample, len(names))

    def profile(self, names: Collection[str], level: float, unasked: bool = False) -> Intervals:
        estimate = self.estimate
        if (sample := self.rows) is None:
            return without_rows(estimate.method, unasked)
        if unasked and not self._affords(names):
            return {}
        with progress.watched():
            progress.note("profiling the likelihood")
            found = profile_intervals(
                fitter.surface_at(estimate.family, sample, estimate.params),
                names,
                level,
                estimate.design,
            )
        family = estimate.family
        for name, domain in zip(family.entry_names, family.entry_domains, strict=True):
            # A number without ends has no scale on which to walk back from infinity.
            if domain.unbounded and name in found and (end := estimate.flaws.limits.get(name)):
                found[name] = (math.nan, end) if end > 0 else (end, math.nan)
        return found


class _OfParts(_Examined):
    """For an estimate that was put together from those of its parts."""

    @cached_property
    def _parts(self) -> list[_Examined]:
        return [_examined(part) for _, part in self.estimate.parts]

    @cached_property
    def summary_is_data(self) -> bool:
        shown = self.estimate.shown
        if isinstance(shown, Table) and shown.dim == 1:
            return all(part.summary_is_data for part in self._parts)
        return super().summary_is_data

    @cached_property
    def rows(self) -> Sample | None:
        """The parts have their own intervals, but a function of the whole needs all its columns."""
        shown = self.estimate.shown
        if isinstance(shown, Table) and self.summary_is_data:
            return rows_of(shown) if self.estimate.method == "likelihood" else None
        return None

    @property
    def is_regular(self) -> bool:
        """An edge's cutoff has to be simulated, which a product's cannot be."""
        has_edges = any(flaws.edges for flaws in self.estimate.all_flaws())
        if has_edges and self.estimate.family.dim > 1:
            return False
        return all(part.is_regular for part in self._parts)

    def own_warnings(self) -> list[FitWarning]:
        return [
            doubts.within_part(w, part.estimate)
            for part in self._parts
            for w in part.own_warnings()
        ]

    @cached_property
    def goodness(self) -> list[Test]:
        return [
            replace(test, name=f"{test.name}, {label(columns)}") if columns else test
            for part in self._parts
            for columns in [part.estimate.columns]
            for test in part.goodness
        ]

    @cached_property
    def expected(self) -> Cells:
        return []

    @cached_property
    def solutions(self) -> tuple[list[dict[str, Any]], bool]:
        lists, complete = zip(*(part.solutions for part in self._parts), strict=True)
        choices = itertools.islice(itertools.product(*lists), _MOST_SOLUTIONS)
        listable = math.prod(map(len, lists)) <= _MOST_SOLUTIONS
        return [self.estimate.named(list(choice)) for choice in choices], listable and all(complete)

    def _renamings(self) -> list[dict[str, str]]:
        """For each part, the names that its numbers have in the whole."""
        return [
            {
                number: part.names[name] + bracket + index
                for number in number_names(own.family)
                for name, bracket, index in [number.partition("[")]
            }
            for part, own in self.estimate.parts
        ]

    @cached_property
    def irregular(self) -> frozenset[str]:
        pairs = zip(self._parts, self._renamings(), strict=True)
        return frozenset(outer[name] for part, outer in pairs for name in part.irregular)

    def profiles_at(self, level: float) -> Intervals:
        pairs = zip(self._parts, self._renamings(), strict=True)
        return {
            outer[name]: ends
            for part, outer in pairs
            for name, ends in part.profiles_at(level).items()
        }

    def profile(self, names: Collection[str], level: float, unasked: bool = False) -> Intervals:
        found: Intervals = {}
        for part, outer in zip(self._parts, self._renamings(), strict=True):
            if own := [inner for inner, name in outer.items() if name in names]:
                found |= {
                    outer[name]: ends for name, ends in part.profile(own, level, unasked).items()
                }
        return found
