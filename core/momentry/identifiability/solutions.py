"""How many complex solutions the moment equations have, and the degree of the moment variety.

Monodromy finds them, and may miss some. Each that counts is proved to be a simple solution, and
distinct from the others, so a count is never too large.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, ctx

from momentry.algebra.indices import Index, up_to
from momentry.identifiability.claims import LINEAR, is_linear
from momentry.identifiability.forms import simplest_form
from momentry.identifiability.moment_system import BITS, MomentSystem
from momentry.identifiability.structure import is_large
from momentry.model.family import Family
from momentry.model.moments.fibre import orbits, relabellings
from momentry.model.moments.ranks import informative_moments
from momentry.numeric.monodromy import Found, is_new, keys_of, monodromy, random_points
from momentry.numeric.ndarrays import Array

MONODROMY = "numerical monodromy"
#: A count of moments gives up past so many solutions.
_MOST_IN_A_COUNT = 300
#: Two solutions share a moment if they differ there by less than these shares of its terms: in
#: floats, and then in balls. The terms of a far solution are so large that floats hide its gap.
_ROUGH_AGREEMENT, _AGREEMENT = 1e-7, 1e-35
#: A box must be narrower than the first share of its coordinates, and is distinct past the second.
_NARROW, _APART = 1e-12, 1e-8
_NEWTON_STEPS = 6

#: On a box: the values of a square system, its Jacobian, and what tells solutions apart.
_Enclosure = Callable[[Sequence[acb]], tuple[Array, Array, Array]]


class Tally(NamedTuple):
    """A number with how it was found, or None with the reason."""

    number: int | None
    method: str


def _newton(
    system: _Enclosure, target: Array, start: Array
) -> Iterator[tuple[list[acb], acb_mat, list[acb]]]:
    """Each point of Newton's method, with the Jacobian's approximate inverse and the step."""
    x, identity = [acb(z) for z in start.tolist()], acb_mat(np.eye(len(start), dtype=int).tolist())
    for _ in range(_NEWTON_STEPS):
        values, jacobian, _ = system(x)
        try:
            inverse = acb_mat(jacobian.tolist()).mid().solve(identity, algorithm="approx").mid()
        except ZeroDivisionError:
            return
        residual = acb_mat([[v - b] for v, b in zip(values, target.tolist(), strict=True)])
        steps = (inverse * residual).entries()
        yield x, inverse, steps
        x = [(z - step).mid() for z, step in zip(x, steps, strict=True)]


def _certified(system: _Enclosure, target: Array, start: Array) -> Array | None:
    """What tells it apart, if Krawczyk's test proves a simple solution near the start."""
    size = len(start)
    identity = acb_mat(np.eye(size, dtype=int).tolist())
    for x, inverse, steps in _newton(system, target, start):
        radius = (4 * max(abs(step).upper() for step in steps) + arb(2) ** -100).upper()
        if radius < _NARROW:
            error = acb(arb(0, radius), arb(0, radius))
            _, slopes, marks = system([z + error for z in x])
            spread = (identity - inverse * acb_mat(slopes.tolist())) * acb_mat([[error]] * size)
            inside = (abs(a - b) < radius for a, b in zip(spread.entries(), steps, strict=True))
            if all(inside) and all(mark.rad() < _NARROW * (1 + abs(mark)) for mark in marks):
                return np.array(list(map(complex, marks)))
    return None


def _distinct(
    system: _Enclosure, found: Found, images: Callable[[Array], Array]
) -> tuple[Array, str]:
    """The solutions that are certified, and differ in all their ``images``; and the method."""
    with ctx.workprec(BITS):
        marks = [_certified(system, found.target, start) for start in found.solutions]
    sure = [i for i, mark in enumerate(marks) if mark is not None]
    doubt = f"; {len(marks) - len(sure)} more were not certified" * (len(sure) < len(marks))
    if not sure:
        return found.solutions[:0], MONODROMY + doubt
    # A key changes no faster than a few times its coordinates, so where keys differ, they do.
    keys = keys_of(images(np.array([marks[i] for i in sure])))
    return found.solutions[sure][is_new(keys, _APART)], MONODROMY + doubt


def _unfinished(found: Found) -> Tally:
    return Tally(None, f"{MONODROMY} found {len(found.solutions)} and did not finish")


def _rounds(system: MomentSystem) -> Iterator[Found]:
    family = system.family
    return monodromy(system, system.size, lambda x: keys_of(orbits(family, system.parameters(x))))


