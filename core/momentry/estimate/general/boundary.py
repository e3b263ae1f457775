"""Which parameters run to an end of their domain, so that the best fit is a limit."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from momentry.estimate import effort, precision
from momentry.estimate.general.problem import ASSUMED_ROWS, Problem
from momentry.estimate.general.stage import Stage
from momentry.estimate.inference.covariance import Information, Inverse, inverted
from momentry.estimate.search.degeneracy import EMPTY_ROWS
from momentry.model.coordinates import Coordinates
from momentry.model.domains import Interval, PositiveVectors, Probabilities
from momentry.model.entries import number_domains, number_names, numbers_at
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Ascent, full_steps

#: A coordinate runs away if a move of `FAR_OUT` loses less than this.
_LOSS = 1e-3
#: At a maximum Newton's step is far shorter than this, and towards a limit it is about 1.
_LONG_STEP = 0.1


class Boundary(NamedTuple):
    """The parameters that run away, with their ends; and the inverse information in the others."""

    limits: dict[str, float]
    inverse: Inverse


def _inverted(problem: Problem, information: Array, free: Array) -> Inverse:
    return inverted(
        information, free, ~problem.coordinates.linear, problem.family.size - problem.rank
    )


def information_at(problem: Problem, z: Array, found: Boundary) -> Information:
    """About the fit's numbers, of which those that run away or are held have no errors."""
    family, names = problem.family, number_names(problem.family)
    scale = np.append(problem.frame.factor, np.ones(len(names) - family.size))
    unknown = [*map(names.index, found.limits), *np.flatnonzero(found.inverse.unit == 0).tolist()]
    return Information(
        inverse=found.inverse,
        chain=numbers_at(problem.coordinates, z[None])[1][0],
        scale=scale,
        given=dict.fromkeys(unknown, np.nan),
    )


def boundary(
    problem: Problem, z: Array, information: Array, free: Array, height: Callable[[Array], Array]
) -> Boundary:
    """Follow each nearly flat direction: if ``height`` never falls, the optimum is not inside."""
    coordinates, family = problem.coordinates, problem.family
    inverse, bounded = _inverted(problem, information, free), ~coordinates.linear & free
    variances = np.vecdot(inverse.root, inverse.root)
    if not inverse.flat.any() and not (variances[free] > precision.FAR_OUT**2).any():
        return Boundary({}, inverse)
    limits, directions = _empty_weights(problem, z)
    vague = coordinates.linear & free & (information.diagonal() < 1 / precision.FAR_OUT**2)
    for j in np.flatnonzero(vague & (problem.rank == family.size)):
        if _runs_to_infinity(z, int(j), height):
            limits[family.entry_names[j]] = float(np.copysign(np.inf, z[j]))
            directions.append(np.eye(len(z))[j])
    for _, where in coordinates.simplexes:
        bounded[where] = False
    for name, domain in family.domains.items():
        if isinstance(domain, Probabilities):
            bounded[family.slices[name]] = False
            for level, axis in _vanishing(domain, family.slices[name], z, height):
                limits[f"{name}[{level}]"] = 0.0
                directions.append(axis)
    if problem.rank == family.size:
        axes = np.eye(len(z))[bounded & (information.diagonal() < 1 / precision.FAR_OUT**2)]
        directions += (alone := _running(z, axes, height))
        bounded &= ~np.any(alone, axis=0)
        rest = _inverted(problem, information, free & (bounded | coordinates.linear))
        loose = rest.root[
            :, (rest.root[bounded] ** 2).max(axis=0, initial=0) > precision.FAR_OUT**2
        ]
        joint = np.hstack([rest.flat * rest.unit[:, None], loose]).T * bounded
        joint = joint[joint.any(axis=1)]
        # Along an edge, the logarithms that run away do so in simple proportion.
        together = _running(
            z, np.rint(2 * joint / np.abs(joint).max(axis=1, keepdims=True, initial=0)) / 2, height
        )
        directions += together
        for direction in (*alone, *together):
            for j in np.flatnonzero(direction):
                if isinstance(family.entry_domains[j], Interval | PositiveVectors):
                    own = number_domains(family)[j]
                    rising = (direction[j] > 0) == np.isfinite(own.low)
                    limits[family.entry_names[j]] = own.high if rising else own.low
    if directions:
        # Each is held by as much information as any of its coordinates has.
        held = np.array(directions)
        sizes = 1 + (np.abs(information.diagonal()) * (held != 0)).max(axis=1)
        information = information + (held.T * sizes) @ held
    return Boundary(limits, _inverted(problem, information, free) if directions else inverse)


