"""The estimate where an end of the support moves: a local maximum, an edge, or by spacings."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momentry.data.samples.spacings import censored_at_extremes, spaced, with_barrier
from momentry.estimate import effort
from momentry.estimate.general.corners import line_searches
from momentry.estimate.general.finishing import Point, finished
from momentry.estimate.general.maximisation import maximise
from momentry.estimate.general.moving_ends import CLEAR_ORDER, REGULAR_ORDER, receded
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.stage import Stage
from momentry.estimate.general.standard_members import standard_members
from momentry.estimate.search.maxima import Maximum
from momentry.model.smoothness import EDGE_ORDERS
from momentry.numeric.ndarrays import Array

#: The weights of a barrier before an edge, in turn. Each costs about as much log-likelihood.
_BARRIERS = (0.15, 0.02)
#: An edge stays this share of the barrier's gap from its row, so no rounding can take it past.
_CLEARANCE = 1e-5


class Resolved(NamedTuple):
    """The estimate, with its log-likelihood as its value, and then its rivals."""

    maxima: list[Maximum[Point]]
    method: str = "likelihood"
    #: Where an end is not regular: the maximum whose curvature gives the errors, and its stage.
    curved: tuple[Stage, Maximum[Point]] | None = None


def _is_above(stage: Stage, found: Maximum[Point], order: float) -> bool:
    """Whether it is a maximum at which every end has a higher order."""
    assert stage.ends
    orders, pressed = stage.ends.measured(found.state.theta[None])
    return bool(np.isfinite(found.value) and not pressed.any() and orders.min() > order)


def _stage(problem: Problem, like: Stage) -> Stage:
    return Stage(problem, problem.sample, like.rng)


@np.errstate(all="ignore")
def resolved(stage: Stage) -> Resolved:
    """The search is on spacings, which always have a maximum; the likelihood is climbed from it.

    A mixture's likelihood is searched first, as its race already sets degenerate members aside.
    So is that of a family with one shape, whose start is near its local maximum if it has one.
    """
    if stage.ends is None or not stage.problem.has_spacings:
        return Resolved(maximise(stage))
    found = maximise(stage) if stage.k > 1 or standard_members(stage.family) else []
    if found and (stage.k > 1 or (found[0].converged and not found[0].degenerate)):
        if _is_above(stage, found[0], REGULAR_ORDER):
            return Resolved(found)
        if stage.k == 1 and _is_above(stage, found[0], CLEAR_ORDER):
            return Resolved(found[:1], curved=(stage, found[0]))
    problem, sides = stage.problem, stage.ends.sides
    bound = censored_at_extremes if stage.k == 1 else spaced
    bounded = _stage(problem.bounded_by(bound(stage.sample, stage.family, sides)), stage)
    if not (maxima := maximise(bounded)):
        return Resolved(found)
    top, *rivals = maxima
    near = _valued(stage, top, top.state.z)
    if stage.k == 1 and (edge := _on_edges(stage, near)) is not None:
        return Resolved([edge], curved=(bounded, top))
    if not found and receded(stage.family, top.state.theta[None], stage.sample).any():
        # From so far out the likelihood is too flat to lead back to a maximum near the rows.
        found = maximise(stage)
    local = [
        own
        for own in (finished(stage, top.state.z), *found[:1])
        if own.value > near.value - effort.NEGLIGIBLE
        and _is_above(stage, own, EDGE_ORDERS[1])
        and (stage.k > 1 or not own.degenerate)
    ]
    if local:
        best = max(local, key=lambda own: (not own.degenerate, own.value))
        if not _is_above(stage, best, REGULAR_ORDER):
            return Resolved([best], curved=(stage, best))
        gain = best.value - top.value
        return Resolved([best, *(replace(own, value=own.value + gain) for own in rivals)])
    if stage.k == 1:
        top = finished(bounded := _stage(problem.spaced(), stage), top.state.z)
    return Resolved([_valued(stage, top, top.state.z)], "spacings", (bounded, top))


def _valued(stage: Stage, near: Maximum[Point], z: Array) -> Maximum[Point]:
    """Moved to z, and with the likelihood there."""
    assert near.state.ascent
    ascent = replace(near.state.ascent, z=z[None])
    point = replace(near.state, theta=stage.coordinates.parameters(z), ascent=ascent)
    return replace(near, state=point, value=float(stage.likelihood.value(z[None])[0]))


def _on_edges(stage: Stage, near: Maximum[Point]) -> Maximum[Point] | None:
    """The maximum with the ends of order 1 on their rows; None unless they keep that order."""
    assert stage.ends
    low, high = EDGE_ORDERS
    (orders,) = stage.ends.orders(near.state.theta)
    if not (sides := orders < high).any() or orders.min() < low:
        return None
    for weight in _BARRIERS:
        problem = stage.problem.bounded_by(with_barrier(stage.sample, stage.family, sides, weight))
        near = finished(_stage(problem, stage), near.state.z)
        (orders,) = stage.ends.orders(near.state.theta)
        if ((orders < high) != sides).any() or orders.min() < low:
            return None
    z, along = near.state.z, stage.ends.movers[0, sides].any(axis=0)
    pressed = z
    for _ in range(sides.sum() ** 3):
        pressed = line_searches(stage.likelihood, pressed, along, 0.01)
    return _valued(stage, near, pressed + _CLEARANCE * (z - pressed))
