"""Buchberger's algorithm over Q, one generator at a time.

The order is weighted degree reverse lexicographic. flint has no weights, so each variable x is
replaced by x^weight, which keeps divisibility and turns weighted degree into degree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from momentry.algebra.polynomials import Polynomial, Ring

Monomial = tuple[int, ...]


@dataclass(frozen=True)
class _Element:
    """A polynomial, and where they are tracked, its cofactors on the generators."""

    polynomial: Polynomial
    cofactors: dict[int, Polynomial]

    @property
    def lead(self) -> Monomial:
        return tuple(map(int, self.polynomial.monomial(0)))


def _divides(a: Monomial, b: Monomial) -> bool:
    return all(map(int.__le__, a, b))


def _lcm(a: Monomial, b: Monomial) -> Monomial:
    return tuple(map(max, a, b))


class Ideal:
    """An ideal that grows. With ``tracked``, it can write its members on the generators.

    >>> from momentry.algebra.polynomials import polynomial_ring
    >>> ring = polynomial_ring("xy"); x, y = ring.gens()
    >>> ideal = Ideal(ring, [1, 1], tracked=True)
    >>> ideal.add(x**2 - y), ideal.add(x * y), ideal.add(y**3), ideal.cofactors(y**2)
    (True, True, False, [-y, x, 0])
    """

    def __init__(self, ring: Ring, weights: Sequence[int], tracked: bool = False) -> None:
        self.ring, self.weights, self._tracked = ring, list(weights), tracked
        self._elements: list[_Element] = []
        self._leads: list[Monomial] = []
        self._active: list[int] = []
        self._pairs: list[tuple[int, Monomial, int, int]] = []
        self._generators = 0

    def add(self, generator: Polynomial) -> bool:
        """Add a generator, and say whether it enlarged the ideal. The basis is completed lazily."""
        self._complete()
        own = {self._generators: self.ring.constant(1)} if self._tracked else {}
        self._generators += 1
        return self._insert(self._reduced(_Element(generator.inflate(self.weights), own)))

    def __contains__(self, polynomial: Polynomial) -> bool:
        return self._remainder(polynomial).polynomial.is_zero()

    def cofactors(self, polynomial: Polynomial) -> list[Polynomial] | None:
        """h with polynomial = Σ h[i]·generator[i], or None if it is not in the ideal."""
        remainder, zero = self._remainder(polynomial), self.ring.constant(0)
        if not remainder.polynomial.is_zero():
            return None
        return [
            -remainder.cofactors.get(i, zero).deflate(self.weights) for i in range(self._generators)
        ]

    def basis(self) -> list[Polynomial]:
        """The reduced Gröbner basis, lowest first."""
        self._complete()
        ordered = sorted(
            self._active, key=lambda i: (sum(self._leads[i]), [-e for e in self._leads[i][::-1]])
        )
        return [
            self._reduced(self._elements[i], skip=i).polynomial.deflate(self.weights)
            for i in ordered
        ]

    def dimension(self) -> int:
        """Of the complex variety."""
        self._complete()
        return dimension([self._leads[i] for i in self._active], self.ring.nvars())

    def _remainder(self, polynomial: Polynomial) -> _Element:
        self._complete()
        return self._reduced(_Element(polynomial.inflate(self.weights), {}))

    def _less(
        self, element: _Element, factor: Polynomial, other: _Element, result: Polynomial
    ) -> _Element:
        """element − factor·other, whose polynomial is ``result``."""
        cofactors = dict(element.cofactors)
        for i, cofactor in other.cofactors.items():
            cofactors[i] = cofactors.get(i, self.ring.constant(0)) - factor * cofactor
        return _Element(result, cofactors)

    def _reduced(self, element: _Element, skip: int = -1) -> _Element:
        divisors = [self._elements[i] for i in self._active if i != skip]
        quiet, position = 0, 0
        while quiet < len(divisors) and element.polynomial:
            divisor = divisors[position % len(divisors)]
            quotient, remainder = divmod(element.polynomial, divisor.polynomial)
            if quotient:
                element, quiet = self._less(element, quotient, divisor, remainder), 0
            quiet, position = quiet + 1, position + 1
        return element

    def _insert(self, element: _Element) -> bool:
        """Gebauer and Möller's update of the pairs."""
        if element.polynomial.is_zero():
            return False
        scale = element.polynomial.leading_coefficient()
        element = _Element(
            element.polynomial / scale, {i: c / scale for i, c in element.cofactors.items()}
        )
        new, lead, leads = len(self._elements), element.lead, self._leads
        self._pairs = [
            (degree, lcm, i, j)
            for degree, lcm, i, j in self._pairs
            if not _divides(lead, lcm) or lcm in (_lcm(leads[i], lead), _lcm(leads[j], lead))
        ]
        kept: list[Monomial] = []
        candidates = [(_lcm(leads[i], lead), i) for i in self._active]
        for lcm, i in sorted(
            candidates, key=lambda c: (sum(c[0]), any(map(min, leads[c[1]], lead)))
        ):
            if not any(_divides(earlier, lcm) for earlier in kept):
                kept.append(lcm)
                if any(map(min, leads[i], lead)):
                    self._pairs.append((sum(lcm), lcm, i, new))
        self._active = [i for i in self._active if not _divides(lead, leads[i])] + [new]
        self._elements.append(element)
        leads.append(lead)
        return True

    def _complete(self) -> None:
        while self._pairs:
            pair = min(self._pairs, key=lambda pair: (pair[0], [-e for e in pair[1][::-1]]))
            self._pairs.remove(pair)
            _, lcm, i, j = pair
            a, b = (self.ring.term(1, tuple(map(int.__sub__, lcm, self._leads[k]))) for k in (i, j))
            f, g = self._elements[i], self._elements[j]
            lifted = _Element(a * f.polynomial, {k: a * c for k, c in f.cofactors.items()})
            self._insert(
                self._reduced(self._less(lifted, b, g, lifted.polynomial - b * g.polynomial))
            )


def dimension(leads: Sequence[Monomial], variables: int) -> int:
    """The size of the largest set of variables that holds no leading monomial's."""
    supports = [{i for i, e in enumerate(lead) if e} for lead in leads]
    forced = {i for support in supports if len(support) == 1 for i in support}
    supports = [support for support in supports if not support & forced]
    others = sorted(set().union(*supports))
    for size in range(len(others) + 1):
        if any(
            all(s.intersection(cover) for s in supports) for cover in combinations(others, size)
        ):
            return variables - len(forced) - size
    return -1
