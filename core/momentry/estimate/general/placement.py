"""Parameters whose components have given weights, means and variances: how a start is made."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from momentry.data.samples.sample import LEAST_VARIANCE, Sample
from momentry.errors import FamilyError
from momentry.estimate import precision
from momentry.estimate.general.quantile_starts import from_quantiles
from momentry.estimate.units import quartile_shapes
from momentry.model.coordinates import Coordinates, coordinates_of
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, has_own_weights, kinds
from momentry.model.moments.matching import matching
from momentry.model.moments.spreads import first_cumulants, spreads
from momentry.numeric.least_squares import least_squares
from momentry.numeric.ndarrays import Array

#: Where no member has a variance, it is scaled by each of these in turn until one has.
_RETRIES = np.array([f**s for f in (1.1, 1.5, *(3.0 ** np.arange(1, 24))) for s in (1, -1)])
#: In a search for a placement, how much a variance counts beside a mean, and a guess beside both.
_VARIANCE_WEIGHT, _GUESS_WEIGHT = 0.3, 0.01


@dataclass(frozen=True, eq=False)
class Shapes:
    """Weights of shape (lanes, components); means and variances of (lanes, components, axes)."""

    weights: Array
    means: Array
    variances: Array

    def __len__(self) -> int:
        return len(self.weights)

    def taking(self, lanes: Array) -> "Shapes":
        return Shapes(self.weights[lanes], self.means[lanes], self.variances[lanes])

    def joined(self, *others: "Shapes") -> "Shapes":
        """With the others' lanes after its own."""
        parts = zip(*(vars(own).values() for own in (self, *others)), strict=True)
        return Shapes(*map(np.concatenate, parts))

    def widened(self, factors: Array | float) -> "Shapes":
        """With the variances multiplied by one factor, or by one for each lane."""
        return replace(self, variances=self.variances * np.reshape(factors, (-1, 1, 1)))

    @staticmethod
    def single(means: Array, variances: Array) -> "Shapes":
        """Of one component, from arrays of shape (lanes, axes)."""
        return Shapes(np.ones((len(means), 1)), means[:, None], variances[:, None])

    @staticmethod
    def of(family: Family, theta: Array) -> "Shapes":
        measure = spreads(family)
        return Shapes(measure.weights(theta), *measure(theta))

    @staticmethod
    def of_classes(rows: Array, masses: Array, blur: Array | float = 0.0) -> "Shapes":
        """From each row's mass in each class, of shape (lanes, components, rows)."""
        flat = masses.reshape(-1, len(rows))
        counts = np.add.reduce(flat, axis=1, keepdims=True) + 1e-200
        means = flat @ rows / counts
        if rows.shape[1] == 1:
            gaps = rows.T - means
            gaps *= gaps
            variances = np.vecdot(flat, gaps)[:, None] / counts
        else:
            variances = np.maximum(flat @ (rows * rows) / counts - means * means, 1e-15 * means**2)
        if not isinstance(blur, float):
            variances = np.maximum(variances + flat @ blur / counts, LEAST_VARIANCE * variances)
        shape = (*masses.shape[:2], -1)
        weights = counts.reshape(shape[:2])
        weights /= np.add.reduce(weights, axis=1, keepdims=True)
        return Shapes(weights, means.reshape(shape), variances.reshape(shape))

    @staticmethod
    def of_partitions(family: Family, sample: Sample, partitions: Array, scale: Array) -> "Shapes":
        """Of the sample's points. A class of tied values gets a little of the overall spread.

        For a family without moments, the quartiles of each class stand in for its own.
        """
        assert sample.points
        masses = partitions * sample.points.frequencies
        shapes = Shapes.of_classes(sample.points.values, masses, sample.blur)
        if not family.has_moments:
            medians, deviations = quartile_shapes(sample.points.values, masses)
            variances = np.where(deviations > 0, deviations**2, shapes.variances)
            shapes = Shapes(shapes.weights, medians, variances)
        tied = shapes.variances < 1e-14 * shapes.means**2 + 1e-28 * scale**2
        return replace(shapes, variances=shapes.variances + 1e-3 * tied * scale**2).inside(family)

    def inside(self, family: Family) -> "Shapes":
        """No member has its mean at the low end of the support, as counts that are all 0 do."""
        lowest = self.means == [support.ends[0] for support in family.support]
        return replace(
            self, means=np.where(lowest, self.means + np.abs(self.variances) ** 0.5 / 2, self.means)
        )


