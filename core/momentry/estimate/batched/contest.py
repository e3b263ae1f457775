"""Where each group's climb begins: at its moments, or at the winner of a race of partitions.

A mixture gets a start only if its race has a clear result. The others need the full search.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from momentry.estimate.batched import tuning
from momentry.estimate.batched.batch import Batch
from momentry.estimate.batched.stacked import RaggedLikelihood, StackedLikelihood
from momentry.estimate.general.placement import Shapes, closed_placement, place
from momentry.estimate.search.em import posterior
from momentry.estimate.search.partition_starts import partitions
from momentry.model.family import Family
from momentry.model.leaves import has_own_weights, kinds, weights_of
from momentry.model.moments.spreads import spreads
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table

#: Fixed atoms start with each of these shares of the rows that lie on them.
_ATOM_SHARES = (0.1, 0.5, 0.9)
#: Groups race in chunks of about so many log densities, which stay in cache.
_CHUNK_VALUES = 1 << 16
#: A race by Newton's method is converged to within this much log-likelihood.
_TOLERANCE = 0.05


@lru_cache(maxsize=128)
def _fixed_atoms(family: Family) -> Array:
    fixed = [component.part.family.size == 0 for component in family.components]
    return np.asarray(fixed & spreads(family).atomic[:, 0])


def has_one_free_component(family: Family) -> bool:
    """Whether any others are fixed atoms, as extra zeros are."""
    return len(family.components) == 1 or bool((~_fixed_atoms(family)).sum() == 1)


def starts(batch: Batch) -> tuple[Array, Array]:
    """Coordinates, and the group of each; a group may have several, or none."""
    every = np.arange(len(batch))
    if batch.k == 1:
        means, variances = batch.mean[:, None, None], batch.sd[:, None, None] ** 2
        return _placed(batch, Shapes(np.ones((len(batch), 1)), means, variances)), every
    if has_one_free_component(batch.family):
        tried = np.array([_placed(batch, _beside_atoms(batch, share)) for share in _ATOM_SHARES])
        values = np.array([batch.likelihood.value(z, every) for z in tried])
        return tried[values.argmax(axis=0), every], every
    return _Race(batch).finalists()


def _placed(batch: Batch, shapes: Shapes) -> Array:
    return place(batch.coordinates, shapes, np.random.default_rng(0))


def _beside_atoms(batch: Batch, share: float) -> Shapes:
    """The atoms take this share of their rows, and the free component the rest."""
    points, fixed = batch.samples.points, _fixed_atoms(batch.family)
    supports = (component.part.family.support[0] for component in batch.family.components)
    masses = share * np.array([own.contains(points.x) for own in supports]) * fixed[:, None]
    masses[~fixed] = 1 - masses.sum(axis=0)
    x, blur = points.x, points.values[:, 1] if points.values.shape[1] > 1 else 0
    weights, means, variances = np.empty((3, len(points), batch.k))
    for i, own in enumerate(masses):
        weights[:, i] = weight = points.means(own) + tuning.BRIEF_LEAK
        means[:, i] = mean = points.means(own * x) / weight
        variances[:, i] = points.means(own * ((x - points.each(mean)) ** 2 + blur)) / weight
    return Shapes(weights, means[..., None], np.fmax(variances, tuning.BRIEF_VARIANCE)[..., None])


@lru_cache(maxsize=128)
def _ranks(family: Family) -> tuple[Array, Array, Array]:
    """The levels of some quantiles, finer in the tails; their shares; and partitions of them."""
    k = len(family.components)
    edges = (1 - np.cos(np.linspace(0, np.pi, tuning.GROUP_QUANTILES_PER_COMPONENT * k + 1))) / 2
    levels, shares = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    count = tuning.GROUP_STARTS_PER_COMPONENT * k
    scores = Table(ndtri(levels)[:, None], len(levels) * shares)
    # The first would be the best runs of these scores, which say nothing of the data's gaps.
    return levels, shares, partitions(family, scores, count, np.random.default_rng(0))[1:]


class _Race:
    """Starts take a few steps on some quantiles of each group."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.family, self.coordinates = batch, batch.family, batch.coordinates
        levels, self.shares, self.partitions = _ranks(self.family)
        samples, points = batch.samples, batch.samples.points
        places = points.running_shares.searchsorted(np.arange(len(batch))[:, None] + levels)
        places = places.clip(points.starts[:-1, None], points.starts[1:, None] - 1)
        self.x, self.records = points.x[places], samples.records.values[places]
        self.frequencies = points.counts[:, None] * self.shares
        coarse = Ragged(
            self.records.reshape(places.size, -1),
            self.frequencies.ravel(),
            len(levels) * np.arange(len(batch) + 1),
        )
        self.likelihood = RaggedLikelihood(self.coordinates, samples.kind, coarse, samples.divisor)
        exact = samples.kind.has_values and has_own_weights(self.family)
        self.matched = closed_placement(self.family) if exact else None
        x = self.x - batch.mean[:, None]
        self.powers = np.stack([np.ones(x.shape), x, x * x], axis=2) * self.shares[:, None]

    def _shapes(self, groups: Array, masses: Array) -> Shapes:
        """From masses of shape (groups, starts, components, quantiles); in lanes."""
        sums = masses.reshape(len(groups), -1, len(self.shares)) @ self.powers[groups]
        weights = sums[..., 0] + 1e-200
        means = sums[..., 1] / weights
        least = tuning.BRIEF_VARIANCE * self.batch.sd[groups, None] ** 2
        variances = np.maximum(sums[..., 2] / weights - means * means, least)
        means, shape = means + self.batch.mean[groups, None], (-1, self.batch.k, 1)
        return Shapes(weights.reshape(shape[:2]), means.reshape(shape), variances.reshape(shape))

    def _first_shapes(self, groups: Array) -> Shapes:
        """From cuts at the widest gaps, and from the partitions of the ranks."""
        gaps = np.diff(self.x[groups], axis=1) * np.sqrt(self.shares[1:] * self.shares[:-1])
        cuts = np.argsort(-gaps, axis=1)[:, : self.batch.k - 1]
        labels = (np.arange(len(self.shares))[:, None] > cuts[:, None]).sum(axis=2)
        own = labels[:, None, None] == np.arange(self.batch.k)[:, None]
        common = np.broadcast_to(self.partitions, (len(groups), *self.partitions.shape))
        return self._shapes(groups, np.concatenate([own + tuning.BRIEF_LEAK, common], axis=1))

    def _climbed(self, shapes: Shapes, groups: Array, steps: int) -> Array:
        z = _placed(self.batch, shapes)
        return self.batch.ascended(self.likelihood, z, groups, _TOLERANCE, steps).z

    def _raced(self, groups: Array) -> tuple[Array, Array]:
        """For each start of these groups, where it ends and its log densities there."""
        shapes, own = self._first_shapes(groups), (self.records[groups], self.frequencies[groups])
        stack = StackedLikelihood(self.coordinates, self.batch.samples.kind, *own)
        lanes = np.arange(len(groups)).repeat(len(self.partitions) + 1)
        if self.matched is None:
            z = self._climbed(shapes, groups[lanes], tuning.GROUP_STEPS)
            return z, stack.log_densities(z, lanes)
        for _ in range(tuning.GROUP_STEPS):
            theta = self.matched(shapes)
            classes = stack.terms(theta, np.log(weights_of(self.family)(theta)), lanes)
            logs, shapes = posterior(classes), self._shapes(groups, classes)
        return self.coordinates.of(self.matched(_in_order(self.family, shapes))), logs

    def _merged_height(self, z: Array, groups: Array) -> Array:
        """The most that the likelihood reaches once two neighbouring components are made one."""
        shapes = Shapes.of(self.family, self.coordinates.parameters(z))
        order, found = np.argsort(shapes.means[..., 0], axis=1), []
        for i in range(self.batch.k - 1):
            pair = np.arange(len(z))[:, None], order[:, i : i + 2]
            means, variances = shapes.means.copy(), shapes.variances.copy()
            shares = shapes.weights[pair][..., None]
            shares = shares / shares.sum(axis=1, keepdims=True)
            centre = (shares * means[pair]).sum(axis=1, keepdims=True)
            spread = variances[pair] + (means[pair] - centre) ** 2
            means[pair], variances[pair] = centre, (shares * spread).sum(axis=1, keepdims=True)
            merged = _placed(self.batch, Shapes(shapes.weights, means, variances))
            steps = tuning.BRIEF_STEPS
            found += [self.batch.ascended(self.likelihood, merged, groups, _TOLERANCE, steps).value]
        return np.asarray(np.max(found, axis=0))

    def finalists(self) -> tuple[Array, Array]:
        """The leader of each group, and any start that is near it in height and not in shape."""
        every, count = np.arange(len(self.batch)), len(self.partitions) + 1
        size = max(1, _CHUNK_VALUES // (count * self.batch.k * len(self.shares)))
        chunks = np.array_split(every, -(-len(every) // size))
        z, logs = (
            np.concatenate(part).reshape(len(every), count, -1)
            for part in zip(*map(self._raced, chunks), strict=True)
        )
        values = np.vecdot(logs, self.frequencies[:, None])
        if self.batch.samples.divisor is not None:
            values = self.likelihood.value(z.reshape(values.size, -1), every.repeat(count))
        values = np.fmax(values, -np.inf).reshape(-1, count)
        leaders = every, values.argmax(axis=1)
        behind = values[leaders][:, None] - values
        distances = np.vecdot((logs - logs[leaders][:, None]) ** 2, self.frequencies[:, None]) / 2
        gains = self.likelihood.value(z[leaders], every) - self._merged_height(z[leaders], every)
        # On the way to one maximum, a start is about as far from it in shape as in height. So may
        # one be on the way to another, unless the components are plain to see.
        on_the_way = 2 * behind * (gains > tuning.GROUP_PLAIN_GAIN)[:, None]
        chosen = (distances > tuning.GROUP_OTHER_SHAPE + on_the_way) & (behind < tuning.GROUP_GAP)
        chosen[leaders] = True
        chosen &= (gains > tuning.GROUP_CLEAR_GAIN)[:, None]
        clear = np.flatnonzero(chosen.any(axis=1))
        found = [(z[chosen], chosen.nonzero()[0]), *self._exchanged(z[leaders][clear], clear)]
        z, groups = map(np.concatenate, zip(*found, strict=True))
        return z, groups

    def _exchanged(self, z: Array, groups: Array) -> Iterator[tuple[Array, Array]]:
        """The leaders with two unlike components in each other's place, where that comes near.

        Such a maximum has nearly the leader's shape, so the race would take the two for one.
        """
        components, fixed = self.family.components, _fixed_atoms(self.family)
        for i, j in combinations(np.flatnonzero(~fixed).tolist(), 2) if len(groups) else ():
            if components[i].part.family != components[j].part.family:
                own, order = (
                    Shapes.of(self.family, self.coordinates.parameters(z)),
                    np.arange(len(fixed)),
                )
                order[[i, j]] = j, i
                shapes = Shapes(own.weights[:, order], own.means[:, order], own.variances[:, order])
                other = self._climbed(shapes, groups, tuning.GROUP_STEPS)
                behind = self.likelihood.value(z, groups) - self.likelihood.value(other, groups)
                yield other[near := behind < tuning.GROUP_GAP], groups[near]


def _in_order(family: Family, shapes: Shapes) -> Shapes:
    """By their means, if all the components are of one kind."""
    if len(kinds(family)) > 1:
        return shapes
    order = np.arange(len(shapes))[:, None], np.argsort(shapes.means[..., 0], axis=1)
    return Shapes(shapes.weights[order], shapes.means[order], shapes.variances[order])
