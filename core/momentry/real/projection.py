"""Lazard's projection: the polynomials whose signs keep the roots above a cell from meeting."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from momentry.algebra.polynomials import Polynomial


def level_of(polynomial: Polynomial) -> int:
    """The position of its last variable, or −1 for a constant."""
    return max((i for i, degree in enumerate(polynomial.degrees()) if degree > 0), default=-1)


def coefficients(polynomial: Polynomial, variable: int) -> list[Polynomial]:
    """As a polynomial in one variable, from the constant coefficient on."""
    tables: list[dict[tuple[Any, ...], Any]] = [
        {} for _ in range(max(int(polynomial.degrees()[variable]), 0) + 1)
    ]
    for exponents, coefficient in polynomial.terms():
        tables[exponents[variable]][(*exponents[:variable], 0, *exponents[variable + 1 :])] = (
            coefficient
        )
    return [polynomial.context().from_dict(table) for table in tables]


def factored(polynomial: Polynomial) -> tuple[int, list[tuple[Polynomial, int]]]:
    """The sign of the constant, and the monic irreducible factors with their powers."""
    if polynomial.is_zero():
        return 0, []
    factors = [(f / f.leading_coefficient(), int(power)) for f, power in polynomial.factor()[1]]
    return (1 if polynomial.leading_coefficient() > 0 else -1), factors


class Projection:
    """Irreducible polynomials by level, closed under projection.

    ``equation`` is known to vanish wherever the top level matters. Then only its resultants with
    the others are needed there (McCallum 1999; Nair, Davenport and Sankaran 2019), provided that
    it vanishes on no whole fibre.
    """

    def __init__(
        self, polynomials: Iterable[Polynomial], size: int, equation: Polynomial | None = None
    ) -> None:
        self.levels: list[list[Polynomial]] = [[] for _ in range(size)]
        self._places: dict[str, tuple[int, int]] = {}
        for polynomial in polynomials:
            self._add(polynomial)
        for level in reversed(range(1, size)):
            here = self.levels[level]
            main = here
            if (
                level == size - 1
                and equation is not None
                and any(c and c.is_constant() for c in coefficients(equation, level))
            ):
                main = [factor for factor, _ in factored(equation)[1]]
            for polynomial in _projected(main, [p for p in here if p not in main], level):
                self._add(polynomial)

    def _add(self, polynomial: Polynomial) -> None:
        for factor, _ in factored(polynomial)[1] if not polynomial.is_constant() else ():
            if (key := str(factor)) not in self._places:
                level = self.levels[level_of(factor)]
                self._places[key] = level_of(factor), len(level)
                level.append(factor)

    def place(self, factor: Polynomial) -> tuple[int, int]:
        return self._places[str(factor)]

    def holds(self, polynomial: Polynomial) -> bool:
        return all(str(factor) in self._places for factor, _ in factored(polynomial)[1])


def _projected(
    main: Sequence[Polynomial], others: Sequence[Polynomial], level: int
) -> Iterable[Polynomial]:
    for polynomial in main:
        parts = list(filter(None, coefficients(polynomial, level)))
        yield parts[-1]
        # With a constant coefficient it vanishes on no fibre, and the trailing coefficient is not
        # needed (Brown and McCallum 2020).
        if not any(part.is_constant() for part in parts):
            yield parts[0]
        if polynomial.degrees()[level] > 1:
            yield polynomial.discriminant(level)
    for a, b in [*combinations(main, 2), *((a, b) for a in main for b in others)]:
        yield a.resultant(b, level)
