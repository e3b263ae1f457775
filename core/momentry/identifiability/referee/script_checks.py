"""The functions of a proof script, which holds a copy of those that it needs.

They check certificates a second time, from the generating functions, with sympy and flint alone.
"""

from functools import cache
from itertools import combinations_with_replacement, product
from math import comb, factorial, prod
from typing import Any

import sympy
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpq_mpoly_ctx, fmpq_poly, nmod_mat
from sympy.polys.matrices import DomainMatrix

from momentry.identifiability.standalone.plain_laws import Family, cumulant, is_zero
from momentry.real.quadratic_curve import six_moments_suffice


def report(claim: str, holds: bool) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}")
    print(f"checked: {claim}")


def conclude(unchecked: list[str]) -> None:
    """A script passes only if it has checked every bound."""
    if unchecked:
        raise SystemExit("\n".join(f"not checked here: {claim}" for claim in unchecked))


@cache
def polynomial(family: Family, expression: Any) -> Any:
    ring = fmpq_mpoly_ctx.get(tuple(map(str, family.x)), "lex")
    used = [x for x in family.x if expression.has(x)] or family.x[:1]
    terms = sympy.Poly(sympy.cancel(expression), *used, domain="QQ").terms()
    gens = [ring.gen(family.x.index(x)) for x in used]
    return sum(fmpq(str(c)) * prod(map(pow, gens, powers)) for powers, c in terms)


def value(p: Any, point: Any, reduce: Any = lambda x: x) -> Any:
    """A polynomial at a point of rationals, balls or polynomials."""
    total = 0 * point[0]
    for powers, c in p.terms():
        term = c + 0 * point[0]
        for x, power in zip(point, powers, strict=True):
            for _ in range(power):
                term = reduce(term * x)
        total += term
    return total


@cache
def moment(family: Family, cgf: Any, index: tuple[int, ...]) -> Any:
    """Of one component, by ∂M = M·∂K along the first axis that the index uses."""
    total = polynomial(family, sympy.Integer(not any(index)))
    step = [j == next((i for i, n in enumerate(index) if n), -1) for j in range(len(index))]
    below = [n - s for n, s in zip(index, step, strict=True)]
    for part in product(*(range(n + 1) for n in below)) if any(index) else ():
        if own := cumulant(cgf, family.t, tuple(map(sum, zip(part, step, strict=True)))):
            rest = moment(family, cgf, tuple(map(int.__sub__, below, part)))
            total += prod(map(comb, below, part)) * polynomial(family, own) * rest
    return total


def moments(family: Family, first: int, last: int) -> list[Any]:
    """Those of these orders that vary, each once. A lone component's cumulants are equivalent."""
    found: dict[str, tuple[int, Any]] = {}
    for n in range(1, last + 1):
        for axes in combinations_with_replacement(range(len(family.t)), n):
            index = tuple(map(axes.count, range(len(family.t))))
            if len(family.components) == 1:
                p = polynomial(family, cumulant(family.cgfs[0], family.t, index))
            else:
                terms = zip(family.components, family.cgfs, strict=True)
                p = sum(polynomial(family, w) * moment(family, k, index) for (w, _, _), k in terms)
            if not p.is_constant():
                found.setdefault(str(p) if len(family.t) > 1 else str(n), (n, p))
    return [p for n, p in found.values() if n >= first]


def gaps(family: Family, first: int, last: int, pair: Any, reduce: Any = lambda x: x) -> list[Any]:
    """The differences between the moments of the two halves of ``pair``."""
    a, b = pair[: len(family.x)], pair[len(family.x) :]
    return [value(p, a, reduce) - value(p, b, reduce) for p in moments(family, first, last)]


def margins(family: Family, pair: Any, reduce: Any = lambda x: x) -> list[tuple[Any, bool]]:
    """What must be positive for both members to be valid, and whether strictly."""
    return [
        (value(polynomial(family, c.gts - c.lts), member, reduce), c.rel_op in ("<", ">"))
        for member in (pair[: len(family.x)], pair[len(family.x) :])
        for c in family.conditions
    ]


