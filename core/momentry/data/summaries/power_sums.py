"""Σ w·((x − centre)/scale)^α for blocks of rows, each about its own centre."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module

import numpy as np

from momentry.algebra.indices import Index, up_to
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

_BLOCK = 1 << 15
#: Below this many values, loading the compiler takes longer than it saves.
_COMPILED_FROM = 1 << 22


@cache
def indices_with_zero(dim: int, order: int) -> tuple[Index, ...]:
    return ((0,) * dim, *up_to(dim, order))


def monomials(points: Array, indices: tuple[Index, ...]) -> Array:
    """One column for each index."""
    exponents = np.array(indices, dtype=int).reshape(len(indices), points.shape[1])
    result = np.ones((len(indices), len(points)))
    for axis, column in enumerate(points.T):
        power = np.ones(len(points))
        for n in range(1, exponents[:, axis].max(initial=0) + 1):
            power = power * column
            result[exponents[:, axis] == n] *= power
    return result.T


@cache
def _has_compiler() -> bool:
    """numba may be absent, or may refuse to load beside this version of numpy."""
    try:
        import_module("numba")
    except (ImportError, OSError):
        return False
    return True


def block_sums(table: Table, order: int, scale: Array) -> tuple[Array, Array]:
    """Centres of shape (blocks, dim), and sums of shape (blocks, indices)."""
    plain = table.dim == 1 and table.weights is None
    if plain and order <= 8 and len(table) >= _COMPILED_FROM and _has_compiler():
        return compiled_sums(table.x, order, float(scale[0]))
    if plain:
        return blocked_sums(table.x, order, float(scale[0]))
    half, left, right = _halves(table.dim, order)
    centres, sums = [], []
    for block in table.blocks(max(256, (1 << 21) // len(half))):
        centres.append(block.frequencies @ block.values / block.count)
        basis = monomials((block.values - centres[-1]) / scale, half)
        sums.append(((basis.T * block.frequencies) @ basis)[left, right])
    return np.array(centres), np.array(sums)


@cache
def _halves(dim: int, order: int) -> tuple[tuple[Index, ...], list[int], list[int]]:
    """Each monomial as a product of two of half the order, so that one Gram matrix holds all."""
    half = indices_with_zero(dim, (order + 1) // 2)
    position = {index: i for i, index in enumerate(half)}
    exponents = np.array(indices_with_zero(dim, order))
    running = np.minimum(exponents.cumsum(axis=1), exponents.sum(axis=1, keepdims=True) // 2)
    first = np.diff(running, axis=1, prepend=0)
    left, right = (
        [position[tuple(row)] for row in part.tolist()] for part in (first, exponents - first)
    )
    return half, left, right


def blocked_sums(x: Array, order: int, scale: float) -> tuple[Array, Array]:
    starts = range(0, len(x), _BLOCK)
    centres, sums = np.empty((len(starts), 1)), np.empty((len(starts), order + 1))
    buffer = np.ones((1 + (order + 1) // 2, min(_BLOCK, len(x))))
    for i, start in enumerate(starts):
        block = x[start : start + _BLOCK]
        powers = buffer[:, : len(block)]
        centres[i] = block.sum() / len(block)
        np.subtract(block, centres[i, 0], out=powers[1])
        powers[1] *= 1 / scale
        for n in range(2, len(powers)):
            np.multiply(powers[n - 1], powers[1], out=powers[n])
        sums[i, :2] = len(block), powers[1].sum()
        for n in range(2, order + 1):
            # In pieces: for a long vector BLAS wakes its threads, which costs more than it saves.
            a, b = powers[n // 2], powers[n - n // 2]
            sums[i, n] = (
                np.vecdot(a.reshape(8, -1), b.reshape(8, -1)).sum() if len(a) == _BLOCK else a @ b
            )
    return centres, sums


def compiled_sums(x: Array, order: int, scale: float) -> tuple[Array, Array]:
    from momentry.data.summaries.kernel import BLOCK, THREADS, eight_sums

    x = np.ascontiguousarray(x)
    blocks = -(-len(x) // BLOCK)
    centres, sums = np.empty(blocks), np.empty((blocks, 9))
    workers = min(THREADS, 16)
    cuts = np.linspace(0, blocks, workers + 1).astype(int)

    def work(a: int, b: int) -> None:
        eight_sums(x[a * BLOCK : b * BLOCK], 1 / scale, centres[a:b], sums[a:b])

    # Plain threads, as numba's own pool does not survive the fork that enforces a time limit.
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, cuts[:-1], cuts[1:]))
    return centres[:, None], sums[:, : order + 1]
