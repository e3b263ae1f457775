"""New data from a member, observed in the way that some real data were."""

from dataclasses import replace
from functools import partial

import numpy as np

from momentry.data.samples.observations import Observations, merged
from momentry.data.samples.observed import Observed
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A value is found from its level in so many halvings, on a scale that reaches e^this deviations.
_HALVINGS, _REACH = 48, 120.0


def _values(like: Observed, member: Distribution, rows: Array, lanes: int, seed: int) -> Array:
    """Of shape (lanes, rows): each row's value under its conditions, given that it is seen."""
    if not (like.conditions or like.truncated):
        return np.asarray(member.sample(lanes * len(rows), seed), float).reshape(lanes, -1)
    levels = np.random.default_rng(seed).random((lanes, len(rows)))
    whole = member.family.support[0].is_whole and not like.blurred
    centre, unit = float(like.mean[0]), float(like.sd[0]) or 1.0
    cumulative = partial(like.cumulative, member, rows=rows)
    low, width = np.full(levels.shape, -_REACH), 2 * _REACH
    for _ in range(_HALVINGS):
        width /= 2
        low += width * (cumulative(centre + unit * np.sinh(low + width)) < levels)
    x = centre + unit * np.sinh(low + width)
    return np.asarray(np.rint(x) if whole else x)


def censoring_limits(own: Array, censored: Array, rng: np.random.Generator) -> Array:
    """The value past which each row would have been censored on the right; inf if at none.

    A censored row has shown its limit. Another's lies past its value, and is drawn from the
    Kaplan–Meier estimate of the limits: the conditional bootstrap of Davison and Hinkley (1997).
    """
    limits, counts = np.unique(own[censored], return_counts=True)
    at_risk = len(own) - np.sort(own).searchsorted(limits, side="right") + counts
    hazards = np.append(0, np.cumsum(-np.log1p(-np.minimum(counts / at_risk, 1 - 1e-12))))
    reached = hazards[limits.searchsorted(own, side="right")] + rng.exponential(size=len(own))
    return np.where(censored, own, np.append(limits, np.inf)[hazards[1:].searchsorted(reached)])


def _in_bins(given: Observations, x: Array, whole: bool) -> Array:
    """Where the intervals share out the line: the one that holds each value, or the gap."""
    edges = np.unique([given.low, given.high + whole * (given.table.values[:, 2] == 0)])
    edges = np.concatenate([[-np.inf], edges[np.isfinite(edges)], [np.inf]])
    places = edges.searchsorted(x, side="right")
    return np.column_stack([edges[places - 1], edges[places], np.isfinite(edges[places])])


def _as_censored(rows: Array, x: Array, whole: bool, rng: np.random.Generator) -> Array:
    """Each value as finely as its row was seen, or as some other row was if it has an open end."""
    low, high, left_out = rows.T[:3]
    bounded = np.flatnonzero(np.isfinite(high - low))
    if not len(bounded):
        cut, zeros = np.where(np.isfinite(low), low, high + whole), np.zeros(len(x))
        return np.column_stack(
            [np.where(x < cut, -np.inf, cut), np.where(x < cut, cut - whole, np.inf), zeros]
        )
    like = np.where(np.isfinite(high - low), np.arange(len(x)), rng.choice(bounded, len(x)))
    exact = low[like] == high[like]
    width = np.where(exact, 1, (high - low + whole * (left_out == 0))[like])
    first = low[like] + width * np.floor((x - low[like]) / width)
    upper = censoring_limits(np.where(high < np.inf, high, low), high == np.inf, rng)
    lower = -censoring_limits(-np.where(low > -np.inf, low, high), low == -np.inf, rng)
    ends = np.column_stack([np.where(exact, x, first), np.where(exact, x, first + width), ~exact])
    ends[x >= upper], ends[x <= lower] = (np.nan, np.inf, 0), (-np.inf, np.nan, 0)
    return np.where(np.isnan(ends), np.column_stack([upper, lower, lower]), ends)


def _open_far_ends(rows: Array, ends: tuple[float, float], truncated: bool) -> None:
    """An interval that reaches an end of what can be seen is open there, however it was written."""
    first, last = np.clip(rows[:, -2:].T, *ends) if truncated else ends
    wide = rows[:, 0] < rows[:, 1]
    below, above = wide & (rows[:, 0] <= first), wide & (rows[:, 1] >= last)
    rows[below & ~above, 0], rows[above, 1] = -np.inf, np.inf


def simulated(like: Observed, member: Distribution, lanes: int, seed: int) -> list[Observed]:
    """So many samples, with the conditions and the truncation of these rows, and their censoring.

    The rows are as the member's family reads them, and have whole frequencies.
    """
    given, rng = like.given, np.random.default_rng(seed)
    assert given
    rows = np.repeat(given.table.values, np.rint(given.table.frequencies).astype(int), axis=0)
    whole = member.family.support[0].is_whole and not like.blurred
    widths = given.high - given.low
    uneven = not np.isfinite(widths).all() or np.ptp(widths) > 1e-6 * widths.max()
    found, records = [], like.as_records(rows, member.family)
    # Above a whole number is at least the next.
    rows[:, 0], rows[:, 2] = rows[:, 0] + whole * (rows[:, 2] < 0), np.maximum(rows[:, 2], 0)
    if not given.grouped:
        ends = (-np.inf, np.inf) if like.blurred else member.family.support[0].ends
        _open_far_ends(rows, ends, given.truncated)
    for x in _values(like, member, records, lanes, seed + 1):
        new = rows.copy()
        binned = given.grouped and uneven and widths.all()
        new[:, :3] = _in_bins(given, x, whole) if binned else _as_censored(rows, x, whole, rng)
        if given.truncated:
            new[:, 2] *= new[:, 1] <= new[:, -1]
            new[:, :2] = new[:, :2].clip(new[:, -2:-1], new[:, -1:])
        found.append(Observed.of(replace(given, table=merged(Table(new))[0], bins=None)))
    return found
