"""The engine for any family with a density: Newton's method on its exact derivatives."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from momentry import progress
from momentry.estimate import effort, precision
from momentry.estimate.engine import Engine, Kept
from momentry.estimate.general.boundary import (
    Boundary,
    boundary,
    information_at,
    on_closed_ends,
    ridge_limits,
)
from momentry.estimate.general.corners import bounds_with_walls
from momentry.estimate.general.data_likelihood import (
    lacks_density,
    log_likelihood_of,
    summary_error,
)
from momentry.estimate.general.finishing import Point, finished, released
from momentry.estimate.general.irregular_ends import Resolved, resolved
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.moving_ends import REGULAR_ORDER, receded
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.stage import Stage
from momentry.estimate.inference.covariance import Information, Scores
from momentry.estimate.outcome import Flaws
from momentry.estimate.search.maxima import Maximum
from momentry.model.parameters import Values
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: At a corner the slopes are those on either side, this share of a unit away.
_NUDGE = 1e-10
#: Differences are checked with their steps scaled by these.
OTHER_STEPS = (0.6, 1.7)


class LikelihoodEngine(Engine[Point]):
    """The boundary decides the parameters, the flaws and the errors alike, so `maxima` finds it."""

    def __init__(self, problem: Problem, kept: Kept) -> None:
        self.problem, self.kept = problem, kept
        self.family, self.weight, self.df = problem.family, problem.weight, problem.rank
        self._stage = Stage(problem, problem.sample, np.random.default_rng(0))

    def pass_over(self, likelihood: Likelihood, count: float) -> None:
        """Climb this likelihood, of so many rows, for which the problem's own are only a sample."""
        self._stage.likelihood, self._stage.count = likelihood, count / self.weight
        self._stage.has_costly_steps = True

    def maxima(self, start: Values | None) -> list[Maximum[Point]]:
        """None if no member makes every row possible."""
        problem, coordinates, stage = self.problem, self.problem.coordinates, self._stage
        outcome = (
            resolved(stage)
            if start is None
            else Resolved([finished(stage, problem.position(start))])
        )
        if outcome.curved and (rows := problem.data.finer()) is not None:
            # Such an end rests on the few rows nearest to it, which a summary does not keep.
            stage = Stage(problem.on(own := problem.in_units(rows)), own, stage.rng)
            outcome = resolved(stage)
        if outcome.curved:
            return [self._at_irregular_end(stage, outcome)]
        found, problem = outcome.maxima, stage.problem
        if not found or not np.isfinite((best := found[0]).value):
            return []
        accurate = summary_error(problem, best.state.z, best.value) <= effort.NEGLIGIBLE
        if not accurate and (rows := problem.data.finer()) is not None:
            progress.note("finishing on all %d rows", len(rows.records))
            stage, accurate = Stage(problem, problem.in_units(rows), stage.rng), True
            z = best.state.z
            if stage.edges.any():
                z = coordinates.of(stage.covering(best.state.theta[None]))[0]
            before, best = best.value, finished(stage, z)
            found = [replace(own, value=own.value + best.value - before) for own in found]
        if ((ordered := problem.in_order(best.state.z)) != best.state.z).any():
            best = finished(stage, ordered)
        self._information, self._flaws = examined(stage, best)
        z, limits = best.state.z, self._flaws.limits
        theta = on_closed_ends(coordinates, z, best.value, limits, stage.likelihood.value)
        self._log_likelihood: float | None = problem.log_likelihood(best.value)
        if not accurate:
            self._log_likelihood, error = log_likelihood_of(problem, z, theta)
            self._flaws = replace(self._flaws, summary_error=error)
        return [replace(best, state=replace(best.state, theta=theta)), *found[1:]]

    def _at_irregular_end(self, stage: Stage, found: Resolved) -> Maximum[Point]:
        """The parameters that move such an end get no standard errors."""
        assert stage.ends and found.curved
        problem, best, self.method = stage.problem, found.maxima[0], found.method
        information, flaws = examined(*found.curved)
        orders = stage.ends.orders(best.state.theta)
        edges = np.flatnonzero(stage.ends.movers[orders <= REGULAR_ORDER].any(axis=0)).tolist()
        self._information = replace(
            information, given={**information.given, **dict.fromkeys(edges, np.nan)}
        )
        self._log_likelihood, error = problem.log_likelihood(best.value), None
        if not problem.sample.exact:
            self._log_likelihood, error = log_likelihood_of(problem, best.state.z, best.state.theta)
        self._flaws = replace(
            flaws,
            edges=tuple(problem.family.entry_names[j] for j in edges),
            end_order=float(orders.min()) if edges else None,
            summary_error=error,
        )
        return best

    def parameters(self, state: Point) -> dict[str, Any]:
        return self.problem.values(state.theta)

    def log_likelihood(self, best: Maximum[Point]) -> float | None:
        return self._log_likelihood

    def diagnose(self, best: Maximum[Point]) -> Flaws:
        return self._flaws

    def information(self, best: Maximum[Point]) -> Callable[[], Information]:
        information = self._information
        return lambda: information

    def scores(self, best: Maximum[Point]) -> Scores | None:
        """By central differences, which also give the mean of the two slopes at a corner."""
        if self._flaws.end_order is not None:
            return None
        sample, z = self.problem.sample, best.state.z
        steps = precision.STEP * np.minimum(
            self._information.inverse.unit * self._stage.count**0.5, 1
        )

        def scores(span: slice) -> Array:
            chosen = np.zeros(len(sample.records))
            chosen[span] = 1
            logs = Likelihood(self.problem.coordinates, sample.reweighted(chosen)).log_densities
            changes = [
                np.subtract(*logs(np.array([z + move, z - move]))) for move in np.diag(steps)
            ]
            return np.asarray(np.transpose(changes) / (2 * steps))

        return scores

    @property
    def records(self) -> Table:
        return self.problem.data.records

    def stage_of(self, problem: Problem) -> Stage:
        return Stage(problem, problem.sample, self._stage.rng)

    def refit(self, best: Maximum[Point], frequencies: Array) -> list[dict[str, Any]]:
        """As lanes; or one by one, where Newton's method is not enough."""
        problem, coordinates, stage = self.problem, self.problem.coordinates, self._stage
        start, held = released(coordinates, best.state.z), np.asarray(best.state.held)
        irregular = self._flaws.end_order is not None or self.method == "spacings"
        if stage.corners.any() or coordinates.whole.any() or irregular:
            others = map(problem.reweighted, frequencies)
            bounded = (own.spaced() if irregular else own for own in others)
            return [self.parameters(finished(self.stage_of(own), start).state) for own in bounded]
        found = newton.ascend(
            Likelihood(coordinates, problem.sample, frequencies / problem.weight).expansion,
            np.tile(start, (len(frequencies), 1)),
            coordinates.bounds,
            size=stage.count,
            tolerance=1e-6,
            iterations=200,
            frozen=held,
            halt=None if held.any() else partial(stage.is_degenerate, 1e-3),
        )
        return list(map(problem.values, coordinates.parameters(found.z)))


