"""Rational functions over Q."""

from dataclasses import dataclass

import sympy

from momentry.algebra.numbers import rational
from momentry.algebra.polynomials import NotPolynomial, Polynomial, polynomial_ring, to_sympy


@dataclass(frozen=True)
class Quotient:
    """numerator/denominator in lowest terms, with a monic denominator."""

    numerator: Polynomial
    denominator: Polynomial

    @staticmethod
    def of(numerator: Polynomial, denominator: Polynomial | None = None) -> "Quotient":
        if denominator is None:
            return Quotient(numerator, numerator.context().constant(1))
        if denominator.is_zero():
            raise ZeroDivisionError
        if not denominator.is_one():
            common = numerator.gcd(denominator) * denominator.leading_coefficient()
            numerator, denominator = numerator / common, denominator / common
        return Quotient(numerator, denominator)

    def __bool__(self) -> bool:
        return not self.numerator.is_zero()

    def __add__(self, other: "Quotient") -> "Quotient":
        if self.denominator == other.denominator:
            return Quotient.of(self.numerator + other.numerator, self.denominator)
        return Quotient.of(
            self.numerator * other.denominator + other.numerator * self.denominator,
            self.denominator * other.denominator,
        )

    def __sub__(self, other: "Quotient") -> "Quotient":
        return self + other.times(-1)

    def __mul__(self, other: "Quotient") -> "Quotient":
        return Quotient.of(self.numerator * other.numerator, self.denominator * other.denominator)

    def __pow__(self, exponent: int) -> "Quotient":
        if exponent < 0:
            return Quotient.of(self.denominator, self.numerator) ** -exponent
        return Quotient(self.numerator**exponent, self.denominator**exponent)

    def times(self, numerator: int, denominator: int = 1) -> "Quotient":
        return Quotient.of(self.numerator * numerator / denominator, self.denominator)


class Field:
    """Rational functions of some symbols, and of whatever else turns up.

    A subexpression that is not rational, such as ``log(p)``, becomes a further generator. So what
    is zero here is zero, though a relation between such generators goes unseen.

    >>> x = sympy.Symbol("x")
    >>> field = Field([x])
    >>> field.write(field.read((x**2 - 1) / (x - 1) + sympy.log(x)))
    x + log(x) + 1
    """

    _SPARE = 40

    def __init__(self, symbols: list[sympy.Symbol]) -> None:
        self.ring = polynomial_ring(f"g{i}" for i in range(len(symbols) + self._SPARE))
        self.generators: list[sympy.Expr] = list(symbols)
        #: Subexpressions whose values are known, and which so need no generator.
        self.known: dict[sympy.Expr, sympy.Expr] = {}
        self.zero = Quotient.of(self.ring.constant(0))
        self.one = Quotient.of(self.ring.constant(1))

    def read(self, node: sympy.Expr) -> Quotient:
        if node.is_Rational or node.is_Float:
            return Quotient.of(self.ring.constant(rational(node)))
        if node.is_Add:
            return sum(map(self.read, node.args), self.zero)
        if node.is_Mul:
            product = self.one
            for factor in node.args:
                product *= self.read(factor)
            return product
        if node.is_Pow and node.exp.is_Integer:
            return self.read(node.base) ** int(node.exp)
        if node in (sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
            raise ZeroDivisionError
        if isinstance(node, sympy.sinh | sympy.cosh | sympy.tanh | sympy.coth):
            return self.read(node.rewrite(sympy.exp))
        if node.is_Pow or isinstance(node, sympy.exp):
            return self._power(*node.as_base_exp())
        return self._generator(node)

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> Quotient:
        """b^(2x + y/3) is (b^x)²·b^(y/3), so that related powers share their generators."""
        product = self.one
        for term in sympy.Add.make_args(sympy.expand_mul(exponent)):
            ratio, rest = term.as_coeff_Mul(rational=True)
            whole, part = (
                divmod(ratio.p, ratio.q) if rest == 1 and base != sympy.E else (0, ratio.p)
            )
            if whole:
                product *= self.read(base) ** whole
            if part:
                product *= self._generator(base ** (rest / ratio.q)) ** part
        return product

    def _generator(self, node: sympy.Expr) -> Quotient:
        if node in self.known:
            return self.read(self.known[node])
        if node not in self.generators:
            if len(self.generators) == self.ring.nvars():
                raise NotPolynomial(node)
            self.generators.append(node)
        return Quotient.of(self.ring.gen(self.generators.index(node)))

    def derivative(self, value: Quotient, x: sympy.Symbol) -> Quotient:
        """By the chain rule, through each generator."""
        top, bottom, total = value.numerator, value.denominator, self.zero
        for i, generator in enumerate(list(self.generators)):
            slope = top.derivative(i) * bottom - top * bottom.derivative(i)
            if generator.has(x) and not slope.is_zero():
                total += Quotient.of(slope, bottom**2) * self.read(generator.diff(x))
        return total

    def write(self, value: Quotient) -> sympy.Expr:
        unused = [sympy.S.Zero] * (self.ring.nvars() - len(self.generators))
        images = self.generators + unused
        return to_sympy(value.numerator, images) / to_sympy(value.denominator, images)
