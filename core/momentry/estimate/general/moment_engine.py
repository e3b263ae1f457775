"""The engine for moments alone: the generalised method of moments, with sandwich errors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from momentry import progress
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.engine import Engine, Kept
from momentry.estimate.general.boundary import boundary, information_at
from momentry.estimate.general.data_likelihood import lacks_density, log_likelihood_of
from momentry.estimate.general.equations import Equations, further
from momentry.estimate.general.moment_solutions import (
    SOLVED_ORDER,
    is_solvable,
    ranked_solutions,
    scores_of,
    whole_solutions,
)
from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.widths import Widths
from momentry.estimate.inference.covariance import Information, Inverse, Scores
from momentry.estimate.outcome import Flaws
from momentry.estimate.search.maxima import Maximum
from momentry.model.entries import number_count
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table


class MomentEngine(Engine[Array]):
    """A state is the packed parameters in working units. `maxima` chooses the equations.

    Where the estimate should be ``efficient``, further moments improve it. ``impossible`` says that
    the likelihood was tried, and gave some row no density.
    """

    def __init__(self, problem: Problem, kept: Kept, efficient: bool, impossible: bool) -> None:
        self.problem, self.kept, self._efficient = problem, kept, efficient
        self.family, self.weight, self.df = problem.family, 1.0, problem.rank
        self.method, self._impossible = "moments", impossible
        if problem.rank and not self.family.has_moments:
            raise DataError(
                f"no member of {self.family} was found that gives every row a positive density"
                if impossible
                else f"{self.family} gives no moments, so it is fitted by likelihood alone"
            )
        if problem.rank and self.family.dim == 1 and not is_solvable(problem):
            raise DataError(
                f"{self.family} has too many parameters for an estimate from moments: the limit in "
                f"one column is {SOLVED_ORDER}. Its likelihood needs the data and a density"
            )

    def maxima(self, start: Values | None) -> list[Maximum[Array]]:
        """The best solution or the nearest member, and then the other solutions."""
        problem, coordinates = self.problem, self.problem.coordinates
        if not problem.rank:
            self._z = coordinates.random(np.random.default_rng(0), 1)[0]
            theta = coordinates.parameters(self._z)
            return self._examined(theta, _nothing_known(problem), Flaws())
        progress.note("solving the moment equations")
        equations, solutions = Equations(problem, problem.indices), ranked_solutions(problem)
        exact, wider = whole_solutions(problem, solutions.admissible), further(problem)
        efficient = self._efficient and not problem.moving_atoms
        widened = efficient and len(wider.indices) > len(equations.indices)
        self._equations, self._weights = wider if widened else equations, equations.weights
        if len(exact) and not widened:
            self._z, theta = coordinates.of(exact[0]), exact[0]
        else:
            self.method = "weighted moments" if widened else "nearest moments"
            starts = np.concatenate([coordinates.of(solutions.admissible), solutions.nearest])
            z = self._reweighted_minimum(starts) if widened else starts[0]
            self._z = problem.in_order(self._made_whole(self._equations, z))
            theta = coordinates.parameters(self._z)
        information, limits = self._sandwich()
        with np.errstate(all="ignore"):
            shapes = Shapes.of(self.family, theta[None])
            components = Widths(self.family, problem.sample).diagnose(shapes)
        no_density = self._efficient and lacks_density(problem, theta)
        flaws = Flaws(
            limits=limits,
            no_density=no_density,
            impossible_rows=self._impossible and not no_density,
            unsolvable=None if len(solutions.admissible) else solutions.complete,
            **components.positions(),
        )
        rivals = () if widened else self._distinct_optima(exact[1 : 1 + effort.ALTERNATIVES])
        return [*self._examined(theta, information, flaws), *rivals]

    def _examined(
        self, theta: Array, information: Information, flaws: Flaws
    ) -> list[Maximum[Array]]:
        self._log_likelihood, error = log_likelihood_of(self.problem, self._z, theta)
        self._information, self._flaws = information, replace(flaws, summary_error=error)
        return [Maximum(theta, 0.0, converged=True)]

    def _reweighted_minimum(self, starts: Array) -> Array:
        """Hansen's iteration between the minimum and the optimal weights there."""
        ends, cost = self._equations.minimise(starts, 200)
        z = ends[cost.argmin()]
        for _ in range(3):
            self._weights = self._equations.weights_at(self.problem.coordinates.parameters(z))
            z = self._equations.minimise(z[None], 100, None, self._weights, 1e-13)[0][0]
        return np.asarray(z)

    def _made_whole(self, equations: Equations, z: Array) -> Array:
        """Round each parameter that must be whole, up or down, and fit the rest again."""
        coordinates, frozen = self.problem.coordinates, np.zeros(len(z), dtype=bool)
        for j in np.flatnonzero(coordinates.whole).tolist():
            frozen[j], starts = True, coordinates.roundings(z, j)
            ends, cost = equations.minimise(starts, 100, frozen, self._weights, 1e-13)
            z = ends[cost.argmin()]
        return z

    def _sandwich(self) -> tuple[Information, dict[str, float]]:
        """The information, and the parameters that run to an end of their domain.

        The covariance is (JᵀWJ)⁻¹JᵀW·Σ·WJ(JᵀWJ)⁻¹/n, with Σ that of the monomials. The sample's Σ
        holds if the family is wrong, but rests on a few rows in the tails and is usually too small.
        So the member's is given too.
        """
        problem, equations, weights, z = self.problem, self._equations, self._weights, self._z
        # Where the sample size is not given, the search for limits needs only its order.
        coordinates, size = problem.coordinates, problem.sample.count or 1e3
        theta, chain = coordinates.with_jacobian(z[None])
        jacobian = np.nan_to_num(weights @ equations(theta)[1][0] @ chain[0]) * size**0.5
        # An exact solution is no limit, however little the data say about it.
        exact = self.method == "moments" and np.abs(z[~coordinates.linear]).max(initial=0) < 12

        def height(points: Array) -> Array:
            with np.errstate(all="ignore"):
                gaps = equations(coordinates.parameters(points))[0] @ weights.T
            heights = -size * np.vecdot(gaps, gaps) / 2 * (1e12 if exact else 1)
            return np.asarray(np.nan_to_num(heights, nan=-np.inf))

        found = boundary(problem, z, jacobian.T @ jacobian, np.ones(len(z), bool), height)
        self._pulls, roots = weights.T @ jacobian * size**0.5 / (problem.data.count or np.nan), []
        for covariance in equations.covariances(theta[0]):
            values, vectors = np.linalg.eigh(weights @ covariance @ weights.T)
            variances = np.maximum(values, 0) * size / (problem.data.count or np.nan)
            roots.append(jacobian.T @ (vectors * np.sqrt(variances)))
        return replace(information_at(problem, z, found), sandwiches=tuple(roots)), found.limits

    def _distinct_optima(self, solutions: Array) -> Iterator[Maximum[Array]]:
        coordinates = self.problem.coordinates
        for theta in solutions:
            path = coordinates.parameters(np.linspace(self._z, coordinates.of(theta), 5))
            best, *between, score = scores_of(self.problem, path)
            # With no dip on the way, the rival is a point on the slope of the same maximum.
            if min(between) < min(best, score) - 1e-3:
                yield Maximum(theta, float(score - best), converged=True)

    def parameters(self, state: Array) -> dict[str, Any]:
        return self.problem.values(state)

    def log_likelihood(self, best: Maximum[Array]) -> float | None:
        return self._log_likelihood

    def diagnose(self, best: Maximum[Array]) -> Flaws:
        return self._flaws

    def information(self, best: Maximum[Array]) -> Callable[[], Information]:
        information = self._information
        return lambda: information

    def scores(self, best: Maximum[Array]) -> Scores | None:
        """The terms of the estimating equations, which are linear in the monomials."""
        if not self.problem.rank or (points := self.problem.sample.points) is None:
            return None
        return lambda span: self._equations.deviations(points.values[span]) @ self._pulls

    @property
    def records(self) -> Table:
        return self.problem.data.records

    def refit(self, best: Maximum[Array], frequencies: Array) -> list[dict[str, Any]]:
        if not self.problem.rank:
            return [self.parameters(best.state)] * len(frequencies)
        ends = []
        for own in frequencies:
            again = Equations(self.problem.reweighted(own), self._equations.indices)
            z = again.minimise(self._z[None], 200, weights=self._weights)[0][0]
            ends.append(self._made_whole(again, z))
        return list(map(self.parameters, self.problem.coordinates.parameters(np.array(ends))))


def _nothing_known(problem: Problem) -> Information:
    """For a family with no parameters, or none that acts on the distribution."""
    size, numbers = problem.family.size, number_count(problem.family)
    return Information(
        inverse=Inverse(np.eye(size), np.zeros((size, 0)), np.ones(size)),
        chain=np.eye(numbers, size),
        given=dict.fromkeys(range(numbers), np.nan if size else 0.0),
    )
