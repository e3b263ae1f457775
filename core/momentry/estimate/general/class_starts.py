"""Starts for a leaf in several columns of which only the density is known.

Guesses from the columns' places and widths are tried one parameter at a time. For a mixture, the
best is then fitted to each class of a partition.
"""

import numpy as np

from momentry.data.samples.exact_rows import rows_of
from momentry.estimate import effort
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.quantile_starts import PURE, SHARES
from momentry.estimate.general.widths import are_spikes
from momentry.estimate.search.race import probed_rows
from momentry.estimate.units import quartile_shapes
from momentry.model.coordinates import Coordinates, coordinates_of
from momentry.model.domains import Domain, Interval, PositiveDefinite, Probabilities
from momentry.model.leaves import kinds
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: So many random combinations of guesses are each improved, in so many passes over the parameters.
_COMBINATIONS, _PASSES = 6, 2


def _guesses(domain: Domain, middles: Array, widths: Array) -> Array:
    """The entries of some values, as rows. A vector as long as a row takes one from each column."""
    sizes = np.abs(middles) + widths / 8
    scales = np.array([own**power for own in (widths, sizes) for power in (1, 2, -1, -2)])
    scales = np.vstack([np.outer(PURE, 1 + 0 * widths), scales, (sizes / widths) ** 2])
    places = np.array([0 * middles, middles, np.log(sizes), *scales[:2], -scales[1]])
    found = places if domain.unbounded else scales
    length = domain.shape[0] if domain.shape else 1
    if length != len(middles):
        # Those of the first, the middle and the last column by size stand for all.
        found = np.unique(
            np.sort(found)[:, [0, len(middles) // 2, -1]] if len(middles) > 3 else found
        )
        found = found[:, None].repeat(length, axis=1)
    if isinstance(domain, PositiveDefinite):
        return domain.pack(found[:, None] * np.eye(length))
    if isinstance(domain, Probabilities):
        return domain.pack(found / found.sum(axis=1, keepdims=True))
    if not isinstance(domain, Interval) or domain.unbounded:
        return found
    if np.isfinite(span := domain.high - domain.low):
        return np.asarray(domain.low + span * np.array(SHARES)[:, None])
    if np.isinf(domain.low) and np.isinf(domain.high):
        return np.vstack([found, -found])
    return np.asarray(domain.low + found if np.isfinite(domain.low) else domain.high - found)


def _plain_guess(domain: Domain, middles: Array, widths: Array) -> Array:
    """As for a bell. The likeliest guesses can all lead to a collapse, where rows are few."""
    if domain.shape == (len(widths),) * 2:
        return domain.pack(np.diag(widths**2))
    if domain.unbounded:
        return middles if domain.shape == middles.shape else np.zeros(domain.size)
    return domain.constrain(np.ones(domain.size))


@np.errstate(all="ignore")
def likeliest_guesses(coordinates: Coordinates, rows: Table) -> Array:
    """The coordinates of a few members of one leaf, best first."""
    leaf, rng = coordinates.family, np.random.default_rng(0)
    middles, widths = quartile_shapes(rows.values, rows.frequencies)
    widths = np.where(
        widths > 0, widths, np.ptp(rows.values, axis=0) + (np.ptp(rows.values, axis=0) == 0)
    )
    extremes = [*rows.values.argmin(axis=0), *rows.values.argmax(axis=0)]
    x = rows.values[np.unique([*probed_rows(rows.frequencies), *extremes])]
    options = [_guesses(domain, middles, widths) for domain in leaf.domains.values()]
    theta = np.hstack([rng.choice(own, _COMBINATIONS) for own in options])
    for where, own in [*zip(leaf.slices.values(), options, strict=True)] * _PASSES:
        tried = theta[:, None].repeat(len(own), axis=1)
        tried[..., where] = own
        logs = leaf.logpdf(x, leaf.unpack(tried[:, :, None]))
        # A guess that leaves fewer rows impossible is better, whatever it gives the others.
        costs = np.where(np.isfinite(logs), np.arcsinh(-logs / 1e6), 1e3).sum(axis=-1)
        costs[~coordinates.admissible(tried, relaxed=True)] = np.inf
        theta, least = tried[np.arange(len(theta)), costs.argmin(axis=1)], costs.min(axis=1)
    best = theta[np.unique(least, return_index=True)[1][: effort.SHORTLIST]]
    plain = np.hstack([_plain_guess(domain, middles, widths) for domain in leaf.domains.values()])
    return coordinates.of(np.vstack([best, plain]))


def _fits(coordinates: Coordinates, rows: Table, starts: Array, masses: Array) -> newton.Ascent:
    """A lane for each row of masses."""
    return newton.ascend(
        Likelihood(coordinates, rows_of(rows), masses).expansion,
        starts,
        coordinates.bounds,
        size=rows.count,
        tolerance=effort.CLEAR_GAIN / 4,
        iterations=effort.NEAR_STEPS,
    )


def _fits_to_classes(coordinates: Coordinates, rows: Table, masses: Array) -> Array:
    """Each class also holds the weight of one row, spread over all, so that none collapses."""
    leaf, guesses = coordinates.family, likeliest_guesses(coordinates, rows)
    # Other components may be there for rows that this leaf cannot have.
    possible = np.isfinite(
        leaf.logpdf(rows.values, leaf.unpack(coordinates.parameters(guesses[0])))
    )
    if not possible.any():
        return np.tile(guesses[0], (len(masses), 1))
    rows, masses = rows.taking(possible), masses[:, possible]
    overall = _fits(coordinates, rows, guesses, np.tile(rows.frequencies, (len(guesses), 1)))
    is_spike = are_spikes(leaf, rows.values, coordinates.parameters(overall.z))
    best = np.lexsort((-overall.value, is_spike | ~np.isfinite(overall.value)))[0]
    starts = np.tile(overall.z[best], (len(masses), 1))
    return _fits(coordinates, rows, starts, masses + rows.frequencies / rows.count).z


def with_class_fits(coordinates: Coordinates, points: Table, partitions: Array, z: Array) -> Array:
    """The starts z, with each leaf that has no spread fitted to its class.

    A shared parameter gets the mean of the coordinates that its components ask for.
    """
    totals, uses = np.zeros(z.shape), np.zeros(z.shape[1])
    for kind in kinds(coordinates.family):
        masses = (partitions[:, kind.members] * points.frequencies).reshape(-1, len(points))
        for leaves in (own for own in kind.leaves if own.family.size and not own.family.has_spread):
            own = coordinates_of(leaves.family).in_unit(coordinates.unit)
            for columns, entries in zip(leaves.columns, leaves.entries.swapaxes(0, 1), strict=True):
                found = _fits_to_classes(
                    own, Table(points.values[:, columns], points.weights), masses
                )
                np.add.at(totals.T, entries.ravel(), found.reshape(len(z), -1).T)
                np.add.at(uses, entries.ravel(), 1)
    return np.where(uses > 0, totals / np.maximum(uses, 1), z)
