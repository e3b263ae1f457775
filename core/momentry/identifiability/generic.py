"""Whether generic parameters are determined up to relabelling, and if not, what is.

"Generic" means outside a set of measure 0, and the other member may be any valid one.
"""

import contextlib
from functools import partial
from itertools import combinations

import sympy
from flint import fmpq, fmpq_poly

from momentry.algebra.indices import up_to
from momentry.algebra.linear import coefficient_rows, independent_rows, null_space, solve
from momentry.algebra.polynomials import (
    Polynomial,
    from_sympy,
    polynomial_ring,
    substitute,
    to_sympy,
)
from momentry.deadline import Deadline, call
from momentry.errors import OutOfTime
from momentry.identifiability import structure
from momentry.identifiability.checkers.closed_form import scale_terms
from momentry.identifiability.pairs import pair_of
from momentry.identifiability.provers.rank import generic_point
from momentry.identifiability.structure import VARIABLES, kinds_of
from momentry.identifiability.validity import has_interior
from momentry.model.family import Family
from momentry.model.moments.fibre import relabellings
from momentry.model.moments.jacobian import (
    gradient_at,
    independent_moments,
    last_independent_order,
    simplest,
)
from momentry.real.satisfiability import System, satisfiable

_MOST_DECIDED = 4
#: After this long, a moment is shown in place of a linear form.
_SECONDS_FOR_A_FORM = 3


def determined(family: Family, order: int | None) -> list[sympy.Expr]:
    """As many simple functions of the parameters as the moments up to ``order`` fix.

    A linear form may be fixed only near a member, as a is by a². Moments then take its place.
    """
    moments = [simplest(family, index) for index in independent_moments(family)]
    flat = [
        direction
        for seed in range(family.size + 1)
        for direction in null_space(
            [gradient_at(m, generic_point(family, seed)) for m in moments], family.size
        )
    ]
    forms = [
        sum((c * x for c, x in zip(row, family.ring.gens(), strict=True)), family.ring.constant(0))
        for row in null_space(flat, family.size)
    ]
    kept = []
    for form in forms:
        with contextlib.suppress(OutOfTime):
            if call(partial(is_determined, family, form, order), Deadline(_SECONDS_FOR_A_FORM)):
                kept.append(form)
    candidates, point = kept + moments, generic_point(family)
    return [
        to_sympy(candidates[i])
        for i in independent_rows([gradient_at(p, point) for p in candidates])
    ]


def _generic_pairs(family: Family) -> list[tuple[Polynomial, bool]]:
    """Conditions on a first member, which may leave out a set of measure 0, and on any second."""
    conditions = pair_of(family).conditions
    whole = [j for j, domain in enumerate(family.entry_domains) if domain.whole]
    if family.constraints and not has_interior(family):
        return conditions
    return [
        (side, strict or (i % 2 == 0 and not any(side.degrees()[j] > 0 for j in whole)))
        for i, (side, strict) in enumerate(conditions)
    ]


def is_determined(family: Family, function: Polynomial, order: int | None) -> bool:
    """Whether every member with a generic member's moments gives the function the same value."""
    moments = [simplest(family, index) for index in independent_moments(family)]
    if solve(coefficient_rows([*moments, family.ring.constant(1), function]), len(moments) + 1):
        return True
    pair = pair_of(family)
    system = System(pair.up_to(order or 0), _generic_pairs(family), [pair.difference(function)])
    return satisfiable(system) is False


def by_decision(family: Family, order: int) -> bool:
    """No generic member shares its first moments with a member that is not a relabelling."""
    pair, group = pair_of(family), relabellings(family)
    indices = independent_moments(family)
    for source in (partial(simplest, family), family.exact_moment):
        if len(indices) == family.size and all(source(i).total_degree() == 1 for i in indices):
            return last_independent_order(family) <= order
    if (
        family.size > _MOST_DECIDED
        or group is None
        or any(d.shape for d in family.domains.values())
    ):
        return False
    apart = []
    for renaming in group:
        moved = (from_sympy(family.weight(renaming[name]), pair.ring) for name in family.domains)
        apart.append(
            sum(
                ((x - y) ** 2 for x, y in zip(moved, pair.ring.gens()[family.size :], strict=True)),
                pair.ring.constant(0),
            )
        )
    return satisfiable(System(pair.up_to(order), _generic_pairs(family), apart)) is False


def is_plain(family: Family) -> bool:
    """Whether the weights are free, each parameter is shared by all or none, and one by none."""
    if not structure.has_free_weights(family) or len(kinds_of(family)) > 1:
        return False
    places = [family.positions(component.part) for component in family.components]
    counts = [len(set(column)) for column in zip(*places, strict=True)]
    separate = sum(counts) == len({j for own in places for j in own})
    return separate and len(places) in counts and set(counts) <= {1, len(places)}


