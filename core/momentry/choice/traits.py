"""The properties of a family that a choice reads."""

from functools import lru_cache

import numpy as np

from momentry.errors import DataError
from momentry.estimate.engine import Request
from momentry.estimate.fitter import estimate
from momentry.estimate.general.corners import corners_and_edges, has_moving_support
from momentry.estimate.general.moving_ends import movers_of
from momentry.identifiability.structure import kinds_of
from momentry.model.coordinates import coordinates_of
from momentry.model.density.probing import probed_symmetries
from momentry.model.distribution import Distribution, plain
from momentry.model.family import Family
from momentry.reading.source import in_memory
from momentry.reading.table import Table

#: A family is fitted to a member's quantiles at these levels, and to those times this factor.
_LEVELS, _FACTOR = (np.arange(32) + 0.5) / 32, 16.0
#: The two log-likelihoods must then agree to within this.
_SAME_HEIGHT = 0.01
#: Those quantiles are symmetric if they match their mirror images to this share of their range.
_MIRRORED = 1e-6
#: Components with more parameters are flexible enough alone, and their mixtures poorly determined.
_MOST_PARAMETERS = 2


def is_counts(family: Family) -> bool:
    """Whether all of its mass lies on points that no parameter moves."""
    return all(support.countable for support in family.support)


def is_density(family: Family) -> bool:
    return not any(support.has_atoms for support in family.support)


def measure_of(family: Family) -> object:
    """What the likelihood is a density against: counting, length, or length with certain atoms."""
    kinds = tuple((support.has_atoms, support.has_density) for support in family.support)
    atoms = frozenset(
        tuple(support.atomic for support in kind.support)
        for kind in kinds_of(family)
        if kind.support[0].has_atoms
    )
    return kinds, atoms if (True, True) in kinds else None


def has_fixed_end(family: Family) -> bool:
    """Whether the densities of one column all end at some number other than 0, and so in a unit."""
    is_line = family.dim == 1 and is_density(family)
    return is_line and any(0 < abs(end) < np.inf for end in family.support[0].ends)


def _some_member(family: Family) -> Distribution | None:
    """One at random, if the family gives quantiles."""
    coordinates = coordinates_of(family)
    theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), 1, 0.4))
    if not len(theta) or "cdf" not in family.offers:
        return None
    return Distribution(family, plain(family.unpack(theta[0])))


@lru_cache(maxsize=256)
def is_symmetric(family: Family) -> bool:
    """Whether its members are densities on the whole line, each its own mirror image."""
    is_line = family.dim == 1 and family.support[0].everything and is_regular(family)
    if not is_line or (member := _some_member(family)) is None:
        return False
    x = member.ppf(_LEVELS)
    return bool(np.ptp(x + x[::-1]) < _MIRRORED * np.ptp(x))


@lru_cache(maxsize=256)
def is_unit_free(family: Family) -> bool:
    """Whether a family of densities in one column holds c·X, for each member X and each c > 0.

    That shows at once where the parameters scale by powers of c. Otherwise it shows in a fit, whose
    likelihood must not depend on the unit.
    """
    if has_fixed_end(family) or not family.size:
        return False
    if probed_symmetries(family)[0] is not None:
        return True
    if (member := _some_member(family)) is None:
        return True
    x = member.ppf(_LEVELS)[:, None]
    try:
        own, scaled = (
            estimate(family, in_memory(Table(c * x)), Request()).log_likelihood or np.nan
            for c in (1, _FACTOR)
        )
    except DataError:
        return False
    return bool(abs(scaled + len(x) * np.log(_FACTOR) - own) < _SAME_HEIGHT)


def has_edge(family: Family) -> bool:
    """Whether a density jumps or bends at an end that its parameters move, and has few others.

    With more, as with a threshold beside a shape and a scale, the end may lie far from the rows.
    """
    return family.size <= _MOST_PARAMETERS and bool(corners_and_edges(family)[1].any())


def rests_on_end(family: Family) -> bool:
    """Whether all that it adds to the simpler families is an end that its parameters move.

    Counts with few parameters also take their spread from their last value.
    """
    if is_counts(family):
        return family.size > _MOST_PARAMETERS and has_moving_support(family)
    return has_edge(family)


def flexibility(family: Family) -> int:
    """For a skewed density in one column, how many parameters it has beyond a simple one's.

    An end that moves, and is no edge, counts as one. A mixture has components, and no such shapes.
    """
    if family.dim > 1 or len(family.components) > 1 or not is_density(family):
        return 0
    further = max(family.size - _MOST_PARAMETERS, int(movers_of(family).any()))
    return 0 if not further or is_symmetric(family) else further


def is_regular(family: Family) -> bool:
    """Whether its support is the same for all members, and is not taken from the rows."""
    return not (has_moving_support(family) or (family.dim == 1 and family.takes_labels))


def is_mixable(family: Family) -> bool:
    """Whether its mixtures are tried unasked: those of a simple, smooth family on a fixed support.

    A mixture on two points of one column is only another member.
    """
    if family.dim > 1:
        return True
    if family.size > _MOST_PARAMETERS or family.support[0].size == 2:
        return False
    return is_regular(family) and not corners_and_edges(family)[0].any()


def is_elliptical(family: Family) -> bool:
    """Whether its components make clusters of any place and width, as Gaussians do."""
    kind, *others = kinds_of(family)
    wide = kind.in_dimension(max(kind.dim, 2))
    return not others and wide is not None and wide.elliptical is not None
