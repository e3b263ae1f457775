"""An upper bound for a family of finitely many members, by comparing them all.

Two members are one distribution if their closed forms are the same expression. With no closed form,
they are if they agree as far as a declared support has points. That support is then a cited fact:
it is tested, by the masses that the moments give its points, and no test could prove it.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import product
from math import prod

import sympy
from flint import fmpq, fmpq_mat, fmpq_poly

from momentry.algebra.polynomials import Polynomial
from momentry.errors import FamilyError
from momentry.identifiability.atoms import declared_points, whole_ranges
from momentry.identifiability.evidence import Evidence
from momentry.identifiability.structure import T
from momentry.identifiability.validity import conditions_of
from momentry.model.family import Family

METHOD = "enumeration"
#: The most members that are listed, and the most points of a declared support.
_MOST_MEMBERS, _MOST_POINTS = 5_000, 64


def _on_grid(polynomial: Polynomial, ranges: Sequence[list[int]], place: int = 0) -> list[fmpq]:
    """Its values in the order of `product`. Each variable is put in once for all later ones."""
    if place + 1 < len(ranges):
        parts = (_on_grid(polynomial.subs({place: x}), ranges, place + 1) for x in ranges[place])
        return [value for part in parts for value in part]
    terms = {int(exponents[place]): c for exponents, c in polynomial.terms()}
    line = fmpq_poly([terms.get(n, 0) for n in range(max(terms, default=0) + 1)])
    return list(map(line, ranges[place]))


def _moment_rows(family: Family, ranges: Sequence[list[int]], last: int) -> list[tuple[fmpq, ...]]:
    columns = (_on_grid(family.exact_moment((n,)), ranges) for n in range(last + 1))
    return list(zip(*columns, strict=True))


def _lies_on(family: Family, points: Sequence[fmpq], rows: set[tuple[fmpq, ...]]) -> bool:
    """Whether no point gets a negative mass, and the next moment, if it is given, is theirs."""
    powers = fmpq_mat([[x**n for n in range(len(points))] for x in points])
    if any(mass < 0 for mass in (fmpq_mat(list(map(list, rows))) * powers.inv()).entries()):
        return False
    vanishing = prod((fmpq_poly([-x, 1]) for x in points), start=fmpq_poly([1])).coeffs()
    try:
        terms = [c * family.exact_moment((n,)) for n, c in enumerate(vanishing)]
    except FamilyError:
        return True
    return not sum(terms, family.ring.constant(0))


def _closed_law(family: Family, cgf: sympy.Expr, point: Sequence[int]) -> sympy.Expr:
    """A hypergeometric series is symmetric in its upper parameters, and is 1 if one is 0."""
    own = cgf.xreplace(dict(zip(family.parameters, map(sympy.Integer, point), strict=True)))
    return own.replace(
        sympy.hyper,
        lambda above, below, z: (
            sympy.S.One
            if 0 in above
            else sympy.hyper(sorted(above, key=sympy.default_sort_key), below, z)
        ),
    )


@lru_cache(maxsize=8)
def laws(family: Family) -> tuple[list[list[int]], dict[int, Hashable], bool] | None:
    """The grid; for each member on it, a key that only equal laws share; whether that is cited."""
    ranges = list(whole_ranges(family).values())
    listed = 0 < len(ranges) == family.size and prod(map(len, ranges)) <= _MOST_MEMBERS
    if family.dim > 1 or not listed:
        return None
    sides = conditions_of(family)
    members = {
        i: point
        for i, point in enumerate(product(*ranges))
        if all(side(*point) > 0 if strict else side(*point) >= 0 for side, strict in sides)
    }
    if (cgf := family.cgf(T)) is not None:
        keys = {i: _closed_law(family, cgf, point) for i, point in members.items()}
        defined = not any(key.has(sympy.nan, sympy.zoo) for key in keys.values())
        return (ranges, dict(keys), False) if defined else None
    if not (points := sorted(declared_points(family, 0, _MOST_POINTS) or ())):
        return None
    rows = _moment_rows(family, ranges, len(points) - 1)
    if not _lies_on(family, points, {rows[i] for i in members}):
        return None
    return ranges, {i: rows[i] for i in members}, True


def claim(family: Family, order: int) -> Evidence | None:
    """The bound, if members that agree up to this order are always one distribution."""
    if (found := laws(family)) is None:
        return None
    ranges, keys, cited = found
    rows, groups = _moment_rows(family, ranges, order), defaultdict(set)
    for i, key in keys.items():
        groups[rows[i]].add(key)
    if any(len(group) > 1 for group in groups.values()):
        return None
    same = (
        "have the same masses on the declared support (assuming that support, which the moments "
        "fit but cannot prove)"
        if cited
        else "have the same generating function"
    )
    text = f"of all {len(keys)} members, those that agree up to order {order} {same}"
    return Evidence(
        "upper", order, METHOD, {"members": len(keys)}, text, "cited" if cited else "exact"
    )


def check(family: Family, evidence: Evidence) -> bool:
    return claim(family, evidence.order) == evidence
