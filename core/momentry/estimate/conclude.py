"""From an engine's maxima to an `Estimate`, in the same way for every engine."""

from collections.abc import Callable
from functools import partial

import numpy as np

from momentry.estimate import effort
from momentry.estimate.engine import Engine, Request
from momentry.estimate.inference.covariance import Errors, Information, Uncertainty, errors_from
from momentry.estimate.inference.resampling import Response, bootstrap, errors_from_response
from momentry.estimate.outcome import Estimate
from momentry.estimate.search.maxima import Maximum, State
from momentry.estimate.units import unrepresentable
from momentry.model.family import Family


def conclude(engine: Engine[State], maxima: list[Maximum[State]], request: Request) -> Estimate:
    """The estimate at the first of the maxima, with the others as its rivals."""
    family, (best, *others) = engine.family, maxima
    params, resamples = engine.parameters(best.state), None
    if not np.isfinite(family.pack(params)).all():
        raise unrepresentable(family)
    if request.resamples:
        refit = partial(engine.refit, best)
        resamples, errors = bootstrap(
            family, params, engine.records, refit, request.resamples, request.seed
        )
        uncertainty = Uncertainty(errors)
    else:
        uncertainty = Uncertainty(
            partial(_errors, family, engine.information(best)), engine.is_costly
        )
    rivals = [other for other in others if other.regular and not other.collapsed]
    return Estimate(
        family=family,
        params=params,
        stderr=uncertainty,
        method=engine.method,
        df=engine.df,
        log_likelihood=engine.log_likelihood(best),
        n=engine.kept.n,
        sample=engine.kept.sample,
        shown=engine.kept.shown,
        columns=engine.kept.columns,
        notes=engine.kept.notes,
        fractional=engine.kept.fractional,
        flaws=engine.diagnose(best),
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


def _errors(family: Family, form: Callable[[], Information | Response]) -> Errors:
    # Along a direction that is flat, or at an end of the domain, an error is meant to be nan.
    with np.errstate(all="ignore"):
        found = form()
        if isinstance(found, Response):
            return errors_from_response(family, found)
        return errors_from(family, found)
