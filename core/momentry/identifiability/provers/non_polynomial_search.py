"""Searches for bounds where the moments are rational, or hold constants or logarithms."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice, product
from math import comb, isfinite

import numpy as np
from flint import arb, ctx, fmpq

from momentry import limits
from momentry.algebra.balls import newton
from momentry.algebra.indices import of_order
from momentry.algebra.numbers import rational
from momentry.identifiability.checkers import non_polynomial as checks
from momentry.identifiability.enclosed_moments import (
    BITS,
    Gap,
    ball_at,
    gaps_below,
    has_roots,
    least_rank,
)
from momentry.identifiability.evidence import Evidence, Known
from momentry.identifiability.provers.linear_witness import TEXT, rational_pair
from momentry.identifiability.provers.rank import generic_point
from momentry.identifiability.provers.second_solution import RADIUS, roundings, search
from momentry.model.coordinates import Coordinates
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array

#: The rank is followed so many orders past its last growth, in one dimension and in several.
_PATIENCE, _MULTIVARIATE_PATIENCE = 4, 2
#: Injectivity is decided, and a grid is searched, for so many parameters.
_MOST_PARAMETERS = 4
#: Injectivity is tried so far past the order at which the rank is full.
_FURTHER_ORDERS = 2
#: A grid takes these steps from an end of each domain, and is compared up to this order.
_STEPS = (fmpq(1), fmpq(2), fmpq(3), fmpq(4), fmpq(6), fmpq(1, 2))
_GRID_ORDER = 6
#: Members of a grid seem to share a moment if it agrees to so many digits.
_DIGITS = 30

_Group = list[tuple[fmpq, ...]]


@lru_cache(maxsize=64)
def _rank_point(family: Family) -> list[fmpq]:
    """A generic point; a member, if the moments hold roots."""
    if not has_roots(family, _grid_order(family)):
        return generic_point(family)
    coordinates = Coordinates(family)
    rows = coordinates.parameters(coordinates.random(np.random.default_rng(0), 1))
    points = ([fmpq(round(x * 1009), 1009) for x in row.tolist()] for row in rows)
    return next((p for p in points if checks.is_inside(family, p)), generic_point(family))


def last_growth(family: Family) -> tuple[int, int]:
    """The last order at which the rank at one point is seen to grow, and the rank there."""
    point, order, last = _rank_point(family), 0, (0, 0)
    patience = _PATIENCE if family.dim == 1 else _MULTIVARIATE_PATIENCE
    while last[1] < family.size and order < last[0] + patience:
        order += 1
        if order > limits.ORDER or comb(family.dim + order, order) > limits.MOMENTS:
            break
        if has_roots(family, order) and not checks.is_inside(family, point):
            break
        if (rank := least_rank(family, order, point)) > last[1]:
            last = order, rank
    return last


def rank(family: Family, known: Known) -> Iterator[Evidence]:
    if order := last_growth(family)[0]:
        text = (
            f"the rank of the Jacobian grows at order {order}, so the lower moments stay fixed "
            "along a curve of different distributions"
        )
        point = list(map(str, _rank_point(family)))
        yield Evidence("lower", order, checks.RANK, {"point": point}, text)


def _simple_values(domain: Interval) -> list[fmpq]:
    if isfinite(domain.high - domain.low) and not domain.whole:
        low, high = rational(domain.low), rational(domain.high)
        return [low + (high - low) * step / (1 + step) for step in _STEPS]
    if isfinite(domain.low):
        return [rational(domain.low) + step for step in _STEPS]
    if isfinite(domain.high):
        return [rational(domain.high) - step for step in _STEPS]
    return [fmpq(0), fmpq(-1), *_STEPS[:-2]]


def _grid_order(family: Family) -> int:
    return max(1, _GRID_ORDER // family.dim)


def _split(family: Family, group: _Group, order: int) -> list[_Group]:
    """Members by the moments of this order that they seem to have. A pole is no member."""
    parts = defaultdict(list)
    for point in group:
        balls = [ball_at(family, index, point) for index in of_order(family.dim, order)]
        if all(x.is_finite() for x in balls):
            key = tuple("0" if x.contains(0) else x.str(_DIGITS, radius=False) for x in balls)
            parts[key].append(point)
    return list(parts.values())


@lru_cache(maxsize=64)
def _groups(family: Family, order: int) -> list[_Group]:
    """The sets of two or more simple members that seem to agree up to the order."""
    domains = [domain for domain in family.entry_domains if isinstance(domain, Interval)]
    if not len(domains) == family.size <= _MOST_PARAMETERS:
        return []
    if order:
        found = [p for group in _groups(family, order - 1) for p in _split(family, group, order)]
    else:
        grid = product(*map(_simple_values, domains))
        found = [[point for point in grid if checks.is_inside(family, point)]]
    return [group for group in found if len(group) > 1]


def witness(family: Family, known: Known) -> Iterator[Evidence]:
    """At each order, two simple members that agree below it and differ there."""
    last = min(known.upper or _GRID_ORDER, _grid_order(family))
    for order in range(max(known.lower, 1), last + 1):
        splits = (_split(family, group, order) for group in _groups(family, order - 1))
        pairs = (rational_pair([*s[0][0], *s[1][0]]) for s in splits if len(s) > 1)
        text = TEXT.format(order=order)
        found = (Evidence("lower", order, checks.WITNESS, pair, text) for pair in pairs)
        yield from islice((e for e in found if checks.witness(family, e)), 1)


def _unknowns(system: list[Gap], point: Array, fixed: Array) -> list[int] | None:
    """One entry for each equation: those that move the moments most independently."""
    # Imported here, as every command would start more slowly for it.
    from scipy.linalg import qr

    if not system:
        return []
    with ctx.workprec(BITS):
        slopes = np.array([gap.gradient(list(map(arb, point.tolist()))) for gap in system], float)
    slopes *= (np.abs(point) + 0.1) * ~fixed
    if len(system) > (~fixed).sum() or not (np.isfinite(slopes).all() and slopes.any(axis=1).all()):
        return None
    pivots = qr(slopes / np.abs(slopes).max(axis=1, keepdims=True), mode="r", pivoting=True)[-1]
    return sorted(pivots[: len(system)].tolist())


def _boxed(family: Family, order: int, point: Array, fixed: Array) -> Iterator[Evidence]:
    """A certified box about a pair in floats, if there is one."""
    system, text = gaps_below(family, order), TEXT.format(order=order)
    if (unknowns := _unknowns(system, point, fixed)) is None:
        return
    for start in roundings(point, unknowns):
        if centre := newton(system, unknowns, start, BITS // 2) if system else start:
            box = {"centre": list(map(str, centre)), "unknowns": unknowns, "radius": RADIUS}
            evidence = Evidence("lower", order, checks.SOLUTION, box, text)
            if checks.solution(family, evidence):
                yield evidence
                return


def solution(family: Family, known: Known) -> Iterator[Evidence]:
    """The search for a second solution, which stops at a box: with constants no root is exact."""
    return search(family, replace(known, has_witness=True), _boxed)


def inverting_order(family: Family, first: int, last: int | None) -> int | None:
    """The least order from ``first`` to ``last`` that is shown to determine every parameter."""
    if family.swaps or family.size > _MOST_PARAMETERS:
        return None
    full, rank = last_growth(family)
    first = max(first, full)
    # Twins on the grid spare a decision that could only say no, and slowly.
    if rank < family.size or _groups(family, min(first + _FURTHER_ORDERS, _grid_order(family))):
        return None
    orders = range(first, 1 + min(first + _FURTHER_ORDERS, limits.ORDER if last is None else last))
    return next((order for order in orders if checks.is_injective(family, order)), None)


def injectivity(family: Family, known: Known) -> Iterator[Evidence]:
    if order := inverting_order(family, known.lower, known.upper and known.upper - 1):
        text = (
            "with denominators cleared and constants enclosed, a decision procedure for the reals "
            f"shows that valid members that agree up to order {order} have the same parameters"
        )
        yield Evidence("upper", order, checks.INJECTIVITY, {}, text)
