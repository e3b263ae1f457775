"""Rational functions of a ring's variables, of their logarithms, of square roots and of constants.

Constants, logarithms and roots are further indeterminates. So an identity found here is true,
though one that rests on a relation between them goes unseen. Arithmetic mixes freely with
polynomials, and gives a polynomial whenever the result is one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add, mul
from typing import TypeAlias, Union

import sympy
from flint import fmpq

from momentry.algebra.polynomials import (
    Polynomial,
    Ring,
    from_sympy,
    polynomial_ring,
    substitute,
    to_sympy,
)
from momentry.algebra.quotients import Field, Quotient

Exact: TypeAlias = Union[Polynomial, "Extended"]
_Operand: TypeAlias = Union[Polynomial, "Extended", fmpq, int]


def _wider(ring: Ring, extra: int) -> Ring:
    return polynomial_ring(f"g{i}" for i in range(ring.nvars() + extra))


def symbols_of(ring: Ring) -> list[sympy.Symbol]:
    return list(map(sympy.Symbol, ring.names()))


@dataclass(frozen=True, eq=False)
class Extended:
    """``value`` is in the variables of ``ring`` and then one for each of the ``extras``.

    >>> a, ring = sympy.Symbol("a"), polynomial_ring("a")
    >>> third = exact(sympy.pi / (3 * a), ring)
    >>> written_out(third.derivative(0)), third * 0 + ring.gen(0)
    (-pi/(3*a**2), a)
    """

    ring: Ring
    extras: tuple[sympy.Expr, ...]
    value: Quotient

    def context(self) -> Ring:
        return self.ring

    def _combined(self, other: _Operand, how: Callable[[Quotient, Quotient], Quotient]) -> Exact:
        extras, (a, b) = common([self, other if isinstance(other, Extended) else self._own(other)])
        return reduced(self.ring, extras, how(a, b))

    def _own(self, other: Polynomial | fmpq | int) -> Polynomial:
        return self.ring.constant(0) + other

    def __add__(self, other: _Operand) -> Exact:
        return self._combined(other, add)

    def __mul__(self, other: _Operand) -> Exact:
        return self._combined(other, mul)

    def __sub__(self, other: _Operand) -> Exact:
        return self._combined(other, lambda a, b: a - b)

    def __rsub__(self, other: _Operand) -> Exact:
        return self._combined(other, lambda a, b: b - a)

    def __neg__(self) -> Exact:
        return self * -1

    def __pow__(self, exponent: int) -> Exact:
        return reduced(self.ring, self.extras, self.value**exponent)

    __radd__, __rmul__ = __add__, __mul__

    def is_zero(self) -> bool:
        return False

    def degrees(self) -> tuple[int, ...]:
        """For each variable, a number that is positive only if the function holds it."""
        sides = zip(self.value.numerator.degrees(), self.value.denominator.degrees(), strict=True)
        return tuple(
            int(max(pair)) + any(extra.has(x) for extra in self.extras)
            for x, pair in zip(symbols_of(self.ring), sides, strict=False)
        )

    def is_constant(self) -> bool:
        return not any(self.degrees())

    def derivative(self, i: int) -> Exact:
        top, bottom = self.value.numerator, self.value.denominator

        def along(j: int) -> Quotient:
            return Quotient.of(top.derivative(j) * bottom - top * bottom.derivative(j), bottom**2)

        total, wide, symbols = along(i), top.context(), symbols_of(self.ring)
        images = dict(zip(symbols, wide.gens(), strict=False))
        for j, extra in enumerate(self.extras, start=len(symbols)):
            if extra.has(symbols[i]):
                inner = from_sympy(extra.args[0], wide, images)
                outer = wide.gen(j) / 2 if is_root(extra) else wide.constant(1)
                total += along(j) * Quotient.of(outer * inner.derivative(i), inner)
        return reduced(self.ring, self.extras, total)


def is_root(extra: sympy.Expr) -> bool:
    """Whether this is the square root of something that is not a constant."""
    return bool(extra.is_Pow and extra.exp == sympy.S.Half and not extra.is_number)


def reduced(ring: Ring, extras: Sequence[sympy.Expr], value: Quotient) -> Exact:
    """The function without the extras that it does not hold; a polynomial if it is one."""
    size, sides = ring.nvars(), (value.numerator, value.denominator)
    powers = [max(pair) for pair in zip(*(side.degrees() for side in sides), strict=True)]
    used = [j for j in range(len(extras)) if powers[size + j] > 0]
    polynomial = not used and value.denominator.is_one()
    target = ring if polynomial else _wider(ring, len(used))
    if target is not value.numerator.context():
        images = [*target.gens()[:size], *[target.constant(0)] * (len(powers) - size)]
        for place, j in enumerate(used, start=size):
            images[size + j] = target.gen(place)
        value = Quotient(*(substitute(side, images, target) for side in sides))
    return value.numerator if polynomial else Extended(ring, tuple(extras[j] for j in used), value)


def common(functions: Sequence[Exact]) -> tuple[tuple[sympy.Expr, ...], list[Quotient]]:
    """All their extras, and each as a quotient in the variables and then those."""
    ring = functions[0].context()
    extras = tuple(dict.fromkeys(x for f in functions for x in getattr(f, "extras", ())))
    wide, size = _wider(ring, len(extras)), ring.nvars()

    def lifted(function: Exact) -> Quotient:
        images = list(wide.gens()[:size])
        if not isinstance(function, Extended):
            return Quotient.of(substitute(function, images, wide))
        if function.extras == extras:
            return function.value
        images += [wide.gen(size + extras.index(x)) for x in function.extras]
        value = function.value
        return Quotient(
            *(substitute(s, images, wide) for s in (value.numerator, value.denominator))
        )

    return extras, list(map(lifted, functions))


def exact(expression: sympy.Expr, ring: Ring) -> Exact:
    """Read an expression in symbols named as the ring's variables."""
    field = Field(symbols_of(ring))
    value = field.read(expression)
    return reduced(ring, field.generators[ring.nvars() :], value)