def ridge_limits(stage: Stage, ascent: Ascent) -> dict[str, float]:
    """Where a climb has not come to rest: the parameters that run away along a bent ridge.

    No straight probe stays on one. It shows as a step of Newton's that is long, yet gains nothing.
    """
    family, far = stage.family, stage.coordinates.bounds.far(ascent.z)
    # Beside the crest the bend hides how flat the ridge is, so the climb first settles across it.
    along = np.abs(full_steps(ascent.expansion, ascent.z, far)[0][0] * ~stage.coordinates.linear)
    held = np.arange(family.size) == along.argmax()
    crest = stage.ascended(ascent.z, 0.0, effort.ROUGH_STEPS, 0.0, held, warm=True)
    (z,), ((step,), (promise,)) = crest.z, full_steps(crest.expansion, crest.z, far)
    limits: dict[str, float] = {}
    if not promise < effort.NEGLIGIBLE:
        return limits
    for j in np.flatnonzero(np.abs(step) > _LONG_STEP):
        name, domain = family.entry_names[j], family.entry_domains[j]
        if far is not None and far[0, j] and step[j] > 0:
            limits[name] = float(np.copysign(np.inf, z[j]))
        elif isinstance(domain, Interval) and not domain.unbounded and step[j] * z[j] > 0:
            limits[name] = domain.high if (step[j] > 0) == np.isfinite(domain.low) else domain.low
    return limits


def _empty_weights(problem: Problem, z: Array) -> tuple[dict[str, float], list[Array]]:
    """The weights of no rows, or of all, and the directions in which they got there."""
    coordinates, limits, directions = problem.coordinates, dict[str, float](), list[Array]()
    values = problem.family.unpack(coordinates.parameters(z))
    count = problem.sample.count or ASSUMED_ROWS
    for simplex, where in coordinates.simplexes:
        names = (*simplex.free, simplex.rest)
        empty = np.array([values[name] * count < EMPTY_ROWS for name in names])
        limits |= {name: 0.0 for name, none in zip(names, empty, strict=True) if none}
        if (~empty).sum() == 1:
            limits[names[int(empty.argmin())]] = float(simplex.total)
        axes = np.eye(len(z))[where]
        directions += list(axes[empty[:-1]])
        if empty[-1]:
            directions.append(axes[~empty[:-1]].sum(axis=0))
    return limits, directions


def _vanishing(
    domain: Probabilities, where: slice, z: Array, height: Callable[[Array], Array]
) -> list[tuple[int, Array]]:
    """The probabilities that run to 0, each with its direction. For the last, all others rise."""
    axes, shares = np.eye(len(z))[where], domain.unpack(domain.constrain(z[where]))
    return [
        (level, axis)
        for level, axis in enumerate([*-axes, axes.sum(axis=0)])
        if shares[level] < _LOSS and any(own @ axis > 0 for own in _running(z, axis[None], height))
    ]


def _runs_to_infinity(z: Array, j: int, height: Callable[[Array], Array]) -> bool:
    """Whether a number that has no ends loses at 0, and nothing at a multiple of its value."""
    points = np.tile(z, (3, 1))
    points[:, j] *= 1, 0, np.exp(precision.FAR_OUT)
    here, at_zero, further = height(points)
    return bool(abs(z[j]) > precision.FAR_OUT and at_zero < here - _LOSS < further)


def _running(z: Array, directions: Array, height: Callable[[Array], Array]) -> list[Array]:
    """Those along which the height does not fall, each turned outwards."""
    if not len(directions):
        return []
    heights = height(z + precision.FAR_OUT * np.vstack([np.zeros(len(z)), directions, -directions]))
    ahead, behind = heights[1:].reshape(2, -1) > heights[0] - _LOSS
    out = directions @ z / np.vecdot(directions, directions)
    signs = np.where(
        ahead & behind, np.sign(out) * (np.abs(out) > precision.FAR_OUT), 1.0 * ahead - behind
    )
    return list((directions * signs[:, None])[signs != 0])


def on_closed_ends(
    coordinates: Coordinates,
    z: Array,
    top: float,
    limits: Mapping[str, float],
    height: Callable[[Array], Array],
) -> Array:
    """A parameter that runs to an end of its domain is put there, if the domain holds that end.

    One that only gets there together with another stays, for alone it would ruin the fit.
    """
    family, theta = coordinates.family, coordinates.parameters(z)
    weights = {name for simplex in family.simplexes for name in simplex.free}
    for name, end in limits.items():
        domain = family.domains.get(name)
        if isinstance(domain, Interval) and name not in weights and domain.contains(end):
            nearer, j = theta.copy(), family.slices[name]
            nearer[j] = (theta[j] + end) / 2
            with np.errstate(all="ignore"):
                value = height(coordinates.of(nearer[None]))[0]
            if not value < top - _LOSS:
                theta[j] = end
    for name, domain in family.domains.items():
        if isinstance(domain, Probabilities) and any(own.startswith(f"{name}[") for own in limits):
            kept = [f"{name}[{j}]" not in limits for j in range(domain.dim)]
            shares = domain.unpack(theta[family.slices[name]]) * kept
            theta[family.slices[name]] = domain.pack(shares / shares.sum())
    return theta
