"""Checks for moments that need not be polynomials, by balls and by decisions over the reals."""

from functools import cache
from itertools import combinations_with_replacement, product
from math import comb, prod
from typing import Any

import sympy
from flint import arb, arb_mat, ctx, fmpq

from momentry.identifiability.standalone.plain_laws import (
    Family,
    constant_ball,
    cumulant,
    derivative,
    is_impossible,
    is_never_zero,
    is_regular,
    is_zero,
)


@cache
def own_moment(cgf: Any, t: tuple[Any, ...], index: tuple[int, ...]) -> Any:
    """Of one component, as a formula that is not expanded."""
    if not any(index):
        return sympy.S.One
    if isinstance(cgf, sympy.log) and cgf.args[0].is_polynomial(*t):
        return derivative(cgf.args[0], t, index).subs(dict.fromkeys(t, 0))
    axis = next(j for j, n in enumerate(index) if n)
    below = [n - (j == axis) for j, n in enumerate(index)]
    return sum(
        prod(map(comb, below, part))
        * cumulant(cgf, t, tuple(n + (j == axis) for j, n in enumerate(part)))
        * own_moment(cgf, t, tuple(map(int.__sub__, below, part)))
        for part in product(*(range(n + 1) for n in below))
    )


def moment_formulas(family: Family, first: int, last: int) -> list[Any]:
    """Those of these orders that hold a parameter. A lone component's cumulants are equivalent."""
    found, dim = [], len(family.t)
    for n in range(first, last + 1):
        for axes in combinations_with_replacement(range(dim), n):
            index, terms = tuple(map(axes.count, range(dim))), family.components
            if len(terms) == 1:
                found.append(cumulant(family.cgfs[0], family.t, index))
                continue
            own = [own_moment(cgf, family.t, index) for cgf in family.cgfs]
            if len(set(own)) > 1 or own[0].free_symbols:
                found.append(sum(w * m for (w, _, _), m in zip(terms, own, strict=True)))
    return [moment for moment in found if not moment.is_number]


def jets(family: Family, formulas: Any, point: Any) -> list[list[arb]]:
    """Each formula's value and gradient on a box; nan where it has a pole or is not real."""
    size = len(family.x)

    @cache
    def jet(node: Any) -> list[arb]:
        if node.is_Symbol:
            return [arb(point[family.x.index(node)]), *(arb(int(node == x)) for x in family.x)]
        if node.is_Add or node.is_Mul:
            total, *others = map(jet, node.args)
            for other in others:
                pairs = list(zip(total, other, strict=True))
                if node.is_Add:
                    total = [a + b for a, b in pairs]
                else:
                    u, v = pairs[0]
                    total = [u * v, *(a * v + u * b for a, b in pairs[1:])]
            return total
        if not node.args or node.is_number:
            return [constant_ball(node), *[arb(0)] * size]
        inner, *slopes = jet(node.args[0])
        if node.is_Pow and node.exp.is_Integer and node.exp > 0:
            lower = prod([inner] * (int(node.exp) - 1), start=arb(1))
            return [lower * inner, *(lower * int(node.exp) * s for s in slopes)]
        if node.is_Pow and node.exp.is_Rational:
            exponent = arb(fmpq(node.exp.p, node.exp.q))
            power = inner**exponent
            return [power, *(power * exponent * s / inner for s in slopes)]
        value = inner.log() if isinstance(node, sympy.log) else arb.nan()
        return [value, *(s / inner + 0 * value for s in slopes)]

    return list(map(jet, formulas))


def is_inside(family: Family, point: Any) -> bool:
    """Whether a box lies at no end of the domain, where a moment may have a pole."""
    sides = jets(family, [c.gts - c.lts for c in family.conditions], point)
    return all(side[0] > 0 for side in sides)


