"""A search with no derivatives, about a point where Newton's method may have been trapped.

A density with a kink or a zero inside its support gives the likelihood one at every row, and many
local maxima between them. So do several whole parameters, which may have to move together.
"""

import numpy as np

from momentry.estimate import effort
from momentry.estimate.general.stage import Stage
from momentry.estimate.inference.covariance import inverted
from momentry.model.coordinates import coordinates_of
from momentry.model.family import Family
from momentry.model.smoothness import has_kink
from momentry.numeric.ndarrays import Array

#: The search covers so many standard errors to each side, and at most so much of a coordinate.
_ERRORS, _WIDEST = 5.0, 1.5
#: It ends once its members' log-likelihoods lie this close, or after so many generations.
_SPREAD, _GENERATIONS = 1e-4, 200


def is_rough(family: Family) -> bool:
    """For a family of one component, in one column."""
    if family.dim > 1 or len(family.components) > 1:
        return False
    return bool(coordinates_of(family).whole.sum() > 1) or has_kink(family)


def evolved(stage: Stage, z: Array, metric: Array) -> Array:
    """The best point that differential evolution finds near z, with whole parameters whole."""
    from scipy.optimize import Bounds, differential_evolution

    rounded, whole = stage.coordinates.rounded, stage.coordinates.whole

    def loss(columns: Array) -> Array:
        return np.asarray(np.minimum(-stage.likelihood.value(rounded(columns.T)), 1e100))

    # A row beside a zero of the density makes the errors seem tiny.
    errors = np.linalg.norm(inverted(np.nan_to_num(metric)).root, axis=1)
    reach = np.minimum(_ERRORS * np.maximum(errors, stage.count**-0.5), _WIDEST)
    reach[whole] = _WIDEST
    found = differential_evolution(
        loss,  # type: ignore[arg-type]
        Bounds(z - reach, z + reach),
        x0=z,
        maxiter=_GENERATIONS,
        tol=0,
        atol=_SPREAD,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=stage.rng,
    )
    return rounded(found.x)


def needs_evolution(stage: Stage) -> bool:
    """A kink is felt only by exact values. Many rows make the search dear, and its gain slight."""
    felt = stage.coordinates.whole.any() or (
        stage.sample.pointwise and not stage.problem.is_bounded
    )
    return bool(felt and len(stage.sample.records) <= effort.MANY_ROWS and is_rough(stage.family))
