"""Standard errors in many columns: the information with classes known, less the missing part."""

import numpy as np

from momentry.estimate.elliptical.space import Model
from momentry.model.domains import PositiveDefinite
from momentry.model.projections import Classes
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Past this many parameters, the information matrix is too large to form.
MOST_PARAMETERS = 600
#: A row whose class is at least this certain takes nothing from the information.
_CERTAIN = 1 - 1e-6
_BLOCK_VALUES = 1 << 16


def with_known_classes(model: Model, mixture: Classes, count: float) -> Classes:
    """Right where the classes barely overlap, and too small where they do."""
    weights, counts = mixture.weights, count * mixture.weights + 1e-300
    # In units of each component's own deviations, whose fourth powers might not be representable.
    sd = np.sqrt(mixture.covariances.diagonal(0, 1, 2))
    units = sd[:, :, None] * sd[:, None]
    means, covariances = map(
        np.array, zip(*map(model.kind.variances, mixture.covariances / units), strict=True)
    )
    return Classes(
        np.sqrt(np.maximum(weights * (1 - weights), 0) / count),
        sd * np.sqrt(means / counts[:, None]),
        units * np.sqrt(covariances / (count if model.shared else counts[:, None, None])),
    )


def by_louis(
    model: Model, mixture: Classes, matrix: Array, rows: Table, classes: Array, count: float
) -> Classes | None:
    """Louis (1982): subtract the variance of each row's score over its unknown class.

    ``rows`` are some of ``count``, and ``classes`` their class probabilities. The errors are
    those of the mixture for the rows times ``matrix``.
    """
    mixture = mixture.mapped(matrix)
    (k, dim), domain = mixture.means.shape, PositiveDefinite(mixture.means.shape[1])
    first = k - 1 + k * dim + domain.size * np.arange(k)[:, None] * (not model.shared)
    places = np.hstack([k - 1 + np.arange(k * dim).reshape(k, dim), first + np.arange(domain.size)])
    if (size := int(places.max()) + 1) > MOST_PARAMETERS:
        return None
    weights = mixture.weights
    weight_scores = np.vstack([np.eye(k - 1), -np.ones(k - 1)]) / weights[:, None]
    information = np.zeros((size, size))
    information[: k - 1, : k - 1] = count * (weight_scores.T * weights) @ weight_scores
    for own, weight, covariance in zip(places, weights, mixture.covariances, strict=True):
        information[own[:, None], own] += count * weight * model.kind.information(covariance)
    unit = 1 / np.sqrt(np.abs(np.diagonal(information)))
    unsure = np.flatnonzero(classes.max(axis=0) < _CERTAIN)
    for block in np.array_split(unsure, 1 + len(unsure) * size // _BLOCK_VALUES):
        mass, mean = rows.frequencies[block] * (count / rows.count), np.zeros((len(block), size))
        x = rows.values[block] @ matrix
        for i, share in enumerate(classes[:, block]):
            own = np.concatenate([np.arange(k - 1), places[i]])
            scores = np.empty((len(block), len(own)))
            scores[:, : k - 1] = weight_scores[i]
            scores[:, k - 1 :] = model.kind.scores(x, mixture.means[i], mixture.covariances[i])
            information[own[:, None], own] -= (scores.T * (mass * share)) @ scores
            mean[:, own] += scores * share[:, None]
        information += (mean.T * mass) @ mean
    try:
        root = (
            np.linalg.inv(np.linalg.cholesky(information * np.outer(unit, unit))).T * unit[:, None]
        )
    except np.linalg.LinAlgError:
        return None
    errors = np.linalg.norm(root, axis=1)
    weight_errors = np.append(errors[: k - 1], np.linalg.norm(root[: k - 1].sum(axis=0)))
    return Classes(weight_errors, errors[places[:, :dim]], domain.unpack(errors[places[:, dim:]]))