def examined(stage: Stage, best: Maximum[Point]) -> tuple[Information, Flaws]:
    """The observed information, with its accuracy checked where it comes from differences."""
    problem, coordinates, (z, ascent) = (
        stage.problem,
        stage.coordinates,
        (best.state.z, best.state.ascent),
    )
    assert ascent
    free = ~(best.state.held | stage.edges)
    # Rows that lie on a corner have two slopes, and a whole parameter at its wall only one.
    nudge = _NUDGE * (stage.corners & ~stage.edges)
    points = z + 100 * _NUDGE * (coordinates.whole & free) + np.outer([1, -1], nudge)

    def curvature(likelihood: Likelihood) -> Array:
        return np.asarray(-likelihood.expansion(points[: 1 + nudge.any()]).hessian.mean(axis=0))

    def ends(observed: Array) -> Boundary:
        return boundary(problem, z, np.nan_to_num(observed), free, stage.likelihood.value)

    smooth = (points[0] == z).all()
    observed = -ascent.expansion.hessian[0] if smooth else curvature(stage.likelihood)
    if _bent_at_wall(stage, z, observed, free):
        observed = stage.likelihood.expansion(points[:1]).metric[0]
    found, mismatch = ends(observed), 0.0
    information, limits = information_at(problem, z, found), found.limits
    for stretch in () if stage.likelihood.is_exact else OTHER_STEPS:
        other = Likelihood(coordinates, stage.sample, None, stage.corners, stretch)
        errors, others = information.errors(), information_at(problem, z, ends(curvature(other)))
        ratios = others.errors()[errors > 0] / errors[errors > 0]
        mismatch = float(np.abs(np.nan_to_num(ratios, nan=2) - 1).max(initial=mismatch))
    names, given = problem.family.entry_names, dict(information.given)
    given |= dict.fromkeys(np.flatnonzero(best.state.held & coordinates.whole).tolist(), 0.0)
    if any(names[j] in limits for j in np.flatnonzero(coordinates.linear)):
        # Such a limit can sharpen into an edge, whose curvature at one row says nothing of errors.
        sharp = coordinates.linear & (observed.diagonal() > stage.count**2)
        given |= dict.fromkeys(np.flatnonzero(sharp).tolist(), np.nan)
    piled_up = best.collapsed and stage.k == 1
    gone = np.flatnonzero(receded(problem.family, best.state.theta[None], stage.sample)[0])
    if len(gone):
        limits = {names[j]: float(np.copysign(np.inf, best.state.theta[j])) for j in gone}
    if rising := stage.k == 1 and not (best.converged or limits):
        limits = ridge_limits(stage, ascent)
    # On a ridge that still rises, the curvature where the climb stopped says nothing.
    if piled_up or len(gone) or rising:
        given = dict.fromkeys(range(len(information.chain)), np.nan)
    flaws = Flaws(
        limits={} if piled_up else limits,
        edges=tuple(names[j] for j in np.flatnonzero(stage.edges)),
        converged=best.converged or bool(limits),
        derivative_error=mismatch,
        no_density=_was_stopped(problem, ascent, free),
        **stage.diagnose(best.state.theta[None]).positions(),
    )
    return replace(information, scale=information.scale / problem.weight**0.5, given=given), flaws


