"""A closed form for Σ a(n)·tⁿ/n!, where a is a Python function of the order.

Proofs about all orders need one, so every step here holds at all orders, or gives up.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import sympy

from momentry.algebra.numbers import without_floats
from momentry.model.moments.tracing import tail_of

#: Orders up to this one may be exceptions to the rule of the later ones.
_LATEST_START = 24


class Summed(NamedTuple):
    """A series in closed form, and whether its terms may pass a pole between two orders.

    The formula for a heavy tail's moments does, where the true ones become infinite. Its sum can
    still be elementary, as for an F distribution of odd degrees, and then shows nothing of that.
    """

    value: sympy.Expr
    may_pass_pole: bool = False


def exponential_sum(
    function: Callable[..., Any], arguments: Mapping[str, sympy.Symbol], t: sympy.Symbol, first: int
) -> Summed | None:
    """first + Σ_{n≥1} function(n, **arguments)·tⁿ/n!, if the tail is of hypergeometric terms.

    >>> t, a = sympy.symbols("t a")
    >>> exponential_sum(lambda n, a: 5 if n == 1 else a**n, {"a": a}, t, 0).value
    t*(5 - a) + exp(a*t) - 1
    """
    try:
        tail = tail_of(function, arguments)
        if tail.threshold > _LATEST_START or _counts_down(tail.value, tail.n):
            return None
        total, rule = sympy.Integer(first), without_floats(tail.value)
        for j in range(1, tail.threshold + 1):
            early = without_floats(sympy.sympify(function(sympy.Integer(j), **arguments)))
            total += (early - rule.subs(tail.n, j)) * t**j / sympy.factorial(j)
        sums = [
            _hypergeometric(summand / sympy.factorial(tail.n), tail.n, t)
            for summand in _summands(rule, tail.n)
        ]
    except Exception:
        # The function is anyone's code, and need not accept anything but a number.
        return None
    total += sum(part.value for part in sums)
    if total.has(sympy.hyper, sympy.nan, sympy.zoo, sympy.I):
        return None
    return Summed(total, any(part.may_pass_pole for part in sums))


def _counts_down(value: sympy.Expr, n: sympy.Symbol) -> bool:
    """Whether a product's length may turn negative, where its value is only a convention."""
    products = value.atoms(sympy.binomial, sympy.RisingFactorial, sympy.FallingFactorial)
    return any(not product.args[1].diff(n).is_nonnegative for product in products)


def _summands(tail: sympy.Expr, n: sympy.Symbol) -> list[sympy.Expr]:
    constant, varying = tail.as_independent(n, as_Add=False)
    terms = sympy.Add.make_args(sympy.expand_mul(varying, deep=False))
    return [constant * term for term in terms if constant != 0]


def _hypergeometric(term: sympy.Expr, n: sympy.Symbol, t: sympy.Symbol) -> Summed:
    """Σ_{n≥1} term·tⁿ, where the ratio of successive terms is rational in n.

    A term that is 0 says nothing of the next where the ratio has a pole, as C(n, 12) does at 11.
    So the series is summed from past the last pole.
    """
    z, roots = t, []
    for side, power in zip(sympy.fraction(sympy.hypersimp(term, n)), (1, -1), strict=True):
        polynomial = sympy.Poly(side, n)
        roots.append(sympy.roots(polynomial, multiple=True))
        if len(roots[-1]) != polynomial.degree():
            raise ValueError("the ratio does not factor")
        z *= polynomial.LC() ** power
    start = 1 + max([0, *(int(pole) for pole in roots[1] if pole.is_Integer)])
    *early, leading = (sympy.expand_func(term.subs(n, j)) * t**j for j in range(1, start + 1))
    if start > _LATEST_START or leading == 0:
        raise ValueError("the series starts too late")
    above, below = ([start - root for root in side] for side in roots)
    series = sympy.hyperexpand(sympy.hyper([1, *above], below, z))
    return Summed(
        sympy.Add(*early, sympy.expand_mul(leading * series, deep=False)),
        may_pass_pole=not all(b.is_positive for b in below),
    )
