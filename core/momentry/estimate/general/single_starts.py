"""Starts for a family of one component, and a second climb where the first could not begin."""

from dataclasses import replace

import numpy as np

from momentry import progress
from momentry.estimate import policy
from momentry.estimate.general.finishing import Maximum, finished
from momentry.estimate.general.placement import Shapes, around, place
from momentry.estimate.general.stage import Stage
from momentry.estimate.search.partition_starts import best_runs, one_hot
from momentry.numeric.ndarrays import Array

#: A fit is hopeless if its mean log density is this far below that of an even spread of the rows.
_HOPELESS = 20.0
#: The start is then tried with its variance multiplied by each of these.
_WIDER = 4.0 ** np.arange(1, 21)


def _overall(stage: Stage, count: int) -> Shapes:
    return around(stage.problem.mean, stage.problem.scale, 1, count, stage.rng).inside(stage.family)


def single_starts(stage: Stage, simple: bool) -> Array:
    """With the place and spread of the data.

    A tail too heavy for moments lets a member sit on one of two groups, so those are tried too.
    """
    family, points = stage.family, stage.points
    if simple or family.has_moments or family.dim > 1 or len(points) < 2:
        return stage.placed(_overall(stage, 1 if simple else policy.SINGLE_STARTS))
    with np.errstate(all="ignore"):
        runs = one_hot(best_runs(points.x, points.frequencies, 2), 2)
    groups = Shapes.of_partitions(family, stage.sample, runs[:, None], stage.problem.scale)
    return stage.placed(_overall(stage, 1).joined(groups))


def widened_if_hopeless(stage: Stage, best: Maximum | None) -> Maximum | None:
    """Climb again from a wider start, if the first gave some row almost no density, or none.

    One row far out in a light tail then outweighs all the others, and Newton's method stalls.
    """
    even = -np.log(stage.problem.scale).sum()
    if best is not None and best.value > stage.count * (min(even, 0) - _HOPELESS):
        return best
    progress.note("trying wider starts")
    # Where the variance is bounded by the mean, only a move of the mean reaches a far row.
    rows = stage.points.values
    extremes = replace(_overall(stage, 2), means=np.array([rows.min(0), rows.max(0)])[:, None])
    shapes = _overall(stage, len(_WIDER)).widened(_WIDER).joined(extremes)
    with np.errstate(all="ignore"):
        z = place(stage.coordinates, shapes, stage.rng)
        values = stage.likelihood.value(z)
        if not values.max() > (-np.inf if best is None else best.value):
            return best
        return finished(stage, z[values.argmax()])
