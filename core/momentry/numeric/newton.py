"""Damped Newton ascent, in lanes: many independent problems advance together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from momentry.numeric.ndarrays import Array

#: Damping at the start, for a first guess and for a point that is nearly at its maximum.
COLD, WARM = 0.01, 1e-7
#: How far one step may go along a logarithm.
LOG_REACH = 2.0
#: A lane whose steps still fail under this much damping is at a corner, or at rounding error.
_MOST_DAMPING = 1e4
#: A lane that gains less than its share of ``creep`` in so many steps is given up.
_PATIENCE = 8
#: Towards an end of the domain the function is linear in eᶻ, so Newton's steps in z are all near 1.
_RUNAWAY_STEP, _MOST_HASTE = 0.7, 8.0
#: Such a step can only be a runaway if it promises less than this, and is lengthened at once.
_NEARLY_THERE = 0.01
#: A lane may still gain this many times what its next step promises, and this much more; at first,
#: when it may be passing a saddle, several times as much.
HOPE_FACTOR, HOPE_SLACK = 6, 2.0
#: After a step of the full reach has failed, the next goes at most this share of the way.
_RETREAT = 0.35
#: A climb to this tolerance or a lower one is for the estimate, and not for its height alone.
_FINAL = 1e-6
_ROUNDING = 1e-14
#: Past this size a coordinate that may recede is followed in its logarithm.
_FAR = 2.0


class Expansion(NamedTuple):
    """A function to second order, in lanes. ``metric`` is semidefinite, and sizes the steps."""

    value: Array
    gradient: Array
    hessian: Array
    metric: Array

    def taking(self, lanes: Array | slice) -> "Expansion":
        return Expansion(*(part[lanes] for part in self))

    def in_logarithms(self, z: Array, far: Array) -> "Expansion":
        """At z, as a function of log |z| in the coordinates that are marked."""
        slopes = np.where(far, z, 1)
        gradient, scales = self.gradient * slopes, slopes[:, :, None] * slopes[:, None]
        bends = (gradient * far)[:, None] * np.eye(z.shape[1])
        return Expansion(self.value, gradient, self.hessian * scales + bends, self.metric * scales)

    def penalised(self, gaps: Array, gradients: Array) -> "Expansion":
        """Less half the square of some gaps, which are taken to be linear."""
        bend = gradients[:, :, None] * gradients[:, None]
        return Expansion(
            self.value - gaps**2 / 2,
            self.gradient - gaps[:, None] * gradients,
            self.hessian - bend,
            self.metric + bend,
        )


#: (points, the lanes that they belong to) to the expansion there. A value of −inf forbids a point.
Objective = Callable[[Array, Array], Expansion]


@dataclass(frozen=True, eq=False)
class Bounds:
    """For each coordinate: its least and greatest value, and how far one step may go."""

    low: Array
    high: Array
    reach: Array
    #: Marks the coordinates that may run to infinity in proportion to parameters whose logarithms
    #: are taken, as a threshold does with a scale. Only in logarithms is such a ridge straight.
    receding: Array | None = None

    def far(self, z: Array, least: Array | float = _FAR) -> Array | None:
        """Marks the receding coordinates that are far out; None if none is."""
        if self.receding is None:
            return None
        far = self.receding & (np.abs(z) > least)
        return far if far.any() else None


def moved(z: Array, moves: Array, far: Array | None) -> Array:
    """The moves of the coordinates that are ``far`` are in their logarithms."""
    return np.asarray(z + moves) if far is None else np.where(far, z * np.exp(moves), z + moves)


@dataclass(frozen=True, eq=False)
class Ascent:
    """Where each lane ended. ``halted`` ones were stopped by the caller's test."""

    z: Array
    expansion: Expansion
    converged: Array
    halted: Array

    @property
    def value(self) -> Array:
        return self.expansion.value


