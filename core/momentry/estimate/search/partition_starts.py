"""Where searches start: partitions of the data into k classes, from their gaps and at random.

A partition is an array of shape (k, rows), which says how much of each row is in each class.
"""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from momentry.estimate import effort
from momentry.model.family import Family
from momentry.model.leaves import kinds
from momentry.model.moments.matching import matching
from momentry.model.moments.spreads import spreads
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: From the means and variances of runs to the variances that the family would give them.
Variance = Callable[[Array, Array], Array]

#: Runs begin and end at no more than so many places, and so many more for each class.
_CUTS, _CUTS_PER_CLASS = 24, 6
#: Every class keeps this share of every row, so that none is empty or has a variance of 0.
_LEAK = 1e-40
#: A class that begins takes this share of the rows that are not its own, so that it can gain them.
BLEND = 0.1
#: Centres take so many of Lloyd's steps.
_LLOYD_STEPS = 2


def one_hot(labels: Array, k: int) -> Array:
    """Labels of shape (..., rows) as partitions."""
    return np.where(labels[..., None, :] == np.arange(k)[:, None], 1.0, _LEAK)


def best_runs(x: Array, frequencies: Array, k: int, variance: Variance | None = None) -> Array:
    """The labels of the likeliest split of sorted values into k runs, by dynamic programming.

    A run is scored as a Gaussian with its own mean, and the ``variance`` that the family has there.
    """
    gaps, most = x[1:] - x[:-1], _CUTS + _CUTS_PER_CLASS * k
    cut = np.ones(len(x), dtype=bool)
    if len(x) > most:
        # Cuts are tried at even steps, and at the gaps that are widest beside their neighbours.
        cut[:] = False
        cut[:: -(-len(x) // (most - 2 * k))] = True
        around = np.convolve(gaps, [1, 1, 1, 1, 1], "same") + 1e-300
        cut[1 + np.argpartition(-gaps / around, k)[:k]] = True
        cut[1 + np.argpartition(-gaps, k)[:k]] = True
    starts = np.flatnonzero(cut)
    cell, size = np.cumsum(cut) - 1, len(starts)
    counts = np.add.reduceat(frequencies, starts)
    means = np.add.reduceat(frequencies * x, starts) / counts
    squares = np.add.reduceat(frequencies * (x - means[cell]) ** 2, starts)
    # Row i holds sums over the cells from i on, about the mean of cell i, so that nothing cancels.
    later = np.arange(size) >= np.arange(size)[:, None]
    offsets = means - means[:, None]
    n = np.cumsum(later * counts, axis=1)
    shift = np.cumsum(later * counts * offsets, axis=1) / n
    own = np.cumsum(later * (squares + counts * offsets**2), axis=1) / n - shift**2
    # A run is taken to be no narrower than the gap at its start, or a single value would win.
    own = own + np.append(gaps, gaps[-1] if len(gaps) else 0)[starts, None] ** 2 / 12 + 1e-300
    fitted = own if variance is None else variance(means[:, None] + shift, own)
    costs = n * (np.log(fitted) + own / fitted - 2 * np.log(n))
    costs = np.where(later & np.isfinite(costs), costs + 1e9 * (n < 3), np.inf)
    best, choices = costs[0], []
    for _ in range(min(k, size) - 1):
        totals = best[:-1, None] + costs[1:]
        choices.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    begins, end = np.zeros(size, dtype=int), size - 1
    for choice in reversed(choices):
        end = choice[end]
        begins[end + 1] = 1
    return np.asarray(np.cumsum(begins)[cell])


def on_a_line(
    points: Table, k: int, count: int, rng: np.random.Generator, variance: Variance | None = None
) -> Array:
    """The best runs; runs of equal mass; and soft classes of random centres and widths."""
    x, frequencies = points.x, points.frequencies
    below = (np.cumsum(frequencies) - frequencies / 2) / points.count
    labels = [best_runs(x, frequencies, k, variance), (below * k).astype(int)]
    # Classes are drawn on a scale between the values and their ranks, so that they also reach
    # into dense regions and small groups in the tails.
    mean = frequencies @ x / points.count
    standard = (x - mean) / np.sqrt(frequencies @ (x - mean) ** 2 / points.count + 1e-300)
    ranks = (below + np.arange(len(x)) / len(x)) * 2
    blend = rng.random((count - len(labels), 1)) < 0.7
    y = np.where(blend, standard, ranks)
    chosen = ranks.searchsorted(rng.uniform(0, ranks[-1], (len(y), k)))
    centres = y[np.arange(len(y))[:, None], chosen][..., None]
    log_widths = rng.normal(-0.6, 0.7, centres.shape)
    logs = -0.5 * ((y[:, None] - centres) * np.exp(-log_widths)) ** 2 - log_widths
    soft = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), np.log(_LEAK)))
    return np.concatenate([one_hot(np.array(labels), k), soft / soft.sum(axis=1, keepdims=True)])


