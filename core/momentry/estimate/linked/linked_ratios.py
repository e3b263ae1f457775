"""The likelihood ratio of two fits with covariates, on new values for the same rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from momentry import progress
from momentry.data.samples.observed import Observed
from momentry.data.samples.rows_with_covariates import RowsWithCovariates
from momentry.data.samples.sample import Sample
from momentry.data.samples.simulation import drawn
from momentry.estimate import effort
from momentry.estimate.batched.likelihood_ratio import TOLERANCE, Ratios, height_alone
from momentry.estimate.batched.stacked import RaggedLikelihood
from momentry.estimate.engine import Estimator
from momentry.estimate.general.corners import corners_felt
from momentry.estimate.general.finishing import released
from momentry.estimate.linked.linked_problem import problem_of
from momentry.estimate.outcome import Estimate
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.regression import Regression
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array

#: The χ² law holds from so many rows on, if they are so many for each parameter.
_ROWS, _ROWS_PER_PARAMETER = 500, 100


def adds_slopes(smaller: Family, larger: Family) -> bool:
    """Whether the larger is the same family, with more covariates."""
    if not isinstance(larger, Regression) or smaller.unlinked != larger.base:
        return False
    return not isinstance(smaller, Regression) or smaller.covariate_of.keys() <= set(larger.names)


def follows_chi_squared(smaller: Estimate, larger: Estimate) -> bool:
    """Whether slopes are tested at a regular maximum, on rows too many or too wide to redraw."""
    flaws, family = smaller.flaws, larger.family
    is_regular = not (flaws.edges or flaws.redundant or flaws.small) and flaws.converged
    many = (smaller.n or 0) >= max(_ROWS, _ROWS_PER_PARAMETER * larger.df)
    wide = isinstance(larger.sample, RowsWithCovariates) or family.has_angles
    return adds_slopes(smaller.family, family) and is_regular and (many or wide)


def _start(fit: Estimate, null: Estimate) -> dict[str, float]:
    """The member that the values were drawn from, if it is one of the fit's family."""
    family, member = fit.family, null.params
    if not (isinstance(family, Regression) and adds_slopes(null.family, family)):
        return fit.params
    if isinstance(null.family, Regression):
        member = null.family.intercepts(member)
    return family.without_slopes(member) | {
        n: x for n, x in null.params.items() if n in family.names
    }


@np.errstate(all="ignore")
def _heights(fit: Estimate, null: Estimate, draws: Sample, rows: int, estimate: Estimator) -> Array:
    """In each sample. They are climbed as lanes, given a start and no corner in the way."""
    assert fit.sample
    family, heights = fit.family, np.full(len(draws.records) // rows, np.nan)
    if isinstance(draws, Observed) and isinstance(fit.sample, Observed):
        draws = replace(draws, conditions=fit.sample.conditions)
        has_start = fit is null or len(family.components) == 1 or adds_slopes(null.family, family)
        problem = problem_of(family, fit.sample)
        coordinates = problem.coordinates
        if has_start and not (corners_felt(family, draws)[0].any() or coordinates.whole.any()):
            start = released(coordinates, problem.position(_start(fit, null)))
            found = newton.ascend(
                RaggedLikelihood.of_equal_parts(
                    coordinates, problem.in_units(draws), rows
                ).expansion,
                np.tile(start, (len(heights), 1)),
                coordinates.bounds,
                size=rows,
                tolerance=TOLERANCE / 10,
                iterations=effort.RACE_STEPS,
            )
            low, high = draws.records.values.T[:2]
            support = family.support[0]
            dense = (low == high) & (draws.blurred | (support.has_density & ~support.on_atom(low)))
            heights = found.value - dense.reshape(-1, rows).sum(axis=1) * np.log(problem.frame.unit)
    for i in np.flatnonzero(~np.isfinite(heights)):
        own = draws.reweighted(1.0 * (np.arange(len(draws.records)) // rows == i))
        heights[i] = height_alone(
            fit, estimate, own if isinstance(family, Regression) else own.without_covariates(family)
        )
    return heights


def linked_ratios(fits: Sequence[Estimate], count: int, seed: int, estimate: Estimator) -> Ratios:
    """As `likelihood_ratios`. The larger fit's sample has the covariates of both."""
    (smaller, larger), rng, found = fits, np.random.default_rng(seed), []
    like = smaller.sample if smaller.sample and smaller.sample.covariates else larger.sample
    member, rows = Distribution(smaller.family, smaller.params), round(smaller.n or 0)
    assert like
    for start in range(0, count, batch := max(1, 2 * effort.BLOCK_VALUES // rows)):
        progress.note("resample %d of %d", start + 1, count)
        lanes = min(batch, count - start)
        if isinstance(like, RowsWithCovariates):
            totals = np.cumsum(like.records.frequencies)
            places = totals.searchsorted((np.arange(rows) + 0.5) * totals[-1] / rows)
            draws: Sample = like.redrawn(member, np.tile(places, lanes), rng)
        else:
            draws = drawn(like, [member], rows, lanes, int(rng.integers(2**62)))
        low, high = (_heights(fit, smaller, draws, rows, estimate) for fit in fits)
        found.append(np.nan_to_num(2 * (high - low)))
    statistic = 2 * ((larger.log_likelihood or 0) - (smaller.log_likelihood or 0))
    return Ratios(0 if larger.collapsed else statistic, np.concatenate(found))
