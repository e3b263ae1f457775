"""Observed rows that are too many to hold: a random part of them, and passes over them all."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table, joined

#: Rows are held while they make no more values than this.
HELD_VALUES = 1 << 23
#: Of more, about so many are kept.
_PART_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Gathered:
    """Blocks of rows while they fit in the ``room``, and after that one random part of them.

    The part has the rows of least ``keys``. It also has a row for each label, and the extremes of
    each column, so that no covariate is constant in it and no value lies beyond it.
    """

    blocks: list[Table]
    #: Sums over all the rows.
    totals: Array
    room: float = math.inf
    keys: Array | None = None

    @property
    def is_whole(self) -> bool:
        return self.keys is None

    def __add__(self, other: "Gathered") -> "Gathered":
        totals, blocks = self.totals + other.totals, self.blocks + other.blocks
        if self.is_whole and other.is_whole and sum(b.values.size for b in blocks) <= self.room:
            return replace(self, blocks=blocks, totals=totals)
        tables, keys = zip(*self._parts(), *other._parts(), strict=True)
        table, kept = _least(joined(tables), np.concatenate(keys))
        return replace(self, blocks=[table], totals=totals, keys=kept)

    def _parts(self) -> list[tuple[Table, Array]]:
        if self.keys is not None:
            return [(self.blocks[0], self.keys)]
        return [_least(block, _random_keys(block)) for block in self.blocks if len(block)]


def _random_keys(block: Table) -> Array:
    return np.random.default_rng(zlib.crc32(block.values[:100].tobytes())).random(len(block))


def _least(table: Table, keys: Array) -> tuple[Table, Array]:
    if len(table) <= _PART_ROWS:
        return table, keys
    kept = [np.argpartition(keys, _PART_ROWS)[:_PART_ROWS]]
    for x, labels in zip(table.values.T, table.labels or [None] * table.dim, strict=True):
        if labels is None:
            x = np.where(np.isinf(x), np.nan, x)
            kept.append(np.array([np.nan_to_num(own, nan=-np.inf).argmax() for own in (x, -x)]))
        else:
            kept.append(np.unique(x, return_index=True)[1])
    rows = np.unique(np.concatenate(kept))
    return replace(table.taking(rows), rows=None), keys[rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class LongRows(Sample):
    """``whole`` has all the rows, in the columns of `Observations`, and ``held`` reads them in."""

    part: Observed
    whole: Source
    held: Callable[[], Sample]

    @property
    def dim(self) -> int:
        return 1
