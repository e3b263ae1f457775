"""A second search, for when the first ends on a spike, with an idle component, or provably low.

A race favours lanes that are on their way to a spike, and takes maxima of nearly one height as the
same. So here no lane is dropped for being behind.
"""

from dataclasses import replace

import numpy as np

from momentry import progress
from momentry.estimate import policy
from momentry.estimate.general.finishing import Maximum, finished
from momentry.estimate.general.placement import Shapes, closed_placement
from momentry.estimate.general.stage import Stage
from momentry.estimate.general.widths import Standing
from momentry.estimate.search import partition_starts
from momentry.estimate.search.em import posterior
from momentry.estimate.search.moves import seedings
from momentry.numeric.ndarrays import Array

#: Each start takes so many cheap steps before Newton's.
_CHEAP_STEPS = 6
#: So many of the maxima are finished, in turn, until one stays free of spikes.
_MOST_TRIED = 6
#: An idle component is tried at so many places, and put to use for this much log-likelihood.
_SEEDS, _LEAST_USE = 12, 1e-3
#: Members of one variance take so many steps. They are given up once they would not come so near
#: the leader even at the pace of their latest step.
_EVEN_STEPS, _NEAR = 20, 3.0
#: So many starts have random widths, and take so many steps before they are judged.
_UNEVEN_LANES, _UNEVEN_STEPS = 200, 20
#: The logarithms of their variances lie up to this far below that of the data.
_LOG_VARIANCES = 6.0


def _standing(stage: Stage, best: Maximum) -> Standing:
    return stage.standing(stage.coordinates.parameters(best.z[None]))


def _seedings(stage: Stage, best: Maximum, component: int) -> Array:
    fit = stage.fitted(stage.coordinates.parameters(best.z))
    with np.errstate(all="ignore"):
        return seedings(fit, component, min(_SEEDS, 2 * stage.lanes))


def _maxima(stage: Stage, starts: Array) -> tuple[Array, Array, Array]:
    """Those without an accidental spike, best first; their values; and which have no idle part."""
    if len(starts):
        starts, values = stage.advanced(starts, _CHEAP_STEPS, rivalry=False)
        starts = starts[np.isfinite(values) & ~stage.standing(starts).accidental.any(axis=1)]
    if not len(starts):
        return starts, np.empty(0), np.empty(0, dtype=bool)
    states, values, _ = stage.each_converged(starts)
    standing, order = stage.standing(states), np.argsort(-values, kind="stable")
    order = order[np.isfinite(values[order]) & ~standing.accidental[order].any(axis=1)]
    return states[order], values[order], np.asarray(~standing.redundant[order].any(axis=1))


def _finished(stage: Stage, state: Array) -> Maximum | None:
    """None if the state leads to an accidental spike, or misses a row."""
    for start in stage.covering(state[None]):
        with np.errstate(all="ignore"):
            found = finished(stage, stage.coordinates.of(stage.problem.canonical(start)))
        if np.isfinite(found.value) and not _standing(stage, found).accidental.any():
            return found
    return None


def off_spike(first: Stage, last: Stage, best: Maximum, others: Array) -> tuple[Maximum, Array]:
    """In place of an accidental spike, the best regular maximum; and states near further ones.

    It is sought on the ``first`` stage, from new starts and from the ``others`` of the race.
    """
    if not len(spikes := np.flatnonzero(_standing(last, best).accidental[0])):
        return best, others[:0]
    count = min(policy.RESCUE_FACTOR * first.lanes, int(policy.WORK_PER_STEP / first.work))
    partitions = partition_starts.partitions(
        first.family, first.points, max(count, first.lanes), first.rng
    )
    if len(spikes) == 1:
        partitions = np.concatenate([partitions, _seedings(first, best, spikes[0])])
    starts = np.concatenate([others, first.from_partitions(partitions)])
    progress.note("the leader is a spike; following %d starts to their ends", len(starts))
    states, values, busy = _maxima(first, starts)
    states = states[busy][-np.diff(values[busy], prepend=np.inf) > _LEAST_USE]
    for i, state in enumerate(states[:_MOST_TRIED]):
        found = _finished(last, state)
        if found and not _standing(last, found).redundant.any():
            return found, states[i + 1 :]
    return best, others[:0]


