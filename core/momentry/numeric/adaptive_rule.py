"""Integrals of one function over many panels at once, by Clenshaw–Curtis rules with bisection."""

from collections.abc import Callable
from functools import cache

import numpy as np

from momentry.numeric.ndarrays import Array

#: A rule has this degree, and is judged by the one of half the degree on every second node.
_DEGREE = 16
#: They may differ by this share of the integral. The finer has about the square of that error.
_TOLERANCE = 1e-8
#: The outer nodes lie this share of the panel inside it, so that a jump at its end is not seen.
_INSET = 1e-11
#: Bisection ends after so many rounds, or where noise keeps so many panels, and 4 for each, open.
_ROUNDS, _MOST_OPEN = 40, 512
#: The function is called on so many panels at a time.
_BLOCK = 4096


@cache
def _rules() -> tuple[Array, Array]:
    """The nodes on [0, 1], and as columns the weights of the finer and the coarser rule."""
    nodes, weights = np.polynomial.chebyshev.chebpts2(_DEGREE + 1), np.zeros((_DEGREE + 1, 2))
    for column, stride in enumerate((1, 2)):
        basis = np.polynomial.legendre.legvander(nodes[::stride], _DEGREE // stride)
        # Each Legendre polynomial but the first has the mean 0.
        weights[::stride, column] = np.linalg.inv(basis)[0]
    return np.clip((nodes + 1) / 2, _INSET, 1 - _INSET), weights


def _by_both_rules(function: Callable[[Array], Array], starts: Array, ends: Array) -> Array:
    """Of shape (panels, 2)."""
    shares, weights = _rules()
    found = np.empty((len(starts), 2))
    for first in range(0, len(starts), _BLOCK):
        block = slice(first, first + _BLOCK)
        lengths = (ends[block] - starts[block])[:, None]
        nodes = starts[block, None] + lengths * shares
        found[block] = function(nodes.ravel()).reshape(nodes.shape) @ weights * lengths
    return found


def integrals(
    function: Callable[[Array], Array], edges: Array, groups: Array, whole: bool = False
) -> Array:
    """The integral of a function between each two of the rising ``edges``.

    Each is accurate relative to the total size of its group, which ``groups`` gives by number. If
    the edges are ``whole`` numbers, panels are cut only at such.

    >>> integrals(np.exp, np.array([0.0, 1.0, 50.0]), np.array([0, 1])) / np.exp([1, 50])
    array([0.63212056, 1.        ])
    """
    starts, ends, owners = edges[:-1], edges[1:], np.arange(len(groups))
    done = np.zeros(len(groups))
    for rounds_left in range(_ROUNDS, -1, -1):
        fine, coarse = _by_both_rules(function, starts, ends).T
        found = done + np.bincount(owners, fine, len(done))
        allowed = _TOLERANCE * np.bincount(groups, np.abs(found))[groups[owners]]
        middles = np.floor(starts / 2 + ends / 2) if whole else starts / 2 + ends / 2
        cut = (np.abs(fine - coarse) > allowed) & (starts < middles) & (middles < ends)
        if not rounds_left or not 0 < cut.sum() <= _MOST_OPEN + 4 * len(done):
            break
        done += np.bincount(owners[~cut], fine[~cut], len(done))
        starts, ends = np.append(starts[cut], middles[cut]), np.append(middles[cut], ends[cut])
        owners = np.tile(owners[cut], 2)
    return np.asarray(found)
