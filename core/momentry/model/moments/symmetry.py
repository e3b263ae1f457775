"""How parameters follow a change of units, an exposure or an error, derived from the cumulants."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy
from flint import fmpq
from sympy.functions.combinatorial.numbers import stirling

from momentry.algebra.extended import Exact, Extended, cleared
from momentry.algebra.indices import Index, up_to
from momentry.algebra.linear import coefficient_rows, solve
from momentry.algebra.polynomials import Polynomial, from_sympy
from momentry.errors import FamilyError
from momentry.model.density.probing import probed_symmetries
from momentry.model.family import Family
from momentry.model.leaves import all_leaves
from momentry.numeric.ndarrays import Array

_ORDER_IN_SEVERAL_DIMENSIONS = 4
_FIRST_ORDERS = 3
#: How parameters follow an exposure or an error must hold up to this order.
_ORDER_FOR_ROWS = 10


@dataclass(frozen=True)
class Symmetry:
    """For one axis: x ↦ s·x takes θᵢ to s^grading[i]·θᵢ, and x ↦ x + c takes θ to θ + c·shift.

    Each is None where the family is not closed under that change.
    """

    grading: list[fmpq] | None
    shift: list[fmpq] | None


@lru_cache(maxsize=256)
def symmetries(family: Family, order: int) -> tuple[Symmetry, ...]:
    """The symmetries of every component's cumulants up to ``order``, one for each axis."""
    cumulants = [
        (index, c.part.cumulant(index, family.ring))
        for c in family.components
        for index in up_to(family.dim, order)
    ]
    constraints = [from_sympy(c.gts - c.lts, family.ring) for c in family.constraints]
    return tuple(
        Symmetry(
            _grading(family, cumulants, constraints, axis),
            _shift(family, cumulants, constraints, axis),
        )
        for axis in range(family.dim)
    )


def _zero_unless(allowed: list[bool]) -> list[tuple[int, ...]]:
    size = len(allowed)
    return [tuple(int(i == j) for j in range(size + 1)) for i in range(size) if not allowed[i]]


def _grading(
    family: Family,
    cumulants: list[tuple[Index, Exact]],
    constraints: list[Polynomial],
    axis: int,
) -> list[fmpq] | None:
    rows: set[tuple[int, ...]] = set()
    for index, cumulant in cumulants:
        if not isinstance(cumulant, Extended):
            rows |= {(*map(int, m), index[axis]) for m in cumulant.monoms()}
            continue
        top, (first, *bottom) = (
            [tuple(map(int, m[: family.size])) for m in side.monoms()]
            for side in (cumulant.value.numerator, cumulant.value.denominator)
        )
        for monomials, degree in ((top, index[axis]), (bottom, 0)):
            rows |= {(*(a - b for a, b in zip(m, first, strict=True)), degree) for m in monomials}
        held = sympy.Tuple(*cumulant.extras).free_symbols
        rows |= {*_zero_unless([x not in held for x in family.parameters])}
    for constraint in constraints:
        first, *others = constraint.monoms()
        rows |= {(*(int(a - b) for a, b in zip(first, m, strict=True)), 0) for m in others}
    return solve([*rows, *_zero_unless([d.conic for d in family.entry_domains])], family.size)


def _shift(
    family: Family,
    cumulants: list[tuple[Index, Exact]],
    constraints: list[Polynomial],
    axis: int,
    order: int = 1,
) -> list[fmpq] | None:
    """The direction in which the cumulant of this order grows at unit rate, and no other moves."""
    rates = [(cumulant, int(sum(index) == index[axis] == order)) for index, cumulant in cumulants]
    rows = [
        row
        for polynomial, rate in rates + [(constraint, 0) for constraint in constraints]
        if rate or not polynomial.is_constant()
        for row in coefficient_rows(
            cleared([*map(polynomial.derivative, range(family.size)), family.ring.constant(rate)])
        )
    ]
    movable = [d.unbounded or (order > 1 and d.conic) for d in family.entry_domains]
    return solve([*rows, *_zero_unless(movable)], family.size)


def _cumulants(leaf: Family) -> list[tuple[Index, Exact]]:
    return [((n,), leaf.general_cumulant((n,))) for n in range(1, _ORDER_FOR_ROWS + 1)]


