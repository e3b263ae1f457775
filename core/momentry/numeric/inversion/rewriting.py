"""Identities that bring a generating function into a form in which little cancels or overflows."""

from collections.abc import Callable, Iterator
from functools import partial

import sympy

from momentry.numeric.inversion.functions import erfcx, expm1, log1p

#: The variable of every generating function here.
T = sympy.Dummy("t")

#: A value at some base point, and what the expression differs from it by.
Pair = tuple[sympy.Expr, sympy.Expr]


class NoLimit(Exception):
    """An expression has no finite value at the base point, or none that its parts show."""


def in_few_functions(expression: sympy.Expr) -> sympy.Expr:
    """With each function that `Tape` lacks written by those that it has."""
    exp = sympy.exp
    identities = {
        sympy.tanh: lambda z: sympy.sinh(z) / sympy.cosh(z),
        sympy.sinh: lambda z: (exp(z) - exp(-z)) / 2,
        sympy.cosh: lambda z: (exp(z) + exp(-z)) / 2,
        sympy.tan: lambda z: sympy.sin(z) / sympy.cos(z),
        sympy.cot: lambda z: sympy.cos(z) / sympy.sin(z),
        sympy.sec: lambda z: 1 / sympy.cos(z),
        sympy.csc: lambda z: 1 / sympy.sin(z),
        sympy.beta: lambda a, b: sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b),
        sympy.gamma: lambda z: exp(sympy.loggamma(z)),
        sympy.erf: lambda z: 1 - sympy.erfc(z),
    }
    for function, identity in identities.items():
        if expression.has(function):
            expression = expression.replace(function, identity)
    expression = expression.replace(
        lambda e: e.is_Pow and e.exp.has(T),
        lambda e: exp(e.exp * sympy.log(e.base), evaluate=False),
    )
    if expression.has(sympy.erfc):
        expression = min((_scaled(expression, sign) for sign in (1, -1)), key=_awkwardness)
    return expression.replace(lambda e: e.func is exp and e.has(sympy.log), _as_powers)


def _scaled(expression: sympy.Expr, sign: int) -> sympy.Expr:
    """With erfc(z) by erfcx(sign·z), whose exponential factor may then cancel another."""
    written = expression.replace(
        sympy.erfc, lambda z: 1 - sign + sign * sympy.exp(-(z**2)) * erfcx(sign * z)
    )
    return written.replace(
        lambda e: e.is_Mul and e.has(erfcx), lambda e: sympy.powsimp(sympy.Add(*distributed(e)))
    )


def _awkwardness(expression: sympy.Expr) -> tuple[int, int, int]:
    """Exponentials may overflow; and a sum that holds erfcx cancels, as 2 − erfc does in a tail."""
    sums = sum(any(term.has(erfcx) for term in add.args) for add in expression.atoms(sympy.Add))
    return expression.count(sympy.exp), sums, expression.count_ops()


def _as_powers(exponential: sympy.Expr) -> sympy.Expr:
    """exp(c·log b + r) as bᶜ·exp(r)."""
    powers, rest = [], []
    for term in distributed(exponential.args[0]):
        coefficient, varying = term.as_independent(T, as_Add=False)
        if varying.func is sympy.log:
            powers.append(varying.args[0] ** coefficient)
        else:
            rest.append(term)
    return sympy.Mul(*powers, sympy.exp(sympy.Add(*rest))) if powers else exponential


def distributed(expression: sympy.Expr) -> list[sympy.Expr]:
    """Its terms, once products are multiplied out over the sums that hold `T`."""
    if expression.is_Add and expression.has(T):
        return [term for part in expression.args for term in distributed(part)]
    if expression.is_Mul:
        for i, factor in enumerate(expression.args):
            if factor.is_Add and factor.has(T):
                others = sympy.Mul(*expression.args[:i], *expression.args[i + 1 :])
                return [term for part in factor.args for term in distributed(others * part)]
    return [expression]


def summands(cgf: sympy.Expr) -> Iterator[sympy.Expr]:
    """Terms that add up to it, with every multiple of `T` in a term of its own."""
    for term in sympy.Add.make_args(cgf):
        coefficient, varying = term.as_independent(T, as_Add=False)
        if not term.has(T):
            yield term
        elif varying.is_Add:
            for part in varying.args:
                yield from summands(coefficient * part)
        elif varying.func is sympy.log:
            yield from _of_logarithm(coefficient, varying.args[0])
        elif varying.is_rational_function(T):
            above, below = varying.as_numer_denom()
            if sympy.degree(above, T) <= sympy.degree(below, T):
                yield term
                continue
            whole, rest = sympy.div(above, below, T)
            yield from (coefficient * c * T**n for (n,), c in sympy.Poly(whole, T).terms())
            yield coefficient * rest / below
        else:
            yield term