def _company(
    square: MomentSystem, target: Array, indices: Sequence[Index], solutions: Array
) -> Array:
    """For each certified solution and each of these moments, whether it is the first solution's."""
    moments = MomentSystem(square.family, indices)
    values, slopes = moments(solutions)
    sizes = np.abs(values) + (np.abs(slopes) * np.abs(solutions[:, None])).sum(axis=2)
    sizes, gaps = sizes + sizes[0], np.abs(values - values[0])
    solved = np.array([index in square.indices for index in indices])

    @cache
    def precise_values(i: int) -> Array:
        *_, (x, _, _) = _newton(square.enclosed, target, solutions[i])
        return moments.enclosed(x)[0]

    near = (~solved & (gaps <= _ROUGH_AGREEMENT * sizes)).any(axis=1)
    with ctx.workprec(BITS):
        for i in np.flatnonzero(near)[1:]:
            gaps[i] = [abs(complex(gap)) for gap in precise_values(i) - precise_values(0)]
    return np.asarray(solved | (gaps <= _AGREEMENT * sizes))


def _why_not(family: Family) -> str | None:
    if is_large(family):
        return f"{family.size} unknowns are too many for monodromy"
    return "the relabellings are too many to list" if relabellings(family) is None else None


def solutions_by_order(family: Family, order: int) -> tuple[list[int] | None, str]:
    """The solutions over a generic point at each order from 0, and how they were counted.

    The Jacobian must reach full rank, and entries below the order at which it does mean nothing.
    Solutions are complex, and are counted up to relabelling. None comes with its reason.
    """
    if not family.polynomial:
        return None, "the moments are not polynomials with rational coefficients"
    if is_linear(family):
        return [1] * (order + 1), LINEAR
    if reason := _why_not(family):
        return None, reason
    family = simplest_form(family) or family
    if len(independent := informative_moments(family)) < max(family.size, 1):
        return None, "the solutions are not finite"
    system = MomentSystem(family, independent)
    for found in _rounds(system):
        if len(found.solutions) > _MOST_IN_A_COUNT:
            break
    if not found.complete:
        return None, _unfinished(found).method
    solutions, method = _distinct(system.enclosed, found, partial(orbits, family))
    if not len(solutions):
        return None, method
    indices = up_to(family.dim, order)
    shared = _company(system, found.target, indices, solutions)
    orders = np.array(list(map(sum, indices)))
    return [int(shared[:, orders <= n].all(axis=1).sum()) for n in range(order + 1)], method


def solutions_of(family: Family, indices: Sequence[Index]) -> Iterator[Tally]:
    """The solutions of these moments, which must fix the parameters locally, as they are found."""
    if reason := _why_not(family):
        yield Tally(None, reason)
        return
    system = MomentSystem(family, MomentSystem(family, indices).independent())
    for found in _rounds(system):
        yield _unfinished(found)
    if found.complete:
        solutions, method = _distinct(system.enclosed, found, partial(orbits, family))
        if not len(solutions):
            yield Tally(None, method)
        else:
            shared = _company(system, found.target, indices, solutions)
            yield Tally(int(shared.all(axis=1).sum()), method)


def degree_of_variety(family: Family, indices: Sequence[Index], dimension: int) -> Iterator[Tally]:
    """The points at which so many random hyperplanes meet the variety, as they are found.

    Further hyperplanes in the parameters leave finitely many members over each point.
    """
    if is_large(family):
        yield Tally(None, str(_why_not(family)))
        return
    moments, rng = MomentSystem(family, indices), np.random.default_rng(1)
    units = np.median(np.abs(moments(random_points(rng, 20, moments.size))[0]), axis=0)
    units = np.where(units > 0, units, 1)
    cuts = random_points(rng, dimension, len(indices)) / units
    slices = random_points(rng, moments.size - dimension, moments.size)

    def system(x: Array) -> tuple[Array, Array]:
        (values, jacobians), flat = moments(x), np.broadcast_to(slices, (len(x), *slices.shape))
        return np.hstack([values @ cuts.T, x @ slices.T]), np.hstack([cuts @ jacobians, flat])

    exact_cuts, exact_slices = (np.asarray(np.frompyfunc(acb, 1, 1)(a)) for a in (cuts, slices))

    def enclosed(x: Sequence[acb]) -> tuple[Array, Array, Array]:
        values, jacobian, _ = moments.enclosed(x)
        rows = np.concatenate([exact_cuts @ values, exact_slices @ np.array(x, dtype=object)])
        return rows, np.vstack([exact_cuts @ jacobian, exact_slices]), values

    for found in monodromy(system, moments.size, lambda x: keys_of(moments(x)[0][None] / units)):
        yield _unfinished(found)
    if found.complete:
        points, method = _distinct(enclosed, found, lambda values: values[None] / units)
        yield Tally(len(points) or None, method)
