"""From the chosen columns of any data, block by block, to tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from momentry.conversion import spelling
from momentry.conversion.typed_cells import (
    NotANumber,
    Numbers,
    categories_of,
    cells_of,
    distinct_cells,
    numbers_of,
)
from momentry.errors import DataError
from momentry.model.labels import Labels, label_of
from momentry.numeric.ndarrays import Array
from momentry.reading.columns import Request
from momentry.reading.gaps import Gaps
from momentry.reading.labelled import AS_FACTOR, coded, require_a_factor, without_gaps
from momentry.reading.table import Table, Tags, column_name, remainders_of, weighted


@dataclass
class Assembler:
    """``names`` are of the data's own columns and then of the extras; an array has none."""

    names: tuple[str, ...]
    request: Request
    notes: list[str]
    gaps: Gaps
    #: The axes on which an empty cell is an open end.
    open_axes: Sequence[int] = ()
    #: As in a `Choice`.
    factor_axes: Mapping[int, bool] = field(default_factory=dict)
    weights_name: str = "weights"
    #: A file's name. Its rows are numbered on from block to block, and incomplete ones left out.
    origin: str = ""
    convention: spelling.Convention = field(default=spelling.Convention(separator=","))
    _numerals: dict[int, Any] = field(default_factory=dict)

    def table(self, columns: Sequence[Any], weights: Any = None, tags: Sequence[Any] = ()) -> Table:
        """A matrix of numbers may stand for all the ``columns``."""
        request, first = self.request, self.gaps.total if self.origin else 0
        rows = range(first, first + len(columns[0]))
        where = Table(np.empty((0, len(columns))), None, self.names, None, self.origin, rows)
        own = len(columns) - len(request.extras)
        labels: list[Labels | None] = (
            [None] * len(columns) if request.labels or request.covariates else []
        )
        parts = []
        for axis, column in enumerate(columns):
            if axis >= len(columns) - request.covariates:
                labels[axis], part = self._covariate(column, where, axis)
                parts.append(part)
            elif axis < own and request.is_labelled(axis):
                labels[axis], positions = self._labels(column, column_name(self.names, axis))
                parts.append(Table(positions[:, None]))
            else:
                parts.append(self._numbers(column, where, axis, may_be_limits=axis < own))
        values = parts[0].values
        if parts[1:]:
            # Circumstances are used one column at a time, so each then stays in one piece.
            whole = np.empty((len(values), len(parts)), order="F" if request.extras else "C")
            values = np.concatenate([part.values for part in parts], axis=1, out=whole)
        table = replace(where, values=values, labels=tuple(labels))
        if any(part.remainders is not None for part in parts):
            table = replace(table, remainders=np.hstack(list(map(remainders_of, parts))))
        if request.tags is not None:
            table = replace(table, tags=Tags(rows, tuple(map(self._tags, tags))))
        if weights is not None:
            place = replace(where, columns=(self.weights_name,))
            weights = self._numbers(weights, place, -1, may_be_limits=False).x
        if request.missing or self.origin:
            table, weights = self._complete(table, weights)
        table = table if weights is None else weighted(table, weights)
        if own > 1 and not (request.in_groups and request.tags is None):
            table.require_exact()
        return table if request.in_groups else table.centred()

    def _covariate(self, column: Any, where: Table, axis: int) -> tuple[Labels | None, Table]:
        """Text is a factor, and so are a frame's categories and truth values."""
        kind = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
        name, is_typed = column_name(self.names, axis), kind.startswith(("bool", "categor", "enum"))
        if not (axis in self.factor_axes or is_typed or kind.startswith("dictionary")):
            try:
                return None, self._numbers(column, where, axis, may_be_limits=False)
            except DataError as error:
                raise DataError(f"{error}. {AS_FACTOR}") from None
        is_declared = is_typed or self.factor_axes.get(axis, False)
        labels, positions = self._labels(column, name, may_be_numbers=not is_declared)
        return labels, Table(positions[:, None])

    def _numbers(self, column: Any, where: Table, axis: int, may_be_limits: bool) -> Table:
        name = where.columns[axis] if where.columns else None
        locate = partial(where.locate, axis=axis)
        if self.origin and str(getattr(column, "type", "")).endswith("string"):
            found = self._parsed(column, name, axis, locate)
        elif (cells := cells_of(column)).ndim != 1 and name:
            raise DataError(f"the column {name!r} does not hold one number in each row")
        else:
            try:
                found = numbers_of(cells, name)
            except NotANumber as fault:
                cell, place = fault.cell, locate(fault.index[0])
                if not (isinstance(cell, str) and (self.origin or spelling.is_readable(cell))):
                    raise DataError(f"the value {cell!r} in {place} is not a real number") from None
                found = self._parsed(np.ma.filled(cells, np.nan), name, axis, locate)
        shape = found.values.shape if found.values.ndim == 2 else (-1, 1)
        remainders = None if found.remainders is None else found.remainders.reshape(shape)
        table = Table(found.values.reshape(shape), remainders=remainders)
        inside = f" in {name!r}" if name else ""
        if found.are_durations:
            self.notes.append(f"The durations{inside} were read as seconds.")
        if table.has_limits:
            self.notes.append(f"Non-detects{inside}, written with < or >, were read as censored.")
            if not may_be_limits:
                replace(where, columns=(name or "1",), remainders=remainders).require_exact()
        return table

    def _parsed(self, column: Any, name: str | None, axis: int, locate: Any) -> Numbers:
        from momentry.conversion.numerals import Numerals  # Arrow is slow to load.

        are_counts = axis < 0 and not self.request.survey
        reader = Numerals(name or str(axis + 1), self.convention, self.notes, are_counts)
        at_top = bool(self.origin) and not self.gaps.total
        found: Numbers = self._numerals.setdefault(axis, reader).read(column, locate, at_top)
        return found

    def _labels(self, column: Any, name: str, may_be_numbers: bool = False) -> tuple[Labels, Array]:
        cells, places = _distinct(column, f"the column {name}")
        cells = without_gaps(cells) if self.origin else cells
        if may_be_numbers:
            require_a_factor(name, cells)
        return coded(cells, places, name, categories_of(column))

    def _tags(self, column: Any) -> Array:
        cells, places = _distinct(column, "a column of labels")
        if self.origin:
            texts = (
                label_of(c) if c is None or type(c) is float else str(c).strip() for c in cells
            )
            cells = [text or None for text in texts]
        return np.fromiter(cells, object, len(cells))[places]

    def _complete(self, table: Table, weights: Array | None) -> tuple[Table, Array | None]:
        absent, own = np.isnan(table.values), table.dim - len(self.request.extras)
        # An open end is no gap, unless the row has no end at all.
        for axis, is_gap in [(i, i < own and absent[:, :own].all(axis=1)) for i in self.open_axes]:
            absent[:, axis] = is_gap
        if weights is not None:
            absent = np.column_stack([absent, np.isnan(weights)])
        first = table.dim - self.request.covariates
        self.gaps.covariates |= {
            self.names[j] for j in range(first, table.dim) if absent[:, j].any()
        }
        if not (lost := self.gaps.lost(absent, own, self.request.missing, self.names)).any():
            return table, weights
        return table.taking(~lost), None if weights is None else weights[~lost]


def _distinct(column: Any, subject: str) -> tuple[list[Any], Array]:
    try:
        cells, places = distinct_cells(column)
        hash(tuple(cells))
    except TypeError:
        raise DataError(f"{subject} does not hold one label in each row") from None
    return cells, places
