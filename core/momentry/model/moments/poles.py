"""Whether a denominator, or what a root is taken of, keeps its sign on the domain."""

from collections.abc import Callable, Sequence
from math import isfinite

import sympy
from flint import fmpq

from momentry.algebra.constants import ball
from momentry.algebra.extended import Extended, is_root, symbols_of
from momentry.algebra.numbers import rational
from momentry.algebra.polynomials import NotPolynomial, Polynomial, Ring, from_sympy, to_sympy
from momentry.deadline import Deadline, call
from momentry.errors import OutOfTime
from momentry.model.domains import Interval
from momentry.real.satisfiability import System, satisfiable

#: A constant is enclosed to so many digits.
_DIGITS = 12
#: A sign that is not decided in so many seconds counts as changing.
_SECONDS = 2.0


def enclosures(
    extras: Sequence[sympy.Expr], variables: Sequence[Polynomial]
) -> list[tuple[Polynomial, bool]]:
    """Positive polynomials that hold each variable near the constant that it stands for."""
    found = []
    for extra, variable in zip(extras, variables, strict=True):
        if extra.is_number:
            value = rational(float(extra.evalf(3 * _DIGITS)))
            margin = abs(value) / fmpq(10) ** _DIGITS + fmpq(1, 10) ** (10 * _DIGITS) * (not value)
            found += [(variable - value + margin, True), (value + margin - variable, True)]
    return found


def _logarithms(moment: Extended, wide: Ring) -> list[tuple[Polynomial, bool]]:
    """1 − 1/x ≤ log x ≤ x − 1, which gives each logarithm its sign."""
    found = []
    for symbol, x in zip(symbols_of(moment.ring), wide.gens(), strict=False):
        if sympy.log(symbol) in moment.extras:
            log = wide.gen(moment.ring.nvars() + moment.extras.index(sympy.log(symbol)))
            found += [(x - 1 - log, False), (x * log - x + 1, False)]
    return found


def root_relations(
    extras: Sequence[sympy.Expr], own: Ring, variables: Sequence[Polynomial]
) -> System:
    """What makes a variable the root that it stands for. The extras' follow those of ``own``."""
    images = dict(zip(symbols_of(own), variables, strict=False))
    roots = [(x, v) for x, v in zip(extras, variables[own.nvars() :], strict=True) if is_root(x)]
    return System(
        [v**2 - from_sympy(x.args[0], v.context(), images) for x, v in roots],
        [(v, False) for _, v in roots],
    )


def _is_evident(factor: Polynomial, domains: Sequence[Interval]) -> bool:
    """Whether all terms have one sign, once each parameter is measured from an end."""
    ring, degrees = factor.context(), factor.degrees()
    if any(degrees[len(domains) :]):
        return False
    images = list(ring.gens())
    for j, domain in enumerate(domains):
        if isfinite(domain.low):
            images[j] = rational(domain.low) + images[j]
        elif isfinite(domain.high):
            images[j] = rational(domain.high) - images[j]
        elif degrees[j]:
            return False
    if len({c > 0 for c in factor.compose(*images).coeffs()}) == 1:
        return True
    # A linear factor, such as 1 − p, has its extremes at the corners of the domain.
    slopes = [factor.derivative(j) for j in range(len(domains))]
    if not all(slope.is_constant() for slope in slopes):
        return False
    pairs = [(sum(s.coeffs()), d) for s, d in zip(slopes, domains, strict=True) if s]
    for sign in (1, -1):
        ends = [domain.low if sign * slope > 0 else domain.high for slope, domain in pairs]
        if all(map(isfinite, ends)):
            terms = (slope * rational(end) for (slope, _), end in zip(pairs, ends, strict=True))
            if sign * sum(terms, factor(*[fmpq(0)] * ring.nvars())) >= 0:
                return True
    return False


def _interior(
    domains: Sequence[Interval], constraints: Sequence[sympy.Rel], own: Ring, wide: Ring
) -> list[tuple[Polynomial, bool]]:
    symbols = symbols_of(own)
    ends = (c for d, x in zip(domains, symbols, strict=True) for c in d.conditions([x]))
    images = dict(zip(symbols, wide.gens(), strict=False))
    return [(from_sympy(c.gts - c.lts, wide, images), True) for c in (*ends, *constraints)]


def denominator_factors(moment: Extended) -> list[tuple[Polynomial, sympy.Expr]]:
    """Each as a polynomial with a positive leading coefficient, and as it is written."""
    symbols = [*symbols_of(moment.ring), *moment.extras]
    return [(f, to_sympy(f, symbols)) for f, _ in moment.value.denominator.factor()[1]]


def pole_inside(
    domains: Sequence[Interval],
    constraints: Sequence[sympy.Rel],
    moment: Extended,
    is_cleared: Callable[[sympy.Expr], bool],
) -> sympy.Expr | None:
    """A factor of the denominator that is not shown to be non-zero inside the domain.

    One may vanish at an end, as the p in 1/p does. That end is then no member. A factor that
    ``is_cleared`` by the caller is passed over.
    """
    wide = moment.value.denominator.context()
    for factor, written in denominator_factors(moment):
        # A constant may be 0 by a relation between its terms, as log 6 − log 2 − log 3 is.
        if abs(ball(written)) > 0 or _is_evident(factor, domains) or is_cleared(written):
            continue
        conditions = _interior(domains, constraints, moment.ring, wide) + _logarithms(moment, wide)
        conditions += enclosures(moment.extras, wide.gens()[len(domains) :])
        roots = root_relations(moment.extras, moment.ring, wide.gens())
        if not _is_refuted(System([factor, *roots.equations], [*conditions, *roots.conditions])):
            return written
    return None


def is_positive_inside(
    domains: Sequence[Interval], constraints: Sequence[sympy.Rel], ring: Ring, value: sympy.Expr
) -> bool:
    """True only if the value is a polynomial, and is positive at every point inside the domain."""
    try:
        negated = -from_sympy(value, ring)
    except NotPolynomial:
        return False
    return _is_refuted(System([], [*_interior(domains, constraints, ring, ring), (negated, False)]))


def _is_refuted(system: System) -> bool:
    try:
        return call(lambda: satisfiable(system), Deadline(_SECONDS)) is False
    except OutOfTime:
        return False
