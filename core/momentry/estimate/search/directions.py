"""The directions where data are furthest from one Gaussian, by cumulants of order 3 and 4."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentry.estimate import effort
from momentry.estimate.effort import block_rows
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The strength, summed over directions, at which a class evidently holds more than one component.
_EVIDENT = 4


@dataclass(frozen=True, eq=False)
class Directions:
    """Unit vectors as rows, the most telling first, and how far each stands out from noise."""

    vectors: Array
    strengths: Array


def _contractions(white: Table) -> tuple[Array, Array]:
    """The third and the fourth cumulant, each summed over one pair of indices. They cost n·d²."""
    skew, kurtosis = np.zeros(white.dim), np.zeros((white.dim, white.dim))
    for block in white.blocks(block_rows(white.dim)):
        excess = block.frequencies * (
            np.einsum("nd,nd->n", block.values, block.values) - white.dim - 2
        )
        skew += excess @ block.values
        kurtosis += (block.values.T * excess) @ block.values
    return skew / white.count, kurtosis / white.count


def _moments(white: Table, vectors: Array) -> tuple[Array, Array]:
    """E[z·y²] and E[z·y³] − 3u, for y = u·z: the cumulants' gradients along each vector u."""
    third, fourth = np.zeros(vectors.shape), np.zeros(vectors.shape)
    for block in white.blocks(block_rows(max(white.dim, 4 * len(vectors)))):
        y = vectors @ block.values.T
        squares = y * y * block.frequencies
        third += squares @ block.values
        fourth += (squares * y) @ block.values
    return third / white.count, fourth / white.count - 3 * vectors


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300))


def telling(
    white: Table, most: int, further: Array | None = None, steps: int = effort.ROUGH_STEPS
) -> Directions:
    """For rows with mean 0 and covariance I. ``further`` holds more vectors to start from."""
    skew, kurtosis = _contractions(white)
    values, axes = np.linalg.eigh(kurtosis)
    leading = axes.T[np.argsort(-np.abs(values))[:most]]
    extremes = axes.T[[0, 1, -2, -1]]
    # A row that lies far out tends to lie along a direction that matters.
    far = white.values[
        np.argsort(-np.einsum("nd,nd->n", white.values[:4000], white.values[:4000]))[:3]
    ]
    vectors = _unit(
        np.concatenate(
            [skew[None], extremes, leading, far, axes[:0] if further is None else further]
        )
    )
    for _ in range(steps):
        third, fourth = _moments(white, vectors)
        k3, k4 = ((vectors * gradient).sum(axis=1, keepdims=True) for gradient in (third, fourth))
        # A power step up the contrast κ₃²/6 + κ₄²/24, damped so that it cannot cycle.
        uphill = _unit(k3 * third + k4 * fourth / 3)
        moved = _unit(0.3 * vectors + uphill)
        vectors, change = moved, np.abs(moved - vectors)[(k3**2 + k4**2 / 4).argmax()].max()
        if change < 1e-3:
            break
    vectors = np.concatenate([vectors, leading])
    k3, k4 = ((vectors * gradient).sum(axis=1) for gradient in _moments(white, vectors))
    # Under one Gaussian the contrast, maximised over directions, is a few times d/n; and more
    # towards the furthest row, whose squared length alone adds its square over n to κ₄.
    furthest = white.dim + 2 * np.sqrt(white.dim * np.log1p(white.count))
    noise = 6 * white.dim + 20 + furthest**4 / (24 * white.count)
    strengths = white.count * (k3**2 / 6 + k4**2 / 24) / noise
    vectors *= np.where(k3 < 0, -1, 1)[:, None]
    chosen: list[int] = []
    rest = vectors.copy()
    for i in np.argsort(-strengths, kind="stable"):
        # What is left of a direction, apart from those chosen, must not be too short.
        if len(chosen) < most and (length := rest[i] @ rest[i]) > 0.19:
            chosen.append(i)
            rest = rest - np.outer(rest @ rest[i], rest[i] / length)
    return Directions(vectors[chosen], strengths[chosen])


def splitting(
    rows: Array,
    masses: Array,
    mean: Array,
    covariance: Array,
    metrics: Sequence[Array],
    evident: bool,
) -> tuple[Array, int]:
    """Directions in which one class may hold two, scaled to give it a variance of 1.

    They are those of its cumulants, whose number is returned too, and its longest axis against each
    of the covariances in ``metrics``. With ``evident`` there are none unless its cumulants are
    clear.
    """
    keep, dim = np.flatnonzero(masses > 1e-3 * masses.max()), rows.shape[1]
    if masses.sum() < 2 * (dim + 1):
        return rows[:0], 0
    factor = np.linalg.cholesky(covariance)
    whiten = np.linalg.inv(factor)
    own = Table(rows[keep], masses[keep])
    # In place, so that the rows are copied once.
    for block in own.blocks(2048):
        block.values[:] = (block.values - mean) @ whiten.T
    if evident or len(own) >= effort.MANY_ROWS:
        found = telling(own, 4)
        vectors = found.vectors[: max(1, int((found.strengths > 1).sum()))]
        if evident:
            return vectors[: len(vectors) * (found.strengths.sum() >= _EVIDENT)] @ whiten, len(
                vectors
            )
    else:
        skew, kurtosis = _contractions(own)
        vectors = np.vstack([_unit(skew[None]), np.linalg.eigh(kurtosis)[1][:, 0]])
    longest = np.linalg.eigh(whiten @ np.array(metrics) @ whiten.T)[1][:, :, 0]
    candidates = np.vstack([vectors, longest])
    repeats = np.tril(np.abs(candidates @ candidates.T) > 0.9, -1).any(axis=1)
    return candidates[~repeats] @ whiten, dim
