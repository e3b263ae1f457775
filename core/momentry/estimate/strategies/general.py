"""The strategy for any family: the likelihood's highest regular maximum, or else its moments."""

from dataclasses import replace
from functools import partial
from typing import Any

from momentry.data.samples.exact_rows import read_rows
from momentry.errors import FamilyError
from momentry.estimate import policy
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.maximisation import summary_error
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.unvouched import lacks_density
from momentry.estimate.inference import resampling
from momentry.estimate.inference.covariance import by_name
from momentry.estimate.outcome import Estimate
from momentry.estimate.strategies.by_likelihood import by_likelihood
from momentry.estimate.strategies.by_moments import by_moments, is_solvable
from momentry.estimate.strategies.found import Found
from momentry.estimate.strategies.strategy import Data, Estimator, Request, Strategy
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.moments.ranks import order_needed
from momentry.reading.source import Source
from momentry.reading.table import Table


class General(Strategy):
    def suits(self, family: Family, data: Data) -> bool:
        return True

    def estimate(self, family: Family, data: Data, request: Request, other: Estimator) -> Estimate:
        if family.size > policy.MOST_PARAMETERS:
            raise FamilyError(
                f"{family} has {family.size:,} free parameters, past the limit of "
                f"{policy.MOST_PARAMETERS} for a family that does not split into independent "
                "blocks or projections"
            )
        in_rows = isinstance(data, Source)
        sample = (
            read_rows(data, family, partial(order_needed, family))
            if isinstance(data, Source)
            else data
        )
        problem = Problem(family, sample if in_rows else sample.under(family))
        problem.require_enough_data()
        sample = problem.data
        found = _found(problem, request)
        params, stderr = problem.values(found.theta), by_name(family, found.errors)
        log_likelihood, error = _log_likelihood(problem, found, params)
        resamples = None
        if request.resamples:
            batches = resampling.drawn_frequencies(sample.records, request.resamples, request.seed)
            draws = [problem.values(theta) for batch in batches for theta in found.refit(batch)]
            resamples, stderr = resampling.collected(family, params, draws)
        small = (
            sample.points is None
            or sample.dim == 1
            or sample.points.values.size <= policy.KEPT_VALUES
        )
        return Estimate(
            family=family,
            params=params,
            stderr=stderr,
            correlations=found.correlations,
            method=found.method,
            df=problem.rank,
            log_likelihood=log_likelihood,
            n=sample.count,
            sample=sample.detached() if small else None,
            shown=sample.shown(),
            columns=sample.columns,
            notes=sample.notes,
            fractional=sample.fractional,
            flaws=replace(found.flaws, summary_error=error),
            rivals=found.rivals,
            resamples=resamples,
        )


def _found(problem: Problem, request: Request) -> Found:
    """By likelihood, unless there is none, or it is not known where the moments point."""
    wanted = problem.has_likelihood and (request.refine or not problem.data.has_values)
    likeliest = by_likelihood(problem, request.start) if wanted and problem.rank else None
    if likeliest and not (likeliest.flaws.no_density and is_solvable(problem)):
        return likeliest
    found = by_moments(problem, request.refine, impossible=wanted and problem.rank > 0)
    if request.refine and problem.rank and lacks_density(problem, found.theta):
        return replace(found, flaws=replace(found.flaws, no_density=True, impossible_rows=False))
    return likeliest or found


def _log_likelihood(
    problem: Problem, found: Found, params: dict[str, Any]
) -> tuple[float | None, float | None]:
    """Of the data; and about how far it may be off, where a summary of them had to serve."""
    data, member = problem.data, Distribution(problem.family, params)
    if found.value is not None:
        return problem.log_likelihood(found.value), None
    if data.needs not in problem.family.offers or lacks_density(problem, found.theta):
        return None, None

    def total(table: Table) -> float:
        return float(sum(member.logpdf(b.x) @ b.frequencies for b in table.blocks(1 << 15)))

    value = float(Likelihood(problem.coordinates, problem.sample).value(found.z[None])[0])
    error = summary_error(problem, found.z, value)
    if error > policy.SUMMARY_TOLERANCE and (exact := data.reread(total)) is not None:
        return exact, None
    shifted = data.offset is not None or not data.has_values
    log_likelihood = problem.log_likelihood(value) if shifted else total(data.records)
    return log_likelihood, error if error > policy.SUMMARY_TOLERANCE else None
