"""Bounds for moments that are rational in the parameters, or hold constants, logarithms or roots.

An identity is shown with the constants as indeterminates, and so holds at their true values.
Whatever must not vanish is enclosed in a ball.
"""

from collections.abc import Sequence
from math import comb

import sympy
from flint import arb, ctx, fmpq

from momentry.algebra.balls import enclosure
from momentry.algebra.constants import bracket, enclosed
from momentry.algebra.extended import Exact, common, exact, is_root, written_out
from momentry.algebra.indices import of_order, up_to
from momentry.algebra.polynomials import Polynomial, polynomial_ring, substitute
from momentry.identifiability.enclosed_moments import (
    BITS,
    Gap,
    gaps_below,
    has_roots,
    is_nonzero,
    least_rank,
    rank_is_within,
    shortest,
    value_at,
)
from momentry.identifiability.evidence import Evidence
from momentry.identifiability.structure import T, kinds_of, vanishes
from momentry.identifiability.validity import conditions_of, has_interior, is_valid
from momentry.model.family import Family
from momentry.model.moments.poles import root_relations
from momentry.real.satisfiability import System, satisfiable

RANK, WITNESS, SOLUTION = "enclosed rank", "rational witness", "enclosed solution"
INJECTIVITY, MIXING = "cleared injectivity", "mixing measure"
#: A decision knows each constant to within a few parts in this. Long fractions slow it down.
_DENOMINATOR = 10**6
#: Roots are looked for so far past the order of a bound.
_FURTHER_ORDERS = 4


def rank(family: Family, evidence: Evidence) -> bool:
    """Near a generic point of an open domain, this order varies where the lower ones are fixed."""
    point, order = list(map(fmpq, evidence.certificate["point"])), evidence.order
    return (
        evidence.bound == "lower"
        and set(evidence.certificate) == {"point"}
        and len(point) == family.size
        and order > 0
        and has_interior(family)
        and (not has_roots(family, order) or is_inside(family, point))
        and rank_is_within(family, order - 1, least_rank(family, order, point) - 1)
    )


def is_inside(family: Family, point: Sequence[fmpq]) -> bool:
    """Whether a point is valid and at no end of the domain, where a moment may have a pole."""
    return is_valid(family, point) and all(side(*point) > 0 for side, _ in conditions_of(family))


def witness(family: Family, evidence: Evidence) -> bool:
    """Two rational members whose moments are the same expressions below the order."""
    certificate, size = evidence.certificate, family.size
    values = [fmpq(x) for (x,) in certificate["values"]]
    a, b = values[:size], values[size:]

    def gaps(indices: Sequence[tuple[int, ...]]) -> list[Exact]:
        return [value_at(family, i, a) - value_at(family, i, b) for i in indices]

    return (
        evidence.bound == "lower"
        and (certificate["polynomial"], certificate["root"]) == (["0", "1"], 0)
        and len(b) == size
        and is_inside(family, a)
        and is_inside(family, b)
        and all(gap.is_zero() for gap in gaps(up_to(family.dim, evidence.order - 1)))
        and any(is_nonzero(gap, a) for gap in gaps(of_order(family.dim, evidence.order)))
    )


def solution(family: Family, evidence: Evidence) -> bool:
    """A small box inside the domain holds two members that first differ at the order."""
    certificate, order, size = evidence.certificate, evidence.order, family.size
    centre, unknowns = list(map(fmpq, certificate["centre"])), certificate["unknowns"]
    whole = [j for j, domain in enumerate(family.entry_domains * 2) if domain.whole]
    if (
        evidence.bound != "lower"
        or set(certificate) != {"centre", "unknowns", "radius"}
        or len(centre) != 2 * size
        or not set(unknowns) <= set(range(2 * size)) - set(whole)
        or any(centre[j].denominator != 1 for j in whole)
    ):
        return False
    with ctx.workprec(BITS):
        system, radius = gaps_below(family, order), fmpq(certificate["radius"])
        box = enclosure(system, unknowns, centre, radius) if system else list(map(arb, centre))
        return (
            box is not None
            and all(
                enclosed(side, member) > 0
                for side, _ in conditions_of(family)
                for member in (box[:size], box[size:])
            )
            and any(abs(Gap(family, i).value(box)) > 0 for i in of_order(family.dim, order))
        )


