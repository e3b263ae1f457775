"""Columns as frequency tables: within a class, each is fitted to the masses on its own values.

Members have the shape (..., columns, numbers), and masses the shape (..., columns, values).
"""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from momentry.data.samples.exact_rows import Rows
from momentry.estimate import effort, precision
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.search.degeneracy import joint_resolution
from momentry.model.coordinates import coordinates_of
from momentry.model.density.density import density_of
from momentry.model.domains import Interval
from momentry.model.entries import rests_of
from momentry.model.family import Family
from momentry.model.moments.matching import matching
from momentry.model.moments.spreads import fixed_spreads
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A leap keeps at least this share of each number's distance from an end of its domain.
_LEAST_LEFT = 0.1
#: A probability is 0 if it expects fewer rows than this, and under this share of its level's.
_NO_ROWS = 1e-3
#: A parameter has run to an end of its domain if its logarithm or logit has such an error.
_BOUNDLESS = 30.0
#: No deviation falls below this share of the least gap between two values.
_FLOOR = 0.02
#: Newton's steps in an M-step from the last state.
_LATER_STEPS = 2


class Local(NamedTuple):
    """One class's log-likelihood near its maximum, in coordinates of a block's own choice.

    Each array has a leading axis of columns.
    """

    #: (coordinates, values)
    scores: Array
    #: (coordinates, coordinates), if the rows' classes were known.
    information: Array
    #: (reported numbers, coordinates): the derivatives of the first in the second.
    chain: Array
    #: Marks the coordinates that vary: not those on a boundary, or that the others determine.
    free: Array
    #: For each reported number, the end of its domain at which it lies; or nan.
    limits: Array


def width_of(leaf: Family) -> int:
    """How many numbers hold one of its members in a state."""
    return leaf.size + leaf.takes_labels


class Block(ABC):
    """The columns ``axes``, of one ``family``, with their distinct ``values`` and ``counts``.

    Short tables are filled up with values of no count.
    """

    def __init__(self, family: Family, axes: list[int], values: Array, counts: Array) -> None:
        self.family, self.axes, self.values, self.counts = family, axes, values, counts
        self.shares = counts / (counts.sum(axis=1, keepdims=True) + 1e-300)

    @abstractmethod
    def logs(self, members: Array) -> Array:
        """The log density at each value."""

    @abstractmethod
    def fitted(self, masses: Array, members: Array | None) -> Array:
        """The likeliest members, or a step towards them from these."""

    @abstractmethod
    def repaired(self, leaps: Array, safe: Array) -> Array:
        """Valid members near the leaps."""

    @abstractmethod
    def units(self, members: Array) -> Array:
        """For each number, a change that would alter the member by about its own width."""

    @abstractmethod
    def smoothed(self, means: Array) -> Array:
        """The part of some function of the values that a class's member could follow."""

    @abstractmethod
    def local(self, members: Array, masses: Array) -> Local:
        """For one class."""

    def on_boundary(self, members: Array, masses: Array) -> Array:
        """With numbers that are as good as on the boundary put there."""
        return members

    def widths(self, masses: Array) -> tuple[Array, Array] | None:
        """For each class and column that can narrow: its deviation over the resolution of the data,
        and over the column's own deviation. The second is inf where it cannot narrow alone."""
        return None

    def softened(self, masses: Array, share: float) -> Array:
        """A class that lacks a value could never gain it, so it takes a share of every one."""
        if not self.family.support[0].has_atoms:
            return masses
        return np.asarray(masses + share * masses.sum(axis=-1, keepdims=True) * self.shares)


