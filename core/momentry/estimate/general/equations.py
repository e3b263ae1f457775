"""The moment equations, and the weighted distance between a member's moments and the data's."""

from dataclasses import dataclass
from functools import cached_property
from math import comb, prod

import numpy as np

from momentry.algebra.indices import Index, up_to
from momentry.data.summaries.power_sums import monomials
from momentry.estimate import effort
from momentry.estimate.general.problem import Problem
from momentry.model.moments.moment_map import moment_map
from momentry.numeric.least_squares import least_squares
from momentry.numeric.ndarrays import Array

#: In one column, so many orders beyond those of the equations serve to weigh and to test a fit.
_FURTHER_ORDERS = 2


def _pairs(indices: tuple[Index, ...]) -> tuple[tuple[Index, ...], Array]:
    """The distinct sums of two indices, and which of them each pair gives."""
    sums = [[tuple(np.add(a, b).tolist()) for b in indices] for a in indices]
    position = {
        index: i for i, index in enumerate(sorted({index for row in sums for index in row}))
    }
    return tuple(position), np.array(
        [[position[index] for index in row] for row in sums], dtype=int
    )


def _reference_covariance(indices: tuple[Index, ...]) -> Array:
    """Of the monomials under independent standard coordinates with no skew or excess."""
    exponents = np.array(indices)
    moments = np.array(
        [0.0 if n % 2 else prod(range(1, n, 2)) for n in range(2 * exponents.max() + 1)],
        dtype=float,
    )
    means = moments[exponents].prod(axis=1)
    return np.asarray(moments[exponents[:, None] + exponents].prod(axis=2) - np.outer(means, means))


def whitening(covariance: Array) -> Array:
    """W with W·covariance·Wᵀ = I, but for directions in which nothing varies."""
    sd = np.sqrt(np.maximum(np.diagonal(covariance), 1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    keep = values > 1e-13
    return np.asarray((vectors[:, keep] / np.sqrt(values[keep])).T / sd)


@dataclass(frozen=True, eq=False)
class Equations:
    """M_α(θ) = the sample's, for the chosen indices α, with θ in working units."""

    problem: Problem
    indices: tuple[Index, ...]

    @cached_property
    def target(self) -> Array:
        return self.problem.means(self.indices)

    def __call__(self, theta: Array) -> tuple[Array, Array]:
        problem = self.problem
        values, jacobians = moment_map(problem.family, self.indices)(
            theta, problem.centre, problem.scale
        )
        return values - self.target, jacobians

    def deviations(self, rows: Array) -> Array:
        """The monomials of these rows in working units, less their means over the data."""
        problem = self.problem
        return np.asarray(
            monomials((rows - problem.centre) / problem.scale, self.indices) - self.target
        )

    @cached_property
    def sample_covariance(self) -> Array | None:
        """Of the monomials over the data, if enough is known of them."""
        problem, order = self.problem, 2 * max(map(sum, self.indices))
        if (points := problem.sample.points) is None:
            if (problem.data.order or 0) < order:
                return None
            sums, where = _pairs(self.indices)
            return np.asarray(problem.means(sums)[where] - np.outer(self.target, self.target))
        total = np.zeros((len(self.indices),) * 2)
        for block in points.blocks(1 << 14):
            basis = self.deviations(block.values)
            total += (basis.T * block.frequencies) @ basis
        return total / points.count

    def model_covariance(self, theta: Array) -> Array:
        """Of the monomials under one member."""
        problem, (sums, where) = self.problem, _pairs(self.indices)
        products = moment_map(problem.family, sums)(theta[None], problem.centre, problem.scale)[0][
            0
        ]
        means = self(theta[None])[0][0] + self.target
        return np.asarray(products[where] - np.outer(means, means))

    def covariances(self, theta: Array) -> list[Array]:
        """The member's, where it is cheap or the only one; then the sample's, where it is known."""
        if self.sample_covariance is None:
            return [self.model_covariance(theta)]
        if self.problem.family.dim == 1 and max(map(sum, self.indices)) <= 8:
            return [self.model_covariance(theta), self.sample_covariance]
        return [self.sample_covariance]

    def weights_at(self, theta: Array) -> Array:
        """The optimal weights. The member's own covariance avoids a bias in small samples."""
        return whitening(self.covariances(theta)[0])

    @cached_property
    def weights(self) -> Array:
        """Polynomials orthonormal on the data; the reference fills in where the data cannot."""
        reference, covariance = _reference_covariance(self.indices), self.sample_covariance
        return whitening(reference if covariance is None else covariance + 1e-9 * reference)

    def minimise(
        self,
        starts: Array,
        iterations: int,
        frozen: Array | None = None,
        weights: Array | None = None,
        tolerance: float = 1e-9,
    ) -> tuple[Array, Array]:
        """From each start, the coordinates of a nearest valid member, and its squared distance."""
        coordinates = self.problem.coordinates
        whiten = self.weights if weights is None else weights

        def residuals(z: Array, _: Array) -> tuple[Array, Array]:
            theta, chain = coordinates.with_jacobian(z)
            gaps, jacobians = self(theta)
            gaps[~coordinates.valid(theta)] = np.nan
            return gaps @ whiten.T, whiten @ jacobians @ (
                chain if frozen is None else chain * ~frozen
            )

        return least_squares(residuals, starts, coordinates.reach, iterations, tolerance)

    def distance(self, theta: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(((self(theta)[0] @ self.weights.T) ** 2).sum(axis=1))


def further(problem: Problem) -> Equations:
    """All moments up to a few orders past those that the equations need, if they are known."""
    order = max(map(sum, problem.indices)) + (_FURTHER_ORDERS if problem.family.dim == 1 else 0)
    order = min(order, problem.data.order or order)
    if comb(problem.family.dim + order, order) > 10 * effort.MOST_PARAMETERS:
        return Equations(problem, problem.indices)
    indices = up_to(problem.family.dim, order)
    # A power past the size of a finite support is a combination of lower ones.
    sizes = [support.size or order + 1 for support in problem.family.support]
    indices = tuple(i for i in indices if all(n < size for n, size in zip(i, sizes, strict=True)))
    return Equations(
        problem, indices if len(indices) <= effort.MOST_PARAMETERS else problem.indices
    )
