"""Mixtures in several columns of one family that offers `Projections`.

On few rows, partitions of the data give the starts. On many, the cumulants give an anchor, whose
fit extends to all columns. EM then takes the best to its maximum.
"""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.sample import SHOWN_ROWS
from momentry.errors import DataError
from momentry.estimate import policy
from momentry.estimate.elliptical.anchor import (
    Anchor,
    extended,
    find_anchor,
    has_clear_classes,
    implied_basis,
)
from momentry.estimate.elliptical.naming import as_classes, in_data_units, named, usable
from momentry.estimate.elliptical.space import Model, SpaceClimber, thinned
from momentry.estimate.elliptical.whitened_data import Whitened, whitened
from momentry.estimate.inference import resampling
from momentry.estimate.inference.class_errors import examined
from momentry.estimate.outcome import Estimate, Rival
from momentry.estimate.search import em
from momentry.estimate.search.race import Field, improved
from momentry.estimate.strategies.in_memory import kept_rows
from momentry.estimate.strategies.strategy import Data, Estimator, Request, Strategy
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.leaves import has_own_weights
from momentry.model.projections import Classes
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table

#: The last climb rests at this change, and takes at most so many steps.
_CHANGE, _MOST_STEPS = 1e-9, 500
#: An anchor's fit is finished on at most so many rows before it is refined.
_ANCHOR_ROWS = 20_000


@lru_cache(maxsize=128)
def model_of(family: Family) -> Model | None:
    """For one kind that offers projections, mixed with free weights and locations."""
    components = family.components
    k, kind = len(components), components[0].part.family
    alike = all(component.part.family == kind for component in components)
    alike = alike and not family.ties
    if not alike or kind.projections is None or not (k == 1 or has_own_weights(family)):
        return None
    locations, spreads = (
        {component.part.names[name] for component in components}
        for name in (kind.projections.location, kind.projections.spread)
    )
    plain_mixture = len(locations) == k and len(spreads) in (1, k)
    return Model(kind.projections, k, len(spreads) < k) if plain_mixture else None


class ThroughProjections(Strategy):
    def suits(self, family: Family, data: Data) -> bool:
        return model_of(family) is not None

    def estimate(self, family: Family, data: Data, request: Request, other: Estimator) -> Estimate:
        model, dim = model_of(family), family.dim
        assert model
        white = whitened(data, model.k)
        whitening, rows = white.whitening, white.rows
        state, value, converged, anchor, field = _maximum(family, model, white, request, other)
        mixture = model.mixture(state, dim)
        mixture = mixture[np.lexsort((mixture.means @ whitening.backward).T[::-1])]
        errors, flaws = examined(model, mixture, white, request.refine)
        flaws = replace(flaws, converged=converged or not request.refine)
        degenerate = bool(flaws.collapsed or flaws.redundant)
        params = named(
            family, model, usable(mixture.mapped(whitening.backward, whitening.mean), degenerate)
        )
        value -= white.count * whitening.log_volume
        if flaws.collapsed and isinstance(data, Source) and data.table is not None:
            value = float(
                Distribution(family, params).logpdf(data.table.absolute().x)
                @ data.table.frequencies
            )
        stderr, resamples = named(family, model, errors, rest=0.0), None
        if request.resamples:
            draws = _resampled(
                model, model.state(mixture), white, None if request.refine else anchor, request
            )
            resamples, stderr = resampling.collected(
                family, params, [in_data_units(family, model, white, own) for own in draws]
            )
        counted = isinstance(data, Source) or data.count is not None
        basis = anchor.basis if anchor else implied_basis(mixture) if model.k > 1 else None
        shown = None if rows is None else thinned(rows, SHOWN_ROWS)
        return Estimate(
            family=family,
            params=params,
            stderr=stderr if counted else {name: error * np.nan for name, error in stderr.items()},
            method="likelihood" if request.refine else "projection" if model.k > 1 else "moments",
            df=family.size,
            log_likelihood=value if counted else None,
            n=white.count if counted else None,
            sample=kept_rows(data, white.fractional),
            shown=shown
            and Table(shown.values @ whitening.backward + whitening.mean, shown.weights),
            columns=data.columns,
            notes=tuple(data.notes),
            fractional=white.fractional,
            flaws=flaws,
            rivals=() if field is None else _rivals(family, model, white, field),
            resamples=resamples,
            anchor=None if basis is None else basis @ whitening.forward.T,
        )


