"""Whether eight moments tell apart two-term mixtures whose moments are Pₙ = ∏_{j<n}(μ + j·a).

Those are the moments of a gamma of mean μ and scale a. Two mixtures that differ, and agree up to
order 8, give a null vector c of the matrix of P₀ to P₈ at up to four points (μ, a). Three points
cannot have one, nor can four of which two share a scale: the Wronskian of their generating
functions lets a combination vanish to order 8 at most. So there are four scales, and c has the
signs (+, +, −, −). Call such points bad. The proof shows that there are none.

1. Write a = s + z, where z runs over the roots of z⁴ + p·z² + q·z + r, and
   μ + 7a/2 = m + x·z + y·z² + w·z³. A change of unit, perhaps negative, makes y = 1, or else y = 0
   and w = ±1. Minors of the matrix give equations. Where y = 0 or w = 0, their roots are finite.
2. For y = 1 the points of rank 3 have codimension 6 at most, in 7 dimensions, so each lies on a
   curve of such points. Off one `pole`, whose points are finite, that curve is finite over a plane
   curve F(p, w) = 0, and has one sheet. So it is smooth wherever F is.
3. Along a real branch the bad points are an open set, as no entry of c can pass 0. It can end only
   where two scales meet, or where two means are 0. At any other end a component becomes an atom;
   then the difference changes sign at most 6 + 2 times, by Rolle's theorem for three gamma
   densities, and so cannot have nine moments of 0.
4. So it is enough to try one value of w between each two such places, and the singular points of F.
   Each point over those is off the curve, is no four gammas, or has c₁c₂c₃c₄ < 0.

A proof script holds a copy of these functions, so they use flint and nothing else of the package.
"""

from collections.abc import Iterator
from functools import cache, reduce
from itertools import combinations, pairwise
from math import lcm, prod
from typing import Any

from flint import (
    acb,
    acb_poly,
    arb,
    arb_mat,
    arb_poly,
    ctx,
    fmpq,
    fmpq_mpoly_ctx,
    fmpq_poly,
    fmpz_poly,
)


def unknowns() -> Any:
    """z is the root of the quartic; u, v and g describe its factors at the ends of a branch."""
    return fmpq_mpoly_ctx.get(tuple("zxrmsqpywuvg"), "lex")


def powers_of(f: Any, name: str) -> list[Any]:
    """The coefficients of a polynomial in one of its variables, from the constant on."""
    place = unknowns().variable_to_index(name)
    terms: list[dict[Any, Any]] = [{} for _ in range(max(f.degrees()[place], 0) + 1)]
    for exponents, c in f.terms():
        terms[exponents[place]][*exponents[:place], 0, *exponents[place + 1 :]] = c
    return list(map(unknowns().from_dict, terms))


def replaced(f: Any, **images: Any) -> Any:
    ring = unknowns()
    return f.compose(*(0 * x + images.get(str(x), x) for x in ring.gens()))


def minor_equations() -> list[Any]:
    """Minors of the rows n to n + 3, and n to n + 2 with n + 4, over the product of the four Pₙ.

    Each is a polynomial in n, and its coefficients are simpler; the same holds of its differences.
    """
    z, x, r, m, s, q, p, y, w, *_ = unknowns().gens()
    quartic, found = z**4 + p * z**2 + q * z + r, []
    for last in (3, 4):
        minors = []
        for n in range(9 - last):
            rows = [z**0]
            for j in range(n, n + last):
                factor = m + x * z + y * z**2 + w * z**3 + (j - fmpq(7, 2)) * (s + z)
                rows.append(rows[-1] * factor % quartic)
            a, b, c = (powers_of(rows[i] + z**4, "z")[1:4] for i in (1, 2, last))
            minors.append(sum(a[i] * (b[i - 2] * c[i - 1] - b[i - 1] * c[i - 2]) for i in range(3)))
        leading = []
        while minors:
            leading.append(minors[0])
            minors = [after - before for before, after in pairwise(minors)]
        found += leading[::-1]
    return found


def solved_linearly(equations: list[Any], names: str, **images: Any) -> tuple[list[Any], Any]:
    """What is left, and each variable's value, once these are solved for in turn.

    Each must occur in some equation with a constant coefficient, so that no root is lost.
    """
    equations = [replaced(f, **images) for f in equations]
    for name in names:
        rest, slope = next(
            c for f in equations if len(c := powers_of(f, name)) == 2 and c[1].is_constant()
        )
        value = {name: -rest / slope}
        equations = [replaced(f, **value) for f in equations]
        images = {key: replaced(0 * rest + f, **value) for key, f in images.items()} | value
    return [f for f in equations if f], images


def off_axis(f: Any) -> Any:
    """Without its factor w, for the charts in which w is not 0."""
    place = unknowns().variable_to_index("w")
    return f / unknowns().gen(place) ** min(e[place] for e in f.monoms()) if f else f