class ClosedPlacement:
    """For a family whose leaves are each rational in their mean and variance.

    A shared parameter gets the weighted mean of the values that its components ask for.
    """

    def __init__(self, family: Family) -> None:
        self.family = family
        self._free_weights = len(family.components) - 1 if has_own_weights(family) else 0
        self._leaves = [
            (np.array(kind.members)[:, None], leaves, matching(leaves.family))
            for kind in kinds(family)
            for leaves in kind.leaves
            if leaves.family.size
        ]
        entries = np.concatenate([leaves.entries.ravel() for leaves in all_leaves(family)])
        self._shared = len(set(entries.tolist())) < len(entries)
        self._spread = np.eye(family.size)
        domains = [d for d in family.entry_domains if isinstance(d, Interval)]
        low, high = np.array([(d.low, d.high) for d in domains]).reshape(-1, 2).T
        width = np.where(np.isfinite(high - low), high - low, 1e-100)
        #: The least and the greatest value of each parameter in a start.
        self.low, self.high = low + precision.RIDGE * width, high - precision.RIDGE * width

    def inside(self, theta: Array) -> Array:
        """The same array, moved off the ends of the domain."""
        np.fmin(np.fmax(theta, self.low, out=theta), self.high, out=theta)
        # So the weight that takes the rest stays above 0.
        theta[:, : self._free_weights] *= 1 - 200 * precision.RIDGE
        return theta

    def __call__(self, shapes: Shapes) -> Array:
        """Packed parameters; its weights are right only where each component has its own."""
        theta, totals = np.zeros((2, len(shapes), self.family.size))
        for members, leaves, solve in self._leaves:
            assert solve
            own = slice(None), members, leaves.columns[:, 0]
            means, variances = shapes.means[own], shapes.variances[own]
            found = solve(means, variances)
            low, high = self.low[leaves.entries[0, 0]], self.high[leaves.entries[0, 0]]
            if leaves.family.size > 1 and not (inside := (found >= low) & (found <= high)).all():
                bad = ~inside.all(axis=-1)
                scaled = variances[bad][:, None] * _RETRIES
                tries = solve(np.broadcast_to(means[bad][:, None], scaled.shape), scaled)
                first = ((tries >= low) & (tries <= high)).all(axis=-1).argmax(axis=1)
                found[bad] = tries[np.arange(len(tries)), first]
            if not self._shared:
                theta[:, leaves.entries] = found
                continue
            weights = shapes.weights[:, members, None] * np.ones(found.shape)
            spread = self._spread[leaves.entries.ravel()]
            theta += (found * weights).reshape(len(theta), -1) @ spread
            totals += weights.reshape(len(theta), -1) @ spread
        if self._shared:
            theta /= totals + (totals == 0)
        theta[:, : self._free_weights] = shapes.weights[:, : self._free_weights]
        return self.inside(theta)


@lru_cache(maxsize=256)
def closed_placement(family: Family) -> ClosedPlacement | None:
    """None unless each leaf has a closed form, and no shared parameter moves a mean."""
    groups = [leaves for leaves in all_leaves(family) if leaves.family.size]
    if not family.has_moments or family.constraints:
        return None
    if any(matching(leaves.family) is None for leaves in groups):
        return None
    uses = np.bincount(np.concatenate([[], *(g.entries.ravel() for g in groups)]).astype(int))
    for leaves in groups:
        in_mean = np.array(first_cumulants(leaves.family)[0].degrees()) > 0
        if leaves.family.size > 1 and (uses[leaves.entries[..., in_mean]] > 1).any():
            return None
    return ClosedPlacement(family)


def place(coordinates: Coordinates, shapes: Shapes, rng: np.random.Generator) -> Array:
    """Coordinates that come near each shape. Where both cannot be met, means come first."""
    family = coordinates.family
    with np.errstate(all="ignore"):
        if (closed := closed_placement(family)) is not None:
            starts = coordinates.of(closed(shapes))
        elif not family.has_moments:
            starts = _leaf_by_leaf(coordinates, shapes, rng)
        elif len(starts := coordinates.random(rng, len(shapes), 0.4)):
            starts = starts[np.arange(len(shapes)) % len(starts)]
        else:
            raise FamilyError(f"no parameters of {family} were found that meet its constraints")
        for (_, where), uses in zip(coordinates.simplexes, _weights_used(family), strict=True):
            if uses.any():
                logs = np.log(shapes.weights @ uses + 1e-9)
                starts[:, where] = logs[:, :-1] - logs[:, -1:]
        if closed or not family.has_moments:
            return starts
        return approached(coordinates, shapes, starts)