def written_out(function: Exact, symbols: Sequence[sympy.Expr] | None = None) -> sympy.Expr:
    """As a sympy expression, by default in symbols named as the variables. Denominators factor."""
    own = symbols_of(function.context())
    symbols = own if symbols is None else symbols
    if not isinstance(function, Extended):
        return to_sympy(function, symbols)
    renamed = dict(zip(own, symbols, strict=True))
    images = [*symbols, *(x.xreplace(renamed) for x in function.extras)]
    content, factors = function.value.denominator.factor()
    below = sympy.Mul(*(to_sympy(factor, images) ** int(power) for factor, power in factors))
    return to_sympy(function.value.numerator / content, images) / below


def composed(function: Exact, images: Sequence[Polynomial], ring: Ring) -> Exact:
    """Replace each variable by its image in ``ring``. A pole raises `ZeroDivisionError`."""
    if not isinstance(function, Extended):
        return substitute(function, images, ring)
    renamed = dict(zip(symbols_of(function.ring), map(to_sympy, images), strict=True))
    moved = [exact(x.xreplace(renamed), ring) for x in function.extras]
    extras, quotients = common([*images, *moved, ring.constant(0)])
    *inner, zero = (quotient.numerator for quotient in quotients)
    sides = function.value.numerator, function.value.denominator
    return reduced(
        ring, extras, Quotient.of(*(substitute(s, inner, zero.context()) for s in sides))
    )


def cleared(functions: Sequence[Exact]) -> list[Polynomial]:
    """Each times their least common denominator, in the variables and then all their extras."""
    if len(polynomials := [f for f in functions if not isinstance(f, Extended)]) == len(functions):
        return polynomials
    quotients = common(functions)[1]
    multiple = reduce(lambda a, b: a * (b / a.gcd(b)), (q.denominator for q in quotients))
    return [q.numerator * (multiple / q.denominator) for q in quotients]
