"""Polynomials over Q in flint, and their passage to and from sympy."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import mul
from typing import TypeAlias

import sympy
from flint import fmpq_mpoly, fmpq_mpoly_ctx

from momentry.algebra.numbers import rational, sympy_number

Polynomial: TypeAlias = fmpq_mpoly
Ring: TypeAlias = fmpq_mpoly_ctx


class NotPolynomial(ValueError):
    """An expression is not a polynomial over Q; ``term`` is the part at fault."""

    def __init__(self, term: sympy.Basic) -> None:
        super().__init__(term)
        self.term = term

    def __str__(self) -> str:
        return f"{self.term} is not a polynomial with rational coefficients"


def polynomial_ring(names: Iterable[str]) -> Ring:
    return fmpq_mpoly_ctx.get(tuple(names), "degrevlex")


def to_sympy(polynomial: Polynomial, symbols: Sequence[sympy.Symbol] | None = None) -> sympy.Expr:
    """The expanded expression, by default in symbols named as the ring's generators."""
    if symbols is None:
        symbols = [sympy.Symbol(name) for name in polynomial.context().names()]
    return sympy.Add(
        *(
            sympy.Mul(
                sympy_number(coefficient),
                *(symbol ** int(e) for symbol, e in zip(symbols, exponents, strict=True) if e),
            )
            for exponents, coefficient in polynomial.terms()
        )
    )


def from_sympy(
    expression: sympy.Expr, ring: Ring, images: Mapping[sympy.Basic, Polynomial] | None = None
) -> Polynomial:
    """Read sums, products and natural powers of rationals and of the keys of ``images``.

    By default the keys are the symbols named as the ring's generators.

    >>> x = sympy.Symbol("x")
    >>> from_sympy((x + 0.5) ** 2, polynomial_ring(["x"]))
    x^2 + x + 1/4
    """
    if images is None:
        images = dict(zip(map(sympy.Symbol, ring.names()), ring.gens(), strict=True))

    def read(node: sympy.Basic) -> Polynomial:
        if node in images:
            return images[node]
        if node.is_Rational or node.is_Float:
            return ring.constant(rational(node))
        if node.is_Add:
            return sum(map(read, node.args), ring.constant(0))
        if node.is_Mul:
            return reduce(mul, map(read, node.args))
        if node.is_Pow and node.exp.is_Integer and node.exp > 0:
            return read(node.base) ** int(node.exp)
        raise NotPolynomial(node)

    return read(sympy.sympify(expression, strict=True))


def substitute(polynomial: Polynomial, images: Sequence[Polynomial], ring: Ring) -> Polynomial:
    """Replace each generator by its image in ``ring``."""
    if polynomial.is_constant():
        return ring.constant(sum(polynomial.coeffs()))
    return polynomial.compose(*images, ctx=ring)