def _maximum(
    family: Family, model: Model, white: Whitened, request: Request, other: Estimator
) -> tuple[Array, float, bool, Anchor | None, Field | None]:
    """The state, its log-likelihood in whitened units, whether it rests, and how it was found."""
    if model.k == 1:
        dim = family.dim
        state = model.steps(dim).joined(
            np.ones((1, 1)), np.zeros((1, 1, dim)), np.eye(dim)[None, None]
        )
        return (
            state,
            white.count * float(model.kind.log_density(np.array(float(dim)), dim)),
            True,
            None,
            None,
        )
    assert white.everything is not None
    state, anchor, field = _searched(family, model, white, request, other)
    progress.note("finishing on all rows")
    steps = _MOST_STEPS if request.refine else 1
    state, value, converged = model.polished(white.everything, state, _CHANGE, steps)
    return state, value * white.weight, converged, anchor, field


def _on_line(line: Family, other: Estimator, rows: Table) -> Classes | None:
    try:
        found = other(line, Rows.of_table(rows), Request())
    except DataError:
        return None
    weights, parts = zip(*Distribution(line, found.params).components, strict=True)
    means, variances = map(np.array, zip(*(d.family.spread(d.params) for d in parts), strict=True))
    return (
        None if found.flaws.collapsed else Classes(np.array(weights), means, variances[..., None])
    )


def _searched(
    family: Family, model: Model, white: Whitened, request: Request, other: Estimator
) -> tuple[Array, Anchor | None, Field | None]:
    """A state near the maximum; the anchor, if one was used; and the field, if on all rows."""
    whitening, rows, rng = white.whitening, white.rows, np.random.default_rng(0)
    assert rows is not None and white.everything is not None
    if request.start is not None:
        start = as_classes(family, model, request.start).mapped(
            whitening.forward, -whitening.mean @ whitening.forward
        )
        return model.state(start), None, None
    to_columns = whitening.backward / np.linalg.norm(whitening.backward, axis=0)
    least = policy.SEARCH_ROWS_PER_MEAN * model.k * rows.dim
    if request.refine and len(rows) <= max(policy.SEARCH_ROWS, least):
        climber = SpaceClimber(model, rows, to_columns, rng)
        field = climber.searched()
        # Rough steps are the cheaper, so they take the leader nearly all the way.
        state = em.converged(
            climber.step,
            climber.steps,
            field.states[:1],
            change=_CHANGE / 2,
            gain=_CHANGE / 10,
            most=_MOST_STEPS,
        )[0]
        return state, None, field
    line = family.in_dimension(1)
    assert line is not None
    anchor = find_anchor(model, partial(_on_line, line, other), rows, to_columns, rng)
    progress.note("extending from an anchor of dimension %d", len(anchor.basis))
    if not request.refine:
        return extended(model, anchor, white.everything, 1e-7), anchor, None
    climber = SpaceClimber(model, rows, to_columns, rng, thorough=False)
    field = climber.field(
        *climber.converged(extended(model, anchor, rows, 1e-3, thinned(rows, _ANCHOR_ROWS)))
    )
    few = thinned(rows, max(policy.SECOND_OPINION_ROWS, least))
    if not (field.regular[0] and has_clear_classes(model, field.states[0], few)):
        found = SpaceClimber(model, few, to_columns, rng).searched(field.states, brief=True)
        field = field.joined(climber.field(*climber.advanced(found.states[:1], 3)), climber.count)
    return improved(climber, field, 1, 2 * model.k).states[:1], anchor, None


def _rivals(family: Family, model: Model, white: Whitened, field: Field) -> tuple[Rival, ...]:
    others = field[1:][field.regular[1:]]
    others = others[others.leading(policy.RIVALS)]
    gaps = ((field.values[0] - others.values) * white.weight).tolist()
    return tuple(
        Rival(in_data_units(family, model, white, state), gap if reached else None)
        for state, gap, reached in zip(others.states, gaps, others.converged, strict=True)
    )


def _resampled(
    model: Model, state: Array, white: Whitened, anchor: Anchor | None, request: Request
) -> list[Array]:
    """Each resample climbs from the estimate, or is extended from the same anchor."""
    weight = 1.0 if white.sampled else white.weight
    tables = resampling.drawn_tables(white.everything, weight, request.resamples, request.seed)
    if anchor is None:
        return [
            model.polished(again, state, policy.RESAMPLE_CHANGE, policy.RESAMPLE_STEPS)[0]
            for again in tables
        ]
    return [extended(model, anchor, again, policy.RESAMPLE_CHANGE) for again in tables]
