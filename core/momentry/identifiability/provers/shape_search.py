"""Looking in each K for the formulas that a rule of `shape_rules` needs.

Nothing here is trusted: a finder only proposes, and the rule checks what it is given.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import sympy

from momentry.algebra.polynomials import NotPolynomial
from momentry.algebra.quotients import Field, Quotient
from momentry.algebra.series import NotAnalytic, taylor
from momentry.identifiability import atoms
from momentry.identifiability.checkers import shapes
from momentry.identifiability.evidence import Certificate, Evidence, Known
from momentry.identifiability.plain_form import plain_family, tree
from momentry.identifiability.standalone.plain_laws import Family as Plain
from momentry.identifiability.standalone.shape_rules import along_lines
from momentry.identifiability.structure import is_large
from momentry.model.family import Family

#: The most functions in one component's differential system, and exponentials of one scale.
_MOST_FUNCTIONS, _MOST_EQUAL = 4, 8
#: Lines are tried in up to so many columns, and in every choice of variables in up to the second.
_MOST_COLUMNS, _MOST_MIXED = 12, 3

#: From a family in one column to the formulas for a rule. `ValueError` says that there are none.
Finder = Callable[[Plain], Certificate]
#: A combination of products of functions: for each product's exponents, its coefficient.
_Vector = dict[tuple[int, ...], Quotient]


def _trees(formulas: Sequence[Any]) -> list[Any]:
    return [tree(sympy.sympify(formula)) for formula in formulas]


def _lowest_terms(value: sympy.Expr, t: sympy.Symbol) -> tuple[sympy.Expr, sympy.Expr]:
    """The two sides of a rational function of t."""
    field = Field(sorted(value.free_symbols, key=str))
    p, q = sympy.fraction(sympy.together(field.write(field.read(value))))
    if not (p.is_polynomial(t) and q.is_polynomial(t)):
        raise ValueError("it is not rational in t")
    return p, q


def _slope(cgf: sympy.Expr, t: sympy.Symbol) -> list[sympy.Expr]:
    """p, q, b and r in K′ = p/q + b/√r."""
    slope, root = cgf.diff(t), sympy.Dummy()
    powers = [
        power for power in slope.atoms(sympy.Pow) if not power.exp.is_Integer and power.has(t)
    ]
    if not powers:
        return [*_lowest_terms(slope, t), sympy.S.Zero, sympy.S.One]
    r = powers[0].base
    if any(power.base != r or not (2 * power.exp).is_Integer for power in powers):
        raise ValueError("it has other roots")
    plus, minus = (
        slope.xreplace({power: (sign * root) ** (2 * power.exp) for power in powers})
        for sign in (1, -1)
    )
    even, odd = (sympy.cancel(x / 2) for x in (plus + minus, (plus - minus) * root))
    p, b = (sympy.cancel(x.xreplace({root: sympy.sqrt(r)})) for x in (even, odd))
    return [p, sympy.S.One, b, r]


def _slopes(family: Plain) -> Certificate:
    return {"slopes": [_trees(_slope(cgf, *family.t)) for cgf in family.cgfs]}


def _as_vector(field: Field, value: Quotient, t: sympy.Symbol) -> _Vector:
    """The functions are the field's generators that hold t, other than t itself."""
    places = [j for j, g in enumerate(field.generators) if g != t and g.has(t)]

    def split(side: Any) -> dict[tuple[int, ...], Any]:
        groups: dict[tuple[int, ...], dict[tuple[int, ...], Any]] = {}
        for exponents, c in side.terms():
            own = tuple(int(e) * (j in places) for j, e in enumerate(exponents))
            groups.setdefault(own, {})[tuple(map(int.__sub__, map(int, exponents), own))] = c
        return {own: field.ring.from_dict(terms) for own, terms in groups.items()}

    ((below, denominator),) = split(value.denominator).items()
    return {
        tuple(map(int.__sub__, own, below)): Quotient.of(numerator, denominator)
        for own, numerator in split(value.numerator).items()
    }


