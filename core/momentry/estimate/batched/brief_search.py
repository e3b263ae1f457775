"""One search on many samples at once, for groups and for resamples.

A mixture's starts are partitions of the ranks, which serve every sample. They race on some
quantiles of each. With one free component there are few starts, and all are climbed to the end.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from momentry.data.samples.condensed import CondensedSamples
from momentry.data.samples.many_samples import ObservedSamples
from momentry.estimate.batched.batch import Batch, Climbs, quantile_places
from momentry.estimate.batched.stacked import RaggedLikelihood, StackedLikelihood
from momentry.estimate.effort import BLOCK_VALUES
from momentry.estimate.general.placement import Shapes, closed_placement, place
from momentry.estimate.general.single_starts import (
    across_dispersion,
    are_uneven,
    first_starts,
    guessed_starts,
)
from momentry.estimate.search import em
from momentry.estimate.search.partition_starts import one_hot, partitions
from momentry.model.family import Family
from momentry.model.leaves import has_own_weights, kinds, weights_of
from momentry.model.moments.spreads import spreads
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table

#: A class keeps this share of every row and of the data's variance, so that none is empty.
_LEAK = 1e-6


class RaceEffort(NamedTuple):
    """Of a race: the quantiles and the starts for each component, and the steps that they take."""

    quantiles: int
    starts: int
    steps: int
    #: A start is taken to be on the way to a better one if their distance in shape, as a loss of
    #: log-likelihood, is under this many times that in height.
    slack: float


QUICK, THOROUGH = RaceEffort(16, 2, 4, 2), RaceEffort(32, 10, 8, 1)


@lru_cache(maxsize=128)
def _fixed_atoms(family: Family) -> Array:
    fixed = [component.part.family.size == 0 for component in family.components]
    return np.asarray(fixed & spreads(family).atomic[:, 0])


def has_one_free_component(family: Family) -> bool:
    """Whether any others are fixed atoms, as extra zeros are."""
    return len(family.components) == 1 or bool((~_fixed_atoms(family)).sum() == 1)


def single_climbs(batch: Batch, tolerance: float) -> Climbs:
    """For one free component. Without atoms, these are the climbs that a single fit makes."""
    every, samples, likelihood = np.arange(len(batch)), batch.samples, batch.likelihood
    if batch.k > 1:
        return batch.climbed(_placed(batch, _beside_atoms(batch)), every, tolerance)
    overall = Shapes.single(batch.mean[:, None], batch.sd[:, None] ** 2)
    given = batch.coordinates, overall, samples.points, likelihood.value
    z, own = map(np.concatenate, zip(first_starts(*given), guessed_starts(*given), strict=True))
    found = batch.climbed(z, own, tolerance)
    if not isinstance(samples, ObservedSamples) or not samples.conditions:
        return found
    columns = samples.records.with_values(samples.records.values[:, 2:])
    columns = samples.strata if isinstance(samples, CondensedSamples) else columns
    if not len(uneven := np.flatnonzero(are_uneven(samples.conditions, columns))):
        return found
    z, own = across_dispersion(
        batch.coordinates,
        found.highest().z[uneven],
        batch.sd[uneven] ** 2,
        lambda z, lanes: likelihood.expansion(z, uneven[lanes]),
    )
    return found.joined(batch.climbed(z, uneven[own], tolerance))


def _placed(batch: Batch, shapes: Shapes) -> Array:
    return place(batch.coordinates, shapes, np.random.default_rng(0))


def _beside_atoms(batch: Batch) -> Shapes:
    """The atoms take half of their rows, and the free component the rest."""
    points, fixed = batch.samples.points, _fixed_atoms(batch.family)
    supports = (component.part.family.support[0] for component in batch.family.components)
    masses = np.array([own.contains(points.x) for own in supports]) * fixed[:, None] / 2
    masses[~fixed] = 1 - masses.sum(axis=0)
    x, blur = points.x, points.values[:, 1] if points.values.shape[1] > 1 else 0
    weights, means, variances = np.empty((3, len(points), batch.k))
    for i, own in enumerate(masses):
        weights[:, i] = weight = points.means(own) + _LEAK**2
        means[:, i] = mean = points.means(own * x) / weight
        variances[:, i] = points.means(own * ((x - points.each(mean)) ** 2 + blur)) / weight
    return Shapes(weights, means[..., None], np.fmax(variances, _LEAK)[..., None])


class Candidates(NamedTuple):
    """Where the starts of a race have come, in arrays of shape (samples, starts, …)."""

    z: Array
    #: On the quantiles; −inf for a member that is degenerate or impossible.
    values: Array
    #: Whether no better start is so near in shape that both may be on the way to one maximum.
    distinct: Array

    def within(self, gap: float) -> Array:
        """Marks the distinct starts that are less than this below the best of their sample."""
        return np.asarray(self.distinct & (self.values > self.values.max(axis=1)[:, None] - gap))


class Race:
    """On these ``samples`` of a batch. Classes have the shape (samples, starts, k, quantiles)."""

    def __init__(self, batch: Batch, samples: Array, effort: RaceEffort) -> None:
        self._batch, self._samples, self._effort = batch, samples, effort
        family, own = batch.family, batch.samples
        edges = (1 - np.cos(np.linspace(0, np.pi, effort.quantiles * batch.k + 1))) / 2
        #: The levels of the quantiles, which are finer in the tails.
        self.levels, self._shares = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        #: The quantiles of a Gaussian at these levels, which stand for the ranks.
        self.scores = Table(ndtri(self.levels)[:, None], len(self.levels) * self._shares)
        places = quantile_places(own.points, self.levels)
        self._x = own.points.x[places] - batch.mean[:, None]
        self._records = own.records.values[places]
        self._frequencies = own.counts[:, None] * self._shares
        starts = len(self.levels) * np.arange(len(batch) + 1)
        coarse = Ragged(self._records.reshape(places.size, -1), self._frequencies.ravel(), starts)
        self._likelihood = RaggedLikelihood(batch.coordinates, own.kind, coarse, own.divisor)
        exact = own.kind.has_values and has_own_weights(family)
        self._matched = closed_placement(family) if exact else None

    def run(self, more: Array | None = None) -> Candidates:
        """From cuts at the widest gaps, from partitions of the ranks, and from any ``more``."""
        k, x, shares = self._batch.k, self._x[self._samples], self._shares
        count, rng = self._effort.starts * k, np.random.default_rng(0)
        # The first would be the best runs of the scores, which say nothing of the data's gaps.
        common = partitions(self._batch.family, self.scores, count, rng)[1:]
        # Runs that shorten towards either end find a small class there.
        runs = (k * np.array([self.levels**0.5, 1 - (1 - self.levels) ** 0.5])).astype(int)
        common = np.concatenate([common, one_hot(runs, k), common[:0] if more is None else more])
        cuts = np.argsort(-np.diff(x) * np.sqrt(shares[1:] * shares[:-1]))[:, : k - 1]
        labels = (np.arange(len(shares))[:, None] > cuts[:, None]).sum(axis=2)
        gaps, found = labels[:, None, None] == np.arange(k)[:, None], []
        size = max(1, BLOCK_VALUES // common.size)
        for chunk in np.split(np.arange(len(x)), range(size, len(x), size)):
            classes = np.hstack([gaps[chunk], np.broadcast_to(common, (len(chunk), *common.shape))])
            found.append(self._raced(self._samples[chunk], classes + _LEAK**2, self._effort.steps))
        return Candidates(*map(np.concatenate, zip(*found, strict=True)))

    def moved(self, z: Array, moves: Array) -> Candidates:
        """From the classes of a member on each sample, shared out anew by each of some matrices."""
        stack, theta = self._stack(self._samples), self._batch.coordinates.parameters(z)
        em.posterior(classes := self._terms(stack, theta, np.arange(len(z))))
        return self._raced(self._samples, moves @ classes[:, None], 2)

    def _stack(self, samples: Array) -> StackedLikelihood:
        own = self._records[samples], self._frequencies[samples]
        return StackedLikelihood(self._batch.coordinates, self._batch.samples.kind, *own)

    def _terms(self, stack: StackedLikelihood, theta: Array, lanes: Array) -> Array:
        return stack.terms(theta, np.log(weights_of(self._batch.family)(theta)), lanes)

    def _raced(self, samples: Array, classes: Array, steps: int) -> Candidates:
        """By EM where moments give its M-step, and else by Newton's method."""
        batch, matched, stack = self._batch, self._matched, self._stack(samples)
        x, shape = self._x[samples], classes.shape[:2]
        powers = np.stack([np.ones(x.shape), x, x * x], axis=2) * self._shares[:, None]
        lanes = np.arange(len(samples)).repeat(shape[1])
        frequencies = stack.frequencies[lanes]

        def shapes_of(classes: Array) -> Shapes:
            sums = classes.reshape(len(x), -1, x.shape[1]) @ powers
            weights = sums[..., 0] + 1e-200
            means, least = sums[..., 1] / weights, _LEAK * batch.sd[samples, None] ** 2
            variances = np.maximum(sums[..., 2] / weights - means * means, least)
            means, own = means + batch.mean[samples, None], (-1, batch.k, 1)
            return Shapes(weights.reshape(own[:2]), means.reshape(own), variances.reshape(own))

        def step(theta: Array) -> tuple[Array, Array]:
            assert matched
            logs = em.posterior(classes := self._terms(stack, theta, lanes))
            return matched(shapes_of(classes)), np.vecdot(logs, frequencies)

        if matched:
            theta, values = em.advanced(step, matched(shapes_of(classes)), steps)
            z = batch.coordinates.of(theta)
        else:
            z = _placed(batch, shapes_of(classes))
            found = batch.climbed(z, samples[lanes], 0.05, steps, self._likelihood)
            theta, z, values = batch.coordinates.parameters(found.z), found.z, found.value
        marks = em.posterior(classes := self._terms(stack, theta, lanes))
        if matched:
            z = batch.coordinates.of(matched(_in_order(batch.family, shapes_of(classes))))
        values = np.where(batch.is_degenerate(z) | np.isnan(values), -np.inf, values).reshape(shape)
        marks = (marks * np.sqrt(frequencies)).reshape(*shape, -1)
        distinct = _distinct(values, marks, self._effort.slack)
        return Candidates(z.reshape(*shape, -1), values, distinct)


def _distinct(values: Array, marks: Array, slack: float) -> Array:
    """``marks`` are log densities at the quantiles, times the roots of their frequencies."""
    squares = np.vecdot(marks, marks) / 2
    distances = squares[:, :, None] + squares[:, None] - marks @ marks.mT
    behind = values[:, None] - values[:, :, None]
    better = (behind > 0) | ((behind == 0) & np.tri(values.shape[1], k=-1, dtype=bool))
    repeated = (better & (distances < 0.3 + slack * behind)).any(axis=2)
    return np.asarray(np.isfinite(values) & ~repeated)


def _in_order(family: Family, shapes: Shapes) -> Shapes:
    """By their means, if all the components are of one kind."""
    if len(kinds(family)) > 1:
        return shapes
    order = np.arange(len(shapes))[:, None], np.argsort(shapes.means[..., 0], axis=1)
    return Shapes(shapes.weights[order], shapes.means[order], shapes.variances[order])
