"""EM for any mixture whose leaves follow from their means and variances in closed form.

The M-step matches those two moments of each class. That is exact where they are sufficient, and
otherwise near enough for a race. A state is the packed parameters.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from momentry.estimate import precision
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.placement import ClosedPlacement, Shapes, closed_placement
from momentry.estimate.search.em import Steps
from momentry.model.coordinates import coordinates_of
from momentry.model.density.density import density_of
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, has_own_weights, weights_of
from momentry.model.moments.matching import matching
from momentry.numeric.ndarrays import Array

#: Sums of squares about one origin serve while so many neighbouring values span this share of all.
_NEIGHBOURS, _LEAST_SPAN = 4, 1e-5


class MatchingSteps(Steps):
    """On the records of a likelihood. No variance falls below the ``floor`` of its column."""

    #: Whether each step is the true M-step, so that the steps lead to the maximum itself.
    exact = False

    def __init__(self, likelihood: Likelihood, placement: ClosedPlacement, floor: Array) -> None:
        self._likelihood, self._placement, self._floor = likelihood, placement, floor
        self._weights = weights_of(likelihood.family)

    def terms(self, states: Array) -> Callable[[Array], Array]:
        return lambda _: self._likelihood.terms(states, np.log(self._weights(states)))

    def summary(self, rows: Array, masses: Array) -> Array:
        shapes = Shapes.of_classes(rows, masses)
        np.maximum(shapes.variances, self._floor, out=shapes.variances)
        return self._placement(shapes)

    def maximised(self, summary: Array) -> Array:
        return summary

    def repaired(self, leaps: Array, safe: Array) -> Array:
        """A leap goes at most nine tenths of the way to an end of the domain."""
        low, high, near = 0.9 * self._placement.low, 0.9 * self._placement.high, 0.1 * safe
        leaps = np.fmin(np.fmax(leaps, low + near), high + near)
        return np.where(self._weights(leaps)[:, -1:] > 0, leaps, safe)

    def units(self, states: Array) -> Array:
        bounded = np.isfinite(self._placement.high - self._placement.low)
        return np.where(bounded | np.isinf(self._placement.low), 1.0, np.abs(states))


class PolynomialSteps(MatchingSteps):
    """Where the parameters enter the log density through a polynomial in x, of degree 1 or 2.

    Its values at two or three nodes then give those at all rows by one matrix product, and another
    gives the M-step's sums.
    """

    exact = True

    def __init__(self, likelihood: Likelihood, placement: ClosedPlacement, floor: Array) -> None:
        super().__init__(likelihood, placement, floor)
        (leaves,), rows = all_leaves(likelihood.family), likelihood.records.values
        self._density, self._entries = density_of(leaves.family), leaves.entries
        self._k, self._dim, self._degree = leaves.entries.shape
        ordered = np.sort(rows, axis=0)
        low, span = ordered[0], ordered[-1] - ordered[0]
        t = ((rows - low) / (span + (span == 0))).T
        if self._degree == 1:
            self._nodes, basis = np.column_stack([low, ordered[-1]]), [1 - t, t]
        else:
            self._nodes = np.column_stack([low, low + span / 2, ordered[-1]])
            basis = [(1 - t) * (1 - 2 * t), 4 * t * (1 - t), t * (2 * t - 1)]
        self._basis = np.stack(basis, axis=1).reshape(-1, len(rows))
        # What the parameters do not enter is the same for every member, so one member gives it.
        member, own = self._density.values(_some_member(leaves.family)), rows.T
        rest = self._density.log_density(own, True, member).sum(axis=0)
        rest -= self._density.log_density(self._nodes, True, member).ravel() @ self._basis
        self._basis = np.vstack([self._basis, np.ones(len(rows)), rest])
        self._features = np.hstack([np.ones((len(rows), 1)), rows, rows * rows][: 1 + self._degree])
        self._floor = np.maximum(floor, precision.ROUNDING * (ordered * ordered).max(axis=0))
        self._above, self._below = _m_step(likelihood.family)

    def terms(self, states: Array) -> Callable[[Array], Array]:
        values = self._density.values(states[:, self._entries])
        factors = np.empty((len(states), self._k, len(self._basis)))
        logs = self._density.log_density(self._nodes, True, values)
        factors[..., :-2], factors[..., -1] = logs.reshape(len(states), self._k, -1), 1
        np.log(self._weights(states), out=factors[..., -2])
        terms = (factors.reshape(-1, len(self._basis)) @ self._basis).reshape(
            len(states), self._k, -1
        )
        return lambda _: terms

    def summary(self, rows: Array, masses: Array) -> Array:
        sums = masses.reshape(-1, len(rows)) @ self._features
        counts = sums[:, :1] + 1e-200
        if self._degree == 2:
            totals, squares = sums[:, 1 : 1 + self._dim], sums[:, 1 + self._dim :]
            np.maximum(squares - totals * totals / counts, counts * self._floor, out=squares)
        theta = sums.reshape(len(masses), -1) @ self._above
        theta /= counts.reshape(len(masses), -1) @ self._below
        return self._placement.inside(theta)


@lru_cache(maxsize=128)
def _m_step(family: Family) -> tuple[Array, Array]:
    """θ is a ratio: of a linear map of each class's count, totals and squares, to one of counts."""
    (leaves,) = all_leaves(family)
    (k, dim, degree), solve = leaves.entries.shape, matching(leaves.family)
    assert solve and solve.affine is not None
    above, below = np.zeros((k, 1 + degree * dim, family.size)), np.zeros((k, family.size))
    for i, column in np.ndindex(k, dim):
        own, sums = leaves.entries[i, column], np.array([0, 1 + column, 1 + dim + column])
        above[i, sums[: 1 + degree, None], own] += solve.affine[: 1 + degree]
        below[i, own] += 1
    above[np.arange(k - 1), 0, np.arange(k - 1)], below[:, : k - 1] = 1, 1
    return above.reshape(-1, family.size), below


