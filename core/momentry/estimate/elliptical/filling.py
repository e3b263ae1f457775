"""Values for the missing cells of standardised rows. They serve only to propose starts."""

import numpy as np

from momentry.estimate import policy
from momentry.model.projections import Classes
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The regressions add this to each variance, and go through the columns so many times.
_RIDGE, _PASSES = 0.05, 3


def regressed_cells(rows: Array) -> Array:
    """Each missing cell at about its regression on the cells seen; with few rows, at its mean."""
    missing, filled, dim = np.isnan(rows), np.nan_to_num(rows), rows.shape[1]
    if len(rows) > policy.WHITENING_ROWS * dim:
        precision = np.linalg.inv(filled.T @ filled / len(rows) + _RIDGE * np.eye(dim))
        for axis in np.tile(np.arange(dim), _PASSES):
            own = missing[:, axis]
            filled[own, axis] -= filled[own] @ precision[axis] / precision[axis, axis]
    return np.asarray(filled)


def drawn_cells(rows: Table, mixture: Classes, classes: Array, rng: np.random.Generator) -> Table:
    """Each row draws one of its ``classes``, and then its missing cells given those seen.

    A whole point is drawn, and moved along the regression until it agrees with the cells seen.
    """
    filled = rows.values.copy()
    labels = (classes.cumsum(axis=0)[:-1] < rng.random(len(rows))).sum(axis=0)
    for label, (mean, covariance) in enumerate(
        zip(mixture.means, mixture.covariances, strict=True)
    ):
        own = np.flatnonzero((labels == label) & np.isnan(filled).any(axis=1))
        x = filled[own]
        seen, points = x == x, mean + rng.normal(size=x.shape) @ np.linalg.cholesky(covariance).T
        blocks = np.where(seen[:, :, None] & seen[:, None], covariance, np.eye(rows.dim))
        pulls = np.linalg.solve(blocks, np.nan_to_num(x - points)[..., None])[..., 0]
        filled[own] = np.where(seen, x, points + pulls @ covariance)
    return Table(filled, rows.weights)
