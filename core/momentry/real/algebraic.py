"""Real algebraic numbers, and exact arithmetic in the field that one generates.

Balls only ever separate numbers that are known to differ, so no decision rests on rounding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, pairwise
from typing import Any, TypeAlias

import sympy
from flint import arb, ctx, fmpq, fmpq_mpoly_ctx, fmpq_poly, fmpz_poly

from momentry.algebra.numbers import sympy_number
from momentry.algebra.polynomials import Polynomial

#: A polynomial over Q(α), from its constant coefficient on and with no leading zero.
Over: TypeAlias = list[fmpq_poly]

_PLANE = fmpq_mpoly_ctx.get(("x", "y"), "lex")


@lru_cache(maxsize=4096)
def _isolated(coefficients: tuple[int, ...], bits: int) -> list[arb]:
    with ctx.workprec(bits):
        roots: Any = fmpz_poly(list(coefficients)).complex_roots()
        return sorted((root.real for root, _ in roots if root.imag.is_zero()), key=arb.mid)


def precisions() -> Iterator[int]:
    return (64 << n for n in count())


def _exact(point: arb) -> fmpq:
    mantissa, exponent = point.man_exp()
    return fmpq(mantissa) * fmpq(2) ** int(exponent)


@dataclass(frozen=True)
class Algebraic:
    """The real root number ``index``, from the left, of an irreducible primitive polynomial."""

    coefficients: tuple[int, ...]
    index: int = 0

    @staticmethod
    def of(value: fmpq) -> "Algebraic":
        return Algebraic((-int(value.numerator), int(value.denominator)))

    @property
    def rational(self) -> fmpq | None:
        return (
            fmpq(-self.coefficients[0], self.coefficients[1])
            if len(self.coefficients) == 2
            else None
        )

    @property
    def modulus(self) -> fmpq_poly:
        return fmpq_poly(list(self.coefficients))

    def ball(self, bits: int) -> arb:
        return _isolated(self.coefficients, bits)[self.index]

    def bounds(self, bits: int) -> tuple[fmpq, fmpq]:
        if (value := self.rational) is not None:
            return value, value
        ball = self.ball(bits)
        return _exact(ball.mid()) - _exact(ball.rad()), _exact(ball.mid()) + _exact(ball.rad())

    def sign(self, element: fmpq_poly) -> int:
        """Of an element of Q(α), given as a polynomial of lower degree than α's."""
        if element.degree() < 1:
            return (element[0] > 0) - (element[0] < 0)
        for bits in precisions():
            with ctx.workprec(bits):
                value = element.numer()(self.ball(bits))
            if not value.contains(0):
                break
        return 1 if value > 0 else -1

    def as_sympy(self) -> sympy.Expr:
        if (value := self.rational) is not None:
            return sympy_number(value)
        return sympy.CRootOf(
            sympy.Poly(self.coefficients[::-1], sympy.Symbol("x")),
            self.index,
            radicals=len(self.coefficients) == 3,
        )


def real_roots(polynomial: fmpq_poly) -> list[Algebraic]:
    """The distinct real roots, in no particular order."""
    roots = []
    for factor, _ in polynomial.numer().factor()[1]:
        key = tuple(map(int, factor.coeffs()))
        roots += [Algebraic(key, i) for i in range(1 if len(key) == 2 else len(_isolated(key, 64)))]
    return roots


def separated(numbers: Sequence[Algebraic]) -> list[tuple[fmpq, fmpq, Algebraic]]:
    """Distinct numbers in order, each with an interval that meets no other's."""
    for bits in precisions():
        spans = sorted(
            ((*number.bounds(bits), number) for number in numbers), key=lambda span: span[0]
        )
        if all(a[1] < b[0] for a, b in pairwise(spans)):
            break
    return spans


def simplest_between(low: fmpq | None, high: fmpq | None) -> fmpq:
    """The fraction of least denominator strictly between two bounds; None is no bound.

    >>> simplest_between(fmpq(1, 3), fmpq(1, 2)), simplest_between(None, fmpq(-2))
    (2/5, -3)
    """
    if (low is None or low < 0) and (high is None or high > 0):
        return fmpq(0)
    if high is not None and high <= 0:
        return -simplest_between(-high, None if low is None else -low)
    assert low is not None
    terms = []
    while high is not None and not low.floor() + 1 < high:
        terms.append(whole := low.floor())
        low, high = 1 / (high - whole), None if low == whole else 1 / (low - whole)
    value = fmpq(low.floor() + 1)
    for whole in reversed(terms):
        value = whole + 1 / value
    return value


