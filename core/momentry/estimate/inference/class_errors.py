"""How far a fit through projections can be trusted: its standard errors and its flaws."""

from dataclasses import replace

import numpy as np

from momentry.estimate.elliptical.space import Model, thinned
from momentry.estimate.elliptical.whitened_data import Whitened
from momentry.estimate.inference import missing_information
from momentry.estimate.inference.overlap import classes_overlap
from momentry.estimate.outcome import Flaws
from momentry.estimate.search.moves import merge_losses
from momentry.model.projections import Classes
from momentry.reading.table import Table

#: Standard errors and the test of two components use at most so many rows.
_ERROR_ROWS = 20_000


def examined(
    model: Model, mixture: Classes, white: Whitened, refined: bool
) -> tuple[Classes, Flaws]:
    """The standard errors in the data's units, and what is irregular about the components."""
    backward, rows, dim = white.whitening.backward, white.rows, mixture.means.shape[1]
    count = rows.count if white.sampled and rows and model.k > 1 else white.count
    errors = missing_information.with_known_classes(model, mixture.mapped(backward), count)
    if model.k == 1 or rows is None:
        return errors, Flaws()
    state, rows_counted = model.state(mixture), white.count / white.weight
    standing = model.standing(state, dim, rows_counted)
    flaws = Flaws(summary_error=np.inf if white.sampled else None, **standing.positions())
    if flaws.collapsed or flaws.redundant:
        return errors, flaws
    sample, sd = thinned(rows, _ERROR_ROWS), np.linalg.norm(backward, axis=0)
    classes, found = model.classes(state, sample.values)[0], None
    if refined:
        found = missing_information.by_louis(model, mixture, backward / sd, sample, classes, count)
    assumed = found is None and (not refined or classes_overlap(classes))
    errors = errors if found is None else found.mapped(np.diag(sd))
    return errors, replace(
        flaws,
        classes_assumed=assumed,
        indistinct=_indistinct(model, mixture, sample, rows_counted),
    )


def _indistinct(
    model: Model, mixture: Classes, rows: Table, count: float
) -> tuple[int, int] | None:
    """The closest two components, if merging them loses no more than chance would give them."""
    dim = rows.dim
    pairs, losses = merge_losses(mixture.weights * count, mixture.means, mixture.covariances)
    (i, j), free = pairs[0].tolist(), dim + 1 + (0 if model.shared else dim * (dim + 1) // 2)
    chance = free + 3 * free**0.5 + 3
    if losses[0] > 3 * chance:
        return None
    steps, state = model.steps(dim), model.state(mixture)
    merged = state.reshape(model.k, -1).copy()
    merged[[i, j]] = steps.pooled(merged[[i]], merged[[j]])
    merged[[i, j], 0] /= 2
    both = (state, steps.maximised(merged.reshape(1, -1)))
    apart, together = (model.classes(own, rows.values)[1] @ rows.frequencies for own in both)
    return (i, j) if (apart - together) * count / rows.count < chance else None