def projected(equations: list[Any], name: str, count: int) -> list[Any]:
    """A few polynomials without this variable that vanish at every root with w ≠ 0."""
    free = [f for f in equations if len(powers_of(f, name)) == 1]
    ordered = sorted(equations, key=lambda f: (len(powers_of(f, name)), len(f)))
    pivot, *others = [f for f in ordered if f not in free]
    found = free
    for f in others:
        if len(found) < count and (resultant := pivot.resultant(f, name)):
            found.append(
                off_axis(prod((g for g, _ in resultant.factor_squarefree()[1]), start=f**0))
            )
    return found


def common_factor(polynomials: list[Any]) -> Any:
    return reduce(lambda a, b: a.gcd(b), polynomials)


def dense(f: Any, name: str) -> Any:
    coefficients = powers_of(f, name)
    if not all(c.is_constant() for c in coefficients):
        raise ArithmeticError("a variable was not eliminated")
    return fmpq_poly([sum(c.coeffs()) for c in coefficients])


def real_zeros(polynomials: list[Any], name: str) -> list[tuple[arb, Any]]:
    """Those of polynomials in one variable, in order, each with its irreducible polynomial."""
    if not all(polynomials):
        raise ArithmeticError("the roots are not finite")
    found = []
    for f in {str(f): f for whole in polynomials for f, _ in whole.factor()[1]}.values():
        roots = dense(f, name).numer().complex_roots()
        found += [(root.real, f) for root, _ in roots if root.imag.is_zero()]
    return sorted(found, key=lambda pair: pair[0].mid())


def nested(f: Any, names: str) -> Any:
    """As lists of coefficients, in its last variable first, down to polynomials in the first."""
    if len(names) == 1:
        return arb_poly(dense(f, names).coeffs())
    return [nested(c, names[:-1]) for c in powers_of(f, names[-1])]


def horner(table: Any, point: list[Any]) -> Any:
    """A `nested` polynomial at a point of balls."""
    if len(point) == 1:
        return table(point[0])
    *others, last = point
    return arb_poly([horner(c, others) for c in table])(last)


def root_discs(coefficients: list[Any]) -> list[acb]:
    """Boxes that together hold every root, multiple ones too, by Weierstrass's corrections."""
    monic, degree = acb_poly([c / coefficients[-1] for c in coefficients]), len(coefficients) - 1
    nudged = acb_poly([c.mid() for c in (monic + acb(1, 1) * arb(2) ** -400).coeffs()])
    guesses = [z.mid() for z in nudged.roots(tol=arb(2) ** -380, maxprec=20_000)]
    discs = []
    for i, z in enumerate(guesses):
        gaps = prod((z - other for j, other in enumerate(guesses) if j != i), start=acb(1))
        error = arb(0, (degree * abs(monic(z) / gaps)).upper())
        discs.append(z + acb(error, error))
    return discs


def lifts(point: list[Any], levels: list[list[Any]], real: bool = True) -> Iterator[list[Any]]:
    """Balls that hold every root over a point. Each level has `nested` equations in one more."""
    if not levels:
        yield point
        return
    own = [[horner(c, point) for c in table] for table in levels[0]]
    if any(not c[0].contains(0) and all(x.is_zero() for x in c[1:]) for c in own):
        return
    pivot = min((c for c in own if len(c) > 1 and not c[-1].contains(0)), key=len)
    for z in root_discs(pivot):
        if (z.imag.contains(0) or not real) and all(acb_poly(c)(z).contains(0) for c in own):
            yield from lifts([*point, z.real if real else z], levels[1:], real)


def is_harmless(values: dict[str, arb]) -> bool:
    """True only if a point is no four gammas of distinct scales, of one sign, or c₁c₂c₃c₄ < 0."""
    p, q, r, s = (values[name] for name in "pqrs")
    companion = arb_mat([[0, 0, 0, -r], [1, 0, 0, -q], [0, 1, 0, -p], [0, 0, 1, 0]])
    powers = [companion**n for n in range(7)]

    def hankel(sequence: list[Any]) -> Any:
        return arb_mat([sequence[i : i + 4] for i in range(4)]).det()

    # The quartic has four real roots only if these are positive.
    if any(x < 0 for x in (-p, p * p - 4 * r, hankel([power.trace() for power in powers]))):
        return True
    scale = powers[1] + powers[0] * s
    mean = sum((powers[n] * values[name] for n, name in enumerate("mxyw")), scale * fmpq(-7, 2))
    # Where the four values share the sign of s, their characteristic polynomial alternates.
    for matrix in (scale, mean):
        if any(c < 0 for c in (matrix * -s).charpoly().coeffs()):
            return True
    # Σ cᵢ·zᵢⁿ is 0 on P₀, P₁ and P₂, and its Hankel determinant has the sign of c₁c₂c₃c₄.
    a, b = ([row[i, 0] for i in (1, 2, 3)] for row in (mean, mean * (mean + scale)))
    sums = [arb(0), *(a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3))]
    for _ in range(3):
        sums.append(-p * sums[-2] - q * sums[-3] - r * sums[-4])
    return bool(hankel(sums) < 0)


