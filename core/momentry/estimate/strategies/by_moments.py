"""The estimate from moments alone, with its standard errors and its rivals."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from momentry import progress
from momentry.errors import DataError
from momentry.estimate import policy
from momentry.estimate.general.boundary import boundary
from momentry.estimate.general.equations import Equations, further
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.moment_solutions import Solutions, all_solutions
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.widths import Judge
from momentry.estimate.inference.covariance import correlations, standard_errors
from momentry.estimate.outcome import Flaws, Rival
from momentry.estimate.strategies.found import Found, with_components
from momentry.numeric.ndarrays import Array

#: Stands for the sample size where it is not given, in tests that need only its order.
_SOME_ROWS = 1e3


@dataclass(frozen=True, eq=False, kw_only=True)
class MomentEstimate:
    """It minimises the gaps of ``equations`` under ``weights``, in working units."""

    z: Array
    theta: Array
    method: str
    equations: Equations
    weights: Array
    solutions: Solutions


def _scores(problem: Problem, theta: Array) -> Array:
    """Log-likelihoods, or else what further moments make of them, up to a constant."""
    if problem.has_likelihood:
        values = Likelihood(problem.coordinates, problem.sample).value(
            problem.coordinates.of(theta)
        )
        if np.isfinite(values).any():
            return values
    return -(problem.data.count or 1e12) * further(problem).distance(theta) / 2


def ranked_solutions(problem: Problem, known: Array | None = None) -> Solutions:
    """Best first. The search also starts from the coordinates ``known``."""
    found = all_solutions(Equations(problem, problem.indices), known)
    if len(found.admissible) < 2:
        return found
    order = np.argsort(-_scores(problem, found.admissible), kind="stable")
    return Solutions(found.admissible[order], found.nearest, found.complete)


def whole_solutions(problem: Problem, solutions: Array) -> Array:
    """Those whose parameters are whole where they must be."""
    rounded = np.where(problem.coordinates.whole, np.rint(solutions), solutions)
    return np.asarray(rounded[(np.abs(rounded - solutions) <= 1e-5 * np.abs(rounded)).all(axis=1)])


def is_solvable(problem: Problem) -> bool:
    """Whether the moment equations are few enough, and of low enough order, for floating point."""
    if not problem.family.has_moments:
        return False
    if problem.family.size > (
        policy.SOLVED_ORDER if problem.family.dim == 1 else policy.SOLVED_PARAMETERS
    ):
        return False
    return max(map(sum, problem.indices), default=0) <= 2 * policy.SOLVED_ORDER


def _estimate(problem: Problem, efficient: bool) -> MomentEstimate:
    """The best solution or the nearest member; if ``efficient``, improved with further moments."""
    if problem.family.dim == 1 and not is_solvable(problem):
        raise DataError(
            f"{problem.family} has too many parameters for an estimate from moments: the limit in "
            f"one column is {policy.SOLVED_ORDER}. Its likelihood needs the data and a density"
        )
    equations, solutions = Equations(problem, problem.indices), ranked_solutions(problem)
    coordinates, weights = problem.coordinates, equations.weights
    exact, wider = whole_solutions(problem, solutions.admissible), further(problem)
    widened = efficient and len(wider.indices) > len(equations.indices)
    if len(exact) and not widened:
        z, theta, method = coordinates.of(exact[0]), exact[0], "moments"
    else:
        starts = np.concatenate([coordinates.of(solutions.admissible), solutions.nearest])
        z, method = starts[0], "nearest moments"
        if widened:
            equations, method = wider, "weighted moments"
            ends, cost = equations.minimise(starts, 200)
            z = ends[cost.argmin()]
            for _ in range(3):
                weights = equations.weights_at(coordinates.parameters(z))
                z = equations.minimise(z[None], 100, weights=weights, tolerance=1e-13)[0][0]
        z = problem.in_order(_made_whole(equations, weights, z))
        theta = coordinates.parameters(z)
    return MomentEstimate(
        z=z, theta=theta, method=method, equations=equations, weights=weights, solutions=solutions
    )


def _made_whole(equations: Equations, weights: Array, z: Array) -> Array:
    """Round each parameter that must be whole, up or down, and fit the rest again."""
    coordinates, frozen = equations.problem.coordinates, np.zeros(len(z), dtype=bool)
    for j in np.flatnonzero(coordinates.whole).tolist():
        frozen[j] = True
        ends, cost = equations.minimise(coordinates.roundings(z, j), 100, frozen, weights, 1e-13)
        z = ends[cost.argmin()]
    return z


def _refitted(found: MomentEstimate, frequencies: Array) -> Array:
    """The members that lanes of frequencies give, each from the estimate."""
    problem, ends = found.equations.problem, []
    for own in frequencies:
        again = Equations(problem.reweighted(own), found.equations.indices)
        z = again.minimise(found.z[None], 200, weights=found.weights)[0][0]
        ends.append(_made_whole(again, found.weights, z))
    return problem.coordinates.parameters(np.array(ends))


def _sandwich(found: MomentEstimate) -> tuple[Array, Array, dict[str, float]]:
    """Standard errors, correlations, and the parameters that run to an end of their domain.

    The covariance is (JᵀWJ)⁻¹JᵀW·Σ·WJ(JᵀWJ)⁻¹/n, with Σ that of the monomials. The sample's Σ holds
    if the family is wrong, but rests on a few rows in the tails and is usually too small. So each
    parameter gets the larger of its errors under that and under the member's.
    """
    equations, weights, z = found.equations, found.weights, found.z
    problem, size = equations.problem, equations.problem.sample.count or _SOME_ROWS
    theta, chain = problem.coordinates.with_jacobian(z[None])
    jacobian = np.nan_to_num(weights @ equations(theta)[1][0] @ chain[0]) * size**0.5

    def height(points: Array) -> Array:
        with np.errstate(all="ignore"):
            gaps = equations(problem.coordinates.parameters(points))[0] @ weights.T
        # An exact solution is no limit, however little the data say about it.
        exact = (
            found.method == "moments" and np.abs(z[~problem.coordinates.linear]).max(initial=0) < 12
        )
        return np.asarray(
            np.nan_to_num(-size * np.vecdot(gaps, gaps) / 2 * (1e12 if exact else 1), nan=-np.inf)
        )

    limits, inverse = boundary(problem, z, jacobian.T @ jacobian, np.ones(len(z), bool), height)
    errors = []
    for covariance in equations.covariances(theta[0]):
        values, vectors = np.linalg.eigh(weights @ covariance @ weights.T)
        noise = vectors * np.sqrt(np.maximum(values, 0) * size / (problem.data.count or np.nan))
        root = inverse.root @ inverse.root.T @ jacobian.T @ noise
        errors.append(standard_errors(problem, z, inverse._replace(root=root), limits))
    return (
        np.fmax(errors[0], errors[-1]),
        correlations(problem, z, inverse._replace(root=root)),
        limits,
    )


def _ties(found: MomentEstimate) -> Iterator[tuple[Array, float]]:
    """The other solutions that are distinct optima, and how much worse each fits."""
    problem = found.equations.problem
    coordinates, others = (
        problem.coordinates,
        whole_solutions(problem, found.solutions.admissible)[1:],
    )
    for theta in others[: policy.ALTERNATIVES] if found.method != "weighted moments" else ():
        path = coordinates.parameters(np.linspace(found.z, coordinates.of(theta), 5))
        best, *between, score = _scores(problem, path)
        # With no dip on the way, the rival is a point on the slope of the same maximum.
        if min(between) < min(best, score) - 1e-3:
            yield theta, float(best - score)


def by_moments(problem: Problem, efficient: bool, impossible: bool) -> Found:
    """``impossible`` says that the likelihood was tried, and gave some row no density."""
    if not problem.rank:
        z = problem.coordinates.random(np.random.default_rng(0), 1)[0]
        theta, numbers = problem.coordinates.parameters(z), len(z) + len(problem.family.simplexes)
        return Found(
            z=z,
            theta=theta,
            method="moments",
            errors=np.full(numbers, np.nan if len(z) else 0.0),
            correlations=np.eye(len(z)),
            flaws=Flaws(),
            refit=lambda frequencies: np.tile(theta, (len(frequencies), 1)),
        )
    if not problem.family.has_moments:
        raise DataError(
            f"no member of {problem.family} was found that gives every row a positive density"
            if impossible
            else f"{problem.family} gives no moments, so it is fitted by likelihood alone"
        )
    progress.note("solving the moment equations")
    found = _estimate(problem, efficient and not problem.moving_atoms)
    errors, between, limits = _sandwich(found)
    unsolvable = None if len(found.solutions.admissible) else found.solutions.complete
    return Found(
        z=found.z,
        theta=found.theta,
        method=found.method,
        errors=errors,
        correlations=between,
        flaws=with_components(
            Flaws(limits=limits, impossible_rows=impossible, unsolvable=unsolvable),
            Judge(problem.family, problem.sample),
            problem.family,
            found.theta,
        ),
        refit=partial(_refitted, found),
        rivals=tuple(Rival(problem.values(theta), gap) for theta, gap in _ties(found)),
    )
