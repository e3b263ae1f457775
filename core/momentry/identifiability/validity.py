"""What the proofs need of a domain and of its members: an interior, and true distributions."""

import random
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from math import comb, isfinite

import numpy as np
from flint import arb_mat, ctx, fmpq, fmpq_mat

from momentry.algebra.constants import enclosed
from momentry.algebra.indices import Index, up_to
from momentry.algebra.numbers import rational
from momentry.algebra.polynomials import Polynomial, from_sympy
from momentry.errors import FamilyError
from momentry.identifiability.enclosed_moments import BITS
from momentry.identifiability.structure import kinds_of
from momentry.model.coordinates import Coordinates
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.real.satisfiability import System, satisfiable

#: A generator is tried at so many members, out of so many draws; at later orders, at fewer.
_MEMBERS, _LATER_MEMBERS = 24, 8
_DRAWS = 200
#: In several columns, a polynomial that is squared has at most so many terms, unless it is linear.
_MOST_MONOMIALS = 21
#: A Hankel determinant cancels more, the larger it is.
_BITS_PER_ROW = 64
#: The sign of a variance is decided for all members, in up to so many parameters.
_MOST_DECIDED = 4


def conditions_of(family: Family) -> list[tuple[Polynomial, bool]]:
    """Polynomials that are positive at valid parameters, and whether strictly."""
    return [
        (from_sympy(c.gts - c.lts, family.ring), c.rel_op in ("<", ">")) for c in family.conditions
    ]


def has_whole(family: Family) -> bool:
    return any(domain.whole for domain in family.entry_domains)


def is_valid(family: Family, point: Sequence[fmpq]) -> bool:
    """Whether the point lies in the domain, in exact arithmetic."""
    domains = zip(point, family.entry_domains, strict=True)
    return all(x.denominator == 1 for x, d in domains if d.whole) and all(
        side(*point) > 0 if strict else side(*point) >= 0 for side, strict in conditions_of(family)
    )


@lru_cache(maxsize=256)
def has_interior(family: Family) -> bool:
    """True only if valid parameters fill an open set, so that generic ones are among them."""
    if has_whole(family):
        return False
    if not family.constraints:
        return True
    kinds = kinds_of(family)
    entries = [entry for c in family.components for entry in c.part.entries]
    inherited = {c.part.expression(x) for c in family.components for x in c.part.family.constraints}
    separate = len(set(entries)) == len(entries) and inherited >= set(family.constraints)
    if separate and family not in kinds:
        return all(map(has_interior, kinds))
    coordinates, sides = Coordinates(family), [side for side, _ in conditions_of(family)]
    for row in coordinates.parameters(coordinates.random(np.random.default_rng(0), 1)):
        if all(side(*map(rational, row.tolist())) > 0 for side in sides):
            return True
    return family.size <= _MOST_DECIDED and bool(
        satisfiable(System([], [(s, True) for s in sides]))
    )


def evident_sign(family: Family, polynomial: Polynomial) -> int:
    """1 or −1 where each term has that sign or is 0 on the domain, and one is not 0; else 0."""
    signs, strict = set(), False
    for exponents, coefficient in polynomial.terms():
        sign, nonzero = 1 if coefficient > 0 else -1, True
        for power, domain in zip(exponents, family.entry_domains, strict=True):
            if not power:
                continue
            if not isinstance(domain, Interval) or (power % 2 and domain.low < 0 < domain.high):
                return 0
            sign *= -1 if power % 2 and domain.low < 0 else 1
            nonzero = nonzero and not domain.contains(0.0)
        signs.add(sign)
        strict = strict or nonzero
    return signs.pop() if strict and len(signs) == 1 else 0


def _draw(domain: Interval, rng: random.Random) -> fmpq:
    """A number at any of several scales from an end, or from 0."""
    step = fmpq(rng.randint(1, 9)) * fmpq(10) ** rng.choice((-4, -2, -1, -1, 0, 0, 1, 3))
    ends = [(rational(e), s) for e, s in ((domain.low, 1), (domain.high, -1)) if isfinite(e)]
    if len(ends) == 2:
        step = (ends[1][0] - ends[0][0]) * step / (1 + step)
    end, sign = rng.choice(ends or [(fmpq(0), 1), (fmpq(0), -1)])
    value = end + sign * step
    return fmpq(value.floor()) if domain.whole else value


