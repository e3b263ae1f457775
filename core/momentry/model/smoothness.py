"""Along which parameters a leaf's density is not smooth, and how it behaves at its ends."""

from functools import lru_cache

import numpy as np

from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import plain
from momentry.model.family import Family, Pinned
from momentry.numeric.ndarrays import Array

#: Second differences are compared at this step and four times it, in widths of the density.
_STEP = 1e-3
#: Where the log density is larger than this in size, its differences say nothing.
_DEPTH = 100.0
#: Kinks are sought at so many points within two widths of the middle, as a change of slope per
#: width of at least the second number.
_POINTS, _KINK = 801, 0.02
#: Ends are probed at so many random members.
_MEMBERS = 12
#: Between these orders an end is an edge: the density neither vanishes there nor has a pole.
EDGE_ORDERS = (0.99, 1.01)


def _ends(leaf: Family, theta: Array) -> Array:
    """Of shape (..., 2), for members of shape (..., parameters)."""
    both = leaf.ends(leaf.unpack(theta))
    return np.stack([np.broadcast_to(end, theta.shape[:-1]) for end in both], axis=-1)


@np.errstate(all="ignore")
def orders_of_ends(leaf: Family, theta: Array, gaps: Array) -> Array:
    """α for each end, where the density goes as distance^(α − 1) well within the ``gaps`` of it.

    Both have the shape (..., 2). The order is infinite at an end that is.
    """
    ends = _ends(leaf, theta)
    finite = np.isfinite(ends)
    near = np.where(finite, np.maximum(gaps / 256, 1e-11 * (np.abs(ends) + 1e-3)), 1) * [1, -1]
    x = np.where(finite, ends, 0)[..., None] + near[..., None] * [1, 4, 16]
    logs = leaf.logpdf(x, leaf.unpack(theta[..., None, None, :]))
    # These weights cancel a term in the distance itself, as an edge's own slope is.
    orders = 1 + (logs @ [-4, 5, -1]) / (3 * np.log(4))
    return np.where(finite & ~np.isnan(orders), orders, np.inf)


@lru_cache(maxsize=256)
def end_movers(leaf: Family) -> Array:
    """`_probed_movers`, unless the family declares that its ends are edges."""
    return np.zeros((2, leaf.size), dtype=bool) if leaf.edges else _probed_movers(leaf)


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def _probed_movers(leaf: Family) -> Array:
    """The parameters that move the lower end of a density, and those that move the upper.

    None is marked where the ends are plain edges: each is set by one parameter, and the density is
    finite and positive there. Those are corners, which a search takes one at a time.
    """
    none, coordinates = np.zeros((2, leaf.size), dtype=bool), coordinates_of(leaf)
    given = "logpdf" in leaf.offers - leaf.derived_formulas
    if leaf.dim > 1 or not (given and leaf.size) or leaf.support[0].has_atoms:
        return none
    z = coordinates.random(np.random.default_rng(0), _MEMBERS)
    theta = coordinates.parameters(z[:, None] + _STEP * np.eye(1 + leaf.size, leaf.size, -1))
    ends = _ends(leaf, theta)
    moved = (np.abs(ends[:, 1:] - ends[:, :1]) > 0) & ~coordinates.whole[:, None]
    if not (movers := moved.any(axis=0).T).any() or movers.sum(axis=1).max() > 1:
        return np.asarray(movers)
    sd = np.sqrt(leaf.spread(leaf.unpack(theta[:, 0]))[1])
    orders = orders_of_ends(leaf, theta[:, 0], _STEP**2 * sd)[moved.any(axis=1)]
    return none if ((EDGE_ORDERS[0] < orders) & (orders < EDGE_ORDERS[1])).all() else movers


@np.errstate(all="ignore")
def _members_with_ends(leaf: Family) -> Array:
    """Random coordinates, but for those that break a constraint which the leaf does not declare."""
    coordinates = coordinates_of(leaf)
    z = coordinates.random(np.random.default_rng(0), _MEMBERS, 0.4)
    return np.asarray(z[~np.isnan(_ends(leaf, coordinates.parameters(z))).any(axis=1)])


