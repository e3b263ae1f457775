"""The free parameters of structured Gaussians: means, log variances along the axes, and turns.

Volumes and shapes are tied by linear equations in those logarithms, and axes by turning together.
"""

from functools import lru_cache

import numpy as np

from momentry.plugin import Array, Chart
from momentry_families.gaussian import m_steps


def _decomposed(code: str, spreads: Array, scales: Array) -> tuple[Array, Array]:
    """In the data's units: the axes, and the variances along them."""
    matrices = spreads * np.outer(scales, scales)
    if code[2] == "E":
        axes = m_steps.common_axes(matrices[None], scales)[0]
    else:
        axes = m_steps.principal_axes(matrices, scales)
    return axes, m_steps.variances_along(axes, matrices)


def _copies(letter: str, k: int) -> Array:
    """Which of the k components each copy of a parameter moves."""
    return {"I": np.zeros((0, k)), "E": np.ones((1, k)), "V": np.eye(k)}[letter]


@lru_cache(maxsize=64)
def _ties(code: str, k: int, dim: int) -> tuple[Array, Array, tuple[Array, ...]]:
    """The log variances that each volume or shape moves; the components that each set of angles
    turns; and the pairs of axes in a set."""
    volumes = np.kron(_copies(code[0], k), np.ones(dim))
    shapes = np.kron(_copies(code[1], k), np.eye(dim - 1, dim) - 1 / dim)
    pairs = np.triu_indices(dim * (code[2] != "I"), 1)
    return np.vstack([volumes, shapes]), _copies(code[2], k), pairs


def _turning_information(variances: Array) -> Array:
    """In one row, about the angle between each two axes."""
    ratios = variances[..., :, None] / variances[..., None, :]
    return np.asarray((ratios - 1) * (1 - 1 / ratios))


class AxisChart(Chart):
    """The means move along each component's own axes. Then come the volumes, shapes and angles.

    Where shapes and axes are tied alike, no axes need be found: a Cholesky factor serves for them,
    and is sheared where they would turn. That is regular even for a round component.
    """

    def __init__(self, code: str, means: Array, spreads: Array, scales: Array) -> None:
        (k, dim), self._aligned = means.shape, code[2] == "I"
        self._means, self._sheared = means, not self._aligned and code[1] == code[2]
        self._roots = np.sqrt(spreads) if self._aligned else np.linalg.cholesky(spreads)
        self._logs, self._turned, (self._rows, self._columns) = _ties(code, k, dim)
        self._angles: Array | float = 1.0
        if self._aligned:
            self._axes, self._variances = self._roots, spreads
        elif self._sheared:
            self._axes = self._roots[:1] if code == "EEE" else self._roots
            self._variances = np.ones((len(self._axes), dim))
        else:
            axes, self._variances = _decomposed(code, spreads, scales)
            turning = (
                self._turned @ _turning_information(self._variances)[:, self._rows, self._columns]
            )
            self._axes, self._angles = axes / scales[:, None], (1 + turning.ravel()) ** -0.5

    def _moved(self, moves: Array) -> tuple[Array, Array, Array]:
        """The shifts of the means, the matrices that turn the axes, and the variances."""
        lanes, (k, dim) = len(moves), self._means.shape
        shifts, logs, turns = np.split(moves, np.cumsum([k * dim, len(self._logs)]), 1)
        factors = np.exp(logs @ self._logs).reshape(lanes, k, dim)[:, : len(self._variances)]
        if not self._aligned:
            angles = np.zeros((lanes, len(self._turned), dim, dim))
            angles[..., self._rows, self._columns] = (turns * self._angles).reshape(
                *angles.shape[:2], -1
            )
            turns = np.eye(dim) + angles.mT if self._sheared else m_steps.rotations(angles)
        return shifts.reshape(lanes, k, dim), turns, self._variances * factors

    def at(self, moves: Array) -> tuple[Array, Array]:
        shifts, turns, variances = self._moved(moves)
        if self._aligned:
            return self._means + self._roots * shifts, variances
        spreads = m_steps.from_axes(self._axes @ turns, variances)
        means = self._means + (self._roots @ shifts[..., None])[..., 0]
        return means, np.broadcast_to(spreads, (*means.shape, means.shape[-1]))

    def pulled_back(self, moves: Array, by_means: Array, by_spreads: Array) -> Array:
        (_, turns, variances), lanes = self._moved(moves), max(len(moves), len(by_means))
        if self._aligned:
            shifts, logs, angles = (
                by_means * self._roots,
                by_spreads * variances,
                np.empty((lanes, 0)),
            )
        else:
            shifts = (by_means[..., None, :] @ self._roots)[..., 0, :]
            if len(self._variances) == 1:
                by_spreads = by_spreads.sum(axis=1, keepdims=True)
            by_turns = (
                2 * (self._axes.mT @ by_spreads @ self._axes @ turns) * variances[..., None, :]
            )
            logs = (turns * by_turns).sum(axis=-2) / 2
            if not self._sheared:
                # Cayley's transform has the derivative 2·M·dH·M, with M the mean of it and 1.
                middle = (turns.mT + np.eye(turns.shape[-1])) / 2
                by_turns = middle @ by_turns @ middle
                by_turns = by_turns - by_turns.mT
            copies = self._turned[:, : by_turns.shape[1]]
            angles = (copies @ by_turns.mT[..., self._rows, self._columns]).reshape(
                lanes, -1
            ) * self._angles
        logs = logs.reshape(lanes, -1) @ self._logs[:, : logs[0].size].T
        return np.hstack(
            [
                np.broadcast_to(shifts.reshape(len(shifts), -1), (lanes, self._means.size)),
                logs,
                angles,
            ]
        )


def known_class_variances(code: str, counts: Array, spreads: Array, scales: Array) -> Array:
    """From Fisher's information, in which volumes, shapes and angles are uncorrelated."""
    dim = len(scales)
    rows = {"I": np.full_like(counts, np.inf), "E": np.full_like(counts, counts.sum()), "V": counts}
    shape = 2 / rows[code[1]]
    volume = (2 / rows[code[0]] - shape) / dim
    if code[2] == "I":
        return np.asarray(spreads**2 * (volume + shape)[:, None])
    if code[1] == code[2]:
        own = spreads.diagonal(0, 1, 2)
        products = (own[:, :, None] * own[:, None] + spreads**2) / 2
        return np.asarray(shape[:, None, None] * products + volume[:, None, None] * spreads**2)
    axes, variances = _decomposed(code, spreads, scales)
    information = counts[:, None, None] * _turning_information(variances)
    information = information.sum(axis=0, keepdims=True) if code[2] == "E" else information
    # For each two axes, the variance of the covariance between them.
    between = (variances[:, :, None] - variances[:, None]) ** 2 / (information + 1e-300)
    between += (shape[:, None] * variances**2 / 2)[..., None] * np.eye(dim)
    axes = np.broadcast_to(axes / scales[:, None], spreads.shape)
    found = volume[:, None, None] * spreads**2 + axes**2 @ between @ (axes**2).mT
    for row in range(dim):
        products = axes * axes[:, row, None]
        found[:, row] += np.vecdot(products @ between, products)
    return np.asarray(found)
