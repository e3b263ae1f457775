"""The neighbourhood 𝒩(θ, ε), and the radius of identifiability (Belkin and Sinha, §2).

ω is in 𝒩(θ, ε) when some valid θ′ and ω′ with one distribution have ‖θ − θ′‖ + ‖ω − ω′‖ < ε.
"""

import math
from collections.abc import Sequence
from functools import partial

from flint import fmpq, fmpq_poly

from momentry.algebra.numbers import sympy_number
from momentry.algebra.polynomials import Polynomial, Ring, polynomial_ring, substitute
from momentry.errors import FamilyError, OutOfTime
from momentry.guarantees.equality import (
    Order,
    are_same,
    has_distinct_members,
    is_injective,
    squared_distance,
)
from momentry.identifiability import regrouping
from momentry.identifiability.checkers.lower import rank_is_at_most
from momentry.identifiability.pairs import pair_of
from momentry.identifiability.premises import require_determinacy
from momentry.identifiability.validity import conditions_of, has_interior
from momentry.model.family import Family
from momentry.real.algebraic import Algebraic, real_roots
from momentry.real.elimination import exists, quantifier_free
from momentry.real.formulas import Atom, Formula, atom, atoms_of, mapped
from momentry.real.satisfiability import System, formula_of, satisfiable


class Radius(float):
    """The radius of identifiability at a point, as a float.

    Attributes
    ----------
    exact : bool
        False where the value is only a lower bound on the radius.
    """

    exact: bool

    def __new__(cls, value: float, exact: bool = True) -> "Radius":
        radius = super().__new__(cls, value)
        radius.exact = exact
        return radius

    def __repr__(self) -> str:
        return f"{float(self)!r}{'' if self.exact else ' (a lower bound)'}"


def require_continuous(family: Family) -> None:
    if whole := [name for name, domain in family.domains.items() if domain.whole]:
        raise FamilyError(f"this is a question over the reals, so pin {whole[0]} in {family}")


def equal_pairs(family: Family, order: int, images: Sequence[Polynomial], ring: Ring) -> System:
    """Two valid points, given by ``images``, are one distribution."""
    require_continuous(family)
    pair = pair_of(family)
    return System(
        [substitute(p, images, ring) for p in pair.up_to(order)],
        [(substitute(p, images, ring), strict) for p, strict in pair.conditions],
    )


def nearness(
    family: Family,
    order: int,
    given: Sequence[Polynomial],
    epsilon: Polynomial,
    spare: Sequence[Polynomial],
) -> System:
    """``given`` is θ then ω. The spare variables are θ′, ω′, and the distance from θ to θ′."""
    ring, size, squared = epsilon.context(), family.size, squared_distance(family)
    *moved, first = spare
    system = equal_pairs(family, order, moved, ring)
    conditions = list(system.conditions)
    for start, reach in ((0, first), (size, epsilon - first)):
        ends = [*given[start : start + size], *moved[start : start + size]]
        conditions += [(reach, True), (reach**2 - substitute(squared, ends, ring), True)]
    return System(system.equations, conditions)


def is_near(
    family: Family, theta: list[fmpq], omega: list[fmpq], epsilon: fmpq, order: Order
) -> bool:
    if not family.size or squared_distance(family)(*theta, *omega) < epsilon**2:
        return True
    if regrouping.applies(family) and has_distinct_members(family.components[0].part.family):
        return regrouping.are_near(family, theta, omega, epsilon)
    if are_same(family, list(map(sympy_number, theta)), list(map(sympy_number, omega)), order):
        return True
    if is_injective(family, order()):
        return False
    ring = polynomial_ring(f"x{i}" for i in range(2 * family.size + 1))
    given = list(map(ring.constant, theta + omega))
    verdict = satisfiable(nearness(family, order(), given, ring.constant(epsilon), ring.gens()))
    if verdict is None:
        raise OutOfTime("the decision procedure gave up")
    if verdict:
        require_determinacy(family)
    return verdict


def _touches_interior(family: Family, theta: list[fmpq]) -> bool:
    """True only if every ball about θ holds an open set of valid points."""
    if not family.constraints:
        return True
    sides = [side for side, _ in conditions_of(family)]
    if all(side(*theta) > 0 for side in sides):
        return True
    return all(side.total_degree() <= 1 for side in sides) and has_interior(family)


def exact_radius(family: Family, theta: list[fmpq], order: int) -> Radius:
    """The least r at which two points within r of θ are one distribution."""
    if is_injective(family, order):
        return Radius(math.inf)
    require_continuous(family)
    require_determinacy(family)
    if _touches_interior(family, theta) and rank_is_at_most(family, order, family.size - 1):
        return Radius(0)
    size, squared = family.size, squared_distance(family)
    ring = polynomial_ring(f"x{i}" for i in range(2 * size + 1))
    *points, square = ring.gens()
    system, centre = equal_pairs(family, order, points, ring), list(map(ring.constant, theta))
    inside = [
        (square - substitute(squared, centre + points[start : start + size], ring), True)
        for start in (0, size)
    ]
    apart = (substitute(squared, points, ring), True)
    body = formula_of(System(system.equations, [*system.conditions, *inside, apart]))
    reached = quantifier_free(exists(range(2 * size), body))
    # The formula holds past some root, and not before it.
    roots = {r for a in atoms_of(reached) for r in _roots(a.polynomial)} | {Algebraic.of(fmpq(0))}
    for low, high in sorted(root.bounds(256) for root in roots):
        past = [*centre, *centre, ring.constant(high + fmpq(1, 1 << 200))]
        if low >= 0 and mapped(reached, partial(_at, past, ring)):
            return Radius(math.sqrt(float(low)))
    return Radius(math.inf)


def _at(point: Sequence[Polynomial], ring: Ring, condition: Atom) -> Formula:
    return atom(substitute(condition.polynomial, point, ring), condition.signs)


def _roots(polynomial: Polynomial) -> list[Algebraic]:
    """Of a polynomial in the last variable alone."""
    coefficients = {int(exponents[-1]): c for exponents, c in polynomial.terms()}
    return real_roots(fmpq_poly([coefficients.get(n, 0) for n in range(max(coefficients) + 1)]))