def is_injective(family: Family, order: int) -> bool:
    """True only if no two valid points share their moments up to the order.

    Each constant may be any number near its value, and each logarithm any number at all that
    differs where its parameter does. That, like taking whole numbers as real, only adds pairs.
    """
    size, logs = family.size, [sympy.log(x) for x in family.parameters]
    extras, moments = common([shortest(family, index) for index in up_to(family.dim, order)])
    width = size + len(extras)
    ring = polynomial_ring(f"x{j}" for j in range(2 * width))
    first, second = list(ring.gens()[:width]), list(ring.gens()[width:])
    conditions = [
        (substitute(side, member[:size], ring), strict)
        for side, strict in conditions_of(family)
        for member in (first, second)
    ]
    gaps = [[x - y] for x, y in zip(first[:size], second, strict=False)]
    equations: list[Polynomial] = []
    for member in (first, second):
        roots = root_relations(extras, family.ring, member)
        equations += roots.equations
        conditions += roots.conditions
    for j, extra in enumerate(extras, start=size):
        if extra in logs:
            gaps[logs.index(extra)].append(first[j] - second[j])
        elif not extra.is_number:
            if not is_root(extra):
                return False
        else:
            second[j] = first[j]
            with ctx.workprec(BITS):
                if ends := bracket(extra, _DENOMINATOR):
                    conditions += [(first[j] - ends[0], True), (ends[1] - first[j], True)]

    def both(polynomial: Polynomial) -> list[Polynomial]:
        return [substitute(polynomial, member, ring) for member in (first, second)]

    finite: dict[str, Polynomial] = {}
    for moment in moments:
        (p, primed_p), (q, primed_q) = both(moment.numerator), both(moment.denominator)
        equations += filter(None, [p * primed_q - primed_p * q])
        finite |= {str(x): x for f, _ in moment.denominator.factor()[1] for x in both(f)}
    for gap in gaps:
        if satisfiable(System(equations, conditions, [*finite.values(), *gap])) is not False:
            return False
        equations = [*equations, *gap]
    return True


def injective(family: Family, evidence: Evidence) -> bool:
    return evidence.bound == "upper" and evidence.order > 0 and is_injective(family, evidence.order)


def _is_shifted(kind: Family, cgf: sympy.Expr) -> bool:
    """Whether K = b·t + K₀(t), for a function b of the parameters and one fixed K₀."""
    return all(vanishes(cgf.diff(T, 2, x)) for x in kind.parameters)


def _scale_and_centre(kind: Family, cgf: sympy.Expr) -> tuple[Exact, Exact] | None:
    """(b, c) where K = c·t + K₀(b·t), for a function b of the parameters and fixed c and K₀.

    The mean is then c + b and the variance a multiple of b², which suggests b. The identity says
    that every parameter changes K as it would through b.
    """
    mean, variance = (written_out(kind.general_cumulant((n,))) for n in (1, 2))
    x = next((x for x in kind.parameters if not vanishes(variance.diff(x))), None)
    if x is None:
        return None
    scale = exact(2 * variance * mean.diff(x) / variance.diff(x), kind.ring)
    centre, b = kind.general_cumulant((1,)) - scale, written_out(scale)
    if scale.is_zero() or not centre.is_constant():
        return None
    euler = T * (cgf.diff(T) - written_out(centre))
    holds = all(vanishes(b * cgf.diff(y) - b.diff(y) * euler) for y in kind.parameters)
    return (scale, centre) if holds else None


def _is_scaled(kind: Family, cgf: sympy.Expr, order: int) -> bool:
    """Whether each moment about a fixed centre is cₙ·bⁿ, with no cₙ up to the order equal to 0."""
    if (found := _scale_and_centre(kind, cgf)) is None:
        return False
    point, centre = [fmpq(1, 97 + 4 * j) for j in range(kind.size)], found[1]
    zero: Exact = kind.ring.constant(0)
    central = (
        sum(
            (comb(n, j) * (-centre) ** (n - j) * kind.general_moment((j,)) for j in range(n + 1)),
            zero,
        )
        for n in range(1, order + 1)
    )
    return all(is_nonzero(moment, point) for moment in central)


def mixing_measure(family: Family) -> Evidence | None:
    """k components differ only in a location or a scale b, so their moments give Σ weight·bⁿ.

    Two measures on k values of b are equal if those sums are, for n up to 2k − 1 (Vandermonde).
    """
    kind, *others = kinds_of(family)
    if others or family.dim > 1 or not kind.size or (cgf := kind.cgf(T)) is None:
        return None
    k = len(family.components)
    order = 2 * k - 1
    # The identities below hold only piece by piece where a root may change its branch.
    if has_roots(kind, order + _FURTHER_ORDERS):
        return None
    if _is_shifted(kind, cgf):
        role = "location"
    elif _is_scaled(kind, cgf, order):
        role = "scale"
    else:
        return None
    text = (
        f"the components differ only in {role}, so the moments give those of the {role}s, and "
        f"{order} of them determine a measure on {k} points"
        if k > 1
        else f"the members differ only in {role}, which the mean gives"
    )
    return Evidence("upper", order, MIXING, {"role": role}, text)
