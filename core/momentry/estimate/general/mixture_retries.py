"""Further starts for a mixture that is degenerate, redundant or provably low."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from momentry import progress
from momentry.estimate import effort
from momentry.estimate.general.finishing import Point
from momentry.estimate.general.placement import Shapes, closed_placement
from momentry.estimate.general.stage import Stage
from momentry.estimate.search import partition_starts
from momentry.estimate.search.em import posterior
from momentry.estimate.search.maxima import Maximum
from momentry.estimate.search.moves import seedings
from momentry.numeric.ndarrays import Array

#: From the coarsest stage and the maxima so far to states; None if the best has no such fault.
Source = Callable[[Stage, list[Maximum[Point]]], Array | None]

#: Random variances are up to e to this power below that of the data.
_LOG_VARIANCES = 6.0


def _affordable(stage: Stage, lanes: int) -> int:
    return max(stage.lanes, min(lanes, int(effort.WORK_PER_STEP / stage.work)))


def _seedings(stage: Stage, best: Point, component: int) -> Array:
    return seedings(stage.fitted(best.theta), component, min(12, 2 * stage.lanes))


def _without_collapse(stage: Stage, maxima: list[Maximum[Point]]) -> Array | None:
    """The rivals, many new partitions, and the collapsed component begun again elsewhere."""
    best, *rivals = maxima
    if not best.degenerate:
        return None
    count = _affordable(stage, 3 * stage.lanes)
    partitions = partition_starts.partitions(stage.family, stage.points, count, stage.rng)
    if len(own := np.flatnonzero(stage.diagnose(best.state.theta[None]).degenerate)) == 1:
        partitions = np.concatenate([partitions, _seedings(stage, best.state, own[0])])
    progress.note("the leader is degenerate")
    return np.vstack([*(rival.state.theta for rival in rivals), stage.from_partitions(partitions)])


def _without_redundancy(stage: Stage, maxima: list[Maximum[Point]]) -> Array | None:
    """A redundant component begun again at several places."""
    if not (best := maxima[0]).redundant:
        return None
    free = np.array([component.part.family.size > 0 for component in stage.family.components])
    if not len(own := np.flatnonzero(stage.diagnose(best.state.theta[None]).redundant & free)):
        return None
    progress.note("the leader has a redundant component")
    return stage.from_partitions(_seedings(stage, best.state, own[-1]))


def _is_below_even(stage: Stage, best: Point) -> bool:
    """Whether a member whose components have one variance is likelier.

    Those are tried that give a class to the first or last rows, which own variances cannot.
    """
    points, k, placement = stage.points, stage.k, closed_placement(stage.family)
    assert stage.steps and placement
    level, order = stage.likelihood.value(best.z[None])[0], np.argsort(points.x)
    ends = [order[:1], order[:2], order[-1:], order[-2:]]
    own = stage.fitted(best.theta).classes + 1e-30
    rest = own * (1 - np.eye(k))[..., None]
    classes = np.tile(rest / rest.sum(axis=1, keepdims=True), (len(ends), 1, 1, 1))
    for lanes, rows in zip(classes, ends, strict=True):
        lanes[..., rows] = np.eye(k)[..., None]
    classes, values = classes.reshape(-1, k, len(points)), np.array(-np.inf)
    for left in reversed(range(effort.NEAR_STEPS)):
        shapes = Shapes.of_classes(points.values, classes * points.frequencies)
        pooled = shapes.weights[:, None] @ shapes.variances
        states = placement(replace(shapes, variances=pooled.repeat(k, axis=1)))
        classes = stage.steps.terms(states)(points.values)
        before, values = values, posterior(classes) @ points.frequencies
        if (values > level + effort.NEGLIGIBLE).any():
            return True
        if not (values + left * (values - before) > level - 3 * effort.CLEAR_GAIN).any():
            break
    return False


def _with_unlike_widths(stage: Stage, maxima: list[Maximum[Point]]) -> Array | None:
    """In one column, if a shared variance would do better.

    An outlier then draws the usual starts into a collapse, and hides the regular maxima.
    """
    k, points, rng = stage.k, stage.points, stage.rng
    untied = stage.dim == 1 and stage.family.size == 3 * k - 1
    if not (untied and stage.steps and stage.steps.exact and stage.widths.can_collapse):
        return None
    if not _is_below_even(stage, maxima[0].state):
        return None
    progress.note("a shared variance does better than the leader")
    lanes = _affordable(stage, 3 * effort.MOST_LANES)
    widths = np.exp(-_LOG_VARIANCES * rng.random((lanes, k, 1)))
    widths[:, 0] = 1
    means = rng.choice(points.x, (lanes, k, 1), p=points.frequencies / points.count)
    shapes = Shapes(np.full((lanes, k), 1 / k), means, widths * stage.problem.scale**2)
    return stage.advanced(stage.placed(shapes), effort.NEAR_STEPS, rivalry=False)[0]


SOURCES: tuple[Source, ...] = (_without_collapse, _without_redundancy, _with_unlike_widths)
