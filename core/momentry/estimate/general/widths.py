"""Components that sit on a few points, where the likelihood has no maximum, or that add nothing."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate import policy
from momentry.estimate.general.placement import Shapes
from momentry.model.coordinates import coordinates_of
from momentry.model.family import Family
from momentry.model.moments.spreads import fixed_spreads, spreads
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged

#: A component is a spike if its deviation is under this share of the gap between values near it.
_NARROW = 0.3
#: A summary resolves a component whose deviation is this share of the spacing of its points.
#: A narrower one is real only if it holds this many times what the others put in that space.
_RESOLVED, _STANDS_OUT = 0.7, 5
#: Components stand apart if their means differ by this many times the sum of their deviations.
_APART = 6
#: Components repeat each other if their squared gap and their variances differ by these shares.
_SAME_MEAN, _SAME_VARIANCE = 1e-4, 1e-2
#: Two gradients are parallel if the square of their cosine is within this of 1.
_PARALLEL = 1e-9


class Standing(NamedTuple):
    """What is irregular about each component, in arrays of shape (lanes, components)."""

    #: It sits on a few points, where the likelihood can grow without limit.
    collapsed: Array
    #: It has collapsed amid other rows, and not onto a real group of tied values; or it owes its
    #: likelihood to the coarseness of a summary.
    accidental: Array
    #: It has no weight, or repeats an earlier one.
    redundant: Array
    #: It holds only a few rows, which may be outliers.
    small: Array

    def positions(self) -> dict[str, Any]:
        """For one lane, the components with each flaw that an estimate reports."""
        names = ("collapsed", "redundant", "small")
        return {name: tuple(getattr(self, name)[0].nonzero()[0].tolist()) for name in names}


def is_small(counts: Array, dim: int) -> Array:
    """Which classes, along the last axis, hold only a few of the rows."""
    even = counts.mean(axis=-1, keepdims=True)
    few = np.minimum(max(policy.SMALL_CLASS_ROWS, dim + 1), policy.SMALL_CLASS_SHARE * even)
    return np.asarray(counts < few)


@lru_cache(maxsize=256)
def _traits(family: Family) -> tuple[Array, Array, Array, Array]:
    """Per component: axes it can shrink on, earlier ones it can repeat, parameters, a weight."""
    own = [component.part.family for component in family.components]

    def shrinks(kind: Family) -> list[bool]:
        leaves = (factor.family for factor in kind.factors)
        return [
            len(own) > 1 and not support.has_atoms and bool(np.isnan(variance))
            for leaf in leaves
            for support, variance in zip(leaf.support, fixed_spreads(leaf)[leaf.dim :], strict=True)
        ]

    alike = [[a == b and a.size <= 2 * a.dim for b in own] for a in own]
    return (
        np.array(list(map(shrinks, own))),
        np.tril(alike, -1),
        np.array([kind.size > 0 for kind in own]),
        np.array([bool(component.weights) for component in family.components]),
    )


@lru_cache(maxsize=256)
def _narrows_alone(family: Family) -> Array:
    """For each component and axis, whether it can narrow where it stands and leave the rest be.

    Only then can a few rows draw it into a spike. A shared spread cannot, nor one tied to the mean.
    """
    coordinates = coordinates_of(family)
    theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), 1))
    slopes = spreads(family).with_gradients(theta)[:, 0, :, :, 1:]
    of_mean, of_variance = slopes * (slopes.any(axis=(0, 2)).sum(axis=0) == 1)
    along = np.vecdot(of_mean, of_variance) ** 2 / (np.vecdot(of_mean, of_mean) + 1e-300)
    return np.asarray(along < (1 - _PARALLEL) * np.vecdot(of_variance, of_variance))


class Judge:
    """Sets components against the number of rows, and the spacing of the values near them."""

    def __init__(self, family: Family, sample: Sample) -> None:
        self._shrinks, self._alike, self._fitted, self._weighted = _traits(family)
        self.count = sample.count or policy.ASSUMED_ROWS
        #: Whether any component can collapse on this sample.
        self.watchful = sample.sharp and sample.points is not None and self._shrinks.any()
        self._alone = self._shrinks & (_narrows_alone(family) if self.watchful else False)
        self._middles, self._gaps = [], []
        for column in sample.points.values.T if self.watchful and sample.points else ():
            values = np.unique(column)
            spacing = np.concatenate([[np.inf], values[1:] - values[:-1], [np.inf]])
            self._middles.append((values[1:] + values[:-1]) / 2)
            self._gaps.append(np.minimum(spacing[:-1], spacing[1:]))
        #: For each column, the least gap between two values.
        self.resolution = np.array([gaps.min() for gaps in self._gaps])
        self._widest_spike = np.array([gaps.max() ** 2 / 4 for gaps in self._gaps])
        self._summary = None
        if not sample.exact and sample.points is not None and sample.dim == 1 and sample.has_values:
            x = sample.points.x
            spacing = np.concatenate([[0], np.diff(x), [0]])
            cells = np.maximum(spacing[:-1], spacing[1:])
            # Consecutive whole numbers are the data themselves.
            self._summary = (x[1:] + x[:-1]) / 2, cells * (cells > family.support[0].countable)

    def cells(self, shapes: Shapes) -> Array:
        """For a summary, the spacing of its points at each component's mean; and else 0."""
        if self._summary is None:
            return np.zeros(shapes.weights.shape)
        middles, cells = self._summary
        return np.asarray(cells[middles.searchsorted(shapes.means[..., 0])] * self._fitted)

    def _unresolved(self, shapes: Shapes, squares: Array) -> Array:
        """Components that sit on a point of a summary, which others could as well explain."""
        cells, variances = self.cells(shapes), np.abs(shapes.variances[..., 0])
        if not (narrow := variances < (_RESOLVED * cells) ** 2).any():
            return np.asarray(narrow)
        heights = (shapes.weights / np.sqrt(2 * np.pi * variances))[:, None]
        others = np.nan_to_num(heights * np.exp(-squares[..., 0] / variances[:, None] / 2))
        others = (others * (1 - np.eye(cells.shape[1]))).sum(axis=2)
        return np.asarray(narrow & (shapes.weights < _STANDS_OUT * others * cells))

    def narrowness(self, shapes: Shapes) -> Array:
        """Each component's standard deviation, in gaps from the value nearest to its mean.

        For one that cannot narrow alone, it is in the least gap of all.
        """
        ratios = np.sqrt(np.abs(shapes.variances))
        for axis, (middles, gaps) in enumerate(zip(self._middles, self._gaps, strict=True)):
            near = gaps[middles.searchsorted(shapes.means[..., axis])]
            ratios[..., axis] /= np.where(self._alone[:, axis], near, self.resolution[axis])
        return np.where(self._shrinks & self.watchful, ratios, np.inf)

    def standing(self, shapes: Shapes) -> Standing:
        counts, means, variances = shapes.weights * self.count, shapes.means, shapes.variances
        squares, others = means[:, :, None] - means[:, None], variances[:, None]
        squares *= squares
        redundant = small = collapsed = accidental = empty = np.zeros(counts.shape, dtype=bool)
        if (repeats := (squares <= 2 * _SAME_MEAN * others).all(axis=3) & self._alike).any():
            even = np.abs(variances[:, :, None] - others) <= 2 * _SAME_VARIANCE * others
            redundant = (repeats & even.all(axis=3)).any(axis=2)
        if (fewest := counts.min()) < policy.SMALL_CLASS_ROWS:
            # A spike can hold rows by its height alone, at any weight.
            widths = np.fmin(self.narrowness(shapes), 1).prod(axis=2)
            empty = self._weighted & (counts < policy.EMPTY_ROWS * widths)
            redundant, small = (
                redundant | empty,
                is_small(counts, 1) & self._fitted & self._weighted,
            )
        if self.watchful and (
            fewest < max(policy.THIN_ROWS, 2 * means.shape[2] + 2)
            or (variances < self._widest_spike).any()
        ):
            collapsed, accidental = (
                marks & ~empty for marks in self._spikes(shapes, counts, squares)
            )
        if self._summary is not None:
            accidental = accidental | (self._unresolved(shapes, squares) & ~empty)
        return Standing(collapsed, accidental, redundant, small)

    def _spikes(self, shapes: Shapes, counts: Array, squares: Array) -> tuple[Array, Array]:
        weights, sd = shapes.weights, np.sqrt(np.abs(shapes.variances))
        dim, (k,) = sd.shape[2], weights.shape[1:]
        narrow = ((self.narrowness(shapes) < _NARROW) | (2 * sd < self.resolution)) & self._shrinks
        few = counts < (policy.FEWEST_ROWS if dim == 1 else 2 * (dim + 1))
        spike = narrow.any(axis=2) | (few & self._alone.any(axis=1))
        centred = shapes.means - weights[:, None] @ shapes.means
        overall = weights[:, None] @ (shapes.variances + centred * centred)
        thin = ((policy.THIN_RATIO**2 * shapes.variances < overall) & self._alone).any(axis=2)
        thin &= counts < policy.THIN_ROWS
        if not (spike | thin).any():
            return spike, spike
        separated = (squares > (_APART * (sd[:, :, None] + sd[:, None])) ** 2).any(axis=3)
        apart = (separated.sum(axis=2) == k - 1) & (counts >= policy.FEWEST_ROWS)
        # Beside a far wider component, a narrow one is still real if that one is nearly absent
        # there.
        heights = weights / sd.prod(axis=2)
        others = heights[:, None] * np.exp(-(squares / shapes.variances[:, None]).sum(axis=3) / 2)
        alone = (others.sum(axis=2) < 1.01 * heights) & (counts >= policy.SMALL_CLASS_ROWS)
        spike |= thin & ~apart & ~alone
        return spike, spike & ~apart