def _system(cgf: sympy.Expr, t: sympy.Symbol) -> Certificate:
    """From e^K on, whatever is left of a derivative by the earlier functions is the next one."""
    field = Field(sorted(cgf.free_symbols | {t}, key=str))

    def pivot_of(value: Quotient) -> tuple[tuple[int, ...], Quotient]:
        terms = _as_vector(field, value, t).items()
        return min(terms, key=lambda term: term[1].numerator.total_degree())

    functions, rows = [field.read(sympy.exp(cgf))], list[list[Quotient]]()
    pivots = [pivot_of(functions[0])]
    while len(rows) < len(functions):
        rest, row = field.derivative(functions[len(rows)], t), []
        for function, (place, size) in zip(functions, pivots, strict=True):
            row.append(_as_vector(field, rest, t).get(place, field.zero) * size**-1)
            rest -= row[-1] * function
        if rest:
            if len(functions) == _MOST_FUNCTIONS:
                raise ValueError("the system does not close")
            place, size = pivot_of(rest)
            functions, row = [*functions, rest * size**-1], [*row, size]
            pivots.append((place, field.one))
        rows.append(row)
    q = field.one
    for entry in (entry for row in rows for entry in row):
        q *= Quotient.of((entry * q).denominator)
    padded = (row + [field.zero] * (len(rows) - len(row)) for row in rows)
    return {
        "others": _trees(list(map(field.write, functions[1:]))),
        "q": tree(field.write(q)),
        "rows": [_trees([field.write(entry * q) for entry in row]) for row in padded],
    }


def _systems(family: Plain) -> Certificate:
    return {"systems": [_system(cgf, *family.t) for cgf in family.cgfs]}


def _equations(family: Plain) -> Certificate:
    """Bessel's equation is singular at 0. Four moments give the coefficients of one like it."""
    (t,), found = family.t, []
    if not any(cgf.has(sympy.besseli) for cgf in family.cgfs):
        raise ValueError("no equation is singular")
    for cgf in family.cgfs:
        field = Field(sorted(cgf.free_symbols - {t}, key=str))
        terms = taylor(sympy.exp(cgf), t, 5, field)
        m = [field.write(term) * sympy.factorial(n) for n, term in enumerate(terms)]
        c, a, d, e = unknowns = sympy.symbols("c a d e", cls=sympy.Dummy)
        equations = [(n + c) * m[n + 1] + (a * n + d) * m[n] + e * n * m[n - 1] for n in range(5)]
        (solution,) = sympy.linsolve(list(map(sympy.expand, equations)), unknowns)
        found.append(list(map(sympy.cancel, solution)))
    return {"power": tree(found[0][0]), "equations": [_trees(own[1:]) for own in found]}


def _tail_scales(family: Plain) -> Certificate:
    """The s in sin(π·s·t), or in Γ(1 − s·t)."""
    (t,), found = family.t, []
    for cgf in family.cgfs:
        calls = [f for f in cgf.diff(t).atoms(sympy.sin, sympy.polygamma) if f.has(t)]
        call = min(calls, key=sympy.default_sort_key)
        found.append(call.args[-1].diff(t) / (sympy.pi if isinstance(call, sympy.sin) else -1))
    return {"scales": _trees(found)}


def _poles(cgf: sympy.Expr, t: sympy.Symbol) -> tuple[sympy.Expr, dict[sympy.Expr, sympy.Expr]]:
    """K′ as a constant plus Σ mean/(1 − scale·t): that constant, and each scale's mean."""
    p, q = _lowest_terms(cgf.diff(t), t)
    means = {}
    for factor, power in sympy.factor_list(q, t)[1]:
        if power > 1 or sympy.degree(factor, t) != 1:
            raise ValueError("a pole is not simple")
        scale = sympy.cancel(-factor.diff(t) / factor.subs(t, 0))
        means[scale] = sympy.cancel(sympy.cancel(p * (1 - scale * t) / q).subs(t, 1 / scale))
    return sympy.cancel((p / q).subs(t, 0) - sum(means.values())), means


def _exponentials(family: Plain) -> Certificate:
    found = [_poles(cgf, *family.t) for cgf in family.cgfs]
    counts = [{s: sympy.cancel(mean / s) for s, mean in means.items()} for _, means in found]
    if all(counts) or any(
        n not in range(1, _MOST_EQUAL + 1) for own in counts for n in own.values()
    ):
        raise ValueError("these are not atoms and exponentials")
    (end,) = {end for end, means in found if means}
    scales = [[s for s, n in own.items() for _ in range(n)] for own in counts]
    return {"end": tree(end), "scales": list(map(_trees, scales))}


