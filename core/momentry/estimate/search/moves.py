"""New partitions near a fitted one: merge two classes, and spend the freed one elsewhere.

It is spent on one side of a class, on its core, or on a bump: a tight group of rows that the fit
explains too little. Each class is summed up by its mean and covariance, whatever its family.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from momentry.estimate import effort
from momentry.estimate.effort import block_rows
from momentry.estimate.search.directions import splitting
from momentry.estimate.search.partition_starts import BLEND
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Bumps are tried with these shares of the width of the class that they are in.
_BUMP_WIDTHS = np.array([0.05, 0.15, 0.4, 1.0])
#: A row is in the core of its class if its mean squared deviation there is below this.
_CORE = 0.7
#: A seed is this share of all the data wide.
_SEED_WIDTH = 0.25


@dataclass(frozen=True, eq=False)
class Fitted:
    """A partition of ``points``. ``logs`` is the fitted log density, if it is one against length.

    ``to_columns`` takes the points to the data's own standardised columns.
    """

    points: Table
    classes: Array
    logs: Array | None
    to_columns: Array


def _moments(points: Table, classes: Array) -> tuple[Array, Array, Array]:
    """Counts, means and covariances. A ridge keeps those of tiny classes positive definite."""
    masses, x = classes * points.frequencies, points.values
    counts = masses.sum(axis=1) + 1e-100
    means = masses @ x / counts[:, None]
    if points.dim == 1:
        gaps = x[:, 0] - means
        covariances = (np.vecdot(masses * gaps, gaps) / counts)[:, None, None]
    else:
        covariances, size = (
            np.zeros((*means.shape, points.dim)),
            block_rows(points.dim),
        )
        for span in (slice(start, start + size) for start in range(0, len(x), size)):
            for total, mass, mean in zip(covariances, masses / counts[:, None], means, strict=True):
                gaps = x[span] - mean
                total += (gaps.T * mass[span]) @ gaps
    pooled = counts @ covariances.diagonal(0, 1, 2) / counts.sum()
    ridge = np.where(counts < points.dim + 2, 1e-2, 1e-9 if points.dim > 1 else 0)[:, None] * pooled
    variances = np.einsum("...ii->...i", covariances)
    variances += ridge + 1e-9 * variances + 1e-24 * (1 + means * means)
    return counts, means, covariances


def merge_losses(counts: Array, means: Array, covariances: Array) -> tuple[Array, Array]:
    """The pairs of classes, and the log-likelihood that merging each would lose; least first."""
    pairs = np.array(list(combinations(range(len(counts)), 2)))
    i, j = pairs.T
    total = counts[i] + counts[j]
    a, b, gap = counts[i] / total, counts[j] / total, means[i] - means[j]
    merged = a[:, None, None] * covariances[i] + b[:, None, None] * covariances[j]
    merged += (a * b)[:, None, None] * gap[:, :, None] * gap[:, None]
    volumes = np.linalg.slogdet(np.concatenate([covariances, merged]))[1]
    own = counts * volumes[: len(counts)]
    losses = (total * volumes[len(counts) :] - own[i] - own[j]) / 2
    # Rows that are already shared between the two classes cost nothing to mix.
    losses += counts[i] * np.log(a) + counts[j] * np.log(b)
    order = np.argsort(losses, kind="stable")
    return pairs[order], losses[order]


def _sides(y: Array, masses: Array) -> tuple[Array, Array]:
    """For standardised coordinates, the rows above a two-means cut, and the evidence for a cut."""
    count, squares = masses.sum(axis=-1) + 1e-100, y * y
    skew, excess = (
        np.vecdot(masses * squares, y) / count,
        np.vecdot(masses * squares, squares) / count - 3,
    )
    cut = np.zeros(len(y))
    for _ in range(2):
        upper = masses * (y > cut[:, None])
        share, total = upper.sum(axis=-1) / count, np.vecdot(upper, y) / count
        cut = (total / (share + 1e-9) - total / (1 - share + 1e-9)) / 2
    return y > cut[:, None], count * (skew**2 / 12 + excess**2 / 48)


def _splits(
    fit: Fitted, classes: Array, moments: tuple[Array, ...], evident: bool
) -> tuple[Array, Array, Array]:
    """Ways to cut a class in two: which class, the rows that leave it, and the evidence."""
    points, (counts, means, covariances) = fit.points, moments
    if points.dim == 1:
        y = (points.x - means) / np.sqrt(covariances[:, 0])
        sides, evidence = _sides(y, classes * points.frequencies)
        owners = np.arange(len(classes))
        return (
            np.tile(owners, 2),
            np.vstack([sides, y * y < _CORE]),
            np.append(evidence, evidence / 2),
        )
    if fit.logs is None:
        # The cumulants of counts say little, but classes within a class correlate its columns.
        standard = fit.to_columns.T @ covariances @ fit.to_columns
        values, axes = np.linalg.eigh(standard)
        values, axes = (
            values[:, -2:],
            fit.to_columns @ axes[:, :, -2:] / np.sqrt(values[:, None, -2:]),
        )
        y = (axes.mT @ points.values.T - axes.mT @ means[..., None]).reshape(-1, len(points))
        owners = np.arange(len(classes)).repeat(2)
        sides = _sides(y, classes[owners] * points.frequencies)[0]
        return owners, sides, (counts[:, None] * values).ravel()
    pooled = np.tensordot(counts, covariances, 1) / counts.sum()
    metrics = np.linalg.inv(fit.to_columns @ fit.to_columns.T), pooled
    found: list[tuple[int, Array, float]] = []
    for i, own in enumerate(classes):
        # A merged class always looks like two, and is no evidence that the fit is at fault.
        if evident and i == len(fit.classes) and not found:
            break
        masses = own * points.frequencies
        vectors, telling = splitting(
            points.values, masses, means[i], covariances[i], metrics, evident
        )
        if not len(vectors):
            continue
        y = vectors @ points.values.T - (vectors @ means[i])[:, None]
        sides, evidence = _sides(y, np.broadcast_to(masses, y.shape))
        found += [(i, side, score) for side, score in zip(sides, evidence, strict=True)]
        found.append((i, (y[:telling] ** 2).mean(axis=0) < _CORE, evidence.max() / 2))
    if not found:
        return np.empty(0, dtype=int), np.empty((0, len(points)), dtype=bool), np.empty(0)
    owners, sides, evidence = map(np.array, zip(*found, strict=True))
    return owners, sides, evidence


def _bumps(fit: Fitted, covariances: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each width, the share of each row that the best bump would take, and its gain."""
    points, logs = fit.points, fit.logs
    if logs is None or len(points) * effort.SHORTLIST > effort.BLOCK_VALUES:
        return np.empty((0, len(points))), np.empty(0)
    x, frequencies, dim = points.values, points.frequencies, points.dim
    wanted = (
        effort.OUTLINE if dim == 1 else min(max(effort.OUTLINE, len(x) // 4), 3 * effort.OUTLINE)
    )
    count = min(len(x), wanted, effort.BLOCK_VALUES // len(x))
    spread = np.arange(count) * len(x) // count if dim == 1 else rng.permutation(len(x))[:count]
    centres = np.concatenate([np.argsort(logs)[: effort.SHORTLIST], spread])
    owners = fit.classes[:, centres].argmax(axis=0)
    if dim == 1:
        variances = covariances[owners, 0]
        squares, volumes = (x[:, 0] - x[centres]) ** 2 / variances, np.log(variances) / 2
    else:
        factors = np.linalg.cholesky(covariances)
        volumes = np.log(factors.diagonal(0, 1, 2)).sum(axis=1)[owners, None]
        squares = np.empty((len(centres), len(x)))
        for i in np.unique(owners):
            white = (x - x[centres[owners == i][0]]) @ np.linalg.inv(factors[i]).T
            norms, own = np.vecdot(white, white), centres[owners == i]
            squares[owners == i] = norms[own, None] - 2 * white[own] @ white.T + norms
    heights = -(volumes + dim * np.log(2 * np.pi) / 2) - logs
    # Single precision is enough to choose a start, and twice as fast.
    widths = _BUMP_WIDTHS[:, None, None].astype(np.float32)
    ratios = np.minimum(squares, 1e30).astype(np.float32) * (-0.5 / widths**2)
    ratios += heights.astype(np.float32)
    ratios -= dim * np.log(widths)
    np.exp(np.clip(ratios, -30, min(np.log(points.count) + 3, 15), out=ratios), out=ratios)
    frequencies = frequencies.astype(np.float32)
    if dim > 1:
        # A narrow bump would gain most by sitting on its own centre alone.
        ratios[:-1, np.arange(len(centres)), centres] = 0
    # Half a Newton step in the weight of the bump from 0 gives its rise, to second order.
    slopes = ratios @ frequencies - points.count
    bends = (ratios * ratios) @ frequencies - 2 * slopes - points.count + 1e-20
    best = (np.maximum(slopes, 0) ** 2 / bends).argmax(axis=1)
    ratios, chosen = ratios[np.arange(len(best)), best].astype(float), (np.arange(len(best)), best)
    weight = np.clip(slopes[chosen] / bends[chosen], 1 / points.count, 0.3)[:, None].astype(float)
    for _ in range(3):
        shares = weight * ratios / (1 - weight + weight * ratios)
        weight = np.minimum(shares @ frequencies / points.count, 0.5)[:, None]
    return shares, np.log1p(weight * (ratios - 1)) @ frequencies


def largest_rise(fit: Fitted, rng: np.random.Generator) -> float:
    """The most that one further, tight component would gain; infinite where that is not known."""
    rises = _bumps(fit, _moments(fit.points, fit.classes)[2], rng)[1]
    return float(rises.max()) if len(rises) else np.inf


def seedings(fit: Fitted, redundant: int, most: int) -> Array:
    """Partitions in which an ``redundant`` class begins again, small, at each of so many rows.

    Its own rows go to the nearest class. In one column the first and last values are among those.
    """
    rest, x = fit.classes.copy(), fit.points.values @ fit.to_columns
    means = _moments(fit.points, rest)[1] @ fit.to_columns
    distances = ((means - means[redundant]) ** 2).sum(axis=1)
    distances[redundant] = np.inf
    rest[distances.argmin()] += rest[redundant]
    centres = x[np.linspace(0, len(x) - 1, min(most, len(x))).round().astype(int)]
    squares = np.array([((x - centre) ** 2).mean(axis=1) for centre in centres])
    shares = BLEND * np.exp(-squares / (2 * _SEED_WIDTH**2))
    partitions = rest * (1 - shares[:, None])
    partitions[:, redundant] = shares
    return np.asarray(np.maximum(partitions, 1e-40))


def rearrangements(
    fit: Fitted, free: Array, most: int, rng: np.random.Generator, evident: bool = False
) -> Array:
    """At most so many partitions, the most promising first. Only ``free`` classes are given up.

    With ``evident``, only classes whose cumulants clearly call for it are split.
    """
    classes, k = fit.classes, len(fit.classes)
    own = _moments(fit.points, classes)
    pairs = merge_losses(*own)[0] if k > 2 else np.array([[0, 1]])
    pairs = pairs[free[pairs].any(axis=1)][: effort.SHORTLIST]
    # The lighter of the two is given up, if it may be.
    swap = ~free[pairs[:, 1]] | (free[pairs[:, 0]] & (own[0][pairs[:, 0]] < own[0][pairs[:, 1]]))
    kept, freed = np.where(swap[:, None], pairs[:, ::-1], pairs).T
    merged = classes[kept] + classes[freed]
    candidates = np.vstack([classes, merged[:1]]) if k > 2 or evident else merged
    last = _moments(fit.points, merged[:1])
    moments = (
        tuple(map(np.concatenate, zip(own, last, strict=True))) if len(candidates) > 1 else last
    )
    owners, sides, evidence = _splits(fit, candidates, moments, evident)
    owners = owners if len(candidates) > 1 else owners + k
    shares, rises = _bumps(fit, own[2], rng) if not evident else (sides[:0], evidence[:0])
    owners, takes = np.append(owners, np.full(len(rises), -1)), np.vstack([sides, shares])
    order = np.argsort(-np.append(evidence, rises), kind="stable")

    # A class that is merged is split only as the best merge left it.
    taken = (owners[order] == kept[:, None]) | (owners[order] == freed[:, None])
    taken[1:] |= owners[order] == k
    merge, rank = np.nonzero(~taken)
    first = np.argsort((1 + merge) * (1 + np.cumsum(~taken, axis=1)[merge, rank]), kind="stable")[
        :most
    ]
    merge, spend, lanes = merge[first], order[rank[first]], np.arange(len(first))
    partitions = np.repeat(classes[None], len(lanes), axis=0)
    partitions[lanes, kept[merge]], partitions[lanes, freed[merge]] = merged[merge], 0
    donors, share = np.where(owners[spend] == k, kept[merge], owners[spend]), takes[spend]
    # A bump takes its share of a row from every class, and a split from one.
    taken_rows = np.where(donors[:, None] < 0, 1, partitions[lanes, donors]) * share
    partitions[donors < 0] *= 1 - share[donors < 0, None]
    partitions[lanes[donors >= 0], donors[donors >= 0]] -= taken_rows[donors >= 0]
    partitions[lanes, freed[merge]] = taken_rows
    return np.asarray(np.maximum(partitions, 1e-40, out=partitions))
