"""Maxima of the likelihood in lanes, each with one number held at a given position.

A position is on the scale of a search: a logarithm, a logit, or the number itself. A number that is
a coordinate is simply frozen. A weight or an entry of a matrix is held by a penalty, and wherever
it then comes to rest is still a point of its profile.
"""

import numpy as np

from momentry.estimate.general.corners import corners_felt
from momentry.estimate.general.finishing import released
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.walls import bounds_with_walls
from momentry.estimate.inference.covariance import all_numbers
from momentry.model.domains import Interval, reals, unit_interval
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array

#: Newton's method takes at most so many steps at one position, to within this much log-likelihood.
_ITERATIONS, _TOLERANCE = 32, 1e-5
#: A logarithm or a logit this far from 0, and from where it began, is at the end of its domain.
_FURTHEST = 18.0
#: Another number is unbounded if it can move by so many standard errors.
_BOUNDLESS = 1e6
#: The penalty is this many times the information about the number.
_STIFFNESS = 30.0
#: In predicting a move, a logarithm is taken to have at most this standard error.
_VAGUEST = 3.0
#: Newton's method bears a scaled metric whose eigenvalues are below 0 by no more than this.
_ROUNDING = 1e-13


def _with_sound_metric(here: newton.Expansion) -> newton.Expansion:
    """Its correlations shrunk where, far out on a profile, rounding has left it indefinite."""
    metric = np.nan_to_num(here.metric, posinf=0, neginf=0)
    sizes, own = np.sqrt(np.abs(metric.diagonal(0, 1, 2))) + 1e-100, np.eye(metric.shape[1])
    scales = sizes[:, :, None] * sizes[:, None]
    correlations = np.where(own, 1, np.clip(metric / scales, -1, 1))
    least = np.linalg.eigvalsh(correlations)[:, :1, None]
    lift = np.where(least < -_ROUNDING, -2 * least, 0)
    return here._replace(metric=(correlations + lift * own) / (1 + lift) * scales)