def exact_pair(family: Family, order: int, polynomial: Any, root: int, values: Any) -> bool:
    """Two valid members, in polynomials of one real root, first differ at this order."""
    f = fmpq_poly(list(map(fmpq, polynomial)))
    pair = [fmpq_poly(list(map(fmpq, g))) % f for g in values]
    whole = [g for g, x in zip(pair, 2 * family.x, strict=True) if x in family.whole]
    with ctx.workprec(100_000 if f.degree() > 1 else 64):
        roots: Any = f.numer().complex_roots()
        alpha = sorted((z.real for z, _ in roots if z.imag.is_zero()), key=arb.mid)[root]
        sides = margins(family, pair, lambda g: g % f)
        valid = all(g.numer()(alpha) > 0 or not (g or strict) for g, strict in sides)
    return (
        valid
        and [power for _, power in f.factor()[1]] == [1]
        and all(g.degree() < 1 and g[0].denominator == 1 for g in whole)
        and not any(gaps(family, 1, order - 1, pair, lambda g: g % f))
        and any(gaps(family, order, order, pair, lambda g: g % f))
    )


def enclosed_pair(family: Family, order: int, centre: Any, unknowns: Any, radius: str) -> bool:
    """By Krawczyk's test a box holds two members that agree below this order, and differ there."""
    point, ring = list(map(fmpq, centre)), fmpq_mpoly_ctx.get(("u", len(centre)), "lex")
    whole = [j for j, x in enumerate(2 * family.x) if x in family.whole]
    moving = [ring.gen(j) if j in unknowns else ring.constant(x) for j, x in enumerate(point)]
    system = list(filter(None, gaps(family, 1, order - 1, moving)))
    with ctx.workprec(400):
        error, middle = arb(0, 1) * fmpq(radius), list(map(arb, point))
        box = [x + error * (j in unknowns) for j, x in enumerate(middle)]
        slopes = arb_mat([[value(p.derivative(j), box) for j in unknowns] for p in system])
        inverse, size = slopes.mid().inv().mid(), len(set(unknowns))
        identity = arb_mat([[int(i == j) for j in range(size)] for i in range(size)])
        image = (identity - inverse * slopes) * arb_mat([[error]] * size)
        image -= inverse * arb_mat([[value(p, middle)] for p in system])
        return (
            all(abs(x) < fmpq(radius) for x in image.entries())
            and all(j not in unknowns and point[j].denominator == 1 for j in whole)
            and all(side > 0 for side, _ in margins(family, box))
            and any(not gap.contains(0) for gap in gaps(family, order, order, box))
        )


def rank_grows(family: Family, order: int, point: Any, interior: Any) -> bool:
    """In an open domain, this order varies along a curve on which the lower ones are fixed."""
    size, at, inside = len(family.x), list(map(fmpq, point)), list(map(fmpq, interior))
    rows = [[p.derivative(j) for j in range(size)] for p in moments(family, 1, order)]
    rank, below = (
        fmpq_mat([[p(*at) for p in row] for row in rows]).rank(),
        moments(family, 1, order - 1),
    )
    most = len(below)
    if most >= rank:
        ring = sympy.QQ[family.x]
        table = [
            [
                ring.ring({tuple(map(int, e)): sympy.QQ(int(c.p), int(c.q)) for e, c in p.terms()})
                for p in row
            ]
            for row in rows[:most]
        ]
        most = len(DomainMatrix(table, (most, size), ring).rref_den()[2])
    return most < rank and not family.whole and all(s > 0 for s, _ in margins(family, 2 * inside))


def tangent_rank(family: Family, order: int, rank: int) -> bool:
    """The rank at one point, modulo a prime, passes the number of moments of lower order."""
    prime = 2**61 - 1
    point = [fmpq(pow(j + 2, 101, prime)) for j in range(len(family.x))]
    rows = [[p.derivative(j)(*point) for j in range(len(point))] for p in moments(family, 1, order)]
    found = nmod_mat(fmpq_mat(rows).numer_denom()[0], prime).rank()
    return bool(found == rank > len(moments(family, 1, order - 1)) and not family.whole)


def is_geometric(family: Family, series: Any, euler: Any, a: Any, b: Any, step: int) -> bool:
    """The term of degree n is a constant times a·b^(n/step); ``euler`` has it multiplied by n."""
    return all(
        is_zero(series.diff(x) - a.diff(x) / a * series - b.diff(x) / (step * b) * euler)
        for x in family.x
    )


