"""Rows as they were observed, before any family reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from momentry.data.samples.bins import Bins
from momentry.data.samples.conditions import Condition
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Rows are merged unless a probe of so many of them finds under this share to be repeats.
_PROBE, _FEW_REPEATS = 8192, 0.1
#: An outline of very many rows sorts this share at each end, and only a sample of the others.
_OUTER = 0.02


@dataclass(frozen=True, eq=False, kw_only=True)
class Observations:
    """Each row of ``table`` has a value from ``low`` to ``high``, and then its circumstances.

    Its columns are low, high, 1 if the high end is left out or −1 if the low end is, those of the
    ``conditions``, and, if it is ``truncated``, the two ends within which the row could be seen.
    Other ends are included.
    """

    table: Table
    conditions: tuple[Condition, ...] = ()
    truncated: bool = False
    #: Whether the intervals are cells that share out the line, as bins and rounding are.
    grouped: bool = False
    #: The bins as the user gave them, if there is no more to the data.
    bins: Bins | None = None
    #: Phrases that say how the data were observed.
    remarks: tuple[str, ...] = ()
    #: For a forest plot: a value, its error, and the name of the rows that have those.
    names: tuple[tuple[float, float, str], ...] = ()

    @staticmethod
    def of_bins(bins: Bins) -> "Observations":
        table = Table(np.column_stack([bins.low, bins.high, bins.open_above]), bins.counts)
        return Observations(table=table, grouped=True, bins=bins)

    @property
    def low(self) -> Array:
        return self.table.values[:, 0]

    @property
    def high(self) -> Array:
        return self.table.values[:, 1]

    def truncates_nothing(self, family: Family) -> bool:
        """Whether it is said to be truncated, though each row could have had any value."""
        if not self.truncated or any(condition.blurs for condition in self.conditions):
            return False
        (first, last), (low, high) = self.table.values.T[-2:], family.support[0].ends
        return bool(first.max() <= low and last.min() >= (np.inf if self.conditions else high))

    def thinned(self, size: int) -> "Observations":
        """With at most about so many rows, which stand for all.

        Exact values and each kind of interval are thinned apart, as a few failures among many
        censored rows tell the most. Each kind keeps its extreme rows.
        """
        if len(self.table) <= size:
            return self
        low, high = self.low, self.high
        below, above, exact = low == -np.inf, high == np.inf, low == high
        masks = (exact, below, above, ~(exact | below | above))
        groups = sorted((np.flatnonzero(own) for own in masks if own.any()), key=len)
        parts = []
        for left, rows in zip(range(len(groups), 0, -1), groups, strict=True):
            parts.append(_outline(self.table, rows, high if below[rows[0]] else low, size // left))
            size -= len(parts[-1][0])
        kept, frequencies = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(kept)
        table = Table(self.table.values[kept[order]], frequencies[order])
        return replace(self, table=table, bins=None)


def _outline(table: Table, rows: Array, key: Array, size: int) -> tuple[Array, Array]:
    """The middle row and the total frequency of each run, in the order of ``key``.

    Runs get shorter towards both ends, where they are single rows.
    """
    weights, most = table.frequencies[rows], 10 * size
    if len(rows) <= size:
        return rows, weights
    if len(rows) > 2 * most and weights.max() < weights.sum() / most:
        some = np.random.default_rng(0).choice(len(rows), most, replace=False, shuffle=False)
        values = key[rows]
        low, high = np.quantile(values[some], [_OUTER, 1 - _OUTER])
        is_outer = (values < low) | (values > high)
        outer, some = np.flatnonzero(is_outer), some[~is_outer[some]]
        factor = (weights.sum() - weights[outer].sum()) / weights[some].sum()
        rows, weights = (
            rows[np.append(outer, some)],
            np.append(weights[outer], factor * weights[some]),
        )
    order = np.argsort(key[rows], kind="stable")
    rows, weights = rows[order], weights[order]
    totals = np.cumsum(weights)
    levels = ((totals - weights / 2) / totals[-1]).clip(1e-15, 1 - 1e-15)
    odds = np.log(levels / (1 - levels))
    places = np.floor((size - 1) * (3 * levels + (odds - odds[0]) / np.ptp(odds)) / 4)
    counts = np.add.reduceat(weights, np.flatnonzero(np.diff(places, prepend=-1)))
    return rows[totals.searchsorted(np.cumsum(counts) - counts / 2).clip(0, len(rows) - 1)], counts


def shares(conditions: Sequence[Condition], columns: Array) -> Iterator[tuple[Condition, Array]]:
    """Each condition with its own columns, which come in turn along the last axis."""
    start = 0
    for condition in conditions:
        yield condition, columns[..., start : (start := start + condition.width)]


def thinned(table: Table, key: Array, size: int) -> tuple[Array, Array]:
    """The positions and frequencies of a systematic sample of the rows, in the order of ``key``."""
    most, rows = 10 * size, np.arange(len(table))
    if len(table) > most and table.frequencies.max() < table.count / most:
        rows = np.random.default_rng(0).choice(len(table), most, replace=False, shuffle=False)
    rows = rows[np.argsort(key[rows], kind="stable")]
    totals = np.cumsum(table.frequencies[rows])
    hits = np.diff(np.floor(totals * (size / totals[-1]) + 0.5), prepend=0)
    return rows[hits > 0], hits[hits > 0] * (table.count / size)


def _codes(values: Array) -> tuple[Array, Array]:
    """One row of each kind, by position; and the kind of each row."""
    codes = np.zeros(len(values), dtype=np.intp)
    first = codes[:1]
    for column in values.T:
        if (column != column[first][codes]).any():
            levels, own = np.unique(column, return_inverse=True)
            _, first, codes = np.unique(codes * len(levels) + own, True, True)
    return first, codes


def merged(table: Table) -> tuple[Table, Array | None]:
    """With repeated rows as one, and the place of each row there; None where that would not pay."""
    if len(table) > _PROBE:
        probe = table.values[np.random.default_rng(0).choice(len(table), _PROBE, replace=False)]
        if len(_codes(probe)[0]) > (1 - _FEW_REPEATS) * _PROBE:
            return table, None
    first, codes = _codes(table.values)
    return table.pooled(table.values[first], codes), codes
