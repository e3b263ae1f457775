"""Upper bounds from formulas that a certificate gives, once each is checked against K.

A rule returns the bound that it proves, or None. Two members differ by a combination of m
generating functions e^K, and N is at most the order to which that can vanish without being 0.
"""

from fractions import Fraction
from itertools import combinations
from math import floor
from typing import Any

import sympy

from momentry.identifiability.standalone.plain_laws import (
    Family,
    finite_support,
    formula,
    is_never_zero,
    is_positive,
    is_regular,
    is_zero,
    taylor_term,
)
from momentry.real.linear_factor_curve import eight_moments_suffice
from momentry.real.quadratic_curve import six_moments_suffice


def along_lines(family: Family, variables: Any) -> Family:
    """The series in t or in u = eᵗ − 1 for each column, along the line t·(d1, d2, …).

    Members that agree up to a total order agree as far on every line. If that makes them equal on
    every line, all their moments are. One column needs no direction.
    """
    t, several = family.t[0], len(family.t) > 1
    directions = sympy.symbols(f"d1:{len(family.t) + 1}") if several else (1,)
    places = [
        {"t": d * t, "u": sympy.log(1 + d * t)}[variable]
        for variable, d in zip(variables, directions, strict=True)
    ]
    components = []
    for weight, kind, arguments in family.components:
        own = kind.variables[len(family.t) :]
        components.append((weight, sympy.Lambda((t, *own), kind(*places, *own)), arguments))
    x = (*family.x, *directions) if several else family.x
    return Family((t,), x, tuple(components), family.conditions, family.whole)


def degree_of(family: Family, polynomial: Any) -> int:
    """In t, with −1 for 0. It raises unless the coefficients are finite for every member."""
    (t,) = family.t
    if not (polynomial.is_polynomial(t) and is_regular(family, polynomial)):
        raise ValueError("a formula is no regular polynomial in t")
    return int(max(sympy.Poly(polynomial, t).degree(), -1))


def constants(family: Family, trees: Any) -> list[Any]:
    """Formulas in the parameters alone. It raises unless they are finite for every member."""
    found = list(map(formula, trees))
    if any(degree_of(family, value) > 0 or value.has(*family.t) for value in found):
        raise ValueError("a constant holds t")
    return found


def fuchs(family: Family, slopes: Any) -> int | None:
    """Each K′ is p/q, or p + b/√r for an r with simple roots; all four are polynomials in t.

    Take each e^K with both signs of its root. These span n dimensions, which continuation maps to
    themselves, so a Wronskian of n of them, over their product, is algebraic and has as many zeros
    as poles. A root of q costs n − 1 at most, and a root of r costs n − 3/2, as only the odd part
    of its pair is singular there. Where K′ grows as t^γ, row j costs j·γ at infinity. A combination
    vanishes to order n − 1 plus the Wronskian's order at most.
    """
    (t,), own = family.t, list[tuple[int, int, list[Fraction]]]()
    for cgf, slope in zip(family.cgfs, slopes, strict=True):
        p, q, b, r = parts = list(map(formula, slope))
        dp, dq, db, dr = (degree_of(family, part) for part in parts)
        if not is_regular(family, 1 / q) or not is_regular(family, 1 / sympy.sqrt(r)):
            return None
        if not is_zero(cgf.diff(t) - p / q - b / sympy.sqrt(r)):
            return None
        if b == 0 and len(family.cgfs) == 1:
            # Two rational functions of these degrees that agree so far are equal.
            return dp + dq + 1
        if b == 0:
            own.append((dq, 0, [Fraction(max(dp - dq, -1))]))
            continue
        radicand = sympy.Poly(r, t)
        simple = (radicand.LC(), radicand.discriminant() if dr > 1 else sympy.S.One)
        if dq or not all(is_never_zero(family, value) for value in simple):
            return None
        own.append((0, dr, [max(Fraction(dp), db - Fraction(dr, 2))] * 2))
    terms = family.in_difference(own)
    poles, branches = (sum(term[j] for term in terms) for j in (0, 1))
    growth = sorted(rate for term in terms for rate in term[2])

    def most(n: int) -> int:
        at_infinity = sum(j * rate for j, rate in enumerate(growth[-n:]))
        at_branches = branches * Fraction(max(2 * n - 3, 0), 2)
        return floor(Fraction((n - 1) * (1 + poles) + at_branches + at_infinity))

    return max(map(most, range(1, len(growth) + 1)))


