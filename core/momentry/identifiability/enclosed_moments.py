"""Moments that are rational or hold constants: their values and ranks, in ball arithmetic.

A mixture's are put together from its components', as its own have very long denominators.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from flint import arb, ctx, fmpq

from momentry.algebra.constants import enclosed
from momentry.algebra.extended import Exact, Extended, cleared, composed, is_root
from momentry.algebra.indices import Index, of_order, up_to
from momentry.algebra.linear import generic_rank
from momentry.model.family import Family

#: The precision of ball arithmetic.
BITS = 400


def shortest(family: Family, index: Index) -> Exact:
    """As `simplest`, for moments that need not be polynomial."""
    mixed = len(family.components) > 1
    return family.general_moment(index) if mixed else family.general_cumulant(index)


def has_roots(family: Family, order: int) -> bool:
    """Whether a moment up to this order holds a square root of the parameters.

    Outside the domain, such a formula may be on another branch, and says nothing of the members.
    """
    own = (c.part.family for c in family.components)
    cumulants = (kind.general_cumulant(i) for kind in own for i in up_to(family.dim, order))
    return any(any(map(is_root, c.extras)) for c in cumulants if isinstance(c, Extended))


def _terms(family: Family, index: Index) -> Iterator[tuple[Exact, Exact, list[int]]]:
    """`shortest` as a sum: each weight, its function, and where that one's parameters lie."""
    if len(family.components) == 1:
        yield family.ring.constant(1), shortest(family, index), list(range(family.size))
        return
    for c in family.components:
        yield family.exact_weight(c), c.part.family.general_moment(index), family.positions(c.part)


def value_at(family: Family, index: Index, point: Sequence[fmpq]) -> Exact:
    """`shortest` at a rational point, exactly. A pole raises `ZeroDivisionError`."""
    ring = family.ring
    images = list(map(ring.constant, point))
    terms = (
        composed(weight, images, ring) * composed(function, [images[j] for j in own], ring)
        for weight, function, own in _terms(family, index)
    )
    return sum(terms, ring.constant(0))


def ball_at(family: Family, index: Index, point: Sequence[arb | fmpq]) -> arb:
    """A ball that holds `value_at`."""
    with ctx.workprec(BITS):
        terms = (
            enclosed(weight, point) * enclosed(function, [point[j] for j in own])
            for weight, function, own in _terms(family, index)
        )
        return sum(terms, arb(0))


def _slope(function: Exact, i: int) -> Exact:
    return (
        _extended_slope(function, i) if isinstance(function, Extended) else function.derivative(i)
    )


#: Lowest terms take long to find, and Newton's method asks for the same ones at every step.
_extended_slope = lru_cache(maxsize=1024)(Extended.derivative)


def _gradient_at(family: Family, index: Index, point: Sequence[arb | fmpq]) -> list[arb]:
    row = [arb(0)] * family.size
    for weight, function, own in _terms(family, index):
        inner = [point[j] for j in own]
        value, share = enclosed(function, inner), enclosed(weight, point)
        for j in range(family.size):
            row[j] += enclosed(weight.derivative(j), point) * value
        for i, j in enumerate(own):
            row[j] += share * enclosed(_slope(function, i), inner)
    return row


@dataclass(frozen=True)
class Gap:
    """The difference in `shortest` between the two members that are the halves of a point."""

    family: Family
    index: Index

    def _halves(self, point: Sequence[arb]) -> tuple[Sequence[arb], Sequence[arb]]:
        return point[: self.family.size], point[self.family.size :]

    def value(self, point: Sequence[arb]) -> arb:
        a, b = (ball_at(self.family, self.index, half) for half in self._halves(point))
        return a - b

    def gradient(self, point: Sequence[arb]) -> list[arb]:
        a, b = (_gradient_at(self.family, self.index, half) for half in self._halves(point))
        return [*a, *(-x for x in b)]


def gaps_below(family: Family, order: int) -> list[Gap]:
    """Those of the lower orders that may not be 0."""
    return [Gap(family, i) for i in up_to(family.dim, order - 1) if _may_vary(family, i)]


@lru_cache(maxsize=1024)
def _echelon(
    family: Family, order: int, point: tuple[fmpq, ...]
) -> tuple[tuple[int, list[arb]], ...]:
    """Combinations of the gradients up to an order, each with a pivot that is surely not 0."""
    pivots = list(_echelon(family, order - 1, point)) if order else []
    with ctx.workprec(BITS):
        for index in of_order(family.dim, order) if order else ():
            if len(pivots) == family.size:
                break
            row = _gradient_at(family, index, point)
            for j, pivot in pivots:
                ratio = row[j] / pivot[j]
                row = [x - ratio * y for x, y in zip(row, pivot, strict=True)]
            if sure := [j for j, x in enumerate(row) if abs(x) > 0]:
                pivots.append((max(sure, key=lambda j: abs(row[j]).mid()), row))
    return tuple(pivots)


def least_rank(family: Family, order: int, point: Sequence[fmpq]) -> int:
    """A lower bound on the Jacobian's rank at a point, and so on its generic rank."""
    return len(_echelon(family, order, tuple(point)))


def _may_vary(family: Family, index: Index) -> bool:
    """False only if `shortest` is constant. A mixture's is formed only where it is short."""
    if any(not function.is_constant() for _, function, _ in _terms(family, index)):
        return True
    return not shortest(family, index).is_constant()


def rank_is_within(family: Family, order: int, rank: int) -> bool:
    """Whether the rank is at most this everywhere.

    Constants, logarithms and roots count as indeterminates, which can only raise it.
    """
    varying = [index for index in up_to(family.dim, order) if _may_vary(family, index)]
    if min(len(varying), family.size) <= rank:
        return True
    slopes = [shortest(family, i).derivative(j) for i in varying for j in range(family.size)]
    # One denominator serves all rows, as a factor that is not 0 changes no rank.
    entries = cleared(slopes)
    rows = [entries[start : start + family.size] for start in range(0, len(entries), family.size)]
    return generic_rank(rows) <= rank


def is_nonzero(value: Exact, point: Sequence[fmpq]) -> bool:
    """True only if the function is finite and not 0 at the point."""
    with ctx.workprec(BITS):
        return bool(abs(enclosed(value, point)) > 0)