def enclosed_rank(family: Family, order: int, point: Any) -> bool:
    """In an open domain, the rank at one point passes the most that the lower orders can have."""
    at, moments = list(map(fmpq, point)), moment_formulas(family, 1, order)
    with ctx.workprec(400):
        rows, rank = [jet[1:] for jet in jets(family, moments, at)], 0
        while rows:
            pivot, *rows = rows
            if sure := [j for j, x in enumerate(pivot) if abs(x) > 0]:
                j, rank = max(sure, key=lambda j: abs(pivot[j]).mid()), rank + 1
                rows = [
                    [x - row[j] / pivot[j] * y for x, y in zip(row, pivot, strict=True)]
                    for row in rows
                ]
        # Outside the domain, a root may be on another branch.
        powers = sympy.Tuple(*moments).atoms(sympy.Pow)
        if any(p.free_symbols and not p.exp.is_Integer for p in powers):
            rank *= is_inside(family, at)
    below = moment_formulas(family, 1, order - 1)
    most = len(below)
    if most >= rank > 0:
        most = sympy.Matrix(below).jacobian(family.x).rank(lambda x: sympy.cancel(x) == 0)
    return most < rank and not family.whole and has_interior(family)


def has_interior(family: Family) -> bool:
    """True only if z3 finds a point at which every condition, a polynomial, holds strictly."""
    import z3

    solver = z3.SolverFor("QF_NRA", z3.Context())
    variables = [z3.Real(str(x), solver.ctx) for x in family.x]
    for condition in family.conditions:
        terms = sympy.Poly(condition.gts - condition.lts, *family.x, domain="QQ").terms()
        factors = (
            (
                z3.RealVal(str(c), solver.ctx),
                *(v for v, e in zip(variables, es, strict=True) for _ in range(e)),
            )
            for es, c in terms
        )
        solver.add(z3.Sum(*(z3.Product(*own) for own in factors)) > 0)
    return bool(solver.check() == z3.sat)


def rational_pair(family: Family, order: int, values: Any) -> bool:
    """Two rational members have the same formulas for their moments below this order."""
    numbers, size = [sympy.Rational(x) for (x,) in values], len(family.x)
    a, b = (dict(zip(family.x, half, strict=True)) for half in (numbers[:size], numbers[size:]))
    lower, last = (
        [m.xreplace(a) - m.xreplace(b) for m in moment_formulas(family, *orders)]
        for orders in ((1, order - 1), (order, order))
    )
    with ctx.workprec(400):
        return (
            all(is_inside(family, [fmpq(x.p, x.q) for x in m.values()]) for m in (a, b))
            and all(member[x].is_Integer for member in (a, b) for x in family.whole)
            and all(map(is_zero, lower))
            and any(abs(constant_ball(gap)) > 0 for gap in last)
        )


def boxed_pair(family: Family, order: int, centre: Any, unknowns: Any, radius: str) -> bool:
    """By Krawczyk's test a box holds two members that agree below this order, and differ there."""
    point, size = list(map(fmpq, centre)), len(family.x)
    whole = [j for j, x in enumerate(2 * family.x) if x in family.whole]
    if not set(unknowns) <= set(range(2 * size)):
        return False

    def gaps(first: int, last: int, box: Any) -> list[list[arb]]:
        formulas = moment_formulas(family, first, last)
        pairs = zip(
            *(jets(family, formulas, half) for half in (box[:size], box[size:])), strict=True
        )
        return [[a[0] - b[0], *a[1:], *(-x for x in b[1:])] for a, b in pairs]

    with ctx.workprec(400):
        error, middle = arb(0, 1) * fmpq(radius), list(map(arb, point))
        box = [x + error * (j in unknowns) for j, x in enumerate(middle)]
        if rows := [[gap[1 + j] for j in unknowns] for gap in gaps(1, order - 1, box)]:
            slopes, count = arb_mat(rows), len(set(unknowns))
            inverse = slopes.mid().inv().mid()
            identity = arb_mat([[int(i == j) for j in range(count)] for i in range(count)])
            image = (identity - inverse * slopes) * arb_mat([[error]] * count)
            image -= inverse * arb_mat([gap[:1] for gap in gaps(1, order - 1, middle)])
            if not all(abs(x) < fmpq(radius) for x in image.entries()):
                return False
        return (
            all(j not in unknowns and point[j].denominator == 1 for j in whole)
            and is_inside(family, box[:size])
            and is_inside(family, box[size:])
            and any(abs(gap[0]) > 0 for gap in gaps(order, order, box))
        )