def sample_members(family: Family) -> Iterator[list[fmpq]]:
    """Valid rational points of a family whose domains are intervals; none for another."""
    rng = random.Random(0)
    domains = [domain for domain in family.entry_domains if isinstance(domain, Interval)]
    for _ in range(_DRAWS if len(domains) == family.size else 0):
        if is_valid(family, point := [_draw(domain, rng) for domain in domains]):
            yield point


def can_sample(family: Family) -> bool:
    return next(sample_members(family), None) is not None


def _hankels(dim: int, order: int) -> Iterator[list[list[Index]]]:
    """The moments up to this order that give the mean of the square of a polynomial.

    The polynomials are those in all columns, as far as they are few, and those in each one.
    """
    degree = joint = order // 2
    while dim > 1 and joint > 1 and comb(dim + joint, joint) > _MOST_MONOMIALS:
        joint -= 1
    bases = [np.array([(0,) * dim, *up_to(dim, joint)])]
    if joint < degree:
        bases += [np.outer(range(degree + 1), axis) for axis in np.eye(dim, dtype=int)]
    for powers in bases:
        yield [[tuple((a + b).tolist()) for b in powers] for a in powers]


def _has_negative_square(kind: Family, hankel: list[list[Index]], point: list[fmpq]) -> bool:
    """Exactly where the moments are polynomials, and otherwise by leading minors in balls."""
    indices = sorted({index for row in hankel for index in row}, key=sum)
    if kind.polynomial:
        exact = {index: kind.exact_moment(index)(*point) for index in indices}
        matrix = fmpq_mat([[exact[index] for index in row] for row in hankel]).numer_denom()[0]
        # No eigenvalue is negative exactly when these coefficients alternate in sign.
        return any(c * (-1) ** n < 0 for n, c in enumerate(matrix.charpoly().coeffs()[::-1]))
    with ctx.workprec(BITS + _BITS_PER_ROW * len(hankel)):
        balls = {index: enclosed(kind.general_moment(index), point) for index in indices}
        rows = [[balls[index] for index in row] for row in hankel]
        return any(arb_mat([r[:n] for r in rows[:n]]).det() < 0 for n in range(2, len(rows) + 1))


def _faults(kind: Family, order: int, passed: int) -> Iterator[str]:
    """A distribution gives no polynomial's square a negative mean."""
    axes = np.eye(kind.dim, dtype=int)
    variances = [kind.general_cumulant(tuple((2 * axis).tolist())) for axis in axes]
    hankels, members = list(_hankels(kind.dim, order)), _LATER_MEMBERS if passed else _MEMBERS
    for point in islice(sample_members(kind), members if kind.size else 1):
        at = ", ".join(f"{name} = {x}" for name, x in zip(kind.entry_names, point, strict=True))
        with ctx.workprec(BITS):
            negative = any(enclosed(variance, point) < 0 for variance in variances)
        if negative:
            yield f"its variance is negative{f' at {at}' * bool(at)}"
        elif any(_has_negative_square(kind, hankel, point) for hankel in hankels):
            yield (
                f"its moments give a square a negative mean{f' at {at}' * bool(at)}, so one up to "
                f"order {order} is wrong, or is in truth infinite"
            )
    if not passed and kind.polynomial and kind.size <= _MOST_DECIDED and not has_whole(kind):
        for variance in (kind.exact_cumulant(tuple((2 * a).tolist())) for a in axes):
            if evident_sign(kind, variance) != 1 and satisfiable(
                System([], [*conditions_of(kind), (-variance, True)])
            ):
                yield "its variance is negative on part of its domain"


def require_distributions(kind: Family, order: int, passed: int = 0) -> None:
    """Raise `FamilyError` if the moments up to this order show that a member is no distribution.

    No finite check shows the opposite. ``passed`` is an order at which it has been tested before.
    """
    if not all(isinstance(domain, Interval) for domain in kind.entry_domains):
        return
    if fault := next(_faults(kind, order, passed), None):
        raise FamilyError(
            f"{kind} is not a family of distributions: {fault}. Narrow its domain, or add "
            "constraints"
        )