def _linear_factors(family: Plain) -> Certificate:
    (end, first), (_, second) = (_poles(cgf, *family.t) for cgf in family.cgfs)
    ((a, mean_a),), ((b, mean_b),) = first.items(), second.items()
    return {"end": tree(end), "means": _trees([mean_a, mean_b]), "scales": _trees([a, b])}


def _one_scale(family: Plain) -> Certificate:
    (t,) = family.t
    slopes = [sympy.Mul(p, 1 / q) for p, q in (_lowest_terms(k.diff(t), t) for k in family.cgfs)]
    scales = [sympy.cancel(slope.subs(t, 0)) for slope in slopes]
    shape = sympy.cancel(slopes[0].subs(t, t / scales[0]) / scales[0])
    return {"slope": tree(shape), "scales": _trees(scales)}


def _nothing(family: Plain) -> Certificate:
    return {}


_FINDERS: dict[str, Finder] = {
    "polynomial_series": _nothing,
    "one_scale": _one_scale,
    "fuchs": _slopes,
    "two_quadratics": _nothing,
    "differential_system": _systems,
    "rescaled_wronskian": _equations,
    "logistic_tails": _tail_scales,
    "extreme_tails": _tail_scales,
    "atoms_and_exponentials": _exponentials,
    "two_linear_factors": _linear_factors,
}
_ON_LINES = ("polynomial_series", "one_scale", "fuchs", "two_quadratics")
#: The elimination for linear factors takes about so many seconds, and is not begun with fewer.
_ELIMINATION_SECONDS = 7


def _least_order(rule: str, components: int) -> int:
    """The least that a rule adds to the others, so that it is tried only where it could help."""
    m = 2 * components
    wronskian = m - 1 + m * (m - 1) // 2 if components > 1 else 0
    orders = {"two_quadratics": 6, "two_linear_factors": 8, "one_scale": m - 1}
    return (orders | {"fuchs": wronskian, "differential_system": wronskian}).get(rule, 0)


def _variables(plain: Plain, formal: bool) -> list[tuple[str, ...]]:
    """u = eᵗ − 1 is tried only where some K holds an exponential."""
    dim = len(plain.t)
    if not formal or not any(cgf.has(sympy.exp) for cgf in plain.cgfs):
        return [("t",) * dim]
    return list(product("ut", repeat=dim)) if dim <= _MOST_MIXED else [("u",) * dim, ("t",) * dim]


def _proposals(plain: Plain, rule: str) -> Iterator[Certificate]:
    for variables in _variables(plain, shapes.RULES[rule].formal):
        try:
            found = _FINDERS[rule](along_lines(plain, variables))
        except (ValueError, ZeroDivisionError, NotPolynomial, NotAnalytic):
            continue
        yield {"rule": rule, "variables": list(variables), **found}


def _search(rules: Sequence[str], family: Family, known: Known) -> Iterator[Evidence]:
    best = known.upper
    if not family.size or is_large(family) or (plain := plain_family(family)) is None:
        return
    for rule in rules:
        if best is not None and best <= max(known.lower, _least_order(rule, len(plain.cgfs))):
            continue
        if rule == "two_linear_factors" and known.deadline.remaining < _ELIMINATION_SECONDS:
            continue
        for certificate in _proposals(plain, rule):
            evidence = shapes.proved(family, certificate)
            # An equal bound is kept too, as the earlier one may be cited.
            if evidence and (best is None or evidence.order <= best):
                best = evidence.order
                yield evidence


def in_one_column(method: str) -> Callable[[Family, Known], Iterator[Evidence]]:
    """The search of the rules that go by this method, for mixtures."""
    search = partial(_search, [name for name in _FINDERS if shapes.RULES[name].method == method])
    return partial(_if_mixed, search)


def _if_mixed(
    search: Callable[[Family, Known], Iterator[Evidence]], family: Family, known: Known
) -> Iterator[Evidence]:
    if family.dim == 1 and len(family.components) > 1:
        yield from search(family, known)


def on_lines(family: Family, known: Known) -> Iterator[Evidence]:
    if 1 < family.dim <= _MOST_COLUMNS:
        yield from _search(_ON_LINES, family, known)


def two_classes(family: Family, known: Known) -> Iterator[Evidence]:
    if len(family.components) != 2 or family.dim <= 3 or not (margins := atoms.margins(family)):
        return
    sizes = [len(atoms.atoms_of(margin) or ()) for margin in margins]
    if all(sizes) and (found := shapes.proved(family, {"rule": "two_classes", "sizes": sizes})):
        yield found
