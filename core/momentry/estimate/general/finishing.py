"""From near a maximum to the maximum itself, past collapses, boundaries and whole parameters."""

from dataclasses import dataclass, replace

import numpy as np

from momentry.estimate import effort
from momentry.estimate.general.corners import bounds_with_walls
from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.rough_likelihoods import evolved, needs_evolution
from momentry.estimate.general.stage import Stage
from momentry.estimate.search.maxima import Maximum
from momentry.model.coordinates import Coordinates
from momentry.model.moments.spreads import spreads
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Ascent, Expansion

#: A collapsing component is held once it is this share of the gap between values wide.
_HELD_WIDTH = 1e-3
#: A logit beyond this barely feels the data, so it is brought back to here before a new climb.
_NEAR_END = 7.0
#: A slope of this size is enough for Newton's method to follow.
_FELT = 1e-2


@dataclass(frozen=True, eq=False)
class Point:
    """A member's packed parameters in working units, and the end of the climb that led to it.

    ``held`` marks the coordinates in which that is not a smooth maximum.
    """

    theta: Array
    ascent: Ascent | None = None
    held: Array | bool = False

    @property
    def z(self) -> Array:
        assert self.ascent
        return np.asarray(self.ascent.z[0])


def tolerance_for(count: float) -> float:
    """What a last step may promise, if the step itself is to leave about nine digits."""
    return min(max(1e-12 * count**2, 1e-10), 1e-6)


def released(coordinates: Coordinates, z: Array, which: Array | bool = True) -> Array:
    """With chosen logits brought back from an end of their domain, so that they can leave it."""
    return np.where(coordinates.logits & which, np.clip(z, -_NEAR_END, _NEAR_END), z)


def inwards(z: Array, lanes: Expansion) -> Array:
    """Moves for lanes that rest at an end of their domain though the slope points inwards.

    There the likelihood is linear in eᶻ, so its slope and curvature in z are equal, and both tiny.
    Several coordinates can reach a limit together, so the Hessian's own axes are tried too.
    """
    moves, size = np.zeros(z.shape), z.shape[1]
    if not (np.abs(z) > _NEAR_END).any():
        return moves
    joint = np.linalg.eigh(np.nan_to_num(lanes.hessian, posinf=0, neginf=0))[1].mT
    for axes in (joint / np.abs(joint).max(axis=2, keepdims=True), np.eye(size)[None]):
        slopes, bends = (
            np.vecdot(axes, lanes.gradient[:, None]),
            np.vecdot(axes @ lanes.hessian, axes),
        )
        sizes = np.abs(slopes)
        trapped = (np.abs(bends - sizes) < sizes / 2) & (sizes < _FELT)
        lengths = np.where(trapped, np.copysign(np.log(_FELT / (sizes + 1e-300)), slopes), 0)
        moves = np.where(trapped.any(axis=1)[:, None], (lengths[:, None] @ axes)[:, 0], moves)
    return moves


