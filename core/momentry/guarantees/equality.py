"""Exact points of a family, and whether two are one distribution."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy
from flint import fmpq
from sympy.core.evalf import PrecisionExhausted

from momentry.algebra.indices import of_order, up_to
from momentry.algebra.numbers import rational, sympy_number
from momentry.algebra.polynomials import Polynomial, to_sympy
from momentry.errors import FamilyError
from momentry.guarantees.box import coordinates
from momentry.identifiability.checkers import non_polynomial
from momentry.identifiability.pairs import pair_of
from momentry.identifiability.premises import require_determinacy
from momentry.identifiability.stand_ins import stand_in
from momentry.model.distribution import member
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.model.moments.jacobian import simplest
from momentry.model.parameters import Values
from momentry.real.satisfiability import System, satisfiable

#: Gives a proved upper bound on the count, or raises.
Order = Callable[[], int]
_QUICK_ORDERS = 3
#: Digits to try before asking, exactly, whether a number is 0.
_DIGITS = 200


def exact_point(family: Family, values: Values) -> list[Any]:
    """The free numbers, in sympy. Where all weights are given, they are scaled to their total."""
    if not isinstance(values, Mapping):
        raise FamilyError(
            f"{family}: give a point as a mapping from names to values, got {values!r}"
        )
    member(family, values)

    def read(x: Any) -> Any:
        irrational = isinstance(x, sympy.Expr) and not x.is_Number
        try:
            return x if irrational and x.is_algebraic else sympy_number(rational(x))
        except ValueError:
            raise FamilyError(f"{family}: {x!r} is not a rational or algebraic number") from None

    each = np.vectorize(read, otypes=[object])
    given = {str(name): each(np.array(value, dtype=object))[()] for name, value in values.items()}
    for simplex in (s for s in family.simplexes if s.rest in given):
        total = sum(given[name] for name in (*simplex.free, simplex.rest))
        given |= {name: given[name] * sympy_number(simplex.total) / total for name in simplex.free}
    point = list(family.pack(given))
    _require_inside(family, point)
    return point


def _require_inside(family: Family, point: Sequence[Any]) -> None:
    """Rounded to floats, a number just outside an interval can pass for one inside."""
    for x, value, domain in zip(family.parameters, point, family.entry_domains, strict=True):
        if not isinstance(domain, Interval):
            continue
        gaps = [((c.gts - c.lts).xreplace({x: value}), c.rel_op) for c in domain.conditions([x])]
        outside = any(_sign(gap) < (relation in ("<", ">")) for gap, relation in gaps)
        if outside or (domain.whole and _sign(value - round(value))):
            raise FamilyError(f"{family}: {x} must be {domain}, got {value}")


def rational_point(family: Family, values: Values) -> list[fmpq]:
    point = exact_point(family, values)
    if not all(x.is_Rational for x in point):
        raise FamilyError(f"{family}: give rational numbers or decimals here, and not roots")
    return list(map(rational, point))


def _value(polynomial: Polynomial, point: Sequence[Any]) -> Any:
    if all(x.is_Rational for x in point):
        return sympy_number(polynomial(*map(rational, point)))
    return to_sympy(polynomial, point)


def _sign(number: Any) -> int:
    """Of a real algebraic number. Digits only ever show that it is not 0."""
    digits = _DIGITS
    while not number.is_Rational:
        with contextlib.suppress(PrecisionExhausted):
            if value := number.evalf(15, maxn=digits, strict=True):
                return 1 if value > 0 else -1
        if digits == _DIGITS:
            number = sympy.expand(number)
            if not number.is_Rational and sympy.minimal_polynomial(number).is_Symbol:
                return 0
        digits *= 4
    return int(sympy.sign(number))


def _atoms(family: Family, point: Sequence[Any]) -> dict[object, Any]:
    """The total weight of each distinct component."""
    weights: dict[object, Any] = defaultdict(int)
    for c in family.components:
        own = tuple(point[j] for j in family.positions(c.part))
        weights[c.part.family, own] += _value(family.exact_weight(c), point)
    return {key: weight for key, weight in weights.items() if weight != 0}


def are_same(family: Family, a: Sequence[Any], b: Sequence[Any], order: Order) -> bool:
    """The count is asked for only where the components differ and the first moments do not."""
    if _atoms(family, a) == _atoms(family, b):
        return True
    if family.separable:
        pairs = (([p[j] for j in family.positions(f)] for p in (a, b)) for f in family.factors)
        return all(
            are_same(factor.family, x, y, order)
            for factor, (x, y) in zip(family.factors, pairs, strict=True)
        )
    n = 1
    while n <= _QUICK_ORDERS or n <= order():
        for polynomial in (simplest(family, index) for index in of_order(family.dim, n)):
            if _sign(_value(polynomial, a) - _value(polynomial, b)):
                return False
        n += 1
    require_determinacy(family)
    return True


def squared_distance(family: Family) -> Polynomial:
    """‖θ − θ′‖², in the ring of pairs."""
    pair = pair_of(family)
    return sum(
        (pair.difference(x) ** 2 for x in coordinates(family).values()), pair.ring.constant(0)
    )


@lru_cache(maxsize=128)
def is_injective(family: Family, order: int) -> bool:
    """True only where no two valid points share their moments up to this order."""
    if family.separable:
        return all(is_injective(factor.family, order) for factor in family.factors)
    pair = pair_of(family)
    if family.swaps and family.size:
        return False
    return all(
        satisfiable(System(pair.up_to(order), pair.conditions, [pair.difference(x)])) is False
        for x in family.ring.gens()
    )


def has_distinct_members(kind: Family) -> bool:
    """True only where distinct parameters give distinct distributions, as the first moments show.

    That distinct members are linearly independent says nothing of parameters without this.
    """
    if not (kind.has_moments or kind.underlying):
        return False
    own = stand_in(kind).family
    if not own.polynomial:
        return non_polynomial.is_injective(own, own.size + 1)
    first = {str(own.exact_cumulant(index)) for index in up_to(own.dim, 2)}
    if first >= set(map(str, own.ring.gens())):
        return True
    return any(is_injective(own, order) for order in range(1, own.size + 3))