def _principal(here: Expansion, free: Array | None, floor: float) -> tuple[Array, Array, Array]:
    """Axes that are orthonormal in the metric, with the slope and the |curvature| along each."""
    squares = here.metric.diagonal(0, 1, 2)
    unit = (squares + floor) ** -0.5
    if free is not None:
        unit = unit * free
    metric = here.metric * (unit[:, :, None] * unit[:, None])
    # The ridge keeps the factor real where rows are too few to span the parameters.
    metric.reshape(len(metric), -1)[:, :: unit.shape[1] + 1] = 1 + 1e-12
    try:
        factor = np.linalg.cholesky(metric)
    except np.linalg.LinAlgError:
        # Where a parameter has run very far, its squared slope underflows before its products do.
        deficit = np.maximum(-np.linalg.eigvalsh(metric)[:, :1, None], 0)
        factor = np.linalg.cholesky(metric + (2 * deficit + 1e-12) * np.eye(unit.shape[1]))
    basis = unit[:, :, None] * np.linalg.inv(factor).mT
    bends = basis.mT @ here.hessian @ basis
    if not np.isfinite(bends.sum()):
        # A lane whose curvature has overflowed gets no step, and so ends where it is.
        lost = ~np.isfinite(bends.sum(axis=(1, 2)))
        basis[lost], bends[lost] = 0, 0
    curvatures, axes = np.linalg.eigh(bends)
    basis = basis @ axes
    return basis, (here.gradient[:, None] @ basis)[:, 0], np.abs(curvatures)


@np.errstate(all="ignore")
def full_steps(here: Expansion, z: Array, far: Array | None) -> tuple[Array, Array]:
    """Each lane's undamped step, as `moved` takes it, and the gain that it promises."""
    basis, slopes, curvatures = _principal(
        here if far is None else here.in_logarithms(z, far), None, 1e-10
    )
    lengths = slopes / curvatures
    return (basis @ lengths[:, :, None])[:, :, 0], np.vecdot(lengths, slopes) / 2