def _disjoint(a: Family, b: Family) -> bool:
    """No member of one family is a member of the other."""
    ring = polynomial_ring(f"x{i}" for i in range(a.size + b.size))
    sides = [(a, ring.gens()[: a.size]), (b, ring.gens()[a.size :])]
    indices = up_to(a.dim, 6 if a.dim == 1 else 3)
    first, second = (
        [substitute(kind.exact_cumulant(i), images, ring) for i in indices]
        for kind, images in sides
    )
    conditions = [
        (substitute(side, [*images, *images], ring), strict)
        for kind, images in sides
        for side, strict in pair_of(kind).conditions[::2]
    ]
    return (
        satisfiable(System([x - y for x, y in zip(first, second, strict=True)], conditions))
        is False
    )


def _is_rational_ratio(numerator: fmpq_poly, denominator: fmpq_poly) -> bool:
    """Whether this is f′/f for a rational f: simple poles with whole residues, and no more."""
    common = numerator.gcd(denominator)
    numerator, denominator = numerator // common, denominator // common
    if numerator.degree() >= denominator.degree():
        return False
    for factor, power in denominator.factor()[1]:
        residue = numerator * denominator.derivative().xgcd(factor)[1] % factor
        if power > 1 or residue.degree() > 0 or residue[0].denominator != 1:
            return False
    return True


def _dissimilar(family: Family, variable: str) -> bool:
    """Generating functions with rational K′ are independent unless their ratio is rational."""
    point, slopes = generic_point(family), []
    for component in family.components:
        if (slope := structure.rational_slope(component.part.family, variable)) is None:
            return False
        own = [point[j] for j in family.positions(component.part)]
        slopes.append([fmpq_poly([c(*own) for c in side]) for side in (slope.p, slope.q)])
    return not any(
        _is_rational_ratio(p * s - r * q, q * s) for (p, q), (r, s) in combinations(slopes, 2)
    )


def _own_exponents(family: Family) -> bool:
    """Each component is a sum of exponentials whose exponents are its own parameters.

    Another member must then use the same exponents. If one of its components took them from two of
    ours, their two free weights would obey a relation, which generic ones do not.
    """
    kind, *others = kinds_of(family)
    form, entries = (
        structure.exponents(kind),
        [e for c in family.components for e in c.part.entries],
    )
    return (
        not others
        and structure.has_free_weights(family)
        and form is not None
        and sorted(str(rate) for rate, _ in form[1]) == sorted(kind.ring.names())
        and len(set(entries)) == len(entries)
    )


def _kruskal(family: Family, order: int) -> bool:
    """Kruskal (1977): a sum of k products is unique if the ranks of three groups add to 2k + 2."""
    kind, *others = kinds_of(family)
    k, point = len(family.components), generic_point(family)
    if (
        others
        or len(kind.factors) < 3
        or k > 8
        or len({n for f in kind.factors for n in f.entries}) < kind.size
    ):
        return False
    total = 0
    for group in (kind.factors[start::3] for start in range(3)):
        rows = []
        for component in family.components:
            row = [fmpq(1)]
            for factor in group[:k]:
                own = [point[j] for j in family.positions(factor.within(component.part))]
                moments = [
                    factor.family.exact_moment(i)(*own)
                    for i in up_to(factor.family.dim, min(order, k))
                ]
                row = [x * y for x in row[:64] for y in (fmpq(1), *moments)]
            rows.append(row)
        total += max(
            r
            for r in range(1, k + 1)
            if all(len(independent_rows(some)) == r for some in combinations(rows, r))
        )
    return total >= 2 * k + 2


def components_are_determined(family: Family, order: int) -> str | None:
    """Why a generic mixture fixes its components as distributions, where a reason is known."""
    flat = all(len(c.weights) <= 1 for c in family.components) and len(
        {c.weights for c in family.components if c.weights}
    ) == sum(bool(c.weights) for c in family.components)
    if not flat or len(family.components) < 2 or sum(bool(s.free) for s in family.simplexes) > 1:
        return None
    # Each argument needs every component to show in the mixture.
    if not all(component.share for component in family.components):
        return None
    if family.dim > 1:
        return (
            "Kruskal's condition holds for three groups of coordinates (cited)"
            if _kruskal(family, order)
            else None
        )
    if any(_dissimilar(family, variable) for variable in VARIABLES):
        return "the components' generating functions are independent over the rational functions"
    if scale_terms(family) and len({c.part.entries for c in family.components}) == len(
        family.components
    ):
        return "the moments determine the mixing measure, as in Prony's method"
    return (
        "the generating function shows each component's exponents"
        if _own_exponents(family)
        else None
    )


def kinds_are_distinct(family: Family) -> bool:
    """A generic member lies only in families as large, so only kinds of equal size can swap."""
    return all(a.size != b.size or _disjoint(a, b) for a, b in combinations(kinds_of(family), 2))
