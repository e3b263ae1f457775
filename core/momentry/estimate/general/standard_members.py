"""Starts for a family with an end that moves, and one shape beside a scale and maybe a location.

A change of units takes one member of each shape to any sample, so these are found only once.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from momentry.estimate.general.moving_ends import movers_of
from momentry.model.density.probing import probed_symmetries
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array

#: The shapes tried: on the line; above a lower end; and as shares of a bounded domain.
_SIGNED, _POSITIVE = np.array([-1.0, -0.3, -0.1, 0.1, 0.3, 0.6, 1.5]), 2.0 ** np.arange(-2, 5)
_SHARES = np.linspace(0.1, 0.9, 7)
#: An end starts at least so many times as far out as the extreme row.
_CLEARANCE = 1.1


class StandardMembers(NamedTuple):
    """Each array but the last two has a row for each shape."""

    theta: Array
    widths: Array
    #: The point that a scaling leaves in place: the median, or 0 if the family has no location.
    anchors: Array
    #: From there to each end.
    reaches: Array
    grading: Array
    shift: Array

    @np.errstate(all="ignore")
    def around(self, medians: Array, widths: Array, extremes: Array) -> Array:
        """For each sample and shape, a member that has about its quartiles and covers it."""
        anchors = medians[:, None] * self.shift.any()
        needed = _CLEARANCE * (extremes - anchors)[:, None] / self.reaches
        needed = np.where(self.reaches != 0, needed, 0).max(axis=2)
        factors = np.maximum(widths[:, None] / self.widths, needed)
        origins = anchors - factors * self.anchors
        scaled = self.theta * factors[..., None] ** self.grading
        return np.asarray(scaled + origins[..., None] * self.shift)


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def standard_members(family: Family) -> StandardMembers | None:
    """None for any other kind of family."""
    if family.has_moments or family.underlying or len(family.components) > 1:
        return None
    if not movers_of(family).any() or (symmetries := probed_symmetries(family))[0] is None:
        return None
    grading, shift = (np.array(own, float) if own else np.zeros(family.size) for own in symmetries)
    shapes = np.flatnonzero(grading == 0)
    if len(shapes) != 1 or family.size != 2 + shift.any() or np.count_nonzero(shift) > 1:
        return None
    domain = family.entry_domains[shapes[0]]
    assert isinstance(domain, Interval)
    theta = np.tile(1 - shift, (len(_SIGNED), 1))
    theta[:, shapes[0]] = _shapes_in(domain)
    values = family.unpack(theta)
    medians, variances = (own[:, 0] for own in family.spread(values))
    anchors = medians * shift.any()
    reaches = np.column_stack([end - anchors for end in family.ends(values)])
    if domain.whole or not ((reaches * [-1, 1] >= 0).all() and (variances > 0).all()):
        return None
    return StandardMembers(theta, np.sqrt(variances), anchors, reaches, grading, shift)


def _shapes_in(domain: Interval) -> Array:
    if domain.unbounded:
        return _SIGNED
    if np.isfinite(domain.high - domain.low):
        return domain.low + (domain.high - domain.low) * _SHARES
    return domain.low + _POSITIVE if np.isfinite(domain.low) else domain.high - _POSITIVE
