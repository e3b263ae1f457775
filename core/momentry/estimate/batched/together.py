"""One brief search on many samples at once: the same starts and steps, with samples as lanes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from momentry.data.samples.sample import Sample
from momentry.estimate import policy
from momentry.estimate.batched import tuning
from momentry.estimate.batched.stacked import RaggedLikelihood, StackedLikelihood
from momentry.estimate.general.corners import corners_and_edges
from momentry.estimate.general.placement import Shapes, closed_placement, place
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.widths import plain_spikes
from momentry.estimate.search.em import posterior
from momentry.estimate.search.partition_starts import on_a_line, partitions
from momentry.model.distribution import Distribution
from momentry.model.leaves import has_own_weights, weights_of
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table

#: Partitions are made of so many ranks, and serve every sample.
_RANKS = 64
#: Samples are taken in chunks of about so many log densities, which stay in cache.
_CHUNK_VALUES = 1 << 16
#: Newton's method takes at most so many steps.
_ITERATIONS = 40


def can_climb_together(problem: Problem) -> bool:
    """Whether the samples are short, and Newton's method alone can finish on them."""
    family, sample = problem.family, problem.sample
    support = family.support[0]
    return (
        family.dim == 1
        and (family.has_moments or family.underlying is not None)
        and problem.rank > 0
        and sample.exact
        and len(sample.records) <= policy.DIRECT_POINTS
        and not (support.has_atoms and support.has_density)
        and not (corners_and_edges(family)[0].any() or problem.coordinates.whole.any())
    )


def _shapes(x: Array, masses: Array, least: float) -> Shapes:
    """From points (samples, rows) and masses (samples, starts, components, rows); in lanes."""
    flat = masses.reshape(len(x), -1, x.shape[1])
    sums = flat @ np.stack([np.ones(x.shape), x, x * x], axis=2)
    counts, totals, squares = np.moveaxis(sums.reshape(-1, masses.shape[2], 3, 1), 2, 0)
    means = totals / (counts := counts + 1e-200)
    weights = counts[..., 0] / counts.sum(axis=1)
    return Shapes(weights, means, np.maximum(squares / counts - means * means, least))


def _by_rank(own: Array, masses: Array) -> Array:
    """Masses of shape (samples, rows), shared out by each of these partitions of their ranks."""
    below = (masses.cumsum(axis=1) - masses / 2) / (masses.sum(axis=1)[:, None] + 1e-300)
    ranks = np.minimum(below * _RANKS, _RANKS - 1).astype(int)
    return np.asarray(np.moveaxis(own[..., ranks], 2, 0) * masses[:, None, None])


