"""All complex solutions of a square system F(x) = b, for one random b.

Moving b around a loop permutes the solutions, and the space of x is connected, so loops from one
solution reach every other. But loops of one size pass no branch point that lies far outside them,
so paths also come in from points of very different sizes. This is floating-point evidence: the
search stops when neither brings anything new, which makes a miss unlikely but not impossible.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from momentry.numeric.continuation import track
from momentry.numeric.ndarrays import Array

#: From points to the values of F and its Jacobians.
System = Callable[[Array], tuple[Array, Array]]
#: From points to a few numbers of size 1, which are equal for points that count as one.
Keys = Callable[[Array], Array]

#: Keys closer than this are equal.
_SAME = 1e-6
#: A round follows so many paths for each solution, within these limits, and at least two for each.
_PATHS_EACH, _FEWEST_PATHS, _MOST_PATHS = 5, 48, 600
#: A path has so many steps; among many solutions, where some are far out, it has the second.
_STEPS, _LONG_STEPS = 150, 600
#: An arc leaves the straight line at an angle between these.
_BENDS = 0.3, 2.2
#: A round that keeps less than this share of the solutions is undone.
_KEPT = 0.9
#: The search ends once so many paths, and so many for each solution, have brought nothing new.
_QUIET, _QUIET_EACH = 24, 5.5
_MOST_ROUNDS = 60
#: Scattered starts have coordinates between these powers of 10, and number at least so many.
_DECADES, _FEWEST_SCATTERED = (-4, 6), 96


class Found(NamedTuple):
    """The ``solutions`` so far over ``target``, and whether the search has ended with them."""

    target: Array
    solutions: Array
    complete: bool


def bent(tau: Array, turn: Array | complex) -> tuple[Array, Array]:
    """An arc from 0 to 1 in the complex plane, and its derivative."""
    denominator = 1 + (turn - 1) * tau
    return (turn * tau / denominator)[:, None], (turn / denominator**2)[:, None]


def keys_of(images: Array) -> Array:
    """For shape (images, points, coordinates), numbers that no order of the images changes."""
    weights = np.random.default_rng(0).normal(size=(images.shape[-1], 3))
    phases = ((images / (1 + np.abs(images))) @ (weights + 1j * weights[:, ::-1])).real
    return np.asarray(np.sin(phases).mean(axis=0))


def is_new(keys: Array, tolerance: float = _SAME) -> Array:
    """For each row, whether no earlier one is within the tolerance in every column.

    >>> is_new(np.array([[2.0, 1], [0, 0], [2, 1], [2, 0]]))
    array([ True,  True, False,  True])
    """
    order, new = np.argsort(keys[:, 0]), np.ones(len(keys), dtype=bool)
    for shift in range(1, len(keys)):
        a, b = order[:-shift], order[shift:]
        if not (near := keys[b, 0] - keys[a, 0] < tolerance).any():
            break
        a, b = a[near], b[near]
        new[np.maximum(a, b)[(np.abs(keys[a] - keys[b]) < tolerance).all(axis=1)]] = False
    return new


def random_points(rng: np.random.Generator, count: int, size: int) -> Array:
    shape = count, size
    return np.asarray(rng.uniform(0.5, 1.2, shape) * np.exp(2j * np.pi * rng.random(shape)))


def _moved(system: System, starts: Array, stops: list[Array], rng: np.random.Generator) -> Array:
    """The ends of those paths that pass all the stops, which hold a value of b for each route.

    Every start takes every route, and a route has one arc for each leg.
    """
    routes = max(map(len, stops))
    x, route = np.tile(starts, (routes, 1)), np.repeat(np.arange(routes), len(starts))
    for start, end in pairwise(np.broadcast_to(s, (routes, s.shape[1])) for s in stops):
        # Arcs that bend to opposite sides enclose the most branch points.
        sides = rng.permutation(np.resize([1, -1], routes))
        turns = np.exp(1j * sides * rng.uniform(*_BENDS, routes))
        leg = partial(_on_arcs, system, start[route], (end - start)[route], turns[route])
        x, arrived = track(leg, x, _STEPS if len(starts) <= _MOST_PATHS else _LONG_STEPS)
        x, route = x[arrived], route[arrived]
    return x


def _on_arcs(
    system: System, starts: Array, gaps: Array, turns: Array, x: Array, tau: Array, paths: Array
) -> tuple[Array, Array, Array]:
    values, jacobians = system(x)
    (place, speed), gap = bent(tau, turns[paths]), gaps[paths]
    return values - starts[paths] - place * gap, jacobians, -speed * gap


def _from_afar(system: System, found: Found, rng: np.random.Generator) -> Array:
    """Solutions over the same b, from random points of many sizes.

    Each value of b moves along a logarithmic spiral, which takes every decade in as many steps.
    """
    known, size = found.solutions.shape
    count = int(np.clip(_PATHS_EACH * known, _FEWEST_SCATTERED, _MOST_PATHS))
    powers = rng.uniform(*_DECADES, (count, 1)) * rng.random((count, size))
    starts = random_points(rng, count, size) * 10**powers
    with np.errstate(all="ignore"):
        logs = np.log(system(starts)[0] / found.target)

    def on_spirals(x: Array, tau: Array, paths: Array) -> tuple[Array, Array, Array]:
        values, jacobians = system(x)
        b = found.target * np.exp((1 - tau[:, None]) * logs[paths])
        return values / b - 1, jacobians / b[:, :, None], logs[paths]

    ends, arrived = track(on_spirals, starts, _STEPS)
    return np.asarray(ends[arrived])


def monodromy(system: System, size: int, keys: Keys) -> Iterator[Found]:
    """The most solutions so far, after each round.

    A round takes them all to a new b by several routes, and any two of those make a loop. A
    solution that is too ill-conditioned to follow at one b is so found at another.
    """
    rng = np.random.default_rng(0)

    def well_placed() -> tuple[Array, Array]:
        """The best conditioned of a few points makes the shortest paths."""
        points = random_points(rng, 20, size)
        values, jacobians = system(points)
        best = np.linalg.cond(jacobians / np.abs(jacobians).max(axis=2, keepdims=True)).argmin()
        return values[best : best + 1], points[best : best + 1]

    (here, solutions), quiet = well_placed(), 0
    most = Found(here[0], solutions, False)
    for _ in range(_MOST_ROUNDS):
        there, known = well_placed()[0], len(solutions)
        routes = max(2, int(np.clip(_PATHS_EACH * known, _FEWEST_PATHS, _MOST_PATHS)) // known)
        # Few solutions have few branch points, which arcs between the same ends may all miss.
        between = [system(random_points(rng, routes, size))[0]] * (known <= _MOST_PATHS)
        ends = _moved(system, solutions, [here, *between, np.repeat(there, routes, axis=0)], rng)
        found = ends[is_new(keys(ends))]
        if len(found) >= _KEPT * known:
            here, solutions = there, found
        if len(found) > len(most.solutions):
            most, quiet = Found(there[0], found, False), 0
        else:
            quiet += len(ends)
        if quiet >= _QUIET + _QUIET_EACH * len(most.solutions):
            ends = np.concatenate([most.solutions, _from_afar(system, most, rng)])
            if len(found := ends[is_new(keys(ends))]) == len(most.solutions):
                yield most._replace(complete=True)
                return
            most, quiet = most._replace(solutions=found), 0
            here, solutions = most.target[None], found
        yield most
        if 8 * len(ends) < routes * known:
            return
