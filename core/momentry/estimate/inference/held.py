"""Maxima of the likelihood in lanes, each with one number held at a given position.

A position is on the scale of a search: a logarithm, a logit, or the number itself. A number that is
a coordinate is simply frozen. Any other is held by a penalty, and wherever it then comes to rest is
still a point of its profile.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from momentry.estimate import effort
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array

#: At one position, Newton's method climbs to within this much log-likelihood.
_TOLERANCE = 1e-5
#: A logarithm or a logit this far from 0, and from where it began, is at the end of its domain.
FURTHEST = 18.0
#: The penalty is this many times the information about the number.
_STIFFNESS = 30.0
#: In predicting a move, a logarithm or a logit is taken to have at most this standard error.
VAGUEST = 3.0
#: A function is differenced over this share of a standard error.
DIFFERENCE = 1e-3


def fall_at(level: float) -> float:
    """Half a χ² quantile: how far the log-likelihood falls within an interval of this level."""
    return NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2


def is_on_labels(family: Family) -> bool:
    """Whether it takes labels, or several columns of two values each, which are the same model."""
    binary = family.dim > 1 and all(support.size == 2 for support in family.support)
    return family.takes_labels or binary


def level_for_unseen(level: float) -> float:
    """The level of the profile that holds this one for the probability of a label never seen.

    Its likelihood is the chance of seeing none, so it falls by log(1 − level): the rule of three.
    """
    return 2 * NormalDist().cdf(np.sqrt(-2 * np.log1p(-level))) - 1


class Ends(NamedTuple):
    """Of intervals, the lower and the upper in turn."""

    values: Array
    #: The member at each, and the gradient there of its quantity.
    z: Array
    normals: Array

    def are_beyond(self, other: "Ends") -> Array:
        """Marks those that lie further out than the other's."""
        sides = np.resize([-1, 1], len(self.values))
        return np.asarray(sides * self.values > sides * other.values)


class Contact(NamedTuple):
    """Maxima with a quantity held, where its level set touches one of the likelihood's."""

    z: Array
    here: newton.Expansion
    #: How far each is below the free maximum.
    drops: Array
    #: The gradient and the Hessian of the quantity.
    normals: Array
    bends: Array


class Cutoff:
    """How far the log-likelihood falls at each of some `Ends`."""

    #: Otherwise the falls depend on where the ends lie, and a search must `update` them.
    is_fixed = True

    def __init__(self, falls: Array, accuracy: float = 3e-4) -> None:
        #: An end is found when its fall is within the share ``accuracy`` of the one sought.
        self.falls, self.accuracy = falls, accuracy

    def update(self, ends: Array, contact: Contact) -> None:
        """With the maxima that the search for these ends has just reached."""


class Expected(NamedTuple):
    """Records that stand for all those which the estimate leads one to expect."""

    #: From lanes of coordinates to each record's log-likelihood.
    logs: Callable[[Array], Array]
    shares: Array
    #: To those and their gradients, where that costs less than differences of them.
    with_scores: Callable[[Array], tuple[Array, Array]] | None = None


class Surface(ABC):
    """An engine's log-likelihood about the maximum ``z``, in coordinates of its own choice."""

    family: Family
    z: Array
    bounds: newton.Bounds
    #: The rows that its terms stand for, and the frequency in the data of one of those.
    count: float
    weight: float
    #: Marks the coordinates that are no logarithm or logit; that are whole; that cannot move;
    #: along which the likelihood is not smooth.
    linear: Array
    whole: Array
    frozen: Array
    corners: Array
    #: For an edge that rests against a row, the slope with which it presses on it; else 0.
    walls: Array
    #: For each of the fit's numbers: the interval in which it lies; the coordinate that is its
    #: position, or −1; and whether the family leaves it no freedom.
    domains: list[Interval]
    axes: Array
    fixed: Array
    #: Whether the product of spacings stands in for a likelihood that has no bound.
    by_spacings = False
    #: Whether the rows are truncated, so that the bulk of a member can recede out of sight.
    is_truncated = False

    @abstractmethod
    def expansion(self, z: Array) -> newton.Expansion:
        """In lanes. The Hessian may be that at the maximum, if `objective` improves on it."""

    def exact(self, z: Array) -> newton.Expansion:
        """`expansion`, with each lane's own Hessian."""
        return self.expansion(z)

    @abstractmethod
    def expected(self) -> Expected:
        """Seen as the data were."""

    def objective(self, lanes: int) -> newton.Objective:
        """`expansion`, for one climb of so many lanes."""
        return lambda z, _: self.expansion(z)

    @abstractmethod
    def numbers(self, z: Array, which: Array) -> tuple[Array, Array]:
        """For each lane, the number at this position among the fit's, and its gradient."""

    @abstractmethod
    def in_data_units(self, values: Array, which: Array) -> Array:
        """Of `numbers`; or, for an unbounded one that is a coordinate, of that."""

    @abstractmethod
    def member(self, z: Array) -> dict[str, Any]:
        """The parameters at one point, in the data's units."""

    def released(self, z: Array) -> Array:
        """With coordinates that began at an end of their domain brought to where they can move."""
        return z

    def are_regular(self, z: Array) -> Array:
        """Marks the points at which no moving end of the support makes the likelihood irregular."""
        return np.ones(len(z), dtype=bool)

    def are_at_limit(self, z: Array) -> Array:
        """Marks the points that are as good as a limit which all parameters run to together."""
        return np.zeros(len(z), dtype=bool)

    def made_whole(self, z: Array) -> Array:
        """With each whole parameter at the last whole value on its way from the maximum."""
        return z