def ascend(
    objective: Objective,
    starts: Array,
    bounds: Bounds,
    *,
    size: float,
    tolerance: float,
    iterations: int,
    damping: float = COLD,
    creep: float = 1e-4,
    frozen: Array | None = None,
    halt: Callable[[Array], Array] | None = None,
    rivalry: bool = False,
    short: float = 0.0,
) -> Ascent:
    """Climb until a step would gain less than ``tolerance``. No lane ends below its start.

    Curvatures are taken by absolute value, so that a saddle repels. ``size`` is the number of terms
    in the objective, which sets its rounding error. ``frozen`` marks coordinates that stay, in all
    lanes or in each. ``halt`` marks points at which to stop. With ``rivalry`` the lanes are
    starts of one problem, and one that cannot catch up with the first is given up. A step that is
    ``short`` in every coordinate, and promises little, is the last: it is taken on trust.

    >>> def f(z, _):
    ...     bend = np.cosh(z)[:, None]
    ...     return Expansion(-np.cosh(z[:, 0]), -np.sinh(z), -bend, bend)
    >>> free = Bounds(np.array([-9]), np.array([9]), np.array([np.inf]))
    >>> abs(ascend(f, np.array([[2.0]]), free, size=1, tolerance=1e-9, iterations=9).z.round(9))
    array([[0.]])
    """
    with np.errstate(all="ignore"):
        z = np.clip(starts, bounds.low, bounds.high)
        end = objective(z, np.arange(len(z)))
        converged, halted = np.zeros(len(z), dtype=bool), np.zeros(len(z), dtype=bool)
        live, arrived = np.flatnonzero(np.isfinite(end.value)), converged.copy()
        held = None if frozen is None else np.broadcast_to(frozen, z.shape)
        dampings, haste, earlier = np.full(len(z), damping), np.ones(z.shape), end.value.copy()
        noise = _ROUNDING * (size + np.abs(end.value[live]).min(initial=np.inf))
        allowed = np.ones(len(z))
        for iteration in range(iterations):
            if not len(live):
                break
            here, at = (end, z) if len(live) == len(z) else (end.taking(live), z[live])
            stuck = np.where(here.gradient < 0, at <= bounds.low, at >= bounds.high)
            stuck = stuck if held is None else stuck | held[live]
            reach = bounds.reach
            # In a slow climb it may also be shrinking in proportion, once it is clearly not 0.
            slow = iteration >= _PATIENCE and bounds.receding is not None
            least = np.minimum(here.metric.diagonal(0, 1, 2) ** -0.5, _FAR) if slow else _FAR
            if (far := bounds.far(at, least)) is not None:
                here, reach = here.in_logarithms(at, far), np.where(far, LOG_REACH, reach)
            logarithmic = np.isfinite(reach)
            basis, slopes, curvatures = _principal(
                here, ~stuck if stuck.any() else None, 1e-10 * size
            )
            damped = curvatures + dampings[live, None] * np.maximum(curvatures, 1)
            if iteration:
                # A runaway stops once there is nothing left to gain, long before digits are lost.
                damped += tolerance / 10 * (logarithmic[..., None, :] @ (basis * basis))[:, 0]
            moves = (basis @ (slopes / damped)[:, :, None])[:, :, 0]
            promise = (slopes * slopes / (2 * curvatures + 1e-13)).sum(axis=1)
            longest = (np.abs(moves) / reach).max(axis=1)
            done = promise < max(tolerance, noise)
            if short or (tolerance <= _FINAL and done.any()):
                undamped = (basis @ (slopes / curvatures)[:, :, None])[:, :, 0]
                length = np.abs(undamped).max(axis=1, initial=0)
                # A vague maximum is still some way off when there is nothing left to gain.
                vague = (tolerance <= _FINAL) & (length > 2e-3) & (length < _RUNAWAY_STEP / 3)
                arrived[live[done]] = True
                done &= ~vague | (promise < max(tolerance / 1000, noise))
                trusted = (length < short) & (promise < _NEARLY_THERE)
                end.value[live[trusted]] += promise[trusted]
                moves[trusted], longest[trusted], done = undamped[trusted], 0, done | trusted
            if done.any():
                # A last, short step is too small for the value to confirm, but sharpens the point.
                sharpen = done & (longest < 1e-3)
                z[live[sharpen]] = moved(at, moves, far)[sharpen]
                converged[live[done]] = True
            going = ~done
            if rivalry:
                slack = HOPE_SLACK * (1 + 2 * _PATIENCE / (1 + iteration))
                going &= here.value + HOPE_FACTOR * promise + slack > end.value[0]
            if not going.all():
                live, at, moves, promise, longest, curvatures = (
                    part[going] for part in (live, at, moves, promise, longest, curvatures)
                )
                if not len(live):
                    break
                if far is not None:
                    far, logarithmic = far[going], logarithmic[going]
            moves /= np.maximum(longest / allowed[live], 1)[:, None]
            if iteration > 1 or promise.max() < _NEARLY_THERE:
                enough = np.maximum(np.log(promise / tolerance) + 1, 1)[:, None]
                haste[live] = np.minimum(haste[live] if iteration else _MOST_HASTE, enough)
                moves = _hastened(moves, haste, live, logarithmic)
            if far is not None:
                # A step that was cut at a bound in that coordinate alone would leave the ridge.
                room = np.log(np.where(at < 0, bounds.low, bounds.high) / at) + _ROUNDING
                shares = np.where(far & (moves > room) & (room > 2 * _ROUNDING), room / moves, 1)
                moves *= shares.min(axis=1, keepdims=True)
            tried = np.minimum(np.maximum(moved(at, moves, far), bounds.low), bounds.high)
            trial = objective(tried, live)
            better = trial.value > end.value[live]
            allowed[live] = np.where(better | (longest < 1), 1, _RETREAT)
            if len(live) == len(z) and better.all():
                z, end = tried, trial
                dampings *= 0.1
            else:
                z[live[better]] = tried[better]
                for kept, found in zip(end, trial, strict=True):
                    kept[live[better]] = found[better]
                harder = np.maximum(5 * dampings[live], np.minimum(curvatures.min(axis=1), 0.3))
                dampings[live] = np.where(better, 0.1 * dampings[live], harder + 1e-13)
                haste[live[~better]] = 1
                converged[live] = dampings[live] > _MOST_DAMPING
                live = live[~converged[live]]
            if halt is not None and iteration % 4 == 3 and len(live):
                halted[live] = halt(z[live])
                live = live[~halted[live]]
            if iteration % _PATIENCE == _PATIENCE - 1:
                gained = end.value[live] - earlier[live]
                live, earlier = live[(gained > creep) | (gained == 0)], end.value.copy()
    return Ascent(z, end, converged | arrived, halted)


def _hastened(moves: Array, haste: Array, live: Array, logarithmic: Array) -> Array:
    """Lengthen the steps of coordinates that keep running towards an end of their domain."""
    running = (np.abs(np.abs(moves) - 1) < 1 - _RUNAWAY_STEP) & logarithmic
    factors = np.where(running, haste[live], 1)
    haste[live] = np.where(running, np.minimum(2 * factors, _MOST_HASTE), 1)
    return np.asarray(moves * factors)