@lru_cache(maxsize=256)
def corners_of_leaf(leaf: Family) -> tuple[Array, Array]:
    """The parameters that move a corner; and of those, the ones that move an end of the support."""
    none = np.zeros(leaf.size, dtype=bool)
    if leaf.dim > 1 or "logpdf" not in leaf.offers or not leaf.support[0].has_density:
        return none, none
    # A pin may turn an end that moves into an edge, which its base could not declare.
    settled = isinstance(leaf, Pinned) and end_movers(leaf.base).any() > end_movers(leaf).any()
    if (leaf.corners is not None or leaf.edges) and not settled:
        edges = np.isin(leaf.entry_names, leaf.edges)
        return edges | np.isin(leaf.entry_names, leaf.corners or ()), edges
    if not leaf.size or not len(members := _members_with_ends(leaf)):
        return none, none
    return probed_corners(leaf, members[0])


def probed_corners(leaf: Family, z: Array) -> tuple[Array, Array]:
    """`corners_of_leaf` as the member at z shows them, whatever the family declares.

    They are sought at the mean, an end of the support and each parameter's value, and show there as
    a second difference that depends on the step.
    """
    coordinates = coordinates_of(leaf)
    theta = coordinates.parameters(z)
    values = plain(leaf.unpack(theta))
    (mean,), (variance,) = leaf.spread(values)
    ends = np.array(leaf.ends(values), float)
    # Just inside the ends, as rounding can put an end itself outside.
    x = np.array([mean, *(1e-12 * mean + (1 - 1e-12) * ends), *theta], dtype=float)
    if has_moving_ends := _probed_movers(leaf).any():
        x = x[np.isfinite(x)]
        x = x[np.abs(x[:, None] - ends).min(axis=1) > 100 * _STEP * variance**0.5]
    steps = _STEP * np.where(
        coordinates.linear, min(1, variance**0.5), min(1, variance**0.5 / abs(mean or 1e-9))
    )
    moved = coordinates.parameters(z + np.array([0, 1, -1, 4, -4])[:, None, None] * np.diag(steps))
    with np.errstate(all="ignore"):
        logs = np.broadcast_to(
            leaf.logpdf(x, leaf.unpack(moved[..., None, :])), (5, leaf.size, len(x))
        )
        near, far = logs[1] + logs[2] - 2 * logs[0], (logs[3] + logs[4] - 2 * logs[0]) / 16
        smooth = np.abs(near - far) < 0.3 * np.abs(far) + _STEP / 100 + 1e-8 * np.abs(logs[0])
    corners = (~smooth & (np.abs(logs[0]) < _DEPTH)).any(axis=1) & ~coordinates.whole
    return corners, corners & (_ends(leaf, moved[1]) != ends).any(axis=1) & (not has_moving_ends)


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def has_kink(leaf: Family) -> bool:
    """Whether a density without moments bends sharply, or vanishes, inside its support.

    That shows on a fine grid, as a second difference far above those a few points away.
    """
    if leaf.has_moments or leaf.underlying or leaf.corners is not None or leaf.edges:
        return False
    if not leaf.size or "logpdf" not in leaf.given_formulas or leaf.support[0].has_atoms:
        return False
    theta = coordinates_of(leaf).parameters(_members_with_ends(leaf)[:4])
    middles, variances = leaf.spread(leaf.unpack(theta))
    grid, step = np.linspace(-2, 2, _POINTS, retstep=True)
    x, ends = middles + np.sqrt(variances) * (grid + step / np.pi), _ends(leaf, theta)
    logs = leaf.logpdf(x, leaf.unpack(theta[:, None]))
    margin = 10 * step * np.sqrt(variances)
    inside = (x > ends[:, :1] + margin) & (x < ends[:, 1:] - margin) & (np.abs(logs) < _DEPTH)
    bends = np.abs(np.diff(np.where(inside, logs, np.nan), 2))
    own, aside = bends[:, 4:-4], np.maximum(bends[:, :-8], bends[:, 8:])
    return bool(((own > 5 * aside) & (own > _KINK * step)).any())
