"""The interval of the line that each record stands for, and cells that keep those intervals whole.

*Spans* are a `Ragged` whose two columns are the ends of intervals (low, high], disjoint and in
order. Tied values were rounded, so a cell must not end between a value and what was rounded to it.
"""

import numpy as np

from momentry.model.support import Support
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table

#: The step of rounding is read from so many gaps between distinct values.
_NEIGHBOURS = 4


def just_below(x: Array, support: Support) -> Array:
    """Far enough below to leave out an atom at x, and no further than that needs."""
    size = np.abs(np.where(np.isfinite(x), x, 0))
    if support.countable:
        return np.asarray(x - np.clip(1e-12 * size, 1e-7, 0.25))
    return np.asarray(x - 1e-12 * np.maximum(size, size[size > 0].min(initial=1)))


def spans_of(records: Ragged, support: Support, summary: bool = False) -> Ragged:
    """From disjoint intervals or exact values, in order. Without ties, a value stays a point.

    The step in a gap is the least gap on its left, or on its right if that is more, since the step
    of significant digits grows. The points of a ``summary`` reach halfway to their neighbours.
    """
    low, high = records.values[:, 0], records.values[:, -1]
    exact = (low == high) & (summary | ~(support.has_atoms & support.on_atom(low)))
    tied = exact & records.each(records.reduced(np.maximum, exact & (records.frequencies != 1)))
    if not (tied := tied | summary).any():
        return records.with_values(np.column_stack([low, high]))
    firsts, lasts = records.each(records.starts[:-1]), records.each(records.starts[1:] - 1)
    rows = np.arange(len(low))
    before = np.where(rows > firsts, low - np.roll(high, 1), np.inf)
    gaps = np.where(exact & np.roll(exact, 1), before, np.inf)
    reach = np.arange(1 if summary else _NEIGHBOURS)[:, None]
    # Near an end, both runs of gaps are moved inwards.
    starts = np.clip([rows - reach.max(), rows], firsts + 1, lasts - reach.max())
    steps = gaps[np.clip(starts[:, None] + reach, firsts, lasts)].min(axis=1).max(axis=0)
    below = np.nan_to_num(steps / 2, posinf=0)
    above = np.where((rows < lasts) & np.roll(exact, -1), np.roll(below, -1), below)
    below = np.where(np.roll(exact, 1) | (rows == firsts), below, np.minimum(above, before))
    above = np.where(rows < lasts, np.minimum(above, np.roll(before, -1)), above)
    return records.with_values(np.column_stack([low - tied * below, high + tied * above]))


def widened(ends: Array, support: Support) -> Array:
    """These pairs of ends, in any order, with a short interval in place of each exact value.

    It holds the value's atom, or else its span. Without ties, a part of that span is enough.
    """
    exact, ends = ends[:, 0] == ends[:, 1], ends.copy()
    if exact.any():
        x, places = np.unique(ends[exact, 0], return_inverse=True)
        spans = spans_of(Ragged.single(Table(x[:, None], np.full(len(x), 2.0))), support).values
        if len(x) == len(places):
            spans += 0.9 * (x[:, None] - spans)
        spans[:, 0] = np.where(spans[:, 0] < spans[:, 1], spans[:, 0], just_below(x, support))
        ends[exact] = spans[places]
    return ends


def closed_spans(ends: Array) -> Ragged | None:
    """The distinct ones of these intervals as the spans of one group; None if some overlap."""
    table = Table(ends).distinct() if len(ends) else None
    return Ragged.single(table) if table and are_disjoint(*table.values.T) else None


def are_disjoint(low: Array, high: Array) -> bool:
    """Whether these intervals or values, which are in order, overlap by rounding errors at most."""
    widths = np.minimum((high - low)[1:], (high - low)[:-1])
    return bool((high[:-1] - low[1:] <= 1e-6 * np.where(widths < np.inf, widths, 0)).all())


def cut(spans: Ragged, edges: Array) -> tuple[Array, Array]:
    """Each group's rising ``edges``, moved out of its spans; and the counts in the cells they make.

    >>> spans = Ragged(np.array([[0, 1], [1, 2.0]]), np.array([5, 7.0]), np.array([0, 2]))
    >>> cut(spans, np.array([[0.8, 3]]))
    (array([[1., 3.]]), array([[5., 7., 0.]]))
    """
    (low, high), groups = spans.values.T, np.arange(len(spans))
    places = _keys(spans.each(groups), high).searchsorted(_keys(groups[:, None], edges), "right")
    low, high = low.take(places, mode="clip"), high.take(places, mode="clip")
    inside = (places < spans.starts[1:, None]) & (low < edges)
    up = inside & (high - edges < edges - low)
    bounds = np.column_stack([spans.starts[:-1], places + up, spans.starts[1:]])
    counts = np.diff(np.append(0, spans.frequencies.cumsum())[bounds])
    return np.where(up, high, np.where(inside, low, edges)), counts


def _keys(groups: Array, x: Array) -> Array:
    """Complex numbers sort by their real parts first, so one search serves all the groups."""
    keys = np.empty(x.shape, dtype=complex)
    keys.real, keys.imag = groups, x
    return keys
