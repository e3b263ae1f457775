"""Following many solutions of H(x, τ) = 0 from τ = 0 to 1, in complex floating point."""

from collections.abc import Callable

import numpy as np

from momentry.numeric.ndarrays import Array

#: (points, times, the paths they belong to) to (H, ∂H/∂x, ∂H/∂τ).
Homotopy = Callable[[Array, Array, Array], tuple[Array, Array, Array]]
#: So many paths are evaluated together. More would no longer fit the processor's cache.
_BATCH = 1024


def solved(matrices: Array, vectors: Array) -> Array:
    """Each system's solution, and nan where its matrix is singular."""
    try:
        return np.linalg.solve(matrices, vectors)
    except np.linalg.LinAlgError:
        singular = ~(np.abs(np.linalg.det(matrices)) > 0)[:, None, None]
        regular = np.where(singular, np.eye(matrices.shape[-1]), matrices)
        return np.where(singular, np.nan, np.linalg.solve(regular, vectors))


def track(homotopy: Homotopy, starts: Array, most_steps: int) -> tuple[Array, Array]:
    """The end of each path, and whether it got there.

    The predictor is the cubic through the last two points and their slopes, so it costs no
    evaluation; three Newton steps correct it, and their sizes set the next step.

    >>> h = lambda x, t, _: (x**2 - 1 - 3 * t[:, None], 2 * x[:, :, None], np.full(x.shape, -3))
    >>> track(h, np.array([[-1.0 + 0j]]), 50)[0].real.round(9)
    array([[-2.]])
    """

    def newton(x: Array, tau: Array, paths: Array) -> tuple[Array, Array, Array]:
        if len(x) > _BATCH:
            parts = (np.array_split(a, -(-len(x) // _BATCH)) for a in (x, tau, paths))
            moved, slope, size = map(np.concatenate, zip(*map(newton, *parts), strict=True))
            return moved, slope, size
        value, jacobian, rate = homotopy(x, tau, paths)
        correction, slope = np.moveaxis(-solved(jacobian, np.stack([value, rate], axis=-1)), -1, 0)
        size = np.abs(correction / (np.abs(x) + 0.1)).max(axis=1)
        return x + correction, slope, np.nan_to_num(size, nan=np.inf)

    with np.errstate(all="ignore"):
        live, tau = np.arange(len(starts)), np.zeros(len(starts))
        x, slope, _ = newton(starts, tau, live)
        square, cube = np.zeros_like(x), np.zeros_like(x)
        step = np.full(len(x), 0.01)
        for _ in range(most_steps):
            if not len(live):
                break
            h = np.minimum(step[live], 1 - tau[live])[:, None]
            target = np.minimum(tau[live] + step[live], 1)
            y = x[live] + h * (slope[live] + h * (square[live] + h * cube[live]))
            y, _, first = newton(y, target, live)
            y, _, second = newton(y, target, live)
            y, tangent, third = newton(y, target, live)
            good = (first < 0.15) & (second < np.maximum(first / 4, 1e-6)) & (third < 1e-4)
            moved, h = live[good], h[good]
            secant = (y[good] - x[moved]) / h
            square[moved] = (slope[moved] + 2 * tangent[good] - 3 * secant) / h
            cube[moved] = (slope[moved] + tangent[good] - 2 * secant) / h**2
            x[moved], slope[moved], tau[moved] = y[good], tangent[good], target[good]
            error = np.maximum(first / 0.03, second / np.maximum(first, 1e-5) / 0.05)
            step[live] *= np.where(good, np.clip(error**-0.25, 0.6, 2.5), 0.4)
            live = live[
                (tau[live] < 1) & (step[live] > 1e-13) & (np.abs(x[live]).max(axis=1) < 1e14)
            ]
        arrived = tau == 1
        for _ in range(2):
            ends = np.flatnonzero(arrived)
            x[ends], _, size = newton(x[ends], tau[ends], ends)
        arrived[ends] = size < 1e-6
    return x, arrived