def all_harmless(points: Any, names: str, images: Any) -> bool:
    """Of points in these variables, with the others given by their images."""
    tables = {
        str(x): nested(0 * x + images.get(str(x), x), names)
        for x in unknowns().gens()
        if str(x) in "xrmsqpyw"
    }
    return all(is_harmless({n: horner(t, point) for n, t in tables.items()}) for point in points)


def tower(equations: list[Any], names: str) -> list[list[Any]]:
    """Equations in the first variable, in the first two, and so on."""
    levels = [equations]
    for name in names[:0:-1]:
        levels.insert(0, projected(levels[0], name, 4))
    return levels


def isolated_points(equations: list[Any], names: str) -> Iterator[list[arb]]:
    """Balls that hold all real roots of a finite system, but for those with w = 0 if it has a w."""
    first, *levels = tower(equations, names)
    for root, modulus in real_zeros([off_axis(common_factor(first))], names[0]):
        # Modulo its polynomial, a coefficient that is 0 at the root is seen to be.
        tables = [
            [nested(f % modulus, names[: j + 2]) for f in level] for j, level in enumerate(levels)
        ]
        yield from lifts([root], tables)


def in_units_of_w(f: Any) -> Any:
    """In u·w, v·w² and g·w², which halves its degree in w."""
    top = 2 * f.total_degree()
    terms = {(*e[:8], e[8] + top - e[9] - 2 * e[10] - 2 * e[11], *e[9:]): c for e, c in f.terms()}
    return off_axis(unknowns().from_dict(terms))


def determinant(rows: list[list[Any]]) -> Any:
    if len(rows) == 1:
        return rows[0][0]
    return sum(
        (-1) ** i * row[0] * determinant([other[1:] for other in rows[:i] + rows[i + 1 :]])
        for i, row in enumerate(rows)
    )


def remainder_minors(equations: list[Any]) -> list[Any]:
    """A few polynomials without g that vanish at every root with w ≠ 0; shorter than resultants.

    If the shortest equation has degree n in g, the remainders by it of the others' multiples have
    the null vector (1, g, …, gⁿ⁻¹) at a root.
    """
    # Division goes by the first variable.
    z = unknowns().gen(0)
    pivot, *others = sorted((replaced(f, g=z) for f in equations), key=len)
    n = len(powers_of(pivot, "z")) - 1
    if not powers_of(pivot, "z")[n].is_constant():
        raise ArithmeticError("the divisor is not monic")
    remainders = sorted((f * z**j % pivot for f in others for j in range(n)), key=len)[: n + 2]
    rows = [powers_of(f + z**n, "z")[:n] for f in remainders]
    return [off_axis(determinant(list(chosen))) for chosen in combinations(rows, n)]


