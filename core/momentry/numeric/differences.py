"""Derivatives by extrapolated differences, for functions that jets cannot pass through."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from momentry.numeric.ndarrays import Array

#: A step is sized to change the function by about this much where it matters.
_CHANGE = 0.02
#: The longest step, as a share of the room along an axis; and how often steps are sized.
_LONGEST, _SIZINGS = 0.03, 3
#: An end of the support is kept so many steps from the rows. Beside it the curvature is so great
#: that the error of longer steps would hide the curvature along it.
_CLEARANCE = 128.0
#: To that end a step is divided by the first number, at most so many times.
_SHORTER, _SHORTENINGS = 8.0, 10
#: Up to so many values, all the points of a stencil go through the function in one call.
_AT_ONCE = 1 << 16


@cache
def _stencil(size: int) -> tuple[Array, Array, Array]:
    """Offsets, and the weights on them that give the gradient and the Hessian to fourth order."""
    axes, pairs = np.eye(size), list(combinations(range(size), 2))
    lines = np.array([*axes, *(axes[i] + axes[j] for i, j in pairs)])
    offsets = np.concatenate([lines, -lines, 2 * lines, -2 * lines])
    on = np.eye(len(lines))
    slopes = np.hstack([8 * on, -8 * on, -on, on]) / 12
    bends = np.hstack([16 * on, 16 * on, -on, -on]) / 12
    second = np.zeros((size, size, len(offsets)))
    second[np.arange(size), np.arange(size)] = bends[:size]
    for along, (i, j) in zip(bends[size:], pairs, strict=True):
        second[i, j] = second[j, i] = (along - bends[i] - bends[j]) / 2
    return offsets, slopes[:size], second


@np.errstate(all="ignore")
def _short_of_edges(moved: Callable[[Array, Array], Array], possible: Array, steps: Array) -> Array:
    """Steps that keep an end of the support well clear of the rows, unless a row lies on it."""
    shorter, size = steps, steps.shape[-1]
    for _ in range(_SHORTENINGS):
        crossing = np.zeros(steps.shape, dtype=bool)
        both = moved(_CLEARANCE * np.vstack([np.eye(size), -np.eye(size)]), shorter)
        for j in range(size):
            crossing[..., j] = (possible & ~np.isfinite(both[j] + both[size + j])).any(
                axis=-1, keepdims=True
            )
        if not crossing.any():
            break
        shorter = np.where(crossing, shorter / _SHORTER, shorter)
    return np.where(crossing, steps, shorter)


def differenced(
    function: Callable[[Array], Array], point: Array, room: Array, stretch: float = 1.0
) -> tuple[Array, list[Array], dict[tuple[int, int], Array]]:
    """The values, slopes and second derivatives of log densities, row by row.

    ``function`` takes points (..., 1 or rows, size) to logs of shape (..., rows). ``room`` is how
    far each entry of ``point`` may move. Steps follow the slopes at the rows of highest density, so
    they shrink with the density's width. Results at another ``stretch`` of them show their error.
    """
    size, value = point.shape[-1], function(point)
    weights = np.nan_to_num(np.exp(value - value.max(axis=-1, keepdims=True)))

    def moved(offsets: Array, steps: Array) -> Array:
        points = point + offsets.reshape(-1, *(1,) * (point.ndim - 1), size) * steps
        if len(offsets) * value.size <= _AT_ONCE:
            return function(points)
        return np.stack(list(map(function, points)))

    def changes(offsets: Array, steps: Array) -> Array:
        found = moved(offsets, steps) - value
        # Off the edge of a support there is no derivative, and no mass to weigh it.
        return np.where(np.isfinite(found), found, 0)

    # From long steps down, as a short one may see nothing but the function's own rounding.
    steps = _LONGEST * room
    for _ in range(_SIZINGS):
        squares = changes(np.eye(size), steps) ** 2 * weights
        typical = np.sqrt(squares.sum(axis=-1) / (weights.sum(axis=-1) + 1e-300))
        typical = np.moveaxis(typical, 0, -1)[..., None, :] + 1e-300
        # Past the width of a density, its log falls with the square of the step.
        steps = np.minimum(steps * _CHANGE / np.minimum(typical, typical**0.5), _LONGEST * room)
    steps = _short_of_edges(moved, np.isfinite(value), steps)
    # Steps that are exact in floating point leave no error in the offsets.
    steps = (point + stretch * steps) - point
    offsets, first, second = _stencil(size)
    found = changes(offsets, steps)
    slopes = [np.tensordot(first[i], found, 1) / steps[..., i] for i in range(size)]
    bends = {
        (i, j): np.tensordot(second[i, j], found, 1) / (steps[..., i] * steps[..., j])
        for i in range(size)
        for j in range(i, size)
    }
    return value, slopes, bends
