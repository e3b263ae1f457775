"""Whether six moments tell apart two-term mixtures whose generators K are quadratic.

Centre such a mixture. If its two means are one, it is a two-point law of the variance, which the
orders 2, 4 and 6 determine. Otherwise it has three coordinates besides its variance:
a = −μ₁μ₂ > 0, g = (v₂ − v₁)/(μ₂ − μ₁) and b = μ₁ + μ₂ + 3g, and its third cumulant is a·b. Of two
that agree, scale the one with the greater a to a = 1, and reflect it to b ≥ 0. They are then
(1, b·y, g) and (y, b, h) with 0 < y ≤ 1, and the orders 4 to 6 leave a curve in y, b, g and h.

A proof script holds a copy of these functions, so they use flint and nothing else of the package.
"""

from functools import cache
from itertools import pairwise
from math import comb, factorial
from typing import Any

from flint import acb, acb_poly, arb, ctx, fmpq, fmpq_mpoly_ctx, fmpq_poly


def two_mean_cumulants(a: Any, b: Any, g: Any) -> list[Any]:
    """Of orders 3 to 6. K is the cumulant function of the two-point mean, at t + g·t²/2."""
    moments, own = [a**0, 0 * a], [0 * a]
    for n in range(1, 7):
        moments.append((b - 3 * g) * moments[-1] + a * moments[-2])
        own.append(
            moments[n] - sum(comb(n - 1, j - 1) * own[j] * moments[n - j] for j in range(1, n))
        )
    return [
        sum(
            own[j] * (g / 2) ** (n - j) * comb(j, n - j) * (factorial(n) // factorial(j))
            for j in range(1, n + 1)
        )
        for n in range(3, 7)
    ]


def has_one_sign(polynomial: Any) -> bool:
    """Whether it is a constant plus even powers, all of one sign, and so is never 0."""
    terms = dict(polynomial.terms())
    even = all(e % 2 == 0 for exponents in terms for e in exponents)
    return even and len({c > 0 for c in terms.values()}) == 1 and not all(map(any, terms))


def in_powers(polynomial: Any, variable: int) -> list[Any]:
    """The coefficients in one variable, from the constant on."""
    parts = [0 * polynomial] * (int(polynomial.degrees()[variable]) + 1)
    for e, c in polynomial.terms():
        parts[e[variable]] += polynomial.context().term(c, (*e[:variable], 0, *e[variable + 1 :]))
    return parts


def at_balls(polynomial: Any, point: list[Any]) -> arb:
    """The value where the first variables are at these balls, if it holds no other."""
    total = arb(0)
    for exponents, c in polynomial.terms():
        term = arb(c)
        for x, e in zip(point, exponents, strict=False):
            term *= x ** int(e) if e else 1
        total += term
    return total


def maybe_real_roots(polynomial: Any, point: list[Any]) -> list[arb]:
    """Balls that hold every real root in the variable after those that ``point`` gives."""
    parts = [acb(at_balls(part, point)) for part in in_powers(polynomial, len(point))]
    return [z.real for z in acb_poly(parts).roots(tol=1e-40, maxprec=4000) if z.imag.contains(0)]


def roots_in_unit_interval(polynomial: Any) -> list[arb]:
    """Disjoint balls, in order, for the roots in 0 < y < 1 of a polynomial in y alone."""
    f = fmpq_poly([sum(part.coeffs()) for part in in_powers(polynomial, 0)])
    for end in (fmpq_poly([0, 1]), fmpq_poly([-1, 1])):
        while f.degree() > 0 and not f % end:
            f //= end
    roots: Any = f.numer().complex_roots()
    real = [z.real for z, _ in roots if z.imag.is_zero()]
    if not f or not all(0 < y < 1 or y < 0 or y > 1 for y in real):
        raise ArithmeticError("the roots were not told from the ends")
    return sorted((y for y in real if 0 < y < 1), key=arb.mid)


def eliminant(equations: list[Any]) -> Any:
    """A polynomial in y and b that is 0 at every solution: the determinant of Macaulay's matrix.

    Its rows are multiples of the equations, so a solution's monomials in g and h are a null vector.
    """
    (y, b, g, h), (fourth, fifth, sixth) = equations[0].context().gens(), equations
    monomials, matrix = [(i, j) for i in range(7, -1, -1) for j in range(7 - i, -1, -1)], []
    for i, j in monomials:
        if i >= 2:
            multiple = fourth * g ** (i - 2) * h**j
        else:
            multiple = fifth * g**i * h ** (j - 3) if j >= 3 else sixth * g**i * h**j
        row = dict.fromkeys(monomials, 0 * y)
        for e, c in multiple.terms():
            row[e[2], e[3]] += c * y ** e[0] * b ** e[1]
        matrix.append(list(row.values()))
    pivot = y**0
    while matrix:  # Bareiss's elimination, on the shortest entry left.
        _, i, j = min(
            (len(x), i, j) for i, row in enumerate(matrix) for j, x in enumerate(row) if x
        )
        top = matrix.pop(i)
        matrix = [
            [(top[j] * x - row[j] * top[k]) / pivot for k, x in enumerate(row) if k != j]
            for row in matrix
        ]
        pivot = top[j]
    return pivot


def has_no_real_point(equations: list[Any]) -> bool:
    """True only if the three equations have no real solution with 0 < y < 1 and b ≥ 0."""
    y = equations[0].context().gen(0)
    curve, *others = [f for f, _ in eliminant(equations).factor()[1] if f not in (y, y - 1)]
    if others or any(exponents[1] % 2 for exponents in curve.monoms()):
        return False
    curve = curve.deflate([1, 2, 1, 1])  # Its second variable is now b².
    parts = in_powers(curve, 1)
    critical = roots_in_unit_interval(curve.discriminant(1))
    if roots_in_unit_interval(parts[0] * parts[-1]):
        return False
    # Between critical values of y, the number of roots with b² ≥ 0 cannot change.
    for low, high in pairwise([arb(0), *critical, arb(1)]):
        sample = fmpq(int(((low + high) * 2**63).mid().floor().unique_fmpz() or 0), 2**64)
        roots: Any = fmpq_poly([part(sample, 0, 0, 0) for part in parts]).numer().complex_roots()
        if not low < sample < high or not all(z.real < 0 for z, _ in roots if z.imag.is_zero()):
            return False
    # So a real point is isolated, and is a double root. None of those lifts to a solution.
    first, second = (equations[0].resultant(other, 3) for other in equations[1:])
    for place in critical:
        for square in maybe_real_roots(curve.derivative(1), [place]):
            if square < 0 or not at_balls(curve, [place, square]).contains(0):
                continue
            point = [place, square.sqrt()]
            if any(
                at_balls(second, [*point, g]).contains(0) for g in maybe_real_roots(first, point)
            ):
                return False
    return True


@cache
def six_moments_suffice() -> bool:
    """True only if two such mixtures that agree up to order 6 are one."""
    y, b, g, h = fmpq_mpoly_ctx.get(("y", "b", "g", "h"), "lex").gens()
    sides = two_mean_cumulants(y**0, b * y, g), two_mean_cumulants(y, b, h)
    third, *equations = (p - q for p, q in zip(*sides, strict=True))
    # With one mean, the odd cumulants are 0 and the fourth is not negative. With two, not so.
    cumulants = two_mean_cumulants(y**0, b, g)
    apart = cumulants[0] == b and has_one_sign(cumulants[2].subs({"b": 0}) / g)
    apart = apart and cumulants[1](0, 0, 0, 0) < 0
    # At y = 1, the fourth cumulant leaves h = ±g, and the fifth leaves h = g.
    same = (equations[0].subs({"y": 1}) / (g * g - h * h)).total_degree() == 0
    same = same and has_one_sign(equations[1].compose(y**0, b, g, -g) / g)
    with ctx.workprec(1000):
        return bool(not third and apart and same and has_no_real_point(equations))