@lru_cache(maxsize=256)
def thinning(leaf: Family) -> Array | None:
    """The powers of e by which the parameters of counts scale, under an exposure e.

    The factorial cumulant of order n must scale by eⁿ. A family that is closed under that for every
    e > 0 is one of mixed Poissons; for any other the result is None.
    """
    support = leaf.support[0]
    if not (leaf.has_moments and support.is_whole and support.ends[0] >= 0) or leaf.constraints:
        return None
    plain, zero = _cumulants(leaf), leaf.ring.constant(0)
    factorial: list[tuple[Index, Exact]] = [
        ((n,), sum((int(stirling(n, j, signed=True)) * c for (j,), c in plain[:n]), zero))
        for (n,), _ in plain
    ]
    found = _grading(leaf, factorial, [], 0)
    return None if found is None else np.array(list(map(float, found)))


@lru_cache(maxsize=256)
def accrual(leaf: Family) -> Array | None:
    """The same for a total over events that come at a rate, and may be none.

    Every cumulant must be proportional to one parameter, as in a compound Poisson.
    """
    if not (leaf.has_moments and leaf.support[0].has_atoms) or leaf.constraints:
        return None
    found = _grading(leaf, [((1,), cumulant) for _, cumulant in _cumulants(leaf)], [], 0)
    return (
        None if found is None or sum(map(bool, found)) != 1 else np.array(list(map(float, found)))
    )


@lru_cache(maxsize=256)
def widening(leaf: Family) -> Array | None:
    """How the parameters grow with the variance of a Gaussian that is added; None if they can't."""
    if not leaf.has_moments or leaf.constraints or leaf.support[0].has_atoms:
        return None
    found = _shift(leaf, _cumulants(leaf), [], 0, order=2)
    return None if found is None or min(found) < 0 else np.array(list(map(float, found)))


@lru_cache(maxsize=256)
def _of_leaf(leaf: Family, order: int) -> tuple[Symmetry, ...]:
    """Rational cumulants grow long, so the first few are asked first."""
    if leaf.takes_labels:
        # Labels have no unit, and the cumulants of many levels would fill the memory.
        return (Symmetry(None, None),) * leaf.dim
    if not leaf.has_moments and leaf.dim > 1:
        declared = (leaf.symmetry(axis) or (None, None) for axis in range(leaf.dim))
        return tuple(
            Symmetry(*(None if own is None else [fmpq(int(x)) for x in own] for own in both))
            for both in declared
        )
    if not leaf.has_moments:
        return (Symmetry(*probed_symmetries(leaf)),)
    if leaf.polynomial:
        return symmetries(leaf, order)
    none = (Symmetry(None, None),) * leaf.dim
    try:
        found = none if symmetries(leaf, _FIRST_ORDERS) == none else symmetries(leaf, order)
    except FamilyError:
        return none
    if leaf.dim == 1 and found[0].grading is None and "logpdf" in leaf.given_formulas:
        # A root of parameters hides their unit from the cumulants' polynomials.
        return (Symmetry(probed_symmetries(leaf)[0], found[0].shift),)
    return found


@lru_cache(maxsize=256)
def symmetries_by_leaf(family: Family, order: int) -> list[tuple[Array | None, Array | None]]:
    """For each axis, the grading and the shift in floating point, put together from the leaves'.

    Each is None where some leaf has none, or where leaves that share a parameter disagree on it.
    """

    def joined(axis: int, field: str) -> Array | None:
        found = np.full(family.size, np.nan)
        for leaves in all_leaves(family):
            wanted = np.zeros(leaves.entries.shape)
            for factor, inner in np.argwhere(leaves.columns == axis):
                own_order = order if leaves.family.dim == 1 else _ORDER_IN_SEVERAL_DIMENSIONS
                if (own := getattr(_of_leaf(leaves.family, own_order)[inner], field)) is None:
                    return None
                wanted[:, factor] = list(map(float, own))
            earlier, found[leaves.entries] = found[leaves.entries], wanted
            if (found[leaves.entries] != wanted).any() or (np.abs(earlier - wanted) > 0).any():
                return None
        return np.where(np.isnan(found), 0, found)

    return [(joined(axis, "grading"), joined(axis, "shift")) for axis in range(family.dim)]
