"""Standard errors under a structure, from the observed information in its own coordinates.

That is the information if classes and cells were known, less what their uncertainty takes away
(Louis 1982). The first part is differenced from the score of the E-step's summary.
"""

from itertools import chain, combinations

import numpy as np

from momentry.estimate.elliptical.scene import BLOCK_ROWS, Peak, Scene, as_matrices
from momentry.estimate.elliptical.sweep import free_parameters
from momentry.estimate.search import em
from momentry.estimate.search.em import posterior
from momentry.model.projections import Classes
from momentry.model.steps import Steps
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Past so many parameters, or so many numbers in the states of all, each class counts as known.
_MOST_PARAMETERS, _MOST_NUMBERS = 1500, 1e7
#: A row takes nothing from the information about two classes if their probabilities multiply to
#: less than this.
_CERTAIN = 1e-7
#: Of the other rows at least so many are used, and so many for each unknown of their matrix.
_LEAST_ROWS, _ROWS_PER_UNKNOWN = 4000, 40
#: Up to so many are used while that matrix takes no more than so many products.
_AMPLE_ROWS, _CHEAP_PRODUCTS = 40_000, 2e8
#: The step of the differences, in a component's own widths.
_STEP = 1e-4
#: Coordinates are moved in batches of about so many numbers.
_BATCH_NUMBERS = 1 << 18


def is_affordable(scene: Scene, peak: Peak) -> bool:
    """Whether `by_information` is."""
    size = free_parameters(peak.structure, peak.k, scene.dim)
    return size <= _MOST_PARAMETERS and size * len(peak.state) <= _MOST_NUMBERS


def with_known_classes(scene: Scene, peak: Peak, count: float) -> Classes:
    """Right where the classes barely overlap and no cell is missing, and else too small."""
    weights, _, spreads = scene.split(peak)
    counts = count * weights + 1e-100
    variances = spreads if peak.structure.aligned else spreads.diagonal(0, 1, 2)
    return Classes(
        np.sqrt(np.maximum(weights * (1 - weights), 0) / count),
        np.sqrt(variances / counts[:, None]),
        as_matrices(np.sqrt(np.abs(peak.structure.variances(counts, spreads, scene.scales)))),
    )


class _Losses:
    """The variance of the score given the rows, from the states a step up and down each coordinate.

    In each class the score is linear in the rows' features. These are taken about a point among the
    rows, where they lose no digits.
    """

    def __init__(
        self, scene: Scene, peak: Peak, classes: Array, above: Array, below: Array
    ) -> None:
        self._rows, self._structure, self._k = scene.rows, peak.structure, peak.k
        self._incomplete, self._rng = scene.incomplete, np.random.default_rng(0)
        self._classes = classes
        _, self._means, self._spreads = scene.split(peak)
        free = scene.steps([peak.structure], peak.k).free
        self._ends = [free.split(states) for states in (above, below)]

    def _slopes(self, c: int, origin: Array) -> Array:
        """Of the coefficients of class c, along each coordinate."""
        up, down = (
            self._structure.coefficients(weights[:, c], means[:, c] - origin, spreads[:, c])
            for weights, means, spreads in self._ends
        )
        return np.asarray((up - down) / 2)

    def _drawn(self, shares: Array, unknowns: int) -> tuple[Array, Array]:
        """Enough rows, with masses, to stand for all of them with these shares."""
        kept = np.flatnonzero(shares > _CERTAIN)
        masses = shares[kept] * self._rows.frequencies[kept]
        cheap = min(_AMPLE_ROWS, _CHEAP_PRODUCTS / unknowns**2)
        if len(kept) > (most := max(_LEAST_ROWS, _ROWS_PER_UNKNOWN * unknowns, cheap)):
            chances = np.minimum(masses * (most / masses.sum()), 1)
            drawn = self._rng.random(len(kept)) < chances
            kept, masses = kept[drawn], masses[drawn] / chances[drawn]
        return self._rows.values[kept], masses

    def _between(self, a: int, b: int) -> tuple[Array, Array]:
        """Slopes, and a covariance of features: for the rows that two classes share."""
        shares, means, spreads = self._classes[a] * self._classes[b], self._means, self._spreads
        if self._incomplete:
            # Each class completes the rows in its own way.
            slopes = np.hstack([self._slopes(a, means[a]), -self._slopes(b, means[b])])
            sides = [a, b]
        else:
            sides = [min(a, b, key=lambda c: float(np.abs(spreads[c]).sum()))]
            slopes = self._slopes(a, means[sides[0]]) - self._slopes(b, means[sides[0]])
        rows, masses = self._drawn(shares, slopes.shape[1])
        squares = np.zeros((slopes.shape[1],) * 2)
        for block in Table(rows, masses).blocks(_LEAST_ROWS):
            own = (self._structure.features(block.values - means[c], spreads[c]) for c in sides)
            features = np.hstack(list(own)) * np.sqrt(block.frequencies)[:, None]
            squares += features.T @ features
        return slopes, squares

    def _within(self, c: int) -> tuple[Array, Array]:
        """The same for the missing cells of one class."""
        slopes = self._slopes(c, mean := self._means[c])
        shares = self._classes[c] * np.isnan(self._rows.values).any(axis=1)
        rows, masses = self._drawn(shares, slopes.shape[1])
        return slopes, self._structure.feature_covariance(rows - mean, masses, self._spreads[c])

    def total(self) -> Array:
        classes, lost = self._classes, np.zeros((len(self._ends[0][0]),) * 2)
        pairs = combinations(range(self._k), 2)
        for slopes, covariance in chain(
            (self._between(a, b) for a, b in pairs if (classes[a] * classes[b] > _CERTAIN).any()),
            map(self._within, range(self._k * self._incomplete)),
        ):
            moved = np.flatnonzero(slopes.any(axis=1))
            lost[np.ix_(moved, moved)] += slopes[moved] @ covariance @ slopes[moved].T
        return lost