@lru_cache(maxsize=128)
def _some_member(leaf: Family, seed: int = 0) -> Array:
    coordinates = coordinates_of(leaf)
    return coordinates.parameters(coordinates.random(np.random.default_rng(seed), 1)[0])


@lru_cache(maxsize=128)
def is_polynomial(family: Family) -> bool:
    """Whether there is one kind of leaf, whose likelihood ratios have as many terms as it needs."""
    leaves, *others = all_leaves(family)
    leaf, solve = leaves.family, matching(leaves.family)
    if (
        others
        or not leaf.size
        or solve is None
        or solve.affine is None
        or solve.affine[1 + leaf.size :].any()
    ):
        return False
    support, density = leaf.support[0], density_of(leaf)
    start = max(support.ends[0], -2.0)
    x = support.atoms(start, start + 6) if support.has_atoms else start + np.arange(1, 7) / 2
    with np.errstate(all="ignore"):
        first, second = (leaf.logpdf(x, density.values(_some_member(leaf, s))) for s in (0, 1))
        ratios = np.diff(first - second, leaf.size + 1)
    even = (
        len(x) > 1 and np.ptp(np.diff(x)) == 0 and not (support.has_atoms and support.has_density)
    )
    return bool(even and np.isfinite(first + second).all() and (np.abs(ratios) < 1e-9).all())


def steps_for(likelihood: Likelihood, floor: Array) -> MatchingSteps | None:
    """None for a family that only Newton's method can climb."""
    family, rows = likelihood.family, likelihood.records.values
    placement = closed_placement(family)
    if placement is None or not has_own_weights(family) or likelihood.coordinates.whole.any():
        return None
    if not is_polynomial(family):
        return MatchingSteps(likelihood, placement, floor)
    if all_leaves(family)[0].family.size == 2:
        # Sums of squares cancel where a group is far narrower than its distance from the origin.
        columns = [np.unique(column) for column in rows.T]
        spans = [(x[_NEIGHBOURS:] - x[:-_NEIGHBOURS]).min(initial=np.inf) for x in columns]
        if not (_LEAST_SPAN * np.abs(rows).max(axis=0) < spans).all() or np.inf in spans:
            return MatchingSteps(likelihood, placement, floor)
    return PolynomialSteps(likelihood, placement, floor)
