"""Whether observations can have come from a family, and leave its likelihood a maximum."""

from collections.abc import Sequence

import numpy as np

from momentry.data.samples.conditions import Condition, some_members
from momentry.data.samples.intervals import view_of
from momentry.errors import DataError
from momentry.model.family import Family
from momentry.model.moments.spreads import fixed_spreads
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array


def require_possible(
    family: Family, conditions: Sequence[Condition], records: Array, support: Support, whole: bool
) -> None:
    """``support`` holds what can be observed, unless a condition moves its ends.

    Only the ``whole`` of the data must leave the likelihood a maximum.
    """
    low, high = records[:, 0], records[:, 1]
    exact, (first, last) = low == high, support.ends
    leaves = dict.fromkeys(component.part.family for component in family.components)
    views = [(leaf, view_of(leaf, conditions, records)) for leaf in leaves]
    inside = support.contains(low)
    if not support.everything and any(view.family != leaf for leaf, view in views):
        ends = [view.family.ends(view.values(some_members(leaf))) for leaf, view in views]
        free = [view.family.support[0] for _, view in views]
        first, last = (
            pick(
                [_fixed(own[i], s.ends[i], low) for own, s in zip(ends, free, strict=True)], axis=0
            )
            for i, pick in enumerate((np.min, np.max))
        )
        inside = np.any([s.contains(low) for s in free], axis=0) & (first <= low) & (low <= last)
    empty = (low >= last) | (high < first if support.has_atoms else high <= first)
    if support.is_whole:
        empty |= np.floor(low) == np.floor(high)
    if len(bad := np.flatnonzero(np.where(exact, ~inside, empty))):
        i, reach = bad[0], np.broadcast_arrays(first, last, low)[:2]
        where = f"a value is {support}"
        if (reach[0][i], reach[1][i]) != support.ends:
            where = f"a value in that row is from {reach[0][i]:g} to {reach[1][i]:g}"
        if exact[i]:
            raise DataError(
                f"the value {low[i]:.15g} is outside the support of {family}, where {where}"
            )
        raise DataError(
            f"the bin from {low[i]:.6g} to {high[i]:.6g} has no probability under {family}, "
            f"where {where}"
        )
    if family.size and whole:
        _require_a_maximum(family, conditions, records, low <= first, high >= last)


def _fixed(end: Array, widest: float, rows: Array) -> Array:
    """For each row, the end of the support if all the members share it, and else the widest."""
    ends = np.atleast_2d(end + 0 * np.isfinite(rows))
    return np.where((ends == ends[0]).all(axis=0), ends[0], widest)


def _require_a_maximum(
    family: Family, conditions: Sequence[Condition], records: Array, lowest: Array, highest: Array
) -> None:
    low, high = records[:, 0], records[:, 1]
    wide = low < high
    for side, open_ended in (("right", highest), ("left", lowest)):
        if (wide & open_ended).all():
            raise DataError(
                f"every row is censored on the {side}, so the likelihood has no finite maximum: it "
                "keeps rising as the distribution moves that way"
            )
    leaves = [component.part.family for component in family.components]
    shrinks = any(
        f.size > 1 and f.support[0].has_density and np.isnan(fixed_spreads(f)[1]) for f in leaves
    )
    if shrinks and not conditions and low.max() <= high.min() and wide.any():
        raise DataError(
            f"every row allows the value {low.max():.15g}, so the likelihood has no finite "
            f"maximum: it keeps rising as {family} narrows there. Pin a parameter, or add data"
        )