def _bent_at_wall(stage: Stage, z: Array, observed: Array, free: Array) -> bool:
    """Whether a whole parameter rests on its wall, where the likelihood is not concave.

    The squared scores then measure the information, as the curvature cannot.
    """
    whole = stage.coordinates.whole & free
    if not whole.any() or np.linalg.eigvalsh(np.nan_to_num(observed[free][:, free]))[0] > 0:
        return False
    return bool((bounds_with_walls(stage.likelihood, z).low >= z - _NUDGE)[whole].any())


def _was_stopped(problem: Problem, ascent: newton.Ascent, free: Array) -> bool:
    """Whether the likelihood still rises along the ``free`` coordinates, to unknown densities."""
    if "logpdf" not in problem.family.derived_formulas:
        return False
    gradient = np.nan_to_num(ascent.expansion.gradient[0]) * free
    metric = np.nan_to_num(ascent.expansion.metric[0]) * np.outer(free, free)
    step = np.linalg.lstsq(metric, gradient)[0]
    if not gradient @ step / 2 > effort.CLEAR_GAIN / 20:
        return False
    ahead = ascent.z[0] + np.outer([1, 1 / 4, 1 / 32], step / max(1, np.abs(step).max()))
    return lacks_density(problem, problem.coordinates.parameters(ahead))
