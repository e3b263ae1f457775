"""The likelihood of values that are exact or lie in intervals, each row under its conditions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from momentry.data.samples.conditions import Condition
from momentry.data.samples.observations import shares
from momentry.data.summaries.histogram import Histogram, coarsened
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.views import View
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

Logs = Callable[[Values], Array]

#: How a record's ends lie.
EXACT, OPEN_BELOW, OPEN_ABOVE, BOUNDED = range(4)


def kinds_of_ends(low: Array, high: Array) -> Array:
    open_below = (low == -np.inf).view(np.int8)
    less = np.maximum((BOUNDED - OPEN_BELOW) * open_below, (high == np.inf).view(np.int8))
    return np.asarray((BOUNDED - less) * (low != high))


def single_ends(records: Table) -> dict[int, Table] | None:
    """For each kind, sorted points that stand for its finite ends; None if some record has two."""
    low, high = records.values.T
    kinds, found = kinds_of_ends(low, high), {}
    if (kinds == BOUNDED).any():
        return None
    for kind, end in ((EXACT, low), (OPEN_BELOW, high), (OPEN_ABOVE, low)):
        if (own := kinds == kind).any():
            x, counts = end[own], records.frequencies[own]
            if not np.isfinite(x).all():
                return None
            # Unweighted values are sorted faster.
            alike = counts.min() == counts.max()
            points = Histogram.of(Table(x[:, None], None if alike else counts)).points()
            found[kind] = Table(points.values, points.frequencies * (counts[0] if alike else 1))
    return found


def coarse_records(tables: dict[int, Table], cells: int) -> Table:
    """From `single_ends`: about 2·cells records of each kind, with nearly the same likelihood."""
    ends, counts = [], []
    for kind, table in tables.items():
        points = coarsened(table, cells, whole=False)
        far = np.full(len(points), np.inf)
        low, high = (
            -far if kind == OPEN_BELOW else points.x,
            far if kind == OPEN_ABOVE else points.x,
        )
        ends.append(np.column_stack([low, high]))
        counts.append(points.frequencies)
    return Table(np.concatenate(ends), np.concatenate(counts))


def view_of(leaf: Family, conditions: Sequence[Condition], records: Array) -> View:
    """The leaf as these records see it. Their two ends are followed by the conditions' columns."""
    view = View(leaf)
    for condition, own in shares(conditions, records[..., 2:]):
        view = condition.view(view, own)
    return view


def _of_kind(leaf: Family, conditions: Sequence[Condition], kind: int, records: Array) -> Logs:
    view, low, high = view_of(leaf, conditions, records), records[..., 0], records[..., 1]
    if kind == EXACT:
        return partial(view.log_density, low)
    if kind != BOUNDED:
        return partial(view.log_tail, kind == OPEN_ABOVE, low if kind == OPEN_ABOVE else high)
    if conditions or low.ndim > 1:
        return partial(view.log_mass, low, high)
    edges, places = np.unique(records[:, :2], return_inverse=True)
    return partial(view.log_mass_by_edges, edges, *places.reshape(-1, 2).T)


def log_likelihoods(leaf: Family, conditions: Sequence[Condition], records: Array) -> Logs:
    """Of records of shape (..., records, columns), as a function of the leaf's parameters."""
    kinds = kinds_of_ends(records[..., 0], records[..., 1])
    if (kinds == BOUNDED).any():
        kinds = np.where(kinds == EXACT, EXACT, BOUNDED)
    present = [kind for kind in range(BOUNDED + 1) if (kinds == kind).any()]
    if len(present) == 1:
        return _of_kind(leaf, conditions, present[0], records)
    parts = []
    for kind in present:
        needed = (mask := kinds == kind).reshape(-1, kinds.shape[-1]).any(axis=0)
        logs = _of_kind(leaf, conditions, kind, records[..., needed, :])
        parts.append((mask, np.maximum(np.cumsum(needed) - 1, 0), partial(_on, needed, logs)))
    return partial(_joined, parts)


def _on(rows: Array, logs: Logs, values: Values) -> Array:
    return logs(in_rows(values, rows))


def in_rows(values: Values, rows: Array) -> Values:
    """With those that differ from row to row cut down to the marked ``rows``."""
    differ = (name for name, own in values.items() if getattr(own, "shape", ())[-1:] == rows.shape)
    return {**values, **{name: values[name][..., rows] for name in differ}}


def _joined(parts: Sequence[tuple[Array, Array, Logs]], values: Values) -> Array:
    """Each part has its mask, the place of each record in its results, and its function."""
    (_, places, logs), *others = parts
    found = logs(values)[..., places]
    for mask, places, logs in others:
        found = np.where(mask, logs(values)[..., places], found)
    return found