def _of_leaf(
    leaf: Family, unit: float, means: Array, variances: Array, rng: np.random.Generator
) -> Array:
    """The coordinates of one leaf for each row of means and variances."""
    coordinates = coordinates_of(leaf).in_unit(unit)
    if leaf.has_moments:
        return place(coordinates, Shapes.single(means, variances), rng)
    if not leaf.has_spread:
        # `class_starts` places it.
        return np.zeros((len(means), leaf.size))
    if (near := leaf.member_near(means, variances)) is not None:
        return coordinates.of(leaf.pack(near))
    if leaf.dim > 1:
        raise FamilyError(f"{leaf} has no moments, so it must give `member_near` to be fitted")
    if leaf.underlying and (transform := leaf.underlying[1][0]):
        # A class may be centred outside the support, which other components cover.
        inside = np.maximum(means, 1e-3 * np.sqrt(variances))
        base = leaf.underlying[0]
        z = _of_leaf(base, 1.0, *transform.spread_backward(inside, variances), rng)
        return coordinates.of(coordinates_of(base).parameters(z))
    return coordinates.of(from_quantiles(leaf, means[:, 0], variances[:, 0]))


def _leaf_by_leaf(coordinates: Coordinates, shapes: Shapes, rng: np.random.Generator) -> Array:
    """A shared parameter gets the mean of the coordinates that its components ask for."""
    size = coordinates.family.size
    totals, uses = np.zeros((len(shapes), size)), np.zeros(size)
    for kind in kinds(coordinates.family):
        for leaves in (own for own in kind.leaves if own.family.size):
            where = slice(None), np.array(kind.members)[:, None, None], leaves.columns
            dim = leaves.family.dim
            means, variances = (a[where].reshape(-1, dim) for a in (shapes.means, shapes.variances))
            z = _of_leaf(leaves.family, coordinates.unit, means, variances, rng)
            np.add.at(totals.T, leaves.entries.ravel(), z.reshape(len(shapes), -1).T)
            np.add.at(uses, leaves.entries.ravel(), 1)
    return totals / np.maximum(uses, 1)


@lru_cache(maxsize=256)
def _weights_used(family: Family) -> list[Array]:
    """For each simplex, which of its weights each component has."""
    return [
        np.array([[n in c.weights for n in (*s.free, s.rest)] for c in family.components], float)
        for s, _ in coordinates_of(family).simplexes
    ]


def approached(coordinates: Coordinates, shapes: Shapes, starts: Array) -> Array:
    """Coordinates that come near each shape, and stay near its start where that leaves a choice."""
    family, measure = coordinates.family, spreads(coordinates.family)
    sd = np.sqrt(shapes.variances)
    target = shapes.means / sd
    # asinh is a logarithm far from 0, which suits a mean that is a product of parameters.
    curved = np.array([not support.everything for support in family.support])
    stretch = np.sqrt(1 + target**2)
    gentle = np.where(measure.atomic, 0, _VARIANCE_WEIGHT)
    prior = np.where(coordinates.linear, 0, _GUESS_WEIGHT)

    def residuals(z: Array, lanes: Array) -> tuple[Array, Array]:
        theta, chain = coordinates.with_jacobian(z)
        mean, variance = measure.with_gradients(theta)
        mean /= sd[lanes, ..., None]
        variance[..., 0] = np.where(measure.atomic, 1, variance[..., 0])
        bent = (np.arcsinh(mean[..., 0]) - np.arcsinh(target[lanes])) * stretch[lanes]
        gap = np.where(curved, bent, mean[..., 0] - target[lanes])
        slope = np.where(curved, stretch[lanes] / np.sqrt(1 + mean[..., 0] ** 2), 1)
        r = np.stack([gap, gentle * np.log(variance[..., 0] / shapes.variances[lanes])], axis=1)
        slopes = [
            mean[..., 1:] * slope[..., None],
            variance[..., 1:] * (gentle / variance[..., 0])[..., None],
        ]
        jacobian = np.stack(slopes, axis=1).reshape(len(z), -1, family.size) @ chain
        r = np.where(coordinates.valid(theta)[:, None], r.reshape(len(z), -1), np.nan)
        pull = np.broadcast_to(np.diag(prior), (len(z), family.size, family.size))
        return np.hstack([r, prior * (z - starts[lanes])]), np.hstack([jacobian, pull])

    # So many steps carry a logarithm across the range of floats.
    return least_squares(residuals, starts, coordinates.reach, 360, tolerance=0.05)[0]


def around(mean: Array, sd: Array, k: int, count: int, rng: np.random.Generator) -> Shapes:
    """Random components with about this overall mean and spread, for when there are no points."""
    if k == 1:
        full = np.ones((count, 1, 1))
        return Shapes(full[:, 0], mean * full, sd**2 * full)
    shape = count, k, len(mean)
    means = mean + sd * rng.normal(size=shape) * rng.uniform(0.2, 1.2, (count, 1, 1))
    return Shapes(
        rng.dirichlet(np.full(k, 3.0), count), means, sd**2 * np.exp(rng.normal(-0.8, 0.8, shape))
    )