def surely_regular(family: Family, shapes: Shapes, points: Ragged) -> Array:
    """For lanes with points of their own in one column, those in which no `Judge` finds a flaw."""
    shrinks, alike, fitted, _ = _traits(family)
    counts, (means, variances) = (
        shapes.weights * points.counts[:, None],
        (shapes.means[..., 0], shapes.variances[..., 0]),
    )
    least = np.where(shrinks[:, 0], policy.THIN_ROWS, policy.SMALL_CLASS_ROWS * fitted)
    close = (means[:, :, None] - means[:, None]) ** 2 <= 2 * _SAME_MEAN * variances[:, None]
    fine = (counts > least + policy.EMPTY_ROWS).all(axis=1) & ~(close & alike).any(axis=(1, 2))
    spacing = np.diff(points.x, prepend=np.nan, append=np.nan)
    spacing[points.starts] = np.inf
    gaps = np.minimum(spacing[:-1], spacing[1:])
    for i in np.flatnonzero(shrinks[:, 0]):
        # The value nearest to the mean is the last one below it, or the next.
        below = points.reduced(np.add, (points.x < points.each(means[:, i])).astype(np.intp))
        near = points.starts[:-1] + np.clip([below - 1, below], 0, points.lengths - 1)
        fine &= variances[:, i] > gaps[near].max(axis=0) ** 2 / 4
    return np.asarray(fine)


def plain_spikes(family: Family, shapes: Shapes, count: float) -> Array:
    """Which lanes have a spike by its weight and width alone, whatever the rows near it."""
    weights, variances = shapes.weights, shapes.variances
    centred = shapes.means - weights[:, None] @ shapes.means
    thinness = weights[:, None] @ (variances + centred * centred) / variances
    counts = count * weights[..., None]
    few = (counts < policy.FEWEST_ROWS) & (thinness > _APART**2)
    spikes = few | ((counts < policy.THIN_ROWS) & (thinness > policy.THIN_RATIO**2))
    return np.asarray((spikes & _traits(family)[0] & _narrows_alone(family)).any(axis=(1, 2)))
