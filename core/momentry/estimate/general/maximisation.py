"""From no starting values to the highest regular maximum of the likelihood.

Many starts race on a few points that stand for the data, and the best few go on to finer ones.
So the cost does not grow with the number of rows.
"""

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.sample import Sample
from momentry.estimate import policy
from momentry.estimate.general.corners import corners_and_edges, has_moving_support
from momentry.estimate.general.finishing import Maximum, finished
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.placement import Shapes, closed_placement
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.retries import above_even, off_spike, with_idle_used
from momentry.estimate.general.single_starts import further_starts, single_starts
from momentry.estimate.general.stage import Stage
from momentry.estimate.general.widths import Judge
from momentry.estimate.search import partition_starts
from momentry.estimate.search.race import Field, rounds_for, searched
from momentry.numeric.ndarrays import Array

#: So many regular maxima, and so many spikes, go on to a finer sample.
_CONTENDERS, _SPIKES = 4, 2

#: A component whose deviation is below so many of a summary's cells is too narrow for it.
_FEW_CELLS = 2.0

#: A state near another maximum, and how far it lies below the best, where that is known.
Rivals = list[tuple[Array, float | None]]


def _samples(problem: Problem, simple: bool) -> list[Sample]:
    """From coarse to fine. One is left out where the next is hardly longer."""
    sample, family = problem.sample, problem.family
    cells = max(policy.LEAST_COARSE_CELLS, policy.COARSE_CELLS_PER_COMPONENT * problem.k)
    if simple and len(sample.records) <= policy.DIRECT_POINTS:
        return [sample]
    corners = corners_and_edges(family)[0].any()
    coarsen = sample.smoothed if corners else sample.coarsened
    sizes = [cells * policy.MIDDLE_FINENESS] if simple else [cells, cells * policy.MIDDLE_FINENESS]
    coarse = (coarsen(size, family) for size in sizes if len(sample.records) > 4 * size)
    found = [*(other for other in coarse if other is not sample), sample]
    smooth = problem.k > 1 and not corners and not family.support[0].has_atoms
    if smooth and (values := found[0].as_values()) is not None:
        # Densities cost less than the masses of intervals, and allow EM.
        found[: len(found) > 1] = [Rows(count=values.count, points=values, exact=False)]
    return found


def _starts(stage: Stage, simple: bool) -> Array:
    """From partitions of the data and, where they say enough, from the moment equations."""
    problem, family = stage.problem, stage.family
    if problem.k > 1:
        starts = stage.from_partitions(
            partition_starts.partitions(family, stage.points, stage.lanes, stage.rng)
        )
    else:
        starts = single_starts(stage, simple)
    if simple or stage.steps is not None or not len(starts):
        return starts
    return np.concatenate([starts, stage.moment_starts(starts)])


def maximise(problem: Problem) -> tuple[Stage, Maximum, Rivals] | None:
    """None if no start gives every row a positive density."""
    rng = np.random.default_rng(0)
    simple = problem.k == 1 and closed_placement(problem.family) is not None
    stages = [Stage(problem, sample, rng) for sample in _samples(problem, simple)]
    first, last = stages[0], stages[-1]
    progress.note("climbing on %d points", len(first.points))
    first.finer = stages[1] if len(stages) > 1 else None
    states, rivals = _starts(first, simple), Rivals()
    if len(states) > 1:
        states, rivals = _through(stages, _first_field(first, states))
    elif len(states) and first is not last:
        states = first.converged(states)[0]
        # A pass over all the rows is saved where `further_starts` can mend what it would.
        if not simple or has_moving_support(problem.family):
            states = last.covering(states)
    best = None
    if len(states):
        with np.errstate(all="ignore"):
            best = finished(last, problem.coordinates.of(problem.canonical(states[0])))
    if problem.k == 1:
        best, rivals = _with_further(last, best, rivals)
    if best is None:
        return None
    if problem.k > 1 and np.isfinite(best.value):
        best, rivals = _rescued(first, last, best, rivals)
    if problem.coordinates.whole.any():
        best, rivals = _best_whole(last, best, rivals)
    return (last, best, rivals) if np.isfinite(best.value) else None


def _with_further(
    stage: Stage, best: Maximum | None, rivals: Rivals
) -> tuple[Maximum | None, Rivals]:
    """For one component, after the climbs from any further starts."""
    ended = (best.z, best.ascent.expansion) if best else (None, None)
    states = further_starts(stage, *ended)
    if not len(states):
        return best, rivals
    with np.errstate(all="ignore"):
        found = [*filter(None, [best]), *(finished(stage, z) for z in stage.coordinates.of(states))]
    top, *others = sorted(found, key=lambda maximum: -maximum.value)
    rise = top.value - found[0].value
    near = [(stage.coordinates.parameters(other.z), top.value - other.value) for other in others]
    more: Rivals = [(state, gap) for state, gap in near if 1e-3 < gap < np.inf]
    more += [(state, None if gap is None else gap + rise) for state, gap in rivals]
    return top, sorted(more, key=lambda rival: np.inf if rival[1] is None else rival[1])


