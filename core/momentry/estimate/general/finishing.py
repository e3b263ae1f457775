"""From near a maximum to the maximum itself, past collapses, boundaries and whole parameters."""

from dataclasses import dataclass

import numpy as np

from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.stage import Stage
from momentry.estimate.general.walls import bounds_with_walls
from momentry.model.coordinates import Coordinates
from momentry.model.moments.spreads import spreads
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Ascent, Expansion

_ITERATIONS = 300
#: A collapsing component is held once it is this share of the gap between values wide.
_HELD_WIDTH = 1e-3
#: A logit beyond this barely feels the data, so it is brought back to here before a new climb.
_NEAR_END = 7.0
#: A slope of this size is enough for Newton's method to follow.
_FELT = 1e-2
#: A whole parameter is settled if the values next to it lose this much log-likelihood.
_SETTLED = 4.0
#: The most steps that a whole parameter takes from its rounded value.
_LONGEST_WALK = 20


@dataclass(frozen=True, eq=False)
class Maximum:
    """One lane at its top. ``held`` marks the coordinates in which it is not a smooth maximum."""

    ascent: Ascent
    held: Array

    @property
    def z(self) -> Array:
        return np.asarray(self.ascent.z[0])

    @property
    def value(self) -> float:
        return float(self.ascent.value[0])


def tolerance_for(count: float) -> float:
    """What a last step may promise, if the step itself is to leave about nine digits."""
    return min(max(1e-12 * count**2, 1e-10), 1e-6)


def released(coordinates: Coordinates, z: Array, which: Array | bool = True) -> Array:
    """With chosen logits brought back from an end of their domain, so that they can leave it."""
    return np.where(coordinates.logits & which, np.clip(z, -_NEAR_END, _NEAR_END), z)


def inwards(lanes: Expansion) -> Array:
    """Moves for coordinates that rest at an end of their domain though the slope points inwards.

    There the likelihood is linear in eᶻ, so its slope and curvature in z are equal, and both tiny.
    """
    slopes, bends = lanes.gradient, lanes.hessian.diagonal(0, 1, 2)
    sizes = np.abs(slopes)
    trapped = (np.abs(bends - sizes) < sizes / 2) & (sizes < _FELT)
    return (
        np.where(trapped, np.copysign(np.log(_FELT / (sizes + 1e-300)), slopes), 0)
        if trapped.any()
        else np.zeros(slopes.shape)
    )


def climbed(stage: Stage, z: Array, frozen: Array) -> Maximum:
    """Converge fully. A component that collapses is held at a width that the data cannot see."""
    frozen, coordinates = frozen.copy(), stage.coordinates
    floor = np.full((stage.problem.k, stage.family.dim), _HELD_WIDTH)
    walled = (coordinates.whole & ~frozen).any()
    bounds = bounds_with_walls(stage.likelihood, z) if walled else None

    spikes = np.zeros(len(z), dtype=bool)

    def ascended(z: Array) -> Ascent:
        tolerance = tolerance_for(stage.count)
        found = stage.ascended(z[None], tolerance, _ITERATIONS, floor, frozen, True, bounds)
        if found.halted[0] or not spikes.any():
            return found
        # A spike's place is so sharply curved that it can stall the steps in everything else.
        return stage.ascended(found.z, tolerance, _ITERATIONS, floor, frozen | spikes, True, bounds)

    for _ in range(floor.size + 1):
        if not (found := ascended(z)).halted[0] or stage.towers:
            break
        z = found.z[0]
        theta, chain = coordinates.with_jacobian(found.z)
        narrowness = stage.judge.narrowness(shapes := Shapes.of(stage.family, theta))[0]
        slopes = np.abs(spreads(stage.family).with_gradients(theta)[:, 0, :, :, 1:] @ chain[0])
        # What holds a width is the coordinate that changes it most for the least change of place.
        grip = slopes[1] / (np.sqrt(np.abs(shapes.variances[0]))[..., None] + slopes[0] + 1e-300)
        frozen[grip[narrowness < floor].argmax(axis=1)] = True
        moved, narrow = slopes.any(axis=0), narrowness < _HELD_WIDTH
        spikes = moved[narrow].any(axis=0) & ~moved[~narrow].any(axis=0)
        floor = np.where(narrowness < floor, narrowness / 100, floor)
    if (moves := inwards(found.expansion)[0] * ~(frozen | coordinates.linear)).any():
        other = ascended(found.z[0] + moves)
        found = other if other.value[0] > found.value[0] and not other.halted[0] else found
    if stage.corners.any() and np.isfinite(found.value[0]):
        found = stage.past_corners(found.z[0], frozen, 1e-9)
    return Maximum(found, frozen)


def finished(stage: Stage, z: Array) -> Maximum:
    """The maximum that z leads to, with its whole parameters whole.

    Of those, only one that the data settle is held: the others' doubt belongs in the errors.
    """
    coordinates = stage.coordinates
    best, settled = climbed(stage, z, np.zeros(len(z), dtype=bool)), ~coordinates.whole
    for j in np.flatnonzero(coordinates.whole).tolist() if np.isfinite(best.value) else ():
        best, settled[j] = _made_whole(stage, best, j)
    return Maximum(best.ascent, best.held & settled) if coordinates.whole.any() else best


def _made_whole(stage: Stage, relaxed: Maximum, j: int) -> tuple[Maximum, bool]:
    """Walk over the whole values of parameter j, fitting the rest again at each."""
    coordinates, frozen = stage.coordinates, relaxed.held | (np.arange(len(relaxed.z)) == j)
    domain, found = stage.family.entry_domains[j], dict[float, Maximum]()

    def visit(value: float, near: Maximum) -> None:
        if value not in found and domain.contains(value):
            theta, z = coordinates.parameters(near.z), near.z.copy()
            theta[j] = value
            z[j] = coordinates.of(theta)[j]
            found[value] = climbed(stage, z, frozen)

    start = coordinates.parameters(relaxed.z)[j]
    visit(np.floor(start), relaxed)
    visit(np.ceil(start), relaxed)
    top = -np.inf
    for _ in range(_LONGEST_WALK):
        here = max(found, key=lambda value: found[value].value)
        if not found[here].value > top + 1e-7:
            break
        top = found[here].value
        visit(here - 1, found[here])
        visit(here + 1, found[here])
    others = (other.value for value, other in found.items() if value != here)
    return found[here], max(others, default=-np.inf) < found[here].value - _SETTLED
