"""How the parameters of a density follow a change of units, found by trying it.

That is evidence and no proof, which serves a fit: it chooses working units and starts.
"""

from functools import lru_cache
from itertools import product

import numpy as np
from flint import fmpq

from momentry.model.coordinates import coordinates_of
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array

#: The powers of a unit that a parameter may carry, and the most parameters that are tried.
_POWERS, _MOST_PARAMETERS = (0, 1, -1, 2, -2), 5
#: A symmetry must hold for each of these factors and shifts, at so many members.
_FACTORS, _SHIFTS, _MEMBERS = (2.0, 2.0**-30, 2.0**30), (0.75, -1024.0, 1024.0), 2
#: It must hold at these multiples of each member's width from its centre, to this accuracy.
_PLACES, _ACCURACY = np.array([-30, -3, -0.7, -0.2, 0.1, 0.9, 4, 50]), 1e-8


def _agreeing(leaf: Family, x: Array, theta: Array, expected: Array) -> Array:
    """For each candidate, along the first axis, whether all its log densities are as expected."""
    if not len(theta):
        return np.zeros(0, dtype=bool)
    logs = np.broadcast_to(leaf.logpdf(x, leaf.unpack(theta[..., None, :])), (len(theta), *x.shape))
    same = np.isclose(logs, expected, rtol=_ACCURACY, atol=_ACCURACY).all(axis=2)
    return np.asarray((same & coordinates_of(leaf).valid(theta)).all(axis=1))


@lru_cache(maxsize=256)
def probed_symmetries(
    leaf: Family, origin: float = 0.0
) -> tuple[list[fmpq] | None, list[fmpq] | None]:
    """The grading and the shift of a univariate density, as in `Symmetry`, about this origin."""
    usable = "logpdf" in leaf.offers and not leaf.support[0].has_atoms
    if not usable or not 0 < leaf.size <= _MOST_PARAMETERS:
        return None, None
    coordinates, domains = coordinates_of(leaf), leaf.entry_domains
    theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), _MEMBERS, 0.4))
    if len(theta) < _MEMBERS:
        return None, None
    if np.isnan(leaf.ends(leaf.unpack(theta))).any():
        # The family refuses some points of its domain, as scipy's do where parameters are ordered.
        theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), 32, 0.4))
        theta = theta[np.argsort(np.isnan(leaf.ends(leaf.unpack(theta))[0]))[:_MEMBERS]]
    gradings = np.array(list(product(*(_POWERS if d.conic else (0,) for d in domains))))
    shifts = np.array(list(product(*((0, 1) if d.unbounded else (0,) for d in domains))))
    with np.errstate(all="ignore"):
        centre, variance = leaf.spread(leaf.unpack(theta))
        x = centre + np.sqrt(variance) * _PLACES
        logs = leaf.logpdf(x, leaf.unpack(theta[:, None]))
        if not np.isfinite(logs).any():
            return None, None
        # Beside another origin than 0, tiny distances would be lost to rounding.
        for c in (own for own in _FACTORS if own > 1 or not origin):
            moved = theta * c ** gradings[:, None]
            gradings = gradings[_agreeing(leaf, origin + c * (x - origin), moved, logs - np.log(c))]
        for c in _SHIFTS:
            shifts = shifts[_agreeing(leaf, x + c, theta + c * shifts[:, None], logs)]
    grading, shift = (
        list(map(fmpq, a[0].tolist())) if len(a) else None for a in (gradings, shifts)
    )
    return grading, shift


def probed_units(leaf: Family) -> tuple[list[fmpq] | None, list[fmpq] | None]:
    """`probed_symmetries`; for a family that ends at a fixed number, about that end if need be.

    The parameters then have these units, though no change of the data's unit keeps the family.
    """
    found = probed_symmetries(leaf)
    ends = [end for end in leaf.support[0].ends if 0 < abs(end) < np.inf]
    return probed_symmetries(leaf, ends[0]) if ends and found[0] is None else found
