"""The one way from data to an `Estimate`: reduce the problem, or ask an engine and conclude."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows, read_rows
from momentry.data.samples.long_rows import LongRows
from momentry.data.samples.masked_rows import MaskedRows
from momentry.data.samples.sample import Sample
from momentry.errors import DataError, FamilyError
from momentry.estimate import effort, reductions
from momentry.estimate.conclude import conclude
from momentry.estimate.elliptical.elliptical_engine import EllipticalEngine
from momentry.estimate.elliptical.layout import Layout, layout_for
from momentry.estimate.elliptical.sweep import swept
from momentry.estimate.engine import Data, Engine, Kept, Request, checked_rows
from momentry.estimate.general.general_surface import GeneralSurface
from momentry.estimate.general.likelihood_engine import LikelihoodEngine
from momentry.estimate.general.moment_engine import MomentEngine
from momentry.estimate.general.moment_solutions import is_solvable
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference.held import Surface
from momentry.estimate.linked.linked_engine import LinkedEngine
from momentry.estimate.linked.linked_problem import LinkedProblem, problem_of
from momentry.estimate.linked.linked_surface import LinkedSurface
from momentry.estimate.outcome import Estimate
from momentry.estimate.passes import Passes, kept_of, leads_on, suits_passes
from momentry.estimate.search.maxima import Maximum
from momentry.estimate.tabulated.tabulated_engine import TabulatedEngine, suits_tables
from momentry.estimate.units import row_weight
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, are_given_totals
from momentry.model.moments.ranks import order_needed
from momentry.model.parameters import Values
from momentry.model.regression import Regression
from momentry.reading.source import Source


def estimate(family: Family, data: Data, request: Request) -> Estimate:
    family = in_dimension(family, data.dim)
    if isinstance(data, LongRows):
        return _in_passes(family, data, request) or estimate(family, data.held(), request)
    if isinstance(data, Sample):
        family, data = data.pinned(family)
    if reduction := reductions.reduction_for(family, data):
        return reduction(family, data, request, estimate, _unreduced)
    return _unreduced(family, data, request)


def _in_passes(family: Family, data: LongRows, request: Request) -> Estimate | None:
    """The fit to a part of the rows, finished on them all; None if they must all be in memory."""
    family, part = data.part.pinned(family)
    if not suits_passes(family) or request.resamples:
        return None
    try:
        if not leads_on(first := estimate(family, part, request)):
            return None
    except DataError:
        # The part may lack what the whole has, such as an event. If not, the whole says so too.
        return None
    problem = problem_of(family, part := part.under(family))
    engine = _by_likelihood(problem, kept_of(data, part))
    engine.pass_over(Passes(problem, data), data.count or 0)
    found = engine.maxima(first.params)
    return conclude(engine, found, request) if found else None


def _by_likelihood(problem: Problem, kept: Kept) -> LikelihoodEngine:
    if isinstance(problem, LinkedProblem):
        return LinkedEngine(problem, kept, estimate)
    return LikelihoodEngine(problem, kept)


def _unreduced(family: Family, data: Data, request: Request) -> Estimate:
    return conclude(*maxima_of(family, data, request), request)


def maxima_of(
    family: Family, data: Data, request: Request
) -> tuple[Engine[Any], list[Maximum[Any]]]:
    """The first engine that suits, and what it finds."""
    engine: Engine[Any]
    if isinstance(family, Regression):
        assert isinstance(data, Sample)
        request.require_likelihood(family.base, "covariates")
        problem = LinkedProblem(family, data.under(family))
        problem.require_enough_data()
        engine = _by_likelihood(problem, Kept.of(problem.data))
        return engine, engine.maxima(request.start)
    layout, by_columns = layout_for(family), all_leaves(family)[0].family.dim == 1
    has_rows = isinstance(data, Source) or data.points is not None
    if layout and (not by_columns or (request.refine and has_rows)):
        engine = EllipticalEngine.alone(layout, data, estimate, request)
    elif suits_tables(family, data):
        engine = TabulatedEngine(family, data, estimate, request)
    else:
        return _general_maxima(family, data, request)
    progress.note("fitting %s (%s)", family, type(engine).__name__)
    return engine, engine.maxima(request.start)


def _general_maxima(
    family: Family, data: Data, request: Request
) -> tuple[Engine[Any], list[Maximum[Any]]]:
    """By likelihood, unless there is none, or it is not known where the moments point."""
    if family.size > effort.MOST_PARAMETERS:
        raise FamilyError(
            f"{family} has {family.size:,} free parameters, past the limit of "
            f"{effort.MOST_PARAMETERS} for a family that does not split into independent "
            "blocks or projections"
        )
    progress.note("fitting %s", family)
    leaves, kept = all_leaves(family), None
    if data.incomplete and "logpdf" in family.offers and all(own.family.dim == 1 for own in leaves):
        request.require_likelihood(family, "missing cells")
        rows, kept = checked_rows(family, data)
        sample: Sample = MaskedRows.of(rows)
    elif isinstance(data, Source):
        sample = read_rows(data, family, partial(order_needed, family))
    else:
        sample = data.under(family)
    if (
        isinstance(sample, Rows)
        and all(own.family.given_totals for own in leaves)
        and not family.support[0].has_atoms
        and leaves[0].family.dim >= family.dim
    ):
        sample = sample.as_shares()
        if family.size and np.ptp(sample.records.values, axis=0).max() < 1e-14:
            raise DataError(
                f"every row has the same shares of its total, and {family} needs some that differ"
            )
    (problem := Problem(family, sample)).require_enough_data()
    kept, found = kept or Kept.of(problem.data), []
    wanted = (
        problem.has_likelihood and problem.rank > 0 and (request.refine or not sample.has_values)
    )
    if wanted:
        likeliest = LikelihoodEngine(problem, kept)
        found = likeliest.maxima(request.start)
        if found and not (likeliest.diagnose(found[0]).no_density and is_solvable(problem)):
            return likeliest, found
    by_moments = MomentEngine(problem, kept, request.refine, impossible=wanted)
    solutions = by_moments.maxima(None)
    if found and not by_moments.diagnose(solutions[0]).no_density:
        return likeliest, found
    return by_moments, solutions


def estimates_together(
    offered: Callable[[int], Sequence[Family]],
    sizes: Sequence[int],
    grows: bool,
    data: Data,
    criterion: str,
) -> list[Estimate]:
    """For the mixtures of one elliptical family that are ``offered`` in each size: see `swept`."""

    def layouts(size: int) -> list[Layout]:
        return [layout for layout in map(layout_for, offered(size)) if layout]

    found = swept(layouts, sizes, grows, data, criterion, estimate)
    return [conclude(engine, maxima, Request()) for engine, maxima in found]


def surface_at(family: Family, sample: Sample, params: Values, free_edges: bool = False) -> Surface:
    """The likelihood of these rows about a maximum, for profiles."""
    if family.size - family.ties > effort.MOST_PARAMETERS:
        raise DataError(f"profile intervals are limited to {effort.MOST_PARAMETERS} parameters")
    with np.errstate(all="ignore"):
        if isinstance(family, Regression):
            return LinkedSurface(LinkedProblem(family, sample), params)
        if layout := layout_for(family):
            return EllipticalEngine.alone(layout, sample, estimate, Request()).surface(params)
        rows = MaskedRows.of(sample.records) if sample.incomplete else sample
        return GeneralSurface(Problem(family, rows), params, free_edges)


def alternatives(best: Estimate) -> list[Estimate]:
    """The other regular maxima that the search came near, each climbed to its top; best first."""
    found: list[Estimate] = []
    for i, (_, part) in enumerate(best.parts):
        for other in alternatives(part):
            swapped = [other if j == i else own for j, (_, own) in enumerate(best.parts)]
            found.append(reductions.with_parts(best, swapped))
    if best.sample and best.method == "likelihood":
        for rival in best.rivals:
            other = estimate(best.family, best.sample, Request(start=rival.state))
            flaws = other.flaws
            regular = flaws.converged and not flaws.collapsed and not flaws.redundant
            if (
                regular
                and other.method == best.method
                and not any(_same(other, known) for known in (best, *found))
            ):
                found.append(replace(other, notes=best.notes, is_rival=True))
    found.sort(key=lambda other: -(other.log_likelihood or 0))
    # The best one without a small class is kept in any case, as the warning about those promises.
    balanced = next((other for other in found if not other.flaws.small), None)
    return [other for i, other in enumerate(found) if i < effort.ALTERNATIVES or other is balanced]


def _same(a: Estimate, b: Estimate) -> bool:
    """Whether they are about as likely, and within a tenth of a standard error of each other."""
    # Small fractional weights shrink log-likelihoods and swell errors, which is undone here.
    weight = row_weight(a.sample.records) if a.sample and a.fractional else 1.0
    if abs((a.log_likelihood or 0) - (b.log_likelihood or 0)) > 3 * effort.NEGLIGIBLE * weight:
        return False
    gaps = abs(a.family.pack(a.params) - a.family.pack(b.params))
    return not (gaps > weight**0.5 * a.family.pack(a.stderr) / 10).any()


@lru_cache(maxsize=128)
def in_dimension(family: Family, dim: int) -> Family:
    """The family itself, or its version for this many columns where it left the dimension out."""
    if dim == 1 and any(are_given_totals(family)):
        raise DataError(f"{family} takes one column for each part, and the data have only one")
    if len(are_given_totals(family)) > 1:
        raise FamilyError(
            f"{family} has no likelihood: only some of its components are conditional on each "
            "row's total"
        )
    if family.dim == dim:
        return family
    if family.dim == 1 and (wide := family.in_dimension(dim)) is not None:
        return wide
    raise DataError(
        f"{family} takes {family.dim} column{'s' * (family.dim > 1)}, and the data have {dim}"
    )


@lru_cache(maxsize=128)
def columns_expected(family: Family) -> int | None:
    """None where the family can take its dimension from the data."""
    return None if family.dim == 1 and family.in_dimension(2) else family.dim