def copies(family: Family, expressions: Any) -> set[Any]:
    """The expressions in the parameters of one member, and in those of another."""
    primed = {x: sympy.Symbol(f"{x}'") for x in family.x}
    return {sympy.expand(e.xreplace(names)) for e in expressions for names in ({}, primed)}


def scale_recurrence(family: Family, order: int, length: int, sequence: str) -> bool:
    """Moment step·m is c_m·Σ weight·baseᵐ, with c_m ≠ 0, so differences obey Prony's recurrence."""
    (t,), step = family.t, 2 if sequence == "even moments" else 1
    varying = [k for k in family.cgfs if k.free_symbols - {t}]
    centre = cumulant(varying[0], (t,), (1,)) if step == 2 else sympy.S.Zero
    cgf, bases = varying[0] - centre * t, [cumulant(k, (t,), (step,)) for k in varying]
    factorials = sequence == "factorial moments"
    euler = cgf.diff(t) * (1 - sympy.exp(-t) if factorials else t)
    series = cgf.subs(t, sympy.log(1 + t)) if factorials else cgf
    return (
        len({kind for _, kind, arguments in family.components if arguments}) == 1
        and centre.is_number
        and all(is_zero(k - centre * t) for k in family.cgfs if k not in varying)
        and is_geometric(family, cgf, euler, sympy.S.One, bases[0], step)
        and (step == 1 or is_zero(cgf.diff(t) + cgf.diff(t).subs(t, -t)))
        and all(moment(family, series, (step * m,)) for m in range(length))
        and length == len(copies(family, bases)) + (len(varying) < len(family.cgfs))
        and order == step * (length - 1)
    )


def exponent_recurrence(family: Family, order: int, length: int, power: int) -> bool:
    """t^power·M(t) is Σ e^(b·t)·(a polynomial), so differences obey a recurrence with roots b."""
    (t,), roots = family.t, dict[Any, int]()
    for cgf in family.cgfs:
        for term in sympy.Add.make_args(sympy.expand(t**power * sympy.exp(cgf))):
            rate = sum(e.exp.diff(t) for e in sympy.powsimp(term).atoms(sympy.exp)) + sympy.S.Zero
            factor = sympy.Poly(sympy.simplify(term * sympy.exp(-rate * t)), t)
            for root in copies(family, [rate]):
                roots[root] = max(roots.get(root, 0), factor.degree() + 1)
    fixed = not any(root.has(t) for root in roots)
    return fixed and length == sum(roots.values()) and order == length - 1 - power


def linear_recurrence(family: Family, order: int, length: int) -> bool:
    """Each K is K₀ + base·G, where G starts at order step, so the bases' moments are fixed."""
    (t,), step = family.t, order // (length - 1)
    bases = [cumulant(k, (t,), (step,)) for k in family.cgfs]
    cgf, base = next((k, b) for k, b in zip(family.cgfs, bases, strict=True) if b.free_symbols)
    x = min(base.free_symbols, key=str)
    g = cgf.diff(x) / base.diff(x)
    rests = [(k - b * g).diff(t) for k, b in zip(family.cgfs, bases, strict=True)]
    return (
        all(is_zero(e.diff(y)) for e in (g, rests[0]) for y in family.x)
        and all(is_zero(rest - rests[0]) for rest in rests)
        and all(cumulant(cgf, (t,), (n,)).is_number for n in range(1, step))
        and (length, order) == (len(copies(family, bases)), step * (length - 1))
    )


def cumulant_recurrence(family: Family, order: int, start: int, step: int) -> bool:
    """Cumulant start + step·m is a constant times a·bᵐ, and the later ones between are 0."""
    (t,), (cgf,) = family.t, family.cgfs
    a, following = (cumulant(cgf, (t,), (n,)) for n in (start, start + step))
    low = sum(cumulant(cgf, (t,), (n,)) * t ** (n - 1) / factorial(n - 1) for n in range(1, start))
    tail, b = (cgf.diff(t) - low) / t ** (start - 1), sympy.cancel(following / a)
    return bool(
        order == start + step
        and b.is_polynomial()
        and (step == 1 or (step == 2 and is_zero(tail - tail.subs(t, -t))))
        and is_geometric(family, tail, t * tail.diff(t), a, b, step)
    )