def _e_step(steps: Steps, rows: Table, state: Array) -> tuple[Array, Array]:
    """The class probabilities and the summary, in one pass."""
    expectation, classes, total = steps.expectation(state[None]), [], None
    for block in rows.blocks(BLOCK_ROWS):
        posterior(own := expectation.terms(block.values))
        classes.append(own[0])
        summary = expectation.summary(block.values, own * block.frequencies)
        total = summary if total is None else steps.pooled(total, summary)
    assert total is not None
    return np.hstack(classes), total


def summary_of_all(scene: Scene, peak: Peak) -> Array | None:
    """The E-step's summary of all the data, if the scene's rows are only some of them.

    Only on all rows does the score vanish. Any remainder would pass for curvature along coordinates
    that bend sharply, such as the angles of a nearly round class.
    """
    if scene.data is scene.rows:
        return None
    free = scene.steps([peak.structure], peak.k, rough=scene.resolves(peak)).free
    return em.summary_in_blocks(free, peak.k, scene.data, peak.state[None])[0]


def by_information(scene: Scene, peak: Peak, count: float, whole: Array | None) -> Array:
    """A matrix R for which RᵀR is the covariance of the state; nan at no smooth maximum.

    ``whole`` is the `summary_of_all`.
    """
    (weights, means, spreads), k = scene.split(peak), peak.k
    free = scene.steps([peak.structure], k, rough=scene.resolves(peak)).free
    classes, total = _e_step(free, scene.rows, peak.state)
    total = total if whole is None else whole
    chart = peak.structure.chart(means, spreads, scene.scales)
    sizes = _STEP * np.append(np.ones(k - 1), chart.units)

    def moved(moves: Array) -> tuple[Array, Array]:
        """The states, and the scores there."""
        odds = weights * np.exp(np.pad(moves[:, : k - 1], ((0, 0), (0, 1))))
        odds /= odds.sum(axis=1, keepdims=True)
        states = free.joined(odds, *chart.at(moves[:, k - 1 :]))
        counts, *moments = free.split(total)
        shares = (counts - odds * counts.sum(axis=1, keepdims=True))[:, :-1]
        scores = chart.scores(moves[:, k - 1 :], np.broadcast_to(counts, odds.shape), *moments)
        return states, np.hstack([shares, scores])

    batches = np.array_split(np.diag(sizes), 1 + len(sizes) * len(peak.state) // _BATCH_NUMBERS)
    (above, rise), (below, fall) = (
        map(np.vstack, zip(*(moved(side * batch) for batch in batches), strict=True))
        for side in (1, -1)
    )
    lost = _Losses(scene, peak, classes, above, below).total() * (scene.count / scene.rows.count)
    matrix = ((fall - rise) / 2 * sizes - lost) * (count / scene.count)
    unit = (np.abs(matrix.diagonal()) + 1e-300) ** -0.5
    try:
        factor = np.linalg.cholesky((matrix + matrix.T) / 2 * np.outer(unit, unit))
    except np.linalg.LinAlgError:
        return np.full((1, len(peak.state)), np.nan)
    return np.asarray(np.linalg.solve(factor, (above - below) / 2 * unit[:, None]))
