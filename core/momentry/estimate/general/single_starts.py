"""Starts for a family of one component, whose likelihood too can have several maxima.

A tail too heavy for moments lets a member sit on either of two groups of rows. The density of a sum
can have crests, which match the rows in several ways. And where some rows are far more precise than
others, each set can ask for a dispersion of its own. `first_starts` and `across_dispersion` take
many samples at once, for the groups of a table; the other public functions take one.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from momentry.data.samples.conditions import Condition
from momentry.data.samples.observed import Observed
from momentry.estimate import effort
from momentry.estimate.general.class_starts import likeliest_guesses
from momentry.estimate.general.corners import has_moving_support
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.moving_ends import movers_of
from momentry.estimate.general.placement import Shapes, approached, closed_placement, place
from momentry.estimate.general.quantile_starts import guesses_around
from momentry.estimate.general.stage import Stage
from momentry.estimate.general.standard_members import standard_members
from momentry.estimate.search.partition_starts import best_runs, one_hot
from momentry.estimate.units import can_shift, quartile_shapes
from momentry.model.coordinates import Coordinates, coordinates_of
from momentry.model.family import Family
from momentry.model.moments.spreads import spreads
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Expansion, Objective
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table

#: A fit is hopeless if its mean log density is this far below that of an even spread of the rows.
_HOPELESS = 20.0
#: Members with the data's mean are scored on a grid: at variances so many standard errors from the
#: data's, and so far along each direction that changes neither. Its highest peaks are starts.
_ERRORS, _ASIDE = np.linspace(-3, 3, 13), np.linspace(-4.5, 4.5, 7)
#: Guesses at a member without moments are scored on a sample of so many cells.
_GUESS_CELLS = 8
#: Rows are uneven if the mean of a condition is this many times its harmonic mean.
_UNEVEN = 1.5
#: The profile is taken at these logarithms of the dispersion, from the data's.
_DISPERSIONS = np.arange(-11.0, 4)
#: A parameter is vague within so many standard errors of 0. On its way to a limit it is held here.
_SURE, _FAR_OUT = 4.0, (100.0, 10_000.0)


class Starts(NamedTuple):
    """Coordinates, and the sample that each is for."""

    z: Array
    samples: Array


def single_starts(stage: Stage, simple: bool) -> Array:
    """The states for the first climb. A ``simple`` family has a closed form for its start."""
    if not stage.family.has_spread:
        if len(stage.family.factors) > 1:
            return stage.from_partitions(np.ones((1, 1, len(stage.points))))
        return stage.coordinates.parameters(likeliest_guesses(stage.coordinates, stage.points))
    if simple and not stage.family.derived_formulas:
        return stage.placed(_overall(stage))
    found = first_starts(
        stage.coordinates,
        _overall(stage),
        Ragged.of([stage.points]),
        lambda z, _: stage.likelihood.value(z),
    )
    states = stage.coordinates.parameters(found.z)
    if stage.ends and standard_members(stage.family):
        # If this climb finds no regular maximum, the spacings are searched from all the guesses.
        return states
    if not _needs_guesses(stage.family):
        return stage.covering(states)
    outline = Likelihood(stage.coordinates, stage.sample.coarsened(_GUESS_CELLS, stage.family))
    problem = stage.problem
    guesses = _likeliest_guesses(
        stage.coordinates, stage.points.x, problem.mean[0], problem.scale[0], outline.value
    )
    return stage.covering(np.vstack([states, guesses]))


def _needs_guesses(family: Family) -> bool:
    """Quartiles alone place neither a shape beside a place and a width, nor an end."""
    return _is_guessed(family) and family.size >= 2 + (not has_moving_support(family))


def guessed_starts(
    coordinates: Coordinates,
    overall: Shapes,
    points: Ragged,
    value: Callable[[Array, Array], Array],
) -> Starts:
    """For groups, the guesses that a single fit adds to its `first_starts`.

    Many rows tell one shape beside a location and a scale, so those are spared.
    """
    family, found = coordinates.family, [np.empty((0, coordinates.family.size))] * len(points)
    if _needs_guesses(family) and not has_moving_support(family):
        plain = family.size == 3 and can_shift(family)
        for i in np.flatnonzero(~(plain & (points.counts > effort.OUTLINE))).tolist():
            place, width = overall.means.flat[i], overall.variances.flat[i] ** 0.5
            score = partial(_on_sample, value, i)
            found[i] = _likeliest_guesses(
                coordinates, points.table(i).values[:, 0], place, width, score
            )
    samples = np.arange(len(points)).repeat(list(map(len, found)))
    return Starts(coordinates.of(np.concatenate(found)), samples)


def _on_sample(value: Callable[[Array, Array], Array], sample: int, z: Array) -> Array:
    return value(z, np.full(len(z), sample))


@np.errstate(all="ignore")
def _likeliest_guesses(
    coordinates: Coordinates, x: Array, place: float, width: float, score: Callable[[Array], Array]
) -> Array:
    """A few members that cover the values x, and differ in most parameters."""
    family, extremes = coordinates.family, np.array([x.min(), x.max()])
    theta = guesses_around(family, extremes, place, width)
    values = score(coordinates.of(theta))
    if has_moving_support(family):
        low, high = family.ends(family.unpack(theta))
        values[(low > extremes[0]) | (high < extremes[1])] = -np.inf
    chosen: list[int] = []
    while len(chosen) < effort.USUAL.finalists and values.max() > -np.inf:
        chosen.append(best := int(values.argmax()))
        values[(theta != theta[best]).sum(axis=1) <= family.size / 2] = -np.inf
    return theta[chosen]


@np.errstate(all="ignore")
def further_starts(stage: Stage, z: Array | None, expansion: Expansion | None) -> Array:
    """The states for a second attempt; mostly there are none.

    The first has ended at ``z``, with this expansion in one lane, or found no member at all.
    """
    problem, sample, coordinates = stage.problem, stage.sample, stage.coordinates
    value = -np.inf if expansion is None else float(expansion.value[0])
    if not stage.family.has_spread:
        return np.empty((0, stage.family.size))
    if z is None or is_hopeless(value, stage.count, np.log(problem.scale).sum()):
        return _wider(stage, value)
    assert expansion
    vague = are_near_limits(stage.family, z[None], expansion.hessian, np.array([stage.count]))[0]
    limits = _towards_limits(stage, z, vague) if vague.any() else np.empty((0, len(z)))
    if not (isinstance(sample, Observed) and sample.conditions):
        return limits
    records = sample.records
    columns = Ragged(records.values[:, 2:], records.frequencies, np.array([0, len(records)]))
    if not are_uneven(sample.conditions, columns)[0]:
        return limits
    coarse = sample.coarsened(effort.COARSE_ROWS, stage.family)
    likelihood = stage.likelihood if coarse is sample else Likelihood(coordinates, coarse)
    found = across_dispersion(coordinates, z[None], problem.scale**2, likelihood.expansion)
    return np.vstack([limits, coordinates.parameters(found.z)]) if len(found.z) else limits


def are_near_limits(family: Family, z: Array, hessians: Array, counts: Array) -> Array:
    """Marks, in each lane, the real parameters that are vague and whose limits are members.

    Such a limit can be an edge at the outermost row, with a valley between it and the maximum.
    Many rows rule it out unless the maximum is well on the way there.
    """
    limited = coordinates_of(family).linear & [bool(family.limit(n)) for n in family.entry_names]
    if not limited.any():
        return np.zeros(z.shape, dtype=bool)
    variances = np.linalg.pinv(np.nan_to_num(-hessians, posinf=0, neginf=0)).diagonal(0, 1, 2)
    possible = (counts[:, None] < effort.COARSE_ROWS) | (np.abs(z) > _SURE)
    return np.asarray(limited & possible & (z**2 < _SURE**2 * variances) & (abs(z) < _FAR_OUT[0]))


def _towards_limits(stage: Stage, z: Array, which: Array) -> Array:
    """The other parameters follow, as these are held ever further out."""
    for size in _FAR_OUT:
        z = np.where(which, np.copysign(size, z), z)
        z = stage.ascended(z[None], effort.NEGLIGIBLE, effort.NEAR_STEPS, frozen=which).z[0]
    return stage.coordinates.parameters(z[None])


def _overall(stage: Stage) -> Shapes:
    problem = stage.problem
    return Shapes.single(problem.mean[None], problem.scale[None] ** 2).inside(stage.family)


def is_hopeless(value: Array | float, count: Array | float, log_scale: Array | float) -> Array:
    """Whether some row has almost no density: it outweighs the rest, and the climb stalls."""
    return ~np.asarray(value > count * (np.minimum(-log_scale, 0) - _HOPELESS))


def _wider(stage: Stage, value: float) -> Array:
    """The best of ever wider members, if it is above this log-likelihood."""
    overall, rows = _overall(stage), stage.points.values
    factors = 4.0 ** np.arange(1, 21)
    wider = overall.taking(np.zeros(len(factors), dtype=int)).widened(factors)
    # Where the variance is bounded by the mean, only a move of the mean reaches a far row.
    extremes = Shapes.single(np.array([rows.min(0), rows.max(0)]), overall.variances[[0, 0], 0])
    z = place(stage.coordinates, wider.joined(extremes), stage.rng)
    values = stage.likelihood.value(z)
    best = values.argmax(axis=0, keepdims=True)
    return stage.coordinates.parameters(z[best[values[best] > value]])


@np.errstate(all="ignore")
def first_starts(
    coordinates: Coordinates,
    overall: Shapes,
    points: Ragged,
    value: Callable[[Array, Array], Array],
) -> Starts:
    """For samples with these places and spreads, and with these points in order.

    ``value`` gives the log-likelihoods of members, each on the sample that is named for it.
    """
    family, every, rng = coordinates.family, np.arange(len(overall)), np.random.default_rng(0)
    if _is_guessed(family) and movers_of(family).any():
        return _covering_guesses(coordinates, overall, points, value)
    if family.dim == 1 and not family.has_moments:
        parts = [_parts(family, points.table(i), overall.variances[i]) for i in every.tolist()]
        samples = np.append(every, every.repeat(list(map(len, parts))))
        return Starts(place(coordinates, overall.joined(*parts).inside(family), rng), samples)
    overall = overall.inside(family)
    if not family.has_moments or (closed_placement(family) and not family.derived_formulas):
        return Starts(place(coordinates, overall, rng), every)
    if family.dim > 1:
        samples = every.repeat(effort.USUAL.finalists)
        return Starts(place(coordinates, overall.taking(samples), rng), samples)
    z = place(coordinates, overall, rng)
    grid = _grid(coordinates, z, overall, points.counts)
    members = grid.reshape(len(z), -1, family.size)
    values = value(members.reshape(-1, family.size), every.repeat(members.shape[1]))
    values = values.reshape(grid.shape[:-1])
    heights = np.where(_peaks(values, 1) & _peaks(values, 2), values, -np.inf).reshape(len(z), -1)
    best = every[:, None], np.argsort(-heights, axis=1)[:, : effort.USUAL.finalists]
    chosen = np.isfinite(heights[best])
    return Starts(np.vstack([members[best][chosen], z]), np.r_[chosen.nonzero()[0], every])


def _is_guessed(family: Family) -> bool:
    """Whether `guesses_around` serves it."""
    plain = family.dim == 1 and len(family.components) == 1
    return plain and not (family.has_moments or family.underlying)


def _covering_guesses(
    coordinates: Coordinates,
    overall: Shapes,
    points: Ragged,
    value: Callable[[Array, Array], Array],
) -> Starts:
    """For each sample the likeliest guess, since one from its quartiles may miss its extremes."""
    every, extremes, found = np.arange(len(overall)), points.extremes(), []
    if standard := standard_members(coordinates.family):
        widths = overall.variances.ravel() ** 0.5
        z = coordinates.of(standard.around(overall.means.ravel(), widths, extremes))
        values = value(z.reshape(-1, z.shape[2]), every.repeat(z.shape[1]))
        return Starts(z[every, values.reshape(z.shape[:2]).argmax(axis=1)], every)
    for i, (centre, variance) in enumerate(
        zip(overall.means.flat, overall.variances.flat, strict=True)
    ):
        theta = guesses_around(coordinates.family, extremes[i], centre, variance**0.5)
        low, high = coordinates.family.ends(coordinates.family.unpack(theta))
        covers = (low <= extremes[i, 0]) & (high >= extremes[i, 1])
        z = coordinates.of(theta[covers] if covers.any() else theta[:1])
        found.append(z[value(z, np.full(len(z), i)).argmax()])
    return Starts(np.array(found), every)


def _parts(family: Family, points: Table, variance: Array) -> Shapes:
    """Each side of the likeliest split of the points; and the least, if oddly near the end."""
    x, frequencies = points.values[:, 0], points.frequencies
    masses = one_hot(best_runs(x, frequencies, 2), 2) * frequencies
    medians, deviations = quartile_shapes(x[:, None], masses)
    gap = x[0] - family.support[0].ends[0]
    if 0 < gap < 0.01 * np.sqrt(variance[0]) / points.count:
        medians, deviations = np.vstack([medians, x[:1]]), np.vstack([deviations, [gap]])
    return Shapes.single(medians, np.where(deviations > 0, deviations**2, 1e-3 * variance))


def _spread_slopes(coordinates: Coordinates, z: Array) -> Array:
    """The gradients of the mean and of the variance, of shape (lanes, 2, parameters)."""
    theta, chain = coordinates.with_jacobian(z)
    slopes = spreads(coordinates.family).with_gradients(theta)[:, :, 0, 0, 1:].swapaxes(0, 1)
    return np.asarray(np.nan_to_num(slopes @ chain))


def _grid(coordinates: Coordinates, z: Array, overall: Shapes, counts: Array) -> Array:
    """Members around each z, of shape (samples, places aside, variances, parameters)."""
    size, centres = z.shape[1], z[:, None]
    if size > 2:
        aside = np.linalg.svd(_spread_slopes(coordinates, z))[2][:, 2:]
        aside /= np.abs(aside).max(axis=2, keepdims=True)
        centres = centres + (aside[:, :, None] * _ASIDE[:, None]).reshape(len(z), -1, size)
    starts = centres[:, :, None].repeat(len(_ERRORS), axis=2)
    samples = np.arange(len(z)).repeat(starts[0].size // size)
    errors = np.sqrt(2 / counts[samples]).clip(0.02, 0.3) * np.resize(_ERRORS, len(samples))
    shapes = overall.taking(samples).widened(np.exp(errors))
    return approached(coordinates, shapes, starts.reshape(-1, size)).reshape(starts.shape)


def _peaks(heights: Array, axis: int) -> Array:
    """Marks the heights that are above their neighbours along an axis; an end has only one."""
    rises = np.diff(heights, axis=axis, prepend=-np.inf) > 0
    return np.asarray(rises & (np.diff(heights, axis=axis, append=-np.inf) <= 0))


def are_uneven(conditions: Sequence[Condition], columns: Ragged) -> Array:
    """Marks the samples in which, by the columns of their conditions, some rows say far more."""
    powers = [2 if own.power else 1 for own in conditions for _ in range(own.width)]
    sizes = np.abs(columns.values[:, : len(powers)]) ** powers + 1e-300
    terms = np.stack([sizes, 1 / sizes, 0 * sizes + 1], axis=2) * columns.frequencies[:, None, None]
    total, inverse, count = np.add.reduceat(terms, columns.starts[:-1]).T
    return np.asarray((total * inverse > _UNEVEN * count**2).any(axis=0))


@lru_cache(maxsize=128)
def _widening(family: Family) -> Array:
    """A direction in which the variance grows and the mean stays; all 0 if there is none."""
    coordinates = coordinates_of(family)
    member = coordinates.random(np.random.default_rng(0), 1, 0.1)
    of_mean, of_variance = _spread_slopes(coordinates, member)[0] * ~coordinates.linear
    found = of_variance - of_mean * (of_mean @ of_variance) / (of_mean @ of_mean + 1e-300)
    longest = np.abs(found).max()
    return np.asarray(found / longest if longest > 1e-6 * np.abs(of_variance).max() else 0 * found)


def across_dispersion(
    coordinates: Coordinates, z: Array, variances: Array, objective: Objective
) -> Starts:
    """The other peaks of each sample's profile across the dispersion, its two limits included.

    Each sample has a maximum at its row of ``z``, and the variance that is given for it.
    """
    family, every = coordinates.family, np.arange(len(z))
    if not (widening := _widening(family)).any():
        return Starts(z[:0], every[:0])
    means = spreads(family)(coordinates.parameters(z))[0][:, 0]
    centres = place(coordinates, Shapes.single(means, variances[:, None]), np.random.default_rng(0))
    grid = (centres[:, None] + widening * _DISPERSIONS[:, None]).reshape(-1, family.size)
    held = int(np.abs(widening).round(6).argmax())
    expansion = objective(grid, every.repeat(len(_DISPERSIONS)))
    heights = _step_up(grid, expansion, np.arange(family.size) != held).reshape(len(z), -1)
    own = ((z - centres)[:, held] * widening[held]).clip(_DISPERSIONS[0], _DISPERSIONS[-1])
    others = _peaks(heights, 1) & (np.abs(own[:, None] - _DISPERSIONS) >= 1)
    return Starts(grid[others.ravel()], others.nonzero()[0])


def _step_up(z: Array, here: Expansion, free: Array) -> Array:
    """Move z by one of Newton's steps in the free coordinates; return the heights it promises."""
    bends, axes = np.linalg.eigh(
        np.where(np.isfinite(here.hessian), here.hessian, 0)[:, free][:, :, free]
    )
    slopes = (here.gradient[:, None, free] @ axes)[:, 0]
    steps = slopes / (np.abs(bends) + 1e-300)
    moves = (axes @ steps[..., None])[..., 0]
    z[:, free] += moves.clip(-1, 1)
    length = np.abs(moves).max(axis=1, initial=0)
    gains = np.vecdot(steps, slopes) / 2 / np.maximum(length, 1)
    return np.asarray(np.fmax(here.value + gains, -np.inf))
