"""From no starting values to the highest regular maximum of any family's likelihood.

Many starts race on a few points that stand for the data, and the best few go on to finer ones.
So the cost does not grow with the number of rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.sample import Sample
from momentry.estimate import effort
from momentry.estimate.general import mixture_retries
from momentry.estimate.general.corners import corners_and_edges, has_moving_support
from momentry.estimate.general.finishing import Point, finished
from momentry.estimate.general.placement import closed_placement
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.single_starts import further_starts, single_starts
from momentry.estimate.general.stage import Stage
from momentry.estimate.search import partition_starts
from momentry.estimate.search.maxima import Maximum, Retry, best_first
from momentry.estimate.search.race import Candidates, search
from momentry.numeric.ndarrays import Array

#: Cells of the coarse sample on which starts race, for each component (awkward samples).
_CELLS_PER_COMPONENT = 20
#: A middle sample has this many times the cells; its maximum is within 10⁻³ of the rows' own.
_FINENESS = 8


def maximise(last: Stage) -> list[Maximum[Point]]:
    """The best and its rivals; none if no start gives every row a positive density."""
    problem = last.problem
    simple = problem.k == 1 and closed_placement(problem.family) is not None
    stages = [*(Stage(problem, own, last.rng) for own in _samples(problem, simple)[:-1]), last]
    first = stages[0]
    progress.note("climbing on %d points", len(first.points))
    first.finer = stages[1] if len(stages) > 1 else None
    finish, starts = partial(_finished, last), _starts(first, simple)
    retries: list[Retry[Point]] = [partial(_from_further_starts, last)]
    if problem.k == 1:
        found = _from_few_starts(stages, starts, simple)
    else:
        broad = first.count >= effort.MANY_ROWS if first.dim == 1 else first.has_latent_classes
        found = _searched(stages, starts, effort.BROAD if broad else effort.USUAL)
        retries = [partial(_retried, stages, source) for source in mixture_retries.SOURCES]
    maxima = best_first(found, finish, retries)
    if not problem.coordinates.whole.any():
        return maxima
    # The race let whole parameters be fractions, so its leaders are compared again once whole.
    rivals = maxima[1 : 1 + effort.USUAL.finalists]
    near = (own for own in rivals if problem.k > 1 or own.value > maxima[0].value - effort.NOISE)
    maxima[1:] = map(finish, near)
    distinct = {round(own.value, 1): own for own in maxima[::-1] if np.isfinite(own.value)}
    return sorted(distinct.values(), key=lambda maximum: -maximum.value)


def _samples(problem: Problem, simple: bool) -> list[Sample]:
    """From coarse to fine. One is left out where the next is hardly longer."""
    sample, family = problem.sample, problem.family
    cells = max(effort.OUTLINE, _CELLS_PER_COMPONENT * problem.k)
    if simple and len(sample.records) <= effort.MANY_ROWS:
        return [sample]
    corners = corners_and_edges(family)[0].any()
    coarsen = sample.smoothed if corners else sample.coarsened
    sizes = [cells * _FINENESS] if simple else [cells, cells * _FINENESS]
    coarse = (coarsen(size, family) for size in sizes if len(sample.records) > 4 * size)
    found = [*(other for other in coarse if other is not sample), sample]
    smooth = problem.k > 1 and not corners and not family.support[0].has_atoms
    if smooth and (values := found[0].as_values()) is not None:
        # Densities cost less than the masses of intervals, and allow EM.
        found[: len(found) > 1] = [Rows(count=values.count, points=values, exact=False)]
    return found


def _starts(stage: Stage, simple: bool) -> Array:
    """From partitions of the data and, where they say enough, from the moment equations."""
    if stage.k == 1:
        starts = single_starts(stage, simple)
    else:
        partitions = partition_starts.partitions(stage.family, stage.points, stage.lanes, stage.rng)
        starts = stage.from_partitions(partitions)
    if simple or stage.steps is not None or not len(starts):
        return starts
    return np.concatenate([starts, stage.moment_starts(starts)])


def _finished(stage: Stage, near: Maximum[Point]) -> Maximum[Point]:
    with np.errstate(all="ignore"):
        return finished(stage, stage.coordinates.of(stage.problem.canonical(near.state.theta)))


def _from_few_starts(stages: list[Stage], starts: Array, simple: bool) -> list[Maximum[Point]]:
    """Those of one component are too few to need a race."""
    first, last = stages[0], stages[-1]
    if len(starts) > 1:
        return _on_last_stage(stages, first.candidates(*first.converged(starts, rivalry=True)))
    if len(starts) and first is not last:
        starts = first.converged(starts, rivalry=True).states
        # A pass over all the rows is saved where a retry can mend what it would.
        if not simple or has_moving_support(first.family):
            starts = last.covering(starts)
    return [Maximum(Point(start), -np.inf) for start in starts]


def _from_further_starts(stage: Stage, maxima: list[Maximum[Point]]) -> list[Maximum[Point]]:
    top = maxima[0].state.ascent if maxima else None
    starts = further_starts(stage, top.z[0] if top else None, top.expansion if top else None)
    if not len(starts):
        return []
    return stage.candidates(*stage.converged(starts, rivalry=False)).maxima(Point, final=True)


def _searched(stages: list[Stage], starts: Array, spent: effort.Effort) -> list[Maximum[Point]]:
    return _on_last_stage(stages, search(stages[0], starts, spent)) if len(starts) else []


def _retried(
    stages: list[Stage], source: mixture_retries.Source, maxima: list[Maximum[Point]]
) -> list[Maximum[Point]]:
    with np.errstate(all="ignore"):
        starts = source(stages[0], maxima) if maxima else None
    return [] if starts is None else _searched(stages, starts, effort.PATIENT)


def _on_last_stage(stages: list[Stage], found: Candidates) -> list[Maximum[Point]]:
    """From the maxima on the first stage to points near those on the last, best first."""
    judged, dropped = stages[0], list[Maximum[Point]]()
    for stage in stages[1:]:
        keep = _contenders(found, stage)
        dropped += found[~keep & found.regular].maxima(Point, final=False)
        found, states = found[keep], stage.covering(found.states[keep])
        if len(states) == 1 and stage is stages[-1]:
            return [replace(found.maxima(Point, final=False)[0], state=Point(states[0])), *dropped]
        if not len(states):
            return []
        progress.note("%d maxima go on to %d points", len(states), len(stage.points))
        found, judged = stage.candidates(*stage.converged(states, rivalry=True)), stage
    return found.maxima(Point, final=judged is stages[-1]) + dropped


def _contenders(found: Candidates, finer: Stage) -> Array:
    """Marks the maxima that may yet be the best on a finer sample."""
    keep, most = np.full(len(found), len(found) < 2), effort.USUAL.finalists
    if len(found) < 2:
        return keep
    gap = effort.CONTENDER_GAP + finer.count / 10_000
    with np.errstate(all="ignore"):
        values = finer.likelihood.value(finer.coordinates.of(found.states))
    # A maximum may owe its lead to the coarse points, so it is judged on both samples.
    order, near = np.argsort(-values, kind="stable"), found.values >= found.values[0] - gap
    keep[order[values[order] > values.max() - gap][: most // 2]] = True
    reached = found.finished | (np.arange(len(found)) == 0)
    keep[np.flatnonzero(near & reached & ~found.degenerate)[:most]] = True
    # What is degenerate on coarse points may be a narrow component that they do not resolve.
    keep[np.flatnonzero(near & found.degenerate)[: most // 2]] = True
    return keep