def differential_system(family: Family, systems: Any) -> int | None:
    """Each e^K is the first entry of a vector Y with q·Y′ = B·Y, and q(0) is not 0.

    Together they obey one system of size n. Let D be the larger of deg B and deg q − 1 there. The
    jth derivative of c·Y is cⱼ·Y/qʲ with deg cⱼ ≤ j·D, and the Wronskian of all solutions c·Y
    divides a minor of those rows. So c·Y is 0, or vanishes to order n − 1 + D·n(n − 1)/2 at most.
    """
    (t,), own = family.t, []
    for cgf, system in zip(family.cgfs, systems, strict=True):
        y, q = [sympy.exp(cgf), *map(formula, system["others"])], formula(system["q"])
        rows = [list(map(formula, row)) for row in system["rows"]]
        if not all(is_regular(family, entry) for entry in (*y, 1 / q)):
            return None
        for entry, row in zip(y, rows, strict=True):
            gap = q * entry.diff(t) - sum(b * other for b, other in zip(row, y, strict=True))
            if not is_zero(sympy.expand(gap)):
                return None
        below = degree_of(family, q)
        own.append((len(y), below, max(degree_of(family, b) for row in rows for b in row) - below))
    terms = family.in_difference(own)
    n = sum(size for size, _, _ in terms)
    growth = sum(below for _, below, _ in terms) + max(-1, *(excess for _, _, excess in terms))
    return int(n - 1 + max(growth, 0) * n * (n - 1) // 2)


def rescaled_wronskian(family: Family, power: Any, equations: Any) -> int | None:
    """Each M = e^K obeys t·M″ + (c + a·t)·M′ + (d + e·t)·M = 0, for one number c > 0.

    Then H = E(s − X)^(−c), whose series in 1/s only rescales each moment, has an H′/H with a
    quadratic denominator. So the Wronskian of n of them, over their product, falls no faster than
    s^(−2n(n − 1)), and the n orders to which their combinations vanish leave n² − 1 for the last.
    """
    (t,), c = family.t, formula(power)
    for cgf, equation in zip(family.cgfs, equations, strict=True):
        (a, d, e), mgf = constants(family, equation), sympy.exp(cgf)
        gap = t * mgf.diff(t, 2) + (c + a * t) * mgf.diff(t) + (d + e * t) * mgf
        if not is_zero(sympy.expand_func(gap)):
            return None
    return len(family.in_difference(family.cgfs)) ** 2 - 1 if c.is_Rational and c > 0 else None


def logistic_tails(family: Family, scales: Any) -> int | None:
    """Each component is a logistic, whose distribution function is 1/(1 + e^(a − x/s)).

    If those of two members differ with S changes of sign, then N ≤ S + 1, by parts. The numerator
    of the difference has a real exponential for each proper subset of the m terms, and that of the
    empty one cancels. So S ≤ 2ᵐ − 3, by Descartes' rule.
    """
    (t,) = family.t
    for cgf, s in zip(family.cgfs, constants(family, scales), strict=True):
        angle = sympy.pi * s * t
        forms = (
            (sympy.pi * s / sympy.sin(angle)) ** 2 - 1 / t**2,
            s**2 * (sympy.polygamma(1, 1 - s * t) + sympy.polygamma(1, 1 + s * t)),
        )
        gap = sympy.expand(cgf.diff(t, 2) - forms[cgf.diff(t).has(sympy.polygamma)])
        gap = gap.subs(sympy.cos(angle) ** 2, 1 - sympy.sin(angle) ** 2)
        if not (is_never_zero(family, s) and is_zero(gap)):
            return None
    return int(2 ** len(family.in_difference(family.cgfs)) - 2)


def extreme_tails(family: Family, scales: Any) -> int | None:
    """Each component is a Gumbel, all of maxima or all of minima: one tail is exp(−e^(a − x/s)).

    The Wronskian of j such tails is positive but for a sum of j^(j − 1) real exponentials, one for
    each choice of a column and a parking function of the others. With Zⱼ zeros in each, m tails
    cross S ≤ m − 1 + 2·Σ Zⱼ − Z_(m−1) − Z_m times (Koiran, Portier and Tavenas 2015); N ≤ S + 1.
    """
    (t,), own = family.t, constants(family, scales)
    for cgf, s in zip(family.cgfs, own, strict=True):
        if not is_zero(cgf.diff(t, 2) - s**2 * sympy.polygamma(1, 1 - s * t)):
            return None
    if not any(all(is_positive(family, side * s) for s in own) for side in (1, -1)):
        return None
    m = len(family.in_difference(own))
    zeros = [j ** (j - 1) - 1 for j in range(1, m + 1)]
    return int(m + sum(zeros) + sum(zeros[:-2]))


def atoms_and_exponentials(family: Family, end: Any, scales: Any) -> int | None:
    """Each component is an atom, or one fixed ``end`` plus exponential variables of these scales.

    On each side of the end, n exponential terms change sign n − 1 times at most (Descartes' rule).
    A polynomial can follow those signs and have a double root at each atom.
    """
    (t,), origin, own = family.t, formula(end), []
    for cgf, trees in zip(family.cgfs, scales, strict=True):
        values = constants(family, trees)
        rest = cgf.diff(t) - sum(s / (1 - s * t) for s in values)
        sides = [sum(is_positive(family, side * s) for s in values) for side in (1, -1)]
        if sum(sides) < len(values) or not is_zero(rest - origin if values else rest.diff(t)):
            return None
        own.append(sides)
    terms = family.in_difference(own)
    exponentials, atoms = sum(map(sum, terms)), terms.count([0, 0])
    return exponentials - 1 + 2 * atoms if exponentials and origin.is_Rational else None


def polynomial_series(family: Family) -> int | None:
    """Each e^K is a polynomial, so the moments past its degree are 0."""
    return max(degree_of(family, sympy.exp(cgf)) for cgf in family.cgfs)


def one_scale(family: Family, slope: Any, scales: Any) -> int | None:
    """Each K is F(b·t) for one F. If no cₙ is 0 in e^F = Σ cₙ·tⁿ, Vandermonde gives m − 1."""
    (t,), shape, own = family.t, formula(slope), constants(family, scales)
    if shape.free_symbols - {t} or not (is_regular(family, shape) and shape.is_rational_function()):
        return None
    for cgf, b in zip(family.cgfs, own, strict=True):
        if not is_zero(cgf.diff(t) - b * shape.subs(t, b * t)):
            return None
    m, series = len(family.in_difference(own)), [sympy.S.One]
    for n in range(1, m):
        series.append(sum(taylor_term(shape, t, j) * series[-1 - j] for j in range(n)) / n)
    return m - 1 if all(c.is_Rational and c != 0 for c in series) else None


def two_quadratics(family: Family) -> int | None:
    """Both K are quadratics, so `six_moments_suffice` applies."""
    (t,) = family.t
    degrees = [degree_of(family, sympy.cancel(cgf.diff(t))) for cgf in family.cgfs]
    return 6 if len(degrees) == 2 and max(degrees) <= 1 and six_moments_suffice() else None


def two_linear_factors(family: Family, end: Any, means: Any, scales: Any) -> int | None:
    """Both K′ are end + μ/(1 − a·t), with all μ and a of one sign: `eight_moments_suffice`."""
    (t,), origin = family.t, formula(end)
    pairs = list(zip(constants(family, means), constants(family, scales), strict=True))
    for cgf, (mean, scale) in zip(family.cgfs, pairs, strict=True):
        if not is_zero(cgf.diff(t) - origin - mean / (1 - scale * t)):
            return None
    values = [x for pair in pairs for x in pair]
    signed = any(all(is_positive(family, side * x) for x in values) for side in (1, -1))
    applies = len(pairs) == 2 and origin.is_Rational and signed
    return 8 if applies and eight_moments_suffice() else None


def two_classes(family: Family, sizes: Any) -> int | None:
    """Two components have independent columns on so many fixed points; three columns then suffice.

    Centre a power of each column. The mean [S] of a product over a set S of them is a central
    moment of the class times the differences of their class means. So [ab]·[abcR] is
    [abc]·[abR] + [ab]²·[cR], and [abcR] is 0 where [ab] is.
    """
    pairs = combinations(family.t, 2)
    independent = all(is_zero(cgf.diff(*pair)) for pair in pairs for cgf in family.cgfs)
    finite = finite_support(family, sum(sizes) - len(sizes), sizes)
    if not (len(family.components) == 2 and independent and finite):
        return None
    return int(sum(size - 1 for size in sorted(sizes)[-3:]))
