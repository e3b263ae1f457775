"""Parameters that move a corner or an edge, or meet a wall, where Newton's method stalls."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate import effort
from momentry.estimate.general.likelihood import Likelihood
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import plain
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, kinds
from momentry.model.moments.spreads import spreads
from momentry.model.smoothness import corners_of_leaf, end_movers
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Bounds

#: Points in each grid of a line search: on few records, and on many.
_GRID, _SHORT_GRID = 17, 7


@lru_cache(maxsize=256)
def corners_and_edges(family: Family) -> tuple[Array, Array]:
    """The parameters along which the density is not smooth; and of those, the support's ends."""
    found = np.zeros((2, family.size), dtype=bool)
    for leaves in all_leaves(family):
        for marks, own in zip(found, corners_of_leaf(leaves.family), strict=True):
            marks[leaves.entries[..., own]] = True
    return found[0], found[1]


def corners_felt(family: Family, sample: Sample) -> tuple[Array, Array]:
    """`corners_and_edges`; none where no term of the likelihood is a density at a point."""
    corners, edges = corners_and_edges(family)
    return corners & sample.pointwise, edges & sample.pointwise


@lru_cache(maxsize=256)
def has_moving_support(family: Family) -> bool:
    """Whether a member can miss a row that lies in the family's support, or break a constraint."""

    def moves(leaf: Family) -> bool:
        if end_movers(leaf).any():
            return True
        coordinates = coordinates_of(leaf)
        members = coordinates.parameters(coordinates.random(np.random.default_rng(0), 1))
        values = [plain(leaf.unpack(member)) for member in members]
        return leaf.dim == 1 and any(leaf.ends(own) != leaf.support[0].ends for own in values)

    return bool(family.constraints) or any(moves(own.family) for own in all_leaves(family))


def widths(likelihood: Likelihood, z: Array) -> Array:
    """For each coordinate, a move that shifts the narrowest component that has it by its width."""
    coordinates, found = likelihood.coordinates, np.full(len(z), np.inf)
    with np.errstate(all="ignore"):
        means, variances = spreads(likelihood.family)(coordinates.parameters(z)[None])
        sd = np.sqrt(np.where(variances[0] > 0, variances[0], np.inf))
        linear, relative = sd / coordinates.unit, np.minimum(sd / np.abs(means[0]), 1)
    for kind in kinds(likelihood.family):
        for leaves in kind.leaves:
            own = np.array(kind.members)[:, None, None], leaves.columns[:, :1]
            width = np.where(coordinates.linear[leaves.entries], linear[own], relative[own])
            np.fmin.at(found, leaves.entries, width)
    return np.where(np.isfinite(found), found, 1.0)


def line_searches(likelihood: Likelihood, z: Array, along: Array, span: float) -> Array:
    """Maximise along each chosen coordinate in turn, on ever finer grids and with no derivative."""
    z, best = z.copy(), float(likelihood.value(z[None])[0])
    reach = span * widths(likelihood, z)
    grid = np.linspace(-1, 1, _GRID if len(likelihood.records) < effort.SMALL_WORK else _SHORT_GRID)
    for j in np.flatnonzero(along):
        width = reach[j]
        while width > 1e-13 * max(1, abs(z[j])):
            values = likelihood.value(z + np.outer(grid * width, np.arange(len(z)) == j))
            # On a plateau, such as between the two middle values of a sample, take its middle.
            top = np.flatnonzero(values >= values.max() - 1e-13 * abs(values.max()))
            i = top[len(top) // 2] if np.isfinite(values.max()) else len(grid) // 2
            z[j], gained, best = z[j] + grid[i] * width, values[i] > best, float(values[i])
            if values.min() > best - 1e-9:
                break
            if not (gained and i in (0, len(grid) - 1)):
                width *= grid[1] - grid[0]
    return z


def bounds_with_walls(likelihood: Likelihood, z: Array) -> Bounds:
    """A whole parameter is bounded by the least value at which every row stays possible."""
    coordinates = likelihood.coordinates
    low, theta = coordinates.bounds.low.copy(), coordinates.parameters(z)
    for j in np.flatnonzero(coordinates.whole & ~coordinates.linear):
        domain = likelihood.family.entry_domains[j]
        bad, good = max(getattr(domain, "low", -np.inf), -1e15), np.ceil(theta[j])
        while 1 < good - bad < np.inf and good < 1e15:
            tried = np.tile(theta, (17, 1))
            tried[:, j] = np.floor(np.linspace(bad, good, 17))
            with np.errstate(all="ignore"):
                fine = np.isfinite(likelihood.value(coordinates.of(tried))) & (tried[:, j] > bad)
            first = int(fine.argmax()) if fine.any() else 16
            bad, good = tried[first - 1, j], tried[first, j]
        # On a wall a formula may give the slope of its impossible side, which would hold a climb.
        inside = good + min(1e-8 * abs(good), 1e-3)
        low[j] = min(z[j], coordinates.of(np.where(np.arange(len(z)) == j, inside, theta))[j])
    return replace(coordinates.bounds, low=low)