def _of_logarithm(coefficient: sympy.Expr, product: sympy.Expr) -> Iterator[sympy.Expr]:
    """Factors that vanish at 0 stay together, as only their product is positive on both sides."""
    kept = []
    for factor in sympy.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if not factor.has(T):
            kept.append(factor)
        elif base is sympy.E:
            yield from summands(coefficient * power)
        elif (start := at_zero(base)) is None or start == 0:
            kept.append(factor)
        else:
            kept.append(start**power)
            yield coefficient * power * sympy.log(base / start)
    yield coefficient * sympy.log(sympy.Mul(*kept))


def at_zero(expression: sympy.Expr) -> sympy.Expr | None:
    """None where it has a singularity at 0, even one that can be removed."""
    start = expression.xreplace({T: sympy.S.Zero}).replace(erfcx(0), sympy.S.One)
    return None if start.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo) else start


def deviation(expression: sympy.Expr, known: Callable[[sympy.Expr], Pair | None]) -> Pair:
    """Its value at a base point and its difference from that, in a form that does not cancel.

    ``known`` gives the pair for the parts that need no taking apart.
    """
    if not expression.has(T):
        return expression, sympy.S.Zero
    if (pair := known(expression)) is not None:
        return pair
    of = partial(deviation, known=known)
    if expression.is_Add:
        starts, changes = zip(*map(of, expression.args), strict=True)
        return sympy.Add(*starts), sympy.Add(*changes)
    if expression.is_Mul:
        first, second = expression.as_two_terms()
        (a, da), (b, db) = of(first), of(second)
        return a * b, first * db if b == 0 else da * second + a * db
    if not expression.args:
        raise NoLimit
    start, change = of(expression.args[0])
    if expression.is_Pow:
        return _of_power(start, change, expression.exp)
    if expression.func is sympy.exp:
        return sympy.exp(start), sympy.exp(start) * expm1(change)
    if expression.func is sympy.log:
        if start == 0:
            raise NoLimit
        return sympy.log(start), log1p(change / start)
    if expression.func is sympy.cos:
        return sympy.cos(start), -2 * sympy.sin(start + change / 2) * sympy.sin(change / 2)
    return expression.func(start), expression - expression.func(start)


def _of_power(start: sympy.Expr, change: sympy.Expr, power: sympy.Expr) -> Pair:
    if start == 0:
        if not power.is_positive:
            raise NoLimit
        return start, change**power
    if power.is_Integer and abs(power) <= 4:
        n, base = abs(int(power)), start + change
        rise = change * sympy.Add(*(base**k * start ** (n - 1 - k) for k in range(n)))
        return start**power, rise if power > 0 else -rise / (base**n * start**n)
    return start**power, start**power * expm1(power * log1p(change / start))


def _origin(expression: sympy.Expr) -> Pair | None:
    return (sympy.S.Zero, T) if expression == T else None


def small_logarithm(term: sympy.Expr) -> sympy.Expr | None:
    """The argument, if the term is a small positive multiple of a logarithm."""
    coefficient, varying = term.as_independent(T, as_Add=False)
    is_small = varying.func is sympy.log and coefficient.is_Number and 0 < coefficient <= 4
    return varying.args[0] if is_small else None


def without_cancellation(terms: list[sympy.Expr]) -> sympy.Expr:
    """Their sum, with each as its change from `T` = 0, so that a large factor magnifies no error.

    A small multiple of a logarithm stays: it magnifies nothing, and its argument may tend to 0.

    >>> without_cancellation([9 * sympy.exp(T), -9])
    9*expm1(_t)
    """
    starts, changes = [], []
    for term in map(sympy.sympify, terms):
        stays = small_logarithm(term) is not None
        try:
            start, change = (sympy.S.Zero, term) if stays else deviation(term, _origin)
        except NoLimit:
            start, change = sympy.S.Zero, term
        starts.append(start)
        changes.append(change)
    return sympy.Add(sympy.expand_mul(sympy.Add(*starts)), *changes)