def nearest_centres(
    rows: Array, frequencies: Array, k: int, count: int, rng: np.random.Generator
) -> Array:
    """The labels of ``count`` runs of greedy k-means++, each followed by a few of Lloyd's steps."""
    size = max(effort.COARSE_ROWS, effort.ROWS_PER_UNKNOWN * k)
    chosen = rng.choice(len(rows), size, replace=False) if len(rows) > size else slice(None)
    x, weights, lanes, tries = (
        rows[chosen],
        frequencies[chosen],
        np.arange(count),
        2 + int(np.log(k)),
    )
    # All the squared distances at once cost less than those that the lanes would ask for in turn.
    norms = np.vecdot(x, x)
    between = np.maximum(norms[:, None] - 2 * x @ x.T + norms, 0).astype(np.float32)
    single = (weights / weights.max()).astype(np.float32)
    picks = np.empty((count, k), dtype=int)
    picks[:, 0] = np.cumsum(weights).searchsorted(rng.random(count) * weights.sum() * (1 - 1e-9))
    nearest = between[picks[:, :1]]
    for i in range(1, k):
        chances = np.cumsum(nearest * single, axis=2)
        tried = (chances >= rng.random((count, tries, 1), np.float32) * chances[..., -1:]).argmax(
            axis=2
        )
        squares = np.minimum(between[tried], nearest)
        best = (squares @ single).argmin(axis=1)
        picks[:, i], nearest = tried[lanes, best], squares[lanes, best][:, None]
    centres = x[picks]

    def nearness(of: Array) -> Array:
        scores = (centres.reshape(-1, x.shape[1]) @ of.T).reshape(count, k, -1)
        scores -= np.vecdot(centres, centres)[..., None] / 2
        return np.asarray(scores == scores.max(axis=1, keepdims=True))

    for _ in range(_LLOYD_STEPS):
        masses = nearness(x) * weights
        totals = masses.sum(axis=2, keepdims=True)
        centres = np.where(totals > 0, masses @ x / (totals + 1e-300), centres)
    return (nearness(rows) * np.arange(k, dtype=np.int8)[:, None]).max(axis=1)  # type: ignore[no-any-return]


def by_peaks(rows: Array) -> Array:
    """Each column over the width of its peaks, which stretches those that hold separate groups.

    That width is the geometric mean of the spans of some neighbouring values: e to the entropy.
    """
    ordered = np.sort(rows[:: 1 + len(rows) // (4 * effort.COARSE_ROWS)], axis=0)
    step = max(1, len(ordered) // 12)
    floor = (ordered[-1] - ordered[0]) * 1e-3 + 1e-300
    spans = ordered[step:] - ordered[:-step]
    # Tied values are rounding, and no sign of a narrow peak.
    tied = np.where(spans > 0, spans, np.inf).min(axis=0)
    spans = np.maximum(spans, np.where(np.isfinite(tied), np.maximum(tied, floor), 1))
    return np.asarray(rows / np.exp(np.log(spans).mean(axis=0)))


def in_space(
    views: list[Array],
    lines: Array,
    frequencies: Array,
    k: int,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Labels: the best runs along each of the ``lines``, and k-means in each of the ``views``.

    A view is the rows in some metric, and a line is their coordinates along one direction.
    """
    labels = np.empty(lines.shape, dtype=int)
    for own, line in zip(labels, lines, strict=True):
        order = np.argsort(line)
        with np.errstate(all="ignore"):
            own[order] = best_runs(line[order], frequencies[order], k)
    shares = np.diff(np.linspace(0, max(count - len(lines), len(views)), len(views) + 1).round())
    found = (
        nearest_centres(view, frequencies, k, int(share), rng)
        for view, share in zip(views, shares, strict=True)
    )
    return np.concatenate([labels, *found])


def partitions(family: Family, points: Table, count: int, rng: np.random.Generator) -> Array:
    """About so many, for any mixture. Unlike kinds get the best runs in several orders."""
    k, discrete = len(family.components), any(support.has_atoms for support in family.support)
    if points.dim > 1:
        centred = points.values - points.values.mean(axis=0)
        standard = centred / (centred.std(axis=0) + 1e-300)
        views = [standard] if discrete else [standard, by_peaks(standard)]
        labels = in_space(views, standard.T[:0], points.frequencies, k, count, rng)
        # Hard classes would rule out, for good, the counts that they happen to lack.
        return np.asarray((1 - BLEND * discrete) * one_hot(labels, k) + BLEND * discrete / k)
    with np.errstate(all="ignore"):
        found = on_a_line(points, k, count, rng, _variance_function(family))
    if discrete:
        # A class of one value, such as 0, could never leave it, so the next values join in a
        # little.
        near = BLEND * (np.diff(points.x) <= 1)
        found[..., 1:] += near * found[..., :-1]
        found /= found.sum(axis=1, keepdims=True)
    if len(kinds(family)) == 1:
        return found
    orders = list(permutations(range(k)))[1:] if k < 4 else [rng.permutation(k) for _ in range(6)]
    return np.concatenate([found, found[0][np.array(orders)]])


def _variance_function(family: Family) -> Variance | None:
    """For components whose variance follows from their mean."""
    kind, *others = kinds(family)
    if others or kind.family.size != 1 or (solve := matching(kind.family)) is None:
        return None

    def variance(means: Array, variances: Array) -> Array:
        fitted = spreads(kind.family)(solve(means, variances).reshape(-1, 1))[1].reshape(
            means.shape
        )
        return np.where(fitted > 0, fitted, variances)

    return variance
