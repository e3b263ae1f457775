"""Every admissible solution of the moment equations, or else the nearest valid member."""

from dataclasses import dataclass

import numpy as np

from momentry.estimate import effort
from momentry.estimate.general.equations import Equations, further
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.placement import Shapes, around, place
from momentry.estimate.general.problem import Problem
from momentry.estimate.search import partition_starts
from momentry.model.moments.fibre import generic_fibre
from momentry.numeric.continuation import solved
from momentry.numeric.ndarrays import Array

#: The moment equations are solved in full up to this order and this many unknowns.
SOLVED_ORDER, SOLVED_PARAMETERS = 40, 120
#: Past so many unknowns the equations are too ill-conditioned to be followed, or to give a start.
MOST_UNKNOWNS = 11
#: A solution is at a squared distance below this.
_SOLVED = 1e-16


@dataclass(frozen=True, eq=False)
class Solutions:
    """``admissible`` holds parameters in working units, and ``nearest`` coordinates.

    Parameters that must be whole are relaxed to real numbers in both.
    """

    admissible: Array
    nearest: Array
    complete: bool


def descend(equations: Equations, starts: Array, iterations: int) -> tuple[Array, Array]:
    """Local minima of the distance, best first."""
    z, cost = equations.minimise(starts, iterations, tolerance=1e-6)
    order = np.argsort(cost, kind="stable")[: max(1, int(np.isfinite(cost).sum()))]
    return z[order], cost[order]


def all_solutions(equations: Equations, known: Array | None = None) -> Solutions:
    """Search from many real starts, and follow every complex solution where they are few."""
    problem = equations.problem
    family, coordinates, rng = problem.family, problem.coordinates, np.random.default_rng(1)
    starts = _starts(problem, rng)
    z, cost = descend(equations, starts if known is None else np.concatenate([known, starts]), 150)
    z[:1], cost[:1] = equations.minimise(z[:1], 500, tolerance=1e-13)
    found = _admissible(equations, coordinates.parameters(z[cost < 1e-4]))
    fibre = generic_fibre(family, effort.MOST_LANES) if _worth_following(problem) else None
    complete = fibre is not None and fibre.complete and len(found) >= len(fibre.solutions)
    if fibre is not None and not complete:
        ends, complete = fibre.solve(equations.target, problem.centre, problem.scale)
        real = (np.abs(ends.imag) < 1e-5 * (np.abs(ends) + 1e-3)).all(axis=1)
        found = _admissible(equations, np.concatenate([found, ends[real].real]))
    if fibre is None and len(equations.indices) < family.size:
        found = found[:1]
    return Solutions(found, z[:1], complete)


def _starts(problem: Problem, rng: np.random.Generator) -> Array:
    """Coordinates from partitions of the data, or at random about their mean and spread."""
    count = (
        effort.FEW_LANES // 2
        if problem.k == 1
        else min(effort.FEW_LANES * problem.k, effort.MOST_LANES)
    )
    count = max(4, min(count, int(effort.SMALL_WORK) // max(problem.family.size, 1) ** 2))
    sample = problem.sample.coarsened(effort.OUTLINE, problem.family)
    if sample.points is None or problem.k == 1:
        shapes = around(problem.mean, problem.scale, problem.k, count, rng)
        return place(problem.coordinates, shapes, rng)
    partitions = partition_starts.partitions(problem.family, sample.points, count, rng)
    return place(
        problem.coordinates,
        Shapes.of_partitions(problem.family, sample, partitions, problem.scale),
        rng,
    )


def _worth_following(problem: Problem) -> bool:
    """Solutions multiply fast with the number of components that have several parameters."""
    crowded = problem.family.size > 2 * problem.k + 1 and problem.k > 2
    return problem.family.size <= MOST_UNKNOWNS and not crowded


def _admissible(equations: Equations, theta: Array) -> Array:
    """Polish by Newton's method, and keep the distinct solutions that lie in the domain."""
    problem = equations.problem
    family, coordinates = problem.family, problem.coordinates
    if not len(theta):
        return theta
    with np.errstate(all="ignore"):
        best, cost = theta.copy(), equations.distance(theta)
        cost[~coordinates.admissible(theta, relaxed=True)] = np.inf
        for _ in range(12 if len(equations.indices) == family.size else 0):
            gaps, jacobians = equations(theta)
            theta = theta - solved(jacobians, gaps[..., None])[..., 0]
            distance = equations.distance(theta)
            better = (distance < cost) & coordinates.admissible(theta, relaxed=True)
            best[better], cost[better] = theta[better], distance[better]
    order = np.argsort(cost, kind="stable")
    theta = np.array([problem.canonical(point) for point in best[order][cost[order] < _SOLVED]])
    if not len(theta):
        return best[:0]
    z = coordinates.of(theta)
    chain = coordinates.with_jacobian(z)[1]
    smallest = np.linalg.svd(equations.weights @ equations(theta)[1] @ chain, compute_uv=False)[
        :, -1
    ]
    # Singular solutions come in continua, such as all those with a weight of 0: one stands for all.
    singular, keep = smallest < 1e-7, [0]
    for i in range(1, len(z)):
        if np.abs(z[keep] - z[i]).max(axis=1).min() > 1e-4 and not (
            singular[i] and singular[keep].any()
        ):
            keep.append(i)
    return theta[keep]


def scores_of(problem: Problem, theta: Array) -> Array:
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
    order = np.argsort(-scores_of(problem, found.admissible), kind="stable")
    return Solutions(found.admissible[order], found.nearest, found.complete)


def whole_solutions(problem: Problem, solutions: Array) -> Array:
    """Those whose parameters are whole where they must be."""
    rounded = np.where(problem.coordinates.whole, np.rint(solutions), solutions)
    return np.asarray(rounded[(np.abs(rounded - solutions) <= 1e-5 * np.abs(rounded)).all(axis=1)])


def is_solvable(problem: Problem) -> bool:
    """Whether the moment equations are few enough, and of low enough order, for floating point."""
    if not problem.family.has_moments:
        return False
    if problem.family.size > (SOLVED_ORDER if problem.family.dim == 1 else SOLVED_PARAMETERS):
        return False
    return max(map(sum, problem.indices), default=0) <= 2 * SOLVED_ORDER
