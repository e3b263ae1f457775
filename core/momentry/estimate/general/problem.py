"""One family and one sample, in working units."""

import copy
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from momentry.algebra.indices import Index
from momentry.data.samples.sample import Sample
from momentry.data.samples.spacings import spaced
from momentry.errors import DataError
from momentry.estimate.general.moving_ends import MovingEnds, movers_of, within_horizons
from momentry.estimate.units import (
    Frame,
    can_shift,
    constant_error,
    middle_and_spread,
    row_weight,
    unrepresentable,
)
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import plain
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, has_own_weights, kinds
from momentry.model.moments.ranks import distinguishable, informative_moments, order_needed
from momentry.model.moments.spreads import fixed_spreads, spreads
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array

#: Moments that come without their sample size are judged as if of so many rows.
ASSUMED_ROWS = 1e6
#: A threshold that recedes is followed so many times as far as makes it a limit. Further out the
#: likelihood gains next to nothing, and its curvature loses its digits.
_HORIZONS = 10


class Problem:
    """``data`` is as it was given, and ``sample`` the same in working units.

    One row of ``sample`` has the frequency ``weight`` in the data. Moments are taken about
    ``centre`` and in units of ``scale``, both in working units.
    """

    #: Whether ``sample`` stands for the data with a likelihood that no moving end makes unbounded.
    is_bounded = False

    def __init__(self, family: Family, data: Sample) -> None:
        family.require_untied("a fit by the general estimator")
        if data.offset is not None and not can_shift(family):
            data = data.absolute()
        self.family, self.data, self.k = family, data, len(family.components)
        self.frame = Frame.of(family, data)
        self.weight = row_weight(data.points) if data.fractional and data.points else 1.0
        self.sample = self.in_units(data)
        middle, spread = middle_and_spread(family, data)
        self.mean = (middle - self.frame.origin) / self.frame.unit
        # Where the family fixes the mean, the sample's is noise that no equation can match.
        fixed = _fixed_means(family)
        self.centre = np.where(np.isnan(fixed), self.mean, fixed / self.frame.unit)
        sd = np.hypot(spread / self.frame.unit, self.mean - self.centre)
        self.scale = sd if sd.all() else np.where(sd > 0, sd, np.abs(self.mean) + (self.mean == 0))
        unit = float(np.exp(np.log(self.scale).sum() / family.dim))
        self.coordinates = within_horizons(
            coordinates_of(family).in_unit(unit), self.sample, _HORIZONS
        )

    def in_units(self, data: Sample) -> Sample:
        return data.in_units(self.frame.origin, self.frame.unit, self.weight)

    @property
    def indices(self) -> tuple[Index, ...]:
        """The moments in the moment equations."""
        return informative_moments(self.family)

    @property
    def rank(self) -> int:
        return distinguishable(self.family)

    @cached_property
    def has_likelihood(self) -> bool:
        return self.data.needs in self.family.offers and not self.moving_atoms

    @cached_property
    def moving_atoms(self) -> bool:
        """Whether some component is a point whose place is a parameter."""
        supports = (s for leaves in all_leaves(self.family) for s in leaves.family.support)
        moving = any(s.has_atoms and not s.has_density and not s.countable for s in supports)
        return moving and not self.data.blurred

    def means(self, indices: tuple[Index, ...]) -> Array:
        """The sample's moments, about ``centre`` and in units of ``scale``."""
        frame = self.frame
        return self.data.means(
            indices, frame.origin + frame.unit * self.centre, frame.unit * self.scale
        )

    def reweighted(self, frequencies: Array) -> "Problem":
        """The same problem in the same units, with other frequencies for the data's records."""
        again = copy.copy(self)
        again.data = self.data.reweighted(frequencies)
        again.sample = self.in_units(again.data)
        return again

    def on(self, sample: Sample) -> "Problem":
        """The same problem in the same units, with another working sample."""
        again = copy.copy(self)
        again.sample = sample
        return again

    def within(self, horizons: float) -> "Problem":
        """The same problem, with a threshold kept `within_horizons`."""
        again = copy.copy(self)
        again.coordinates = within_horizons(self.coordinates, self.sample, horizons)
        return again

    def bounded_by(self, sample: Sample) -> "Problem":
        again = self.on(sample)
        again.is_bounded = True
        return again

    @property
    def has_spacings(self) -> bool:
        family = self.family
        return family.dim == 1 and "cdf" in family.offers and not family.support[0].has_atoms

    def spaced(self) -> "Problem":
        """With the product of spacings for its likelihood."""
        family = self.family
        return self.bounded_by(spaced(self.sample, family, MovingEnds(family, self.sample).sides))

    def log_likelihood(self, working: float) -> float:
        """That of the data, from that of the working sample."""
        volume = self.data.with_density(self.family) @ np.log(self.frame.unit)
        return float(self.weight * working - volume - self.data.log_widths)

    def values(self, theta: Array) -> dict[str, Any]:
        """The parameters by name, in the data's own units."""
        theta = self.frame.parameters(theta)
        if self.moving_atoms and self.data.points is not None:
            # An atom has mass at one place only, which rounding would miss.
            values = np.unique(self.data.points.values)
            nearest = values[np.abs(theta[:, None] - values).argmin(axis=1)]
            close = np.abs(nearest - theta) < 1e-8 * (self.scale * self.frame.unit).min()
            theta = np.where(self.coordinates.linear & close, nearest, theta)
        return plain(self.family.unpack(theta))

    def position(self, values: Values) -> Array:
        """The coordinates of a member that is given in the data's own units."""
        return self.coordinates.of(self.frame.working(self.family.pack(values)))

    def canonical(self, theta: Array) -> Array:
        """The same member, with its components in their usual order."""
        family = self.family
        if not _moves(family):
            return theta
        if (rows := _exchangeable(family)) is None:
            return family.pack(family.canonical(plain(family.unpack(theta))))
        means, variances = spreads(family)(theta[None])
        # Means that differ only by rounding are a tie.
        step = 1e-6 * np.sqrt(np.abs(variances[0]).min(axis=0)) + 1e-300
        places = np.rint((means[0] - means[0, 0]) / step)
        order = np.lexsort(np.hstack([places, variances[0]]).T[::-1])
        if (order[1:] > order[:-1]).all():
            return theta
        ordered = theta.copy()
        ordered[rows] = theta[rows[order]]
        ordered[: self.k - 1] = spreads(family).weights(theta)[order[:-1]]
        return ordered

    def in_order(self, z: Array) -> Array:
        """`canonical`, for coordinates."""
        if not _moves(self.family):
            return z
        theta = self.coordinates.parameters(z)
        ordered = self.canonical(theta)
        return z if (ordered == theta).all() else self.coordinates.of(ordered)

    def require_enough_data(self) -> None:
        family, data = self.family, self.data
        if not family.has_moments and data.points is None:
            raise DataError(
                f"{family} cannot be fitted from moments of X, as it gives none. Give the rows, "
                "their bins, or a sketch with its histogram"
            )
        if data.order is not None and data.order < (order := order_needed(family)):
            raise DataError(f"{family} needs moments up to order {order}, and has {data.order}")
        if not family.size:
            return
        if not ((self.frame.factor > 1e-305) & np.isfinite(self.frame.factor)).all():
            raise unrepresentable(family)
        if (data.sd < -1e-6 * np.abs(data.mean)).any():
            raise DataError(
                "these moments give a negative variance; they must be raw: E[X], E[X²], …"
            )
        if not (data.sd > 0).all() and data.order != 1 and not data.blurred:
            self._require_spread()
        # Masses cannot exceed 1, so one component of them has a best fit even to one value.
        counts = self.k == 1 and all(support.countable for support in family.support)
        needed = min(self.rank, int((2 - spreads(family).atomic.all(axis=1)).sum()))
        if self.k == 1 and movers_of(family).any():
            # With fewer values, not even their spacings have one maximum.
            needed = self.rank
        data.require_enough(family, 1 if counts else needed, self.rank)

    def _require_spread(self) -> None:
        """Refuse a constant column on which a density can shrink without limit."""
        data, shrinks = self.data, np.zeros(self.family.dim, dtype=bool)
        value = data.mean if data.offset is None else data.mean + data.offset
        for leaves in all_leaves(self.family):
            leaf, columns = leaves.family, leaves.columns
            anchor, variance = fixed_spreads(leaf)[[0, leaf.dim]]
            if leaf.support[0].has_density and np.isnan(variance) and not leaf.given_totals:
                centred = np.isin(value[columns], [anchor, *leaf.support[0].ends])
                shrinks[columns] |= centred | (leaf.size > 1)
        if len(constant := np.flatnonzero(shrinks & (data.sd <= 0))):
            raise constant_error(data.columns, data.dim, constant, value[constant[0]])


@lru_cache(maxsize=256)
def _moves(family: Family) -> bool:
    return bool(family.swaps)


@lru_cache(maxsize=256)
def _exchangeable(family: Family) -> Array | None:
    """For a plain mixture of one kind, a row for each component with its parameters' positions."""
    kind, *others = kinds(family)
    if (
        others
        or not family.has_spread
        or kind.family.swaps
        or len(family.swaps) != len(kind.members) - 1
        or not has_own_weights(family)
    ):
        return None
    return np.hstack([leaves.entries.reshape(len(kind.members), -1) for leaves in kind.leaves])


@lru_cache(maxsize=256)
def _fixed_means(family: Family) -> Array:
    """For each column, the mean that all members of all components have; nan if there is none."""
    means = np.full((len(kinds(family)), family.dim), np.nan)
    for own, kind in zip(means, kinds(family), strict=True):
        for leaves in kind.leaves:
            own[leaves.columns] = fixed_spreads(leaves.family)[: leaves.family.dim]
    return np.where((means == means[0]).all(axis=0), means[0], np.nan)
