"""The missing cells of rows given those that were seen, under a precision matrix.

With Λ the precision and m the missing columns, those cells have the covariance (Λ_mm)⁻¹ given the
rest. A row's marginal density is the full one at their conditional mean, over that Gaussian's peak.
"""

from typing import NamedTuple

import numpy as np

from momentry.numeric.ndarrays import Array

#: Marginal distances are taken for blocks of rows whose matrices hold up to so many numbers.
_BLOCK_NUMBERS = 1 << 22
#: Matrices up to this size are inverted faster all together than one by one.
_SWEPT_SIZE = 14
#: In standardised columns, a precision past this calls for slower steps that keep more digits.
_STIFF = 1e5
#: This share of its diagonal keeps a block of a precision matrix definite through rounding.
_ROUNDING = 4e-16


class _Gaps(NamedTuple):
    """The ``rows`` that miss m cells, in the order of their patterns."""

    rows: Array
    #: The pattern of each row, and where the rows of each pattern start.
    patterns: Array
    starts: Array
    #: The places of the missing cells in the flattened rows: (m, rows).
    cells: Array
    #: Those of each pattern's block in a flattened matrix: (m, m, patterns).
    blocks: Array


class Patterns(NamedTuple):
    """Some ``rows``; the same with 0 in each missing cell; and 1 for each cell seen."""

    rows: Array
    values: Array
    seen: Array
    gaps: list[_Gaps]


def patterns_of(rows: Array) -> Patterns:
    missing, dim, found = np.isnan(rows), rows.shape[1], []
    sizes = missing.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        own = np.flatnonzero(sizes == size)
        columns = missing[own].nonzero()[1].reshape(len(own), size).T
        own, columns = own[order := np.lexsort(columns)], columns[:, order]
        new = np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=0))
        blocks = columns[:, None, new] * dim + columns[:, new]
        found.append(
            _Gaps(own, np.cumsum(new) - 1, np.flatnonzero(new), own * dim + columns, blocks)
        )
    return Patterns(rows, np.where(missing, 0, rows), 1.0 - missing, found)


def _inverted(blocks: Array, stiff: bool) -> tuple[Array, Array]:
    """The inverses and log determinants of positive definite (components, m, m, patterns)."""
    if (size := blocks.shape[1]) > _SWEPT_SIZE or stiff:
        # By its factor, an inverse keeps its digits in the narrow directions too.
        factors = np.linalg.cholesky(np.moveaxis(blocks, -1, 1) * (1 + _ROUNDING * np.eye(size)))
        roots, volumes = np.linalg.inv(factors), 2 * np.log(factors.diagonal(0, 2, 3)).sum(axis=2)
        return np.ascontiguousarray(np.moveaxis(roots.mT @ roots, 1, -1)), volumes
    # Goodnight's sweep operator, on each diagonal entry in turn, leaves minus the inverse.
    volumes = np.zeros((len(blocks), blocks.shape[-1]))
    for i in range(size):
        pivots = blocks[:, i, i].copy()
        volumes += np.log(pivots)
        row = blocks[:, i] / pivots[:, None]
        blocks -= blocks[:, :, i, None] * row[:, None]
        row[:, i] = -1 / pivots
        blocks[:, i] = blocks[:, :, i] = row
    return np.negative(blocks, out=blocks), volumes


class Completed(NamedTuple):
    """For each component: the rows less its mean, with each missing cell at its expectation."""

    residuals: Array
    #: For each of the `Patterns.gaps`, the covariance of the missing cells in each pattern.
    covariances: list[Array]
    #: Twice the logarithm of the greatest density of each row's missing cells.
    peaks: Array


def completed(patterns: Patterns, means: Array, precisions: Array) -> Completed:
    residuals = patterns.values - means[:, None]
    residuals *= patterns.seen
    entries, stiff = precisions.reshape(len(means), -1), bool(precisions.max() > _STIFF)
    found = Completed(residuals, [], np.zeros(residuals.shape[:2]))
    for gaps in patterns.gaps:
        given, volumes = _inverted(entries.take(gaps.blocks, axis=1), stiff)
        found.covariances.append(given)
        found.peaks[:, gaps.rows] = volumes[:, gaps.patterns] - len(gaps.cells) * np.log(2 * np.pi)
    flat = residuals.reshape(len(means), -1)
    # A second pass takes out the rounding error of the first.
    for _ in range(1 + stiff):
        pulls = (residuals @ precisions).reshape(flat.shape)
        for gaps, given in zip(patterns.gaps, found.covariances, strict=True):
            each = given.take(gaps.patterns, axis=-1), pulls.take(gaps.cells, axis=1)
            flat[:, gaps.cells] -= np.einsum("cijn,cjn->cin", *each)
    return found


def marginal_squares(rows: Array, scatter: Array) -> Array:
    """What stands for the squared Mahalanobis distance, where a Gaussian's rows miss cells.

    Parameters
    ----------
    rows
        Less their mean, with nan for a missing cell.
    scatter
        The covariance matrix.

    Returns
    -------
    numpy.ndarray
        −2 times each row's marginal log density, less log det(2π·scatter).
    """
    whiten, found = np.linalg.inv(np.linalg.cholesky(scatter)), []
    for block in np.array_split(rows, 1 + rows.size * len(scatter) // _BLOCK_NUMBERS):
        own = completed(patterns_of(block), np.zeros((1, len(scatter))), (whiten.T @ whiten)[None])
        white = own.residuals[0] @ whiten.T
        found.append(np.vecdot(white, white) + own.peaks[0])
    return np.concatenate(found)
