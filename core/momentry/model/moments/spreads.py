"""The weight, mean and variance of each component."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from momentry.algebra.extended import Exact, written_out
from momentry.model.family import Family
from momentry.model.leaves import kinds, weights_of
from momentry.numeric.compiled import Compiled, with_gradients
from momentry.numeric.ndarrays import Array

#: The relative step of differences of quartiles, which are known to only a few digits.
_STEP = 0.05


@lru_cache(maxsize=256)
def first_cumulants(leaf: Family) -> list[Exact]:
    """The mean along each axis, and then the variance."""
    axes = np.eye(leaf.dim, dtype=int)
    return [leaf.general_cumulant(tuple(i)) for i in np.concatenate([axes, 2 * axes]).tolist()]


@lru_cache(maxsize=256)
def fixed_spreads(leaf: Family) -> Array:
    """Each of `first_cumulants` where it is the same for every member, and nan elsewhere."""
    if not leaf.has_moments:
        return np.full(2 * leaf.dim, np.nan) if leaf.size else np.concatenate(leaf.spread({}))
    fixed = (written_out(c) if c.is_constant() else np.nan for c in first_cumulants(leaf))
    return np.array(list(map(float, fixed)))


def _without_moments(leaf: Family, gradients: bool, theta: Array) -> Array:
    """As `_compiled` gives them, from the family's own `spread` and its differences."""
    if not gradients:
        both = np.concatenate(leaf.spread(leaf.unpack(theta)), axis=-1)
        return np.broadcast_to(both, (*theta.shape[:-1], 2 * leaf.dim))
    steps = _STEP * (np.abs(theta) + (theta == 0))[..., None, :]
    moved = theta[..., None, :] + steps * np.eye(1 + leaf.size, leaf.size, -1)
    found = _without_moments(leaf, False, moved).swapaxes(-1, -2)
    slopes = (found[..., 1:] - found[..., :1]) / steps
    return np.concatenate([found[..., :1], slopes], axis=-1).reshape(*theta.shape[:-1], -1)


@lru_cache(maxsize=256)
def _compiled(leaf: Family, gradients: bool) -> Callable[[Array], Array]:
    if not leaf.has_moments:
        return partial(_without_moments, leaf, gradients)
    return Compiled(with_gradients(first_cumulants(leaf)) if gradients else first_cumulants(leaf))


class Spreads:
    """θ ↦ the weight of each component, and its mean and variance along each axis."""

    def __init__(self, family: Family) -> None:
        self.weights, self._shape = weights_of(family), (len(family.components), family.dim)
        self._leaves = [
            (leaves, np.array(kind.members)[:, None, None], _compiled(leaves.family, False))
            for kind in kinds(family)
            for leaves in kind.leaves
        ]
        #: Which components, along which axes, are single points.
        self.atomic = np.zeros(self._shape, dtype=bool)
        for leaves, members, _ in self._leaves:
            variances = fixed_spreads(leaves.family)[leaves.family.dim :]
            self.atomic[members, leaves.columns] = variances == 0

    def __call__(self, theta: Array) -> tuple[Array, Array]:
        """Means and variances, each of shape (lanes, components, axes)."""
        means, variances = np.empty((2, len(theta), *self._shape))
        for leaves, members, compiled in self._leaves:
            both, dim = compiled(theta[:, leaves.entries]), leaves.family.dim
            means[:, members, leaves.columns] = both[..., :dim]
            variances[:, members, leaves.columns] = both[..., dim:]
        return means, variances

    def with_gradients(self, theta: Array) -> Array:
        """Shape (2, lanes, components, axes, 1 + parameters), with the value first."""
        found = np.zeros((2, len(theta), *self._shape, 1 + theta.shape[1]))
        for leaves, members, _ in self._leaves:
            own = _compiled(leaves.family, True)(theta[:, leaves.entries])
            own = own.reshape(*own.shape[:-1], 2, leaves.family.dim, 1 + leaves.family.size)
            places = np.pad(1 + leaves.entries, [(0, 0), (0, 0), (1, 0)])[:, :, None]
            where = members[..., None], leaves.columns[..., None], places
            found[:, :, *where] = np.moveaxis(own, 3, 0)
        return found


spreads = lru_cache(maxsize=128)(Spreads)
