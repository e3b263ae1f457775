"""Truncated Laurent series of sympy expressions, with coefficients in flint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import sympy

from momentry.algebra.polynomials import NotPolynomial
from momentry.algebra.quotients import Field, Quotient

#: Each of these is analytic wherever its value and its slope are finite.
_ANALYTIC = (
    "Add Mul Pow exp log sin cos tan cot sec csc sinh cosh tanh coth sech csch asin acos atan "
    "asinh acosh atanh erf erfc erfi gamma loggamma LambertW"
)


class NotAnalytic(ValueError):
    """An expression has no power series at 0."""


@dataclass(frozen=True)
class _Series:
    """t^valuation · Σ terms[j]·tʲ, known up to its last term; terms[0] is not zero."""

    valuation: int
    terms: tuple[Quotient, ...]

    @staticmethod
    def of(valuation: int, terms: list[Quotient]) -> "_Series":
        zeros = next((j for j, term in enumerate(terms) if term), len(terms))
        return _Series(valuation + zeros, tuple(terms[zeros:]))

    @property
    def precision(self) -> int:
        return self.valuation + len(self.terms)


def taylor(
    expression: sympy.Expr,
    t: sympy.Symbol,
    order: int,
    field: Field,
    tick: Callable[[], None] = lambda: None,
) -> list[Quotient]:
    """The coefficients of t⁰, …, t^order. A removable singularity at 0 is removed.

    ``tick`` is called between the steps, and may raise to end the work.

    >>> t, a = sympy.symbols("t a")
    >>> field = Field([a])
    >>> [field.write(c) for c in taylor((sympy.exp(a * t) - 1) / (a * t), t, 2, field)]
    [1, a/2, a**2/6]
    """
    # Dividing by a series that starts late uses up terms, so try again with more.
    for spare in (3, 12, 48):
        expansion = _Expansion(t, order + spare, field, tick)
        try:
            series = expansion.of(expression)
        except ZeroDivisionError:
            continue
        if series.precision > order:
            return expansion.dense(series)[: order + 1]
    raise NotAnalytic


def converges(
    expression: sympy.Expr, t: sympy.Symbol, signs: Mapping[sympy.Symbol, sympy.Symbol]
) -> bool:
    """True only if the power series at 0, which `taylor` must be able to give, converges near 0.

    ``signs`` replaces each symbol of known sign by one that says so. A hypergeometric series counts
    only if its lower parameters are positive. With a negative one, its terms pass a pole, as do the
    formal moments of a heavy tail where the true ones become infinite.

    >>> t = sympy.Symbol("t")
    >>> converges(sympy.hyper([1], [2], t), t, {}), converges(sympy.hyper([1, 1], [], t), t, {})
    (True, False)
    """
    if expression == t or not expression.has(t):
        return True
    if isinstance(expression, sympy.hyper):
        above, below, z = expression.args
        excess = len(above) - len(below)
        return (
            not (above.has(t) or below.has(t))
            and all(b.xreplace(signs).is_positive for b in below)
            and (excess < 1 or (excess == 1 and z.subs(t, 0) == 0))
            and converges(z, t, signs)
        )
    if isinstance(expression, sympy.besseli | sympy.besselj):
        return bool(expression.order.is_Integer) and converges(expression.argument, t, signs)
    known = any(expression.func is getattr(sympy, name) for name in _ANALYTIC.split())
    return known and all(converges(part, t, signs) for part in expression.args)


def _evaluated(value: sympy.Expr) -> sympy.Expr:
    """A hypergeometric series is 1 at 0, which sympy sees only in a slow simplification."""
    return value.xreplace({f: sympy.S.One for f in value.atoms(sympy.hyper) if f.argument == 0})


class _Expansion:
    def __init__(
        self, t: sympy.Symbol, length: int, field: Field, tick: Callable[[], None]
    ) -> None:
        self.t, self.length, self.field, self.tick = t, length, field, tick

    def of(self, node: sympy.Expr) -> _Series:
        if not node.has(self.t):
            return self._constant(self.field.read(node))
        if node == self.t:
            return _Series(1, self._constant(self.field.one).terms)
        if node.is_Add:
            return reduce(self._sum, map(self.of, node.args))
        if node.is_Mul:
            return reduce(self._product, map(self.of, node.args))
        if node.is_Pow and node.exp.has(self.t):
            return self._exp(self.of(node.exp * sympy.log(node.base)))
        if node.is_Pow:
            return self._power(self.of(node.base), node.exp)
        if isinstance(node, sympy.exp):
            return self._exp(self.of(node.args[0]))
        if isinstance(node, sympy.log):
            return self._log(self.of(node.args[0]))
        return self._composed(node)

    def dense(self, series: _Series) -> list[Quotient]:
        if series.valuation < 0:
            raise NotAnalytic
        return [self.field.zero] * series.valuation + list(series.terms)

    def _constant(self, value: Quotient) -> _Series:
        return _Series.of(0, [value] + [self.field.zero] * (self.length - 1))

    def _dot(self, left: list[Quotient], right: list[Quotient]) -> Quotient:
        """Σ left[j]·right[−1−j]."""
        total = self.field.zero
        for a, b in zip(left, reversed(right), strict=False):
            if a and b:
                self.tick()
                total += a * b
        return total

    def _sum(self, a: _Series, b: _Series) -> _Series:
        start, end = min(a.valuation, b.valuation), min(a.precision, b.precision)
        terms = [
            sum((s.terms[n - s.valuation] for s in (a, b) if n >= s.valuation), self.field.zero)
            for n in range(start, end)
        ]
        return _Series.of(start, terms)

    def _product(self, a: _Series, b: _Series) -> _Series:
        left, right = list(a.terms), list(b.terms)
        terms = [self._dot(left, right[: n + 1]) for n in range(min(len(left), len(right)))]
        return _Series.of(a.valuation + b.valuation, terms)

    def _power(self, base: _Series, exponent: sympy.Expr) -> _Series:
        """From a·y′ = α·a′·y."""
        if not base.terms:
            raise ZeroDivisionError
        valuation = sympy.sympify(exponent * base.valuation)
        if not valuation.is_Integer or (base.valuation and not exponent.is_Integer):
            raise NotAnalytic
        a, alpha = list(base.terms), self.field.read(exponent)
        inverse = a[0] ** -1
        if exponent.is_Integer:
            y = [a[0] ** int(exponent)]
        else:
            y = [self.field.read(sympy.factor(self.field.write(a[0])) ** exponent)]
        slope = [term.times(j) * (alpha + self.field.one) for j, term in enumerate(a)]
        for n in range(1, len(a)):
            y.append((self._dot(slope[1:], y).times(1, n) - self._dot(a[1:], y)) * inverse)
        return _Series.of(int(valuation), y)

    def _exp(self, argument: _Series) -> _Series:
        """From y′ = a′·y."""
        a = self.dense(argument)
        slope = [term.times(j) for j, term in enumerate(a)][1:]
        y = [self.field.read(sympy.exp(self.field.write(a[0])))]
        for n in range(1, len(a)):
            y.append(self._dot(slope, y).times(1, n))
        return _Series.of(0, y)

    def _log(self, argument: _Series) -> _Series:
        """From a·y′ = a′."""
        if argument.valuation:
            raise NotAnalytic
        a = self.dense(argument)
        slope: list[Quotient] = []
        for n in range(1, len(a)):
            slope.append((a[n].times(n) - self._dot(a[1:], slope)) * a[0] ** -1)
        start = sympy.expand_log(sympy.log(sympy.factor(self.field.write(a[0]))))
        rest = [term.times(1, n) for n, term in enumerate(slope, start=1)]
        return _Series.of(0, [self.field.read(start), *rest])

    def _composed(self, node: sympy.Expr) -> _Series:
        """f(c + s) = Σ f⁽ʲ⁾(c)·sʲ/j!, for any other function that sympy can differentiate."""
        varying = [argument for argument in node.args if argument.has(self.t)]
        if len(varying) != 1 or not isinstance(varying[0], sympy.Expr):
            raise NotPolynomial(node)
        a, z = self.dense(self.of(varying[0])), sympy.Dummy()
        centre, step = self.field.write(a[0]), _Series.of(1, a[1:])
        derivative = node.func(*(z if argument.has(self.t) else argument for argument in node.args))
        total, power = self._constant(self.field.zero), self._constant(self.field.one)
        for j in range(len(a)):
            self.tick()
            value = self._constant(self.field.read(_evaluated(derivative.subs(z, centre))))
            total = self._sum(total, self._product(value, power))
            # In a field a derivative stays in lowest terms; as a tree it would swell.
            local = Field([z])
            derivative = local.write(local.derivative(local.read(derivative), z).times(1, j + 1))
            power = self._product(power, step)
        return total