class _Search:
    def __init__(self, problem: Problem, samples: Sequence[Sample], guide: Distribution) -> None:
        self.problem, self.family, self.guide = problem, problem.family, guide
        every, records = np.arange(len(samples)), Ragged.of([own.records for own in samples])
        self.stack = StackedLikelihood(problem.coordinates, samples[0], *records.padded(every))
        windows = [own.divisor[0].records for own in samples if own.divisor]
        divisor = Ragged.of(windows) if windows else None
        self.likelihood = RaggedLikelihood(problem.coordinates, samples[0], records, divisor)
        self.x = Ragged.of([own.points for own in samples if own.points]).padded(every)[0][..., 0]
        self.least = tuning.BRIEF_VARIANCE * float(problem.scale[0]) ** 2
        self.rng = np.random.default_rng(0)
        ranks = Table(ndtri((np.arange(_RANKS)[:, None] + 0.5) / _RANKS))
        self.partitions = self.splits = np.ones((1, 1, _RANKS))
        each, pieces = tuning.BRIEF_STARTS_PER_COMPONENT, problem.k - len(guide.components) + 1
        if problem.k > 1:
            self.partitions = partitions(self.family, ranks, each * problem.k + 1, self.rng)[1:]
        if 1 < pieces < problem.k:
            self.splits = on_a_line(ranks, pieces, each * pieces, self.rng)[1:]

    def masses(self, which: Array) -> Array:
        """Of shape (samples, starts, components, rows): by rank, and by the guide's classes."""
        frequencies, frame = self.stack.frequencies[which], self.problem.frame
        found, k = [_by_rank(self.partitions, frequencies)], len(self.guide.components)
        if not (1 < k <= self.problem.k and self.problem.sample.has_values):
            return found[0]
        x = (frame.origin + frame.unit * self.x[which]).ravel()
        shares = self.guide.class_probabilities(x).T.reshape(k, len(which), -1)
        classes = (np.nan_to_num(shares) + tuning.BRIEF_LEAK) * frequencies
        for i in range(k if k < self.problem.k else 1):
            split = _by_rank(self.splits, classes[i])
            whole = np.moveaxis(classes, 0, 1)[:, None].repeat(split.shape[1], axis=1)
            found.append(np.concatenate([whole[:, :, :i], split, whole[:, :, i + 1 :]], axis=2))
        return np.concatenate(found, axis=1)

    def is_spike(self, z: Array) -> Array:
        problem = self.problem
        if problem.k == 1 or not problem.sample.sharp:
            return np.zeros(len(z), dtype=bool)
        shapes = Shapes.of(self.family, problem.coordinates.parameters(z))
        return plain_spikes(self.family, shapes, problem.sample.records.count)

    def starts(self, which: Array) -> tuple[Array, Array]:
        """For these samples in turn, the coordinates of each start and its log-likelihood."""
        x, masses = self.x[which], self.masses(which)
        coordinates, lanes = self.problem.coordinates, np.repeat(which, masses.shape[1])
        z = place(coordinates, _shapes(x, masses, self.least), self.rng)
        if self.problem.k == 1:
            return z, np.zeros(len(z))
        matched = closed_placement(self.family) if has_own_weights(self.family) else None
        if matched is None or not self.problem.sample.has_values:
            found = self.ascended(z, lanes, tuning.BRIEF_STEPS)
            return found.z, found.value
        theta, own = coordinates.parameters(z), self.stack.frequencies[lanes]
        for _ in range(tuning.BRIEF_STEPS):
            classes = self.stack.terms(theta, np.log(weights_of(self.family)(theta)), lanes)
            values = np.vecdot(posterior(classes, own[:, None]), own)
            theta = matched(_shapes(x, classes.reshape(masses.shape), self.least))
        return coordinates.of(theta), values

    def ascended(self, z: Array, samples: Array, iterations: int) -> newton.Ascent:
        return newton.ascend(
            lambda points, lanes: self.likelihood.expansion(points, samples[lanes]),
            z,
            self.problem.coordinates.bounds,
            size=self.problem.sample.records.count,
            tolerance=tuning.BRIEF_TOLERANCE,
            iterations=iterations,
            creep=tuning.BRIEF_TOLERANCE,
            halt=self.is_spike,
        )

    def maxima(self) -> Array:
        count, starts = len(self.x), self.masses(np.arange(1)).shape[1]
        size = max(1, _CHUNK_VALUES // (starts * self.problem.k * self.x.shape[1]))
        chunks = np.array_split(np.arange(count), -(-count // size))
        z, values = map(np.concatenate, zip(*map(self.starts, chunks), strict=True))
        values = np.where(self.is_spike(z) | np.isnan(values), -np.inf, values)
        order = np.argsort(-values.reshape(count, starts), axis=1)
        heights, left = np.full(count, np.nan), np.arange(count)
        for choices in order.T:
            found = self.ascended(z[left * starts + choices[left]], left, _ITERATIONS)
            regular = np.isfinite(found.value) & ~self.is_spike(found.z)
            heights[left[np.isfinite(found.value)]] = -np.inf
            heights[left[regular]] = found.value[regular]
            if not len(left := left[~regular]):
                break
        return heights


def maxima_together(problem: Problem, samples: Sequence[Sample], guide: Distribution) -> Array:
    """Each sample's log-likelihood at a regular maximum: −inf for only spikes, nan for no start.

    The samples are like the problem's own data, and as its family reads them. Some starts come
    from the classes of the ``guide``, a member with no more components.
    """
    with np.errstate(all="ignore"):
        heights = _Search(problem, list(map(problem.in_units, samples)), guide).maxima()
    rows = np.array([sample.with_density(problem.family)[0] for sample in samples])
    return np.asarray(heights - rows * np.log(problem.frame.unit[0]))