def slope(cgf: Any, t: Any, variable: str) -> tuple[Any, Any]:
    """dK/dv = p/q, as polynomials in v = t or in v = eᵗ − 1, with q(0) a constant that is not 0."""
    own = cgf if variable == "t" else cgf.subs(t, sympy.log(1 + t))
    p, q = (sympy.Poly(side, t) for side in sympy.fraction(sympy.cancel(own.diff(t))))
    if not (q.TC().is_number and q.TC()):
        raise SystemExit("FAILED: K′ is not a rational function that is regular at 0")
    return p, q


def rational_slope(family: Family, order: int, variable: str) -> bool:
    """K′(θ) − K′(θ′) is a unit times p·q′ − p′·q, a polynomial with so many coefficients."""
    (t,), (cgf,) = family.t, family.cgfs
    p, q = (side.as_expr() for side in slope(cgf, t, variable))
    primed = {x: sympy.Symbol(f"{x}'") for x in family.x}
    cross = sympy.Poly(p * q.xreplace(primed) - p.xreplace(primed) * q, t)
    return order == (0 if cross.is_zero else cross.degree() + 1)


def wronskian(family: Family, order: int, variable: str) -> bool:
    """A combination of m functions e^K vanishes to order m − 1 + deg(Wronskian) at most."""
    (t,) = family.t
    fixed = {kind for _, kind, arguments in family.components if not arguments}
    varying = [kind(t, *arguments) for _, kind, arguments in family.components if arguments]
    cgfs = 2 * varying + [kind(t) for kind in fixed]
    degrees = [[max(side.degree(), 0) for side in slope(k, t, variable)] for k in cgfs]
    m, growth = len(cgfs), sorted(max(p - q, -1) for p, q in degrees)
    rows = sum(j * g for j, g in enumerate(growth))
    return bool(order == m - 1 + (m - 1) * sum(q for _, q in degrees) + rows)


def common_kernel(family: Family, order: int) -> bool:
    """Each K is location·t + v·G(t), for one v > 0. Lindsay (1989) then gives 2k."""
    (t,), cgfs = family.t, family.cgfs
    return order == 2 * len(cgfs) and any(
        [c for c in family.conditions if c.has(v)] == [v > 0]
        and cgfs[0].diff(v).free_symbols == {t}
        and all(is_zero((k - v * cgfs[0].diff(v)).diff(t, 2)) for k in cgfs)
        for v in family.x
    )


def declared_changes(family: Family, order: int, densities: int, atoms: int, changes: int) -> bool:
    """The cited source bounds the sign changes of so many densities, and each atom adds two."""
    fixed = {kind for _, kind, arguments in family.components if not arguments}
    terms = 2 * sum(bool(arguments) for _, _, arguments in family.components) + len(fixed)
    return densities + atoms == terms and order == (changes + 2 * atoms if densities else atoms - 1)


def sign_on_domain(family: Family, expression: Any) -> int:
    """1 or −1 where the signs of the parameters settle it, and else 0."""
    signed = {x: sympy.Dummy(real=True) for x in family.x}
    for c, x in product(family.conditions, family.x):
        for sign, name in ((1, "positive"), (-1, "negative")):
            gap = sympy.expand(c.gts - c.lts - sign * x)
            if gap.is_number and (gap < 0 or (gap == 0 and c.rel_op in ("<", ">"))):
                signed[x] = sympy.Dummy(**{name: True})
    known = expression.xreplace(signed)
    return 1 if known.is_positive else -1 if known.is_negative else 0


def descartes(family: Family, order: int) -> bool:
    """Each component is a location plus exponential variables: Descartes' rule, piece by piece.

    A location adds a change only where the density may jump. If all terms are symmetric, the widest
    rules both tails, and the number of changes is even.
    """
    (t,), shapes = family.t, []
    for cgf in 2 * family.cgfs:
        p, q = slope(cgf, t, "t")
        scales = []
        for root in sympy.roots(q):
            residue = sympy.cancel(-(p.as_expr() / q.diff(t).as_expr()).subs(t, root))
            scales += [sympy.cancel(1 / root)] * residue
        signs = [sign_on_domain(family, scale) for scale in scales]
        if not all(signs) or not is_zero(
            (cgf.diff(t) - sum(s / (1 - s * t) for s in scales)).diff(t)
        ):
            return False
        shapes.append((signs.count(-1), signs.count(1), len(scales) == 2 and sum(scales) == 0))
    gains = sorted((right - left for left, right, _ in shapes), reverse=True)
    terms = [sum(left for left, _, _ in shapes) + sum(gains[:j]) for j in range(len(gains) + 1)]
    most = sum(max(n - 1, 0) for n in terms) + sum(not (a and b) for a, b, _ in shapes)
    return order == most - most % 2 * all(even for _, _, even in shapes)