def _with_sound_metric(here: newton.Expansion) -> newton.Expansion:
    """Its correlations shrunk where, far out on a profile, rounding has left it indefinite.

    A point is forbidden whose curvature is so great that products of it would overflow.
    """
    metric = np.nan_to_num(here.metric, posinf=0, neginf=0)
    sizes, own = np.sqrt(np.abs(metric.diagonal(0, 1, 2))) + 1e-100, np.eye(metric.shape[1])
    scales = sizes[:, :, None] * sizes[:, None]
    correlations = np.where(own, 1, np.clip(metric / scales, -1, 1))
    least = np.linalg.eigvalsh(correlations)[:, :1, None]
    lift = np.where(least < -1e-13, -2 * least, 0)
    steep = ~(np.abs(here.hessian).max(axis=(1, 2)) < 1e150)
    return here._replace(
        value=np.where(steep, -np.inf, here.value),
        metric=(correlations + lift * own) / (1 + lift) * scales,
    )


class Held:
    """``numbers`` has, for each lane, a position among the fit's numbers."""

    def __init__(self, surface: Surface, numbers: Array) -> None:
        self.surface, self.numbers = surface, numbers
        #: The coordinates that stay as they are in every lane.
        self.frozen = surface.frozen
        self._domains = [surface.domains[j] for j in numbers]
        self._ends = np.array([(domain.low, domain.high) for domain in self._domains], dtype=float)
        self.bounded = np.isfinite(self._ends).any(axis=1)
        self._direct = surface.axes[numbers] >= 0
        self._axes = 1.0 * (surface.axes[numbers, None] == np.arange(len(surface.z)))

    def positions(self, z: Array, lanes: Array) -> tuple[Array, Array]:
        """Each lane's position at z, and its gradient."""
        positions, gradients = np.vecdot(z, self._axes[lanes]), self._axes[lanes]
        if len(others := np.flatnonzero(~self._direct[lanes])):
            own = lanes[others]
            x, slopes = self.surface.numbers(z[others], self.numbers[own])
            gaps = np.abs(x[:, None] - self._ends[own])
            gaps = np.maximum(gaps, np.where(np.isfinite(gaps).all(axis=1), 1e-15, 0)[:, None])
            logs = np.where(gaps < np.inf, np.log(gaps), 0)
            positions[others] = np.where(self.bounded[own], logs[:, 0] - logs[:, 1], x)
            gradients[others] = (
                slopes * np.where(self.bounded[own], (1 / gaps).sum(axis=1), 1)[:, None]
            )
        return positions, gradients

    def contact(self, z: Array, lanes: Array, drops: Array) -> Contact:
        """At maxima from `at`."""
        here, normals, size = self.surface.exact(z), self.positions(z, lanes)[1], z.shape[1]
        bends = np.zeros(here.hessian.shape)
        if not self._direct[lanes].all():
            moved = (z[:, None] + DIFFERENCE * np.eye(size)).reshape(-1, size)
            others = self.positions(moved, lanes.repeat(size))[1].reshape(bends.shape)
            bends = (others - normals[:, None]) / DIFFERENCE
        return Contact(z, here, drops, normals, bends)

    def tangents(self, z: Array, lanes: Array) -> tuple[Array, Array]:
        """How each lane's maximum moves with its position, and that position's standard error."""
        here, linear = self.surface.expansion(z), self.surface.linear
        unit = np.where(
            self.frozen, 0, (np.nan_to_num(here.metric.diagonal(0, 1, 2)) + 1e-10) ** -0.5
        )
        unit = np.where(linear, unit, np.minimum(unit, 1))
        curvature = np.nan_to_num(-here.hessian * unit[:, :, None] * unit[:, None])
        values, vectors = np.linalg.eigh(curvature)
        vectors, gradients = vectors * unit[:, :, None], self.positions(z, lanes)[1]
        least = np.where(linear[:, None], 0, vectors**2).max(axis=1) / VAGUEST**2 + 1e-14
        pulls = ((gradients[:, None] @ vectors) / np.maximum(values, least)[:, None] @ vectors.mT)[
            :, 0
        ]
        variances = np.vecdot(pulls, gradients)
        return pulls / variances[:, None], np.sqrt(variances)

    def ahead(self, z: Array, lanes: Array, tangents: Array, steps: Array) -> Array:
        """Where these maxima are expected to be, once their positions have taken these steps."""
        moves = tangents * steps[:, None]
        if (far := self.surface.bounds.far(z)) is None:
            return np.asarray(z + moves)
        shares = np.where(far, moves / z, 0)
        # Where the number that is held is itself far out, the others follow its logarithm.
        own = np.maximum(np.vecdot(shares, self._axes[lanes]), -0.9)
        pace = np.where(own != 0, np.log1p(own) / own, 1)[:, None]
        return newton.moved(z, pace * np.where(far, shares, moves), far)

    def room(self, lanes: Array, sides: Array, centre: Array, errors: Array) -> tuple[Array, Array]:
        """How far each lane may go from its centre, and whether a wall is what stops it."""
        outwards, direct, bounds = sides * centre, self._direct[lanes], self.surface.bounds
        logarithm = direct | np.isinf(self._ends[lanes]).any(axis=1)
        to_end = np.maximum(FURTHEST - outwards, FURTHEST * (logarithm & (errors < 2)))
        # A number without ends is unbounded if it can move by a million standard errors.
        furthest = np.where(self.bounded[lanes], to_end, 1e6 * errors)
        own = self._axes[lanes].argmax(axis=1)
        limit = np.where(sides < 0, -bounds.low[own], bounds.high[own]) - outwards
        walled = direct & (limit < furthest)
        return np.where(walled, limit, furthest), walled & (
            self.surface.whole | (self.surface.walls != 0)
        )[own]

    def _ascended(self, objective: newton.Objective, starts: Array, frozen: Array) -> newton.Ascent:
        return newton.ascend(
            lambda z, lanes: _with_sound_metric(objective(z, lanes)),
            starts,
            self.surface.bounds,
            size=self.surface.count,
            tolerance=_TOLERANCE,
            iterations=effort.NEAR_STEPS,
            damping=1e-4,
            creep=100 * _TOLERANCE,
            frozen=frozen | self.frozen,
        )

    def free(self, starts: Array) -> newton.Ascent:
        """The maxima with no number held."""
        return self._ascended(self.surface.objective(len(starts)), starts, self.frozen)

    def at(
        self, starts: Array, lanes: Array, targets: Array, errors: Array
    ) -> tuple[Array, Array, Array]:
        """The maxima with each lane held near its target, their values, and their slopes."""
        direct, axes = self._direct[lanes], self._axes[lanes]
        stiffness = np.where(direct, 0, _STIFFNESS / errors**2)
        plain = self.surface.objective(len(starts))

        def objective(z: Array, which: Array) -> newton.Expansion:
            (positions, gradients), pull = self.positions(z, lanes[which]), stiffness[which] ** 0.5
            gaps = pull * (positions - targets[which])
            return plain(z, which).penalised(gaps, pull[:, None] * gradients)

        frozen = (axes > 0) & direct[:, None]
        starts = self.surface.released(starts)
        found = self._ascended(objective, np.where(frozen, targets[:, None], starts), frozen)
        gaps = self.positions(found.z, lanes)[0] - targets
        slopes = np.where(direct, np.vecdot(found.expansion.gradient, axes), stiffness * gaps)
        return found.z, found.value + stiffness * gaps**2 / 2, slopes

    def in_data_units(self, positions: Array) -> Array:
        """The number that each lane's position stands for."""
        ends = np.array([d.constrain(x) for d, x in zip(self._domains, positions, strict=True)])
        ends = np.where([domain.whole for domain in self._domains], np.rint(ends), ends)
        return self.surface.in_data_units(ends, self.numbers)