class Labelled(Block):
    """A member is the probability of each level."""

    def logs(self, members: Array) -> Array:
        return np.log(members + 1e-300)

    def fitted(self, masses: Array, members: Array | None) -> Array:
        return np.asarray(masses / (masses.sum(axis=-1, keepdims=True) + 1e-300))

    def repaired(self, leaps: Array, safe: Array) -> Array:
        return self.fitted(np.fmax(leaps, _LEAST_LEFT * safe), None)

    def units(self, members: Array) -> Array:
        return np.ones(members.shape)

    def smoothed(self, means: Array) -> Array:
        return np.asarray(means - (means * self.shares).sum(axis=-1, keepdims=True))

    def on_boundary(self, members: Array, masses: Array) -> Array:
        empty = masses <= _NO_ROWS * np.minimum(self.counts, 1)
        empty &= members < members.max(axis=-1, keepdims=True)
        return self.fitted(np.where(empty, 0, members), None)

    def local(self, members: Array, masses: Array) -> Local:
        """In the logarithms of the probabilities, of which the greatest is held."""
        each = np.eye(members.shape[1])
        scores = each - members[:, :, None]
        chain = scores * members[:, None]
        free = (members > 0) & (each[members.argmax(axis=1)] == 0)
        limits = np.where((members == 0) | (members == 1), members, np.nan)
        return Local(scores, masses.sum(axis=1)[:, None, None] * chain, chain, free, limits)


class Measured(Block):
    """A member is the packed parameters of a family of counts or of measurements."""

    def __init__(self, family: Family, axes: list[int], values: Array, counts: Array) -> None:
        super().__init__(family, axes, values, counts)
        self._density, self._coordinates = density_of(family), coordinates_of(family)
        self._mean, variance = self._spread(counts)
        self._sd = np.sqrt(variance) + (variance == 0)
        gaps = np.diff(values, axis=1)
        self._least_gap = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
        ends = [(d.low, d.high) for d in family.entry_domains if isinstance(d, Interval)]
        self._low, self._high = np.array(ends, dtype=float).reshape(-1, 2).T

    def _spread(self, masses: Array) -> tuple[Array, Array]:
        """From differences with one value, which keep the digits of a column far from 0."""
        shares, first = masses / (masses.sum(axis=-1, keepdims=True) + 1e-300), self.values[:, 0]
        gaps = self.values - first[:, None]
        shift = np.vecdot(shares, gaps)
        return first + shift, np.vecdot(shares, (gaps - shift[..., None]) ** 2)

    def logs(self, members: Array) -> Array:
        found = self._density.log_density(self.values, True, self._density.values(members))
        return np.broadcast_to(
            np.fmax(found, precision.IMPOSSIBLE), (*members.shape[:-1], self.values.shape[1])
        )

    def repaired(self, leaps: Array, safe: Array) -> Array:
        low, high = (
            (1 - _LEAST_LEFT) * end + _LEAST_LEFT * safe for end in (self._low, self._high)
        )
        leaps = np.fmin(np.fmax(leaps, low), high)
        if not self.family.simplexes and not self.family.constraints:
            return np.asarray(leaps)
        return np.where(self._coordinates.admissible(leaps)[..., None], leaps, safe)

    def units(self, members: Array) -> Array:
        own = np.where(np.isfinite(self._high - self._low), 1, np.abs(members) + 1e-300)
        if self.family.support[0].has_atoms:
            own = np.maximum(own, 1)
        return np.where(self._coordinates.linear, self._sd[:, None], own)

    def smoothed(self, means: Array) -> Array:
        standard = (self.values - self._mean[:, None]) / self._sd[:, None]
        return np.asarray(np.vecdot(means, standard * self.shares)[..., None] * standard)

    def widths(self, masses: Array) -> tuple[Array, Array] | None:
        if self.family.support[0].has_atoms or not np.isnan(fixed_spreads(self.family)[1]):
            return None
        sd = np.sqrt(self._spread(masses)[1])
        narrowness = sd / joint_resolution(self._least_gap, self._sd)
        if self.family.size > 1:
            return narrowness, sd / self._sd
        # Its spread is tied to its mean, so it can narrow only onto an end of the support.
        at_end = np.isin(self.values[:, 0], self.family.support[0].ends) & (
            masses.argmax(axis=-1) == 0
        )
        return np.where(at_end, narrowness, np.inf), np.full(sd.shape, np.inf)

    def on_boundary(self, members: Array, masses: Array) -> Array:
        if not self.family.support[0].has_atoms:
            return members
        rows, members = masses.sum(axis=-1), members.copy()
        for j, domain in enumerate(self.family.entry_domains):
            for end in filter(domain.contains, (self._low[j], self._high[j])):
                near = np.abs(members[..., j] - end) * np.maximum(rows, 1) <= _NO_ROWS
                members[..., j] = np.where(near, end, members[..., j])
        return members

    def local(self, members: Array, masses: Array) -> Local:
        """In the parameters themselves."""
        family, logs = self.family, partial(self._density.log_density, self.values, True)
        found = self._density.derivatives("logpdf", logs, members)
        scores = np.zeros((*members.shape, masses.shape[1]))
        for i, slope in enumerate(found.slopes):
            scores[:, i] = np.where(np.isfinite(slope), slope, 0)
        information = -found.curvature(masses)
        limits = self._limits(members, (scores * masses[:, None]) @ scores.mT)
        rests = rests_of(family)[0]
        chain = np.tile(np.vstack([np.eye(family.size), rests]), (len(members), 1, 1))
        ends = np.pad(limits, ((0, 0), (0, len(rests))), constant_values=np.nan)
        return Local(scores, information, chain, np.isnan(limits), ends)

    def _limits(self, members: Array, squares: Array) -> Array:
        """The end to which each parameter has run, where even known classes leave it boundless."""
        coordinates, steps = self._coordinates, self._coordinates.slopes(members)[0]
        steps = np.where(coordinates.linear, self._sd[:, None], steps)
        for _, where in coordinates.simplexes:
            steps[:, where] = members[:, where] * (1 - members[:, where])
        scaled = np.nan_to_num(squares * steps[:, :, None] * steps[:, None])
        values, vectors = np.linalg.eigh(scaled)
        variances = (vectors**2 / np.maximum(values[:, None], 1e-12)).sum(axis=2)
        ends = np.where(coordinates.of(members) > 0, self._high, self._low)
        return np.where((variances > _BOUNDLESS**2) & ~coordinates.linear, ends, np.nan)


