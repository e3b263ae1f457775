"""Climbing a regression's likelihood on one sample, and judging where a climb has ended."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.estimate import effort
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.moving_ends import orders_beside
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.stage import Stage
from momentry.estimate.linked.linked_problem import LinkedProblem
from momentry.estimate.search import degeneracy
from momentry.estimate.search.degeneracy import Diagnosis, diagnosis
from momentry.estimate.search.em import posterior
from momentry.model.covariates import Link
from momentry.model.regression import Regression
from momentry.model.smoothness import end_movers
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: No density is narrower than this share of the values' own scale, unless it has collapsed.
_NARROWEST = 1e-9
#: An end presses on a row within this share of the usual distance, over the number of rows.
_PRESSED = 1e-2
#: Corners and edges are smoothed by these amounts in turn.
_SMOOTHINGS = 0.2 ** np.arange(9)


class LinkedStage(Stage):
    """Its steps are Newton's. Widths are read from each component's density at its own rows."""

    problem: LinkedProblem
    family: Regression
    steps, has_costly_steps = None, True

    def __init__(self, problem: LinkedProblem, sample: Sample, rng: np.random.Generator) -> None:
        super().__init__(problem, sample, rng)
        #: On the sample's own records, even if `likelihood` comes to pass over more rows.
        self._own = self.likelihood
        self.records = sample.records
        self.covariates = sample.covariates_in(self.records.values)
        self._design = problem.covariates.design(self.covariates)

    def explains(self, state: Array) -> bool:
        return False

    def in_rows(self, states: Array) -> dict[str, Any]:
        """The base's parameters, which broadcast against (lanes, records)."""
        return self.family.in_rows(self.family.unpack(states[:, None]), self._design)

    def largest_terms(self, link: Link) -> Array:
        """The greatest size of each working term."""
        some = self.covariates[:: 1 + len(self.covariates) // effort.MOST_ROWS]
        return np.asarray(np.abs(self.problem.covariates.design(some)(link)).max(axis=1))

    @np.errstate(all="ignore")
    def classes(self, states: Array) -> tuple[Array, Array, Array]:
        """Each component's share of each record, its weight there, and its own log-likelihood."""
        terms, values = self._terms(self._own, states), self.in_rows(states)
        weights = (
            c.weight(values) + 0 * np.isnan(terms[:, 0]) for c in self.family.base.components
        )
        logs = terms - np.log(shares := np.stack(list(weights), axis=1))
        posterior(terms)
        return terms, shares, logs

    # Degeneracy

    @cached_property
    def _densities(self) -> Array:
        """For each component, marks the records at which it has a density."""
        low, high = self.records.values.T[:2]
        supports = (c.part.family.support[0] for c in self.family.base.components)
        exact = (low == high) & self.sample.pointwise
        return np.array([exact & own.has_density & ~own.on_atom(low) for own in supports])

    @cached_property
    def _log_scales(self) -> Array:
        """Of each value: the data's scale, or its distance from an end of the support if less."""
        gaps = np.abs(self.records.values[:, :1] - self.family.support[0].ends).min(axis=1)
        return np.asarray(np.log(np.fmin(gaps, self.problem.scale[0]) + 1e-300))

    @cached_property
    def _log_steps(self) -> Array:
        """The least width that each value can show. Tied values were rounded."""
        finest = self._log_scales + np.log(_NARROWEST)
        x = np.unique(self.records.values[exact := self._densities.any(axis=0), 0])
        if self.k == 1 or len(x) < 2 or len(x) > 0.99 * self.records.respondents[exact].sum():
            return np.asarray(finest)
        return np.asarray(np.minimum(np.log(np.diff(x).min()), self._log_scales))

    @cached_property
    def _plain_stage(self) -> Stage:
        base, rows = self.family.base, replace(self.sample, fractional=False)
        problem = Problem(base, rows).on(getattr(rows, "inner", rows))
        return Stage(problem, problem.sample, self.rng)

    @np.errstate(all="ignore")
    def diagnose(self, states: Array) -> Diagnosis:
        is_observed = isinstance(self.sample, Observed)
        if self.k == 1 and not (is_observed and self._densities.any()):
            return Diagnosis(*np.zeros((4, len(states), 1), dtype=bool))
        if not is_observed:
            # Only the weights differ between rows, so the components are judged as usual.
            shares = self.records.frequencies / self.records.count
            values, weights = self.in_rows(states), self.family.linked_weights
            for name in (name for simplex in weights for name in simplex.free):
                values[name] = (values[name] @ shares)[:, None]
            return self._plain_stage.diagnose(self.family.base.pack(values)[:, 0])
        classes, _, logs = self.classes(states)
        masses = classes * self.records.respondents
        dense = np.where(self._densities & np.isfinite(logs), masses, 0)
        heights = np.where(dense > 0, logs, 0)
        # A Gaussian's density is 1/√(2πe) over its deviation, in the geometric mean.
        widths, narrowness = (
            np.exp(-np.vecdot(dense, heights + scales) / dense.sum(axis=2) - 1.42)
            for scales in (self._log_scales, self._log_steps)
        )
        finest = np.where(dense > 0.5 * masses.max(), heights + self._log_scales, -np.inf).max(
            axis=2
        )
        narrowness = np.fmin(narrowness, np.exp(-finest) / _NARROWEST)
        ratios = np.fmax.reduce(widths, axis=1, keepdims=True) / widths
        gaps = np.abs(np.exp(logs[:, :, None] - logs[:, None]) - 1) @ self.records.frequencies
        found = diagnosis(
            masses.sum(axis=2),
            narrowness,
            # A line passes through two rows, so each slope costs a narrow component its evidence.
            fewest_rows=np.where(ratios > 2, degeneracy.FEWEST_ROWS + 2 * self._slopes, 0),
            thin=ratios > degeneracy.THIN_RATIO,
            repeats=np.tril(gaps < degeneracy.SAME * self.count, -1).any(axis=2),
            weighted=self.k > 1,
        )
        pressed = self._pressed_rows(states, dense, logs).any(axis=2)
        return found._replace(
            collapsed=found.collapsed | pressed, degenerate=found.degenerate | pressed
        )

    @cached_property
    def _slopes(self) -> Array:
        """For each component, the most that one of its parameters has."""
        coefficients = self.family.coefficients
        names = (c.part.names.values() for c in self.family.base.components)
        return np.array(
            [max((len(coefficients.get(n, " ")) - 1 for n in own), default=0) for own in names]
        )

    def _pressed_rows(self, states: Array, masses: Array, logs: Array) -> Array:
        """Marks where a moving end all but touches a row, and the density has not fallen there."""
        found, x = np.zeros(logs.shape, dtype=bool), self.records.values[:, 0]
        for c, part in enumerate(own.part for own in self.family.base.components):
            if any(sides := [own.any() for own in end_movers(part.family)]):
                ends = part.family.ends(part.values(self.in_rows(states)))
                gaps = np.minimum(
                    *(
                        np.abs(x - e) + (0 if s else np.inf)
                        for e, s in zip(ends, sides, strict=True)
                    )
                )
                gaps, own = gaps + 0 * masses[:, c], masses[:, c] > 1e-3 * masses.max()
                usual = np.vecdot(masses[:, c], np.where(own, logs[:, c], 0)) / masses[:, c].sum(
                    axis=1
                )
                near = gaps < _PRESSED * np.median(gaps, axis=1, keepdims=True) / len(x)
                found[:, c] = own & near & (logs[:, c] > usual[:, None] - 2)
        return found

    @np.errstate(all="ignore")
    def pressed_rows(self, state: Array) -> Array:
        """Marks the records on which a moving end of this member presses."""
        classes, _, logs = self.classes(state[None])
        return np.asarray(
            self._pressed_rows(state[None], classes * self._densities, logs)[0].any(axis=0)
        )

    @np.errstate(all="ignore")
    def end_orders(self, state: Array) -> Array:
        """Of one component's lower end and its upper, as the nearest exact row feels each."""
        base, rows = self.family.base, self.records.values
        if base.dim > 1 or not (self.sample.pointwise and end_movers(base).any()):
            return np.full(2, np.inf)
        values = self.in_rows(state[None])
        theta = np.broadcast_to(base.pack(values)[0], (len(rows), base.size))
        x = np.where(rows[:, 0] == rows[:, 1], rows[:, 0], np.nan)
        gaps = np.nan_to_num([np.abs(x - end) for end in base.ends(base.unpack(theta))], nan=np.inf)
        nearest = gaps.argmin(axis=1)
        return orders_beside(base, theta[nearest], x[nearest, None].repeat(2, axis=1)).diagonal()

    def is_pressed(self, z: Array) -> Array:
        """A collapsed component is not held at a width, as it has a different one in each row."""
        return np.asarray(self.diagnose(self.coordinates.parameters(z)).collapsed.any(axis=1))

    def is_degenerate(self, gaps: float | Array, z: Array) -> Array:
        if not any(support.has_density for support in self.family.support):
            return np.zeros(len(z), dtype=bool)
        return self.is_pressed(z)

    # Corners and edges

    def past_corners(self, z: Array, frozen: Array, tolerance: float) -> newton.Ascent:
        """Through the maxima of smooth likelihoods that tend to this one.

        Coefficients meet several corners at once, which no search along one axis can leave.
        """
        _, _, logs = self.classes(self.coordinates.parameters(z[None]))
        width, point = np.exp(-np.median(logs[0].max(axis=0))), z[None]
        for smoothing in _SMOOTHINGS[tolerance < _SMOOTHINGS] if self.dim == 1 else ():
            likelihood = Likelihood(self.coordinates, self._smoothed(smoothing, width))
            if smoothing == _SMOOTHINGS[0]:
                point = self._off_the_rows(likelihood, z)
            point = newton.ascend(
                likelihood.expansion,
                point,
                self.coordinates.bounds,
                size=self.count,
                tolerance=smoothing / 100,
                iterations=effort.RACE_STEPS,
                creep=smoothing / 100,
                frozen=frozen,
            ).z
        both = np.vstack([point, z])
        best = both[[self.likelihood.value(both).argmax()]]
        return newton.Ascent(
            best, self.likelihood.expansion(best), np.ones(1, bool), np.zeros(1, bool)
        )

    def _smoothed(self, smoothing: float, width: float) -> Sample:
        """Exact values as narrow intervals, for corners; and for edges, with a barrier.

        That is each value once more as either tail, whose logarithm falls without limit as an edge
        comes near. The smoothing is its frequency.
        """
        assert isinstance(self.sample, Observed)
        values, counts = self.records.values.copy(), self.records.frequencies
        exact = self._densities.any(axis=0)
        if self.k > 1 or (self.corners & ~self.edges).any():
            values[exact, :2] += smoothing * width * np.array([-0.5, 0.5])
        if self.k == 1 and self.edges.any():
            below, above = self.records.values[exact], self.records.values[exact]
            below[:, 0], above[:, 1] = -np.inf, np.inf
            values = np.vstack([values, below, above])
            counts = np.concatenate([counts, *[smoothing * counts[exact]] * 2])
        return replace(self.sample, ends=Table(values, counts))

    def _off_the_rows(self, likelihood: Likelihood, z: Array) -> Array:
        """With each edge moved out as a whole, as a barrier needs."""
        slopes = np.isin(self.family.entry_names, list(self.family.covariate_of))
        axes = np.eye(len(z))[self.edges & ~slopes & (self.k == 1)]
        points = z + np.array(list(product((-0.1, -1e-3, 1e-3, 0.1), repeat=len(axes)))) @ axes
        return np.asarray(points[[likelihood.value(points).argmax()]])
