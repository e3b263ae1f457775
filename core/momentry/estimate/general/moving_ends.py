"""Ends of a support that move with the parameters, and what they do to the likelihood.

Let the density behave as distance^(α − 1) at such an end, whose *order* is then α. Above 2 the
likelihood is regular. From 1 to 2 it has a local maximum, at which the end is not Gaussian. At 1 it
is highest with the end on a row, and below 1 it has no bound (Smith, 1985).
"""

import copy
from dataclasses import replace
from functools import lru_cache

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.data.samples.spacings import exact_values
from momentry.estimate.units import can_shift
from momentry.model.coordinates import Coordinates, coordinates_of
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, kinds
from momentry.model.smoothness import EDGE_ORDERS, end_movers, orders_of_ends
from momentry.numeric.ndarrays import Array

#: The likelihood is regular at an end of a higher order than this.
REGULAR_ORDER = 2.0
#: Above this order, a maximum of the likelihood is plainly no edge, and needs no spacings.
CLEAR_ORDER = 1.25
#: An end presses on a row once it is within this share of the gap to the next row.
_PRESSED = 1e-2
#: So does one of any order within this share, as a heavy tail lets the mode follow the end there.
_TOUCHING = 1e-4
#: A threshold is as good as gone at so many deviations from the rows, or at √n if more.
_RECEDED = 30.0


@lru_cache(maxsize=256)
def movers_of(family: Family) -> Array:
    """`end_movers` for each component, of shape (components, 2, parameters)."""
    found = np.zeros((len(family.components), 2, family.size), dtype=bool)
    for kind in kinds(family):
        for leaves in kind.leaves:
            for member, entries in zip(kind.members, leaves.entries, strict=True):
                found[member][:, entries] |= end_movers(leaves.family)[:, None]
    return found


class MovingEnds:
    """Those of a family, beside the values of a sample. Results are (lanes, components, 2)."""

    def __init__(self, family: Family, sample: Sample) -> None:
        self.family, self.movers = family, movers_of(family)
        self._values = [exact_values(sample, column) for column in range(family.dim)]
        #: Whether any component's end moves: below, and above.
        self.sides = np.asarray(self.movers.any(axis=(0, 2)))
        self._last: tuple[Array, tuple[Array, Array]] | None = None

    @staticmethod
    def felt(family: Family, sample: Sample) -> "MovingEnds | None":
        """None where no end moves, or no term of the likelihood is a density at a point."""
        moving = any(end_movers(own.family).any() for own in all_leaves(family))
        return MovingEnds(family, sample) if moving and sample.pointwise else None

    def measured(self, theta: Array) -> tuple[Array, Array]:
        """The order of each end; and whether it presses on a row, with no maximum short of it."""
        # A maximum is asked about several times in a row.
        if self._last is None or not np.array_equal(self._last[0], theta):
            self._last = theta.copy(), self._measure(theta)
        return self._last[1]

    @np.errstate(all="ignore")
    def _measure(self, theta: Array) -> tuple[Array, Array]:
        orders = np.full((len(theta), *self.movers.shape[:2]), np.inf)
        pressed = np.zeros(orders.shape, dtype=bool)
        for kind in kinds(self.family):
            for leaves in (own for own in kind.leaves if end_movers(own.family).any()):
                for factor, (column,) in enumerate(leaves.columns):
                    own = theta[:, leaves.entries[:, factor]]
                    found, shares = _beside(leaves.family, own, self._values[column])
                    orders[:, kind.members] = np.minimum(orders[:, kind.members], found)
                    pressed[:, kind.members] |= shares < np.where(
                        found < EDGE_ORDERS[1], _PRESSED, _TOUCHING
                    )
        return orders, pressed

    def orders(self, theta: Array) -> Array:
        """For one member, of shape (components, 2)."""
        return np.asarray(self.measured(theta[None])[0][0])


def _horizon(sample: Sample) -> float:
    """The distance from the rows at which a threshold is as good as gone."""
    return float(max(_RECEDED, (sample.count or 0) ** 0.5) * sample.sd[0])


@lru_cache(maxsize=256)
def shifts_of(family: Family) -> Array:
    """Marks the threshold of a family of one component, if it follows a shift of the rows."""
    movers = movers_of(family)
    if len(movers) > 1 or family.dim > 1 or not (movers.any() and can_shift(family)):
        return np.zeros(family.size, dtype=bool)
    alone = movers[0, movers[0].sum(axis=1) == 1].any(axis=0)
    return np.asarray(alone & coordinates_of(family).linear)


def within_horizons(coordinates: Coordinates, sample: Sample, horizons: float) -> Coordinates:
    """With a threshold kept within so many times the distance at which it has `receded`."""
    if not ((shifts := shifts_of(coordinates.family)).any() and sample.sd[0] > 0):
        return coordinates
    ends = (sample.mean[0] + horizons * _horizon(sample) * np.array([-1, 1])) / coordinates.unit
    kept, bounds = copy.copy(coordinates), coordinates.bounds
    low, high = np.where(shifts, ends[:, None], [bounds.low, bounds.high])
    kept.bounds = replace(bounds, low=low, high=high)
    return kept


@np.errstate(all="ignore")
def receded(family: Family, theta: Array, sample: Sample) -> Array:
    """Marks each member's thresholds that are so far from the rows that it is nearly their limit.

    A threshold is a parameter that alone moves an end, of a family with one component.
    """
    movers, found = movers_of(family), np.zeros(theta.shape, dtype=bool)
    if len(movers) > 1 or family.dim > 1 or not movers.any():
        return found
    far = _horizon(sample)
    for own, end in zip(movers[0], family.ends(family.unpack(theta)), strict=True):
        if own.sum() == 1:
            found[:, own] = (np.isfinite(end) & (np.abs(end - sample.mean[0]) > far))[:, None]
    return found


def _beside(leaf: Family, theta: Array, x: Array) -> tuple[Array, Array]:
    """The orders of a leaf's ends, as the nearest value of x feels them; and its distances.

    Each is a share of the gap to the next value, and is infinite from an end that does not move.
    """
    low, high = (np.broadcast_to(end, theta.shape[:-1]) for end in leaf.ends(leaf.unpack(theta)))
    nearest = np.stack([x.searchsorted(low), x.searchsorted(high, side="right") - 1], axis=-1)
    nearest, following = (
        places.clip(0, len(x) - 1) for places in (nearest, np.add(nearest, [1, -1]))
    )
    gaps = np.abs(x[nearest] - np.stack([low, high], axis=-1))
    moves = end_movers(leaf).any(axis=1)
    orders = np.where(moves, orders_of_ends(leaf, theta, gaps), np.inf)
    return orders, np.where(moves, gaps / np.abs(x[following] - x[nearest]), np.inf)


@np.errstate(all="ignore")
def orders_beside(family: Family, theta: Array, extremes: Array) -> Array:
    """The least order of each member's lower ends and of its upper, beside its own extreme values.

    An end that does not move counts as one of infinite order.
    """
    least = np.full((len(theta), 2), np.inf)
    for leaves in (own for own in all_leaves(family) if end_movers(own.family).any()):
        leaf, own = leaves.family, theta[:, leaves.entries[:, 0]]
        ends = np.stack(np.broadcast_arrays(*leaf.ends(leaf.unpack(own))), axis=-1)
        orders = orders_of_ends(leaf, own, np.abs(ends - extremes[:, None])).min(axis=1)
        least = np.where(end_movers(leaf).any(axis=1), np.minimum(least, orders), least)
    return least
