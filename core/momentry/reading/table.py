"""Rows of numbers in memory, with their frequencies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from momentry.conversion.typed_cells import EXACT_INTEGERS, UNBOUNDED
from momentry.errors import DataError
from momentry.model.labels import Labels, in_order, positions_among
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array
from momentry.reading.labelled import relabelled

#: As floats, large integers lose nothing if they span over the first, and much if under the second.
_WIDE, _NARROW = 2.0**40, 2.0**24


@dataclass(frozen=True, eq=False)
class Tags:
    """Every row that was read for a table, also those left out of it, with cells that name it.

    ``cells`` has an array of objects for each column that was asked for, with None where a cell is
    empty. From a file they are text.
    """

    rows: range
    cells: tuple[Array, ...] = ()

    def __add__(self, following: "Tags") -> "Tags":
        cells = map(np.concatenate, zip(self.cells, following.cells, strict=True))
        return Tags(range(self.rows.start, following.rows.stop), tuple(cells))


@dataclass(frozen=True, eq=False)
class Table:
    """``values`` has one row for each observation; ``weights`` are frequencies.

    Integers too large for float64 are kept as their differences from ``offset``. ``origin`` and
    ``rows`` say where the rows came from, for messages.
    """

    values: Array
    weights: Array | None = None
    columns: tuple[str, ...] = ()
    offset: Array | None = None
    origin: str = ""
    rows: Sequence[int] | Array | None = None
    #: For each column that was read as labels, those; its values are positions among them.
    labels: tuple[Labels | None, ...] = ()
    #: Only in a block as it was read: joined tables have none.
    tags: Tags | None = None
    #: As `Numbers` has them. Once the table is `centred`, only non-detects have any.
    remainders: Array | None = None
    #: Only where the weights are a survey's: of shape (rows, 3), the sums of w⁰, w² and w⁴ over the
    #: respondents that each row stands for.
    powers: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def dim(self) -> int:
        return int(self.values.shape[1])

    @property
    def x(self) -> Array:
        """The values as a family takes them: with no last axis for one column."""
        return self.values[:, 0] if self.dim == 1 else self.values

    @cached_property
    def frequencies(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def count(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def respondents(self) -> Array:
        """How often each row was seen, whatever its weight in a survey."""
        return self.frequencies if self.powers is None else self.powers[:, 0]

    @property
    def squares(self) -> Array:
        """The sum of the squared weights in each row: the variance of its frequency."""
        return self.frequencies if self.powers is None else self.powers[:, 1]

    @cached_property
    def weighting_effect(self) -> float:
        """Σw²/Σw: Kish's design effect, by which unequal weights alone inflate a variance."""
        return 1.0 if self.powers is None else float(self.squares.sum() / self.count)

    def with_values(self, values: Array, columns: tuple[str, ...] = ()) -> "Table":
        """Other values for the same rows, of which only the weights are kept."""
        return Table(values, self.weights, columns, powers=self.powers)

    def per(self, unit: float) -> "Table":
        """With the weights divided by this."""
        powers = None if self.powers is None else self.powers / unit ** np.array([0, 2, 4])
        return replace(self, weights=self.frequencies / unit, powers=powers)

    def pooled(self, values: Array, places: Array) -> "Table":
        """A table of these ``values``, to which each row here adds its weight at its place."""

        def sums(numbers: Array | None) -> Array:
            return np.bincount(places, numbers, len(values)).astype(float)

        powers = None if self.powers is None else np.column_stack(list(map(sums, self.powers.T)))
        return Table(values, sums(self.weights), powers=powers)

    @property
    def has_limits(self) -> bool:
        return self.remainders is not None and bool((np.abs(self.remainders) >= UNBOUNDED).any())

    @property
    def places(self) -> Array:
        """Where each row lies among those of its `tags`."""
        assert self.tags
        rows = _as_array(range(len(self)) if self.rows is None else self.rows)
        return rows - self.tags.rows.start

    def locate(self, i: int, axis: int | None = None) -> str:
        row = i if self.rows is None else int(self.rows[i])
        place = f"row {row + 1} of {self.origin}" if self.origin else f"row {row + 1} (index {row})"
        if axis is not None and (self.dim > 1 or self.columns):
            place += f", column {column_name(self.columns, axis)}"
        return place

    def taking(self, keep: Array | slice) -> "Table":
        rows = range(len(self)) if self.rows is None else self.rows
        return replace(
            self,
            values=self.values[keep],
            weights=None if self.weights is None else self.weights[keep],
            remainders=None if self.remainders is None else self.remainders[keep],
            powers=None if self.powers is None else self.powers[keep],
            rows=rows[keep] if isinstance(keep, slice) else _as_array(rows)[keep],
        )

    def blocks(self, size: int) -> Iterator["Table"]:
        return (self.taking(slice(start, start + size)) for start in range(0, len(self), size))

    def project(self, axes: slice) -> "Table":
        names = names_or_positions(self.columns, self.dim)
        offset = None if self.offset is None else self.offset[axes]
        values, labels = self.values[:, axes], self.labels[axes]
        return replace(self, values=values, columns=names[axes], offset=offset, labels=labels)

    def absolute(self) -> "Table":
        """With the offset added back, to the nearest float64."""
        if self.offset is None:
            return self
        return replace(self, values=self.values + self.offset, offset=None)

    def as_floats(self) -> "Table":
        """`absolute`, unless that would round away the differences between the values."""
        spans = (
            np.fmax.reduce(self.values) if self.offset is not None and len(self) else np.zeros(1)
        )
        if self.offset is not None and ((self.offset != 0) & (spans > 0) & (spans < _NARROW)).any():
            raise DataError(
                "these integers differ only in digits that a float64 does not hold; subtract a "
                "common number from them first"
            )
        return self.absolute()

    def centred(self) -> "Table":
        """With an offset in place of the remainders of large integers, where they matter."""
        if self.remainders is None or self.has_limits or not len(self):
            return self
        low, high = np.fmin.reduce(self.values), np.fmax.reduce(self.values)
        large = np.isfinite(low) & (np.abs(low) > EXACT_INTEGERS - _WIDE)
        if not (own := large & (high < low + _WIDE)).any():
            return replace(self, remainders=None)
        offset = np.where(own, low, 0)
        values = self.values - offset + self.remainders
        return replace(self, values=values, offset=offset, remainders=None)

    def uncentred(self) -> "Table":
        """The inverse of `centred`."""
        if self.offset is None:
            return self
        whole = self.absolute()
        return replace(whole, remainders=self.values - (whole.values - self.offset))

    def distinct(self) -> "Table":
        """The frequency table of the rows, in order."""
        if self.dim == 1:
            values, inverse = np.unique(self.x, return_inverse=True)
        else:
            # np.unique compares whole rows as records, which takes several times as long.
            order = np.lexsort(self.values.T[::-1])
            rows, is_first = self.values[order], np.ones(len(order), bool)
            is_first[1:] = (rows[1:] != rows[:-1]).any(axis=1)
            values, inverse = rows[is_first], np.empty_like(order)
            inverse[order] = is_first.cumsum() - 1
        found = self.pooled(values.reshape(-1, self.dim), inverse.ravel())
        return replace(found, columns=self.columns, offset=self.offset)

    def require_exact(self) -> None:
        if self.remainders is not None and self.has_limits:
            i, axis = np.argwhere(np.abs(self.remainders) >= UNBOUNDED)[0]
            raise DataError(
                f"the value in {self.locate(i, axis)} is a non-detect. Those are read in a fit to "
                "one column of rows, and in very large data only if the first is near the top"
                + ". If that row is a header, give --header"
                * bool(self.origin and not i)
            )

    def require_finite(self, incomplete: bool = False) -> None:
        bad = np.isinf(self.values) if incomplete else ~np.isfinite(self.values)
        if bad.any():
            i, axis = np.argwhere(bad)[0]
            value, total = self.values[i, axis], int(bad.sum())
            cause = "missing (nan)" if np.isnan(value) else f"not finite ({value})"
            raise DataError(
                f"the value in {self.locate(i, axis)} is {cause}. "
                f"Remove or replace it{f', and {total - 1:,} more' if total > 1 else ''}"
                + '; or give missing="drop" or "keep"'
                * bool(np.isnan(value))
            )

    def require_within(
        self, supports: Sequence[Support], owner: object, incomplete: bool = False
    ) -> None:
        """In ``incomplete`` rows, nan is a missing cell."""
        self.require_exact()
        self.require_finite(incomplete)
        values = self.absolute().values
        for axis, support in enumerate(supports):
            if support.everything:
                continue
            outside = np.flatnonzero(~(support.contains(x := values[:, axis]) | np.isnan(x)))
            if len(outside):
                more = f"; so are {len(outside) - 1:,} more" if len(outside) > 1 else ""
                raise DataError(
                    f"the value {values[outside[0], axis]:.15g} in {self.locate(outside[0], axis)} "
                    f"is outside the support of {owner}, where a value is {support}{more}"
                )