class Matched(Measured):
    """For a family whose likelihood peaks where its mean and variance are those of the masses."""

    @cached_property
    def _inside(self) -> tuple[Array, Array]:
        return self._low + 1e-100, np.nextafter(self._high, 0)

    def fitted(self, masses: Array, members: Array | None) -> Array:
        mean, variance = self._spread(masses)
        solve = matching(self.family)
        assert solve and solve.affine is not None
        variance = np.maximum(variance, (_FLOOR * np.minimum(self._least_gap, self._sd)) ** 2)
        constant, by_mean, by_variance = solve.affine
        found = constant + mean[..., None] * by_mean + variance[..., None] * by_variance
        return np.asarray(np.clip(found, *self._inside))


class Climbed(Measured):
    """One column of any other smooth family, whose M-step is a few of Newton's from ``start``."""

    def __init__(
        self, family: Family, axes: list[int], values: Array, counts: Array, start: Array
    ) -> None:
        super().__init__(family, axes, values, counts)
        self._start, points = start, Table(values.T, counts[0])
        self._sample = Rows(count=points.count, points=points)

    def fitted(self, masses: Array, members: Array | None) -> Array:
        if not (size := self.family.size):
            return np.empty((*masses.shape[:-1], 0))
        coordinates = self._coordinates.in_unit(float(self._sd[0]))
        shares = masses.reshape(-1, masses.shape[-1])
        shares = shares / (shares.sum(axis=1, keepdims=True) + 1e-300)
        starts = np.tile(self._start, (len(shares), 1)) if members is None else members
        found = newton.ascend(
            Likelihood(coordinates, self._sample, shares).expansion,
            coordinates.of(starts.reshape(-1, size)),
            coordinates.bounds,
            size=1,
            tolerance=1e-13,
            iterations=effort.ROUGH_STEPS if members is None else _LATER_STEPS,
        )
        return coordinates.parameters(found.z).reshape(*masses.shape[:-1], size)
