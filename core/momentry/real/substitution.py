"""Removing a variable with no decomposition, where it is linear in an equation or everywhere."""

from momentry.algebra.polynomials import Polynomial
from momentry.real.formulas import (
    ANY,
    ZERO,
    Atom,
    Formula,
    Junction,
    atom,
    atoms_of,
    both,
    conjuncts,
    either,
    mapped,
)
from momentry.real.projection import coefficients

#: Virtual substitution multiplies a formula's size by the number of its atoms.
_MOST_TEST_POINTS = 8


def _at(polynomial: Polynomial, x: int, constant: Polynomial, slope: Polynomial) -> Polynomial:
    """The value at x = −constant/slope, times an even power of the slope."""
    parts = coefficients(polynomial, x)
    degree = len(parts) - 1
    terms = (
        part * (-constant) ** n * slope ** (degree + degree % 2 - n) for n, part in enumerate(parts)
    )
    return sum(terms, polynomial.context().constant(0))


def _substituted(formula: Formula, x: int, root: list[Polynomial]) -> Formula:
    return both(
        atom(root[1], ANY - ZERO),
        mapped(formula, lambda a: atom(_at(a.polynomial, x, *root), a.signs)),
    )


def _leading(first: Polynomial, second: Polynomial, a: Atom) -> Formula:
    """The atom, for a value whose sign is that of ``first``, or of ``second`` where that is 0."""
    return either(atom(first, a.signs - ZERO), both(atom(first, ZERO), atom(second, a.signs)))


def _by_test_points(formula: Formula, x: int, linear: list[Atom]) -> Formula:
    """Loos and Weispfenning: try −∞, each root, and a point just after each root."""

    def far_left(a: Atom) -> Formula:
        constant, *slope = coefficients(a.polynomial, x)
        return _leading(-slope[0], constant, a) if slope else a

    cases = [mapped(formula, far_left)]
    for source in linear:
        root = coefficients(source.polynomial, x)

        def just_after(a: Atom, root: list[Polynomial] = root) -> Formula:
            return _leading(_at(a.polynomial, x, *root), a.polynomial.derivative(x), a)

        if 0 in source.signs:
            cases.append(_substituted(formula, x, root))
        else:
            cases.append(both(atom(root[1], ANY - ZERO), mapped(formula, just_after)))
    return either(*cases)


def without(formula: Formula, x: int) -> Formula | None:
    """∃x formula with no quantifier, or None if these shortcuts do not reach it."""
    using = [a for a in atoms_of(formula) if a.polynomial.degrees()[x] > 0]
    if not using:
        return formula
    if isinstance(formula, Junction) and not formula.every:
        cases = [without(part, x) for part in formula.parts]
        return None if None in cases else either(*(case for case in cases if case is not None))
    parts = conjuncts(formula)
    equations = [
        a for a in using if a in parts and a.signs == ZERO and a.polynomial.degrees()[x] == 1
    ]
    for equation in sorted(equations, key=lambda a: a.polynomial.derivative(x).total_degree()):
        root = coefficients(equation.polynomial, x)
        flat = both(
            atom(root[1], ZERO),
            atom(root[0], ZERO),
            *(part for part in parts if part is not equation),
        )
        if (rest := without(flat, x)) is not None:
            return either(_substituted(formula, x, root), rest)
    distinct = list({(str(a.polynomial), 0 in a.signs): a for a in using}.values())
    if len(distinct) <= _MOST_TEST_POINTS and all(a.polynomial.degrees()[x] == 1 for a in distinct):
        return _by_test_points(formula, x, distinct)
    return None