def _first_field(stage: Stage, starts: Array) -> Field:
    """The maxima on the coarsest sample. The starts of one component are too few to need a race."""
    if (k := stage.problem.k) == 1:
        return stage.field(*stage.converged(starts))
    # With many rows, moves cost more than taking the leaders to their maxima.
    many = stage.count >= policy.MOMENT_START_ROWS
    finalists = (
        policy.FINALISTS_WITH_MANY_ROWS
        if many and stage.family.dim == 1
        else policy.FINALISTS * stage.effort
    )
    return searched(stage, starts, finalists, rounds_for(k, stage.work * stage.lanes), not many)


def _through(stages: list[Stage], field: Field) -> tuple[Array, Rivals]:
    """From the maxima on the first stage to states near those on the last, best first."""
    judged, rivals = stages[0], Rivals()
    for stage in stages[1:]:
        field, dropped = _contenders(field, stage)
        rivals += [(state, None) for state in dropped.states[dropped.regular]]
        states = stage.covering(field.states)
        if not len(states) or (len(states) == 1 and stage is stages[-1]):
            break
        progress.note("%d maxima go on to %d points", len(states), len(stage.points))
        field, judged = stage.field(*stage.converged(states)), stage
    else:
        states = field.states
    others = field[1:][field.regular[1:]]
    known = others.converged & (judged is stages[-1])
    gaps = field.values[:1] - others.values
    near = zip(others.states, gaps, known, strict=True)
    return states, [*((state, float(gap) if sure else None) for state, gap, sure in near), *rivals]


def _rescued(first: Stage, last: Stage, best: Maximum, rivals: Rivals) -> tuple[Maximum, Rivals]:
    """After a second search, where the first has ended badly."""
    others = np.array([best.z, *(state for state, _ in rivals)])[1:]
    regular, further = off_spike(first, last, best, others)
    if regular is not best:
        best, rivals = regular, [(state, None) for state in further]
    used = with_idle_used(first, last, best)
    if (higher := above_even(first, last, used)) is not used:
        rivals = [(last.coordinates.parameters(used.z), best.value - used.value), *rivals]
    return higher, [
        (state, None if gap is None else gap + higher.value - best.value) for state, gap in rivals
    ]


def _best_whole(stage: Stage, best: Maximum, rivals: Rivals) -> tuple[Maximum, Rivals]:
    """The race let whole parameters be fractions, so its leaders are compared again once whole."""
    problem, coordinates = stage.problem, stage.coordinates
    states = stage.covering(np.array([best.z, *(state for state, _ in rivals[:_CONTENDERS])])[1:])
    with np.errstate(all="ignore"):
        found = [best, *(finished(stage, coordinates.of(problem.canonical(s))) for s in states)]
    best, *others = sorted(found, key=lambda maximum: -maximum.value)
    gaps = [(coordinates.parameters(other.z), best.value - other.value) for other in others]
    return best, [(state, gap) for state, gap in gaps if policy.SAME_MAXIMUM < gap < np.inf]


def _contenders(field: Field, finer: Stage) -> tuple[Field, Field]:
    """The maxima that may yet be the best on a finer sample, and the rest."""
    if len(field) < 2:
        return field, field[:0]
    gap = policy.CONTENDER_GAP + policy.CONTENDER_GAP_PER_ROW * finer.count
    with np.errstate(all="ignore"):
        values = finer.likelihood.value(finer.coordinates.of(field.states))
    # A maximum may owe its lead to the coarse points, so it is judged on both samples.
    near = (field.values >= field.values[0] - gap) & (field.finished | (np.arange(len(field)) == 0))
    order = np.argsort(-values, kind="stable")
    keep = np.zeros(len(field), dtype=bool)
    keep[order[values[order] > values.max() - gap][: _CONTENDERS // 2]] = True
    keep[np.flatnonzero(near & ~field.accidental)[:_CONTENDERS]] = True
    # A spike on coarse points may be a narrow component that they do not resolve.
    keep[np.flatnonzero((field.values >= field.values[0] - gap) & field.accidental)[:_SPIKES]] = (
        True
    )
    return field[keep], field[~keep]


def summary_error(problem: Problem, z: Array, value: float) -> float:
    """About how far ``value``, the log-likelihood on a summary, lies from that on the rows."""
    sample, family = problem.sample, problem.family
    if sample.exact:
        return 0.0
    assert sample.points
    if sample.dim > 1 or not len(z) or not np.isfinite(value):
        return np.inf
    if problem.k > 1:
        shapes = Shapes.of(family, problem.coordinates.parameters(z[None]))
        if (
            shapes.variances[..., 0] < (_FEW_CELLS * Judge(family, sample).cells(shapes)) ** 2
        ).any():
            return np.inf
    coarse = sample.coarsened(len(sample.points) // 3, family)
    others = list(Likelihood(problem.coordinates, coarse).value(z[None]))
    corners, edges = corners_and_edges(family)
    # A summary keeps the least and the greatest value, on which a single family's edges rest.
    if (corners := corners & ~(edges & (problem.k == 1))).any():
        # A corner or an edge is placed no better than to the gap between two points.
        moves = (
            np.median(np.diff(sample.points.x)) / problem.coordinates.unit * np.eye(len(z))[corners]
        )
        nearby = Likelihood(problem.coordinates, sample).value(np.vstack([z + moves, z - moves]))
        others += filter(np.isfinite, nearby)
    return float(np.abs(value - np.array(others)).max())