class Held:
    """``numbers`` has, for each lane, a position among the family's `number_names`."""

    def __init__(self, problem: Problem, z: Array, numbers: Array) -> None:
        self.family, self.coordinates, self.frame = (
            problem.family,
            problem.coordinates,
            problem.frame,
        )
        family, bounds = self.family, self.coordinates.bounds
        corners, edges = corners_felt(family, problem.sample)
        self.likelihood = Likelihood(self.coordinates, problem.sample, corners=corners)
        self.z, self.numbers = np.clip(z, bounds.low, bounds.high), numbers
        #: The coordinates that stay as they are in every lane.
        self.frozen = edges
        self._bounds = bounds_with_walls(self.likelihood, self.z)
        domains = [*family.entry_domains, *(unit_interval for _ in family.simplexes)]
        scalar = [isinstance(domain, Interval) for domain in domains]
        self._domains = [domains[j] if scalar[j] else reals for j in numbers]
        weights = [j for _, where in self.coordinates.simplexes for j in where]
        self._direct = np.array([scalar[j] and j < len(z) and j not in weights for j in numbers])
        self.bounded = np.array([not domain.unbounded for domain in self._domains])
        self._axes = np.eye(len(domains), len(z))[numbers]

    def positions(self, z: Array, lanes: Array) -> tuple[Array, Array]:
        """Each lane's position at z, and its gradient."""
        positions, gradients = np.vecdot(z, self._axes[lanes]), self._axes[lanes]
        if len(others := np.flatnonzero(~self._direct[lanes])):
            values, jacobians = all_numbers(self.coordinates, z[others])
            own, weight = (
                (np.arange(len(others)), self.numbers[lanes[others]]),
                self.bounded[lanes[others]],
            )
            x = np.where(weight, np.clip(values[own], 1e-15, 1 - 1e-15), values[own])
            positions[others] = np.where(weight, np.log(x / (1 - x)), x)
            gradients[others] = jacobians[own] / np.where(weight, x * (1 - x), 1)[:, None]
        return positions, gradients

    def tangents(self, z: Array, lanes: Array) -> tuple[Array, Array]:
        """How each lane's maximum moves with its position, and that position's standard error."""
        here, linear = self._expansion(z), self.coordinates.linear
        unit = np.where(
            self.frozen, 0, (np.nan_to_num(here.metric.diagonal(0, 1, 2)) + 1e-10) ** -0.5
        )
        unit = np.where(linear, unit, np.minimum(unit, 1))
        curvature = np.nan_to_num(-here.hessian * unit[:, :, None] * unit[:, None])
        values, vectors = np.linalg.eigh(curvature)
        vectors, gradients = vectors * unit[:, :, None], self.positions(z, lanes)[1]
        least = np.where(linear[:, None], 0, vectors**2).max(axis=1) / _VAGUEST**2 + 1e-14
        pulls = ((gradients[:, None] @ vectors) / np.maximum(values, least)[:, None] @ vectors.mT)[
            :, 0
        ]
        variances = np.vecdot(pulls, gradients)
        return pulls / variances[:, None], np.sqrt(variances)

    def room(self, lanes: Array, sides: Array, centre: Array, errors: Array) -> tuple[Array, Array]:
        """How far each lane may go from its centre, and whether a wall is what stops it."""
        outwards, direct = sides * centre, self._direct[lanes]
        to_end = np.maximum(_FURTHEST - outwards, _FURTHEST * (direct & (errors < 2)))
        furthest = np.where(self.bounded[lanes], to_end, _BOUNDLESS * errors)
        own = self._axes[lanes].argmax(axis=1)
        limit = np.where(sides < 0, -self._bounds.low[own], self._bounds.high[own]) - outwards
        walled = direct & (limit < furthest)
        return np.where(walled, limit, furthest), walled & self.coordinates.whole[own]

    def _expansion(self, z: Array) -> newton.Expansion:
        """With any point forbidden at which a matrix has become singular by rounding."""
        try:
            return self.likelihood.expansion(z)
        except np.linalg.LinAlgError:
            if len(z) == 1:
                return self.likelihood.expansion(self.z[None])._replace(value=np.array([-np.inf]))
            halves = map(self._expansion, np.array_split(z, 2))
            return newton.Expansion(*map(np.concatenate, zip(*halves, strict=True)))

    def _ascended(self, objective: newton.Objective, starts: Array, frozen: Array) -> newton.Ascent:
        return newton.ascend(
            lambda z, lanes: _with_sound_metric(objective(z, lanes)),
            starts,
            self._bounds,
            size=self.likelihood.records.count,
            tolerance=_TOLERANCE,
            iterations=_ITERATIONS,
            damping=1e-4,
            creep=100 * _TOLERANCE,
            frozen=frozen | self.frozen,
        )

    def free(self, starts: Array) -> newton.Ascent:
        """The maxima with no number held."""
        return self._ascended(self.likelihood.expansion, starts, self.frozen)

    def at(
        self, starts: Array, lanes: Array, targets: Array, errors: Array
    ) -> tuple[Array, Array, Array]:
        """The maxima with each lane held near its target, their values, and their slopes."""
        direct, axes = self._direct[lanes], self._axes[lanes]
        stiffness = np.where(direct, 0, _STIFFNESS / errors**2)

        def objective(z: Array, which: Array) -> newton.Expansion:
            own, (positions, gradients) = (
                self._expansion(z),
                self.positions(z, lanes[which]),
            )
            gaps, pull = positions - targets[which], stiffness[which]
            bend = pull[:, None, None] * gradients[:, :, None] * gradients[:, None]
            return newton.Expansion(
                own.value - pull * gaps**2 / 2,
                own.gradient - (pull * gaps)[:, None] * gradients,
                own.hessian - bend,
                own.metric + bend,
            )

        frozen = (axes > 0) & direct[:, None]
        starts = released(self.coordinates, starts, np.abs(self.z) > _FURTHEST / 2)
        found = self._ascended(objective, np.where(frozen, targets[:, None], starts), frozen)
        gaps = self.positions(found.z, lanes)[0] - targets
        slopes = np.where(direct, np.vecdot(found.expansion.gradient, axes), stiffness * gaps)
        return found.z, found.value + stiffness * gaps**2 / 2, slopes

    def in_data_units(self, positions: Array) -> Array:
        """The number that each lane's position stands for."""
        ends = np.array([d.constrain(x) for d, x in zip(self._domains, positions, strict=True)])
        ends *= np.where(self._direct & ~self.bounded, self.coordinates.unit, 1)
        ends = np.where([domain.whole for domain in self._domains], np.rint(ends), ends)
        rests = len(self.family.simplexes)
        shift, factor = (
            np.append(self.frame.shift, [0] * rests),
            np.append(self.frame.factor, [1] * rests),
        )
        return np.asarray(shift[self.numbers] + factor[self.numbers] * ends)
