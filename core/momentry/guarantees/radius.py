"""The data-driven test of the radius of identifiability (Belkin and Sinha, Theorem 3.2)."""

import math
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist

import numpy as np

from momentry.errors import FamilyError
from momentry.model.family import Family
from momentry.model.parameters import Values

_RISK = 0.01


@dataclass(frozen=True)
class RadiusTest:
    """About R = min(half the least distance between components, the least weight).

    Attributes
    ----------
    conclusion : str
        "below", "at least" or "undecided".
    bound : float or None
        What R is below, which is ε; or what it is at least, which is only ε/(3d).
    estimate : float
        R*, the value of R in a coordinate plane chosen so that R* ≥ R/d.
    error : float
        A bound on the error of ``estimate``, at about 99% confidence, from the standard errors.
    axes : tuple of int
        The coordinates of that plane.
    """

    conclusion: str
    bound: float | None
    estimate: float
    error: float
    axes: tuple[int, ...]


def radius_test(family: Family, params: Values, stderr: Values, epsilon: float) -> RadiusTest:
    kind, dim = family.components[0].part.family.elliptical, family.dim
    if kind is None or family.radius_bound(params) is None or len(family.components) < 2:
        raise FamilyError(
            f"the radius test is for mixtures of one multivariate family, and {family} is not one"
        )
    if not 0 < epsilon < math.inf:
        raise ValueError(f"epsilon must be positive, got {epsilon}")

    def entries(values: Values, i: int) -> np.ndarray:
        own = family.components[i].part.values(values)
        return np.column_stack([own[kind.location], np.triu(own[kind.scatter])])

    pairs, axes = (
        list(combinations(range(len(family.components)), 2)),
        set(range(dim) if dim < 3 else ()),
    )
    for i, j in pairs:
        # The largest entry of a difference holds at least 1/d of its length.
        gap = np.abs(entries(params, i) - entries(params, j))
        row, column = np.unravel_index(gap.argmax(), gap.shape)
        axes |= {int(row), int(column) - 1} - {-1}
    plane = np.ix_(sorted(axes), [0, *(axis + 1 for axis in sorted(axes))])
    reach = NormalDist().inv_cdf(1 - _RISK / (2 * family.size))
    terms = [(float(c.weight(params)), float(c.weight(stderr))) for c in family.components] + [
        (
            float(np.linalg.norm((entries(params, i) - entries(params, j))[plane])) / 2,
            float(np.linalg.norm((entries(stderr, i) + entries(stderr, j))[plane])) / 2,
        )
        for i, j in pairs
    ]
    estimate = min(value for value, _ in terms)
    low, high = (min(value + sign * reach * error for value, error in terms) for sign in (-1, 1))
    error, unit = max(estimate - low, high - estimate), epsilon / (3 * dim)
    if estimate < 2 * unit and high < 3 * unit:
        return RadiusTest("below", epsilon, estimate, error, tuple(sorted(axes)))
    if low >= unit:
        return RadiusTest("at least", unit, estimate, error, tuple(sorted(axes)))
    return RadiusTest("undecided", None, estimate, error, tuple(sorted(axes)))
