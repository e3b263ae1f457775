"""The estimate at the likelihood's highest regular maximum, with its standard errors."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from momentry import progress
from momentry.estimate import policy
from momentry.estimate.general.boundary import boundary
from momentry.estimate.general.finishing import Maximum, finished, released
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.maximisation import Rivals, maximise, summary_error
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.stage import Stage
from momentry.estimate.general.unvouched import was_stopped
from momentry.estimate.general.walls import bounds_with_walls
from momentry.estimate.inference.covariance import Inverse, correlations, standard_errors
from momentry.estimate.outcome import Flaws, Rival
from momentry.estimate.strategies.found import Found
from momentry.model.coordinates import Coordinates
from momentry.model.domains import Interval
from momentry.model.parameters import Values
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array

#: At a corner the slopes are those on either side, this share of a unit away.
_NUDGE = 1e-10
#: Differences are checked with their steps scaled by these.
OTHER_STEPS = (0.6, 1.7)
#: A parameter is put on an end of its domain if half the way there loses less than this.
_HARMLESS = 1e-3


def by_likelihood(problem: Problem, start: Values | None) -> Found | None:
    """From a search, or from the ``start``. None if no member makes every row possible."""
    coordinates, rng = problem.coordinates, np.random.default_rng(0)
    if start is not None:
        stage, rivals = Stage(problem, problem.sample, rng), Rivals()
        best = finished(stage, problem.position(start))
        best = finished(stage, problem.in_order(best.z))
    elif (searched := maximise(problem)) is not None:
        stage, best, rivals = searched
    else:
        return None
    if not np.isfinite(best.value):
        return None
    accurate = summary_error(problem, best.z, best.value) <= policy.SUMMARY_TOLERANCE
    if not accurate and (rows := problem.data.finer()) is not None:
        progress.note("finishing on all %d rows", len(rows.records))
        stage, accurate = Stage(problem, problem.in_units(rows), rng), True
        best = finished(
            stage,
            coordinates.of(stage.covering(coordinates.parameters(best.z[None])))[0]
            if stage.edges.any()
            else best.z,
        )
    if problem.k > 1 and ((ordered := problem.in_order(best.z)) != best.z).any():
        best = finished(stage, ordered)
    (errors, inverse, flaws), theta = _uncertainty(stage, best), coordinates.parameters(best.z)
    flaws = replace(flaws, **stage.standing(theta[None]).positions())
    flaws = replace(flaws, no_density=was_stopped(problem, best.ascent, ~(best.held | stage.edges)))
    if flaws.collapsed and problem.k == 1:
        errors, flaws = errors * np.nan, replace(flaws, limits={})
    return Found(
        z=best.z,
        theta=on_closed_ends(coordinates, best.z, best.value, flaws.limits, stage.likelihood.value),
        method="likelihood",
        errors=errors,
        correlations=correlations(problem, best.z, inverse),
        flaws=flaws,
        refit=partial(_refitted, problem, best),
        rivals=tuple(
            Rival(problem.values(theta), gap and gap * problem.weight)
            for theta, gap in rivals[: policy.RIVALS]
        ),
        value=best.value if accurate else None,
    )


def _uncertainty(stage: Stage, best: Maximum) -> tuple[Array, Inverse, Flaws]:
    """From the observed information, with its accuracy checked where it comes from differences."""
    problem, z, free = stage.problem, best.z, ~(best.held | stage.edges)
    # Rows that lie on a corner have two slopes, and a whole parameter at its wall only one.
    nudge = _NUDGE * (stage.corners & ~stage.edges)
    points = z + 100 * _NUDGE * (problem.coordinates.whole & free) + np.outer([1, -1], nudge)

    def information(likelihood: Likelihood) -> Array:
        return np.asarray(-likelihood.expansion(points[: 1 + nudge.any()]).hessian.mean(axis=0))

    def errors_from(observed: Array) -> tuple[Array, dict[str, float], Inverse]:
        limits, inverse = boundary(
            problem, z, np.nan_to_num(observed), free, stage.likelihood.value
        )
        return standard_errors(problem, z, inverse, limits) / problem.weight**0.5, limits, inverse

    smooth = (points[0] == z).all()
    observed = -best.ascent.expansion.hessian[0] if smooth else information(stage.likelihood)
    if _bent_at_wall(stage, z, observed, free):
        observed = stage.likelihood.expansion(points[:1]).metric[0]
    errors, limits, inverse = errors_from(observed)
    mismatch = 0.0
    for stretch in () if stage.likelihood.is_exact else OTHER_STEPS:
        other = Likelihood(problem.coordinates, stage.sample, None, stage.corners, stretch)
        ratios = errors_from(information(other))[0][errors > 0] / errors[errors > 0]
        mismatch = float(np.abs(np.nan_to_num(ratios, nan=2) - 1).max(initial=mismatch))
    errors[: len(z)][best.held & problem.coordinates.whole] = 0
    names, linear = problem.family.entry_names, problem.coordinates.linear
    if any(names[j] in limits for j in np.flatnonzero(linear)):
        # Such a limit can sharpen into an edge, whose curvature at one row says nothing of errors.
        errors[: len(z)][linear & (observed.diagonal() > stage.count**2)] = np.nan
    return (
        errors,
        inverse,
        Flaws(
            limits=limits,
            edges=tuple(names[j] for j in np.flatnonzero(stage.edges)),
            converged=bool(best.ascent.converged[0]) or bool(limits),
            derivative_error=mismatch,
        ),
    )


def _bent_at_wall(stage: Stage, z: Array, observed: Array, free: Array) -> bool:
    """Whether a whole parameter rests on its wall, where the likelihood is not concave.

    The squared scores then measure the information, as the curvature cannot.
    """
    whole = stage.coordinates.whole & free
    if not whole.any() or np.linalg.eigvalsh(np.nan_to_num(observed[free][:, free]))[0] > 0:
        return False
    return bool((bounds_with_walls(stage.likelihood, z).low >= z - _NUDGE)[whole].any())


def on_closed_ends(
    coordinates: Coordinates,
    z: Array,
    top: float,
    limits: Mapping[str, float],
    height: Callable[[Array], Array],
) -> Array:
    """A parameter that runs to an end of its domain is put there, if the domain holds that end.

    One that only gets there together with another stays, for alone it would ruin the fit.
    """
    family, theta = coordinates.family, coordinates.parameters(z)
    weights = {name for simplex in family.simplexes for name in simplex.free}
    for name, end in limits.items():
        domain = family.domains.get(name)
        if isinstance(domain, Interval) and name not in weights and domain.contains(end):
            nearer, j = theta.copy(), family.slices[name]
            nearer[j] = (theta[j] + end) / 2
            with np.errstate(all="ignore"):
                value = height(coordinates.of(nearer[None]))[0]
            if not value < top - _HARMLESS:
                theta[j] = end
    return theta


def _refitted(problem: Problem, best: Maximum, frequencies: Array) -> Array:
    """Each lane climbs from the estimate: one by one, where Newton's method is not enough."""
    coordinates, rng = problem.coordinates, np.random.default_rng(0)
    stage, start = Stage(problem, problem.sample, rng), released(coordinates, best.z)
    if stage.corners.any() or coordinates.whole.any():
        resampled = map(problem.reweighted, frequencies)
        ends = [finished(Stage(again, again.sample, rng), start).z for again in resampled]
        return coordinates.parameters(np.array(ends))
    likelihood = Likelihood(coordinates, problem.sample, frequencies / problem.weight)
    found = newton.ascend(
        likelihood.expansion,
        np.tile(start, (len(frequencies), 1)),
        coordinates.bounds,
        size=stage.count,
        tolerance=1e-6,
        iterations=200,
        frozen=best.held,
        halt=partial(stage.is_narrow, 1e-3)
        if (stage.judge.watchful or stage.towers) and not best.held.any()
        else None,
    )
    return coordinates.parameters(found.z)
