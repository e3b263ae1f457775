"""Polynomials in the moments that vanish on a family, by linear algebra in each degree."""

import random
from collections import defaultdict
from collections.abc import Sequence
from math import comb, prod
from operator import sub

import numpy as np
from flint import fmpq, nmod_mat

from momentry.algebra.extended import common
from momentry.algebra.indices import Index, of_order
from momentry.algebra.linear import independent_rows, null_space
from momentry.algebra.polynomials import Polynomial, Ring, polynomial_ring, substitute
from momentry.errors import FamilyError
from momentry.model.family import Family
from momentry.model.moments.jacobian import gradient_at
from momentry.model.moments.symmetry import symmetries

#: The limits of the search: moments, monomials in them, and monomials in one linear system.
MOST_MOMENTS = 30
MOST_MONOMIALS = 60_000
MOST_UNKNOWNS = 500
#: A prime whose square fits a 64-bit integer.
_PRIME = 2**31 - 1
#: Parameters are drawn from the whole numbers up to this size, at a few more points than unknowns.
_RANGE = 1_000
_SPARE_POINTS = 4


class _Search:
    def __init__(self, family: Family, indices: Sequence[Index], ring: Ring) -> None:
        self.family, self.ring, self._rng = family, ring, random.Random(0)
        self.indices, order = indices, max(map(sum, indices))
        extras, self.moments = common(list(map(family.general_moment, indices)))
        if extras:
            raise FamilyError(
                f"equations are found over Q, and a moment of {family} holds {extras[0]}"
            )
        # Where a change of units keeps the family, each equation has one weight along that axis.
        self.axes = [j for j, s in enumerate(symmetries(family, order)) if s.grading is not None]
        self._points: list[list[fmpq]] = []

    def points(self, count: int) -> list[list[fmpq]]:
        """The moments of random members."""
        while len(self._points) < count:
            theta = [fmpq(self._rng.randint(-_RANGE, _RANGE)) for _ in range(self.family.size)]
            if all(moment.denominator(*theta) for moment in self.moments):
                self._points.append(
                    [m.numerator(*theta) / m.denominator(*theta) for m in self.moments]
                )
        return self._points[:count]

    def weight(self, monomial: Index) -> Index:
        pairs = [(e, index) for e, index in zip(monomial, self.indices, strict=True) if e]
        return tuple(sum(e * index[axis] for e, index in pairs) for axis in self.axes)

    def _may_be_related(self, monomials: Sequence[Index], points: list[list[fmpq]]) -> bool:
        """False where the monomials are independent even modulo a prime, as most are."""
        if any(x.denominator % _PRIME == 0 for point in points for x in point):
            return True
        residues = np.array(
            [
                [int(x.numerator) * pow(int(x.denominator), -1, _PRIME) % _PRIME for x in point]
                for point in points
            ]
        )
        table = np.ones((len(points), len(monomials)), dtype=np.int64)
        for column, exponents in zip(residues.T, np.array(monomials).T, strict=True):
            for n in range(exponents.max()):
                table[:, exponents > n] = table[:, exponents > n] * column[:, None] % _PRIME
        return bool(nmod_mat(table.tolist(), _PRIME).rank() < len(monomials))

    def _vanishes(self, polynomial: Polynomial) -> bool:
        """On the moments, with each denominator cleared to its highest power."""
        sides = [m.numerator for m in self.moments] + [m.denominator for m in self.moments]
        highest = polynomial.degrees()
        cleared = polynomial_ring(f"g{j}" for j in range(len(sides))).from_dict(
            {(*e, *map(sub, highest, e)): c for e, c in polynomial.terms()}
        )
        return not substitute(cleared, sides, sides[0].context())

    def relations(self, monomials: Sequence[Index]) -> list[tuple[Index, Polynomial]]:
        """Each with the last monomial that it holds. They are proved by substitution."""
        points = self.points(len(monomials) + _SPARE_POINTS)
        if not self._may_be_related(monomials, points):
            return []
        rows = [[prod(map(pow, point, m), start=fmpq(1)) for m in monomials] for point in points]
        found = []
        for vector in null_space(rows, len(monomials)):
            terms = {m: c for m, c in zip(monomials, vector, strict=True) if c}
            polynomial = self.ring.from_dict(terms)
            if self._vanishes(polynomial):
                found.append((list(terms)[-1], polynomial))
        return found


def vanishing(
    family: Family, indices: Sequence[Index], codimension: int, ring: Ring
) -> list[Polynomial]:
    """Equations, lowest degree first, until they cut the variety out near its generic point.

    ``ring`` has one variable for each moment. A multiple of an equation's last monomial is left
    out of later ones, so none is a mere multiple of an earlier one.
    """
    count = ring.nvars()
    if not codimension:
        return []
    if count > MOST_MOMENTS:
        raise FamilyError(f"equations are found for up to {MOST_MOMENTS} moments, and not {count}")
    family.require_untied("a search for equations")
    search, degree, order = _Search(family, indices, ring), 0, max(map(sum, indices))
    blocks: dict[Index, list[Index]] = defaultdict(list)
    blocks[search.weight((0,) * count)].append((0,) * count)
    leads: list[Index] = []
    found: list[Polynomial] = []
    while len(independent_rows([gradient_at(p, search.points(1)[0]) for p in found])) < codimension:
        degree += 1
        grown = set()
        if reachable := comb(count + degree, degree) <= MOST_MONOMIALS:
            for monomial in of_order(count, degree)[::-1]:
                if not any(all(map(int.__le__, lead, monomial)) for lead in leads):
                    grown.add(weight := search.weight(monomial))
                    blocks[weight].append(monomial)
        if not reachable or max(map(len, blocks.values())) > MOST_UNKNOWNS:
            raise FamilyError(
                f"the equations of {family} at order {order} have degree {degree} or more, which "
                "is past the limit of the search; `momentry export` writes the system for "
                "programs that eliminate"
            )
        for weight in sorted(grown):
            for lead, polynomial in search.relations(blocks[weight]):
                leads.append(lead)
                blocks[weight].remove(lead)
                found.append(polynomial)
    return found