def density_wronskians(family: Family, order: int, powers: Any, end: str) -> bool:
    """Each K′ is end + A·(1 − r·t)^(−p), a gamma's or an inverse Gaussian's.

    Wronskian j of the densities then has at most j·(j − 1) zeros, or two fewer for inverse
    Gaussians alone, and Koiran, Portier and Tavenas (2015) bound the zeros of their sum.
    """
    (t,), sides = family.t, set()
    for cgf, p in zip(2 * family.cgfs, map(sympy.Rational, powers), strict=True):
        second, third = (cumulant(cgf, (t,), (n,)) for n in (2, 3))
        r, moving = third / ((p + 1) * second), cgf.diff(t) - sympy.Rational(end)
        sides.add(sign_on_domain(family, third) * (sign_on_domain(family, second) == 1))
        if 2 * p not in (1, 2) or not is_zero(cgf.diff(t, 2) * (1 - r * t) - p * r * moving):
            return False
    zeros = [j * (j - 1) - ("1" not in powers) * min(j - 1, 2) for j in range(1, len(powers) + 1)]
    return sides in ({1}, {-1}) and order == len(powers) - 1 + sum(zeros) + sum(zeros[:-2])


def curve(family: Family, order: int) -> bool:
    """Both K are quadratics plus one fixed function, so the elimination above applies."""
    (t,), (a, b) = family.t, (k.diff(family.t[0], 3) for k in family.cgfs)
    return order == 6 and a.free_symbols <= {t} and is_zero(a - b) and six_moments_suffice()


def in_ideal(family: Family, order: int, targets: Any, cofactors: Any) -> bool:
    """The difference of each target is Σ cofactor·(difference of a moment up to the order)."""
    size, ring = len(family.x), fmpq_mpoly_ctx.get(("u", 2 * len(family.x)), "lex")
    pair = ring.gens()
    generators = gaps(family, 1, order, pair)
    return all(
        value(target, pair[:size]) - value(target, pair[size:])
        == sum(
            ring.from_dict({tuple(e): fmpq(c) for e, c in terms}) * generator
            for terms, generator in zip(row, generators, strict=True)
        )
        for target, row in zip(targets, cofactors, strict=True)
    )


def diagonal(family: Family, order: int, cofactors: Any) -> bool:
    """Equal moments make every parameter equal."""
    targets = [polynomial(family, x) for x in family.x]
    return bool(moments(family, order, order)) and in_ideal(family, order, targets, cofactors)


def tilting(family: Family, order: int, field: Any, cofactors: Any) -> bool:
    """∂M/∂t = κ₁·M + D·M for the vector field D, so the first order that adds nothing is final."""
    (t,), pairs = family.t, list(zip(family.components, family.cgfs, strict=True))
    speeds = [sum(sympy.Rational(c) * prod(map(pow, family.x, e)) for e, c in d) for d in field]

    def along(expression: Any) -> Any:
        return sum(d * sympy.diff(expression, x) for d, x in zip(speeds, family.x, strict=True))

    mean = sum(w * cumulant(k, (t,), (1,)) for (w, _, _), k in pairs)
    return all(
        is_zero(along(w) - w * (cumulant(k, (t,), (1,)) - mean))
        and is_zero((k.diff(t) - along(k)).diff(t))
        for (w, _, _), k in pairs
    ) and in_ideal(family, order, moments(family, order + 1, order + 1), cofactors)


def transported(family: Family, shift: str, scale: str, factorial: bool) -> Family:
    """The same parameters with the moments of (X − shift)/scale, or its factorial moments.

    The change is triangular and invertible, so two members first differ at the same order.
    """
    components = []
    for weight, kind, arguments in family.components:
        t, *own = kind.variables
        s = (sympy.log(1 + t) if factorial else t) / sympy.Rational(scale)
        moved = sympy.Lambda(kind.variables, kind(s, *own) - sympy.Rational(shift) * s)
        components.append((weight, moved, arguments))
    return Family(family.t, family.x, tuple(components), family.conditions, family.whole)