def trimmed(polynomial: Over) -> Over:
    while polynomial and not polynomial[-1]:
        polynomial = polynomial[:-1]
    return polynomial


def value_at(polynomial: Over, point: fmpq) -> fmpq_poly:
    total = fmpq_poly()
    for coefficient in reversed(polynomial):
        total = total * point + coefficient
    return total


def _divided(a: Over, b: Over, modulus: fmpq_poly) -> tuple[Over, Over]:
    inverse, rest, quotient = b[-1].xgcd(modulus)[1], list(a), []
    for shift in reversed(range(len(a) - len(b) + 1)):
        quotient.append(factor := rest.pop() * inverse % modulus)
        for i, coefficient in enumerate(b[:-1]):
            rest[shift + i] = (rest[shift + i] - factor * coefficient) % modulus
    return quotient[::-1], trimmed(rest)


def _gcd(a: Over, b: Over, modulus: fmpq_poly) -> Over:
    while len(b) > 1:
        a, b = b, _divided(a, b, modulus)[1]
    return b or a


def _in_plane(polynomial: Over) -> Polynomial:
    return _PLANE.from_dict(
        {(i, j): c for j, inner in enumerate(polynomial) for i, c in enumerate(inner.coeffs()) if c}
    )


def from_terms(polynomial: Polynomial, inner: int, outer: int) -> Over:
    """A polynomial in two of its ring's variables, as one in ``outer`` over those in ``inner``."""
    degrees = polynomial.degrees()
    table = [[fmpq(0)] * (int(degrees[inner]) + 1) for _ in range(int(degrees[outer]) + 1)]
    for exponents, coefficient in polynomial.terms():
        table[exponents[outer]][exponents[inner]] = coefficient
    return list(map(fmpq_poly, table))


def _norm(alpha: Algebraic, polynomial: Polynomial) -> fmpq_poly:
    """The product of the conjugates of g(α, y)."""
    return from_terms(_in_plane([alpha.modulus]).resultant(polynomial, "x"), 1, 0)[0]


def roots_over(alpha: Algebraic, polynomial: Over) -> tuple[list[Algebraic], Over]:
    """The distinct real roots of a polynomial over Q(α), and its square-free part."""
    if all(coefficient.degree() < 1 for coefficient in polynomial):
        return real_roots(fmpq_poly([coefficient[0] for coefficient in polynomial])), polynomial
    norm = _norm(alpha, _in_plane(polynomial))
    if len(polynomial) > 2 and norm.gcd(norm.derivative()).degree() > 0:
        slope = [n * coefficient for n, coefficient in enumerate(polynomial)][1:]
        polynomial = _divided(polynomial, _gcd(polynomial, slope, alpha.modulus), alpha.modulus)[0]
    # Its roots are simple and among the norm's, so they are where its sign changes.
    spans = separated(real_roots(norm))
    signs = [alpha.sign(value_at(polynomial, point)) for point in gaps(spans)]
    return [
        span[2] for span, a, b in zip(spans, signs, signs[1:], strict=False) if a != b
    ], polynomial


def gaps(spans: Sequence[tuple[fmpq, fmpq, Algebraic]]) -> list[fmpq]:
    """A simple rational point before, between and after the numbers."""
    lows, highs = [None, *(span[1] for span in spans)], [*(span[0] for span in spans), None]
    return list(map(simplest_between, lows, highs))


def adjoined(
    alpha: Algebraic, beta: Algebraic, polynomial: Over
) -> tuple[Algebraic, fmpq_poly, fmpq_poly]:
    """γ = β + c·α with Q(γ) = Q(α, β), and α and β in it. β is a root of ``polynomial``."""
    x, y = _PLANE.gens()
    for c in count():
        moved = _in_plane(polynomial).compose(x, y - c * x)
        candidates = real_roots(_norm(alpha, moved)) if c else [beta]
        for bits in precisions():
            with ctx.workprec(bits):
                target = beta.ball(bits) + c * alpha.ball(bits)
                candidates = [root for root in candidates if root.ball(bits).overlaps(target)]
            if len(candidates) == 1:
                break
        gamma, modulus = candidates[0], candidates[0].modulus
        over_gamma = trimmed([coefficient % modulus for coefficient in from_terms(moved, 1, 0)])
        common = _gcd([fmpq_poly([a]) for a in alpha.coefficients], over_gamma, modulus)
        if len(common) == 2:
            image = -common[0] * common[1].xgcd(modulus)[1] % modulus
            return gamma, image, (fmpq_poly([0, 1]) - c * image) % modulus
    raise AssertionError("all but finitely many c succeed")
