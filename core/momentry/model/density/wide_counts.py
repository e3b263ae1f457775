"""Tails of counts that spread over too many whole numbers to be summed one by one.

The atoms beside each end of the support, where masses may change abruptly, are summed. Between
them the sum is an integral, as in Euler and Maclaurin's formula. That holds about six digits.
"""

import numpy as np

from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array
from momentry.numeric.panels import Axis, Panels

#: So many atoms are summed at each end.
_END_ATOMS = 24
#: The panels of the integral, and the nodes in each.
_EFFORT = (36, 6)
#: Points are taken in blocks of so many, which bounds the memory for their nodes.
_BLOCK = 512


def _log_smooth(family: Family, values: Values, x: Array) -> Array:
    """A log density whose integral over each atom's cell is the mass there."""
    nearest = np.rint(x)
    before, here, after = (family.logpdf(nearest + step, values) for step in (-1, 0, 1))
    gap, slope, bend = x - nearest, (after - before) / 2, after + before - 2 * here
    steepness = np.abs(slope + gap * bend) + 1e-30
    # Over its cell, the mean of exp(s·t) is sinh(s/2)/(s/2) times its value in the middle.
    excess = steepness / 2 + np.log(-np.expm1(-steepness) / steepness) + bend / 24
    found = here + gap * (slope + gap * bend / 2) - excess
    return np.where(np.isfinite(found), found, here)


def _of_block(family: Family, x: Array, values: Values) -> tuple[Array, Array, Array]:
    shape = np.broadcast_shapes((1,) * x.ndim, *map(np.shape, values.values()))
    low, high = (np.asarray(end, dtype=float) + np.zeros(shape) for end in family.ends(values))
    steps = np.arange(_END_ATOMS).reshape(-1, *(1,) * len(shape))
    atoms = np.concatenate([low + steps, high - steps])
    is_own = np.concatenate([low + steps <= high, high - steps >= low + _END_ATOMS])
    masses = np.where(is_own & np.isfinite(atoms), family.logpdf(atoms, values), -np.inf)
    first, last = low + _END_ATOMS - 0.5, high - _END_ATOMS + 0.5
    axis, is_wide = Axis(first, np.maximum(last, first + 1)), first < last
    panels = Panels(lambda y: _log_smooth(family, values, y), axis, shape, (), _EFFORT)
    total = np.where(is_wide & (panels.log_total > -np.inf), panels.log_total, -np.inf)
    below, above, _ = panels.log_tails(x + 0.5, panels.log_total)
    # Beyond its own ends, the integral is all on one side.
    before, after = (x < first) | (total == -np.inf), x + 1 > last
    below = np.where(before, -np.inf, np.where(after, total, below))
    above = np.where(before, total, np.where(after, -np.inf, above))
    below = np.logaddexp(below, log_sum_exp(np.where(atoms <= x, masses, -np.inf)))
    above = np.logaddexp(above, log_sum_exp(np.where(atoms > x, masses, -np.inf)))
    whole = np.logaddexp(below, above)
    return below - whole, above - whole, whole


def wide_tails(family: Family, x: Array, values: Values) -> tuple[Array, Array, Array]:
    """log P(X ≤ x) and log P(X > x) at whole numbers, and the log of all the mass that was found.

    The points have as many axes as the members. Call it with floating-point errors ignored.
    """
    rows = np.broadcast_shapes(x.shape, *map(np.shape, values.values()))[-1:]
    if not rows or rows[0] <= _BLOCK:
        return _of_block(family, x, values)

    def cut(own: Array, start: int) -> Array:
        return own[..., start : start + _BLOCK] if np.shape(own)[-1:] == rows else own

    blocks = (
        _of_block(family, cut(x, start), {name: cut(own, start) for name, own in values.items()})
        for start in range(0, rows[0], _BLOCK)
    )
    below, above, whole = (np.concatenate(own, axis=-1) for own in zip(*blocks, strict=True))
    return below, above, whole