def with_idle_used(first: Stage, last: Stage, best: Maximum) -> Maximum:
    """Move redundant components, one by one, to wherever they raise the likelihood at all."""
    free = np.array([component.part.family.size > 0 for component in first.family.components])
    for _ in range(first.problem.k - 1):
        if not len(idle := np.flatnonzero(_standing(last, best).redundant[0] & free)):
            break
        partitions = _seedings(first, best, idle[-1])
        with np.errstate(all="ignore"):
            level = first.likelihood.value(best.z[None])[0]
        progress.note("trying an idle component at %d places", len(partitions))
        states, values, _ = _maxima(first, first.from_partitions(partitions))
        found = _finished(last, states[0]) if (values > level + _LEAST_USE).any() else None
        if not found or not found.value > best.value + _LEAST_USE:
            break
        best = found
    return best


def _is_below_even(stage: Stage, best: Maximum) -> bool:
    """Whether a member whose components have one variance is likelier.

    Those are tried that give a class to the first or last rows, which own variances cannot.
    """
    points, k, placement = stage.points, stage.problem.k, closed_placement(stage.family)
    assert stage.steps and placement
    level, order = stage.likelihood.value(best.z[None])[0], np.argsort(points.x)
    ends = [order[:1], order[:2], order[-1:], order[-2:]]
    own = stage.fitted(stage.coordinates.parameters(best.z)).classes + 1e-30
    rest = own * (1 - np.eye(k))[..., None]
    classes = np.tile(rest / rest.sum(axis=1, keepdims=True), (len(ends), 1, 1, 1))
    for lanes, rows in zip(classes, ends, strict=True):
        lanes[..., rows] = np.eye(k)[..., None]
    classes, values = classes.reshape(-1, k, len(points)), np.array(-np.inf)
    for left in reversed(range(_EVEN_STEPS)):
        shapes = Shapes.of_classes(points.values, classes * points.frequencies)
        pooled = shapes.weights[:, None] @ shapes.variances
        states = placement(replace(shapes, variances=pooled.repeat(k, axis=1)))
        classes = stage.steps.terms(states)(points.values)
        before, values = values, posterior(classes) @ points.frequencies
        if (values > level + _LEAST_USE).any():
            return True
        if not (values + left * (values - before) > level - _NEAR).any():
            break
    return False


def above_even(first: Stage, last: Stage, best: Maximum) -> Maximum:
    """In one column, a search from very unlike widths, if a shared variance would do better.

    An outlier then draws the usual starts into spikes, and hides the regular maxima.
    """
    family, k, points, rng = first.family, first.problem.k, first.points, first.rng
    untied = family.dim == 1 and family.size == 3 * k - 1
    if not (untied and first.steps and first.steps.exact and first.judge.watchful):
        return best
    with np.errstate(all="ignore"):
        if not _is_below_even(first, best):
            return best
    lanes = max(first.lanes, min(_UNEVEN_LANES, int(policy.WORK_PER_STEP / first.work)))
    progress.note("a shared variance does better; following %d starts to their ends", lanes)
    widths = np.exp(-_LOG_VARIANCES * rng.random((lanes, k, 1)))
    widths[:, 0] = 1
    means = rng.choice(points.x, (lanes, k, 1), p=points.frequencies / points.count)
    shapes = Shapes(np.full((lanes, k), 1 / k), means, widths * first.problem.scale**2)
    states, _, busy = _maxima(first, first.advanced(first.placed(shapes), _UNEVEN_STEPS)[0])
    for state in states[busy][:_MOST_TRIED]:
        if (found := _finished(last, state)) and not _standing(last, found).redundant.any():
            return found if found.value > best.value + _LEAST_USE else best
    return best