def _as_array(rows: Sequence[int] | Array) -> Array:
    """numpy would read a range one number at a time."""
    return (
        np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else np.asarray(rows)
    )


def names_or_positions(columns: tuple[str, ...], dim: int) -> tuple[str, ...]:
    """The columns' names; or, where they have none, their positions from 1."""
    return columns or tuple(str(axis + 1) for axis in range(dim))


def column_name(columns: Sequence[str], axis: int) -> str:
    name = columns[axis] if columns else str(axis + 1)
    return name if name.isdigit() else repr(name)


def empty_column(columns: Sequence[str], axis: int) -> DataError:
    return DataError(
        f"every cell of the column {column_name(columns, axis)} is missing; leave it out"
    )


def weighted(table: Table, weights: Array) -> Table:
    """Attach frequencies. A row of frequency 0 was never seen, and is left out."""
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise DataError(
            f"the weight {weights[bad[0]]:g} in {table.locate(bad[0])} is not a frequency or a "
            "sampling weight: weights must be finite and not negative"
        )
    table = replace(table, weights=weights)
    return table if weights.all() else table.taking(weights > 0)


def joined(tables: Sequence[Table]) -> Table:
    """All the rows, in one table."""
    if len(tables) == 1:
        return tables[0]
    was_centred = any(table.offset is not None for table in tables)
    tables = [table.uncentred() for table in tables]
    unweighted = all(table.weights is None for table in tables)
    weights = None if unweighted else np.concatenate([table.frequencies for table in tables])
    if any(table.labels for table in tables):
        tables = _with_common_labels(tables)
    values = np.concatenate([table.values for table in tables])
    own = [table.powers for table in tables if table.powers is not None]
    powers = np.concatenate(own) if len(own) == len(tables) else None
    whole = Table(values, weights, tables[0].columns, labels=tables[0].labels, powers=powers)
    if all(table.remainders is None for table in tables):
        return whole
    whole = replace(whole, remainders=np.concatenate(list(map(remainders_of, tables))))
    return whole.centred() if was_centred else whole


def remainders_of(table: Table) -> Array:
    """Zeros, which take no memory, where it has none."""
    return (
        np.broadcast_to(0.0, table.values.shape) if table.remainders is None else table.remainders
    )


def _with_common_labels(tables: Sequence[Table]) -> list[Table]:
    def merged(own: Sequence[Labels | None]) -> Labels | None:
        every = set(chain.from_iterable(filter(None, own)))
        return next((one for one in own if len(one or ()) == len(every)), in_order(every))

    common = tuple(map(merged, zip(*(table.labels for table in tables), strict=True)))
    found = []
    for table in tables:
        values = table.values.copy()
        for axis, (old, new) in enumerate(zip(table.labels, common, strict=True)):
            if old != new and old and new:
                values[:, axis] = relabelled(values[:, axis], positions_among(new, old))
        found.append(replace(table, values=values, labels=common))
    return found