def mixing_measure(family: Family, order: int, role: str) -> bool:
    """The components differ only in a location or a scale b, so the moments give Σ weight·bⁿ."""
    (t,), (_, kind, _) = family.t, family.components[0]
    cgf, own = family.cgfs[0], family.components[0][2]
    cumulants = [cumulant(cgf, (t,), (n,)) for n in range(1, order + 3)]
    roots = [p for p in sympy.Tuple(*cumulants).atoms(sympy.Pow) if not p.exp.is_Integer]
    if any(p.free_symbols for p in roots) or {k for _, k, _ in family.components} != {kind}:
        return False
    if role == "location":
        return order == 2 * len(family.cgfs) - 1 and all(is_zero(cgf.diff(t, 2, x)) for x in own)
    mean, variance = cumulants[:2]
    x = next(x for x in own if not is_zero(variance.diff(x)))
    b = sympy.cancel(2 * variance * mean.diff(x) / variance.diff(x))
    centre = sympy.cancel(mean - b)
    euler, point = t * (cgf.diff(t) - centre), [fmpq(1, 97 + 4 * j) for j in range(len(family.x))]
    central = [own_moment(cgf - centre * t, (t,), (n,)) for n in range(1, order + 1)]
    with ctx.workprec(400):
        return (
            order == 2 * len(family.cgfs) - 1
            and centre.is_number
            and all(is_zero(b * cgf.diff(y) - b.diff(y) * euler) for y in own)
            and all(abs(jet[0]) > 0 for jet in jets(family, central, point))
        )


def agree_further(family: Family, order: int, targets: Any) -> bool:
    """Valid members that agree up to the order agree in each target. Whole numbers are relaxed.

    Denominators are cleared. A logarithm is any number that differs where its parameter does.
    """
    primed = {x: sympy.Symbol(f"{x}'") for x in family.x}
    statements = [c.xreplace(names) for c in family.conditions for names in ({}, primed)]
    moments = moment_formulas(family, 1, order)
    logs = sympy.Tuple(*moments).atoms(sympy.log)

    def gap(value: Any) -> Any:
        p, q = sympy.fraction(sympy.factor(sympy.together(value)))
        statements.extend(sympy.Ne(q.xreplace(names), 0) for names in ({}, primed))
        return p * q.xreplace(primed) - p.xreplace(primed) * q

    statements += [sympy.Eq(gap(moment), 0) for moment in moments]
    for target in targets:
        gaps = [gap(target), *(gap(log) for log in logs if log.args[0] == target)]
        if not is_impossible([*statements, *(sympy.Ne(x, 0) for x in gaps)]):
            return False
        statements += [sympy.Eq(x, 0) for x in gaps]
    return True


def injective(family: Family, order: int) -> bool:
    """No two valid points share their moments up to the order."""
    return agree_further(family, order, family.x)


def decided(family: Family, order: int, given: int) -> bool:
    """Members that agree up to the order agree up to ``given``, which another check bounds N by."""
    return agree_further(family, order, moment_formulas(family, order + 1, given))


def is_one_to_one(x: Any, image: Any, old: Any, new: Any) -> bool:
    """The image of x maps one interval onto the other, but for an end that it sends to infinity."""
    low, high = old.start, old.end
    bounds = [x > low] * low.is_finite + [x < high] * high.is_finite
    inside = Family((), (x,), (), tuple(bounds), ())
    slope = image.diff(x)
    if not (
        is_regular(inside, image) and is_regular(inside, slope) and is_never_zero(inside, slope)
    ):
        return False
    ends = [(sympy.limit(image, x, low, "+"), low), (sympy.limit(image, x, high, "-"), high)]
    return {end for end, _ in ends} == {new.start, new.end} and all(
        end.is_infinite or (end in new) == (source in old) for end, source in ends
    )


def is_same_family(t: Any, old: Any, new: Any, changes: Any) -> bool:
    """K is ``old``, and ``new`` after the changes (x, image, old domain, new domain)."""
    signs = {x: sympy.Dummy(real=True, nonnegative=d.start >= 0 or None) for x, _, d, _ in changes}
    gap = (new.xreplace({x: image for x, image, _, _ in changes}) - old).xreplace(signs)
    return all(is_one_to_one(*change) for change in changes) and all(
        is_zero(gap.diff(axis)) for axis in t
    )