def interpolated_resultant(f: Any, g: Any) -> Any:
    """In u, of polynomials in u and w, up to a constant. flint's own takes far longer.

    If u has weight 1 and w weight 2, its weight is at most the product of theirs (Bézout).
    """
    degree = prod(max(int(e[9] + 2 * e[8]) for e in h.monoms()) for h in (f, g)) // 2
    whole = (h * lcm(*(int(c.q) for c in h.coeffs())) for h in (f, g))
    sides = [[dense(c, "w").numer() for c in powers_of(h, "u")] for h in whole]
    nodes = range(-(degree // 2), degree - degree // 2 + 1)
    if not all(len(side) > 1 and side[-1](w) for side in sides for w in nodes):
        raise ArithmeticError("a degree falls at a node")
    values = [fmpz_poly.resultant(*(fmpz_poly([c(w) for c in s]) for s in sides)) for w in nodes]
    differences = []
    while values:
        differences.append(values[0])
        values = [after - before for before, after in pairwise(values)]
    # Newton's forward formula, times the factorial of the degree.
    total, multiple = fmpz_poly(), 1
    for n in range(degree, -1, -1):
        total = total * fmpz_poly([-nodes[n], 1]) + differences[n] * multiple
        multiple *= n
    return unknowns().from_dict({(*[0] * 8, n, 0, 0, 0): c for n, c in enumerate(total.coeffs())})


def branch_ends(equations: list[Any]) -> list[Any]:
    """Polynomials in w that vanish where two scales are equal, and where two means are 0."""
    s, w, u, v, g = (unknowns().gen(unknowns().variable_to_index(name)) for name in "swuvg")
    # The quartic is (z² + u·z + v)·(z² − u·z + g).
    factored = {"p": v + g - u**2, "q": u * (g - v), "r": v * g, "y": 1}
    double = {name: replaced(0 * u + f, v=u**2 / 4) for name, f in factored.items()}
    # The first factor divides μ, and leaves w·z + 1 − u·w.
    means = {"x": fmpq(7, 2) + v * w + u * (1 - u * w), "m": 7 * s / 2 + v * (1 - u * w)}
    meeting = solved_linearly(equations, "xsm", **double)[0]
    vanishing = solved_linearly(equations, "s", **factored, **means)[0]
    in_plane = (
        remainder_minors(list(map(in_units_of_w, meeting))),
        projected(projected(list(map(in_units_of_w, vanishing)), "g", 4), "v", 4),
    )
    found = []
    for system in in_plane:
        # Neighbours in this order share roots that are none of the system's.
        first, second, *_, last = sorted(system, key=len)
        found.append(common_factor([interpolated_resultant(first, f) for f in (second, last)]))
    return found


def samples_between(cuts: list[arb]) -> Iterator[fmpq]:
    """A short fraction in each gap between the cuts, and one beyond each end."""
    for low, high in pairwise([cuts[0] - 4, *cuts, cuts[-1] + 4]):
        steps = (
            fmpq(((low + high).mid() * 2**n).floor().unique_fmpz(), 2 << n) for n in range(300)
        )
        yield next(x for x in steps if low < x < high)


def curve_is_harmless(minors: list[Any]) -> bool:
    """The chart y = 1, w ≠ 0."""
    equations, images = solved_linearly(minors, "xsm", y=1)
    equations = list(map(off_axis, equations))
    in_plane, with_q, _ = tower(equations, "pqr")
    # These two make r and q finite over the plane, but for the pole.
    monic = any(
        len(c := powers_of(f, "r")) > 1 and off_axis(c[-1]).is_constant() for f in equations
    )
    leads = [off_axis(c[-1]) for f in with_q if len(c := powers_of(f, "q")) > 1]
    ((pole, _),) = min((lead.factor()[1] for lead in leads), key=len)
    (curve,) = [f for f, _ in common_factor(in_plane).factor()[1] if f != pole]
    above = [[nested(f, "wpq") for f in with_q], [nested(f, "wpqr") for f in equations]]
    turns = curve.discriminant("p")
    ends = [turns, powers_of(curve, "p")[-1], curve.resultant(pole, "p"), *branch_ends(minors)]
    ends.append(unknowns().gen(unknowns().variable_to_index("w")))
    regular = (
        point
        for w in samples_between([root for root, _ in real_zeros(ends, "w")])
        for p, _ in real_zeros([curve.subs({"w": w})], "p")
        if not p > 0
        for point in lifts([arb(w), p], above)
    )
    cusps = [nested(f, "wp") for f in (curve, curve.derivative("p"), curve.derivative("w"))]
    singular = (
        point
        for w, _ in real_zeros([off_axis(turns)], "w")
        for point in lifts([w], [cusps, *above])
    )
    return (
        monic
        and has_one_sheet(curve, pole, above)
        and all_harmless(isolated_points([pole, *equations], "wqpr"), "wqpr", images)
        and all_harmless(regular, "wpqr", images)
        and all_harmless(singular, "wpqr", images)
    )


def has_one_sheet(curve: Any, pole: Any, above: list[list[Any]]) -> bool:
    """Over one point off the pole, each level has simple candidates, of which one may be a root."""
    point: list[Any] = [arb(1), real_zeros([curve.subs({"w": 1})], "p")[0][0]]
    if horner(nested(pole, "wp"), point).contains(0):
        return False
    for level in above:
        own = [[horner(c, point) for c in table] for table in level]
        discs = root_discs(min((c for c in own if len(c) > 1 and not c[-1].contains(0)), key=len))
        roots = [z for z in discs if all(acb_poly(c)(z).contains(0) for c in own)]
        if len(roots) != 1 or any(a.overlaps(b) for a, b in combinations(discs, 2)):
            return False
        point.append(roots[0])
    return True


@cache
def eight_moments_suffice() -> bool:
    """True only if no four gammas have a null vector of signs (+, +, −, −) up to order 8."""
    with ctx.workprec(800):
        minors = minor_equations()
        if not any(f and f.is_constant() for f in solved_linearly(minors, "x", y=0, w=0)[0]):
            return False
        charts = [("xsmqr", "p", 1, 0), ("xrm", "psq", 0, 1), ("xrm", "psq", 0, -1)]
        for linear, names, y, w in charts:
            equations, images = solved_linearly(minors, linear, y=y, w=w)
            if not all_harmless(isolated_points(equations, names), names, images):
                return False
        return curve_is_harmless(minors)