def _climbed(stage: Stage, z: Array, frozen: Array) -> Maximum[Point]:
    """Converge fully. A component that collapses is held at a width that the data cannot see."""
    frozen, coordinates = frozen.copy(), stage.coordinates
    floor = np.full((stage.k, stage.family.dim), _HELD_WIDTH)
    walled = (coordinates.whole & ~frozen).any()
    bounds = bounds_with_walls(stage.likelihood, z) if walled else None

    collapsed = np.zeros(len(z), dtype=bool)

    def ascended(z: Array) -> Ascent:
        tolerance = tolerance_for(stage.count)
        found = stage.ascended(
            z[None], tolerance, 2 * effort.RACE_STEPS, floor, frozen, True, bounds
        )
        if found.halted[0] or not collapsed.any():
            return found
        # The place of a collapsed component is so sharply curved that it can stall all the steps.
        return stage.ascended(
            found.z, tolerance, 2 * effort.RACE_STEPS, floor, frozen | collapsed, True, bounds
        )

    for _ in range(floor.size + 1):
        if not (found := ascended(z)).halted[0] or stage.k == 1 or stage.is_pressed(found.z)[0]:
            break
        if not stage.family.has_spread:
            break
        z = found.z[0]
        theta, chain = coordinates.with_jacobian(found.z)
        narrowness = stage.widths.narrowness(shapes := Shapes.of(stage.family, theta))[0]
        slopes = np.abs(spreads(stage.family).with_gradients(theta)[:, 0, :, :, 1:] @ chain[0])
        # What holds a width is the coordinate that changes it most for the least change of place.
        grip = slopes[1] / (np.sqrt(np.abs(shapes.variances[0]))[..., None] + slopes[0] + 1e-300)
        frozen[grip[narrowness < floor].argmax(axis=1)] = True
        moved, narrow = slopes.any(axis=0), narrowness < _HELD_WIDTH
        collapsed = moved[narrow].any(axis=0) & ~moved[~narrow].any(axis=0)
        floor = np.where(narrowness < floor, narrowness / 100, floor)
    if (moves := inwards(found.z, found.expansion)[0] * ~(frozen | coordinates.linear)).any():
        other = ascended(found.z[0] + moves)
        found = other if other.value[0] > found.value[0] and not other.halted[0] else found
    if stage.corners.any() and np.isfinite(found.value[0]):
        found = stage.past_corners(found.z[0], frozen, 1e-9)
    point = Point(coordinates.parameters(found.z[0]), found, frozen)
    return Maximum(point, float(found.value[0]), converged=bool(found.converged[0]))


def finished(stage: Stage, z: Array) -> Maximum[Point]:
    """The maximum that z leads to, with its whole parameters whole.

    Of those, only one that the data leave certain is held: the others' doubt belongs in the errors.
    """
    if stage.coordinates.whole.any() and stage.likelihood.value(z[None])[0] == -np.inf:
        # The last step of a climb is not checked, and may have passed a wall.
        z = stage.coordinates.rounded(z)
    best, certain = _climbed(stage, z, np.zeros(len(z), dtype=bool)), ~stage.coordinates.whole
    if not np.isfinite(best.value):
        return best
    for j in np.flatnonzero(stage.coordinates.whole).tolist():
        best, certain[j] = _made_whole(stage, best.state, j)
    if needs_evolution(stage) and not stage.is_degenerate(_HELD_WIDTH, best.state.z[None])[0]:
        best = _evolved(stage, best)
    point = replace(best.state, held=best.state.held & certain)
    return replace(best, state=point, **stage.diagnose(point.theta[None]).flags())


def _evolved(stage: Stage, best: Maximum[Point]) -> Maximum[Point]:
    """A higher point of a rough likelihood, if there is one that is no spike."""
    assert best.state.ascent
    z = evolved(stage, best.state.z, best.state.ascent.expansion.metric[0])
    other = _climbed(stage, z, stage.coordinates.whole)
    if other.value < best.value or stage.diagnose(other.state.theta[None]).collapsed.any():
        return best
    # On a kink no step of Newton's can confirm a maximum.
    return replace(other, converged=True)


def _made_whole(stage: Stage, relaxed: Point, j: int) -> tuple[Maximum[Point], bool]:
    """Walk over the whole values of parameter j, fitting the rest at each. Is it certain?"""
    coordinates, frozen = stage.coordinates, relaxed.held | (np.arange(len(relaxed.z)) == j)
    domain, found = stage.family.entry_domains[j], dict[float, Maximum[Point]]()

    def visit(value: float, near: Point) -> None:
        if value not in found and domain.contains(value):
            theta, z = near.theta.copy(), near.z.copy()
            theta[j] = value
            z[j] = coordinates.of(theta)[j]
            found[value] = _climbed(stage, z, frozen)

    start = relaxed.theta[j]
    visit(np.floor(start), relaxed)
    visit(np.ceil(start), relaxed)
    top = -np.inf
    for _ in range(effort.NEAR_STEPS):
        here = max(found, key=lambda value: found[value].value)
        if not found[here].value > top + 1e-7:
            break
        top = found[here].value
        visit(here - 1, found[here].state)
        visit(here + 1, found[here].state)
    others = (other.value for value, other in found.items() if value != here)
    return found[here], max(others, default=-np.inf) < found[here].value - effort.CONTENDER_GAP
