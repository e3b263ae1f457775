"""One-to-one changes of a single parameter, under which moments may become polynomial."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite

import sympy

from momentry.algebra.constants import ball
from momentry.algebra.extended import Exact, Extended, is_root, written_out
from momentry.algebra.numbers import rational, sympy_number
from momentry.algebra.polynomials import to_sympy
from momentry.model.domains import Interval, positive, reals

#: Stands for the parameter, old or new, in a substitution's formulas.
_X = sympy.Dummy("x")
#: So many cumulants with constants are read for a unit. Later ones are long, and add nothing.
_READ_FOR_UNITS = 2


@dataclass(frozen=True)
class Substitution:
    """A bijection from a parameter's domain onto ``domain``, smooth both ways inside it.

    ``forward`` is the new parameter in the old one, and ``backward`` the old in the new. A
    ``radicand`` is a polynomial in the old one whose root is 1/√(1 − new²).
    """

    forward: sympy.Expr
    backward: sympy.Expr
    domain: Interval
    radicand: sympy.Expr | None = None

    def new(self, old: sympy.Expr) -> sympy.Expr:
        return self.forward.xreplace({_X: old})

    def old(self, new: sympy.Expr) -> sympy.Expr:
        return self.backward.xreplace({_X: new})


Substitutions = Mapping[str, Substitution]
LOGARITHM = Substitution(sympy.log(_X), sympy.exp(_X), reals)


def in_new(expression: sympy.Expr, substitutions: Substitutions) -> sympy.Expr:
    """An expression in the old parameters, in the new ones, which keep the old names."""
    images = {}
    for name, substitution in substitutions.items():
        x = sympy.Symbol(name)
        images[x] = substitution.old(x)
        if substitution == LOGARITHM:
            images[sympy.log(x)] = x
        if substitution.radicand is not None:
            for power in expression.atoms(sympy.Pow):
                if power.base.free_symbols == {x} and not power.exp.is_Integer:
                    ratio = sympy.cancel(power.base / substitution.radicand.xreplace({_X: x}))
                    if ratio.is_Rational and ratio > 0:
                        images[power] = ratio**power.exp * (1 - x**2) ** -power.exp
    return expression.xreplace(images)


def in_old(expression: sympy.Expr, substitutions: Substitutions) -> sympy.Expr:
    """The inverse of `in_new`."""
    return expression.xreplace(
        {sympy.Symbol(name): s.new(sympy.Symbol(name)) for name, s in substitutions.items()}
    )


def _reciprocal(pole: sympy.Rational, domain: Interval) -> Substitution | None:
    """1/|x − pole|, moved to start at 0 and, if it is bounded, to end at 1.

    Those ends are exact as floats. A pole at an end is no member, and goes to infinity.
    """
    ends = [
        sympy_number(rational(end)) if isfinite(end) else sympy.sympify(end)
        for end in (domain.low, domain.high)
    ]
    if ends[0] < pole < ends[1]:
        return None
    side = 1 if pole <= ends[0] else -1
    near, far = (side * (end - pole) for end in ends[::side])
    near_closed, far_closed = domain.closed[::side]
    start = 1 / far
    width = 1 / near - start if near else 1
    return Substitution(
        forward=(side / (_X - pole) - start) / width,
        backward=pole + side / (start + width * _X),
        domain=Interval(
            0, 1 if near else inf, (far_closed and start != 0, near_closed or not near)
        ),
    )


def _poles(functions: Sequence[Extended], position: int) -> Iterator[sympy.Rational]:
    """The roots of those factors of the denominators that are linear in this variable alone."""
    for function in functions:
        for factor, _ in function.value.denominator.factor()[1]:
            if sum(factor.degrees()) == factor.degrees()[position] == 1:
                line = to_sympy(factor, [_X] * factor.context().nvars())
                yield -line.subs(_X, 0) / line.diff(_X)


def _units(functions: Sequence[Extended], x: sympy.Symbol) -> Iterator[sympy.Expr]:
    """Each positive constant c such that some term is a rational multiple of a power of c·x."""
    for function in [f for f in functions if f.extras][:_READ_FOR_UNITS]:
        for term in sympy.Add.make_args(sympy.expand(written_out(function))):
            constant, rest = term.as_independent(*term.free_symbols, as_Add=False)
            base, power = rest.as_base_exp()
            constant = constant.as_coeff_Mul()[1]
            if base == x and power.is_Integer and constant != 1 and ball(constant) > 0:
                yield constant ** (1 / power)


def _scaled(substitution: Substitution, unit: sympy.Expr) -> Substitution:
    return Substitution(
        unit * substitution.forward, substitution.old(_X / unit), substitution.domain
    )


def sine(functions: Sequence[Exact], x: sympy.Symbol, domain: Interval) -> Substitution | None:
    """u/√(1 + u²), where the functions hold the root of a multiple of 1 + u², for u = unit·x."""
    if domain.whole or domain.high != inf or domain.low not in (-inf, 0):
        return None
    for extra in (e for f in functions if isinstance(f, Extended) for e in f.extras):
        if is_root(extra) and extra.free_symbols == {x}:
            terms = sympy.Poly(extra.base, x).all_coeffs()
            if len(terms) == 3 and terms[1] == 0 and terms[0] > 0 and terms[2] > 0:
                unit = sympy.sqrt(terms[0] / terms[2])
                radicand, from_zero = 1 + (unit * _X) ** 2, domain.low == 0
                return Substitution(
                    forward=unit * _X / sympy.sqrt(radicand),
                    backward=_X / sympy.sqrt(1 - _X**2) / unit,
                    domain=Interval(
                        0 if from_zero else -1, 1, (from_zero and domain.closed[0], False)
                    ),
                    radicand=radicand,
                )
    return None


def candidates(
    functions: Sequence[Exact], position: int, domain: Interval
) -> list[Substitution | None]:
    """The changes of one parameter that its first cumulants suggest; None leaves it as it is."""
    x = sympy.Symbol(functions[0].context().names()[position])
    extended = [f for f in functions if isinstance(f, Extended) and f.degrees()[position]]
    if domain.whole:
        return [None]
    if any(sympy.log(x) in f.extras for f in extended):
        return [LOGARITHM if domain == positive else None]
    found: list[Substitution | None] = [None, sine(extended, x, domain)]
    found += [_reciprocal(pole, domain) for pole in _poles(extended, position)]
    if domain.conic:
        same = Substitution(_X, _X, domain)
        for unit in dict.fromkeys(_units(extended, x)):
            found.append(_scaled(same, unit))
            if domain.low == 0 and (inverse := _reciprocal(sympy.S.Zero, domain)):
                found.append(_scaled(inverse, 1 / unit))
    return list(dict.fromkeys(found))


def is_even(expression: sympy.Expr, name: str) -> bool:
    """Whether a parameter appears only through its even powers, if at all."""
    u = sympy.Dummy()
    powers = expression.xreplace({sympy.Symbol(name): sympy.sqrt(u)}).atoms(sympy.Pow)
    return all(power.exp.is_Integer for power in powers if power.base == u)


def square(domain: Interval) -> Substitution | None:
    """x², where x takes every positive value and no negative one."""
    if domain.whole or (domain.low, domain.high) != (0, inf):
        return None
    return Substitution(_X**2, sympy.sqrt(_X), domain)
