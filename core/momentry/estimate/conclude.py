"""From an engine's maxima to an `Estimate`, in the same way for every engine."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from momentry.estimate import effort
from momentry.estimate.engine import Engine, Request
from momentry.estimate.expected_effects import with_expected_errors
from momentry.estimate.inference.covariance import Errors, Information, Uncertainty, errors_from
from momentry.estimate.inference.design import (
    Design,
    Sandwich,
    design_effects,
    design_of,
    freedom_of_weights,
    sandwich_around,
    sandwich_from,
    score_products,
)
from momentry.estimate.inference.resampling import Response, bootstrap, errors_from_response
from momentry.estimate.outcome import Estimate, Flaws
from momentry.estimate.search.maxima import Maximum, State
from momentry.estimate.units import unrepresentable
from momentry.model.entries import as_numbers, by_name, number_names
from momentry.model.family import Family

#: Where a survey's sandwich is too large to form, so many resamples give its errors.
_RESAMPLES = 200


def conclude(engine: Engine[State], maxima: list[Maximum[State]], request: Request) -> Estimate:
    """The estimate at the first of the maxima, with the others as its rivals."""
    family, (best, *others) = engine.family, maxima
    params, resamples = engine.parameters(best.state), None
    if not np.isfinite(family.pack(params)).all():
        raise unrepresentable(family)
    flaws, design = engine.diagnose(best), None
    if engine.kept.is_survey:
        design, flaws = _design(engine, best, flaws), replace(flaws, classes_assumed=False)
    if request.resamples:
        refit = partial(engine.refit, best)
        resamples, errors = bootstrap(
            family, params, engine.records, refit, request.resamples, request.seed
        )
        uncertainty = Uncertainty(Errors(errors.named | dict.fromkeys(flaws.undetermined, np.nan)))
    elif design:
        uncertainty = Uncertainty(design.errors, engine.is_costly)
    else:
        uncertainty = Uncertainty(
            partial(_errors, family, engine.information(best)), engine.is_costly
        )
    rivals = [other for other in others if other.regular and not other.collapsed]
    found = Estimate(
        family=family,
        params=params,
        stderr=uncertainty,
        method=engine.method,
        df=engine.df,
        log_likelihood=engine.log_likelihood(best),
        n=design.respondents if design else engine.kept.n,
        sample=engine.kept.sample,
        shown=engine.kept.shown,
        columns=engine.kept.columns,
        notes=engine.kept.notes,
        fractional=engine.kept.fractional,
        design=design,
        flaws=flaws,
        rivals=tuple(
            Maximum(
                engine.parameters(rival.state),
                (rival.value - best.value) * engine.weight,
                rival.converged,
            )
            for rival in rivals[: 2 * effort.ALTERNATIVES + 2]
        ),
        resamples=resamples,
        anchor=engine.anchor(best),
    )
    return with_expected_errors(found)


def _errors(family: Family, form: Callable[[], Information | Response]) -> Errors:
    # Along a direction that is flat, or at an end of the domain, an error is meant to be nan.
    with np.errstate(all="ignore"):
        found = form()
        if isinstance(found, Response):
            return errors_from_response(family, found)
        return errors_from(family, found)


@np.errstate(all="ignore")
def _design(engine: Engine[State], best: Maximum[State], flaws: Flaws) -> Design:
    """The criteria need only the scores. The errors wait until they are read."""
    records, scores, form = engine.records, engine.scores(best), engine.information(best)
    products = None if scores is None else score_products(records, scores)

    @np.errstate(all="ignore")
    def sandwich() -> Sandwich:
        if scores is None or products is None or isinstance(information := form(), Response):
            return _resampled_sandwich(engine, best)
        # The information is that of the search, in which one row has the engine's weight.
        return sandwich_from(
            engine.family, information, records, scores, products[1] / engine.weight
        )

    effects = np.empty(0) if products is None else design_effects(products)
    effect = float(effects.mean()) if len(effects) else None
    return design_of(records, effect, bool(flaws.edges), sandwich)


def _resampled_sandwich(engine: Engine[State], best: Maximum[State]) -> Sandwich:
    family, records, refit = engine.family, engine.records, partial(engine.refit, best)
    draws, errors = bootstrap(family, engine.parameters(best.state), records, refit, _RESAMPLES, 0)
    numbers = as_numbers(family, errors.named)
    numbers[np.isin(number_names(family), list(engine.diagnose(best).limits))] = np.nan
    few = 0 < family.size <= effort.MOST_PARAMETERS
    correlations = np.nan_to_num(np.atleast_2d(np.corrcoef(family.pack(draws).T))) if few else None
    found = Errors(by_name(family, numbers), correlations)
    return sandwich_around(family, found, records.weighting_effect, freedom_of_weights(records))
